//! Late attribution of a snapshot, and `lake_amendment`, which keeps what it changed.

use std::collections::{HashMap, HashSet};

use lake_spec::{Error, ErrorKind, Result, SnapshotId, quote_text};

use crate::backend::{Backend, cells};
use crate::events::Recorder;
use crate::{At, Catalog, CommitInfo, layout, snapshots};

/// Made on first use. It has a row for each changed field of each event of the kind `amended`.
const TABLE: &str = "lake_amendment";

/// Fills in the author, message or extra info of an earlier snapshot.
#[derive(Debug, Clone)]
pub struct Amendment {
    /// The snapshot.
    pub snapshot: SnapshotId,
    /// The fields to set.
    pub info: CommitInfo,
    /// Whether a field that is not empty may change.
    pub overwrite: bool,
}

impl Amendment {
    pub(crate) fn write(&self, db: &mut dyn Backend, events: &mut Recorder<'_>) -> Result<()> {
        let id = snapshots::find(db, Some(At::Id(self.snapshot)))?.id;
        let fields = [
            ("author", "author", &self.info.author),
            ("commit_message", "message", &self.info.message),
            ("commit_extra_info", "extra info", &self.info.extra_info),
        ];
        let (mut changed, mut sentences) = (Vec::new(), Vec::new());
        for (field, name, new) in fields {
            let Some(new) = new.as_deref() else { continue };
            let sql =
                format!("SELECT {field} FROM ducklake_snapshot_changes WHERE snapshot_id = $1");
            let row = db.query(&sql, cells![id])?.pop();
            let row = row.ok_or_else(|| {
                Error::corrupt(format!("snapshot {id} has no record of its changes"))
            })?;
            let old = row.get::<Option<String>>(0)?;
            sentences.push(match old.as_deref().filter(|old| !old.trim().is_empty()) {
                None => format!("{name} set to {}", quote_text(new)),
                Some(old) if old == new => continue,
                Some(old) if self.overwrite => {
                    format!("{name} changed from {} to {}", quote_text(old), quote_text(new))
                }
                Some(old) => {
                    let message = format!("snapshot {id} already has the {name} {}", quote_text(old));
                    return Err(Error::new(ErrorKind::AlreadyExists, message)
                        .hint("to replace it, add --overwrite, or overwrite => true; the old text stays on record"));
                }
            });
            let sql =
                format!("UPDATE ducklake_snapshot_changes SET {field} = $1 WHERE snapshot_id = $2");
            db.execute(&sql, cells![new, id])?;
            changed.push((field, old, new));
        }
        if changed.is_empty() {
            return Ok(());
        }
        let detail = events.with_reason(format!("Amended snapshot {id}: {}", sentences.join(", ")));
        let event = events.record(db, "amended", detail)?;
        layout::create_own_table(db, TABLE)?;
        (changed.into_iter())
            .try_for_each(|(field, old, new)| db.insert(TABLE, cells![event, id, field, old, new]))
    }
}

impl Catalog {
    /// The snapshots whose attribution was changed after their commit.
    pub fn amended_snapshots(&self) -> Result<HashSet<SnapshotId>> {
        Ok(self.read(by_event)?.into_values().collect())
    }
}

/// The snapshot that each amendment changed, by the id of its event.
pub(crate) fn by_event(db: &mut dyn Backend) -> Result<HashMap<i64, SnapshotId>> {
    if !db.has_table(TABLE)? {
        return Ok(HashMap::new());
    }
    let rows = db.query(&format!("SELECT event_id, snapshot_id FROM {TABLE}"), &[])?;
    rows.iter().map(|row| Ok((row.get(0)?, SnapshotId(row.get(1)?)))).collect()
}
