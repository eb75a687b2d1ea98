//! The options of the commands that read users' files.

use lake_engine::{Format, ReadOptions};

#[derive(clap::Args)]
#[command(next_help_heading = "Reading files (each is found from the file if it is left out)")]
pub(super) struct Reading {
    /// csv, tsv, xlsx, json, jsonl, dataset-json, xpt, sas7bdat, parquet or arrow
    #[arg(long, value_name = "FORMAT", value_parser = file_format)]
    file_format: Option<Format>,

    /// The encoding of the text, such as windows-1252
    #[arg(long)]
    encoding: Option<String>,

    /// Which sheet, SAS dataset or JSON key to read, in a file that has several
    #[arg(long, visible_alias = "sheet", value_name = "NAME")]
    member: Option<String>,

    /// The types of some columns, as in 'SITE=VARCHAR,DOSE=DECIMAL(6,2)'
    #[arg(long, value_name = "COL=TYPE", value_parser = types)]
    types: Vec<Types>,

    /// Read text that is empty or all blanks as NULL
    #[arg(long)]
    blank_as_null: bool,

    /// The most that a packed file may unpack to, such as 50GB
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_unpacked: Option<u64>,

    /// CSV, sheets, JSON: read every column as text
    #[arg(long)]
    all_text: bool,

    /// CSV, sheets: whether the first row holds the names of the columns
    #[arg(long, value_name = "BOOL")]
    header: Option<bool>,

    /// CSV, sheets: names for the first columns
    #[arg(long, value_name = "COLS", value_delimiter = ',', value_parser = super::column_name)]
    names: Vec<String>,

    /// CSV, sheets: how many lines come before the table
    #[arg(long, value_name = "LINES")]
    skip: Option<usize>,

    /// CSV, sheets: how many rows at the end are no part of it
    #[arg(long, value_name = "ROWS")]
    skip_footer: Option<usize>,

    /// CSV, sheets: load an empty row as a row of NULLs
    #[arg(long)]
    keep_empty_rows: bool,

    /// CSV, sheets: remove the blanks around values
    #[arg(long)]
    trim: bool,

    /// CSV, sheets: a text that stands for NULL in every column; may be repeated
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    null: Vec<String>,

    /// CSV, sheets: the decimal mark, . or ,
    #[arg(long, value_name = "CHAR")]
    decimal: Option<char>,

    /// CSV, sheets: how dates are written, such as %d/%m/%Y
    #[arg(long, value_name = "FORMAT")]
    date_format: Option<String>,

    /// CSV: the character between fields, or `tab`
    #[arg(long, value_name = "CHAR", value_parser = separator)]
    separator: Option<char>,

    /// CSV: the character around fields, or '' for none
    #[arg(long, value_name = "CHAR")]
    quote: Option<String>,

    /// CSV: the character before a quote within quotes
    #[arg(long, value_name = "CHAR")]
    escape: Option<char>,

    /// CSV: fill up a row that has too few fields with NULLs
    #[arg(long)]
    pad_rows: bool,
}

fn size(text: &str) -> Result<u64, String> {
    lake_engine::text::parse_size(text).map_err(|error| error.to_string())
}

type Types = Vec<(String, String)>;

/// A comma within a type's brackets does not end it.
fn types(text: &str) -> Result<Types, &'static str> {
    let mut depth = 0;
    let is_end = |c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        c == ',' && depth == 0
    };
    let pair = |text: &str| {
        let (name, type_name) = text.rsplit_once('=').ok_or("write each as COLUMN=TYPE")?;
        Ok((super::column_name(name)?, type_name.trim().to_owned()))
    };
    text.split(is_end).map(pair).collect()
}

pub(super) fn file_format(text: &str) -> Result<Format, &'static str> {
    Format::from_name(text).ok_or(
        "it must be csv, tsv, xlsx, json, jsonl, dataset-json, xpt, sas7bdat, parquet or arrow",
    )
}

pub(super) fn separator(text: &str) -> Result<char, &'static str> {
    if ["tab", "\\t"].contains(&text) {
        Ok('\t')
    } else {
        text.parse().map_err(|_| "it must be one character, or `tab`")
    }
}

impl Reading {
    pub(super) fn options(&self) -> ReadOptions {
        let mut options = ReadOptions::default();
        (options.format, options.max_unpacked) = (self.file_format, self.max_unpacked);
        (options.encoding, options.member) = (self.encoding.clone(), self.member.clone());
        (options.types, options.names) = (self.types.concat(), self.names.clone());
        (options.blank_as_null, options.all_text) = (self.blank_as_null, self.all_text);
        (options.header, options.skip, options.skip_footer) =
            (self.header, self.skip, self.skip_footer);
        (options.keep_empty_rows, options.pad_rows) = (self.keep_empty_rows, self.pad_rows);
        (options.trim, options.nulls) = (self.trim, self.null.clone());
        (options.decimal, options.date_format) = (self.decimal, self.date_format.clone());
        (options.separator, options.quote, options.escape) =
            (self.separator, self.quote.clone(), self.escape);
        options
    }
}
