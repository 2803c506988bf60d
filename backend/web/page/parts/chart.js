// The count of resources after each operation. Operations are spaced evenly: on a true time axis, an
// accident and its repair a minute later would fall on one pixel.
import { h, svg } from "../core/dom.js";
import { moment, number, plural } from "../core/format.js";
import { stateLink } from "../core/links.js";
import { resourcesOf, sidesOf } from "../core/operations.js";

/** @import {Listed} from "../core/types.js" */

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
 * Each operation's place in percent, so that the chart fits any width without being drawn again.
 * @param {Listed[]} ends Newest first.
 * @param {number} top
 */
function columnsOf(ends, top) {
  const width = 100 / ends.length;
  return ends.map((last, index) => {
    const count = resourcesOf(last);
    const y = count === undefined ? undefined : 100 - (100 * count) / top;
    return { last, count, y, left: 100 - width * (index + 1), width };
  });
}

/** @typedef {ReturnType<typeof columnsOf>[number]} Column */

/**
 * The line and the area under it. Both leave out what cannot be counted.
 * @param {Column[]} columns Newest first.
 */
function trace(columns) {
  let [line, area, isJoined] = ["", "", false];
  for (const { y, left, width } of columns) {
    if (y !== undefined) {
      line += `${isJoined ? "V" : `M${left + width} `}${y}H${left}`;
      area += `M${left} 100V${y}h${width}V100z`;
    }
    isJoined = y !== undefined;
  }
  return [svg("path", { class: "area", d: area }), svg("path", { class: "trace", d: line })];
}

/**
 * @param {string} name
 * @param {Column} column
 * @param {number} rank Among the alarms, newest first; -1 if it is none.
 */
function marker(name, { last, count, y, left, width }, rank) {
  const { operation } = last;
  const middle = `${left + width / 2}%`;
  const counted = count === undefined ? "not counted" : plural(count, "resource");
  const label = `v${last.version}: ${operation.alarm?.message ?? counted}${operation.under_way ? ", under way" : ""}, ${moment(last.time)}`;
  const lost = operation.alarm?.dropped;
  // The timeline below has the same links, so only the alarms are stops for a keyboard.
  const role =
    rank >= 0 ? { class: "alarm", "aria-label": label } : { tabindex: -1, "aria-hidden": "true" };
  const link = svg(
    "a",
    { href: stateLink(name, "diff", sidesOf(operation)), ...role },
    svg("title", "", label),
    svg("rect", { x: `${left}%`, width: `${width}%`, height: "100%" }),
    (y !== undefined || rank >= 0) &&
      svg("circle", { cx: middle, cy: `${y ?? 0}%`, r: rank >= 0 ? 6 : 4 }),
  );
  const hasNote = rank >= 0 && rank < ALARM_LABELS_MAX;
  const note = { class: "loss", x: middle, y: -8, "aria-hidden": "true" };
  return [link, hasNote && svg("text", note, lost ? `-${number(lost)}` : "!")];
}

/**
 * @param {string} name
 * @param {Listed[]} ends The last version of each operation, newest first.
 */
export function chart(name, ends) {
  const [newest, oldest] = [ends[0], ends[ends.length - 1]];
  const isEncrypted = ends.some((last) => last.encrypted);
  const unknown = `The server cannot count the resources of ${isEncrypted ? "an encrypted" : "an unreadable"} version.`;
  if (!ends.some((last) => last.resources !== undefined))
    return h("p", "muted", `There is no chart. ${unknown}`);
  const top = axisTop(ends.reduce((most, last) => Math.max(most, resourcesOf(last) ?? 0), 0));
  const columns = columnsOf(ends, top);
  const alarms = columns.filter(({ last }) => last.operation.alarm).slice(0, ALARMS_MAX);
  const ordinary =
    columns.length > HOVER_TARGETS_MAX ? [] : columns.filter((column) => !alarms.includes(column));
  const grid = [0, 50, 100].map((y) =>
    svg(
      "g",
      { class: "grid", "aria-hidden": "true" },
      svg("line", { x2: "100%", y1: `${y}%`, y2: `${y}%` }),
      svg("text", { x: -10, y: `${y}%`, dy: 4 }, number(top * (1 - y / 100))),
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
          trace(columns),
        ),
        ordinary.map((column) => marker(name, column, -1)),
        alarms.map((column, rank) => marker(name, column, rank)),
      ),
      h(
        "div",
        "axis",
        [oldest, newest].map(({ version, time }) => h("span", "", `v${version} · ${moment(time)}`)),
      ),
      columns.some(({ y }) => y === undefined) && h("p", "muted small", unknown),
    ),
  );
}
