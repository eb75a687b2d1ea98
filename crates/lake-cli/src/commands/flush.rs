use super::maintaining::{Tables, of_tables, report};
use crate::failure::Result;
use crate::global::Global;

/// Move the rows and deletes that are kept in the catalog to Parquet files
///
/// Every snapshot keeps its rows, row ids and change feed.
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    tables: Tables,
}

pub(crate) async fn run(global: &Global, Args { tables }: Args) -> Result {
    let flushed = tables.maintenance(global).await?.flush().await?;
    report(&flushed, tables.dry_run, "flush");
    let listing =
        of_tables(&flushed.done, |table| table).number("rows_flushed", |table| Some(table.rows));
    global.print(listing.rows()?).await
}
