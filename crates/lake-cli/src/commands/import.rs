use std::path::{Path, PathBuf};

use lake_engine::{
    AddFilesOptions, Format, ImportMode, Imported, ReadOptions, Session, TableName, Transaction,
    text,
};

use super::reading::Reading;
use crate::failure::{Failure, Result};
use crate::global::Global;
use crate::output::{confirm, count, tell, tell_notes};

/// Load files into tables, as one commit
///
/// It reads CSV, Excel, JSON, SAS transport, SAS7BDAT, Dataset-JSON, Parquet and Arrow, also packed
/// with gzip or zstd.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Files, patterns, URLs, or - for standard input; each file goes to a table of its name, in lower case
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

    /// Load each sheet of a workbook, or dataset of a transport file, into a table of its name
    #[arg(long, visible_alias = "all-sheets", conflicts_with_all = ["member", "in_place"])]
    all_members: bool,

    /// Parquet: register the files where they lie, and copy nothing
    #[arg(long)]
    in_place: bool,

    /// With --in-place: accept a file that lacks some of the table's columns
    #[arg(long, requires = "in_place")]
    allow_missing: bool,

    /// With --in-place: accept a file with columns that the table lacks
    #[arg(long, requires = "in_place")]
    ignore_extra_columns: bool,

    #[command(flatten)]
    reading: Reading,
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

/// A file, or one member of it, and where it goes.
struct Load {
    path: PathBuf,
    member: Option<String>,
    options: ReadOptions,
    table: TableName,
    mode: ImportMode,
}

impl Load {
    fn shown(&self) -> String {
        let file = if self.path == Path::new("-") {
            "standard input".into()
        } else {
            text::shown(&self.path)
        };
        self.member.as_ref().map_or(file.clone(), |member| format!("{member} of {file}"))
    }

    async fn run(&self, transaction: &mut Transaction, args: &Args) -> Result<Imported> {
        if args.in_place {
            let mut options = AddFilesOptions::default();
            (options.allow_missing, options.ignore_extra_columns) =
                (args.allow_missing, args.ignore_extra_columns);
            return Ok(transaction
                .add_data_file(&self.path, &self.table, self.mode, &options)
                .await?);
        }
        Ok(transaction.import(&self.path, &self.table, self.mode, &self.options).await?)
    }
}

pub(crate) async fn run(global: &Global, args: Args) -> Result {
    if args.into.is_none() && args.files.iter().any(|file| file == "-") {
        return Err(Failure::usage("standard input has no name to give a table")
            .hint("name one with --into"));
    }
    let session = global.session().await?;
    let mut retries = session.retries();
    let (loads, commit) = loop {
        let (mut transaction, mut loads) = (session.begin(), Vec::new());
        for load in plan(&session, &args).await? {
            let imported = load.run(&mut transaction, &args).await?;
            tell_notes(&imported.notes);
            loads.push((load, imported));
        }
        match transaction.commit().await {
            Err(error) if retries.again_after(&error).await => {}
            commit => break (loads, commit?),
        }
    };
    // Nothing is loaded until the commit has landed.
    for (load, Imported { rows, labels, .. }) in loads {
        let labels =
            if labels > 0 { format!(", {}", count(labels, "label")) } else { String::new() };
        let (verb, into) = if args.in_place { ("Registered", "in") } else { ("Loaded", "into") };
        tell(format_args!(
            "{verb} {} {into} {}: {}{labels}",
            load.shown(),
            load.table,
            count(rows, "row")
        ));
    }
    confirm(&commit);
    Ok(())
}

async fn parts(session: &Session, args: &Args) -> Result<Vec<(PathBuf, Option<String>)>> {
    let mut parts = Vec::new();
    for pattern in &args.files {
        for path in session.find_files(pattern).await? {
            if parts.iter().any(|(earlier, _)| *earlier == path) {
                return Err(Failure::usage(format!("{} is named twice", text::shown(&path))));
            }
            let members = match args.all_members {
                true => {
                    let members = session.file_members(&path, &args.reading.options()).await?;
                    tell_notes(&members.notes);
                    members.names
                }
                false => Vec::new(),
            };
            parts.extend(members.is_empty().then(|| (path.clone(), None)));
            parts.extend(members.into_iter().map(|member| (path.clone(), Some(member))));
        }
    }
    Ok(parts)
}

async fn plan(session: &Session, args: &Args) -> Result<Vec<Load>> {
    let mut plan: Vec<Load> = Vec::new();
    for (path, member) in parts(session, args).await? {
        let name = member.clone().unwrap_or_else(|| Format::file_stem(text::shown(&path).as_ref()));
        let by_name = || TableName::new(&args.schema, name.to_lowercase());
        let table = args.into.as_ref().map_or_else(by_name, TableName::from);
        let mut options = args.reading.options();
        options.member = member.clone().or(options.member);
        let mut load = Load { path, member, options, table, mode: ImportMode::Append };
        match (args.mode, plan.iter().find(|earlier| earlier.table == load.table)) {
            (Mode::Create, None) => load.mode = ImportMode::Create,
            (Mode::Replace, None) => load.mode = ImportMode::Replace,
            (Mode::Create | Mode::Replace, Some(earlier)) if args.into.is_none() => {
                return Err(Failure::usage(format!(
                    "{} and {} would both become {}",
                    earlier.shown(),
                    load.shown(),
                    load.table
                ))
                .hint("import them apart, or together with --into"));
            }
            _ => {}
        }
        plan.push(load);
    }
    // The first file makes the table, which must hold the values of the others too.
    if plan.len() > 1 && args.into.is_some() && !args.in_place && plan[0].mode != ImportMode::Append
    {
        let files = plan.iter().map(|load| (load.path.clone(), load.options.clone())).collect();
        for (name, of) in session.common_types(files).await? {
            tell_notes(&[format!("column {name} is {of}, to hold the values of all the files")]);
            plan[0].options.types.push((name, of));
        }
    }
    Ok(plan)
}
