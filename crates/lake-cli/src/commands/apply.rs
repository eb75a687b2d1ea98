use std::path::PathBuf;

use lake_engine::{ApplyMode, ApplyOptions, RowCounts};

use super::reading::Reading;
use crate::failure::{Failure, Result};
use crate::global::Global;
use crate::output::{confirm, tell, tell_notes};

/// Insert, update or delete a table's rows by key, from a file
///
/// Columns match by name, and the file may have only some of them. Rows that would stay as they are
/// are not written, and so are not in the change feed.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The table, as NAME or SCHEMA.NAME
    table: String,

    /// A file in any format that `import` reads, or - for standard input
    file: PathBuf,

    /// The columns that identify a row
    #[arg(long, required = true, value_name = "COLS", value_delimiter = ',', value_parser = super::column_name)]
    by: Vec<String>,

    /// What to do with the file's rows
    #[arg(long, value_enum)]
    mode: Mode,

    /// Update, delete: pass over the keys that match no row, in place of failing
    #[arg(long)]
    skip_unmatched: bool,

    /// Insert: pass over the keys that the table has, in place of failing
    #[arg(long)]
    skip_existing: bool,

    /// Print the rows that would change, and change nothing
    #[arg(long)]
    dry_run: bool,

    #[command(flatten)]
    reading: Reading,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Mode {
    /// Add them; no key may be in the table yet
    Insert,
    /// Set their columns; each key must be in the table
    Update,
    /// Update where the key is in the table, and insert where it is not
    Upsert,
    /// Delete the rows with their keys; each must be in the table
    Delete,
    /// Upsert, and delete the rows that the file lacks
    Mirror,
}

pub(crate) async fn run(global: &Global, args: Args) -> Result {
    let mode = match args.mode {
        Mode::Insert => ApplyMode::Insert,
        Mode::Update => ApplyMode::Update,
        Mode::Upsert => ApplyMode::Upsert,
        Mode::Delete => ApplyMode::Delete,
        Mode::Mirror => ApplyMode::Mirror,
    };
    if args.skip_existing && mode != ApplyMode::Insert {
        return Err(Failure::usage("--skip-existing goes with --mode insert"));
    }
    if args.skip_unmatched && !matches!(mode, ApplyMode::Update | ApplyMode::Delete) {
        return Err(Failure::usage("--skip-unmatched goes with --mode update or delete"));
    }
    let (mut options, read) = (ApplyOptions::new(mode, &args.by), args.reading.options());
    (options.skip, options.dry_run) = (args.skip_existing || args.skip_unmatched, args.dry_run);
    let session = global.session().await?;
    let mut retries = session.retries();
    let (applied, commit) = loop {
        let mut transaction = session.begin();
        let applied = transaction.apply_file(&args.table, &args.file, &read, &options).await?;
        match transaction.commit().await {
            Err(error) if retries.again_after(&error).await => {}
            commit => break (applied, commit?),
        }
    };
    tell_notes(&applied.notes);
    let RowCounts { inserted, updated, deleted, unchanged, skipped, .. } = applied.counts;
    let skipped = if options.skip { format!(", {skipped} skipped") } else { String::new() };
    let counts = format!(
        "{inserted} inserted, {updated} updated, {deleted} deleted, {unchanged} unchanged{skipped}"
    );
    match applied.changes {
        Some(changes) => {
            global.print(changes).await?;
            tell(format_args!("Dry run for {}: {counts}", args.table));
        }
        None => {
            tell(format_args!(
                "Applied {} to {}: {counts}",
                lake_engine::text::shown(&args.file),
                args.table
            ));
            confirm(&commit);
        }
    }
    Ok(())
}
