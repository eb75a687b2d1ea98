// The page Changes: what one commit did, or how two versions of a table differ.

import { changedRows, facets, rowFilter } from "./changed-rows.js";
import { h, withArrowKeys } from "./dom.js";
import { count, minute, second } from "./format.js";
import { PAGE_COMMITS } from "./history.js";
import {
  changesTo,
  classOf,
  commitsOf,
  inWords,
  nameAt,
  previousOf,
  tableChoices,
} from "./lake.js";
import { here, linkTo, numberParam, param } from "./route.js";
import { archive, ask } from "./source.js";
import { authorOf, mark, messageOf } from "./timeline.js";
import {
  badge,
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
  const start = Math.min(
    commits.length,
    (find ? null : numberParam("list")) ?? place - (place % PAGE_COMMITS),
  );
  const first = find ? Math.min(numberParam("found") ?? 0, Math.max(0, commits.length - 1)) : start;
  const items = commits.slice(first, first + PAGE_COMMITS).map((own) =>
    h(
      "a",
      {
        href: linkTo("changes", { snapshot: own.id, table, find, found: find && param("found") }),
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
    here({ [find ? "found" : "list"]: to, snapshot: chosen, offset: param("offset") });
  const list = h(
    "nav",
    { class: "commits", "aria-label": "Snapshots", "data-scroll": "commits" },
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
 * @param {Snapshot} commit
 */
function commitHead(lake, commit) {
  const amendments = lake.events.filter((event) => event.amended_snapshot === commit.id);
  const details = later(
    ask("commit", { to: commit.id }),
    ({ extra_info, steps }) => {
      const parts = [
        steps.length && count(steps.length, "statement"),
        extra_info && "extra info",
      ].filter(Boolean);
      return (
        parts.length > 0 &&
        h(
          "details",
          {},
          h("summary", {}, `Show ${parts.join(" and ")}`),
          h(
            "div",
            { class: "card" },
            steps.slice(0, 200).map(stepBlock),
            steps.length > 200 && empty("The first 200 are shown."),
            extra_info &&
              h(
                "div",
                { class: "step" },
                h("p", {}, h("b", {}, "Extra info")),
                h("pre", { tabindex: 0 }, extra_info),
              ),
          ),
        )
      );
    },
    undefined,
    "",
  );
  return [
    h("h1", { class: "message" }, messageOf(commit)),
    h(
      "div",
      { class: "byline" },
      h(
        "span",
        {},
        h("b", {}, authorOf(commit)),
        ` · ${second(commit.time)} · snapshot ${commit.id}`,
      ),
      details,
    ),
    amendments.map((event) =>
      notice(
        "warn",
        badge("warn", "amended"),
        " ",
        event.detail,
        " · ",
        authorOf(event),
        ` · ${second(event.time)}`,
      ),
    ),
  ];
}

/**
 * @param {Lake} lake
 * @param {Snapshot} commit
 * @returns {[Child, Child]} The main part, and the counts for the sidebar.
 */
function commitView(lake, commit) {
  const lane = param("table");
  const hasRows = (/** @type {SnapshotChange} */ c) =>
    c.table && !/view|^dropped/.test(c.action) && c.class !== "maintenance";
  // A correction comes before the rebuilds that follow from it.
  const own = commit.changes
    .filter(hasRows)
    .sort((a, b) => Number(b.class === "data change") - Number(a.class === "data change"));
  const others = commit.changes.filter((change) => !hasRows(change));
  const names = [...new Set(own.map((change) => change.object))];
  const chosen =
    own.find((change) => change.object === param("object")) ??
    own.find((change) => change.table === lane) ??
    own[0];
  const previous = previousOf(lake, commit.id);
  const dropped = others.filter(
    (change) => change.action === "dropped" && previous !== null && !archive,
  );
  const head = [
    commitHead(lake, commit),
    others.length > 0 &&
      h(
        "p",
        { class: "muted also" },
        own.length ? "It also " : "It ",
        inWords(others),
        ".",
        dropped.map((change) => [
          " ",
          h(
            "a",
            { href: linkTo("table", { name: change.table, snapshot: previous }) },
            `See ${change.object} as it last was.`,
          ),
        ]),
      ),
  ];
  if (!chosen) return [[head, empty("This commit changed no rows.")], null];

  const tabs = names.map((name) => ({
    text: [mark(classOf(own.filter((change) => change.object === name))), name],
    link: linkTo("changes", {
      snapshot: commit.id,
      table: lane,
      find: param("find"),
      object: name,
    }),
    isOn: name === chosen.object,
  }));
  const question = { to: commit.id, table: chosen.object };
  const answer = ask("changes", { ...question, ...rowFilter() });
  const actions = own.filter((change) => change.object === chosen.object);
  const comparison = linkTo("compare", { table: chosen.table, from: previous, to: commit.id });
  const isNew = actions.some((change) => change.action === "created");
  const main = [
    head,
    h(
      "div",
      { class: "tab-row" },
      links("Tables of this commit", "tabs", tabs),
      !archive && !isNew && previous !== null && h("a", { href: comparison }, "Compare versions"),
      h(
        "a",
        { href: linkTo("table", { name: chosen.table, snapshot: !archive && commit.id }) },
        "Open the table",
      ),
    ),
    actions.map(
      (change) => change.old_name && notice("info", `It was renamed from ${change.old_name}.`),
    ),
    actions.some((change) => change.action === "replaced") &&
      notice(
        "info",
        "The table was replaced, so all its rows are new. ",
        previous !== null &&
          h("a", { href: comparison }, "See which cells differ from the version before"),
      ),
    changedRows(
      lake,
      answer,
      "No row or column changed. The commit may have set a default, a layout or a constraint.",
    ),
  ];
  return [main, facets(answer, () => ask("cells", question))];
}

/** @param {Lake} lake */
export function changesPage(lake) {
  const table = param("table");
  const commits = commitsOf(lake, { table, search: param("find") });
  const id = numberParam("snapshot") ?? (commits[0] ?? commitsOf(lake, { table })[0])?.id;
  const commit = lake.snapshots.find((own) => own.id === id);
  const missing =
    id === undefined
      ? `No commit has touched ${table}.`
      : id > lake.snapshot
        ? `The last snapshot here is ${lake.snapshot}.`
        : `Snapshot ${id} has expired.`;
  const [main, counts] = commit ? commitView(lake, commit) : [empty(missing), null];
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
  const name = nameAt(lake, table, Math.max(from, to));
  const answer = ask("diff", { table: name, from, to, by: param("by"), ...rowFilter() });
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
        ask("table", { table: name, at: Math.max(from, to) }),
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
    changedRows(lake, answer, "The two versions do not differ."),
  ];
  const side = sidebar(
    lake,
    commitsOf(lake, { table, search: param("find") }),
    to,
    facets(answer, () => answer),
  );
  return h("div", { class: "split" }, side, h("div", { class: "page full" }, main));
}
