//! The facts that a chain vouches for, and where a catalog departs from them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::facts::{Digests, Key, NONE};
use super::link::{self, Link, Others, Sealing, Stored};
use super::parts::{DATA_FILE, DELETE_FILE, FILE_STATS, INLINED_DELETES, OF_ROWS, Owner, Part};

pub(super) struct Known {
    pub(super) digest: String,
    /// The latest snapshot when it was first recorded.
    snapshot: i64,
    /// Whether another program's maintenance or delete has since had a reason to touch it.
    is_exposed: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Departure {
    Removed,
    Changed,
    Added,
}

/// A fact that is not as the chain has it.
pub(super) struct Mismatch {
    pub(super) key: Key,
    pub(super) departure: Departure,
    /// The snapshot with which the chain first had it.
    pub(super) snapshot: Option<i64>,
}

#[derive(Default)]
pub(super) struct Replay {
    pub(super) known: BTreeMap<Key, Known>,
    /// The SHA-256 of each file, and the snapshot with which it was recorded.
    pub(super) files: HashMap<i64, (String, i64)>,
    pub(super) unsealed: Vec<Others>,
    pub(super) mismatches: Vec<Mismatch>,
    /// The tables with sealed facts that differ, as the work of another program may explain.
    pub(super) excused: BTreeSet<i64>,
    /// The links that do not follow from those before them, each with the snapshot that it may be of.
    pub(super) breaks: Vec<(i64, i64)>,
    /// What became of the head that was asked for.
    pub(super) head: Option<Since>,
}

/// What the links after a head have done.
#[derive(Default)]
pub(super) struct Since {
    pub(super) snapshot: i64,
    pub(super) links: usize,
    pub(super) was_intact: bool,
    pub(super) has_restarted: bool,
    /// The facts of that time, and whether a later link has changed or removed each.
    pub(super) touched: BTreeMap<Key, Option<Departure>>,
}

pub(super) fn owner_of(key: &Key) -> Owner {
    Part::named(key.part).filter(|_| !key.is_end).map_or(Owner::Snapshot, |part| part.owner)
}

impl Others {
    fn owns(&self, key: &Key) -> bool {
        let ids = match owner_of(key) {
            Owner::Snapshot => &self.snapshots,
            Owner::Object => &self.objects,
            Owner::File => &self.files,
            Owner::Event => &self.events,
        };
        ids.contains(&key.owner)
    }

    fn may_touch(&self, key: &Key) -> bool {
        // A flush that only folds inlined deletes into files calls itself a delete.
        (OF_ROWS.contains(&key.part) && self.repacked.contains(&key.table))
            || ([DELETE_FILE, INLINED_DELETES].contains(&key.part)
                && self.deleted_from.contains(&key.table))
    }
}

impl Replay {
    pub(super) fn of(links: &[Stored], wanted_head: Option<&str>) -> Self {
        let (mut this, mut previous, mut last_snapshot) = (Self::default(), (0, ""), -1);
        for stored in links {
            let link = serde_json::from_str::<Link>(&stored.body).ok();
            last_snapshot = link
                .as_ref()
                .map_or(last_snapshot, |link| last_snapshot.max(link.next.0.saturating_sub(1)));
            let follows = stored.id.checked_sub(1) == Some(previous.0)
                && stored.hash == link::hash(previous.1, &stored.body);
            let is_sound = follows && link.is_some();
            this.head.iter_mut().for_each(|since| since.links += 1);
            this.apply(link.unwrap_or_default(), last_snapshot);
            if !is_sound {
                this.breaks.push((stored.id, last_snapshot));
            }
            if this.head.is_none() && wanted_head.is_some_and(|head| stored.hash == head) {
                this.head = Some(Since {
                    snapshot: last_snapshot,
                    was_intact: this.breaks.is_empty(),
                    touched: this.known.keys().map(|key| (key.clone(), None)).collect(),
                    ..Since::default()
                });
            }
            previous = (stored.id, &stored.hash);
        }
        this
    }

    pub(super) fn add_others(&mut self, others: Others) {
        if !others.repacked.is_empty() || !others.deleted_from.is_empty() {
            for (key, known) in &mut self.known {
                known.is_exposed |= others.may_touch(key);
            }
        }
        self.unsealed.push(others);
    }

    fn apply(&mut self, link: Link, snapshot: i64) {
        match link.seals {
            Some(Sealing::Afresh) => {
                let head = self.head.take().map(|since| Since { has_restarted: true, ..since });
                *self = Self { head, ..Self::default() };
            }
            Some(Sealing::Others) => {
                self.unsealed.clear();
                // Whoever holds an earlier head still wants to know.
                self.excused.retain(|_| self.head.is_some());
                self.known.values_mut().for_each(|known| known.is_exposed = false);
            }
            None => {}
        }
        link.others.into_iter().for_each(|others| self.add_others(others));
        for (id, sha256) in link.files {
            let (known, at) = self.files.entry(id).or_insert((sha256.clone(), snapshot));
            if *known != sha256 {
                let key = Key { part: DATA_FILE, is_end: false, table: NONE, owner: id };
                self.mismatches.push(Mismatch {
                    key,
                    departure: Departure::Changed,
                    snapshot: Some(*at),
                });
            }
        }
        for (key, old, new) in link.facts {
            let is_unknown = !self.known.contains_key(&key) && old.is_some();
            if self.compare(&key, old.as_deref()) && is_unknown {
                // What others wrote is no more sealed for having been moved.
                continue;
            }
            if let Some(touched) = self.head.as_mut().and_then(|since| since.touched.get_mut(&key))
            {
                *touched =
                    Some(if new.is_some() { Departure::Changed } else { Departure::Removed });
            }
            let was = self.known.remove(&key);
            if let Some(digest) = new {
                let (snapshot, is_exposed) =
                    was.map_or((snapshot, false), |was| (was.snapshot, was.is_exposed));
                self.known.insert(key, Known { digest, snapshot, is_exposed });
            }
        }
    }

    /// Notes a mismatch unless a fact is as it may be, and returns whether it is.
    fn compare(&mut self, key: &Key, found: Option<&str>) -> bool {
        let known = self.known.get(key);
        // Rows go one by one from these, and from the others all at once.
        let is_divisible = key.is_end || key.part == INLINED_DELETES;
        let departure = match (known, found) {
            (None, None) => return true,
            (Some(known), Some(found)) if known.digest == found => return true,
            (Some(known), found) if known.is_exposed && (is_divisible || found.is_none()) => {
                self.excused.insert(key.table);
                return true;
            }
            (Some(_), None) if key.part == FILE_STATS => return true,
            (None, Some(_))
                if self
                    .unsealed
                    .iter()
                    .any(|others| others.owns(key) || (key.is_end && others.may_touch(key))) =>
            {
                return true;
            }
            (Some(_), Some(_)) => Departure::Changed,
            (Some(_), None) => Departure::Removed,
            (None, Some(_)) => Departure::Added,
        };
        let snapshot = known.map(|known| known.snapshot);
        self.mismatches.push(Mismatch { key: key.clone(), departure, snapshot });
        false
    }

    pub(super) fn compare_all(&mut self, found: &Digests) {
        let missing = self.known.keys().filter(|key| !found.contains_key(key));
        for key in missing.cloned().collect::<Vec<_>>() {
            self.compare(&key, None);
        }
        for (key, digest) in found {
            self.compare(key, Some(digest));
        }
    }
}
