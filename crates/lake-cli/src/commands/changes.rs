use lake_engine::{At, CellOptions};

use crate::failure::Result;
use crate::global::Global;
use crate::output::{Marks, tell_notes};

/// Show the rows that each commit inserted, updated and deleted in a table
///
/// An update is two rows with one rowid: update_preimage, and then update_postimage.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The table, as NAME or SCHEMA.NAME
    table: String,

    /// The first snapshot, by id or time [default: the table's first]
    #[arg(long, value_name = "SNAPSHOT_OR_TIME")]
    from: Option<At>,

    /// The last snapshot, by id or time [default: the latest]
    #[arg(long, value_name = "SNAPSHOT_OR_TIME")]
    to: Option<At>,

    /// One row for each changed cell, with time, author, message, key, column, old and new value
    #[arg(long)]
    cells: bool,

    /// With --cells: the columns to show as a row's key [default: the first]
    #[arg(long, value_name = "COLS", requires = "cells", value_delimiter = ',', value_parser = super::column_name)]
    by: Vec<String>,

    /// With --cells: only those that meet this SQL condition, on the printed columns or the table's
    #[arg(
        long = "where",
        value_name = "CONDITION",
        requires = "cells",
        allow_hyphen_values = true
    )]
    condition: Option<String>,
}

pub(crate) async fn run(global: &Global, args: Args) -> Result {
    let reader = global.reader().await?;
    let feed = if args.cells {
        let mut options = CellOptions::default();
        (options.from, options.to) = (args.from, args.to);
        (options.by, options.condition) = (args.by, args.condition);
        reader.changed_cells(&args.table, &options).await?
    } else {
        reader.changes(&args.table, args.from, args.to).await?
    };
    global.print_marked(feed.rows, if args.cells { Marks::Cells } else { Marks::Feed }).await?;
    tell_notes(&feed.notes);
    Ok(())
}
