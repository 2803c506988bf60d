// The resources and the outputs of one version.
import { call, pager, statePath } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { remember, stateLink } from "../core/links.js";
import { may } from "../core/session.js";
import { downloadButton, restoreButton, rollbackButton } from "../parts/actions.js";
import { button, filterBox, input, linkButton, linkForm, submit } from "../parts/controls.js";
import { empty, emptyCard, later, notice } from "../parts/feedback.js";
import { icon } from "../parts/icons.js";
import { badge, facts, originFacts, runFact, versionTitle } from "../parts/labels.js";
import { pagedList, pagesOf } from "../parts/lists.js";
import { moveButton } from "../parts/move.js";

/** @import {Child} from "../core/dom.js" */
/** @import {Output, Resource, StateContext, Version} from "../core/types.js" */

/**
 * The choice of a version, around what `draw` shows of it.
 * @param {StateContext} context
 * @param {string} tab
 * @param {(version: number, path: string) => {tool: Child, list: Child}} draw
 */
function ofVersion({ state, query, signal }, tab, draw) {
  const number = Math.trunc(Number(query.get("version"))) || state.version;
  const picker = linkForm(
    (values) => stateLink(state.name, tab, values),
    h(
      "label",
      "line muted",
      "Version",
      input({ name: "version", type: "number", min: 1, max: state.version, value: number }),
    ),
    submit("Show"),
  );
  if (number === 0)
    return emptyCard("box", "This state has no version", "There is nothing to list yet.");
  // The address names the version, so that it shows the same one after the next write.
  if (!signal.aborted) remember({ version: number, filter: query.get("filter") });
  return later(async () => {
    const path = statePath(state.name, `versions/${number}`);
    /** @type {Version} */
    const version = number === state.version ? state : await call(path, { signal });
    if (version.kind === "delete") {
      return [
        picker,
        emptyCard(
          "box",
          `v${number} deleted the state`,
          "The versions before it are kept.",
          linkButton(`Show v${number - 1}`, stateLink(state.name, tab, { version: number - 1 })),
        ),
      ];
    }
    const { tool, list } = draw(number, `${path}/resources`);
    return [
      h("div", "toolbar", h("div", "grow line", tool), picker),
      number !== state.version &&
        notice(
          "plain",
          "clock",
          [
            h("strong", "", `v${number} is an earlier version`),
            facts(versionTitle(version), ...originFacts(version), runFact(state.name, version.run)),
          ],
          downloadButton(state, version),
          rollbackButton(state, version),
        ),
      list,
    ];
  });
}

/** @param {string} provider Such as `provider["registry.terraform.io/hashicorp/aws"].west`. */
const shortProvider = (provider) => provider.replace(/^.*provider\["(?:[^"/]+\/)?([^"]+)"\]/, "$1");

/** @param {StateContext} context */
export function resourcesTab(context) {
  const { state, query, signal } = context;
  return ofVersion(context, "resources", (version, path) => {
    /** @param {Resource} resource */
    const row = ({ address, type, provider = "", mode }) =>
      h(
        "tr",
        "",
        h(
          "td",
          "",
          h("a", { class: "mono", href: stateLink(state.name, "blame", { address }) }, address),
        ),
        h("td", "muted wide-only", type),
        h("td", "muted", shortProvider(provider)),
        h(
          "td",
          "end",
          mode === "data"
            ? badge("plain", "Data source")
            : version === state.version
              ? moveButton(state, address)
              : restoreButton(state, address, { version }),
        ),
      );
    const listOf = (/** @type {string} */ filter) =>
      pagedList({
        next: pager(path, "resources", { query: { filter }, signal }),
        row,
        columns: ["Address", "Type", "Provider", ""],
        none: () =>
          filter
            ? empty("search", "No resource matches", "The filter looks at addresses.")
            : empty("box", "No resources", `v${version} tracks nothing.`),
      });
    const list = h("div", "", listOf(query.get("filter") ?? ""));
    const tool = filterBox("Filter resources", query.get("filter") ?? "", (filter) => {
      remember({ version, filter });
      fill(list, listOf(filter));
    });
    return { tool, list };
  });
}

/** @param {Output} output */
function outputValue({ sensitive, value }) {
  if (sensitive) return badge("plain", "sensitive");
  if (value === undefined) return h("span", "muted", "Hidden");
  return h("pre", "", value);
}

/** @param {StateContext} context */
export function outputsTab(context) {
  const { state, signal } = context;
  return ofVersion(context, "outputs", (version, path) => {
    const [tool, list] = [h("div", "line"), h("div")];
    /** @param {Output} output */
    const row = (output) =>
      h(
        "tr",
        "",
        h(
          "td",
          "",
          h(
            "a",
            {
              class: "mono",
              href: stateLink(state.name, "blame", { address: `output.${output.name}` }),
            },
            output.name,
          ),
        ),
        h("td", "", outputValue(output)),
      );
    const show = (/** @type {boolean} */ values) => {
      fill(
        tool,
        may("read", state.name)
          ? button([icon("eye"), values ? "Hide values" : "Show values"], () => show(!values), "", {
              "data-key": "values",
            })
          : h("span", "muted", "Your role shows names, and no values."),
      );
      fill(
        list,
        later(async () => {
          const { outputs } = await call(path, { query: { values: values || undefined }, signal });
          return pagedList({
            next: pagesOf(outputs),
            row,
            columns: ["Name", "Value"],
            none: () => empty("code", "No outputs", `v${version} has none.`),
          });
        }),
      );
    };
    show(false);
    return { tool, list };
  });
}
