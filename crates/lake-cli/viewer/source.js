// Answers: from the server, or from the data in this file.

import { byId } from "./dom.js";
import { has } from "./format.js";
import { queryOf } from "./route.js";

/** As many as the server sends. */
export const PAGE_ROWS = 100;
const MOST_KEPT = 200;

/** @type {Archive | null} */
export const archive = JSON.parse(byId("data").textContent || "null");

/** It is thrown for what only `lake view` with the lake at hand can show. */
export class NotInFile extends Error {}

/** @type {Map<string, {answer: Promise<unknown>, pending: AbortController | null}>} */
const asked = new Map();
/** @type {Set<string>} */
const wanted = new Set();
/** @type {number | null} */
let pinned = null;

/**
 * @template {keyof Answers} Topic
 * @param {Topic} topic
 * @param {Params} [params]
 * @returns {Promise<Answers[Topic]>}
 */
export async function ask(topic, params = {}) {
  const answer = archive ? fromFile(archive, topic, params) : await fromServer(topic, params);
  const failure = /** @type {Partial<Failure> | null} */ (answer);
  if (failure?.error) throw new Error(failure.error, { cause: failure.hint });
  if (topic === "lake") pinned = /** @type {Lake} */ (answer).snapshot;
  return /** @type {Answers[Topic]} */ (answer);
}

/**
 * Drops the questions that `draw` does not ask again, so that the server stops work on them.
 * @param {() => void} draw
 */
export function askingAfresh(draw) {
  wanted.clear();
  draw();
  for (const [url, { pending }] of asked) {
    if (pending && !wanted.has(url) && /^api\/(rows|changes|diff|volume)/.test(url)) {
      asked.delete(url);
      pending.abort();
    }
  }
}

/**
 * @param {string} topic
 * @param {Params} params
 * @returns {Promise<unknown>}
 */
function fromServer(topic, params) {
  const token = new URLSearchParams(location.search).get("token");
  const url = `api/${topic}?${queryOf({ at: pinned, ...params, token })}`;
  wanted.add(url);
  const known = asked.get(url);
  if (known) return known.answer;

  const pending = new AbortController();
  const load = async () => {
    const response = await fetch(url, { signal: pending.signal }).catch(() => null);
    const answer = response?.ok
      ? await response.json().catch(() => ({ error: "the answer was cut off" }))
      : { error: (await response?.text()) ?? "lake view does not answer. Is it still running?" };
    entry.pending = null;
    if (answer?.error && asked.get(url) === entry) asked.delete(url);
    return answer;
  };
  /** @type {{answer: Promise<unknown>, pending: AbortController | null}} */
  const entry = { answer: load(), pending };
  asked.set(url, entry);
  [...asked.keys()].slice(0, -MOST_KEPT).forEach((old) => asked.delete(old));
  return entry.answer;
}

/**
 * @param {Archive} file
 * @param {keyof Answers} topic
 * @param {Params} params
 * @returns {unknown}
 */
function fromFile(file, topic, params) {
  const table = String(params.table);
  /**
   * @template T
   * @param {T | undefined | false} answer
   * @param {string} otherwise
   */
  const or = (answer, otherwise) => {
    if (!answer) throw new NotInFile(otherwise);
    return answer;
  };
  const isCurrent = (params.at ?? file.lake.snapshot) === file.lake.snapshot;
  const earlier = "This file describes tables only as they are at its last snapshot.";
  switch (topic) {
    case "table":
    case "recipe": {
      const all = topic === "table" ? file.definitions : file.recipes;
      return or(isCurrent && Object.hasOwn(all, table) && all[table], earlier);
    }
    case "rows":
      throw new NotInFile("This file holds the rows that each commit changed, not whole tables.");
    case "verification":
      return or(file.verification, "This file was written without verifying the lake.");
    case "commit":
      return file.commits[String(params.to)];
    case "volume":
      return file.changes.filter(
        (own) => own.snapshot >= Number(params.from) && own.snapshot <= Number(params.to),
      );
    case "changes":
    case "cells": {
      const own = file.changes.find((own) => own.snapshot === params.to && own.table === table);
      return own ? filtered({ ...own, columns: file.layouts[own.layout] }, params) : null;
    }
    case "diff": {
      const own = or(
        file.diffs.find(
          (own) => own.table === table && own.from === params.from && own.snapshot === params.to,
        ),
        "This file compares only its latest replaced tables with their versions just before. With the lake at hand, lake view compares any two.",
      );
      return own.error ? own : filtered(own, params);
    }
    default:
      return file[topic];
  }
}

/**
 * @param {ChangedRows} changes
 * @param {Params} params
 * @returns {ChangedRows}
 */
function filtered(changes, { change, column, search, offset }) {
  const place = changes.columns.findIndex((own) => own.name === column);
  const rows = changes.rows.filter(
    (row) =>
      (!change || row.change === change) &&
      (!column || row.changed.includes(place)) &&
      (!search || [row.old, row.new].flat().some((cell) => has(cell, String(search)))),
  );
  const start = Number(offset ?? 0);
  const page = rows.slice(start, start + PAGE_ROWS);
  return { ...changes, rows: page, matches: rows.length, kept: changes.rows.length };
}
