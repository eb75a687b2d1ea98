use lake_engine::{Amendment, At};

use crate::failure::Result;
use crate::global::Global;
use crate::output::confirm;

/// Fill in the author or the message of an earlier snapshot
///
/// The amendment is itself recorded, under --author and with -m as its reason. `lake log --all`
/// shows it.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("fields").required(true).multiple(true))]
pub(crate) struct Args {
    /// The snapshot, by id or time [default: the latest]
    snapshot: Option<At>,

    /// Who made that snapshot
    #[arg(long, value_name = "NAME", group = "fields")]
    set_author: Option<String>,

    /// Why it was made
    #[arg(long, value_name = "TEXT", group = "fields")]
    set_message: Option<String>,

    /// Any further text for it
    #[arg(long, value_name = "TEXT", group = "fields")]
    set_extra_info: Option<String>,

    /// Replace text that is there already; the old text stays on record
    #[arg(long)]
    overwrite: bool,
}

pub(crate) async fn run(global: &Global, args: Args) -> Result {
    let snapshot = match args.snapshot {
        Some(snapshot) => snapshot,
        None => global.reader().await?.info().await?.snapshot_id.into(),
    };
    let mut amendment = Amendment::default();
    (amendment.author, amendment.message) = (args.set_author, args.set_message);
    (amendment.extra_info, amendment.overwrite) = (args.set_extra_info, args.overwrite);
    let mut transaction = global.session().await?.begin();
    transaction.amend(snapshot, amendment).await?;
    confirm(&transaction.commit().await?);
    Ok(())
}
