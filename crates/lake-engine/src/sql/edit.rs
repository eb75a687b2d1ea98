//! `UPDATE`, `DELETE`, `TRUNCATE` and `MERGE`.

use std::sync::Arc;

use lake_catalog::Requirement;

use super::planner::{Planned, Planner};
use super::record::{Write, record};
use super::syntax::dml::{Action, Clause, Edit, EditKind, Values};
use crate::write::{Pending, Repeats};
use crate::{Result, RowCounts, TableName};

pub(super) async fn plan(planner: &Planner, edit: Edit) -> Result<Planned> {
    let span = edit.table.span;
    let (scope, name) =
        planner.catalogs.find_relation(&edit.table.parts).map_err(|error| error.at(span))?;
    let (table, scope) =
        (Arc::clone(scope.table(&name).map_err(|error| error.at(span))?), scope.clone());
    planner.plan(move |binder| binder.edit(&edit, &scope, &table)).await
}

pub(super) async fn run(
    pending: &mut Pending,
    planner: &Planner,
    name: &TableName,
    edit: Edit,
) -> Result<RowCounts> {
    let table = Arc::clone(pending.scope.table(name).map_err(|error| error.at(edit.table.span))?);
    let repeats = match &edit.kind {
        // It makes no difference which of two rows deletes a third.
        EditKind::Filtered { assignments: None, .. } => Repeats::CountOnce,
        EditKind::Filtered { .. } => Repeats::AreAnError,
        EditKind::Merge { clauses, .. } => {
            // To the format two inserts never conflict, even of the one key that both found missing.
            if clauses.iter().any(|clause| matches!(clause.action, Action::Insert(_))) {
                pending.scope.changes_mut().require(Requirement::Unchanged(table.id));
            }
            Repeats::AreAnError
        }
    };
    pending.scope.changes_mut().require(Requirement::UnchangedIfAltered(table.id));
    let columns: Vec<_> = table.columns.iter().map(|column| column.id).collect();
    let (kind, shapes_all, takes_all) = match &edit.kind {
        EditKind::Filtered { assignments, from, filter } => {
            let kind = if assignments.is_some() { "update" } else { "delete" };
            (kind, assignments.is_none(), from.is_none() && filter.is_none())
        }
        EditKind::Merge { clauses, .. } => {
            let shapes =
                |clause: &Clause| matches!(clause.action, Action::Insert(_) | Action::Delete);
            ("merge", clauses.iter().any(shapes), false)
        }
    };
    let is_positional = matches!(&edit.kind, EditKind::Merge { clauses, .. } if clauses.iter().any(goes_by_position));
    let mut planned = plan(planner, edit).await?;
    let traced = std::mem::take(&mut planned.traced);
    let is_overwritten =
        |index: &usize| takes_all && (shapes_all || traced.columns.contains_key(index));
    let overwritten =
        (0..columns.len()).filter(is_overwritten).map(|index| columns[index]).collect();
    let counts = match planner.is_rehearsal() {
        true => RowCounts::default(),
        false => pending.edit(&table, planned.run().await?, repeats).await?,
    };
    let write = Write {
        kind,
        rows: Some(counts.changed()),
        traced,
        columns,
        shapes_all,
        overwritten,
        is_positional,
    };
    record(pending, planner, &table, write).await.map(|()| counts)
}

fn goes_by_position(clause: &Clause) -> bool {
    let (Action::Insert(values) | Action::Update(values)) = &clause.action else { return false };
    matches!(values, Values::InOrder(_) | Values::Source { by_name: false })
}
