// Buttons, fields and forms.
import { h } from "../core/dom.js";
import { sentence } from "../core/format.js";
import { navigate } from "../core/links.js";
import { toast } from "./feedback.js";
import { icon } from "./icons.js";

/** @import {Attributes, Child} from "../core/dom.js" */

const TYPING_PAUSE_MS = 150;

/**
 * A button that is busy while `act` runs, and reports its failure.
 * @param {Child} label
 * @param {() => unknown} act
 * @param {string} style
 * @param {Attributes} attributes
 */
export function button(label, act, style = "", attributes = {}) {
  const onclick = async () => {
    if (element.ariaDisabled === "true") return;
    element.ariaDisabled = "true";
    try {
      await act();
    } catch (error) {
      toast(sentence(error instanceof Error ? error.message : String(error)), "alert");
    }
    element.ariaDisabled = null;
  };
  const element = h(
    "button",
    { type: "button", class: `button ${style}`, onclick, ...attributes },
    label,
  );
  return element;
}

/**
 * @param {Child} label
 * @param {string} href
 * @param {string} style
 */
export const linkButton = (label, href, style = "") =>
  h("a", { class: `button ${style}`, href }, label);

/** @param {Attributes} attributes */
export const input = (attributes) =>
  h("input", { autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes });

/**
 * @param {string} name
 * @param {[string, string][]} options Each a value and its label.
 * @param {string | null} chosen
 */
export function select(name, options, chosen) {
  const known = !chosen || options.some(([value]) => value === chosen);
  const all = known ? options : [...options, [chosen, chosen]];
  return h(
    "select",
    { name },
    all.map(([value, label]) => h("option", { value, selected: value === chosen }, label)),
  );
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {string} [hint]
 */
export function field(label, control, hint) {
  const labelled = h("label", "field", h("span", "", label), control);
  if (!hint) return labelled;
  control.setAttribute("aria-description", hint);
  return h("div", "field", labelled, h("p", "muted small", hint));
}

/**
 * @param {string} label
 * @param {Attributes} attributes
 */
export const checkbox = (label, attributes) =>
  h("label", "checkbox", h("input", { type: "checkbox", ...attributes }), label);

/**
 * @param {string} label
 * @param {Attributes} attributes
 */
export function searchBox(label, attributes) {
  return h(
    "div",
    "search-box",
    icon("search"),
    input({ type: "search", placeholder: label, "aria-label": label, ...attributes }),
  );
}

/**
 * A search box that reports its text when the user pauses.
 * @param {string} label
 * @param {string} value
 * @param {(text: string) => void} changed
 */
export function filterBox(label, value, changed) {
  let timer = 0;
  const box = searchBox(label, {
    value,
    oninput: ({ target }) => {
      clearTimeout(timer);
      timer = setTimeout(
        () => box.isConnected && changed(/** @type {HTMLInputElement} */ (target).value),
        TYPING_PAUSE_MS,
      );
    },
  });
  return box;
}

/** @param {HTMLFormElement} form */
export function valuesOf(form) {
  return Object.fromEntries(
    [...new FormData(form)].map(([name, value]) => [name, String(value).trim()]),
  );
}

/**
 * A form whose values make a link.
 * @param {(values: Record<string, string>) => string} linkOf
 * @param {Child[]} content
 */
export function linkForm(linkOf, ...content) {
  const form = h("form", "toolbar", ...content);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    navigate(linkOf(valuesOf(form)));
  });
  return form;
}

/** @param {string} label */
export const submit = (label) => h("button", "button", label);

/**
 * Text to copy.
 * @param {string} title
 * @param {string} text
 */
export function snippet(title, text) {
  const code = h("pre", { tabindex: 0 }, text);
  const copy = async () => {
    getSelection()?.selectAllChildren(code);
    // Browsers have no clipboard for a page on plain HTTP.
    if (!navigator.clipboard) return toast("Selected. Copy it with your keyboard.");
    await navigator.clipboard.writeText(text);
    toast("Copied.");
  };
  return h(
    "div",
    "snippet",
    h(
      "div",
      "snippet-head",
      title,
      button([icon("copy"), "Copy"], copy, "quiet", { "aria-label": `Copy: ${title}` }),
    ),
    code,
  );
}
