//! Finding snapshots, by id or by time.

use lake_spec::{ChangesMade, Error, ErrorKind, Result, SnapshotId, Time};

use crate::backend::{Backend, Row, cells};
use crate::{Catalog, CommitInfo};

/// A way to name a snapshot.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum At {
    /// The one with this id.
    Id(SnapshotId),
    /// The latest one at or before this time.
    Time(Time),
}

/// A row of `ducklake_snapshot`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Snapshot {
    pub id: SnapshotId,
    pub time: Time,
    pub schema_version: i64,
    pub(crate) next_catalog_id: i64,
    pub(crate) next_file_id: i64,
}

/// A snapshot with what it did, and who did it why.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub struct SnapshotRecord {
    pub snapshot: Snapshot,
    pub changes: ChangesMade,
    pub info: CommitInfo,
}

const COLUMNS: &str =
    "s.snapshot_id, s.snapshot_time, s.schema_version, s.next_catalog_id, s.next_file_id";

pub(crate) fn snapshot(row: &Row) -> Result<Snapshot> {
    Ok(Snapshot {
        id: SnapshotId(row.get(0)?),
        time: row.get(1)?,
        schema_version: row.get(2)?,
        next_catalog_id: row.get(3)?,
        next_file_id: row.get(4)?,
    })
}

pub(crate) fn latest_query() -> String {
    format!("SELECT {COLUMNS} FROM ducklake_snapshot s ORDER BY snapshot_id DESC LIMIT 1")
}

pub(crate) fn find(db: &mut dyn Backend, at: Option<At>) -> Result<Snapshot> {
    let select = format!("SELECT {COLUMNS} FROM ducklake_snapshot s");
    let quick = match at {
        None => db.query(&latest_query(), &[])?,
        Some(At::Id(id)) => db.query(&format!("{select} WHERE snapshot_id = $1"), cells![id])?,
        Some(At::Time(_)) => Vec::new(),
    };
    if let Some(row) = quick.first() {
        return snapshot(row);
    }
    // Stored times carry their writer's offset, so the database cannot compare them.
    let all = db.query(&format!("{select} ORDER BY snapshot_id"), &[])?;
    let all = all.iter().map(snapshot).collect::<Result<Vec<_>>>()?;
    let (Some(first), Some(last), Some(at)) = (all.first(), all.last(), at) else {
        return Err(Error::corrupt("the catalog is damaged: it has no snapshot"));
    };
    let missing =
        |message: String, hint: String| Error::new(ErrorKind::NotFound, message).hint(hint);
    match at {
        At::Time(time) => {
            let found = all.iter().filter(|s| s.time <= time).max_by_key(|s| (s.time, s.id));
            // Or a query would get rows that the table had ceased to hold by then.
            let next = found.and_then(|found| all.iter().find(|s| s.id > found.id));
            if let Some((found, next)) = found
                .zip(next)
                .filter(|(found, next)| found.time < time && next.id.0 > found.id.0 + 1)
            {
                return Err(missing(
                    format!(
                        "the snapshot of {time} may have expired: those between {} and {} have",
                        found.id, next.id
                    ),
                    "name one of those two by its id".into(),
                ));
            }
            found.copied().ok_or_else(|| {
                missing(
                    format!("there is no snapshot at or before {time}"),
                    format!("the oldest is snapshot {}, of {}", first.id, first.time),
                )
            })
        }
        At::Id(id) => Err(missing(
            match (0..last.id.0).contains(&id.0) {
                true => format!("snapshot {id} has expired"),
                false => format!("there is no snapshot {id}"),
            },
            format!("the oldest snapshot is {} and the latest is {}", first.id, last.id),
        )),
    }
}

pub(crate) fn oldest(db: &mut dyn Backend) -> Result<SnapshotId> {
    let row = db.query("SELECT min(snapshot_id) FROM ducklake_snapshot", &[])?.pop();
    row.map_or(Ok(0), |row| row.get(0)).map(SnapshotId)
}

/// The snapshots with an id above `after`, oldest first.
pub(crate) fn since(db: &mut dyn Backend, after: SnapshotId) -> Result<Vec<SnapshotRecord>> {
    let sql = format!(
        "SELECT {COLUMNS}, c.changes_made, c.author, c.commit_message, c.commit_extra_info \
         FROM ducklake_snapshot s LEFT JOIN ducklake_snapshot_changes c ON c.snapshot_id = s.snapshot_id \
         WHERE s.snapshot_id > $1 ORDER BY s.snapshot_id"
    );
    let record = |row: &Row| {
        Ok(SnapshotRecord {
            snapshot: snapshot(row)?,
            changes: ChangesMade::parse(&row.get::<Option<String>>(5)?.unwrap_or_default()),
            info: CommitInfo { author: row.get(6)?, message: row.get(7)?, extra_info: row.get(8)? },
        })
    };
    db.query(&sql, cells![after])?.iter().map(record).collect()
}

impl Catalog {
    /// The id that the next snapshot will have, unless another commit comes first.
    pub fn next_snapshot(&self) -> Result<SnapshotId> {
        self.read(|db| find(db, None)).map(|head| SnapshotId(head.id.0 + 1))
    }

    /// Every snapshot up to `last` that has not expired, oldest first.
    pub fn snapshots(&self, last: SnapshotId) -> Result<Vec<SnapshotRecord>> {
        let mut records = self.read(|db| since(db, SnapshotId(-1)))?;
        records.retain(|record| record.snapshot.id <= last);
        Ok(records)
    }
}

/// SQL that is true for rows of `alias` that the snapshot in parameter 1 sees.
pub(crate) fn live(alias: &str) -> String {
    format!(
        "{alias}.begin_snapshot <= $1 AND ({alias}.end_snapshot IS NULL OR {alias}.end_snapshot > $1)"
    )
}
