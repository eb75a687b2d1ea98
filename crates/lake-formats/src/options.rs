//! The choices that a user can make about a file.

use crate::Format;

/// How to read a file. Whatever is left unset is found from the file itself.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct ReadOptions {
    /// The format, if the extension does not say it.
    pub format: Option<Format>,
    /// The encoding of text, by a name such as `utf-8`, `windows-1252` or `shift_jis`.
    pub encoding: Option<String>,
    /// Which part of a file that has several: a SAS dataset, a sheet, or a key of a JSON object, where `.` is the object itself.
    pub member: Option<String>,
    /// Columns by name, each with a type in SQL. A value that the type cannot hold is an error.
    pub types: Vec<(String, String)>,
    /// Text that is empty, or all blanks, is NULL.
    pub blank_as_null: bool,
    /// The most bytes that a packed file may unpack to.
    pub max_unpacked: Option<u64>,
    /// CSV, sheets and JSON: read every column as text.
    pub all_text: bool,
    /// CSV and sheets: whether the first row holds the names of the columns.
    pub header: Option<bool>,
    /// CSV and sheets: names for the first columns, in place of the header's.
    pub names: Vec<String>,
    /// CSV and sheets: how many lines come before the table.
    pub skip: Option<usize>,
    /// CSV and sheets: how many rows at the end, empty ones aside, are no part of it.
    pub skip_footer: Option<usize>,
    /// CSV and sheets: a row with nothing in it is a row of NULLs.
    pub keep_empty_rows: bool,
    /// CSV and sheets: blanks around a value are no part of it.
    pub trim: bool,
    /// CSV and sheets: texts that stand for NULL in every column.
    pub nulls: Vec<String>,
    /// CSV and sheets: the decimal mark, `.` or `,`.
    pub decimal: Option<char>,
    /// CSV and sheets: how dates are written, such as `%d/%m/%Y`.
    pub date_format: Option<String>,
    /// CSV: the character between fields.
    pub separator: Option<char>,
    /// CSV: the character around fields, or the empty text for none.
    pub quote: Option<String>,
    /// CSV: the character before a quote within quotes, if that is not a second quote.
    pub escape: Option<char>,
    /// CSV: a row with too few fields has NULLs in the rest.
    pub pad_rows: bool,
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
    /// The name of the dataset or the sheet, in place of the table's.
    pub member: Option<String>,
    /// SAS transport: 5, the default, or 8.
    pub xpt_version: Option<u8>,
    /// SAS transport: the encoding of text. The default is that which the columns came in, or else UTF-8.
    pub encoding: Option<String>,
}
