//! A user's file as a table.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use arrow::array::RecordBatch;
use lake_spec::{Column, Error, Result};
use tempfile::TempPath;

use crate::input::Input;
use crate::{Format, ReadOptions, csv, parquet, xpt};

/// The rows of a file, in the Arrow types of its columns.
pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// What a format knows about one file after looking it over.
pub(crate) trait Reader: std::fmt::Debug + Send + Sync {
    fn batches(&self, input: &Input, columns: &[Column]) -> Result<Batches>;
}

/// What a format reports about a file.
pub(crate) struct Survey {
    pub(crate) columns: Vec<Column>,
    pub(crate) label: Option<String>,
    pub(crate) notes: Vec<String>,
    pub(crate) reader: Box<dyn Reader>,
}

/// A file that has been checked, and whose rows can be read any number of times.
#[derive(Debug)]
pub struct Source {
    /// The columns, with their labels.
    pub columns: Vec<Column>,
    /// The label of the whole dataset.
    pub label: Option<String>,
    /// What the user should know about how the file was read.
    pub notes: Vec<String>,
    name: String,
    input: Input,
    reader: Box<dyn Reader>,
}

impl Source {
    /// Looks a file over. A text column that has a namesake in `expected` is read as that type.
    pub fn open(path: &Path, options: &ReadOptions, expected: &[Column]) -> Result<Self> {
        Self::of(path, || Input::new(path), options, expected)
    }

    /// The same for a copy of the file `name`, which is removed with the source.
    pub fn open_copy(
        name: &str,
        copy: TempPath,
        options: &ReadOptions,
        expected: &[Column],
    ) -> Result<Self> {
        let input = || {
            Ok(if let unpacked @ Input::Unpacked(..) = Input::new(&copy)? {
                unpacked
            } else {
                Input::Fetched(copy)
            })
        };
        Self::of(Path::new(name), input, options, expected)
    }

    fn of(
        path: &Path,
        input: impl FnOnce() -> Result<Input>,
        options: &ReadOptions,
        expected: &[Column],
    ) -> Result<Self> {
        let name = path.display().to_string();
        guarded(&name, || {
            let input = input()?;
            let Survey { columns, label, notes, reader } =
                match Format::choose(options.format, path)? {
                    Format::Csv => csv::survey(&input, b',', options, expected),
                    Format::Tsv => csv::survey(&input, b'\t', options, expected),
                    Format::Parquet => parquet::survey(&input),
                    Format::Xpt => xpt::survey(&input, options),
                }?;
            let notes = notes.iter().map(|note| format!("{name}: {note}")).collect();
            Ok(Self { columns, label, notes, name: name.clone(), input, reader })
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
        let name = self.name.clone();
        let mut batches = guarded(&name, || self.reader.batches(&self.input, &self.columns))?;
        Ok(Box::new(std::iter::from_fn(move || {
            guarded(&name, || batches.next().transpose()).transpose()
        })))
    }
}

/// Names the file in errors, and makes one of a decoder's panic on damaged bytes.
fn guarded<T>(name: &str, read: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(read))
        .unwrap_or_else(|_| Err(Error::invalid("the file is damaged")))
        .map_err(|error| error.context(format!("cannot read {name}")))
}
