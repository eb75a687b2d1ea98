// Cells as text, such that no two values look alike.

import { h } from "./dom.js";

/** What cannot be seen, or would move the text around it. Joiners stay, since emoji need them. */
const UNSEEN = /(^ +| +$| {2,}|(?!\u200d)[\p{Cc}\p{Cf}\u00a0])/u;
/** For two texts that differ in nothing else. */
const ANY_MARK = /(^ +| +$| {2,}|[\p{Cc}\p{Cf}\p{M}\u00a0])/u;
const STAND_INS = new Map([
  [" ", "␣"],
  ["\n", "↵"],
  ["\t", "⇥"],
]);
/** Beyond this length the eye needs help to find a difference. */
const SHORT = 20;
const LONGEST_IN_GRID = 300;

/**
 * @param {string} text
 * @param {RegExp} unseen
 * @param {string} [before] The neighbouring characters, for a part of a text.
 * @param {string} [after]
 * @returns {Child}
 */
function spelled(text, unseen, before = "", after = "") {
  /** @param {string} c */
  const standIn = (c) =>
    STAND_INS.get(c) ?? `‹${c.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}›`;
  // A letter at an end keeps a blank there from counting as stray.
  const parts = `${before && "x"}${text}${after && "x"}`.split(unseen);
  parts[0] = parts[0].slice(before ? 1 : 0);
  if (after) parts.push(parts.pop()?.slice(0, -1) ?? "");
  return parts.map((part, index) =>
    index % 2 ? h("span", { class: "unseen" }, [...part].map(standIn).join("")) : part,
  );
}

/**
 * @param {Cell | undefined} cell Undefined where there was no such column.
 * @param {boolean} [isWhole]
 * @returns {Child}
 */
export function cellText(cell, isWhole = false) {
  if (cell === undefined) return null;
  if (!cell) return h("i", { class: "absent" }, cell === null ? "NULL" : "empty");
  return spelled(
    !isWhole && cell.length > LONGEST_IN_GRID ? `${cell.slice(0, LONGEST_IN_GRID)}…` : cell,
    UNSEEN,
  );
}

/**
 * An old and a new value. In long ones the part that differs is marked, and unless `isWhole` brought to the front.
 * @param {Cell | undefined} old
 * @param {Cell | undefined} now
 * @param {boolean} [isWhole]
 * @returns {Child[]}
 */
export function changedTexts(old, now, isWhole = false) {
  if (!old || !now) return [cellText(old, isWhole), cellText(now, isWhole)];
  const [plainOld, plainNow] = [old, now].map((text) =>
    text.normalize().replaceAll(/\u200d|\ufe0f/gu, ""),
  );
  const unseen = plainOld === plainNow ? ANY_MARK : UNSEEN;
  if (old.length <= SHORT && now.length <= SHORT)
    return [spelled(old, unseen), spelled(now, unseen)];

  const [a, b] = [[...old], [...now]];
  let [start, end] = [0, 0];
  while (start < a.length && a[start] === b[start]) start++;
  while (start + end < Math.min(a.length, b.length) && a.at(-1 - end) === b.at(-1 - end)) end++;
  return [a, b].map((all) => {
    const first = isWhole || start <= SHORT / 2 ? 0 : start - SHORT / 2 + 2;
    const part = (/** @type {number[]} */ ...range) =>
      all
        .slice(...range)
        .slice(0, isWhole ? Infinity : LONGEST_IN_GRID)
        .join("");
    const [head, middle, tail] = [
      part(first, start),
      part(start, all.length - end),
      part(all.length - end),
    ];
    return [
      first > 0 && "…",
      spelled(head, unseen, first > 0 ? "…" : "", middle + tail),
      middle && h("mark", {}, spelled(middle, unseen)),
      spelled(tail, unseen, head + middle),
    ];
  });
}
