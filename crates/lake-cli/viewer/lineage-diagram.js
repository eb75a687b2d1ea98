// Draws tables and the edges between their columns.

import { fill, h, svg, withArrowKeys } from "./dom.js";
import { columnTip, count } from "./format.js";
import { fullName, isComputed } from "./lineage-graph.js";
import { LABEL_WIDTH, layOut, newBox, pathOf } from "./lineage-layout.js";
import { here } from "./route.js";

/** @import {Canvas} from "./lineage-canvas.js" */
/** @import {Edge, Entity, Field} from "./lineage-graph.js" */
/** @import {Box, Link} from "./lineage-layout.js" */
/**
 * @typedef {object} Selection
 * @property {Map<Entity, Field[]>} entities Each with the columns that matter.
 * @property {Edge[]} edges
 * @property {Entity} [entity] The one that is isolated.
 * @property {Field} [field]
 * @typedef {{box: Box, rows: Field[], hidden: number, canFold: boolean}} Card
 */

const [HEAD_HEIGHT, ROW_HEIGHT] = [28, 20];
/** A table with more columns than this is folded, among tables and around one column. */
const [FOLDED_IN_WHOLE, FOLDED_IN_PART] = [5, 12];

/**
 * @param {Field[]} fields
 * @param {Selection} selection
 * @param {boolean} isUnfolded
 * @returns {Card}
 */
function cardOf(fields, selection, isUnfolded) {
  const most = selection.field ? FOLDED_IN_PART : FOLDED_IN_WHOLE;
  const canFold = fields.length > most + 1;
  const weight = (/** @type {Field} */ own) =>
    own === selection.field ? 2 : own.inputs.length + own.outputs.length > 0 ? 1 : 0;
  const kept = new Set(fields.toSorted((a, b) => weight(b) - weight(a)).slice(0, most));
  const rows = fields.filter((field) => !canFold || isUnfolded || kept.has(field));
  const box = newBox(HEAD_HEIGHT + ROW_HEIGHT * (rows.length + Number(canFold)) + 4);
  return { box, rows, hidden: fields.length - rows.length, canFold };
}

/**
 * How far below the top of its card a column is. Those that are folded away share the last row.
 * @param {Card} card
 * @param {Field} field
 */
function levelOf({ rows }, field) {
  const place = rows.indexOf(field);
  return HEAD_HEIGHT + ROW_HEIGHT * ((place < 0 ? rows.length : place) + 0.5) + 1;
}

/** @param {Edge[]} edges Those that are drawn as one. */
function edgeTip(edges) {
  const [{ source, target, kind, expression }] = edges;
  if (edges.length > 1)
    return `${count(edges.length, "edge")} from ${source.entity.id} to ${target.entity.id}`;
  return [`${fullName(source)} → ${fullName(target)}`, kind, isComputed(edges[0]) && expression]
    .filter(Boolean)
    .join("\n");
}

/**
 * One line for all the edges between the same two rows.
 * @param {Selection} selection
 * @param {Map<Entity, Card>} cards
 */
function linesOf(selection, cards) {
  /** @type {Map<string, Link & {start: number, end: number, edges: Edge[]}>} */
  const lines = new Map();
  for (const edge of selection.edges) {
    const [from, to] = [cards.get(edge.source.entity), cards.get(edge.target.entity)];
    if (!from || !to) continue;
    // An indirect edge goes to every column, which says no more than one to the table.
    const end = edge.isDirect || selection.field ? levelOf(to, edge.target) : HEAD_HEIGHT / 2;
    const start = levelOf(from, edge.source);
    if (from === to && start === end && !from.rows.includes(edge.source)) continue;
    const key = JSON.stringify([
      edge.source.entity.id,
      start,
      edge.target.entity.id,
      end,
      edge.isDirect,
    ]);
    const bundle = selection.field && from.rows.includes(edge.source) ? edge.source : from;
    const isLabelled = Boolean(
      selection.field && edge.expression && isComputed(edge) && to.rows.includes(edge.target),
    );
    const line = lines.get(key) ?? {
      from: from.box,
      to: to.box,
      bundle,
      isLabelled,
      via: [],
      start,
      end,
      edges: [],
    };
    lines.set(key, line);
    line.edges.push(edge);
  }
  return [...lines.values()];
}

/**
 * @param {Canvas} canvas
 * @param {Selection} selection
 * @param {Set<string>} unfolded The ids of the tables that show all their columns.
 */
export function drawDiagram(canvas, selection, unfolded) {
  const cards = new Map(
    [...selection.entities].map(([own, fields]) => [
      own,
      cardOf(fields, selection, unfolded.has(own.id)),
    ]),
  );
  const lines = linesOf(selection, cards);
  canvas.extent = layOut(
    [...cards.values()].map((card) => card.box),
    lines,
  );

  const paths = lines.map((line) => {
    const kind = !line.edges[0].isDirect
      ? "indirect"
      : line.edges.some(isComputed)
        ? "computed"
        : "identity";
    const d = pathOf(line, line.start, line.end);
    // The second is wider, and is there to be pointed at.
    return svg(
      "g",
      { class: `edge ${kind}`, "data-tip": edgeTip(line.edges) },
      svg("path", { d }),
      svg("path", { d }),
    );
  });
  /** @param {Field | null} field */
  const highlight = (field) =>
    lines.forEach(({ edges }, index) =>
      paths[index].classList.toggle(
        "lit",
        edges.some((edge) => edge.source === field || edge.target === field),
      ),
    );

  const labelled = new Set(selection.field ? selection.edges : []);
  /** @param {Field} field */
  const row = (field) => {
    const inputs = field.inputs.filter((edge) => isComputed(edge) && labelled.has(edge));
    const labels = [...new Set(inputs.flatMap((edge) => edge.expression ?? []))];
    const made = [
      ...new Set(field.inputs.filter(isComputed).flatMap((edge) => edge.expression ?? [])),
    ];
    return h(
      "li",
      {},
      labels.length > 0 &&
        h(
          "code",
          { class: "expression", "--width": `${LABEL_WIDTH}px`, "data-tip": labels.join("\n") },
          labels.join("; "),
        ),
      h(
        "a",
        {
          href: here({ table: field.entity.id, column: field.name }),
          draggable: "false",
          "aria-current": field === selection.field,
          "data-focus": `field ${fullName(field)}`,
          "data-tip": [columnTip(field), ...made.map((sql) => `= ${sql}`)].join("\n"),
          onmouseenter: () => highlight(field),
          onfocus: () => highlight(field),
          onmouseleave: () => highlight(null),
          onblur: () => highlight(null),
        },
        field.name,
      ),
    );
  };

  const nodes = [...cards].map(([entity, { box, rows, hidden, canFold }]) => {
    const fold = () => {
      const before = node.getBoundingClientRect();
      if (!unfolded.delete(entity.id)) unfolded.add(entity.id);
      const again = drawDiagram(canvas, selection, unfolded).get(entity);
      // The table stays where it was, whatever moves around it.
      const after = again?.getBoundingClientRect() ?? before;
      canvas.moveBy(before.left - after.left, before.top - after.top);
      again?.querySelector("button")?.focus({ preventScroll: true });
    };
    const tip = [
      `${entity.id} · ${entity.kind} · ${count(entity.fields.length, "column")}`,
      ...entity.files.slice(0, 5).map((path) => `from ${path}`),
    ];
    const head = h(
      "a",
      {
        href: here({ table: entity.id, column: null }),
        draggable: "false",
        "data-tip": tip.join("\n"),
        "data-focus": `entity ${entity.id}`,
      },
      entity.id,
    );
    const node = h(
      "section",
      { class: `node ${entity.role}`, "aria-label": entity.id, "--x": box.x, "--y": box.y },
      h("h2", {}, head),
      h(
        "ul",
        {},
        rows.map(row),
        canFold &&
          h(
            "li",
            {},
            h(
              "button",
              { type: "button", "aria-expanded": !hidden, onclick: fold },
              hidden ? `${count(hidden, "more column")} ▾` : "Fewer columns ▴",
            ),
          ),
      ),
    );
    canvas.movable.set(node, (dx, dy) => {
      node.style.setProperty("--x", String((box.x += dx)));
      node.style.setProperty("--y", String((box.y += dy)));
      lines.forEach((line, index) => {
        if (line.from !== box && line.to !== box) return;
        for (const path of paths[index].children)
          path.setAttribute("d", pathOf(line, line.start, line.end));
      });
    });
    return { entity, box, node: withArrowKeys(node, "a, button") };
  });
  // Tab then goes as the eye does.
  nodes.sort((a, b) => a.box.x - b.box.x || a.box.y - b.box.y);
  fill(canvas.world, [svg("svg", { "aria-hidden": true }, paths), nodes.map(({ node }) => node)]);
  return new Map(nodes.map(({ entity, node }) => [entity, node]));
}
