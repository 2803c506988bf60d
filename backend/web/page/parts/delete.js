import { failedWith, post, statePath } from "../core/api.js";
import { h } from "../core/dom.js";
import { may } from "../core/session.js";
import { change } from "./actions.js";
import { button, checkbox } from "./controls.js";
import { ask } from "./dialog.js";
import { warning } from "./feedback.js";

/**
 * The server says whether the state is empty. Only an admin can delete one that is not.
 * @param {import("../core/types.js").State} state
 */
async function previewDelete({ name, version }) {
  try {
    await post(statePath(name, "delete"), { expect: version, dry_run: true });
    return h("p", "", `v${version} has no resources and no outputs.`);
  } catch (error) {
    if (!failedWith(error, "not_empty", "opaque", "damaged", "key_missing")) throw error;
    const { message } = /** @type {Error} */ (error);
    if (!may("admin", name))
      throw new Error(`${message}. Only an admin can delete it as it is`, { cause: error });
    return [
      warning(message),
      checkbox("Delete it anyway. Nothing will track what it has", {
        name: "force",
        required: true,
      }),
    ];
  }
}

/**
 * Gives a button, or nothing if the caller may not delete the state.
 * @param {import("../core/types.js").State} state
 */
export function deleteButton(state) {
  const { name, version, kind } = state;
  if (version === 0 || kind === "delete" || !may("write", name)) return null;
  return button("Delete", () =>
    ask({
      title: `Delete ${name}`,
      text: `Clients then find no state, so the next plan would create everything anew. No infrastructure is touched. The history is kept, and a rollback to v${version} brings the state back.`,
      verb: "Delete",
      danger: true,
      preview: () => previewDelete(state),
      act: ({ reason, force }) =>
        change(state, "delete", { reason, force: Boolean(force) }, `Deleted ${name}.`),
    }),
  );
}
