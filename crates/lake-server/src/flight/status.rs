//! Our errors as gRPC's, and back.

use std::time::Duration;

use lake_engine::hosting::{error, error_from_json, error_to_json};
use lake_engine::{Error, ErrorKind, Statement};
use tonic::metadata::MetadataValue;
use tonic::{Code, Status};

/// The trailer that has the error as JSON.
const DETAILS: &str = "lake-error-bin";
/// Clients limit the size of trailers, in which each byte may take three.
const MOST_BYTES: usize = 1200;

pub(super) fn of(error: impl Into<Error>) -> Status {
    let error = error.into();
    let code = match error.kind() {
        ErrorKind::NotFound => Code::NotFound,
        ErrorKind::AlreadyExists => Code::AlreadyExists,
        ErrorKind::InvalidInput => Code::InvalidArgument,
        ErrorKind::Unsupported => Code::Unimplemented,
        ErrorKind::ReadOnly | ErrorKind::Denied => Code::PermissionDenied,
        ErrorKind::Conflict | ErrorKind::Busy => Code::Aborted,
        ErrorKind::CheckFailed => Code::FailedPrecondition,
        ErrorKind::OutOfMemory => Code::ResourceExhausted,
        ErrorKind::Corrupt => Code::DataLoss,
        // Never `Unavailable`, on which a client may send a write again.
        ErrorKind::Io | ErrorKind::Uncertain => Code::Unknown,
        _ => Code::Internal,
    };
    let text = error.to_string();
    let mut status = Status::new(code, &text[..text.floor_char_boundary(MOST_BYTES)]);
    let details = MetadataValue::from_bytes(error_to_json(&error).as_bytes());
    status.metadata_mut().insert_bin(DETAILS, details);
    status
}

pub(super) fn unfinished() -> Status {
    Status::internal("internal error: the request did not finish")
}

pub(super) fn too_slow(limit: Duration, may_commit: bool) -> Status {
    let doubt = "; if its commit was under way, lake.snapshots() shows whether that has landed";
    Status::deadline_exceeded(format!(
        "the statement was stopped at the server's limit of {limit:?}{}",
        if may_commit { doubt } else { "" }
    ))
}

/// `None` if it is from the connection, and not from the server.
pub(super) fn to_error(status: &Status, sent: Option<&Statement>) -> Option<Error> {
    let details = status.metadata().get_bin(DETAILS).and_then(|own| own.to_bytes().ok());
    if let Some(error) = details.and_then(|json| error_from_json(&json, sent)) {
        return Some(error);
    }
    let kind = match status.code() {
        _ if std::error::Error::source(status).is_some() => return None,
        Code::Unauthenticated | Code::PermissionDenied => ErrorKind::Denied,
        Code::NotFound => ErrorKind::NotFound,
        Code::Unimplemented => ErrorKind::Unsupported,
        Code::InvalidArgument | Code::OutOfRange | Code::FailedPrecondition => {
            ErrorKind::InvalidInput
        }
        _ => ErrorKind::Io,
    };
    Some(error(kind, status.message(), None))
}
