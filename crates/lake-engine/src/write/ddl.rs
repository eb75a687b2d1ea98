//! Creating, dropping and labelling schemas and tables.

use std::sync::Arc;

use lake_catalog::{Change, OptionChange, OptionScope, Requirement, Schema, Table};
use lake_spec::{
    Column, ColumnId, ColumnType, Comment, SchemaId, StoredPath, TableId, same_name, sql_name,
};

use super::{Pending, labels};
use crate::names::{DEFAULT_SCHEMA, check_new_name, find_column};
use crate::{Error, ErrorKind, Result, TableName};

/// What to do if the name is taken.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Existing {
    Fail,
    Keep,
    Replace,
}

impl Pending {
    pub(crate) fn create_schema(&mut self, name: &str, existing: Existing) -> Result<()> {
        check_new_name("schema", name)?;
        self.scope.check_is_open(name)?;
        match (self.scope.objects().schema(name), existing) {
            (None, _) => {}
            (Some(_), Existing::Keep) => return Ok(()),
            (Some(_), Existing::Replace) => self.drop_schema(name, false)?,
            (Some(schema), Existing::Fail) => {
                return Err(Error::new(
                    ErrorKind::AlreadyExists,
                    format!("schema {} already exists", sql_name(&schema.name)),
                )
                .with_hint("use CREATE SCHEMA IF NOT EXISTS"));
            }
        }
        let uuid = (self.scope.lake.0.options.ids)();
        let changes = self.scope.changes_mut();
        let schema = Schema {
            id: SchemaId(changes.next_id()),
            uuid,
            name: name.into(),
            path: StoredPath::folder(name, uuid),
        };
        changes.push(Change::CreateSchema(schema));
        Ok(())
    }

    pub(crate) fn drop_schema(&mut self, name: &str, cascade: bool) -> Result<()> {
        let (id, objects) = (self.scope.schema(name)?.id, self.scope.objects());
        if same_name(name, DEFAULT_SCHEMA) {
            return Err(Error::invalid(format!(
                "the default schema {DEFAULT_SCHEMA} cannot be dropped"
            )));
        }
        if let Some((_, member)) = objects.members(id).first().filter(|_| !cascade) {
            return Err(Error::invalid(format!(
                "schema {} still holds {}",
                sql_name(name),
                sql_name(member)
            ))
            .with_hint("use DROP SCHEMA … CASCADE to drop it with all that it holds"));
        }
        let tables = objects
            .tables
            .iter()
            .filter(|t| t.schema_id == id)
            .map(|table| Change::DropTable(table.id));
        let views = objects
            .views
            .iter()
            .filter(|v| v.schema_id == id)
            .map(|view| Change::DropView(view.id));
        let macros =
            objects.macros.iter().filter(|m| m.schema_id == id).cloned().map(Change::DropMacro);
        let drops: Vec<_> =
            tables.chain(views).chain(macros).chain([Change::DropSchema(id)]).collect();
        drops.into_iter().for_each(|change| self.scope.changes_mut().push(change));
        Ok(())
    }

    /// Creates an empty table, or returns `None` if one of that name is kept.
    pub(crate) fn create_table(
        &mut self,
        name: &TableName,
        mut columns: Vec<Column>,
        mut comment: Option<String>,
        existing: Existing,
    ) -> Result<Option<Arc<Table>>> {
        let schema_id = self.scope.schema(self.scope.schema_name_of(name)?)?.id;
        check_new_name("table", name.name())?;
        prepare_columns(&mut columns)
            .map_err(|error| error.context(format!("cannot create {name}")))?;
        if existing == Existing::Keep && self.scope.has_relation(name) {
            return Ok(None);
        }
        let old = self.scope.find_table(name)?.cloned();
        match (&old, existing) {
            (None, _) => {}
            (Some(old), Existing::Fail | Existing::Keep) => {
                return Err(Error::new(ErrorKind::AlreadyExists, format!("table {} already exists", self.scope.name_of(old)))
                    .with_hint("replace it with CREATE OR REPLACE, or import with --mode replace or --mode append"));
            }
            (Some(old), Existing::Replace) => {
                labels::carry_over(&old.columns, &mut columns);
                comment = comment.or_else(|| old.comment.clone());
                // Or a label that someone corrects meanwhile would go back to the one carried over.
                self.scope.changes_mut().require(Requirement::Unaltered(old.id));
                self.scope.changes_mut().push(Change::DropTable(old.id));
            }
        }
        let uuid = (self.scope.lake.0.options.ids)();
        let last_column_id = columns.iter().flat_map(Column::walk).map(|column| column.id).max();
        let mut table = Table {
            id: TableId(self.scope.changes_mut().next_id()),
            uuid,
            schema_id,
            name: name.name().into(),
            path: StoredPath::folder(name.name(), uuid),
            columns,
            comment,
            partition_keys: Vec::new(),
            sort_keys: Vec::new(),
            last_column_id: last_column_id.unwrap_or(ColumnId(0)),
        };
        self.scope.changes_mut().push(Change::CreateTable(Arc::new(table.clone())));
        if let Some(old) = &old {
            self.inherit_settings(old, &mut table);
        }
        self.unnoted.insert(uuid, old);
        Ok(Some(Arc::new(table)))
    }

    /// Gives a new table the layout and the options of the one that it succeeds.
    pub(crate) fn inherit_settings(&mut self, old: &Table, new: &mut Table) {
        self.carry_over_layout(old, new);
        self.redefine(new.clone());
        let options = Arc::clone(&self.scope.state.options);
        for (key, value, _) in
            options.all().filter(|(_, _, scope)| *scope == OptionScope::Table(old.id))
        {
            let (key, value, scope) = (key.into(), Some(value.into()), OptionScope::Table(new.id));
            self.change_option(OptionChange { key, value, scope, recorded_for: None });
        }
    }

    pub(crate) fn drop_table(&mut self, name: &TableName) -> Result<()> {
        let id = self.scope.table(name)?.id;
        self.scope.changes_mut().push(Change::DropTable(id));
        Ok(())
    }

    pub(crate) fn comment(
        &mut self,
        name: &TableName,
        column: Option<&str>,
        text: Option<String>,
    ) -> Result<()> {
        let table = self.scope.table(name)?;
        let find = |wanted| find_column(wanted, name, &table.columns).map(|column| column.id);
        let change =
            Change::Comment { table: table.id, column: column.map(find).transpose()?, text };
        self.scope.changes_mut().push(change);
        Ok(())
    }
}

pub(super) fn check_columns(columns: &[Column]) -> Result<()> {
    if columns.is_empty() {
        return Err(Error::invalid("a table needs a column"));
    }
    let structs = columns.iter().flat_map(Column::walk).map(|column| column.children.as_slice());
    for siblings in structs.chain([columns]) {
        for (index, column) in siblings.iter().enumerate() {
            check_new_name("column", &column.name)?;
            if siblings[..index].iter().any(|other| same_name(&other.name, &column.name)) {
                return Err(Error::invalid(format!(
                    "two columns are named {}",
                    sql_name(&column.name)
                )));
            }
        }
    }
    Ok(())
}

/// Checks the columns of a new table, and gives them their ids.
fn prepare_columns(columns: &mut [Column]) -> Result<()> {
    check_columns(columns)?;
    columns.iter().try_for_each(Column::check_supported)?;
    for column in columns.iter_mut() {
        column
            .children
            .iter_mut()
            .for_each(|child| child.walk_mut(&mut |child| child.comment = Comment::Unset));
        column.walk_mut(&mut |column| {
            // DuckDB's type for a column of bare NULLs.
            if column.column_type == ColumnType::Null {
                column.column_type = ColumnType::Int32;
            }
        });
    }
    Column::assign_ids(columns);
    Ok(())
}
