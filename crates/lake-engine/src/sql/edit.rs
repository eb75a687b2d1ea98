//! `UPDATE`, `DELETE`, `TRUNCATE` and `MERGE`.

use std::sync::Arc;

use lake_catalog::Requirement;

use super::planner::{Planned, Planner};
use super::syntax::dml::{Action, Edit, EditKind};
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
    pending.edit(&table, plan(planner, edit).await?.run().await?, repeats).await
}
