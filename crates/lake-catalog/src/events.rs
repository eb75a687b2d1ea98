//! `lake_event`: changes to a lake that no snapshot records.

use lake_spec::{Result, SnapshotId, Time};

use crate::backend::{Backend, Row, cells};
use crate::{Catalog, SnapshotRecord};

/// One such change.
#[derive(Debug, Clone)]
pub struct Event {
    /// When it happened.
    pub time: Time,
    /// The latest snapshot at that moment.
    pub after_snapshot: SnapshotId,
    /// Who did it.
    pub author: Option<String>,
    /// One word for what happened, such as `moved`.
    pub kind: String,
    /// A sentence on what happened.
    pub detail: String,
}

/// Records an event that came with a commit.
pub(crate) fn record(
    db: &mut dyn Backend,
    commit: &SnapshotRecord,
    kind: &str,
    detail: &str,
) -> Result<()> {
    db.execute(
        "INSERT INTO lake_event SELECT coalesce(max(event_id), 0) + 1, $1, $2, $3, $4, $5 FROM lake_event",
        cells![commit.snapshot.time, commit.snapshot.id, commit.info.author.as_deref(), kind, detail],
    )
    .map(drop)
}

impl Catalog {
    /// Every event, oldest first.
    pub fn events(&self) -> Result<Vec<Event>> {
        let event = |row: &Row| {
            let (time, after_snapshot) = (row.get(0)?, SnapshotId(row.get(1)?));
            Ok(Event {
                time,
                after_snapshot,
                author: row.get(2)?,
                kind: row.get(3)?,
                detail: row.get(4)?,
            })
        };
        self.read(|db| {
            if !db.has_table("lake_event")? {
                return Ok(Vec::new());
            }
            let sql = "SELECT event_time, after_snapshot, author, kind, detail FROM lake_event ORDER BY event_id";
            db.query(sql, &[])?.iter().map(event).collect()
        })
    }
}
