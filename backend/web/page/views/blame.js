// One resource's own history.
import { pager, statePath } from "../core/api.js";
import { h } from "../core/dom.js";
import { plural, words } from "../core/format.js";
import { stateLink } from "../core/links.js";
import { restoreButton } from "../parts/actions.js";
import { sign } from "../parts/changes.js";
import { empty, warning } from "../parts/feedback.js";
import { facts, originFacts, quotedReason, runFact, versionTitle } from "../parts/labels.js";
import { pagedList } from "../parts/lists.js";

/** @import {Blamed, State, StateContext} from "../core/types.js" */

const INSTANCES_SHOWN = 10;

/**
 * @param {State} state
 * @param {string} address
 * @param {Blamed} version
 */
function blameRow(state, address, version) {
  const { instances, across } = version;
  const action = instances.every((each) => each.action === instances[0].action)
    ? instances[0].action
    : "changed";
  const others = instances.filter((each) => each.address !== address || each.from);
  // What a version removed is found in the one before it.
  const source = version.version - (action === "removed" ? 1 : 0);
  return h(
    "li",
    "operation",
    sign(action),
    h(
      "div",
      "grow",
      h(
        "a",
        { class: "title", href: stateLink(state.name, "diff", { to: version.version, address }) },
        `${words(action)} in v${version.version}`,
      ),
      facts(versionTitle(version), ...originFacts(version), runFact(state.name, version.run)),
      quotedReason(version),
      across &&
        h(
          "a",
          { href: stateLink(across.state, "blame", { address: across.address }) },
          `Its history in ${across.state}`,
        ),
      others
        .slice(0, INSTANCES_SHOWN)
        .map((each) =>
          h(
            "div",
            "line mono",
            sign(each.action),
            each.address,
            each.from &&
              h(
                "a",
                { href: stateLink(state.name, "blame", { address: each.from }) },
                `from ${each.from}`,
              ),
          ),
        ),
      others.length > INSTANCES_SHOWN &&
        h("p", "muted", plural(others.length - INSTANCES_SHOWN, "more instance")),
    ),
    h(
      "div",
      "actions",
      !address.startsWith("output.") && restoreButton(state, address, { version: source }),
    ),
  );
}

/** @param {{complete?: boolean, gaps?: {first: number, last: number, gap: string}[]}} reply */
function blameWarnings({ complete, gaps = [] }) {
  const runs = gaps
    .slice(0, 5)
    .map(({ first, last, gap }) => `v${first}${last === first ? "" : `–${last}`} (${gap})`);
  return [
    complete === false && warning("Some versions are not indexed yet. Reload in a moment"),
    gaps.length > 0 &&
      warning(
        `Changes may be hidden in versions that cannot be read: ${runs.join(", ")}${gaps.length > runs.length ? " and more" : ""}`,
      ),
  ];
}

/** @param {StateContext} context */
export function blameTab({ state, query, signal }) {
  const address = query.get("address") ?? "";
  return [
    h("h2", "", "History of ", h("code", "", address)),
    pagedList({
      next: pager(statePath(state.name, "blame"), "versions", { query: { address }, signal }),
      row: (version) => blameRow(state, address, version),
      above: blameWarnings,
      none: () => empty("clock", "No version has this address", "Write it as `state list` does."),
    }),
  ];
}
