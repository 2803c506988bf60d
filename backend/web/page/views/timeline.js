// A state's history, by operation, under its chart.
import { call, pager, statePath } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { moment, plural } from "../core/format.js";
import { stateLink } from "../core/links.js";
import { hasContent, resourcesOf, sidesOf } from "../core/operations.js";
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
  operationBadges,
  originFacts,
  quotedReason,
  runFact,
  tally,
  versionTitle,
} from "../parts/labels.js";
import { moreButton } from "../parts/lists.js";
import { revertButton } from "../parts/merge.js";
import { moveBackButton } from "../parts/move.js";
import { retentionButtons } from "../parts/retention.js";
import { asksForCommitOrJob, commitAndJobForm, matchingVersions } from "./matching_versions.js";

/** @import {Listed, State, StateContext, Version} from "../core/types.js" */

/**
 * @param {State} state
 * @param {Version} last An operation's last version.
 */
const takeBackButton = (state, last) =>
  (last.move ? moveBackButton : revertButton)(state, last, "quiet");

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
      {
        class: "mono",
        href: stateLink(state.name, "diff", { from: version.version - 1, to: version.version }),
      },
      `v${version.version}`,
    ),
    h("span", "grow muted", moment(version.time)),
    entryBadges(version),
    version.changes && tally(version.changes),
    retentionButtons(state, version),
    rollbackButton(state, version, "quiet"),
  );
}

/**
 * @param {State} state
 * @param {Listed[]} versions Those of one operation that are listed so far, from its last.
 */
function operationRow(state, versions) {
  const [last] = versions;
  const { operation } = last;
  const { first, changes, alarm } = operation;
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
            first === last.version ? `v${first}` : `v${first}–${last.version}`,
          ),
        ),
        last.version === state.version && badge("accent", "Current"),
        operationBadges(operation),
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
      first < last.version &&
        h(
          "details",
          "",
          h("summary", "", plural(last.version - first + 1, "version")),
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
      [retentionButtons(state, last), takeBackButton(state, last)],
      rollbackButton(state, last, "quiet"),
      changes ? tally(changes) : operation.pending && h("span", "muted small", "Not counted yet"),
    ),
  );
}

/**
 * Points at an accident, if it is the last thing that happened.
 * @param {StateContext} context
 * @param {Listed} latest
 */
async function accidentNotice({ state, signal }, latest) {
  const { alarm, before } = latest.operation;
  if (!alarm || latest.version !== state.version) return null;
  /** @type {Version | null} */
  const sound = before ? await call(statePath(state.name, `versions/${before}`), { signal }) : null;
  return notice(
    "bad",
    "alert",
    [h("strong", "", alarm.message), facts(...originFacts(latest))],
    linkButton("See the diff", stateLink(state.name, "diff", sidesOf(latest.operation))),
    rollbackButton(state, sound, "primary"),
  );
}

/**
 * The first page of versions and a way to the next ones. They start with the last version of the
 * operation that wrote `start`.
 * @param {StateContext} context
 * @param {number} start
 * @returns {Promise<{rows: Listed[], more: boolean, next: ReturnType<typeof pager>}>}
 */
async function startAtOperation(context, start) {
  const next = pager(statePath(context.state.name, "versions"), "versions", {
    query: { after: start + 1 },
    signal: context.signal,
  });
  const { rows, more } = await next();
  const { last } = rows[0].operation;
  return last > start ? startAtOperation(context, last) : { rows, more, next };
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
  const { state, query } = context;
  if (state.version === 0) {
    return emptyCard(
      "clock",
      "This state has no version",
      "Check its name, or connect a client. Writes that were refused are under Refusals.",
      linkButton("Connect", stateLink(state.name, "connect")),
    );
  }
  if (asksForCommitOrJob(context)) return matchingVersions(context);
  const start = Math.min(
    Math.max(1, Math.trunc(Number(query.get("version"))) || state.version),
    state.version,
  );
  return later(async () => {
    const { rows, more, next } = await startAtOperation(context, start);
    const accident = await accidentNotice(context, rows[0]);
    const [top, list] = [h("div", "stack"), h("ol", "rows timeline")];
    /** @type {Map<number, Listed[]>} By the number of an operation's first version. */
    const operations = new Map();
    const add = (/** @type {Listed[]} */ versions) => {
      for (const version of versions) {
        const { first } = version.operation;
        operations.set(first, [...(operations.get(first) ?? []), version]);
      }
      const listed = [...operations.values()];
      // The oldest operation so far may have more versions in this page.
      list.lastElementChild?.remove();
      list.append(...listed.slice(list.children.length).map((own) => operationRow(state, own)));
      fill(
        top,
        accident,
        chart(
          state.name,
          listed.map(([last]) => last),
        ),
      );
    };
    const extend = async () => {
      const page = await next();
      add(page.rows);
      return page.more;
    };
    add(rows);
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
