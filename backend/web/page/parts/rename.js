// Renaming a state, and what its old name shows afterwards.
import { post, statePath } from "../core/api.js";
import { h } from "../core/dom.js";
import { navigate, stateLink } from "../core/links.js";
import { hasContent } from "../core/operations.js";
import { may } from "../core/session.js";
import { button, field, input, linkButton } from "./controls.js";
import { ask } from "./dialog.js";
import { notice, toast, warning } from "./feedback.js";

/** @import {State} from "../core/types.js" */

/**
 * @typedef {object} RenamePlan
 * @property {{state: string, address: string}[]} consumers
 * @property {{state: string, message: string}[]} gaps
 * @property {{holder: string, grant: string, covers_old: boolean, covers_new: boolean}[]} grants
 * @property {boolean} all_grants
 */

/** @param {RenamePlan["grants"][number]} change */
function grantEffect({ covers_old, covers_new }) {
  if (!covers_new) return "does not cover the new name";
  return covers_old ? "depends on a claim" : "will cover this state and its history";
}

/** @param {RenamePlan} plan */
function describePlan({ consumers, gaps, grants, all_grants }) {
  return [
    ...consumers.map(({ state, address }) =>
      warning(`${state} reads the old name in ${address}, and will fail until that is changed.`),
    ),
    ...gaps.map(({ state, message }) => warning(`${state} may read the old name: ${message}`)),
    ...grants.map((change) =>
      warning(`The ${change.holder} has ${change.grant}, which ${grantEffect(change)}.`),
    ),
    !all_grants && h("p", "muted", "Tokens and rules are not listed, since that needs admin:*."),
  ];
}

/**
 * @param {State} state
 * @param {string} to
 */
function confirmRename({ name, version }, to) {
  const path = statePath(name, "rename");
  ask({
    title: `Rename to ${to}`,
    text: `${to} gets the history and settings of ${name}, which then refuses clients. No infrastructure is touched.`,
    verb: "Rename",
    preview: async () => describePlan(await post(path, { to, dry_run: true })),
    act: async ({ reason }) => {
      await post(path, { to, reason, expect: version });
      toast(`${name} is now ${to}.`);
      navigate(stateLink(to));
    },
  });
}

/** @param {State} state */
export function renameButton(state) {
  if (!hasContent(state) || !may("admin", state.name)) return null;
  return button("Rename", () =>
    ask({
      title: `Rename ${state.name}`,
      text: "You will see what names this state before anything changes.",
      verb: "Continue",
      fields: field("New name", input({ name: "to", required: true, autofocus: true })),
      act: async ({ to = "" }) => {
        // A name that is refused can be corrected in this dialog.
        await post(statePath(state.name, "rename"), { to, dry_run: true });
        confirmRename(state, to);
      },
    }),
  );
}

/** @param {State} state */
export const renamedNotice = ({ new_name }) =>
  new_name &&
  notice(
    "warn",
    "alert",
    `This state was renamed to ${new_name}, which has its content. This name refuses clients.`,
    linkButton(`Go to ${new_name}`, stateLink(new_name)),
  );
