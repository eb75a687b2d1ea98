//! Finding and deleting the files under a data path.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use futures::{StreamExt, TryStreamExt, stream};
use object_store::ObjectStoreExt;

use super::{Object, Storage};
use crate::runtime::blocking;
use crate::{Error, Result};

pub(crate) struct Found {
    pub(crate) path: String,
    pub(crate) object: Object,
    pub(crate) modified: SystemTime,
    pub(crate) size: u64,
}

impl Storage {
    /// Every file at any depth under a folder, by its path.
    pub(crate) async fn list(&self, folder: &str) -> Result<Vec<Found>> {
        let root = self.locate(folder)?;
        let files = match root.local_path.clone() {
            // The local store hides the files that a killed writer did not finish.
            Some(path) => blocking(move || walk(&path)).await,
            None => {
                let depth = root.key.parts().count();
                let files = root.store.inner.list(Some(&root.key)).map_ok(|file| {
                    let parts: Vec<_> = file
                        .location
                        .parts()
                        .skip(depth)
                        .map(|part| part.as_ref().to_owned())
                        .collect();
                    (format!("{folder}{}", parts.join("/")), file.last_modified.into(), file.size)
                });
                files.try_collect().await.map_err(|error| root.explain(&error))
            }
        };
        let mut files: Vec<_> =
            files.map_err(|error| error.context(format!("cannot list {folder}")))?;
        files.sort();
        // A path that no store takes is not one of ours.
        let found = |(path, modified, size): (String, _, _)| {
            Some(Found { object: self.locate(&path).ok()?, path, modified, size })
        };
        Ok(files.into_iter().filter_map(found).collect())
    }
}

/// Links are not followed, since they lead out of the lake.
fn walk(root: &Path) -> std::io::Result<Vec<(String, SystemTime, u64)>> {
    let (mut folders, mut files) = (vec![PathBuf::from(root)], Vec::new());
    while let Some(folder) = folders.pop() {
        for entry in unless_gone(folder.read_dir())?.into_iter().flatten() {
            let entry = entry?;
            match (unless_gone(entry.metadata())?, entry.path().into_os_string().into_string()) {
                (Some(kind), _) if kind.is_dir() => folders.push(entry.path()),
                (Some(kind), Ok(path)) if kind.is_file() => {
                    files.push((path, kind.modified()?, kind.len()))
                }
                _ => {}
            }
        }
    }
    Ok(files)
}

fn unless_gone<T>(outcome: std::io::Result<T>) -> std::io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

impl Object {
    pub(crate) fn is_within(&self, folder: &Self) -> bool {
        self.store.root == folder.store.root && self.key.prefix_matches(&folder.key)
    }

    /// Whether a link on its way leads out of the folder.
    pub(crate) fn is_linked_out_of(&self, folder: &Self) -> bool {
        let [own, folder] =
            [self.local_path.as_deref().and_then(Path::parent), folder.local_path()]
                .map(|path| path?.canonicalize().ok());
        own.zip(folder).is_some_and(|(own, folder)| !own.starts_with(folder))
    }

    /// The local store writes to `NAME#1`, and renames that when it is whole.
    pub(crate) fn is_unfinished(&self) -> bool {
        self.local_path.is_some() && self.key.filename().is_some_and(|name| name.contains('#'))
    }

    /// `None` if there is no such file.
    pub(crate) async fn size(&self) -> Result<Option<i64>> {
        match self.store.inner.head(&self.key).await {
            Ok(file) => Ok(Some(file.size.cast_signed())),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(self.explain(&error)),
        }
    }

    /// Removes the folders such as `site=701` that held the file, if nothing is left in them.
    async fn remove_empty_partition(&self) {
        let folders = self.local_path.iter().flat_map(|path| path.ancestors().skip(1));
        let is_partition = |folder: &&Path| {
            folder.file_name().is_some_and(|name| name.as_encoded_bytes().contains(&b'='))
        };
        for folder in folders.take_while(is_partition).map(Path::to_owned).collect::<Vec<_>>() {
            drop(tokio::fs::remove_dir(folder).await);
        }
    }

    /// A file that is gone already is no error.
    pub(crate) async fn delete(&self) -> Result<()> {
        if let Some(path) = self.local_path.as_ref().filter(|_| self.is_unfinished()) {
            return unless_gone(tokio::fs::remove_file(path).await).map(drop).map_err(Error::from);
        }
        if let Some(delete) = &self.store.delete_one {
            return delete(self.key.clone()).await;
        }
        match self.store.inner.delete(&self.key).await {
            Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(self.explain(&error)),
        }
    }
}

/// As few requests as the stores allow. `on_deleted` is told of each file.
pub(crate) async fn delete_all(
    files: Vec<(String, Object)>,
    on_deleted: &(dyn Fn() + Sync),
) -> Result<()> {
    for files in files.chunk_by(|a, b| std::sync::Arc::ptr_eq(&a.1.store, &b.1.store)) {
        let (path, first) = &files[0];
        first.check_is_writable()?;
        if first.local_path.is_some() || first.store.delete_one.is_some() {
            let delete = |(path, object): (String, Object)| async move {
                object
                    .delete()
                    .await
                    .map_err(|error| error.context(format!("cannot delete {path}")))?;
                object.remove_empty_partition().await;
                on_deleted();
                Ok::<_, Error>(())
            };
            stream::iter(files.to_vec())
                .map(delete)
                .buffer_unordered(8)
                .try_collect::<()>()
                .await?;
            continue;
        }
        let keys: Vec<_> = files.iter().map(|(_, object)| Ok(object.key.clone())).collect();
        let mut outcomes = first.store.inner.delete_stream(stream::iter(keys).boxed());
        while let Some(outcome) = outcomes.next().await {
            match outcome {
                Ok(_) | Err(object_store::Error::NotFound { .. }) => on_deleted(),
                Err(error) => {
                    return Err(first
                        .explain(&error)
                        .context(format!("cannot delete files such as {path}")));
                }
            }
        }
    }
    Ok(())
}
