//! Telling a lake from its copies, so that none of them touches another's files.

use std::path::{Path, PathBuf};

use lake_catalog::{Access, Catalog};
use lake_spec::StoredPath;

use crate::Result;

/// Whether the file at `other` is another catalog of the same lake, and not this one under another name.
pub(crate) fn is_relative(other: &Path, path: &Path, catalog: &Catalog) -> bool {
    let has_birthmark = || Catalog::open_sqlite(other, Access::ReadOnly)?.0.birthmark();
    other.is_file()
        && !is_same_file(other, path)
        && has_birthmark().is_ok_and(|mark| Ok(mark) == catalog.birthmark())
}

fn is_same_file(a: &Path, b: &Path) -> bool {
    #[cfg(unix)]
    let identity = |path: &Path| {
        use std::os::unix::fs::MetadataExt;
        path.metadata().ok().map(|file| (file.dev(), file.ino()))
    };
    #[cfg(not(unix))]
    let identity = |path: &Path| path.canonicalize().ok();
    identity(a) == identity(b)
}

/// The catalog that this one was copied from: at its last known home, or where its data path suggests.
pub(crate) fn original(
    path: &Path,
    catalog: &Catalog,
    home: Option<&str>,
    root: &str,
) -> Option<PathBuf> {
    let beside_data = Path::new(root)
        .ancestors()
        .skip(1)
        .filter_map(|folder| Some(folder.join(path.file_name()?)));
    let guesses = root.strip_suffix(".files/").map(PathBuf::from).into_iter().chain(beside_data);
    let mut places = home.map(PathBuf::from).into_iter().chain(guesses.filter(|_| home.is_none()));
    places.find(|other| is_relative(other, path, catalog))
}

/// For a data path that names the old place of a folder that was moved or copied whole: the data
/// folder that came along, relative to the catalog's.
pub(crate) fn data_that_came_along(
    folder: &Path,
    catalog: &Catalog,
    original: Option<&Path>,
    root: &str,
) -> Result<Option<String>> {
    let root = Path::new(root);
    if root.starts_with(folder) || !root.is_absolute() || (original.is_none() && root.is_dir()) {
        return Ok(None);
    }
    let sample = catalog
        .sample_file()?
        .map(|parts| parts.iter().fold(StoredPath::relative(""), |path, part| path.join(part)));
    let old_folders = root
        .ancestors()
        .skip(1)
        .filter(|old| original.is_none_or(|original| original.parent() == Some(old)));
    let mut candidates = old_folders.filter_map(|old| root.strip_prefix(old).ok());
    let found = candidates.find(|beside| match &sample {
        Some(sample) => sample.is_relative && folder.join(beside).join(&sample.path).is_file(),
        None => original.is_some() || folder.join(beside).is_dir(),
    });
    Ok(found.and_then(Path::to_str).map(|beside| format!("{}/", beside.trim_end_matches('/'))))
}
