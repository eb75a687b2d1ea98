//! What a transaction wants to commit.

use std::collections::BTreeMap;
use std::sync::Arc;

use lake_spec::{ColumnId, ColumnStats, Comment, SchemaId, TableId, Value, ViewId};

use crate::{Macro, Objects, Schema, Table, View};

/// Statistics by leaf column.
pub type Stats = BTreeMap<ColumnId, ColumnStats>;

/// A data file that is written and durable.
#[derive(Debug)]
pub struct NewFile {
    /// The path below the table's folder.
    pub path: String,
    /// The number of rows.
    pub record_count: i64,
    /// The size in bytes.
    pub size: i64,
    /// The length of the Parquet footer.
    pub footer_size: i64,
    /// Exact statistics for every leaf column.
    pub stats: Stats,
    /// The compressed bytes of each leaf column.
    pub column_sizes: BTreeMap<ColumnId, i64>,
}

/// Rows to keep in the catalog.
#[derive(Debug)]
pub struct NewRows {
    /// A value for each column of the table.
    pub rows: Vec<Vec<Value>>,
    /// Exact statistics for every leaf column.
    pub stats: Stats,
}

/// One step of a transaction.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub enum Change {
    CreateSchema(Schema),
    DropSchema(SchemaId),
    CreateTable(Arc<Table>),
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
    AddFile(TableId, Arc<NewFile>),
    InlineRows(TableId, Arc<NewRows>),
}

impl Change {
    /// The table that this step is about.
    pub fn table(&self) -> Option<TableId> {
        match self {
            Self::CreateTable(table) => Some(table.id),
            Self::DropTable(table) | Self::AddFile(table, _) | Self::InlineRows(table, _) => {
                Some(*table)
            }
            Self::Comment { table, .. } => Some(*table),
            Self::CreateSchema(_)
            | Self::DropSchema(_)
            | Self::CreateView(_)
            | Self::CommentView { .. }
            | Self::CreateMacro(_)
            | Self::DropView(_)
            | Self::DropMacro(_) => None,
        }
    }
}

/// What must still be true at commit, beyond the format's own conflict rules.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Requirement {
    /// Nobody has changed this table since the transaction began.
    Unchanged(TableId),
    /// Nobody has changed this table's definition or labels since then.
    Unaltered(TableId),
}

/// A transaction's changes so far, and the objects as it sees them.
///
/// New objects have negative ids. Changes that later ones undo are dropped, so that a commit never
/// mentions an object that no snapshot has.
#[derive(Debug, Clone)]
pub struct ChangeSet {
    objects: Arc<Objects>,
    changes: Vec<Change>,
    requirements: Vec<Requirement>,
    last_id: i64,
}

impl ChangeSet {
    /// No changes yet to these objects.
    pub fn new(objects: Arc<Objects>) -> Self {
        Self { objects, changes: Vec::new(), requirements: Vec::new(), last_id: 0 }
    }

    /// The objects with the changes applied.
    pub fn objects(&self) -> &Objects {
        &self.objects
    }

    /// The changes, in order.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    pub(crate) fn requirements(&self) -> &[Requirement] {
        &self.requirements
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

    /// Adds a change that the caller has checked against [`ChangeSet::objects`].
    pub fn push(&mut self, change: Change) {
        if !matches!(change, Change::AddFile(..) | Change::InlineRows(..)) {
            apply(Arc::make_mut(&mut self.objects), &change);
        }
        let is_about_new_object = match &change {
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
                for earlier in &mut self.changes {
                    if let (Change::CreateTable(table), Some(now)) =
                        (earlier, self.objects.table_by_id(*id))
                        && table.id == *id
                    {
                        *table = Arc::clone(now);
                    }
                }
                id.0 < 0
            }
            _ => false,
        };
        if !is_about_new_object {
            self.changes.push(change);
        }
    }
}

fn apply(objects: &mut Objects, change: &Change) {
    match change {
        Change::CreateSchema(schema) => objects.schemas.push(schema.clone()),
        Change::DropSchema(id) => objects.schemas.retain(|schema| schema.id != *id),
        Change::CreateTable(table) => objects.tables.push(Arc::clone(table)),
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
        Change::AddFile(..) | Change::InlineRows(..) => {}
    }
}
