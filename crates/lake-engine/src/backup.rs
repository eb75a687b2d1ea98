//! A copy of a lake that opens on its own.

use std::fs::File;
use std::path::{Path, PathBuf};

use futures::{StreamExt, TryStreamExt, stream};
use lake_catalog::{Access, At, Catalog, Event, ListedFile};

use crate::data_path::real_path;
use crate::location::{CATALOG_FILE, DATA_FOLDER};
use crate::progress::Meter;
use crate::runtime::blocking;
use crate::storage::{Claim, Download, Upload, Writers};
use crate::{Error, ErrorKind, Lake, Result};

/// In a backup, the snapshot that was the latest when it was taken.
const BACKUP_KEY: &str = "lake.backup_of_snapshot";
/// The folder in which the catalog waits until all its files are there.
const UNFINISHED: &str = ".unfinished";
const CHUNK_BYTES: u64 = 8 << 20;
/// How often it starts again when maintenance deletes a file under it.
const ATTEMPTS: usize = 10;

/// What a backup did.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Backup {
    /// The latest snapshot that the copy has.
    pub snapshot_id: i64,
    /// How many data and delete files it has.
    pub files: u64,
    /// How many of them were not there yet.
    pub files_copied: u64,
    /// Their size.
    pub bytes_copied: u64,
}

impl Lake {
    /// Copies the lake, as it is at one moment and with all its history, to a folder.
    ///
    /// Others can go on writing. The copy is a lake that needs nothing else, registered files included.
    /// If the folder has an earlier backup, only new files are copied, and its catalog is replaced last.
    pub async fn backup(&self, folder: impl AsRef<Path>) -> Result<Backup> {
        let thing = format!("cannot back up to {}", folder.as_ref().display());
        let (lake, folder) = (self.clone(), folder.as_ref().to_owned());
        let run = async {
            let target = blocking(move || Target::claim(&lake, &folder)).await?;
            let mut backup = Backup::default();
            for _ in 0..ATTEMPTS {
                if self.copy_all(&target, &mut backup).await? {
                    return blocking(move || target.finish()).await.map(|()| backup);
                }
            }
            Err(Error::new(
                ErrorKind::Busy,
                "maintenance kept deleting files that were still to be copied",
            ))
        };
        run.await.map_err(|error| error.context(thing))
    }

    /// Returns whether the folder then has every file that the catalog listed.
    async fn copy_all(&self, target: &Target, backup: &mut Backup) -> Result<bool> {
        let (lake, unfinished, home) =
            (self.clone(), target.unfinished(), target.folder.join(CATALOG_FILE));
        let (head, files) = blocking(move || {
            lake.0.catalog.copy_to(&unfinished)?;
            let (copy, _) = Catalog::open_sqlite(&unfinished, Access::ReadWrite)?;
            let (head, mut settings) =
                (copy.state(None)?.snapshot.id.0, lake.0.data.settings_of_backup(&home)?);
            settings.push((BACKUP_KEY, Some(head.to_string())));
            Ok::<_, Error>((head, copy.make_self_contained(&settings)?))
        })
        .await?;
        (backup.snapshot_id, backup.files) = (head, files.len() as u64);

        let data = target.folder.join(DATA_FOLDER);
        let files: Vec<_> = files.into_iter().map(|(file, path)| (file, data.join(path))).collect();
        let mut new = missing(files.clone()).await?;
        new.sort_by(|a, b| a.1.cmp(&b.1));
        new.dedup_by(|a, b| a.1 == b.1);
        let meter = &Meter::new(
            self,
            "Copying files",
            new.iter().map(|(file, _)| file.size.unsigned_abs()).sum(),
        );
        let copies =
            stream::iter(new).map(|(file, path)| self.copy_unless_released(file, path, meter));
        let sizes: Vec<_> = copies.buffer_unordered(4).try_collect().await?;
        backup.files_copied += sizes.iter().flatten().count() as u64;
        backup.bytes_copied += sizes.iter().flatten().sum::<u64>();
        Ok(missing(files).await?.is_empty())
    }

    async fn copy_unless_released(
        &self,
        file: ListedFile,
        to: PathBuf,
        meter: &Meter,
    ) -> Result<Option<u64>> {
        let (from, id) = (file.path.under(&self.0.data.root), file.id);
        match self.copy(&from, file.size, &to, meter).await {
            Ok(()) => Ok(Some(file.size.unsigned_abs())),
            Err(_) if !self.with_catalog(move |catalog| catalog.has_file(id)).await? => Ok(None),
            Err(error) => Err(error.context(format!("cannot copy {from}"))),
        }
    }

    async fn copy(&self, from: &str, size: i64, to: &Path, meter: &Meter) -> Result<()> {
        let source = self.0.storage.locate(from)?;
        if let Some(actual) = source.size().await?.filter(|actual| *actual != size) {
            return Err(Error::corrupt(format!(
                "it has changed: it has {actual} bytes, where the catalog says {size}"
            ))
            .with_hint("put the old file back, or expire the snapshots that need it"));
        }
        let download = Download::new(source, size, None);
        let mut upload = Upload::new(
            self.0.storage.locate(&to.to_string_lossy())?,
            to.ancestors().count(),
            None,
        );
        for start in (0..size.unsigned_abs()).step_by(CHUNK_BYTES as usize) {
            let bytes = download.range(start..size.unsigned_abs().min(start + CHUNK_BYTES)).await?;
            meter.advance(bytes.len() as u64);
            upload.write(bytes.into()).await?;
        }
        upload.finish().await.map(|(_, file)| file.keep())
    }
}

/// Those that are not at their new paths with their sizes.
async fn missing(mut files: Vec<(ListedFile, PathBuf)>) -> Result<Vec<(ListedFile, PathBuf)>> {
    blocking(move || {
        files.retain(|(file, path)| {
            !path.metadata().is_ok_and(|there| there.len() == file.size.unsigned_abs())
        });
        Ok::<_, Error>(files)
    })
    .await
}

/// The folder of a backup, which no other backup is writing to.
struct Target {
    lake: Lake,
    folder: PathBuf,
    _lock: Option<File>,
    /// To a cleanup there, the new files are orphans until the catalog comes.
    _claim: Claim,
}

impl Target {
    fn claim(lake: &Lake, folder: &Path) -> Result<Self> {
        if let Some(scheme) = folder.to_str().and_then(lake_spec::url_scheme) {
            return Err(Error::unsupported(format!("backups to {scheme}:// are not supported"))
                .with_hint("name a folder"));
        }
        let folder = real_path(folder)?;
        let (data, own) =
            (real_path(&folder.join(DATA_FOLDER))?, real_path(Path::new(&lake.0.data.root))?);
        if data.starts_with(&own)
            || own.starts_with(&data)
            || folder.join(CATALOG_FILE) == lake.0.path
        {
            return Err(Error::invalid("that place belongs to the lake itself"));
        }
        check_is_replaceable(lake, &folder.join(CATALOG_FILE))?;
        if folder.is_file() {
            return Err(Error::invalid("that is a file").with_hint("name a folder"));
        }
        let is_new = !folder.exists();
        std::fs::create_dir_all(&folder)?;
        if let Some(own) = lake.0.path.parent().filter(|_| is_new) {
            keep_private(own, &folder)?;
        }
        let lock = File::open(&folder).ok();
        if let Some(Err(std::fs::TryLockError::WouldBlock)) = lock.as_ref().map(File::try_lock) {
            return Err(Error::new(ErrorKind::Busy, "another backup is writing there"));
        }
        // What a backup that was killed has left.
        drop(std::fs::remove_dir_all(folder.join(UNFINISHED)));
        [data.clone(), folder.join(UNFINISHED)].iter().try_for_each(std::fs::create_dir_all)?;
        Ok(Self {
            lake: lake.clone(),
            folder,
            _lock: lock,
            _claim: Writers::new(Some(data)).claim(),
        })
    }

    fn unfinished(&self) -> PathBuf {
        self.folder.join(UNFINISHED).join(CATALOG_FILE)
    }

    fn finish(self) -> Result<()> {
        let catalog = self.folder.join(CATALOG_FILE);
        check_is_replaceable(&self.lake, &catalog)?;
        if catalog.exists() {
            // Through SQLite, since someone may be reading it.
            let (new, _) = Catalog::open_sqlite(&self.unfinished(), Access::ReadWrite)?;
            let now = (self.lake.0.options.clock)().into();
            new.release_leftovers(&Catalog::open_sqlite(&catalog, Access::ReadOnly)?.0, now)?;
            return Ok(new.copy_to(&catalog)?);
        }
        keep_private(&self.lake.0.path, &self.unfinished())?;
        std::fs::rename(self.unfinished(), &catalog)?;
        Ok(crate::storage::sync(&catalog, catalog.ancestors().count())?)
    }
}

impl Drop for Target {
    fn drop(&mut self) {
        drop(std::fs::remove_dir_all(self.folder.join(UNFINISHED)));
    }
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

/// Fails unless the catalog, if there is one, has no commit that the lake has not had.
fn check_is_replaceable(lake: &Lake, catalog: &Path) -> Result<()> {
    if !catalog.exists() {
        return Ok(());
    }
    let (there, options) = Catalog::open_sqlite(catalog, Access::ReadOnly)?;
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
            lake.0.catalog.state(None)?.snapshot.id > head.id && lake.0.data.has_taken(&options)
        }
    } {
        "the backup there may have commits that this lake lacks"
    } else {
        return Ok(());
    };
    Err(Error::new(ErrorKind::AlreadyExists, why).with_hint("choose another folder"))
}
