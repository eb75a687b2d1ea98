//! From what a user calls a lake to its catalog file.

use std::path::{Path, PathBuf};

use lake_spec::url_scheme;

use crate::{Error, ErrorKind, Result};

pub(crate) const CATALOG_FILE: &str = "catalog.sqlite";
pub(crate) const DATA_FOLDER: &str = "data/";

/// Where a new lake goes.
pub(crate) struct NewLake {
    pub(crate) catalog: PathBuf,
    /// The usual data folder, relative to the catalog's folder.
    pub(crate) data_folder: String,
}

/// The path in a location, and whether the location says that it is a catalog file.
fn parse(location: &Path) -> Result<(&Path, bool)> {
    let Some(text) = location.to_str() else {
        return Err(Error::invalid(format!(
            "the path {} is not valid Unicode",
            location.display()
        )));
    };
    let attach = text.strip_prefix("ducklake:");
    let rest = attach.unwrap_or(text);
    let server = ["postgres", "postgresql", "mysql", "md"]
        .into_iter()
        .find(|name| rest.starts_with(&format!("{name}:")));
    // The rest of such a location may hold a password, so it stays out of the error.
    match (rest.strip_prefix("sqlite:"), server.or_else(|| url_scheme(rest))) {
        (Some(path), _) => Ok((Path::new(path), true)),
        (None, Some(kind)) => Err(Error::unsupported(format!("{kind} catalogs are not supported"))
            .with_hint("give a lake's folder, or its SQLite catalog file")),
        _ if rest.is_empty() => Err(Error::invalid("the lake's location is empty")),
        _ => Ok((Path::new(rest.strip_prefix("duckdb:").unwrap_or(rest)), attach.is_some())),
    }
}

/// The real place of an existing lake's catalog.
pub(crate) fn find_catalog(location: &Path) -> Result<PathBuf> {
    let (path, _) = parse(location)?;
    let catalog = if path.is_dir() { path.join(CATALOG_FILE) } else { path.to_owned() };
    if catalog.is_file() {
        return Ok(catalog.canonicalize()?);
    }
    let missing = Error::not_found(format!("there is no lake at {}", path.display()));
    Err(match other_catalogs(path).as_slice() {
        // R's default. Opening it is what recognises the kind, and points to the conversion.
        [only] if only.extension().is_some_and(|extension| extension == "ducklake") => {
            return Ok(only.canonicalize()?);
        }
        [first, ..] => missing.with_hint(format!(
            "the folder has no {CATALOG_FILE}; did you mean {}?",
            first.display()
        )),
        [] => missing.with_hint("check the path, or create a lake with `lake init`"),
    })
}

/// The files in a folder that look like catalogs.
fn other_catalogs(folder: &Path) -> Vec<PathBuf> {
    let paths = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let is_catalog =
        |path: &PathBuf| path.extension().is_some_and(|e| e == "ducklake" || e == "sqlite");
    let mut found: Vec<_> = paths.filter(is_catalog).collect();
    found.sort();
    found
}

/// Decides the files of a new lake. It creates nothing.
pub(crate) fn plan_new(location: &Path) -> Result<NewLake> {
    let (path, says_file) = parse(location)?;
    if says_file && !location.to_string_lossy().contains("sqlite:") {
        return Err(Error::unsupported(
            "that attach string names a DuckDB database file, which cannot be created",
        )
        .with_hint("write ducklake:sqlite:PATH"));
    }
    let is_folder = path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator);
    let is_file = !is_folder
        && (says_file
            || path.is_file()
            || path.extension().is_some_and(|e| e == "sqlite" || e == "db"));
    let (catalog, data_folder) = match is_file {
        true => {
            (path.to_owned(), format!("{}.files/", path.file_name().unwrap_or_default().display()))
        }
        false => (path.join(CATALOG_FILE), DATA_FOLDER.into()),
    };
    if catalog.exists() {
        let message = format!(
            "cannot create a lake at {}: {} already exists",
            path.display(),
            catalog.display()
        );
        return Err(Error::new(ErrorKind::AlreadyExists, message)
            .with_hint("open it, or choose another place"));
    }
    Ok(NewLake { catalog: std::path::absolute(catalog)?, data_folder })
}
