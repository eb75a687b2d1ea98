//! The lakes that a set's members are in.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lake_spec::fold;
use parking_lot::Mutex;
use uuid::Uuid;

use super::document::{Document, SourceLake};
use super::{Member, Sets};
use crate::names::{CATALOG_NAME, TEMPORARY_CATALOG};
use crate::runtime::blocking;
use crate::scope::Scope;
use crate::text::shown;
use crate::{Error, ErrorKind, Lake, Result};

#[derive(Clone)]
pub(super) struct Lakes {
    pub(super) own: Lake,
    given: Arc<BTreeMap<String, PathBuf>>,
    known: Arc<BTreeMap<String, SourceLake>>,
    opened: Arc<Mutex<HashMap<String, Lake>>>,
}

impl Lakes {
    pub(super) fn new(sets: &Sets, document: &Document) -> Result<Self> {
        let mut given = BTreeMap::new();
        for (alias, location) in &sets.sources {
            let alias = fold(alias);
            if lake_spec::sql_name(&alias) != alias
                || [CATALOG_NAME, TEMPORARY_CATALOG].contains(&&*alias)
            {
                return Err(Error::invalid(format!(
                    "{} cannot be the alias of a lake",
                    shown(&alias)
                ))
                .with_hint("use letters, digits and _, and neither lake nor temp"));
            }
            if given.insert(alias.clone(), location.clone()).is_some() {
                return Err(Error::invalid(format!("the source {alias} is given twice")));
            }
        }
        Ok(Self {
            own: sets.lake.clone(),
            given: given.into(),
            known: document.sources.clone().into(),
            opened: Arc::default(),
        })
    }

    /// Or a slip in an alias would have the old place read without a word.
    pub(super) fn check_given_are_used(&self, document: &Document) -> Result<()> {
        match self.given.keys().find(|alias| {
            !document.sources.contains_key(*alias) && !self.known.contains_key(*alias)
        }) {
            Some(alias) => {
                Err(Error::invalid(format!("the set has no member from the source {alias}"))
                    .with_hint(format!("a table of that lake is written {alias}:TABLE")))
            }
            None => Ok(()),
        }
    }

    pub(super) fn birthmark(&self, alias: &str) -> Option<Uuid> {
        self.known.get(alias).map(|source| source.birthmark)
    }

    pub(super) fn all_open(&self) -> Vec<Lake> {
        self.opened.lock().values().chain([&self.own]).cloned().collect()
    }

    fn own_folder(&self) -> Option<&Path> {
        self.own.0.catalog_file()?.parent()
    }

    pub(super) async fn lake(&self, source: Option<&str>) -> Result<Lake> {
        let (this, source) = (self.clone(), source.map(str::to_owned));
        blocking(move || this.lake_now(source.as_deref())).await
    }

    /// Blocks.
    fn lake_now(&self, source: Option<&str>) -> Result<Lake> {
        let Some(alias) = source else { return Ok(self.own.clone()) };
        if let Some(lake) = self.opened.lock().get(alias) {
            return Ok(lake.clone());
        }
        let known = self.known.get(alias);
        let open = |location: &Path| {
            let lake = self.own.0.options.for_another_lake().open_now(location)?;
            match known {
                Some(known) if known.birthmark != lake.0.catalog.birthmark()? => {
                    Err(Error::invalid(format!(
                        "{} is not the lake that the set cites",
                        shown(location)
                    )))
                }
                _ => Ok(lake),
            }
        };
        let way_out = format!("say where it is with --source {alias}=LOCATION");
        let opened = match (self.given.get(alias), known) {
            (Some(location), _) => open(location),
            (None, Some(known)) => {
                let beside = known
                    .relative
                    .as_ref()
                    .zip(self.own_folder())
                    .map(|(path, folder)| folder.join(path));
                let beside = beside.and_then(|path| open(&path).ok());
                beside
                    .map_or_else(|| open(known.location.as_ref()), Ok)
                    .map_err(|error| error.with_hint(&way_out))
            }
            (None, None) => {
                return Err(
                    Error::not_found(format!("there is no source {alias}")).with_hint(way_out)
                );
            }
        };
        let lake =
            opened.map_err(|error| error.context(format!("cannot open the source {alias}")))?;
        self.opened.lock().insert(alias.into(), lake.clone());
        Ok(lake)
    }

    /// What to remember of a source: where it is if it has been opened, and else where it was.
    pub(super) async fn describe(&self, alias: &str) -> Result<Option<SourceLake>> {
        let Some(lake) = self.opened.lock().get(alias).cloned() else {
            return Ok(self.known.get(alias).cloned());
        };
        let relative = lake.0.catalog_file().zip(self.own_folder()).and_then(|(file, folder)| {
            let (up, shared) =
                folder.ancestors().enumerate().find(|(_, shared)| file.starts_with(shared))?;
            Some("../".repeat(up) + file.strip_prefix(shared).ok()?.to_str()?)
        });
        let birthmark = lake.with_catalog(|catalog| catalog.birthmark()).await?;
        Ok(Some(SourceLake { birthmark, location: lake.0.name.clone(), relative }))
    }

    pub(super) async fn scope(&self, member: &Member) -> Result<Scope> {
        let (this, member) = (self.clone(), member.clone());
        blocking(move || this.scope_now(&member)).await
    }

    /// Blocks. The snapshot that has the member.
    pub(super) fn scope_now(&self, member: &Member) -> Result<Scope> {
        let (lake, id) = (self.lake_now(member.source.as_deref())?, member.snapshot);
        let lost = |why: &str| {
            Error::corrupt(format!("the version of {member} that the set cites is lost: {why}"))
                .with_hint("DuckDB's expiry ignores pins, and a released version has none; read a backup, or an export of the set")
        };
        match Scope::load_blocking(&lake, Some(id.into())) {
            Ok(scope) if scope.state.snapshot.time.0 == member.snapshot_time => Ok(scope),
            Ok(_) => Err(lost(&format!("snapshot {id} of {} is another one", lake.0.name))),
            Err(error) if error.kind() == ErrorKind::NotFound => Err(lost(error.message())),
            Err(error) => Err(error),
        }
    }
}
