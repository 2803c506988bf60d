// What stored tokens and logins share.
import { call, post } from "../core/api.js";
import { h } from "../core/dom.js";
import { moment, words } from "../core/format.js";
import { navigate } from "../core/links.js";
import { caller, may } from "../core/session.js";
import { button, field, select, snippet } from "./controls.js";
import { ask, reasonField, showResult } from "./dialog.js";
import { toast, warning } from "./feedback.js";
import { badge, facts, when } from "./labels.js";

/** @import {Child} from "../core/dom.js" */

export const TOKEN_COLUMNS = ["Name", "Grants", "Last used", "Expires", ""];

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

/** @type {[string, string][]} */
const OVERLAPS = [
  ["1h", "For an hour"],
  ["1d", "For a day"],
  ["7d", "For 7 days"],
  ["0", "No longer"],
];

/** @param {import("../core/types.js").Token} token */
function rotate(token) {
  ask({
    title: `Rotate ${token.name}`,
    verb: "Rotate",
    text: "The token gets a new secret, and keeps its grants and expiry. An apply that holds a lock can still finish with the old secret. If that has leaked, revoke the token instead.",
    fields: [field("The old secret works", select("overlap", OVERLAPS, "1h")), reasonField(false)],
    act: async ({ overlap, reason }) => {
      const path = `tokens/${encodeURIComponent(token.name)}/rotate`;
      const reply = await post(path, { overlap, reason: reason || undefined }, token);
      const advice = `The old secret works until ${moment(reply.old_secret_expires)}.`;
      showSecret(`Token ${token.name} has a new secret`, reply.secret, h("p", "muted", advice));
    },
  });
}

/** @param {import("../core/types.js").Token} token */
function lastUse({ last_used, unused_since, time }) {
  if (last_used) return when(last_used);
  return unused_since === time ? "Never used" : ["Not since ", when(unused_since)];
}

/**
 * @param {"tokens" | "logins"} list
 * @param {import("../core/types.js").Token} token
 * @param {Child[]} origin
 */
export function tokenRow(list, token, ...origin) {
  const { name, revision, grants, status, expires, time } = token;
  const mayRevoke = may("admin") || (list === "logins" && token.actor === caller()?.actor);
  const mayRotate = may("admin") && list === "tokens" && status === "active";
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
    h("td", "muted tight", lastUse(token)),
    h("td", "muted tight", when(expires) || "No expiry"),
    h(
      "td",
      "end",
      mayRotate &&
        button("Rotate", () => rotate(token), "quiet", { "aria-label": `Rotate ${name}` }),
      mayRevoke && button("Revoke", revoke, "quiet", { "aria-label": `Revoke ${name}` }),
    ),
  );
}
