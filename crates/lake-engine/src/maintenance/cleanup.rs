//! Deleting files, where every doubt keeps the file.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use lake_catalog::{Change, Deletion, ELSEWHERE};
use lake_spec::{FileId, Time, count, file_name};
use uuid::Uuid;

use super::{Cutoff, Maintained, Maintenance};
use crate::location::CATALOG_FILE;
use crate::progress::Meter;
use crate::scope::Scope;
use crate::storage::{Download, Found, Object, delete_all};
use crate::{Error, ErrorKind, Lake, Result, Retries};

pub(super) const OPTION: &str = "delete_older_than";
/// While a transaction is open, a file of this age may still be its own.
const LONGEST_TRANSACTION: Duration = Duration::from_secs(24 * 3600);

/// Why a file is left.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reason {
    NotLakes,
    Unmarked,
    Shared,
    InUse,
    TooNew,
}

#[derive(Default)]
struct Left(BTreeMap<Reason, Vec<String>>);

impl Left {
    fn add(&mut self, reason: Reason, path: &str) {
        self.0.entry(reason).or_default().push(path.into());
    }

    fn notes(self) -> Vec<String> {
        const OVERRULE: &str = "if no other lake uses the data path, add --sole-owner";
        let note = |(reason, paths): (Reason, Vec<String>)| {
            let (files, first) =
                (count(paths.len(), "file"), paths.first().cloned().unwrap_or_default());
            match reason {
                Reason::NotLakes => {
                    format!("left {files} that this lake did not write, such as {first}")
                }
                Reason::Unmarked => {
                    format!("left {files} without this lake's id, such as {first}; {OVERRULE}")
                }
                Reason::Shared => {
                    format!("left {files} that another copy of this lake may need; {OVERRULE}")
                }
                Reason::InUse => {
                    format!("left {files} that an open transaction may be about to commit")
                }
                Reason::TooNew => format!("left {files} that will be old enough later"),
            }
        };
        self.0.into_iter().map(note).collect()
    }
}

impl Maintenance {
    /// Deletes the files that expiry or compaction released before the cutoff, and returns their paths.
    ///
    /// The default is the option `delete_older_than`. A query that began before a file was released
    /// fails if the file goes under it, so leave time for the longest.
    pub async fn delete_released_files(
        &self,
        older_than: Option<Cutoff>,
    ) -> Result<Maintained<String>> {
        let scope = self.scope().await?;
        let (lake, cutoff) = (&scope.lake, self.cutoff(&scope, older_than)?);
        let (listed, released) = lake.with_catalog(|catalog| catalog.files()).await?;
        let listed: HashSet<_> =
            listed.iter().map(|file| identity(&file.path.path, file.id)).collect();
        let root = lake.0.storage.locate(&lake.0.data.root)?;
        let (mut left, mut doomed, mut settled) = (Left::default(), Vec::new(), Vec::new());
        for file in released {
            let path = file.path.under(&lake.0.data.root);
            let own = lake.0.storage.locate(&path).ok().filter(|object| object.is_within(&root));
            let name = identity(&file.path.path, file.id);
            match own.filter(|_| is_lake_name(name) || name != file_name(&path)) {
                _ if file.time >= cutoff => left.add(Reason::TooNew, &path),
                _ if listed.contains(name) => settled.push(file.path),
                None => {
                    left.add(Reason::NotLakes, &path);
                    settled.push(file.path);
                }
                Some(object)
                    if !self.sole_owner
                        && (lake.0.data.is_shared || object.is_linked_out_of(&root))
                        && !has_own_id(lake, &object, true).await? =>
                {
                    left.add(Reason::Shared, &path)
                }
                Some(object) => {
                    doomed.push((path, object));
                    settled.push(file.path);
                }
            }
        }
        let mut outcome = Maintained { notes: left.notes(), ..Maintained::default() };
        if !self.dry_run && !settled.is_empty() {
            // Or a data path that is not mounted would be taken for one that is clean.
            lake.with_catalog({
                let lake = lake.clone();
                move |catalog| lake.0.data.check_is_there(catalog).map_err(|error| error.cause)
            })
            .await?;
            lake.with_catalog(|catalog| catalog.check_is_writable()).await?;
            delete(lake, &doomed).await?;
            let change = Change::DeleteFiles(Deletion::Released(settled, doomed.len()));
            outcome.commits.push(self.commit(vec![change], Vec::new(), None).await?);
            // The name of a partition's folder is a value.
            if doomed.iter().any(|(path, _)| path.contains('=')) {
                outcome.notes.extend(super::expire::scrub(lake).await);
            }
        }
        Ok(Maintained { done: doomed.into_iter().map(|(path, _)| path).collect(), ..outcome })
    }

    /// Deletes the files that this lake wrote before the cutoff and never committed, and returns their paths.
    ///
    /// The default is the option `delete_older_than`.
    pub async fn delete_orphans(&self, older_than: Option<Cutoff>) -> Result<Maintained<String>> {
        let mut retries = Retries(self.settings.retry);
        loop {
            match self.try_to_delete_orphans(older_than).await {
                Err(error) if retries.again_after(&error).await => {}
                outcome => return outcome,
            }
        }
    }

    async fn try_to_delete_orphans(
        &self,
        older_than: Option<Cutoff>,
    ) -> Result<Maintained<String>> {
        let scope = self.scope().await?;
        let (lake, cutoff) = (&scope.lake, self.cutoff(&scope, older_than)?);
        // In this order: the writer of a file that was found has ended by the time that all are idle,
        // and so the catalog then has the file, or never will.
        let found = lake.0.storage.list(&lake.0.data.root).await?;
        let is_busy = lake.0.writers.are_busy().await?;
        let (listed, released) = lake.with_catalog(|catalog| catalog.files()).await?;
        let paths =
            listed.iter().map(|file| &file.path).chain(released.iter().map(|file| &file.path));
        // By name, which is unique, since one path can be spelled in many ways.
        let known: HashSet<_> = paths.map(|path| file_name(&path.path)).collect();

        let catalogs = found
            .iter()
            .filter(|file| file_name(&file.path) == CATALOG_FILE && lake.0.name != file.path);
        let inner_lakes: Vec<_> =
            catalogs.map(|file| file.path.trim_end_matches(CATALOG_FILE).to_owned()).collect();
        let (mut left, mut doomed) = (Left::default(), Vec::new());
        for Found { path, object, modified, .. } in
            found.into_iter().filter(|file| !known.contains(file_name(&file.path)))
        {
            let may_be_open =
                is_busy && modified.elapsed().map_or(true, |age| age < LONGEST_TRANSACTION);
            if !is_lake_name(&path)
                || !is_in_table_folder(&path, &lake.0.data.root)
                || inner_lakes.iter().any(|folder| path.starts_with(folder))
            {
                if path.ends_with(".parquet") {
                    left.add(Reason::NotLakes, &path);
                }
            } else if Time::from(modified) >= cutoff {
                left.add(Reason::TooNew, &path);
            } else if may_be_open {
                left.add(Reason::InUse, &path);
            } else if self.sole_owner
                || object.is_unfinished()
                || has_own_id(lake, &object, lake.0.data.is_shared).await?
            {
                doomed.push((path, object));
            } else {
                left.add(Reason::Unmarked, &path);
            }
        }
        let mut outcome = Maintained { notes: left.notes(), ..Maintained::default() };
        if !self.dry_run && !doomed.is_empty() {
            // On record first, so that a writer whom no lock has shown can no longer commit them.
            let names = doomed.iter().map(|(path, _)| file_name(path).to_owned()).collect();
            outcome.commits.push(
                self.commit(vec![Change::DeleteFiles(Deletion::Orphans(names))], Vec::new(), None)
                    .await?,
            );
            delete(lake, &doomed).await?;
        }
        Ok(Maintained { done: doomed.into_iter().map(|(path, _)| path).collect(), ..outcome })
    }

    /// A dry run with no age shows all that could go.
    fn cutoff(&self, scope: &Scope, given: Option<Cutoff>) -> Result<Time> {
        let cutoff =
            given.map_or_else(|| Cutoff::of_option(scope, OPTION), |given| Ok(Some(given)))?;
        cutoff.or(self.dry_run.then_some(Cutoff::ALL)).map(|cutoff| cutoff.time(scope)).ok_or_else(
            || {
                Error::invalid("deleting files needs an age")
                    .with_hint(format!("add --older-than or --all, or set the option {OPTION}"))
            },
        )
    }
}

/// A file's name, or the whole path of a backup's own copy of a registered file.
fn identity(path: &str, id: FileId) -> &str {
    if path.contains(&format!("/{ELSEWHERE}/{id}/")) { path } else { file_name(path) }
}

/// Whether a file lies where a writer puts one: in a table's folder and its partitions, or in the data path itself.
fn is_in_table_folder(path: &str, root: &str) -> bool {
    let folders = path.strip_prefix(root).unwrap_or(path).rsplit(['/', '\\']).skip(1);
    matches!(folders.skip_while(|folder| folder.contains('=')).count(), 0 | 2)
}

/// Whether a file is named as DuckLake names its own, finished or not.
pub(crate) fn is_lake_name(path: &str) -> bool {
    let parts =
        file_name(path).strip_prefix("ducklake-").and_then(|rest| rest.split_at_checked(36));
    parts.is_some_and(|(id, ending)| {
        let ending = ending
            .split_once('#')
            .filter(|(_, n)| n.parse::<u32>().is_ok())
            .map_or(ending, |(ending, _)| ending);
        Uuid::try_parse(id).is_ok()
            && [".parquet", "-delete.parquet", "-delete.puffin"].contains(&ending)
    })
}

async fn has_own_id(lake: &Lake, object: &Object, is_shared: bool) -> Result<bool> {
    let Some(size) = object.size().await? else { return Ok(false) };
    match Download::new(object.clone(), size, None).lake_id().await {
        Err(error) if error.kind() == ErrorKind::Io && object.local_path().is_none() => Err(error),
        id => Ok(id.ok().flatten().is_some_and(|id| lake.0.data.owns(id, is_shared))),
    }
}

async fn delete(lake: &Lake, files: &[(String, Object)]) -> Result<()> {
    let meter = Meter::new(lake, "Deleting files", files.len() as u64);
    delete_all(files.to_vec(), &|| meter.advance(1)).await
}
