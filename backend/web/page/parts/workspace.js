import { call, failedWith, post, statePath } from "../core/api.js";
import { navigate } from "../core/links.js";
import { may } from "../core/session.js";
import { withSettingLabel } from "../core/workspaces.js";
import { button } from "./controls.js";
import { emptyCard, later } from "./feedback.js";

/** @import {Child} from "../core/dom.js" */
/** @import {StateContext, Workspace} from "../core/types.js" */

/**
 * Fails if somebody else has changed the workspace since it was shown. The forms of one view share
 * `workspace`, so that each can save after another has.
 * @param {Workspace} workspace
 * @param {object} edit
 */
export async function saveWorkspace(workspace, edit) {
  const saved = await post(statePath(workspace.name, "workspace"), edit, workspace).catch(
    (error) => {
      error.message = withSettingLabel(error.message);
      throw error;
    },
  );
  workspace.revision = saved.revision;
  return saved;
}

/** @param {string} name */
function noWorkspace(name) {
  const create = () =>
    post(statePath(name, "workspace"), {}, { revision: "none" }).then(() => navigate());
  return emptyCard(
    "box",
    "There is no such workspace",
    "Check its name. The first init with a cloud block makes it.",
    may("admin", name) && button("Make it now", create),
  );
}

/**
 * A tab that needs the workspace. No other asks for it, so no fault there hinders a recovery.
 * @param {(context: StateContext, workspace: Workspace) => Child | Promise<Child>} draw
 * @returns {(context: StateContext) => Child}
 */
export const withWorkspace = (draw) => (context) =>
  later(async () => {
    const { state, signal } = context;
    try {
      return await draw(context, await call(statePath(state.name, "workspace"), { signal }));
    } catch (error) {
      if (failedWith(error, "no_workspace")) return noWorkspace(state.name);
      throw error;
    }
  });
