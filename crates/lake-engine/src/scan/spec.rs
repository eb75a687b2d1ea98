//! A scan as one plain value, which could as well be run on another machine.

use lake_catalog::{DataFile, InlinedRows};
use lake_spec::{Column, ColumnType, SnapshotId, same_name};
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct ScanSpec {
    /// The table's name, for errors.
    pub(crate) table: String,
    pub(crate) snapshot: SnapshotId,
    pub(crate) columns: Vec<ScanColumn>,
    pub(crate) parts: Vec<Part>,
    /// How many data files the table has before pruning, if they were counted.
    pub(crate) all_files: Option<usize>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum ScanColumn {
    Stored(Column),
    Virtual(Virtual),
}

/// A column that every table has, and that `*` leaves out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Virtual {
    RowId,
    SnapshotId,
    Filename,
    FileRowNumber,
}

impl Virtual {
    /// Those that none of a table's own columns hides.
    pub(crate) fn beside(columns: &[Column]) -> Vec<Self> {
        let all = [Self::RowId, Self::SnapshotId, Self::Filename, Self::FileRowNumber];
        all.into_iter()
            .filter(|own| !columns.iter().any(|column| same_name(&column.name, own.name())))
            .collect()
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::RowId => "rowid",
            Self::SnapshotId => "snapshot_id",
            Self::Filename => "filename",
            Self::FileRowNumber => "file_row_number",
        }
    }

    pub(crate) fn column(self) -> Column {
        Column::new(
            self.name(),
            if self == Self::Filename { ColumnType::Varchar } else { ColumnType::Int64 },
        )
    }
}

/// Some of a table's rows.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Part {
    File(DataFile),
    Inlined(InlinedRows),
}

impl Part {
    pub(crate) fn count_files(parts: &[Self]) -> usize {
        parts.iter().filter(|part| matches!(part, Self::File(_))).count()
    }

    /// The number of rows, deleted ones included.
    pub(crate) fn stored_rows(&self) -> i64 {
        match self {
            Self::File(file) => file.record_count,
            Self::Inlined(inlined) => inlined.rows.len() as i64,
        }
    }
}
