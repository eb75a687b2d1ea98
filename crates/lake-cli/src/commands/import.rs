use std::path::PathBuf;

use lake_engine::{Format, ImportMode, ReadOptions, TableName, find_files};

use crate::failure::{Failure, Result};
use crate::global::Global;
use crate::output::{confirm, count, tell, tell_notes};

/// Load SAS transport, CSV and Parquet files into tables, as one commit
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Files or patterns; each file goes to a table of its name, in lower case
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

    /// The encoding of the files' text, such as windows-1252 [default: found from the file]
    #[arg(long)]
    encoding: Option<String>,

    /// CSV: the character between fields, or `tab` [default: found from the file]
    #[arg(long, value_name = "CHAR", value_parser = separator)]
    separator: Option<char>,

    /// CSV: whether the first row holds the names of the columns
    #[arg(long, value_name = "BOOL")]
    header: Option<bool>,

    /// CSV: how many lines come before the table
    #[arg(long, value_name = "LINES")]
    skip: Option<usize>,

    /// CSV: read every column as text
    #[arg(long)]
    all_text: bool,

    /// SAS transport: which dataset to read from a file that has several
    #[arg(long, value_name = "NAME")]
    member: Option<String>,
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

fn separator(text: &str) -> std::result::Result<char, &'static str> {
    if ["tab", "\\t"].contains(&text) {
        Ok('\t')
    } else {
        text.parse().map_err(|_| "it must be one character, or `tab`")
    }
}

pub(crate) async fn run(global: &Global, args: Args) -> Result {
    let mut transaction = global.session().await?.begin();
    let mut options = ReadOptions::default();
    (options.encoding, options.member) = (args.encoding.clone(), args.member.clone());
    (options.separator, options.header, options.skip, options.all_text) =
        (args.separator, args.header, args.skip, args.all_text);

    let mut report = Vec::new();
    for (path, table, mode) in plan(&args)? {
        let imported = transaction.import(&path, &table, mode, &options).await?;
        tell_notes(&imported.notes);
        let labels = if imported.labels > 0 {
            format!(", {}", count(imported.labels, "label"))
        } else {
            String::new()
        };
        report.push(format!(
            "Loaded {} into {table}: {}{labels}",
            path.display(),
            count(imported.rows, "row")
        ));
    }
    // Nothing is loaded until the commit has landed.
    let commit = transaction.commit().await?;
    report.iter().for_each(tell);
    confirm(&commit);
    Ok(())
}

fn plan(args: &Args) -> Result<Vec<(PathBuf, TableName, ImportMode)>> {
    let mut plan: Vec<(PathBuf, TableName, ImportMode)> = Vec::new();
    for pattern in &args.files {
        for path in find_files(pattern)? {
            let by_name = || TableName::new(&args.schema, Format::file_stem(&path).to_lowercase());
            let table = args.into.as_ref().map_or_else(by_name, TableName::from);
            let mode = match (args.mode, plan.iter().find(|earlier| earlier.1 == table)) {
                (Mode::Create, None) => ImportMode::Create,
                (Mode::Replace, None) => ImportMode::Replace,
                (Mode::Create | Mode::Replace, Some((earlier, ..))) if args.into.is_none() => {
                    return Err(Failure::usage(format!(
                        "{} and {} would both become {table}",
                        earlier.display(),
                        path.display()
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
