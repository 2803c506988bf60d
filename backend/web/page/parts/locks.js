// A state's lock and freeze: what they look like, and the buttons that change them.
import { post, statePath } from "../core/api.js";
import { h } from "../core/dom.js";
import { navigate } from "../core/links.js";
import { may } from "../core/session.js";
import { contextFacts } from "./context.js";
import { button } from "./controls.js";
import { ask } from "./dialog.js";
import { notice, toast } from "./feedback.js";
import { icon } from "./icons.js";
import { actorText, facts, operationName, when } from "./labels.js";

/** @import {Lock, State} from "../core/types.js" */

/**
 * @param {string} path
 * @param {object} body
 * @param {string} done
 */
async function changeLock(path, body, done) {
  await post(path, body);
  toast(done);
  navigate();
}

/** @param {State} state */
export function lockButton(state) {
  return (
    !state.freeze &&
    may("admin", state.name) &&
    button([icon("lock"), "Lock"], () =>
      ask({
        title: "Freeze this state",
        text: `Nobody can start a plan or an apply of ${state.name} until an admin unlocks it, and those who try see your reason. An apply that is under way may finish. Admins can still roll back, restore and adopt.`,
        verb: "Lock",
        act: ({ reason }) =>
          changeLock(statePath(state.name, "hold"), { reason, expect: state.version }, "Frozen."),
      }),
    )
  );
}

/** @param {Lock} lock */
export function lockDetails(lock) {
  const isFreeze = lock.kind === "hold";
  return [
    h(
      "strong",
      "",
      isFreeze ? "Frozen" : "Locked",
      lock.actor && ` by ${actorText(lock.actor, lock.actor_name)}`,
    ),
    lock.info && h("p", "", lock.info),
    facts(
      isFreeze ? lock.name.endsWith("*") && `all of ${lock.name}` : operationName(lock.operation),
      lock.who !== lock.actor && lock.who,
      when(lock.time),
      ...contextFacts(lock.context),
      h("code", "", lock.id),
    ),
  ];
}

/**
 * A freeze's name may be a pattern, and then this ends it for all states.
 * @param {Lock} lock
 */
export function unlockButton(lock) {
  if (!may(lock.kind === "client" ? "write" : "admin", lock.name)) return null;
  const isFreeze = lock.kind === "hold";
  const verb = !isFreeze
    ? "Force unlock"
    : lock.name.endsWith("*")
      ? `Unlock ${lock.name}`
      : "Unlock";
  return button([icon("unlock"), verb], () =>
    ask({
      title: verb,
      text: isFreeze
        ? `Plans and applies of ${lock.name} can run again.`
        : "Make sure that this run has ended. If it is still going, its next write will be refused, and kept.",
      verb,
      danger: !isFreeze,
      preview: async () => notice("plain", "lock", lockDetails(lock)),
      act: ({ reason }) =>
        changeLock(statePath(lock.name, "unlock"), { reason, id: lock.id }, "Unlocked."),
    }),
  );
}

/**
 * The freeze, where the notice of a client's lock has taken its place.
 * @param {State} state
 */
export const freezeNotice = ({ freeze, holder }) =>
  freeze &&
  freeze.id !== holder?.id &&
  notice("accent", "lock", lockDetails(freeze), unlockButton(freeze));
