// The changed rows of all the commits to one table, as one list.

import { count } from "./format.js";

/**
 * A column goes by the name that it had in each commit.
 * @param {Feed} feed
 * @returns {ChangedRows}
 */
export function merged({ commits, parts, matches, kept }) {
  /** @type {Map<string, Column>} */
  const known = new Map();
  parts
    .flatMap((part) => part.columns)
    .forEach((own) => known.has(own.name) || known.set(own.name, own));
  const names = [...known.keys()];
  const rows = parts.flatMap((commit) => {
    const places = names.map((name) => commit.columns.findIndex((own) => own.name === name));
    return commit.rows.map((row) => ({
      ...row,
      commit,
      old: row.old && places.map((place) => row.old?.[place]),
      new: row.new && places.map((place) => row.new?.[place]),
      changed: row.changed.map((place) => places.indexOf(place)),
    }));
  });
  /** @param {RowChange} kind */
  const sum = (kind) => commits.reduce((total, own) => total + own[kind], 0);
  const unread = commits.filter((own) => own.failure).map((own) => own.snapshot);
  return {
    ...{ snapshot: -1, table: "", is_one_sided: false, column_changes: [], matches, kept, rows },
    ...{ insert: sum("insert"), update: sum("update"), delete: sum("delete") },
    columns: [...known.values()],
    changed_cells: [null],
    notes: [
      commits.some((own) => own.is_one_sided) &&
        "old values have expired for some of these commits: a delete then does not show, and an update shows as an insert",
      unread.length > 0 &&
        `${count(unread.length, "commit")} could not be read, the first being snapshot ${unread[0]}, and their rows are missing here`,
    ].filter((note) => note !== false),
  };
}
