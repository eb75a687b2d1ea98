//! Cuts rows into row groups, and encodes the columns of each on several threads.

use std::cmp::Reverse;
use std::io::Write;

use arrow::array::RecordBatch;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::errors::Result;
use parquet::file::writer::SerializedFileWriter;

use crate::threads::map_columns;

pub(super) struct RowGroups<W: Write + Send> {
    pub(super) file: SerializedFileWriter<W>,
    factory: ArrowRowGroupWriterFactory,
    /// Those of the unfinished row group, if there is one.
    leaves: Vec<ArrowColumnWriter>,
    rows: usize,
}

impl<W: Write + Send> RowGroups<W> {
    pub(super) fn new(writer: ArrowWriter<W>) -> Result<Self> {
        let (file, factory) = writer.into_serialized_writer()?;
        Ok(Self { file, factory, leaves: Vec::new(), rows: 0 })
    }

    pub(super) fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let mut done = 0;
        while done < batch.num_rows() {
            let rows = self.room().min(batch.num_rows() - done);
            self.encode(&batch.slice(done, rows))?;
            done += rows;
            if self.room() == 0 {
                self.flush()?;
            }
        }
        Ok(())
    }

    /// How many more rows the row group takes, if they are like those that it has.
    fn room(&self) -> usize {
        let (limits, bytes) = (self.file.properties(), self.unfinished_size());
        let by_bytes = limits
            .max_row_group_bytes()
            .and_then(|most| most.saturating_sub(bytes).checked_div(bytes.checked_div(self.rows)?));
        let by_rows = limits.max_row_group_row_count().map(|most| most.saturating_sub(self.rows));
        by_bytes.into_iter().chain(by_rows).min().unwrap_or(usize::MAX)
    }

    fn encode(&mut self, batch: &RecordBatch) -> Result<()> {
        if self.rows == 0 {
            self.leaves =
                self.factory.create_column_writers(self.file.flushed_row_groups().len())?;
        }
        self.rows += batch.num_rows();
        let (schema, mut rest) = (self.file.schema_descr(), &mut self.leaves[..]);
        let mut roots =
            (0..schema.num_columns()).map(|leaf| schema.get_column_root_idx(leaf)).peekable();
        let mut columns = Vec::new();
        for (root, pair) in batch.schema_ref().fields().iter().zip(batch.columns()).enumerate() {
            let count = std::iter::from_fn(|| roots.next_if_eq(&root)).count();
            columns.extend(rest.split_off_mut(..count).map(|leaves| (leaves, pair)));
        }
        // The largest first, so that no thread is left with it at the end.
        columns.sort_by_cached_key(|(leaves, _)| Reverse(size_of_leaves(leaves)));
        map_columns(columns, batch.num_rows(), |(leaves, (field, array))| {
            let mut pairs = leaves.iter_mut().zip(compute_leaves(field, array)?);
            pairs.try_for_each(|(leaf, values)| leaf.write(&values))
        })
        .map(drop)
    }

    pub(super) fn unfinished_size(&self) -> usize {
        size_of_leaves(&self.leaves)
    }

    /// Ends the unfinished row group.
    pub(super) fn flush(&mut self) -> Result<()> {
        let (leaves, rows) = (std::mem::take(&mut self.leaves), std::mem::take(&mut self.rows));
        if rows == 0 {
            return Ok(());
        }
        let chunks = map_columns(leaves, rows, ArrowColumnWriter::close)?;
        let mut group = self.file.next_row_group()?;
        chunks.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut group))?;
        group.close().map(drop)
    }
}

fn size_of_leaves(leaves: &[ArrowColumnWriter]) -> usize {
    leaves.iter().map(ArrowColumnWriter::get_estimated_total_bytes).sum()
}
