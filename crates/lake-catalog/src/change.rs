//! What a transaction wants to commit.

use std::sync::Arc;

use lake_spec::{ColumnId, Comment, SchemaId, SnapshotId, TableId, ViewId};

use crate::{
    Amendment, Citing, Deletion, FileDelete, Macro, NewFile, NewRows, Objects, OptionChange,
    Removal, Repack, Schema, Seal, Step, Table, View,
};

/// One step of a transaction.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub enum Change {
    CreateSchema(Schema),
    DropSchema(SchemaId),
    CreateTable(Arc<Table>),
    /// The table's whole new definition. Its comments change through [`Change::Comment`].
    AlterTable(Arc<Table>),
    DropTable(TableId),
    CreateView(View),
    DropView(ViewId),
    /// Sets or clears the comment of a view.
    CommentView {
        view: ViewId,
        text: Option<String>,
    },
    CreateMacro(Macro),
    DropMacro(Macro),
    /// Sets or clears the comment of a table, or of one of its columns.
    Comment {
        table: TableId,
        column: Option<ColumnId>,
        text: Option<String>,
    },
    AddFile(Arc<NewFile>),
    InlineRows(Arc<NewRows>),
    DeleteFromFile(TableId, Arc<FileDelete>),
    /// Deletes the inlined rows with these ids that one snapshot wrote.
    DeleteInlined(TableId, SnapshotId, Arc<[i64]>),
    Repack(Arc<Repack>),
    SetOption(OptionChange),
    Amend(Amendment),
    /// Removes these snapshots, which are in order.
    Expire(Arc<[SnapshotId]>),
    DeleteFiles(Deletion),
    Cite(Arc<Citing>),
    Seal(Arc<Seal>),
    Deliver(Arc<[crate::Delivery]>),
    Token(Arc<crate::TokenChange>),
}

impl Change {
    /// The table that this step is about.
    pub fn table(&self) -> Option<TableId> {
        match self {
            Self::CreateTable(table) | Self::AlterTable(table) => Some(table.id),
            Self::AddFile(file) => Some(file.table.id),
            Self::InlineRows(rows) => Some(rows.table.id),
            Self::Repack(repack) => Some(repack.table.id),
            Self::DropTable(table)
            | Self::Comment { table, .. }
            | Self::DeleteFromFile(table, _)
            | Self::DeleteInlined(table, ..) => Some(*table),
            Self::CreateSchema(_)
            | Self::DropSchema(_)
            | Self::CreateView(_)
            | Self::CommentView { .. }
            | Self::CreateMacro(_)
            | Self::DropView(_)
            | Self::DropMacro(_)
            | Self::SetOption(_)
            | Self::Amend(_)
            | Self::Expire(_)
            | Self::DeleteFiles(_)
            | Self::Cite(_)
            | Self::Deliver(_)
            | Self::Token(_)
            | Self::Seal(_) => None,
        }
    }

    /// The schema of a step that is about a schema, a view or a macro.
    pub(crate) fn schema(&self, objects: &Objects) -> Option<SchemaId> {
        match self {
            Self::CreateSchema(Schema { id, .. }) | Self::DropSchema(id) => Some(*id),
            Self::CreateView(view) => Some(view.schema_id),
            Self::DropView(id) | Self::CommentView { view: id, .. } => {
                objects.views.iter().find(|view| view.id == *id).map(|view| view.schema_id)
            }
            Self::CreateMacro(of) | Self::DropMacro(of) => Some(of.schema_id),
            _ => None,
        }
    }

    /// The id of the file or the rows that this step adds.
    pub fn new_part(&self) -> Option<i64> {
        match self {
            Self::AddFile(file) => Some(file.id),
            Self::InlineRows(rows) => Some(rows.id),
            _ => None,
        }
    }

    pub(crate) fn is_about_rows(&self) -> bool {
        self.new_part().is_some()
            || matches!(self, Self::DeleteFromFile(..) | Self::DeleteInlined(..) | Self::Repack(_))
    }

    /// The files that this step adds, by their paths below their table's folder.
    pub fn paths(&self) -> Vec<&String> {
        match self {
            Self::AddFile(file) => vec![&file.path.path],
            Self::DeleteFromFile(_, delete) if let Removal::File(file) = &delete.removal => {
                vec![&file.path]
            }
            Self::Repack(repack) => repack.paths(),
            _ => Vec::new(),
        }
    }

    /// Whether it makes a snapshot. The others have no history of their own, and are recorded as events.
    pub fn needs_snapshot(&self) -> bool {
        !matches!(
            self,
            Self::SetOption(_)
                | Self::Amend(_)
                | Self::Expire(_)
                | Self::DeleteFiles(_)
                | Self::Cite(_)
                | Self::Deliver(_)
                | Self::Token(_)
                | Self::Seal(_)
        )
    }
}

/// What must still be true at commit, beyond the format's own conflict rules.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Requirement {
    /// Nobody has changed this table since the transaction began.
    Unchanged(TableId),
    /// Nobody has changed this table's definition or labels since then.
    Unaltered(TableId),
    /// Like `Unchanged`, if the transaction alters this table. An update that fills a new column
    /// would miss the rows that are added meanwhile, and leaves no trace if it finds none.
    UnchangedIfAltered(TableId),
}

/// A transaction's changes so far, and the objects as it sees them.
///
/// New objects have negative ids. Changes that later ones undo are dropped, so that a commit never
/// mentions an object that no snapshot has.
#[derive(Debug, Clone)]
pub struct ChangeSet {
    base: Arc<Objects>,
    objects: Arc<Objects>,
    changes: Vec<Change>,
    requirements: Vec<Requirement>,
    steps: Vec<Arc<Step>>,
    last_id: i64,
}

impl ChangeSet {
    /// No changes yet to these objects.
    pub fn new(objects: Arc<Objects>) -> Self {
        Self {
            base: Arc::clone(&objects),
            objects,
            changes: Vec::new(),
            requirements: Vec::new(),
            steps: Vec::new(),
            last_id: 0,
        }
    }

    /// The objects with the changes applied.
    pub fn objects(&self) -> &Objects {
        &self.objects
    }

    /// A table as it was before the changes.
    pub(crate) fn old_table(&self, id: TableId) -> Option<&Arc<Table>> {
        self.base.table_by_id(id)
    }

    /// The changes, in order.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    pub(crate) fn requirements(&self) -> &[Requirement] {
        &self.requirements
    }

    /// How the tables were changed, in order.
    pub fn steps(&self) -> &[Arc<Step>] {
        &self.steps
    }

    /// Records a step. A pending one takes the next position, and is committed only with a new snapshot.
    pub fn note(&mut self, mut step: Step) {
        if step.snapshot == Step::PENDING {
            step.position = self.steps.len() as i64;
        }
        self.steps.push(Arc::new(step));
    }

    /// An id for a new object, valid until commit.
    pub fn next_id(&mut self) -> i64 {
        self.last_id -= 1;
        self.last_id
    }

    /// Makes the commit depend on `requirement`.
    pub fn require(&mut self, requirement: Requirement) {
        self.requirements.push(requirement);
    }

    /// Puts other files or rows in the place of those with the id `part`.
    pub fn replace_part(&mut self, part: i64, others: Vec<Change>) {
        if let Some(index) = self.changes.iter().position(|change| change.new_part() == Some(part))
        {
            self.changes.splice(index..=index, others);
        }
    }

    /// Adds a change that the caller has checked against [`ChangeSet::objects`].
    pub fn push(&mut self, change: Change) {
        if change.needs_snapshot() && !change.is_about_rows() {
            apply(Arc::make_mut(&mut self.objects), &change);
        }
        let is_absorbed = match &change {
            Change::DropSchema(id) => {
                self.changes
                    .retain(|c| !matches!(c, Change::CreateSchema(schema) if schema.id == *id));
                id.0 < 0
            }
            Change::DropTable(id) => {
                self.changes.retain(|earlier| earlier.table() != Some(*id));
                id.0 < 0
            }
            Change::DropView(id) | Change::CommentView { view: id, .. } => {
                let now = self.objects.views.iter().find(|view| view.id == *id);
                self.changes.retain_mut(|earlier| match earlier {
                    Change::CreateView(view) if view.id == *id => {
                        now.inspect(|now| view.clone_from(now)).is_some()
                    }
                    Change::CommentView { view, .. } => view != id,
                    _ => true,
                });
                id.0 < 0
            }
            Change::DropMacro(dropped) => {
                self.changes
                    .retain(|c| !matches!(c, Change::CreateMacro(new) if new.id == dropped.id));
                dropped.id.0 < 0
            }
            Change::Comment { table: id, column: this, .. } => {
                let replaced = |c: &Change| matches!(c, Change::Comment { table, column, .. } if table == id && column == this);
                self.changes.retain(|earlier| !replaced(earlier));
                self.update_new_table(*id);
                id.0 < 0
            }
            Change::AlterTable(new) => {
                self.changes.retain(|earlier| match earlier {
                    Change::AlterTable(table) => table.id != new.id,
                    Change::Comment { table, column: Some(column), .. } if *table == new.id => {
                        new.column(*column).is_some()
                    }
                    _ => true,
                });
                self.update_new_table(new.id);
                self.old_table(new.id)
                    .is_none_or(|old| old.name == new.name && !new.is_altered_from(old))
            }
            _ => false,
        };
        if !is_absorbed {
            self.changes.push(change);
        }
    }

    /// A new table is created as it is in the end.
    fn update_new_table(&mut self, id: TableId) {
        for earlier in &mut self.changes {
            if let (Change::CreateTable(table), Some(now)) = (earlier, self.objects.table_by_id(id))
                && table.id == id
            {
                *table = Arc::clone(now);
            }
        }
    }
}

fn apply(objects: &mut Objects, change: &Change) {
    match change {
        Change::CreateSchema(schema) => objects.schemas.push(schema.clone()),
        Change::DropSchema(id) => objects.schemas.retain(|schema| schema.id != *id),
        Change::CreateTable(table) => objects.tables.push(Arc::clone(table)),
        Change::AlterTable(new) => objects
            .tables
            .iter_mut()
            .filter(|table| table.id == new.id)
            .for_each(|table| *table = Arc::clone(new)),
        Change::DropTable(id) => objects.tables.retain(|table| table.id != *id),
        Change::CreateView(view) => objects.views.push(view.clone()),
        Change::CommentView { view: id, text } => objects
            .views
            .iter_mut()
            .filter(|view| view.id == *id)
            .for_each(|view| view.comment.clone_from(text)),
        Change::CreateMacro(new) => objects.macros.push(new.clone()),
        Change::DropView(id) => objects.views.retain(|view| view.id != *id),
        Change::DropMacro(dropped) => objects.macros.retain(|other| other.id != dropped.id),
        Change::Comment { table: id, column, text } => {
            for table in
                objects.tables.iter_mut().filter(|table| table.id == *id).map(Arc::make_mut)
            {
                match table.columns.iter_mut().find(|c| Some(c.id) == *column) {
                    Some(column) => column.comment = Comment::Own(text.clone()),
                    None => table.comment.clone_from(text),
                }
            }
        }
        Change::AddFile(_)
        | Change::InlineRows(_)
        | Change::DeleteFromFile(..)
        | Change::DeleteInlined(..)
        | Change::SetOption(_)
        | Change::Repack(_)
        | Change::Amend(_)
        | Change::Expire(_)
        | Change::DeleteFiles(_)
        | Change::Cite(_)
        | Change::Deliver(_)
        | Change::Token(_)
        | Change::Seal(_) => {}
    }
}
