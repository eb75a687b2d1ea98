//! The catalog rows that define schemas, tables, views and macros.

use lake_spec::{
    Column, ColumnDefault, ColumnId, ColumnType, Comment, Result, TableId, quote_name,
};

use super::writer::Writer;
use crate::backend::{Cell, cells};
use crate::columns::{ATTRIBUTES_TAG, INHERITED_TAG, attributes_tag};
use crate::definitions::UNKNOWN;
use crate::{Macro, Schema, Table, View, inlined};

impl Writer<'_> {
    pub(super) fn create_schema(&mut self, schema: &Schema) -> Result<()> {
        self.raise_schema_version();
        let (id, path) = (self.assign_id(schema.id.0), &schema.path);
        self.db.insert(
            "ducklake_schema",
            cells![
                id,
                schema.uuid,
                self.snapshot.id,
                Cell::Null,
                &*schema.name,
                &*path.path,
                path.is_relative
            ],
        )
    }

    pub(super) fn create_table(&mut self, table: &Table) -> Result<()> {
        let id = TableId(self.assign_id(table.id.0));
        self.add_table_row(id, table)?;
        let mut inherited = Vec::new();
        for column in &table.columns {
            self.add_column(id, column, None)?;
            if column.comment != Comment::Unset {
                self.add_column_comment(id, column.id, column.comment.text())?;
            }
            if matches!(column.comment, Comment::Inherited(_)) {
                inherited.push(column.id.to_string());
            }
        }
        if table.comment.is_some() {
            self.add_tag(id.0, "comment", table.comment.as_deref())?;
        }
        if !inherited.is_empty() {
            self.add_tag(id.0, INHERITED_TAG, Some(&inherited.join(",")))?;
        }
        if let Some(attributes) = attributes_tag(&table.columns) {
            self.add_tag(id.0, ATTRIBUTES_TAG, Some(&attributes))?;
        }
        if !table.partition_keys.is_empty() {
            self.add_partition_keys(id, &table.partition_keys)?;
        }
        self.add_sort_keys(id, &table.sort_keys)?;
        self.start_shape(id, &table.columns).map(drop)
    }

    pub(super) fn add_table_row(&mut self, id: TableId, table: &Table) -> Result<()> {
        let (schema_id, path) = (self.real_id(table.schema_id.0), &table.path);
        self.db.insert(
            "ducklake_table",
            cells![
                id,
                table.uuid,
                self.snapshot.id,
                Cell::Null,
                schema_id,
                &*table.name,
                &*path.path,
                path.is_relative
            ],
        )
    }

    /// Records that a table has these columns from now on, and returns the inlined table for them.
    ///
    /// DuckDB inserts by position into the newest inlined table, so there must be one that fits.
    pub(super) fn start_shape(
        &mut self,
        table: TableId,
        columns: &[Column],
    ) -> Result<Option<String>> {
        let version = self.raise_schema_version();
        self.db.insert("ducklake_schema_versions", cells![self.snapshot.id, version, table])?;
        let rules = &self.db.dialect().inlining;
        // Where we inline nothing, DuckDB makes a first one when it needs it.
        let is_needed = rules.is_on() || !inlined::list(self.db, table)?.is_empty();
        (is_needed && rules.has_table_for(columns))
            .then(|| inlined::create_table(self.db, table, version, columns))
            .transpose()
    }

    fn add_column(
        &mut self,
        table: TableId,
        column: &Column,
        parent: Option<ColumnId>,
    ) -> Result<()> {
        self.add_column_row(table, column, parent, column.id.0)?;
        column.children.iter().try_for_each(|child| self.add_column(table, child, Some(column.id)))
    }

    pub(super) fn add_column_row(
        &mut self,
        table: TableId,
        column: &Column,
        parent: Option<ColumnId>,
        order: i64,
    ) -> Result<()> {
        let (default, default_type) = match &column.default {
            Some(ColumnDefault::Literal(text)) => (text.as_str(), "literal"),
            Some(ColumnDefault::Expression(sql)) => (sql.as_str(), "expression"),
            None if column.column_type.is_nested() => ("NULL", ""),
            None => ("NULL", "literal"),
        };
        self.db.insert(
            "ducklake_column",
            cells![
                column.id,
                self.snapshot.id,
                Cell::Null,
                table,
                order,
                &*column.name,
                column.column_type.catalog_name(),
                column.initial_default.as_deref(),
                default,
                column.nulls_allowed,
                parent,
                default_type,
                "duckdb",
            ],
        )
    }

    pub(super) fn create_view(&mut self, view: &View) -> Result<()> {
        self.raise_schema_version();
        let (id, schema_id) = (self.assign_id(view.id.0), self.real_id(view.schema_id.0));
        let aliases: Vec<_> = view.column_aliases.iter().map(|alias| quote_name(alias)).collect();
        self.db.insert(
            "ducklake_view",
            cells![
                id,
                view.uuid,
                self.snapshot.id,
                Cell::Null,
                schema_id,
                &*view.name,
                "duckdb",
                &*view.sql,
                aliases.join(",")
            ],
        )?;
        view.comment.iter().try_for_each(|text| self.add_tag(id, "comment", Some(text)))
    }

    pub(super) fn create_macro(&mut self, new: &Macro) -> Result<()> {
        self.raise_schema_version();
        let (id, schema_id) = (self.assign_id(new.id.0), self.real_id(new.schema_id.0));
        self.db.insert(
            "ducklake_macro",
            cells![schema_id, id, &*new.name, self.snapshot.id, Cell::Null],
        )?;
        let kind = if new.returns_table { "table" } else { "scalar" };
        let type_name =
            |known: Option<&ColumnType>| known.map_or(UNKNOWN.into(), ColumnType::catalog_name);
        for (overload, number) in new.overloads.iter().zip(0_i64..) {
            self.db.insert(
                "ducklake_macro_impl",
                cells![id, number, "duckdb", &*overload.sql, kind],
            )?;
            for (parameter, position) in overload.parameters.iter().zip(0_i64..) {
                let (default, default_type) =
                    parameter.default.as_ref().map(|(text, of)| (text.as_str(), of)).unzip();
                self.db.insert(
                    "ducklake_macro_parameters",
                    cells![
                        id,
                        number,
                        position,
                        &*parameter.name,
                        type_name(parameter.column_type.as_ref()),
                        default.unwrap_or("NULL"),
                        type_name(default_type)
                    ],
                )?;
            }
        }
        Ok(())
    }

    fn add_tag(&mut self, object: i64, key: &str, value: Option<&str>) -> Result<()> {
        self.db.insert("ducklake_tag", cells![object, self.snapshot.id, Cell::Null, key, value])
    }

    fn add_column_comment(
        &mut self,
        table: TableId,
        column: ColumnId,
        text: Option<&str>,
    ) -> Result<()> {
        self.db.insert(
            "ducklake_column_tag",
            cells![table, column, self.snapshot.id, Cell::Null, "comment", text],
        )
    }

    pub(super) fn comment(
        &mut self,
        table: TableId,
        column: Option<ColumnId>,
        text: Option<&str>,
    ) -> Result<()> {
        self.raise_schema_version();
        match column {
            Some(column) => {
                let condition =
                    format!(r#""key" = 'comment' AND column_id = {column} AND table_id"#);
                self.end_rows("ducklake_column_tag", &condition, table.0)?;
                self.add_column_comment(table, column, text)
            }
            None => self.comment_object(table.0, text),
        }
    }

    pub(super) fn comment_object(&mut self, id: i64, text: Option<&str>) -> Result<()> {
        self.raise_schema_version();
        self.end_rows("ducklake_tag", r#""key" = 'comment' AND object_id"#, id)?;
        self.add_tag(id, "comment", text)
    }

    pub(super) fn drop_table(&mut self, id: TableId) -> Result<()> {
        for part in
            ["column", "column_tag", "data_file", "delete_file", "partition_info", "sort_info"]
        {
            self.end_rows(&format!("ducklake_{part}"), "table_id", id.0)?;
        }
        self.drop_object("ducklake_table", "table_id", id.0)
    }

    pub(super) fn drop_object(&mut self, table: &str, id_column: &str, id: i64) -> Result<()> {
        self.raise_schema_version();
        self.end_rows("ducklake_tag", "object_id", id)?;
        self.end_rows(table, id_column, id)
    }

    /// Ends the live rows for which `condition`, which ends in a column's name, equals `id`.
    pub(super) fn end_rows(&mut self, table: &str, condition: &str, id: i64) -> Result<()> {
        let sql = format!(
            "UPDATE {table} SET end_snapshot = $1 WHERE end_snapshot IS NULL AND {condition} = $2"
        );
        self.notes.ended.insert(table.into());
        self.db.execute(&sql, cells![self.snapshot.id, id])
    }
}
