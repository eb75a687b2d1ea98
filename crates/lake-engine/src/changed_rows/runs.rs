//! The commits that touched each table, in runs over which its definition stayed the same.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use lake_spec::{ChangeKind, SnapshotId, TableId, same_name};

use crate::diff::column_changes;
use crate::inspect::History;
use crate::scope::Scope;
use crate::sql::FeedRange;
use crate::{ChangedColumn, ChangedRows, Result, RowCounts, TableName};

pub(super) struct Run {
    pub(super) range: FeedRange,
    /// An entry for each commit, as yet without its rows.
    pub(super) commits: Vec<ChangedRows>,
}

/// One commit's changes to one table, as the catalog lists them.
struct Touch {
    snapshot: SnapshotId,
    /// The snapshot before it that has not expired.
    previous: Option<SnapshotId>,
    redefines: bool,
    deletes: bool,
}

impl Touch {
    fn follows_gap(&self) -> bool {
        self.previous != Some(SnapshotId(self.snapshot.0 - 1))
    }
}

/// Blocks.
pub(super) fn find(
    scope: &Scope,
    history: &History,
    snapshots: &RangeInclusive<i64>,
    table: Option<&TableName>,
) -> Result<Vec<Run>> {
    let wanted = table
        .map(|name| scope.schema_name_of(name).map(|schema| (schema, name.name())))
        .transpose()?;
    let is_wanted = |id: &i64| {
        history.last_names.get(id).is_some_and(|last| {
            wanted.is_none_or(|(schema, name)| {
                same_name(last.schema(), schema) && same_name(last.name(), name)
            })
        })
    };
    if let Some(name) = table.filter(|_| !history.last_names.keys().any(is_wanted)) {
        scope.table(name)?;
    }

    let (mut touches, mut last) = (BTreeMap::<i64, Vec<Touch>>::new(), None);
    for record in &history.records {
        let snapshot = record.snapshot.id;
        let previous = last.replace(snapshot);
        for change in record.changes.entries().iter().filter(|_| snapshots.contains(&snapshot.0)) {
            let redefines =
                matches!(change.kind, ChangeKind::CreatedTable | ChangeKind::AlteredTable);
            let deletes = change.kind.is_delete();
            let id = history.subject(change, snapshot).filter(is_wanted);
            let Some(id) = id.filter(|_| redefines || deletes || change.kind.is_insert()) else {
                continue;
            };
            let own = touches.entry(id).or_default();
            match own.last_mut().filter(|touch| touch.snapshot == snapshot) {
                Some(touch) => {
                    (touch.redefines, touch.deletes) =
                        (touch.redefines || redefines, touch.deletes || deletes)
                }
                None => own.push(Touch { snapshot, previous, redefines, deletes }),
            }
        }
    }

    let mut runs = Vec::new();
    for (id, touches) in touches {
        // The commit that changed the columns may have expired.
        let changes = match touches.len() {
            1 => Vec::new(),
            _ => scope.lake.0.catalog.column_changes(TableId(id))?,
        };
        let version = |touch: &Touch| changes.partition_point(|change| *change <= touch.snapshot);
        for touches in touches.chunk_by(|a, b| !b.redefines && version(a) == version(b)) {
            runs.extend(run(scope, TableId(id), touches)?);
        }
    }
    Ok(runs)
}

/// `None` if the table did not outlast the commit that touched it.
fn run(scope: &Scope, id: TableId, touches: &[Touch]) -> Result<Option<Run>> {
    let at = |snapshot: SnapshotId| -> Result<_> {
        let scope = scope.at(snapshot.0.into())?;
        Ok(scope.objects().table_by_id(id).cloned().map(|table| (scope, table)))
    };
    let Some((end, earlier)) = touches.split_last() else { return Ok(None) };
    let Some((last, table)) = at(end.snapshot)? else { return run(scope, id, earlier) };
    let mut commits = Vec::new();
    for touch in touches {
        let before = touch.previous.filter(|_| touch.redefines).map(at).transpose()?.flatten();
        let is_one_sided = touch.follows_gap() && touch.deletes;
        let notes = [
            (
                is_one_sided,
                "the snapshot before this one has expired, and old values may have gone with it: a delete then does not show, and an update shows as an insert",
            ),
            (
                touch.follows_gap() && before.is_some(),
                "the changes to columns include those of the expired snapshots just before this one",
            ),
        ];
        commits.push(ChangedRows {
            snapshot: touch.snapshot.0,
            table: last.name_of(&table),
            columns: table.columns.iter().map(ChangedColumn::of).collect(),
            column_changes: before
                .map(|(_, old)| column_changes(&[old, Arc::clone(&table)]))
                .unwrap_or_default(),
            counts: RowCounts::default(),
            is_one_sided,
            matches: 0,
            rows: Vec::new(),
            notes: notes.iter().filter(|note| note.0).map(|note| note.1.into()).collect(),
        });
    }
    Ok(Some(Run { range: FeedRange { last, table, first: touches[0].snapshot }, commits }))
}
