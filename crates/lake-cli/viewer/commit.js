// One commit: who made it and why, its statements, and what it did to each table, view and macro.

import { archive } from "./archive.js";
import { cellCounts, changedRows, facets, rowFilter } from "./changed-rows.js";
import { h } from "./dom.js";
import { count, second } from "./format.js";
import { changesTo, classOf, inWords, previousOf, tookAPlace } from "./lake.js";
import { linkTo, param } from "./route.js";
import { ask } from "./source.js";
import { authorOf, mark, messageOf } from "./timeline.js";
import { card, empty, later, links, notice, stepBlock } from "./widgets.js";

const MOST_STATEMENTS = 200;

/** @param {Answers["commit"]} details */
function statements({ extra_info, steps }) {
  const parts = [
    steps.length && count(steps.length, "statement"),
    extra_info && "extra info",
  ].filter(Boolean);
  const extra =
    extra_info &&
    h(
      "div",
      { class: "step" },
      h("p", {}, h("b", {}, "Extra info")),
      h("pre", { tabindex: 0 }, extra_info),
    );
  const rest = steps.length > MOST_STATEMENTS && empty(`The first ${MOST_STATEMENTS} are shown.`);
  const all = h(
    "div",
    { class: "card" },
    steps.slice(0, MOST_STATEMENTS).map(stepBlock),
    rest,
    extra,
  );
  return parts.length > 0 && h("details", {}, h("summary", {}, `Show ${parts.join(" and ")}`), all);
}

/** @param {Answers["commit"]["definitions"][number]} definition */
function redefinition({ name, is_view, old, new: now }) {
  /**
   * @param {string} title
   * @param {string} tone
   * @param {Cell} sql
   */
  const version = (title, tone, sql) =>
    sql !== null &&
    h("div", { class: tone }, h("small", {}, title), h("pre", { tabindex: 0 }, sql));
  const both = h(
    "div",
    { class: "step" },
    version("Before", "delete", old),
    version("After", "insert", now),
  );
  return h(
    "div",
    { class: "redefinition" },
    card(`${is_view ? "View" : "Macro"} ${name}`, null, both),
  );
}

/**
 * What it did other than to the rows and columns of tables.
 * @param {Answers["commit"]} details
 * @param {number | null} previous
 * @param {boolean} isAll Whether there is nothing else to show.
 */
function sideEffects({ dropped, definitions }, previous, isAll) {
  const drops = dropped.map(({ table, rows }) =>
    notice(
      "warn",
      `${table} was dropped`,
      rows !== null && `, with its ${count(rows, "row")}`,
      ". ",
      !archive &&
        h(
          "a",
          { href: linkTo("table", { name: table, snapshot: previous }) },
          "See it as it last was",
        ),
    ),
  );
  const cards = definitions.map(redefinition);
  const folded = h(
    "details",
    { class: "also" },
    h("summary", {}, `Show ${count(cards.length, "definition")}`),
    h("div", { class: "stack" }, isAll ? null : cards),
  );
  return [
    drops,
    isAll ? cards : cards.length > 0 && folded,
    isAll && !drops.length && !cards.length && empty("This commit changed no rows."),
  ];
}

/**
 * @param {Lake} lake
 * @param {Snapshot} commit
 * @returns {[Child, Child]} The main part, and the counts for the sidebar.
 */
export function commitView(lake, commit) {
  const [table, previous] = [param("table"), previousOf(lake, commit.id)];
  const hasRows = (/** @type {SnapshotChange} */ c) =>
    c.table && !/view|^dropped/.test(c.action) && c.class !== "maintenance";
  // A correction comes before the rebuilds that follow from it.
  const own = commit.changes
    .filter(hasRows)
    .sort((a, b) => Number(b.class === "data change") - Number(a.class === "data change"));
  const others = commit.changes.filter((change) => !hasRows(change));
  const chosen =
    own.find((change) => change.object === (param("object") ?? table)) ??
    changesTo(commit, table).find((change) => table && hasRows(change)) ??
    own[0];

  const details = ask("commit", { to: commit.id });
  const byline = h(
    "span",
    {},
    h("b", {}, authorOf(commit)),
    ` · ${second(commit.time)} · snapshot ${commit.id}`,
  );
  const head = [
    h("h1", { class: "message" }, messageOf(commit)),
    h(
      "div",
      { class: "byline" },
      byline,
      later(details, statements, () => null, ""),
    ),
    lake.events
      .filter((event) => event.amended_snapshot === commit.id)
      .map((event) =>
        notice("warn", event.detail, " · ", authorOf(event), ` · ${second(event.time)}`),
      ),
    others.length > 0 &&
      h("p", { class: "muted also" }, own.length ? "It also " : "It ", inWords(others), "."),
    later(details, (details) => sideEffects(details, previous, !chosen), undefined, ""),
  ];
  if (!chosen) return [head, null];

  const name = chosen.object;
  const tabs = [...new Set(own.map((change) => change.object))].map((object) => ({
    text: [mark(classOf(own.filter((change) => change.object === object))), object],
    link: linkTo("changes", { snapshot: commit.id, table, find: param("find"), object }),
    isOn: object === name,
  }));
  const question = { to: commit.id, table: name };
  const answer = ask("changes", { ...question, ...rowFilter() });
  const actions = own.filter((change) => change.object === name);
  const comparison = (/** @type {string} */ text) =>
    previous !== null &&
    h("a", { href: linkTo("compare", { table: name, from: previous, to: commit.id }) }, text);
  const opening = linkTo("table", archive ? { name: chosen.table } : { name, snapshot: commit.id });
  const main = [
    head,
    h(
      "div",
      { class: "tab-row" },
      links("Tables of this commit", "tabs", tabs),
      !archive &&
        !actions.some((change) => change.action === "created") &&
        comparison("Compare versions"),
      h("a", { href: opening }, "Open the table"),
    ),
    actions.map((change) => {
      const renamed = change.old_name && `It was renamed from ${change.old_name}`;
      if (!tookAPlace(change, commit)) return renamed && notice("info", `${renamed}.`);
      const how = renamed
        ? `${renamed}, and so took the place of another table. `
        : "The table was replaced, so all its rows are new. ";
      return notice("info", how, comparison("See which cells differ from the version before"));
    }),
    changedRows(
      lake,
      answer,
      actions.some((change) => change.old_name)
        ? "Its own rows and columns stayed as they were."
        : "No row or column changed.",
    ),
  ];
  return [main, facets(answer, () => ask("cells", question).then(cellCounts))];
}
