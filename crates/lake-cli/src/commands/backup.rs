use std::path::PathBuf;

use crate::failure::Result;
use crate::global::Global;
use crate::output::{count, tell};

/// Copy the lake, with all its history, to a folder where it opens on its own
///
/// Others can go on writing. A second run to the same folder copies only the files that are new.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A new folder, or that of an earlier backup
    dest: PathBuf,
}

pub(crate) async fn run(global: &Global, args: Args) -> Result {
    let backup = global.whole_lake("a backup has every snapshot").await?.backup(&args.dest).await?;
    tell(format_args!(
        "Backed up to {}, as of snapshot {}: copied {} ({}), of {} in all",
        args.dest.display(),
        backup.snapshot_id,
        count(backup.files_copied, "file"),
        count(backup.bytes_copied, "byte"),
        backup.files
    ));
    Ok(())
}
