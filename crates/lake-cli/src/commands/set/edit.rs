//! The commands that write a version of a set.

use std::path::PathBuf;

use lake_engine::{MemberChange, SetEdit, SetWritten, Sets, Status};

use super::show;
use crate::failure::{Failure, Result};
use crate::global::Global;
use crate::output::{Listing, count, tell, tell_notes, write};

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {
    /// The set
    name: String,

    /// A table, a view or a pattern such as 'gold.*'; ALIAS:TABLE is in another lake, and TABLE@3 at snapshot 3
    #[arg(long = "member", value_name = "TABLE_OR_GLOB", num_args = 1..)]
    members: Vec<String>,

    /// A tag of those members
    #[arg(long = "member-tag", value_name = "KEY=VALUE")]
    member_tags: Vec<String>,

    /// A tag of the set
    #[arg(long = "tag", value_name = "KEY=VALUE")]
    tags: Vec<String>,

    /// A file, or a folder of files, that is kept with the set
    #[arg(long, value_name = "PATH", num_args = 1..)]
    code: Vec<PathBuf>,

    /// Print what would become of each member, and change nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(clap::Args)]
pub(super) struct Choosing {
    #[command(flatten)]
    args: Args,

    /// Only the members that have this tag
    #[arg(long, value_name = "KEY=VALUE")]
    having: Vec<String>,
}

fn pair(text: &str) -> (&str, &str) {
    text.split_once('=').map_or((text.trim(), ""), |(key, value)| (key.trim(), value.trim()))
}

impl Args {
    fn edit(&self, having: &[String]) -> SetEdit {
        let tagged = |edit, tags: &[String], add: fn(SetEdit, String, String) -> SetEdit| {
            tags.iter()
                .map(|text| pair(text))
                .fold(edit, |edit, (key, value)| add(edit, key.into(), value.into()))
        };
        let edit = self
            .code
            .iter()
            .fold(self.members.iter().fold(SetEdit::new(), SetEdit::member), SetEdit::code);
        let edit =
            tagged(tagged(edit, &self.tags, SetEdit::tag), &self.member_tags, SetEdit::member_tag);
        tagged(edit, having, SetEdit::having)
    }

    fn check_is_not_idle(&self, having: &[String]) -> Result {
        match [&self.members[..], &self.member_tags, &self.tags, having]
            .iter()
            .all(|own| own.is_empty())
            && self.code.is_empty()
        {
            true => Err(Failure::usage("name something with --member, --tag or --code")),
            false => Ok(()),
        }
    }

    async fn sets(&self, global: &Global) -> Result<Sets> {
        Ok(global.sets().await?.dry_run(self.dry_run))
    }
}

pub(super) async fn create(global: &Global, args: Args) -> Result {
    report(
        global,
        args.sets(global).await?.create(&args.name, &args.edit(&[])).await?,
        args.dry_run,
    )
    .await
}

pub(super) async fn add(global: &Global, args: Args) -> Result {
    args.check_is_not_idle(&[])?;
    report(global, args.sets(global).await?.add(&args.name, &args.edit(&[])).await?, args.dry_run)
        .await
}

pub(super) async fn remove(global: &Global, Choosing { args, having }: Choosing) -> Result {
    args.check_is_not_idle(&having)?;
    report(
        global,
        args.sets(global).await?.remove(&args.name, &args.edit(&having)).await?,
        args.dry_run,
    )
    .await
}

pub(super) async fn update(global: &Global, Choosing { args, having }: Choosing) -> Result {
    report(
        global,
        args.sets(global).await?.update(&args.name, &args.edit(&having)).await?,
        args.dry_run,
    )
    .await
}

fn name(change: &MemberChange) -> Option<String> {
    change.new.as_ref().or(change.old.as_ref()).map(ToString::to_string)
}

async fn report(global: &Global, written: SetWritten, dry_run: bool) -> Result {
    let SetWritten { set, is_new, changes, notes, warnings, .. } = written;
    tell_notes(&notes);
    for change in &changes {
        let why = match change.status {
            Status::Gone => "its table is gone",
            Status::Ambiguous => "its table is pinned twice; choose one with --having",
            _ => continue,
        };
        tell(format_args!(
            "note: {} stays as it is, since {why}",
            name(change).unwrap_or_default()
        ));
    }
    if dry_run {
        let listing = Listing::of(&changes)
            .text("name", name)
            .text("status", |change| Some(change.status.to_string()))
            .text("old_hash", |change| change.old.as_ref().map(|own| show::hash(global, &own.hash)))
            .text("new_hash", |change| {
                change.new.as_ref().map(|own| show::hash(global, &own.hash))
            });
        global.print(listing.rows()?).await?;
    }
    warnings.iter().for_each(|warning| tell(format_args!("warning: {warning}")));
    match (dry_run, is_new) {
        (true, _) if !warnings.is_empty() => {
            tell("Dry run, so nothing was changed; this write would be refused")
        }
        (true, _) => tell("Dry run, so nothing was changed"),
        (false, true) => tell(format_args!(
            "Wrote version {} of {set} ({}): {}",
            set.version,
            count(set.members().len(), "member"),
            set.message
        )),
        (false, false) => tell(format_args!(
            "Nothing changed, so the set stays at version {}, {set}",
            set.version
        )),
    }
    if dry_run { Ok(()) } else { write(&format!("{}\n", set.citation)).map(drop) }
}
