//! The one sink: a few rows are inlined in the catalog, and more stream to Parquet files.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::arrow::datatypes::Int64Type;
use futures::{StreamExt, TryStreamExt, stream};
use lake_catalog::{Change, Inlining, NewFile, NewRows, Table};
use lake_spec::Column;
use lake_spec::arrow::{StatsCollector, to_values};

use super::arrange::{Batches, arrange};
use super::data_file::{write_files, write_files_per_thread};
use super::file_settings::FileSettings;
use super::{Casts, Existing, Pending, Shape};
use crate::{Result, Rows, TableName};

impl Pending {
    /// Creates a table that holds `rows`, and returns how many, or `None` if an older table is kept.
    pub(crate) async fn create_table_from(
        &mut self,
        name: &TableName,
        columns: Vec<Column>,
        comment: Option<String>,
        existing: Existing,
        rows: Rows,
    ) -> Result<Option<u64>> {
        let Some(table) = self.create_table(name, columns.clone(), comment, existing)? else {
            return Ok(None);
        };
        self.insert(Shape::new(table, name.clone(), &columns, Casts::Sql)?, rows).await.map(Some)
    }

    /// Adds rows to the table of `shape`, and returns how many.
    pub(crate) async fn insert(&mut self, shape: Shape, rows: Rows) -> Result<u64> {
        let table = Arc::clone(shape.table());
        let batches = rows
            .try_filter(|batch| std::future::ready(batch.num_rows() > 0))
            .map(move |batch| shape.apply_to_new(&batch?));
        self.append(&table, batches.boxed()).await
    }

    pub(super) async fn append(&mut self, table: &Arc<Table>, batches: Batches) -> Result<u64> {
        let mut count = 0;
        for change in self.store(table, batches).await? {
            count += match &change {
                Change::AddFile(file) => file.record_count.unsigned_abs(),
                Change::InlineRows(new) => new.rows.len() as u64,
                _ => 0,
            };
            self.scope.changes_mut().push(change);
        }
        Ok(count)
    }

    /// Returns the changes that would add the rows.
    pub(super) async fn store(
        &mut self,
        table: &Arc<Table>,
        batches: Batches,
    ) -> Result<Vec<Change>> {
        let rules = self.scope.state.inlining;
        let limit = if rules.takes_rows_of(&table.columns) {
            self.scope.inlining_limit(table)?
        } else {
            0
        };
        let (mut batches, mut first, mut count) = (batches.fuse(), Vec::new(), 0);
        while count <= limit
            && let Some(batch) = batches.try_next().await?
        {
            count += batch.num_rows();
            first.push(batch);
        }
        if count == 0 {
            return Ok(Vec::new());
        }
        let is_sorted = self.scope.option(table, "sort_on_insert")?.unwrap_or(true);
        if count <= limit {
            let few = stream::iter(first.clone()).map(Ok).boxed();
            let sorted: Vec<_> =
                arrange(&self.scope, table, false, is_sorted, few)?.try_collect().await?;
            if let Some(rows) = inline(table, &sorted, rules)? {
                let id = self.scope.changes_mut().next_id();
                return Ok(vec![Change::InlineRows(Arc::new(NewRows { id, ..rows }))]);
            }
        }

        let settings = FileSettings::new(&self.scope, table).await?;
        let batches = arrange(
            &self.scope,
            table,
            true,
            is_sorted,
            stream::iter(first).map(Ok).chain(batches).boxed(),
        )?;
        let written = match self.scope.option(table, "per_thread_output")? {
            Some(true) => write_files_per_thread(settings, batches).await?,
            _ => Box::pin(write_files(settings, batches)).await?,
        };
        let add = |(file, guard): (NewFile, _)| {
            self.files.push((file.path.path.clone(), guard));
            Change::AddFile(Arc::new(NewFile { id: self.scope.changes_mut().next_id(), ..file }))
        };
        Ok(written.into_iter().map(add).collect())
    }
}

/// The rows for the catalog, or `None` if one of them is safe only in a file.
fn inline(
    table: &Arc<Table>,
    batches: &[RecordBatch],
    rules: &Inlining,
) -> Result<Option<NewRows>> {
    let (mut rows, mut stats) = (Vec::new(), StatsCollector::default());
    for batch in batches {
        let ids = batch.column(table.columns.len()).as_primitive::<Int64Type>();
        let mut new: Vec<_> = ids.iter().map(|id| (id, Vec::new())).collect();
        for (array, column) in batch.columns().iter().zip(&table.columns) {
            stats.add(array, column)?;
            let values = to_values(array, column)?;
            if !values
                .iter()
                .all(|value| value.survives_inlining(column) && rules.takes_value(value, column))
            {
                return Ok(None);
            }
            new.iter_mut().zip(values).for_each(|(row, value)| row.1.push(value));
        }
        rows.append(&mut new);
    }
    // DuckDB can leave two rows with one id, and only a file could tell those apart.
    let mut ids = HashSet::new();
    let are_distinct = rows.iter().filter_map(|row| row.0).all(|id| ids.insert(id));
    Ok(are_distinct.then(|| NewRows {
        id: 0,
        table: Arc::clone(table),
        rows,
        stats: stats.finish(),
    }))
}
