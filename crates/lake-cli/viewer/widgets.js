// The parts that several pages use.

import { NotInFile } from "./archive.js";
import { fill, h } from "./dom.js";
import { count, number } from "./format.js";
import { go, here, linkTo, param } from "./route.js";

/**
 * @param {"info" | "warn" | "bad"} tone
 * @param {Child[]} content
 */
export function notice(tone, ...content) {
  return h("p", { class: `notice ${tone}`, role: tone === "bad" ? "alert" : "note" }, content);
}

/** @param {string} text */
export function sentence(text) {
  return text.charAt(0).toUpperCase() + text.slice(1) + (/[.?]\s*$/.test(text) ? "" : ".");
}

/** @param {unknown} error */
export function failure(error) {
  if (error instanceof NotInFile) return notice("info", error.message);
  const parts = error instanceof Error ? [error.message, error.cause] : [error];
  const [message, hint] = parts.map((part) => (part ? String(part) : ""));
  return notice("bad", h("b", {}, "Error: "), message, hint && [h("br"), sentence(hint)]);
}

/**
 * A place that fills once its answer has come.
 * @template T
 * @param {Promise<T>} answer
 * @param {(answer: T) => Child} draw
 * @param {(error: unknown) => Child} [onError]
 * @param {Child} [meanwhile]
 */
export function later(answer, draw, onError = failure, meanwhile = undefined) {
  const waiting = meanwhile ?? h("p", { class: "loading" }, "Loading…");
  const place = h("div", { class: "later", "aria-busy": true }, waiting);
  void answer
    .then(draw)
    .catch(onError)
    .then((content) => {
      fill(place, content);
      place.removeAttribute("aria-busy");
      place.dispatchEvent(new Event("filled", { bubbles: true }));
    });
  return place;
}

/** @param {Child[]} content */
export function empty(...content) {
  return h("p", { class: "empty" }, content);
}

/**
 * @param {string} title
 * @param {Child} aside
 * @param {Child[]} content
 */
export function card(title, aside, ...content) {
  return h("section", { class: "card" }, h("header", {}, h("h2", {}, title), aside), content);
}

/**
 * @param {string} tone
 * @param {Child[]} content
 */
export function badge(tone, ...content) {
  return h("span", { class: `badge ${tone}` }, content);
}

/**
 * Edits a parameter of the address.
 * @param {string} name
 * @param {string} label
 */
export function searchBox(name, label) {
  /** @type {number | undefined} */
  let timer;
  const input = h("input", {
    type: "search",
    value: param(name),
    placeholder: label,
    "aria-label": label,
    "data-focus": `search ${name}`,
    spellcheck: "false",
  });
  /** @param {Event} event */
  const typed = (event) => {
    clearTimeout(timer);
    if (event instanceof InputEvent && event.isComposing) return;
    timer = setTimeout(
      () =>
        input.isConnected &&
        go(here({ [name]: input.value, list: name === "find" ? null : param("list") }), true),
      250,
    );
  };
  input.addEventListener("input", typed);
  input.addEventListener("compositionend", typed);
  return input;
}

/**
 * @param {string} label
 * @param {[string, string][]} options Each value, and its text.
 * @param {Cell} chosen
 * @param {(value: string) => string} linkFor
 */
export function chooser(label, options, chosen, linkFor) {
  const select = h(
    "select",
    { "aria-label": label, "data-focus": label, onchange: () => go(linkFor(select.value)) },
    options.map(([value, text]) =>
      h("option", { value, selected: value === (chosen ?? "") }, text),
    ),
  );
  return select;
}

/**
 * @param {string} label
 * @param {string} kind `tabs` or `switch`.
 * @param {{text: Child, link: string, isOn: boolean}[]} choices
 */
export function links(label, kind, choices) {
  return h(
    "nav",
    { class: kind, "aria-label": label },
    choices.map(({ text, link, isOn }, index) =>
      h("a", { href: link, "aria-current": isOn, "data-focus": `${label} ${index}` }, text),
    ),
  );
}

/**
 * @param {number} offset
 * @param {number} pageSize
 * @param {number} total
 * @param {string} noun
 * @param {(offset: number) => string} [linkFor]
 */
export function pager(
  offset,
  pageSize,
  total,
  noun,
  linkFor = (to) => here({ offset: to || null }),
) {
  if (total <= pageSize && offset === 0) return h("span", { class: "pager" }, count(total, noun));
  const last = Math.max(0, Math.floor((total - 1) / pageSize) * pageSize);
  /**
   * @param {string} text
   * @param {string} label
   * @param {number} to
   */
  const step = (text, label, to) =>
    h(
      "button",
      {
        type: "button",
        "aria-label": `${label} page of ${noun}s`,
        "aria-disabled": to === offset,
        "data-focus": `${label} ${noun}`,
        onclick: () => to !== offset && go(linkFor(to)),
      },
      text,
    );
  const range = `${number(offset + 1)}–${number(Math.min(total, offset + pageSize))} of `;
  return h(
    "span",
    { class: "pager" },
    h("span", { role: "status" }, offset < total && range, count(total, noun)),
    step("«", "First", 0),
    step("‹", "Previous", Math.max(0, Math.min(last, offset - pageSize))),
    step("›", "Next", Math.min(last, offset + pageSize)),
    step("»", "Last", last),
  );
}

/**
 * Takes a snapshot's id, with the commits that matter on offer.
 * @param {string} label
 * @param {Snapshot[]} commits
 * @param {number} chosen
 * @param {(id: string) => string} linkFor
 */
export function snapshotBox(label, commits, chosen, linkFor) {
  const list = `snapshots-${label.replaceAll(" ", "-")}`;
  const input = h("input", {
    class: "snapshot",
    type: "number",
    min: 0,
    list,
    value: chosen,
    "data-focus": label,
    onchange: () => {
      // Not at once, since a box that is being left cannot be taken off the page.
      if (/^\d+$/.test(input.value)) setTimeout(go, 0, linkFor(input.value));
    },
  });
  const options = commits.slice(0, 200).map((own) => h("option", { value: own.id }, own.message));
  return h("label", {}, label, input, h("datalist", { id: list }, options));
}

/** @param {Step} step */
export function stepBlock(step) {
  const inputs = step.inputs.map(({ table, version }) => `${table}@${version}`);
  return h(
    "div",
    { class: "step" },
    h(
      "p",
      {},
      h("b", {}, step.kind),
      ` ${step.table}`,
      step.rows !== null && ` · ${count(step.rows, "row")}`,
      " · ",
      h(
        "a",
        { href: linkTo("changes", { snapshot: step.snapshot, object: step.table }) },
        `snapshot ${step.snapshot}`,
      ),
      inputs.length > 0 && h("span", { class: "muted" }, ` · read ${inputs.join(", ")}`),
    ),
    step.files.map(({ path, sha256 }) =>
      h(
        "p",
        { class: "muted" },
        `File ${path}`,
        sha256 && [" · ", h("code", {}, `sha256:${sha256}`)],
      ),
    ),
    step.sql && h("pre", { tabindex: 0 }, step.sql),
  );
}
