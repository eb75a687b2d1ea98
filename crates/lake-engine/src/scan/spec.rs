//! A scan as one plain value, which could as well be run on another machine.

use lake_catalog::{DataFile, InlinedRows};
use lake_spec::{Column, ColumnType, SnapshotId};
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct ScanSpec {
    /// The table's name, for errors.
    pub(crate) table: String,
    pub(crate) snapshot: SnapshotId,
    pub(crate) columns: Vec<ScanColumn>,
    pub(crate) parts: Vec<Part>,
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
    pub(crate) fn from_name(folded: &str) -> Option<Self> {
        [Self::RowId, Self::SnapshotId, Self::Filename, Self::FileRowNumber]
            .into_iter()
            .find(|v| v.name() == folded)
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
    /// The number of rows, deleted ones included.
    pub(crate) fn stored_rows(&self) -> i64 {
        match self {
            Self::File(file) => file.record_count,
            Self::Inlined(inlined) => inlined.rows.len() as i64,
        }
    }
}
