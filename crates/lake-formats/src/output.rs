//! Writes a file beside its place, and moves it there once it is whole.

use std::fs::File;
use std::io::{self, BufWriter, Seek};
use std::path::{Path, PathBuf};

use arrow::array::RecordBatch;
use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use lake_spec::{Column, Error, Result, count};
use tempfile::TempPath;

use crate::excel::ExcelWriter;
use crate::format::{self, Packing};
use crate::json::{DatasetWriter, JsonWriter};
use crate::parquet::{self, Encoder, Purpose};
use crate::xpt::XptWriter;
use crate::{CsvWriter, Format, WriteOptions, ipc};

/// A table, without its rows. The labels travel where the format holds them.
#[derive(Debug, Clone)]
pub struct Heading {
    /// Its name without its schema. A query has none.
    pub name: Option<String>,
    /// Its label.
    pub label: Option<String>,
    /// Its columns.
    pub columns: Vec<Column>,
}

/// The writer of one format.
pub(crate) trait Sink: Send {
    fn write(&mut self, batch: &RecordBatch) -> Result<()>;

    fn next_table(&mut self, _: &Heading) -> Result<()> {
        Err(several_tables())
    }

    /// `notes` gets what the file could not keep as it was.
    fn finish(self: Box<Self>, notes: &mut Vec<String>) -> Result<()>;
}

fn several_tables() -> Error {
    Error::invalid("only a workbook holds several tables").hint("write .xlsx, or a file for each")
}

/// A file being written. Dropping it leaves whatever was at its path untouched.
pub struct FileWriter {
    path: PathBuf,
    draft: TempPath,
    file: File,
    /// If it is to be packed, how, and where it is until then.
    unpacked: Option<(Packing, File)>,
    sink: Box<dyn Sink>,
    /// Where a reader would pass over them, how many rows have only NULLs.
    empty_rows: Option<usize>,
}

impl FileWriter {
    /// Starts a file of so many `tables`, and the first of them.
    pub fn create(
        path: &Path,
        heading: &Heading,
        tables: usize,
        options: &WriteOptions,
    ) -> Result<Self> {
        Self::start(path, heading, tables, options).map_err(|error| blame(error, path))
    }

    fn start(
        given: &Path,
        heading: &Heading,
        tables: usize,
        options: &WriteOptions,
    ) -> Result<Self> {
        let format = Format::for_writing(options.format, given)?;
        if tables > 1 && (format != Format::Excel || options.member.is_some()) {
            return Err(if format == Format::Excel {
                Error::invalid("one name cannot be that of several sheets")
            } else {
                several_tables()
            });
        }
        // Renaming would replace a link or a device, rather than write to what it stands for.
        let path = given.canonicalize().unwrap_or_else(|_| given.to_owned());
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
        let packing = Packing::named_by(given)
            .or((format::extension(given) == "dsjc").then_some(Packing::Zlib));
        let unpacked =
            packing.map(|packing| tempfile::tempfile().map(|file| (packing, file))).transpose()?;
        let output = unpacked.as_ref().map_or(&file, |unpacked| &unpacked.1).try_clone()?;
        Ok(Self {
            sink: sink(format, output, given, heading, options)?,
            path,
            draft,
            file,
            unpacked,
            empty_rows: matches!(format, Format::Csv | Format::Tsv | Format::Excel).then_some(0),
        })
    }

    /// Adds rows, in the Arrow types of the columns.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        if let Some(empty) = &mut self.empty_rows {
            let nulls: Option<Vec<_>> =
                batch.columns().iter().map(|array| array.logical_nulls()).collect();
            *empty += nulls.map_or(0, |nulls| {
                (0..batch.num_rows())
                    .filter(|row| nulls.iter().all(|own| own.is_null(*row)))
                    .count()
            });
        }
        self.sink.write(batch).map_err(|error| blame(error, &self.path))
    }

    /// Starts the next table.
    pub fn next_table(&mut self, heading: &Heading) -> Result<()> {
        self.sink.next_table(heading).map_err(|error| blame(error, &self.path))
    }

    /// Puts the finished file in place, and says what it could not keep as it was.
    pub fn finish(self) -> Result<Vec<String>> {
        let finish = || -> Result<_> {
            let empty = self.empty_rows.filter(|rows| *rows > 0).map(|rows| count(rows, "row"));
            let mut notes = Vec::from_iter(empty.map(|rows| format!("wrote {rows} of only NULLs, which most readers pass over (see --keep-empty-rows of import)")));
            self.sink.finish(&mut notes)?;
            self.unpacked
                .into_iter()
                .try_for_each(|(packing, from)| pack(packing, from, &self.file))?;
            self.file.sync_all()?;
            self.draft.persist(&self.path).map_err(|failure| failure.error)?;
            Ok(notes)
        };
        finish().map_err(|error| blame(error, &self.path))
    }
}

fn sink(
    format: Format,
    output: File,
    path: &Path,
    heading: &Heading,
    options: &WriteOptions,
) -> Result<Box<dyn Sink>> {
    let (extension, stem, columns) =
        (format::extension(path), Format::file_stem(path), heading.columns.clone());
    let is_text = matches!(format, Format::Csv | Format::Tsv);
    for (name, is_given, applies) in [
        ("separator", options.separator.is_some(), is_text),
        ("compression", options.compression.is_some(), format == Format::Parquet),
        ("SAS transport version", options.xpt_version.is_some(), format == Format::Xpt),
        ("choice of encoding", options.encoding.is_some(), format == Format::Xpt),
    ] {
        if is_given && !applies {
            let hint = if name == "compression" {
                "to pack the whole file, end its name in .gz or .zst"
            } else {
                "leave that option out"
            };
            return Err(Error::invalid(format!("{} has no {name}", format.name())).hint(hint));
        }
    }
    Ok(match format {
        Format::Csv | Format::Tsv => {
            let separator =
                options.separator.unwrap_or(if format == Format::Csv { ',' } else { '\t' });
            let mut writer = CsvWriter::new(BufWriter::new(output), separator, columns);
            if options.header != Some(false) {
                writer.write_header()?;
            }
            Box::new(writer)
        }
        Format::Parquet => {
            let properties = parquet::properties(options.compression.as_deref(), None)?;
            Box::new(Encoder::new(
                output,
                &columns,
                Purpose::Export { label: heading.label.as_deref() },
                properties,
            )?)
        }
        Format::Arrow => Box::new(ipc::writer(output, heading)?),
        Format::Xpt => Box::new(XptWriter::new(output, heading, &stem, options)?),
        Format::Json | Format::JsonLines => {
            Box::new(JsonWriter::new(output, columns, format == Format::JsonLines))
        }
        Format::DatasetJson => {
            let name = options.member.clone().or(heading.name.clone()).unwrap_or(stem);
            Box::new(DatasetWriter::new(
                output,
                heading,
                &name,
                ["ndjson", "jsonl", "dsjc"].contains(&extension.as_str()),
            )?)
        }
        Format::Excel if !["xls", "xlsb", "xlsm", "ods"].contains(&extension.as_str()) => {
            Box::new(ExcelWriter::new(output, heading, options)?)
        }
        Format::Excel => {
            return Err(
                Error::unsupported(format!(".{extension} files are only read")).hint("write .xlsx")
            );
        }
        Format::Sas7bdat => {
            return Err(Error::unsupported("SAS7BDAT files are only read")
                .hint("write .xpt, which SAS reads too"));
        }
    })
}

fn pack(packing: Packing, mut from: File, to: &File) -> io::Result<()> {
    from.rewind()?;
    match packing {
        Packing::Gzip => {
            let mut encoder = GzEncoder::new(to, Compression::default());
            io::copy(&mut from, &mut encoder).and_then(|_| encoder.try_finish())
        }
        Packing::Zlib => {
            let mut encoder = ZlibEncoder::new(to, Compression::best());
            io::copy(&mut from, &mut encoder).and_then(|_| encoder.try_finish())
        }
        Packing::Zstd => {
            let mut encoder = zstd::Encoder::new(to, 0)?;
            encoder.include_checksum(true)?;
            io::copy(&mut from, &mut encoder).and_then(|_| encoder.finish()).map(drop)
        }
    }
}

impl Sink for CsvWriter<BufWriter<File>> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        Self::write(self, batch)
    }

    fn finish(self: Box<Self>, _: &mut Vec<String>) -> Result<()> {
        Self::finish(*self)
    }
}

impl Sink for Encoder<File> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        Self::write(self, batch)
    }

    fn finish(mut self: Box<Self>, _: &mut Vec<String>) -> Result<()> {
        Self::finish(&mut self).map(drop)
    }
}

fn blame(error: Error, path: &Path) -> Error {
    error.context(format!("cannot write {}", path.display()))
}
