//! A scan as one plain value, which could as well be run on another machine.

use std::collections::BTreeMap;
use std::sync::Arc;

use lake_catalog::{DataFile, InlinedRows};
use lake_spec::{Column, ColumnType, SnapshotId, same_name};
use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct ScanSpec {
    /// The table's name, for errors.
    pub(crate) table: String,
    pub(crate) snapshot: SnapshotId,
    /// Whether that snapshot was asked for.
    pub(crate) is_pinned: bool,
    pub(crate) columns: Vec<ScanColumn>,
    pub(crate) parts: Vec<Part>,
    /// How many data files the table has before pruning, if they were counted.
    pub(crate) all_files: Option<usize>,
    /// What the transaction itself has deleted.
    pub(crate) deleted: Arc<Positions>,
    /// The changes to read in place of the live rows.
    pub(crate) feed: Option<Feed>,
}

impl ScanSpec {
    pub(super) fn with_parts(&self, parts: Vec<Part>) -> Self {
        Self {
            table: self.table.clone(),
            columns: self.columns.clone(),
            parts,
            deleted: Arc::clone(&self.deleted),
            feed: self.feed.clone(),
            ..*self
        }
    }
}

/// Rows by their part, and their position in it.
pub(crate) type Positions = BTreeMap<PartId, RoaringTreemap>;

/// Where a row is stored, as one number.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct PartId(pub(crate) i64);

impl PartId {
    /// A data file, or with a negative id any part that is not committed.
    pub(crate) fn of(id: i64) -> Self {
        Self(id.saturating_mul(2))
    }

    /// What [`PartId::of`] was given.
    pub(crate) fn id(self) -> i64 {
        self.0 / 2
    }

    /// The rows that a snapshot inlined. Their positions are their row ids.
    pub(super) fn inlined_by(snapshot: SnapshotId) -> Self {
        Self(snapshot.0.saturating_mul(2) | 1)
    }

    pub(crate) fn inlining_snapshot(self) -> Option<SnapshotId> {
        (self.0 & 1 == 1).then_some(SnapshotId(self.0 / 2))
    }
}

/// What a feed has a row for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Listed {
    Insertions,
    Deletions,
    /// Each version that had not ended before the feed starts, under the snapshot that wrote it.
    Versions,
}

/// The history of a table from one snapshot to that of the scan.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Feed {
    pub(crate) listed: Listed,
    pub(crate) first: SnapshotId,
    /// The snapshots that only moved rows to new files.
    pub(crate) rewrites: Vec<SnapshotId>,
}

impl Feed {
    /// Whether a change at `snapshot` belongs to a feed that ends with `last`.
    pub(super) fn covers(&self, snapshot: SnapshotId, last: SnapshotId) -> bool {
        (self.first..=last).contains(&snapshot) && !self.rewrites.contains(&snapshot)
    }

    /// The snapshot under which it lists a row version, if it does.
    pub(super) fn lists(
        &self,
        begin: SnapshotId,
        end: Option<SnapshotId>,
        last: SnapshotId,
    ) -> Option<SnapshotId> {
        // A version that DuckDB wrote and deleted in one transaction is in no snapshot.
        let was_seen = end.is_none_or(|end| end > begin);
        let covers = |snapshot: &SnapshotId| self.covers(*snapshot, last);
        match self.listed {
            _ if !was_seen => None,
            Listed::Insertions => Some(begin).filter(covers),
            Listed::Deletions => end.filter(covers),
            Listed::Versions => end.is_none_or(|end| end >= self.first).then_some(begin),
        }
    }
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
    /// The row id, or NULL for a row that has only a provisional one. SQL cannot name it.
    LastingId,
    /// With `Position`, what a delete needs to know. SQL cannot name them.
    Part,
    Position,
    /// For repacking: the snapshot that wrote a version, even in a feed, and the one that ended it.
    WrittenBy,
    EndedAt,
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
            Self::LastingId => "lasting_id",
            Self::Part => "part",
            Self::Position => "position",
            Self::WrittenBy => "written_by",
            Self::EndedAt => "ended_at",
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
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum Part {
    File(DataFile),
    Inlined(InlinedRows),
}

impl Part {
    pub(crate) fn count_files(parts: &[Self]) -> usize {
        parts.iter().filter(|part| matches!(part, Self::File(_))).count()
    }

    /// The id of a file, or of rows that are not committed.
    pub(crate) fn id(&self) -> Option<i64> {
        match self {
            Self::File(file) => Some(file.id),
            Self::Inlined(inlined) => inlined.new_part,
        }
    }

    /// Its weight when a scan is divided. One of 0 would be dropped unread, and one of 1 stays whole.
    pub(super) fn size(&self) -> i64 {
        if let Self::File(file) = self { file.size.max(1) } else { 1 }
    }

    /// The number of rows, deleted ones included.
    pub(crate) fn stored_rows(&self) -> i64 {
        match self {
            Self::File(file) => file.record_count,
            Self::Inlined(inlined) => inlined.rows.len() as i64,
        }
    }
}
