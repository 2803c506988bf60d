// Moving a resource or a module to another state, and moving it back.
import { post, statePath } from "../core/api.js";
import { h } from "../core/dom.js";
import { navigate, stateLink } from "../core/links.js";
import { may } from "../core/session.js";
import { PREVIEW_ROWS } from "./actions.js";
import { diffPreview } from "./changes.js";
import { button, field, input } from "./controls.js";
import { ask } from "./dialog.js";
import { toast, warning } from "./feedback.js";

/** @import {Diff, Entry, State} from "../core/types.js" */
/** @typedef {{address: string, to: string, as: string}} MoveRequest */
/** @typedef {Diff & {head: Entry | null}} Half */
/** @typedef {{moved: boolean, from: Half, to: Half, warnings: string[]}} MovePlan */

/**
 * @param {string} from
 * @param {MoveRequest} request
 * @returns {Promise<MovePlan>}
 */
const dryRun = (from, request) => post(statePath(from, "move"), { ...request, dry_run: true });

/**
 * Shows both diffs, and moves only if neither state has changed since.
 * @param {string} from
 * @param {MoveRequest} request
 */
function confirmMove(from, request) {
  const { address, to } = request;
  let shown = {};
  ask({
    title: `Move to ${to}`,
    text: "No infrastructure is touched. Move the code too, before either stack's next apply.",
    verb: "Move",
    preview: async () => {
      const plan = await dryRun(from, request);
      if (plan.moved) throw new Error(`${address} has moved to ${to} already`);
      const isNew = !plan.to.head || plan.to.head.kind === "delete";
      shown = { expect: plan.from.head?.version, expect_to: plan.to.head?.version ?? 0 };
      return [
        h("strong", "", `Out of ${from}`),
        diffPreview(plan.from, PREVIEW_ROWS),
        h("strong", "", `Into ${to}${isNew ? ", which will be a new state" : ""}`),
        diffPreview(plan.to, PREVIEW_ROWS),
        ...plan.warnings.map(warning),
      ];
    },
    act: async ({ reason }) => {
      await post(statePath(from, "move"), { ...request, ...shown, reason });
      toast(`${address} is now in ${to}.`);
      navigate(stateLink(to));
    },
  });
}

/**
 * @param {State} state
 * @param {string} offered The address to start from, which the user may shorten to its module.
 */
export function moveButton({ name }, offered) {
  if (!may("admin", name)) return null;
  const open = () =>
    ask({
      title: "Move to another state",
      text: "The address can name an instance, a resource or a module. You will see both diffs before anything changes.",
      verb: "Continue",
      fields: [
        field("Address", input({ name: "address", required: true, value: offered })),
        field("To the state", input({ name: "to", required: true, autofocus: true })),
        field("New address", input({ name: "as", placeholder: "Optional" })),
      ],
      act: async ({ address = "", to = "", as }) => {
        const request = { address, to, as: as || address };
        // What is refused can be corrected in this dialog.
        await dryRun(name, request);
        confirmMove(name, request);
      },
    });
  return button("Move", open, "quiet", { "aria-label": `Move ${offered}` });
}

/**
 * @param {State} state
 * @param {Entry} version
 * @param {string} style
 */
export function moveBackButton({ name }, { kind, move, version }, style = "") {
  const other = move?.to ?? move?.from;
  if (kind !== "move" || !move || !other || !may("admin", name) || !may("admin", other))
    return null;
  const open = () =>
    move.to
      ? confirmMove(other, { address: move.other_address, to: name, as: move.address })
      : confirmMove(name, { address: move.address, to: other, as: move.other_address });
  return button("Move back", open, style, { "aria-label": `Move back v${version}` });
}
