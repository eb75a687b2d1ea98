// Commits from the newest down, each with a mark in the lane of each table that it touched.

import { h, withArrowKeys } from "./dom.js";
import { minute, second } from "./format.js";
import { CLASSES, changesTo, classOf, inWords } from "./lake.js";
import { linkTo } from "./route.js";
import { badge } from "./widgets.js";

const MOST_LANES = 14;
const THE_LAKE = "the lake";
const OTHERS = "other tables";

/**
 * @param {ChangeClass} name
 * @param {string} [tip]
 */
export function mark(name, tip) {
  const attributes = { role: "img", "aria-label": name, "data-tip": tip ?? name };
  return h("i", { class: `mark ${name.split(" ")[0]}`, ...attributes });
}

export function classLegend() {
  return h(
    "span",
    { class: "legend" },
    CLASSES.map((name) => h("span", {}, mark(name), name)),
  );
}

/** @param {Snapshot} commit */
export function messageOf(commit) {
  return commit.message || h("i", { class: "absent" }, "No message");
}

/** @param {{author: Cell}} commit */
export function authorOf(commit) {
  return commit.author || h("i", { class: "absent" }, "No author");
}

/**
 * The lanes' names. Those of tables cannot clash with the two others, since SQL would quote these.
 * @param {Snapshot[]} commits
 */
function lanesOf(commits) {
  const tables = [...new Set(commits.flatMap((own) => own.changes.flatMap((c) => c.table ?? [])))];
  // Oldest first, which is usually the order of the layers.
  const inOrder = [
    ...new Set(commits.toReversed().flatMap((own) => own.changes.flatMap((c) => c.table ?? []))),
  ];
  const shown = tables.length > MOST_LANES ? tables.slice(0, MOST_LANES - 1) : tables;
  return [
    THE_LAKE,
    ...inOrder.filter((name) => shown.includes(name)),
    ...(shown.length < tables.length ? [OTHERS] : []),
  ];
}

/**
 * @param {Snapshot[]} commits Newest first.
 * @param {Cell} table Null for the lanes of the whole lake.
 * @param {{gapBelow?: (commit: Snapshot) => Cell, lanes?: boolean, events?: LakeEvent[]}} [extras]
 */
export function timeline(commits, table, { gapBelow, lanes = false, events = [] } = {}) {
  const names = lanes && !table ? lanesOf(commits) : [];
  /** @param {SnapshotChange} change */
  const laneOf = ({ table }) => (!table ? THE_LAKE : names.includes(table) ? table : OTHERS);
  /** @param {Snapshot | null} commit */
  const marks = (commit) => {
    const changes = commit ? changesTo(commit, table) : [];
    const cells = (names.length ? names : [THE_LAKE]).map((lane) => {
      const own = changes.filter((change) => !names.length || laneOf(change) === lane);
      const isMarked = own.length > 0 || (commit && changes.length === 0 && lane === THE_LAKE);
      return h("span", {}, isMarked && mark(classOf(own), inWords(own) || undefined));
    });
    return h("span", { class: "lanes" }, cells);
  };
  /** @param {Child[]} content */
  const aside = (...content) => h("li", { class: "aside" }, marks(null), h("span", {}, content));

  /** @param {LakeEvent} event */
  const eventRow = (event) =>
    aside(event.detail, " · ", authorOf(event), ` · ${minute(event.time)}`);
  const older = events.filter((event) => event.after_snapshot < (commits.at(-1)?.id ?? 0));

  const rows = commits.map((commit, index) => {
    const gap = gapBelow?.(commit);
    const what = inWords(changesTo(commit, table));
    const isAbove = (/** @type {LakeEvent} */ { after_snapshot: after }) =>
      after >= commit.id && (index === 0 || after < commits[index - 1].id);
    return [
      events.filter(isAbove).reverse().map(eventRow),
      h(
        "li",
        {},
        h(
          "a",
          {
            href: linkTo("changes", { snapshot: commit.id, table }),
            "data-focus": `commit ${commit.id}`,
          },
          marks(commit),
          h("b", { class: "id" }, commit.id),
          h(
            "span",
            { class: "what" },
            h(
              "span",
              { "data-tip": commit.message },
              messageOf(commit),
              commit.is_amended && [" ", badge("warn", "amended")],
            ),
            h("small", { "data-tip": what }, what),
          ),
          h(
            "span",
            { class: "who" },
            h("span", { "data-tip": commit.author }, authorOf(commit)),
            h("small", { "data-tip": second(commit.time) }, minute(commit.time)),
          ),
        ),
      ),
      gap && aside(gap),
    ];
  });
  const longest = Math.min(24, Math.max(...names.map((name) => name.length)));
  const head = names.map((name) => {
    const isTable = name !== THE_LAKE && name !== OTHERS;
    const link = isTable ? linkTo("history", { table: name }) : null;
    return h("span", {}, h("a", { href: link, "data-tip": name, tabindex: -1 }, name));
  });
  return h(
    "div",
    { class: "timeline", "--digits": String(commits[0]?.id ?? 0).length },
    names.length > 0 && h("div", { class: "lanes head", "--longest": longest }, head),
    withArrowKeys(h("ol", {}, rows, older.reverse().map(eventRow)), "li > a"),
  );
}
