use std::path::Path;

use lake_engine::{At, Finding, Graph, LineageOptions, Reader};

use super::Subject;
use crate::failure::{Failure, Result};
use crate::global::Global;
use crate::output::{Listing, count, tell};
use crate::script;

/// Compare the lineage with an earlier one, and exit with 1 if a change breaks something
///
/// A removal or a change breaks if its column fed another, or was in a final table.
#[derive(clap::Args)]
pub(super) struct Args {
    /// A snapshot id, a time, or a file from `lake lineage graph -o FILE.json` [default with --sql or -f: the lake as it is]
    #[arg(long, value_name = "SNAPSHOT_OR_FILE", required_unless_present_any = ["sql", "file"])]
    against: Option<String>,

    /// Which findings make it fail
    #[arg(long, value_enum, default_value_t = FailOn::Breaking)]
    fail_on: FailOn,

    #[command(flatten)]
    subject: Subject,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum FailOn {
    Breaking,
    Any,
    None,
}

pub(super) async fn run(global: &Global, reader: &Reader, args: Args) -> Result {
    let (mut options, mut before) = (args.subject.options()?, LineageOptions::default());
    before.indirect = options.indirect;
    let (old, lake) = match args.against.as_deref().map(|text| (text, text.parse::<At>())) {
        None => (reader.lineage(&before).await?, Some(reader.clone())),
        Some((_, Ok(at))) => {
            let lake = global.open().await?.at(at);
            (lake.lineage(&before).await?, Some(lake))
        }
        Some((path, Err(_))) => {
            let graph = Graph::from_json(&script::read_text(Path::new(path))?);
            let context = |error| Failure::from(error).context(format_args!("cannot read {path}"));
            (graph.map_err(context)?, None)
        }
    };
    // Or each indirect edge of a saved graph would seem to be gone.
    options.indirect |= old.edges().iter().any(|edge| !edge.kind.is_direct());
    let new = args.subject.graph(reader, &options).await?;
    let mut findings = old.compare(&new);
    // A column that only a filter or a join uses is needed just as much.
    let is_removal = |own: &Finding| own.change == lake_engine::LineageChange::ColumnRemoved;
    if let Some(lake) = lake.filter(|_| findings.iter().any(is_removal)) {
        before.indirect = true;
        let needed = lake.lineage(&before).await?.compare(&new);
        for finding in findings.iter_mut().filter(|own| is_removal(own)) {
            finding.is_breaking |= needed
                .iter()
                .any(|own| own.is_breaking && is_removal(own) && own.column == finding.column);
        }
        findings.sort_by_key(|finding| !finding.is_breaking);
    }
    let fails = |finding: &Finding| match args.fail_on {
        FailOn::Breaking => finding.is_breaking,
        FailOn::Any => true,
        FailOn::None => false,
    };

    let listing = Listing::of(&findings)
        .text("severity", |finding| {
            Some(if finding.is_breaking { "breaking" } else { "non-breaking" })
        })
        .text("change", |finding| Some(finding.change.name()))
        .text("column", |finding| Some(&finding.column))
        .text("source", |finding| finding.source.as_ref())
        .text("old", |finding| finding.old.as_ref())
        .text("new", |finding| finding.new.as_ref());
    global.print(listing.rows()?).await?;
    if std::env::var("GITHUB_ACTIONS").is_ok_and(|value| value == "true") {
        findings.iter().for_each(|finding| tell(annotation(finding)));
    }
    let breaking = findings.iter().filter(|finding| finding.is_breaking).count();
    match findings.len() {
        0 => tell("The lineage has not changed"),
        all => tell(format_args!("{}, {breaking} breaking", count(all, "change"))),
    }
    if findings.iter().any(fails) { Err(Failure::found()) } else { Ok(()) }
}

/// A line that GitHub Actions shows beside the run.
fn annotation(finding: &Finding) -> String {
    let from = finding.source.as_ref().map(|source| format!("{source} -> ")).unwrap_or_default();
    let text = format!("{}: {from}{}", finding.change.name(), finding.column);
    let text = text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    format!("::{} title=Lineage::{text}", if finding.is_breaking { "error" } else { "warning" })
}
