use std::path::{Path, PathBuf};

use crate::failure::Result;
use crate::global::Global;
use crate::output::tell;

/// Create a lake
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A folder, or a catalog file that ends in .sqlite or .db [default: --lake, or the current folder]
    location: Option<PathBuf>,
}

pub(crate) async fn run(global: &Global, args: Args) -> Result {
    let location = args.location.or_else(|| global.location()).unwrap_or_else(|| ".".into());
    let was_there = global.data_path.as_ref().is_some_and(|path| Path::new(path).exists());
    let info = global.create(&location, None).await?.latest().info().await?;
    tell(format_args!(
        "Created a lake with the catalog {} and its data in {}",
        info.catalog, info.data_path
    ));
    if was_there {
        tell(
            "note: that data folder was there already; two lakes must not share one, or DuckDB's maintenance of either deletes the other's files",
        );
    }
    Ok(())
}
