// Who is signed in to the page, as a part of the view of tokens.
import { call, pager, post } from "../core/api.js";
import { h } from "../core/dom.js";
import { navigate } from "../core/links.js";
import { caller, may } from "../core/session.js";
import { button } from "../parts/controls.js";
import { ask } from "../parts/dialog.js";
import { empty, toast } from "../parts/feedback.js";
import { actorText, facts, when } from "../parts/labels.js";
import { pagedList } from "../parts/lists.js";

/** @import {Token} from "../core/types.js" */

/**
 * For an admin: ends all that the owner of this session or login has.
 * @param {Token} credential
 */
export function signOutButton({ actor: person, actor_name }) {
  const who = actorText(person, actor_name);
  const signOut = () =>
    ask({
      title: `Sign out ${who} everywhere`,
      verb: "End them",
      danger: true,
      text: "These sessions and logins end at once, even in the middle of an apply. The person can still sign in again.",
      preview: async () => {
        const { sessions, logins } = await post("sign-out", { person, dry_run: true });
        return [...sessions, ...logins].map((each) =>
          facts(each.name, each.description, each.address),
        );
      },
      act: async ({ reason }) => {
        await post("sign-out", { person, reason });
        toast(`Signed out ${who}.`);
        navigate();
      },
    });
  return (
    may("admin") &&
    person !== caller()?.actor &&
    button("End all", signOut, "quiet", { "aria-label": `End all of ${who}` })
  );
}

/** @param {Token} session */
function sessionRow(session) {
  const { name, actor, actor_name, address, time, expires } = session;
  const end = () =>
    ask({
      title: `End ${name}`,
      verb: "End",
      danger: true,
      text: `${actorText(actor, actor_name)} is signed out in that browser at once.`,
      act: async ({ reason }) => {
        await call(`sessions/${name}`, { method: "DELETE", query: { reason } });
        toast(`Ended ${name}.`);
        navigate();
      },
    });
  const mayEnd = may("admin") || actor === caller()?.actor;
  return h(
    "tr",
    "",
    h(
      "td",
      "",
      h("span", "title", name),
      facts(actorText(actor, actor_name), address, when(time), signOutButton(session)),
    ),
    h("td", "muted tight", when(expires)),
    h("td", "end", mayEnd && button("End", end, "quiet", { "aria-label": `End ${name}` })),
  );
}

/** @param {AbortSignal} signal */
export function sessionsSection(signal) {
  return [
    h(
      "div",
      "heading",
      h(
        "div",
        "grow",
        h("h2", "", may("audit") ? "Everybody's sessions" : "Your sessions"),
        h("p", "muted", "Each is a browser that is signed in to this page."),
      ),
    ),
    pagedList({
      next: pager("sessions", "sessions", { signal }),
      row: sessionRow,
      columns: ["Name", "Expires", ""],
      none: () => empty("key", "No sessions", "Signing in to this page starts one."),
    }),
  ];
}
