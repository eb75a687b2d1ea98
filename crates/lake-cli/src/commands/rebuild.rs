use lake_engine::{RebuildOptions, TableName};

use crate::failure::Result;
use crate::global::Global;
use crate::output::{Listing, confirm, tell};

/// Make stale derived tables again from their recipes, in order, as one commit
///
/// A table is derived if CREATE TABLE … AS made it from other tables, and stale if one of those has
/// changed since. It keeps its labels, and the statements that have changed it in place are run again.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only these, and the stale tables that they are made from [default: all]
    #[arg(value_name = "TABLE")]
    tables: Vec<String>,

    /// List the stale tables and why, and change nothing
    #[arg(long)]
    dry_run: bool,

    /// Leave these tables as they are
    #[arg(long, value_name = "TABLES", value_delimiter = ',')]
    skip: Vec<String>,

    /// Give up the changes in place that cannot be run again, in place of refusing
    #[arg(long)]
    discard_changes: bool,

    /// Replay a change in place even if a table that it read, and the recipe does not, has changed
    #[arg(long)]
    replay_changes: bool,
}

pub(crate) async fn run(global: &Global, args: Args) -> Result {
    let names = |names: &[String]| names.iter().map(|name| TableName::from(name.trim())).collect();
    let mut options = RebuildOptions::default();
    (options.tables, options.skip) = (names(&args.tables), names(&args.skip));
    (options.discard_changes, options.replay_changes) = (args.discard_changes, args.replay_changes);
    let nothing = if args.tables.is_empty() && args.skip.is_empty() {
        "No table is stale"
    } else if args.tables.is_empty() {
        "No other table is stale"
    } else {
        "None of those tables is stale"
    };
    if args.dry_run {
        let stale = global.reader().await?.stale_tables(&options).await?;
        let listing = Listing::of(&stale)
            .text("table", |own| Some(own.table.to_string()))
            .text("reason", |own| Some(own.reasons.join("; ")))
            .text("action", |own| Some(own.action()));
        global.print(listing.rows()?).await?;
        stale.is_empty().then_some(nothing).iter().for_each(tell);
        return Ok(());
    }
    let session = global.session().await?;
    let mut retries = session.retries();
    let (rebuilt, commit) = loop {
        let mut transaction = session.begin();
        let rebuilt = transaction.rebuild(&options).await?;
        match transaction.commit().await {
            Err(error) if retries.again_after(&error).await => {}
            commit => break (rebuilt, commit?),
        }
    };
    rebuilt.iter().for_each(tell);
    if rebuilt.is_empty() {
        tell(nothing)
    } else {
        confirm(&commit)
    }
    Ok(())
}
