// All states, as a tree by prefix. The first page shows at once, and the rest arrive behind it.
import { pager, readablePager } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { number, plural } from "../core/format.js";
import { navigate, remember, stateLink, viewLink } from "../core/links.js";
import { fetchHolders } from "../core/locks.js";
import { features, may } from "../core/session.js";
import { button, filterBox, linkButton } from "../parts/controls.js";
import { empty, later, readFailure } from "../parts/feedback.js";
import { icon } from "../parts/icons.js";
import { actorText, badge, driftBadge, stateBadges, when } from "../parts/labels.js";
import { PAGE_ROWS, heading, moreButton, table } from "../parts/lists.js";
import { poll } from "../parts/live.js";
import { rollbackManyButton } from "../parts/rollback_many.js";
import { connectSteps } from "./connect.js";

/** @import {State, ViewContext} from "../core/types.js" */
/** @param {URLSearchParams} query Its prefix may be written as a pattern. */
const prefixIn = (query) => (query.get("prefix") ?? "").replace(/\*$/, "");

/** @typedef {{prefix: string, label: string, depth: number, folders: Map<string, Folder>, states: State[], all: State[]}} Folder */
/** @typedef {{states: State[], others: State[], hasAllStates: boolean, more: boolean}} Page */

const FETCHED_ROWS = 1000;
const REDRAW_MS = 400;
const POLL_MS = 2000;
const DEPTH_MAX = 5;

/** @param {State} state */
const hasDrifted = (state) => state.drift?.status === "drifted";

/** @type {[string, string, (state: State) => unknown][]} */
const SUBSETS = [
  ["", "All", (state) => state.kind !== "delete" || state.waiting_refusals],
  ["locked", "Locked", (state) => state.holder],
  ["waiting", "Refused", (state) => state.waiting_refusals],
  ["drifted", "Drifted", hasDrifted],
  ["deleted", "Deleted", (state) => state.kind === "delete"],
];

/** @param {State[]} states */
function treeOf(states) {
  /** @type {(prefix: string, label: string, depth: number) => Folder} */
  const newFolder = (prefix, label, depth) => ({
    prefix,
    label,
    depth,
    folders: new Map(),
    states: [],
    all: [],
  });
  const root = newFolder("", "", -1);
  for (const state of states) {
    let folder = root;
    for (const label of state.name.split("/").slice(0, -1)) {
      const inner =
        folder.folders.get(label) ??
        newFolder(`${folder.prefix}${label}/`, label, folder.depth + 1);
      folder.folders.set(label, inner);
      inner.all.push(state);
      folder = inner;
    }
    folder.states.push(state);
  }
  return root;
}

/** @param {number} depth */
const indent = (depth) => `depth-${Math.min(depth, DEPTH_MAX)}`;

/**
 * @param {State} state
 * @param {Folder} folder
 * @param {boolean} byHolder Whether it tells of the lock, and not of the last change.
 */
function stateRow(state, { prefix, depth }, byHolder) {
  const { name } = state;
  const { time, actor, actor_name } = (byHolder && state.holder) || state;
  const who = byHolder && state.holder?.who;
  return h(
    "tr",
    indent(depth + 1),
    h(
      "td",
      "",
      h(
        "div",
        "tree",
        icon("layers"),
        h(
          "a",
          { href: stateLink(name), "aria-label": name, "data-key": name },
          name.slice(prefix.length),
        ),
        stateBadges(state),
        state.drift && h("a", { href: stateLink(name, "drift") }, driftBadge(state.drift)),
      ),
    ),
    h("td", "muted", state.resources !== undefined && plural(state.resources, "resource")),
    h("td", "muted", when(time) ?? "No version"),
    h("td", "muted", actorText(actor, actor_name), who && who !== actor && ` (${who})`),
  );
}

/**
 * @param {Folder} folder
 * @param {boolean} isOpen
 * @param {() => void} onclick
 */
function folderRow({ prefix, label, depth, all }, isOpen, onclick) {
  const locked = all.filter((state) => state.holder).length;
  const drifted = all.filter(hasDrifted).length;
  const waiting = all.reduce((sum, state) => sum + (state.waiting_refusals ?? 0), 0);
  return h(
    "tr",
    `folder ${indent(depth)}`,
    h(
      "td",
      { colspan: 4 },
      h(
        "div",
        "tree",
        h(
          "button",
          { onclick, "aria-expanded": String(isOpen), "data-key": prefix },
          icon("chevron"),
          label,
        ),
        h("span", "muted small", plural(all.length, "state")),
        !isOpen && locked > 0 && badge("accent", icon("lock"), `${number(locked)} locked`),
        !isOpen && waiting > 0 && badge("warn", icon("inbox"), plural(waiting, "refusal")),
        !isOpen && drifted > 0 && badge("bad", `${number(drifted)} drifted`),
      ),
    ),
  );
}

class StateTree {
  /** @type {State[]} */
  states = [];
  /** @type {State[]} Once all states are there, those that are not among them are shown too. */
  others = [];
  hasAllStates = false;
  /** @type {Map<string, boolean>} The folders that the user opened or closed. */
  chosen = new Map();
  rowsMax = PAGE_ROWS;
  /** Whether states or others are still to come, so that the counts and the matches are not final. */
  isPartial = false;
  card = h("div", "card states");
  subsets = h("div", { class: "segments", role: "group", "aria-label": "Show" });

  /** @param {URLSearchParams} query */
  constructor(query) {
    this.query = {
      prefix: prefixIn(query),
      filter: query.get("filter") ?? "",
      only: query.get("only") ?? "",
    };
    for (const prefix of query.getAll("open")) this.chosen.set(prefix, true);
    for (const prefix of query.getAll("closed")) this.chosen.set(prefix, false);
    this.rowsMax = Math.max(PAGE_ROWS, Math.trunc(Number(query.get("rows"))) || 0);
  }

  /** @param {Page} page */
  add({ states, others, hasAllStates, more }) {
    this.states.push(...states);
    this.others.push(...others);
    this.hasAllStates = hasAllStates;
    this.isPartial = more;
  }

  /** Puts every choice into the address, so that a link and the Back button keep them. */
  rememberChoices() {
    const folders = (/** @type {boolean} */ isOpen) =>
      [...this.chosen.keys()].filter((prefix) => this.chosen.get(prefix) === isOpen);
    const rows = this.rowsMax > PAGE_ROWS ? this.rowsMax : undefined;
    remember({ ...this.query, open: folders(true), closed: folders(false), rows });
  }

  /** @param {Partial<StateTree["query"]>} change */
  narrow(change) {
    Object.assign(this.query, change);
    this.rowsMax = PAGE_ROWS;
    this.chosen.clear();
    this.rememberChoices();
    this.draw();
  }

  /**
   * @param {Folder} folder
   * @param {boolean} openAll
   * @returns {(() => HTMLElement)[]} Only those that are shown are called.
   */
  rowsOf(folder, openAll) {
    const inner = [...folder.folders.values()].flatMap((child) => {
      const isOpen = this.chosen.get(child.prefix) ?? (openAll || folder.folders.size === 1);
      const toggle = () => {
        this.chosen.set(child.prefix, !isOpen);
        this.rememberChoices();
        this.draw();
      };
      return [
        () => folderRow(child, isOpen, toggle),
        ...(isOpen ? this.rowsOf(child, openAll) : []),
      ];
    });
    return [
      ...inner,
      ...folder.states.map((state) => () => stateRow(state, folder, this.query.only === "locked")),
    ];
  }

  /** @param {boolean} isFiltered */
  noMatch(isFiltered) {
    return this.isPartial
      ? empty("search", "No match so far", "Not all states are loaded yet.")
      : empty(
          "search",
          "No state matches",
          "The filter looks at the names of states.",
          isFiltered &&
            linkButton(
              "Search the resources instead",
              viewLink("search", { q: this.query.filter }),
            ),
        );
  }

  draw() {
    const { isPartial } = this;
    const { prefix, filter, only } = this.query;
    const text = filter.trim().toLowerCase();
    const matches = (/** @type {string} */ name) =>
      text.endsWith("*") ? name.startsWith(text.slice(0, -1)) : name.includes(text);
    const written = new Set(this.states.map(({ name }) => name));
    const unwritten = this.hasAllStates ? this.others.filter(({ name }) => !written.has(name)) : [];
    const named = [...this.states, ...unwritten].filter(
      ({ name }) => name.startsWith(prefix) && matches(name.toLowerCase()),
    );
    const shown = named.filter((SUBSETS.find(([key]) => key === only) ?? SUBSETS[0])[2]);
    const rows = this.rowsOf(
      treeOf(shown),
      Boolean(prefix || text || only) || (!isPartial && shown.length <= PAGE_ROWS),
    );
    const body = h(
      "tbody",
      "",
      rows.slice(0, this.rowsMax).map((row) => row()),
    );
    const extend = async () => {
      body.append(...rows.slice(this.rowsMax, (this.rowsMax += PAGE_ROWS)).map((row) => row()));
      this.rememberChoices();
      return this.rowsMax < rows.length;
    };
    fill(
      this.subsets,
      SUBSETS.filter(([key]) => key !== "drifted" || features().runs).map(([key, label, takes]) =>
        button(
          [label, h("span", "count", number(named.filter(takes).length), isPartial && "+")],
          () => this.narrow({ only: key }),
          "",
          { "aria-pressed": String(key === only), "data-key": key || "all" },
        ),
      ),
    );
    fill(
      this.card,
      rows.length > 0
        ? [
            table(
              [
                "Name",
                "Size",
                ...(only === "locked" ? ["Locked", "Held by"] : ["Last change", "By"]),
              ],
              body,
            ),
            rows.length > this.rowsMax && moreButton(body, extend),
          ]
        : this.noMatch(Boolean(text)),
    );
  }
}

/**
 * @param {StateTree} tree
 * @param {() => Promise<Page>} next
 * @param {HTMLElement} progress
 */
async function loadRest(tree, next, progress) {
  try {
    for (let drawn = -Infinity; tree.isPartial;) {
      if (performance.now() - drawn > REDRAW_MS) {
        const count = Math.max(tree.states.length, tree.others.length);
        fill(progress, h("p", "muted small", `Loading more states: ${number(count)} so far.`));
        tree.draw();
        drawn = performance.now();
      }
      tree.add(await next());
    }
    fill(progress);
  } catch (error) {
    if (progress.isConnected)
      fill(
        progress,
        readFailure(error, () => loadRest(tree, next, progress)),
      );
  }
  tree.draw();
}

/**
 * Gives a function that fetches the next page of the states, and of the other names, which may have
 * no version yet: workspaces that `init` or a setting made, and those that a first apply has locked.
 * @param {AbortSignal} signal
 * @returns {() => Promise<Page>}
 */
function treePager(signal) {
  const nextStates = pager("states", "states", {
    query: { all: true, refusals: true, limit: FETCHED_ROWS },
    signal,
  });
  const nextWorkspaces = readablePager("workspaces", {
    query: { registered: true, limit: FETCHED_ROWS },
    signal,
  });
  const locks = fetchHolders(signal);
  /** @type {{rows: State[], more: boolean}} */
  const none = { rows: [], more: false };
  let [moreStates, moreWorkspaces] = [true, true];
  /** @type {ReturnType<typeof nextWorkspaces> | null} Is kept for a retry if the states fail. */
  let pending = null;
  const given = new Set();
  return async () => {
    pending ??= moreWorkspaces ? nextWorkspaces() : Promise.resolve(none);
    const [states, workspaces, holders] = await Promise.all([
      moreStates ? nextStates() : none,
      pending,
      locks,
    ]);
    [pending, moreStates, moreWorkspaces] = [null, states.more, workspaces.more];
    const names = new Set([...workspaces.rows.map(({ name }) => name), ...holders.keys()]);
    const others = [...names]
      .filter((name) => !given.has(name))
      .map((name) => ({ name, version: 0, holder: holders.get(name) }));
    for (const name of names) given.add(name);
    return {
      states: states.rows,
      others,
      hasAllStates: !moreStates,
      more: moreStates || moreWorkspaces,
    };
  };
}

function noStates() {
  return h(
    "div",
    "card",
    may("audit")
      ? [
          empty(
            "layers",
            "Connect your first state",
            "Choose a name, such as demo/app. The state appears here with its first write.",
          ),
          h("div", "pad", connectSteps("demo/app")),
        ]
      : empty(
          "layers",
          "No states that you may see",
          "Your grants cover no state that exists. An admin can give you others.",
        ),
  );
}

/**
 * While no state has a version, draws the view again whenever the first page changes.
 * @param {AbortSignal} signal
 * @param {State[]} others Those of the first page.
 * @returns {HTMLElement} Where a failure is shown.
 */
function awaitFirstWrite(signal, others) {
  const problem = h("div");
  const namesOf = (/** @type {State[]} */ states) => states.map(({ name }) => name).join("\n");
  void poll({ signal, problem, everyMs: POLL_MS, waitFirst: true }, async () => {
    const now = await treePager(signal)();
    const isSame = now.states.length === 0 && namesOf(now.others) === namesOf(others);
    if (!isSame && !signal.aborted) navigate();
    return isSame;
  });
  return problem;
}

/** @param {ViewContext} context */
export function statesView({ query, signal }) {
  return [
    heading(
      "States",
      `Every version of each is kept, with who wrote it and when.${may("audit") ? "" : " You see only the states and locks on which you have the role audit."}`,
      rollbackManyButton(prefixIn(query)),
    ),
    later(async () => {
      const next = treePager(signal);
      const first = await next();
      const problem = first.states.length === 0 && awaitFirstWrite(signal, first.others);
      if (first.states.length + first.others.length === 0) return [noStates(), problem];
      const tree = new StateTree(query);
      const progress = h("div");
      tree.add(first);
      if (first.more) void loadRest(tree, next, progress);
      else tree.draw();
      return [
        h(
          "div",
          "toolbar",
          filterBox("Filter states", tree.query.filter, (filter) => tree.narrow({ filter })),
          tree.query.prefix &&
            h(
              "div",
              "line",
              h("span", "muted", "Only in ", h("code", "", tree.query.prefix)),
              linkButton("Show all", viewLink(""), "quiet"),
            ),
          tree.subsets,
        ),
        problem,
        progress,
        tree.card,
      ];
    }),
  ];
}
