// Where `terraform login` asks for a person's consent.
import { call, failedWith } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { moment } from "../core/format.js";
import { navigate, viewLink } from "../core/links.js";
import { caller, signOut } from "../core/session.js";
import { button, field, input, linkButton } from "../parts/controls.js";
import { actionFailure, failure, notice } from "../parts/feedback.js";
import { actorText, when } from "../parts/labels.js";
import { grantList } from "../parts/tokens.js";

/** @typedef {{actor: string, actor_name?: string, grants: string[], expires: string}} Offer */

/** @param {Offer} offer */
function terms({ actor, actor_name, grants, expires }) {
  return h(
    "dl",
    "terms",
    h("dt", "", "Acts as"),
    h("dd", "title", actorText(actor, actor_name)),
    h("dt", "", "Grants"),
    h("dd", "", grantList(grants)),
    h("dt", "", "Expires"),
    h("dd", "", when(expires), `, on ${moment(expires)}`),
  );
}

/** The clients answer a refusal with an empty error page and keep waiting, so none is sent. */
function declined() {
  return [
    h("h1", "", "Login declined"),
    h("p", "muted", "No token was made. Press Ctrl-C in the terminal to stop it waiting."),
    linkButton("See all states", viewLink("")),
  ];
}

function switchUser() {
  const hasSession = !["anonymous", "certificate"].includes(caller()?.kind ?? "");
  return (
    hasSession &&
    button("Sign in as somebody else", () => signOut().then(() => navigate()), "quiet")
  );
}

/**
 * @param {HTMLElement} card
 * @param {Offer} offer
 * @param {Record<string, string>} query
 */
function question(card, offer, query) {
  const problem = h("div");
  const description = input({
    name: "description",
    maxlength: 60,
    placeholder: "Optional, such as Work laptop",
  });
  const approve = () =>
    call("authorize", {
      method: "POST",
      query,
      body: { description: description.value || undefined },
    }).then(
      ({ redirect }) => location.replace(redirect),
      (error) => fill(problem, actionFailure(error)),
    );
  const decline = () => {
    fill(card, declined());
    card.querySelector("a")?.focus();
  };
  return [
    h("p", "muted", "Terraform or OpenTofu on this computer asks for a token."),
    terms(offer),
    field("Description", description),
    notice("accent", "info", [
      "Approve only if you just ran ",
      h("code", "", "terraform login"),
      " or ",
      h("code", "", "tofu login"),
      ". You can revoke it under Tokens.",
    ]),
    problem,
    h("div", "actions end", button("Decline", decline), button("Approve", approve, "primary")),
    switchUser(),
  ];
}

/** @param {import("../core/types.js").ViewContext} context */
export async function authorizeView({ query, signal }) {
  const asked = Object.fromEntries(query);
  const card = h("div", "sign-in consent card stack");
  const content = await call("authorize", { query: asked, signal }).then(
    (offer) => question(card, offer, asked),
    (error) => {
      if (!failedWith(error, "bad_request", "forbidden")) throw error;
      return [failure(error), failedWith(error, "forbidden") && switchUser()];
    },
  );
  fill(card, h("h1", "", "Log in from a terminal"), content);
  return card;
}
