//! A copy of a lake that opens on its own.

mod target;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use lake_catalog::ListedFile;

use self::target::Target;
use crate::progress::Meter;
use crate::runtime::blocking;
use crate::storage::{Download, Upload};
use crate::{Error, ErrorKind, Lake, Result, text};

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
    /// How many files were pruned.
    pub files_deleted: u64,
}

/// How to take a backup.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct BackupOptions {
    /// Where the copy keeps its data. A catalog on a server needs one; the default is `data/` beside the catalog.
    pub data_path: Option<String>,
    /// Deletes the files of earlier backups there that this one does not need. By default none is deleted.
    pub prune: bool,
}

impl Lake {
    /// Copies the lake, as it is at one moment and with all its history, to a folder or under a URL.
    ///
    /// Others can go on writing. The copy is a lake that needs nothing else, registered files included.
    /// If the place has an earlier backup, only new files are copied, and its catalog is replaced last.
    pub async fn backup(&self, place: impl AsRef<Path>) -> Result<Backup> {
        self.backup_with(place, &BackupOptions::default()).await
    }

    /// The same with options. The place can then be a database on a server, which moves a lake between catalogs.
    pub async fn backup_with(
        &self,
        place: impl AsRef<Path>,
        options: &BackupOptions,
    ) -> Result<Backup> {
        let thing = format!("cannot back up to {}", text::shown(&place));
        let (lake, place, options) = (self.clone(), place.as_ref().to_owned(), options.clone());
        let run = async {
            let target = Arc::new(blocking(move || Target::claim(&lake, &place, &options)).await?);
            let mut backup = Backup::default();
            for _ in 0..ATTEMPTS {
                if self.copy_all(&target, &mut backup).await? {
                    return blocking(move || target.finish())
                        .await
                        .map(|files_deleted| Backup { files_deleted, ..backup });
                }
            }
            Err(Error::new(
                ErrorKind::Busy,
                "maintenance kept deleting files that were still to be copied",
            ))
        };
        run.await.map_err(|error| error.context(thing))
    }

    /// Returns whether the copy then has every file that the catalog listed.
    async fn copy_all(&self, target: &Arc<Target>, backup: &mut Backup) -> Result<bool> {
        let own = Arc::clone(target);
        let (head, files) = blocking(move || own.start()).await?;
        (backup.snapshot_id, backup.files) = (head, files.len() as u64);

        let files: Vec<_> = files
            .into_iter()
            .map(|(file, path)| (file, format!("{}{path}", target.data)))
            .collect();
        let mut new = self.missing(&target.data, files.clone()).await?;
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
        Ok(self.missing(&target.data, files).await?.is_empty())
    }

    /// Those that are not at their new paths with their sizes.
    async fn missing(
        &self,
        data: &str,
        mut files: Vec<(ListedFile, String)>,
    ) -> Result<Vec<(ListedFile, String)>> {
        let sizes: HashMap<_, _> = self
            .0
            .storage
            .list(data)
            .await?
            .into_iter()
            .map(|file| (file.object.key().clone(), file.size))
            .collect();
        let size = |path: &str| sizes.get(self.0.storage.locate(path).ok()?.key()).copied();
        files.retain(|(file, path)| size(path) != Some(file.size.unsigned_abs()));
        Ok(files)
    }

    async fn copy_unless_released(
        &self,
        file: ListedFile,
        to: String,
        meter: &Meter,
    ) -> Result<Option<u64>> {
        let (from, id) = (file.path.under(&self.0.data.root), file.id);
        match self.copy(&from, file.size, &to, meter).await {
            Ok(()) => Ok(Some(file.size.unsigned_abs())),
            Err(_) if !self.with_catalog(move |catalog| catalog.has_file(id)).await? => Ok(None),
            Err(error) => Err(error.context(format!("cannot copy {from}"))),
        }
    }

    async fn copy(&self, from: &str, size: i64, to: &str, meter: &Meter) -> Result<()> {
        let source = self.0.storage.locate(from)?;
        if let Some(actual) = source.size().await?.filter(|actual| *actual != size) {
            return Err(Error::corrupt(format!(
                "it has changed: it has {actual} bytes, where the catalog says {size}"
            ))
            .with_hint("put the old file back, or expire the snapshots that need it"));
        }
        let download = Download::new(source, size, None);
        let mut upload = Upload::new(self.0.storage.locate(to)?, to.matches('/').count(), None)?;
        for start in (0..size.unsigned_abs()).step_by(CHUNK_BYTES as usize) {
            let bytes = download.range(start..size.unsigned_abs().min(start + CHUNK_BYTES)).await?;
            meter.advance(bytes.len() as u64);
            upload.write(bytes).await?;
        }
        upload.finish().await.map(|(_, file)| file.keep())
    }
}
