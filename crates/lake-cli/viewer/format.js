// Numbers and times as people read them.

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
