//! The way out for the bytes of a data file, and its removal if no commit takes it.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use object_store::buffered::BufWriter;
use tokio::io::AsyncWriteExt;

use super::{Claim, Object, background};
use crate::runtime::blocking;
use crate::{Error, ErrorKind, Result};

/// A table's folder, its schema's, the data folder and the one that holds that may all be new.
const NEW_FOLDERS: usize = 4;

/// Streams one new file to its store.
pub(crate) struct Upload {
    writer: Writer,
    file: Uncommitted,
    size: i64,
    /// How many folders lie between the table's and the file.
    depth: usize,
}

/// Dropped before its end, it takes back the parts that it has sent, which a store would keep unseen.
struct Writer {
    inner: Option<BufWriter>,
    object: Object,
}

impl Drop for Writer {
    fn drop(&mut self) {
        if let Some(mut inner) = self.inner.take().filter(|_| self.object.local_path.is_none()) {
            background::tidy_up(async move { inner.abort().await });
        }
    }
}

impl Upload {
    pub(crate) fn new(object: Object, depth: usize, claim: Claim) -> Result<Self> {
        Ok(Self {
            file: Uncommitted(Some(object.clone()), claim),
            depth,
            ..Self::replacing(object)?
        })
    }

    /// For a file that may have an older one in its place, which a failure must leave.
    pub(crate) fn replacing(object: Object) -> Result<Self> {
        object.check_is_writable()?;
        let inner = BufWriter::new(Arc::clone(&object.store.inner), object.key.clone())
            .with_max_concurrency(2);
        Ok(Self {
            writer: Writer { inner: Some(inner), object },
            file: Uncommitted(None, None),
            size: 0,
            depth: 0,
        })
    }

    pub(crate) async fn write(&mut self, bytes: Bytes) -> Result<()> {
        self.size += bytes.len() as i64;
        let Writer { inner: Some(inner), object } = &mut self.writer else { return Ok(()) };
        inner.put(bytes).await.map_err(|error| object.explain(&error))
    }

    /// Returns the size once the file would survive a loss of power.
    pub(crate) async fn finish(mut self) -> Result<(i64, Uncommitted)> {
        // In a task, so that a file that appears after its writer was cancelled is still removed.
        let finish = tokio::spawn(async move {
            let object = self.writer.object.clone();
            if let Some(mut inner) = self.writer.inner.take() {
                inner.shutdown().await.map_err(|error| object.explain(&error))?;
            }
            if let Some(path) = object.local_path {
                blocking(move || sync(&path, NEW_FOLDERS + self.depth)).await?;
            }
            Ok((self.size, self.file))
        });
        finish.await.map_err(Error::lost_task)?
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
    pub(crate) async fn check_is_there(&self) -> Result<()> {
        let Some(object) = &self.0 else { return Ok(()) };
        let is_there = match object.local_path() {
            Some(path) => path.exists(),
            None => object.size().await?.is_some(),
        };
        if is_there {
            return Ok(());
        }
        let name = object
            .local_path()
            .map_or_else(|| format!("{object:?}"), |path| path.display().to_string());
        Err(Error::new(
            ErrorKind::Conflict,
            format!("commit conflict: its file {name} was deleted meanwhile"),
        )
        .with_hint("nothing was committed; run the transaction again"))
    }
}

impl Drop for Uncommitted {
    fn drop(&mut self) {
        // A file that cannot be removed is an orphan, which harms no snapshot.
        match self.0.take() {
            Some(Object { local_path: Some(path), .. }) => {
                // The store removes its unfinished file too, but perhaps not before the process ends.
                drop(std::fs::remove_file(format!("{}#1", path.display())));
                drop(std::fs::remove_file(path))
            }
            Some(object) => background::tidy_up(async move { object.delete().await }),
            None => {}
        }
    }
}
