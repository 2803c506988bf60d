// The bar at the top of every view.
import { fill, h, elementById } from "../core/dom.js";
import { navigate, viewLink } from "../core/links.js";
import { caller, features, signOut } from "../core/session.js";
import { button, linkButton } from "./controls.js";
import { icon } from "./icons.js";
import { actorText } from "./labels.js";

const THEME_KEY = "tfledger-theme";

/** @param {string} [chosen] Without one, the earlier choice. */
export function applyTheme(chosen) {
  const { dataset } = document.documentElement;
  dataset.theme = chosen ?? "";
  try {
    if (chosen) localStorage.setItem(THEME_KEY, chosen);
    else dataset.theme = localStorage.getItem(THEME_KEY) ?? "";
  } catch {
    // With storage turned off, the choice lasts until the page is loaded again.
  }
}

function switchTheme() {
  const { theme } = document.documentElement.dataset;
  const isDark = theme ? theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  applyTheme(isDark ? "light" : "dark");
}

/**
 * @param {string} href
 * @param {boolean} isCurrent
 * @param {import("../core/dom.js").Child[]} label
 */
export const navLink = (href, isCurrent, ...label) =>
  h("a", { href, "aria-current": isCurrent && "page" }, ...label);

/** @param {import("../core/types.js").Caller} user */
function account({ actor, actor_name, kind, grants }) {
  if (kind === "anonymous") return linkButton("Sign in", viewLink("sign-in"));
  const title = `${actorText(actor, actor_name)}: ${grants.join(", ")}`;
  const leave = () => signOut().then(() => navigate(viewLink("")));
  return [
    h("span", { class: "user", title }, actor_name ?? actor),
    kind !== "certificate" &&
      button(icon("exit"), leave, "quiet", { "aria-label": "Sign out", title: "Sign out" }),
  ];
}

/** @param {string} section */
export function drawBar(section) {
  const user = caller();
  /** @type {(view: string, symbol: import("./icons.js").IconName, label: string) => HTMLElement} */
  const link = (view, symbol, label) =>
    navLink(viewLink(view), view === section, icon(symbol), label);
  fill(
    elementById("bar"),
    h(
      "div",
      "bar",
      button("Skip to content", () => elementById("view").focus(), "skip"),
      h(
        "a",
        { class: "brand", href: viewLink("") },
        h("img", { src: "page/icon.svg", alt: "" }),
        "tfledger",
      ),
      user &&
        h(
          "nav",
          { "aria-label": "Main" },
          link("", "layers", "States"),
          features().runs && link("runs", "play", "Runs"),
          link("search", "search", "Search"),
          link("audit", "list", "Audit"),
          link("tokens", "key", "Tokens"),
        ),
      h(
        "div",
        "actions",
        button(icon("theme"), switchTheme, "quiet", {
          "aria-label": "Switch light and dark",
          title: "Switch light and dark",
        }),
        user && account(user),
      ),
    ),
  );
}
