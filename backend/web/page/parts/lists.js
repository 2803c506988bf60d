// Long lists come a page at a time, so that their length costs nothing until it is asked for.
import { fill, h } from "../core/dom.js";
import { button } from "./controls.js";
import { later, readFailure, warning } from "./feedback.js";

/** @import {Child} from "../core/dom.js" */

export const PAGE_ROWS = 100;

/**
 * A "Show more" button that goes when `extend` gives false. The first new link takes the focus.
 * @param {HTMLElement} list
 * @param {() => Promise<boolean>} extend
 */
export function moreButton(list, extend) {
  const place = h("div", "more");
  const act = async () => {
    const had = list.children.length;
    try {
      fill(place, (await extend()) && control);
      list.children[had]?.querySelector("a")?.focus({ preventScroll: true });
    } catch (error) {
      if (place.isConnected) fill(place, readFailure(error, act));
    }
  };
  const control = button("Show more", act, "", { "data-key": "more" });
  fill(place, control);
  return place;
}

/**
 * @template T
 * @typedef {object} Listing
 * @property {() => Promise<{rows: T[], more: boolean, reply?: any}>} next
 * @property {(row: T) => HTMLElement | HTMLElement[]} row
 * @property {() => Child} none What stands in for no rows.
 * @property {string[]} [columns] Makes it a table.
 * @property {(reply: any) => Child} [above] From the first page.
 */

/**
 * @param {string[]} columns
 * @param {HTMLElement} body
 */
export function table(columns, body) {
  return h(
    "table",
    "",
    h(
      "thead",
      "",
      h(
        "tr",
        "",
        columns.map((name) => h("th", { scope: "col" }, name || h("span", "unseen", "Actions"))),
      ),
    ),
    body,
  );
}

/**
 * @template T
 * @param {Listing<T>} listing
 */
export function pagedList({ next, row, none, columns, above }) {
  return later(async () => {
    const first = await next();
    const body = columns ? h("tbody") : h("ul", "rows");
    const add = (/** @type {typeof first} */ page) => {
      body.append(...page.rows.flatMap((item) => row(item)));
      return page.more;
    };
    const more = add(first) && moreButton(body, async () => add(await next()));
    const content =
      first.rows.length === 0 ? none() : [columns ? table(columns, body) : body, more];
    const notices = [first.reply?.unmatched.map(warning), above?.(first.reply)];
    return [h("div", "stack", notices), h("div", "card", content)];
  });
}

/**
 * Pages of rows that are at hand.
 * @template T
 * @param {T[]} rows
 */
export function pagesOf(rows) {
  let end = 0;
  return async () => ({ rows: rows.slice(end, (end += PAGE_ROWS)), more: end < rows.length });
}

/**
 * @param {string} title
 * @param {string} text
 * @param {Child[]} actions
 */
export function heading(title, text, ...actions) {
  return h(
    "div",
    "heading",
    h("div", "grow", h("h1", "", title), h("p", "muted", text)),
    h("div", "actions", ...actions),
  );
}
