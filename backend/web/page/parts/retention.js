// Pinning and purging. Each gives a button, or nothing if the caller may not do it.
import { post, statePath } from "../core/api.js";
import { h } from "../core/dom.js";
import { plural } from "../core/format.js";
import { navigate } from "../core/links.js";
import { hasContent } from "../core/operations.js";
import { may } from "../core/session.js";
import { button } from "./controls.js";
import { ask } from "./dialog.js";
import { notice, toast, warning } from "./feedback.js";
import { facts, originFacts } from "./labels.js";

/** @import {Entry, State} from "../core/types.js" */

/** @param {Entry} entry A version or a refusal. */
const labelOf = ({ version, id }) => (version ? `v${version}` : `refusal ${id}`);

/** @param {Entry} entry */
const entryNotice = (entry) =>
  notice("plain", "commit", [
    h("strong", "", labelOf(entry)),
    facts(
      ...originFacts(entry),
      entry.resources !== undefined && plural(entry.resources, "resource"),
    ),
  ]);

/**
 * @param {State} state
 * @param {Entry} entry A version.
 */
function pinButton({ name }, entry) {
  if (!hasContent(entry) || !may("admin", name)) return null;
  const { version, pinned } = entry;
  const verb = pinned ? "Unpin" : "Pin";
  return button(
    verb,
    () =>
      ask({
        title: `${verb} v${version}`,
        text: pinned
          ? "This version can then be purged, and the next prune removes its content if it is beyond the limits."
          : "No purge or prune removes the content of this version until somebody unpins it.",
        verb,
        preview: async () => entryNotice(entry),
        act: async ({ reason }) => {
          await post(statePath(name, verb.toLowerCase()), { version, reason });
          toast(`${verb}ned v${version}.`);
          navigate();
        },
      }),
    "quiet",
    { "aria-label": `${verb} v${version}` },
  );
}

/** @param {{runs: number[], former_runs?: string[], copies: {versions?: number[], refusals?: number[], incomplete?: boolean}, warning?: string}} plan */
function purgeWarnings({ runs, former_runs = [], copies, warning: ofBucket }) {
  const same = [
    ...(copies.versions ?? []).map((version) => labelOf({ version })),
    ...(copies.refusals ?? []).map((id) => labelOf({ id })),
  ];
  const quoting = [...runs.map((run) => `#${run}`), ...former_runs];
  return [
    quoting.length > 0 &&
      `These runs quote it, so their plans, logs, variables and configurations go too: ${quoting.join(", ")}`,
    same.length > 0 &&
      `These have the same content, and keep it until they are purged: ${same.join(", ")}`,
    copies.incomplete && "Some versions could not be compared, so others may have the same content",
    ofBucket,
  ].map((text) => text && warning(text));
}

/**
 * @param {State} state
 * @param {Entry} entry A version or a refusal.
 */
export function purgeButton(state, entry) {
  const { version, id, pinned } = entry;
  if (!hasContent(entry) || pinned || version === state.version || !may("admin", state.name))
    return null;
  const [path, what] = [statePath(state.name, "purge"), version ? { version } : { refusal: id }];
  return button(
    "Purge",
    () =>
      ask({
        title: `Purge ${labelOf(entry)}`,
        text: `This removes its content from the history of ${state.name}, and cannot be undone. The record of who wrote it stays. To find a secret everywhere, use “Purge a secret” under Search.`,
        verb: "Purge",
        danger: true,
        preview: async () => [
          entryNotice(entry),
          purgeWarnings(await post(path, { ...what, dry_run: true })),
        ],
        act: async ({ reason }) => {
          await post(path, { ...what, reason });
          toast(`Purged ${labelOf(entry)}.`);
          navigate();
        },
      }),
    "quiet",
    { "aria-label": `Purge ${labelOf(entry)}` },
  );
}

/** @type {(state: State, version: Entry) => import("../core/dom.js").Child} */
export const retentionButtons = (state, version) => [
  pinButton(state, version),
  purgeButton(state, version),
];
