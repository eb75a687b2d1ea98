//! Data files in object stores. All their bytes pass through [`Download`] and [`Upload`].

mod download;
mod listing;
mod upload;
mod writers;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use lake_spec::url_scheme;
use object_store::ObjectStore;
use object_store::local::LocalFileSystem;

pub(crate) use self::download::Download;
pub(crate) use self::listing::Found;
pub(crate) use self::upload::{Uncommitted, Upload, sync};
pub(crate) use self::writers::{Claim, Writers};
use crate::data_path::normalize;
use crate::{Error, ErrorKind, Result};

const LOCAL: &str = "file://";

/// Finds the store that holds a path.
#[derive(Debug, Clone)]
pub(crate) struct Storage {
    by_url: Vec<(String, Arc<dyn ObjectStore>)>,
    local: Arc<dyn ObjectStore>,
    base: PathBuf,
}

/// One file in its store.
#[derive(Debug, Clone)]
pub(crate) struct Object {
    store: Arc<dyn ObjectStore>,
    key: object_store::path::Path,
    local_path: Option<PathBuf>,
}

impl Storage {
    /// Relative local paths are taken from `base`.
    pub(crate) fn new(stores: &[(String, Arc<dyn ObjectStore>)], base: &Path) -> Self {
        let local = stores.iter().find(|(url, _)| url == LOCAL).map(|(_, store)| Arc::clone(store));
        let local = local.unwrap_or_else(|| Arc::new(LocalFileSystem::new()));
        Self { by_url: stores.to_vec(), local, base: base.to_owned() }
    }

    pub(crate) fn locate(&self, path: &str) -> Result<Object> {
        let bad_path =
            |error| Error::invalid(format!("{path} cannot be a data file's path: {error}"));
        let path = path.strip_prefix(LOCAL).unwrap_or(path);
        let Some(scheme) = url_scheme(path) else {
            let local_path = normalize(&self.base.join(path));
            let key =
                object_store::path::Path::from_absolute_path(&local_path).map_err(bad_path)?;
            return Ok(Object {
                store: Arc::clone(&self.local),
                key,
                local_path: Some(local_path),
            });
        };
        let found = self.by_url.iter().find_map(|(url, store)| {
            Some((
                store,
                path.strip_prefix(url.strip_suffix('/').unwrap_or(url))?.strip_prefix('/')?,
            ))
        });
        let (store, key) = found.ok_or_else(|| {
            Error::unsupported(format!("data paths that start with {scheme}:// are not supported"))
                .with_hint("use a local folder, or give the library a store with OpenOptions::object_store")
        })?;
        // `parse` keeps a `%` as the character that it is in a stored path.
        let key = object_store::path::Path::parse(key).map_err(bad_path)?;
        Ok(Object { store: Arc::clone(store), key, local_path: None })
    }
}

impl Object {
    pub(crate) fn local_path(&self) -> Option<&Path> {
        self.local_path.as_deref()
    }
}

fn store_error(error: &object_store::Error) -> Error {
    match error {
        object_store::Error::NotFound { .. } => Error::corrupt("the file is missing").with_hint(
            "if the lake's data has moved, say where with --data-path; otherwise restore the file",
        ),
        other => Error::new(ErrorKind::Io, other.to_string()),
    }
}
