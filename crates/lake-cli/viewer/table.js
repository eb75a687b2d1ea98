// The page Table: its rows and columns at any snapshot, its history and its recipe.

import { PAGE_ROWS, archive } from "./archive.js";
import { h } from "./dom.js";
import { count, number, size } from "./format.js";
import { columnHeading, grid, headings, rowOpener, valueCell } from "./grid.js";
import { historyOf } from "./history.js";
import { commitsOf, lastName, previousOf, tableChoices } from "./lake.js";
import { here, linkTo, numberParam, param } from "./route.js";
import { ask } from "./source.js";
import {
  badge,
  card,
  chooser,
  empty,
  later,
  links,
  notice,
  pager,
  searchBox,
  snapshotBox,
  stepBlock,
} from "./widgets.js";

/** @typedef {{table: string, to: number}} Version */

/**
 * @param {Lake} lake
 * @param {Version} version
 * @returns {Child}
 */
function rowsTab(lake, version) {
  if (!lake.shows_values) return notice("info", "All cell values are left out.");
  const [offset, search] = [numberParam("offset") ?? 0, param("search")];
  const [column, descending] = [param("sort"), param("descending") !== null];
  const answer = ask("rows", { ...version, offset, search, column, descending });
  /** @param {Column} own */
  const heading = (own) => {
    const isSorted = own.name === column;
    const href = here({
      sort: !(isSorted && descending) && own.name,
      descending: isSorted && !descending,
    });
    const arrow = isSorted && (descending ? " ↓" : " ↑");
    const cell = columnHeading(
      own,
      h("a", { href, "data-focus": `sort ${own.name}` }, own.name, arrow),
    );
    if (isSorted) cell.ariaSort = descending ? "descending" : "ascending";
    return cell;
  };
  const body = later(answer, ({ columns, rows }) => {
    const lines = rows.map((row, index) => {
      const place = number(offset + index + 1);
      const opener = rowOpener(place, `row ${place}`, columns, [["Value", row]]);
      return h(
        "tr",
        {},
        h("td", { class: "lead" }, opener),
        row.map((cell, place) => valueCell(columns[place], cell)),
      );
    });
    return [
      grid("Rows", [h("th", { class: "lead", scope: "col" }, "Row"), columns.map(heading)], lines),
      rows.length === 0 && empty(search ? "No row matches." : "There are no rows."),
    ];
  });
  const pages = later(
    answer,
    ({ matches }) => pager(offset, PAGE_ROWS, matches, "row"),
    () => null,
    "",
  );
  return [
    !archive && h("div", { class: "toolbar" }, searchBox("search", "Search the cells"), pages),
    body,
  ];
}

/**
 * @param {Version} version
 * @param {boolean} isCurrent
 */
function columnsTab(version, isCurrent) {
  return later(ask("table", version), ({ columns, partitioned_by, sorted_by }) => {
    const rows = columns.map((column, index) =>
      h(
        "tr",
        {},
        h("td", { class: "number muted" }, index + 1),
        h("td", {}, h("b", {}, column.name)),
        h("td", { class: "wraps" }, column.label),
        h(
          "td",
          { "data-tip": column.type },
          h("code", {}, column.type),
          !column.nullable && [" ", badge("plain", "NOT NULL")],
        ),
        h("td", { "data-tip": column.default }, column.default && h("code", {}, column.default)),
        h(
          "td",
          {},
          isCurrent &&
            h(
              "a",
              {
                href: linkTo("lineage", { table: version.table, column: column.name }),
                "aria-label": `Lineage of ${column.name}`,
              },
              "Trace",
            ),
        ),
      ),
    );
    const layout = Object.entries({ Partitioned: partitioned_by, Sorted: sorted_by });
    return [
      layout.map(
        ([how, keys]) =>
          keys.length > 0 && h("p", {}, `${how} by `, h("code", {}, keys.join(", "))),
      ),
      grid("Columns", headings("#", "Column", "Label", "Type", "Default", "Lineage"), rows),
    ];
  });
}

/**
 * @param {Version} version
 * @param {boolean} isCurrent
 */
function recipeTab(version, isCurrent) {
  const stale = later(
    isCurrent ? ask("stale") : Promise.resolve([]),
    (all) =>
      all
        .filter((own) => own.table === version.table)
        .map((own) => notice("warn", `It is stale: ${own.reasons.join("; ")}.`)),
    () => null,
    "",
  );
  const recipe = later(
    ask("recipe", version),
    ({ view_sql, steps: [first, ...rest], left_out, macros }) => {
      const block = (/** @type {string} */ sql) =>
        h("div", { class: "step" }, h("pre", { tabindex: 0 }, sql));
      const omitted =
        left_out > 0 &&
        h(
          "span",
          { class: "muted" },
          `The latest ${rest.length} of ${number(rest.length + left_out)}`,
        );
      return [
        view_sql
          ? card("The view's query", null, block(view_sql))
          : first
            ? card("How it was made", null, stepBlock(first))
            : empty("Nothing is on record of how this table was made."),
        rest.length > 0 && card("Changed in place since", omitted, rest.map(stepBlock)),
        macros.length > 0 &&
          card(
            "Macros that this calls",
            h("span", { class: "muted" }, `As of snapshot ${version.to}`),
            macros.map(block),
          ),
      ];
    },
  );
  return [stale, recipe];
}

/**
 * A name may have meant another table then, or none.
 * @param {Lake} lake
 * @param {Version} version
 */
function pastNotice(lake, version) {
  /** @param {Definition} definition */
  const fate = ({ table: then }) => {
    const now = lastName(lake, then, version.to);
    const link = (/** @type {string} */ text) =>
      h("a", { href: here({ name: now, snapshot: null, sort: null }) }, text);
    return [
      then !== version.table && `It was called ${then} then. `,
      !lake.tables.some((own) => own.id === now)
        ? "It has been dropped since."
        : now === version.table
          ? link("Show the latest")
          : ["It is now called ", link(now), "."],
    ];
  };
  const rest = later(ask("table", version), fate, () => null, "");
  return h("div", { class: "notice warn", role: "note" }, `As of snapshot ${version.to}. `, rest);
}

/** @param {Lake} lake */
export function tablePage(lake) {
  const name = param("name") ?? lake.tables[0]?.id;
  if (!name)
    return h("div", { class: "page" }, h("h1", {}, "Tables"), empty("The lake has no tables yet."));
  const [summary, commits] = [
    lake.tables.find((own) => own.id === name),
    commitsOf(lake, { table: name }),
  ];
  // One that was dropped opens as it last was.
  const last =
    summary || !commits.length ? lake.snapshot : (previousOf(lake, commits[0].id) ?? lake.snapshot);
  const at = numberParam("snapshot") ?? last;
  const version = { table: name, to: at };
  const isCurrent = at === lake.snapshot;
  const tab = param("tab") ?? (archive || !lake.shows_values ? "columns" : "rows");
  const tabs = ["Rows", "Columns", "History", "Recipe"].map((text) => ({
    text,
    link: linkTo("table", { name, snapshot: param("snapshot"), tab: text.toLowerCase() }),
    isOn: tab === text.toLowerCase(),
  }));
  const facts =
    summary?.rows != null && isCurrent
      ? [
          count(summary.rows ?? 0, "row"),
          count(summary.columns ?? 0, "column"),
          summary.bytes ? size(summary.bytes) : null,
        ]
      : [summary?.is_view && "view"];
  const content = () => {
    if (tab === "history") return historyOf(lake, name);
    if (!lake.snapshots.some((own) => own.id === at)) {
      return notice(
        "warn",
        at > lake.snapshot
          ? `The last snapshot here is ${lake.snapshot}.`
          : `Snapshot ${at} has expired.`,
      );
    }
    return [
      !isCurrent && pastNotice(lake, version),
      tab === "columns"
        ? columnsTab(version, isCurrent)
        : tab === "recipe"
          ? recipeTab(version, isCurrent)
          : rowsTab(lake, version),
    ];
  };
  return h(
    "div",
    { class: `page ${tab === "history" || tab === "recipe" ? "" : "full"}` },
    h(
      "div",
      { class: "toolbar" },
      h(
        "h1",
        {},
        name,
        h("small", {}, [isCurrent && summary?.label, ...facts].filter(Boolean).join(" · ")),
      ),
      chooser("Table", tableChoices(lake), name, (value) =>
        linkTo("table", { name: value, tab: param("tab") }),
      ),
      !archive &&
        tab !== "history" &&
        snapshotBox("At snapshot", commits, at, (id) => here({ snapshot: id, sort: null })),
      h("a", { class: "button", href: linkTo("changes", { table: name }) }, "Changes"),
      summary && h("a", { class: "button", href: linkTo("lineage", { table: name }) }, "Lineage"),
    ),
    links("Parts of the table", "tabs", tabs),
    content(),
  );
}
