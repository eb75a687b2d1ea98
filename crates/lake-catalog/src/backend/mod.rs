//! The seam between the catalog's queries and the database that runs them.

pub(crate) mod sqlite;
pub(crate) mod watched;

use std::path::Path;

use lake_spec::{
    ColumnId, ColumnType, Error, ErrorKind, FileId, Result, SchemaId, SnapshotId, TableId, Time,
};

/// One connection. It runs statements and encodes values, and knows nothing of DuckLake.
///
/// Parameters are written `$1`, `$2` and so on, and first appear in that order.
pub(crate) trait Backend: Send {
    fn query(&mut self, sql: &str, params: &[Cell]) -> Result<Vec<Row>>;

    /// Returns how many rows were changed.
    fn execute(&mut self, sql: &str, params: &[Cell]) -> Result<usize>;

    /// Starts a transaction whose reads all see one moment.
    fn begin_read(&mut self) -> Result<()>;

    /// Starts a transaction that writes. Losing a race, now or later, is `ErrorKind::Busy`.
    fn begin_write(&mut self) -> Result<()>;

    /// A failure after which the commit may yet have landed is `ErrorKind::Uncertain`.
    fn commit(&mut self) -> Result<()>;

    fn rollback(&mut self) -> Result<()>;

    fn has_table(&mut self, name: &str) -> Result<bool>;

    /// Outside a transaction: leaves no trace of deleted rows in the database's files.
    fn scrub(&mut self) -> Result<()>;

    /// Outside a transaction: replaces all that a SQLite file holds with one moment of this database.
    fn copy_to(&mut self, path: &Path) -> Result<()>;

    /// The type with which a column for such values is declared.
    fn declared_type(&self, column_type: &ColumnType) -> &'static str;

    /// SQL for a text column as a double, or NULL if it holds no number.
    fn as_number(&self, column: &str) -> String;

    /// SQL for the `YYYY-MM-DD` that starts a text column, or NULL if it holds no such day.
    fn as_day(&self, column: &str) -> String;

    /// SQL for a text column that compares byte by byte.
    fn as_bytes(&self, column: &str) -> String;

    /// Adds a row, giving every column in order.
    fn insert(&mut self, table: &str, row: &[Cell]) -> Result<()> {
        let marks: Vec<_> = (1..=row.len()).map(|number| format!("${number}")).collect();
        self.execute(&format!("INSERT INTO {table} VALUES ({})", marks.join(", ")), row).map(drop)
    }
}

pub(crate) fn uncertain(error: Error) -> Error {
    (error.context("the commit may or may not have landed").as_kind(ErrorKind::Uncertain))
        .hint("lake log shows whether it has")
}

/// A value on its way to or from the database.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Cell {
    Null,
    Boolean(bool),
    Integer(i64),
    Real(f64),
    Text(String),
    Blob(Vec<u8>),
}

/// Parameters or a row from values of mixed types.
macro_rules! cells {
    ($($value:expr),* $(,)?) => { &[$($crate::backend::Cell::from($value)),*] };
}
pub(crate) use cells;

macro_rules! into_cell {
    ($($type:ty: |$value:ident| $cell:expr,)*) => {$(
        impl From<$type> for Cell {
            fn from($value: $type) -> Self {
                $cell
            }
        }
    )*};
}

into_cell! {
    bool: |value| Self::Boolean(value),
    i64: |value| Self::Integer(value),
    String: |value| Self::Text(value),
    &str: |value| Self::Text(value.into()),
    Time: |value| Self::Text(value.to_string()),
    uuid::Uuid: |value| Self::Text(value.to_string()),
    SnapshotId: |id| Self::Integer(id.0),
    SchemaId: |id| Self::Integer(id.0),
    TableId: |id| Self::Integer(id.0),
    ColumnId: |id| Self::Integer(id.0),
    FileId: |id| Self::Integer(id.0),
}

impl<T: Into<Cell>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

/// A row of a result.
#[derive(Debug)]
pub(crate) struct Row(pub(crate) Vec<Cell>);

impl Row {
    pub(crate) fn get<T: FromCell>(&self, index: usize) -> Result<T> {
        self.0.get(index).and_then(T::from_cell).ok_or_else(|| {
            Error::corrupt(format!(
                "the catalog is damaged: value {} of the row {:?} is missing or of the wrong type",
                index + 1,
                self.0
            ))
        })
    }
}

pub(crate) trait FromCell: Sized {
    fn from_cell(cell: &Cell) -> Option<Self>;
}

impl FromCell for i64 {
    fn from_cell(cell: &Cell) -> Option<Self> {
        if let Cell::Integer(value) = cell { Some(*value) } else { None }
    }
}

impl FromCell for bool {
    fn from_cell(cell: &Cell) -> Option<Self> {
        if let Cell::Boolean(value) = cell {
            Some(*value)
        } else {
            Some(i64::from_cell(cell)? != 0)
        }
    }
}

impl FromCell for String {
    fn from_cell(cell: &Cell) -> Option<Self> {
        if let Cell::Text(text) = cell { Some(text.clone()) } else { None }
    }
}

impl FromCell for Time {
    fn from_cell(cell: &Cell) -> Option<Self> {
        String::from_cell(cell)?.parse().ok()
    }
}

impl<T: FromCell> FromCell for Option<T> {
    fn from_cell(cell: &Cell) -> Option<Self> {
        if *cell == Cell::Null { Some(None) } else { T::from_cell(cell).map(Some) }
    }
}
