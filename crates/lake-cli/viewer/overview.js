// The page Overview: what the lake holds, and whether all is well.

import { archive } from "./archive.js";
import { h } from "./dom.js";
import { count, has, number, second, size } from "./format.js";
import { grid, headings } from "./grid.js";
import { linkTo, numberParam, param } from "./route.js";
import { ask } from "./source.js";
import { statusTiles, tableLink } from "./status.js";
import { timeline } from "./timeline.js";
import { badge, card, empty, notice, pager, searchBox } from "./widgets.js";

const PAGE_TABLES = 200;

/** @param {Lake} lake */
function tableList(lake) {
  const [search, offset] = [param("search") ?? "", numberParam("offset") ?? 0];
  // Schemas in the order of their first use, which is usually that of the layers.
  const firstUse = new Map(lake.schemas.map((schema) => [schema, Infinity]));
  const schemaOf = new Map(lake.tables.map((table) => [table.id, table.schema]));
  for (const { id, changes } of lake.snapshots.toReversed()) {
    changes.forEach(
      ({ table }) => schemaOf.has(table ?? "") && firstUse.set(schemaOf.get(table ?? "") ?? "", id),
    );
  }
  const rank = (/** @type {TableSummary} */ table) =>
    Math.min(firstUse.get(table.schema) ?? 0, lake.snapshot + 1);
  const all = lake.tables
    .filter((table) => has(table.id, search) || has(table.label, search))
    .sort((a, b) => rank(a) - rank(b));
  const stale = ask("stale").catch(() => []);
  const rows = all.slice(offset, offset + PAGE_TABLES).map((table, index, shown) => {
    const flags = h("span", {}, table.is_view && badge("plain", "view"));
    void stale.then(
      (all) => all.some((own) => own.table === table.id) && flags.append(badge("warn", "stale")),
    );
    const link =
      table.version != null && linkTo("changes", { snapshot: table.version, table: table.id });
    return [
      shown[index - 1]?.schema !== table.schema &&
        h("tr", { class: "group" }, h("th", { colspan: 6, scope: "rowgroup" }, table.schema)),
      h(
        "tr",
        {},
        h("td", {}, tableLink(table.id, table.name), " ", flags),
        h("td", { class: "wraps" }, table.label),
        [table.rows, table.columns].map((value) =>
          h("td", { class: "number" }, value != null && number(value)),
        ),
        h(
          "td",
          { class: "number" },
          table.bytes
            ? size(table.bytes)
            : table.inlined_rows
              ? h("span", { class: "muted" }, "inlined")
              : null,
        ),
        h(
          "td",
          { class: "number" },
          link && h("a", { href: link, "aria-label": `Snapshot ${table.version}` }, table.version),
        ),
      ),
    ];
  });
  const unused = lake.schemas.filter(
    (name) => name !== "main" && !lake.tables.some((table) => table.schema === name),
  );
  return card(
    "Tables",
    [
      (all.length > PAGE_TABLES || offset > 0) && pager(offset, PAGE_TABLES, all.length, "table"),
      searchBox("search", "Search names and labels"),
    ],
    rows.length
      ? grid("Tables", headings("Name", "Label", "#Rows", "#Columns", "#Size", "#Changed in"), rows)
      : empty(search ? "No table matches." : "The lake has no tables yet."),
    unused.length > 0 && h("p", { class: "caption" }, `Empty schemas: ${unused.join(", ")}`),
  );
}

/** @param {Lake} lake */
function about(lake) {
  const facts = [
    ["Catalog", `${lake.catalog} (${lake.catalog_type})`],
    ["Data", lake.data_path + (lake.encrypted ? " (encrypted)" : "")],
    ["Format", `DuckLake ${lake.format_version}`],
    ...(archive
      ? [["This file", `Written ${second(archive.written)} by ${archive.written_by}`]]
      : []),
  ];
  return card(
    "About",
    null,
    h(
      "dl",
      {},
      facts.map(([term, text]) => [h("dt", {}, term), h("dd", {}, text)]),
    ),
  );
}

/** @param {Lake} lake */
export function overviewPage(lake) {
  /** @param {(table: TableSummary) => number | null | undefined} get */
  const total = (get) => lake.tables.reduce((sum, table) => sum + (get(table) ?? 0), 0);
  const [views, bytes] = [total((table) => Number(table.is_view)), total((table) => table.bytes)];
  const facts = [
    count(lake.tables.length - views, "table"),
    views && count(views, "view"),
    !lake.tables_error &&
      count(
        total((table) => table.rows),
        "row",
      ),
    !lake.tables_error &&
      `${size(bytes)} in ${count(
        total((table) => table.files),
        "file",
      )}`,
    count(lake.snapshots.length, "snapshot"),
  ];
  const cut = archive?.changes.filter((own) => own.matches > own.rows.length).length ?? 0;
  return h(
    "div",
    { class: "page" },
    h("h1", {}, lake.name, h("small", {}, facts.filter(Boolean).join(" · "))),
    !lake.is_latest &&
      notice(
        "warn",
        `This is the lake as of snapshot ${lake.snapshot}, which is not its latest. Sets and verification are those of the whole lake.`,
      ),
    !lake.shows_values
      ? notice(
          "info",
          "All cell values are left out, and so are the literals in SQL. Names, labels and messages are not.",
        )
      : archive &&
          cut > 0 &&
          notice(
            "info",
            `This file holds at most ${count(archive.cap, "row")} of each table in each commit. That cuts ${count(cut, "change")} short; the counts are of all rows.`,
          ),
    lake.tables_error &&
      notice("bad", `The tables could not be counted: ${lake.tables_error.error}`),
    statusTiles(lake, bytes),
    h(
      "div",
      { class: "two-columns even" },
      tableList(lake),
      h(
        "div",
        { class: "stack" },
        card(
          "Latest commits",
          h("a", { href: linkTo("history") }, "All history"),
          timeline(lake.snapshots.slice(-6).reverse(), null),
        ),
        about(lake),
      ),
    ),
  );
}
