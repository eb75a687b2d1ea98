//! `lake_chain`: what each commit did to the facts, hashed with all before it. This is a stored format.

use std::collections::HashMap;
use std::ops::Range;

use lake_spec::{Error, ErrorKind, Result, Sha256, SnapshotId, Subject};
use serde::{Deserialize, Serialize};

use super::facts::{Digests, Key};
use crate::backend::{Backend, Row, cells};
use crate::{Options, Snapshot, layout, options, snapshots};

pub(crate) const TABLE: &str = "lake_chain";
const VERSION_KEY: &str = "lake.chain_version";
const VERSION: &str = "1";
/// Holds the [`Tip`], so that a commit reads it with the options.
const TIP_KEY: &str = "lake.chain";
/// More go into further links, since a server limits the size of a value.
const MAX_ENTRIES: usize = 20_000;

/// The next ids of a snapshot, an object and a file.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Counters(pub(super) i64, i64, i64);

impl From<&Snapshot> for Counters {
    fn from(last: &Snapshot) -> Self {
        Self(last.id.0.saturating_add(1), last.next_catalog_id, last.next_file_id)
    }
}

/// The end of the chain.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Tip {
    pub(super) links: i64,
    pub(super) head: String,
    pub(super) next: Counters,
    pub(super) salt: String,
}

/// What was committed without a link: by another program, or before the chain began.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Others {
    pub(super) snapshots: Range<i64>,
    pub(super) objects: Range<i64>,
    pub(super) files: Range<i64>,
    pub(super) events: Range<i64>,
    /// The tables whose rows it moved, and those whose delete files it may have replaced.
    pub(super) repacked: Vec<i64>,
    pub(super) deleted_from: Vec<i64>,
}

/// A fact, and its digests before and after.
pub(super) type Entry = (Key, Option<String>, Option<String>);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Sealing {
    /// All that others have committed so far is sealed.
    Others,
    /// The links so far no longer count, and all facts are listed anew.
    Afresh,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Link {
    pub(super) next: Counters,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) others: Option<Others>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) seals: Option<Sealing>,
    pub(super) facts: Vec<Entry>,
    /// The id and the SHA-256 of each new file.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) files: Vec<(i64, String)>,
}

/// A row of the table.
pub(super) struct Stored {
    pub(super) id: i64,
    pub(super) hash: String,
    pub(super) body: String,
}

pub(super) fn hash(previous: &str, body: &str) -> String {
    Sha256::hex([previous, body].concat())
}

pub(super) fn new_salt() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

pub(super) fn differences(before: &Digests, after: &Digests) -> Vec<Entry> {
    let keys = before.keys().chain(after.keys().filter(|key| !before.contains_key(key)));
    let changed = keys.filter(|key| before.get(key) != after.get(key));
    changed.map(|key| (key.clone(), before.get(key).cloned(), after.get(key).cloned())).collect()
}

fn json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|error| Error::new(ErrorKind::Internal, error.to_string()))
}

pub(super) fn load(db: &mut dyn Backend) -> Result<Vec<Stored>> {
    if !db.has_table(TABLE)? {
        return Ok(Vec::new());
    }
    let stored = |row: &Row| Stored {
        id: row.get(0).unwrap_or(0),
        hash: row.get(1).unwrap_or_default(),
        body: row.get(2).unwrap_or_default(),
    };
    Ok(db
        .query(&format!("SELECT * FROM {TABLE} ORDER BY link_id"), &[])?
        .iter()
        .map(stored)
        .collect())
}

/// The database does the search, since a chain can be long.
pub(super) fn file_digests(
    db: &mut dyn Backend,
    only: Option<i64>,
) -> Result<HashMap<i64, String>> {
    if !db.has_table(TABLE)? {
        return Ok(HashMap::new());
    }
    let (pattern, order) = match only {
        Some(id) => (format!("%[{id},\"%"), "DESC LIMIT 1"),
        None => ("%\"files\":[[%".into(), "ASC"),
    };
    let sql = format!("SELECT body FROM {TABLE} WHERE body LIKE $1 ORDER BY link_id {order}");
    let link = |row: &Row| serde_json::from_str::<Link>(&row.get::<String>(0).ok()?).ok();
    Ok(db
        .query(&sql, cells![pattern])?
        .iter()
        .filter_map(link)
        .flat_map(|link| link.files)
        .collect())
}

impl Tip {
    /// As the options have it. It fails if the chain is in a version that is not ours.
    pub(super) fn of(options: &Options) -> Result<Option<Self>> {
        match options.of_lake(VERSION_KEY) {
            None => Ok(None),
            Some(VERSION) => Ok(options.of_lake(TIP_KEY).and_then(|tip| serde_json::from_str(tip).ok())),
            Some(other) => Err(Error::unsupported(format!(
                "a newer release of lake has kept the hash chain in version {other}, and this one knows version {VERSION}"
            ))
            .hint("upgrade lake")),
        }
    }

    /// For a catalog that has none, or has lost it.
    pub(super) fn after(links: &[Stored]) -> Self {
        let Some(last) = links.last() else { return Self { salt: new_salt(), ..Self::default() } };
        let next = serde_json::from_str::<Link>(&last.body).unwrap_or_default().next;
        Self { links: last.id, head: last.hash.clone(), next, salt: new_salt() }
    }

    pub(super) fn start(db: &mut dyn Backend) -> Result<Self> {
        let tip = Self::after(&load(db)?);
        layout::create_own_table(db, TABLE)?;
        options::set(db, VERSION_KEY, VERSION).map(|()| tip)
    }

    /// What lies between the last link and the snapshot `head`.
    pub(super) fn others(&self, db: &mut dyn Backend, head: &Snapshot) -> Result<Option<Others>> {
        let (from, to) = (self.next, Counters::from(head));
        if to.0 <= from.0 {
            return Ok(None);
        }
        let (snapshots, objects, files) = (from.0..to.0, from.1..to.1, from.2..to.2);
        let mut others = Others { snapshots, objects, files, ..Others::default() };
        if self.links == 0 {
            others.events = 0..crate::events::last_id(db)?.saturating_add(1);
            return Ok(Some(others));
        }
        for record in snapshots::since(db, SnapshotId(from.0.saturating_sub(1)))? {
            for change in record.changes.entries() {
                let tables = match change.kind {
                    kind if kind.is_maintenance() => &mut others.repacked,
                    kind if kind.is_delete() => &mut others.deleted_from,
                    _ => continue,
                };
                if let Subject::Id(table) = change.subject
                    && !tables.contains(&table)
                {
                    tables.push(table);
                }
            }
        }
        Ok(Some(others))
    }

    pub(super) fn append(mut self, db: &mut dyn Backend, mut link: Link) -> Result<()> {
        self.next = link.next;
        let (mut facts, mut files) = (link.facts.into_iter(), link.files.into_iter());
        loop {
            link.facts = facts.by_ref().take(MAX_ENTRIES).collect();
            link.files = files.by_ref().take(MAX_ENTRIES).collect();
            let body = json(&link)?;
            (self.links, self.head) = (self.links.saturating_add(1), hash(&self.head, &body));
            db.insert(TABLE, cells![self.links, &*self.head, body])?;
            if facts.len() + files.len() == 0 {
                return options::set(db, TIP_KEY, &json(&self)?);
            }
            (link.others, link.seals) = (None, None);
        }
    }
}
