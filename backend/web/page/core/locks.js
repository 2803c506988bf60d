// The locks that are held now. A state without a version has no row that could name its own.
import { pager } from "./api.js";

/** @import {Lock} from "./types.js" */

// The route waits out a failing lock service, which a view must not.
const PATIENCE_MS = 5000;

/**
 * By the state's name. As in a state's row, there is none while the lock service is down.
 * @param {AbortSignal} signal
 */
export async function fetchHolders(signal) {
  /** @type {Map<string, Lock>} */
  const holders = new Map();
  const nextPage = pager("locks", "locks", {
    signal: AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]),
  });
  try {
    for (let more = true; more;) {
      const page = await nextPage();
      for (const lock of page.rows) holders.set(lock.name, lock);
      more = page.more;
    }
  } catch {
    // A fault there must not hide the states.
  }
  return holders;
}
