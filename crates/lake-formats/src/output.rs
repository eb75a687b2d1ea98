//! Writes a file beside its place, and moves it there once it is whole.

use std::fs::File;
use std::io::BufWriter;
use std::path::{Path, PathBuf};

use arrow::array::RecordBatch;
use lake_spec::{Column, Error, Result};
use tempfile::TempPath;

use crate::parquet::{Encoder, Purpose};
use crate::{CsvWriter, Format, WriteOptions, format, parquet};

/// A file being written. Dropping it leaves whatever was at its path untouched.
pub struct FileWriter {
    path: PathBuf,
    draft: TempPath,
    file: File,
    encoder: FormatWriter,
}

enum FormatWriter {
    Csv(CsvWriter<BufWriter<File>>),
    Parquet(Box<Encoder<File>>),
}

impl FileWriter {
    /// Starts a file of these columns. The labels travel where the format holds them.
    pub fn create(
        path: &Path,
        columns: &[Column],
        label: Option<&str>,
        options: &WriteOptions,
    ) -> Result<Self> {
        Self::start(path, columns, label, options).map_err(|error| blame(error, path))
    }

    fn start(
        path: &Path,
        columns: &[Column],
        label: Option<&str>,
        options: &WriteOptions,
    ) -> Result<Self> {
        if format::is_gz(path) {
            return Err(Error::unsupported("gzip files cannot be written")
                .hint("leave out .gz, or write Parquet"));
        }
        let format = Format::choose(options.format, path)?;
        // Renaming would replace a link or a device, rather than write to what it stands for.
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let old = path.metadata().ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            return Err(Error::invalid("it is not a regular file"));
        }
        let folder = path.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."));
        if !folder.is_dir() {
            return Err(Error::invalid(format!("there is no folder {}", folder.display())));
        }
        let draft = tempfile::Builder::new()
            .prefix(".lake-")
            .make_in(folder, |path| File::create_new(path))?;
        let (file, draft) = draft.into_parts();
        if let Some(old) = old {
            file.set_permissions(old.permissions())?;
        }
        let encoder = match format {
            Format::Csv | Format::Tsv => {
                let separator =
                    options.separator.unwrap_or(if format == Format::Csv { ',' } else { '\t' });
                let mut writer =
                    CsvWriter::new(BufWriter::new(file.try_clone()?), separator, columns.to_vec());
                if options.header != Some(false) {
                    writer.write_header()?;
                }
                FormatWriter::Csv(writer)
            }
            Format::Parquet => {
                let properties = parquet::properties(options.compression.as_deref(), None)?;
                let encoder = Encoder::new(
                    file.try_clone()?,
                    columns,
                    Purpose::Export { label },
                    properties,
                )?;
                FormatWriter::Parquet(Box::new(encoder))
            }
            Format::Xpt => {
                return Err(Error::unsupported("SAS transport files cannot be written")
                    .hint("write .parquet, which keeps the labels, or .csv"));
            }
        };
        Ok(Self { path, draft, file, encoder })
    }

    /// Adds rows, in the Arrow types of the columns.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let written = match &mut self.encoder {
            FormatWriter::Csv(writer) => writer.write(batch),
            FormatWriter::Parquet(encoder) => encoder.write(batch),
        };
        written.map_err(|error| blame(error, &self.path))
    }

    /// Puts the finished file in place.
    pub fn finish(self) -> Result<()> {
        let finish = || -> Result<()> {
            match self.encoder {
                FormatWriter::Csv(writer) => writer.finish()?,
                FormatWriter::Parquet(mut encoder) => drop(encoder.finish()?),
            }
            self.file.sync_all()?;
            Ok(self.draft.persist(&self.path).map_err(|failure| failure.error)?)
        };
        finish().map_err(|error| blame(error, &self.path))
    }
}

fn blame(error: Error, path: &Path) -> Error {
    error.context(format!("cannot write {}", path.display()))
}
