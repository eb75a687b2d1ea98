use std::path::{Path, PathBuf};

use lake_engine::{
    AddFilesOptions, Format, ImportMode, Imported, Session, TableName, Transaction, text,
};

use super::reading::Reading;
use crate::failure::{Failure, Result};
use crate::global::Global;
use crate::output::{confirm, count, tell, tell_notes};

/// Load SAS transport, CSV and Parquet files into tables, as one commit
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Files, patterns or URLs; each file goes to a table of its name, in lower case
    #[arg(required = true, value_name = "FILE")]
    files: Vec<String>,

    /// Load all the files into this one table
    #[arg(long, value_name = "TABLE", conflicts_with = "schema")]
    into: Option<String>,

    /// The schema of the tables, created if it is missing
    #[arg(long, default_value = "main")]
    schema: String,

    /// What to do about the table
    #[arg(long, value_enum, default_value_t = Mode::Create)]
    mode: Mode,

    #[command(flatten)]
    reading: Reading,

    /// CSV: read every column as text
    #[arg(long)]
    all_text: bool,

    /// Parquet: register the files where they lie, and copy nothing
    #[arg(long)]
    in_place: bool,

    /// With --in-place: accept a file that lacks some of the table's columns
    #[arg(long, requires = "in_place")]
    allow_missing: bool,

    /// With --in-place: accept a file with columns that the table lacks
    #[arg(long, requires = "in_place")]
    ignore_extra_columns: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Mode {
    /// Create it; it must not exist
    Create,
    /// Add to it, matching columns by name
    Append,
    /// Create it anew, keeping its history
    Replace,
}

pub(crate) async fn run(global: &Global, args: Args) -> Result {
    let session = global.session().await?;
    let mut retries = session.retries();
    let (loads, commit) = loop {
        let (mut transaction, mut loads) = (session.begin(), Vec::new());
        for (path, table, mode) in plan(&session, &args).await? {
            let imported = load(&mut transaction, &args, &path, &table, mode).await?;
            tell_notes(&imported.notes);
            loads.push((path, table, imported));
        }
        match transaction.commit().await {
            Err(error) if retries.again_after(&error).await => {}
            commit => break (loads, commit?),
        }
    };
    // Nothing is loaded until the commit has landed.
    for (path, table, Imported { rows, labels, .. }) in loads {
        let labels =
            if labels > 0 { format!(", {}", count(labels, "label")) } else { String::new() };
        let verb = if args.in_place { "Registered" } else { "Loaded" };
        let into = if args.in_place { "in" } else { "into" };
        tell(format_args!(
            "{verb} {} {into} {table}: {}{labels}",
            text::shown(&path),
            count(rows, "row")
        ));
    }
    confirm(&commit);
    Ok(())
}

async fn load(
    transaction: &mut Transaction,
    args: &Args,
    path: &Path,
    table: &TableName,
    mode: ImportMode,
) -> Result<Imported> {
    if args.in_place {
        let mut options = AddFilesOptions::default();
        (options.allow_missing, options.ignore_extra_columns) =
            (args.allow_missing, args.ignore_extra_columns);
        return Ok(transaction.add_data_file(path, table, mode, &options).await?);
    }
    let mut options = args.reading.options();
    options.all_text = args.all_text;
    Ok(transaction.import(path, table, mode, &options).await?)
}

async fn plan(session: &Session, args: &Args) -> Result<Vec<(PathBuf, TableName, ImportMode)>> {
    let mut plan: Vec<(PathBuf, TableName, ImportMode)> = Vec::new();
    for pattern in &args.files {
        for path in session.find_files(pattern).await? {
            let by_name = || {
                TableName::new(
                    &args.schema,
                    Format::file_stem(text::shown(&path).as_ref()).to_lowercase(),
                )
            };
            let table = args.into.as_ref().map_or_else(by_name, TableName::from);
            let mode = match (args.mode, plan.iter().find(|earlier| earlier.1 == table)) {
                (Mode::Create, None) => ImportMode::Create,
                (Mode::Replace, None) => ImportMode::Replace,
                (Mode::Create | Mode::Replace, Some((earlier, ..))) if args.into.is_none() => {
                    return Err(Failure::usage(format!(
                        "{} and {} would both become {table}",
                        text::shown(earlier),
                        text::shown(&path)
                    ))
                    .hint("import them apart, or together with --into"));
                }
                _ => ImportMode::Append,
            };
            plan.push((path, table, mode));
        }
    }
    Ok(plan)
}
