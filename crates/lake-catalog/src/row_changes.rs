//! Rows that a transaction adds to a table, or deletes from it.

use std::collections::BTreeMap;
use std::sync::Arc;

use lake_spec::{ColumnId, ColumnStats, EncryptionKey, FileId, SnapshotId, StoredPath, Value};

use crate::{MappedField, Table};

/// Statistics by leaf column.
pub type Stats = BTreeMap<ColumnId, ColumnStats>;

/// A data file that is written and durable.
#[derive(Debug)]
pub struct NewFile {
    /// Its id until commit.
    pub id: i64,
    /// Its table, as that was when the file was written.
    pub table: Arc<Table>,
    /// Relative to the table's folder, if it is in that.
    pub path: StoredPath,
    /// The number of rows.
    pub record_count: i64,
    /// The size in bytes.
    pub size: i64,
    /// The SHA-256 of those bytes.
    pub sha256: String,
    /// The length of the Parquet footer.
    pub footer_size: i64,
    /// The key, if the file is encrypted.
    pub encryption_key: Option<EncryptionKey>,
    /// Exact statistics for every leaf column.
    pub stats: Stats,
    /// The compressed bytes of each leaf column.
    pub column_sizes: BTreeMap<ColumnId, i64>,
    /// Whether its rows are new versions of old ones, and carry their ids.
    pub has_row_ids: bool,
    /// The text of its value for each partition key.
    pub partition: Vec<Option<String>>,
    /// For a file that was written elsewhere, how its names fit the table.
    pub mapping: Option<Arc<Vec<MappedField>>>,
}

impl NewFile {
    /// Its statistics for those columns that have not been dropped, or changed their type, since.
    pub fn stats_in(&self, now: &Table) -> Stats {
        let mut stats = self.stats.clone();
        if !std::ptr::eq(now, &*self.table) {
            let type_in = |table: &Table, id| table.column(id).map(|c| c.column_type.clone());
            stats.retain(|id, _| type_in(now, *id) == type_in(&self.table, *id));
        }
        stats
    }
}

/// Rows to keep in the catalog.
#[derive(Debug)]
pub struct NewRows {
    /// Their id until commit.
    pub id: i64,
    /// Their table, as that was when they were written.
    pub table: Arc<Table>,
    /// The id of a row that has one already, and a value for each column.
    pub rows: Vec<(Option<i64>, Vec<Value>)>,
    /// Exact statistics for every leaf column.
    pub stats: Stats,
}

/// All that a commit deletes from one data file.
#[derive(Debug)]
pub struct FileDelete {
    /// The data file.
    pub file: FileId,
    /// The delete files that it had.
    pub delete_files: Vec<FileId>,
    /// The last snapshot that those name.
    pub last_seen: SnapshotId,
    /// How the rows go.
    pub removal: Removal,
}

/// The ways to delete rows of a data file.
#[derive(Debug)]
pub enum Removal {
    /// None is left, so the file ends.
    Whole,
    /// The catalog lists these positions.
    Inlined(Vec<i64>),
    /// This file lists them, with those of the delete files before it.
    File(NewDeleteFile),
}

/// A delete file that is written and durable.
#[derive(Debug, Clone)]
pub struct NewDeleteFile {
    /// The path below the table's folder.
    pub path: String,
    /// A deletion vector, rather than Parquet.
    pub is_deletion_vector: bool,
    /// The number of positions.
    pub delete_count: i64,
    /// The size in bytes.
    pub size: i64,
    /// The SHA-256 of those bytes.
    pub sha256: String,
    /// The length of the Parquet footer.
    pub footer_size: i64,
    /// The key, if the file is encrypted.
    pub encryption_key: Option<EncryptionKey>,
    /// If it has a column of snapshots, the id that it expects this commit to get.
    pub partial_max: Option<SnapshotId>,
}
