use crate::failure::Result;
use crate::global::Global;
use crate::output::Listing;

/// Print the content hash of a table or a view
///
/// It is a SHA-256 of the columns' names and types, and of the values. The order of the rows, and
/// how they are stored, do not count.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The table, as NAME or SCHEMA.NAME
    table: String,

    /// Read the rows, even if the catalog has kept the hash of this version
    #[arg(long)]
    recompute: bool,
}

pub(crate) async fn run(global: &Global, Args { table, recompute }: Args) -> Result {
    let hash = match global.open_set().await? {
        Some(set) => set.hash(table).await?,
        None if recompute => global.reader().await?.recompute_hash(table).await?,
        None => global.reader().await?.hash(table).await?,
    };
    global.print(Listing::of(&[hash]).text("hash", |own| Some(&own.hash)).rows()?).await
}
