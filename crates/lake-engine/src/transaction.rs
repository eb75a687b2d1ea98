//! Several changes that become one snapshot, or none.

use std::collections::HashSet;

use lake_catalog::{Change, CommitInfo};
use lake_spec::arrow::columns_of;

use crate::runtime::blocking;
use crate::scope::Scope;
use crate::session::Settings;
use crate::write::{Casts, Existing, Pending, Shape};
use crate::{Error, ErrorKind, LABEL_KEY, Lake, Outcome, Result, Rows, Statement, TableName};

/// Changes to any number of tables, which become one snapshot on [`Transaction::commit`].
///
/// It reads one snapshot plus its own writes, and holds no lock until it commits. Dropping it rolls
/// it back and removes the files that it wrote. After a write fails or is cancelled it cannot
/// commit, so that half of a change never lands.
///
/// ```
/// use std::sync::Arc;
///
/// use lake_engine::arrow::array::{ArrayRef, Int32Array, RecordBatch};
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let folder = tempfile::tempdir()?;
/// # let lake = lake_engine::Lake::create(folder.path()).await?;
/// let ages: ArrayRef = Arc::new(Int32Array::from(vec![63, 64, 71]));
/// let batch = RecordBatch::try_from_iter([("AGE", ages)])?;
///
/// let mut tx = lake.begin().author("Data Manager").message("First subjects");
/// tx.create_table("dm", batch.clone()).await?;
/// tx.append("dm", batch).await?;
/// tx.sql("CREATE TABLE older AS FROM dm WHERE age > 70").await?;
/// assert_eq!(tx.commit().await?.id(), 1);
///
/// assert_eq!(lake.latest().table("older").await?.count().await?, 2);
/// # Ok(())
/// # }
/// ```
#[derive(Debug)]
#[must_use = "dropping a transaction rolls it back"]
pub struct Transaction {
    lake: Lake,
    pub(crate) settings: Settings,
    pub(crate) info: CommitInfo,
    pending: Option<Pending>,
    /// Set while a write is under way, and so left set by one that did not finish.
    pub(crate) is_broken: bool,
}

/// What a commit did.
#[derive(Debug, Clone)]
pub struct Commit {
    id: i64,
    changed: bool,
    info: CommitInfo,
}

impl Commit {
    /// The new snapshot or, if nothing changed, the one that the transaction read.
    pub fn id(&self) -> i64 {
        self.id
    }

    /// Whether there is a new snapshot.
    pub fn changed(&self) -> bool {
        self.changed
    }

    /// Who it was attributed to.
    pub fn author(&self) -> Option<&str> {
        self.info.author.as_deref()
    }

    /// The reason that was given.
    pub fn message(&self) -> Option<&str> {
        self.info.message.as_deref()
    }
}

impl Transaction {
    pub(crate) fn new(lake: Lake, settings: Settings) -> Self {
        Self { lake, info: settings.info.clone(), settings, pending: None, is_broken: false }
    }

    /// Who makes the change.
    pub fn author(mut self, author: impl Into<String>) -> Self {
        self.info.author = Some(author.into());
        self
    }

    /// Why.
    pub fn message(mut self, message: impl Into<String>) -> Self {
        self.info.message = Some(message.into());
        self
    }

    /// Any further text to keep with the snapshot.
    pub fn extra_info(mut self, extra_info: impl Into<String>) -> Self {
        self.info.extra_info = Some(extra_info.into());
        self
    }

    /// Runs one or more statements, and returns the outcome of the last.
    pub async fn sql(&mut self, sql: &str) -> Result<Outcome> {
        let mut last = Outcome::default();
        for statement in Statement::split(sql).inspect_err(|_| self.is_broken = true)? {
            last.finish().await?;
            last = self.execute(&statement).await?;
        }
        Ok(last)
    }

    /// Runs one statement. It cannot be `BEGIN`, `COMMIT` or `ROLLBACK`.
    pub async fn execute(&mut self, statement: &Statement) -> Result<Outcome> {
        crate::sql::execute(self, statement).await
    }

    /// Adds rows to a table, matching columns by name, and returns how many.
    ///
    /// Columns that the rows lack take their defaults. A value that its column's type would round
    /// is an error.
    pub async fn append(
        &mut self,
        table: impl Into<TableName>,
        rows: impl Into<Rows>,
    ) -> Result<u64> {
        let (name, rows) = (table.into(), rows.into());
        let pending = self.start_write().await?;
        let table = pending.scope.table(&name)?.clone();
        let shape = Shape::new(table, name, &columns_of(&rows.schema()), Casts::Exact)?;
        let count = pending.insert(&shape, rows).await?;
        Ok(self.end_write(count))
    }

    /// Creates a table from rows, with the labels in their schema, and returns how many there were.
    pub async fn create_table(
        &mut self,
        table: impl Into<TableName>,
        rows: impl Into<Rows>,
    ) -> Result<u64> {
        self.create(table.into(), rows.into(), Existing::Fail).await
    }

    /// Like [`Transaction::create_table`], but a table of that name gives way, and hands on its labels.
    pub async fn replace_table(
        &mut self,
        table: impl Into<TableName>,
        rows: impl Into<Rows>,
    ) -> Result<u64> {
        self.create(table.into(), rows.into(), Existing::Replace).await
    }

    async fn create(&mut self, name: TableName, rows: Rows, existing: Existing) -> Result<u64> {
        let schema = rows.schema();
        let (columns, label) = (columns_of(&schema), schema.metadata().get(LABEL_KEY).cloned());
        let pending = self.start_write().await?;
        let count = pending.create_table_from(&name, columns, label, existing, rows).await?;
        Ok(self.end_write(count.unwrap_or(0)))
    }

    /// Makes the changes one snapshot. If there are none, no snapshot is made.
    ///
    /// Commits that landed meanwhile are no obstacle, unless they conflict with these changes. That
    /// is an [`ErrorKind::Conflict`], after which the whole transaction can be run again.
    pub async fn commit(mut self) -> Result<Commit> {
        self.check_not_broken()?;
        let Pending { scope, files } = self.take_pending().await?;
        let (info, retry) = (self.info, self.settings.retry);
        if scope.changes.changes().is_empty() {
            return Ok(Commit { id: scope.state.snapshot.id.0, changed: false, info });
        }
        // The files go with the work: if this future is dropped, the commit may still land.
        blocking(move || {
            let lake = &scope.lake.0;
            let clock = || (lake.options.clock)().into();
            let commit = lake_catalog::Commit {
                changes: &scope.changes,
                info: &info,
                settings: &lake.data.settings,
                clock: &clock,
            };
            let outcome = lake.catalog.commit(&scope.state, &commit, retry);
            // A database that failed at COMMIT may have committed, and an orphan is the lesser harm.
            if outcome.as_ref().err().is_none_or(|error| error.kind == ErrorKind::Io) {
                let added = scope.changes.changes().iter().filter_map(|change| match change {
                    Change::AddFile(_, file) => Some(&file.path),
                    _ => None,
                });
                let added: HashSet<_> = added.collect();
                files
                    .into_iter()
                    .filter(|(path, _)| added.contains(path))
                    .for_each(|(_, file)| file.keep());
            }
            outcome.map(|record| Commit {
                id: record.snapshot.id.0,
                changed: true,
                info: record.info,
            })
        })
        .await
    }

    /// Discards the changes, as dropping the transaction does.
    pub fn rollback(self) {}

    pub(crate) async fn pending(&mut self) -> Result<&mut Pending> {
        self.check_not_broken()?;
        let pending = self.take_pending().await?;
        Ok(self.pending.insert(pending))
    }

    /// The transaction counts as broken from here until [`Transaction::end_write`].
    pub(crate) async fn start_write(&mut self) -> Result<&mut Pending> {
        self.check_not_broken()?;
        self.is_broken = true;
        let refuse = |why: &str, hint: &str| {
            Err(Error::new(ErrorKind::ReadOnly, format!("cannot write: {why}")).with_hint(hint))
        };
        if self.lake.0.options.read_only {
            return refuse("the lake is open read-only", "open it without --read-only");
        }
        if self.settings.at.is_some() {
            return refuse(
                "the lake is pinned to one snapshot",
                "leave out --at, and read the past with t AT (VERSION => n)",
            );
        }
        let pending = self.take_pending().await?;
        Ok(self.pending.insert(pending))
    }

    pub(crate) fn end_write<T>(&mut self, outcome: T) -> T {
        self.is_broken = false;
        outcome
    }

    async fn take_pending(&mut self) -> Result<Pending> {
        match self.pending.take() {
            Some(pending) => Ok(pending),
            None => Ok(Pending {
                scope: Scope::load(&self.lake, self.settings.at).await?,
                files: Vec::new(),
            }),
        }
    }

    fn check_not_broken(&self) -> Result<()> {
        if self.is_broken {
            return Err(Error::invalid("an earlier statement of this transaction failed, so nothing of it can be committed")
                .with_hint("roll it back and start again"));
        }
        Ok(())
    }
}
