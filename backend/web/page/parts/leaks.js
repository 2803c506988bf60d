// Finding a leaked secret, and purging what holds it. The secret travels only in request bodies.
import { ApiError, post, statePath } from "../core/api.js";
import { h } from "../core/dom.js";
import { number } from "../core/format.js";
import { encodeName } from "../core/links.js";
import { caller } from "../core/session.js";
import { button, field, input } from "./controls.js";
import { ask, showResult } from "./dialog.js";
import { notice, warning } from "./feedback.js";

/**
 * @typedef {object} Leak
 * @property {string} state
 * @property {string} label
 * @property {number} [number]
 * @property {number} [last]
 * @property {string[]} [objects]
 * @property {string} [route]
 * @property {object} [body]
 * @property {(number | string)[]} [runs]
 * @property {string} [stays]
 * @property {string} [unsearched]
 * @property {string} [message]
 * @typedef {{leaks: Leak[], warning?: string}} Findings
 */

const TITLE = "Purge a secret";

/** @param {Leak} leak */
function describe({ state, label, number: first, last, runs = [], message }) {
  const range = last ? ` ${first}${last === first ? "" : ` to ${last}`}` : "";
  const others = runs.length > 0 ? `, and with it run ${runs.join(", run ")}` : "";
  return `${state}: ${label}${range}${others}${message ? ` (${message})` : ""}`;
}

/**
 * @param {string} pattern
 * @param {string} secret
 * @returns {Promise<Findings>}
 */
async function find(pattern, secret) {
  /** @type {Map<string, Leak>} A run can be found on several pages. */
  const leaks = new Map();
  /** @type {Findings & {next?: string}} */
  let page = { leaks: [] };
  do {
    page = await post(`matching/${encodeName(pattern)}/-/containing`, { secret, after: page.next });
    for (const leak of page.leaks) {
      const key = leak.unsearched ? describe(leak) : `${leak.state}: ${leak.label}`;
      const earlier = leaks.get(key);
      if (earlier) earlier.objects?.push(...(leak.objects ?? []));
      else leaks.set(key, leak);
    }
  } while (page.next);
  return { leaks: [...leaks.values()], warning: page.warning };
}

/**
 * @param {"bad" | "warn" | "plain"} tone
 * @param {string} title
 * @param {string[]} lines
 */
const listed = (tone, title, lines) =>
  lines.length > 0 &&
  notice(tone, "alert", [
    h("strong", "", title),
    h(
      "ul",
      "",
      lines.map((line) => h("li", "", line)),
    ),
  ]);

/** @param {Findings} findings */
const leftOver = ({ leaks, warning: ofBucket }) => [
  listed(
    "warn",
    "These hold the secret, and cannot be purged as they are",
    leaks.filter((leak) => leak.stays).map(describe),
  ),
  listed(
    "plain",
    "These could not be searched, and are not purged",
    leaks.filter((leak) => leak.unsearched).map(describe),
  ),
  ofBucket && [
    warning(ofBucket),
    listed(
      "warn",
      "After a purge, the noncurrent versions of these objects still hold the secret",
      leaks.flatMap((leak) => leak.objects ?? []),
    ),
  ],
];

/**
 * Gives those that the server refused, as under a lock.
 * @param {Leak[]} leaks
 * @param {string} reason
 */
async function purgeEach(leaks, reason) {
  const refused = [];
  for (const leak of leaks) {
    const [route, query] = (leak.route ?? "").split("?");
    const revision = new URLSearchParams(query).get("revision");
    try {
      await post(
        statePath(leak.state, route),
        { ...leak.body, reason },
        revision ? { revision } : undefined,
      );
    } catch (error) {
      if (!(error instanceof ApiError) || error.status === 401 || error.status === 503) throw error;
      refused.push(describe({ ...leak, message: error.message }));
    }
  }
  return refused;
}

/** @param {import("../core/dom.js").Child[]} content */
const report = (...content) =>
  showResult({ title: TITLE, verb: "Close", closed: () => {} }, ...content);

/**
 * @param {Findings} findings
 * @param {string} secret
 */
function offerPurge(findings, secret) {
  const purgeable = findings.leaks.filter((leak) => leak.route);
  const holding = findings.leaks.filter((leak) => !leak.unsearched).length;
  if (purgeable.length === 0) {
    const none = holding === 0 && h("p", "", "Nothing that could be searched holds the secret.");
    return report(none, leftOver(findings));
  }
  ask({
    title: TITLE,
    text: "This cannot be undone. The records of who wrote what stay.",
    verb: "Purge",
    danger: true,
    preview: async () => [
      listed("bad", "These hold the secret, and lose their content", purgeable.map(describe)),
      leftOver(findings),
    ],
    act: async ({ reason }) => {
      if (reason.includes(secret))
        throw new Error("The reason has the secret in it, and reasons are kept. Give another.");
      const refused = await purgeEach(purgeable, reason);
      const purged = number(purgeable.length - refused.length);
      report(
        h("p", "", `Purged ${purged} of the ${number(holding)} that held the secret.`),
        listed("bad", "These were not purged. Search again to finish", refused),
        leftOver(findings),
      );
    },
  });
}

export function purgeSecretButton() {
  const grant = caller()?.grants.find((each) => each.startsWith("admin:"));
  return (
    grant &&
    button(TITLE, () =>
      ask({
        title: "Find a leaked secret",
        text: "This searches every version, refusal, run and variable, and shows what holds the secret before anything is purged. Change the secret first: whoever read it has it.",
        verb: "Find",
        fields: [
          field(
            "States",
            input({ name: "pattern", required: true, value: grant.slice("admin:".length) }),
            "A name, or a pattern such as prod/*.",
          ),
          field(
            "Secret",
            h("textarea", {
              name: "secret",
              class: "masked",
              required: true,
              autofocus: true,
              autocomplete: "off",
              autocapitalize: "off",
              spellcheck: "false",
            }),
            "It may have several lines. It is not logged or stored.",
          ),
        ],
        act: async ({ pattern, secret }) => offerPurge(await find(pattern, secret), secret),
      }),
    )
  );
}
