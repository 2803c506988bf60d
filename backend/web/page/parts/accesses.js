// The rows of the access log: reads, denials and gaps.
import { h } from "../core/dom.js";
import { refusalLink, runLink, stateLink } from "../core/links.js";
import { contextFacts } from "./context.js";
import { facts } from "./labels.js";

/** @import {Audited} from "../core/types.js" */

/**
 * @typedef {object} Access
 * @property {string} [what]
 * @property {string} [way]
 * @property {string} [route]
 * @property {string} [node]
 * @property {number} [count]
 * @property {number} [last_version]
 * @property {boolean} [merged]
 */

const WHATS = new Map([
  ["state", "The whole state"],
  ["outputs", "Its outputs"],
  ["refusal", "A refused write"],
  ["diff", "A diff with values"],
  ["secrets", "A diff with secrets"],
  ["ids", "The ids of resources"],
  ["references", "Where it reads other states"],
  ["match", "That it contains a text"],
  ["variables", "Its variables"],
  ["plan", "A run's plan"],
  ["log", "A run's log"],
  ["log_address", "The address of a run's log"],
  ["bundle", "A run's files"],
]);

const WAYS = new Map([
  ["http", "through the http backend"],
  ["cloud", "through the cloud backend"],
  ["command", "with a command"],
  ["api", "through the API"],
  ["page", "on this page"],
  ["run", "in a run"],
  ["signed_address", "through a signed address"],
]);

/** @param {Audited} entry */
export const isAccess = ({ kind = "" }) => ["read", "denied", "gap"].includes(kind);

/** @param {Audited & Access} entry */
export function accessFacts(entry) {
  const { state = "", version, last_version, refusal, run_number, what, way, count = 1 } = entry;
  const versions = last_version ? `v${version} to v${last_version}` : `v${version}`;
  return facts(
    what && (WHATS.get(what) ?? what),
    entry.route,
    entry.message,
    entry.node,
    version && h("a", { href: stateLink(state, "diff", { to: version }) }, versions),
    refusal && h("a", { href: refusalLink(state, refusal) }, `#${refusal}`),
    run_number && h("a", { href: runLink(state, run_number) }, `Run #${run_number}`),
    entry.compared,
    way && (WAYS.get(way) ?? way),
    count > 1 && `${count} times${entry.merged ? ", merged" : ""}`,
    ...contextFacts(entry.context),
  );
}
