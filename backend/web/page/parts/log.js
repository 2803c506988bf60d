// The log of one phase of a run, as it grows.
import { call, save } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { runPath } from "../core/runs.js";
import { Terminal, plainText } from "../core/terminal.js";
import { button } from "./controls.js";
import { loading } from "./feedback.js";
import { icon } from "./icons.js";
import { poll } from "./live.js";

/** The browser lays out only the blocks that are in sight. Its search still finds the others. */
const BLOCK_LINES = 200;
/** A line is drawn again each time it grows, so a longer one is broken. */
const OPEN_LINE_MAX = 20_000;
const POLL_MS = 700;

const SIGN_TONES = new Map([
  ["+", "good"],
  ["~", "warn"],
  ["-", "bad"],
  ["-/+", "bad"],
  ["+/-", "bad"],
]);

/**
 * A client that prints no colours still gets them on the signs of its plan.
 * @param {import("../core/terminal.js").Piece[]} pieces One line.
 */
function styled(pieces) {
  const [, indent, sign, rest] = /^( *)(\S+)( .*)$/.exec(pieces[0]?.text ?? "") ?? [];
  const tone = pieces.length === 1 && !pieces[0].style && SIGN_TONES.get(sign);
  if (tone) return [indent, h("span", `${tone} bold`, sign), rest];
  return pieces.map(({ text, style }) => (style ? h("span", style, text) : text));
}

class Screen {
  text = "";
  openLine = "";
  lineCount = 0;
  terminal = new Terminal();
  block = h("pre");
  tail = h("pre");
  element = h("div", "", this.block, this.tail);

  /** @param {string} text */
  add(text) {
    if (!text) return;
    const lines = (this.openLine + text).split("\n");
    this.text += text;
    this.openLine = lines.pop() ?? "";
    if (this.openLine.length > OPEN_LINE_MAX) {
      lines.push(this.openLine);
      this.openLine = "";
    }
    for (const line of lines) {
      this.block.append(...styled(this.terminal.read(line)), "\n");
      if (++this.lineCount < BLOCK_LINES && line.length <= OPEN_LINE_MAX) continue;
      this.lineCount = 0;
      this.block.className = "full";
      this.tail.before((this.block = h("pre")));
    }
    fill(this.tail, styled(this.terminal.peek(this.openLine)));
  }
}

/**
 * @param {import("../core/types.js").Run} run
 * @param {"plan" | "apply"} phase
 * @param {AbortSignal} signal
 */
export function liveLog(run, phase, signal) {
  const screen = new Screen();
  const [problem, note] = [h("div"), h("div", "muted", loading())];
  let offset = 0;
  void poll({ signal, problem, everyMs: POLL_MS }, async () => {
    let piece;
    do {
      piece = await call(runPath(run, "log"), { query: { phase, offset }, signal });
      screen.add(piece.text);
      offset = piece.offset;
    } while (piece.text && !piece.done);
    fill(note, !screen.text && (piece.done ? "There was no output." : "No output yet."));
    return !piece.done;
  });
  const filename = `${run.workspace.replaceAll("/", "-")}-run-${run.number}-${phase}.log`;
  return {
    download: button(
      [icon("download"), "Download"],
      () => save(plainText(screen.text), filename),
      "quiet",
      { "aria-label": `Download the ${phase} log` },
    ),
    body: [
      problem,
      h(
        "div",
        { class: "log", tabindex: 0, role: "group", "aria-label": `Log of the ${phase}` },
        note,
        screen.element,
      ),
    ],
  };
}
