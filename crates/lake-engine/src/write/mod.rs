//! Changes to a lake, before their commit.
//!
//! Rows flow one way: a stream is shaped to its table's columns, and the one sink then inlines it
//! or writes Parquet files. Both, like definitions, become typed changes for the catalog. Deletes
//! are only noted, until `settle` works out their net effect for the commit.

mod alter;
mod arrange;
mod checks;
mod commit;
mod data_file;
mod ddl;
mod definitions;
mod delete_file;
mod edit;
mod file_settings;
mod labels;
mod layout;
mod pack;
mod settle;
mod shape;
mod sink;
mod steps;

use std::collections::HashMap;
use std::sync::Arc;

use lake_catalog::Table;
use uuid::Uuid;

pub(crate) use self::alter::ColumnChange;
pub(crate) use self::arrange::partition_texts;
pub(crate) use self::ddl::Existing;
pub(crate) use self::edit::{EDIT_COLUMNS, Repeats};
pub(crate) use self::pack::{Job, Packing};
pub(crate) use self::shape::{Casts, Shape, blame, fit};
pub(crate) use self::steps::Draft;
use crate::scope::Scope;
use crate::storage::Uncommitted;

/// A transaction's view of the lake, and the files that it has written so far.
#[derive(Debug)]
pub(crate) struct Pending {
    pub(crate) scope: Scope,
    /// Each with its path below its table's folder.
    pub(crate) files: Vec<(String, Uncommitted)>,
    /// The new tables whose creation is yet to be noted as a step, each with the one whose place it took.
    pub(crate) unnoted: HashMap<Uuid, Option<Arc<Table>>>,
}

impl Pending {
    pub(crate) fn new(scope: Scope) -> Self {
        Self { scope, files: Vec::new(), unnoted: HashMap::new() }
    }
}
