import { pager, post } from "../core/api.js";
import { h } from "../core/dom.js";
import { may } from "../core/session.js";
import { button, field, input, select } from "../parts/controls.js";
import { ask } from "../parts/dialog.js";
import { empty, warning } from "../parts/feedback.js";
import { icon } from "../parts/icons.js";
import { heading, pagedList } from "../parts/lists.js";
import { showSecret, TOKEN_COLUMNS, tokenRow } from "../parts/tokens.js";
import { loginsSection, pastePrompt } from "./logins.js";
import { sessionsSection } from "./sessions.js";
import { actorText } from "../parts/labels.js";

/** @type {[string, string][]} */
const ROLES = [
  ["outputs", "outputs: read outputs only"],
  ["audit", "audit: history, no values"],
  ["read", "read: also whole states"],
  ["plan", "plan: also lock"],
  ["write", "write: also apply"],
  ["admin", "admin: also recover"],
  ["agent", "agent: only work on remote runs"],
];

/** @type {[string, string][]} */
const LIFETIMES = [
  ["1d", "In a day"],
  ["7d", "In 7 days"],
  ["30d", "In 30 days"],
  ["90d", "In 90 days"],
  ["365d", "In a year"],
  ["", "Never"],
];

/** @param {number} index */
function grantFields(index) {
  return h(
    "div",
    "toolbar filters",
    field("Role", select(`role-${index}`, ROLES, "write")),
    field(
      "States",
      input({
        name: `pattern-${index}`,
        required: index === 0,
        placeholder: "One name or pattern, such as prod/*",
      }),
    ),
  );
}

function create() {
  const grants = h("div", "stack", grantFields(0));
  const add = button(
    [icon("plus"), "Add a grant"],
    () => grants.appendChild(grantFields(grants.children.length)).querySelector("select")?.focus(),
    "quiet",
  );
  ask({
    title: "New token",
    verb: "Create",
    text: "Give each person and pipeline its own. Its name is the actor in the history.",
    fields: [
      field(
        "Name",
        input({
          name: "name",
          required: true,
          maxlength: 64,
          autofocus: true,
          placeholder: "ci-prod",
        }),
      ),
      grants,
      h("div", "", add),
      field("Expires", select("expires", LIFETIMES, "90d")),
    ],
    act: async (values) => {
      const { name, secret, unmatched } = await post("tokens", {
        name: values.name,
        expires_in: values.expires || undefined,
        grants: [...grants.children].flatMap((_, index) =>
          values[`pattern-${index}`]
            ? `${values[`role-${index}`]}:${values[`pattern-${index}`]}`
            : [],
        ),
      });
      showSecret(`Token ${name} is ready`, secret, unmatched.map(warning));
    },
  });
}

/** @param {import("../core/types.js").Token} token */
const storedRow = (token) =>
  tokenRow("tokens", token, token.actor && `Made by ${actorText(token.actor, token.actor_name)}`);

/** @param {import("../core/types.js").ViewContext} context */
export function tokensView({ query, signal }) {
  return [
    heading(
      "Tokens",
      "Each opens only what its grants name.",
      may("admin") && button([icon("plus"), "New token"], create, "primary"),
    ),
    query.get("source") === "terraform-login" && pastePrompt(),
    !may("audit") &&
      h("p", "muted", "Your role hides the stored tokens. Seeing them needs the grant audit:*."),
    may("audit") &&
      pagedList({
        next: pager("tokens", "tokens", { signal }),
        row: storedRow,
        columns: TOKEN_COLUMNS,
        none: () =>
          empty("key", "No tokens yet", "The admin's own token is a setting, and is not listed."),
      }),
    loginsSection(signal),
    sessionsSection(signal),
  ];
}
