//! `lake_event`: changes to a lake that no snapshot records.

use lake_spec::{Result, SnapshotId, Time};

use crate::backend::{Backend, Row, cells};
use crate::{Catalog, CommitInfo, amendments};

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
    /// The snapshot that an amendment changed.
    pub amended_snapshot: Option<SnapshotId>,
}

/// 0 if there is no event.
pub(crate) fn last_id(db: &mut dyn Backend) -> Result<i64> {
    let sql = "SELECT coalesce(max(event_id), 0) FROM lake_event";
    let last = if db.has_table("lake_event")? { db.query(sql, &[])?.pop() } else { None };
    last.map_or(Ok(0), |row| row.get(0))
}

/// Records the events of one commit.
pub(crate) struct Recorder<'a> {
    pub(crate) time: Time,
    pub(crate) after_snapshot: SnapshotId,
    pub(crate) info: &'a CommitInfo,
    /// The detail of each so far.
    pub(crate) recorded: Vec<String>,
}

impl Recorder<'_> {
    /// Returns the event's id.
    pub(crate) fn record(
        &mut self,
        db: &mut dyn Backend,
        kind: &str,
        detail: String,
    ) -> Result<i64> {
        let id = last_id(db)? + 1;
        let author = self.info.author.as_deref();
        db.insert(
            "lake_event",
            cells![id, self.time, self.after_snapshot, author, kind, &*detail],
        )?;
        self.recorded.push(detail);
        Ok(id)
    }

    /// What was done on purpose, with the commit's message as the reason.
    pub(crate) fn with_reason(&self, detail: String) -> String {
        match &self.info.message {
            Some(reason) => format!("{detail} ({reason})"),
            None => detail,
        }
    }
}

impl Catalog {
    /// Every event, oldest first.
    pub fn events(&self) -> Result<Vec<Event>> {
        self.read(|db| {
            if !db.has_table("lake_event")? {
                return Ok(Vec::new());
            }
            let sql = "SELECT event_time, after_snapshot, author, kind, detail, event_id FROM lake_event ORDER BY event_id";
            let (rows, amended) = (db.query(sql, &[])?, amendments::by_event(db)?);
            let event = |row: &Row| {
                Ok(Event {
                    time: row.get(0)?,
                    after_snapshot: SnapshotId(row.get(1)?),
                    author: row.get(2)?,
                    kind: row.get(3)?,
                    detail: row.get(4)?,
                    amended_snapshot: amended.get(&row.get(5)?).copied(),
                })
            };
            rows.iter().map(event).collect()
        })
    }
}
