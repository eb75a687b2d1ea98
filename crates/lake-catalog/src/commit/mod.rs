//! Commits a list of changes: the one retry loop, around a check and a write.

mod alter;
mod conflict;
mod data;
mod ddl;
mod deletes;
mod repack;
mod stats;
mod writer;

use std::time::Duration;

use lake_spec::{Error, ErrorKind, FileId, Result, SnapshotId, Time};
use uuid::Uuid;

pub(crate) use self::stats::forget as forget_stats;
use self::writer::Writer;
use crate::backend::Backend;
use crate::chain::{Journal, Recording};
use crate::events::Recorder;
use crate::{
    Address, Catalog, Change, ChangeSet, NewDeleteFile, Options, Snapshot, SnapshotRecord, State,
    layout, maintenance, options, receipts, steps,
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
    /// Writes the delete file of a data file again, for another snapshot than it was meant for.
    pub redate: &'a dyn Fn(FileId, SnapshotId) -> Result<NewDeleteFile>,
}

/// What a commit did.
#[derive(Debug, Clone)]
pub struct Committed {
    /// The new snapshot, unless none of the changes needs one.
    pub record: Option<SnapshotRecord>,
    /// A sentence on each that needs none.
    pub events: Vec<String>,
}

impl Catalog {
    /// Commits changes that were made on top of `base`, as one snapshot or not at all.
    pub fn commit(
        &self,
        base: &State,
        commit: &Commit<'_>,
        retry: RetryPolicy,
    ) -> Result<Committed> {
        let mut wait = retry.wait;
        for _ in 0..retry.max_retry_count {
            match self.commit_once(base, commit) {
                Err(error) if error.kind == ErrorKind::Busy => std::thread::sleep(wait),
                outcome => return outcome,
            }
            wait = Duration::try_from_secs_f64(wait.as_secs_f64() * retry.backoff).unwrap_or(wait);
        }
        self.commit_once(base, commit)
    }

    fn commit_once(&self, base: &State, commit: &Commit<'_>) -> Result<Committed> {
        let (receipt, mut sent) =
            (matches!(self.address(), Address::Server(_)).then(Uuid::new_v4), None);
        let outcome = self.write(|db| {
            let (options, head) = self.load_head(db)?;
            let committed = self.attempt(db, (options, head), base, commit)?;
            receipt.iter().try_for_each(|receipt| receipts::write(db, head.id, *receipt))?;
            sent = receipt.map(|receipt| (head.id, receipt, committed.clone()));
            Ok(committed)
        });
        match (outcome, sent) {
            (Err(error), Some((after, receipt, committed)))
                if error.kind == ErrorKind::Uncertain =>
            {
                match self.has_landed(after, receipt) {
                    Some(true) => Ok(committed),
                    Some(false) => Err(Error::new(
                        ErrorKind::Busy,
                        format!("the catalog {} failed in mid-commit", self.address()),
                    )
                    .hint("nothing was committed; try again")),
                    None => Err(error),
                }
            }
            (outcome, _) => outcome,
        }
    }

    fn attempt(
        &self,
        db: &mut dyn Backend,
        (options, head): (Options, Snapshot),
        base: &State,
        commit: &Commit<'_>,
    ) -> Result<Committed> {
        // As they are, and as the transaction has set them.
        check_attribution(&options, base, commit)?;
        check_attribution(&base.options, base, commit)?;
        if commit.changes.changes().iter().any(Change::needs_snapshot) {
            let paths: Vec<_> = commit.changes.changes().iter().flat_map(Change::paths).collect();
            maintenance::check_not_deleted(db, &paths)?;
            conflict::check_options(&options, base, commit.changes)?;
            if commit.changes.changes().iter().all(|change| matches!(change, Change::Repack(_))) {
                let objects = self.objects(db, &head)?;
                conflict::check_repacks(db, &objects, commit.changes)?;
            } else if head.id != base.snapshot.id {
                self.check_conflicts(db, base, commit.changes)?;
            }
        }
        write(db, head, &options, commit)
    }
}

fn check_attribution(options: &Options, base: &State, commit: &Commit<'_>) -> Result<()> {
    const KEY: &str = "require_commit_message";
    let is_required = |change: &Change| {
        let both = [commit.changes.objects(), &base.objects];
        let table =
            change.table().and_then(|id| both.iter().find_map(|objects| objects.table_by_id(id)));
        let value = match (table, both.iter().find_map(|objects| change.schema(objects))) {
            (Some(table), _) => options.of_table(KEY, table),
            (None, Some(schema)) => options.of_schema(KEY, schema),
            (None, None)
                if matches!(
                    change,
                    Change::Expire(_) | Change::DeleteFiles(_) | Change::Cite(_) | Change::Seal(_)
                ) =>
            {
                options.of_lake(KEY)
            }
            (None, None) => None,
        };
        value == Some("true")
    };
    // Their events say what was done, as the message of a flush does.
    let needs_message = commit.changes.changes().iter().any(Change::needs_snapshot);
    let is_blank = |text: &Option<String>| text.as_ref().is_none_or(|text| text.trim().is_empty());
    if !commit.changes.changes().iter().any(is_required) {
        Ok(())
    } else if needs_message && is_blank(&commit.info.message) {
        Err(Error::invalid(format!("the option {KEY} requires a message on this commit"))
            .hint("give one with -m, or with CALL lake.set_commit_message(author, message)"))
    } else if is_blank(&commit.info.author) {
        Err(Error::invalid(format!("the option {KEY} requires an author on this commit"))
            .hint("give one with --author, or with CALL lake.set_commit_message(author, message)"))
    } else {
        Ok(())
    }
}

/// Makes the tables of a new catalog, and its snapshot 0.
pub(crate) fn create_lake(db: &mut dyn Backend, first: &Commit<'_>) -> Result<Committed> {
    layout::create_spec_tables(db)?;
    options::set(db, "version", lake_spec::FORMAT_VERSION)?;
    if !db.dialect().inlining.is_on() {
        // So that DuckDB inlines nothing either.
        options::set(db, "data_inlining_row_limit", "0")?;
    }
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
) -> Result<Committed> {
    // Time travel cannot tell two snapshots of one instant apart.
    let time = (commit.clock)().max(Time(head.time.0.saturating_add(1)));
    let journal = Journal::open(db, options, &head, commit.changes)?;
    let mut recording = Recording::new(db);
    let db = &mut recording;
    let mut writer = Writer::new(db, head, time, commit);
    let needs_snapshot = commit.changes.changes().iter().any(Change::needs_snapshot);
    let record = needs_snapshot.then(|| writer.write()).transpose()?;
    let (ids, notes) = (writer.ids, writer.notes);

    layout::extend(db, options)?;
    steps::write(db, options, commit.changes, record.as_ref().map(|record| record.snapshot.id))?;
    let last = record.as_ref().map_or(head, |record| record.snapshot);
    let mut events =
        Recorder { time, after_snapshot: last.id, info: commit.info, recorded: Vec::new() };
    update_settings(db, options, commit, &mut events)?;
    // A move is no news to whoever made it.
    events.recorded.clear();
    for change in commit.changes.changes() {
        match change {
            Change::SetOption(option) => option.write(db, &ids, &mut events)?,
            Change::Amend(amendment) => amendment.write(db, &mut events)?,
            Change::Expire(ids) => maintenance::expire(db, ids, &mut events)?,
            Change::DeleteFiles(deletion) => deletion.write(db, &mut events)?,
            Change::Cite(citing) => citing.write(db, &mut events)?,
            Change::Deliver(all) => crate::deliveries::write(all, db, &mut events)?,
            Change::Token(change) => change.write(db, &mut events)?,
            Change::Seal(seal) => seal.write(db, &mut events)?,
            _ => {}
        }
    }
    journal.close(recording, notes, &last, commit.changes)?;
    Ok(Committed { record, events: events.recorded })
}

fn update_settings(
    db: &mut dyn Backend,
    options: &Options,
    commit: &Commit<'_>,
    events: &mut Recorder<'_>,
) -> Result<()> {
    for (key, value) in commit.settings {
        let old = options.of_lake(key);
        if old != Some(value) {
            options::set(db, key, value)?;
        }
        if let Some(old) = old.filter(|old| *key == "data_path" && old != value) {
            events.record(db, "moved", format!("The data path changed from {old} to {value}"))?;
        }
    }
    Ok(())
}
