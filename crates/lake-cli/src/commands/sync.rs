use std::path::PathBuf;

use lake_engine::{SyncOptions, SyncedFile, text};

use super::reading::Reading;
use crate::failure::Result;
use crate::global::Global;
use crate::output::{Listing, confirm, count, counts, tell, tell_notes};

/// Compare a folder of delivered files with a schema, and load what differs as one commit
///
/// Each file goes to the table of its name, in lower case. An unchanged delivery makes no snapshot.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The folder, local or in an object store
    #[arg(value_name = "DIR")]
    folder: PathBuf,

    /// The schema of the tables, created if it is missing
    #[arg(long, default_value = "main")]
    schema: String,

    /// Apply a changed file as row changes by this key, in place of replacing its table; repeat for each table
    #[arg(long, value_name = "[TABLE=]COLS", value_parser = key)]
    by: Vec<Key>,

    /// Only the files whose names match, as in '*.xpt'
    #[arg(long)]
    pattern: Option<String>,

    /// Print which files are new, changed and unchanged, and load nothing
    #[arg(long)]
    dry_run: bool,

    #[command(flatten)]
    reading: Reading,
}

type Key = (Option<String>, Vec<String>);

fn key(text: &str) -> std::result::Result<Key, &'static str> {
    let (table, columns) = text
        .split_once('=')
        .map_or((None, text), |(table, rest)| (Some(table.trim().into()), rest));
    Ok((table, columns.split(',').map(super::column_name).collect::<std::result::Result<_, _>>()?))
}

pub(crate) async fn run(global: &Global, args: Args) -> Result {
    let mut options = SyncOptions::default();
    (options.by, options.pattern, options.dry_run) = (args.by, args.pattern, args.dry_run);
    options.read = args.reading.options();

    let session = global.session().await?;
    let mut retries = session.retries();
    let (synced, commit) = loop {
        let mut transaction = session.begin();
        let synced = transaction.sync(&args.folder, &args.schema, &options).await?;
        match transaction.commit().await {
            Err(error) if retries.again_after(&error).await => {}
            commit => break (synced, commit?),
        }
    };
    let change = |file: &SyncedFile| match (file.rows, file.counts) {
        (Some(rows), _) => Some(format!("Loaded {}", count(rows, "row"))),
        (_, own) => own.map(counts),
    };
    let listing = Listing::of(&synced.files)
        .text("name", |file| Some(file.table.name()))
        .text("status", |file| Some(file.status.to_string()));
    global.print(listing.rows()?).await?;
    tell_notes(&synced.notes);
    for file in synced.files.iter().filter(|file| file.status != lake_engine::Status::Unchanged) {
        change(file).iter().for_each(|change| {
            tell(format_args!("{} to {}: {change}", text::shown(&file.path), file.table))
        });
    }
    match (args.dry_run, commit.changed()) {
        (true, _) => tell("Dry run, so nothing was changed"),
        (false, true) => confirm(&commit),
        (false, false) => tell("Nothing changed, so no snapshot was made"),
    }
    Ok(())
}
