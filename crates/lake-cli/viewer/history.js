// The page History: the timeline, and the two plots beside it.

import { h } from "./dom.js";
import { count, daysBetween } from "./format.js";
import { CLASSES, commitsOf, expiredBetween, tableChoices } from "./lake.js";
import { storagePlot, volumePlot } from "./plots.js";
import { here, numberParam, param } from "./route.js";
import { classLegend, timeline } from "./timeline.js";
import { card, chooser, empty, pager, searchBox } from "./widgets.js";

export const PAGE_COMMITS = 50;

/**
 * @param {Lake} lake
 * @param {Cell} table
 * @param {Child} [controls]
 * @returns {Child}
 */
export function historyOf(lake, table, controls) {
  const filter = { author: param("author"), kind: param("kind"), search: param("search") };
  const isWhole = !Object.values(filter).some(Boolean);
  const all = commitsOf(lake, { table, ...filter });
  const offset = numberParam("offset") ?? 0;
  const commits = all.slice(offset, offset + PAGE_COMMITS);
  const [floor, ceiling] = [
    offset + PAGE_COMMITS < all.length ? (commits.at(-1)?.id ?? 0) : -1,
    all[offset - 1]?.id ?? Infinity,
  ];
  const events = lake.events.filter(
    ({ after_snapshot: after }) => isWhole && !table && after >= floor && after < ceiling,
  );
  /** @param {Snapshot} commit Spacing is by order, so a long gap has to be said, and so has one that expiry has made. */
  const gapBelow = (commit) => {
    const earlier = all[offset + commits.indexOf(commit) + 1];
    const expired = expiredBetween(lake, earlier?.id ?? -1, commit.id);
    if (expired > 0) return `${count(expired, "snapshot")} of the lake expired`;
    const days = earlier ? daysBetween(earlier.time, commit.time) : 0;
    return days > 0 ? `${count(days, "day")} without a commit` : null;
  };
  const authors = [...new Set(lake.snapshots.flatMap((own) => own.author || []))].sort();
  /**
   * @param {string} name
   * @param {string} any
   * @param {string[]} values
   */
  const filterBy = (name, any, values) => {
    /** @type {[string, string][]} */
    const options = [["", any], ...values.map((v) => /** @type {[string, string]} */ ([v, v]))];
    return chooser(`Filter by ${name}`, options, param(name), (value) => here({ [name]: value }));
  };
  return [
    h(
      "div",
      { class: "toolbar" },
      controls,
      filterBy("author", "All authors", authors),
      filterBy("kind", "All kinds of change", CLASSES),
      searchBox("search", "Search the commits"),
      pager(offset, PAGE_COMMITS, all.length, "commit"),
    ),
    h(
      "div",
      { class: "two-columns" },
      card(
        "Commits",
        classLegend(),
        commits.length
          ? timeline(commits, table, {
              gapBelow: isWhole ? gapBelow : undefined,
              lanes: true,
              events,
            })
          : empty("No commit matches."),
      ),
      h(
        "div",
        { class: "stack" },
        volumePlot(commits, table),
        !lake.tables_error && storagePlot(lake.tables.filter((own) => !table || own.id === table)),
      ),
    ),
  ];
}

/** @param {Lake} lake */
export function historyPage(lake) {
  const table = param("table");
  const tables = chooser("Table", [["", "All tables"], ...tableChoices(lake)], table, (value) =>
    here({ table: value }),
  );
  return h(
    "div",
    { class: "page" },
    h("h1", {}, `History of ${table ?? "the lake"}`),
    historyOf(lake, table, tables),
  );
}
