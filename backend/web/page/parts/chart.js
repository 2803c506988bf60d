// The count of resources over time. Versions are spaced evenly: on a true time axis, an accident and
// its repair a minute later would fall on one pixel.
import { h, svg } from "../core/dom.js";
import { moment, number, plural } from "../core/format.js";
import { stateLink } from "../core/links.js";
import { resourcesOf, sidesOf } from "../core/operations.js";

/** @import {Operation} from "../core/operations.js" */

const HOVER_TARGETS_MAX = 300;
const ALARMS_MAX = 30;
const ALARM_LABELS_MAX = 3;

/**
 * A round number of at least `count`, whose half is whole.
 * @param {number} count
 */
function axisTop(count) {
  const step = Math.max(2, 10 ** Math.floor(Math.log10(count || 1)));
  return Math.max(2, Math.ceil(count / step) * step);
}

/**
 * Places in percent, so that the chart fits any width without being drawn again.
 * @param {import("../core/types.js").Version[]} versions Oldest first.
 */
function scaleOf(versions) {
  const top = axisTop(
    versions.reduce((most, version) => Math.max(most, resourcesOf(version) ?? 0), 0),
  );
  let count = 0;
  // An unreadable version continues the line.
  const heights = versions.map(
    (version) => 100 - (100 * (count = resourcesOf(version) ?? count)) / top,
  );
  const oldest = versions[0].version;
  return {
    top,
    x: (/** @type {number} */ version) => (100 * (version - oldest)) / versions.length,
    y: (/** @type {number} */ version) => heights[version - oldest] ?? 100,
  };
}

/**
 * @param {string} name
 * @param {Operation} operation
 * @param {ReturnType<typeof scaleOf>} scale
 * @param {number} rank Among the alarms, newest first; -1 if it is none.
 */
function marker(name, operation, { x, y }, rank) {
  const { first, last, alarm } = operation;
  const [left, right] = [x(first.version), x(last.version + 1)];
  const middle = `${(x(last.version) + right) / 2}%`;
  const label = `v${last.version}: ${alarm ?? plural(resourcesOf(last) ?? 0, "resource")}, ${moment(last.time)}`;
  const lost = operation.changes?.removed;
  // The timeline below has the same links, so only the alarms are stops for a keyboard.
  const role =
    rank >= 0 ? { class: "alarm", "aria-label": label } : { tabindex: -1, "aria-hidden": "true" };
  const link = svg(
    "a",
    { href: stateLink(name, "diff", sidesOf(operation)), ...role },
    svg("title", "", label),
    svg("rect", { x: `${left}%`, width: `${right - left}%`, height: "100%" }),
    svg("circle", { cx: middle, cy: `${y(last.version)}%`, r: rank >= 0 ? 6 : 4 }),
  );
  const hasNote = rank >= 0 && rank < ALARM_LABELS_MAX;
  const note = { class: "loss", x: middle, y: -8, "aria-hidden": "true" };
  return [link, hasNote && svg("text", note, lost ? `-${number(lost)}` : "!")];
}

/**
 * @param {string} name
 * @param {Operation[]} operations Newest first, at least one.
 */
export function chart(name, operations) {
  const versions = operations.flatMap((operation) => operation.versions).reverse();
  const scale = scaleOf(versions);
  const [oldest, newest] = [versions[0], operations[0].last];
  const line =
    `M0 ${scale.y(oldest.version)}` +
    versions.map(({ version }) => `V${scale.y(version)}H${scale.x(version + 1)}`).join("");
  const alarms = operations.filter((operation) => operation.alarm).slice(0, ALARMS_MAX);
  const ordinary =
    operations.length > HOVER_TARGETS_MAX
      ? []
      : operations.filter((operation) => !alarms.includes(operation));
  const grid = [0, 50, 100].map((y) =>
    svg(
      "g",
      { class: "grid", "aria-hidden": "true" },
      svg("line", { x2: "100%", y1: `${y}%`, y2: `${y}%` }),
      svg("text", { x: -10, y: `${y}%`, dy: 4 }, number(scale.top * (1 - y / 100))),
    ),
  );
  return h(
    "section",
    "card",
    h(
      "div",
      "card-head",
      h("h2", "grow", "Resources over time"),
      alarms.length > 0 && h("span", "legend", "Destroy or overwrite"),
    ),
    h(
      "div",
      "chart",
      svg(
        "svg",
        { role: "group", "aria-label": `Resources in v${oldest.version} to v${newest.version}` },
        grid,
        svg(
          "svg",
          { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" },
          svg("path", { class: "area", d: `${line}V100H0z` }),
          svg("path", { class: "trace", d: line }),
        ),
        ordinary.map((operation) => marker(name, operation, scale, -1)),
        alarms.map((operation, rank) => marker(name, operation, scale, rank)),
      ),
      h(
        "div",
        "axis",
        [oldest, newest].map(({ version, time }) => h("span", "", `v${version} · ${moment(time)}`)),
      ),
    ),
  );
}
