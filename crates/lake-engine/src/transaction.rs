//! Several changes that become one snapshot, or none.

use lake_catalog::CommitInfo;
use lake_spec::arrow::columns_of;
use lake_spec::{Time, same_name, sql_name};

use crate::catalogs::Catalogs;
use crate::duties::Duties;
use crate::names::TEMPORARY_CATALOG;
use crate::scope::Scope;
use crate::settings::{Attached, Settings};
use crate::write::{Casts, Draft, Existing, Pending, Shape};
use crate::{
    Error, ErrorKind, Grant, LABEL_KEY, OpenOptions, Outcome, Params, Result, Rows, Statement,
    TableName,
};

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
    pub(crate) settings: Settings,
    pub(crate) info: CommitInfo,
    pub(crate) duties: Duties,
    /// Its view of each attached lake.
    pub(crate) lakes: Vec<Pending>,
    /// The names of those that it has written to.
    pub(crate) written: Vec<String>,
    began: Option<Time>,
    /// Set while a write is under way, and so left set by one that did not finish.
    pub(crate) is_broken: bool,
    pub(crate) has_read_pipe: bool,
    /// The reason that a write gives for itself, which counts if it is the only one.
    pub(crate) default_message: Option<String>,
    writes: usize,
    /// Whether SQL's `BEGIN` started it, and so a `ROLLBACK` may end it.
    pub(crate) has_begin: bool,
    /// Whether its statements are only planned, for their lineage. It is then never committed.
    pub(crate) is_rehearsal: bool,
}

/// What a commit did.
#[derive(Debug, Clone)]
pub struct Commit {
    pub(crate) id: i64,
    pub(crate) changed: bool,
    pub(crate) info: CommitInfo,
    pub(crate) catalog: String,
    pub(crate) events: Vec<String>,
}

impl Commit {
    /// The new snapshot or, if nothing changed, the one that the transaction read.
    pub fn id(&self) -> i64 {
        self.id
    }

    /// The name of the lake in SQL: `lake`, unless it is one that was attached.
    pub fn catalog(&self) -> &str {
        &self.catalog
    }

    /// Whether there is a new snapshot.
    pub fn changed(&self) -> bool {
        self.changed
    }

    /// A sentence on each change that makes no snapshot, such as an option, an amendment or an expiry.
    pub fn events(&self) -> &[String] {
        &self.events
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
    pub(crate) fn new(settings: Settings) -> Self {
        Self {
            info: settings.info.clone(),
            duties: settings.duties.clone(),
            settings,
            lakes: Vec::new(),
            written: Vec::new(),
            began: None,
            is_broken: false,
            has_read_pipe: false,
            default_message: None,
            writes: 0,
            has_begin: false,
            is_rehearsal: false,
        }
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

    /// Runs one statement with values for its parameters.
    pub async fn sql_with(&mut self, sql: &str, params: impl Into<Params>) -> Result<Outcome> {
        let statement =
            Statement::single(sql, params.into()).inspect_err(|_| self.is_broken = true)?;
        self.execute(&statement).await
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
        let rows = rows.into();
        let (pending, name) = self.start_writing_to(&table.into(), false).await?;
        let table = pending.scope.table(&name)?.clone();
        let shape = Shape::new(table.clone(), name, &columns_of(&rows.schema()), Casts::Exact)?;
        let count = pending.insert(shape, rows).await?;
        pending.note(&table, Draft::of_rows("append", count, Vec::new()))?;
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
        let (pending, name) = self.start_writing_to(&name, true).await?;
        let count = pending.create_table_from(&name, columns, label, existing, rows).await?;
        let (table, count) = (pending.scope.table(&name)?.clone(), count.unwrap_or(0));
        pending.note(&table, Draft::of_rows("create", count, Vec::new()))?;
        Ok(self.end_write(count))
    }

    /// Makes the changes one snapshot. If there are none, no snapshot is made.
    ///
    /// Commits that landed meanwhile are no obstacle, unless they conflict with these changes. That
    /// is an [`ErrorKind::Conflict`], after which the whole transaction can be run again.
    pub async fn commit(mut self) -> Result<Commit> {
        let current = self.catalogs().await?.current.catalog;
        self.do_duties().await?;
        for lake in &self.lakes {
            crate::lineage::check_extra_info(&lake.scope, self.info.extra_info.as_deref())?;
        }
        self.info.author = self.grant().map(|grant| grant.user.clone()).or(self.info.author);
        self.info.message = self.info.message.or(self.default_message.filter(|_| self.writes == 1));
        let (temporary, mut lakes): (Vec<_>, Vec<_>) =
            self.lakes.into_iter().partition(|lake| lake.scope.is_temporary());
        lakes.sort_by_key(|lake| {
            (self.written.contains(&lake.scope.name), lake.scope.name == current)
        });
        let mut commit =
            Commit { id: 0, changed: false, info: self.info, catalog: current, events: Vec::new() };
        if let Some(lake) = lakes.pop() {
            (commit.id, commit.catalog) = (lake.scope.state.snapshot.id.0, lake.scope.name.clone());
            let committed = lake.commit(commit.info.clone(), self.settings.retry).await;
            let committed = committed.map_err(|mut error| {
                error.is_final = self.has_read_pipe;
                error
            })?;
            commit.events = committed.events;
            if let Some(record) = committed.record {
                (commit.id, commit.changed) = (record.snapshot.id.0, true);
            }
        }
        for lake in temporary {
            lake.commit(CommitInfo::default(), self.settings.retry).await?;
        }
        Ok(commit)
    }

    /// Discards the changes, as dropping the transaction does.
    pub fn rollback(self) {}

    /// The attached lakes, each at the snapshot that was its latest when this first looked.
    pub(crate) async fn catalogs(&mut self) -> Result<Catalogs> {
        self.check_not_broken()?;
        self.load().await
    }

    async fn load(&mut self) -> Result<Catalogs> {
        for Attached { name, lake, at } in &self.settings.attached {
            if !self.lakes.iter().any(|known| known.scope.name == *name) {
                let scope = Scope { name: name.clone(), ..Scope::load(lake, *at).await? };
                self.lakes.push(Pending::new(scope));
            }
        }
        self.now();
        Ok(Catalogs::new(
            self.lakes.iter().map(|lake| lake.scope.clone()).collect(),
            self.settings.current.clone(),
        ))
    }

    /// What `now()` is throughout.
    pub(crate) fn now(&mut self) -> Time {
        *self.began.get_or_insert_with(|| std::time::SystemTime::now().into())
    }

    pub(crate) async fn attach_temporary(&mut self) -> Result<()> {
        if !self.settings.attached.iter().any(|known| known.name == TEMPORARY_CATALOG) {
            let mut lake = OpenOptions::temporary().await.inspect_err(|_| self.is_broken = true)?;
            if let Some(grant) = self.grant() {
                lake = lake.granted(Grant::new(&grant.user));
            }
            self.settings.attached.push(Attached {
                name: TEMPORARY_CATALOG.into(),
                lake,
                at: None,
            });
        }
        Ok(())
    }

    pub(crate) fn grant(&self) -> Option<&Grant> {
        self.settings.attached.iter().find_map(|own| own.lake.0.grant.as_deref())
    }

    /// Detaches a lake, if one has this name.
    pub(crate) fn forget(&mut self, name: &str) -> Result<()> {
        if self.written.iter().any(|written| same_name(written, name)) {
            return Err(Error::invalid(format!(
                "{} has changes that are not committed",
                sql_name(name)
            )));
        }
        self.lakes.retain(|lake| !same_name(&lake.scope.name, name));
        self.settings.attached.retain(|lake| !same_name(&lake.name, name));
        Ok(())
    }

    /// The transaction counts as broken from here until [`Transaction::end_write`].
    pub(crate) async fn start_write(&mut self) -> Result<Catalogs> {
        self.check_not_broken()?;
        (self.is_broken, self.writes) = (true, self.writes + 1);
        self.load().await
    }

    /// The same for one table, which `is_new` or else exists. Returns its lake, and its name there.
    pub(crate) async fn start_writing_to(
        &mut self,
        name: &TableName,
        is_new: bool,
    ) -> Result<(&mut Pending, TableName)> {
        let catalogs = self.start_write().await?;
        let (scope, name) = if is_new {
            catalogs.locate(&name.0, |_, _, _| false)
        } else {
            catalogs.find_relation(&name.0)
        }?;
        Ok((self.writable(&scope.name)?, name))
    }

    /// The same for the lake that `USE` has chosen.
    pub(crate) async fn start_writing_to_lake(&mut self) -> Result<&mut Pending> {
        let catalogs = self.start_write().await?;
        self.writable(&catalogs.scope(&catalogs.current.catalog)?.name)
    }

    pub(crate) fn writable(&mut self, name: &str) -> Result<&mut Pending> {
        let lake = self.lakes.iter_mut().find(|lake| lake.scope.name == name);
        let lake = lake
            .ok_or_else(|| Error::not_found(format!("there is no catalog {}", sql_name(name))))?;
        if self.is_rehearsal {
            return Ok(lake);
        }
        lake.scope.grant().map_or(Ok(()), Grant::check_can_write)?;
        let is_own = self.settings.attached.first().is_some_and(|first| first.name == name);
        let refuse = |why: &str, [own, other]: [&str; 2]| {
            let (lake, hint) =
                if is_own { ("the lake".into(), own) } else { (sql_name(name), other) };
            Err(Error::new(ErrorKind::ReadOnly, format!("cannot write: {lake} is {why}"))
                .with_hint(hint))
        };
        if lake.scope.is_pinned {
            let hints = [
                "leave out --at, and read the past with t AT (VERSION => n)",
                "attach it without a snapshot",
            ];
            return refuse("pinned to one snapshot", hints);
        }
        if lake.scope.lake.0.is_published {
            return refuse(
                "published at a URL, and so read-only",
                ["make a copy that takes writes with lake backup"; 2],
            );
        }
        if lake.scope.lake.0.options.read_only {
            return refuse(
                "open read-only",
                [
                    "open it without --read-only",
                    "attach it without READ_ONLY, --read-only and --at",
                ],
            );
        }
        // Two catalogs cannot commit as one.
        let other = self.written.iter().find(|other| *other != name && *other != TEMPORARY_CATALOG);
        if let Some(other) = other.filter(|_| !lake.scope.is_temporary()) {
            return Err(Error::invalid(format!(
                "one transaction cannot write to both {} and {}",
                sql_name(other),
                sql_name(name)
            ))
            .with_hint("commit the changes to one lake first"));
        }
        if !self.written.iter().any(|written| written == name) {
            self.written.push(name.into());
        }
        Ok(lake)
    }

    pub(crate) fn end_write<T>(&mut self, outcome: T) -> T {
        self.is_broken = false;
        outcome
    }

    fn check_not_broken(&self) -> Result<()> {
        if self.is_broken {
            return Err(Error::invalid("an earlier statement of this transaction failed, so nothing of it can be committed")
                .with_hint("roll it back and start again"));
        }
        Ok(())
    }
}
