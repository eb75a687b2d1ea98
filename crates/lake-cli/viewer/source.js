// Answers: from the server, or from the data in this file.

import { archive, fromFile } from "./archive.js";
import { queryOf } from "./route.js";

const MOST_KEPT = 200;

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
  dropPending((url) => !wanted.has(url) && /^api\/(rows|changes|feed|diff|volume)\?/.test(url));
}

/** @param {(url: string) => boolean} isUnwanted */
function dropPending(isUnwanted) {
  for (const [url, { pending }] of asked) {
    if (!pending || !isUnwanted(url)) continue;
    asked.delete(url);
    pending.abort();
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

  // Counting cells outlasts the turning of pages, but not the choice of another commit.
  if (topic.endsWith("cells")) dropPending((other) => /^api\/(feed-)?cells\?/.test(other));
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
