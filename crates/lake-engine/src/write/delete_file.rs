//! Writes the one delete file of a data file.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int64Array, RecordBatch};
use lake_catalog::NewDeleteFile;
use lake_spec::arrow::{repeat, schema};
use lake_spec::{
    Column, ColumnId, ColumnType, SNAPSHOT_ID_FIELD, SNAPSHOT_ID_NAME, SnapshotId, Value,
};
use roaring::RoaringTreemap;

use super::file_settings::{Durable, FileSettings};
use crate::Result;
use crate::scan::Deletes;
use crate::storage::Uncommitted;

const FILE_PATH_FIELD: ColumnId = ColumnId(2_147_483_646);
const POSITION_FIELD: ColumnId = ColumnId(2_147_483_645);
const BATCH_ROWS: usize = 1 << 16;

/// What goes into a delete file.
pub(super) struct DeleteList {
    pub(super) settings: Arc<FileSettings>,
    pub(super) data_file: String,
    /// What the delete files before it list.
    pub(super) earlier: Deletes,
    pub(super) positions: RoaringTreemap,
    pub(super) as_vector: bool,
    /// DuckDB's change feed would take these for the dates of deletes that have none of their own.
    pub(super) has_dated_rows: bool,
}

impl DeleteList {
    /// Whether the file says when each row was deleted, and so has to know the id of its commit.
    pub(super) fn is_dated(&self) -> bool {
        !self.as_vector && (self.has_dated_rows || !self.earlier.0.is_empty())
    }

    pub(super) async fn write(&self, snapshot: SnapshotId) -> Result<(NewDeleteFile, Uncommitted)> {
        let all = self.earlier.up_to(snapshot) | &self.positions;
        let file = match self.as_vector {
            true => {
                self.settings.start("", "-delete.puffin")?.finish(Deletes::to_vector(&all)?).await?
            }
            false => self.write_parquet(&all, snapshot).await?,
        };
        let new = NewDeleteFile {
            path: file.path,
            is_deletion_vector: self.as_vector,
            delete_count: all.len().cast_signed(),
            size: file.size,
            sha256: file.sha256,
            footer_size: file.footer_size,
            encryption_key: file.encryption_key,
            partial_max: self.is_dated().then_some(snapshot),
        };
        Ok((new, file.guard))
    }

    async fn write_parquet(&self, all: &RoaringTreemap, snapshot: SnapshotId) -> Result<Durable> {
        let column = |id, name, of| Column { id, ..Column::new(name, of) };
        let mut columns = vec![
            column(FILE_PATH_FIELD, "file_path", ColumnType::Varchar),
            column(POSITION_FIELD, "pos", ColumnType::Int64),
        ];
        columns.extend(
            self.is_dated().then(|| column(SNAPSHOT_ID_FIELD, SNAPSHOT_ID_NAME, ColumnType::Int64)),
        );
        let mut file = self.settings.start_parquet("", "-delete.parquet", &columns)?;
        let mut rest = all.iter();
        while let chunk = rest.by_ref().take(BATCH_ROWS).collect::<Vec<_>>()
            && let Some(first) = chunk.first()
        {
            let mut arrays: Vec<ArrayRef> = vec![
                repeat(&Value::Text(self.data_file.clone()), &columns[0], chunk.len())?,
                Arc::new(Int64Array::from_iter_values(
                    chunk.iter().map(|position| position.cast_signed()),
                )),
            ];
            if self.is_dated() {
                let mut dates = vec![snapshot.0; chunk.len()];
                for (id, positions) in &self.earlier.0 {
                    let mut positions = positions.iter();
                    positions.advance_to(*first);
                    let rows = positions.map_while(|position| chunk.binary_search(&position).ok());
                    rows.for_each(|row| dates[row] = id.0);
                }
                arrays.push(Arc::new(Int64Array::from(dates)));
            }
            file.write(&RecordBatch::try_new(schema(&columns), arrays)?).await?;
        }
        Ok(file.finish().await?.0)
    }
}
