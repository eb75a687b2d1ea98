//! DuckLake 1.0's vocabulary as Rust types, with no I/O.
//!
//! - [`Column`] and [`ColumnType`] describe a table's columns; [`Value`] is one cell.
//! - [`Value::parse`] and [`Value::to_text`] speak DuckDB's text forms, in which the catalog keeps
//!   statistics, defaults and inlined rows.
//! - [`ColumnStats`] and [`TableColumnStats`] hold bounds and counts, and the rules for merging them.
//! - [`ChangesMade`] is what a snapshot did, and knows which changes conflict.
//! - [`Transform`] gives the partition of a value, and [`Widening`] the changes of type that are safe.
//! - [`StoredPath`] is a link in the chain from the data path to a file.
//! - With the `arrow` feature, the `arrow` module turns columns and values into fields and arrays.
//!
//! This crate is a part of `lake-engine`, which is the one to depend on.

#[cfg(feature = "arrow")]
pub mod arrow;
mod attributes;
pub mod calendar;
mod canonical;
mod cast;
mod changes;
mod column;
mod conflict;
mod digest;
mod error;
mod ids;
mod key;
mod names;
mod partition;
mod path;
mod stats;
mod text;
mod types;
mod value;
mod widening;

pub use attributes::Attributes;
pub use changes::{ChangeKind, ChangeMade, ChangesMade, Subject};
pub use column::{Column, ColumnDefault, Comment};
pub use digest::Sha256;
pub use error::{Error, ErrorKind, Result};
pub use ids::{ColumnId, FileId, MacroId, MappingId, SchemaId, SnapshotId, TableId, ViewId};
pub use key::EncryptionKey;
pub use names::{count, fold, quote_name, quote_text, same_name, split_list, split_name, sql_name};
pub use partition::{PartitionKey, Transform};
pub use path::{StoredPath, file_name, is_absolute, url_scheme};
pub use stats::{ColumnStats, TableColumnStats};
pub use text::Time;
pub use types::{ColumnType, TimeUnit};
pub use value::{Interval, Value};
pub use widening::Widening;

/// The one version of the DuckLake format that is read and written.
pub const FORMAT_VERSION: &str = "1.0";

/// Field id of the row ids that a data file may carry after the table's columns.
pub const ROW_ID_FIELD: ColumnId = ColumnId(2_147_483_540);
/// Name of the column with the id [`ROW_ID_FIELD`].
pub const ROW_ID_NAME: &str = "_ducklake_internal_row_id";
/// Field id of the per-row snapshot ids in flushed, merged and cumulative delete files.
pub const SNAPSHOT_ID_FIELD: ColumnId = ColumnId(2_147_483_539);
/// Name of the column with the id [`SNAPSHOT_ID_FIELD`].
pub const SNAPSHOT_ID_NAME: &str = "_ducklake_internal_snapshot_id";
/// The field id of our own column, for the snapshot that wrote a row that has changed files since.
pub const WRITTEN_BY_FIELD: ColumnId = ColumnId(2_147_483_400);
/// The name of that column.
pub const WRITTEN_BY_NAME: &str = "_lake_written_snapshot_id";
