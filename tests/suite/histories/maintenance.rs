//! Every step of maintenance, by either engine.

use super::{Checked, History, compare};

const FLUSH: &str = "CALL ducklake_flush_inlined_data('lake')";
const MERGE: &str = "CALL ducklake_merge_adjacent_files('lake')";
const REWRITE: &str = "CALL ducklake_rewrite_data_files('lake', delete_threshold => 0.1)";
const CLEAN_UP: &str = "CALL ducklake_cleanup_old_files('lake', cleanup_all => true); \
                        CALL ducklake_delete_orphaned_files('lake', cleanup_all => true)";
const CHECKPOINT: &str = "CHECKPOINT";

impl History<'_> {
    pub(super) async fn maintain(&mut self) -> Checked {
        let steps =
            [FLUSH, FLUSH, MERGE, MERGE, MERGE, REWRITE, REWRITE, CLEAN_UP, CHECKPOINT, "", ""];
        let sql = match *self.writer.random.pick(&steps) {
            "" => self.expiry(),
            step => step.to_owned(),
        };
        if self.writer.is_duckdb {
            self.maintain_with_duckdb(&sql)
        } else {
            self.maintain_ourselves(&sql).await
        }
    }

    /// Of one snapshot, or of all up to it. Their files go too, so that any that is still needed is missed.
    fn expiry(&mut self) -> String {
        let earlier: Vec<_> =
            [0].into_iter().chain(self.states.keys().copied()).take(self.states.len()).collect();
        let (last, is_alone) = (*self.writer.random.pick(&earlier), self.writer.random.percent(40));
        let ids: Vec<_> =
            earlier.into_iter().filter(|id| *id == last || (*id < last && !is_alone)).collect();
        self.states.retain(|id, _| !ids.contains(id));
        format!("CALL ducklake_expire_snapshots('lake', versions => {ids:?}); {CLEAN_UP}")
    }

    fn maintain_with_duckdb(&mut self, sql: &str) -> Checked {
        let (table, quirks) = (&self.writer.table, &mut self.writer.quirks);
        let [flushes, merges, rewrites] =
            [FLUSH, MERGE, REWRITE].map(|step| sql == step || sql == CHECKPOINT);
        if (flushes && !quirks.can_flush(table))
            || (merges && !quirks.can_merge())
            || (rewrites && !quirks.can_rewrite(table))
        {
            return Ok(());
        }
        quirks.was_flushed |= flushes;
        quirks.has_dated_rows |= flushes || merges;
        quirks.was_rewritten |= rewrites;
        self.has_duckdb_expired = sql.contains("expire_snapshots");
        self.write_with_duckdb(sql)
    }

    async fn maintain_ourselves(&mut self, sql: &str) -> Checked {
        self.log.push(format!("{sql};"));
        let writers =
            format!("SELECT rowid, snapshot_id FROM {} ORDER BY k", self.writer.table.name);
        let before = self.query(&writers, false).await?;
        let outcome = self
            .lake
            .lake
            .session()
            .sql(sql)
            .await
            .map_err(|error| format!("our maintenance failed: {error}"))?;
        let quirks = &mut self.writer.quirks;
        quirks.has_dated_rows |= !outcome.maintenance.is_empty();
        if outcome.notes.iter().any(|note| note.contains("DuckDB's change feed lists these rows")) {
            quirks.misread.extend(outcome.maintenance.iter().map(lake_engine::Commit::id));
        }
        if let Some(note) = outcome.notes.iter().find(|note| note.contains("where they are")) {
            return Err(note.clone());
        }
        compare("we", &writers, self.query(&writers, false).await?, before)
    }
}
