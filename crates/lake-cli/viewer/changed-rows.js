// Changed rows, of a commit or of a comparison: the counts that filter them, and the rows themselves.

import { PAGE_ROWS } from "./archive.js";
import { changedTexts } from "./cells.js";
import { h, withArrowKeys } from "./dom.js";
import { columnTip, count, minute, number } from "./format.js";
import { columnHeading, grid, headings, rowOpener, valueCell } from "./grid.js";
import { ROW_CHANGES } from "./plots.js";
import { here, linkTo, numberParam, param } from "./route.js";
import { authorOf } from "./timeline.js";
import { badge, empty, later, links, notice, pager, searchBox, sentence } from "./widgets.js";

/** A table with more columns than this starts with those that changed. */
const NARROW = 12;
const MOST_LISTED_CELLS = 2000;
const IDENTIFYING = /(id|seq|key)$/i;

/** @returns {Params} What the address asks of the rows. */
export function rowFilter() {
  return {
    change: param("change"),
    column: param("column"),
    search: param("search"),
    offset: numberParam("offset"),
  };
}

/** @param {ChangedRows} changes */
function totalOf(changes) {
  return changes.insert + changes.update + changes.delete;
}

/**
 * @param {Child} text
 * @param {number} rows
 * @param {Params} choice
 * @param {boolean} isOn
 * @param {string} [tip]
 */
function facet(text, rows, choice, isOn, tip) {
  const attributes = { href: here(choice), "aria-current": isOn, "data-tip": tip };
  return h(
    "a",
    { ...attributes, "data-focus": `facet ${JSON.stringify(choice)}` },
    h("span", {}, text),
    h("b", {}, number(rows)),
  );
}

/**
 * @param {ChangedRows | null} changes
 * @returns {[string, number][]}
 */
export function cellCounts(changes) {
  return changes?.columns.map((own, place) => [own.name, changes.changed_cells[place] ?? 0]) ?? [];
}

/**
 * The sidebar's counts of rows and of cells.
 * @param {Promise<ChangedRows | null>} answer
 * @param {() => Promise<[string, number][]>} countCells If the answer has not.
 */
export function facets(answer, countCells) {
  const [change, column] = [param("change"), param("column")];
  /** @param {[string, number][]} all */
  const columns = (all) => {
    const changed = all.filter(([, cells]) => cells > 0);
    const items = changed.map(([name, cells]) =>
      facet(name, cells, { change: null, column: name }, column === name, name),
    );
    const total = changed.reduce((sum, [, cells]) => sum + cells, 0);
    return [
      h("h2", {}, "Changed columns", h("span", {}, count(total, "cell"))),
      items.length
        ? withArrowKeys(h("nav", { "aria-label": "Changed columns" }, items), "a")
        : h("p", { class: "muted" }, "No update changed a value."),
    ];
  };
  /** @param {ChangedRows | null} changes */
  const draw = (changes) => {
    if (!changes) return null;
    const rows = ROW_CHANGES.map(([kind, verb]) =>
      facet(
        [h("i", { class: `swatch ${kind}` }), sentence(verb).slice(0, -1)],
        changes[kind],
        { change: kind, column: null },
        change === kind,
      ),
    );
    const all = facet("All", totalOf(changes), { change: null, column: null }, !change && !column);
    return h(
      "div",
      { class: "facets" },
      h(
        "h2",
        {},
        "Rows",
        changes.column_changes.length > 0 &&
          h("span", {}, count(changes.column_changes.length, "schema change")),
      ),
      withArrowKeys(h("nav", { "aria-label": "Rows by change" }, all, rows), "a"),
      changes.update > 0 &&
        (changes.changed_cells.includes(null)
          ? later(
              countCells(),
              columns,
              undefined,
              h("p", { class: "loading" }, "Counting the changed cells…"),
            )
          : columns(cellCounts(changes))),
    );
  };
  return later(answer, draw, () => null, "");
}

/** @param {ChangedRows} changes */
function columnChanges({ column_changes: all }) {
  const items = all.map(({ change, column, old, new: now }) =>
    h(
      "li",
      {},
      badge("schema", change.replace("_", " ")),
      " ",
      change !== "column_renamed" && (column === null ? "of the table:" : h("b", {}, column)),
      " ",
      old !== null && h("del", {}, old),
      old !== null && now !== null && " → ",
      now !== null && h("ins", {}, now),
      change === "column_filled" && " in every row",
    ),
  );
  return (
    items.length > 0 &&
    h("ul", { class: "column-changes", "aria-label": "Schema changes", tabindex: 0 }, items)
  );
}

/**
 * The headings that go with `leadCells`.
 * @param {ChangedRows} changes
 */
function leadHeadings({ rows: [first] }) {
  const lead = h(
    "th",
    { class: "lead", scope: "col" },
    first.rowid === null ? "Change" : "Change, rowid",
  );
  return [lead, first.commit && headings("Commit")];
}

/**
 * What happened to a row and, among several commits, in which.
 * @param {Lake} lake
 * @param {ChangedRows} changes
 * @param {ChangedRow} row
 */
function leadCells(lake, changes, row) {
  /** @type {[string, (Cell | undefined)[]][]} */
  const versions = [];
  if (row.old) versions.push(["Old", row.old]);
  if (row.new) versions.push(["New", row.new]);
  const isUnsure = (row.commit ?? changes).is_one_sided && row.change === "insert";
  const title = row.rowid === null ? "the row" : `row ${row.rowid}`;
  const opener = rowOpener(row.rowid ?? "open", title, changes.columns, versions, row.changed);
  const commit = row.commit && lake.snapshots.findLast((own) => own.id === row.commit?.snapshot);
  const href =
    commit &&
    linkTo("changes", { snapshot: commit.id, table: param("table"), object: row.commit?.table });
  return [
    h(
      "td",
      { class: "lead" },
      badge(row.change, isUnsure ? "insert or update" : row.change),
      opener,
    ),
    commit &&
      h(
        "td",
        { class: "commit", "data-tip": [commit.message, commit.author].filter(Boolean).join("\n") },
        h("a", { href, tabindex: -1 }, h("b", {}, commit.id), " ", commit.message),
        h("small", {}, `${minute(commit.time)} · `, authorOf(commit)),
      ),
  ];
}

/**
 * @param {Lake} lake
 * @param {ChangedRows} changes
 * @param {number[]} places The columns to show.
 */
function rowGrid(lake, changes, places) {
  const side = param("values");
  /**
   * @param {ChangedRow} row
   * @param {number} place
   */
  const cell = (row, place) => {
    const column = changes.columns[place];
    const [old, now] = [column.is_added ? null : row.old, column.is_dropped ? null : row.new];
    const cells = side === "old" ? (old ?? now) : (now ?? old);
    if (!old || !now || !row.changed.includes(place))
      return cells ? valueCell(column, cells[place]) : h("td");
    const tip = [
      `Old: ${old[place]?.slice(0, 300) ?? "NULL"}`,
      `New: ${now[place]?.slice(0, 300) ?? "NULL"}`,
    ].join("\n");
    const [before, after] = changedTexts(old[place], now[place]);
    return h(
      "td",
      { class: `changed ${column.is_numeric ? "number" : ""}`, "data-tip": tip },
      side !== "new" && h("del", {}, before),
      side !== "new" && side !== "old" && h("span", { class: "arrow" }, " → "),
      side !== "old" && h("ins", {}, after),
    );
  };
  const head = places.map((place) => {
    const column = changes.columns[place];
    const tag = column.is_added ? "added" : column.is_dropped && "dropped";
    return columnHeading(column, [column.name, tag && [" ", badge("schema", tag)]]);
  });
  const lines = changes.rows.map((row) =>
    h(
      "tr",
      { class: row.change },
      leadCells(lake, changes, row),
      places.map((place) => cell(row, place)),
    ),
  );

  return grid("Changed rows", [leadHeadings(changes), head], lines);
}

/**
 * @param {Lake} lake
 * @param {ChangedRows} changes
 * @param {number[]} keys The columns that say which row it is.
 */
function cellGrid(lake, changes, keys) {
  const wanted = param("column");
  const all = changes.rows.flatMap((row) => {
    const filled = (row.new ?? row.old ?? []).flatMap((cell, place) =>
      cell == null ? [] : [place],
    );
    const places = row.change === "update" ? row.changed : filled;
    return places
      .filter((place) => !wanted || changes.columns[place].name === wanted)
      .map((place) => ({ row, place }));
  });
  const lines = all.slice(0, MOST_LISTED_CELLS).map(({ row, place }) =>
    h(
      "tr",
      {},
      leadCells(lake, changes, row),
      !row.commit && h("td", { class: "number" }, changes.snapshot),
      keys.map((key) => valueCell(changes.columns[key], (row.new ?? row.old ?? [])[key])),
      h(
        "td",
        { "data-tip": columnTip(changes.columns[place]) },
        h("b", {}, changes.columns[place].name),
      ),
      changedTexts(row.old?.[place], row.new?.[place]).map((value, side) =>
        h(
          "td",
          { "data-tip": [row.old, row.new][side]?.[place] },
          value && h(side ? "ins" : "del", {}, value),
        ),
      ),
    ),
  );

  const head = [
    leadHeadings(changes),
    !changes.rows[0].commit && headings("#Snapshot"),
    keys.map((key) => columnHeading(changes.columns[key])),
    headings("Column", "Old", "New"),
  ];
  return [
    all.length > lines.length &&
      notice(
        "info",
        `These rows have ${count(all.length, "changed cell")}, of which the first ${number(lines.length)} are listed. Rows shows all.`,
      ),
    lines.length ? grid("Changed cells", head, lines) : empty("No value changed in these rows."),
  ];
}

/**
 * @param {string} label
 * @param {string} name A parameter of the address.
 * @param {[Cell, string][]} choices Each value, and its text.
 * @param {Cell} [chosen]
 */
function toggle(label, name, choices, chosen = param(name)) {
  const link = (/** @type {Cell} */ value) => here({ [name]: value, offset: param("offset") });
  return links(
    label,
    "switch",
    choices.map(([value, text]) => ({ text, link: link(value), isOn: value === chosen })),
  );
}

/**
 * @param {Lake} lake
 * @param {Promise<ChangedRows | null>} answer
 * @param {string} nothing What to say if nothing changed.
 * @returns {Child}
 */
export function changedRows(lake, answer, nothing) {
  const asCells = param("view") === "cells";
  /** @param {ChangedRows} changes */
  const layoutOf = ({ columns, rows, by }) => {
    const all = columns.map((_, place) => place);
    const named = all.filter((place) =>
      by?.length ? by.includes(columns[place].name) : IDENTIFYING.test(columns[place].name),
    );
    const keys = named.length ? named.slice(0, by?.length || 4) : [0];
    const changed = new Set(rows.flatMap((row) => row.changed));
    const canNarrow = changed.size > 0 && rows.every((row) => row.change === "update");
    const isNarrow =
      canNarrow && (param("columns") ?? (all.length > NARROW ? "changed" : "all")) === "changed";
    return {
      keys,
      canNarrow,
      isNarrow,
      places: all.filter((place) => !isNarrow || keys.includes(place) || changed.has(place)),
    };
  };
  /** @param {ChangedRows | null} changes */
  const controls = (changes) => {
    if (!changes) return null;
    const { canNarrow, isNarrow } = layoutOf(changes);
    return [
      toggle("Layout", "view", [
        [null, "Rows"],
        ["cells", "Cells"],
      ]),
      !asCells &&
        changes.update > 0 &&
        toggle("Values", "values", [
          [null, "Both"],
          ["old", "Old"],
          ["new", "New"],
        ]),
      !asCells &&
        canNarrow &&
        toggle(
          "Columns",
          "columns",
          [
            ["all", `All ${changes.columns.length} columns`],
            ["changed", "Changed"],
          ],
          isNarrow ? "changed" : "all",
        ),
      pager(numberParam("offset") ?? 0, PAGE_ROWS, changes.matches, "row"),
    ];
  };
  /** @param {ChangedRows | null} changes */
  const body = (changes) => {
    if (!changes) return empty(nothing);
    const [total, { keys, places }] = [totalOf(changes), layoutOf(changes)];
    const isCut = lake.shows_values && (changes.kept ?? total) < total;
    const rows = () => {
      if (total === 0) return empty(changes.column_changes.length ? "No row changed." : nothing);
      if (!lake.shows_values)
        return empty(`${count(total, "row")} changed. All cell values are left out.`);
      if (!changes.rows.length)
        return empty(
          "No row matches. ",
          h("a", { href: here({ search: null, change: null, column: null }) }, "Show all"),
        );
      return asCells ? cellGrid(lake, changes, keys) : rowGrid(lake, changes, places);
    };
    return [
      changes.notes.map((note) => notice("warn", sentence(note))),
      isCut &&
        notice(
          "warn",
          `This file holds only ${number(changes.kept ?? 0)} of these ${count(total, "changed row")}, and the filters look at those alone. The counts in the sidebar are of all.`,
        ),
      columnChanges(changes),
      rows(),
    ];
  };
  const toolbar = h(
    "div",
    { class: "toolbar" },
    searchBox("search", "Search old and new values"),
    later(answer, controls, () => null, ""),
  );
  return [lake.shows_values && toolbar, later(answer, body)];
}
