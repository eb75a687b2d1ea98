//! What a version of a set holds, as JSON, and its citation. Both are stored formats.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use lake_spec::{Column, Sha256, same_name};
use serde::{Deserialize, Serialize};
use serde_json::json;
use uuid::Uuid;

use crate::{Error, ErrorKind, Result, TableName};

pub(super) const FORMAT: u32 = 1;

/// Keys, each with one or more values.
pub type Tags = BTreeMap<String, BTreeSet<String>>;

/// A table, or a view, at one version. It displays as `silver.ae`, or `imported:dm` if it is of another lake.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Member {
    /// The alias of its lake, unless that is the set's own.
    pub source: Option<String>,
    /// The name of its schema.
    pub schema: String,
    /// Its own name.
    pub table: String,
    /// Its content hash.
    pub hash: String,
    /// How many rows it has.
    pub rows: u64,
    /// The snapshot of its lake at which it is read.
    pub snapshot: i64,
    /// Its tags.
    pub tags: Tags,
    /// The SHA-256 of its labels.
    pub(super) labels: String,
    pub(super) uuid: Uuid,
    pub(super) is_view: bool,
    /// In microseconds. It tells the snapshot from one of the same id in a copy that has gone its own way.
    pub(super) snapshot_time: i64,
}

/// A file that is kept with a set.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CodeFile {
    /// A relative path, with `/` between its parts.
    pub name: String,
    /// That of its bytes.
    pub sha256: String,
}

/// Where another lake was when the version was written.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct SourceLake {
    pub(super) birthmark: Uuid,
    pub(super) location: String,
    /// From the folder of the set's own catalog, for lakes that move together.
    pub(super) relative: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Document {
    pub(super) format: u32,
    pub(super) name: String,
    pub(super) tags: Tags,
    pub(super) members: Vec<Member>,
    pub(super) code: Vec<CodeFile>,
    /// The rest is not part of the citation.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) sources: BTreeMap<String, SourceLake>,
    /// The patterns whose new tables an update adds, each with their tags.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) patterns: BTreeMap<String, Tags>,
    /// The members that were removed, which no pattern brings back.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) excluded: BTreeSet<String>,
}

impl fmt::Display for Member {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.source.iter().try_for_each(|alias| write!(f, "{alias}:"))?;
        self.name().fmt(f)
    }
}

impl Member {
    /// Its name in its lake.
    pub fn name(&self) -> TableName {
        TableName::new(&self.schema, &self.table)
    }

    pub(super) fn is_called(&self, schema: &str, table: &str) -> bool {
        same_name(&self.schema, schema) && same_name(&self.table, table)
    }

    pub(super) fn is_namesake_of(&self, other: &Self) -> bool {
        self.source == other.source && self.is_called(&other.schema, &other.table)
    }

    /// Whether the two differ at most in their tags, and in where they are read.
    pub(super) fn is_version_of(&self, other: &Self) -> bool {
        self.is_namesake_of(other) && (&self.hash, &self.labels) == (&other.hash, &other.labels)
    }
}

pub(super) fn labels_digest(label: Option<&str>, columns: &[Column]) -> String {
    let own: Vec<_> = columns.iter().map(|column| column.comment.text()).collect();
    Sha256::hex(json!([label, own]).to_string())
}

pub(super) fn to_json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string_pretty(value)
        .map_err(|error| Error::new(ErrorKind::Internal, error.to_string()))
}

/// Reads JSON that has a `format`.
pub(super) fn from_json<T: serde::de::DeserializeOwned>(text: &str) -> Result<T> {
    let damaged = |error| Error::corrupt(format!("it is damaged: {error}"));
    let json: serde_json::Value = serde_json::from_str(text).map_err(damaged)?;
    match json["format"].as_u64() {
        Some(format) if format != u64::from(FORMAT) => Err(Error::unsupported(format!(
            "a newer release of lake has written it in version {format}, and this one knows version {FORMAT}"
        ))
        .with_hint("upgrade lake")),
        _ => serde_json::from_value(json).map_err(damaged),
    }
}

impl Document {
    pub(super) fn parse(text: &str) -> Result<Self> {
        from_json(text)
    }

    /// Order and repetition are no part of a set.
    pub(super) fn tidy(&mut self) {
        let key = |own: &Member| {
            (
                own.source.clone(),
                [&own.schema, &own.table, &own.hash, &own.labels].map(String::clone),
            )
        };
        self.members.sort_by_cached_key(key);
        self.members.dedup_by(|later, earlier| {
            let is_same = later.is_version_of(earlier);
            for (key, values) in later.tags.iter().filter(|_| is_same) {
                earlier.tags.entry(key.clone()).or_default().extend(values.iter().cloned());
            }
            is_same
        });
        self.code.sort();
        let is_used = |alias: &String| {
            self.members.iter().any(|member| member.source.as_ref() == Some(alias))
        };
        self.sources.retain(|alias, _| is_used(alias));
        self.patterns.retain(|pattern, _| {
            super::selector::Selector::parse(pattern)
                .is_ok_and(|own| own.source.as_ref().is_none_or(is_used))
        });
    }

    pub(super) fn citation(&self) -> String {
        let member = |own: &Member| {
            json!([own.source, own.schema, own.table, own.hash, own.labels, own.tags])
        };
        let members: Vec<_> = self.members.iter().map(member).collect();
        let code: Vec<_> = self.code.iter().map(|file| [&file.name, &file.sha256]).collect();
        Sha256::hex(json!(["lake set 1", self.name, self.tags, members, code]).to_string())
    }

    pub(super) fn check(&self, citation: &str) -> Result<()> {
        match self.citation() == citation {
            true => Ok(()),
            false => Err(Error::corrupt(format!(
                "it was changed, and no longer has the citation {citation}"
            ))),
        }
    }
}
