//! Reads that fail because maintenance has removed what they had planned on, which is no damage.

use lake_catalog::{At, Catalog, DataFile};
use lake_spec::{FileId, SnapshotId};

use crate::{Error, ErrorKind, Lake};

/// A snapshot that was simply the latest gives way to the next, so the statement can be run again.
pub(super) fn if_expired(error: Error, is_pinned: bool) -> Error {
    if error.kind() != ErrorKind::NotFound || is_pinned {
        return error;
    }
    Error::new(ErrorKind::Conflict, format!("{} since the transaction began", error.message()))
        .with_hint("run it again")
}

/// The reason why a file has left the catalog, or else `error`.
pub(super) async fn or(
    error: Error,
    lake: &Lake,
    (snapshot, is_pinned): (SnapshotId, bool),
    file: &DataFile,
) -> Error {
    let ids: Vec<_> =
        file.delete_files.iter().map(|file| file.id).chain([FileId(file.id)]).collect();
    let is_listed = move |catalog: &Catalog| match ids
        .iter()
        .all(|id| id.0 < 0 || catalog.has_file(*id).unwrap_or(true))
    {
        true => Ok(true),
        false => catalog.state(Some(At::Id(snapshot))).map(|_| false),
    };
    match lake.with_catalog(is_listed).await {
        Ok(false) => Error::new(
            ErrorKind::Conflict,
            format!("{} was replaced, and cleaned up, while it was being read", file.path),
        )
        .with_hint("run the statement again"),
        Err(expired) if expired.kind() == ErrorKind::NotFound => if_expired(expired, is_pinned),
        _ => error,
    }
}
