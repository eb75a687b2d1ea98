//! One graph of all tables, views and queries.

use std::collections::{HashMap, HashSet};

use lake_catalog::{Step, Table};
use lake_spec::{Column, ColumnId};
use uuid::Uuid;

use super::inflows::{Columns, Folder, Start};
use super::stored::Input;
use super::{Edge, EdgeKind, Graph, Ledger, Node, NodeKind, Recorded, Role};
use crate::Result;
use crate::scope::Scope;
use crate::sql::Unstored;

/// The tables whose edges are wanted.
#[derive(Clone, Copy)]
pub(crate) enum Subjects {
    All,
    /// Those that the transaction has written, from the step in this position on.
    WrittenFrom(usize),
}

struct Builder<'a> {
    ledger: &'a Ledger,
    graph: Graph,
    /// The index of each node that is no table of the lake, by what it would be called.
    others: HashMap<(NodeKind, String), usize>,
    tables: HashMap<Uuid, (usize, &'a Table)>,
}

/// Blocks.
pub(crate) fn graph_of(
    scope: &Scope,
    unstored: &[Unstored],
    subjects: Subjects,
    has_indirect: bool,
) -> Result<Graph> {
    let ledger = &Ledger::load(scope)?;
    let mut folder = Folder::new(ledger, has_indirect);
    let mut builder =
        Builder { ledger, graph: Graph::default(), others: HashMap::new(), tables: HashMap::new() };
    let mut tables: Vec<_> = scope.objects().tables.iter().collect();
    tables.sort_by_cached_key(|table| scope.name_of(table).to_string());
    for table in &tables {
        let node = Node::new(scope.name_of(table).to_string(), NodeKind::Table);
        let index = builder.add(node, &table.columns);
        builder.tables.insert(table.uuid, (index, table));
    }
    let own: Vec<_> = (unstored.iter())
        .map(|own| {
            builder.add(
                Node { sql: own.text.sql.clone(), ..Node::new(&own.id, own.kind) },
                &own.columns,
            )
        })
        .collect();

    let written: Option<HashSet<_>> = match subjects {
        Subjects::All => None,
        Subjects::WrittenFrom(first) => {
            Some(scope.changes.steps().iter().skip(first).map(|step| step.table).collect())
        }
    };
    for (index, table) in tables.iter().enumerate() {
        let is_subject = written.as_ref().is_none_or(|written| written.contains(&table.uuid));
        builder.describe(index, table, is_subject);
        if is_subject {
            let ids = table.columns.iter().map(|column| column.id);
            builder.connect(index, ids, folder.fold(ledger.steps(table.uuid)));
        }
    }
    for (index, own) in own.into_iter().zip(unstored) {
        let (lineage, text) = (own.lineage.clone(), Some(own.text.clone()));
        let step = Recorded { step: Step::new(Uuid::nil(), "query"), lineage, text };
        builder.graph.nodes[index].role = Some(Role::Target);
        builder.connect(index, (0..).map(ColumnId).take(own.columns.len()), folder.unstored(&step));
    }
    let mut graph = builder.graph;
    graph.assign_roles();
    pass_labels(&mut graph);
    Ok(graph)
}

impl Builder<'_> {
    /// Returns its index. Its id gets a number if another node has it.
    fn add(&mut self, mut node: Node, columns: &[Column]) -> usize {
        let wanted = node.id.clone();
        for number in 2.. {
            if self.graph.node(&node.id).is_none() {
                break;
            }
            node.id = format!("{wanted}_{number}");
        }
        for column in columns {
            let own = node.add_column(&column.name);
            (own.column_type, own.label) =
                (Some(column.sql_type()), column.comment.text().map(Into::into));
        }
        self.graph.nodes.push(node);
        self.graph.nodes.len() - 1
    }

    fn describe(&mut self, index: usize, table: &Table, is_subject: bool) {
        let (steps, node) = (self.ledger.steps(table.uuid), &mut self.graph.nodes[index]);
        let last = steps.iter().rfind(|step| step.changes_table()).map(|step| step.step.snapshot);
        node.version = last.filter(|id| *id != Step::PENDING).map(|id| id.0);
        let chain = self.ledger.chain(steps);
        node.files = chain.iter().flat_map(|step| step.lineage.files()).cloned().collect();
        if !is_subject {
            return;
        }
        let mut seen = HashSet::new();
        let defining =
            chain.iter().filter(|step| step.step.is_recipe || !step.lineage.edges.is_empty());
        let sql: Vec<_> =
            defining.filter_map(|step| step.sql()).filter(|sql| seen.insert(*sql)).collect();
        node.sql = (!sql.is_empty()).then(|| sql.join(";\n"));
        // A count of rows has no edge, and yet its table is made from another.
        let reads = chain.first().into_iter().flat_map(|step| &step.lineage.reads);
        let is_other = |input: &Input| matches!(input, Input::Table(read) if self.ledger.heir(read.uuid).is_some_and(|heir| heir.uuid != table.uuid));
        if reads.map(|read| &read.input).any(is_other) {
            node.role = Some(Role::Target);
        }
    }

    /// The id of a start's node, and its column's name.
    fn end_of(&mut self, start: Start) -> Option<(String, String)> {
        let (index, column) = match start {
            Start::Live(table, column) => {
                let (index, table) = self.tables.get(&table)?;
                (*index, table.column(column)?.name.clone())
            }
            Start::Other(kind, id, column, column_type) => {
                let known = self.others.get(&(kind, id.clone())).copied();
                let index = known.unwrap_or_else(|| self.add(Node::new(&id, kind), &[]));
                self.others.insert((kind, id), index);
                self.graph.nodes[index].add_column(&column).column_type = column_type;
                (index, column)
            }
        };
        Some((self.graph.nodes[index].id.clone(), column))
    }

    /// `ids` are those of the node's columns, in order.
    fn connect(&mut self, index: usize, ids: impl Iterator<Item = ColumnId>, mut columns: Columns) {
        let node = self.graph.nodes[index].clone();
        for (column, id) in node.columns.iter().zip(ids) {
            let mut edges: Vec<Edge> = Vec::new();
            for ((start, _), (kind, expression)) in columns.remove(&id).unwrap_or_default() {
                let Some((source, name)) = self.end_of(start) else { continue };
                match edges.last_mut().filter(|last| last.from() == (&source, &name)) {
                    // A direct edge comes first, and covers the pair.
                    Some(last) => last.more_kinds.extend((!last.kind.is_direct()).then_some(kind)),
                    None => {
                        let passed =
                            (kind == EdgeKind::Identity).then(|| lake_spec::sql_name(&name));
                        let edge = Edge::new((&source, &name), (&node.id, &column.name), kind);
                        edges.push(Edge { expression: expression.or(passed), ..edge });
                    }
                }
            }
            edges.sort_by(|a, b| {
                (!a.kind.is_direct(), a.from()).cmp(&(!b.kind.is_direct(), b.from()))
            });
            self.graph.edges.extend(edges);
        }
    }
}

/// Gives a column without a label that of the one whose values it has unchanged.
fn pass_labels(graph: &mut Graph) {
    let mut labels = HashMap::new();
    for node in &graph.nodes {
        let own =
            node.columns.iter().filter_map(|own| Some((own.name.clone(), own.label.clone()?)));
        labels.extend(own.map(|(name, label)| ((node.id.clone(), name), label)));
    }
    let key = |(id, name): (&str, &str)| (id.to_owned(), name.to_owned());
    let mut waiting: Vec<_> =
        graph.edges.iter().filter(|edge| edge.kind == EdgeKind::Identity).collect();
    loop {
        let before = waiting.len();
        waiting.retain(|edge| {
            let Some(label) = labels.get(&key(edge.from())).cloned() else { return true };
            labels.entry(key(edge.to())).or_insert(label);
            false
        });
        if waiting.len() == before {
            break;
        }
    }
    for node in &mut graph.nodes {
        node.columns
            .iter_mut()
            .for_each(|own| own.label = labels.remove(&key((&node.id, &own.name))));
    }
}
