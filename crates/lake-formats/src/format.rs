//! The kinds of file, and how to tell them by their names and their first bytes.

use std::path::Path;

use lake_spec::{Error, Result};

const SAS7BDAT_MARK: &[u8] =
    b"\xc2\xea\x81\x60\xb3\x14\x11\xcf\xbd\x92\x08\x00\x09\xc7\x31\x8c\x18\x1f\x10\x11";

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
    /// A SAS data set. It is only read.
    Sas7bdat,
    /// A workbook. `.xlsx` is written, and `.xlsm`, `.xlsb`, `.xls` and `.ods` are read too.
    Excel,
    /// An array of objects. In reading, it stands for the next two as well.
    Json,
    /// An object on each line.
    JsonLines,
    /// CDISC Dataset-JSON 1.1.
    DatasetJson,
    /// Arrow IPC, as a file or as a stream.
    Arrow,
}

/// How a whole file is packed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Packing {
    Gzip,
    Zstd,
    Zlib,
}

impl Format {
    /// The format of that name or extension, in any case.
    pub fn from_name(name: &str) -> Option<Self> {
        Some(match name.to_ascii_lowercase().as_str() {
            "csv" | "txt" => Self::Csv,
            "tsv" | "tab" => Self::Tsv,
            "parquet" | "pq" => Self::Parquet,
            "xpt" | "xport" => Self::Xpt,
            "sas7bdat" => Self::Sas7bdat,
            "xlsx" | "xlsm" | "xlsb" | "xls" | "ods" | "excel" => Self::Excel,
            "json" => Self::Json,
            "jsonl" | "ndjson" => Self::JsonLines,
            "dataset-json" | "dataset_json" | "dsjc" => Self::DatasetJson,
            "arrow" | "arrows" | "feather" | "ipc" => Self::Arrow,
            _ => return None,
        })
    }

    /// The format that a file's extension names, with any `.gz` or `.zst` after it set aside.
    pub fn from_path(path: &Path) -> Option<Self> {
        Self::from_name(&extension(path))
    }

    /// A file's name without its folder and extensions: `lb` for `sdtm/lb.xpt.gz`.
    pub fn file_stem(path: &Path) -> String {
        unpacked(path).file_stem().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Csv | Self::Tsv => "delimited text",
            Self::Parquet => "Parquet",
            Self::Xpt => "SAS transport",
            Self::Sas7bdat => "SAS7BDAT",
            Self::Excel => "a workbook",
            Self::Json | Self::JsonLines | Self::DatasetJson => "JSON",
            Self::Arrow => "Arrow IPC",
        }
    }

    pub(crate) fn for_writing(given: Option<Self>, path: &Path) -> Result<Self> {
        given.or_else(|| Self::from_path(path)).ok_or_else(unknown)
    }

    /// What the first bytes prove comes before what the name says.
    pub(crate) fn for_reading(
        given: Option<Self>,
        path: &Path,
        start: &[u8],
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        let (named, extension) = (Self::from_path(path), extension(path));
        // Text in UTF-16 has a zero beside each of these characters.
        let text: Vec<_> = start
            .iter()
            .filter(|byte| (1..0x80).contains(*byte) && !byte.is_ascii_whitespace())
            .map(u8::to_ascii_lowercase)
            .collect();
        if [&b"<!doctypehtml"[..], b"<html", b"<?xml", b"<table"]
            .iter()
            .any(|mark| text.starts_with(mark))
            && given.is_none()
        {
            return Err(Error::invalid("it is HTML or XML, and no table").hint("if it is a download, check its address; if a spreadsheet opens it, save it as .xlsx"));
        }
        let of_text =
            if matches!(text.first(), Some(b'{' | b'[')) { Self::Json } else { Self::Csv };
        let found = match (given, named, Self::proved_by(start)) {
            (Some(given), ..) => return Ok(given),
            (_, None, _) if extension == "zip" => {
                return Err(Error::unsupported("it is a zip archive")
                    .hint("unpack it, and name the files in it"));
            }
            (_, None, Some(Self::Excel)) if !extension.is_empty() => return Err(unknown()),
            (_, _, Some(proved)) => proved,
            // Programs give that name to text, so that a spreadsheet opens it.
            (_, Some(Self::Excel), None) if extension == "xls" => of_text,
            (_, Some(named), None) => named,
            (_, None, None) if extension.is_empty() => of_text,
            (_, None, None) => return Err(unknown()),
        };
        if named.is_some_and(|named| named != found) {
            notes.push(format!("it is {}, despite its name, and was read so", found.name()));
        }
        Ok(found)
    }

    fn proved_by(start: &[u8]) -> Option<Self> {
        let starts = |marks: &[&[u8]]| marks.iter().any(|mark| start.starts_with(mark));
        Some(match start {
            [b'P', b'A', b'R', b'1', 0x15 | 0x19, ..] => Self::Parquet,
            _ if starts(&[b"ARROW1\0\0", b"\xff\xff\xff\xff"]) => Self::Arrow,
            _ if starts(&[b"HEADER RECORD*******LIB", b"**COMPRESSED**"]) => Self::Xpt,
            _ if starts(&[b"PK\x03\x04", b"\xd0\xcf\x11\xe0"]) => Self::Excel,
            _ if is_sas7bdat(start) => Self::Sas7bdat,
            _ => return None,
        })
    }
}

pub(crate) fn is_sas7bdat(start: &[u8]) -> bool {
    start.get(12..).is_some_and(|rest| rest.starts_with(SAS7BDAT_MARK))
}

fn unknown() -> Error {
    Error::unsupported("its extension names no known format").hint(
        "name one with --file-format: csv, tsv, json, jsonl, dataset-json, xlsx, parquet, arrow, xpt or sas7bdat",
    )
}

impl Packing {
    pub(crate) fn named_by(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "gz" => Some(Self::Gzip),
            "zst" | "zstd" => Some(Self::Zstd),
            _ => None,
        }
    }

    /// Text can start as zlib does, so that takes the name of compressed Dataset-JSON.
    pub(crate) fn proved_by(start: &[u8], path: &Path) -> Option<Self> {
        match start {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            [0x78, ..] if extension(path) == "dsjc" => Some(Self::Zlib),
            _ => None,
        }
    }
}

fn unpacked(path: &Path) -> &Path {
    path.file_stem().filter(|_| Packing::named_by(path).is_some()).map_or(path, Path::new)
}

/// In lower case, and with that of any packing set aside.
pub(crate) fn extension(path: &Path) -> String {
    unpacked(path).extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}
