mod edit;
mod show;

use std::path::{Path, PathBuf};

use lake_engine::{SetCheck, text, verify_set_export};

use crate::failure::{Failure, Result};
use crate::global::Global;
use crate::output::{Listing, count, tell};

/// Keep citable sets of exact table versions
///
/// Each change to a set makes a new version, whose hash is its citation. Where a CITATION is wanted,
/// NAME is a set's latest version, NAME@v2 its second, and any unique start of a hash will do.
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make a set, and print its citation
    #[command(mut_arg("members", |members| members.required(true)))]
    Create(edit::Args),
    /// Add members, tags or code to a set
    Add(edit::Args),
    /// Remove members, tags or code from a set; with --member-tag, the members stay and lose those tags
    Remove(edit::Choosing),
    /// Move members, by default all, to their latest versions, and add the new tables of the set's patterns
    Update(edit::Choosing),
    /// List the members and the code of a version
    Show {
        /// The version
        citation: String,
    },
    /// List the versions of a set, oldest first
    Log {
        /// The set
        name: String,
    },
    /// List the sets
    List {
        /// List the snapshots that sets of this lake and of others have pinned here
        #[arg(long)]
        pins: bool,
    },
    /// Write a version to a folder that stands alone: Parquet with labels, the code, a manifest and checksums
    Export {
        /// The version
        citation: String,
        /// A new or empty local folder
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Recompute every hash of a version, or of an exported folder, and exit with 1 if one differs
    Verify {
        /// The version, or the folder, which needs no lake
        #[arg(value_name = "CITATION_OR_DIR")]
        citation: String,
    },
    /// Remove the pins of a version, so that its snapshots can expire
    Release {
        /// The version
        citation: String,
        /// Print the pins that would go, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
}

pub(crate) async fn run(global: &Global, Args { action }: Args) -> Result {
    match action {
        Action::Create(args) => edit::create(global, args).await,
        Action::Add(args) => edit::add(global, args).await,
        Action::Remove(args) => edit::remove(global, args).await,
        Action::Update(args) => edit::update(global, args).await,
        Action::Show { citation } => {
            show::members(global, &global.sets().await?.get(&citation).await?).await
        }
        Action::Log { name } => {
            show::versions(global, &global.sets().await?.log(&name).await?).await
        }
        Action::List { pins: false } => {
            show::versions(global, &global.sets().await?.list().await?).await
        }
        Action::List { pins: true } => {
            show::pins(global, &global.sets().await?.pins().await?).await
        }
        Action::Export { citation, folder } => {
            let set = global.sets().await?.open(&citation).await?;
            set.export(&folder).await?;
            let (set, folder) = (set.version(), text::shown(&folder));
            tell(format_args!(
                "Exported {set} to {folder}: {}",
                count(set.members().len(), "table")
            ));
            Ok(())
        }
        Action::Verify { citation } => verify(global, &citation).await,
        Action::Release { citation, dry_run } => {
            let pins = global.sets().await?.dry_run(dry_run).release(&citation).await?;
            show::pins(global, &pins).await?;
            tell(if dry_run {
                "Dry run, so nothing was changed".into()
            } else {
                format!("Released {}", count(pins.len(), "pin"))
            });
            Ok(())
        }
    }
}

async fn verify(global: &Global, given: &str) -> Result {
    let is_folder = given.contains('/') || Path::new(given).join("manifest.json").is_file();
    let (place, (citation, checks)) = if is_folder {
        (format!(" in the folder {given}"), verify_set_export(given).await?)
    } else {
        let set = global.sets().await?.open(given).await?;
        (String::new(), (set.version().citation.clone(), set.verify().await?))
    };
    let status = |check: &SetCheck| Some(if check.problem.is_some() { "failed" } else { "ok" });
    let listing = Listing::of(&checks)
        .text("name", |check| Some(&check.name))
        .text("status", status)
        .text("hash", |check| check.hash.as_ref().map(|hash| show::hash(global, hash)))
        .text("problem", |check| check.problem.as_ref());
    global.print(listing.rows()?).await?;
    match checks.iter().filter(|check| check.problem.is_some()).count() {
        0 => {
            tell(format_args!("Verified {citation}{place}"));
            Ok(())
        }
        failed => Err(Failure::new(format!(
            "{citation} does not verify{place}: {}",
            count(failed, "problem")
        ))),
    }
}
