import { call, failedWith, post, statePath } from "../core/api.js";
import { h } from "../core/dom.js";
import { visit } from "../core/links.js";
import { may } from "../core/session.js";
import { button } from "./controls.js";
import { empty, later } from "./feedback.js";

/** @import {Child} from "../core/dom.js" */
/** @import {StateVisit, Workspace} from "../core/types.js" */

/**
 * Fails if somebody else has changed the workspace since it was shown. The forms of one view share
 * `workspace`, so that each can save after another has.
 * @param {Workspace} workspace
 * @param {object} edit
 */
export async function saveWorkspace(workspace, edit) {
  const saved = await post(statePath(workspace.name, "workspace"), edit, workspace);
  workspace.revision = saved.revision;
  return saved;
}

/** @param {string} name */
function noWorkspace(name) {
  const create = () =>
    post(statePath(name, "workspace"), {}, { revision: "none" }).then(() => visit());
  return h(
    "div",
    "card",
    empty(
      "box",
      "There is no such workspace",
      "Check its name. The first init with a cloud block makes it.",
      may("admin", name) && button("Make it now", create),
    ),
  );
}

/**
 * A tab that needs the workspace. No other asks for it, so no fault there hinders a recovery.
 * @param {(visit: StateVisit, workspace: Workspace) => Child | Promise<Child>} draw
 * @returns {(visit: StateVisit) => Child}
 */
export const withWorkspace = (draw) => (stateVisit) =>
  later(async () => {
    const { state, signal } = stateVisit;
    try {
      return await draw(stateVisit, await call(statePath(state.name, "workspace"), { signal }));
    } catch (error) {
      if (failedWith(error, "no_workspace")) return noWorkspace(state.name);
      throw error;
    }
  });
