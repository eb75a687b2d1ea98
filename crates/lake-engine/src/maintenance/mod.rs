//! Maintenance, none of which changes what a remaining snapshot holds.
//!
//! A flush, a merge and a rewrite are one thing, a repack: `plan` chooses its sources, `write::pack`
//! writes the new files, and `repack` commits them. `expire` and `cleanup` remove.

mod cleanup;
mod cutoff;
mod expire;
mod plan;
mod repack;

use lake_catalog::Change;

pub(crate) use self::cleanup::is_lake_name;
pub use self::cutoff::Cutoff;
pub(crate) use self::expire::Expiry;
pub use self::plan::MergeOptions;
use self::plan::Task;
pub use self::repack::Repacked;
use crate::scope::Scope;
use crate::settings::Settings;
use crate::storage::Uncommitted;
use crate::{Commit, Error, Result, TableName, Transaction};

/// Keeps a lake fast and small. Made by [`Lake::maintenance`](crate::Lake::maintenance).
///
/// Each step commits on its own, while others read and write. One with no message gets one that
/// says what it did.
///
/// ```
/// # #[tokio::main]
/// # async fn main() -> lake_engine::Result<()> {
/// # let folder = tempfile::tempdir()?;
/// # let lake = lake_engine::Lake::create(folder.path()).await?;
/// lake.session().sql("CREATE TABLE dm AS FROM range(100); INSERT INTO dm VALUES (100)").await?;
///
/// let maintenance = lake.maintenance().author("Administrator");
/// assert_eq!(maintenance.flush().await?.done[0].rows, 1);
/// assert_eq!(maintenance.merge(&Default::default()).await?.done[0].files_processed, 2);
/// assert_eq!(lake.at(1).table("dm").await?.count().await?, 100);
///
/// let expired = maintenance.expire(Some("30 days".parse()?)).await?;
/// assert!(expired.done.is_empty());
/// # Ok(())
/// # }
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Maintenance {
    pub(crate) settings: Settings,
    /// The name of its lake in SQL.
    catalog: String,
    schema: Option<String>,
    table: Option<TableName>,
    pub(crate) dry_run: bool,
    sole_owner: bool,
}

/// What a step of maintenance did, or would do.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Maintained<T> {
    /// The tables, snapshots or files.
    pub done: Vec<T>,
    /// What it committed, which is nothing if there was nothing to do.
    pub commits: Vec<Commit>,
    /// What it left, and why.
    pub notes: Vec<String>,
}

impl<T> Default for Maintained<T> {
    fn default() -> Self {
        Self { done: Vec::new(), commits: Vec::new(), notes: Vec::new() }
    }
}

/// One step of a checkpoint.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct CheckpointStep {
    /// What is counted, such as `rows flushed`.
    pub name: &'static str,
    /// How many.
    pub count: u64,
}

impl Maintenance {
    pub(crate) fn new(settings: Settings, catalog: &str) -> Self {
        Self {
            settings,
            catalog: catalog.into(),
            schema: None,
            table: None,
            dry_run: false,
            sole_owner: false,
        }
    }

    /// Who does it.
    pub fn author(mut self, author: impl Into<String>) -> Self {
        self.settings.info.author = Some(author.into());
        self
    }

    /// Why.
    pub fn message(mut self, message: impl Into<String>) -> Self {
        self.settings.info.message = Some(message.into());
        self
    }

    /// Flushes, merges and rewrites the tables of this schema alone.
    pub fn schema(mut self, name: impl Into<String>) -> Self {
        self.schema = Some(name.into());
        self
    }

    /// Flushes, merges and rewrites this table alone.
    pub fn table(mut self, name: impl Into<TableName>) -> Self {
        self.table = Some(name.into());
        self
    }

    /// Only says what it would do.
    pub fn dry_run(mut self, dry_run: bool) -> Self {
        self.dry_run = dry_run;
        self
    }

    /// Vouches that no other lake uses the data path, and that no other program is writing there.
    ///
    /// Files that DuckLake named are then deleted even if they do not carry this lake's id.
    pub fn sole_owner(mut self, sole_owner: bool) -> Self {
        self.sole_owner = sole_owner;
        self
    }

    /// Moves inlined rows and deletes from the catalog to files.
    pub async fn flush(&self) -> Result<Maintained<Repacked>> {
        self.repack(Task::Flush).await
    }

    /// Joins each partition's small files, in the table's sort order and without their deleted rows.
    pub async fn merge(&self, options: &MergeOptions) -> Result<Maintained<Repacked>> {
        options.check()?;
        self.repack(Task::Merge(options.clone())).await
    }

    /// Takes the deleted rows out of the files in which they are at least this share, from 0 to 1.
    ///
    /// The default is the option `rewrite_delete_threshold`.
    pub async fn rewrite(&self, delete_threshold: Option<f64>) -> Result<Maintained<Repacked>> {
        if let Some(share) = delete_threshold.filter(|share| !(0.0..=1.0).contains(share)) {
            return Err(Error::invalid(format!(
                "the delete threshold is a share from 0 to 1, and not {share}"
            )));
        }
        self.repack(Task::Rewrite(delete_threshold)).await
    }

    /// Flushes, merges and rewrites. It expires snapshots only under the option `expire_older_than`,
    /// and deletes files only under `delete_older_than`.
    pub async fn checkpoint(&self) -> Result<Maintained<CheckpointStep>> {
        let scope = self.scope().await?;
        let (expiry, deletion) = (
            Cutoff::of_option(&scope, expire::OPTION)?,
            Cutoff::of_option(&scope, cleanup::OPTION)?,
        );
        let mut all = Maintained::default();
        let files = |table: &Repacked| table.files_processed;
        // First, so that no expired value is flushed to a file.
        if expiry.is_some() {
            all.add("snapshots expired", self.expire(expiry).await?, |_| 1);
        }
        all.add("rows flushed", self.flush().await?, |table| table.rows);
        all.add("files merged", self.merge(&MergeOptions::default()).await?, files);
        all.add("files rewritten", self.rewrite(None).await?, files);
        // Again, for the snapshot that was the latest.
        if expiry.is_some() && !self.dry_run {
            all.add("snapshots expired", self.expire(expiry).await?, |_| 1);
        }
        if deletion.is_some() {
            all.add("released files deleted", self.delete_released_files(deletion).await?, |_| 1);
            all.add("orphans deleted", self.delete_orphans(deletion).await?, |_| 1);
        }
        let unset = [
            (expiry, expire::OPTION, "snapshot expires"),
            (deletion, cleanup::OPTION, "file is deleted"),
        ];
        for (_, option, what) in unset.iter().filter(|(cutoff, ..)| cutoff.is_none()) {
            all.notes.push(format!("no {what}, since the option {option} is not set"));
        }
        Ok(all)
    }

    /// The latest snapshot, once it is known that the step will be allowed to commit.
    pub(crate) async fn scope(&self) -> Result<Scope> {
        let mut transaction = Transaction::new(self.settings.clone());
        let scope = transaction.catalogs().await?.scope(&self.catalog)?.clone();
        if self.dry_run {
            return Scope::load(&scope.lake, None).await;
        }
        transaction.writable(&scope.name)?;
        let has_author =
            self.settings.info.author.as_ref().is_some_and(|name| !name.trim().is_empty());
        if !has_author && scope.state.options.of_lake("require_commit_message") == Some("true") {
            return Err(Error::invalid(
                "the option require_commit_message requires an author for maintenance",
            ));
        }
        Ok(scope)
    }

    pub(crate) async fn commit(
        &self,
        changes: Vec<Change>,
        files: Vec<(String, Uncommitted)>,
        message: Option<&str>,
    ) -> Result<Commit> {
        let mut transaction = self.begin(changes).await?;
        transaction.writable(&self.catalog)?.files = files;
        transaction.default_message = message.map(Into::into);
        transaction.commit().await
    }

    async fn begin(&self, changes: Vec<Change>) -> Result<Transaction> {
        let mut transaction = Transaction::new(self.settings.clone());
        transaction.start_write().await?;
        let pending = transaction.writable(&self.catalog)?;
        changes.into_iter().for_each(|change| pending.scope.changes_mut().push(change));
        transaction.end_write(());
        Ok(transaction)
    }
}

impl Maintained<CheckpointStep> {
    fn add<T>(&mut self, name: &'static str, step: Maintained<T>, count: impl Fn(&T) -> u64) {
        let count = step.done.iter().map(count).sum();
        match self.done.iter_mut().find(|known| known.name == name) {
            Some(known) => known.count += count,
            None => self.done.push(CheckpointStep { name, count }),
        }
        self.commits.extend(step.commits);
        let new: Vec<_> =
            step.notes.into_iter().filter(|note| !self.notes.contains(note)).collect();
        self.notes.extend(new);
    }
}
