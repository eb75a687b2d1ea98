//! Keeps the typed statistics of files for the columns that filters test again and again.
//!
//! A file's statistics never change, and each commit gives higher ids than all before it. So what has
//! been read stays true, and only newer files have to be added.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use lake_spec::{Column, ColumnId, ColumnStats, ColumnType, FileId, Result, TableId};
use parking_lot::Mutex;

use crate::backend::{Backend, cells};
use crate::file_values::{STATS_COLUMNS, typed_stats};
use crate::{At, Snapshot, snapshots};

const MOST_COLUMNS: usize = 16;

type Key = (TableId, ColumnId, ColumnType);

/// The column that was used last comes first. One that was used only once has no files yet.
#[derive(Default)]
pub(crate) struct KnownStats(Mutex<VecDeque<(Key, Option<Arc<FileStats>>)>>);

/// Those of one column, for every file that its table had by a snapshot.
#[derive(Clone)]
pub(crate) struct FileStats {
    head: Snapshot,
    pub(crate) files: BTreeMap<FileId, Option<ColumnStats>>,
}

impl KnownStats {
    /// `None` at the first use, since the database answers a single question faster.
    /// `head` keeps the latest snapshot for the next column of the same question.
    pub(crate) fn of(
        &self,
        db: &mut dyn Backend,
        table: TableId,
        column: &Column,
        head: &mut Option<Snapshot>,
    ) -> Result<Option<Arc<FileStats>>> {
        let key = (table, column.id, column.column_type.clone());
        let known = {
            let mut all = self.0.lock();
            all.iter().position(|own| own.0 == key).and_then(|place| all.remove(place))
        };
        let mut stats = None;
        if let Some((_, known)) = known {
            let head = *head.insert(head.map_or_else(|| snapshots::find(db, None), Ok)?);
            stats = Some(up_to_date(db, table, column, known, head)?);
        }
        let mut all = self.0.lock();
        all.retain(|own| own.0 != key);
        all.push_front((key, stats.clone()));
        all.truncate(MOST_COLUMNS);
        Ok(stats)
    }
}

fn up_to_date(
    db: &mut dyn Backend,
    table: TableId,
    column: &Column,
    known: Option<Arc<FileStats>>,
    head: Snapshot,
) -> Result<Arc<FileStats>> {
    // A catalog that was restored from a backup gives the same ids to other files.
    let mut still_holds = |old: Snapshot| {
        old == head || snapshots::find(db, Some(At::Id(old.id))).is_ok_and(|found| found == old)
    };
    let (first, mut stats) = match known.filter(|known| still_holds(known.head)) {
        Some(known) if known.head == head => return Ok(known),
        Some(known) => (known.head.next_file_id, known),
        None => (i64::MIN, Arc::new(FileStats { head, files: BTreeMap::new() })),
    };
    let own = Arc::make_mut(&mut stats);
    own.head = head;
    let sql =
        "SELECT data_file_id FROM ducklake_data_file WHERE table_id = $1 AND data_file_id >= $2";
    let new = db.query(sql, cells![table, first])?;
    if new.is_empty() {
        return Ok(stats);
    }
    for row in new {
        own.files.insert(FileId(row.get(0)?), None);
    }
    let sql = format!(
        "SELECT {STATS_COLUMNS} FROM ducklake_file_column_stats \
         WHERE table_id = $1 AND column_id = $2 AND data_file_id >= $3"
    );
    for row in db.query(&sql, cells![table, column.id, first])? {
        own.files.insert(FileId(row.get(0)?), Some(typed_stats(&row, column)));
    }
    Ok(stats)
}
