// A state's history, by apply, under its chart.
import { pager, statePath } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { moment, plural } from "../core/format.js";
import { stateLink } from "../core/links.js";
import { hasContent, operationsOf, resourcesOf, sidesOf } from "../core/operations.js";
import { groupOf } from "../core/session.js";
import { rollbackButton } from "../parts/actions.js";
import { chart } from "../parts/chart.js";
import { input, linkButton, linkForm, submit } from "../parts/controls.js";
import { emptyCard, later, notice } from "../parts/feedback.js";
import { icon } from "../parts/icons.js";
import {
  badge,
  entryBadges,
  facts,
  originFacts,
  quotedReason,
  runFact,
  tally,
  versionTitle,
} from "../parts/labels.js";
import { moreButton } from "../parts/lists.js";
import { asksForCommitOrJob, commitAndJobForm, matchingVersions } from "./matching_versions.js";

/** @import {Operation} from "../core/operations.js" */
/** @import {State, StateContext, Version} from "../core/types.js" */

/**
 * @param {State} state
 * @param {Version} version
 */
function stepRow(state, version) {
  return h(
    "li",
    "line",
    h(
      "a",
      { class: "mono", href: stateLink(state.name, "diff", { to: version.version }) },
      `v${version.version}`,
    ),
    h("span", "grow muted", moment(version.time)),
    entryBadges(version),
    version.changes && tally(version.changes),
    rollbackButton(state, version, "quiet"),
  );
}

/**
 * @param {State} state
 * @param {Operation} operation
 */
function operationRow(state, operation) {
  const { versions, first, last, changes, alarm } = operation;
  const count = resourcesOf(last);
  const isRepair = groupOf(last.kind) === "Recoveries";
  const isBad = Boolean(alarm) || last.kind === "damaged";
  return h(
    "li",
    "operation",
    h(
      "span",
      `node ${isBad ? "bad" : isRepair ? "good" : "plain"}`,
      icon(isBad ? "alert" : isRepair ? "undo" : "commit"),
    ),
    h(
      "div",
      "grow",
      h(
        "div",
        "line",
        h(
          "a",
          { class: "title", href: stateLink(state.name, "diff", sidesOf(operation)) },
          versionTitle(last),
          " ",
          h(
            "span",
            "mono muted",
            first === last ? `v${last.version}` : `v${first.version}–${last.version}`,
          ),
        ),
        last.version === state.version && badge("accent", "Current"),
        alarm && badge("bad", alarm),
        entryBadges(last),
      ),
      facts(
        ...originFacts(last),
        count !== undefined &&
          hasContent(last) &&
          h(
            "a",
            { href: stateLink(state.name, "resources", { version: last.version }) },
            plural(count, "resource"),
          ),
        runFact(state.name, last.run),
        last.message,
      ),
      quotedReason(last),
      versions.length > 1 &&
        h(
          "details",
          "",
          h("summary", "", plural(versions.length, "version")),
          h(
            "ul",
            "steps-of",
            versions.map((version) => stepRow(state, version)),
          ),
        ),
    ),
    h(
      "div",
      "actions",
      rollbackButton(state, last, "quiet"),
      changes ? tally(changes) : last.pending && h("span", "muted small", "Not counted yet"),
    ),
  );
}

/**
 * Points at an accident, if it is the last thing that happened.
 * @param {State} state
 * @param {Operation[]} operations
 */
function accidentNotice(state, [latest, before]) {
  return (
    latest.alarm &&
    latest.last.version === state.version &&
    notice(
      "bad",
      "alert",
      [h("strong", "", latest.alarm), facts(...originFacts(latest.last))],
      linkButton("See the diff", stateLink(state.name, "diff", sidesOf(latest))),
      rollbackButton(state, before?.last, "primary"),
    )
  );
}

/**
 * @param {State} state
 * @param {number} start
 */
function jumpForm({ name, version }, start) {
  return (
    version > 20 &&
    linkForm(
      (values) => stateLink(name, "", values),
      input({
        name: "version",
        type: "number",
        min: 1,
        max: version,
        value: start < version && start,
        placeholder: "Version",
        "aria-label": "Start at version",
      }),
      submit("Go"),
    )
  );
}

/** @param {StateContext} context */
export function timelineTab(context) {
  const { state, query, signal } = context;
  if (state.version === 0) {
    return emptyCard(
      "clock",
      "This state has no version",
      "Check its name, or connect a client. Writes that were refused are under Refusals.",
      linkButton("Connect", stateLink(state.name, "connect")),
    );
  }
  if (asksForCommitOrJob(context)) return matchingVersions(context);
  const start = Math.min(Number(query.get("version")) || state.version, state.version);
  return later(async () => {
    const next = pager(statePath(state.name, "versions"), "versions", {
      query: { after: start + 1 },
      signal,
    });
    const [top, list] = [h("div", "stack"), h("ol", "rows timeline")];
    /** @type {Version[]} */
    const versions = [];
    const extend = async () => {
      const { rows, more } = await next();
      versions.push(...rows);
      const operations = operationsOf(versions);
      // The oldest apply so far may go on in this page.
      list.lastElementChild?.remove();
      list.append(
        ...operations
          .slice(list.children.length)
          .map((operation) => operationRow(state, operation)),
      );
      fill(top, accidentNotice(state, operations), chart(state.name, operations));
      return more;
    };
    const more = await extend();
    return [
      top,
      h(
        "section",
        "card",
        h(
          "div",
          "card-head",
          h("h2", "grow", "History"),
          commitAndJobForm(context),
          jumpForm(state, start),
        ),
        list,
        more && moreButton(list, extend),
      ),
    ];
  });
}
