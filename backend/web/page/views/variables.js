// The variables that a workspace gives to its runs.
import { fill, h } from "../core/dom.js";
import { features, may } from "../core/session.js";
import { button, checkbox, field, input, select } from "../parts/controls.js";
import { ask } from "../parts/dialog.js";
import { empty, toast } from "../parts/feedback.js";
import { icon } from "../parts/icons.js";
import { badge } from "../parts/labels.js";
import { table } from "../parts/lists.js";
import { saveWorkspace } from "../parts/workspace.js";

/** @import {Variable, Workspace} from "../core/types.js" */
/** @typedef {(change: object, done: string) => Promise<void>} Send */

/** @type {[string, string][]} */
const KINDS = [
  ["terraform", "Terraform, as a string"],
  ["hcl", "Terraform, as HCL: a list, a map, a number"],
  ["env", "Environment"],
];

/** @param {Variable} variable */
const kindOf = ({ category, hcl }) => (hcl ? "hcl" : category);

/**
 * @param {Send} send
 * @param {Variable[]} all
 * @param {Variable} [old]
 */
function edit(send, all, old) {
  const value = h(
    "textarea",
    {
      class: "mono",
      rows: 4,
      autocomplete: "off",
      spellcheck: "false",
      autofocus: Boolean(old),
      required: old?.sensitive,
      placeholder: old?.sensitive && "The old value cannot be shown. Type a new one.",
    },
    old?.value,
  );
  const kinds = KINDS.filter(([kind]) => !old || (kind === "env") === (old.category === "env"));
  const { encryption } = features();
  ask({
    title: old ? `Edit ${old.key}` : "New variable",
    text: "Runs that start from now on get it. Whoever may start a run can make that run print it.",
    verb: "Save",
    fields: [
      !old && field("Name", input({ name: "key", required: true, autofocus: true })),
      field("Kind", select("kind", kinds, old ? kindOf(old) : null)),
      field("Value", value),
      checkbox("Sensitive: never show it again", {
        name: "sensitive",
        checked: old?.sensitive,
        disabled: !encryption,
      }),
      !encryption &&
        h(
          "p",
          "muted small",
          "Sensitive values need encryption at rest. Make a key with ",
          h("code", "", "tfledger key new"),
          ", and start the server with it.",
        ),
    ],
    act: async ({ key = old?.key, kind, sensitive }) => {
      const category = kind === "env" ? "env" : "terraform";
      if (!old && all.some((each) => each.key === key && each.category === category))
        throw new Error(`there is a variable ${key} already. Edit that one`);
      const variable = { key, category, hcl: kind === "hcl", sensitive: Boolean(sensitive) };
      await send({ ...variable, value: value.value }, `Saved ${key}.`);
    },
  });
}

/**
 * @param {Send} send
 * @param {Variable} variable
 */
const remove = (send, { key, category, sensitive }) =>
  ask({
    title: `Remove ${key}`,
    text: `Runs that start from now on do not get it.${sensitive ? " Its value cannot be shown or brought back." : ""}`,
    verb: "Remove",
    danger: true,
    fields: null,
    act: () => send({ key, category, remove: true }, `Removed ${key}.`),
  });

/** @param {Variable} variable */
function valueOf({ sensitive, value }) {
  if (sensitive) return badge("plain", icon("lock"), "Sensitive");
  if (value === undefined) return h("span", "muted", "Not shown");
  return value
    ? h("pre", { class: "variable-value", tabindex: 0 }, value)
    : h("span", "muted", "Empty");
}

/**
 * @param {Variable} variable
 * @param {import("../core/dom.js").Child} actions
 */
const variableRow = (variable, actions) =>
  h(
    "tr",
    "",
    h(
      "td",
      "",
      h(
        "div",
        "line",
        h("code", "title", variable.key),
        variable.category === "env" && badge("accent", "Environment"),
        variable.hcl && badge("plain", "HCL"),
      ),
    ),
    h("td", "", valueOf(variable)),
    h("td", "end", h("div", "actions", actions)),
  );

/** @param {Workspace} workspace */
export function variablesCard(workspace) {
  let { variables } = workspace;
  const card = h("section", "card variables");
  const mayEdit = may("admin", workspace.name);
  /** @type {Send} */
  const send = async (change, done) => {
    ({ variables } = await saveWorkspace(workspace, { variables: [change] }));
    draw();
    toast(done);
  };
  const actionsOf = (/** @type {Variable} */ variable) => [
    button("Edit", () => edit(send, variables, variable), "quiet", {
      "aria-label": `Edit ${variable.key}`,
    }),
    button("Remove", () => remove(send, variable), "quiet", {
      "aria-label": `Remove ${variable.key}`,
    }),
  ];
  const body = h("div");
  const draw = () =>
    fill(
      body,
      variables.length === 0
        ? empty("code", "No variables", "Runs get those that are set here, and those of -var.")
        : table(
            ["Name", "Value", ""],
            h(
              "tbody",
              "",
              variables.map((each) => variableRow(each, mayEdit && actionsOf(each))),
            ),
          ),
    );
  draw();
  fill(
    card,
    h(
      "div",
      "card-head",
      h("h2", "grow", "Variables"),
      mayEdit && button([icon("plus"), "New variable"], () => edit(send, variables)),
    ),
    body,
  );
  return card;
}
