// The page Lineage: the diagram, its search, and what bears on the chosen column.

import { fill, h, withArrowKeys } from "./dom.js";
import { count, has, number } from "./format.js";
import { Canvas } from "./lineage-canvas.js";
import { drawDiagram } from "./lineage-diagram.js";
import { fullName, graphOf, isComputed, reach } from "./lineage-graph.js";
import { go, here, linkTo, param } from "./route.js";
import { ask } from "./source.js";
import { empty, later, notice, sentence } from "./widgets.js";

/** @import {Selection} from "./lineage-diagram.js" */
/** @import {Entity, Field, Graph} from "./lineage-graph.js" */

const MOST_MATCHES = 40;
const MOST_LISTED = 300;

/**
 * @param {Entity} entity
 * @param {Field} [field]
 */
function isolating(entity, field) {
  return here({ table: entity.id, column: field?.name });
}

/** @param {Graph} graph */
function finder(graph) {
  const results = h("div", { class: "matches" });
  const label = "Find a table, column or label";
  const input = h("input", {
    type: "search",
    placeholder: label,
    "aria-label": label,
    spellcheck: "false",
  });
  input.addEventListener("input", () => {
    const text = input.value.trim();
    const fields = graph.entities.flatMap((entity) => entity.fields);
    const rank = (/** @type {Field} */ own) =>
      own.name.toLowerCase() === text.toLowerCase() ? 0 : has(own.name, text) ? 1 : 2;
    const matches = [
      ...graph.entities
        .filter((own) => has(own.id, text))
        .map((own) => ({ link: isolating(own), name: own.id, note: own.kind })),
      ...fields
        .filter(
          (own) =>
            has(own.name, text) ||
            has(own.label, text) ||
            (text.includes(".") && has(fullName(own), text)),
        )
        .sort((a, b) => rank(a) - rank(b))
        .map((own) => ({ link: isolating(own.entity, own), name: fullName(own), note: own.label })),
    ];
    const items = matches
      .slice(0, MOST_MATCHES)
      .map(({ link, name, note }) => h("a", { href: link }, name, h("small", {}, note)));
    const rest = matches.length - items.length;
    const list = h(
      "nav",
      { "aria-label": "Matches" },
      items,
      !items.length && empty("Nothing matches."),
      rest > 0 && empty(`and ${number(rest)} more`),
    );
    fill(results, text !== "" && withArrowKeys(list, "a"));
  });
  input.addEventListener("keydown", (event) => {
    const first = results.querySelector("a");
    if (!first || (event.key !== "Enter" && event.key !== "ArrowDown")) return;
    event.preventDefault();
    if (event.key === "Enter") first.click();
    else first.focus();
  });
  return h("div", { class: "finder" }, input, results);
}

/**
 * @param {Graph} graph
 * @param {Entity} [entity]
 * @param {Field} [field]
 * @returns {Selection}
 */
function select(graph, entity, field) {
  if (!entity) {
    const linked = graph.entities.filter((own) =>
      own.fields.some((f) => f.inputs.length + f.outputs.length > 0),
    );
    return { entities: new Map(linked.map((own) => [own, own.fields])), edges: graph.edges };
  }
  const start = field ? [field] : entity.fields;
  const [up, down] = [reach(start, true), reach(start, false)];
  const wanted = new Set([...start, ...up.fields, ...down.fields]);
  /** @type {[Entity, Field[]][]} */
  const all = graph.entities.map((own) => [own, own.fields.filter((f) => wanted.has(f))]);
  return {
    entities: new Map(all.filter(([, fields]) => fields.length > 0)),
    edges: [...new Set([...up.edges, ...down.edges])],
    entity,
    field,
  };
}

/**
 * @param {Entity} entity
 * @param {Field} [field]
 */
function inspector(entity, field) {
  /**
   * @param {string} title
   * @param {boolean} isUpstream
   */
  const list = (title, isUpstream) => {
    const { fields } = reach(field ? [field] : entity.fields, isUpstream);
    const items = fields
      .slice(0, MOST_LISTED)
      .map((own) =>
        h("a", { href: isolating(own.entity, own) }, fullName(own), h("small", {}, own.label)),
      );
    const rest = fields.length - items.length;
    const nav = h(
      "nav",
      { "aria-label": title },
      items,
      rest > 0 && empty(`and ${number(rest)} more`),
      !items.length &&
        h(
          "p",
          { class: "muted" },
          isUpstream ? "It is made from no column." : "Nothing is made from it.",
        ),
    );
    return h(
      "section",
      {},
      h("h2", {}, title, h("span", {}, count(fields.length, "column"))),
      withArrowKeys(nav, "a"),
    );
  };
  const direct = field?.inputs.filter((edge) => edge.isDirect) ?? [];
  const expressions = new Set(direct.filter(isComputed).flatMap((edge) => edge.expression ?? []));
  const kinds = [...new Set(direct.map((edge) => edge.kind))];
  const facts = field
    ? [field.type, field.label, ...kinds]
    : [entity.kind, count(entity.fields.length, "column")];
  return h(
    "div",
    { class: "inspector" },
    h(
      "section",
      {},
      h("h1", {}, field ? fullName(field) : entity.id),
      h("p", { class: "muted" }, facts.filter(Boolean).join(" · ")),
      [...expressions].map((sql) => h("pre", { tabindex: 0 }, sql)),
      entity.files.slice(0, 3).map((path) => h("p", { class: "muted" }, `Read from ${path}`)),
      ["table", "view"].includes(entity.kind) &&
        h(
          "p",
          {},
          h(
            "a",
            { href: linkTo("table", { name: entity.id, tab: "recipe" }) },
            `The recipe of ${entity.id}`,
          ),
        ),
    ),
    list("Upstream", true),
    list("Downstream", false),
  );
}

/** @param {Answers["lineage"]} answer */
function lineageView(answer) {
  const withIndirect = param("indirect") !== null;
  const graph = graphOf(answer, withIndirect);
  const [table, column] = [param("table"), param("column")];
  const entity = graph.entities.find((own) => own.id === table);
  const field = entity?.fields.find((own) => own.name === column);
  const selection = select(graph, entity, field);
  const canvas = new Canvas();
  /** @type {Set<string>} */
  const unfolded = new Set();
  const draw = () => {
    const nodes = drawDiagram(canvas, selection, unfolded);
    canvas.fit(true);
    const chosen = entity && nodes.get(entity)?.querySelector(field ? "[aria-current=true]" : "h2");
    if (chosen) canvas.reveal(chosen);
  };
  // Once it is on the page, and has a size.
  const observer = new ResizeObserver(() => {
    observer.disconnect();
    draw();
    canvas.element.dispatchEvent(new Event("filled", { bubbles: true }));
  });
  observer.observe(canvas.element);

  /**
   * @param {string} text
   * @param {() => void} onclick
   * @param {string} [label]
   */
  const button = (text, onclick, label) =>
    h("button", { type: "button", "aria-label": label, onclick }, text);
  const unfold = button("Unfold all", () => {
    const folds = unfold.textContent === "Fold all";
    selection.entities.forEach((_, own) =>
      folds ? unfolded.delete(own.id) : unfolded.add(own.id),
    );
    unfold.textContent = folds ? "Unfold all" : "Fold all";
    draw();
  });
  const indirect = h("input", {
    type: "checkbox",
    checked: withIndirect,
    "data-focus": "indirect",
    onchange: () => go(here({ indirect: !withIndirect })),
  });
  const whole = here({ table: null, column: null });
  const apart = graph.entities.length - selection.entities.size;
  const keys = ["source", "transform", "target"].map((role) =>
    h("span", {}, h("i", { class: `swatch ${role}` }), role),
  );
  const strokes = [
    ["identity", "unchanged"],
    ["computed", "computed"],
    ...(withIndirect ? [["indirect", "indirect"]] : []),
  ];
  return [
    h(
      "div",
      { class: "toolbar" },
      !entity && h("h1", { class: "unseen-title" }, "Lineage"),
      finder(graph),
      entity &&
        h("a", { class: "button", href: whole, "data-escape": true }, "Show the whole lake"),
      h(
        "label",
        { "data-tip": "The columns that filter, join, group and sort" },
        indirect,
        "Indirect edges",
      ),
      h(
        "span",
        { class: "legend" },
        keys,
        strokes.map(([kind, text]) => h("span", {}, h("i", { class: `stroke ${kind}` }), text)),
      ),
      unfold,
      h(
        "span",
        { class: "switch" },
        button("−", () => canvas.zoomBy(0.8), "Zoom out"),
        button("+", () => canvas.zoomBy(1.25), "Zoom in"),
        button("Fit", () => canvas.fit(false)),
      ),
    ),
    table !== null &&
      (!entity || (column !== null && !field)) &&
      notice("warn", `The lineage has no ${[table, column].filter(Boolean).join(".")}.`),
    answer.notes.length > 0 &&
      h(
        "details",
        { class: "notice warn" },
        h("summary", {}, `${count(answer.notes.length, "note")} on what this lineage lacks`),
        answer.notes.map((note) => h("p", {}, sentence(note))),
      ),
    selection.entities.size > 0
      ? canvas.element
      : empty(
          "No table is made from another yet. CREATE TABLE … AS, INSERT … SELECT and views record lineage.",
        ),
    entity
      ? inspector(entity, field)
      : selection.entities.size > 0 &&
        h(
          "p",
          { class: "caption" },
          "Click a column or a table to isolate it. Drag to move, and scroll to zoom. ",
          apart > 0 && `Not drawn, for having no edges: ${count(apart, "table")}.`,
        ),
  ];
}

export function lineagePage() {
  return h("div", { class: "page full wide" }, later(ask("lineage"), lineageView));
}
