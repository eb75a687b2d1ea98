//! Citable sets of exact table versions.
//!
//! A version is a `document`, whose hash is its citation. An `edit` makes the next one from what a
//! `selector` names in the set's `lakes`, `parents` refuses outputs that do not fit its inputs, and
//! `write` pins and stores it. `open` serves queries, and `export` makes a folder that stands alone.

mod document;
mod edit;
mod export;
mod lakes;
mod open;
mod parents;
mod selector;
mod write;

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use lake_catalog::{CommitInfo, StoredSet};
use lake_spec::same_name;

use self::document::Document;
pub use self::document::{CodeFile, Member, Tags};
pub use self::edit::{MemberChange, SetEdit};
pub use self::export::verify_set_export;
use self::lakes::Lakes;
pub use self::open::{OpenSet, SetCheck};
pub use self::write::{Pin, SetWritten};
use crate::names::unknown;
use crate::{Error, Lake, Result};

/// The sets of a lake. Made by [`Lake::sets`].
///
/// A set is a named list of table versions, from this lake or others. Each change makes a new
/// version, whose hash is its citation. Where one is wanted, `NAME` is a set's latest version,
/// `NAME@v2` its second, and any unique start of a citation will do, with or without `NAME@`.
///
/// ```
/// use lake_engine::SetEdit;
///
/// # #[tokio::main]
/// # async fn main() -> lake_engine::Result<()> {
/// # let folder = tempfile::tempdir()?;
/// # let lake = lake_engine::Lake::create(folder.path()).await?;
/// lake.session().sql("CREATE TABLE dm AS FROM range(100)").await?;
/// let cut = lake.sets().create("csr", &SetEdit::new().member("dm")).await?.set;
/// lake.session().sql("DELETE FROM dm").await?;
///
/// let cited = lake.sets().open(&cut.citation).await?;
/// assert_eq!(cited.hash("dm").await?.rows, 100);
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Sets {
    lake: Lake,
    info: CommitInfo,
    /// Each by its alias. A location may hold a password.
    sources: Vec<(String, PathBuf)>,
    dry_run: bool,
}

impl std::fmt::Debug for Sets {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Sets").field("lake", &self.lake).finish_non_exhaustive()
    }
}

/// One version of a set.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct SetVersion {
    /// The set's name.
    pub name: String,
    /// Counted from 1.
    pub version: i64,
    /// The SHA-256 of its name, tags, members and code.
    pub citation: String,
    /// When it was written.
    pub time: SystemTime,
    /// By whom.
    pub author: Option<String>,
    /// Why, or else what changed.
    pub message: String,
    document: Document,
}

impl SetVersion {
    fn of(stored: StoredSet) -> Result<Self> {
        let StoredSet { name, version, citation, document, time, author, message } = stored;
        let document = Document::parse(&document)
            .and_then(|document| document.check(&citation).map(|()| document));
        let document = document.map_err(|error| {
            error.context(format!("cannot read version {version} of the set {name}"))
        })?;
        Ok(Self { name, version, citation, time: time.into(), author, message, document })
    }

    /// By lake and name.
    pub fn members(&self) -> &[Member] {
        &self.document.members
    }

    /// Those of the set itself.
    pub fn tags(&self) -> &Tags {
        &self.document.tags
    }

    /// The files that go with the data.
    pub fn code(&self) -> &[CodeFile] {
        &self.document.code
    }
}

/// `csr@075773e9`.
impl std::fmt::Display for SetVersion {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}@{}", self.name, short(&self.citation))
    }
}

fn short(hash: &str) -> &str {
    hash.get(..8).unwrap_or(hash)
}

impl Lake {
    /// Its citable sets of table versions.
    pub fn sets(&self) -> Sets {
        Sets {
            lake: self.clone(),
            info: self.0.options.info.clone(),
            sources: Vec::new(),
            dry_run: false,
        }
    }
}

impl Sets {
    /// Who writes.
    pub fn author(mut self, author: impl Into<String>) -> Self {
        self.info.author = Some(author.into());
        self
    }

    /// Why.
    pub fn message(mut self, message: impl Into<String>) -> Self {
        self.info.message = Some(message.into());
        self
    }

    /// Says where the lake is whose tables are called `alias:TABLE`.
    ///
    /// A set remembers that, without any password. So this is needed again only if the lake has moved.
    pub fn source(mut self, alias: impl Into<String>, location: impl AsRef<Path>) -> Self {
        self.sources.push((alias.into(), location.as_ref().into()));
        self
    }

    /// Has writes only say what they would do.
    pub fn dry_run(mut self, dry_run: bool) -> Self {
        self.dry_run = dry_run;
        self
    }

    async fn stored(&self) -> Result<Vec<StoredSet>> {
        self.lake.with_catalog(|catalog| catalog.sets()).await
    }

    /// The latest version of each set, by name.
    pub async fn list(&self) -> Result<Vec<SetVersion>> {
        let latest = self.stored().await?.into_iter().map(|set| (lake_spec::fold(&set.name), set));
        latest
            .collect::<std::collections::BTreeMap<_, _>>()
            .into_values()
            .map(SetVersion::of)
            .collect()
    }

    /// Every version of a set, oldest first.
    pub async fn log(&self, name: &str) -> Result<Vec<SetVersion>> {
        let all = self.stored().await?;
        versions_of(&all, name)?.into_iter().cloned().map(SetVersion::of).collect()
    }

    /// One version. This needs no other lake.
    pub async fn get(&self, citation: &str) -> Result<SetVersion> {
        SetVersion::of(resolve(&self.stored().await?, citation)?.clone())
    }

    /// One version, for reading its members. Each other lake is opened when it is first needed.
    pub async fn open(&self, citation: &str) -> Result<OpenSet> {
        let mut set = self.get(citation).await?;
        // A later version knows better where a lake is.
        for later in self
            .log(&set.name)
            .await
            .unwrap_or_default()
            .iter()
            .filter(|own| own.version > set.version)
        {
            for (alias, source) in &mut set.document.sources {
                let now = later
                    .document
                    .sources
                    .get(alias)
                    .filter(|now| now.birthmark == source.birthmark);
                now.into_iter().for_each(|now| source.clone_from(now));
            }
        }
        let lakes = Lakes::new(self, &set.document)?;
        lakes.check_given_are_used(&set.document)?;
        Ok(OpenSet::new(set, lakes))
    }
}

fn versions_of<'a>(all: &'a [StoredSet], name: &str) -> Result<Vec<&'a StoredSet>> {
    let own: Vec<_> = all.iter().filter(|set| same_name(&set.name, name)).collect();
    if own.is_empty() {
        let known = all
            .iter()
            .filter(|set| set.version == 1)
            .map(|set| (set.name.clone(), set.name.clone()));
        return Err(unknown(format!("set {name}"), name, known.collect()));
    }
    Ok(own)
}

fn resolve<'a>(all: &'a [StoredSet], text: &str) -> Result<&'a StoredSet> {
    let text = text.trim();
    let is_hex = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    let (among, wanted, number) = match (text.split_once('@'), versions_of(all, text)) {
        (Some((name, wanted)), _) => (
            versions_of(all, name)?,
            wanted,
            wanted.trim_start_matches(['v', 'V']).parse::<i64>().ok(),
        ),
        (None, Ok(own)) => (own.clone(), "", own.last().map(|set| set.version)),
        (None, Err(_)) if is_hex => (all.iter().collect(), text, None),
        (None, Err(error)) => return Err(error),
    };
    let start = wanted.to_ascii_lowercase();
    let fits = |set: &&StoredSet| {
        Some(set.version) == number || (!start.is_empty() && set.citation.starts_with(&start))
    };
    let found: Vec<_> = among.into_iter().filter(fits).collect();
    // A set that has come back to an earlier state has that citation twice.
    match found.last() {
        Some(last) if found.iter().all(|set| set.citation == last.citation) => Ok(last),
        Some(_) => {
            let shown: Vec<_> = found
                .iter()
                .map(|set| format!("{}@v{} ({})", set.name, set.version, short(&set.citation)))
                .collect();
            Err(Error::invalid(format!("{text} is ambiguous: it can be {}", shown.join(" or ")))
                .with_hint("give more of the citation"))
        }
        None => Err(Error::not_found(format!("no version of a set is {text}"))
            .with_hint("lake set list and lake set log NAME show the citations")),
    }
}
