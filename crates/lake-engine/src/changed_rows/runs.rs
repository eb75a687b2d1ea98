//! The commits that touched each table, in runs over which its definition stayed the same.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use lake_spec::{ChangeKind, SnapshotId, TableId, same_name};

use super::redefinition;
use crate::inspect::History;
use crate::scope::Scope;
use crate::sql::FeedRange;
use crate::{ChangedColumn, ChangedRows, Result, RowCounts, TableName};

#[derive(Clone)]
pub(super) struct Run {
    pub(super) range: FeedRange,
    /// An entry for each commit, as yet without its rows.
    pub(super) commits: Vec<ChangedRows>,
}

impl Run {
    /// Blocks. A run for each commit.
    pub(super) fn split(self) -> Result<Vec<Self>> {
        let alone = |commit: ChangedRows| {
            let (last, table) =
                (self.range.last.at(commit.snapshot.into())?, Arc::clone(&self.range.table));
            Ok(Self {
                range: FeedRange { last, table, first: SnapshotId(commit.snapshot) },
                commits: vec![commit],
            })
        };
        self.commits.into_iter().map(alone).collect()
    }
}

/// One commit's changes to one table, as the catalog lists them.
struct Touch {
    snapshot: SnapshotId,
    /// The snapshot before it that has not expired.
    previous: Option<SnapshotId>,
    /// Whether that one had the table.
    existed: bool,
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
    let is_it = |name: &TableName| {
        wanted.is_none_or(|(schema, own)| {
            same_name(name.schema(), schema) && same_name(name.name(), own)
        })
    };
    let is_wanted = |id: i64, snapshot| {
        let then = || history.name_at(id, snapshot).map(|name| TableName(name.parts.clone()));
        history
            .last_names
            .get(&id)
            .is_some_and(|last| is_it(last) || then().is_some_and(|name| is_it(&name)))
    };
    if let Some(name) = table.filter(|_| !history.all_names().any(|name| is_it(&name))) {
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
            let id = history.subject(change, snapshot).filter(|id| is_wanted(*id, snapshot));
            let Some(id) = id.filter(|_| redefines || deletes || change.kind.is_insert()) else {
                continue;
            };
            let own = touches.entry(id).or_default();
            match own.last_mut().filter(|touch| touch.snapshot == snapshot) {
                Some(touch) => {
                    (touch.redefines, touch.deletes) =
                        (touch.redefines || redefines, touch.deletes || deletes)
                }
                None => {
                    let existed =
                        previous.is_some_and(|previous| history.name_at(id, previous).is_some());
                    own.push(Touch { snapshot, previous, existed, redefines, deletes });
                }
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
        let before = touch
            .previous
            .filter(|_| touch.redefines && touch.existed)
            .map(at)
            .transpose()?
            .flatten();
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
                .map(|old| redefinition::between(&old, &(last.clone(), Arc::clone(&table))))
                .unwrap_or_default(),
            counts: RowCounts::default(),
            is_one_sided,
            error: None,
            matches: 0,
            rows: Vec::new(),
            notes: notes.iter().filter(|note| note.0).map(|note| note.1.into()).collect(),
        });
    }
    Ok(Some(Run { range: FeedRange { last, table, first: touches[0].snapshot }, commits }))
}
