// A history as people think of it: by apply, and with the accidents picked out.
import { plural } from "./format.js";

/** @import {Counts, Version} from "./types.js" */

/**
 * @typedef {object} Operation
 * @property {Version[]} versions Newest first.
 * @property {Version} last
 * @property {Version} first
 * @property {Counts} [changes] The sum, if each version's are known.
 * @property {string} [alarm] What makes it look like an accident.
 */

/** @param {Version} version */
export const resourcesOf = (version) => (version.kind === "delete" ? 0 : version.resources);

/** @param {Version[]} versions */
function sumChanges(versions) {
  const sum = { added: 0, changed: 0, removed: 0, moved: 0 };
  for (const { changes } of versions) {
    if (!changes) return undefined;
    sum.added += changes.added;
    sum.changed += changes.changed;
    sum.removed += changes.removed;
    sum.moved += changes.moved;
  }
  return sum;
}

/**
 * @param {Operation} operation
 * @param {Version | undefined} before
 */
function findAlarm({ last, changes }, before) {
  if (last.kind === "delete") return "State deleted";
  if (!before || last.kind === "rollback") return undefined;
  if (before.lineage && last.lineage && before.lineage !== last.lineage)
    return "Overwritten by another lineage";
  const had = resourcesOf(before) ?? 0;
  const removed = Math.min(had, changes?.removed ?? had - (resourcesOf(last) ?? had));
  if (removed <= 0 || (removed * 2 < had && removed < 10)) return undefined;
  return `${removed === had && had > 1 ? "All" : `${removed} of`} ${plural(had, "resource")} removed`;
}

/**
 * Groups the versions that were written under one lock.
 * @param {Version[]} versions Newest first.
 */
export function operationsOf(versions) {
  /** @type {Operation[]} */
  const operations = [];
  for (const version of versions) {
    const open = operations.at(-1);
    if (open && version.lock && open.first.lock?.id === version.lock.id) {
      open.versions.push(version);
      open.first = version;
    } else {
      operations.push({ versions: [version], first: version, last: version });
    }
  }
  operations.forEach((operation, index) => {
    operation.changes = sumChanges(operation.versions);
    operation.alarm = findAlarm(operation, operations[index + 1]?.last);
  });
  return operations;
}

/**
 * The two sides of its diff.
 * @param {Operation} operation
 */
export const sidesOf = ({ first, last }) => ({ from: first.version - 1, to: last.version });

/**
 * Whether it has content to show, or to go back to.
 * @param {import("./types.js").Entry} entry
 */
export const hasContent = (entry) => entry.size !== undefined && !entry.purged;
