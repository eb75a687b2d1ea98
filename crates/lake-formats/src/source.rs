//! A user's file as a table.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use arrow::array::RecordBatch;
use lake_spec::{Column, Error, Result, same_name};
use tempfile::TempPath;

use crate::input::Input;
use crate::{
    Format, ReadOptions, Watcher, adjust, csv, excel, ipc, json, limits, parquet, sas7bdat, xpt,
};

/// The rows of a file, in the Arrow types of its columns.
pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// What is asked of a file.
#[derive(Clone)]
pub struct Request<'a> {
    /// The user's choices.
    pub options: &'a ReadOptions,
    /// [`ReadOptions::types`], understood.
    pub forced: &'a [Column],
    /// Text in a column that has a namesake here is read as that type.
    pub expected: &'a [Column],
    /// Is told how far the reading has come.
    pub watcher: Option<Watcher>,
}

impl<'a> Request<'a> {
    /// With nothing but the options.
    pub fn new(options: &'a ReadOptions) -> Self {
        Self { options, forced: &[], expected: &[], watcher: None }
    }

    pub(crate) fn is_forced(&self, name: &str) -> bool {
        self.forced.iter().any(|column| same_name(&column.name, name))
    }

    /// The column, if its type is not to be inferred.
    pub(crate) fn settled(&self, name: &str) -> Option<Column> {
        let known =
            self.forced.iter().chain(self.expected).find(|column| same_name(&column.name, name));
        match known {
            Some(known) => {
                Some(Column::nested(name, known.column_type.clone(), known.children.clone()))
            }
            None => {
                self.options.all_text.then(|| Column::new(name, lake_spec::ColumnType::Varchar))
            }
        }
    }
}

/// Streams the rows from the start, each time that it is called.
pub(crate) type Reader = Box<dyn Fn() -> Result<Batches> + Send + Sync>;

/// What a format reports about a file.
pub(crate) struct Survey {
    pub(crate) columns: Vec<Column>,
    pub(crate) guesses: Vec<Column>,
    pub(crate) label: Option<String>,
    pub(crate) rows: u64,
    pub(crate) reader: Reader,
}

/// A file that has been checked, and whose rows can be read any number of times.
pub struct Source {
    /// The columns, with their labels.
    pub columns: Vec<Column>,
    /// The columns whose types were inferred. One that has no value has the type NULL here.
    pub guesses: Vec<Column>,
    /// The label of the whole dataset.
    pub label: Option<String>,
    /// What the user should know about how the file was read.
    pub notes: Vec<String>,
    /// How many rows it has.
    pub rows: u64,
    name: String,
    input: Input,
    reader: Reader,
}

impl std::fmt::Debug for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Source").field(&self.name).finish()
    }
}

fn shown(path: &Path) -> String {
    if path == "-" { "standard input".into() } else { path.display().to_string() }
}

impl Source {
    /// Looks a file over, or standard input for `-`. With a `copy`, which is removed with the source, `path` only names it.
    pub fn open(path: &Path, copy: Option<TempPath>, request: &Request) -> Result<Self> {
        let name = shown(path);
        guarded(&name, || {
            let (input, mut notes) = (Input::new(path, copy, request)?, Vec::new());
            let survey = match Format::for_reading(
                request.options.format,
                path,
                &input.start()?,
                &mut notes,
            )? {
                Format::Csv => csv::survey(&input, b',', request, &mut notes),
                Format::Tsv => csv::survey(&input, b'\t', request, &mut notes),
                Format::Parquet => parquet::survey(&input, request.forced),
                Format::Xpt => xpt::survey(&input, request.options, &mut notes),
                Format::Sas7bdat => sas7bdat::survey(&input, request.options, &mut notes),
                Format::Excel => excel::survey(&input, request, &mut notes),
                Format::Json | Format::DatasetJson => {
                    json::survey(&input, false, request, &mut notes)
                }
                Format::JsonLines => json::survey(&input, true, request, &mut notes),
                Format::Arrow => ipc::survey(&input, request),
            }?;
            if survey.columns.len() > limits::COLUMNS {
                return Err(limits::too_wide());
            }
            let Survey { columns, guesses, label, rows, reader } =
                adjust::to_request(survey, request)?;
            let notes = notes.iter().map(|note| format!("{name}: {note}")).collect();
            Ok(Self { columns, guesses, label, notes, name: name.clone(), rows, input, reader })
        })
    }

    /// The names of a workbook's sheets or of a transport file's datasets. Other files have none.
    pub fn members(
        path: &Path,
        copy: Option<TempPath>,
        request: &Request,
        notes: &mut Vec<String>,
    ) -> Result<Vec<String>> {
        guarded(&shown(path), || {
            let input = Input::new(path, copy, request)?;
            match Format::for_reading(
                request.options.format,
                path,
                &input.start()?,
                &mut Vec::new(),
            )? {
                Format::Xpt => xpt::members(&input),
                Format::Excel => excel::members(&input, request.options, notes),
                _ => Ok(Vec::new()),
            }
        })
    }

    /// The file's path, or its URL without credentials.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The SHA-256 of the file as it came, packed if it was. It may read all of it again.
    pub fn sha256(&self) -> Result<String> {
        guarded(&self.name, || self.input.sha256())
    }

    /// Streams the rows from the start.
    pub fn batches(&self) -> Result<Batches> {
        let (name, mut left) = (self.name.clone(), Some(self.rows));
        let (mut batches, mut meter) =
            (guarded(&name, &self.reader)?, Some(self.input.meter("Read", self.rows)));
        Ok(Box::new(std::iter::from_fn(move || {
            let next = guarded(&name, || {
                let (Some(rows), batch) =
                    (left.take(), meter.as_ref().and_then(|_| batches.next()).transpose()?)
                else {
                    return Ok(None);
                };
                left = rows.checked_sub(batch.as_ref().map_or(0, |batch| batch.num_rows() as u64));
                if left.is_none() || (batch.is_none() && rows > 0) {
                    return Err(Error::invalid(
                        "it is damaged, or has changed while it was being read",
                    ));
                }
                Ok(batch)
            });
            match (&next, &mut meter) {
                (Ok(Some(batch)), Some(meter)) => meter.advance(batch.num_rows() as u64),
                _ => (meter, left) = (None, None),
            }
            next.transpose()
        })))
    }
}

/// Names the file in errors, and makes one of a decoder's panic on damaged bytes.
fn guarded<T>(name: &str, read: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(read))
        .unwrap_or_else(|_| Err(Error::invalid(PANICKED)))
        .map_err(|error| error.context(format!("cannot read {name}")))
}

pub(crate) const PANICKED: &str = "the file is damaged, and its decoder has failed";
