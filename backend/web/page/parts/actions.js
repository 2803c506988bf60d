// What can be done to a state. Each gives a button, or nothing if the caller may not do it.
// A change names the head that the view was drawn from, so it fails if another has come since.
import { call, download, failedWith, post, statePath } from "../core/api.js";
import { navigate, stateLink } from "../core/links.js";
import { hasContent } from "../core/operations.js";
import { may } from "../core/session.js";
import { diffPreview } from "./changes.js";
import { button } from "./controls.js";
import { ask, showResult } from "./dialog.js";
import { toast, warning } from "./feedback.js";
import { icon } from "./icons.js";

/** @import {Diff, Entry, State, Version} from "../core/types.js" */

export const PREVIEW_ROWS = 50;
export const RECORD_ONLY =
  "This changes the record, not the infrastructure, so run a plan afterwards.";

/**
 * @param {State} state
 * @param {string | number} to
 */
async function previewAgainstHead(state, to) {
  try {
    /** @type {Diff} */
    const diff = await call(statePath(state.name, "diff"), {
      query: { from: state.version, to, limit: PREVIEW_ROWS },
    });
    return [diffPreview(diff, PREVIEW_ROWS), ...(diff.warnings ?? []).map(warning)];
  } catch (error) {
    // An unreadable head is just when one needs to go back.
    if (!failedWith(error, "opaque", "damaged", "key_missing", "too_large")) throw error;
    return warning(`There is no diff to show: ${/** @type {Error} */ (error).message}`);
  }
}

/**
 * @param {State} state
 * @param {string} route
 * @param {object} body
 * @param {string} done
 */
export async function change(state, route, body, done) {
  /** @type {Version} */
  const made = await post(statePath(state.name, route), { ...body, expect: state.version });
  const leave = () => navigate(stateLink(state.name));
  toast(`${done} The current version is v${made.version}.`);
  if (!made.warning) return leave();
  showResult({ title: done, verb: "Close", closed: leave }, warning(made.warning));
}

/**
 * @param {State} state
 * @param {Entry | null | undefined} target
 * @param {string} style
 */
export function rollbackButton(state, target, style = "") {
  const version = target?.version;
  if (!version || version >= state.version || !hasContent(target) || !may("admin", state.name))
    return null;
  return button(
    [icon("undo"), `Roll back to v${version}`],
    () =>
      ask({
        title: `Roll back to v${version}`,
        text: `The content of v${version} becomes a new version of ${state.name}, and no history is lost. ${RECORD_ONLY}`,
        verb: "Roll back",
        preview: () => previewAgainstHead(state, version),
        act: ({ reason }) =>
          change(state, "rollback", { version, reason }, `Rolled back to v${version}.`),
      }),
    style,
  );
}

/**
 * @param {State} state
 * @param {Entry} refusal
 * @param {string} style
 */
export function adoptButton(state, refusal, style = "") {
  return (
    hasContent(refusal) &&
    may("admin", state.name) &&
    button(
      "Adopt",
      () =>
        ask({
          title: `Adopt refusal ${refusal.id}`,
          text: `The refused write becomes the current version of ${state.name}. ${RECORD_ONLY}`,
          verb: "Adopt",
          preview: () => previewAgainstHead(state, `refusal:${refusal.id}`),
          act: ({ reason }) =>
            change(
              state,
              "adopt",
              { refusal: refusal.id, reason },
              `Adopted refusal ${refusal.id}.`,
            ),
        }),
      style,
    )
  );
}

/**
 * @param {State} state
 * @param {string} address
 * @param {Pick<Entry, "version" | "id">} source A version or a refusal.
 */
export function restoreButton(state, address, { version, id }) {
  if (version === state.version || !(version || id) || !may("admin", state.name)) return null;
  const what = { address, ...(version ? { version } : { refusal: id }) };
  const source = version ? `v${version}` : `refusal ${id}`;
  return button(
    `Restore from ${source}`,
    () =>
      ask({
        title: `Restore from ${source}`,
        text: `Puts ${address} back into the current state, and leaves the rest alone. ${RECORD_ONLY}`,
        verb: "Restore",
        preview: async () => {
          /** @type {Diff} */
          const diff = await post(statePath(state.name, "restore"), { ...what, dry_run: true });
          return [diffPreview(diff, PREVIEW_ROWS), ...(diff.warnings ?? []).map(warning)];
        },
        act: ({ reason }) => change(state, "restore", { ...what, reason }, `Restored ${address}.`),
      }),
    "quiet",
    { "aria-label": `Restore from ${source}: ${address}` },
  );
}

/**
 * @param {State} state
 * @param {Entry} entry A version or a refusal.
 * @param {string} style
 */
export function downloadButton({ name }, entry, style = "") {
  const [route, label] = entry.version
    ? [`versions/${entry.version}`, `v${entry.version}`]
    : [`refusals/${entry.id}`, `refusal-${entry.id}`];
  return (
    hasContent(entry) &&
    may("read", name) &&
    button(
      [icon("download"), "Download"],
      () =>
        download(statePath(name, `${route}/body`), `${name.replaceAll("/", "-")}-${label}.tfstate`),
      style,
      { "aria-label": `Download ${label}` },
    )
  );
}
