// Where each table and each edge of the lineage diagram goes.

/**
 * @typedef {{x: number, y: number, height: number, layer: number, inputs: Box[], outputs: Box[]}} Box
 *   A table, or the point at which edges pass through a layer in which they have no end.
 * @typedef {{from: Box, to: Box, bundle: unknown, isLabelled: boolean, via: Box[]}} Link
 *   Those of one bundle share their way.
 */

export const BOX_WIDTH = 196;
export const LABEL_WIDTH = 180;
const [NARROW_GAP, WIDE_GAP, BOX_GAP, WAY_HEIGHT] = [76, LABEL_WIDTH + 50, 18, 2];

/**
 * @param {number} height
 * @returns {Box}
 */
export function newBox(height) {
  return { x: 0, y: 0, height, layer: 0, inputs: [], outputs: [] };
}

/**
 * Each box comes one layer after the last of its inputs. A cycle is cut where it has the fewest.
 * @param {Box[]} boxes
 * @param {Link[]} links
 */
function assignLayers(boxes, links) {
  const waiting = new Map(boxes.map((box) => [box, /** @type {Set<Box>} */ (new Set())]));
  links.forEach(({ from, to }) => from !== to && waiting.get(to)?.add(from));
  for (let layer = 0; waiting.size > 0; layer++) {
    const all = [...waiting];
    const free = all.filter(([, inputs]) => inputs.size === 0);
    const ready = free.length ? free : all.sort((a, b) => a[1].size - b[1].size).slice(0, 1);
    for (const [box] of ready) {
      box.layer = layer;
      waiting.delete(box);
      waiting.forEach((inputs) => inputs.delete(box));
    }
  }
}

/**
 * Puts each box as near to the middle of its neighbours as the others in its layer allow.
 * @param {Box[]} layer
 * @param {(box: Box) => Box[]} neighbours
 */
function settle(layer, neighbours) {
  const middle = (/** @type {Box} */ box) => box.y + box.height / 2;
  const wishes = layer.map((box) => {
    const others = neighbours(box).map(middle);
    return {
      box,
      wish: others.length ? others.reduce((a, b) => a + b) / others.length : middle(box),
    };
  });
  wishes.sort((a, b) => a.wish - b.wish);
  let [floor, excess] = [-Infinity, 0];
  for (const { box, wish } of wishes) {
    box.y = Math.max(floor, wish - box.height / 2);
    floor = box.y + box.height + BOX_GAP;
    excess += middle(box) - wish;
  }
  layer.forEach((box) => (box.y -= excess / layer.length));
}

/**
 * Sets the place of each box, and the way of each link.
 * @param {Box[]} boxes
 * @param {Link[]} links
 * @returns {{width: number, height: number}}
 */
export function layOut(boxes, links) {
  assignLayers(boxes, links);
  /** @type {Box[][]} */
  const layers = [];
  boxes.forEach((box) => (layers[box.layer] ??= []).push(box));
  /** @type {Map<unknown, Box[]>} */
  const ways = new Map();
  for (const link of links.filter(({ from, to }) => from.layer < to.layer)) {
    const way = ways.get(link.bundle) ?? [];
    ways.set(link.bundle, way);
    for (let layer = link.from.layer + 1; layer < link.to.layer; layer++) {
      if (!way[layer]) layers[layer].push((way[layer] = { ...newBox(WAY_HEIGHT), layer }));
      link.via.push(way[layer]);
    }
    [link.from, ...link.via, link.to].reduce((before, box) => {
      if (!box.inputs.includes(before)) {
        box.inputs.push(before);
        before.outputs.push(box);
      }
      return box;
    });
  }

  layers.forEach((layer) => settle(layer, () => []));
  for (let round = 0; round < 4; round++) {
    layers.slice(1).forEach((layer) => settle(layer, (box) => box.inputs));
    layers
      .slice(0, -1)
      .reverse()
      .forEach((layer) => settle(layer, (box) => box.outputs));
  }
  layers.slice(1).forEach((layer) => settle(layer, (box) => box.inputs));

  const all = layers.flat();
  const top = all.reduce((least, box) => Math.min(least, box.y), Infinity);
  let x = 0;
  layers.forEach((layer, index) => {
    const isLabelled = links.some((link) => link.isLabelled && link.to.layer === index);
    x += isLabelled ? WIDE_GAP : index > 0 ? NARROW_GAP : 0;
    layer.forEach((box) => Object.assign(box, { x, y: Math.round(box.y - top) }));
    x += BOX_WIDTH;
  });
  return {
    width: x + 30,
    height: all.reduce((most, box) => Math.max(most, box.y + box.height), 0),
  };
}

/**
 * An SVG path from the right side of one box to the left of another, or of a table to its own right.
 * @param {Link} link
 * @param {number} start How far below the top of its box it starts.
 * @param {number} end
 */
export function pathOf({ from, to, via, isLabelled }, start, end) {
  let [x, y] = [from.x + BOX_WIDTH, from.y + start];
  let path = `M${x} ${y}`;
  if (from === to) return `${path}C${x + 36} ${y} ${x + 36} ${to.y + end} ${x} ${to.y + end}`;
  const stops = via.map((box) => [box.x, box.y, box.x + BOX_WIDTH]);
  stops.push([to.x - (isLabelled ? LABEL_WIDTH * 0.85 : 6), to.y + end, to.x]);
  for (const [left, level, right] of stops) {
    const bend = Math.max(30, Math.abs(left - x) / 2);
    path += `C${x + bend} ${y} ${left - bend} ${level} ${left} ${level}H${right}`;
    [x, y] = [right, level];
  }
  return path;
}
