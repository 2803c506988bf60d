// The rows of a diff.
import { h } from "../core/dom.js";
import { number, plural } from "../core/format.js";
import { notice } from "./feedback.js";
import { badge, tally } from "./labels.js";

/** @import {Child} from "../core/dom.js" */
/** @import {Change, Diff, Path} from "../core/types.js" */

const SIGNS = { added: "+", changed: "~", removed: "-", moved: ">", present: "=" };
const PATHS_SHOWN = 12;

/** @param {keyof typeof SIGNS} action */
export const sign = (action) =>
  h(
    "span",
    { class: `sign ${action}`, role: "img", "aria-label": action, title: action },
    SIGNS[action],
  );

/**
 * @param {Path} path
 * @param {boolean} isNote Whether it is the client's own note, and no attribute.
 */
function pathRow({ path, action, sensitive, before, after }, isNote) {
  return h(
    "div",
    "path",
    sign(action),
    h("span", "", isNote ? `(${path})` : path || "value"),
    h(
      "span",
      "values",
      before !== undefined && h("del", "", before),
      after !== undefined && h("ins", "", after),
      sensitive && badge("plain", "sensitive"),
    ),
  );
}

/** @param {Change} change */
function pathRows({ attributes = [], metadata = [], truncated }) {
  const paths = [...attributes, ...metadata];
  /** @type {(start: number, end?: number) => HTMLElement[]} */
  const rows = (start, end) =>
    paths.slice(start, end).map((path, index) => pathRow(path, start + index >= attributes.length));
  const rest = h("details", "", h("summary", "", plural(paths.length - PATHS_SHOWN, "more path")));
  rest.addEventListener("toggle", () => rest.append(...rows(PATHS_SHOWN)), { once: true });
  return (
    paths.length > 0 &&
    h(
      "div",
      "paths",
      rows(0, PATHS_SHOWN),
      paths.length > PATHS_SHOWN && rest,
      truncated && h("p", "muted", "More paths differ than the server lists."),
    )
  );
}

/**
 * @param {Change} change
 * @param {{href?: string, action?: Child}} extras
 */
export function changeRow(change, { href, action } = {}) {
  return h(
    "li",
    "change",
    h(
      "div",
      "line",
      sign(change.action),
      h(
        "span",
        "grow mono",
        href ? h("a", { href }, change.address) : change.address,
        change.moved_from && h("span", "muted", ` moved from ${change.moved_from}`),
      ),
      change.tainted && badge("warn", "tainted"),
      action,
    ),
    pathRows(change),
  );
}

/** @param {Diff} diff */
export function diffSummary({ counts }) {
  const kinds = [
    ["resource", "Resources"],
    ["data", "Data sources"],
    ["output", "Outputs"],
  ];
  return h(
    "div",
    "summary",
    kinds.map(
      ([kind, label]) =>
        (kind === "resource" || Object.values(counts[kind] ?? {}).some(Boolean)) &&
        h("span", "", label, " ", tally(counts[kind])),
    ),
  );
}

/** @param {Diff} diff From the current version. */
function untrackedWarning({ untracked }) {
  return (
    untracked.length > 0 &&
    notice("warn", "alert", [
      h("strong", "", `${plural(untracked.length, "object")} will no longer be tracked`),
      h("p", "", "No state will manage those that still exist."),
      h(
        "pre",
        { class: "preview", tabindex: 0, role: "group", "aria-label": "No longer tracked" },
        untracked
          .map(({ address, replaced }) =>
            replaced ? `${address} (the address gets another object)` : address,
          )
          .join("\n"),
      ),
    ])
  );
}

/**
 * A short diff from the current version, for a dialog, with a warning of what it stops tracking.
 * @param {Diff} diff
 * @param {number} limit
 */
export function diffPreview(diff, limit) {
  const cut = diff.truncated || diff.changes.length > limit;
  const card = h(
    "div",
    "card",
    h("div", "card-head", diffSummary(diff)),
    diff.changes.length === 0
      ? h("p", "pad muted", "No resource or output changes.")
      : h(
          "ul",
          { class: "rows preview", tabindex: 0, "aria-label": "What will change" },
          diff.changes.slice(0, limit).map((change) => changeRow(change)),
        ),
    cut && h("p", "pad muted", `These are the first ${number(limit)}. The counts cover all.`),
  );
  return h("div", "stack", untrackedWarning(diff), card);
}
