//! The plans behind those calls of the library that take no SQL.

use std::sync::Arc;

use datafusion::physical_expr::PhysicalExpr;
use lake_catalog::Table;
use lake_spec::{Column, ColumnType};

use super::bind::{Binder, Comparison, FeedRange, Keyed, Version};
use super::checks::parsed;
use super::functions::{Typed, scalar};
use super::planner::{Planned, Planner, with_large_stack};
use super::syntax::Span;
use super::syntax::ast::{Query, Source};
use crate::scope::Scope;
use crate::{Result, TableName};

/// All of a table or a view, with its label.
pub(crate) async fn plan_all_of(scope: &Scope, name: &TableName) -> Result<Planned> {
    Planner::of(scope).all_of(name).await
}

impl Planner {
    pub(crate) async fn all_of(&self, name: &TableName) -> Result<Planned> {
        let source = Source::Table { name: name.0.clone(), at: None };
        self.query(Query::all_of(source, Span::default())).await
    }
}

/// Blocks. A user's condition, ready to run on batches of these columns.
pub(crate) fn compile_condition(
    scope: &Scope,
    columns: &[Column],
    sql: &str,
) -> Result<Arc<dyn PhysicalExpr>> {
    with_large_stack(|| {
        let (expr, planner) = (parsed(sql, |parser| parser.expr())?, Planner::of(scope));
        let as_flag = |value: Typed| value.cast(&scalar(ColumnType::Boolean));
        let bound = Binder::new(&planner).on_batches(&expr, columns, "this condition", as_flag);
        bound.map(|(condition, _)| condition).map_err(|error| error.in_script(sql))
    })
}

pub(crate) async fn plan_changes(range: FeedRange) -> Result<Planned> {
    let columns = range.table.columns.clone();
    let mut planned = Planner::of(&range.last).plan(move |binder| binder.changes(&range)).await?;
    let own = planned.columns.len() - columns.len();
    planned.columns[own..]
        .iter_mut()
        .zip(columns)
        .for_each(|(column, stored)| column.comment = stored.comment);
    super::make_names_distinct(&mut planned.columns);
    Ok(planned)
}

pub(crate) async fn plan_differences(versions: [Version; 2], by: Comparison) -> Result<Planned> {
    Planner::of(&versions[1].0).plan(move |binder| binder.differences(&versions, &by)).await
}

pub(crate) async fn plan_restoration(now: Version, then: Version) -> Result<Planned> {
    Planner::of(&now.0).plan(move |binder| binder.restoration(&now, &then)).await
}

pub(crate) async fn plan_keyed(scope: Scope, table: Arc<Table>, keyed: Keyed) -> Result<Planned> {
    Planner::of(&scope).plan(move |binder| binder.keyed(&scope, &table, &keyed)).await
}
