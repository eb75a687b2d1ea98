use super::maintaining::{maintenance, report};
use crate::failure::Result;
use crate::global::Global;
use crate::output::Listing;

/// Do all maintenance: flush and compact, and expire and clean up as the lake's options say
///
/// No snapshot expires unless the option expire_older_than is set, and no file is deleted unless
/// delete_older_than is.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Print what each step would do to the lake as it is now, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub(crate) async fn run(global: &Global, args: Args) -> Result {
    let steps = maintenance(global, args.dry_run).await?.checkpoint().await?;
    report(&steps, args.dry_run, "do");
    let listing = Listing::of(&steps.done)
        .text("step", |step| Some(step.name))
        .number("count", |step| Some(step.count));
    global.print(listing.rows()?).await
}
