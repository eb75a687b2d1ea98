//! Where a lake's files are, also after its folder has been moved or copied.

use std::path::{Component, Path, PathBuf};

use lake_catalog::{Catalog, Options};
use lake_spec::{StoredPath, is_absolute, url_scheme};
use sha2::{Digest, Sha256};
use uuid::Uuid;

use crate::{Error, Result};

const DATA_PATH_KEY: &str = "data_path";
/// The data folder relative to the catalog's, for a lake that moves as one folder.
const BESIDE_KEY: &str = "lake.data_beside_catalog";
/// What `data_path` was when `lake` last set it from [`BESIDE_KEY`].
const BESIDE_WAS_KEY: &str = "lake.data_beside_catalog_was";
/// The id that data files of this lake carry.
pub(crate) const ID_KEY: &str = "lake.id";
/// Where the catalog was when it took that id.
const HOME_KEY: &str = "lake.home";

/// A lake's data path as this process sees it.
#[derive(Debug)]
pub(crate) struct DataPath {
    /// An absolute path or a URL, ending in a slash.
    pub(crate) root: String,
    /// What stored paths that are relative to a working directory are resolved against.
    pub(crate) base: PathBuf,
    pub(crate) lake_id: Uuid,
    /// The metadata that a commit from this place brings up to date.
    pub(crate) settings: Vec<(&'static str, String)>,
}

impl DataPath {
    /// For a new lake whose catalog, at its real path, will be `catalog`.
    pub(crate) fn for_new(
        catalog: &Path,
        usual: &str,
        given: Option<&str>,
        id: Uuid,
    ) -> Result<Self> {
        let folder = catalog.parent().unwrap_or(catalog);
        let root = given.map_or_else(|| folder_text(&folder.join(usual)), absolute_folder)?;
        let mut this = Self::at_home(catalog, root.clone(), folder.to_owned(), id);
        match root.strip_prefix(&folder_text(folder)?) {
            Some(beside) => this.keep_beside(beside),
            None => this.settings.push((DATA_PATH_KEY, root)),
        }
        Ok(this)
    }

    /// For an existing lake. `given` overrides the stored path, and is not stored.
    pub(crate) fn resolve(
        path: &Path,
        catalog: &Catalog,
        options: &Options,
        given: Option<&str>,
    ) -> Result<Self> {
        let folder = path.parent().unwrap_or(path);
        let stored = options
            .of_lake(DATA_PATH_KEY)
            .ok_or_else(|| Error::corrupt("the catalog has no data path"))?;
        let id = lake_id(path, catalog, options)?;
        // Whoever has since pointed `data_path` elsewhere by hand meant it.
        let beside =
            options.of_lake(BESIDE_KEY).filter(|_| options.of_lake(BESIDE_WAS_KEY) == Some(stored));
        let base = match beside.is_some() || is_absolute(stored) {
            true => folder.to_owned(),
            false => working_directory_of_writer(folder, stored, catalog)?,
        };
        let root = match (given, beside) {
            (Some(given), _) => absolute_folder(given)?,
            (None, Some(beside)) => folder_text(&folder.join(beside))?,
            (None, None) if is_absolute(stored) => with_slash(stored.to_owned()),
            (None, None) => folder_text(&base.join(stored))?,
        };
        let mut this = Self::at_home(path, root, base, id);
        if let (None, Some(beside)) = (given, beside) {
            this.keep_beside(beside);
        }
        Ok(this)
    }

    fn at_home(catalog: &Path, root: String, base: PathBuf, lake_id: Uuid) -> Self {
        let settings =
            vec![(ID_KEY, lake_id.to_string()), (HOME_KEY, catalog.display().to_string())];
        Self { root, base, lake_id, settings }
    }

    fn keep_beside(&mut self, beside: &str) {
        let root = || self.root.clone();
        self.settings.extend([
            (DATA_PATH_KEY, root()),
            (BESIDE_KEY, beside.to_owned()),
            (BESIDE_WAS_KEY, root()),
        ]);
    }

    /// Refuses to start a second data folder for a lake that has files in a first.
    pub(crate) fn check_is_there(&self, catalog: &Catalog) -> Result<()> {
        if url_scheme(&self.root).is_some()
            || Path::new(&self.root).is_dir()
            || catalog.sample_file()?.is_none()
        {
            return Ok(());
        }
        Err(Error::not_found(format!("the lake's data folder {} is missing", self.root))
            .with_hint("if it has moved, say where with --data-path"))
    }
}

/// The stored id, or for a catalog in a new place a new one, on which all its writers agree.
fn lake_id(path: &Path, catalog: &Catalog, options: &Options) -> Result<Uuid> {
    let stored = options.of_lake(ID_KEY).and_then(|id| id.parse::<Uuid>().ok());
    let seed = match stored {
        Some(id) if options.of_lake(HOME_KEY) == path.to_str() => return Ok(id),
        Some(id) => id,
        None => catalog
            .state(None)?
            .objects
            .schemas
            .first()
            .map(|schema| schema.uuid)
            .unwrap_or_default(),
    };
    let digest = Sha256::new()
        .chain_update(seed)
        .chain_update(path.as_os_str().as_encoded_bytes())
        .finalize();
    Ok(uuid::Builder::from_custom_bytes(digest.first_chunk().copied().unwrap_or_default())
        .into_uuid())
}

/// DuckDB takes a relative data path from its working directory. Find the one where the files are.
fn working_directory_of_writer(folder: &Path, stored: &str, catalog: &Catalog) -> Result<PathBuf> {
    let here = std::env::current_dir().ok();
    let found = match catalog.sample_file()? {
        Some(parts) => {
            let file = parts
                .iter()
                .fold(with_slash(stored.to_owned()), |path, part| StoredPath::under(part, &path));
            folder.ancestors().chain(here.as_deref()).find(|base| base.join(&file).is_file())
        }
        None => {
            let leads_back = |base: &&Path| normalize(&base.join(stored)).starts_with(folder);
            let ancestors = folder.ancestors().skip(1).filter(leads_back);
            ancestors.chain([folder]).chain(here.as_deref()).find(|base| base.join(stored).is_dir())
        }
    };
    Ok(found.unwrap_or(folder).to_owned())
}

/// A path without `.` and `..`, which an object store does not take.
pub(crate) fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            // Above a link lies the parent of its target.
            normal = normal.canonicalize().unwrap_or(normal);
            normal.pop();
        } else {
            normal.push(component);
        }
    }
    normal
}

/// An absolute path with the links resolved in as much of it as exists.
pub(crate) fn real_path(path: &Path) -> Result<PathBuf> {
    let path = normalize(&std::path::absolute(path)?);
    let real = |existing: &Path| {
        let real = existing.canonicalize().ok()?;
        Some(real.components().chain(path.strip_prefix(existing).ok()?.components()).collect())
    };
    Ok(path.ancestors().find_map(real).unwrap_or_else(|| path.clone()))
}

fn absolute_folder(given: &str) -> Result<String> {
    match url_scheme(given) {
        Some(_) => Ok(with_slash(given.to_owned())),
        None => folder_text(&real_path(Path::new(given))?),
    }
}

fn folder_text(path: &Path) -> Result<String> {
    let text = normalize(path).into_os_string().into_string();
    text.map(with_slash)
        .map_err(|path| Error::invalid(format!("the path {} is not valid Unicode", path.display())))
}

fn with_slash(path: String) -> String {
    if path.ends_with('/') { path } else { path + "/" }
}
