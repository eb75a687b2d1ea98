//! `lake lineage`: its questions, and the options that they share.

mod check;
mod graph;

use std::path::PathBuf;

use lake_engine::{Graph, LineageOptions, NodeKind, Reached, Reader, Step, TableName};

use crate::failure::{Failure, Result};
use crate::global::Global;
use crate::output::{Format, Listing, count, tell, tell_notes};
use crate::script;

/// Show where columns come from, and what is made from them
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    question: Question,
}

#[derive(clap::Subcommand)]
enum Question {
    /// List all the columns that one is made from, across all layers
    Upstream(Walk),
    /// List all the columns that are made from one
    Downstream(Walk),
    /// List the columns that reach no final table
    Unused(Subject),
    Graph(graph::Args),
    Check(check::Args),
    /// List the statements and loads that made a table, with the versions and files that they read
    Steps {
        /// The table, as NAME or SCHEMA.NAME [default: all]
        table: Option<String>,
    },
}

#[derive(clap::Args)]
struct Walk {
    /// A column, as [SCHEMA.]TABLE.COLUMN, or a whole table
    column: String,

    #[command(flatten)]
    subject: Subject,
}

#[derive(clap::Args)]
struct Subject {
    /// Count the columns that filter, join, group and sort too
    #[arg(long)]
    indirect: bool,

    /// As this query or script would leave the lake, without running it; a query's table is `output`
    #[arg(long, conflicts_with = "file")]
    sql: Option<String>,

    /// The same for the script in this file
    #[arg(short, long)]
    file: Option<PathBuf>,
}

impl Args {
    pub(super) fn prints_graph(&self) -> bool {
        matches!(self.question, Question::Graph(_))
    }
}

impl Subject {
    fn options(&self) -> Result<LineageOptions> {
        let mut options = LineageOptions::default();
        (options.indirect, options.whole_lake) = (self.indirect, true);
        options.sql = self.file.as_deref().map(script::read_text).transpose()?.or(self.sql.clone());
        Ok(options)
    }

    async fn graph(&self, reader: &Reader, options: &LineageOptions) -> Result<Graph> {
        let graph = reader.lineage(options).await.map_err(|error| {
            match self.file.as_ref().zip(error.position().map(|position| position.line())) {
                Some((file, line)) => {
                    Failure::from(error).context(format_args!("{}: line {line}", file.display()))
                }
                None => error.into(),
            }
        })?;
        tell_notes(graph.notes());
        Ok(graph)
    }
}

pub(crate) async fn run(global: &Global, args: Args) -> Result {
    let reader = global.reader().await?;
    match args.question {
        Question::Upstream(Walk { column, subject }) => {
            print(global, subject.graph(&reader, &subject.options()?).await?.upstream(&column)?)
                .await
        }
        Question::Downstream(Walk { column, subject }) => {
            print(global, subject.graph(&reader, &subject.options()?).await?.downstream(&column)?)
                .await
        }
        Question::Unused(subject) => unused(global, &reader, &subject).await,
        Question::Graph(args) => graph::run(global, &reader, args).await,
        Question::Check(args) => check::run(global, &reader, args).await,
        Question::Steps { table } => {
            steps(global, &reader.steps(table.map(TableName::from)).await?).await
        }
    }
}

async fn steps(global: &Global, steps: &[Step]) -> Result {
    const WIDTH: usize = 60;
    let is_long =
        |sql: &String| global.style().format == Format::Table && sql.chars().count() > WIDTH;
    let short = |sql: String| match is_long(&sql) {
        true => sql
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
            .chars()
            .take(WIDTH - 1)
            .chain(['…'])
            .collect(),
        false => sql,
    };
    let listing = Listing::of(steps)
        .number("snapshot_id", |step| step.snapshot)
        .text("table", |step| Some(&step.table))
        .text("kind", |step| Some(&step.kind))
        .number("rows", |step| step.rows)
        .text("inputs", |step| step.shown_inputs())
        .text("files", |step| step.shown_files())
        .text("sql", |step| step.sql_with_parameters().map(short));
    global.print(listing.rows()?).await?;
    if steps.iter().filter_map(Step::sql_with_parameters).any(|sql| is_long(&sql)) {
        tell("note: any other --format has the whole of each statement");
    }
    Ok(())
}

async fn print(global: &Global, reached: Vec<Reached>) -> Result {
    let (columns, others): (Vec<_>, Vec<_>) = reached.into_iter().partition(Reached::is_in_lake);
    let listing = Listing::of(&columns)
        .text("column", |own| Some(own.to_string()))
        .text("label", |own| own.label.as_ref())
        .number("hops", |own| Some(own.hops))
        .text("file", |own| Some(own.files.join(", ")).filter(|files| !files.is_empty()));
    global.print(listing.rows()?).await?;
    for other in others {
        let which = if other.kind == NodeKind::Unknown {
            "has been dropped"
        } else {
            "is outside the lake"
        };
        tell(format_args!("note: one source is {other}, which {which}"));
    }
    Ok(())
}

async fn unused(global: &Global, reader: &Reader, subject: &Subject) -> Result {
    let mut options = subject.options()?;
    let unused = subject.graph(reader, &options).await?.unused();
    let listing = Listing::of(&unused)
        .text("column", |own| Some(own.to_string()))
        .text("label", |own| own.label.as_ref());
    global.print(listing.rows()?).await?;
    if !options.indirect {
        // Whoever drops these would break a recipe.
        options.indirect = true;
        let idle = reader.lineage(&options).await?.unused();
        let needed = unused.iter().filter(|own| !idle.contains(own)).count();
        if needed > 0 {
            tell(format_args!(
                "note: filters, joins, groups or sorts need {} of these; --indirect leaves such columns out",
                count(needed, "column")
            ));
        }
    }
    Ok(())
}
