//! A rebuild has the rights of whoever runs it, so a user with fewer must not steer what it reads.

use crate::lineage::stored::{Audience, Input, Lineage, Read, table_name};
use crate::{Error, ErrorKind, Grant, Result};

fn is_same(before: &Read, now: &Read) -> bool {
    match (&before.input, &now.input) {
        (Input::Table(a), Input::Table(b)) => {
            a.lake == b.lake && (a.uuid == b.uuid || a.name == b.name)
        }
        (Input::Files { pattern: a, .. }, Input::Files { pattern: b, .. }) => a == b,
        _ => false,
    }
}

/// Its name, if it is closed to the user.
fn closed(read: &Read, grant: &Grant) -> Option<String> {
    match &read.input {
        Input::Table(own) if own.is_closed_to(grant) => Some(table_name(&own.name).to_string()),
        Input::Files { pattern, .. } => Some(format!("the file {pattern}")),
        _ => None,
    }
}

/// How this user may have made the step reach what is closed to them.
fn suspicion(grant: &Grant, schema: &str, [before, now]: [&Lineage; 2]) -> Option<String> {
    let listing = |seen: Option<Audience>| {
        (now.listed_for > seen).then(|| "a listing of the lake".to_owned())
    };
    let mut definitions = now.definitions.iter().filter(|own| grant.opens(&own.name[0]));
    let has_hand = grant.opens(schema)
        || definitions.clone().next().is_some()
        || now.reads.iter().filter_map(Read::table).any(|own| grant.opens(&own.name[0]));
    has_hand.then_some(())?;

    let (user, theirs) = (&grant.user, Some(Audience::of(Some(grant))));
    let mut new = now.reads.iter().filter(|own| !before.reads.iter().any(|old| is_same(old, own)));
    let listed = || listing(before.listed_for.max(theirs));
    if let Some(what) = new.find_map(|read| closed(read, grant)).or_else(listed) {
        return Some(format!(
            "it now reads {what}, which is closed to {user}, who could change it"
        ));
    }
    let changed = definitions.find(|own| !before.definitions.contains(own))?.shown();
    let what = now.reads.iter().find_map(|read| closed(read, grant)).or_else(|| listing(theirs))?;
    Some(format!(
        "it reads {what}, which is closed to {user}, who could have changed the {changed}"
    ))
}

/// `writers` has the grants of all tokens that could ever write, since a trap outlasts its token.
pub(super) fn check(writers: &[Grant], schema: &str, steps: [&Lineage; 2]) -> Result<()> {
    let Some(why) = writers.iter().find_map(|grant| suspicion(grant, schema, steps)) else {
        return Ok(());
    };
    Err(Error::new(ErrorKind::Denied, why).with_hint(
        "if that is meant, run the statement yourself (lake lineage steps shows it), or use --skip",
    ))
}
