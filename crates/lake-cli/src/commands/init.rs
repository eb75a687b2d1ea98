use std::path::{Path, PathBuf};

use crate::failure::Result;
use crate::global::Global;
use crate::output::tell;

/// Create a lake
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A folder, a catalog file that ends in .sqlite or .db, postgres://… or mysql://… [default: --lake, or the current folder]
    location: Option<PathBuf>,

    /// Encrypt each data file, with a key of its own that the catalog keeps
    #[arg(long)]
    encrypted: bool,
}

pub(crate) async fn run(global: &Global, args: Args) -> Result {
    let location = args.location.or_else(|| global.location()).unwrap_or_else(|| ".".into());
    let was_there = global.data_path.as_ref().is_some_and(|path| Path::new(path).exists());
    let info = global
        .create(&location, |options| options.encrypted(args.encrypted))
        .await?
        .latest()
        .info()
        .await?;
    tell(format_args!(
        "Created {} lake with the catalog {} and its data in {}",
        if info.encrypted { "an encrypted" } else { "a" },
        info.catalog,
        info.data_path
    ));
    if was_there {
        tell(
            "note: that data folder was there already; two lakes must not share one, or DuckDB's maintenance of either deletes the other's files",
        );
    }
    Ok(())
}
