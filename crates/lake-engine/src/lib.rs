//! A versioned data lake: DuckLake 1.0, queried with DataFusion, that real DuckDB can share.
//!
//! ```
//! use lake_engine::Lake;
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("study");
//! let lake = Lake::create(path).await?;
//!
//! let mut tx = lake.begin().author("Data Manager").message("March intake");
//! tx.sql("CREATE TABLE dm (USUBJID VARCHAR, AGE INTEGER)").await?;
//! tx.sql("INSERT INTO dm VALUES ('01-701-1015', 63), ('01-701-1023', 64)").await?;
//! let march = tx.commit().await?;
//!
//! lake.session().sql("CREATE OR REPLACE TABLE dm AS FROM dm WHERE age > 63").await?;
//!
//! assert_eq!(lake.latest().table("dm").await?.count().await?, 1);
//! assert_eq!(lake.at(march.id()).table("dm").await?.count().await?, 2);
//! # Ok(())
//! # }
//! ```
//!
//! # A tour
//!
//! - [`Lake`] is a cheap handle, made by [`Lake::open`], [`Lake::create`] or [`OpenOptions`].
//! - A [`Transaction`] writes: SQL, Arrow streams and files, whole or by key, as one snapshot or
//!   not at all.
//! - A [`Reader`] reads one snapshot: its tables, their labels and files, and the history so far,
//!   down to each changed cell.
//! - A [`Session`] is one connection's worth of SQL, with `BEGIN` and `COMMIT`.
//! - Every write records its lineage. [`Reader::lineage`] gives the [`Graph`], [`Transaction::rebuild`]
//!   brings derived tables up to date, and [`Transaction::require_checks`] gates a commit.
//! - [`Sets`] are citable lists of table versions, each known by its [`ContentHash`], and
//!   [`Lake::verify`] shows what was changed without a commit.
//! - [`Maintenance`] flushes, compacts, expires and deletes, and [`Lake::backup`] copies.
//! - [`Lake::session_for`] holds a user to a [`Grant`], and a [`Token`] stands for one. The crate
//!   `lake-server` serves such sessions.
//! - [`Lake::register`] puts the lake into a DataFusion context of your own.
//! - Results are [`Rows`], whose fields carry each column's label under [`LABEL_KEY`].
//!
//! The features `postgres`, `mysql`, `s3`, `gcs`, `azure` and `http` add catalogs and stores, and a
//! [`Secret`] holds credentials for the latter.
//!
//! Everything runs on Tokio. Use the re-exported [`arrow`], [`datafusion`] and [`object_store`], so
//! that their versions match.

mod add_files;
mod amend;
mod backup;
mod catalogs;
mod cells;
mod changed_rows;
mod checks;
mod copies;
mod credentials;
mod data_path;
mod diff;
mod duties;
mod error;
mod export;
mod feed;
mod file_gate;
mod grant;
mod hash;
#[doc(hidden)]
pub mod hosting;
mod import;
mod inspect;
mod keyed;
mod lake;
mod lineage;
mod location;
mod maintenance;
mod memory;
mod names;
mod open;
mod options;
mod params;
mod pipe;
mod position;
mod progress;
mod reader;
mod rebuild;
mod register;
mod restore;
mod retries;
mod rows;
mod runtime;
mod scan;
mod scope;
mod scratch;
mod session;
mod sets;
mod settings;
mod sql;
mod storage;
mod sync;
pub mod text;
mod tokens;
mod transaction;
mod verify;
mod write;

pub use self::export::Exported;
pub use self::file_gate::FileMembers;
pub use add_files::AddFilesOptions;
pub use amend::Amendment;
pub use backup::{Backup, BackupOptions};
pub use cells::CellOptions;
pub use changed_rows::{
    ChangedColumn, ChangedRow, ChangedRows, ColumnChange, RowChange, RowFilter,
};
pub use checks::{CHECKS_SCHEMA, Check, CheckResult, Rule};
pub use datafusion;
pub use datafusion::arrow;
pub use diff::DiffOptions;
pub use error::{Error, Result};
pub use feed::Report;
pub use grant::Grant;
pub use hash::ContentHash;
pub use import::{ImportMode, Imported, find_files};
pub use inspect::{
    ChangeClass, ColumnInfo, Definition, Event, FileInfo, LakeInfo, Snapshot, SnapshotChange,
    TableInfo, TableSummary,
};
pub use keyed::{Applied, ApplyMode, ApplyOptions};
pub use lake::Lake;
pub use lake_formats::{Format, ReadOptions, WriteOptions};
pub use lake_spec::ErrorKind;
pub use lake_spec::arrow::LABEL_KEY;
pub use lineage::{
    Edge, EdgeKind, Finding, Graph, LineageChange, LineageOptions, Node, NodeColumn, NodeKind,
    OpenLineageEvents, OpenLineageOptions, Reached, Role, SourceFile, Step, StepInput,
};
pub use maintenance::{CheckpointStep, Cutoff, Maintained, Maintenance, MergeOptions, Repacked};
pub use names::TableName;
pub use object_store;
pub use open::OpenOptions;
pub use options::{OptionInfo, OptionScope};
pub use params::Params;
pub use position::Position;
pub use progress::Progress;
pub use reader::{At, Reader};
pub use rebuild::{RebuildOptions, Rebuilt, StaleTable};
pub use restore::Restored;
pub use retries::Retries;
pub use rows::Rows;
pub use session::{Outcome, RowCounts, Session};
pub use sets::{
    CodeFile, Member, MemberChange, OpenSet, Pin, SetCheck, SetEdit, SetVersion, SetWritten, Sets,
    Tags, verify_set_export,
};
pub use sql::Statement;
pub use storage::Secret;
pub use sync::{Status, SyncOptions, Synced, SyncedFile};
pub use tokens::Token;
pub use transaction::{Commit, Transaction};
pub use uuid::Uuid;
pub use verify::{Problem, Sealed, Verification};
