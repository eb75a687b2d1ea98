//! Reads `ducklake_column` and its comments into trees of columns.

use std::collections::HashMap;

use lake_spec::{
    Column, ColumnDefault, ColumnId, ColumnType, Comment, Result, SnapshotId, TableId,
};

use crate::backend::{Backend, Row, cells};
use crate::snapshots::live;

/// The table tag that lists the ids of columns whose labels were inherited when it was created.
pub(crate) const INHERITED_TAG: &str = "lake.inherited_labels";

/// The columns of one table, or of all, at a snapshot, without comments.
pub(crate) fn load(
    db: &mut dyn Backend,
    snapshot: SnapshotId,
    table: Option<TableId>,
) -> Result<HashMap<TableId, Vec<Column>>> {
    let sql = format!(
        "SELECT table_id, parent_column, column_id, column_name, column_type, nulls_allowed, \
         initial_default, default_value, default_value_type FROM ducklake_column c WHERE {} {} \
         ORDER BY column_order",
        live("c"),
        if table.is_some() { "AND table_id = $2" } else { "" },
    );
    let rows = match table {
        Some(table) => db.query(&sql, cells![snapshot, table])?,
        None => db.query(&sql, cells![snapshot])?,
    };
    let mut by_table: HashMap<TableId, HashMap<Option<i64>, Vec<Column>>> = HashMap::new();
    for row in &rows {
        let by_parent = by_table.entry(TableId(row.get(0)?)).or_default();
        by_parent.entry(row.get(1)?).or_default().push(column(row)?);
    }
    Ok(by_table
        .into_iter()
        .map(|(id, mut by_parent)| (id, children(&mut by_parent, None)))
        .collect())
}

fn children(by_parent: &mut HashMap<Option<i64>, Vec<Column>>, parent: Option<i64>) -> Vec<Column> {
    let mut columns = by_parent.remove(&parent).unwrap_or_default();
    for column in &mut columns {
        column.children = children(by_parent, Some(column.id.0));
        // DuckDB marks a field that is added to a struct NOT NULL, though old rows lack it.
        column.nulls_allowed |= parent.is_some();
    }
    columns
}

fn column(row: &Row) -> Result<Column> {
    let default = match (row.get::<Option<String>>(7)?, row.get::<Option<String>>(8)?.as_deref()) {
        (None, _) => None,
        (Some(text), _) if text == "NULL" => None,
        (Some(text), Some("expression")) => Some(ColumnDefault::Expression(text)),
        (Some(text), _) => Some(ColumnDefault::Literal(text)),
    };
    Ok(Column {
        id: ColumnId(row.get(2)?),
        nulls_allowed: row.get::<Option<bool>>(5)?.unwrap_or(true),
        initial_default: row.get(6)?,
        default,
        ..Column::new(row.get::<String>(3)?, ColumnType::from_catalog_name(&row.get::<String>(4)?))
    })
}

pub(crate) fn add_comments(
    db: &mut dyn Backend,
    snapshot: SnapshotId,
    tables: &mut HashMap<TableId, Vec<Column>>,
) -> Result<()> {
    // A comment that is younger than the tag was set on the table itself, by whichever program.
    let sql = format!(
        r#"SELECT c.table_id, c.column_id, c."value", t."value" FROM ducklake_column_tag c
           LEFT JOIN ducklake_tag t ON t.object_id = c.table_id AND t.begin_snapshot = c.begin_snapshot
             AND t."key" = '{INHERITED_TAG}'
           WHERE {} AND c."key" = 'comment'"#,
        live("c")
    );
    for row in db.query(&sql, cells![snapshot])? {
        let id = ColumnId(row.get(1)?);
        let mut columns = tables.get_mut(&TableId(row.get(0)?)).into_iter().flatten();
        let Some(column) = columns.find(|column| column.id == id) else { continue };
        let inherited = row.get::<Option<String>>(3)?.unwrap_or_default();
        column.comment = match row.get(2)? {
            Some(text) if inherited.split(',').any(|item| item.parse() == Ok(id.0)) => {
                Comment::Inherited(text)
            }
            text => Comment::Own(text),
        };
    }
    Ok(())
}
