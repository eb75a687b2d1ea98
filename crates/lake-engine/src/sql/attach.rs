//! `ATTACH`, `DETACH` and `USE`.

use std::path::Path;

use lake_spec::{same_name, sql_name};

use super::flag;
use crate::catalogs::{Catalogs, Place};
use crate::data_path::{absolute_folder, real_folder};
use crate::names::{DEFAULT_SCHEMA, TEMPORARY_CATALOG};
use crate::settings::Attached;
use crate::write::Existing;
use crate::{At, Error, ErrorKind, Result, Transaction};

#[derive(Default)]
pub(super) struct AttachOptions {
    data_path: Option<String>,
    metadata_schema: Option<String>,
    encrypted: bool,
    overrides_data_path: bool,
    read_only: bool,
    must_exist: bool,
    at: Option<At>,
}

impl AttachOptions {
    pub(super) fn set(&mut self, name: &str, value: String) -> Result<()> {
        let invalid = || {
            Error::invalid(format!("{value} is no valid value for {}", name.to_ascii_uppercase()))
        };
        let flag = || flag(&value).ok_or_else(invalid);
        match name {
            "data_path" => self.data_path = Some(value),
            "metadata_schema" => self.metadata_schema = Some(value),
            "encrypted" => self.encrypted = flag()?,
            "override_data_path" => self.overrides_data_path = flag()?,
            "read_only" | "readonly" => self.read_only = flag()?,
            "read_write" => self.read_only = !flag()?,
            "create_if_not_exists" => self.must_exist = !flag()?,
            "snapshot_version" | "snapshot_time" if self.at.is_some() => {
                return Err(Error::invalid(
                    "SNAPSHOT_VERSION and SNAPSHOT_TIME exclude each other",
                ));
            }
            "snapshot_version" => {
                self.at = Some(value.parse::<i64>().map_err(|_| invalid())?.into())
            }
            "snapshot_time" => self.at = Some(At(lake_catalog::At::Time(value.parse()?))),
            "type" if same_name(&value, "ducklake") => {}
            _ => {
                return Err(Error::unsupported(format!("the ATTACH option {} is not supported", name.to_ascii_uppercase())).with_hint(
                    "the options are DATA_PATH, OVERRIDE_DATA_PATH, METADATA_SCHEMA, ENCRYPTED, READ_ONLY, SNAPSHOT_VERSION, SNAPSHOT_TIME and CREATE_IF_NOT_EXISTS",
                ));
            }
        }
        Ok(())
    }
}

pub(super) async fn attach(
    transaction: &mut Transaction,
    location: &str,
    alias: Option<String>,
    existing: Existing,
    options: AttachOptions,
) -> Result<()> {
    let settings = &transaction.settings;
    let shown = crate::text::shown(location);
    let path = shown.split("?metadata_schema").next().unwrap_or_default();
    let path = path.trim_start_matches("ducklake:").trim_start_matches("sqlite:");
    settings.files.check_open()?;
    let name = alias.unwrap_or_else(|| {
        Path::new(path).file_stem().unwrap_or_default().to_string_lossy().into()
    });
    if [TEMPORARY_CATALOG, DEFAULT_SCHEMA, "system", "information_schema", ""]
        .iter()
        .any(|kept| same_name(kept, &name))
    {
        return Err(Error::invalid(format!("a lake cannot be attached as {}", sql_name(&name)))
            .with_hint("choose another name with AS"));
    }
    match (settings.attached.iter().any(|other| same_name(&other.name, &name)), existing) {
        (true, Existing::Keep) => return Ok(()),
        (true, Existing::Fail) => {
            return Err(Error::new(
                ErrorKind::AlreadyExists,
                format!("a lake is already attached as {}", sql_name(&name)),
            )
            .with_hint("choose another name with AS, or use ATTACH OR REPLACE"));
        }
        _ => {}
    }
    let read_only = options.read_only || options.at.is_some() || settings.options.read_only;
    let plain = settings.options.clone().read_only(read_only).encrypted(options.encrypted);
    let plain =
        options.metadata_schema.iter().fold(plain, |open, schema| open.metadata_schema(schema));
    let with_path = options.data_path.iter().fold(plain.clone(), |open, path| open.data_path(path));
    let opened =
        if options.overrides_data_path { &with_path } else { &plain }.clone().open(location).await;
    let may_create = location.starts_with("ducklake:") && !read_only && !options.must_exist;
    let lake = match opened {
        Err(error) if error.kind() == ErrorKind::NotFound && may_create => {
            with_path.create(location).await?
        }
        opened => opened?,
    };
    // Files written under another path would be lost to everyone else.
    if let Some(given) = &options.data_path
        && real_folder(&absolute_folder(given)?)? != real_folder(&lake.0.data.root)?
    {
        return Err(Error::invalid(format!(
            "this lake keeps its data in {}, and not in {given}",
            lake.0.data.root
        ))
        .with_hint("leave DATA_PATH out, or add OVERRIDE_DATA_PATH"));
    }
    // By its id, so that a time cannot come to mean a later snapshot.
    let at = match options.at {
        Some(at) => Some(lake.at(at).info().await?.snapshot_id.into()),
        None => None,
    };
    transaction.forget(&name)?;
    transaction.settings.attached.push(Attached { name, lake, at });
    Ok(())
}

pub(super) fn detach(
    transaction: &mut Transaction,
    catalogs: &Catalogs,
    name: &str,
    if_exists: bool,
) -> Result<()> {
    match catalogs.scope(name) {
        Err(_) if if_exists => Ok(()),
        Ok(scope) if scope.is_temporary() || same_name(name, &catalogs.current.catalog) => {
            Err(Error::invalid(format!("{} is in use, and cannot be detached", sql_name(name)))
                .with_hint("choose another lake with USE first"))
        }
        found => found.and_then(|_| transaction.forget(name)),
    }
}

/// A lone name is a lake's before it is a schema's.
pub(super) fn place(catalogs: &Catalogs, name: &[String]) -> Result<Place> {
    let (scope, schema) = match name {
        [only] if let Ok(scope) = catalogs.scope(only) => (scope, DEFAULT_SCHEMA),
        [schema] => (
            catalogs.scope(&catalogs.current.catalog).or_else(|_| catalogs.scope(schema))?,
            schema.as_str(),
        ),
        [catalog, schema] => (catalogs.scope(catalog)?, schema.as_str()),
        _ => return Err(Error::invalid("USE takes a lake, a schema, or both")),
    };
    Ok(Place { catalog: scope.name.clone(), schema: scope.schema(schema)?.name.clone() })
}
