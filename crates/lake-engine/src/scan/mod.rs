//! The one row source: data files, their deletes, inlined rows and a transaction's own writes.
//!
//! [`LakeTable`] asks the catalog what to read, and describes it in one [`ScanSpec`]. The source
//! in `source` then opens each part of that as the query runs. Planning reads no file.

mod deletes;
mod file;
mod file_columns;
mod inlined;
mod lifetimes;
mod overtaken;
mod packed;
mod partitions;
mod parts;
mod prune;
mod ranges;
mod row_group;
mod sequence;
mod sieve;
mod source;
mod spec;
mod table;

pub(crate) use self::deletes::Deletes;
pub(crate) use self::file_columns::hive_value;
pub use self::packed::{PackedScan, ScanParts, Shares};
pub(crate) use self::sequence::InSequence;
pub use self::source::FILES_READ;
pub(crate) use self::source::describe_scans;
pub(crate) use self::spec::{Feed, Listed, Part, PartId, Positions, ScanColumn, Virtual};
pub(crate) use self::table::LakeTable;
