import { call } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { words } from "../core/format.js";
import { currentPlace, viewLink, visit } from "../core/links.js";
import { signIn } from "../core/session.js";
import { field, input, linkButton, valuesOf } from "../parts/controls.js";
import { failure, notice } from "../parts/feedback.js";

/**
 * @param {{name: string, url: string}[]} providers
 * @param {string} back
 */
function providerLinks(providers, back) {
  return (
    providers.length > 0 && [
      ...providers.map(({ name, url }) => {
        const target = new URL(url, document.baseURI);
        target.searchParams.set("return", back);
        return linkButton(`Continue with ${name}`, target.href, "primary");
      }),
      h("p", "divider", "or"),
    ]
  );
}

/** @param {string | null} code From the address, so anybody can have written it. */
function providerFailure(code) {
  const cause = /^[a-z_]{1,32}$/.test(code ?? "") ? `${words(code ?? "")}. ` : "";
  return (
    code &&
    h(
      "div",
      { role: "alert" },
      notice("bad", "alert", [
        h("strong", "", "The provider did not sign you in"),
        h("p", "", `${cause}Try again. If it keeps failing, the server's log has the details.`),
      ]),
    )
  );
}

/**
 * Stands in for any view while nobody is signed in, so that its link survives.
 * @param {import("../core/types.js").Visit} visit
 */
export function signInView({ query, signal }) {
  const back = currentPlace().view === "sign-in" ? viewLink("") : location.hash || viewLink("");
  const providers = h("div", "stack");
  const problem = h("div", "", providerFailure(query.get("error")));
  const confirm = h("button", "button primary", "Sign in");
  const form = h(
    "form",
    "stack",
    field(
      "Token",
      input({
        name: "token",
        type: "password",
        required: true,
        autofocus: true,
        autocomplete: "current-password",
      }),
    ),
    confirm,
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    confirm.disabled = true;
    signIn(valuesOf(form).token).then(
      () => visit(back),
      (error) => {
        fill(problem, failure(error));
        confirm.disabled = false;
      },
    );
  });
  call("sign-in", { signal }).then(
    (reply) => {
      fill(providers, providerLinks(reply.providers, back));
      confirm.classList.toggle("primary", reply.providers.length === 0);
    },
    (error) => fill(providers, failure(error)),
  );
  return h(
    "div",
    "sign-in card stack",
    h("h1", "", "Sign in"),
    h("p", "muted", "See the history of your states, and recover them."),
    problem,
    providers,
    form,
    h(
      "p",
      "muted small",
      "An admin makes tokens on this page, or with ",
      h("code", "", "tfledger token create"),
      ".",
    ),
  );
}
