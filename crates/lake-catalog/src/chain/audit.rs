//! Verifying a catalog against its chain, and sealing what the chain lacks.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use lake_spec::{Result, SnapshotId, sql_name};

use super::facts::{self, Digests, NONE, Selection};
use super::invariants;
use super::link::{self, Link, Sealing, Tip};
use super::parts::{Owner, Part, SNAPSHOT};
use super::replay::{Departure, Mismatch, Replay, Since, owner_of};
use crate::backend::Backend;
use crate::events::Recorder;
use crate::{Catalog, ListedFile, Snapshot, maintenance};

/// Something in a catalog that no commit explains.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fault {
    /// The snapshot that it is about.
    pub snapshot: Option<SnapshotId>,
    /// `removed`, `changed`, `added`, `chain` or `catalog`.
    pub kind: &'static str,
    /// A sentence on it.
    pub detail: String,
}

/// Snapshots in a row that the chain does not vouch for.
pub type Unsealed = RangeInclusive<i64>;

/// A file that some snapshot may need.
#[derive(Debug, Clone)]
pub struct AuditedFile {
    /// As the catalog lists it.
    pub listed: ListedFile,
    /// Its recorded SHA-256, and the snapshot with which that was recorded.
    pub sealed: Option<(String, SnapshotId)>,
}

/// What a catalog looked like at one moment.
#[derive(Debug)]
pub struct Audit {
    /// In the order of their snapshots.
    pub faults: Vec<Fault>,
    /// Oldest first.
    pub unsealed: Vec<Unsealed>,
    /// The files, which are still to be checked.
    pub files: Vec<AuditedFile>,
    /// The hash of the last link, if there is one.
    pub head: Option<String>,
    /// The latest snapshot.
    pub snapshot: SnapshotId,
    /// What has happened since the head that was asked for, and what other programs have touched.
    pub notes: Vec<String>,
    expected: (Option<Tip>, Snapshot),
    tip: Tip,
    known: Digests,
    found: Digests,
}

/// Has the chain vouch for a catalog as it was audited.
#[derive(Debug)]
pub struct Seal {
    /// The catalog must not have moved from there.
    pub(super) expected: (Option<Tip>, Snapshot),
    pub(super) tip: Tip,
    pub(super) link: Link,
    detail: String,
}

impl Audit {
    /// `files` has the id and the SHA-256 of every file. With `accepted` findings, the chain starts afresh.
    pub fn seal(&self, mut files: Vec<(i64, String)>, accepted: &[String]) -> Seal {
        const LISTED: usize = 20;
        let runs: Vec<_> = self
            .unsealed
            .iter()
            .map(|run| match run.start() == run.end() {
                true => run.start().to_string(),
                false => format!("{} to {}", run.start(), run.end()),
            })
            .collect();
        let (seals, facts, detail) = if accepted.is_empty() {
            let sealed: HashMap<_, _> =
                self.files.iter().map(|file| (file.listed.id.0, file.sealed.is_some())).collect();
            files.retain(|(id, _)| sealed.get(id) != Some(&true));
            let plural = if matches!(&self.unsealed[..], [only] if only.start() == only.end()) {
                ""
            } else {
                "s"
            };
            let detail = format!("Sealed snapshot{plural} {}", runs.join(", "));
            (Sealing::Others, link::differences(&self.known, &self.found), detail)
        } else {
            let (shown, more) = accepted.split_at(accepted.len().min(LISTED));
            let more =
                if more.is_empty() { String::new() } else { format!("; and {} more", more.len()) };
            let detail =
                format!("Sealed the lake as it is, and accepted: {}{more}", shown.join("; "));
            (Sealing::Afresh, link::differences(&Digests::new(), &self.found), detail)
        };
        let link = Link { seals: Some(seals), facts, files, ..Link::default() };
        Seal { expected: self.expected.clone(), tip: self.tip.clone(), link, detail }
    }
}

impl Seal {
    pub(crate) fn write(&self, db: &mut dyn Backend, events: &mut Recorder<'_>) -> Result<()> {
        events.record(db, "sealed", events.with_reason(self.detail.clone())).map(drop)
    }
}

impl Catalog {
    /// The recorded SHA-256 of one file, or else of every file, by its id.
    pub fn file_digests(&self, only: Option<i64>) -> Result<HashMap<i64, String>> {
        self.read(|db| link::file_digests(db, only))
    }

    /// Compares the catalog with its chain. `head` is one that the chain had earlier.
    pub fn audit(&self, head: Option<&str>) -> Result<Audit> {
        self.read(|db| {
            let (options, last) = self.load_head(db)?;
            let (stored, links) = (Tip::of(&options)?, link::load(db)?);
            let mut tip = Tip::after(&links);
            stored.iter().for_each(|stored| tip.salt.clone_from(&stored.salt));
            let mut replay = Replay::of(&links, head);
            tip.others(db, &last)?.into_iter().for_each(|others| replay.add_others(others));
            let found = facts::load(db, &Selection::all(), &tip.salt)?;
            replay.compare_all(&found);

            let names = table_names(db)?;
            let mut faults = invariants::check(db, &last, &names)?;
            faults.extend(invariants::check_others(db, &replay.unsealed)?);
            faults.extend(replay.mismatches.iter().map(|mismatch| describe(mismatch, &names)));
            faults.extend(replay.breaks.iter().map(|(id, snapshot)| Fault {
                snapshot: Some(SnapshotId(*snapshot)),
                kind: "chain",
                detail: format!("link {id} of the chain, at snapshot {snapshot}, was changed, or one before it was removed"),
            }));
            if stored.as_ref() != Some(&tip).filter(|_| !links.is_empty()) {
                let detail = "the chain does not end where the catalog says: its last links were removed or changed";
                faults.push(Fault { snapshot: None, kind: "chain", detail: detail.into() });
            }
            let mut notes = Vec::new();
            if let Some(head) = head {
                match since(replay.head.as_ref()) {
                    Ok(own) => notes = own,
                    Err(why) => faults.push(Fault { snapshot: None, kind: "chain", detail: format!("the head {head} {why}") }),
                }
            }
            notes.extend(replay.excused.iter().map(|table| {
                format!(
                    "unsealed commits have moved or deleted rows of {}, so its sealed snapshots are no longer vouched for in full",
                    names.get(table).cloned().unwrap_or(format!("table {table}"))
                )
            }));
            faults.sort();
            faults.dedup();

            let file = |listed: ListedFile| {
                let sealed = replay.files.get(&listed.id.0).map(|(sha256, id)| (sha256.clone(), SnapshotId(*id)));
                AuditedFile { listed, sealed }
            };
            // A catalog that cannot list its files has broken an invariant.
            let files = maintenance::listed(db).or_else(|error| match error.kind {
                lake_spec::ErrorKind::Corrupt if !faults.is_empty() => Ok(Vec::new()),
                _ => Err(error),
            })?;
            Ok(Audit {
                files: files.into_iter().map(file).collect(),
                faults,
                unsealed: replay.unsealed.iter().map(|others| others.snapshots.start..=others.snapshots.end.saturating_sub(1)).collect(),
                head: links.last().map(|link| link.hash.clone()),
                snapshot: last.id,
                notes,
                expected: (stored, last),
                tip,
                known: replay.known.into_iter().map(|(key, known)| (key, known.digest)).collect(),
                found,
            })
        })
    }
}

/// The last name of each table.
fn table_names(db: &mut dyn Backend) -> Result<HashMap<i64, String>> {
    let sql = "SELECT t.table_id, s.schema_name, t.table_name FROM ducklake_table t \
               JOIN ducklake_schema s ON s.schema_id = t.schema_id ORDER BY t.begin_snapshot";
    let rows = db.query(sql, &[])?;
    let names = rows.iter().filter_map(|row| {
        let [schema, name] =
            [row.get::<String>(1).ok()?, row.get(2).ok()?].map(|name| sql_name(&name));
        Some((row.get(0).ok()?, if schema == "main" { name } else { format!("{schema}.{name}") }))
    });
    Ok(names.collect())
}

fn describe(
    Mismatch { key, departure, snapshot }: &Mismatch,
    names: &HashMap<i64, String>,
) -> Fault {
    let (kind, verb) = match departure {
        Departure::Removed => ("removed", "was removed"),
        Departure::Changed => ("changed", "was changed"),
        Departure::Added => ("added", "was added without a commit"),
    };
    let shown = Part::named(key.part).map_or(key.part, |part| part.shown);
    let table = match names.get(&key.table) {
        Some(name) => format!(" of {name}"),
        None if key.table == NONE => String::new(),
        None => format!(" of table {}", key.table),
    };
    let id = key.owner;
    let (snapshot, detail) = match (owner_of(key), snapshot) {
        _ if key.is_end => (
            Some(id),
            format!(
                "what snapshot {id} deleted or replaced is not as it was: the end of {shown}{table} {verb}"
            ),
        ),
        _ if key.part == SNAPSHOT && *departure != Departure::Changed => {
            (Some(id), format!("snapshot {id} {verb}"))
        }
        (Owner::Snapshot, _) => (Some(id), format!("in snapshot {id}, {shown}{table} {verb}")),
        (Owner::Event, _) => (*snapshot, format!("in event {id}, {shown} {verb}")),
        (_, Some(at)) => (Some(*at), format!("in snapshot {at}, {shown}{table} {verb}")),
        (_, None) => (None, format!("{shown}{table}, with the id {id}, {verb}")),
    };
    Fault { snapshot: snapshot.map(SnapshotId), kind, detail }
}

/// Notes on what the links after a head have done, or why that head proves nothing.
fn since(since: Option<&Since>) -> Result<Vec<String>, &'static str> {
    let since = since.ok_or("is not in the chain: commits were removed, the chain was recomputed, or this is another lake")?;
    if !since.was_intact {
        return Err("does not follow from the links before it");
    }
    if since.has_restarted {
        return Err("no longer counts: findings have been accepted since, as lake log --all shows");
    }
    let (snapshot, links) = (since.snapshot, since.links);
    let mut notes = vec![match links {
        0 => "the given head is the chain's head".into(),
        1 => format!("the given head is that of snapshot {snapshot}, and 1 link follows it"),
        _ => format!("the given head is that of snapshot {snapshot}, and {links} links follow it"),
    }];
    // Anyone who can write the catalog can append a link, so these are for the reader to judge.
    let touched = || since.touched.iter().filter_map(|(key, departure)| Some((key, (*departure)?)));
    let amended = touched()
        .filter(|(key, departure)| key.part == SNAPSHOT && *departure == Departure::Changed);
    notes.extend(amended.map(|(key, _)| {
        format!("the record of snapshot {} has been amended since that head", key.owner)
    }));
    if let count @ 1.. = touched().count() {
        notes.push(format!(
            "later links have changed or removed {count} of the {} records that it covers, as maintenance, expiry, \
             amendments and some deletes do; compare lake log --all with what you expect",
            since.touched.len()
        ));
    }
    Ok(notes)
}
