use futures::{StreamExt, TryStreamExt, stream};
use lake_engine::{At, DiffOptions, Report, Rows};

use crate::failure::{Failure, Result};
use crate::global::Global;
use crate::output::{Marks, tell, tell_notes};

/// Compare two versions of a table, cell by cell
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The table, as NAME or SCHEMA.NAME
    table: String,

    /// The old version, by snapshot id or time
    #[arg(long, value_name = "SNAPSHOT_OR_TIME")]
    from: At,

    /// The new version [default: the latest]
    #[arg(long, value_name = "SNAPSHOT_OR_TIME")]
    to: Option<At>,

    /// The columns that identify a row [default: its row id, or across a replace all its values]
    #[arg(long, value_name = "COLS", value_delimiter = ',', value_parser = super::column_name)]
    by: Vec<String>,

    /// Numbers that are no further apart than this count as equal
    #[arg(long, value_name = "NUMBER", default_value_t = 0.0)]
    tolerance: f64,

    /// Exit with 1 if the versions differ
    #[arg(long)]
    exit_code: bool,
}

pub(crate) async fn run(global: &Global, args: Args) -> Result {
    let mut options = DiffOptions::default();
    (options.by, options.tolerance) = (args.by, args.tolerance);
    let Report { rows, notes, .. } =
        global.reader().await?.diff(&args.table, args.from, args.to, &options).await?;
    let schema = rows.schema();
    let mut batches = rows.try_filter(|batch| std::future::ready(batch.num_rows() > 0)).fuse();
    let first = batches.try_next().await?;
    let differ = first.is_some();
    let rows = Rows::from_stream(schema, stream::iter(first).map(Ok).chain(batches));
    global.print_marked(rows, Marks::Cells).await?;
    match differ {
        true => tell_notes(&notes),
        false => tell("The two versions do not differ"),
    }
    if differ && args.exit_code { Err(Failure::found()) } else { Ok(()) }
}
