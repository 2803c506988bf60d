import { pager, statePath } from "../core/api.js";
import { h } from "../core/dom.js";
import { plural, sentence, words } from "../core/format.js";
import { refusalLink } from "../core/links.js";
import { hasContent } from "../core/operations.js";
import { adoptButton, downloadButton } from "../parts/actions.js";
import { linkButton } from "../parts/controls.js";
import { empty } from "../parts/feedback.js";
import { icon } from "../parts/icons.js";
import { badge, entryBadges, facts, originFacts } from "../parts/labels.js";
import { pagedList } from "../parts/lists.js";
import { mergeButton } from "../parts/merge.js";

/** @import {Refusal, State, StateContext} from "../core/types.js" */

/**
 * @param {State} state
 * @param {Refusal} refusal
 */
function refusalRow(state, refusal) {
  const { id, error = "", message = "", waiting, resources, serial } = refusal;
  return h(
    "li",
    "operation",
    h("span", `node ${waiting ? "warn" : "plain"}`, icon("inbox")),
    h(
      "div",
      "grow",
      h(
        "div",
        "line",
        h("span", "title", words(error), " ", h("span", "mono muted", `#${id}`)),
        waiting && badge("warn", "Needs a decision"),
        entryBadges(refusal),
      ),
      facts(
        ...originFacts(refusal),
        resources !== undefined && plural(resources, "resource"),
        serial !== undefined && `serial ${serial}`,
      ),
      h("p", "message", sentence(message)),
    ),
    h(
      "div",
      "actions",
      downloadButton(state, refusal, "quiet"),
      hasContent(refusal) && linkButton([icon("diff"), "Compare"], refusalLink(state.name, id)),
      mergeButton(state, refusal),
      adoptButton(state, refusal),
    ),
  );
}

/** @param {StateContext} context */
export function refusalsTab({ state, signal }) {
  return pagedList({
    next: pager(statePath(state.name, "refusals"), "refusals", { signal }),
    row: (refusal) => refusalRow(state, refusal),
    none: () =>
      empty(
        "inbox",
        "No write was refused",
        "A write with another lineage, a stale serial or a lost lock is kept here, for you to compare and adopt.",
      ),
  });
}
