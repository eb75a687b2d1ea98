//! Where a backup goes: a folder, a URL or a database on a server.

use std::fs::File;
use std::path::{Path, PathBuf};

use lake_catalog::{Access, Address, At, Catalog, Event, ListedFile, Mark, Options};

use crate::data_path::{absolute_folder, real_folder, real_path};
use crate::location::{self, CATALOG_FILE, DATA_FOLDER, Location};
use crate::maintenance::is_lake_name;
use crate::scratch::Scratch;
use crate::storage::{Claim, Writers, background, delete_all};
use crate::{BackupOptions, Error, ErrorKind, Lake, Result};

/// In a backup, the snapshot that was the latest when it was taken.
const BACKUP_KEY: &str = "lake.backup_of_snapshot";
/// The folder in which the catalog waits until all its files are there.
const UNFINISHED: &str = ".unfinished";
/// In the data path until a first backup is whole. It says whose the files there are.
const NOTICE: &str = "unfinished-backup.txt";

/// All its calls block.
pub(super) struct Target {
    lake: Lake,
    catalog: Location,
    /// The copy's data path.
    pub(super) data: String,
    prune: bool,
    unfinished: Unfinished,
    /// To a cleanup there, the new files are orphans until the catalog comes.
    _claim: Claim,
}

enum Unfinished {
    /// Within a folder that no other backup is writing to.
    Beside(PathBuf, #[expect(dead_code, reason = "held for its lock")] Option<File>),
    Apart(Scratch),
}

impl Unfinished {
    fn folder(&self) -> &Path {
        match self {
            Self::Beside(folder, _) => folder,
            Self::Apart(scratch) => scratch.path(),
        }
    }
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        if let Self::Beside(folder, _) = self {
            drop(std::fs::remove_dir_all(folder));
        }
    }
}

impl Target {
    pub(super) fn claim(lake: &Lake, place: &Path, options: &BackupOptions) -> Result<Self> {
        let (catalog, beside) = match location::parse(place)? {
            Location::Local { path, is_file: false } if !path.is_file() => {
                let folder = real_path(&path)?;
                let data = absolute_folder(&folder.join(DATA_FOLDER).to_string_lossy())?;
                (Location::Local { path: folder.join(CATALOG_FILE), is_file: true }, Some(data))
            }
            Location::Local { .. } => {
                return Err(Error::invalid("that is a file").with_hint("name a folder"));
            }
            Location::Url(url) => {
                let data = format!("{}{DATA_FOLDER}", location::folder_of(&url));
                lake.0.storage.locate(&url)?.check_is_writable()?;
                (Location::Url(url), Some(data))
            }
            server @ Location::Server(_) => (server, None),
        };
        let scratch = Scratch::new()?;
        let earlier = earlier(lake, &catalog, scratch.path())?.map(|(_, options, _)| options);
        let stored = earlier.as_ref().and_then(|options| options.of_lake("data_path"));
        // A folder may have moved since.
        let stored = stored.filter(|_| {
            earlier.as_ref().is_some_and(|options| !crate::data_path::is_beside(options))
        });
        let given = options.data_path.as_deref().map(absolute_folder).transpose()?;
        let usual = stored.map(str::to_owned).or(beside);
        if let Some(usual) = usual.as_ref().filter(|usual| {
            earlier.is_some() && given.as_ref().is_some_and(|given| given != *usual)
        }) {
            return Err(Error::invalid(format!("the backup there keeps its data in {usual}"))
                .with_hint("leave out --dest-data-path"));
        }
        let data = given.or(usual).ok_or_else(|| {
            Error::invalid("a catalog on a server needs a place for the copy's data")
                .with_hint("name one with --dest-data-path")
        })?;
        let (new, own) = (real_folder(&data)?, real_folder(&lake.0.data.root)?);
        if new.starts_with(&own) || own.starts_with(&new) {
            return Err(Error::invalid("that place belongs to the lake itself"));
        }
        if let Location::Server(server) = &catalog {
            lake.0.catalog.check_fits(&Catalog::unopened(
                Address::Server(server.clone()),
                Access::ReadOnly,
            ))?;
        }
        let root = lake.0.storage.locate(&data)?;
        root.check_is_writable()?;
        let unfinished = match &catalog {
            Location::Local { path, .. } => claim_folder(lake, path.parent().unwrap_or(path))?,
            _ => Unfinished::Apart(scratch),
        };
        root.local_path().map(std::fs::create_dir_all).transpose()?;
        if earlier.is_none() {
            reserve(lake, &catalog, &data, unfinished.folder())?;
        }
        Ok(Self {
            lake: lake.clone(),
            catalog,
            data,
            prune: options.prune,
            unfinished,
            _claim: Writers::new(root.local_path().map(Path::to_owned)).claim(),
        })
    }

    /// Copies the catalog as it is now, to where it waits. Returns its latest snapshot, and each file with its new path.
    pub(super) fn start(&self) -> Result<(i64, Vec<(ListedFile, String)>)> {
        let path = self.unfinished.folder().join(CATALOG_FILE);
        self.lake.0.catalog.copy_to(&path)?;
        let (copy, _) = Catalog::open_sqlite(&path, Access::ReadWrite)?;
        let (head, mut settings) = (
            copy.state(None)?.snapshot.id.0,
            self.lake.0.data.settings_of_backup(&self.catalog, &self.data),
        );
        settings.push((BACKUP_KEY, Some(head.to_string())));
        Ok((head, copy.make_self_contained(&settings)?))
    }

    /// Returns how many files were pruned.
    pub(super) fn finish(&self) -> Result<u64> {
        let (storage, leftovers) = (&self.lake.0.storage, self.put_catalog()?);
        let notice = storage.locate(&format!("{}{NOTICE}", self.data))?;
        // The backup is whole, and a notice that stays does it no harm.
        drop(background::wait(async move { notice.delete().await }));
        let doomed =
            leftovers.into_iter().map(|path| storage.locate(&path).map(|object| (path, object)));
        let doomed = doomed.collect::<Result<Vec<_>>>()?;
        let count = doomed.len() as u64;
        background::wait(async move { delete_all(doomed, &|| {}).await.map(|()| count) })
    }

    /// Returns the files to prune.
    fn put_catalog(&self) -> Result<Vec<String>> {
        let (path, lake) = (self.unfinished.folder().join(CATALOG_FILE), &self.lake);
        let (new, _) = Catalog::open_sqlite(&path, Access::ReadWrite)?;
        let earlier = earlier(lake, &self.catalog, self.unfinished.folder())?;
        if let Some((earlier, ..)) = &earlier {
            new.release_leftovers(earlier, (lake.0.options.clock)().into())?;
        }
        let mut leftovers = Vec::new();
        if self.prune {
            leftovers.extend(new.files()?.1.into_iter().map(|file| file.path.under(&self.data)));
            new.make_self_contained(&[])?;
        }
        let fill = |address| {
            let there = Catalog::unopened(address, Access::ReadWrite);
            there.fill_from(&new, earlier.as_ref().map(|(.., mark)| *mark))?;
            // A reader there can hold this up, until the next run.
            drop(there.scrub());
            Ok(())
        };
        match &self.catalog {
            Location::Server(server) => fill(Address::Server(server.clone())),
            // In a transaction, since someone may be using it.
            Location::Local { path: catalog, .. } if earlier.is_some() => {
                fill(Address::Sqlite(catalog.clone()))
            }
            // Closing it folds its log into the file.
            Location::Local { path: catalog, .. } => {
                drop(new);
                lake.0.catalog_file().map(|own| keep_private(own, &path)).transpose()?;
                std::fs::rename(path, catalog)?;
                Ok(crate::storage::sync(catalog, catalog.ancestors().count())?)
            }
            Location::Url(url) => {
                drop(new);
                let (storage, url) = (lake.0.storage.clone(), url.clone());
                background::wait(async move { storage.put(&path, &url).await })
            }
        }
        .map(|()| leftovers)
    }
}

/// Fails if the data path has files that an earlier try at this very backup has not left.
fn reserve(lake: &Lake, catalog: &Location, data: &str, scratch: &Path) -> Result<()> {
    let place = match catalog {
        Location::Server(server) => server.to_string(),
        _ => CATALOG_FILE.into(),
    };
    let own = format!(
        "A backup of the lake {} to {place} is under way, or has failed.\n",
        lake.0.catalog.birthmark()?
    );
    let (storage, folder, notice, copy) =
        (lake.0.storage.clone(), data.to_owned(), format!("{data}{NOTICE}"), scratch.join(NOTICE));
    let found = background::wait(async move { storage.list(&folder).await })?;
    let other = found
        .iter()
        .find(|file| file.path == notice)
        .or_else(|| found.iter().find(|file| is_lake_name(&file.path)));
    match other {
        Some(file)
            if file.path == notice
                && lake.0.storage.fetch(&notice, &copy).is_ok()
                && std::fs::read(&copy)? == own.as_bytes() =>
        {
            Ok(())
        }
        Some(file) => Err(Error::new(
            ErrorKind::AlreadyExists,
            format!("{data} has files of another lake or backup, such as {}", file.path),
        )
        .with_hint("choose another place for the data")),
        None => {
            let storage = lake.0.storage.clone();
            std::fs::write(&copy, own)?;
            background::wait(async move { storage.put(&copy, &notice).await })
        }
    }
}

fn claim_folder(lake: &Lake, folder: &Path) -> Result<Unfinished> {
    let is_new = !folder.exists();
    std::fs::create_dir_all(folder)?;
    if let Some(own) = lake.0.catalog_file().and_then(Path::parent).filter(|_| is_new) {
        keep_private(own, folder)?;
    }
    let lock = File::open(folder).ok();
    if let Some(Err(std::fs::TryLockError::WouldBlock)) = lock.as_ref().map(File::try_lock) {
        return Err(Error::new(ErrorKind::Busy, "another backup is writing there"));
    }
    // What a backup that was killed has left.
    drop(std::fs::remove_dir_all(folder.join(UNFINISHED)));
    std::fs::create_dir(folder.join(UNFINISHED))?;
    Ok(Unfinished::Beside(folder.join(UNFINISHED), lock))
}

/// Takes from a copy the rights that others lack on its original.
fn keep_private(original: &Path, copy: &Path) -> std::io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        let [old, new] =
            [original.metadata()?, copy.metadata()?].map(|file| file.permissions().mode());
        // A file system with no rights of its own may refuse.
        drop(std::fs::set_permissions(copy, PermissionsExt::from_mode(new & (old | 0o7700))));
    }
    Ok(())
}

/// The catalog that is there already, which must have no commit that the lake has not had.
fn earlier(
    lake: &Lake,
    catalog: &Location,
    scratch: &Path,
) -> Result<Option<(Catalog, Options, Mark)>> {
    let (address, is_own) = match catalog {
        Location::Local { path, .. } if !path.exists() => return Ok(None),
        Location::Local { path, .. } => {
            (Address::Sqlite(path.clone()), lake.0.catalog_file() == Some(path))
        }
        Location::Server(server) => (Address::Server(server.clone()), false),
        Location::Url(url) => {
            let copy = scratch.join("earlier.sqlite");
            match lake.0.storage.fetch(url, &copy) {
                Err(error) if error.kind() == ErrorKind::NotFound && error.hint().is_none() => {
                    return Ok(None);
                }
                fetched => fetched.map(|()| {
                    (Address::Sqlite(copy), real_folder(&lake.0.name).ok() == real_folder(url).ok())
                })?,
            }
        }
    };
    let (there, options) = match Catalog::open(address, Access::ReadOnly) {
        Err(error) if error.kind == ErrorKind::NotFound => return Ok(None),
        opened => opened?,
    };
    if is_own
        || there.identity()?.is_some_and(|theirs| Ok(Some(theirs)) == lake.0.catalog.identity())
    {
        return Err(Error::invalid("that place belongs to the lake itself"));
    }
    let mark = there.mark()?;
    check_is_replaceable(lake, &there, &options).map(|()| Some((there, options, mark)))
}

fn check_is_replaceable(lake: &Lake, there: &Catalog, options: &Options) -> Result<()> {
    let (head, taken_at) = (there.state(None)?.snapshot, options.of_lake(BACKUP_KEY));
    let own_events = lake.0.catalog.events()?;
    let is_new = |event: &Event| {
        event.kind == "amended" && !own_events.iter().any(|own| own.time == event.time)
    };
    let why = if taken_at.is_none() || there.birthmark()? != lake.0.catalog.birthmark()? {
        "it holds a lake that is not a backup of this one"
    } else if taken_at != Some(&head.id.to_string()) || there.events()?.iter().any(is_new) {
        "the backup there has been written to, and those commits would be lost"
    } else if !match lake.0.catalog.state(Some(At::Id(head.id))) {
        Ok(own) => own.snapshot.time == head.time,
        Err(_) => {
            lake.0.catalog.state(None)?.snapshot.id > head.id && lake.0.data.has_taken(options)
        }
    } {
        "the backup there may have commits that this lake lacks"
    } else {
        return Ok(());
    };
    Err(Error::new(ErrorKind::AlreadyExists, why).with_hint("choose another place"))
}
