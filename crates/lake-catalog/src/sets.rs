//! `lake_set`, `lake_set_file` and `lake_pin`: the versions of sets, and the snapshots that sets cite.
//!
//! The engine words a version's document. Here it is text.

use std::collections::BTreeSet;

use lake_spec::{Error, ErrorKind, Result, SnapshotId, Time};

use crate::backend::{Backend, Row, cells};
use crate::events::Recorder;
use crate::{At, Catalog, layout, snapshots};

const VERSIONS: &str = "lake_set";
const FILES: &str = "lake_set_file";
const PINS: &str = "lake_pin";

/// A change to a set of this lake, or to the pins of any set.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub enum Citing {
    /// A new version, which is a conflict unless the set has had just `version - 1` so far.
    Version {
        name: String,
        version: i64,
        citation: String,
        document: String,
        /// The SHA-256 and the content, as text, of each code file.
        files: Vec<(String, String)>,
        /// What is new in it.
        summary: String,
        /// The snapshots of this lake that it cites.
        snapshots: BTreeSet<SnapshotId>,
    },
    /// Keeps snapshots that a version cites.
    Pin { name: String, citation: String, holder: Option<String>, snapshots: BTreeSet<SnapshotId> },
    /// Lets go of those of one citation, for one other lake or else for all.
    Release { name: String, citation: String, holder: Option<String> },
}

/// A row of `lake_set`, with its event.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub struct StoredSet {
    pub name: String,
    pub version: i64,
    pub citation: String,
    pub document: String,
    pub time: Time,
    pub author: Option<String>,
    pub message: String,
}

/// A snapshot that expiry spares.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub struct Pin {
    pub name: String,
    pub citation: String,
    pub snapshot: SnapshotId,
    /// Where the set's lake is, unless it is this one. Two lakes can have sets of one citation.
    pub holder: Option<String>,
}

fn short(name: &str, citation: &str) -> String {
    format!("{name}@{}", citation.chars().take(8).collect::<String>())
}

impl Citing {
    pub(crate) fn write(&self, db: &mut dyn Backend, events: &mut Recorder<'_>) -> Result<()> {
        match self {
            Self::Version { name, version, citation, document, files, summary, snapshots } => {
                [VERSIONS, FILES]
                    .iter()
                    .try_for_each(|table| layout::create_own_table(db, table))?;
                let known = db.query(&format!("SELECT set_name FROM {VERSIONS}"), &[])?;
                let is_own = |row: &&Row| {
                    row.get::<String>(0).is_ok_and(|own| lake_spec::same_name(&own, name))
                };
                if known.iter().filter(is_own).count() as i64 + 1 != *version {
                    return Err(Error::new(
                        ErrorKind::Conflict,
                        format!("commit conflict: the set {name} was written meanwhile"),
                    ));
                }
                let detail =
                    format!("Wrote version {version} of set {}: {summary}", short(name, citation));
                let event = events.record(db, "set", events.with_reason(detail))?;
                let message = events.info.message.as_deref().unwrap_or(summary);
                db.insert(
                    VERSIONS,
                    cells![event, &**name, *version, &**citation, message, &**document],
                )?;
                for (sha256, content) in files {
                    let sql = format!("SELECT 1 FROM {FILES} WHERE sha256 = $1");
                    if db.query(&sql, cells![&**sha256])?.is_empty() {
                        db.insert(FILES, cells![event, &**sha256, &**content])?;
                    }
                }
                let missing = unpinned(db, citation, None, snapshots)?;
                pin(db, event, [name, citation], None, &missing)
            }
            Self::Pin { name, citation, holder, snapshots } => {
                let missing = unpinned(db, citation, holder.as_deref(), snapshots)?;
                if missing.is_empty() {
                    return Ok(());
                }
                let ids: Vec<_> = missing.iter().map(ToString::to_string).collect();
                let plural = if ids.len() == 1 { "" } else { "s" };
                let detail = format!(
                    "Pinned snapshot{plural} {} for set {}",
                    ids.join(", "),
                    short(name, citation)
                );
                let event = events.record(db, "pinned", events.with_reason(detail))?;
                pin(db, event, [name, citation], holder.as_deref(), &missing)
            }
            Self::Release { name, citation, holder } => {
                let (mut sql, mut params) = (
                    format!("DELETE FROM {PINS} WHERE citation = $1"),
                    cells![&**citation].to_vec(),
                );
                if let Some(holder) = holder {
                    sql += " AND holder = $2";
                    params.push(holder.as_str().into());
                }
                if !db.has_table(PINS)? || db.count(&sql, &params)? == 0 {
                    return Ok(());
                }
                let detail =
                    format!("Released the snapshots that set {} cites", short(name, citation));
                events.record(db, "released", events.with_reason(detail)).map(drop)
            }
        }
    }
}

/// Those that the citation has not pinned yet. It fails if one has expired.
fn unpinned(
    db: &mut dyn Backend,
    citation: &str,
    holder: Option<&str>,
    wanted: &BTreeSet<SnapshotId>,
) -> Result<Vec<SnapshotId>> {
    let (pins, mut missing) = (pins(db)?, Vec::new());
    for id in wanted {
        snapshots::find(db, Some(At::Id(*id)))?;
        if !pins.iter().any(|pin| {
            (&*pin.citation, pin.holder.as_deref(), pin.snapshot) == (citation, holder, *id)
        }) {
            missing.push(*id);
        }
    }
    Ok(missing)
}

fn pin(
    db: &mut dyn Backend,
    event: i64,
    [name, citation]: [&String; 2],
    holder: Option<&str>,
    ids: &[SnapshotId],
) -> Result<()> {
    layout::create_own_table(db, PINS)?;
    ids.iter().try_for_each(|id| db.insert(PINS, cells![event, &**name, &**citation, *id, holder]))
}

pub(crate) fn pins(db: &mut dyn Backend) -> Result<Vec<Pin>> {
    if !db.has_table(PINS)? {
        return Ok(Vec::new());
    }
    let sql = format!(
        "SELECT set_name, citation, snapshot_id, holder FROM {PINS} ORDER BY event_id, snapshot_id"
    );
    let pin = |row: &Row| {
        Ok(Pin {
            name: row.get(0)?,
            citation: row.get(1)?,
            snapshot: SnapshotId(row.get(2)?),
            holder: row.get(3)?,
        })
    };
    db.query(&sql, &[])?.iter().map(pin).collect()
}

impl Catalog {
    /// Every pin, oldest first.
    pub fn pins(&self) -> Result<Vec<Pin>> {
        self.read(pins)
    }

    /// Every version of every set, oldest first.
    pub fn sets(&self) -> Result<Vec<StoredSet>> {
        let sql = format!(
            "SELECT s.set_name, s.set_version, s.citation, s.document, e.event_time, e.author, s.message \
             FROM {VERSIONS} s LEFT JOIN lake_event e ON e.event_id = s.event_id ORDER BY s.event_id"
        );
        let set = |row: &Row| {
            Ok(StoredSet {
                name: row.get(0)?,
                version: row.get(1)?,
                citation: row.get(2)?,
                document: row.get(3)?,
                time: row.get(4)?,
                author: row.get(5)?,
                message: row.get(6)?,
            })
        };
        self.read(|db| if db.has_table(VERSIONS)? { db.query(&sql, &[]) } else { Ok(Vec::new()) })?
            .iter()
            .map(set)
            .collect()
    }

    /// The content of a set's code file, as it was given.
    pub fn set_file(&self, sha256: &str) -> Result<Option<String>> {
        let sql = format!("SELECT content FROM {FILES} WHERE sha256 = $1");
        self.read(|db| db.query(&sql, cells![sha256]))?.pop().map(|row| row.get(0)).transpose()
    }
}
