//! What is in a lake, and how it came to be there.

mod history;
mod lives;
mod tables;

pub(crate) use self::history::History;
pub use self::history::{ChangeClass, Event, Snapshot, SnapshotChange};
pub(crate) use self::lives::Lives;
pub use self::tables::{ColumnInfo, Definition, FileInfo, LakeInfo, TableInfo, TableSummary};
pub(crate) use self::tables::{default_sql, literal, table_info};
