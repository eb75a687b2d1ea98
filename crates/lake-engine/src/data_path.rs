//! Where a lake's files are, also after its folder has been moved or copied.

use std::path::{Component, Path, PathBuf};

use lake_catalog::{Catalog, HOME_KEY, Options};
use lake_spec::{StoredPath, is_absolute, url_scheme};
use percent_encoding::percent_decode_str;
use sha2::{Digest, Sha256};
use uuid::Uuid;

use crate::location::{Location, folder_of};
use crate::storage::{check_has_no_credentials, is_known_url, plain_url};
use crate::{Error, Result, copies};

const DATA_PATH_KEY: &str = "data_path";
/// The data folder relative to the catalog's, for a lake that moves as one folder.
const BESIDE_KEY: &str = "lake.data_beside_catalog";
/// What `data_path` was when `lake` last set it from [`BESIDE_KEY`].
const BESIDE_WAS_KEY: &str = "lake.data_beside_catalog_was";
/// The id that data files of this lake carry.
pub(crate) const ID_KEY: &str = "lake.id";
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
        let stored = stored_path(options)?;
        let id = lake_id(path, catalog, options)?;
        let beside = options.of_lake(BESIDE_KEY).filter(|_| is_beside(options));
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

        this.inherit_ids(options, old_home.is_some(), copied_from.is_some());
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

    /// For a new lake on a server, whose home is known only once it has its tables.
    pub(crate) fn for_new_on_server(given: Option<&str>, id: Uuid) -> Result<Self> {
        let given = given.ok_or_else(|| {
            Error::invalid("a lake with its catalog on a server needs a data path")
                .with_hint("name a folder or a URL that all its users can reach, with --data-path or DATA_PATH")
        })?;
        let root = absolute_folder(given)?;
        let settings = vec![(ID_KEY, id.to_string()), (DATA_PATH_KEY, root.clone())];
        Ok(Self { settings, ..Self::at_home(Path::new(""), root, PathBuf::new(), id) })
    }

    /// For an existing one. As in DuckDB, a relative data path is taken from the working directory.
    pub(crate) fn on_server(
        catalog: &Catalog,
        options: &Options,
        given: Option<&str>,
    ) -> Result<Self> {
        let (home, stored) =
            (PathBuf::from(catalog.identity()?.unwrap_or_default()), stored_path(options)?);
        let own =
            if is_absolute(stored) { with_slash(stored.into()) } else { absolute_folder(stored)? };
        let root = given.map_or_else(|| Ok(own.clone()), absolute_folder)?;
        let mut this =
            Self::at_home(&home, root, PathBuf::new(), lake_id(&home, catalog, options)?);
        // A catalog that was dumped and restored has left its data behind, with what may still be a lake.
        let old_home = options.of_lake(HOME_KEY).filter(|old| Some(*old) != home.to_str());
        let known = options
            .of_lake(COPIED_FROM_KEY)
            .filter(|_| options.of_lake(SHARED_PATH_KEY) == Some(stored));
        this.inherit_ids(options, old_home.is_some(), known.or(old_home).is_some());
        this.is_shared =
            known.or(old_home).is_some() || real_folder(&this.root)? != real_folder(&own)?;
        if let Some(original) = known.or(old_home) {
            this.settings
                .extend([(COPIED_FROM_KEY, original.into()), (SHARED_PATH_KEY, stored.into())]);
        }
        Ok(this)
    }

    /// For a lake whose catalog is at a URL, and which is only read.
    pub(crate) fn published(url: &str, options: &Options, given: Option<&str>) -> Result<Self> {
        let (stored, folder) = (stored_path(options)?, stored_form(folder_of(url)));
        let root = match options.of_lake(BESIDE_KEY).filter(|_| is_beside(options)) {
            _ if let Some(given) = given => absolute_folder(given)?,
            Some(beside) => folder + beside,
            None if url_scheme(stored).is_some() => stored.into(),
            // A folder on the publisher's machine, which has most likely come along under its own name.
            None if is_absolute(stored) => {
                folder + lake_spec::file_name(stored.trim_end_matches(['/', '\\']))
            }
            None => folder + stored.trim_start_matches("./"),
        };
        Ok(Self {
            is_shared: true,
            ..Self::at_home(
                Path::new(url),
                with_slash(root),
                PathBuf::new(),
                id_in(Path::new(url), Uuid::nil()),
            )
        })
    }

    fn inherit_ids(&mut self, options: &Options, has_moved: bool, is_copy: bool) {
        let former = options.of_lake(FORMER_IDS_KEY).unwrap_or_default().split(',');
        let former = former.chain(options.of_lake(ID_KEY).filter(|_| has_moved));
        self.former_ids = former.filter_map(|id| id.parse().ok()).filter(|_| !is_copy).collect();
        if has_moved {
            self.settings.push((FORMER_IDS_KEY, id_list(&self.former_ids)));
        }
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

    /// What a backup of this lake, with this catalog and data path, has set or has not.
    pub(crate) fn settings_of_backup(
        &self,
        catalog: &Location,
        root: &str,
    ) -> Vec<(&'static str, Option<String>)> {
        let home = match catalog {
            Location::Local { path, .. } => Some(path.display().to_string()),
            Location::Url(url) => Some(url.clone()),
            Location::Server(_) => None,
        };
        let beside = home.as_ref().and_then(|home| root.strip_prefix(folder_of(home)));
        vec![
            (
                ID_KEY,
                Some(id_in(Path::new(home.as_deref().unwrap_or(root)), self.lake_id).to_string()),
            ),
            (DATA_PATH_KEY, Some(root.into())),
            (BESIDE_KEY, beside.map(str::to_owned)),
            (BESIDE_WAS_KEY, beside.map(|_| root.into())),
            (HOME_KEY, home),
            (FORMER_IDS_KEY, Some(id_list(&[&self.former_ids[..], &[self.lake_id]].concat()))),
            (COPIED_FROM_KEY, None),
            (SHARED_PATH_KEY, None),
        ]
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

fn stored_path(options: &Options) -> Result<&str> {
    options.of_lake(DATA_PATH_KEY).ok_or_else(|| Error::corrupt("the catalog has no data path"))
}

/// Whether the data moves with the catalog. Whoever has since pointed `data_path` elsewhere by hand meant it.
pub(crate) fn is_beside(options: &Options) -> bool {
    options.of_lake(BESIDE_KEY).is_some()
        && options.of_lake(BESIDE_WAS_KEY) == options.of_lake(DATA_PATH_KEY)
}

/// In a stored path `%` is itself, and in a web address that is typed it is an escape.
fn stored_form(url: &str) -> String {
    if url.starts_with("http") {
        percent_decode_str(url).decode_utf8_lossy().into()
    } else {
        url.into()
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

/// For telling whether two paths or URLs are one place, or one lies within the other.
pub(crate) fn real_folder(root: &str) -> Result<PathBuf> {
    let root = root.strip_prefix("file://").unwrap_or(root);
    if url_scheme(root).is_some() { Ok(plain_url(root).into()) } else { real_path(Path::new(root)) }
}

pub(crate) fn absolute_folder(given: &str) -> Result<String> {
    let given = given.strip_prefix("file://").unwrap_or(given);
    match url_scheme(given) {
        Some(_) => check_has_no_credentials(given).map(|()| with_slash(stored_form(given))),
        None if given
            .split_once(":/")
            .is_some_and(|(scheme, _)| is_known_url(&format!("{scheme}://"))) =>
        {
            Err(Error::invalid("the data path lacks a slash")
                .with_hint("write a URL as in s3://bucket/folder"))
        }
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
