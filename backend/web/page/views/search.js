import { pager } from "../core/api.js";
import { h } from "../core/dom.js";
import { plural } from "../core/format.js";
import { stateLink, viewLink } from "../core/links.js";
import { linkForm, searchBox, select, submit } from "../parts/controls.js";
import { empty, emptyCard, warning } from "../parts/feedback.js";
import { facts } from "../parts/labels.js";
import { heading, pagedList } from "../parts/lists.js";

/** @type {[string, string][]} */
const FIELDS = [
  ["", "Any field"],
  ["address", "Address"],
  ["id", "Id"],
  ["arn", "ARN"],
  ["name", "Name"],
  ["type", "Type"],
  ["module", "Module"],
  ["provider", "Provider"],
];

/** @param {import("../core/types.js").Found} found */
function foundRow({ state, address, id, arn, name }) {
  return h(
    "tr",
    "",
    h(
      "td",
      "",
      h("a", { class: "mono", href: stateLink(state, "blame", { address }) }, address),
      facts(name, id, arn),
    ),
    h("td", "", h("a", { href: stateLink(state) }, state)),
  );
}

/** @param {{index?: {complete: boolean, gaps?: unknown[]}}} reply */
function indexWarnings({ index }) {
  const gaps = index?.gaps?.length ?? 0;
  return [
    index?.complete === false &&
      warning(
        "Some states are not indexed yet, so matches may be missing. Search again in a moment",
      ),
    gaps > 0 &&
      warning(`${plural(gaps, "state")} could not be searched, being encrypted or unreadable`),
  ];
}

/**
 * @param {Record<string, string | null>} query
 * @param {AbortSignal} signal
 */
function results(query, signal) {
  let next = pager("search", "resources", { query, signal });
  return pagedList({
    // Another node may have written it since this one last looked.
    next: async () => {
      const page = await next();
      if (page.rows.length > 0) return page;
      next = pager("search", "resources", { query: { ...query, fresh: true }, signal });
      return next();
    },
    columns: ["Resource", "State"],
    row: foundRow,
    above: indexWarnings,
    none: () =>
      empty(
        "search",
        "No resource matches",
        "Only the current version of each state is searched. For one that was removed, open its state's timeline.",
      ),
  });
}

/** @param {import("../core/types.js").ViewContext} context */
export function searchView({ query, signal }) {
  const [q, by] = [query.get("q") ?? "", query.get("by")];
  const fields = select("by", FIELDS, by);
  fields.ariaLabel = "Field";
  return [
    heading("Search", "Find which state holds a resource."),
    linkForm(
      (values) => viewLink("search", values),
      searchBox("Search resources", { name: "q", value: q, autofocus: true }),
      fields,
      submit("Search"),
    ),
    q
      ? results({ q, by }, signal)
      : emptyCard(
          "box",
          "Look across all states",
          "Type part of an address, id, ARN, name, type, module or provider.",
        ),
  ];
}
