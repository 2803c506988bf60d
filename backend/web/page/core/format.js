// Numbers and times, in words.

const NUMBER = new Intl.NumberFormat("en");
const RELATIVE = new Intl.RelativeTimeFormat("en", { numeric: "always" });
// All times are in UTC, as in the commands, the CSV and what the server makes of a typed time.
const timeZone = "UTC";
const MOMENT = new Intl.DateTimeFormat(undefined, {
  year: "numeric",
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
  timeZone,
  timeZoneName: "short",
});
const DAY = new Intl.DateTimeFormat(undefined, { dateStyle: "full", timeZone });
const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", timeZone });

/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const UNIT_SECONDS = [
  ["year", 31_536_000],
  ["month", 2_592_000],
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
];

/** @param {number} value */
export const number = (value) => NUMBER.format(value);

/**
 * @param {number} count
 * @param {string} noun
 */
export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {Intl.DateTimeFormat} format */
const dated = (format) => (/** @type {string | undefined} */ time) => {
  const ms = Date.parse(time ?? "");
  return Number.isNaN(ms) ? "Unknown time" : format.format(ms);
};
export const moment = dated(MOMENT);
export const day = dated(DAY);
export const clock = dated(CLOCK);

/** @param {string} time */
export function relative(time) {
  const seconds = (Date.parse(time) - Date.now()) / 1000;
  const unit = UNIT_SECONDS.find(([, size]) => Math.abs(seconds) >= size);
  if (!unit) return seconds > 5 ? "in under a minute" : "just now";
  return RELATIVE.format(Math.round(seconds / unit[1]), unit[0]);
}

/** @param {number} size */
export function bytes(size) {
  if (size < 1024) return `${size} B`;
  return size < 2 ** 20 ? `${(size / 1024).toFixed(1)} KiB` : `${(size / 2 ** 20).toFixed(1)} MiB`;
}

/** @param {string} text */
const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/**
 * A server's message starts small and has no full stop. It may begin with a state's name or end in a
 * command, and those must stay as they are.
 * @param {string} message
 */
export function sentence(message) {
  const isProse =
    /^(an?|the|this|that|there|its?|no|only|your?|version|refusal|event|change|run) /.test(message);
  return (isProse ? capital(message) : message) + (/[.?!]$|: tfledger /.test(message) ? "" : ".");
}

/** @param {string} code Such as `force_unlock`. */
export const words = (code) => capital(code.replaceAll("_", " "));
