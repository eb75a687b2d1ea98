use lake_engine::Cutoff;

use super::maintaining::{maintenance, report};
use crate::failure::Result;
use crate::global::Global;
use crate::output::Listing;

/// Delete the files that no snapshot needs
///
/// Those are the files that expiry and compaction have released, and orphans, which a writer left
/// when it was killed. A file that this lake did not write is never deleted.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Those unneeded for this long, such as "7 days", or since this time [default: the option delete_older_than]
    #[arg(long, value_name = "AGE_OR_TIME")]
    older_than: Option<Cutoff>,

    /// All of them, even if a running query still reads one
    #[arg(long, conflicts_with = "older_than")]
    all: bool,

    /// Only the released files
    #[arg(long)]
    released: bool,

    /// Only the orphans
    #[arg(long, conflicts_with = "released")]
    orphans: bool,

    /// No other lake uses the data path, and no other program is writing: also delete DuckLake's files that lack this lake's id
    #[arg(long)]
    sole_owner: bool,

    /// Print the files that would go, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub(crate) async fn run(global: &Global, args: Args) -> Result {
    let maintenance = maintenance(global, args.dry_run).await?.sole_owner(args.sole_owner);
    let (cutoff, mut files) = (args.older_than.or(args.all.then_some(Cutoff::ALL)), Vec::new());
    if !args.orphans {
        let deleted = maintenance.delete_released_files(cutoff).await?;
        report(&deleted, args.dry_run, "delete among the released files");
        files.extend(deleted.done.into_iter().map(|path| (path, "released")));
    }
    if !args.released {
        let deleted = maintenance.delete_orphans(cutoff).await?;
        report(&deleted, args.dry_run, "delete as an orphan");
        files.extend(deleted.done.into_iter().map(|path| (path, "orphan")));
    }
    let listing =
        Listing::of(&files).text("path", |file| Some(&file.0)).text("kind", |file| Some(file.1));
    global.print(listing.rows()?).await
}
