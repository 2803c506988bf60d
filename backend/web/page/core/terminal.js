// What a program wrote for a terminal, as lines of styled text. Colours and bold are kept, and every
// other escape or control character is dropped.

/** @typedef {{text: string, style: string}} Piece `style` is a list of classes. */

/* eslint-disable no-control-regex -- They are the subject. */
/** A control sequence, a string such as a title or a link, or a short escape. Each may be cut off. */
const ESCAPE = /\x1b(?:\[([0-?]*)[ -/]*([@-~]?)|[\]PX^_][^\x07\x1b]*\x07?|[ -/]*[0-~]?)/g;
const CONTROL = /[\x00-\x08\x0b-\x1f\x7f-\x9f]/g;
/* eslint-enable no-control-regex */

/** These could make a line of a plan read as another. */
const REORDERING = /[\u202a-\u202e\u2066-\u2069]/g;

/** By the last digit of the code. Black and white become the colour of the page's text. */
const TONES = ["", "bad", "good", "warn", "accent", "accent", "accent", ""];

export class Terminal {
  tone = "";
  isBold = false;

  /** @param {string} parameters Of a sequence that ends in `m`. */
  restyle(parameters) {
    const codes = parameters.split(";").map(Number);
    for (let code; (code = codes.shift()) !== undefined;) {
      if (code === 0 || code === 1 || code === 22) this.isBold = code === 1;
      if (code === 0 || code === 38 || code === 39) this.tone = "";
      // The numbers of a further colour are no codes.
      if (code === 38 || code === 48) codes.splice(0, codes[0] === 2 ? 4 : 2);
      if ((code >= 30 && code <= 37) || (code >= 90 && code <= 97)) this.tone = TONES[code % 10];
    }
  }

  /**
   * A style lasts from one call to the next, so call it with whole lines, in order.
   * @param {string} line
   */
  read(line) {
    /** @type {Piece[]} */
    const pieces = [];
    const add = (/** @type {string} */ raw) => {
      const text = raw.replace(CONTROL, "").replace(REORDERING, "\ufffd");
      const style = `${this.tone} ${this.isBold ? "bold" : ""}`.trim();
      if (text) pieces.push({ text, style });
    };
    let done = 0;
    for (const { 0: whole, 1: parameters, 2: final, index } of line.matchAll(ESCAPE)) {
      add(line.slice(done, index));
      if (final === "m") this.restyle(parameters);
      done = index + whole.length;
    }
    add(line.slice(done));
    return pieces;
  }

  /**
   * The same for a line that has not ended yet, which will be read again.
   * @param {string} line
   */
  peek(line) {
    return Object.assign(new Terminal(), this).read(line);
  }
}

/** @param {string} text */
export function plainText(text) {
  const terminal = new Terminal();
  return text
    .split("\n")
    .map((line) =>
      terminal
        .read(line)
        .map((piece) => piece.text)
        .join(""),
    )
    .join("\n");
}
