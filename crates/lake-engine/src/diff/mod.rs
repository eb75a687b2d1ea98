//! The net difference between two versions of a table.

mod cells;
mod columns;
mod rows;

use std::sync::Arc;

use futures::{StreamExt, stream};
use lake_spec::arrow::schema;
use lake_spec::{Column, ColumnType, same_name, sql_name};

use self::cells::Cells;
pub(crate) use self::columns::column_changes;
use crate::inspect::Lives;
use crate::names::find_column;
use crate::runtime::blocking;
use crate::sql::{self, Comparison, Planned, Version};
use crate::{At, Error, Reader, Report, Result, Rows, TableName};

/// How to compare two versions.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct DiffOptions {
    /// The columns that identify a row in both. Without any, rows pair by row id; across a replace,
    /// which ends those, whole rows are compared.
    pub by: Vec<String>,
    /// Numbers that are no further apart than this count as equal.
    pub tolerance: f64,
}

impl Reader {
    /// Compares a table at `from` with itself at `to`, by default this reader's snapshot.
    ///
    /// The columns are `change`, the key, `column`, `old` and `new`. First come the changes to columns:
    /// `column_added`, `column_dropped`, `column_renamed`, `type_changed` and `label_changed`. Then, by
    /// key, a row for each `insert` and `delete`, and for each cell of an `update`.
    pub async fn diff(
        &self,
        table: impl Into<TableName>,
        from: impl Into<At>,
        to: Option<At>,
        options: &DiffOptions,
    ) -> Result<Report> {
        let (planned, cells, notes) = self.compare(table.into(), from.into(), to, options).await?;
        let (tables, schema) = (&cells.tables, Arc::clone(&cells.schema));
        let mut of_columns =
            Some(cells.lines(&columns::differences(tables, &cells.by.columns), None)?);
        // After the first batch, so that a key that repeats is an error before any row.
        let batches =
            planned.run().await?.map(Some).chain(stream::iter([None])).flat_map(move |batch| {
                let lines = batch.map(|batch| cells.of_rows(&batch?));
                let first = of_columns.take().filter(|_| !matches!(lines, Some(Err(_))));
                stream::iter(first.map(Ok).into_iter().chain(lines))
            });
        Ok(Report { rows: Rows::from_stream(schema, batches), notes })
    }

    async fn compare(
        &self,
        name: TableName,
        from: At,
        to: Option<At>,
        options: &DiffOptions,
    ) -> Result<(Planned, Cells, Vec<String>)> {
        if options.tolerance.is_nan() || options.tolerance < 0.0 {
            return Err(Error::invalid("the tolerance must be a number, and not negative"));
        }
        let (wanted, scope) = (name.clone(), self.scope().await?);
        let load = move || -> Result<[Version; 2]> {
            let lives = Lives::load(&scope)?;
            let [old, new] =
                [scope.at(from)?, to.map_or_else(|| Ok(scope.clone()), |to| scope.at(to))?];
            let tables = (lives.table_at(&old, &wanted)?, lives.table_at(&new, &wanted)?);
            Ok([(old, tables.0), (new, tables.1)])
        };
        let (mut versions, mut notes) = (blocking(load).await?, Vec::new());
        let by = comparison(&versions, &name, &options.by)?;
        let is_keyless = by.keys.is_some() && !by.are_keys_unique;
        if is_keyless {
            let exactly = if options.tolerance > 0.0 { ", with no tolerance" } else { "" };
            notes.push(format!(
                "{name} was replaced in between, so whole rows are compared{exactly}; to see cells, name a key with --by"
            ));
        }

        let (tables, mut read) =
            ([Arc::clone(&versions[0].1), Arc::clone(&versions[1].1)], by.clone());
        versions[0].1 = Arc::new(columns::with_new_fields(&tables, &mut read.columns));
        let old_width = versions[0].1.columns.len();
        let snapshot = versions[1].0.state.snapshot.id.0;
        let planned = sql::plan_differences(versions, read).await?;
        let name_of = |index: usize| tables[1].columns[by.columns[index][1]].name.clone();
        let key_names: Vec<_> = match &by.keys {
            Some(keys) => keys.iter().map(|key| name_of(*key)).collect(),
            None => vec!["rowid".into()],
        };
        let keys: Vec<_> = planned.columns[2..]
            .iter()
            .zip(key_names)
            .map(|(column, name)| column.clone().named(name))
            .collect();
        let first_flag = 2 + keys.len();
        let first_value = first_flag + by.columns.len();

        let keys = if is_keyless { Vec::new() } else { keys };
        let text = |name| Column::new(name, ColumnType::Varchar);
        // A key gives way to the four names that programs rely on.
        let mut columns = [&["change", "column", "old", "new"].map(text), &keys[..]].concat();
        sql::make_names_distinct(&mut columns);
        columns[1..].rotate_left(3);
        let cells = Cells {
            snapshot,
            name,
            schema: schema(&columns),
            keys,
            tables,
            first_flag,
            first_values: [first_value, first_value + old_width],
            by,
            tolerance: options.tolerance,
        };
        Ok((planned, cells, notes))
    }
}

fn comparison(
    [(_, old), (_, new)]: &[Version; 2],
    name: &TableName,
    by: &[String],
) -> Result<Comparison> {
    let columns = columns::pairs(old, new);
    let key = |wanted: &String| {
        let has_name = |side: usize| {
            columns
                .iter()
                .position(|pair| same_name(&[old, new][side].columns[pair[side]].name, wanted))
        };
        has_name(1).or(has_name(0)).ok_or_else(|| {
            let missing =
                find_column(wanted, name, &[&new.columns[..], &old.columns].concat()).err();
            missing.unwrap_or_else(|| {
                Error::invalid(format!(
                    "the key {} is in only one of the two versions",
                    sql_name(wanted)
                ))
            })
        })
    };
    let keys = match by {
        [] if old.id == new.id => None,
        [] => Some((0..columns.len()).collect()),
        _ => Some(by.iter().map(key).collect::<Result<_>>()?),
    };
    Ok(Comparison { columns, keys, are_keys_unique: !by.is_empty() })
}
