//! The one sink: a few rows are inlined in the catalog, and more stream to Parquet files.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use futures::{StreamExt, TryStreamExt, stream};
use lake_catalog::{Change, NewRows, Table, can_inline};
use lake_spec::Column;
use lake_spec::arrow::{StatsCollector, to_values};

use super::data_file::{DataFileWriter, FileSettings, option};
use super::{Casts, Existing, Pending, Shape};
use crate::{Error, Result, Rows, TableName};

const DEFAULT_INLINING_LIMIT: usize = 10;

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
        self.insert(&Shape::new(table, name.clone(), &columns, Casts::Sql)?, rows).await.map(Some)
    }

    /// Adds rows to the table of `shape`, and returns how many.
    pub(crate) async fn insert(&mut self, shape: &Shape, rows: Rows) -> Result<u64> {
        let table = shape.table();
        let options = &self.scope.state.options;
        // In an encrypted lake inlined rows would be fine, but its next file would not.
        if options.of_lake("encrypted") == Some("true") {
            return Err(Error::unsupported(
                "this lake is encrypted, and encrypted lakes are not supported",
            ));
        }
        let limit =
            option(options, table, "data_inlining_row_limit")?.unwrap_or(DEFAULT_INLINING_LIMIT);
        let limit = if can_inline(&table.columns) { limit } else { 0 };

        let mut batches = rows
            .try_filter(|batch| std::future::ready(batch.num_rows() > 0))
            .map(|batch| shape.apply(&batch?))
            .fuse();
        let (mut first, mut count) = (Vec::new(), 0);
        while count <= limit
            && let Some(batch) = batches.try_next().await?
        {
            count += batch.num_rows();
            first.push(batch);
        }
        if count == 0 {
            return Ok(0);
        }
        if count <= limit
            && let Some(rows) = inline(table, &first)?
        {
            self.scope.changes_mut().push(Change::InlineRows(table.id, Arc::new(rows)));
            return Ok(count as u64);
        }
        self.write_files(table, stream::iter(first).map(Ok).chain(batches)).await
    }

    async fn write_files(
        &mut self,
        table: &Arc<Table>,
        mut batches: impl futures::Stream<Item = Result<RecordBatch>> + Unpin,
    ) -> Result<u64> {
        let settings = FileSettings::new(&self.scope, table).await?;
        let mut count = 0;
        let mut next = batches.try_next().await?;
        while next.is_some() {
            let mut writer = DataFileWriter::new(&self.scope.lake, table, &settings)?;
            while let Some(batch) = next.take_if(|_| !writer.is_full()) {
                count += batch.num_rows() as u64;
                writer.write(&batch).await?;
                next = batches.try_next().await?;
            }
            let (file, guard) = writer.finish().await?;
            self.files.push((file.path.clone(), guard));
            self.scope.changes_mut().push(Change::AddFile(table.id, Arc::new(file)));
        }
        Ok(count)
    }
}

/// The rows for the catalog, or `None` if one of them is safe only in a file.
fn inline(table: &Table, batches: &[RecordBatch]) -> Result<Option<NewRows>> {
    let (mut rows, mut stats) = (Vec::new(), StatsCollector::default());
    for batch in batches {
        let mut new = vec![Vec::new(); batch.num_rows()];
        for (array, column) in batch.columns().iter().zip(&table.columns) {
            stats.add(array, column)?;
            let values = to_values(array, column)?;
            if !values.iter().all(|value| value.survives_inlining(column)) {
                return Ok(None);
            }
            new.iter_mut().zip(values).for_each(|(row, value)| row.push(value));
        }
        rows.append(&mut new);
    }
    Ok(Some(NewRows { rows, stats: stats.finish() }))
}
