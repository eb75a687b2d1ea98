use std::path::PathBuf;

use lake_engine::{WriteOptions, text};

use crate::failure::Result;
use crate::global::Global;
use crate::output::{count, tell};

/// Write a table to a file
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The table, as NAME or SCHEMA.NAME
    table: String,

    /// A .csv, .tsv or .parquet file, local or in an object store; Parquet keeps the labels
    file: PathBuf,
}

pub(crate) async fn run(global: &Global, args: Args) -> Result {
    let options = WriteOptions::default();
    let rows = match global.open_set().await? {
        Some(set) => set.export_table(&args.table, &args.file, &options).await?,
        None => global.reader().await?.export(&args.table, &args.file, &options).await?,
    };
    tell(format_args!("Wrote {} to {}", count(rows, "row"), text::shown(&args.file)));
    Ok(())
}
