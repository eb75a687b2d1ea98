//! Lineage that is told and not traced: by a call, or by a document in a commit's extra info.

use std::sync::Arc;

use lake_catalog::{Step, Table};
use lake_spec::{ColumnId, SnapshotId, same_name};

use super::stored::{Input, Lineage, Origin, Read, Text};
use super::{Edge, Graph, Ledger, Recorded};
use crate::names::find_column;
use crate::scope::Scope;
use crate::write::{Draft, Pending};
use crate::{Error, Result, TableName};

/// R writes names without quotes, so one with a dot may be all of a table's own.
fn find<'a>(scope: &'a Scope, id: &str) -> Option<&'a Arc<Table>> {
    let names = [TableName::from(id), TableName(vec![id.into()])];
    names.iter().find_map(|name| scope.find_table(name).ok().flatten())
}

fn targets(graph: &Graph) -> Vec<&str> {
    let is_target = |id: &&str| graph.edges.iter().any(|edge| edge.target == *id);
    graph.nodes.iter().map(|node| node.id.as_str()).filter(is_target).collect()
}

/// The step for the edges into the node `id`, which is `table`, and an error for each edge that is left out.
fn draft(scope: &Scope, graph: &Graph, (id, table): (&str, &Table)) -> (Draft, Vec<Error>) {
    let (mut lineage, mut errors) = (Lineage::default(), Vec::new());
    let mut text =
        Text { sql: graph.node(id).and_then(|node| node.sql.clone()), ..Text::default() };
    for edge in graph.edges.iter().filter(|edge| edge.target == id) {
        let ends = find_column(&edge.target_column, &scope.name_of(table), &table.columns)
            .and_then(|column| Ok((column.id, origin(scope, edge, table, &mut lineage)?)));
        let Ok((column, origin)) = ends.map_err(|error| errors.push(error)) else { continue };
        if edge.kind.is_direct() {
            lineage.edges.push((column, origin, edge.kind));
            lineage.overwritten.push(column);
            text.expressions.push(edge.expression.clone());
        } else {
            lineage.indirect.extend(edge.kinds().map(|kind| (origin, kind)));
            lineage.shaped.push(column);
        }
    }
    for ids in [&mut lineage.overwritten, &mut lineage.shaped] {
        ids.sort_unstable();
        ids.dedup();
    }
    lineage.indirect.sort_unstable();
    lineage.indirect.dedup();
    (Draft { kind: Step::DECLARED, rows: None, lineage, text: Some(text) }, errors)
}

fn origin(scope: &Scope, edge: &Edge, own: &Table, lineage: &mut Lineage) -> Result<Origin> {
    if let Some(table) = find(scope, &edge.source) {
        let column = find_column(&edge.source_column, &scope.name_of(table), &table.columns)?;
        let mut read = Read::of(scope, table);
        match &mut read.input {
            input if table.uuid == own.uuid => *input = Input::Own,
            Input::Table(read) => read.is_pinned = false,
            _ => {}
        }
        return Ok(Origin(lineage.read(read), column.id));
    }
    let input = Input::Outside(edge.source.clone());
    let known = lineage.reads.iter().position(|read| read.input == input);
    let index = known.unwrap_or_else(|| lineage.read(Read { input, columns: Vec::new() }));
    let columns = &mut lineage.reads[index].columns;
    let known = columns.iter().find(|column| same_name(&column.1, &edge.source_column));
    let id = known.map(|column| column.0).unwrap_or_else(|| {
        columns.push((ColumnId(columns.len() as i64), edge.source_column.clone(), String::new()));
        ColumnId(columns.len() as i64 - 1)
    });
    Ok(Origin(index, id))
}

impl Pending {
    pub(crate) fn declare_lineage(&mut self, graph: &Graph) -> Result<()> {
        if graph.edges.is_empty() {
            return Err(Error::invalid("the lineage to declare has no edge"));
        }
        for id in targets(graph) {
            let table =
                find(&self.scope, id).map_or_else(|| self.scope.table(&id.into()), Ok)?.clone();
            if !self.scope.changes.steps().iter().any(|step| step.table == table.uuid) {
                return Err(Error::invalid(format!(
                    "cannot declare the lineage of {id}, which this transaction has not written"
                ))
                .with_hint("declare it after the write, in the same transaction"));
            }
            let (draft, errors) = draft(&self.scope, graph, (id, &table));
            errors
                .into_iter()
                .try_for_each(|error| Err(error.context("cannot declare this lineage")))?;
            self.note(&table, draft)?;
        }
        Ok(())
    }
}

fn document(extra_info: Option<&str>) -> Option<Graph> {
    Graph::from_json(extra_info.filter(|text| text.contains("\"edges\""))?).ok()
}

/// Or a user could give a closed table its lineage.
pub(crate) fn check_extra_info(scope: &Scope, extra_info: Option<&str>) -> Result<()> {
    let Some(graph) = scope.partial_grant().and_then(|_| document(extra_info)) else {
        return Ok(());
    };
    let is_open = |id| scope.check_is_open(TableName::from(id).schema());
    let all = targets(&graph).into_iter().try_for_each(is_open);
    all.map_err(|error| error.context("cannot record the lineage in the extra info"))
}

/// The steps that the documents in the extra info of the `wanted` snapshots stand for.
///
/// Extra info is free text, so what is no document, or names nothing in the lake, is passed over.
pub(super) fn in_extra_info(
    ledger: &Ledger,
    wanted: impl Fn(SnapshotId) -> bool,
) -> Result<Vec<Step>> {
    let mut steps = Vec::new();
    for record in ledger.records.iter().filter(|record| wanted(record.snapshot.id)) {
        let (snapshot, info) = (record.snapshot.id, record.info.extra_info.as_deref());
        let Some(graph) = document(info) else { continue };
        // It may have expired just now.
        let Ok(then) = ledger.scope.at(snapshot.0.into()) else { continue };
        let so_far = |table: &Table| {
            let steps = ledger.steps(table.uuid);
            &steps[..steps.partition_point(|step| step.step.snapshot <= snapshot)]
        };
        let is_now = |step: &&Recorded| step.step.snapshot == snapshot;
        let written = || {
            then.objects()
                .tables
                .iter()
                .filter(|table| so_far(table).last().as_ref().is_some_and(is_now))
        };
        for id in targets(&graph) {
            // The node of a lone query has no name of its own.
            let only = written().next().filter(|_| id == "output" && written().count() == 1);
            let Some(table) = find(&then, id).or(only) else { continue };
            let Some(last) = so_far(table).last() else { continue };
            let reads_lake =
                |step: &Recorded| step.lineage.reads.iter().any(|read| read.table().is_some());
            let is_known = |step: &Recorded| reads_lake(step) || step.step.kind == Step::DECLARED;
            if so_far(table).iter().filter(|step| is_now(step) || !is_now(&last)).any(is_known) {
                continue;
            }
            let (mut draft, _) = draft(&then, &graph, (id, table));
            for read in &mut draft.lineage.reads {
                if let Input::Table(read) = &mut read.input {
                    read.snapshot = last.step.snapshot;
                }
            }
            steps.push(Step { snapshot, position: i64::MAX, ..draft.into_step(table)? });
        }
    }
    Ok(steps)
}

/// Blocks. The lineage that is only in the extra info of snapshots which are about to expire.
pub(crate) fn steps_to_keep(scope: &Scope, expiring: &[SnapshotId]) -> Result<Vec<Step>> {
    in_extra_info(&Ledger::of_steps(scope)?, |id| expiring.binary_search(&id).is_ok())
}
