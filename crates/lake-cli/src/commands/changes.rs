use lake_engine::At;

use crate::failure::Result;
use crate::global::Global;
use crate::output::tell_notes;

/// Show the rows that each commit inserted, updated and deleted in a table
///
/// An update is two rows with one rowid: update_preimage, and then update_postimage.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The table, as NAME or SCHEMA.NAME
    table: String,

    /// The first snapshot, by id or time [default: the table's first]
    #[arg(long, value_name = "SNAPSHOT_OR_TIME")]
    from: Option<At>,

    /// The last snapshot, by id or time [default: the latest]
    #[arg(long, value_name = "SNAPSHOT_OR_TIME")]
    to: Option<At>,
}

pub(crate) async fn run(global: &Global, args: Args) -> Result {
    let feed = global.reader().await?.changes(&args.table, args.from, args.to).await?;
    global.print(feed.rows).await?;
    tell_notes(&feed.notes);
    Ok(())
}
