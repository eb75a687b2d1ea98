//! Rows that live in the catalog, in one table for each shape that their table has had.

use lake_spec::{
    Column, ColumnType, Error, ErrorKind, ROW_ID_NAME, Result, SNAPSHOT_ID_NAME, SnapshotId,
    TableId, Value, quote_name, same_name, sql_name,
};
use serde::{Deserialize, Serialize};

use crate::backend::{Backend, Cell, Row, cells};
use crate::snapshots::live;
use crate::{ColumnRange, ContentsQuery, columns};

pub(crate) const SYSTEM_COLUMNS: [&str; 3] = ["row_id", "begin_snapshot", "end_snapshot"];
pub(crate) const DELETES_PREFIX: &str = "ducklake_inlined_delete_";
pub(crate) const DELETES_COLUMNS: &str = "file_id row_id begin_snapshot";

/// Rows of one inlined table.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct InlinedRows {
    /// The columns as they were when these rows were written.
    pub columns: Vec<Column>,
    /// The rows, by row id.
    pub rows: Vec<InlinedRow>,
    /// The id of rows that are not committed yet.
    pub new_part: Option<i64>,
}

/// One inlined row.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct InlinedRow {
    /// Stays the same through updates.
    pub row_id: i64,
    /// Whether the row is new, and gets its real id at commit.
    pub is_id_provisional: bool,
    /// The snapshot that wrote this version; `None` until commit.
    pub snapshot: Option<SnapshotId>,
    /// The snapshot that deleted or updated it.
    pub end_snapshot: Option<SnapshotId>,
    /// A value for each of the columns.
    pub values: Vec<Value>,
}

/// Which rows a kind of catalog can hold.
#[derive(Debug)]
pub struct Inlining {
    /// How a column for such values is declared, if one can be.
    pub(crate) column_type: fn(&ColumnType) -> Option<String>,
    pub(crate) takes_name: fn(&str) -> bool,
    /// Of a table, and of one in which any row is sure to fit.
    pub(crate) max_columns: usize,
    pub(crate) max_filled_columns: usize,
    pub(crate) takes_nested_nul: bool,
}

impl Inlining {
    /// Whether any rows and deletes are written there.
    pub fn is_on(&self) -> bool {
        self.max_filled_columns > 0
    }

    pub(crate) fn has_table_for(&self, columns: &[Column]) -> bool {
        let reserved = || SYSTEM_COLUMNS.iter().chain(&[ROW_ID_NAME, SNAPSHOT_ID_NAME]);
        let never = |c: &&Column| {
            matches!(c.column_type, ColumnType::Geometry | ColumnType::Unsupported(_))
        };
        columns.len() + SYSTEM_COLUMNS.len() <= self.max_columns
            && columns.iter().all(|column| {
                !reserved().any(|name| same_name(name, &column.name))
                    && !column.walk().iter().any(never)
                    && (self.takes_name)(&column.name)
                    && (self.column_type)(&column.column_type).is_some()
            })
    }

    /// Whether rows of these columns can be stored there.
    pub fn takes_rows_of(&self, columns: &[Column]) -> bool {
        columns.len() <= self.max_filled_columns && self.has_table_for(columns)
    }

    /// Whether this value of such a column can.
    pub fn takes_value(&self, value: &Value, column: &Column) -> bool {
        self.takes_nested_nul
            || !column.column_type.is_nested()
            || value.to_text(column).is_none_or(|text| !text.contains('\0'))
    }
}

/// Whether a value of this type is stored as a number, rather than as text or bytes.
pub(crate) fn fits_bigint(column_type: &ColumnType) -> bool {
    *column_type == ColumnType::Boolean
        || column_type.integer_range().is_some_and(|(_, greatest)| greatest <= i64::MAX.into())
}

/// The names and schema versions of a table's inlined tables, oldest first.
pub(crate) fn list(db: &mut dyn Backend, table: TableId) -> Result<Vec<(String, i64)>> {
    let sql = "SELECT table_name, schema_version FROM ducklake_inlined_data_tables \
               WHERE table_id = $1 ORDER BY schema_version";
    db.query(sql, cells![table])?.iter().map(|row| Ok((row.get(0)?, row.get(1)?))).collect()
}

pub(crate) fn read(
    db: &mut dyn Backend,
    query: &ContentsQuery,
    schema_version: i64,
) -> Result<Vec<InlinedRows>> {
    let mut all = Vec::new();
    for (name, version) in
        list(db, query.table)?.into_iter().filter(|entry| entry.1 <= schema_version)
    {
        all.extend(read_table(db, query, &name, version)?);
    }
    Ok(all)
}

/// `None` if it has no such rows.
pub(crate) fn read_table(
    db: &mut dyn Backend,
    query: &ContentsQuery,
    name: &str,
    version: i64,
) -> Result<Option<InlinedRows>> {
    let select = |wanted: &str| {
        format!("SELECT * FROM {} i WHERE {wanted} ORDER BY row_id", quote_name(name))
    };
    let has_ranges = db.dialect().inlining.is_on() && query.ranges.iter().any(is_of_integers);
    let stored = has_ranges.then(|| columns::at_version(db, query.table, version)).transpose()?;
    let rows = match query.changed_since {
        None => {
            let mut params = cells![query.snapshot].to_vec();
            let tests = within(&query.ranges, stored.as_deref().unwrap_or_default(), &mut params);
            db.query(&select(&(live("i") + &tests)), &params)?
        }
        Some(first) => db.query(
            &select("begin_snapshot BETWEEN $1 AND $2 OR end_snapshot BETWEEN $1 AND $2"),
            cells![first, query.snapshot],
        )?,
    };
    if rows.is_empty() {
        return Ok(None);
    }
    let stored = stored.map_or_else(|| columns::at_version(db, query.table, version), Ok)?;
    let rows = rows.into_iter().map(|row| decode_row(row, &stored, query)).collect::<Result<_>>();
    let rows = rows.map_err(|error| {
        error.context(format!("inlined rows in {name}")).as_kind(ErrorKind::Corrupt)
    })?;
    let columns = stored.into_iter().filter(|column| query.columns.contains(&column.id)).collect();
    Ok(Some(InlinedRows { columns, rows, new_part: None }))
}

fn is_of_integers(range: &ColumnRange) -> bool {
    range.column_type.is_integer() && fits_bigint(&range.column_type)
}

/// More conditions, for the ranges that every database compares as we do.
fn within(ranges: &[ColumnRange], stored: &[Column], params: &mut Vec<Cell>) -> String {
    let mut tests = String::new();
    for range in ranges.iter().filter(|range| is_of_integers(range)) {
        let column = stored.iter().find(|column| column.id == range.column);
        let Some(column) = column.filter(|own| own.column_type.is_integer()) else { continue };
        for (end, operator) in [(&range.lower, ">="), (&range.upper, "<=")] {
            let Some(Value::Integer(end)) = end else { continue };
            params.push(Cell::Integer(*end as i64));
            let name = quote_name(&column.name);
            tests += &format!(" AND CAST(i.{name} AS BIGINT) {operator} ${}", params.len());
        }
    }
    tests
}

fn decode_row(row: Row, stored: &[Column], query: &ContentsQuery) -> Result<InlinedRow> {
    if row.0.len() != SYSTEM_COLUMNS.len() + stored.len() {
        return Err(Error::corrupt("their columns are not those of their table"));
    }
    let (row_id, snapshot) = (row.get(0)?, Some(SnapshotId(row.get(1)?)));
    let end_snapshot = row.get::<Option<i64>>(2)?.map(SnapshotId);
    let cells = row.0.into_iter().skip(SYSTEM_COLUMNS.len()).zip(stored);
    let values =
        cells.filter(|(_, column)| query.columns.contains(&column.id)).map(|(cell, column)| {
            decode(cell, column)
                .map_err(|error| error.context(format!("column {}", sql_name(&column.name))))
        });
    Ok(InlinedRow {
        row_id,
        is_id_provisional: false,
        snapshot,
        end_snapshot,
        values: values.collect::<Result<_>>()?,
    })
}

pub(crate) fn decode(cell: Cell, column: &Column) -> Result<Value> {
    let text = match cell {
        Cell::Null => return Ok(Value::Null),
        Cell::Blob(bytes) if column.column_type == ColumnType::Blob => {
            return Ok(Value::Blob(bytes));
        }
        Cell::Blob(bytes) => {
            String::from_utf8(bytes).map_err(|_| Error::corrupt("text is not UTF-8"))?
        }
        Cell::Boolean(value) => value.to_string(),
        Cell::Integer(value) if column.column_type == ColumnType::Int64 => {
            return Ok(Value::Integer(value.into()));
        }
        Cell::Integer(value) => value.to_string(),
        Cell::Real(value) => value.to_string(),
        Cell::Time(text) | Cell::Text(text) | Cell::AnyText(text) => text,
    };
    Value::parse_inlined(&text, column)
}

pub(crate) fn encode(value: &Value, column: &Column) -> Cell {
    match value {
        Value::Boolean(value) => Cell::Boolean(*value),
        Value::Integer(value) if fits_bigint(&column.column_type) => Cell::Integer(*value as i64),
        Value::Text(text) => Cell::AnyText(text.clone()),
        Value::Blob(bytes) => Cell::Blob(bytes.clone()),
        _ => value.to_inlined_text(column).into(),
    }
}

/// The inlined table that takes new rows of these columns, if the newest one has their shape.
pub(crate) fn current_table(
    db: &mut dyn Backend,
    table: TableId,
    columns: &[Column],
) -> Result<Option<String>> {
    let Some((name, version)) = list(db, table)?.pop() else { return Ok(None) };
    Ok(Column::same_shape(&columns::at_version(db, table, version)?, columns).then_some(name))
}

pub(crate) fn create_table(
    db: &mut dyn Backend,
    table: TableId,
    schema_version: i64,
    columns: &[Column],
) -> Result<String> {
    let name = format!("ducklake_inlined_data_{table}_{schema_version}");
    define(db, &name, columns)?;
    db.insert("ducklake_inlined_data_tables", cells![table, name.as_str(), schema_version])?;
    Ok(name)
}

pub(crate) fn define(db: &mut dyn Backend, name: &str, columns: &[Column]) -> Result<()> {
    let (dialect, name) = (db.dialect(), quote_name(name));
    let system = SYSTEM_COLUMNS.iter().map(|name| (*name, &ColumnType::Int64));
    let all =
        system.chain(columns.iter().map(|column| (column.name.as_str(), &column.column_type)));
    let declare = |(name, of)| {
        format!("{} {}", quote_name(name), (dialect.inlining.column_type)(of).unwrap_or_default())
    };
    if !dialect.inlining.is_on() {
        // There, a commit that failed leaves its tables.
        db.define(&format!("DROP TABLE IF EXISTS {name}"))?;
    }
    db.define(&format!(
        "CREATE TABLE {name}({}){}",
        all.map(declare).collect::<Vec<_>>().join(", "),
        dialect.table_options
    ))
}

pub(crate) fn new_row(
    row_id: i64,
    snapshot: SnapshotId,
    values: &[Value],
    columns: &[Column],
) -> Vec<Cell> {
    let mut row = cells![row_id, snapshot, Cell::Null].to_vec();
    row.extend(values.iter().zip(columns).map(|(value, column)| encode(value, column)));
    row
}

/// The table of a table's inlined deletes, which is made on first use and listed nowhere.
///
/// Its `row_id` is a position in the file.
pub(crate) fn deletes_table(table: TableId) -> String {
    format!("{DELETES_PREFIX}{table}")
}
