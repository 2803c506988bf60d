// The operations on a state that one commit or job made.
import { pager, statePath } from "../core/api.js";
import { h } from "../core/dom.js";
import { stateLink } from "../core/links.js";
import { sidesOf } from "../core/operations.js";
import { input, linkButton, linkForm, submit } from "../parts/controls.js";
import { empty } from "../parts/feedback.js";
import {
  entryBadges,
  facts,
  operationBadges,
  originFacts,
  tally,
  versionTitle,
} from "../parts/labels.js";
import { pagedList } from "../parts/lists.js";

/** @import {Listed, StateContext} from "../core/types.js" */

/** @param {StateContext} context */
const filtersOf = ({ query }) => ({
  commit: query.get("commit")?.trim() ?? "",
  job: query.get("job")?.trim() ?? "",
});

/** @param {StateContext} context */
export const asksForCommitOrJob = (context) => Object.values(filtersOf(context)).some(Boolean);

/** @param {StateContext} context */
export function commitAndJobForm(context) {
  const { name } = context.state;
  const { commit, job } = filtersOf(context);
  return linkForm(
    (values) => stateLink(name, "", values),
    input({ name: "commit", value: commit, placeholder: "Commit", "aria-label": "Commit" }),
    input({ name: "job", value: job, placeholder: "Job's address or ID", "aria-label": "Job" }),
    submit("Filter"),
    asksForCommitOrJob(context) && linkButton("Clear", stateLink(name), "quiet"),
  );
}

/**
 * @param {string} name
 * @param {Listed} version Only the last of an operation gets a row.
 */
function operationRow(name, version) {
  const { operation } = version;
  if (version.version !== operation.last) return [];
  const href = stateLink(name, "diff", sidesOf(operation));
  return h(
    "li",
    "line",
    h(
      "div",
      "grow",
      h("a", { class: "title", href }, `${versionTitle(version)} v${version.version}`),
      facts(...originFacts(version)),
    ),
    operationBadges(operation),
    entryBadges(version),
    operation.changes && tally(operation.changes),
  );
}

/** @param {StateContext} context */
export function matchingVersions(context) {
  const { state, signal } = context;
  return [
    commitAndJobForm(context),
    pagedList({
      next: pager(statePath(state.name, "versions"), "versions", {
        query: filtersOf(context),
        signal,
      }),
      row: (version) => operationRow(state.name, version),
      none: () =>
        empty("search", "No version matches", "The audit page searches the other states too."),
    }),
  ];
}
