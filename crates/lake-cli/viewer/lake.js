// What follows from the list of snapshots.

import { has } from "./format.js";

/** @type {ChangeClass[]} The weightiest first. */
export const CLASSES = ["created", "schema change", "data change", "maintenance", "other"];

/**
 * @param {SnapshotChange[]} changes
 * @returns {ChangeClass}
 */
export function classOf(changes) {
  return CLASSES.find((name) => changes.some((change) => change.class === name)) ?? "other";
}

/**
 * Those to whatever had the name then, or came to have it.
 * @param {Snapshot} snapshot
 * @param {Cell} table
 */
export function changesTo(snapshot, table) {
  return snapshot.changes.filter(
    (change) =>
      !table || (change.table && [change.table, change.object, change.old_name].includes(table)),
  );
}

/** @param {SnapshotChange[]} changes */
export function inWords(changes) {
  const parts = changes.map(({ action, object, old_name }, index) => {
    const name = old_name ? `${old_name} to ${object}` : object;
    return changes[index - 1]?.action === action ? `, ${name}` : `; ${action} ${name}`;
  });
  return parts.join("").slice(2);
}

/**
 * The snapshots that pass a filter, newest first.
 * @param {Lake} lake
 * @param {{table?: Cell, author?: Cell, kind?: Cell, search?: Cell}} filter
 */
export function commitsOf(lake, { table = null, author, kind, search }) {
  /** @param {Snapshot} own */
  const passes = (own) => {
    const changes = changesTo(own, table);
    const texts = () => [own.message, own.author, own.time, inWords(own.changes)];
    return (
      (!table || changes.length > 0) &&
      (!author || own.author === author) &&
      (!kind || changes.some((change) => change.class === kind) || classOf(changes) === kind) &&
      (!search ||
        (/^#\d+$/.test(search)
          ? `#${own.id}` === search
          : `${own.id}` === search || texts().some((text) => has(text, search))))
    );
  };
  return lake.snapshots.filter(passes).reverse();
}

/**
 * Every table and view that there is or was, by its last name.
 * @param {Lake} lake
 * @returns {[string, string][]} The name, and the text to show for it.
 */
export function tableChoices(lake) {
  const present = new Set(lake.tables.map((table) => table.id));
  const all = new Set(present);
  for (const { changes } of lake.snapshots) changes.forEach(({ table }) => table && all.add(table));
  return [...all].map((name) => [name, present.has(name) ? name : `${name} (dropped)`]);
}

/**
 * The last name of what was called `name` at a snapshot.
 * @param {Lake} lake
 * @param {string} name
 * @param {number} snapshot
 */
export function lastName(lake, name, snapshot) {
  const changes = lake.snapshots.flatMap((own) => (own.id <= snapshot ? own.changes : []));
  return changes.findLast((change) => change.table && change.object === name)?.table ?? name;
}

/**
 * The snapshot before one, as far as it has not expired.
 * @param {Lake} lake
 * @param {number} id
 */
export function previousOf(lake, id) {
  return lake.snapshots.findLast((snapshot) => snapshot.id < id)?.id ?? null;
}

/**
 * Whether a table was put where another had been, by a replace or by a rename.
 * @param {SnapshotChange} change
 * @param {Snapshot} commit
 */
export function tookAPlace({ action, object }, commit) {
  const madeRoom = (/** @type {SnapshotChange} */ other) =>
    (other.action === "dropped" && other.object === object) || other.old_name === object;
  return action === "replaced" || (action === "renamed" && commit.changes.some(madeRoom));
}

/**
 * How many snapshots between these two have expired.
 * @param {Lake} lake
 * @param {number} earlier
 * @param {number} later
 */
export function expiredBetween(lake, earlier, later) {
  return later - earlier - 1 - lake.snapshots.filter(({ id }) => id > earlier && id < later).length;
}
