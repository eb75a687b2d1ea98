//! Storing a version of a set, and the pins that keep its snapshots.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use lake_catalog::{Change, Citing};
use lake_spec::{SnapshotId, count, same_name};

use super::document::{self, Document, FORMAT};
use super::edit::Draft;
use super::{Lakes, MemberChange, SetEdit, SetVersion, Sets, short};
use crate::{Commit, Error, ErrorKind, Lake, Maintenance, Result, Status};

/// What a write did, or would do.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct SetWritten {
    /// The new version or, if the write was equivalent to it, the latest.
    pub set: SetVersion,
    /// Whether there is a new version.
    pub is_new: bool,
    /// The members that it was about.
    pub changes: Vec<MemberChange>,
    /// What the user should know.
    pub notes: Vec<String>,
    /// The snapshots that could not be pinned and, in a dry run, why the write would be refused.
    pub warnings: Vec<String>,
}

/// A snapshot that expiry spares, for a set in this lake or another.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Pin {
    /// The set's name.
    pub name: String,
    /// That of its version.
    pub citation: String,
    /// The snapshot.
    pub snapshot: i64,
    /// Where the set's lake was, unless the pin is in that lake itself.
    pub holder: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Action {
    Create,
    Add,
    Update,
    Remove,
}

impl Sets {
    /// Makes a set of these members, each at its latest version unless it names a snapshot.
    ///
    /// Like every write, it is refused if a member was built from other versions of its inputs than
    /// those that the set pins, and it changes nothing if the set is so already.
    pub async fn create(&self, name: &str, edit: &SetEdit) -> Result<SetWritten> {
        if name.trim() != name
            || name.is_empty()
            || name.contains(|c: char| c.is_control() || "@/\\".contains(c))
        {
            return Err(Error::invalid(
                "a set's name cannot be empty, start or end with a blank, or hold @, / or \\",
            ));
        }
        self.write(Action::Create, name, edit).await
    }

    /// Adds members, tags and code. A member that is there stays at its version, unless another snapshot is named.
    pub async fn add(&self, name: &str, edit: &SetEdit) -> Result<SetWritten> {
        self.write(Action::Add, name, edit).await
    }

    /// Moves the named members, or all, to their latest versions, and adds the new tables of the set's patterns.
    pub async fn update(&self, name: &str, edit: &SetEdit) -> Result<SetWritten> {
        self.write(Action::Update, name, edit).await
    }

    /// Removes members, tags and code. With member tags, the members stay and lose those.
    ///
    /// A tag with an empty value stands for all values of its key.
    pub async fn remove(&self, name: &str, edit: &SetEdit) -> Result<SetWritten> {
        self.write(Action::Remove, name, edit).await
    }

    async fn write(&self, action: Action, name: &str, edit: &SetEdit) -> Result<SetWritten> {
        self.writer(&self.lake).dry_run(self.dry_run).scope().await?;
        let mut retries = self.lake.session().retries();
        loop {
            match Box::pin(self.attempt(action, name, edit)).await {
                Err(error) if retries.again_after(&error).await => {}
                outcome => return outcome,
            }
        }
    }

    async fn attempt(&self, action: Action, name: &str, edit: &SetEdit) -> Result<SetWritten> {
        let latest = match self.log(name).await {
            Err(error) if error.kind() == ErrorKind::NotFound && action == Action::Create => None,
            versions => versions?.pop(),
        };
        let before = match &latest {
            Some(set) if action != Action::Create => set.document.clone(),
            known => Document {
                format: FORMAT,
                name: known.as_ref().map_or(name, |set| &set.name).into(),
                ..Document::default()
            },
        };
        let mut draft = Draft::new(before.clone(), Lakes::new(self, &before)?);
        match action {
            Action::Create | Action::Add => draft.add(edit).await?,
            Action::Update => draft.update(edit).await?,
            Action::Remove => draft.remove(edit)?,
        }
        if draft.document.members.is_empty() {
            return Err(
                Error::invalid("a set cannot be empty").with_hint("give it a table with --member")
            );
        }
        for (alias, _) in &self.sources {
            draft.lakes.lake(Some(&lake_spec::fold(alias))).await?;
        }
        for alias in draft
            .document
            .members
            .iter()
            .filter_map(|member| member.source.clone())
            .collect::<BTreeSet<_>>()
        {
            draft
                .document
                .sources
                .extend(draft.lakes.describe(&alias).await?.map(|source| (alias, source)));
        }
        draft.lakes.check_given_are_used(&draft.document)?;
        let has_moved = |(alias, _): &(String, _)| {
            let place = |document: &Document| {
                Some(document.sources.get(&lake_spec::fold(alias))?.location.clone())
            };
            place(&before) != place(&draft.document)
        };
        draft.is_repaired |= action == Action::Update && self.sources.iter().any(has_moved);
        draft.document.tidy();

        let citation = draft.document.citation();
        let (set, is_new) = match latest {
            Some(latest) if latest.citation == citation && !draft.is_repaired => (latest, false),
            Some(latest) if action == Action::Create => {
                return Err(Error::new(
                    ErrorKind::AlreadyExists,
                    format!(
                        "there is a set {} already, with other members, tags or code",
                        latest.name
                    ),
                )
                .with_hint("change it with lake set add, remove or update"));
            }
            latest => {
                let message = self.info.message.clone().unwrap_or_else(|| summary(&before, &draft));
                let (name, document) = (draft.document.name.clone(), draft.document.clone());
                let (version, time) =
                    (latest.map_or(1, |set| set.version + 1), (self.lake.0.options.clock)());
                (
                    SetVersion {
                        name,
                        version,
                        citation,
                        time,
                        author: self.info.author.clone(),
                        message,
                        document,
                    },
                    true,
                )
            }
        };
        let mut warnings = if is_new { draft.stale_members().await? } else { Vec::new() };
        if self.dry_run {
            return Ok(SetWritten {
                set,
                is_new,
                changes: draft.changes,
                notes: draft.notes,
                warnings,
            });
        }
        if !warnings.is_empty() {
            return Err(Error::invalid(format!("the set {} would not be consistent:\n  {}", set.name, warnings.join("\n  ")))
                .with_hint("build those tables again from the right inputs; one lake set update then moves inputs and outputs together"));
        }
        let snapshots = self.pin_sources(&set, &draft.lakes, is_new, &mut warnings).await?;
        let set = if is_new {
            self.store(&set, snapshots, summary(&before, &draft), &draft.files).await?
        } else {
            set
        };
        Ok(SetWritten { set, is_new, changes: draft.changes, notes: draft.notes, warnings })
    }

    fn writer(&self, lake: &Lake) -> Maintenance {
        let mut writer = lake.maintenance();
        writer.settings.info = self.info.clone();
        writer
    }

    async fn commit(&self, lake: &Lake, citing: Citing) -> Result<Commit> {
        let committed =
            self.writer(lake).commit(vec![Change::Cite(Arc::new(citing))], Vec::new(), None).await;
        committed.map_err(|error| match error.kind() {
            ErrorKind::NotFound => Error::new(
                ErrorKind::Conflict,
                format!("commit conflict: {} meanwhile", error.message()),
            ),
            _ => error,
        })
    }

    /// Before a new version is stored, so that it is never without them. Returns the snapshots that are left for that to pin.
    async fn pin_sources(
        &self,
        set: &SetVersion,
        lakes: &Lakes,
        is_new: bool,
        warnings: &mut Vec<String>,
    ) -> Result<BTreeSet<SnapshotId>> {
        let (mut wanted, mut unpinned) = (BTreeMap::<_, BTreeSet<_>>::new(), BTreeMap::new());
        for member in set.members() {
            match lakes.scope(member).await {
                Ok(scope) => drop(
                    wanted
                        .entry(member.source.as_deref())
                        .or_default()
                        .insert(scope.state.snapshot.id),
                ),
                Err(error) if error.kind() == ErrorKind::Corrupt => {
                    warnings.push(error.message().into())
                }
                Err(error) => drop(unpinned.insert(member.source.as_deref(), error)),
            }
        }
        let own = if is_new { wanted.remove(&None).unwrap_or_default() } else { BTreeSet::new() };
        for (source, mut snapshots) in wanted {
            let (lake, holder) =
                (lakes.lake(source).await?, source.map(|_| self.lake.0.name.clone()));
            let is_there = |pin: &&Pin| pin.citation == set.citation && pin.holder == holder;
            for pin in lake.sets().pins().await?.iter().filter(is_there) {
                snapshots.remove(&SnapshotId(pin.snapshot));
            }
            if snapshots.is_empty() {
                continue;
            }
            match self
                .commit(
                    &lake,
                    Citing::Pin {
                        name: set.name.clone(),
                        citation: set.citation.clone(),
                        holder,
                        snapshots,
                    },
                )
                .await
            {
                Err(error) if error.kind() == ErrorKind::Conflict => return Err(error),
                outcome => unpinned.extend(outcome.err().map(|error| (source, error))),
            }
        }
        warnings.extend(unpinned.into_iter().map(|(source, error)| {
            format!(
                "no pin was written into {}, whose expiry may remove what the set cites: {}",
                source.unwrap_or("this lake"),
                error.message()
            )
        }));
        Ok(own)
    }

    async fn store(
        &self,
        set: &SetVersion,
        snapshots: BTreeSet<SnapshotId>,
        summary: String,
        files: &BTreeMap<String, Vec<u8>>,
    ) -> Result<SetVersion> {
        let version = Citing::Version {
            name: set.name.clone(),
            version: set.version,
            citation: set.citation.clone(),
            document: document::to_json(&set.document)?,
            files: files
                .iter()
                .map(|(sha256, bytes)| (sha256.clone(), BASE64_STANDARD.encode(bytes)))
                .collect(),
            summary,
            snapshots,
        };
        self.commit(&self.lake, version).await?;
        self.get(&format!("{}@v{}", set.name, set.version)).await
    }

    /// The snapshots of this lake that sets cite, oldest pin first.
    pub async fn pins(&self) -> Result<Vec<Pin>> {
        let pins = self.lake.with_catalog(|catalog| catalog.pins()).await?.into_iter();
        Ok(pins
            .map(|pin| Pin {
                name: pin.name,
                citation: pin.citation,
                snapshot: pin.snapshot.0,
                holder: pin.holder,
            })
            .collect())
    }

    /// Lets expiry have the snapshots that one version cites, in all its lakes, and returns those pins.
    ///
    /// The version stays in the set's log. In other lakes it removes only the pins that this one wrote
    /// from its present place. For a set of another lake, it removes all its pins in this one.
    pub async fn release(&self, citation: &str) -> Result<Vec<Pin>> {
        let (full, mut all) =
            (self.full_citation(citation).await?, vec![(self.lake.clone(), None)]);
        if let Ok(set) = self.get(&full).await {
            let lakes = Lakes::new(self, &set.document)?;
            for alias in set.document.sources.keys() {
                all.push((lakes.lake(Some(alias)).await?, Some(self.lake.0.name.clone())));
            }
        }
        let mut released = Vec::new();
        for (lake, holder) in all {
            let mut pins = lake.sets().pins().await?;
            pins.retain(|pin| pin.citation == full && (holder.is_none() || pin.holder == holder));
            if let Some(pin) = pins.first().filter(|_| !self.dry_run) {
                self.commit(
                    &lake,
                    Citing::Release { name: pin.name.clone(), citation: full.clone(), holder },
                )
                .await?;
            }
            released.extend(pins);
        }
        Ok(released)
    }

    /// Of a version of a set of this lake, or else of one that has pins here.
    async fn full_citation(&self, text: &str) -> Result<String> {
        let missing = match self.get(text).await {
            Err(error) if error.kind() == ErrorKind::NotFound => error,
            set => return Ok(set?.citation),
        };
        let (name, start) =
            text.split_once('@').map_or((None, text), |(name, start)| (Some(name), start));
        let pins = self.pins().await?.into_iter().filter(|pin| {
            !start.is_empty()
                && name.is_none_or(|name| same_name(name, &pin.name))
                && pin.citation.starts_with(&start.to_ascii_lowercase())
        });
        match Vec::from_iter(pins.map(|pin| pin.citation).collect::<BTreeSet<_>>()).as_slice() {
            [] => {
                Err(missing
                    .with_hint("lake set list --pins shows the citations that have pins here"))
            }
            [only] => Ok(only.clone()),
            several => {
                let shown: Vec<_> = several.iter().map(|own| short(own)).collect();
                Err(Error::invalid(format!(
                    "{text} is ambiguous: it can be {}",
                    shown.join(" or ")
                )))
            }
        }
    }
}

/// `add 1 member, move 4 members`.
fn summary(before: &Document, Draft { document, changes, is_repaired, .. }: &Draft) -> String {
    let counts = [("add", Status::New), ("move", Status::Changed), ("remove", Status::Removed)]
        .map(|(verb, status)| {
            (verb, changes.iter().filter(|change| change.status == status).count())
        });
    let mut parts: Vec<_> = counts
        .iter()
        .filter(|own| own.1 > 0)
        .map(|(verb, number)| format!("{verb} {}", count(*number, "member")))
        .collect();
    let is_retagged = |new: &super::Member| {
        before.members.iter().any(|old| old.is_version_of(new) && old.tags != new.tags)
    };
    let others = [
        (
            !before.members.is_empty()
                && (before.tags != document.tags || document.members.iter().any(is_retagged)),
            "change tags",
        ),
        (
            before.code != document.code,
            if before.code.is_empty() { "add code" } else { "change code" },
        ),
        (*is_repaired, "find members again"),
    ];
    parts.extend(others.iter().filter(|own| own.0).map(|own| own.1.into()));
    parts.join(", ")
}
