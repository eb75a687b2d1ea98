use lake_engine::{MergeOptions, text};

use super::maintaining::{Tables, of_tables, report};
use crate::failure::Result;
use crate::global::Global;

/// Merge small files, and rewrite those whose rows are mostly deleted
///
/// Every snapshot keeps its rows, row ids and change feed. The old files stay on disk until
/// `lake cleanup`.
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    tables: Tables,

    /// Merge only files of at least this size, such as 1MB
    #[arg(long, value_name = "SIZE", value_parser = text::parse_size)]
    min_file_size: Option<u64>,

    /// Merge only files below this size [default: the option target_file_size]
    #[arg(long, value_name = "SIZE", value_parser = text::parse_size)]
    max_file_size: Option<u64>,

    /// Make at most this many merged files for each table
    #[arg(long, value_name = "N")]
    max_compacted_files: Option<u64>,

    /// Rewrite files with at least this share deleted, from 0 to 1 [default: the option rewrite_delete_threshold]
    #[arg(long, value_name = "SHARE", value_parser = share)]
    delete_threshold: Option<f64>,
}

fn share(text: &str) -> std::result::Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|share| (0.0..=1.0).contains(share))
        .ok_or("it is a number from 0 to 1")
}

pub(crate) async fn run(global: &Global, args: Args) -> Result {
    let (maintenance, mut options) =
        (args.tables.maintenance(global).await?, MergeOptions::default());
    (options.min_file_size, options.max_file_size) = (args.min_file_size, args.max_file_size);
    options.max_compacted_files = args.max_compacted_files;
    let merged = maintenance.merge(&options).await?;
    report(&merged, args.tables.dry_run, "merge");
    let rewritten = maintenance.rewrite(args.delete_threshold).await?;
    report(&rewritten, args.tables.dry_run, "rewrite");

    let steps = [("merge", merged.done), ("rewrite", rewritten.done)];
    let all: Vec<_> = steps
        .iter()
        .flat_map(|(step, tables)| tables.iter().map(move |table| (*step, table)))
        .collect();
    let listing = of_tables(&all, |(_, table)| table)
        .number("files_processed", |(_, table)| Some(table.files_processed))
        .number("files_created", |(_, table)| Some(table.files_created))
        .text("step", |(step, _)| Some(step));
    global.print(listing.rows()?).await
}
