use lake_engine::At;

use crate::failure::Result;
use crate::global::Global;
use crate::output::{confirm, count, counts, tell};

/// Bring back an earlier version of a table, or a dropped one, as a new commit
///
/// The table keeps its labels, layout, options and history.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The table, as NAME or SCHEMA.NAME
    table: String,

    /// The version to bring back, by snapshot id or time
    #[arg(long, value_name = "SNAPSHOT_OR_TIME")]
    to: At,
}

pub(crate) async fn run(global: &Global, args: Args) -> Result {
    let session = global.session().await?;
    let mut retries = session.retries();
    let (restored, commit) = loop {
        let mut transaction = session.begin();
        let restored = transaction.restore(&args.table, args.to).await?;
        match transaction.commit().await {
            Err(error) if retries.again_after(&error).await => {}
            commit => break (restored, commit?),
        }
    };
    let how = match restored.is_replaced {
        true => format!("made anew with {}", count(restored.counts.inserted, "row")),
        false => counts(restored.counts).to_lowercase(),
    };
    tell(format_args!("Restored {} to snapshot {}: {how}", args.table, restored.snapshot));
    confirm(&commit);
    Ok(())
}
