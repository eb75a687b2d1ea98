use std::path::PathBuf;

use crate::failure::Result;
use crate::global::Global;
use crate::output::{Destination, count, tell, tell_notes};
use crate::plot::size;
use crate::view::{self, FileOptions, Viewer};

/// See the history, changed cells, storage and lineage in a browser
///
/// It serves a read-only page to this machine until Ctrl-C. With -o it writes one HTML file that works
/// offline, and can be mailed or archived.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Write this HTML file, and serve nothing
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Leave out all cell values, and the literals in SQL
    #[arg(long)]
    no_rows: bool,

    /// With -o: the most changed rows of one table in one commit [default: 10000, or fewer to keep the file small]
    #[arg(long, value_name = "ROWS", requires = "output", conflicts_with = "no_rows")]
    max_rows: Option<usize>,

    /// With -o: do not verify the lake, which reads every file
    #[arg(long, requires = "output")]
    no_verify: bool,

    /// The port to serve on [default: a free one]
    #[arg(long, conflicts_with = "output")]
    port: Option<u16>,

    /// Print the address, and open no browser
    #[arg(long, conflicts_with = "output")]
    no_open: bool,
}

impl Args {
    pub(super) fn serves(&self) -> bool {
        self.output.is_none()
    }
}

pub(crate) async fn run(global: &Global, args: Args) -> Result {
    let (lake, at) = global.open_to_look().await?;
    let viewer = Viewer { lake, at, shows_values: !args.no_rows };
    let Some(path) = args.output else {
        return view::serve(viewer, args.port.unwrap_or(0), !args.no_open).await;
    };
    let destination = Destination::for_format(&viewer.lake, &path, "html")?;
    let file =
        view::file(viewer, FileOptions { max_rows: args.max_rows, verifies: !args.no_verify })
            .await?;
    destination.write(&file.html)?;
    let rows = if args.no_rows { "no cell values".into() } else { count(file.rows, "changed row") };
    tell(format_args!(
        "Wrote {} ({}): {} and {rows}",
        path.display(),
        size(file.html.len() as f64),
        count(file.snapshots, "snapshot")
    ));
    tell_notes(&file.notes);
    Ok(())
}
