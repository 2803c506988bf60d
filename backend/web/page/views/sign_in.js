import { call } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { currentPlace, navigate, viewLink } from "../core/links.js";
import { signIn } from "../core/session.js";
import { field, input, linkButton, valuesOf } from "../parts/controls.js";
import { failure, notice } from "../parts/feedback.js";

const PROVIDER_FAILURES = new Map([
  ["no_grants", "The server's rules do not give your account access. Ask an admin."],
  ["denied", "The provider declined, or you cancelled. Try again."],
  ["expired", "It took too long, or began in another browser. Try again."],
  ["rejected", "The server did not accept the provider's answer. Ask an admin."],
  ["unavailable", "The provider or the store did not answer. Try again in a moment."],
]);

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

/**
 * @param {string | null} code From the address, so anybody can have written it.
 * @param {string} [detail] From the server.
 */
function providerFailure(code, detail) {
  const cause = PROVIDER_FAILURES.get(code ?? "") ?? "Try again.";
  return (
    code &&
    h(
      "div",
      { role: "alert" },
      notice("bad", "alert", [
        h("strong", "", "You are not signed in"),
        h("p", "", cause),
        detail && h("p", "small", `Details: ${detail}`),
      ]),
    )
  );
}

/**
 * Stands in for any view while nobody is signed in, so that its link survives.
 * @param {import("../core/types.js").ViewContext} context
 */
export function signInView({ query, signal }) {
  const link = currentPlace().view === "sign-in" ? query.get("return") : location.hash;
  const back = link?.startsWith("#") ? link : viewLink("");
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
      () => navigate(back),
      (error) => {
        fill(problem, failure(error));
        confirm.disabled = false;
      },
    );
  });
  call("sign-in", { signal }).then(
    (reply) => {
      fill(providers, providerLinks(reply.providers, back));
      if (reply.failure && query.has("error"))
        fill(problem, providerFailure(query.get("error"), reply.failure));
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
