//! Registers Parquet files where they lie.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::TryStreamExt;
use lake_catalog::{Change, DataFile, MappedField, NewFile, Table};
use lake_formats::{Format, ReadOptions, Source};
use lake_spec::arrow::StatsCollector;
use lake_spec::{Column, ColumnType, StoredPath, TimeUnit, Value, Widening, same_name, sql_name};
use percent_encoding::percent_decode_str;

use crate::data_path::real_path;
use crate::file_gate::FileGate;
use crate::runtime::blocking;
use crate::scan::{LakeTable, Part, PartId, ScanColumn, hive_value};
use crate::storage::{Download, as_url, check_has_no_credentials};
use crate::write::{Casts, Draft, Existing, Pending, Shape, partition_texts};
use crate::{Error, ErrorKind, ImportMode, Imported, Result, SourceFile, TableName, Transaction};

/// How files that were written elsewhere may differ from their table.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct AddFilesOptions {
    /// A column that a file lacks reads as NULL, or as the default with which it was added.
    pub allow_missing: bool,
    /// A column that the table lacks is not read.
    pub ignore_extra_columns: bool,
    /// A folder such as `site=701` gives the value of a column that the file lacks. On by default.
    pub hive_partitioning: bool,
}

impl Default for AddFilesOptions {
    fn default() -> Self {
        Self { allow_missing: false, ignore_extra_columns: false, hive_partitioning: true }
    }
}

impl Transaction {
    /// Like [`Transaction::import`], but the Parquet file stays where it is, and is not copied.
    ///
    /// It is read once, to check it and for its statistics. From then on it belongs to the lake, and
    /// must neither change nor move.
    pub async fn add_data_file(
        &mut self,
        path: impl AsRef<Path>,
        table: impl Into<TableName>,
        mode: ImportMode,
        options: &AddFilesOptions,
    ) -> Result<Imported> {
        let (gate, path) = (self.settings.files.clone(), path.as_ref().to_owned());
        let (pending, name) =
            self.start_writing_to(&table.into(), mode != ImportMode::Append).await?;
        gate.check_open()?;
        let imported = pending.add_data_files(&name, vec![path], mode, options).await?;
        Ok(self.end_write(imported))
    }
}

impl Pending {
    pub(crate) async fn add_data_files(
        &mut self,
        name: &TableName,
        paths: Vec<PathBuf>,
        mode: ImportMode,
        options: &AddFilesOptions,
    ) -> Result<Imported> {
        if self.scope.is_encrypted() {
            return Err(Error::unsupported(
                "an encrypted lake cannot take a file where it lies, in clear text",
            )
            .with_hint("copy its rows with INSERT INTO, or lake import"));
        }
        paths.iter().filter_map(|path| as_url(path)).try_for_each(check_has_no_credentials)?;
        let mut labels = 0;
        if let Some(first) = paths.first().filter(|_| mode != ImportMode::Append) {
            let existing =
                if mode == ImportMode::Replace { Existing::Replace } else { Existing::Fail };
            labels = self.create_table_like(name, first, existing, options).await?;
        }
        let table = LakeTable::labelled(self.scope.clone(), Arc::clone(self.scope.table(name)?));
        let parts = table.parts().await?.into_iter();
        let deleted = self.scope.deleted.get(&table.table.id);
        let is_emptied = |file: &DataFile| {
            let positions = deleted.and_then(|deleted| deleted.get(&PartId::of(file.id)));
            positions.is_some_and(|positions| positions.len() == file.record_count.unsigned_abs())
        };
        let path = |part| match part {
            Part::File(file) if !is_emptied(&file) => Some(file.path),
            _ => None,
        };
        let mut known: HashSet<_> = parts.filter_map(path).collect();
        let (mut rows, mut files) = (0, Vec::new());
        for path in paths {
            let id = self.scope.changes_mut().next_id();
            let file = survey(&table, &path, id, options, &mut known).await;
            let file = file.map_err(|error| {
                error.context(format!("cannot add {} to {name}", path.display()))
            })?;
            rows += file.record_count.unsigned_abs();
            let sha256 = Some(self.scope.lake.0.storage.sha256(&path).await?);
            files.push(SourceFile { path: crate::text::shown(&path), sha256 });
            if file.record_count > 0 {
                self.scope.changes_mut().push(Change::AddFile(Arc::new(file)));
            }
        }
        self.note(&table.table, Draft::of_rows("import", rows, files))?;
        Ok(Imported { rows, labels, notes: Vec::new() })
    }

    /// Returns the number of labels.
    async fn create_table_like(
        &mut self,
        name: &TableName,
        path: &Path,
        existing: Existing,
        options: &AddFilesOptions,
    ) -> Result<usize> {
        let (mut read, first) = (ReadOptions::default(), path.to_owned());
        let gate = FileGate::new(self.scope.grant().is_none(), &self.scope.lake.0.storage);
        read.format = Some(Format::Parquet);
        let Source { mut columns, label, .. } =
            blocking(move || gate.open(&first, &read, &[])).await?;
        for folder in path.parent().into_iter().flatten().filter(|_| options.hive_partitioning) {
            let Some((key, _)) = folder.to_str().and_then(|folder| folder.split_once('=')) else {
                continue;
            };
            let key = percent_decode_str(key).decode_utf8_lossy();
            if !key.is_empty() && !columns.iter().any(|column| same_name(&column.name, &key)) {
                columns.push(Column::new(key, ColumnType::Varchar));
            }
        }
        self.create_schema(self.scope.schema_name_of(name)?, Existing::Keep)?;
        let labels = columns.iter().filter(|column| column.comment.text().is_some()).count();
        self.create_table(name, columns, label, existing).map(|_| labels)
    }
}

/// Reads a file as a scan would. Its own statistics could be cut short, or leave out NaN.
async fn survey(
    rows: &LakeTable,
    path: &Path,
    id: i64,
    options: &AddFilesOptions,
    known: &mut HashSet<String>,
) -> Result<NewFile> {
    let (scope, table) = (&rows.scope, &rows.table);
    let (path, size) = match as_url(path) {
        Some(url) => {
            let size = scope.lake.0.storage.locate(url)?.size().await?;
            (url.to_owned(), size.ok_or_else(|| Error::not_found("there is no such file"))?)
        }
        None => {
            let file = Some(tokio::fs::metadata(path).await?).filter(|file| file.is_file());
            let file = file.ok_or_else(|| {
                Error::invalid("it is not a file")
                    .with_hint("name the files, as in folder/*.parquet")
            })?;
            let path = real_path(path)?.into_os_string().into_string();
            (
                path.map_err(|_| Error::invalid("its path is not valid Unicode"))?,
                file.len().cast_signed(),
            )
        }
    };
    let folder = scope.folder_of(table)?;
    if !known.insert(path.clone()) {
        return Err(Error::new(ErrorKind::AlreadyExists, "the table has this file already"));
    }
    let file_name = path.rsplit('/').next().unwrap_or_default();
    if path.starts_with(&scope.lake.0.data.root) && file_name.starts_with("ducklake-") {
        return Err(Error::invalid(
            "it is one of the lake's own files, which maintenance may delete",
        )
        .with_hint("copy rows with INSERT INTO"));
    }
    let mut download = Download::new(scope.lake.0.storage.locate(&path)?, size, None);
    let unreadable = |error: Error| match error.kind() {
        ErrorKind::Io => error,
        _ => Error::invalid("it is not a Parquet file, or it is cut short"),
    };
    let (layout, footer_size) =
        (download.layout().await.map_err(unreadable)?, download.footer_size().await?);
    let record_count = layout.reader_metadata().metadata().file_metadata().num_rows();
    let mapping =
        Some(Arc::new(map_fields(&layout.columns, &table.columns, Some(&path), options)?));
    let file = DataFile {
        id,
        path: path.clone(),
        record_count,
        size,
        footer_size: Some(footer_size),
        mapping: mapping.clone(),
        ..DataFile::default()
    };

    let shape = Shape::new(Arc::clone(table), scope.name_of(table), &table.columns, Casts::Sql)?;
    let (mut stats, mut partitions) = (StatsCollector::default(), HashSet::new());
    let mut batches = rows.read(
        table.columns.iter().cloned().map(ScanColumn::Stored).collect(),
        vec![Part::File(file)],
    );
    while let Some(batch) = batches.try_next().await? {
        shape.apply_to_new(&batch)?;
        batch
            .columns()
            .iter()
            .zip(&table.columns)
            .try_for_each(|(array, column)| stats.add(array, column))?;
        partitions.extend(partition_texts(table, &batch)?);
        if partitions.len() > 1 {
            return Err(Error::invalid("it has rows of more than one of the table's partitions")
                .with_hint("copy its rows with INSERT INTO, or lake import"));
        }
    }
    Ok(NewFile {
        id,
        table: Arc::<Table>::clone(table),
        path: path.strip_prefix(&folder).map_or_else(
            || StoredPath { path: path.clone(), is_relative: false },
            StoredPath::relative,
        ),
        record_count,
        size,
        sha256: download.sha256(drop).await?,
        footer_size,
        encryption_key: None,
        stats: stats.finish(),
        column_sizes: Default::default(),
        has_row_ids: false,
        partition: partitions.into_iter().next().unwrap_or_default(),
        mapping,
    })
}

/// Pairs a file's columns, or a struct's fields, with the table's. Only the former have a `path`.
fn map_fields(
    stored: &[Column],
    wanted: &[Column],
    path: Option<&str>,
    options: &AddFilesOptions,
) -> Result<Vec<MappedField>> {
    let namesakes = |column: &Column, among: &[Column]| {
        among.iter().filter(|other| same_name(&other.name, &column.name)).count()
    };
    if let Some(extra) =
        stored.iter().find(|column| namesakes(column, wanted) == 0 && !options.ignore_extra_columns)
    {
        return Err(Error::invalid(format!("the table has no column {}", sql_name(&extra.name)))
            .with_hint(
                "to leave it unread, add ignore_extra_columns => true, or --ignore-extra-columns",
            ));
    }
    let mut fields = Vec::new();
    for column in wanted {
        let (name, from_path) =
            (sql_name(&column.name), path.filter(|_| options.hive_partitioning));
        if namesakes(column, stored) > 1 {
            return Err(Error::invalid(format!("it has two columns named {name}")));
        } else if let Some(found) = stored.iter().find(|other| same_name(&other.name, &column.name))
        {
            fields.push(
                map_field(found, &found.name, column, options)
                    .map_err(|error| error.context(format!("column {name}")))?,
            );
        } else if let Some((folder, value)) =
            from_path.and_then(|path| hive_value(path, &column.name, column))
        {
            let given = from_path.and_then(|path| {
                hive_value(path, &column.name, &Column::new("", ColumnType::Float64))
            });
            let exact = value.and_then(|value| match given {
                Some((_, Ok(given))) if is_rounded(&given, value, &column.column_type) => Err(
                    Error::invalid(format!("its value would be rounded as {}", column.sql_type())),
                ),
                _ => Ok(()),
            });
            exact.map_err(|error| error.context(format!("its folder for {name}")))?;
            fields.push(MappedField {
                name: folder,
                target: column.id,
                is_partition: true,
                children: Vec::new(),
            });
        } else if !options.allow_missing {
            return Err(Error::invalid(format!("it lacks the column {name}"))
                .with_hint("to add it anyway, add allow_missing => true, or --allow-missing"));
        }
    }
    if fields.iter().all(|field| field.is_partition) {
        return Err(Error::invalid("it has no column in common with the table"));
    }
    Ok(fields)
}

fn is_rounded(given: &Value, read: Value, of: &ColumnType) -> bool {
    of.is_numeric()
        && !of.is_float()
        && read.cast(of, &ColumnType::Float64).is_ok_and(|read| read != *given)
}

fn map_field(
    stored: &Column,
    name: &str,
    column: &Column,
    options: &AddFilesOptions,
) -> Result<MappedField> {
    use ColumnType as T;
    let (from, to) = (&stored.column_type, &column.column_type);
    let is_exact = from.widening_to(to) == Some(Widening::Always) && *from != T::Boolean;
    // A time that nanoseconds cannot hold fails when the file is read.
    let is_time = matches!((from, to), (T::Timestamp(_), T::Timestamp(TimeUnit::Nano)));
    if from != to && !is_exact && !is_time && *from != T::Null {
        return Err(Error::invalid(format!(
            "the file's {} does not fit the table's {}",
            stored.sql_type(),
            column.sql_type()
        ))
        .with_hint("widen the column, or copy the rows with INSERT INTO"));
    }
    let children = match from {
        T::Struct => map_fields(&stored.children, &column.children, None, options)?,
        _ => {
            let names = if *from == T::List { &["list"][..] } else { &["key", "value"] };
            let members = stored.children.iter().zip(names).zip(&column.children);
            members
                .map(|((stored, name), column)| map_field(stored, name, column, options))
                .collect::<Result<_>>()?
        }
    };
    Ok(MappedField { name: name.into(), target: column.id, is_partition: false, children })
}
