// What a version's record says of its content and its operation.

/** @import {Entry, Operation} from "./types.js" */

/**
 * Undefined if they cannot be counted, as in an encrypted state.
 * @param {Entry} version
 */
export const resourcesOf = (version) => (version.kind === "delete" ? 0 : version.resources);

/**
 * The two sides of its diff.
 * @param {Operation} operation
 */
export const sidesOf = ({ before, last }) => ({ from: before, to: last });

/**
 * Whether it has content to show, or to go back to.
 * @param {Entry} entry
 */
export const hasContent = (entry) => entry.size !== undefined && !entry.purged;
