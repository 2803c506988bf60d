// What stored tokens and logins share.
import { call } from "../core/api.js";
import { h } from "../core/dom.js";
import { words } from "../core/format.js";
import { navigate } from "../core/links.js";
import { button, snippet } from "./controls.js";
import { ask, showResult } from "./dialog.js";
import { toast, warning } from "./feedback.js";
import { badge, facts, when } from "./labels.js";

/** @import {Child} from "../core/dom.js" */

export const TOKEN_COLUMNS = ["Name", "Grants", "Expires", ""];

/** @param {string[]} grants */
export const grantList = (grants) =>
  h(
    "div",
    "line",
    grants.map((grant) => h("code", "badge plain", grant)),
  );

/**
 * @param {string} title
 * @param {string} secret
 * @param {Child} [advice]
 */
export function showSecret(title, secret, advice) {
  showResult(
    { title, verb: "Done", closed: () => navigate() },
    warning("Copy the secret now. It is not stored, and cannot be shown again"),
    snippet("Secret", secret),
    advice,
  );
}

/**
 * @param {"tokens" | "logins"} list
 * @param {import("../core/types.js").Token} token
 * @param {Child[]} origin
 */
export function tokenRow(list, { name, revision, grants, status, expires, time }, ...origin) {
  const users =
    list === "tokens" ? "Whatever uses it, or a login made with it," : "Whatever uses it";
  const revoke = () =>
    ask({
      title: `Revoke ${name}`,
      verb: "Revoke",
      danger: true,
      text: `${users} loses ${grants.join(", ")} at once, even in the middle of an apply. This cannot be undone.`,
      act: async ({ reason }) => {
        const query = { reason, revision };
        await call(`${list}/${encodeURIComponent(name)}`, { method: "DELETE", query });
        toast(`Revoked ${name}.`);
        navigate();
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
      facts(...origin, when(time)),
    ),
    h("td", "", grantList(grants)),
    h("td", "muted tight", when(expires) || "No expiry"),
    h("td", "end", button("Revoke", revoke, "quiet", { "aria-label": `Revoke ${name}` })),
  );
}
