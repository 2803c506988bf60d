import { call, pager, post } from "../core/api.js";
import { h } from "../core/dom.js";
import { words } from "../core/format.js";
import { visit } from "../core/links.js";
import { may } from "../core/session.js";
import { button, field, input, select, snippet } from "../parts/controls.js";
import { ask, openDialog } from "../parts/dialog.js";
import { empty, toast, warning } from "../parts/feedback.js";
import { icon } from "../parts/icons.js";
import { badge, facts, when } from "../parts/labels.js";
import { heading, pagedList } from "../parts/lists.js";

/** @type {[string, string][]} */
const ROLES = [
  ["outputs", "outputs: read outputs only"],
  ["audit", "audit: history, no values"],
  ["read", "read: also whole states"],
  ["plan", "plan: also lock"],
  ["write", "write: also apply"],
  ["admin", "admin: also recover"],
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
        placeholder: "prod/app, prod/*, acme/dev-* or *",
      }),
    ),
  );
}

/** @param {{name: string, secret: string}} token */
function showSecret({ name, secret }) {
  const dialog = openDialog(
    `Token ${name} is ready`,
    h(
      "div",
      "stack",
      warning("Copy the secret now. It is not stored, and cannot be shown again"),
      snippet("Secret", secret),
      h(
        "div",
        "actions end",
        button("Done", () => dialog.close(), "primary"),
      ),
    ),
  );
  dialog.addEventListener("close", () => visit());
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
    act: async (values) =>
      showSecret(
        await post("tokens", {
          name: values.name,
          expires_in: values.expires || undefined,
          grants: [...grants.children].flatMap((_, index) =>
            values[`pattern-${index}`]
              ? `${values[`role-${index}`]}:${values[`pattern-${index}`]}`
              : [],
          ),
        }),
      ),
  });
}

/** @param {import("../core/types.js").Token} token */
function tokenRow({ name, grants, status, expires, time, actor }) {
  const revoke = () =>
    ask({
      title: `Revoke ${name}`,
      verb: "Revoke",
      danger: true,
      text: `Whatever uses it loses ${grants.join(", ")} at once, even in the middle of an apply. This cannot be undone.`,
      act: async (query) => {
        await call(`tokens/${encodeURIComponent(name)}`, { method: "DELETE", query });
        toast(`Revoked ${name}.`);
        visit();
      },
    });
  return h(
    "tr",
    "",
    h(
      "td",
      "",
      h(
        "div",
        "line",
        h("span", "title", name),
        status !== "active" && badge("bad", words(status)),
      ),
      facts(actor && `Made by ${actor}`, when(time)),
    ),
    h(
      "td",
      "",
      h(
        "div",
        "line",
        grants.map((grant) => h("code", "badge plain", grant)),
      ),
    ),
    h("td", "muted", when(expires) || "No expiry"),
    h("td", "end", button("Revoke", revoke, "quiet", { "aria-label": `Revoke ${name}` })),
  );
}

/** @param {import("../core/types.js").Visit} visit */
export function tokensView({ signal }) {
  return [
    heading(
      "Tokens",
      "Each opens only what its grants name.",
      may("admin") && button([icon("plus"), "New token"], create, "primary"),
    ),
    pagedList({
      next: pager("tokens", "tokens", { signal }),
      row: tokenRow,
      columns: ["Name", "Grants", "Expires", ""],
      none: () =>
        empty("key", "No tokens yet", "The admin's own token is a setting, and is not listed."),
    }),
  ];
}
