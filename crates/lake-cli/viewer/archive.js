// Answers from the data in this file, as the server would give them.

import { byId } from "./dom.js";
import { has } from "./format.js";
import { changesTo } from "./lake.js";

/** As many as the server sends. */
export const PAGE_ROWS = 100;

/** @type {Archive | null} */
export const archive = JSON.parse(byId("data").textContent || "null");

/** It is thrown for what only `lake view` with the lake at hand can show. */
export class NotInFile extends Error {}

/**
 * @template T
 * @param {T | undefined | false} answer
 * @param {string} otherwise
 */
function kept(answer, otherwise) {
  if (!answer) throw new NotInFile(otherwise);
  return answer;
}

/**
 * @param {Archive} file
 * @param {keyof Answers} topic
 * @param {Params} params
 * @returns {unknown}
 */
export function fromFile(file, topic, params) {
  const [table, from, to] = [String(params.table), Number(params.from), Number(params.to)];
  const offset = Number(params.offset ?? 0);
  /** @param {Archive["changes"][number]} own */
  const withColumns = (own) => ({ ...own, columns: file.layouts[own.layout] });
  /** @param {ChangedRows} changes */
  const paged = (changes) => {
    const rows = matching(changes, params);
    return {
      ...changes,
      rows: rows.slice(offset, offset + PAGE_ROWS),
      matches: rows.length,
      kept: changes.rows.length,
    };
  };
  switch (topic) {
    case "table":
    case "recipe": {
      const all = topic === "table" ? file.tables : file.recipes;
      const isThere = to === file.lake.snapshot && Object.hasOwn(all, table);
      return kept(
        isThere && all[table],
        "This file describes only the tables of its last snapshot, as they are then.",
      );
    }
    case "rows":
      throw new NotInFile("This file holds the rows that each commit changed, not whole tables.");
    case "verification":
      return kept(file.verification, "This file was written without verifying the lake.");
    case "commit":
      return file.commits[to];
    case "volume":
      return file.changes.filter((own) => own.snapshot >= from && own.snapshot <= to);
    case "changes":
    case "cells": {
      const own = file.changes.find((own) => own.snapshot === to && own.table === table);
      return own ? (own.failure ?? paged(withColumns(own))) : null;
    }
    case "feed":
    case "feed-cells": {
      const names = new Map(
        file.lake.snapshots.map((own) => [
          own.id,
          changesTo(own, table).map((change) => change.object),
        ]),
      );
      const all = file.changes.filter((own) => names.get(own.snapshot)?.includes(own.table));
      return feedOf(all.map(withColumns), params);
    }
    case "diff": {
      const own = kept(
        file.diffs.find((own) => own.table === table && own.from === from && own.snapshot === to),
        "This file compares only its latest replaced tables with their versions just before. With the lake at hand, lake view compares any two.",
      );
      return own.error ? own : paged(own);
    }
    default:
      return file[topic];
  }
}

/**
 * @param {ChangedRows} changes
 * @param {Params} params
 */
function matching(changes, { change, column, search }) {
  const place = changes.columns.findIndex((own) => own.name === column);
  return changes.rows.filter(
    (row) =>
      (!change || row.change === change) &&
      (!column || row.changed.includes(place)) &&
      (!search || [row.old, row.new].flat().some((cell) => has(cell, String(search)))),
  );
}

/**
 * @param {ChangedRows[]} commits Oldest first.
 * @param {Params} params
 * @returns {Feed}
 */
function feedOf(commits, params) {
  /** @type {Map<string, number>} */
  const cells = new Map();
  /** @type {ChangedRows[]} */
  const parts = [];
  const offset = Number(params.offset ?? 0);
  let matches = 0;
  for (const own of commits.toReversed()) {
    const all = matching(own, params);
    const rows = all.slice(
      Math.max(0, offset - matches),
      Math.max(0, offset + PAGE_ROWS - matches),
    );
    if (rows.length) parts.push({ ...own, rows });
    matches += all.length;
    own.columns.forEach(({ name }, place) =>
      cells.set(name, (cells.get(name) ?? 0) + (own.changed_cells[place] ?? 0)),
    );
  }
  return {
    commits,
    parts,
    matches,
    cells: [...cells],
    kept: commits.reduce((sum, own) => sum + own.rows.length, 0),
  };
}
