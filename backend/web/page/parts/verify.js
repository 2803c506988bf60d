// Checking the whole store from the page, as `tfledger verify` does.
import { call } from "../core/api.js";
import { h } from "../core/dom.js";
import { showResult } from "./dialog.js";
import { later, notice } from "./feedback.js";

/** @typedef {{level: string, message: string, remedy: string}} Finding */

const FINDINGS_SHOWN_MAX = 50;

/**
 * @param {string} path
 * @param {Record<string, string>} query
 * @param {AbortSignal} signal
 */
async function* eachReply(path, query, signal) {
  let after;
  do {
    const reply = await call(path, { query: { ...query, after }, signal });
    after = reply.next;
    yield reply;
  } while (after);
}

/**
 * @param {AbortSignal} signal
 * @param {(objects: number) => void} showProgress
 */
async function findProblems(signal, showProgress) {
  /** @type {Finding[]} */
  const findings = [];
  let objects = 0;
  for await (const list of eachReply("journals", {}, signal)) {
    findings.push(...(list.findings ?? []));
    for (const { journal } of list.journals) {
      for await (const checked of eachReply("verify", { journal }, signal)) {
        findings.push(...checked.findings);
        showProgress((objects += checked.entries));
      }
    }
  }
  return findings.filter(({ level }) => level !== "note");
}

/** @param {Finding[]} problems */
function verdict(problems) {
  if (problems.length === 0) {
    return notice(
      "good",
      "check",
      "The history is unaltered, as far as the store and this server can tell. To be sure that " +
        "its newest part was not removed, run tfledger verify --against an earlier checkpoint.",
    );
  }
  const hidden = problems.length - FINDINGS_SHOWN_MAX;
  return h(
    "div",
    "stack",
    problems
      .slice(0, FINDINGS_SHOWN_MAX)
      .map(({ message, remedy }) => notice("bad", "alert", `Problem: ${message}. ${remedy}`)),
    hidden > 0 && h("p", "muted", `tfledger verify lists the other ${hidden} problems.`),
  );
}

export function verifyStore() {
  const stop = new AbortController();
  const progress = h("p", "muted");
  const showProgress = (/** @type {number} */ objects) =>
    (progress.textContent = `Objects checked: ${objects}`);
  showResult(
    { title: "Verify the history", verb: "Close", closed: () => stop.abort() },
    later(async () => verdict(await findProblems(stop.signal, showProgress))),
    progress,
  );
}
