use std::path::PathBuf;

use lake_engine::{BackupOptions, text};

use crate::failure::Result;
use crate::global::Global;
use crate::output::{count, tell};

/// Copy the lake, with all its history, to a place where it opens on its own
///
/// Others can go on writing. A second run to the same place copies only the files that are new.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A folder, a URL such as s3://…, postgres://… or mysql://…; new, or that of an earlier backup
    dest: PathBuf,

    /// Where the copy keeps its data; needed for a catalog on a server [default: data/ in DEST]
    #[arg(long, value_name = "PATH_OR_URL")]
    dest_data_path: Option<String>,

    /// Delete the files of earlier backups there that this one does not need
    #[arg(long)]
    prune: bool,
}

pub(crate) async fn run(global: &Global, args: Args) -> Result {
    let (lake, mut options) =
        (global.whole_lake("a backup has every snapshot").await?, BackupOptions::default());
    (options.data_path, options.prune) = (args.dest_data_path, args.prune);
    let backup = lake.backup_with(&args.dest, &options).await?;
    tell(format_args!(
        "Backed up to {}, as of snapshot {}: copied {} ({}), of {} in all",
        text::shown(&args.dest),
        backup.snapshot_id,
        count(backup.files_copied, "file"),
        count(backup.bytes_copied, "byte"),
        backup.files
    ));
    if options.prune {
        tell(format_args!(
            "Deleted {} that the copy no longer needs",
            count(backup.files_deleted, "file")
        ));
    }
    if options.data_path.is_none() && lake.latest().info().await?.encrypted {
        tell(
            "note: the copy's catalog has the keys of its files, so whoever can read it can read them",
        );
    }
    Ok(())
}
