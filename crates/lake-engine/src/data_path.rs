//! Where a lake's files are, also after its folder has been moved or copied.

use std::path::{Component, Path, PathBuf};

use lake_catalog::{Catalog, Options};
use lake_spec::{StoredPath, is_absolute, url_scheme};
use sha2::{Digest, Sha256};
use uuid::Uuid;

use crate::location::DATA_FOLDER;
use crate::{Error, Result, copies};

const DATA_PATH_KEY: &str = "data_path";
/// The data folder relative to the catalog's, for a lake that moves as one folder.
const BESIDE_KEY: &str = "lake.data_beside_catalog";
/// What `data_path` was when `lake` last set it from [`BESIDE_KEY`].
const BESIDE_WAS_KEY: &str = "lake.data_beside_catalog_was";
/// The id that data files of this lake carry.
pub(crate) const ID_KEY: &str = "lake.id";
/// Where the catalog was when it took that id.
const HOME_KEY: &str = "lake.home";
/// The ids that it had in earlier places, from which its data came along.
const FORMER_IDS_KEY: &str = "lake.former_ids";
/// The catalog that this one was copied from without the data, and the `data_path` that both then had.
const COPIED_FROM_KEY: &str = "lake.copied_from";
const SHARED_PATH_KEY: &str = "lake.shared_data_path";
const FORMER_IDS: usize = 16;

/// A lake's data path as this process sees it.
#[derive(Debug)]
pub(crate) struct DataPath {
    /// An absolute path or a URL, ending in a slash.
    pub(crate) root: String,
    /// What stored paths that are relative to a working directory are resolved against.
    pub(crate) base: PathBuf,
    pub(crate) lake_id: Uuid,
    former_ids: Vec<Uuid>,
    /// Whether another copy of the lake may be using `root` too.
    pub(crate) is_shared: bool,
    /// That lake's catalog, if it is there, and nobody has asked to write to `root` even so.
    original: Option<PathBuf>,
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
        let stored_root = match is_absolute(stored) {
            true => with_slash(stored.to_owned()),
            false => folder_text(&base.join(stored))?,
        };
        let home = options.of_lake(HOME_KEY);
        let old_home = home.filter(|home| Some(*home) != path.to_str());
        let is_at_home = home.is_some() && old_home.is_none();
        let original =
            (!is_at_home).then(|| copies::original(path, catalog, home, &stored_root)).flatten();
        let beside = match beside {
            None if !is_at_home => {
                copies::data_that_came_along(folder, catalog, original.as_deref(), &stored_root)?
            }
            known => known.map(str::to_owned),
        };
        let own_root = beside
            .as_ref()
            .map_or_else(|| Ok(stored_root.clone()), |beside| folder_text(&folder.join(beside)))?;
        let mut this = Self::at_home(
            path,
            given.map_or_else(|| Ok(own_root.clone()), absolute_folder)?,
            base,
            id,
        );
        if let (None, Some(beside)) = (given, &beside) {
            this.keep_beside(beside);
        }

        // With links resolved, since a copy of a link leads to the original's files.
        let own = real_folder(&own_root)?;
        let is_inside = own.starts_with(folder);
        let has_come_along = is_inside && own != real_folder(&stored_root)?;
        let known = options
            .of_lake(COPIED_FROM_KEY)
            .filter(|_| options.of_lake(SHARED_PATH_KEY) == Some(stored));
        // A catalog that has left its data behind may have been copied to another machine.
        let copied_from = known
            .map(PathBuf::from)
            .or(original)
            .or(old_home.filter(|_| !is_inside).map(PathBuf::from));
        let copied_from = copied_from.filter(|_| !has_come_along);

        let former = options.of_lake(FORMER_IDS_KEY).unwrap_or_default().split(',');
        let former = former.chain(options.of_lake(ID_KEY).filter(|_| old_home.is_some()));
        this.former_ids =
            former.filter_map(|id| id.parse().ok()).filter(|_| copied_from.is_none()).collect();
        if old_home.is_some() {
            this.settings.push((FORMER_IDS_KEY, id_list(&this.former_ids)));
        }
        // Whose a folder is that was named for this run alone, nobody has recorded.
        this.is_shared = copied_from.is_some() || real_folder(&this.root)? != own;
        if let Some(original) = copied_from {
            let data_path = if given.is_none() && beside.is_some() { &own_root } else { stored };
            this.settings.extend([
                (COPIED_FROM_KEY, original.display().to_string()),
                (SHARED_PATH_KEY, data_path.into()),
            ]);
            this.original = Some(original)
                .filter(|original| given.is_none() && copies::is_relative(original, path, catalog));
        }
        Ok(this)
    }

    fn at_home(catalog: &Path, root: String, base: PathBuf, lake_id: Uuid) -> Self {
        let settings =
            vec![(ID_KEY, lake_id.to_string()), (HOME_KEY, catalog.display().to_string())];
        Self {
            root,
            base,
            lake_id,
            former_ids: Vec::new(),
            is_shared: false,
            original: None,
            settings,
        }
    }

    /// What a backup of this lake, with its catalog at this path, has set or has not.
    pub(crate) fn settings_of_backup(
        &self,
        catalog: &Path,
    ) -> Result<Vec<(&'static str, Option<String>)>> {
        let mut settings =
            Self::for_new(catalog, DATA_FOLDER, None, id_in(catalog, self.lake_id))?.settings;
        settings.push((FORMER_IDS_KEY, id_list(&[&self.former_ids[..], &[self.lake_id]].concat())));
        let removed = [COPIED_FROM_KEY, SHARED_PATH_KEY].map(|key| (key, None));
        Ok(settings.into_iter().map(|(key, value)| (key, Some(value))).chain(removed).collect())
    }

    /// Whether a file with this id is the lake's own. A former id is that only where no copy can be.
    pub(crate) fn owns(&self, id: Uuid, is_shared: bool) -> bool {
        id == self.lake_id || (!is_shared && self.former_ids.contains(&id))
    }

    /// Whether the lake with these settings is a backup that this one has taken, from its present place.
    pub(crate) fn has_taken(&self, backup: &Options) -> bool {
        backup.of_lake(FORMER_IDS_KEY).is_some_and(|ids| ids.ends_with(&self.lake_id.to_string()))
    }

    /// Refuses to add files to the data of the lake that this one was copied from.
    pub(crate) fn check_is_own(&self) -> Result<()> {
        let Some(original) = &self.original else { return Ok(()) };
        Err(Error::invalid(format!(
            "this catalog is a copy of {}, whose data folder {} it still names",
            original.display(),
            self.root
        ))
        .with_hint("make a copy with data of its own by lake backup, or say where to write with --data-path"))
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
    Ok(id_in(path, seed))
}

fn id_list(ids: &[Uuid]) -> String {
    ids[ids.len().saturating_sub(FORMER_IDS)..]
        .iter()
        .map(Uuid::to_string)
        .collect::<Vec<_>>()
        .join(",")
}

fn id_in(path: &Path, seed: Uuid) -> Uuid {
    let digest = Sha256::new()
        .chain_update(seed)
        .chain_update(path.as_os_str().as_encoded_bytes())
        .finalize();
    uuid::Builder::from_custom_bytes(digest.first_chunk().copied().unwrap_or_default()).into_uuid()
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

fn real_folder(root: &str) -> Result<PathBuf> {
    if url_scheme(root).is_some() { Ok(root.into()) } else { real_path(Path::new(root)) }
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
