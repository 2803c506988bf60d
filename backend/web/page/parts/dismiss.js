// Deciding that a refused write is not wanted.
import { call, failedWith, post, statePath } from "../core/api.js";
import { h } from "../core/dom.js";
import { plural } from "../core/format.js";
import { navigate } from "../core/links.js";
import { may } from "../core/session.js";
import { button } from "./controls.js";
import { ask } from "./dialog.js";
import { notice, toast, warning } from "./feedback.js";

/** @import {Diff, Refusal, State} from "../core/types.js" */

/**
 * Going from the refusal to the current version leaves untracked what only the refusal tracks.
 * @param {State} state
 * @param {number} id
 */
async function onlyInRefusal(state, id) {
  try {
    /** @type {Diff} */
    const { untracked } = await call(statePath(state.name, "diff"), {
      query: { from: `refusal:${id}`, to: state.version, limit: 1 },
    });
    if (untracked.length === 0)
      return h("p", "", "The current version tracks every object that the refusal does.");
    return notice("warn", "alert", [
      h("strong", "", `Only the refusal tracks ${plural(untracked.length, "object")}`),
      h("p", "", "This state does not manage those that exist."),
      h(
        "pre",
        { class: "preview", tabindex: 0, role: "group", "aria-label": "Only in the refusal" },
        untracked.map(({ address }) => address).join("\n"),
      ),
    ]);
  } catch (error) {
    if (!failedWith(error, "opaque", "damaged", "key_missing", "too_large", "purged")) throw error;
    return warning(`Its objects cannot be shown: ${/** @type {Error} */ (error).message}`);
  }
}

/**
 * @param {State} state
 * @param {number} id
 */
async function previewDismissal(state, id) {
  /** @type {{decides: [number, number][]}} */
  const { decides } = await post(statePath(state.name, "dismiss"), { refusal: id, dry_run: true });
  const others = decides.reduce((sum, [first, last]) => sum + last - first + 1, 0) - 1;
  return [
    await onlyInRefusal(state, id),
    others > 0 &&
      h("p", "", `This also dismisses ${plural(others, "earlier write")} of the same client.`),
  ];
}

/**
 * @param {State} state
 * @param {Refusal} refusal
 * @param {string} style
 */
export function dismissButton(state, { id, waiting }, style = "") {
  if (!waiting || !may("admin", state.name)) return null;
  return button(
    "Dismiss",
    () =>
      ask({
        title: `Dismiss refusal ${id}`,
        text: `${state.name} stays as it is. The write stays kept, and can still be merged or adopted.`,
        verb: "Dismiss",
        preview: () => previewDismissal(state, id),
        act: async ({ reason }) => {
          const body = { refusal: id, reason, expect: state.version };
          await post(statePath(state.name, "dismiss"), body);
          toast(`Dismissed refusal ${id}.`);
          navigate();
        },
      }),
    style,
  );
}
