// The versions of a state that one commit or job wrote.
import { pager, statePath } from "../core/api.js";
import { h } from "../core/dom.js";
import { stateLink } from "../core/links.js";
import { input, linkButton, linkForm, submit } from "../parts/controls.js";
import { empty } from "../parts/feedback.js";
import { entryBadges, facts, originFacts, tally, versionTitle } from "../parts/labels.js";
import { pagedList } from "../parts/lists.js";

/** @import {StateContext, Version} from "../core/types.js" */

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
 * @param {Version} version
 */
function versionRow(name, version) {
  const href = stateLink(name, "diff", { to: version.version });
  return h(
    "li",
    "line",
    h(
      "div",
      "grow",
      h("a", { class: "title", href }, `${versionTitle(version)} v${version.version}`),
      facts(...originFacts(version)),
    ),
    entryBadges(version),
    version.changes && tally(version.changes),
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
      row: (version) => versionRow(state.name, version),
      none: () =>
        empty("search", "No version matches", "The audit page searches the other states too."),
    }),
  ];
}
