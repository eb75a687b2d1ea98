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
    global.print(rows(&table)?).await
}

fn rows(table: &TableInfo) -> Result<RecordBatch> {
    Listing::of(&table.columns)
        .text("column", |column| Some(&column.name))
        .text("type", |column| Some(&column.type_name))
        .text("label", |column| column.label.as_ref())
        .flag("nullable", |column| column.nullable)
        .text("default", |column| column.default.as_ref())
        .rows()
}
