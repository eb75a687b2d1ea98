//! Commits a list of changes: the one retry loop, around a check and a write.

mod conflict;
mod data;
mod ddl;
mod writer;

use std::time::Duration;

use lake_spec::{Error, ErrorKind, Result, SnapshotId, Time};

use self::writer::Writer;
use crate::backend::Backend;
use crate::{
    Catalog, ChangeSet, Options, Snapshot, SnapshotRecord, State, events, layout, options,
    snapshots,
};

/// Who made a commit, and why.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct CommitInfo {
    pub author: Option<String>,
    pub message: Option<String>,
    pub extra_info: Option<String>,
}

/// How a commit that loses a race, but has no conflict, is tried again. The defaults are DuckDB's.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct RetryPolicy {
    /// How often, after the first attempt.
    pub max_retry_count: u32,
    /// The wait before the first retry.
    pub wait: Duration,
    /// By how much each wait is longer than the last.
    pub backoff: f64,
}

impl Default for RetryPolicy {
    fn default() -> Self {
        Self { max_retry_count: 10, wait: Duration::from_millis(100), backoff: 1.5 }
    }
}

/// All that goes into one snapshot.
pub struct Commit<'a> {
    /// The changes and their requirements.
    pub changes: &'a ChangeSet,
    /// The author and the reason.
    pub info: &'a CommitInfo,
    /// Lake-wide metadata keys that must have these values afterwards.
    pub settings: &'a [(&'a str, String)],
    /// Asked once the catalog is locked, so that times rise with ids.
    pub clock: &'a dyn Fn() -> Time,
}

impl Catalog {
    /// Commits changes that were made on top of `base`, as one snapshot or not at all.
    pub fn commit(
        &self,
        base: &State,
        commit: &Commit<'_>,
        retry: RetryPolicy,
    ) -> Result<SnapshotRecord> {
        let mut wait = retry.wait;
        for _ in 0..retry.max_retry_count {
            match self.write(|db| self.attempt(db, base, commit)) {
                Err(error) if error.kind == ErrorKind::Busy => std::thread::sleep(wait),
                outcome => return outcome,
            }
            wait = Duration::try_from_secs_f64(wait.as_secs_f64() * retry.backoff).unwrap_or(wait);
        }
        self.write(|db| self.attempt(db, base, commit))
    }

    fn attempt(
        &self,
        db: &mut dyn Backend,
        base: &State,
        commit: &Commit<'_>,
    ) -> Result<SnapshotRecord> {
        let options = self.load_options(db)?;
        let has_message = commit.info.message.as_ref().is_some_and(|text| !text.trim().is_empty());
        if options.of_lake("require_commit_message") == Some("true") && !has_message {
            return Err(Error::invalid("this lake requires a message on every commit")
                .hint("give one with -m, or with CALL lake.set_commit_message(author, message)"));
        }
        let head = snapshots::find(db, None)?;
        if head.id != base.snapshot.id {
            let objects = self.objects(db, &head)?;
            conflict::check(
                base,
                commit.changes,
                &snapshots::since(db, base.snapshot.id)?,
                &objects,
            )?;
        }
        write(db, head, &options, commit)
    }
}

/// Makes the tables of a new catalog, and its snapshot 0.
pub(crate) fn create_lake(db: &mut dyn Backend, first: &Commit<'_>) -> Result<SnapshotRecord> {
    layout::create_spec_tables(db)?;
    options::set(db, "version", lake_spec::FORMAT_VERSION)?;
    let nothing = Snapshot {
        id: SnapshotId(-1),
        time: Time(i64::MIN),
        schema_version: -1,
        next_catalog_id: 0,
        next_file_id: 0,
    };
    write(db, nothing, &Options::default(), first)
}

fn write(
    db: &mut dyn Backend,
    head: Snapshot,
    options: &Options,
    commit: &Commit<'_>,
) -> Result<SnapshotRecord> {
    // Time travel cannot tell two snapshots of one instant apart.
    let time = (commit.clock)().max(Time(head.time.0.saturating_add(1)));
    let record = Writer::new(db, head, time, commit.changes).write(commit.info)?;
    write_own_rows(db, &record, options, commit)?;
    Ok(record)
}

/// Writes what `lake` keeps beside the format's tables, now that the commit's ids are known.
fn write_own_rows(
    db: &mut dyn Backend,
    record: &SnapshotRecord,
    options: &Options,
    commit: &Commit<'_>,
) -> Result<()> {
    layout::extend(db, options)?;
    for (key, value) in commit.settings {
        let old = options.of_lake(key);
        if old != Some(value) {
            options::set(db, key, value)?;
        }
        if let Some(old) = old.filter(|old| *key == "data_path" && old != value) {
            events::record(
                db,
                record,
                "moved",
                &format!("The data path changed from {old} to {value}"),
            )?;
        }
    }
    Ok(())
}
