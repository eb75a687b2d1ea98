//! The catalog's ids, each its own type so that they cannot be mixed up.

use serde::{Deserialize, Serialize};

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub i64);

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}

ids! {
    /// A snapshot, counted from 0.
    SnapshotId,
    /// A schema. Negative until its transaction commits.
    SchemaId,
    /// A table. Negative until its transaction commits.
    TableId,
    /// A view.
    ViewId,
    /// A macro.
    MacroId,
    /// A column within its table, and its field id in Parquet.
    ColumnId,
    /// A data file or a delete file.
    FileId,
    /// A name mapping, for files that have no field ids.
    MappingId,
}

impl ColumnId {
    /// The id of a column that belongs to no table.
    pub const NONE: Self = Self(-1);
}
