// The lineage graph, and the part of it that bears on some columns.

/**
 * @typedef {LineageNode & {fields: Field[]}} Entity A table, a view or a file.
 * @typedef {Column & {entity: Entity, inputs: Edge[], outputs: Edge[]}} Field One of its columns.
 * @typedef {{source: Field, target: Field, isDirect: boolean, kind: Cell, expression: Cell}} Edge
 * @typedef {{entities: Entity[], edges: Edge[]}} Graph
 */

/**
 * @param {Answers["lineage"]} answer
 * @param {boolean} withIndirect
 * @returns {Graph}
 */
export function graphOf(answer, withIndirect) {
  const entities = answer.nodes.map((node) => {
    /** @type {Entity} */
    const entity = { ...node, fields: [] };
    entity.fields = node.columns.map((column) => ({ ...column, entity, inputs: [], outputs: [] }));
    return entity;
  });
  const fields = entities.flatMap((entity) => entity.fields);
  const edges = answer.edges
    .filter(([, , isDirect]) => isDirect || withIndirect)
    .map(([source, target, isDirect, kind, expression]) => {
      const edge = { source: fields[source], target: fields[target], isDirect, kind, expression };
      edge.source.outputs.push(edge);
      edge.target.inputs.push(edge);
      return edge;
    });
  return { entities, edges };
}

/**
 * All that the `start` is made from, or all that is made from it, nearest first.
 * @param {Field[]} start
 * @param {boolean} isUpstream
 */
export function reach(start, isUpstream) {
  const fields = new Set(start);
  /** @type {Edge[]} */
  const edges = [];
  for (const field of fields) {
    for (const edge of isUpstream ? field.inputs : field.outputs) {
      edges.push(edge);
      fields.add(isUpstream ? edge.source : edge.target);
    }
  }
  return { fields: [...fields].slice(start.length), edges };
}

/** @param {Field} field */
export function fullName(field) {
  return `${field.entity.id}.${field.name}`;
}

/** @param {Edge} edge */
export function isComputed(edge) {
  return edge.isDirect && edge.kind !== "identity";
}
