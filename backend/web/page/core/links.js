// Addresses. Every view has one in the fragment, so the server needs no route for it.

/** @typedef {Record<string, string | string[] | number | boolean | null | undefined>} Query */

/** @param {Query} query Empty members are left out, and a list repeats its key. */
export function queryText(query) {
  const pairs = Object.entries(query)
    .flatMap(([key, values]) => [values].flat().map((value) => /** @type {const} */ ([key, value])))
    .filter(([, value]) => (value ?? "") !== "")
    .map(([key, value]) => `${encodeURIComponent(key)}=${encodeURIComponent(String(value))}`);
  return pairs.length > 0 ? `?${pairs.join("&")}` : "";
}

/** @param {string} name */
export function encodeName(name) {
  return name.split("/").map(encodeURIComponent).join("/");
}

/**
 * @param {string} view
 * @param {Query} query
 */
export function viewLink(view, query = {}) {
  return `#/${view}${queryText(query)}`;
}

/**
 * @param {string} name
 * @param {string} tab
 * @param {Query} query
 */
export function stateLink(name, tab = "", query = {}) {
  return viewLink(`states/${encodeName(name)}${tab && `/-/${tab}`}`, query);
}

/**
 * @param {string} name
 * @param {number} id
 */
export function refusalLink(name, id) {
  return stateLink(name, "diff", { from: "head", to: `refusal:${id}` });
}

/**
 * @param {string} name
 * @param {string | number} id The run's id, or its number.
 */
export function runLink(name, id) {
  return stateLink(name, `runs/${encodeURIComponent(id)}`);
}

/**
 * No state has such a segment. In a request it would lead to another route, such as a state's body,
 * and what a writer put there would pass for the server's own record.
 * @param {string} name
 */
const hasReservedSegment = (name) =>
  name.split("/").some((part) => [".", "..", "-"].includes(part));

/** Where the user is. Without a `name`, `view` is the whole path; with one, it is the state's tab. */
export function currentPlace() {
  const [, path = "", search = ""] = /^#?\/?([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  const [, name, tab = ""] = /^states\/(.+?)(?:\/-\/(.*))?\/?$/.exec(path) ?? [];
  const query = new URLSearchParams(search);
  try {
    const decoded = decodeURIComponent(name ?? "");
    return decoded && !hasReservedSegment(decoded)
      ? { view: tab, name: decoded, query }
      : { view: path, query };
  } catch {
    return { view: path, query };
  }
}

/**
 * Notes what the view shows in the address, without drawing the view again.
 * @param {Query} query
 */
export function remember(query) {
  history.replaceState(null, "", (location.hash.split("?")[0] || "#/") + queryText(query));
}

/**
 * Goes to a link. If the user is there already, the view is drawn again.
 * @param {string} link
 */
export function navigate(link = location.hash) {
  if (link === location.hash) dispatchEvent(new HashChangeEvent("hashchange"));
  else location.hash = link;
}
