//! Files into tables.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use lake_spec::Column;
use lake_spec::arrow::schema;

use crate::names::names_only_in;
use crate::runtime::blocking;
use crate::storage::is_pipe;
use crate::write::{Casts, Draft, Existing, Shape};
use crate::{Error, ReadOptions, Result, Rows, SourceFile, TableName, Transaction, text};

/// What an import does about the table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ImportMode {
    /// Creates it. It must not exist.
    Create,
    /// Adds to it, matching columns by name. It must exist.
    Append,
    /// Creates it, in place of any that exists.
    Replace,
}

/// What an import stored.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Imported {
    /// The number of rows.
    pub rows: u64,
    /// How many column labels were taken from the file.
    pub labels: usize,
    /// What the user should know about how the file was read.
    pub notes: Vec<String>,
}

impl Transaction {
    /// Loads a file in any [`Format`](crate::Format), local or at a URL, or standard input for `-`, and creates the table's schema if it is missing.
    ///
    /// The file's variable and dataset labels become the comments of a new table.
    pub async fn import(
        &mut self,
        path: impl AsRef<Path>,
        table: impl Into<TableName>,
        mode: ImportMode,
        options: &ReadOptions,
    ) -> Result<Imported> {
        let (options, gate) = (options.clone(), self.settings.files.clone());
        self.has_read_pipe |= is_pipe(path.as_ref());
        let (pending, name) =
            self.start_writing_to(&table.into(), mode != ImportMode::Append).await?;
        let path = path.as_ref().to_owned();
        let target = (mode == ImportMode::Append)
            .then(|| pending.scope.table(&name).map(Arc::clone))
            .transpose()?;
        let expected = target.as_ref().map(|table| table.columns.clone()).unwrap_or_default();
        let thing = format!("cannot import {}", text::shown(&path));
        let source = blocking(move || gate.open(&path, &options, &expected)).await?;
        let rows = Rows::from_blocking(schema(&source.columns), source.batches()?);

        let mut notes = source.notes.clone();
        let (rows, labels) = match target {
            Some(table) => {
                let lacking = compare_columns(&source.columns, &table.columns, &name)
                    .map_err(|error| error.context(&thing))?;
                notes.extend(lacking.map(|note| format!("{}: {note}", source.name())));
                let shape = Shape::new(table, name.clone(), &source.columns, Casts::Exact)
                    .map_err(|error| error.context(thing))?;
                (pending.insert(shape, rows).await?, 0)
            }
            None => {
                let schema = pending.scope.schema_name_of(&name)?;
                pending.create_schema(schema, Existing::Keep)?;
                let existing =
                    if mode == ImportMode::Replace { Existing::Replace } else { Existing::Fail };
                let (columns, label) = (source.columns.clone(), source.label.clone());
                let count =
                    pending.create_table_from(&name, columns, label, existing, rows).await?;
                (
                    count.unwrap_or(0),
                    source.columns.iter().filter(|column| column.comment.text().is_some()).count(),
                )
            }
        };
        let table = Arc::clone(pending.scope.table(&name)?);
        let file = blocking(move || SourceFile::of(&source, true)).await?;
        pending.note(&table, Draft::of_rows("import", rows, vec![file]))?;
        Ok(self.end_write(Imported { rows, labels, notes }))
    }
}

/// Columns that only the file has are an error, and those that only the table has are a note.
fn compare_columns(file: &[Column], table: &[Column], name: &TableName) -> Result<Option<String>> {
    let only_in = |these, those| {
        Some(names_only_in(these, those).join(", ")).filter(|names| !names.is_empty())
    };
    let missing = only_in(table, file);
    let Some(extra) = only_in(file, table) else {
        return Ok(missing
            .map(|names| format!("it lacks {names}, so its rows have the default or NULL there")));
    };
    let missing = missing.map_or(String::new(), |names| format!(", and it lacks {names}"));
    Err(Error::not_found(format!("it has columns that {name} does not have: {extra}{missing}"))
        .with_hint(
            "add them with ALTER TABLE, or choose and rename columns with INSERT … BY NAME SELECT",
        ))
}

/// The local file of that name or, failing that, the files that match it as a pattern such as `*.xpt`.
pub fn find_files(pattern: &str) -> Result<Vec<PathBuf>> {
    if Path::new(pattern).exists() || !pattern.contains(['*', '?', '[']) {
        return Ok(vec![pattern.into()]);
    }
    let paths = glob::glob(pattern)
        .map_err(|error| Error::invalid(format!("{pattern} is no valid pattern: {error}")))?;
    let paths = paths
        .collect::<Result<Vec<_>, _>>()
        .map_err(|error| Error::new(crate::ErrorKind::Io, error.to_string()))?;
    if paths.is_empty() {
        Err(Error::not_found(format!("no file matches {pattern}")))
    } else {
        Ok(paths)
    }
}
