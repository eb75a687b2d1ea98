//! A folder of delivered files against the tables that were loaded from it.

mod compare;

use std::path::{Path, PathBuf};

use lake_catalog::{Change, Delivery, Requirement, Step, Table};
use lake_formats::Source;
use lake_spec::{Column, fold, same_name, sql_name};

use self::compare::{Stored, fingerprint, has_same, new_labels};
use crate::lineage::Ledger;
use crate::names::unknown;
use crate::runtime::blocking;
use crate::storage::as_url;
use crate::text::shown;
use crate::{
    ApplyMode, ApplyOptions, Error, Format, ImportMode, ReadOptions, Result, RowCounts, TableName,
    Transaction,
};

/// That of a step that has applied a delivered file by key.
const KIND: &str = "sync";

/// How to sync a folder.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct SyncOptions {
    /// Key columns, each for the table of that name or, with `None`, for all others. A changed file
    /// with a key lands as row changes, and one without replaces its table.
    pub by: Vec<(Option<String>, Vec<String>)>,
    /// Only the files whose names match this pattern, such as `*.xpt`.
    pub pattern: Option<String>,
    /// How to read them.
    pub read: ReadOptions,
    /// Only says which files differ.
    pub dry_run: bool,
}

/// How a file, or a member of a set, compares with what is stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Status {
    New,
    Changed,
    Unchanged,
    /// A member that leaves its set.
    Removed,
    /// A member whose table is no more, and which stays as it is.
    Gone,
    /// A member whose table is pinned twice, and which stays as it is.
    Ambiguous,
}

impl std::fmt::Display for Status {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// One file of a delivery.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct SyncedFile {
    /// Its path or URL.
    pub path: PathBuf,
    /// Its table.
    pub table: TableName,
    /// `New`, `Changed` or `Unchanged`.
    pub status: Status,
    /// For a file that was loaded whole, its number of rows.
    pub rows: Option<u64>,
    /// For one that was applied by key, what that changed.
    pub counts: Option<RowCounts>,
}

/// What a sync did, or would do.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Synced {
    /// By name.
    pub files: Vec<SyncedFile>,
    /// What was passed over, and how files were read.
    pub notes: Vec<String>,
}

impl Transaction {
    /// Brings the tables of a schema in line with the files of a folder, local or in an object store.
    ///
    /// Each file goes to the table of its name, in lower case. It is unchanged if it is
    /// the last delivery again, or if the table has just its columns, rows and labels. Tables without a file stay.
    pub async fn sync(
        &mut self,
        folder: impl AsRef<Path>,
        schema: &str,
        options: &SyncOptions,
    ) -> Result<Synced> {
        let (catalogs, mut synced) = (self.catalogs().await?, Synced::default());
        let scope = catalogs.scope(&catalogs.current.catalog)?.clone();
        let files = self.delivered(folder.as_ref(), options, &mut synced.notes).await?;
        let own = scope.clone();
        let ledger = blocking(move || Ledger::load(&own)).await?;
        let mut known = scope.lake.with_catalog(|catalog| catalog.deliveries()).await?;
        for change in scope.changes.changes() {
            if let Change::Deliver(own) = change {
                known.extend_from_slice(own);
            }
        }
        let mut received = Vec::new();
        for (name, path) in files {
            let keyed = |wanted: Option<&str>| {
                options.by.iter().find(|(own, _)| own.as_deref().map(fold).as_deref() == wanted)
            };
            let by = keyed(Some(&fold(&name))).or(keyed(None)).map(|(_, keys)| keys.as_slice());
            let table = TableName::new(schema, &name);
            let mut file =
                SyncedFile { path, table, status: Status::New, rows: None, counts: None };
            let state = Stored { scope: &scope, ledger: &ledger, deliveries: &known };
            received
                .extend(self.sync_file(&mut file, by, &state, options, &mut synced.notes).await?);
            synced.files.push(file);
        }
        if !received.is_empty() {
            self.start_writing_to_lake()
                .await?
                .scope
                .changes_mut()
                .push(Change::Deliver(received.into()));
            self.end_write(());
        }
        // Or the commit could leave a table that is not as its file, and say that it is.
        if !options.dry_run && synced.files.iter().any(|file| file.status != Status::Unchanged) {
            let changes = self.writable(&scope.name)?.scope.changes_mut();
            for file in synced.files.iter().filter(|file| file.status == Status::Unchanged) {
                changes.require(Requirement::Unchanged(scope.table(&file.table)?.id));
            }
        }
        Ok(synced)
    }

    /// Returns what is to be remembered of the file.
    async fn sync_file(
        &mut self,
        file: &mut SyncedFile,
        by: Option<&[String]>,
        stored: &Stored<'_>,
        options: &SyncOptions,
        notes: &mut Vec<String>,
    ) -> Result<Option<Delivery>> {
        let (scope, read) = (stored.scope, &options.read);
        let table = TableName(vec![
            scope.name.clone(),
            file.table.schema().into(),
            file.table.name().into(),
        ]);
        let apply =
            |by, dry_run| ApplyOptions { dry_run, ..ApplyOptions::new(ApplyMode::Mirror, by) };
        let (sha256, mut snapshot) = (self.sha256_of(&file.path).await?, Step::PENDING);
        let fingerprint = fingerprint(&sha256, read);
        if let Some(old) = scope.find_table(&file.table)? {
            let (expected, last) =
                (if by.is_some() { &old.columns[..] } else { &[] }, stored.last_delivery(old));
            let is_known = last.as_ref().is_some_and(|last| last.fingerprint == Some(&fingerprint));
            let mut is_repeated = is_known;
            if let Some(last) = last.as_ref().filter(|last| !is_known && last.since.is_some()) {
                let source = self.open_delivered(&file.path, options, expected).await?;
                is_repeated =
                    last.imported == Some(&sha256) || stored.had_same(last, source).await?;
            }
            if let Some(last) = last.filter(|_| is_repeated) {
                (file.status, snapshot) = (Status::Unchanged, last.snapshot);
                notes.extend(last.since.map(|step| {
                    format!(
                        "{} is as it was last delivered, so {} keeps what was changed {}",
                        shown(&file.path),
                        file.table,
                        step.when()
                    )
                }));
                if is_known {
                    return Ok(None);
                }
            } else {
                let source = self.open_delivered(&file.path, options, expected).await?;
                match by {
                    Some(by) => {
                        self.sync_by_key(
                            file,
                            (&table, old),
                            &source,
                            &apply(by, options.dry_run),
                            read,
                            notes,
                        )
                        .await?
                    }
                    None if has_same(scope, stored.ledger, old, source).await? => {
                        file.status = Status::Unchanged
                    }
                    None => file.status = Status::Changed,
                }
                if file.status == Status::Unchanged && scope.changes.changes().is_empty() {
                    snapshot = scope.state.snapshot.id;
                }
            }
        } else if options.dry_run {
            self.open_delivered(&file.path, options, &[]).await?;
        }
        if options.dry_run {
            return Ok(None);
        }
        if file.status != Status::Unchanged && file.counts.is_none() {
            let mode =
                if file.status == Status::New { ImportMode::Create } else { ImportMode::Replace };
            let imported = self.import(&file.path, &table, mode, read).await?;
            notes.extend(imported.notes);
            file.rows = Some(imported.rows);
            if let Some(by) = by {
                // A key that is none is better found now than with the next delivery.
                self.apply_file_as(KIND, table.clone(), &file.path, read, &apply(by, true)).await?;
            }
        }
        if self.sha256_of(&file.path).await? != sha256 {
            self.is_broken = true;
            return Err(Error::invalid(format!("{} changed while it was read", shown(&file.path)))
                .with_hint("sync again once the delivery is complete"));
        }
        let table = self.catalogs().await?.scope(&scope.name)?.table(&file.table)?.uuid;
        let file = file.path.file_name().unwrap_or_default().to_string_lossy().into();
        Ok(Some(Delivery { table, file, fingerprint, snapshot }))
    }

    async fn sha256_of(&self, path: &Path) -> Result<String> {
        let sha256 = self.settings.files.storage.sha256(path).await;
        sha256.map_err(|error| error.context(format!("cannot read {}", shown(path))))
    }

    /// The name of each table, and its file.
    async fn delivered(
        &self,
        folder: &Path,
        options: &SyncOptions,
        notes: &mut Vec<String>,
    ) -> Result<Vec<(String, PathBuf)>> {
        self.settings.files.check_open()?;
        let pattern = options.pattern.as_deref().unwrap_or("*");
        let pattern = glob::Pattern::new(pattern)
            .map_err(|error| Error::invalid(format!("{pattern} is no valid pattern: {error}")))?;
        let mut paths = list(&self.settings.files.storage, folder)
            .await
            .map_err(|error| error.context(format!("cannot list {}", shown(folder))))?;
        paths.sort();
        let mut files: Vec<(String, PathBuf)> = Vec::new();
        for path in paths {
            let own = path.file_name().unwrap_or_default().to_string_lossy();
            // Excel keeps a `~$` file beside a workbook that is open.
            if own.starts_with('.') || own.starts_with("~$") || !pattern.matches(&own) {
                continue;
            }
            if options.read.format.or(Format::from_path(&path)).is_none() {
                notes.push(format!(
                    "{own} was passed over, since its extension names no known format"
                ));
                continue;
            }
            let name = Format::file_stem(&path).to_lowercase();
            if let Some((_, other)) = files.iter().find(|(other, _)| *other == name) {
                return Err(Error::invalid(format!(
                    "{} and {} would both become {}",
                    shown(other),
                    shown(&path),
                    sql_name(&name)
                ))
                .with_hint("remove one, or choose among them with --pattern"));
            }
            files.push((name, path));
        }
        if files.is_empty() {
            return Err(Error::not_found(format!("{} has no file to load", shown(folder)))
                .with_hint("its own files with an extension such as .csv, .xpt or .xlsx count, and not those in folders below it"));
        }
        let mut keyed = std::collections::HashSet::new();
        if !options.by.iter().all(|(name, _)| keyed.insert(name.as_deref().map(fold))) {
            return Err(Error::invalid("a table is given two keys")
                .with_hint("write a key of several columns as A,B"));
        }
        for name in options.by.iter().filter_map(|(name, _)| name.as_ref()) {
            if !files.iter().any(|(own, _)| same_name(own, name)) {
                let known = files.iter().map(|(own, _)| (own.clone(), own.clone()));
                return Err(unknown(
                    format!("file for {name}, which is given a key"),
                    name,
                    known.collect(),
                ));
            }
        }
        files.sort();
        Ok(files)
    }

    async fn open_delivered(
        &self,
        path: &Path,
        options: &SyncOptions,
        expected: &[Column],
    ) -> Result<Source> {
        let (gate, path, read, expected) =
            (self.settings.files.clone(), path.to_owned(), options.read.clone(), expected.to_vec());
        blocking(move || gate.open(&path, &read, &expected)).await
    }

    async fn sync_by_key(
        &mut self,
        file: &mut SyncedFile,
        (table, old): (&TableName, &Table),
        source: &Source,
        apply: &ApplyOptions,
        read: &ReadOptions,
        notes: &mut Vec<String>,
    ) -> Result<()> {
        let lacking = |these, those| crate::names::names_only_in(these, those).into_iter().next();
        let difference = (lacking(&source.columns, &old.columns)
            .map(|name| format!("has the new column {name}")))
        .or(lacking(&old.columns, &source.columns).map(|name| format!("lacks the column {name}")));
        if let Some(difference) = difference {
            return Err(Error::invalid(format!("{} {difference}, and so cannot land in {} as row changes", shown(&file.path), file.table))
                .with_hint("change the table's columns first with ALTER TABLE, or sync this file without a key"));
        }
        let applied = self.apply_file_as(KIND, table.clone(), &file.path, read, apply).await?;
        notes.extend(compare::with_new_formats(old, source).map(|column| format!("{}: the table keeps its formats and lengths, though the file has others, as for {}; a sync without a key takes them", shown(&file.path), sql_name(&column.name))));
        let labels = new_labels(old, source);
        let is_same = applied.counts.changed() == 0 && labels.is_empty();
        (file.status, file.counts) =
            (if is_same { Status::Unchanged } else { Status::Changed }, Some(applied.counts));
        notes.extend(applied.notes.into_iter().filter(|_| !is_same));
        for (column, text) in labels.into_iter().filter(|_| !apply.dry_run) {
            let (pending, name) = self.start_writing_to(table, false).await?;
            pending.comment(&name, column, Some(text.into()))?;
            self.end_write(());
        }
        Ok(())
    }
}

async fn list(storage: &crate::storage::Storage, folder: &Path) -> Result<Vec<PathBuf>> {
    let Some(url) = as_url(folder) else {
        let folder = folder.to_owned();
        let paths = blocking(move || {
            folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()
        });
        return Ok(paths.await?.into_iter().filter(|path| !path.is_dir()).collect());
    };
    crate::storage::check_has_no_credentials(url)?;
    let url = format!("{}/", url.trim_end_matches('/'));
    let paths = storage.list(&url).await?.into_iter().map(|found| found.path);
    Ok(paths
        .filter(|path| path.strip_prefix(&url).is_some_and(|name| !name.contains('/')))
        .map(PathBuf::from)
        .collect())
}
