use lake_engine::Cutoff;

use super::maintaining::{maintenance, report};
use crate::failure::Result;
use crate::global::Global;

/// Remove old snapshots for good, and with them the way back to their data
///
/// The latest never expires. Files that only the expired ones needed stay on disk until
/// `lake cleanup`.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Those of this age, such as "30 days", or from before this time [default: the option expire_older_than]
    #[arg(long, value_name = "AGE_OR_TIME")]
    older_than: Option<Cutoff>,

    /// Those with these ids
    #[arg(long, value_name = "IDS", value_delimiter = ',', conflicts_with = "older_than")]
    versions: Vec<i64>,

    /// Print the snapshots that would go, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub(crate) async fn run(global: &Global, args: Args) -> Result {
    let maintenance = maintenance(global, args.dry_run).await?;
    let expired = match args.versions.as_slice() {
        [] => maintenance.expire(args.older_than).await?,
        ids => maintenance.expire_snapshots(ids).await?,
    };
    report(&expired, args.dry_run, "expire");
    global.print(super::log::of_snapshots(expired.done)?).await
}
