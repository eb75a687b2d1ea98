use std::path::PathBuf;

use lake_engine::{Format, TableName, WriteOptions, text};

use super::reading::{file_format, separator};
use crate::failure::Result;
use crate::global::Global;
use crate::output::{count, tell, tell_notes};

/// Write a table to a file, or several to a workbook
///
/// The extension names the format: .csv, .tsv, .xlsx, .json, .jsonl, .xpt, .parquet or .arrow, with .gz
/// or .zst after it to pack the file. Labels travel where the format holds them.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The tables, as NAME or SCHEMA.NAME
    #[arg(required = true, value_name = "TABLE")]
    tables: Vec<String>,

    /// The file, local or in an object store
    file: PathBuf,

    /// The format, if the extension does not say it; dataset-json is CDISC's
    #[arg(long, value_name = "FORMAT", value_parser = file_format)]
    file_format: Option<Format>,

    /// The name of the sheet or the dataset [default: the table's]
    #[arg(long, visible_alias = "sheet", value_name = "NAME")]
    member: Option<String>,

    /// CSV: the character between fields, or `tab`
    #[arg(long, value_name = "CHAR", value_parser = separator)]
    separator: Option<char>,

    /// CSV: whether to start with the names of the columns [default: true]
    #[arg(long, value_name = "BOOL")]
    header: Option<bool>,

    /// Parquet: snappy, zstd, gzip, lz4, brotli or uncompressed [default: snappy]
    #[arg(long)]
    compression: Option<String>,

    /// SAS transport: 5, or 8 for long names, labels and values [default: 5]
    #[arg(long, value_name = "VERSION")]
    xpt_version: Option<u8>,

    /// SAS transport: the encoding of text [default: that which it came in, or UTF-8]
    #[arg(long)]
    encoding: Option<String>,
}

pub(crate) async fn run(global: &Global, args: Args) -> Result {
    let mut options = WriteOptions::default();
    (options.format, options.member) = (args.file_format, args.member);
    (options.separator, options.header) = (args.separator, args.header);
    (options.compression, options.encoding) = (args.compression, args.encoding);
    options.xpt_version = args.xpt_version;
    let tables: Vec<_> = args.tables.iter().map(TableName::from).collect();
    let exported = match global.open_set().await? {
        Some(set) => set.export_tables(&tables, &args.file, &options).await?,
        None => global.reader().await?.export_tables(&tables, &args.file, &options).await?,
    };
    tell_notes(&exported.notes);
    let of = if tables.len() > 1 {
        format!(" of {}", count(tables.len(), "table"))
    } else {
        String::new()
    };
    tell(format_args!("Wrote {}{of} to {}", count(exported.rows, "row"), text::shown(&args.file)));
    Ok(())
}
