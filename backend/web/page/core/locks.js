// The locks that are held now. A state without a version has no row that could name its own.
import { readableRows } from "./api.js";

/** @import {Lock} from "./types.js" */

// The route keeps retrying a lock service that fails, and a view must not wait that long.
const TIMEOUT_MS = 5000;

/**
 * By the state's name. As in a state's row, there is none while the lock service is down. The
 * freezes of patterns are left out.
 * @param {AbortSignal} signal
 * @returns {Promise<Map<string, Lock>>}
 */
export async function fetchHolders(signal) {
  const locks = await readableRows("locks", {
    signal: AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]),
  });
  return new Map(locks.filter(({ name }) => !name.endsWith("*")).map((lock) => [lock.name, lock]));
}
