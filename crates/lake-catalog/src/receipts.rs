//! `lake_receipt`: how a writer that lost its connection at `COMMIT` finds out what became of it.
//!
//! A snapshot's own row does not tell, since two writers can make the very same one.

use std::time::{Duration, Instant};

use lake_spec::{Result, SnapshotId};
use uuid::Uuid;

use crate::backend::{Backend, cells};
use crate::{Catalog, layout, snapshots};

const TABLE: &str = "lake_receipt";
/// For how many snapshots a receipt is kept.
const KEPT: i64 = 1000;
/// How long the server has to come back.
const PATIENCE: Duration = Duration::from_secs(5);

pub(crate) fn create_table(db: &mut dyn Backend) -> Result<()> {
    layout::create_table(db, TABLE, "after_snapshot receipt:uuid")
}

pub(crate) fn write(db: &mut dyn Backend, after: SnapshotId, receipt: Uuid) -> Result<()> {
    db.insert(TABLE, cells![after, receipt])?;
    if after.0 % 100 != 0 {
        return Ok(());
    }
    db.execute(&format!("DELETE FROM {TABLE} WHERE after_snapshot < $1"), cells![after.0 - KEPT])
}

impl Catalog {
    /// Whether the commit with this receipt has landed, or `None` if that cannot be found out.
    pub(crate) fn has_landed(&self, after: SnapshotId, receipt: Uuid) -> Option<bool> {
        let sql = format!("SELECT 1 FROM {TABLE} WHERE after_snapshot = $1 AND receipt = $2");
        let start = Instant::now();
        loop {
            // With the writers' lock, which the lost transaction holds until it has ended.
            let found = self.connected(|db| {
                db.begin_write(Some(layout::LOCKED))?;
                let is_there =
                    db.has_table(TABLE)? && !db.query(&sql, cells![after, receipt])?.is_empty();
                let would_be_kept = snapshots::find(db, None)?.id.0 <= after.0 + KEPT;
                db.rollback().map(|()| (is_there || would_be_kept).then_some(is_there))
            });
            match found {
                Err(_) if start.elapsed() < PATIENCE => {
                    std::thread::sleep(Duration::from_millis(250))
                }
                found => return found.ok().flatten(),
            }
        }
    }
}
