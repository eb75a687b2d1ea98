//! What maintenance and backups need to know and to change.

mod expire;
mod files;
mod purge;
mod repack;
mod survey;

pub(crate) use self::expire::expire;
pub use self::files::{Deletion, ListedFile, ReleasedFile};
pub(crate) use self::files::{check_not_deleted, listed, release};
pub use self::repack::{FoldedDeletes, PackedFile, Repack, SeenFile, Source};
pub use self::survey::{InlinedTable, Placement, Survey};
pub(crate) use self::survey::{note_rewrite, rewrites};
