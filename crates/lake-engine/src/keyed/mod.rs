//! Changes by key: rows that say what a table should hold.
//!
//! One plan gives each row its [`Fate`]. `judge` counts those and refuses the faulty ones, and what
//! is left goes to the sink or, for a dry run, to `preview`.

mod given;
mod judge;
mod preview;

use std::path::Path;
use std::sync::Arc;

use lake_catalog::Requirement;
use lake_spec::arrow::schema;

pub(crate) use self::judge::Fate;
use self::judge::Judge;
use crate::runtime::blocking;
use crate::write::{Draft, Repeats};
use crate::{ReadOptions, Result, RowCounts, Rows, SourceFile, TableName, Transaction, sql};

/// What to do with rows whose keys are in the table, and with those whose keys are not.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ApplyMode {
    /// Adds them. No key may be there yet.
    Insert,
    /// Sets the given columns. Each key must be there.
    Update,
    /// Updates where the key is there, and inserts where it is not.
    Upsert,
    /// Deletes by the keys, each of which must be there. Other columns are passed over.
    Delete,
    /// Upserts, and deletes the rows whose keys are not given.
    Mirror,
}

/// How to apply rows by key.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ApplyOptions {
    /// What to do.
    pub mode: ApplyMode,
    /// The key columns. If there are none, the first column that is given is the key.
    pub by: Vec<String>,
    /// Passes over the keys that an insert finds, or an update or a delete does not.
    pub skip: bool,
    /// Changes nothing, and returns the rows that would change.
    pub dry_run: bool,
}

impl ApplyOptions {
    /// A change in earnest, that skips no key.
    pub fn new(mode: ApplyMode, by: &[impl AsRef<str>]) -> Self {
        Self {
            mode,
            by: by.iter().map(|key| key.as_ref().into()).collect(),
            skip: false,
            dry_run: false,
        }
    }
}

/// What a keyed change did, or would do.
#[derive(Debug)]
#[non_exhaustive]
pub struct Applied {
    /// How many rows.
    pub counts: RowCounts,
    /// For a dry run: `change_type` as in the change feed, and then the table's columns.
    pub changes: Option<Rows>,
    /// What the user should know, such as which keys were skipped.
    pub notes: Vec<String>,
}

macro_rules! keyed_changes {
    ($($(#[$doc:meta])* $name:ident $mode:ident)*) => {$(
        $(#[$doc])*
        ///
        /// See [`Transaction::apply`] for the rules.
        pub async fn $name(&mut self, table: impl Into<TableName>, rows: impl Into<Rows>, by: &[&str]) -> Result<RowCounts> {
            Ok(self.apply(table, rows, &ApplyOptions::new(ApplyMode::$mode, by)).await?.counts)
        }
    )*};
}

impl Transaction {
    keyed_changes! {
        /// Adds rows whose keys the table must not have yet.
        insert Insert
        /// Sets the given columns in the rows that have these keys.
        update Update
        /// Updates the rows whose keys the table has, and inserts the others.
        upsert Upsert
        /// Deletes the rows that have these keys.
        delete Delete
        /// Upserts, and deletes the rows whose keys are not given.
        mirror Mirror
    }

    /// Changes a table by key.
    ///
    /// Columns match by name. An update keeps the values of those that are not given, and a new row
    /// takes their defaults. A row that would stay as it is, is not written. A key that is given twice
    /// is an error, one with a NULL matches nothing, and a value that its column would round is an error.
    pub async fn apply(
        &mut self,
        table: impl Into<TableName>,
        rows: impl Into<Rows>,
        options: &ApplyOptions,
    ) -> Result<Applied> {
        self.apply_rows(table.into(), rows.into(), options, ("apply", Vec::new())).await
    }

    /// `kind` is that of the step, and `files` are those that the rows come from.
    async fn apply_rows(
        &mut self,
        name: TableName,
        rows: Rows,
        options: &ApplyOptions,
        (kind, files): (&'static str, Vec<SourceFile>),
    ) -> Result<Applied> {
        let catalogs =
            if options.dry_run { self.catalogs().await } else { self.start_write().await }?;
        let (scope, name) = catalogs.find_relation(&name.0)?;
        let (table, mut notes) = (Arc::clone(scope.table(&name)?), Vec::new());
        let name = scope.name_of(&table);
        let pending = (!options.dry_run).then(|| self.writable(&scope.name)).transpose()?;

        let buffer = catalogs.memory().buffer_size();
        let (keyed, joins) =
            given::prepare(&table, &name, rows, options, buffer, &mut notes).await?;
        let judge = Judge::new(&table, &name, keyed.columns[..keyed.keys].into(), options.skip);
        let edits = judge.pass(
            sql::plan_keyed(scope.clone(), Arc::clone(&table), keyed)
                .await?
                .run_with(joins)
                .await?,
        );
        let changes = match pending {
            Some(pending) => {
                // To the format two inserts never conflict, even of the one key that both found missing.
                pending.scope.changes_mut().require(match options.mode {
                    ApplyMode::Delete => Requirement::UnchangedIfAltered(table.id),
                    _ => Requirement::Unchanged(table.id),
                });
                let rows = pending.edit(&table, edits, Repeats::AreAnError).await?.changed();
                pending.note(&table, Draft::of_rows(kind, rows, files)).map(|()| None)?
            }
            None => Some(preview::rows(&table, name, edits).await?),
        };
        let counts = judge.finish(&mut notes);
        Ok(self.end_write(Applied { counts, changes, notes }))
    }

    /// The same with the rows of a file, whose text is read in the types of the table's columns.
    pub async fn apply_file(
        &mut self,
        table: impl Into<TableName>,
        path: impl AsRef<Path>,
        read: &ReadOptions,
        options: &ApplyOptions,
    ) -> Result<Applied> {
        self.apply_file_as("apply", table.into(), path.as_ref(), read, options).await
    }

    pub(crate) async fn apply_file_as(
        &mut self,
        kind: &'static str,
        name: TableName,
        path: &Path,
        read: &ReadOptions,
        options: &ApplyOptions,
    ) -> Result<Applied> {
        let (path, read) = (path.to_owned(), read.clone());
        let catalogs =
            if options.dry_run { self.catalogs().await } else { self.start_write().await }?;
        let (scope, local) = catalogs.find_relation(&name.0)?;
        let expected = scope.table(&local)?.columns.clone();
        let gate = self.settings.files.clone();
        self.has_read_pipe |= crate::storage::is_pipe(&path);
        let thing = format!("cannot apply {}", crate::text::shown(&path));
        let open = move || {
            let source = gate.open(&path, &read, &expected)?;
            SourceFile::of(&source, true).map(|file| (source, file))
        };
        let (source, file) = blocking(open).await?;
        let rows = Rows::from_blocking(schema(&source.columns), self.end_write(source.batches()?));
        let applied = self.apply_rows(name, rows, options, (kind, vec![file])).await;
        let mut applied = applied.map_err(|error| match error.kind() {
            crate::ErrorKind::InvalidInput | crate::ErrorKind::NotFound
                if !error.message().starts_with("cannot read") =>
            {
                error.context(thing)
            }
            _ => error,
        })?;
        applied.notes.splice(..0, source.notes);
        Ok(applied)
    }
}
