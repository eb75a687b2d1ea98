use lake_engine::Verification;

use crate::failure::{Failure, Result};
use crate::global::Global;
use crate::output::{Listing, confirm, count, tell, tell_notes};

/// Check that no file, and nothing in the history, was changed without a commit
///
/// It prints what it finds, and then the head of the hash chain. Whoever can write the catalog can
/// recompute the chain, so keep the head elsewhere and give it with --head later.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// An earlier head, which must still be in the chain
    #[arg(long, value_name = "HASH")]
    head: Option<String>,

    /// Exit with 1 if there are unsealed snapshots too
    #[arg(long, conflicts_with = "seal")]
    strict: bool,

    /// If nothing is found, have the chain cover the unsealed snapshots as they are now
    #[arg(long)]
    seal: bool,

    /// With --seal and -m: put what is found on record, and start the chain afresh
    #[arg(long, requires = "seal")]
    accept: bool,
}

pub(crate) async fn run(global: &Global, args: Args) -> Result {
    let (lake, head) =
        (global.whole_lake("verify checks all snapshots").await?, args.head.as_deref());
    let mut found = match args.seal {
        true => {
            let sealed = lake.maintenance().seal(head, args.accept).await?;
            match &sealed.commit {
                Some(commit) => {
                    confirm(commit);
                    lake.verify(head.filter(|_| sealed.before.problems.is_empty())).await?
                }
                None => {
                    tell("Nothing was sealed");
                    sealed.before
                }
            }
        }
        false => lake.verify(head).await?,
    };
    print(global, &found).await?;
    tell_notes(&std::mem::take(&mut found.notes));
    let unsealed = match found.files_unsealed {
        0 => String::new(),
        files => format!(", and the size of {}", count(files, "unsealed file")),
    };
    let problems = if found.problems.is_empty() {
        "no problems".into()
    } else {
        count(found.problems.len(), "problem")
    };
    tell(format_args!(
        "Checked the catalog and {}{unsealed}: {problems}",
        count(found.files_hashed, "file")
    ));
    if !found.problems.is_empty() {
        if found.problems.iter().any(|problem| {
            problem.detail == format!("snapshot {} was removed", problem.snapshot.unwrap_or(-1))
        }) {
            tell("note: an expiry by DuckDB leaves no record, and so looks like this too");
        }
        tell(
            "hint: restore from a backup; or, at the price of all earlier heads, put the findings on record with --seal --accept -m REASON",
        );
        return Err(Failure::found());
    }
    if !found.unsealed.is_empty() {
        tell(
            "hint: the chain does not vouch for unsealed snapshots; --seal has it cover them from now on",
        );
    }
    if found.head.is_some() {
        tell(
            "Keep the head outside the lake, for --head: whoever can write the catalog can recompute the chain",
        );
    }
    if args.strict && !found.unsealed.is_empty() { Err(Failure::found()) } else { Ok(()) }
}

async fn print(global: &Global, found: &Verification) -> Result {
    let mut lines: Vec<_> =
        found.problems.iter().map(|own| (own.kind, own.snapshot, own.detail.clone())).collect();
    lines.extend(found.unsealed.iter().map(|run| {
        let (first, last) = (*run.start(), *run.end());
        let ids = if first == last {
            format!("snapshot {first}")
        } else {
            format!("snapshots {first} to {last}")
        };
        (
            "unsealed",
            Some(first),
            format!("another program committed {ids}, or the chain began later"),
        )
    }));
    // The head of a lake with problems is nothing to keep.
    let head = found.head.clone().filter(|_| found.problems.is_empty());
    lines.extend(head.map(|head| ("head", Some(found.snapshot), head)));
    let listing = Listing::of(&lines)
        .text("finding", |line| Some(line.0))
        .number("snapshot_id", |line| line.1)
        .text("detail", |line| Some(&line.2));
    global.print(listing.rows()?).await
}
