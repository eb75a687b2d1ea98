//! Deletes that DuckDB has lost.
//!
//! It replaces a deletion vector without keeping the old one, so the rows that the old one had deleted
//! would come back at the snapshots in between. The sign is a snapshot that deleted, and left no trace.

use lake_spec::{ChangeKind, Error, Result, SnapshotId, TableId};

use crate::backend::{Backend, cells};
use crate::{ContentsQuery, inlined, layout, snapshots};

/// Made on first use, for what an expiry would make impossible to tell. `lost_until` is the snapshot
/// from which on the deletes are there again, or NULL if they were never lost.
const VERDICTS: &str = "lake_delete_trace";

pub(crate) fn check_deletes_are_kept(db: &mut dyn Backend, query: &ContentsQuery) -> Result<()> {
    let earliest = query.changed_since.unwrap_or(query.snapshot);
    let Some(id) =
        lost_deletes(db, query.table, earliest)?.into_iter().find(|id| *id <= query.snapshot)
    else {
        return Ok(());
    };
    Err(Error::corrupt(format!(
        "the table cannot be read at snapshot {}: DuckDB has not kept the deletion vector of snapshot {id}",
        query.snapshot
    ))
    .hint("to keep the history of later deletes, turn off the option write_deletion_vectors"))
}

/// The snapshots whose deletes may be missing at `earliest` or later.
pub(crate) fn lost_deletes(
    db: &mut dyn Backend,
    table: TableId,
    earliest: SnapshotId,
) -> Result<Vec<SnapshotId>> {
    let sql = "SELECT min(d.begin_snapshot) FROM ducklake_delete_file v \
               JOIN ducklake_data_file d ON d.data_file_id = v.data_file_id \
               WHERE v.begin_snapshot > $1 AND v.table_id = $2 AND v.format = 'puffin'";
    let first = db.query(sql, cells![earliest, table])?.pop();
    let Some(Some(written)) = first.map(|row| row.get(0)).transpose()? else {
        return Ok(Vec::new());
    };
    let mut traces = "SELECT 1 FROM ducklake_delete_file WHERE $1 BETWEEN begin_snapshot \
                      AND coalesce(partial_max, begin_snapshot) AND table_id = $2 \
                      UNION ALL SELECT 1 FROM ducklake_data_file WHERE end_snapshot = $1 AND table_id = $2"
        .to_owned();
    let (inlined, mut lost) = (inlined::deletes_table(table), Vec::new());
    if db.has_table(&inlined)? {
        traces += &format!(" UNION ALL SELECT 1 FROM {inlined} WHERE begin_snapshot = $1");
    }
    if db.has_table(VERDICTS)? {
        traces += &format!(
            " UNION ALL SELECT 1 FROM {VERDICTS} WHERE snapshot_id = $1 AND table_id = $2"
        );
        let sql =
            format!("SELECT snapshot_id FROM {VERDICTS} WHERE lost_until > $1 AND table_id = $2");
        for row in db.query(&sql, cells![earliest, table])? {
            lost.push(SnapshotId(row.get(0)?));
        }
    }
    for record in snapshots::since(db, SnapshotId(written))? {
        let id = record.snapshot.id;
        let has_deleted =
            record.changes.made_to(table).any(|kind| kind == ChangeKind::DeletedFromTable);
        if has_deleted && db.query(&traces, cells![id, table])?.is_empty() {
            lost.push(id);
        }
    }
    Ok(lost)
}

/// Before the snapshots `expiring`, which are in order, go.
pub(crate) fn note_lost(db: &mut dyn Backend, expiring: &[SnapshotId]) -> Result<()> {
    let sql = "SELECT table_id, max(begin_snapshot) FROM ducklake_delete_file WHERE format = 'puffin' GROUP BY table_id";
    for row in db.query(sql, &[])? {
        let (table, until) = (TableId(row.get(0)?), SnapshotId(row.get(1)?));
        for id in lost_deletes(db, table, SnapshotId(0))?
            .into_iter()
            .filter(|id| expiring.binary_search(id).is_ok())
        {
            note(db, table, id, Some(until))?;
        }
    }
    Ok(())
}

/// With no `lost_until`: the file that this snapshot ended is being released.
pub(crate) fn note(
    db: &mut dyn Backend,
    table: TableId,
    snapshot: SnapshotId,
    lost_until: Option<SnapshotId>,
) -> Result<()> {
    layout::create_own_table(db, VERDICTS)?;
    db.insert(VERDICTS, cells![table, snapshot, lost_until])
}
