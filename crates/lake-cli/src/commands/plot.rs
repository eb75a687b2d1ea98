use std::num::NonZeroUsize;
use std::path::PathBuf;

use lake_engine::TableName;

use crate::failure::Result;
use crate::global::Global;
use crate::output::{self, Destination, tell};
use crate::plot;

/// Draw the history, the changed rows or the storage as SVG, for a report
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Which plot
    #[arg(value_enum)]
    plot: Plot,

    /// Only this table, as NAME or SCHEMA.NAME [default: the whole lake]
    table: Option<String>,

    /// The SVG file [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// How many of the latest commits to draw, or of the largest tables
    #[arg(long, value_name = "N", default_value = "50")]
    limit: NonZeroUsize,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Plot {
    /// Who committed what and when: one table's timeline, or a lane for each
    History,
    /// A bar for each commit: rows inserted and updated upward, and deleted downward
    Changes,
    /// The size of each table's data and delete files
    Files,
}

pub(crate) async fn run(global: &Global, args: Args) -> Result {
    let (lake, at) = global.open_to_look().await?;
    let destination =
        args.output.as_ref().map(|path| Destination::for_format(&lake, path, "svg")).transpose()?;
    let reader = lake.at(at.unwrap_or(lake.latest().info().await?.snapshot_id));
    let (table, limit) = (args.table.map(TableName::from), args.limit.get());
    let svg = match args.plot {
        Plot::History => plot::history(&reader, table, limit).await?,
        Plot::Changes => plot::volume(&reader, table, limit).await?,
        Plot::Files => plot::storage(&reader, table, limit).await?,
    };
    let Some((destination, path)) = destination.zip(args.output) else {
        return output::write(&svg).map(drop);
    };
    destination.write(&svg)?;
    tell(format_args!("Wrote {}", path.display()));
    Ok(())
}
