// Numbers, times and cells as people read them.

import { h } from "./dom.js";

/** @param {number} value */
export function number(value) {
  return value.toLocaleString("en-US");
}

/**
 * @param {number} value
 * @param {string} noun
 */
export function count(value, noun) {
  return `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/** @param {number} bytes */
export function size(bytes) {
  let [value, unit] = [bytes, "B"];
  for (const larger of ["kB", "MB", "GB", "TB", "PB"]) {
    if (value >= 999.5) [value, unit] = [value / 1000, larger];
  }
  return `${value.toFixed(unit !== "B" && value < 99.95 ? 1 : 0)} ${unit}`;
}

/** @param {string} time As the catalog has it, in UTC. */
export function minute(time) {
  return time.slice(0, 16);
}

/** @param {string} time */
export function second(time) {
  return `${time.slice(0, 19)} UTC`;
}

/**
 * @param {string} earlier
 * @param {string} later
 */
export function daysBetween(earlier, later) {
  const [from, to] = [earlier, later].map((time) =>
    Date.parse(`${time.slice(0, 19).replace(" ", "T")}Z`),
  );
  return Math.floor((to - from) / 86_400_000);
}

/** What cannot be seen, or would move the text around it. Joiners stay, since emoji need them. */
const UNSEEN = /(^ +| +$|(?!\u200d)[\p{Cc}\p{Cf}\u00a0])/u;
const STAND_INS = new Map([
  [" ", "␣"],
  ["\n", "↵"],
  ["\t", "⇥"],
]);

/**
 * A cell, such that NULL, the empty text and stray blanks each look different.
 * @param {Cell} cell
 * @param {number} [longest]
 * @returns {Child}
 */
export function cellText(cell, longest = 300) {
  if (cell === null) return h("i", { class: "absent" }, "NULL");
  if (cell === "") return h("i", { class: "absent" }, "empty");
  /** @param {string} c */
  const standIn = (c) =>
    STAND_INS.get(c) ?? `‹${c.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}›`;
  return (cell.length > longest ? `${cell.slice(0, longest)}…` : cell)
    .split(UNSEEN)
    .map((part, index) =>
      index % 2 ? h("span", { class: "unseen" }, [...part].map(standIn).join("")) : part,
    );
}

/** @param {Column} column */
export function columnTip(column) {
  return [[column.name, column.type].filter(Boolean).join(" · "), column.label]
    .filter(Boolean)
    .join("\n");
}

/**
 * @param {Cell | undefined} text
 * @param {string} search
 */
export function has(text, search) {
  return text?.toLowerCase().includes(search.toLowerCase()) ?? false;
}
