//! Which rows of a data file a scan returns, by when each was written and deleted.

use std::ops::Range;

use datafusion::arrow::array::{BooleanArray, Int64Array};
use lake_catalog::DataFile;
use lake_spec::SnapshotId;
use roaring::RoaringTreemap;

use super::Deletes;
use super::spec::{Feed, Listed, PartId, ScanSpec};

pub(super) enum Lifetimes {
    Live {
        deleted: RoaringTreemap,
        last: SnapshotId,
    },
    Changed {
        feed: Feed,
        deletes: Deletes,
        begin: SnapshotId,
        end: Option<SnapshotId>,
        last: SnapshotId,
    },
}

/// The verdict on one batch.
pub(super) struct Kept {
    /// `None` keeps all.
    pub(super) mask: Option<BooleanArray>,
    /// For a feed, the snapshot under which it lists each row.
    pub(super) changed_at: Int64Array,
    /// And the one that ended it.
    pub(super) ended_at: Int64Array,
}

/// As far as the catalog can tell.
pub(super) fn may_have_changes(file: &DataFile, feed: &Feed, last: SnapshotId) -> bool {
    if feed.listed == Listed::Insertions {
        return file.partial_max.max(file.begin_snapshot) >= Some(feed.first);
    }
    let inlined = file.inlined_deletes.iter().map(|(_, snapshot)| *snapshot);
    // A delete file may span snapshots without the catalog saying so.
    !file.delete_files.is_empty()
        || inlined.chain(file.end_snapshot).any(|id| feed.covers(id, last))
}

impl Lifetimes {
    pub(super) fn new(spec: &ScanSpec, file: &DataFile, deletes: Deletes) -> Self {
        let last = spec.snapshot;
        if let Some((feed, begin)) = spec.feed.clone().zip(file.begin_snapshot) {
            return Self::Changed { feed, deletes, begin, end: file.end_snapshot, last };
        }
        let mut deleted = deletes.up_to(last);
        if let Some(own) = spec.deleted.get(&PartId::of(file.id)) {
            deleted |= own;
        }
        Self::Live { deleted, last }
    }

    /// Whether a row group is worth reading.
    pub(super) fn may_keep(&self, positions: &Range<i64>) -> bool {
        match self {
            Self::Changed { feed, deletes, end, last, .. } if feed.listed == Listed::Deletions => {
                end.is_some_and(|end| feed.covers(end, *last))
                    || (deletes.0.iter()).any(|(id, rows)| {
                        feed.covers(*id, *last) && within(rows, positions).next().is_some()
                    })
            }
            _ => true,
        }
    }

    /// `begins` has the snapshot that wrote each row, if they differ in a way that matters.
    pub(super) fn keep(&self, positions: &Range<i64>, begins: Option<&Int64Array>) -> Kept {
        let rows = (positions.end - positions.start) as usize;
        match self {
            Self::Live { deleted, last } => {
                let mut deleted = within(deleted, positions).peekable();
                let mask = match begins {
                    Some(begins) => Some(begins.values().iter().map(|id| *id <= last.0).collect()),
                    None => deleted.peek().map(|_| vec![true; rows]),
                };
                let mask = mask.map(|mut keep: Vec<_>| {
                    deleted.for_each(|row| keep[row] = false);
                    keep.into()
                });
                Kept {
                    mask,
                    changed_at: Int64Array::new_null(0),
                    ended_at: Int64Array::new_null(0),
                }
            }
            Self::Changed { feed, deletes, begin, end, last } => {
                let mut ends = vec![*end; rows];
                for (id, deleted) in
                    deletes.0.iter().filter(|(id, _)| end.is_none_or(|end| **id < end))
                {
                    within(deleted, positions).for_each(|row| ends[row] = Some(*id));
                }
                let ended_at = ends.iter().map(|end| end.map(|id| id.0)).collect();
                let listed = ends.into_iter().enumerate().map(|(row, end)| {
                    let begin = begins.map_or(*begin, |begins| SnapshotId(begins.value(row)));
                    feed.lists(begin, end, *last).map(|id| id.0)
                });
                let changed_at: Int64Array = listed.collect();
                Kept {
                    mask: Some(changed_at.iter().map(|id| Some(id.is_some())).collect()),
                    changed_at,
                    ended_at,
                }
            }
        }
    }
}

/// The offsets into `positions` of those among them that are in `set`.
pub(super) fn within(set: &RoaringTreemap, positions: &Range<i64>) -> impl Iterator<Item = usize> {
    let (start, end) = (positions.start.cast_unsigned(), positions.end.cast_unsigned());
    let mut found = set.iter();
    found.advance_to(start);
    found
        .take_while(move |position| *position < end)
        .map(move |position| (position - start) as usize)
}
