//! `[ALIAS:]TABLE_OR_PATTERN[@SNAPSHOT]`: how users name members.

use glob::{MatchOptions, Pattern};
use lake_spec::{fold, split_name};

use super::Member;
use crate::names::DEFAULT_SCHEMA;
use crate::{At, Error, Result, TableName};

#[derive(Debug)]
pub(super) struct Selector {
    /// As it was given, but for the snapshot.
    pub(super) text: String,
    pub(super) source: Option<String>,
    pub(super) name: TableName,
    /// For the schema and the table, if either has a wildcard.
    patterns: Option<[Pattern; 2]>,
    pub(super) at: Option<At>,
}

/// Where `text` first has one of `wanted` outside of quotes.
fn find_unquoted(text: &str, wanted: &[char]) -> Option<usize> {
    let mut is_quoted = false;
    text.find(|c| {
        is_quoted ^= c == '"';
        !is_quoted && wanted.contains(&c)
    })
}

fn split(text: &str, separator: char) -> Option<(&str, &str)> {
    find_unquoted(text, &[separator]).map(|place| (&text[..place], &text[place + 1..]))
}

impl Selector {
    pub(super) fn parse(given: &str) -> Result<Self> {
        let (text, at) =
            split(given.trim(), '@').map_or((given.trim(), None), |(text, at)| (text, Some(at)));
        let (source, name) =
            split(text, ':').map_or((None, text), |(alias, name)| (Some(fold(alias)), name));
        let parts = split_name(name);
        let [schema, table] = match &parts[..] {
            [table] if !table.is_empty() => [DEFAULT_SCHEMA, table],
            [schema, table] if !table.is_empty() => [schema.as_str(), table],
            _ => {
                return Err(Error::invalid(format!("{given} names no table"))
                    .with_hint("write TABLE, SCHEMA.TABLE or a pattern such as 'gold.*', with ALIAS: in front for another lake"));
            }
        };
        let pattern = |part: &str| {
            Pattern::new(&fold(part))
                .map_err(|error| Error::invalid(format!("{given} is no valid pattern: {error}")))
        };
        let patterns = match find_unquoted(name, &['*', '?', '[']) {
            Some(_) => Some([pattern(schema)?, pattern(table)?]),
            None => None,
        };
        Ok(Self {
            text: text.into(),
            source: source.filter(|alias| alias != crate::names::CATALOG_NAME),
            name: TableName::new(schema, table),
            patterns,
            at: at.map(str::parse).transpose()?,
        })
    }

    pub(super) fn is_pattern(&self) -> bool {
        self.patterns.is_some()
    }

    pub(super) fn fits(&self, name: &TableName) -> bool {
        let parts = [name.schema(), name.name()].map(fold);
        match &self.patterns {
            Some(own) => own
                .iter()
                .zip(parts)
                .all(|(own, part)| own.matches_with(&part, MatchOptions::new())),
            None => parts == [self.name.schema(), self.name.name()].map(fold),
        }
    }

    /// Whatever its snapshot.
    pub(super) fn names(&self, member: &Member) -> bool {
        self.source == member.source && self.fits(&member.name())
    }
}
