//! Reads and commits DuckLake 1.0 catalogs.
//!
//! - [`Catalog`] is a handle on the database. It holds no database transaction between calls.
//! - [`Catalog::state`] gives the schemas, tables and options at a snapshot, and
//!   [`Catalog::contents`] the files and inlined rows of one table, pruned by statistics.
//! - A transaction gathers typed [`Change`]s in a [`ChangeSet`]. [`Catalog::commit`] checks them
//!   against later commits, hands out the ids, and writes them in one short database transaction.
//! - [`Catalog::survey`] gives all that maintenance needs of a table, and a [`Repack`] is its change.
//! - A [`Step`] says how a table was changed, and is committed with that change.
//! - Every commit extends a hash chain, with which [`Catalog::audit`] compares the catalog.
//! - Every query is written once. A backend only runs statements and encodes values.
//!
//! All calls block. This crate is a part of `lake-engine`, which is the one to depend on.

mod address;
mod amendments;
mod backend;
mod catalog;
mod chain;
mod change;
mod columns;
mod commit;
mod contents;
mod copy;
mod definitions;
mod deliveries;
mod events;
mod file_values;
mod hashes;
mod history;
mod inlined;
mod known_stats;
mod layout;
mod maintenance;
mod mapping;
mod objects;
mod options;
mod prune;
mod receipts;
mod row_changes;
mod sets;
mod snapshots;
mod steps;
mod tokens;
mod transfer;
mod vectors;

pub use address::{Address, Server};
pub use amendments::Amendment;
pub use backend::watched::Watcher;
pub use catalog::{Access, Catalog, HOME_KEY, State};
pub use chain::{Audit, AuditedFile, Fault, Seal, Unsealed};
pub use change::{Change, ChangeSet, Requirement};
pub use commit::{Commit, CommitInfo, Committed, RetryPolicy};
pub use contents::{Contents, ContentsQuery, DataFile, DeleteFile};
pub use copy::ELSEWHERE;
pub use definitions::{Macro, MacroOverload, MacroParameter, View};
pub use deliveries::Delivery;
pub use events::Event;
pub use file_values::TableSize;
pub use history::ObjectName;
pub use inlined::{InlinedRow, InlinedRows, Inlining};
pub use maintenance::{
    Deletion, FoldedDeletes, InlinedTable, ListedFile, PackedFile, Placement, ReleasedFile, Repack,
    SeenFile, Source, Survey,
};
pub use mapping::MappedField;
pub use objects::{Objects, Schema, SortKey, Table};
pub use options::{OptionChange, OptionScope, Options};
pub use prune::ColumnRange;
pub use row_changes::{FileDelete, NewDeleteFile, NewFile, NewRows, Removal, Stats};
pub use sets::{Citing, Pin, StoredSet};
pub use snapshots::{At, Snapshot, SnapshotRecord};
pub use steps::{Step, Steps};
pub use tokens::{StoredToken, TokenChange};
pub use transfer::Mark;
