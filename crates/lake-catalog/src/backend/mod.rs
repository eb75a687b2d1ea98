//! The seam between the catalog's queries and the database that runs them.

#[cfg(feature = "mysql")]
mod mysql;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(any(feature = "mysql", feature = "postgres"))]
mod remote;
pub(crate) mod sqlite;
pub(crate) mod watched;

use std::path::Path;

use lake_spec::{
    ColumnId, ColumnType, EncryptionKey, Error, ErrorKind, FileId, Result, SchemaId, SnapshotId,
    TableId, Time,
};

use crate::{Access, Address, Inlining};

/// Text that a server casts to a double without fail, and text that starts with a day of our era.
#[cfg(any(feature = "mysql", feature = "postgres"))]
const NUMBER: &str = "^-?[0-9]{1,40}([.][0-9]{1,40})?(e[+-]?[0-9]{1,2})?$";
#[cfg(any(feature = "mysql", feature = "postgres"))]
const DAY: &str = "^[0-9]{4}-[0-9]{2}-[0-9]{2}[^B]*$";

/// One connection. It runs statements and encodes values, and knows nothing of DuckLake's rules.
///
/// Parameters are written `$1`, `$2` and so on, and first appear in that order. A statement with no
/// answer may wait, and then fails with a later one.
pub(crate) trait Backend: Send {
    fn dialect(&self) -> &'static Dialect;

    fn query(&mut self, sql: &str, params: &[Cell]) -> Result<Vec<Row>>;

    /// On a server, in one round trip.
    fn query_all(&mut self, queries: &[(&str, &[Cell])]) -> Result<Vec<Vec<Row>>> {
        queries.iter().map(|(sql, params)| self.query(sql, params)).collect()
    }

    fn execute(&mut self, sql: &str, params: &[Cell]) -> Result<()> {
        self.count(sql, params).map(drop)
    }

    /// Returns how many rows were changed.
    fn count(&mut self, sql: &str, params: &[Cell]) -> Result<usize>;

    /// Adds a row, giving every column in order.
    fn insert(&mut self, table: &str, row: &[Cell]) -> Result<()> {
        self.execute(&insert_sql(table, row.len(), 1), row)
    }

    /// Makes a table, which a rollback may leave.
    fn define(&mut self, sql: &str) -> Result<()> {
        self.execute(sql, &[])
    }

    /// Adds an index or drops a table, which nothing depends on. A server may do it after the commit, or never.
    fn tidy(&mut self, sql: &str) -> Result<()> {
        self.execute(sql, &[])
    }

    /// Starts a transaction whose reads all see one moment.
    fn begin_read(&mut self) -> Result<()>;

    /// Starts a transaction that keeps out other writers of the table `lock`, which a new catalog lacks.
    ///
    /// Losing a race, now or later, is `ErrorKind::Busy`.
    fn begin_write(&mut self, lock: Option<&str>) -> Result<()>;

    /// A failure after which the commit may yet have landed is `ErrorKind::Uncertain`.
    fn commit(&mut self) -> Result<()>;

    fn rollback(&mut self) -> Result<()>;

    fn has_table(&mut self, name: &str) -> Result<bool>;

    /// Whether the connection has broken, so that a new one may do better.
    fn is_lost(&self) -> bool {
        false
    }

    /// Outside a transaction: leaves no trace of deleted rows in the database's files, if those are ours.
    fn scrub(&mut self) -> Result<()> {
        Ok(())
    }

    /// Outside a transaction: replaces all that a SQLite file holds with one moment of this database.
    /// Returns whether it can.
    fn copy_to(&mut self, _: &Path) -> Result<bool> {
        Ok(false)
    }
}

impl dyn Backend + '_ {
    pub(crate) fn query_each<const N: usize>(
        &mut self,
        queries: [(&str, &[Cell]); N],
    ) -> Result<[Vec<Row>; N]> {
        let mut answers = self.query_all(&queries)?.into_iter();
        Ok(std::array::from_fn(|_| answers.next().unwrap_or_default()))
    }
}

/// Where the SQL of databases differs.
pub(crate) struct Dialect {
    /// For a column of the catalog's own tables.
    pub(crate) declared_type: fn(&ColumnType) -> &'static str,
    pub(crate) table_options: &'static str,
    pub(crate) create_index: &'static str,
    /// SQL for text as a double, or NULL if it holds no number.
    pub(crate) as_number: fn(&str) -> String,
    /// SQL for the `YYYY-MM-DD` that starts a text, or NULL if it holds no such day.
    pub(crate) as_day: fn(&str) -> String,
    /// SQL for text that compares byte by byte.
    pub(crate) as_bytes: fn(&str) -> String,
    /// A query for those of the table `$1`, in order.
    pub(crate) column_names: &'static str,
    /// On a server, a query for text that tells this catalog from its copies, by whatever name it is reached.
    pub(crate) identity: Option<&'static str>,
    pub(crate) inlining: Inlining,
}

pub(crate) fn connect(address: &Address, access: Access) -> Result<Box<dyn Backend>> {
    match (address, address.kind()) {
        (Address::Sqlite(path), _) => Ok(Box::new(sqlite::Sqlite::open(path, access)?)),
        #[cfg(feature = "postgres")]
        (Address::Server(server), "postgres") => postgres::connect(server),
        #[cfg(feature = "mysql")]
        (Address::Server(server), "mysql") => mysql::connect(server),
        (_, kind) => Err(Error::unsupported(format!("this build has no {kind} catalogs"))
            .hint(format!("turn on the Cargo feature {kind}"))),
    }
}

/// The other provider needs a C++ compiler on some systems.
#[cfg(any(feature = "mysql", feature = "postgres"))]
#[allow(deprecated)]
fn crypto() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

fn insert_sql(table: &str, width: usize, rows: usize) -> String {
    let row = |row: usize| {
        let marks: Vec<_> =
            (1..=width).map(|number| format!("${}", row * width + number)).collect();
        format!("({})", marks.join(", "))
    };
    format!("INSERT INTO {table} VALUES {}", (0..rows).map(row).collect::<Vec<_>>().join(", "))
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
    /// An inlined string, which may hold NUL.
    AnyText(String),
    /// As text in UTC, which ends in `+00`.
    Time(String),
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
    Time: |value| Self::Time(value.to_string()),
    &EncryptionKey: |key| Self::Text(key.0.clone()),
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
    /// `None` for NULL, and for what is not of this type.
    pub(crate) fn find<T: FromCell>(&self, index: usize) -> Option<T> {
        self.0.get(index).and_then(T::from_cell)
    }

    pub(crate) fn get<T: FromCell>(&self, index: usize) -> Result<T> {
        self.find(index).ok_or_else(|| {
            // Not the whole row, which may have a file's key.
            Error::corrupt(format!(
                "the catalog is damaged: value {} of the row that starts with {:?} is missing or of the wrong type",
                index + 1,
                &self.0[..self.0.len().min(2)]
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
        if let Cell::Time(text) | Cell::Text(text) = cell { text.parse().ok() } else { None }
    }
}

impl FromCell for EncryptionKey {
    fn from_cell(cell: &Cell) -> Option<Self> {
        String::from_cell(cell).map(Self)
    }
}

impl<T: FromCell> FromCell for Option<T> {
    fn from_cell(cell: &Cell) -> Option<Self> {
        if *cell == Cell::Null { Some(None) } else { T::from_cell(cell).map(Some) }
    }
}
