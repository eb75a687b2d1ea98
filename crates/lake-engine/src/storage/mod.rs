//! Data files in object stores. All their bytes pass through [`Download`] and [`Upload`].

pub(crate) mod background;
mod checksums;
mod clouds;
mod download;
mod encryption;
mod failure;
mod listing;
mod secret;
mod upload;
mod users_files;
mod writers;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::future::BoxFuture;
use lake_spec::url_scheme;
use object_store::ObjectStore;
use object_store::local::LocalFileSystem;
use object_store::path::Path as Key;
use parking_lot::Mutex;

pub(crate) use self::checksums::Summer;
#[cfg(feature = "http")]
pub(crate) use self::clouds::http::post_json;
pub(crate) use self::download::Download;
pub(crate) use self::encryption::{Sealer, key_bytes};
pub(crate) use self::listing::{Found, delete_all};
pub use self::secret::Secret;
pub(crate) use self::upload::{Uncommitted, Upload, sync};
pub(crate) use self::users_files::{as_url, check_has_no_credentials, is_pipe};
pub(crate) use self::writers::{Claim, Writers};
use crate::data_path::normalize;
use crate::{Error, ErrorKind, Result};

const LOCAL: &str = "file://";

/// Finds the store that holds a path.
#[derive(Clone)]
pub(crate) struct Storage {
    given: Vec<Arc<Store>>,
    local: Arc<Store>,
    /// What relative local paths are taken from.
    base: PathBuf,
    secrets: Arc<[Secret]>,
    connected: Arc<Mutex<Connected>>,
}

/// By their roots, and the places of their secrets.
type Connected = HashMap<(String, Option<usize>), Arc<Store>>;
type DeleteOne = Box<dyn Fn(Key) -> BoxFuture<'static, Result<()>> + Send + Sync>;

struct Store {
    /// The URL that its keys continue, with no slash at the end.
    root: String,
    inner: Arc<dyn ObjectStore>,
    is_read_only: bool,
    /// In place of the store's own way, which deletes many files at once.
    delete_one: Option<DeleteOne>,
}

/// One file in its store.
#[derive(Clone)]
pub(crate) struct Object {
    store: Arc<Store>,
    key: Key,
    local_path: Option<PathBuf>,
}

impl Store {
    fn new(root: &str, inner: Arc<dyn ObjectStore>) -> Self {
        Self { root: root.into(), inner, is_read_only: false, delete_one: None }
    }
}

impl Default for Storage {
    fn default() -> Self {
        let local = Arc::new(Store::new(LOCAL, Arc::new(LocalFileSystem::new())));
        Self {
            given: Vec::new(),
            local,
            base: PathBuf::new(),
            secrets: Arc::default(),
            connected: Arc::default(),
        }
    }
}

impl Storage {
    pub(crate) fn add_store(&mut self, url: &str, store: Arc<dyn ObjectStore>) {
        match url {
            LOCAL => self.local = Arc::new(Store::new(LOCAL, store)),
            _ => self.given.push(Arc::new(Store::new(url.strip_suffix('/').unwrap_or(url), store))),
        }
    }

    pub(crate) fn based_at(&self, base: &Path) -> Self {
        Self { base: base.into(), ..self.clone() }
    }

    pub(crate) fn base(&self) -> &Path {
        &self.base
    }

    pub(crate) fn secrets(&self) -> &[Secret] {
        &self.secrets
    }

    pub(crate) fn with_secrets(&self, secrets: impl Iterator<Item = Secret>) -> Self {
        Self { secrets: secrets.collect(), connected: Arc::default(), ..self.clone() }
    }

    /// With these in place of the secrets that SQL has made.
    pub(crate) fn with_named_secrets(&self, named: &[Secret]) -> Self {
        self.with_secrets(
            self.secrets.iter().filter(|secret| secret.name.is_none()).chain(named).cloned(),
        )
    }

    pub(crate) fn locate(&self, path: &str) -> Result<Object> {
        let bad_path =
            |error| Error::invalid(format!("{path} cannot be a data file's path: {error}"));
        let path = path.strip_prefix(LOCAL).unwrap_or(path);
        if url_scheme(path).is_none() {
            let local_path = normalize(&std::path::absolute(self.base.join(path))?);
            let key = Key::from_absolute_path(&local_path).map_err(bad_path)?;
            return Ok(Object {
                store: Arc::clone(&self.local),
                key,
                local_path: Some(local_path),
            });
        }
        let (store, key) = match self.given_for(path) {
            Some(found) => found,
            None => {
                let ((root, key), (place, secret)) =
                    (split_url(path), self.secret_for(path).unzip());
                let mut connected = self.connected.lock();
                let store = match connected.get(&(root.into(), place)) {
                    Some(store) => Arc::clone(store),
                    None => Arc::new(clouds::connect(root, secret)?),
                };
                connected.insert((root.into(), place), Arc::clone(&store));
                (store, key)
            }
        };
        // `parse` keeps a `%` as the character that it is in a stored path.
        Ok(Object { store, key: Key::parse(key).map_err(bad_path)?, local_path: None })
    }

    fn given_for<'a>(&self, url: &'a str) -> Option<(Arc<Store>, &'a str)> {
        self.given.iter().find_map(|store| {
            Some((Arc::clone(store), url.strip_prefix(&store.root)?.strip_prefix('/')?))
        })
    }

    /// Of two that fit as well, the later.
    fn secret_for(&self, url: &str) -> Option<(usize, &Secret)> {
        let fitting =
            self.secrets.iter().enumerate().filter_map(|found| Some((found.1.fit(url)?, found)));
        fitting.max_by_key(|(fit, _)| *fit).map(|(_, found)| found)
    }
}

/// A URL up to the end of its bucket's name, and its key.
fn split_url(url: &str) -> (&str, &str) {
    let host = url.split('/').nth(2).unwrap_or_default();
    // There, the host can be an account, and the container follow it.
    let has_account =
        secret::kind_of(url) == Some("azure") && host.contains('.') && !host.contains('@');
    let end = url.match_indices('/').nth(2 + usize::from(has_account));
    end.map_or((url, ""), |(slash, _)| (&url[..slash], &url[slash + 1..]))
}

pub(crate) fn is_known_url(url: &str) -> bool {
    secret::kind_of(url).is_some()
}

/// One spelling for all that may name the same object.
pub(crate) fn plain_url(url: &str) -> String {
    let (root, key) = split_url(url);
    let bucket =
        root.rsplit('/').next().and_then(|bucket| bucket.split('@').next()).unwrap_or_default();
    format!(
        "{}://{bucket}/{key}",
        secret::kind_of(url).or(url_scheme(url)).unwrap_or_default().replace("r2", "s3")
    )
}

impl Object {
    pub(crate) fn local_path(&self) -> Option<&Path> {
        self.local_path.as_deref()
    }

    pub(crate) fn key(&self) -> &Key {
        &self.key
    }

    pub(crate) fn check_is_writable(&self) -> Result<()> {
        match self.store.is_read_only {
            true => Err(Error::new(
                ErrorKind::ReadOnly,
                format!("the files at {} can only be read", self.store.root),
            )
            .with_hint("write through the store's own address, such as s3://")),
            false => Ok(()),
        }
    }
}

impl std::fmt::Debug for Storage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Storage").field("secrets", &self.secrets).finish_non_exhaustive()
    }
}

impl std::fmt::Debug for Object {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.store.root, self.key)
    }
}
