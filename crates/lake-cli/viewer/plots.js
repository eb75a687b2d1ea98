// The plots of changed rows and of storage.

import { h, withArrowKeys } from "./dom.js";
import { count, number, size } from "./format.js";
import { changesTo } from "./lake.js";
import { linkTo } from "./route.js";
import { ask } from "./source.js";
import { card, empty, later } from "./widgets.js";

/** @type {[RowChange, string][]} */
export const ROW_CHANGES = [
  ["insert", "inserted"],
  ["update", "updated"],
  ["delete", "deleted"],
];
const MOST_BARS = 20;

/** @param {[string, string][]} entries Each with its class and its text. */
function legend(entries) {
  const keys = entries.map(([kind, text]) =>
    h("span", {}, h("i", { class: `swatch ${kind}` }), text),
  );
  return h("span", { class: "legend" }, keys);
}

/** @param {Record<RowChange, number>} rows */
export function volumeInWords(rows) {
  const parts = ROW_CHANGES.filter(([kind]) => rows[kind] > 0);
  return parts.map(([kind, verb]) => `${number(rows[kind])} ${verb}`).join(", ");
}

/**
 * @param {Snapshot[]} commits Newest first.
 * @param {Cell} table
 */
export function volumePlot(commits, table) {
  const shown = commits.toReversed();
  // One question for each run of neighbours, so that a filter does not read the commits between.
  /** @type {[number, number][]} */
  const ranges = [];
  for (const { id } of shown) {
    const last = ranges.at(-1);
    if (last && (table || id - last[1] < 50)) last[1] = id;
    else ranges.push([id, id]);
  }
  const answers = Promise.all(ranges.map(([from, to]) => ask("volume", { from, to, table })));
  const plot = later(answers, (all) => {
    const bars = shown.map((commit) => {
      const names = changesTo(commit, table).map((change) => change.object);
      const own = all.flat().filter((v) => v.snapshot === commit.id && names.includes(v.table));
      /** @param {RowChange} kind */
      const sum = (kind) => own.reduce((total, volume) => total + volume[kind], 0);
      const doubt = own.some((v) => v.failure)
        ? "some rows could not be read"
        : own.some((v) => v.is_one_sided) &&
          "old values have expired, so updates may count as inserts";
      return { commit, doubt, insert: sum("insert"), update: sum("update"), delete: sum("delete") };
    });
    const up = Math.max(0, ...bars.map((bar) => bar.insert + bar.update));
    const down = Math.max(0, ...bars.map((bar) => bar.delete));
    const doubts = [...new Set(bars.flatMap((bar) => bar.doubt || []))].map((doubt) => {
      const ids = bars.filter((bar) => bar.doubt === doubt).map((bar) => bar.commit.id);
      return h(
        "p",
        { class: "caption" },
        `In snapshot${ids.length > 1 ? "s" : ""} ${ids.join(", ")}, ${doubt}.`,
      );
    });
    if (up + down === 0) return doubts.length ? doubts : empty("These commits changed no rows.");
    const hasRoom = bars.length * (String(Math.max(up, down)).length + 2) <= 64;
    const every = Math.ceil((bars.length * (String(commits[0].id).length + 2)) / 56);
    const columns = bars.map((bar, index) => {
      /** @param {RowChange} kind */
      const part = (kind) =>
        bar[kind] > 0 && h("i", { class: kind, "--part": bar[kind] / (up + down) });
      /** @param {number} rows */
      const label = (rows) => hasRoom && rows > 0 && h("b", {}, number(rows));
      const words = `Snapshot ${bar.commit.id}: ${volumeInWords(bar) || "no rows changed"}`;
      return h(
        "a",
        {
          href: linkTo("changes", { snapshot: bar.commit.id, table }),
          "aria-label": words,
          "data-tip": [words, bar.commit.message].filter(Boolean).join("\n"),
        },
        h("span", { class: "up" }, label(bar.insert + bar.update), part("update"), part("insert")),
        down > 0 && h("span", { class: "down" }, part("delete"), label(bar.delete)),
        h("small", {}, (bars.length - 1 - index) % every === 0 && bar.commit.id),
      );
    });
    const attributes = { class: "volume", "--up": up / (up + down), "--down": down / (up + down) };
    const scale = `Largest: ${[up && `${number(up)} written`, down && `${number(down)} deleted`].filter(Boolean).join(", ")}`;
    return [
      withArrowKeys(h("div", attributes, columns), "a", ["ArrowLeft", "ArrowRight"]),
      h("p", { class: "caption" }, "By snapshot. ", !hasRoom && `${scale}.`),
      doubts,
    ];
  });
  return card("Changed rows", legend(ROW_CHANGES), plot);
}

/** @param {TableSummary} table */
function storageInWords({ files, bytes, delete_files, delete_bytes, inlined_rows }) {
  const data = (bytes ?? 0) - (delete_bytes ?? 0);
  return [
    files ? count(files, "file") + (files > 1 ? `, mean ${size(data / files)}` : "") : "no files",
    delete_files && `${count(delete_files, "delete file")} of ${size(delete_bytes ?? 0)}`,
    inlined_rows && `${count(inlined_rows, "row")} inlined`,
  ]
    .filter(Boolean)
    .join(" · ");
}

/** @param {TableSummary[]} all */
export function storagePlot(all) {
  const tables = all.filter((own) => !own.is_view).sort((a, b) => (b.bytes ?? 0) - (a.bytes ?? 0));
  const rows = tables.map((table) => {
    const [bytes, deletes] = [table.bytes ?? 0, table.delete_bytes ?? 0];
    /**
     * @param {string} kind
     * @param {number} part
     */
    const bar = (kind, part) =>
      part > 0 && h("i", { class: kind, "--part": part / (tables[0].bytes ?? 1) });
    return h(
      "li",
      {},
      h("a", { href: linkTo("table", { name: table.id }) }, table.id),
      h("small", { "data-tip": storageInWords(table) }, storageInWords(table)),
      h("b", {}, bytes > 0 && size(bytes)),
      h("span", { class: "track" }, bar("data", bytes - deletes), bar("delete", deletes)),
    );
  });
  const rest = rows.slice(MOST_BARS);
  return card(
    "Storage",
    legend([
      ["data", "data files"],
      ["delete", "delete files"],
    ]),
    rows.length
      ? h("ul", { class: "storage" }, rows.slice(0, MOST_BARS))
      : empty("Nothing is stored."),
    rest.length > 0 &&
      h(
        "details",
        {},
        h("summary", {}, count(rest.length, "smaller table")),
        h("ul", { class: "storage" }, rest),
      ),
  );
}
