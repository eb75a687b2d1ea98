//! Removes snapshots, and all that only they could see.

use std::collections::{BTreeMap, HashSet};

use lake_spec::{ChangeKind, FileId, Result, SnapshotId, Subject, TableId};

use super::{note_rewrite, purge, release};
use crate::backend::{Backend, cells};
use crate::events::Recorder;
use crate::{hashes, inlined, layout, sets, snapshots, steps, vectors};

/// The tables with rows of a table's own. `ducklake_table` comes last, for the sake of its folder.
const TABLE_PARTS: [&str; 12] = [
    "table_stats",
    "table_column_stats",
    "partition_info",
    "partition_column",
    "column",
    "column_tag",
    "sort_info",
    "sort_expression",
    "schema_versions",
    "inlined_data_tables",
    "column_mapping",
    "table",
];

/// SQL that is true for the rows of `table` that no snapshot sees.
pub(super) fn unseen(table: &str) -> String {
    format!(
        "{table}.end_snapshot IS NOT NULL AND NOT EXISTS (SELECT 1 FROM ducklake_snapshot s \
         WHERE s.snapshot_id >= {table}.begin_snapshot AND s.snapshot_id < {table}.end_snapshot)"
    )
}

/// `ids` are in order. Those that have expired already are passed over, and so are the latest and the pinned.
pub(crate) fn expire(
    db: &mut dyn Backend,
    ids: &[SnapshotId],
    events: &mut Recorder<'_>,
) -> Result<()> {
    let mut records = snapshots::since(db, SnapshotId(-1))?;
    records.pop();
    let pinned: HashSet<_> = sets::pins(db)?.iter().map(|pin| pin.snapshot).collect();
    let ids = &ids.iter().copied().filter(|id| !pinned.contains(id)).collect::<Vec<_>>();
    records.retain(|record| ids.binary_search(&record.snapshot.id).is_ok());
    if records.is_empty() {
        return Ok(());
    }
    vectors::note_lost(db, ids)?;
    steps::keep_expiring(db, &records)?;
    for record in &records {
        let id = record.snapshot.id;
        for table in ["ducklake_snapshot", "ducklake_snapshot_changes"] {
            db.execute(&format!("DELETE FROM {table} WHERE snapshot_id = $1"), cells![id])?;
        }
        // Or the feed would start to list the rows that it moved.
        for change in record.changes.entries() {
            if let (ChangeKind::RewriteDelete, Subject::Id(table)) = (change.kind, &change.subject)
            {
                note_rewrite(db, TableId(*table), id)?;
            }
        }
    }
    let dead = dead_tables(db)?;
    release_files(db, &dead, events)?;
    dead.into_iter().try_for_each(|table| remove_table(db, table))?;
    remove_definitions(db)?;
    purge::inlined_values(db)?;
    steps::thin_out(db)?;
    hashes::forget_all(db)?;

    let runs = records.chunk_by(|a, b| a.snapshot.id.0 + 1 == b.snapshot.id.0).map(|run| {
        match (run[0].snapshot.id, run[run.len() - 1].snapshot.id) {
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first} to {last}"),
        }
    });
    let plural = if records.len() == 1 { "" } else { "s" };
    let detail = format!("Expired snapshot{plural} {}", runs.collect::<Vec<_>>().join(", "));
    events.record(db, "expired", events.with_reason(detail)).map(drop)
}

fn dead_tables(db: &mut dyn Backend) -> Result<Vec<TableId>> {
    let sql = format!(
        "SELECT table_id FROM ducklake_table t GROUP BY table_id HAVING min(CASE WHEN {} THEN 1 ELSE 0 END) = 1",
        unseen("t")
    );
    db.query(&sql, &[])?.iter().map(|row| row.get(0).map(TableId)).collect()
}

/// A delete file stays as long as its data file, whose later deletes would else take its dates.
fn release_files(db: &mut dyn Backend, dead: &[TableId], events: &Recorder<'_>) -> Result<()> {
    let dead: String = dead.iter().map(|table| format!(", {table}")).collect();
    let sql = format!(
        "SELECT table_id, data_file_id FROM ducklake_data_file d WHERE table_id IN (-1{dead}) OR {}",
        unseen("d")
    );
    let ends = format!(
        "SELECT DISTINCT table_id, end_snapshot FROM ducklake_data_file d WHERE table_id NOT IN (-1{dead}) AND {} \
         AND end_snapshot IN (SELECT snapshot_id FROM ducklake_snapshot)",
        unseen("d")
    );
    for row in db.query(&ends, &[])? {
        vectors::note(db, TableId(row.get(0)?), SnapshotId(row.get(1)?), None)?;
    }
    let mut by_table: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for row in db.query(&sql, &[])? {
        by_table.entry(TableId(row.get(0)?)).or_default().push(FileId(row.get(1)?));
    }
    by_table.into_iter().try_for_each(|(table, files)| release(db, table, &files, events.time))
}

fn remove_table(db: &mut dyn Backend, table: TableId) -> Result<()> {
    let names = inlined::list(db, table)?.into_iter().map(|(name, _)| name);
    for name in names.chain([inlined::deletes_table(table)]) {
        layout::drop_table(db, &name)?;
    }
    db.execute(
        "DELETE FROM ducklake_metadata WHERE scope = 'table' AND scope_id = $1",
        cells![table],
    )?;
    (TABLE_PARTS.iter()).try_for_each(|part| {
        db.execute(&format!("DELETE FROM ducklake_{part} WHERE table_id = $1"), cells![table])
    })
}

/// The earlier columns of a live table stay, since its files and inlined rows are read by them.
fn remove_definitions(db: &mut dyn Backend) -> Result<()> {
    for table in
        ["schema", "view", "macro", "tag", "column_tag"].map(|part| format!("ducklake_{part}"))
    {
        db.execute(&format!("DELETE FROM {table} WHERE {}", unseen(&table)), &[])?;
    }
    for (part, key, whole) in [
        ("macro_impl", "macro_id", "macro"),
        ("macro_parameters", "macro_id", "macro"),
        ("name_mapping", "mapping_id", "column_mapping"),
    ] {
        db.execute(&format!("DELETE FROM ducklake_{part} WHERE {key} NOT IN (SELECT {key} FROM ducklake_{whole})"), &[])?;
    }
    let sql = "DELETE FROM ducklake_metadata WHERE scope = 'schema' AND scope_id NOT IN (SELECT schema_id FROM ducklake_schema)";
    db.execute(sql, &[])
}
