//! `INSERT`.

use std::sync::Arc;

use lake_catalog::Table;
use lake_spec::arrow::{Match, cast, schema, to_array, to_values};
use lake_spec::{Column, Value};

use super::bind::{Binder, Traced};
use super::defaults::is_computed;
use super::planner::Planner;
use super::record::{Write, record};
use super::syntax::ast::{Expr, Kind, Source};
use super::syntax::dml::Insert;
use crate::names::find_column;
use crate::rows::record_batch;
use crate::write::{Casts, Pending, Shape, blame};
use crate::{Error, Result, Rows, TableName};

pub(super) async fn run(
    pending: &mut Pending,
    planner: &Planner,
    name: &TableName,
    insert: Insert,
) -> Result<u64> {
    let at_table = |error: Error| error.at(insert.table.span);
    let table = Arc::clone(pending.scope.table(name).map_err(at_table)?);
    let name = pending.scope.name_of(&table);
    let targets = targets(&table, &name, &insert.columns).map_err(at_table)?;
    let is_positional = insert.columns.is_empty() && !insert.by_name && insert.rows.is_some();
    let (columns, rows, mut traced) = match insert.rows {
        None => (Vec::new(), Some(batch(&[], &[Vec::new()])?), Traced::default()),
        Some(query)
            if !insert.by_name && matches!(query.only_source(), Some(Source::Values(_))) =>
        {
            let (name, columns) = (name.clone(), targets.clone());
            let values = move |binder: &Binder| {
                let rows = if let Some(Source::Values(rows)) = query.only_source() {
                    &rows[..]
                } else {
                    &[]
                };
                let rows = rows.iter().map(|row| values(binder, &name, &columns, row));
                Ok((batch(&columns, &rows.collect::<Result<Vec<_>>>()?)?, binder.traced(&[])))
            };
            let (rows, traced) = planner.bind(values).await?;
            (targets, Some(rows), traced)
        }
        Some(query) => {
            let span = query.span;
            let mut planned = planner.source(query).await?;
            if !insert.by_name {
                check_width(&name, targets.len(), planned.columns.len())
                    .map_err(|error| error.at(span))?;
                planned.rename(targets.into_iter().map(|column| column.name).collect());
            }
            let (columns, traced) = (planned.columns.clone(), std::mem::take(&mut planned.traced));
            let rows = if planner.is_rehearsal() { None } else { Some(planned.run().await?) };
            (columns, rows, traced)
        }
    };
    let shape = Shape::new(Arc::clone(&table), name.clone(), &columns, Casts::Sql)?;
    let rows = match rows.filter(|_| !planner.is_rehearsal()) {
        Some(rows) => pending.insert(shape, rows).await?,
        None => 0,
    };
    let id = |column: &Column| find_column(&column.name, &name, &table.columns).map(|own| own.id);
    let columns = columns.iter().map(id).collect::<Result<Vec<_>>>()?;
    traced.is_changing |=
        table.columns.iter().any(|own| is_computed(own) && !columns.contains(&own.id));
    let write = Write {
        kind: "insert",
        rows: Some(rows),
        traced,
        columns,
        is_positional,
        ..Write::default()
    };
    record(pending, planner, &table, write).await.map(|()| rows)
}

fn targets(table: &Table, name: &TableName, named: &[String]) -> Result<Vec<Column>> {
    let find = |wanted: &String| find_column(wanted, name, &table.columns).cloned();
    if named.is_empty() { Ok(table.columns.clone()) } else { named.iter().map(find).collect() }
}

pub(super) fn check_width(table: &TableName, wanted: usize, given: usize) -> Result<()> {
    if wanted != given {
        return Err(Error::invalid(format!(
            "the number of values in a row is {given}, but {table} takes {wanted} here"
        ))
        .with_hint("list the columns to fill, or use INSERT INTO … BY NAME"));
    }
    Ok(())
}

/// Brings each cell to its column's type by itself, so that no common type rounds it on the way.
fn values(
    binder: &Binder,
    table: &TableName,
    targets: &[Column],
    row: &[Expr],
) -> Result<Vec<Value>> {
    check_width(table, targets.len(), row.len()).map_err(|error| error.at(row[0].span))?;
    let cell = |expr: &Expr, target: &Column| -> Result<Value> {
        let value = match &expr.kind {
            Kind::Null => return Ok(Value::Null),
            Kind::Default => binder.default_of(target)?,
            _ => binder.single_value(expr)?,
        };
        let array = to_array([&value.evaluate()?], &value.ty)?;
        let cast = cast(&array, &value.ty, target, Match::Name)
            .and_then(|array| to_values(&array, target));
        Ok(cast.map_err(|error| blame(error.into(), table, target))?.pop().unwrap_or(Value::Null))
    };
    row.iter()
        .zip(targets)
        .enumerate()
        .map(|(index, (expr, target))| {
            let value = cell(expr, target).map_err(|error| error.at(expr.span));
            value.inspect(|_| binder.trace_cell(index, expr))
        })
        .collect()
}

fn batch(columns: &[Column], rows: &[Vec<Value>]) -> Result<Rows> {
    let arrays = columns
        .iter()
        .enumerate()
        .map(|(index, column)| to_array(rows.iter().map(|row| &row[index]), column));
    Ok(record_batch(schema(columns), arrays.collect::<Result<_, _>>()?, rows.len())?.into())
}
