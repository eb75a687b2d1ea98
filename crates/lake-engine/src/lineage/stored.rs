//! What a step keeps in the catalog, as two JSON documents. Their shapes are a stored format.

use lake_catalog::Table;
use lake_spec::{Column, ColumnId, SnapshotId};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{EdgeKind, SourceFile};
use crate::names::TEMPORARY_CATALOG;
use crate::scope::Scope;
use crate::{Grant, TableName};

/// A schema, and a name in it.
pub(crate) type FullName = [String; 2];

/// What a step read and wrote. It holds no values, and so outlasts its snapshot.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Lineage {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) created: Option<Created>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) reads: Vec<Read>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) definitions: Vec<Definition>,
    /// A column of the step's table, and one that its values come from.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) edges: Vec<(ColumnId, Origin, EdgeKind)>,
    /// The columns that chose, paired, grouped or ordered the rows.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) indirect: Vec<(Origin, EdgeKind)>,
    /// The columns of the step's table on which those bear.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) shaped: Vec<ColumnId>,
    /// The columns in which no earlier value is left.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) overwritten: Vec<ColumnId>,
    /// Why running it again would not do the same, as words that follow "it".
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) obstacle: Option<String>,
    /// If it read a listing of the lake, such as its snapshots.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) listed_for: Option<Audience>,
}

/// Who a listing was for. Each is shown more than the one before.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Audience {
    SomeSchemas,
    WholeLake,
    Owner,
}

impl Audience {
    pub(crate) fn of(grant: Option<&Grant>) -> Self {
        match grant.map(|grant| &grant.schemas) {
            Some(Some(_)) => Self::SomeSchemas,
            Some(None) => Self::WholeLake,
            None => Self::Owner,
        }
    }
}

/// A table as a step has made it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Created {
    pub(crate) name: FullName,
    pub(crate) columns: Vec<(ColumnId, String)>,
    /// The last columns of the table whose place it took.
    pub(crate) old_columns: Vec<(ColumnId, String)>,
}

/// A column of one of the step's reads, by the index of that read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Origin(pub(crate) usize, pub(crate) ColumnId);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Read {
    pub(crate) input: Input,
    /// Each with the name by which the statement knew it, and its type.
    pub(crate) columns: Vec<(ColumnId, String, String)>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Input {
    /// The step's own table, just before the step.
    Own,
    Table(TableRead),
    Files {
        pattern: String,
        files: Vec<SourceFile>,
    },
    /// Something that is no table of any lake, by the name that was declared for it.
    Outside(String),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct TableRead {
    /// The name under which its lake was attached, unless that is the step's own.
    pub(crate) lake: Option<String>,
    pub(crate) uuid: Uuid,
    /// As the statement knew it.
    pub(crate) name: FullName,
    pub(crate) snapshot: SnapshotId,
    /// How many steps of its own transaction had run.
    pub(crate) position: i64,
    /// Whether the statement named the snapshot, so that later changes are nothing to it.
    pub(crate) is_pinned: bool,
    /// It shows a struct's field that was dropped and added again.
    pub(crate) last_column_id: Option<ColumnId>,
}

/// A view or a macro of the step's lake.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Definition {
    pub(crate) kind: DefinitionKind,
    pub(crate) name: FullName,
    /// The SHA-256 of what it said.
    pub(crate) sha256: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum DefinitionKind {
    View,
    Macro,
    TableMacro,
}

/// All of a step that may hold values.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Text {
    pub(crate) sql: Option<String>,
    /// Each by its name, as a SQL literal.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) parameters: Vec<(String, String)>,
    /// One for each of the edges.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) expressions: Vec<Option<String>>,
    /// The table's columns, if the statement gives values by position.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) columns: Vec<String>,
    /// What the statement called its lake, and its table there.
    pub(crate) lake: String,
    pub(crate) table: FullName,
    /// The lake and the schema that `USE` had chosen.
    pub(crate) current: [String; 2],
}

pub(crate) fn full_name(name: &TableName) -> FullName {
    [name.schema().into(), name.name().into()]
}

pub(crate) fn table_name([schema, name]: &FullName) -> TableName {
    TableName::new(schema, name)
}

pub(crate) fn described(columns: &[Column]) -> Vec<(ColumnId, String, String)> {
    columns.iter().map(|column| (column.id, column.name.clone(), column.sql_type())).collect()
}

/// The highest id among columns and their fields.
pub(crate) fn last_id(columns: &[Column]) -> Option<ColumnId> {
    columns.iter().flat_map(|column| [Some(column.id), last_id(&column.children)]).max().flatten()
}

impl TableRead {
    /// No grant opens another lake.
    pub(crate) fn is_closed_to(&self, grant: &Grant) -> bool {
        self.lake.is_some() || !grant.opens(&self.name[0])
    }
}

impl Read {
    /// A table as `scope` has it now.
    pub(crate) fn of(scope: &Scope, table: &Table) -> Self {
        let read = TableRead {
            lake: None,
            uuid: table.uuid,
            name: full_name(&scope.name_of(table)),
            snapshot: scope.state.snapshot.id,
            position: scope.changes.steps().len() as i64,
            is_pinned: scope.is_pinned,
            last_column_id: last_id(&table.columns),
        };
        Self { input: Input::Table(read), columns: described(&table.columns) }
    }

    /// Files whose rows were taken as they are.
    pub(crate) fn of_files(files: Vec<SourceFile>) -> Self {
        let pattern = files.first().map(|file| file.path.clone()).unwrap_or_default();
        Self { input: Input::Files { pattern, files }, columns: Vec::new() }
    }

    /// If it is one of a table in the step's own lake.
    pub(crate) fn table(&self) -> Option<&TableRead> {
        match &self.input {
            Input::Table(read) if read.lake.is_none() => Some(read),
            _ => None,
        }
    }

    /// If it is one of a temporary table.
    pub(crate) fn temporary(&self) -> Option<&TableRead> {
        match &self.input {
            Input::Table(read) if read.lake.as_deref() == Some(TEMPORARY_CATALOG) => Some(read),
            _ => None,
        }
    }

    pub(crate) fn name_of(&self, column: ColumnId) -> Option<&str> {
        self.columns.iter().find(|known| known.0 == column).map(|known| known.1.as_str())
    }
}

impl Lineage {
    /// The index of a read, which is added unless it is there.
    pub(crate) fn read(&mut self, read: Read) -> usize {
        self.reads.iter().position(|known| *known == read).unwrap_or_else(|| {
            self.reads.push(read);
            self.reads.len() - 1
        })
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = &SourceFile> {
        self.reads.iter().flat_map(|read| match &read.input {
            Input::Files { files, .. } => files.as_slice(),
            _ => &[],
        })
    }
}

impl Definition {
    /// A view or a macro as `scope` has it, if it has.
    pub(crate) fn find(scope: &Scope, kind: DefinitionKind, name: FullName) -> Option<Self> {
        let objects = scope.objects();
        let schema = objects.schema(&name[0])?.id;
        let parts = match kind {
            DefinitionKind::View => {
                let view = objects.view(schema, &name[1])?;
                [std::slice::from_ref(&view.sql), &view.column_aliases].concat()
            }
            _ => {
                let mut parts = Vec::new();
                let returns_table = kind == DefinitionKind::TableMacro;
                for overload in &objects.find_macro(schema, &name[1], returns_table)?.overloads {
                    parts.push(overload.sql.clone());
                    for parameter in &overload.parameters {
                        parts.push(parameter.name.clone());
                        parts.extend(parameter.column_type.iter().map(|ty| ty.sql_name()));
                        parts.extend(parameter.default.iter().map(|(text, _)| text.clone()));
                    }
                }
                parts
            }
        };
        Some(Self { kind, name, sha256: lake_spec::Sha256::hex(parts.join("\0")) })
    }

    /// `view silver.current_ae`.
    pub(crate) fn shown(&self) -> String {
        let kind = if self.kind == DefinitionKind::View { "view" } else { "macro" };
        format!("{kind} {}", table_name(&self.name))
    }
}
