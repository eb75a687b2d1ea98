//! `ALTER`.

use std::sync::Arc;

use lake_catalog::Table;
use lake_spec::{Column, same_name, sql_name};

use super::bind::Binder;
use super::defaults::{with_default, with_initial_default};
use super::planner::Planner;
use super::record::{Write, record};
use super::syntax::alter::{Alteration, ColumnAction};
use super::{execute, sort_keys};
use crate::write::{ColumnChange, Pending};
use crate::{Error, ErrorKind, OptionScope, Result, TableName};

/// Returns what the user should know.
pub(super) async fn run(
    pending: &mut Pending,
    planner: &Planner,
    name: &TableName,
    alteration: Alteration,
) -> Result<Vec<String>> {
    let table = pending.scope.table(name).cloned();
    match alteration {
        Alteration::RenameView(new) => pending.rename_view(name, &new)?,
        Alteration::RenameTable(new) => pending.rename_table(&*table?, &new)?,
        Alteration::PartitionBy(keys) => return pending.set_partition_keys(&table?, keys).await,
        Alteration::SortBy(orders) => {
            let (table, scope) = (table?, pending.scope.clone());
            let columns = table.columns.clone();
            let keys = move |_: &Binder| {
                orders.iter().map(|order| sort_keys::stored(&scope, &columns, order)).collect()
            };
            pending.set_sort_keys(&table, planner.bind(keys).await?);
        }
        Alteration::SetOptions(settings) => {
            let scope = OptionScope::Table(name.clone());
            execute::apply(planner, settings, |key, value| {
                pending.set_option(key, Some(&value), &scope)
            })
            .await?
        }
        Alteration::Column { path, is_optional, action } => {
            let (table, how) = (table?, (&path.parts[..], is_optional));
            let altered = alter_column(pending, planner, &table, how, action).await;
            let notes = altered.map_err(|error| error.at(path.span))?;
            if pending.scope.table(name)?.columns != table.columns {
                record(pending, planner, &table, Write { kind: "alter", ..Write::default() })
                    .await?;
            }
            return Ok(notes);
        }
    }
    Ok(Vec::new())
}

async fn alter_column(
    pending: &mut Pending,
    planner: &Planner,
    table: &Arc<Table>,
    (path, is_optional): (&[String], bool),
    action: ColumnAction,
) -> Result<Vec<String>> {
    let (found, name) = (find(&table.columns, path).cloned(), pending.scope.name_of(table));
    let change = match (action, found) {
        (ColumnAction::Add(..), Some(_)) | (ColumnAction::Drop, None) if is_optional => {
            return Ok(Vec::new());
        }
        (ColumnAction::Add(..), Some(column)) => {
            let message = format!("{name} already has a column {}", sql_name(&column.name));
            return Err(Error::new(ErrorKind::AlreadyExists, message)
                .with_hint("use ADD COLUMN IF NOT EXISTS"));
        }
        (ColumnAction::Add(column, default), None) => {
            ColumnChange::Add(planner.bind(|_| with_initial_default(*column, default)).await?)
        }
        (ColumnAction::SetDefault(Some(default)), Some(column)) => ColumnChange::SetDefault(
            planner.bind(|_| with_default((column, Some(default)))).await?.default,
        ),
        (ColumnAction::SetDefault(_), _) => ColumnChange::SetDefault(None),
        (ColumnAction::Drop, _) => ColumnChange::Drop,
        (ColumnAction::Rename(new), _) => ColumnChange::Rename(new),
        (ColumnAction::SetType(to), _) => ColumnChange::SetType(*to),
        (ColumnAction::SetNotNull(is_set), _) => ColumnChange::SetNotNull(is_set),
    };
    pending.alter_column(table, path, change).await.map_err(|error| match error.kind() {
        ErrorKind::NotFound => error,
        _ => error.context(format!("cannot alter {name}")),
    })
}

fn find<'a>(columns: &'a [Column], path: &[String]) -> Option<&'a Column> {
    let (first, rest) = path.split_first()?;
    let column = columns.iter().find(|column| same_name(&column.name, first))?;
    if rest.is_empty() { Some(column) } else { find(&column.children, rest) }
}
