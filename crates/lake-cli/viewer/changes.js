// The page Changes: what one commit did, what all did to one table, or how two versions of a table differ.

import { archive } from "./archive.js";
import { changedRows, facets, rowFilter } from "./changed-rows.js";
import { commitView } from "./commit.js";
import { h, withArrowKeys } from "./dom.js";
import { merged } from "./feed.js";
import { count, minute } from "./format.js";
import { PAGE_COMMITS } from "./history.js";
import {
  changesTo,
  classOf,
  commitsOf,
  expiredBetween,
  inWords,
  lastName,
  tableChoices,
} from "./lake.js";
import { here, linkTo, numberParam, param } from "./route.js";
import { ask } from "./source.js";
import { authorOf, mark, messageOf } from "./timeline.js";
import { chooser, empty, later, notice, pager, searchBox, snapshotBox } from "./widgets.js";

/**
 * @param {Lake} lake
 * @param {Snapshot[]} commits
 * @param {number | undefined} chosen
 * @param {Child} counts
 */
function sidebar(lake, commits, chosen, counts) {
  const [table, find] = [param("table"), param("find")];
  const place = Math.max(
    0,
    commits.findIndex((own) => own.id === chosen),
  );
  const first = numberParam("list") ?? place - (place % PAGE_COMMITS);
  const items = commits.slice(first, first + PAGE_COMMITS).map((own) =>
    h(
      "a",
      {
        href: linkTo("changes", { snapshot: own.id, table, find }),
        "aria-current": own.id === chosen,
        "data-focus": `commit ${own.id}`,
        "data-tip": [own.message, inWords(changesTo(own, table))].filter(Boolean).join("\n"),
      },
      mark(classOf(changesTo(own, table))),
      h("span", {}, h("b", {}, own.id), " ", messageOf(own)),
      h("small", {}, `${minute(own.time)} · `, authorOf(own)),
    ),
  );
  const turn = (/** @type {number} */ to) =>
    here({ list: to, snapshot: chosen, offset: param("offset") });
  const list = h(
    "nav",
    { class: "commits", "aria-label": "Snapshots", "data-scroll": "commits" },
    table &&
      h(
        "a",
        {
          class: "all",
          href: linkTo("changes", { table, find }),
          "aria-current": chosen === undefined,
          "data-focus": "all commits",
        },
        "All commits",
      ),
    items.length ? items : empty("No commit matches."),
  );
  return h(
    "aside",
    {},
    chooser("Table", [["", "All tables"], ...tableChoices(lake)], table, (value) =>
      linkTo("changes", { table: value }),
    ),
    searchBox("find", "Search the commits"),
    withArrowKeys(list, "a"),
    commits.length > PAGE_COMMITS && pager(first, PAGE_COMMITS, commits.length, "commit", turn),
    counts,
  );
}

/**
 * @param {Lake} lake
 * @param {string} table
 * @param {number} commits
 * @returns {[Child, Child]} The main part, and the counts for the sidebar.
 */
function feedView(lake, table, commits) {
  const answer = ask("feed", { table, ...rowFilter() }).then(merged);
  const expired = expiredBetween(lake, -1, lake.snapshot);
  const main = [
    h(
      "div",
      { class: "toolbar" },
      h(
        "h1",
        {},
        table,
        h("small", {}, `the changed rows of ${count(commits, "commit")}, newest first`),
      ),
      !archive &&
        h("a", { class: "button", href: linkTo("compare", { table }) }, "Compare versions"),
      h("a", { class: "button", href: linkTo("table", { name: table }) }, "Open the table"),
    ),
    expired > 0 &&
      notice(
        "info",
        `${count(expired, "snapshot")} of the lake expired, and what was changed in them is not here.`,
      ),
    changedRows(lake, answer, "No row has changed."),
  ];
  return [main, facets(answer, () => ask("feed-cells", { table }).then((feed) => feed.cells))];
}

/** @param {Lake} lake */
export function changesPage(lake) {
  const table = param("table");
  const commits = commitsOf(lake, { table, search: param("find") });
  const id = numberParam("snapshot") ?? (table ? undefined : (commits[0]?.id ?? lake.snapshot));
  const commit = lake.snapshots.find((own) => own.id === id);
  const missing =
    (id ?? 0) > lake.snapshot
      ? `The last snapshot here is ${lake.snapshot}.`
      : `Snapshot ${id} has expired.`;
  const [main, counts] = commit
    ? commitView(lake, commit)
    : table && id === undefined
      ? feedView(lake, table, commitsOf(lake, { table }).length)
      : [empty(missing), null];
  return h(
    "div",
    { class: "split" },
    sidebar(lake, commits, id, counts),
    h("div", { class: "page full" }, main),
  );
}

/**
 * The columns that pair the rows, and the means to choose others.
 * @param {string[]} key
 * @param {boolean} isGuessed
 * @param {Column[]} columns
 */
function keyEditor(key, isGuessed, columns) {
  const withKey = (/** @type {string[]} */ names) =>
    here({ by: JSON.stringify(names), column: null });
  const chips = key.map((name) =>
    h(
      "a",
      {
        class: "chip",
        href: withKey(key.filter((own) => own !== name)),
        "aria-label": `Take ${name} out of the key`,
      },
      name,
      " ×",
    ),
  );
  /** @type {[string, string][]} */
  const options = columns
    .filter((own) => !key.includes(own.name))
    .map((own) => [own.name, own.name]);
  return [
    h("span", { class: "muted" }, key.length ? (isGuessed ? "Guessed key" : "Key") : "No key"),
    archive
      ? h("b", {}, key.join(", "))
      : [
          chips,
          chooser("Add a column to the key", [["", "Add a column…"], ...options], "", (name) =>
            withKey([...key, name]),
          ),
          !isGuessed && h("a", { href: here({ by: "guess", column: null }) }, "Guess"),
        ],
  ];
}

/** @returns {string[]} */
function givenKey() {
  try {
    return [JSON.parse(param("by") ?? "[]")].flat().map(String);
  } catch {
    return [];
  }
}

/** @param {Lake} lake */
export function comparePage(lake) {
  const table = param("table") ?? "";
  const commits = commitsOf(lake, { table });
  const to = numberParam("to") ?? lake.snapshot;
  const from =
    numberParam("from") ?? commits.find((own) => own.id < (commits[0]?.id ?? to))?.id ?? to;

  const answer = ask("diff", { table, from, to, by: param("by"), ...rowFilter() });
  // After an error too, since a key that repeats is mended here.
  const key = later(
    answer,
    ({ by, is_guessed, columns }) =>
      keyEditor(
        by ?? [],
        is_guessed ?? false,
        columns.filter((own) => !own.is_added && !own.is_dropped),
      ),
    () =>
      !archive &&
      later(
        ask("table", { table, to: Math.max(from, to) }),
        ({ columns }) => keyEditor(givenKey(), false, columns),
        () => null,
        "",
      ),
    "",
  );
  const main = [
    h("h1", {}, table, h("small", {}, `snapshot ${from} compared with snapshot ${to}`)),
    h(
      "div",
      { class: "toolbar" },
      !archive && [
        snapshotBox("From", commits, from, (id) => here({ from: id, to, column: null })),
        snapshotBox("To", commits, to, (id) => here({ from, to: id, column: null })),
      ],
      key,
    ),
    later(
      answer,
      ({ is_same_table }) => {
        const [was, is] = [from, to].map((snapshot) => lastName(lake, table, snapshot));
        return (
          !is_same_table &&
          was !== is &&
          notice(
            "info",
            `This follows the name. At snapshot ${from}, ${table} was the table whose last name is ${was}.`,
          )
        );
      },
      () => null,
      "",
    ),
    changedRows(lake, answer, "The two versions do not differ."),
  ];
  const side = sidebar(
    lake,
    commitsOf(lake, { table, search: param("find") }),
    to,
    facets(answer, async () => []),
  );
  return h("div", { class: "split" }, side, h("div", { class: "page full" }, main));
}
