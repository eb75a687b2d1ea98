//! What becomes of steps when snapshots expire: lineage stays, and text that holds values goes.

use std::collections::{BTreeSet, HashMap, HashSet};

use lake_spec::{Result, SnapshotId};
use uuid::Uuid;

use super::{ACCOUNTED, Step, TABLE, accounted, external, is_within, stored};
use crate::SnapshotRecord;
use crate::backend::{Backend, cells};
use crate::objects::uuid;

/// Notes what other programs changed in these snapshots, which is about to be forgotten.
pub(crate) fn keep_expiring(db: &mut dyn Backend, records: &[SnapshotRecord]) -> Result<()> {
    let ids: HashSet<_> = records.iter().map(|record| record.snapshot.id).collect();
    let (known, runs) = (stored(db)?, accounted(db)?);
    let is_new = |step: &&Step| ids.contains(&step.snapshot) && !is_within(&runs, step.snapshot);
    for step in external(db, &known, records)?.iter().filter(is_new) {
        step.insert(db, step.snapshot)?;
    }
    for run in records.chunk_by(|a, b| a.snapshot.id.0 + 1 == b.snapshot.id.0) {
        db.insert(ACCOUNTED, cells![run[0].snapshot.id, run[run.len() - 1].snapshot.id])?;
    }
    Ok(())
}

/// Drops what the steps of expired snapshots no longer need, whoever expired them.
pub(crate) fn thin_out(db: &mut dyn Backend) -> Result<()> {
    let [tables, snapshots] = db.query_each([
        ("SELECT DISTINCT table_uuid FROM ducklake_table", &[]),
        ("SELECT snapshot_id FROM ducklake_snapshot", &[]),
    ])?;
    let tables = tables.iter().map(|row| uuid(row, 0)).collect::<Result<HashSet<_>>>()?;
    let snapshots = snapshots.iter().map(|row| row.get(0).map(SnapshotId));
    let (snapshots, steps) = (snapshots.collect::<Result<BTreeSet<_>>>()?, stored(db)?);

    let needed = with_sources(tables.clone(), &steps, |_| true);
    let rerun = with_sources(tables, &steps, |(step, source)| earlier_self(step) == Some(source));
    let mut linked = needed.clone();
    for step in &steps {
        if step.predecessor.is_some_and(|old| linked.contains(&old)) {
            linked.insert(step.table);
        }
    }
    let (repeated, accounted) = (repeated(&steps, &snapshots), accounted(db)?);
    for (index, step) in steps.iter().enumerate() {
        let this = "WHERE snapshot_id = $1 AND step_position = $2 AND table_uuid = $3";
        let key = cells![step.snapshot, step.position, step.table];
        let has_expired = !snapshots.contains(&step.snapshot);
        let is_link = step.predecessor.is_some() && linked.contains(&step.table);
        let is_recipe = step.is_recipe && rerun.contains(&step.table);
        // Its conditions name values of the snapshot before it, as in DELETE … WHERE name = 'Ann'.
        let looks_back =
            earlier_self(step).is_some() || matches!(&*step.kind, "update" | "delete" | "merge");
        let is_late =
            has_expired || (looks_back && !snapshots.contains(&SnapshotId(step.snapshot.0 - 1)));
        if has_expired && (repeated.contains(&index) || !(needed.contains(&step.table) || is_link))
        {
            db.execute(&format!("DELETE FROM {TABLE} {this}"), key)?;
            if !is_within(&accounted, step.snapshot) {
                db.insert(ACCOUNTED, cells![step.snapshot, step.snapshot])?;
            }
        } else if is_late && step.statement.is_some() && !is_recipe {
            db.execute(&format!("UPDATE {TABLE} SET statement_json = NULL {this}"), key)?;
        }
    }
    Ok(())
}

/// The table that a restore read, or a replace that read what it replaced.
fn earlier_self(step: &Step) -> Option<Uuid> {
    let mut sources = step.sources.iter().map(|(source, _)| *source);
    sources.find(|source| step.predecessor == Some(*source) || step.kind == Step::RESTORE)
}

/// `tables`, and all that they were made from by reads for which `counts` holds.
fn with_sources(
    mut tables: HashSet<Uuid>,
    steps: &[Step],
    counts: impl Fn((&Step, Uuid)) -> bool,
) -> HashSet<Uuid> {
    loop {
        let before = tables.len();
        for step in steps.iter().rev() {
            if tables.contains(&step.table) {
                let sources = step.sources.iter().map(|(source, _)| *source);
                tables.extend(sources.filter(|source| counts((step, *source))));
            }
        }
        if tables.len() == before {
            return tables;
        }
    }
}

/// The steps that a later one stands for: it is just the same, and nothing has looked at the table between them.
fn repeated(steps: &[Step], snapshots: &BTreeSet<SnapshotId>) -> HashSet<usize> {
    let mut looks: HashMap<Uuid, BTreeSet<SnapshotId>> = HashMap::new();
    for step in steps {
        for (source, at) in &step.sources {
            looks.entry(*source).or_default().extend([*at, step.snapshot]);
        }
    }
    let (mut last, mut repeated) = (HashMap::new(), HashSet::new());
    for (index, step) in steps.iter().enumerate() {
        let key = (step.table, &step.kind, &step.lineage, step.rows == Some(0));
        let Some((earlier, since)) = last.insert(key, (index, step.snapshot)) else { continue };
        let has_look = |looks: &BTreeSet<_>| looks.range(since..=step.snapshot).next().is_some();
        if steps[earlier].sources.is_empty()
            && !steps[earlier].is_recipe
            && steps[earlier].predecessor.is_none()
            && !has_look(snapshots)
            && !looks.get(&step.table).is_some_and(has_look)
        {
            repeated.insert(earlier);
        }
    }
    repeated
}
