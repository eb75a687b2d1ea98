// The page Overview: what the lake holds, and whether all is well.

import { fill, h } from "./dom.js";
import { count, has, number, second, size } from "./format.js";
import { columnHeading, grid, headings, valueCell } from "./grid.js";
import { lastName } from "./lake.js";
import { here, linkTo, numberParam, param } from "./route.js";
import { NotInFile, archive, ask } from "./source.js";
import { authorOf, timeline } from "./timeline.js";
import {
  badge,
  card,
  empty,
  failure,
  later,
  notice,
  pager,
  searchBox,
  sentence,
} from "./widgets.js";

/** @typedef {{tone: "good" | "warn" | "bad" | "plain", headline: string, summary: Child, details?: Child}} Status */

/** Verifying reads every file, so a larger lake waits to be asked. */
const MOST_VERIFIED_UNASKED = 1e9;
const PAGE_TABLES = 200;
let isVerifyingAsked = false;

/**
 * @param {string} name
 * @param {Cell} [text]
 */
function tableLink(name, text = null) {
  return h("a", { href: linkTo("table", { name }) }, text ?? name);
}

/** @returns {Promise<Status>} */
async function staleStatus() {
  const stale = await ask("stale");
  if (!stale.length) {
    return { tone: "good", headline: "Up to date", summary: "No table is behind its inputs" };
  }
  const items = stale.map(({ table, reasons, obstacles }) =>
    h(
      "li",
      {},
      tableLink(table),
      `: ${reasons.join("; ")}`,
      obstacles.length > 0 && h("small", {}, `It cannot be rebuilt: ${obstacles.join("; ")}`),
    ),
  );
  return {
    tone: "warn",
    headline: `${number(stale.length)} stale`,
    summary: stale.map((own) => own.table).join(", "),
    details: [h("ul", {}, items), h("p", {}, h("code", {}, "lake rebuild"), " makes them again.")],
  };
}

/** @returns {Promise<Status>} */
async function checksStatus() {
  const checks = await ask("checks");
  if (!checks.length) return { tone: "plain", headline: "None", summary: "No check is defined" };
  const failing = checks.filter((check) => check.n_fail !== 0);
  const items = [...failing, ...checks.filter((check) => check.n_fail === 0)].map((check) => {
    const { n_fail, sample, error } = check;
    const rows = sample?.rows.map((row) =>
      h(
        "tr",
        {},
        row.map((cell, place) => valueCell(sample.columns[place], cell)),
      ),
    );
    const verdict = error ? "cannot run" : n_fail ? `${count(n_fail, "failing row")}` : "passes";
    return h(
      "li",
      {},
      badge(n_fail === 0 ? "good" : "bad", verdict),
      " ",
      tableLink(check.view, check.name),
      check.label && `: ${check.label}`,
      error && h("small", {}, error),
      sample && rows?.length
        ? grid(
            check.name,
            sample.columns.map((own) => columnHeading(own)),
            rows,
          )
        : null,
      rows && (n_fail ?? 0) > rows.length && h("small", {}, `The first ${rows.length} are shown.`),
    );
  });
  return {
    tone: failing.length ? "bad" : "good",
    headline: failing.length
      ? `${number(failing.length)} of ${number(checks.length)} failing`
      : "All pass",
    summary: failing.map((check) => check.name).join(", ") || count(checks.length, "check"),
    details: h("ul", {}, items),
  };
}

/**
 * @param {Lake} lake
 * @returns {Promise<Status>}
 */
async function setsStatus(lake) {
  const sets = await ask("sets");
  if (!sets.length) return { tone: "plain", headline: "None", summary: "No versions are cited" };
  const items = sets.map((set) => {
    const members = set.members.map(({ name, table, snapshot, rows, hash }) => {
      const link =
        table &&
        snapshot <= lake.snapshot &&
        linkTo("table", { name: lastName(lake, table, snapshot), snapshot });
      return h(
        "tr",
        {},
        h("td", {}, link ? h("a", { href: link }, name) : name),
        [snapshot, number(rows)].map((value) => h("td", { class: "number" }, value)),
        h("td", { "data-tip": hash }, h("code", {}, hash.slice(0, 12))),
      );
    });
    return h(
      "li",
      {},
      h("b", {}, set.name),
      `, version ${set.version}: ${set.message}`,
      h(
        "small",
        {},
        authorOf(set),
        ` · ${second(set.time)} · citation `,
        h("code", {}, set.citation),
      ),
      grid(set.name, headings("Member", "#Snapshot", "#Rows", "Content hash"), members),
    );
  });
  return {
    tone: "plain",
    headline: count(sets.length, "set"),
    summary: sets.map((set) => `${set.name}@${set.citation.slice(0, 8)}`).join(", "),
    details: h("ul", {}, items),
  };
}

/** @returns {Promise<Status>} */
async function verificationStatus() {
  const found = await ask("verification");
  const problems = found.problems.map(({ kind, snapshot, detail }) =>
    h("li", {}, badge("bad", kind), " ", detail ?? (snapshot !== null && `snapshot ${snapshot}`)),
  );
  const unsealed = found.unsealed.map(([first, last]) =>
    h(
      "li",
      {},
      badge("warn", "unsealed"),
      ` Another program committed ${first === last ? `snapshot ${first}` : `snapshots ${first} to ${last}`}, or the chain began later.`,
    ),
  );
  const sizes = found.files_unsealed
    ? `, and the size of ${count(found.files_unsealed, "unsealed file")}`
    : "";
  const checked = `Checked the catalog and ${count(found.files_hashed, "file")}${sizes}`;
  const when = archive ? "when this file was written" : "since this page was loaded";
  return {
    tone: problems.length ? "bad" : unsealed.length ? "warn" : "good",
    headline: problems.length
      ? count(found.problem_count, "problem")
      : unsealed.length
        ? "Partly sealed"
        : "Verified",
    summary:
      unsealed.length && !problems.length ? "The chain does not cover every snapshot" : checked,
    details: [
      h("p", {}, `${checked}, up to snapshot ${found.snapshot}, ${when}.`),
      h(
        "ul",
        {},
        problems,
        unsealed,
        found.notes.map((note) => h("li", {}, sentence(note))),
      ),
      found.problem_count > problems.length &&
        h("p", {}, `The first ${problems.length} are shown; lake verify lists all.`),
      found.head && h("p", {}, "Head of the hash chain: ", h("code", {}, found.head)),
      found.head &&
        h(
          "p",
          { class: "muted" },
          "Whoever can write the catalog can recompute the chain. Keep the head elsewhere, for lake verify --head.",
        ),
    ],
  };
}

/**
 * @param {string} title
 * @param {Status} status
 * @param {HTMLElement} panel Where its details go while it is open.
 */
function tile(title, { tone, headline, summary, details }, panel) {
  const isOpen = param("open") === title.toLowerCase();
  if (isOpen && details) fill(panel, card(title, null, h("div", { class: "findings" }, details)));
  const content = [h("span", {}, title), h("strong", {}, headline), h("small", {}, summary)];
  if (!details) return h("div", { class: `tile ${tone}` }, content);
  const href = here({ open: !isOpen && title.toLowerCase() });
  return h(
    "a",
    { class: `tile ${tone}`, href, "aria-expanded": isOpen, "data-focus": title },
    content,
  );
}

/**
 * @param {Lake} lake
 * @param {number} bytes
 */
function statusTiles(lake, bytes) {
  const panel = h("div", { class: "later" });
  /**
   * @param {string} title
   * @param {Promise<Status>} status
   */
  const pending = (title, status) =>
    later(
      status,
      (status) => tile(title, status, panel),
      (error) =>
        error instanceof NotInFile
          ? tile(
              title,
              { tone: "plain", headline: "Not verified", summary: "The file was written without" },
              panel,
            )
          : tile(
              title,
              {
                tone: "bad",
                headline: "Error",
                summary: "It could not be checked",
                details: failure(error),
              },
              panel,
            ),
      tile(title, { tone: "plain", headline: "Checking…", summary: "\u00a0" }, panel),
    );
  const verify = () => {
    isVerifyingAsked = true;
    dispatchEvent(new Event("hashchange"));
  };
  const button = h(
    "button",
    { type: "button", "data-focus": "Verification", onclick: verify },
    `Verify ${size(bytes)} now`,
  );
  return [
    h(
      "div",
      { class: "tiles" },
      pending("Derived tables", staleStatus()),
      pending("Checks", checksStatus()),
      pending("Sets", setsStatus(lake)),
      archive || isVerifyingAsked || bytes <= MOST_VERIFIED_UNASKED
        ? pending("Verification", verificationStatus())
        : tile("Verification", { tone: "plain", headline: "Not verified", summary: button }, panel),
    ),
    panel,
  ];
}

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
      table.version !== null && linkTo("changes", { snapshot: table.version, table: table.id });
    return [
      shown[index - 1]?.schema !== table.schema &&
        h("tr", { class: "group" }, h("th", { colspan: 6, scope: "rowgroup" }, table.schema)),
      h(
        "tr",
        {},
        h("td", {}, tableLink(table.id, table.name), " ", flags),
        h("td", { class: "wraps" }, table.label),
        [table.rows, table.columns].map((value) =>
          h("td", { class: "number" }, value !== null && number(value)),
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
  /** @param {(table: TableSummary) => number | null} get */
  const total = (get) => lake.tables.reduce((sum, table) => sum + (get(table) ?? 0), 0);
  const [views, bytes] = [total((table) => Number(table.is_view)), total((table) => table.bytes)];
  const facts = [
    count(lake.tables.length - views, "table"),
    views && count(views, "view"),
    count(
      total((table) => table.rows),
      "row",
    ),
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
      ? notice("info", "All cell values are left out, and so are the literals in SQL.")
      : archive &&
          cut > 0 &&
          notice(
            "info",
            `This file holds at most ${count(archive.cap, "row")} of each table in each commit. That cuts ${count(cut, "change")} short; the counts are of all rows.`,
          ),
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
