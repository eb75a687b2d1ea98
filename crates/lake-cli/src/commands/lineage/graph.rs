use std::path::{Path, PathBuf};
use std::time::SystemTime;

use lake_engine::{Graph, OpenLineageEvents, OpenLineageOptions, Reader, Uuid, text};

use super::Subject;
use crate::failure::{Failure, Result};
use crate::global::{AnyFormat, Global};
use crate::output::{self, Listing, count, tell};

/// Print the edges between columns, as rows or as a document
///
/// With --format json that is dplyneage's document. The formats mermaid, graphml and openlineage are
/// for this command alone.
#[derive(clap::Args)]
pub(super) struct Args {
    /// Only what is upstream or downstream of these tables or columns [default: all]
    #[arg(value_name = "TABLE")]
    around: Vec<String>,

    #[command(flatten)]
    subject: Subject,

    /// With --sql or -f: the whole lake, and not only what the script writes
    #[arg(long)]
    whole_lake: bool,

    /// Write a document to this file, whose ending (.json, .mmd, .graphml, .ndjson) can stand for --format
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// OpenLineage: which events
    #[arg(long, value_enum, default_value_t = Events::Run)]
    events: Events,

    /// OpenLineage: that of the jobs and datasets [default: lake]
    #[arg(long, env = "OPENLINEAGE_NAMESPACE")]
    namespace: Option<String>,

    /// OpenLineage: the id of the first run [default: random]
    #[arg(long, value_name = "UUID")]
    run_id: Option<Uuid>,

    /// OpenLineage: the time of the events, in UTC unless it has an offset [default: now]
    #[arg(long, value_name = "TIME", value_parser = text::parse_time)]
    event_time: Option<SystemTime>,

    /// OpenLineage: post the events to OPENLINEAGE_URL, with any OPENLINEAGE_API_KEY
    #[arg(long, conflicts_with = "output")]
    emit: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Events {
    Run,
    Job,
    Dataset,
}

pub(super) async fn run(global: &Global, reader: &Reader, args: Args) -> Result {
    let format = match args.output.as_deref() {
        Some(path) if !global.format.is_document() => by_ending(path)?,
        _ => global.format,
    };
    let mut options = args.subject.options()?;
    options.whole_lake = args.whole_lake;
    let mut graph = args.subject.graph(reader, &options).await?;
    if !args.around.is_empty() {
        graph = graph.around(&args.around)?;
    }
    let mut events = OpenLineageOptions::default();
    (events.namespace, events.run_id, events.time) = (args.namespace, args.run_id, args.event_time);
    events.events = match args.events {
        Events::Run => OpenLineageEvents::Run,
        Events::Job => OpenLineageEvents::Job,
        Events::Dataset => OpenLineageEvents::Dataset,
    };
    let document = match format {
        _ if args.emit => return emit(&graph, &events).await,
        AnyFormat::Json => graph.to_json(),
        AnyFormat::Mermaid => graph.to_mermaid(),
        AnyFormat::Graphml => graph.to_graphml(),
        AnyFormat::Openlineage => {
            graph.to_open_lineage(&events).into_iter().map(|line| line + "\n").collect()
        }
        _ => {
            let listing = Listing::of(graph.edges())
                .text("source_table", |edge| Some(&edge.source))
                .text("source_column", |edge| Some(&edge.source_column))
                .text("target_table", |edge| Some(&edge.target))
                .text("target_column", |edge| Some(&edge.target_column))
                .text("transformation", |edge| edge.kind_names())
                .text("expression", |edge| edge.expression.as_ref());
            return global.print(listing.rows()?).await;
        }
    };
    let Some(path) = args.output else { return output::write(&document).map(drop) };
    output::save(&global.open().await?, &path, &document)?;
    tell(format_args!("Wrote {} to {}", count(graph.edges().len(), "edge"), path.display()));
    Ok(())
}

fn by_ending(path: &Path) -> Result<AnyFormat> {
    let ending = path.extension().map(|ending| ending.to_string_lossy().to_lowercase());
    match ending.as_deref() {
        Some("json") => Ok(AnyFormat::Json),
        Some("mmd" | "mermaid") => Ok(AnyFormat::Mermaid),
        Some("graphml") => Ok(AnyFormat::Graphml),
        Some("ndjson" | "jsonl") => Ok(AnyFormat::Openlineage),
        _ => Err(Failure::usage(format!(
            "the name {} does not say which document to write",
            path.display()
        ))
        .hint("add --format json, mermaid, graphml or openlineage")),
    }
}

#[cfg(feature = "http")]
async fn emit(graph: &Graph, events: &OpenLineageOptions) -> Result {
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let server = variable("OPENLINEAGE_URL").ok_or_else(|| {
        Failure::usage("--emit needs the variable OPENLINEAGE_URL")
            .hint("set it to the server, such as http://localhost:5000")
    })?;
    let endpoint = variable("OPENLINEAGE_ENDPOINT").unwrap_or_else(|| "api/v1/lineage".into());
    let url = format!("{}/{}", server.trim_end_matches('/'), endpoint.trim_start_matches('/'));
    let sent =
        graph.emit_open_lineage(events, &url, variable("OPENLINEAGE_API_KEY").as_deref()).await?;
    tell(format_args!("Posted {} to {}", count(sent, "event"), text::shown(&url)));
    Ok(())
}

#[cfg(not(feature = "http"))]
async fn emit(_: &Graph, _: &OpenLineageOptions) -> Result {
    Err(Failure::new("this build cannot post events").hint("turn on the Cargo feature http"))
}
