//! `lake_hash`: the content hashes that have been computed. No commit writes it, and nothing needs it.

use lake_spec::Result;

use crate::backend::{Backend, cells};
use crate::{Catalog, layout};

const TABLE: &str = "lake_hash";

/// The hash of a few values would let anyone test a guess at them after they have expired.
pub(crate) fn forget_all(db: &mut dyn Backend) -> Result<()> {
    if db.has_table(TABLE)? { db.execute(&format!("DELETE FROM {TABLE}"), &[]) } else { Ok(()) }
}

impl Catalog {
    /// The hash and the number of rows of the table version that the engine calls `version`.
    pub fn cached_hash(&self, version: &str) -> Result<Option<(String, i64)>> {
        let sql = format!("SELECT content_hash, row_count FROM {TABLE} WHERE table_version = $1");
        let mut rows = self.read(|db| {
            if db.has_table(TABLE)? { db.query(&sql, cells![version]) } else { Ok(Vec::new()) }
        })?;
        rows.pop().map(|row| Ok((row.get(0)?, row.get(1)?))).transpose()
    }

    /// Keeps them.
    pub fn cache_hash(&self, version: &str, hash: &str, rows: i64) -> Result<()> {
        self.write(|db| {
            layout::create_own_table(db, TABLE)?;
            db.execute(&format!("DELETE FROM {TABLE} WHERE table_version = $1"), cells![version])?;
            db.insert(TABLE, cells![version, hash, rows])
        })
    }
}
