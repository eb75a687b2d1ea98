//! From what a user calls a lake to its catalog.

use std::path::{Path, PathBuf};

use lake_catalog::Server;
use lake_spec::url_scheme;

use crate::storage::{check_has_no_credentials, is_known_url};
use crate::text::shown;
use crate::{Error, ErrorKind, Result};

pub(crate) const CATALOG_FILE: &str = "catalog.sqlite";
pub(crate) const DATA_FOLDER: &str = "data/";

/// Where a new lake goes.
pub(crate) struct NewLake {
    pub(crate) catalog: PathBuf,
    /// The usual data folder, relative to the catalog's folder.
    pub(crate) data_folder: String,
}

/// What a location says, before anything is looked for.
#[derive(Clone)]
pub(crate) enum Location {
    Local {
        path: PathBuf,
        /// Whether it is said to be a catalog file.
        is_file: bool,
    },
    Server(Server),
    /// That of a SQLite catalog.
    Url(String),
}

pub(crate) fn parse(location: &Path) -> Result<Location> {
    let Some(text) = location.to_str() else {
        return Err(Error::invalid(format!(
            "the path {} is not valid Unicode",
            location.display()
        )));
    };
    let attach = text.strip_prefix("ducklake:");
    let rest = attach.unwrap_or(text);
    if let Some(server) = Server::parse(rest) {
        return Ok(Location::Server(server?));
    }
    let (rest, is_sqlite) = rest.strip_prefix("sqlite:").map_or((rest, false), |rest| (rest, true));
    let rest = rest.strip_prefix("file://").unwrap_or(rest);
    match url_scheme(rest) {
        _ if rest.is_empty() => Err(Error::invalid("the lake's location is empty")),
        _ if rest.starts_with("md:") && !is_sqlite => {
            Err(Error::unsupported("md catalogs are not supported")
                .with_hint("a catalog is in SQLite, PostgreSQL or MySQL"))
        }
        Some(scheme) if !is_known_url(rest) && shown(rest) != rest => {
            Err(Error::unsupported(format!("{scheme} catalogs are not supported"))
                .with_hint("a server's location starts with postgres:// or mysql://"))
        }
        Some(_) => {
            check_has_no_credentials(rest)?;
            let is_file =
                is_sqlite || [".sqlite", ".db", ".ducklake"].iter().any(|end| rest.ends_with(end));
            Ok(Location::Url(if is_file {
                rest.into()
            } else {
                format!("{}/{CATALOG_FILE}", rest.trim_end_matches('/'))
            }))
        }
        None if shown(rest) != rest => Err(Error::invalid(
            "the lake's location has a password, but names no known kind of server",
        )
        .with_hint("start it with postgres://, mysql://, ducklake:postgres: or ducklake:mysql:")),
        None if is_sqlite => Ok(Location::Local { path: rest.into(), is_file: true }),
        None => Ok(Location::Local {
            path: rest.strip_prefix("duckdb:").unwrap_or(rest).into(),
            is_file: attach.is_some(),
        }),
    }
}

/// A URL up to its last slash.
pub(crate) fn folder_of(url: &str) -> &str {
    url.trim_end_matches(|c| c != '/')
}

/// The real place of an existing lake's catalog.
pub(crate) fn find_catalog(path: &Path) -> Result<PathBuf> {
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
pub(crate) fn plan_new(location: &Path, path: &Path, says_file: bool) -> Result<NewLake> {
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
