//! Writes Parquet data files, with field ids and statistics.

use std::sync::Arc;

use datafusion::arrow::array::{Array, RecordBatch};
use datafusion::arrow::compute::{filter_record_batch, is_not_null, is_null};
use futures::{SinkExt, StreamExt, TryStreamExt};
use lake_catalog::NewFile;
use lake_formats::map_columns;
use lake_spec::arrow::StatsCollector;
use lake_spec::{Column, ColumnType, ROW_ID_FIELD, ROW_ID_NAME, StoredPath, same_name};
use tokio::task::JoinSet;

use super::arrange::{Batches, hive_folders, partition_runs};
use super::file_settings::{FileSettings, NewParquet};
use crate::storage::Uncommitted;
use crate::{Error, Result};

/// Their ids are still to be given.
type Written = Vec<(NewFile, Uncommitted)>;

/// Writes batches that are arranged for the table, a partition at a time.
pub(super) async fn write_files(
    settings: Arc<FileSettings>,
    mut batches: Batches,
) -> Result<Written> {
    let ids = settings.table.columns.len();
    // A file either has a column of row ids, or numbers all its rows anew.
    let mut open: [Option<DataFileWriter>; 2] = [None, None];
    let mut written = Vec::new();
    while let Some(batch) = batches.try_next().await? {
        for (values, rows) in partition_runs(&settings.table, &batch)? {
            for (slot, has_row_ids) in open.iter_mut().zip([true, false]) {
                if let Some(writer) =
                    slot.take_if(|open| open.partition != values || open.is_full())
                {
                    written.push(writer.finish().await?);
                }
                let mask = if has_row_ids { is_not_null } else { is_null }(rows.column(ids))?;
                if mask.true_count() > 0 {
                    let writer = match slot {
                        Some(writer) => writer,
                        None => slot.insert(DataFileWriter::new(
                            &settings,
                            values.clone(),
                            has_row_ids,
                        )?),
                    };
                    writer.write(&filter_record_batch(&rows, &mask)?).await?;
                }
            }
        }
    }
    for writer in open.into_iter().flatten() {
        written.push(writer.finish().await?);
    }
    Ok(written)
}

/// Deals the batches out to a writer for each processor.
pub(super) async fn write_files_per_thread(
    settings: Arc<FileSettings>,
    mut batches: Batches,
) -> Result<Written> {
    let (mut tasks, mut senders) = (JoinSet::new(), Vec::new());
    for _ in 0..crate::runtime::threads() {
        let (sender, receiver) = futures::channel::mpsc::channel(1);
        tasks.spawn(write_files(Arc::clone(&settings), receiver.map(Ok).boxed()));
        senders.push(sender);
    }
    // A writer that has stopped has an error to tell.
    while let Some(batch) = batches.try_next().await?
        && senders[0].send(batch).await.is_ok()
    {
        senders.rotate_left(1);
    }
    drop(senders);
    let mut written = Vec::new();
    while let Some(files) = tasks.join_next().await {
        written.extend(files.map_err(Error::lost_task)??);
    }
    Ok(written)
}

pub(super) struct DataFileWriter {
    settings: Arc<FileSettings>,
    file: NewParquet,
    partition: Vec<Option<String>>,
    has_row_ids: bool,
    /// One for each column.
    stats: Vec<StatsCollector>,
    record_count: i64,
}

impl DataFileWriter {
    pub(super) fn new(
        settings: &Arc<FileSettings>,
        partition: Vec<Option<String>>,
        has_row_ids: bool,
    ) -> Result<Self> {
        let folders = match settings.has_hive_folders {
            true => hive_folders(&settings.table, &partition),
            false => String::new(),
        };
        Self::in_folders(settings, partition, &folders, has_row_ids)
    }

    pub(super) fn in_folders(
        settings: &Arc<FileSettings>,
        partition: Vec<Option<String>>,
        folders: &str,
        has_row_ids: bool,
    ) -> Result<Self> {
        let mut columns = settings.table.columns.clone();
        if has_row_ids {
            if columns.iter().any(|column| same_name(&column.name, ROW_ID_NAME)) {
                return Err(Error::unsupported(format!(
                    "a table with a column named {ROW_ID_NAME} cannot be updated"
                ))
                .with_hint("rename the column"));
            }
            columns
                .push(Column { id: ROW_ID_FIELD, ..Column::new(ROW_ID_NAME, ColumnType::Int64) });
        }
        Ok(Self {
            file: settings.start_parquet(folders, ".parquet", &columns)?,
            settings: Arc::clone(settings),
            partition,
            has_row_ids,
            stats: settings.table.columns.iter().map(|_| StatsCollector::default()).collect(),
            record_count: 0,
        })
    }

    fn is_full(&self) -> bool {
        self.file.size() >= self.settings.target_size
    }

    /// Columns after those of the file are passed over.
    pub(super) async fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let columns = self.stats.iter_mut().zip(batch.columns()).zip(&self.settings.table.columns);
        map_columns(columns.collect(), batch.num_rows(), |((stats, array), column)| {
            stats.add(array, column)
        })?;
        self.record_count += batch.column(0).len() as i64;
        self.file.write(batch).await
    }

    pub(super) async fn finish(self) -> Result<(NewFile, Uncommitted)> {
        let ((file, footer), table) = (self.file.finish().await?, &self.settings.table);
        let leaves = table.columns.iter().flat_map(Column::leaves).enumerate();
        let bytes_of = |leaf| {
            footer.row_groups().iter().map(|group| group.column(leaf).compressed_size()).sum()
        };
        let new = NewFile {
            id: 0,
            table: Arc::clone(table),
            path: StoredPath::relative(file.path),
            record_count: self.record_count,
            size: file.size,
            sha256: file.sha256,
            footer_size: file.footer_size,
            encryption_key: file.encryption_key,
            stats: self.stats.into_iter().flat_map(StatsCollector::finish).collect(),
            column_sizes: leaves.map(|(leaf, column)| (column.id, bytes_of(leaf))).collect(),
            has_row_ids: self.has_row_ids,
            partition: self.partition,
            mapping: None,
        };
        Ok((new, file.guard))
    }
}
