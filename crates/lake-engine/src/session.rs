//! One connection's worth of SQL.

use futures::TryStreamExt;
use std::path::{Path, PathBuf};

use crate::file_gate::common_types;
use crate::names::TEMPORARY_CATALOG;
use crate::settings::Settings;
use crate::sql::Control;
use crate::{
    At, Commit, Error, FileMembers, Maintenance, Params, ReadOptions, Result, Retries, Rows,
    Statement, Transaction,
};

/// Runs SQL in DuckDB's dialect. Outside of `BEGIN` and `COMMIT`, each statement commits, and
/// is run again if another commit conflicts with it.
///
/// ```
/// # #[tokio::main]
/// # async fn main() -> lake_engine::Result<()> {
/// # let folder = tempfile::tempdir()?;
/// # let lake = lake_engine::Lake::create(folder.path()).await?;
/// let mut session = lake.session().author("Statistician");
/// session.sql("CREATE TABLE dm AS SELECT 63 AS AGE; COMMENT ON COLUMN dm.age IS 'Age'").await?;
///
/// let rows = session.query("SELECT age FROM DM").await?;
/// let field = rows.schema().field(0).clone();
/// assert_eq!(field.name(), "AGE");
/// assert_eq!(field.metadata()[lake_engine::LABEL_KEY], "Age");
/// # Ok(())
/// # }
/// ```
#[derive(Debug)]
#[must_use]
pub struct Session {
    pub(crate) settings: Settings,
    pub(crate) open: Option<Transaction>,
}

/// What a statement did.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Outcome {
    /// The rows of a query.
    pub rows: Option<Rows>,
    /// How many rows a write stored in a table or a file, changed or deleted.
    pub rows_written: Option<u64>,
    /// For `UPDATE`, `DELETE`, `TRUNCATE` and `MERGE`, how many rows changed in each way.
    pub counts: Option<RowCounts>,
    /// The commit, if the statement was a write outside a transaction, or was `COMMIT`.
    pub commit: Option<Commit>,
    /// The commits that a call for maintenance has made on its own.
    pub maintenance: Vec<Commit>,
    /// What the user should know, such as how a file was read.
    pub notes: Vec<String>,
    /// What the statement may have broken, such as the columns that were fed by one that it dropped.
    pub warnings: Vec<String>,
}

/// How many rows a change has touched.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct RowCounts {
    /// New rows.
    pub inserted: u64,
    /// Rows that have a new version.
    pub updated: u64,
    /// Rows that are gone.
    pub deleted: u64,
    /// In a keyed change, rows that already had the given values.
    pub unchanged: u64,
    /// In a keyed change, given rows that were passed over for their keys.
    pub skipped: u64,
}

impl RowCounts {
    pub(crate) fn changed(self) -> u64 {
        self.inserted + self.updated + self.deleted
    }
}

impl From<RowCounts> for Outcome {
    fn from(counts: RowCounts) -> Self {
        Self { rows_written: Some(counts.changed()), counts: Some(counts), ..Self::default() }
    }
}

impl Outcome {
    /// Runs a query to its end, for its errors.
    pub(crate) async fn finish(self) -> Result<()> {
        match self.rows {
            Some(rows) => rows.try_for_each(async |_| Ok(())).await,
            None => Ok(()),
        }
    }

    pub(crate) fn into_rows(self) -> Result<Rows> {
        self.rows.ok_or_else(|| Error::invalid("the statement is not a query"))
    }
}

impl Session {
    pub(crate) fn new(settings: Settings) -> Self {
        Self { settings, open: None }
    }

    /// The author of this session's commits.
    pub fn author(mut self, author: impl Into<String>) -> Self {
        self.settings.info.author = Some(author.into());
        self
    }

    /// Pins every read of its own lake to one snapshot, and refuses writes to any lake.
    pub fn at(mut self, snapshot: impl Into<At>) -> Self {
        if let Some(own) = self.settings.attached.first_mut() {
            own.at = Some(snapshot.into());
        }
        self.settings.options.read_only = true;
        self
    }

    pub(crate) fn with_set(mut self, set: crate::OpenSet) -> Self {
        self.settings.set = Some(set);
        self
    }

    /// Has each commit do as [`Transaction::require_checks`] says.
    pub fn require_checks(mut self, schema: impl Into<String>) -> Self {
        self.settings.duties.required_checks.insert(schema.into());
        self
    }

    /// Has each commit do as [`Transaction::record_checks`] says.
    pub fn record_checks(mut self, schema: impl Into<String>) -> Self {
        self.settings.duties.recorded_checks.insert(schema.into());
        self
    }

    /// Has each commit do as [`Transaction::attach_lineage`] says.
    pub fn attach_lineage(mut self) -> Self {
        self.settings.duties.attaches_lineage = true;
        self
    }

    /// Whether SQL may read and write files, as in `FROM 'dm.csv'`, `COPY` and `ATTACH`.
    /// By default it may.
    pub fn file_access(mut self, allowed: bool) -> Self {
        self.settings.files.is_open = allowed;
        self
    }

    /// Like [`crate::find_files`], for local files and for those in object stores.
    pub async fn find_files(&self, pattern: &str) -> Result<Vec<PathBuf>> {
        let (gate, pattern) = (self.settings.files.clone(), pattern.to_owned());
        crate::runtime::blocking(move || gate.find(&pattern)).await
    }

    /// The sheets of a workbook or the datasets of a transport file. Other files have none.
    pub async fn file_members(
        &self,
        path: impl AsRef<Path>,
        options: &ReadOptions,
    ) -> Result<FileMembers> {
        let (gate, path, options) =
            (self.settings.files.clone(), path.as_ref().to_owned(), options.clone());
        crate::runtime::blocking(move || gate.members(&path, &options)).await
    }

    /// What to add to [`ReadOptions::types`] so that these files agree on the types that are inferred.
    ///
    /// It reads each of them, unless it is a pipe.
    pub async fn common_types(
        &self,
        mut files: Vec<(PathBuf, ReadOptions)>,
    ) -> Result<Vec<(String, String)>> {
        let gate = self.settings.files.clone();
        crate::runtime::blocking(move || {
            files.retain(|file| !crate::storage::is_pipe(&file.0));
            let guesses =
                files.iter().map(|(path, options)| Ok(gate.open(path, options, &[])?.guesses));
            guesses.collect::<Result<Vec<_>>>().map(|all| common_types(all.iter().flatten()))
        })
        .await
    }

    /// Whether `BEGIN` has started a transaction that has not ended.
    pub fn in_transaction(&self) -> bool {
        self.open.is_some()
    }

    /// Starts a transaction of its own, under this session's settings.
    pub fn begin(&self) -> Transaction {
        Transaction::new(self.settings.clone())
    }

    /// Starts maintenance of its current lake, under this session's settings.
    pub fn maintenance(&self) -> Maintenance {
        Maintenance::new(self.settings.clone(), &self.settings.current.catalog)
    }

    /// For running a transaction again after a conflict, as often as this session's settings allow.
    pub fn retries(&self) -> Retries {
        Retries(self.settings.retry)
    }

    /// Runs one or more statements, up to the first error, and returns the outcome of the last.
    pub async fn sql(&mut self, sql: &str) -> Result<Outcome> {
        let statements = Statement::split(sql)
            .inspect_err(|_| self.open.iter_mut().for_each(|tx| tx.is_broken = true))?;
        let mut last = Outcome::default();
        for statement in statements {
            last.finish().await?;
            last = self.execute(&statement).await?;
        }
        Ok(last)
    }

    /// Runs one statement with values for its parameters.
    pub async fn sql_with(&mut self, sql: &str, params: impl Into<Params>) -> Result<Outcome> {
        let statement = Statement::single(sql, params.into())
            .inspect_err(|_| self.open.iter_mut().for_each(|tx| tx.is_broken = true))?;
        self.execute(&statement).await
    }

    /// Runs one query. Any other statement is refused without being run.
    pub async fn query(&mut self, sql: &str) -> Result<Rows> {
        self.query_with(sql, Params::new()).await
    }

    /// The same with values for its parameters.
    pub async fn query_with(&mut self, sql: &str, params: impl Into<Params>) -> Result<Rows> {
        match <[_; 1]>::try_from(Statement::split(sql)?).map(|[only]| only.with_params(params)) {
            Ok(statement) if statement.is_query()? => self.execute(&statement).await?.into_rows(),
            _ => Err(Error::invalid("this is not a single query")),
        }
    }

    /// Runs one statement.
    pub async fn execute(&mut self, statement: &Statement) -> Result<Outcome> {
        let nothing_open = |word: &str| {
            Error::invalid(format!("there is no transaction to {word}"))
                .with_hint("start one with BEGIN")
        };
        match (statement.control(), &mut self.open) {
            (Some(Control::Begin), None) => {
                let mut transaction = self.begin();
                transaction.catalogs().await?;
                transaction.has_begin = true;
                self.open = Some(transaction);
                Ok(Outcome::default())
            }
            (Some(Control::Begin), Some(_)) => Err(Error::invalid("a transaction is already open")
                .with_hint("end it with COMMIT or ROLLBACK")),
            (Some(Control::Commit), open) => {
                let commit = open.take().ok_or_else(|| nothing_open("commit"))?.commit().await?;
                Ok(Outcome { commit: Some(commit), ..Outcome::default() })
            }
            (Some(Control::Rollback), open) => {
                open.take().map(|_| Outcome::default()).ok_or_else(|| nothing_open("roll back"))
            }
            (None, Some(transaction)) => {
                let outcome = transaction.execute(statement).await;
                self.settings = transaction.settings.clone();
                outcome
            }
            (None, None) => self.execute_alone(statement).await,
        }
    }

    async fn execute_alone(&mut self, statement: &Statement) -> Result<Outcome> {
        if statement.is_about_commit() {
            return Err(Error::invalid(
                "this call is about a commit, and has no transaction to describe",
            )
            .with_hint("call it between BEGIN and COMMIT"));
        }
        let mut retries = self.retries();
        loop {
            match self.attempt(statement).await {
                Err(error) if retries.again_after(&error).await => {}
                outcome => return outcome,
            }
        }
    }

    async fn attempt(&mut self, statement: &Statement) -> Result<Outcome> {
        let mut transaction = self.begin();
        let mut outcome = transaction.execute(statement).await?;
        self.settings = transaction.settings.clone();
        if statement.is_write() {
            let is_temporary = transaction.written == [TEMPORARY_CATALOG];
            outcome.commit = Some(transaction.commit().await?).filter(|_| !is_temporary);
        }
        Ok(outcome)
    }
}
