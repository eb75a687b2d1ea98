//! Sets as rows.

use lake_engine::{Pin, SetVersion, Tags, text};

use crate::failure::Result;
use crate::global::{AnyFormat, Global};
use crate::output::{Listing, tell};

/// Short for people, and whole for programs.
pub(super) fn hash<'a>(global: &Global, hash: &'a str) -> &'a str {
    hash.get(..8).filter(|_| matches!(global.format, AnyFormat::Table)).unwrap_or(hash)
}

fn tags(tags: &Tags) -> Option<String> {
    let pairs = tags
        .iter()
        .flat_map(|(key, values)| values.iter().map(move |value| format!("{key}={value}")));
    Some(pairs.collect::<Vec<_>>().join("; ")).filter(|text| !text.is_empty())
}

pub(super) async fn members(global: &Global, set: &SetVersion) -> Result {
    let author = set.author.as_ref().map(|author| format!(" by {author}")).unwrap_or_default();
    tell(format_args!(
        "Version {} of {}, written {}{author}: {}",
        set.version,
        set.name,
        text::time(set.time),
        set.message
    ));
    tell(format_args!("Citation: {}", set.citation));
    tags(set.tags()).iter().for_each(|tags| tell(format_args!("Tags: {tags}")));
    let members = set.members().iter().map(|own| (own.to_string(), &own.hash, Some(own)));
    let all: Vec<_> = members
        .chain(set.code().iter().map(|file| (file.name.clone(), &file.sha256, None)))
        .collect();
    let listing = Listing::of(&all)
        .text("name", |own| Some(&own.0))
        .text("kind", |own| Some(if own.2.is_some() { "table" } else { "code" }))
        .text("hash", |own| Some(hash(global, own.1)))
        .number("rows", |own| Some(own.2?.rows))
        .number("snapshot_id", |own| Some(own.2?.snapshot))
        .text("tags", |own| tags(&own.2?.tags));
    global.print(listing.rows()?).await
}

pub(super) async fn versions(global: &Global, sets: &[SetVersion]) -> Result {
    let listing = Listing::of(sets)
        .text("name", |set| Some(&set.name))
        .number("version", |set| Some(set.version))
        .text("citation", |set| Some(hash(global, &set.citation)))
        .number("members", |set| Some(set.members().len()))
        .time("time", |set| set.time)
        .text("author", |set| set.author.as_ref())
        .text("message", |set| Some(&set.message))
        .text("tags", |set| tags(set.tags()));
    global.print(listing.rows()?).await
}

pub(super) async fn pins(global: &Global, pins: &[Pin]) -> Result {
    let listing = Listing::of(pins)
        .text("name", |pin| Some(&pin.name))
        .text("citation", |pin| Some(hash(global, &pin.citation)))
        .number("snapshot_id", |pin| Some(pin.snapshot))
        .text("holder", |pin| pin.holder.as_ref());
    global.print(listing.rows()?).await
}
