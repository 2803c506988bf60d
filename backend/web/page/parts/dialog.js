// The one way to act: see what will change, give a reason, confirm.
import { fill, h } from "../core/dom.js";
import { button, field, input, valuesOf } from "./controls.js";
import { actionFailure, isOutdated, loading } from "./feedback.js";

/** @import {Child} from "../core/dom.js" */

/**
 * Opens a modal dialog, which goes when it is closed or the user leaves the view.
 * @param {string} title
 * @param {Child[]} content
 */
function openDialog(title, ...content) {
  /** @type {HTMLDialogElement} */
  const dialog = h(
    "dialog",
    { "aria-label": title, onclose: () => dialog.remove() },
    h("h2", "", title),
    ...content,
  );
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * Shows a result, and calls `closed` once the user has dismissed it.
 * @param {{title: string, verb: string, closed: () => void}} how
 * @param {Child[]} content
 */
export function showResult({ title, verb, closed }, ...content) {
  const close = button(verb, () => dialog.close(), "primary");
  const dialog = openDialog(title, h("div", "stack", content, h("div", "actions end", close)));
  dialog.addEventListener("close", closed);
}

/** @param {boolean} required */
export const reasonField = (required = true) =>
  field(
    "Reason",
    input({
      name: "reason",
      required,
      pattern: ".*\\S.*",
      maxlength: 500,
      autofocus: true,
      spellcheck: "true",
      placeholder: `${required ? "Recorded" : "Optional. Recorded"}, with your name`,
    }),
  );

/**
 * @typedef {object} Question
 * @property {string} title
 * @property {string} text
 * @property {string} verb
 * @property {string} [back] The label of the way out, where "Cancel" could be taken for the action.
 * @property {boolean} [danger]
 * @property {() => Promise<Child>} [preview] Nothing can be confirmed until this has loaded.
 * @property {Child} [fields] By default, the reason.
 * @property {(values: Record<string, string>) => Promise<unknown>} act
 */

/** @param {Question} question */
export function ask({
  title,
  text,
  verb,
  back = "Cancel",
  danger,
  preview = async () => null,
  fields = reasonField(),
  act,
}) {
  const shown = h("div", "stack", loading());
  const problem = h("div");
  const confirm = h(
    "button",
    { class: `button ${danger ? "danger" : "primary"}`, disabled: true },
    verb,
  );
  const form = h(
    "form",
    "stack",
    h("p", "muted", text),
    shown,
    fields,
    problem,
    h(
      "div",
      "actions end",
      button(back, () => dialog.close()),
      confirm,
    ),
  );
  const dialog = openDialog(title, form);

  /** Gives whether the same request is worth another try. */
  const report = (/** @type {unknown} */ error) => {
    fill(problem, actionFailure(error));
    problem.querySelector("button")?.focus();
    return !isOutdated(error);
  };
  preview().then(
    (content) => {
      fill(shown, content);
      confirm.disabled = false;
    },
    (error) => {
      fill(shown);
      report(error);
    },
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    confirm.disabled = true;
    fill(problem);
    act(valuesOf(form)).then(
      () => dialog.close(),
      (error) => {
        confirm.disabled = !report(error);
        // The user may have closed it while waiting, and must still learn of the failure.
        if (!dialog.isConnected) {
          document.body.append(dialog);
          dialog.showModal();
        }
      },
    );
  });
}
