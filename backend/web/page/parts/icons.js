import { svg } from "../core/dom.js";

const RING = "M21 12a9 9 0 1 1-18 0 9 9 0 0 1 18 0z";

/** Strokes on a grid of 24. */
const PATHS = {
  alert: "M12 4 2.5 20h19zM12 10v4.5M12 17.3v.1",
  arrow: "M5 12h14M13 6l6 6-6 6",
  box: "M12 3l8 4.5v9L12 21l-8-4.5v-9zM4 7.5l8 4.5 8-4.5M12 12v9",
  check: "M5 12.5l4.5 4.5L19 7.5",
  chevron: "M9 6l6 6-6 6",
  clock: `${RING}M12 7v5l3.5 2`,
  code: "M8 7l-5 5 5 5M16 7l5 5-5 5",
  commit: "M16 12a4 4 0 1 1-8 0 4 4 0 0 1 8 0zM12 3v5M12 16v5",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  cross: "M6.5 6.5l11 11M17.5 6.5l-11 11",
  diff: "M12 4v10M7 9h10M7 19h10",
  download: "M12 4v11M7 11l5 5 5-5M5 20h14",
  exit: "M10 4H5v16h5M10 12h10M16 8l4 4-4 4",
  eye: "M2 12c5-9 15-9 20 0-5 9-15 9-20 0zM14.5 12a2.5 2.5 0 1 1-5 0 2.5 2.5 0 0 1 5 0z",
  folder: "M3 5h6l2 3h10v11H3z",
  inbox: "M3 13l3-8h12l3 8v6H3zM3 13h5l1.5 3h5l1.5-3h5",
  info: `${RING}M12 11v5M12 7.8v.1`,
  key: "M12 16a4 4 0 1 1-8 0 4 4 0 0 1 8 0zM11 13l9-9M16.5 7.5l3 3",
  layers: "M12 4l9 4.5-9 4.5-9-4.5zM3 12.5l9 4.5 9-4.5M3 16.5l9 4.5 9-4.5",
  list: "M9 6h11M9 12h11M9 18h11M4.5 6v.1M4.5 12v.1M4.5 18v.1",
  lock: "M5 11h14v9H5zM8 11V8a4 4 0 0 1 8 0v3",
  pause: "M9 6v12M15 6v12",
  play: "M7 4.5v15L19.5 12z",
  plus: "M12 5v14M5 12h14",
  search: "M17 10.5a6.5 6.5 0 1 1-13 0 6.5 6.5 0 0 1 13 0zM15.5 15.5 20 20",
  spinner: "M20 12a8 8 0 1 1-8-8",
  theme: `${RING}M12 3v18M12 9l6-3.5M12 14l8.3-5M12 19l8.7-5`,
  undo: "M8 5 4 9l4 4M4 9h10.5a5.5 5.5 0 0 1 0 11H10",
  unlock: "M5 11h14v9H5zM8 11V8a4 4 0 0 1 7.7-1.5",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export function icon(name) {
  return svg(
    "svg",
    { class: `icon icon-${name}`, viewBox: "0 0 24 24", "aria-hidden": "true" },
    svg("path", { d: PATHS[name] }),
  );
}
