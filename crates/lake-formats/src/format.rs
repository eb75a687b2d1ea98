//! File formats, and the choices that a user can make about them.

use std::path::Path;

use lake_spec::{Error, Result};

/// A kind of file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Delimited text with a header.
    Csv,
    /// The same, separated by tabs.
    Tsv,
    /// Apache Parquet.
    Parquet,
    /// SAS transport, version 5 or 8.
    Xpt,
}

impl Format {
    /// The format of that name or extension, in any case.
    pub fn from_name(name: &str) -> Option<Self> {
        Some(match name.to_ascii_lowercase().as_str() {
            "csv" | "txt" => Self::Csv,
            "tsv" | "tab" => Self::Tsv,
            "parquet" | "pq" => Self::Parquet,
            "xpt" | "xport" => Self::Xpt,
            _ => return None,
        })
    }

    /// The format that a file's extension names, with any `.gz` after it set aside.
    pub fn from_path(path: &Path) -> Option<Self> {
        Self::from_name(without_gz(path).extension()?.to_str()?)
    }

    /// A file's name without its folder and extensions: `lb` for `sdtm/lb.xpt.gz`.
    pub fn file_stem(path: &Path) -> String {
        without_gz(path).file_stem().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub(crate) fn choose(given: Option<Self>, path: &Path) -> Result<Self> {
        given.or_else(|| Self::from_path(path)).ok_or_else(|| {
            Error::unsupported("its extension names no known format")
                .hint("the known ones are .csv, .tsv, .parquet and, for reading, .xpt")
        })
    }
}

pub(crate) fn is_gz(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"))
}

fn without_gz(path: &Path) -> &Path {
    path.file_stem().filter(|_| is_gz(path)).map_or(path, Path::new)
}

/// How to read a file. Whatever is left unset is found from the file itself.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct ReadOptions {
    /// The format, if the extension does not say it.
    pub format: Option<Format>,
    /// The encoding of text, by a name such as `utf-8`, `windows-1252` or `shift_jis`.
    pub encoding: Option<String>,
    /// CSV: the character between fields.
    pub separator: Option<char>,
    /// CSV: whether the first row holds the names of the columns.
    pub header: Option<bool>,
    /// CSV: how many lines come before the table.
    pub skip: Option<usize>,
    /// CSV: read every column as text.
    pub all_text: bool,
    /// SAS transport: which dataset to read from a file that has several.
    pub member: Option<String>,
}

/// How to write a file.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct WriteOptions {
    /// The format, if the extension does not say it.
    pub format: Option<Format>,
    /// CSV: the character between fields.
    pub separator: Option<char>,
    /// CSV: whether to start with the names of the columns. The default is to.
    pub header: Option<bool>,
    /// Parquet: `snappy`, the default, or `zstd`, `gzip`, `lz4`, `brotli` or `uncompressed`.
    pub compression: Option<String>,
}
