//! One attempt at writing a snapshot, with the ids that it hands out.

use std::collections::HashMap;

use lake_spec::{ChangeKind, ChangesMade, Result, SnapshotId, Subject, Time};

use crate::backend::{Backend, cells};
use crate::{Change, ChangeSet, CommitInfo, Snapshot, SnapshotRecord};

pub(super) struct Writer<'a> {
    pub(super) db: &'a mut dyn Backend,
    pub(super) changes: &'a ChangeSet,
    /// The new snapshot, whose counters rise as ids are handed out.
    pub(super) snapshot: Snapshot,
    pub(super) head: Snapshot,
    /// The real id of each new object, by the negative one that it had so far.
    ids: HashMap<i64, i64>,
}

impl<'a> Writer<'a> {
    pub(super) fn new(
        db: &'a mut dyn Backend,
        head: Snapshot,
        time: Time,
        changes: &'a ChangeSet,
    ) -> Self {
        let snapshot = Snapshot { id: SnapshotId(head.id.0 + 1), time, ..head };
        Self { db, changes, snapshot, head, ids: HashMap::new() }
    }

    pub(super) fn write(mut self, info: &CommitInfo) -> Result<SnapshotRecord> {
        for change in self.changes.changes() {
            match change {
                Change::CreateSchema(schema) => self.create_schema(schema),
                Change::DropSchema(id) => self.drop_object("ducklake_schema", "schema_id", id.0),
                Change::CreateTable(table) => self.create_table(table),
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
                Change::AddFile(table, file) => self.add_file(*table, file),
                Change::InlineRows(table, rows) => self.inline_rows(*table, rows),
            }?;
        }
        let changes = changes_made(self.changes, |id| self.real_id(id))?;
        let snapshot = self.snapshot;
        let Snapshot { id, time, schema_version, next_catalog_id, next_file_id } = snapshot;
        self.db.insert(
            "ducklake_snapshot",
            cells![id, time, schema_version, next_catalog_id, next_file_id],
        )?;
        let CommitInfo { author, message, extra_info } = info.clone();
        self.db.insert(
            "ducklake_snapshot_changes",
            cells![id, changes.to_string(), author, message, extra_info],
        )?;
        Ok(SnapshotRecord { snapshot, changes, info: info.clone() })
    }

    pub(super) fn assign_id(&mut self, provisional: i64) -> i64 {
        let id = self.snapshot.next_catalog_id;
        self.snapshot.next_catalog_id += 1;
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
            Change::AddFile(table, _) => (K::InsertedIntoTable, id(table.0)),
            Change::InlineRows(table, _) => (K::InlinedInsert, id(table.0)),
        };
        made.add(kind, subject);
    }
    Ok(made)
}
