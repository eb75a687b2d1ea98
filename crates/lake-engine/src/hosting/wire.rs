//! Outcomes and errors as JSON, for another process. A reader passes over members that it does not know.

use lake_catalog::CommitInfo;
use serde::{Deserialize, Serialize};

use crate::sql::Span;
use crate::{Commit, Error, ErrorKind, Outcome, RowCounts, Statement};

const KINDS: [(ErrorKind, &str); 14] = [
    (ErrorKind::NotFound, "not_found"),
    (ErrorKind::AlreadyExists, "already_exists"),
    (ErrorKind::InvalidInput, "invalid_input"),
    (ErrorKind::Unsupported, "unsupported"),
    (ErrorKind::ReadOnly, "read_only"),
    (ErrorKind::Denied, "denied"),
    (ErrorKind::Conflict, "conflict"),
    (ErrorKind::Busy, "busy"),
    (ErrorKind::Corrupt, "corrupt"),
    (ErrorKind::Io, "io"),
    (ErrorKind::Uncertain, "uncertain"),
    (ErrorKind::OutOfMemory, "out_of_memory"),
    (ErrorKind::CheckFailed, "check_failed"),
    (ErrorKind::Internal, "internal"),
];
/// An error travels in a header, and clients limit those.
const MOST_CHARACTERS: usize = 600;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct SentError {
    kind: String,
    message: String,
    hint: Option<String>,
    /// The bytes of the SQL that it is about.
    span: Option<Span>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct SentOutcome {
    has_rows: bool,
    rows_written: Option<u64>,
    /// Inserted, updated and deleted.
    counts: Option<[u64; 3]>,
    commit: Option<SentCommit>,
    maintenance: Vec<SentCommit>,
    notes: Vec<String>,
    warnings: Vec<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct SentCommit {
    snapshot_id: i64,
    changed: bool,
    catalog: String,
    author: Option<String>,
    message: Option<String>,
    events: Vec<String>,
}

impl SentCommit {
    fn of(Commit { id, changed, info, catalog, events }: Commit) -> Self {
        let CommitInfo { author, message, .. } = info;
        Self { snapshot_id: id, changed, catalog, author, message, events }
    }

    fn commit(self) -> Commit {
        let Self { snapshot_id, changed, catalog, author, message, events } = self;
        let info = CommitInfo { author, message, extra_info: None };
        Commit { id: snapshot_id, changed, info, catalog, events }
    }
}

fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

pub fn error_to_json(error: &Error) -> String {
    let short = |text: &str| text.chars().take(MOST_CHARACTERS).collect();
    let kind = KINDS.iter().find(|own| own.0 == error.kind()).map_or("", |own| own.1).into();
    let (message, hint) = (short(error.message()), error.hint().map(short));
    json(&SentError { kind, message, hint, span: error.span })
}

/// `sent` is the statement whose text alone the other process has seen.
pub fn error_from_json(json: &[u8], sent: Option<&Statement>) -> Option<Error> {
    let SentError { kind, message, hint, span } = serde_json::from_slice(json).ok()?;
    let kind = KINDS.iter().find(|own| own.1 == kind).map_or(ErrorKind::Internal, |own| own.0);
    let error = super::error(kind, message, hint.as_deref());
    Some(match (span.filter(|span| *span != Span::default()), sent) {
        (Some(span), Some(statement)) => statement.locate_in_own_text(error, span),
        (span, _) => span.into_iter().fold(error, Error::at),
    })
}

/// All but its rows.
pub fn outcome_to_json(outcome: &Outcome) -> String {
    json(&SentOutcome {
        has_rows: outcome.rows.is_some(),
        rows_written: outcome.rows_written,
        counts: outcome.counts.map(|own| [own.inserted, own.updated, own.deleted]),
        commit: outcome.commit.clone().map(SentCommit::of),
        maintenance: outcome.maintenance.iter().cloned().map(SentCommit::of).collect(),
        notes: outcome.notes.clone(),
        warnings: outcome.warnings.clone(),
    })
}

/// Also says whether there are rows to fetch.
pub fn outcome_from_json(json: &[u8]) -> Option<(Outcome, bool)> {
    let sent: SentOutcome = serde_json::from_slice(json).ok()?;
    let counts = |[inserted, updated, deleted]: [u64; 3]| RowCounts {
        inserted,
        updated,
        deleted,
        ..RowCounts::default()
    };
    let outcome = Outcome {
        rows: None,
        rows_written: sent.rows_written,
        counts: sent.counts.map(counts),
        commit: sent.commit.map(SentCommit::commit),
        maintenance: sent.maintenance.into_iter().map(SentCommit::commit).collect(),
        notes: sent.notes,
        warnings: sent.warnings,
    };
    Some((outcome, sent.has_rows))
}
