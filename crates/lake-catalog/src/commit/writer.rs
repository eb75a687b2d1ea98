//! One attempt at writing a snapshot, with the ids that it hands out.

use std::collections::{BTreeMap, HashMap};

use lake_spec::{ChangeKind, ChangesMade, Result, SnapshotId, Subject, TableId, Time};

use super::stats::TableStats;
use crate::backend::{Backend, cells};
use crate::chain::Notes;
use crate::{
    Change, ChangeSet, Commit, CommitInfo, MappedField, Removal, Snapshot, SnapshotRecord, Source,
};

pub(super) struct Writer<'a> {
    pub(super) db: &'a mut dyn Backend,
    pub(super) commit: &'a Commit<'a>,
    /// The new snapshot, whose counters rise as ids are handed out.
    pub(super) snapshot: Snapshot,
    pub(super) head: Snapshot,
    /// The real id of each new object, by the negative one that it had so far.
    pub(super) ids: HashMap<i64, i64>,
    /// The name mappings written so far, which files of one shape share.
    pub(super) mappings: Vec<(TableId, &'a [MappedField], i64)>,
    pub(super) stats: BTreeMap<TableId, TableStats>,
    /// Where each table's new inlined rows go.
    pub(super) inlined_tables: HashMap<TableId, String>,
    pub(super) notes: Notes,
}

impl<'a> Writer<'a> {
    pub(super) fn new(
        db: &'a mut dyn Backend,
        head: Snapshot,
        time: Time,
        commit: &'a Commit<'a>,
    ) -> Self {
        let snapshot = Snapshot { id: SnapshotId(head.id.0 + 1), time, ..head };
        Self {
            db,
            commit,
            snapshot,
            head,
            ids: HashMap::new(),
            mappings: Vec::new(),
            stats: BTreeMap::new(),
            inlined_tables: HashMap::new(),
            notes: Notes::default(),
        }
    }

    pub(super) fn write(&mut self) -> Result<SnapshotRecord> {
        let Commit { changes, info, .. } = *self.commit;
        // Rows go into their tables as those are in the end.
        let (rows, definitions): (Vec<_>, Vec<_>) =
            changes.changes().iter().partition(|change| change.is_about_rows());
        for change in definitions.into_iter().chain(rows) {
            match change {
                Change::CreateSchema(schema) => self.create_schema(schema),
                Change::DropSchema(id) => self.drop_object("ducklake_schema", "schema_id", id.0),
                Change::CreateTable(table) => self.create_table(table),
                Change::AlterTable(table) => self.alter_table(table),
                Change::DropTable(id) => self.drop_table(*id),
                Change::CreateView(view) => self.create_view(view),
                Change::CommentView { view, text } => self.comment_object(view.0, text.as_deref()),
                Change::CreateMacro(new) => self.create_macro(new),
                Change::DropView(id) => self.drop_object("ducklake_view", "view_id", id.0),
                Change::DropMacro(dropped) => {
                    self.drop_object("ducklake_macro", "macro_id", dropped.id.0)
                }
                Change::Comment { table, column, text } => {
                    self.comment(*table, *column, text.as_deref())
                }
                Change::AddFile(file) => self.add_file(file),
                Change::InlineRows(rows) => self.inline_rows(rows),
                Change::DeleteFromFile(table, delete) => self.delete_from_file(*table, delete),
                Change::DeleteInlined(table, begin, ids) => {
                    self.delete_inlined(*table, *begin, ids)
                }
                Change::Repack(repack) => self.repack(repack),
                Change::SetOption(_)
                | Change::Amend(_)
                | Change::Expire(_)
                | Change::DeleteFiles(_)
                | Change::Cite(_)
                | Change::Deliver(_)
                | Change::Token(_)
                | Change::Seal(_) => Ok(()),
            }?;
        }
        std::mem::take(&mut self.stats)
            .into_iter()
            .try_for_each(|(table, stats)| stats.write(self.db, table))?;
        let mut made = changes_made(changes, |id| self.real_id(id))?;
        if self.db.dialect().identity.is_some() {
            changes.changes().iter().for_each(|change| warn_off_duckdb(change, &mut made));
        }
        let snapshot = self.snapshot;
        let Snapshot { id, time, schema_version, next_catalog_id, next_file_id } = snapshot;
        self.db.insert(
            "ducklake_snapshot",
            cells![id, time, schema_version, next_catalog_id, next_file_id],
        )?;
        let CommitInfo { author, message, extra_info } = info.clone();
        self.db.insert(
            "ducklake_snapshot_changes",
            cells![id, made.to_string(), author, message, extra_info],
        )?;
        Ok(SnapshotRecord { snapshot, changes: made, info: info.clone() })
    }

    pub(super) fn next_catalog_id(&mut self) -> i64 {
        self.snapshot.next_catalog_id += 1;
        self.snapshot.next_catalog_id - 1
    }

    pub(super) fn next_file_id(&mut self) -> i64 {
        self.snapshot.next_file_id += 1;
        self.snapshot.next_file_id - 1
    }

    pub(super) fn assign_id(&mut self, provisional: i64) -> i64 {
        let id = self.next_catalog_id();
        self.ids.insert(provisional, id);
        id
    }

    pub(super) fn real_id(&self, id: i64) -> i64 {
        self.ids.get(&id).copied().unwrap_or(id)
    }

    /// A running DuckDB sees a change of definitions only if the version rises, once per commit.
    pub(super) fn raise_schema_version(&mut self) -> i64 {
        self.snapshot.schema_version = self.head.schema_version + 1;
        self.snapshot.schema_version
    }
}

/// On a server, DuckDB commits past us unless our words conflict with its own. It checks an inlined delete
/// against a flush alone, and a delete file against a compaction alone, and the deleted rows would be back.
fn warn_off_duckdb(change: &Change, made: &mut ChangesMade) {
    let Change::Repack(repack) = change else { return };
    let word = match repack.source {
        Source::Inlined { .. } => return,
        Source::Files(_) | Source::Handover(_) => ChangeKind::InlineFlush,
        Source::Deletes(..) => ChangeKind::MergeAdjacent,
    };
    made.add(word, Subject::Id(repack.table.id.0));
}

/// The changes in the format's own words.
pub(super) fn changes_made(
    changes: &ChangeSet,
    real_id: impl Fn(i64) -> i64,
) -> Result<ChangesMade> {
    use ChangeKind as K;
    let mut made = ChangesMade::default();
    let id = |id: i64| Subject::Id(real_id(id));
    let name = |schema, name: &str| {
        changes
            .objects()
            .schema_by_id(schema)
            .map(|schema| Subject::Name(vec![schema.name.clone(), name.into()]))
    };
    for change in changes.changes() {
        let (kind, subject) = match change {
            Change::CreateSchema(schema) => {
                (K::CreatedSchema, Subject::Name(vec![schema.name.clone()]))
            }
            Change::DropSchema(schema) => (K::DroppedSchema, id(schema.0)),
            Change::CreateTable(table) => (K::CreatedTable, name(table.schema_id, &table.name)?),
            Change::CreateView(view) => (K::CreatedView, name(view.schema_id, &view.name)?),
            Change::CreateMacro(new) => {
                let kind =
                    if new.returns_table { K::CreatedTableMacro } else { K::CreatedScalarMacro };
                (kind, name(new.schema_id, &new.name)?)
            }
            Change::CommentView { view, .. } => (K::AlteredView, id(view.0)),
            Change::DropTable(table) => (K::DroppedTable, id(table.0)),
            Change::DropView(view) => (K::DroppedView, id(view.0)),
            Change::DropMacro(dropped) if dropped.returns_table => {
                (K::DroppedTableMacro, id(dropped.id.0))
            }
            Change::DropMacro(dropped) => (K::DroppedScalarMacro, id(dropped.id.0)),
            Change::Comment { table, .. } => (K::AlteredTable, id(table.0)),
            Change::AlterTable(new) => {
                let Some(old) = changes.old_table(new.id) else { continue };
                // The format has no word for a rename.
                if new.name != old.name {
                    made.add(K::CreatedTable, name(new.schema_id, &new.name)?);
                }
                if !new.is_altered_from(old) {
                    continue;
                }
                (K::AlteredTable, id(new.id.0))
            }
            Change::AddFile(file) => (K::InsertedIntoTable, id(file.table.id.0)),
            Change::InlineRows(rows) => (K::InlinedInsert, id(rows.table.id.0)),
            Change::DeleteFromFile(table, delete) => {
                // With the first word alone, DuckDB would merge the file, and the rows be back.
                if matches!(delete.removal, Removal::Inlined(_)) {
                    made.add(K::InlinedDelete, id(table.0));
                }
                (K::DeletedFromTable, id(table.0))
            }
            Change::DeleteInlined(table, ..) => (K::InlinedDelete, id(table.0)),
            Change::Repack(repack) => (repack.kind, id(repack.table.id.0)),
            Change::SetOption(_)
            | Change::Amend(_)
            | Change::Expire(_)
            | Change::DeleteFiles(_)
            | Change::Cite(_)
            | Change::Deliver(_)
            | Change::Token(_)
            | Change::Seal(_) => continue,
        };
        made.add(kind, subject);
    }
    Ok(made)
}
