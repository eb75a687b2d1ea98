use lake_engine::TableInfo;
use lake_engine::arrow::array::RecordBatch;

use crate::failure::Result;
use crate::global::Global;
use crate::output::{Listing, tell};

/// List a table's columns, with their types and labels
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The table, as NAME or SCHEMA.NAME
    table: String,

    /// Add the formats and lengths that SAS or Dataset-JSON files declared
    #[arg(long)]
    formats: bool,
}

pub(crate) async fn run(global: &Global, args: Args) -> Result {
    let table = global.reader().await?.describe(&args.table).await?;
    if let Some(label) = &table.label {
        tell(format_args!("{}: {label}", table.name));
    }
    for (clause, keys) in [("Partitioned", &table.partitioned_by), ("Sorted", &table.sorted_by)] {
        if !keys.is_empty() {
            tell(format_args!("{clause} by {}", keys.join(", ")));
        }
    }
    global.print(rows(&table, args.formats)?).await
}

fn rows(table: &TableInfo, with_formats: bool) -> Result<RecordBatch> {
    let listing = Listing::of(&table.columns)
        .text("column", |column| Some(&column.name))
        .text("type", |column| Some(&column.type_name))
        .text("label", |column| column.label.as_ref())
        .flag("nullable", |column| column.nullable)
        .text("default", |column| column.default.as_ref());
    if !with_formats {
        return listing.rows();
    }
    listing
        .text("format", |column| column.format.as_ref())
        .text("informat", |column| column.informat.as_ref())
        .number("length", |column| column.length)
        .rows()
}
