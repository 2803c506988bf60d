// Rolls back to a time all the states that a pattern covers. The server does a part per request.
import { call, post } from "../core/api.js";
import { h } from "../core/dom.js";
import { number, plural } from "../core/format.js";
import { encodeName, navigate } from "../core/links.js";
import { mayOnSomePattern } from "../core/session.js";
import { RECORD_ONLY } from "./actions.js";
import { diffPreview } from "./changes.js";
import { button, field, input, snippet } from "./controls.js";
import { ask, showResult } from "./dialog.js";
import { notice, warning } from "./feedback.js";
import { icon } from "./icons.js";

/** @import {Diff, Lock, Version} from "../core/types.js" */
/** @typedef {{name: string, head: number, outcome: string, message?: string, to?: Version, diff?: Diff, no_diff?: string, warnings?: string[], holder?: Lock}} Row */
/** @typedef {{at: string, command: string, states: Row[], freeze?: Lock, owns_freeze?: boolean}} Preview */
/** @typedef {{pattern: string, at: string, actor?: string, job?: string}} Scope */

const STATES_PER_REQUEST = 100;
const CHANGES_SHOWN = 10;

const pathOf = (/** @type {string} */ pattern) => `matching/${encodeName(pattern)}/-/rollback`;

/**
 * @param {Row[]} rows
 * @param {string} outcome
 */
const having = (rows, outcome) => rows.filter((row) => row.outcome === outcome);

/**
 * @param {Scope} scope
 * @returns {Promise<Preview>}
 */
async function fetchPreview({ pattern, ...query }) {
  const preview = await call(pathOf(pattern), { query });
  for (let after = preview.next; after;) {
    // Later pages get the time as the server has fixed it, since "2h ago" moves.
    const page = await call(pathOf(pattern), { query: { ...query, at: preview.at, after } });
    preview.states.push(...page.states);
    after = page.next;
  }
  return preview;
}

/**
 * @param {string} title
 * @param {string[]} lines
 */
const listNotice = (title, lines) =>
  lines.length > 0 &&
  notice("warn", "alert", [h("strong", "", title), lines.map((line) => h("p", "", line))]);

const messagesOf = (/** @type {Row[]} */ rows) =>
  rows.filter((row) => row.message).map((row) => `${row.name}: ${row.message}`);

/** @param {Row} row */
const rollbackPreview = ({ name, head, to, diff, no_diff: noDiff, warnings = [] }) =>
  h(
    "div",
    "stack",
    h("strong", "", `${name} goes back from v${head} to v${to?.version}`),
    warnings.map(warning),
    diff ? diffPreview(diff, CHANGES_SHOWN) : warning(`There is no diff to show: ${noDiff}`),
  );

/** @param {Preview} preview */
function describePreview({ states, freeze, owns_freeze: ownsFreeze }) {
  const needed = having(states, "roll_back");
  const left = messagesOf(states);
  const unchanged = having(states, "unchanged");
  return [
    h(
      "p",
      "",
      `States: ${number(needed.length)} to roll back, ${number(unchanged.length)} unchanged, ${number(left.length)} left alone.`,
    ),
    freeze &&
      warning(
        ownsFreeze
          ? "An unfinished rollback has frozen the pattern. This one ends that freeze"
          : `The pattern is frozen by ${freeze.actor}, and stays frozen`,
      ),
    listNotice("These are left alone", left),
    listNotice(
      "These fail if they are still locked then",
      states.flatMap(({ name, holder }) =>
        holder ? [`${name}: ${holder.operation} by ${holder.actor}`] : [],
      ),
    ),
    needed.map(rollbackPreview),
  ];
}

/**
 * Unchanged states are sent too, since the pipeline may have written them since the preview.
 * @param {Scope} scope
 * @param {Preview} preview
 * @param {string} reason
 */
async function perform({ pattern, actor, job }, { at, states }, reason) {
  const wanted = states.filter((row) => !row.message);
  /** @type {Row[]} */
  const done = [];
  let undo;
  let reply;
  do {
    const next = wanted.slice(done.length, done.length + STATES_PER_REQUEST);
    const expect = Object.fromEntries(next.map((row) => [row.name, row.head]));
    const more = done.length + next.length < wanted.length || having(done, "failed").length > 0;
    reply = await post(pathOf(pattern), { at, actor, job, reason, expect, more });
    undo ??= reply.undo;
    done.push(...reply.states);
    // An object puts names that are numbers first, so the reply may be in another order.
    const answered = new Set(done.map((row) => row.name));
    wanted.sort((a, b) => Number(answered.has(b.name)) - Number(answered.has(a.name)));
  } while (done.length < wanted.length);
  return { done, undo, staysFrozen: reply.owns_freeze };
}

/**
 * @param {Scope} scope
 * @param {Preview} preview
 * @param {string} reason
 */
async function performAndReport(scope, preview, reason) {
  const { done, undo, staysFrozen } = await perform(scope, preview, reason).catch((error) => {
    error.message += `. The pattern may stay frozen until the rollback is finished`;
    throw error;
  });
  const count = having(done, "rolled_back").length;
  const failed = having(done, "failed");
  const rest = button("Preview the rest", async () => {
    await previewRollback({ ...scope, at: preview.at });
    // Closing the dialog would draw the view again, which takes the new dialog away.
    rest.closest("dialog")?.remove();
  });
  showResult(
    {
      title: failed.length > 0 ? "The rollback is not finished" : "The rollback is finished",
      verb: "Close",
      closed: () => navigate(),
    },
    h("p", "", `Rolled back ${plural(count, "state")}.`),
    listNotice("These failed", messagesOf(failed)),
    staysFrozen && warning(`The pattern ${scope.pattern} stays frozen until it is finished`),
    failed.length > 0 && rest,
    count > 0 && snippet("To undo it", undo),
  );
}

/** @param {Scope} scope */
async function previewRollback(scope) {
  const preview = await fetchPreview(scope);
  const hasWork =
    preview.owns_freeze || preview.states.some((row) => row.outcome === "roll_back" || row.holder);
  if (!hasWork) {
    const how = { title: "There is nothing to roll back", verb: "Close", closed: () => {} };
    const hint = (scope.actor || scope.job) && "Check the actor and the job against the audit.";
    return showResult(how, describePreview(preview), hint && h("p", "muted", hint));
  }
  ask({
    title: `Roll back ${scope.pattern}`,
    text: `The states go back to ${preview.at}, and nobody can plan or apply them until all are done. ${RECORD_ONLY}`,
    verb: "Roll back",
    danger: true,
    preview: async () => describePreview(preview),
    act: ({ reason }) => performAndReport(scope, preview, reason),
  });
}

/** @param {string} prefix How the names start that the view shows. */
export function rollbackManyButton(prefix) {
  return (
    mayOnSomePattern("admin") &&
    button([icon("undo"), "Roll back many"], () =>
      ask({
        title: "Roll back many states",
        text: "You will see what changes in each state before anything is done.",
        verb: "Preview",
        fields: [
          field("Pattern", input({ name: "pattern", required: true, value: `${prefix}*` })),
          field(
            "Time",
            input({ name: "at", required: true, autofocus: true }),
            "Such as 2026-01-31 09:30, which is in UTC, or 2h ago.",
          ),
          field("Only this actor's work", input({ name: "actor", placeholder: "Optional" })),
          field("Only this CI job's work", input({ name: "job", placeholder: "Optional" })),
        ],
        act: ({ pattern, at, actor, job }) =>
          previewRollback({ pattern, at, actor: actor || undefined, job: job || undefined }),
      }),
    )
  );
}
