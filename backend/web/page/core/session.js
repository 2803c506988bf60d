// Who is signed in. This decides only what is offered: the server decides what is allowed.
import { actAs, call, post } from "./api.js";

/** Each role from `read` on includes those before it. */
const ROLES = ["outputs", "audit", "read", "plan", "write", "admin"];

/** @type {import("./types.js").Caller | undefined} */
let known;

/** What the server has turned on. */
let offered = { runs: false, encryption: false };

/** @type {{filters: {label: string, kinds: string[]}[]}} The server's groups of kinds of records. */
let kinds = { filters: [] };

export const kindFilters = () => kinds.filters;

/** Gives the label of the kind's group, such as "Recoveries". */
export const groupOf = (kind = "") =>
  kinds.filters.find((each) => each.kinds.includes(kind))?.label;

export function features() {
  return offered;
}

export function caller() {
  return known;
}

/** For drawing a view, which then acts only as this caller. */
export async function identify() {
  const get = (/** @type {string} */ path) => call(path, { asAnybody: true });
  if (!known) [known, offered, kinds] = await Promise.all(["whoami", "features", "kinds"].map(get));
  actAs(known?.revision);
}

export function forget() {
  known = undefined;
}

/** @param {string} token */
export async function signIn(token) {
  await post("session", { token });
  forget();
}

export async function signOut() {
  await call("session", { method: "DELETE" });
  forget();
}

/**
 * @param {"audit" | "read" | "write" | "admin"} role
 * @param {string} [name] Without one, the role is needed on every state.
 */
export function may(role, name) {
  return (known?.grants ?? []).some((grant) => {
    const colon = grant.indexOf(":");
    const pattern = grant.slice(colon + 1);
    const covers =
      pattern === "*" ||
      (pattern.endsWith("*") ? name?.startsWith(pattern.slice(0, -1)) : pattern === name);
    return covers && ROLES.indexOf(grant.slice(0, colon)) >= ROLES.indexOf(role);
  });
}

/**
 * Whether the caller has the role on some pattern, and not only on single states.
 * @param {Parameters<typeof may>[0]} role
 */
export const mayOnSomePattern = (role) =>
  (known?.grants ?? []).some(
    (grant) => grant.endsWith("*") && may(role, grant.slice(grant.indexOf(":") + 1)),
  );
