//! What `lake-server` and its client need of the engine, and nobody else should use. It changes with any release.
#![allow(missing_docs)]

mod ingest;
mod wire;
mod workers;

use datafusion::arrow::datatypes::SchemaRef;
pub use lake_spec::{quote_name, quote_text};

pub use self::ingest::{IfExists, Ingest};
pub use self::wire::{error_from_json, error_to_json, outcome_from_json, outcome_to_json};
pub use self::workers::{Job, Setup, Spread, Workers, with_workers, worker_state};
pub use crate::memory::OnceExec;
pub use crate::scan::{FILES_READ, PackedScan, ScanParts, Shares};
pub use crate::sql::Control;
use crate::{Error, ErrorKind, Result, Session, Statement};

pub fn error(kind: ErrorKind, message: impl Into<String>, hint: Option<&str>) -> Error {
    hint.into_iter().fold(Error::new(kind, message), Error::with_hint)
}

pub fn with_context(error: Error, thing: &str) -> Error {
    error.context(thing)
}

pub fn control(statement: &Statement) -> Option<Control> {
    statement.control()
}

pub fn text(statement: &Statement) -> &str {
    statement.text()
}

/// Their names, those of `?` being numbers: the numbers in order, and then the others as they come.
pub fn parameters(statement: &Statement) -> Result<Vec<String>> {
    statement.parameters()
}

/// The columns that a statement would return, if it is a query. It is not run.
pub async fn describe(session: &mut Session, statement: &Statement) -> Result<Option<SchemaRef>> {
    match &mut session.open {
        Some(transaction) => crate::sql::describe(transaction, statement).await,
        None => crate::sql::describe(&mut session.begin(), statement).await,
    }
}

/// A session with the same settings and temporary objects, and no transaction.
pub fn sibling(session: &Session) -> Session {
    Session::new(session.settings.clone())
}

/// Whether its transaction has begun to write.
pub fn has_written(session: &Session) -> bool {
    session.open.as_ref().is_some_and(|open| !open.written.is_empty())
}

/// Keeps its transaction from committing, since a request that belonged to it has failed.
pub fn break_transaction(session: &mut Session) {
    session.open.iter_mut().for_each(|open| open.is_broken = true);
}
