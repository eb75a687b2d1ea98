//! `lake_step`: each change to a table's rows or columns, with what it was made from.
//!
//! The engine words a step's lineage and statement. Here they are text, which expiry may drop.

mod expiry;

use std::collections::{HashMap, HashSet};

use lake_spec::{ChangeKind, Error, Result, SnapshotId, Subject};
use uuid::Uuid;

pub(crate) use self::expiry::{keep_expiring, thin_out};
use crate::backend::{Backend, Row, cells};
use crate::objects::uuid;
use crate::options::{self, Options};
use crate::{Catalog, ChangeSet, SnapshotRecord, layout, snapshots};

pub(crate) const TABLE: &str = "lake_step";
/// Runs of snapshots that are known to have changed no table but by their steps, even once they have expired.
pub(crate) const ACCOUNTED: &str = "lake_accounted";
/// Set with the tables, so that a commit need not look for them.
const VERSION_KEY: &str = "lake.lineage_version";
const VERSION: &str = "1";

/// One statement's, or one call's, change to one table.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Step {
    /// The snapshot that it is part of, or [`Step::PENDING`].
    pub snapshot: SnapshotId,
    /// Its place among the steps of that snapshot.
    pub position: i64,
    /// The table's UUID, which is known before the commit and outlasts a rename.
    pub table: Uuid,
    /// One word for what was done.
    pub kind: String,
    /// How many rows were written or deleted, if the step is about rows and that is known.
    pub rows: Option<i64>,
    /// For a new table, the one whose place it took.
    pub predecessor: Option<Uuid>,
    /// The tables of this lake that it read, each with the snapshot at which it did.
    pub sources: Vec<(Uuid, SnapshotId)>,
    /// Whether its statement is a recipe, which outlasts its snapshot.
    pub is_recipe: bool,
    /// What it read and wrote, column by column. It holds no values.
    pub lineage: Option<String>,
    /// Its SQL and all else that may hold values.
    pub statement: Option<String>,
}

/// What is known of how tables came to be, up to one snapshot.
#[derive(Debug, Clone, Default)]
pub struct Steps {
    /// In order. A change that no step accounts for has one of the kind [`Step::EXTERNAL`].
    pub steps: Vec<Step>,
    /// The first and last of each run of snapshots that were expired without a note of their changes.
    pub gaps: Vec<(SnapshotId, SnapshotId)>,
    /// The snapshots that have not expired.
    pub records: Vec<SnapshotRecord>,
}

impl Step {
    /// The snapshot of a step that is not committed yet.
    pub const PENDING: SnapshotId = SnapshotId(i64::MAX);
    /// The kind of a change of rows that another program made.
    pub const EXTERNAL: &str = "external";
    /// The same for a table that it created, or whose columns it changed.
    pub const EXTERNAL_DEFINITION: &str = "external definition";
    /// The kind of a step that changes nothing, and only says what a table was made from.
    pub const DECLARED: &str = "declared";
    /// The kind of a step that gives a table the rows of its one source.
    pub const RESTORE: &str = "restore";

    /// A pending step with nothing to say but its kind.
    pub fn new(table: Uuid, kind: &str) -> Self {
        Self {
            snapshot: Self::PENDING,
            position: 0,
            table,
            kind: kind.into(),
            rows: None,
            predecessor: None,
            sources: Vec::new(),
            is_recipe: false,
            lineage: None,
            statement: None,
        }
    }

    fn insert(&self, db: &mut dyn Backend, snapshot: SnapshotId) -> Result<()> {
        let Self { position, table, rows, predecessor, is_recipe, .. } = *self;
        let sources: Vec<_> = self.sources.iter().map(|(id, at)| format!("{id}@{at}")).collect();
        let (kind, sources) = (&*self.kind, sources.join(" "));
        let (lineage, statement) = (self.lineage.as_deref(), self.statement.as_deref());
        db.insert(
            TABLE,
            cells![
                snapshot,
                position,
                table,
                kind,
                rows,
                predecessor,
                sources,
                is_recipe,
                lineage,
                statement
            ],
        )
    }

    fn from_row(row: &Row) -> Result<Self> {
        let source = |text: &str| {
            let (table, snapshot) = text.split_once('@')?;
            Some((table.parse().ok()?, SnapshotId(snapshot.parse().ok()?)))
        };
        let sources: Option<_> = row.get::<String>(6)?.split_whitespace().map(source).collect();
        Ok(Self {
            snapshot: SnapshotId(row.get(0)?),
            position: row.get(1)?,
            table: uuid(row, 2)?,
            kind: row.get(3)?,
            rows: row.get(4)?,
            predecessor: Some(uuid(row, 5)?).filter(|id| !id.is_nil()),
            sources: sources.ok_or_else(|| Error::corrupt(format!("{TABLE} is damaged")))?,
            is_recipe: row.get(7)?,
            lineage: row.get(8)?,
            statement: row.get(9)?,
        })
    }
}

/// Whether the catalog has the tables. It fails if they are in a version that is not ours.
fn has_tables(options: &Options) -> Result<bool> {
    match options.of_lake(VERSION_KEY) {
        None => Ok(false),
        Some(VERSION) => Ok(true),
        Some(other) => Err(Error::unsupported(format!(
            "a newer release of lake has recorded lineage in version {other}, and this one knows version {VERSION}"
        ))
        .hint("upgrade lake")),
    }
}

/// Writes a commit's steps. Those that are pending need the snapshot that it has `made`.
pub(crate) fn write(
    db: &mut dyn Backend,
    options: &Options,
    changes: &ChangeSet,
    made: Option<SnapshotId>,
) -> Result<()> {
    if !has_tables(options)? {
        [TABLE, ACCOUNTED].iter().try_for_each(|table| layout::create_own_table(db, table))?;
        options::set(db, VERSION_KEY, VERSION)?;
    }
    for step in changes.steps() {
        if let Some(snapshot) = Some(step.snapshot).filter(|id| *id != Step::PENDING).or(made) {
            step.insert(db, snapshot)?;
        }
    }
    match made {
        Some(id) if changes.steps().is_empty() => db.insert(ACCOUNTED, cells![id, id]),
        _ => Ok(()),
    }
}

fn stored(db: &mut dyn Backend) -> Result<Vec<Step>> {
    let sql = format!("SELECT * FROM {TABLE} ORDER BY snapshot_id, step_position");
    db.query(&sql, &[])?.iter().map(Step::from_row).collect()
}

/// The first and last of each run in [`ACCOUNTED`].
fn accounted(db: &mut dyn Backend) -> Result<Vec<(i64, i64)>> {
    let rows = db.query(&format!("SELECT * FROM {ACCOUNTED}"), &[])?;
    rows.iter().map(|row| Ok((row.get(0)?, row.get(1)?))).collect()
}

fn is_within(runs: &[(i64, i64)], snapshot: SnapshotId) -> bool {
    runs.iter().any(|(first, last)| (*first..=*last).contains(&snapshot.0))
}

/// A step for each change that the format records, and that none of `known` accounts for.
fn external(db: &mut dyn Backend, known: &[Step], records: &[SnapshotRecord]) -> Result<Vec<Step>> {
    let [tables, columns] = db.query_each([
        ("SELECT DISTINCT table_id, table_uuid FROM ducklake_table", &[]),
        (
            // A drop ends all of a table's columns, and is no change to it.
            "SELECT table_id, begin_snapshot FROM ducklake_column UNION \
             SELECT table_id, end_snapshot FROM ducklake_column c WHERE EXISTS (\
             SELECT 1 FROM ducklake_table t WHERE t.table_id = c.table_id AND c.end_snapshot IS NOT NULL \
             AND (t.end_snapshot IS NULL OR t.end_snapshot > c.end_snapshot))",
            &[],
        ),
    ])?;
    let tables = tables.iter().map(|row| Ok((row.get::<i64>(0)?, uuid(row, 1)?)));
    let tables = tables.collect::<Result<HashMap<_, _>>>()?;
    let mut changes = Vec::new();
    for row in columns {
        changes.push((SnapshotId(row.get(1)?), row.get(0)?, Step::EXTERNAL_DEFINITION));
    }
    for record in records {
        let entries = record.changes.entries();
        // DuckDB's flush calls it a delete when it folds inlined deletes into files.
        let is_flush = entries.iter().any(|change| change.kind.is_maintenance());
        for change in entries {
            let is_folded = is_flush && change.kind == ChangeKind::DeletedFromTable;
            if let Subject::Id(table) = change.subject
                && (change.kind.is_insert() || (change.kind.is_delete() && !is_folded))
            {
                changes.push((record.snapshot.id, table, Step::EXTERNAL));
            }
        }
    }
    let accounted = known.iter().filter(|step| step.kind != Step::DECLARED);
    let accounted: HashSet<_> = accounted.map(|step| (step.snapshot, step.table)).collect();
    changes.sort_unstable();
    changes.dedup();
    let step = |(snapshot, table, kind)| {
        let (table, position) = (*tables.get(&table)?, i64::from(kind == Step::EXTERNAL));
        let step = Step { snapshot, position, ..Step::new(table, kind) };
        (!accounted.contains(&(snapshot, table))).then_some(step)
    };
    Ok(changes.into_iter().filter_map(step).collect())
}

impl Catalog {
    /// Every step up to the snapshot `last`.
    pub fn steps(&self, last: SnapshotId) -> Result<Steps> {
        self.read(|db| {
            let (mut steps, mut runs) = (Vec::new(), Vec::new());
            if has_tables(&self.load_head(db)?.0)? {
                (steps, runs) = (stored(db)?, accounted(db)?);
            }
            let mut accounted = runs.clone();
            let mut records = snapshots::since(db, SnapshotId(-1))?;
            accounted.extend(records.iter().map(|record| record.snapshot.id.0).map(|id| (id, id)));
            // This program notes all that a commit of its own changes.
            accounted.extend(steps.iter().map(|step| (step.snapshot.0, step.snapshot.0)));
            accounted.sort_unstable();
            let (mut gaps, mut next) = (Vec::new(), 0);
            for (first, end) in accounted {
                if first > next && next <= last.0 {
                    gaps.push((SnapshotId(next), SnapshotId(first - 1)));
                }
                next = next.max(end.saturating_add(1));
            }

            let others = external(db, &steps, &records)?;
            steps.extend(others.into_iter().filter(|step| !is_within(&runs, step.snapshot)));
            steps.retain(|step| step.snapshot <= last);
            steps.sort_by_key(|step| (step.snapshot, step.position));
            records.retain(|record| record.snapshot.id <= last);
            Ok(Steps { steps, gaps, records })
        })
    }
}
