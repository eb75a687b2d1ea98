//! Reads `ducklake_column` and its comments into trees of columns.

use std::collections::{BTreeMap, HashMap};

use lake_spec::{
    Column, ColumnDefault, ColumnId, ColumnType, Comment, Result, SnapshotId, TableId,
};

use crate::backend::{Backend, Cell, Row, cells};
use crate::snapshots::live;

/// The table tag that lists the ids of columns whose labels were inherited when it was created.
pub(crate) const INHERITED_TAG: &str = "lake.inherited_labels";

/// The table tag with what files declared of its columns, as JSON by column id.
///
/// DuckDB refuses to open a lake that has a column tag other than `comment`.
pub(crate) const ATTRIBUTES_TAG: &str = "lake.column_attributes";

/// The columns of one table, or of all, at a snapshot, without comments.
pub(crate) fn load(
    db: &mut dyn Backend,
    snapshot: SnapshotId,
    table: Option<TableId>,
) -> Result<HashMap<TableId, Vec<Column>>> {
    match table {
        Some(table) => {
            load_where(db, &format!("{} AND table_id = $2", live("c")), cells![snapshot, table])
        }
        None => load_where(db, &live("c"), cells![snapshot]),
    }
}

/// The columns that a table had at a schema version.
pub(crate) fn at_version(
    db: &mut dyn Backend,
    table: TableId,
    schema_version: i64,
) -> Result<Vec<Column>> {
    // An inlined table that DuckDB made on first use has no version row of its own.
    let snapshot = "coalesce(\
        (SELECT max(begin_snapshot) FROM ducklake_schema_versions WHERE table_id = $1 AND schema_version <= $2), \
        (SELECT min(begin_snapshot) FROM ducklake_column WHERE table_id = $1))";
    let condition = format!("table_id = $1 AND {}", live("c").replace("$1", snapshot));
    Ok(load_where(db, &condition, cells![table, schema_version])?
        .remove(&table)
        .unwrap_or_default())
}

fn load_where(
    db: &mut dyn Backend,
    condition: &str,
    params: &[Cell],
) -> Result<HashMap<TableId, Vec<Column>>> {
    let sql = format!(
        "SELECT table_id, parent_column, column_id, column_name, column_type, nulls_allowed, \
         initial_default, default_value, default_value_type FROM ducklake_column c WHERE {condition} \
         ORDER BY column_order"
    );
    let rows = db.query(&sql, params)?;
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

/// The value of [`ATTRIBUTES_TAG`], if any column has attributes.
pub(crate) fn attributes_tag(columns: &[Column]) -> Option<String> {
    let all: BTreeMap<_, _> = columns
        .iter()
        .filter_map(|column| Some((column.id.0, column.attributes.as_ref()?)))
        .collect();
    serde_json::to_string(&all).ok().filter(|_| !all.is_empty())
}

/// A tag that cannot be understood is passed over, since no value depends on it.
pub(crate) fn add_attributes(tag: &str, columns: &mut [Column]) {
    let mut all: BTreeMap<i64, _> = serde_json::from_str(tag).unwrap_or_default();
    columns.iter_mut().for_each(|column| column.attributes = all.remove(&column.id.0));
}
