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
 * @param {Snapshot} snapshot
 * @param {Cell} table
 */
export function changesTo(snapshot, table) {
  return snapshot.changes.filter((change) => !table || change.table === table);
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
 * What a table was called at a snapshot.
 * @param {Lake} lake
 * @param {string} table
 * @param {number} snapshot
 */
export function nameAt(lake, table, snapshot) {
  const own = lake.snapshots.flatMap((one) => changesTo(one, table).map((c) => ({ one, ...c })));
  /** @type {Set<string>} */
  const names = new Set();
  for (const { action, object, old_name } of own.filter(({ one }) => one.id <= snapshot)) {
    if (old_name) names.delete(old_name);
    if (action.startsWith("dropped") && !own.some((c) => c.old_name && c.object === object)) {
      names.delete(object);
    } else names.add(object);
  }
  const next = own.find(({ one }) => one.id > snapshot);
  return names.has(table) ? table : ([...names].pop() ?? next?.old_name ?? next?.object ?? table);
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
