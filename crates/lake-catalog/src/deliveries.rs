//! `lake_delivery`: which files a sync has seen, also where they changed nothing.

use lake_spec::{Result, SnapshotId};
use uuid::Uuid;

use crate::backend::{Backend, Row, cells};
use crate::events::Recorder;
use crate::{Catalog, Step, layout};

const TABLE: &str = "lake_delivery";

/// A file that was delivered for a table.
#[derive(Debug, Clone)]
pub struct Delivery {
    /// The table's.
    pub table: Uuid,
    /// The file's own name.
    pub file: String,
    /// A digest of its bytes, and of how they were read.
    pub fingerprint: String,
    /// One at which the table had just its rows. [`Step::PENDING`] stands for the commit's own.
    pub snapshot: SnapshotId,
}

pub(crate) fn write(
    all: &[Delivery],
    db: &mut dyn Backend,
    events: &mut Recorder<'_>,
) -> Result<()> {
    layout::create_own_table(db, TABLE)?;
    let names: Vec<_> = all.iter().map(|own| own.file.as_str()).collect();
    let event = events.record(
        db,
        "delivered",
        events.with_reason(format!("Received {}", names.join(", "))),
    )?;
    all.iter().try_for_each(|Delivery { table, file, fingerprint, snapshot }| {
        let snapshot = if *snapshot == Step::PENDING { events.after_snapshot } else { *snapshot };
        db.insert(TABLE, cells![event, table.to_string(), &**file, &**fingerprint, snapshot])
    })
}

impl Catalog {
    /// Every delivery, oldest first.
    pub fn deliveries(&self) -> Result<Vec<Delivery>> {
        let sql = format!(
            "SELECT table_uuid, file_name, fingerprint, snapshot_id FROM {TABLE} ORDER BY event_id"
        );
        let delivery = |row: &Row| {
            Ok(Delivery {
                table: row.get::<String>(0)?.parse().unwrap_or_default(),
                file: row.get(1)?,
                fingerprint: row.get(2)?,
                snapshot: SnapshotId(row.get(3)?),
            })
        };
        let rows = self
            .read(|db| if db.has_table(TABLE)? { db.query(&sql, &[]) } else { Ok(Vec::new()) })?;
        rows.iter().map(delivery).collect()
    }
}
