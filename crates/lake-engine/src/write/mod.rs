//! Changes to a lake, before their commit.
//!
//! Rows flow one way: a stream is shaped to its table's columns, and the one sink then inlines it
//! or writes Parquet files. Both, like definitions, become typed changes for the catalog.

mod checks;
mod data_file;
mod ddl;
mod definitions;
mod labels;
mod shape;
mod sink;

pub(crate) use self::ddl::Existing;
pub(crate) use self::shape::{Casts, Shape, blame};
use crate::scope::Scope;
use crate::storage::Uncommitted;

/// A transaction's view of the lake, and the files that it has written so far.
#[derive(Debug)]
pub(crate) struct Pending {
    pub(crate) scope: Scope,
    /// Each with its path below its table's folder.
    pub(crate) files: Vec<(String, Uncommitted)>,
}
