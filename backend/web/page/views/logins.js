// People's own tokens, as a part of the view of tokens.
import { pager, post } from "../core/api.js";
import { h } from "../core/dom.js";
import { moment } from "../core/format.js";
import { caller, may } from "../core/session.js";
import { button, field, input } from "../parts/controls.js";
import { ask } from "../parts/dialog.js";
import { empty, notice } from "../parts/feedback.js";
import { icon } from "../parts/icons.js";
import { pagedList } from "../parts/lists.js";
import { showSecret, TOKEN_COLUMNS, tokenRow } from "../parts/tokens.js";
import { signOutButton } from "./sessions.js";
import { actorText } from "../parts/labels.js";

function create() {
  ask({
    title: "New login",
    verb: "Create",
    text: `A token for your own terminal. It acts as ${actorText(caller()?.actor, caller()?.actor_name)}, with your grants, and expires.`,
    fields: field(
      "Description",
      input({ name: "description", maxlength: 60, autofocus: true, placeholder: "Work laptop" }),
    ),
    act: async ({ description }) => {
      const { secret, expires } = await post("logins", { description: description || undefined });
      const advice = `Paste it where the terminal asks for a token. It expires on ${moment(expires)}.`;
      showSecret("Your login is ready", secret, h("p", "muted", advice));
    },
  });
}

/** For somebody whom a client has sent here. */
export function pastePrompt() {
  return notice(
    "accent",
    "key",
    [
      h("strong", "", "Your terminal is waiting for a token"),
      h("p", "", "Make one here, and paste it there."),
    ],
    button("Make a token to paste", create, "primary"),
  );
}

/** @param {import("../core/types.js").Token} login */
const loginRow = (login) =>
  tokenRow(
    "logins",
    login,
    actorText(login.actor, login.actor_name),
    login.description,
    login.address,
    signOutButton(login),
  );

/** @param {AbortSignal} signal */
export function loginsSection(signal) {
  return [
    h(
      "div",
      "heading",
      h(
        "div",
        "grow",
        h("h2", "", may("audit") ? "Everybody's logins" : "Your logins"),
        h("p", "muted", "Each acts as the person who made it, until it expires or is revoked."),
      ),
      h("div", "actions", button([icon("plus"), "New login"], create)),
    ),
    pagedList({
      next: pager("logins", "logins", { signal }),
      row: loginRow,
      columns: TOKEN_COLUMNS,
      none: () =>
        empty("code", "No logins yet", [
          h("code", "", "terraform login"),
          " and ",
          h("code", "", "tofu login"),
          " make one.",
        ]),
    }),
  ];
}
