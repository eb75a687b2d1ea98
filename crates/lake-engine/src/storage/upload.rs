//! The way out for the bytes of a data file, and its removal if no commit takes it.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use object_store::ObjectStoreExt;
use object_store::buffered::BufWriter;
use tokio::io::AsyncWriteExt;

use super::{Claim, Object, store_error};
use crate::runtime::blocking;
use crate::{Error, ErrorKind, Result};

/// A table's folder, its schema's, the data folder and the one that holds that may all be new.
const NEW_FOLDERS: usize = 4;

/// Streams one new file to its store.
pub(crate) struct Upload {
    writer: BufWriter,
    file: Uncommitted,
    size: i64,
    /// How many folders lie between the table's and the file.
    depth: usize,
}

impl Upload {
    pub(crate) fn new(object: Object, depth: usize, claim: Claim) -> Self {
        let writer =
            BufWriter::new(Arc::clone(&object.store), object.key.clone()).with_max_concurrency(2);
        Self { writer, file: Uncommitted(Some(object), claim), size: 0, depth }
    }

    pub(crate) async fn write(&mut self, bytes: Vec<u8>) -> Result<()> {
        self.size += bytes.len() as i64;
        self.writer.put(bytes.into()).await.map_err(|error| store_error(&error))
    }

    /// Returns the size once the file would survive a loss of power.
    pub(crate) async fn finish(mut self) -> Result<(i64, Uncommitted)> {
        // In a task, so that a file that appears after its writer was cancelled is still removed.
        let finish = tokio::spawn(async move {
            self.writer.shutdown().await?;
            if let Some(path) = self.file.0.as_ref().and_then(|object| object.local_path.clone()) {
                blocking(move || sync(&path, NEW_FOLDERS + self.depth)).await?;
            }
            Ok((self.size, self.file))
        });
        finish
            .await
            .map_err(|error| Error::new(ErrorKind::Internal, format!("internal error: {error}")))?
    }
}

/// The local store never syncs.
pub(crate) fn sync(path: &Path, folders: usize) -> std::io::Result<()> {
    File::options().write(true).open(path)?.sync_all()?;
    // A folder that cannot be opened is not one that was just made, or this is Windows.
    let mut folders =
        path.ancestors().skip(1).take(folders).filter_map(|folder| File::open(folder).ok());
    folders.try_for_each(|folder| match folder.sync_all() {
        Err(error)
            if matches!(
                error.kind(),
                std::io::ErrorKind::InvalidInput | std::io::ErrorKind::Unsupported
            ) =>
        {
            Ok(())
        }
        outcome => outcome,
    })
}

/// A file that is removed when this is dropped, unless a commit keeps it.
#[derive(Debug)]
pub(crate) struct Uncommitted(
    Option<Object>,
    #[expect(dead_code, reason = "held for its lock")] Claim,
);

impl Uncommitted {
    pub(crate) fn keep(mut self) {
        self.0 = None;
    }

    /// Fails if another program has deleted it, as DuckDB does with what it takes for orphans.
    pub(crate) fn check_is_there(&self) -> Result<()> {
        let Some(path) = self.0.as_ref().and_then(Object::local_path).filter(|path| !path.exists())
        else {
            return Ok(());
        };
        Err(Error::new(
            ErrorKind::Conflict,
            format!("commit conflict: its file {} was deleted meanwhile", path.display()),
        )
        .with_hint("nothing was committed; run the transaction again"))
    }
}

impl Drop for Uncommitted {
    fn drop(&mut self) {
        // A file that cannot be removed is an orphan, which harms no snapshot.
        match (self.0.take(), tokio::runtime::Handle::try_current()) {
            (Some(Object { local_path: Some(path), .. }), _) => {
                // The store removes its unfinished file too, but perhaps not before the process ends.
                drop(std::fs::remove_file(format!("{}#1", path.display())));
                drop(std::fs::remove_file(path))
            }
            (Some(object), Ok(runtime)) => {
                drop(runtime.spawn(async move { object.store.delete(&object.key).await }))
            }
            _ => {}
        }
    }
}
