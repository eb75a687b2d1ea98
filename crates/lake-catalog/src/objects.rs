//! The schemas, tables, views and macros of a snapshot.

use std::collections::HashMap;
use std::sync::Arc;

use lake_spec::{
    Column, ColumnId, Comment, Error, PartitionKey, Result, SchemaId, SnapshotId, StoredPath,
    TableId, Transform, same_name,
};
use uuid::Uuid;

use crate::backend::{Backend, Row, cells};
use crate::snapshots::live;
use crate::{Macro, View, columns, definitions};

/// A row of `ducklake_schema`.
#[derive(Debug, Clone, PartialEq)]
#[allow(missing_docs)]
pub struct Schema {
    pub id: SchemaId,
    pub uuid: Uuid,
    pub name: String,
    pub path: StoredPath,
}

/// A table's definition.
#[derive(Debug, Clone, PartialEq)]
#[allow(missing_docs)]
pub struct Table {
    pub id: TableId,
    pub uuid: Uuid,
    pub schema_id: SchemaId,
    pub name: String,
    pub path: StoredPath,
    pub columns: Vec<Column>,
    pub comment: Option<String>,
    pub partition_keys: Vec<PartitionKey>,
    pub sort_keys: Vec<SortKey>,
    /// The highest that was ever used. Files may still hold the values of a dropped column.
    pub last_column_id: ColumnId,
}

/// A row of `ducklake_sort_expression`.
#[derive(Debug, Clone, PartialEq)]
#[allow(missing_docs)]
pub struct SortKey {
    /// In DuckDB's SQL, with columns by name.
    pub expression: String,
    pub descending: bool,
    pub nulls_first: bool,
}

impl Table {
    /// The column or field with this id.
    pub fn column(&self, id: ColumnId) -> Option<&Column> {
        self.columns.iter().flat_map(Column::walk).find(|column| column.id == id)
    }

    /// Whether the two have the same columns, with the same defaults and `NOT NULL`s.
    pub(crate) fn has_columns_of(&self, other: &Self) -> bool {
        let unlabelled = |column: &Column| Column {
            comment: Comment::Unset,
            attributes: None,
            ..column.clone()
        };
        self.columns.iter().map(unlabelled).eq(other.columns.iter().map(unlabelled))
    }

    /// Whether more than the name and the comments differ.
    pub(crate) fn is_altered_from(&self, old: &Self) -> bool {
        !self.has_columns_of(old)
            || self.partition_keys != old.partition_keys
            || self.sort_keys != old.sort_keys
    }
}

/// Everything that has a name at one snapshot.
#[derive(Debug, Clone, Default)]
#[allow(missing_docs)]
pub struct Objects {
    pub schemas: Vec<Schema>,
    pub tables: Vec<Arc<Table>>,
    pub views: Vec<View>,
    pub macros: Vec<Macro>,
}

impl Objects {
    /// The schema of that name, in any case.
    pub fn schema(&self, name: &str) -> Option<&Schema> {
        self.schemas.iter().find(|schema| same_name(&schema.name, name))
    }

    /// The schema that an object belongs to.
    pub fn schema_by_id(&self, id: SchemaId) -> Result<&Schema> {
        let schema = self.schemas.iter().find(|schema| schema.id == id);
        schema.ok_or_else(|| {
            Error::corrupt(format!("the catalog is damaged: schema {id} is missing"))
        })
    }

    /// The table of that name, in any case.
    pub fn table(&self, schema: SchemaId, name: &str) -> Option<&Arc<Table>> {
        self.tables.iter().find(|table| table.schema_id == schema && same_name(&table.name, name))
    }

    /// The table with that id.
    pub fn table_by_id(&self, id: TableId) -> Option<&Arc<Table>> {
        self.tables.iter().find(|table| table.id == id)
    }

    /// The view of that name, in any case.
    pub fn view(&self, schema: SchemaId, name: &str) -> Option<&View> {
        self.views.iter().find(|view| view.schema_id == schema && same_name(&view.name, name))
    }

    /// The scalar or table macro of that name, in any case.
    pub fn find_macro(&self, schema: SchemaId, name: &str, returns_table: bool) -> Option<&Macro> {
        let mut macros = self
            .macros
            .iter()
            .filter(|found| found.schema_id == schema && found.returns_table == returns_table);
        macros.find(|found| same_name(&found.name, name))
    }

    /// The id and name of each table, view and macro in a schema.
    pub fn members(&self, schema: SchemaId) -> Vec<(i64, &str)> {
        let tables = self.tables.iter().map(|t| (t.schema_id, t.id.0, &t.name));
        let views = self.views.iter().map(|v| (v.schema_id, v.id.0, &v.name));
        let macros = self.macros.iter().map(|m| (m.schema_id, m.id.0, &m.name));
        let members = tables.chain(views).chain(macros).filter(|member| member.0 == schema);
        members.map(|(_, id, name)| (id, name.as_str())).collect()
    }

    pub(crate) fn load(db: &mut dyn Backend, snapshot: SnapshotId) -> Result<Self> {
        let mut columns = columns::load(db, snapshot, None)?;
        columns::add_comments(db, snapshot, &mut columns)?;
        let mut select = |what: &str, more: &str| {
            db.query(&format!("SELECT {what} WHERE {} {more}", live("o")), cells![snapshot])
        };

        let mut comments = HashMap::new();
        let keys = format!(r#"AND "key" IN ('comment', '{}')"#, columns::ATTRIBUTES_TAG);
        for row in select(r#"object_id, "value", "key" FROM ducklake_tag o"#, &keys)? {
            let (id, value) = (row.get::<i64>(0)?, row.get::<Option<String>>(1)?);
            if row.get::<String>(2)? != columns::ATTRIBUTES_TAG {
                comments.insert(id, value);
            } else if let Some((tag, own)) = value.zip(columns.get_mut(&TableId(id))) {
                columns::add_attributes(&tag, own);
            }
        }
        let mut partition_keys: HashMap<i64, Vec<_>> = HashMap::new();
        let keys = "o.table_id, c.column_id, c.transform FROM ducklake_partition_info o \
                    JOIN ducklake_partition_column c ON c.partition_id = o.partition_id";
        for row in select(keys, "ORDER BY c.partition_key_index")? {
            partition_keys.entry(row.get(0)?).or_default().push(partition_key(&row, 1)?);
        }
        let mut sort_keys: HashMap<i64, Vec<_>> = HashMap::new();
        let keys = "o.table_id, e.expression, e.sort_direction, e.null_order FROM ducklake_sort_info o \
                    JOIN ducklake_sort_expression e ON e.sort_id = o.sort_id";
        // DuckDB passes over the keys of other dialects too.
        for row in select(keys, "AND e.dialect = 'duckdb' ORDER BY e.sort_key_index")? {
            let is =
                |index, word| row.get::<String>(index).is_ok_and(|text| same_name(&text, word));
            sort_keys.entry(row.get(0)?).or_default().push(SortKey {
                expression: row.get(1)?,
                descending: is(2, "DESC"),
                nulls_first: is(3, "NULLS_FIRST"),
            });
        }

        let mut objects = Self::default();
        let schemas =
            "schema_id, schema_uuid, schema_name, path, path_is_relative FROM ducklake_schema o";
        for row in select(schemas, "ORDER BY schema_id")? {
            let (id, uuid, name) = (SchemaId(row.get(0)?), uuid(&row, 1)?, row.get(2)?);
            objects.schemas.push(Schema { id, uuid, name, path: stored_path(&row, 3)? });
        }
        let tables = "table_id, table_uuid, schema_id, table_name, path, path_is_relative, \
                      used.id FROM ducklake_table o LEFT JOIN \
                      (SELECT table_id AS of_table, max(column_id) AS id FROM ducklake_column GROUP BY table_id) used \
                      ON used.of_table = o.table_id";
        for row in select(tables, "ORDER BY table_id")? {
            let id = TableId(row.get(0)?);
            objects.tables.push(Arc::new(Table {
                id,
                uuid: uuid(&row, 1)?,
                schema_id: SchemaId(row.get(2)?),
                name: row.get(3)?,
                path: stored_path(&row, 4)?,
                columns: columns.remove(&id).unwrap_or_default(),
                comment: comments.remove(&id.0).flatten(),
                partition_keys: partition_keys.remove(&id.0).unwrap_or_default(),
                sort_keys: sort_keys.remove(&id.0).unwrap_or_default(),
                last_column_id: ColumnId(row.get::<Option<i64>>(6)?.unwrap_or(0)),
            }));
        }
        objects.views = definitions::load_views(db, snapshot)?;
        for view in &mut objects.views {
            view.comment = comments.remove(&view.id.0).flatten();
        }
        objects.macros = definitions::load_macros(db, snapshot)?;
        Ok(objects)
    }
}

/// The `column_id` at `index` and the `transform` after it.
pub(crate) fn partition_key(row: &Row, index: usize) -> Result<PartitionKey> {
    let transform = Transform::parse(&row.get::<String>(index + 1)?);
    Ok(PartitionKey { column: ColumnId(row.get(index)?), transform })
}

pub(crate) fn uuid(row: &Row, index: usize) -> Result<Uuid> {
    Ok(row.get::<Option<String>>(index)?.and_then(|text| text.parse().ok()).unwrap_or_default())
}

/// The `path` at `index` and the `path_is_relative` after it. No path means the parent's.
pub(crate) fn stored_path(row: &Row, index: usize) -> Result<StoredPath> {
    Ok(match row.get(index)? {
        Some(path) => {
            StoredPath { path, is_relative: row.get::<Option<bool>>(index + 1)?.unwrap_or(false) }
        }
        None => StoredPath::relative(""),
    })
}
