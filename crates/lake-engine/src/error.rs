//! The library's error, and how the errors of the layers below become one.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::error::ArrowError;
use datafusion::error::DataFusionError;
use tokio::task::JoinError;

use crate::sql::{MAX_NESTING, Span};
use crate::{CheckResult, ErrorKind, Position};

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure. Its text names the thing and the cause, then any place in the SQL, then any way out.
#[derive(Debug, Clone)]
pub struct Error {
    pub(crate) cause: lake_spec::Error,
    /// The bytes of a script that it is about, and then their line and column.
    pub(crate) span: Option<Span>,
    position: Option<Box<Position>>,
    /// Whether its transaction has used up an input, and so cannot simply be run again.
    pub(crate) is_final: bool,
    failed_checks: Option<Arc<[CheckResult]>>,
}

impl Error {
    /// What the caller can do about it.
    pub fn kind(&self) -> ErrorKind {
        self.cause.kind
    }

    /// The thing and the cause.
    pub fn message(&self) -> &str {
        &self.cause.message
    }

    /// The way out, if there is one to suggest.
    pub fn hint(&self) -> Option<&str> {
        self.cause.hint.as_deref()
    }

    /// The place in the SQL that failed, if it is about one.
    pub fn position(&self) -> Option<&Position> {
        self.position.as_deref()
    }

    /// For [`ErrorKind::CheckFailed`], the checks that did, each with its first rows.
    pub fn failed_checks(&self) -> &[CheckResult] {
        self.failed_checks.as_deref().unwrap_or_default()
    }

    pub(crate) fn with_checks(self, failed: Vec<CheckResult>) -> Self {
        Self { failed_checks: Some(failed.into()), ..self }
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        lake_spec::Error::new(kind, message).into()
    }

    /// For a task that has panicked or was cancelled.
    pub(crate) fn lost_task(error: JoinError) -> Self {
        Self::new(ErrorKind::Internal, format!("internal error: {error}"))
    }

    pub(crate) fn too_deep() -> Self {
        Self::invalid("the statement is nested too deeply")
            .with_hint(format!("the limits are {MAX_NESTING} levels, and 400 operators in a row"))
    }

    pub(crate) fn too_large() -> Self {
        Self::invalid(
            "the statement grows too large when its aliases, macros and views are written out",
        )
        .with_hint("keep a step of it in a temporary table")
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidInput, message)
    }

    pub(crate) fn unsupported(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unsupported, message)
    }

    pub(crate) fn not_found(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::NotFound, message)
    }

    pub(crate) fn corrupt(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Corrupt, message)
    }

    pub(crate) fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { cause: self.cause.hint(hint), ..self }
    }

    pub(crate) fn with_message(mut self, message: &str) -> Self {
        self.cause.message = message.into();
        self
    }

    pub(crate) fn context(self, thing: impl fmt::Display) -> Self {
        Self { cause: self.cause.context(thing), ..self }
    }

    /// Points it at `span`, unless it points at a smaller part already.
    pub(crate) fn at(self, span: Span) -> Self {
        Self { span: self.span.or(Some(span)), ..self }
    }

    pub(crate) fn without_place(self) -> Self {
        Self { span: None, ..self }
    }

    pub(crate) fn without_position(self) -> Self {
        Self { span: None, position: None, ..self }
    }

    /// Names the innermost view or macro whose stored text, mentioned at `span`, has failed.
    pub(crate) fn within(self, thing: String, span: Span) -> Self {
        let is_own = self.span.is_none_or(|own| own == span) && !self.message().starts_with("in ");
        if is_own { self.context(format_args!("in {thing}")).at(span) } else { self }
    }

    pub(crate) fn in_script(self, script: &str) -> Self {
        let position = self
            .span
            .filter(|span| *span != Span::default())
            .and_then(|span| Position::new(script, span));
        Self { position: position.map(Box::new), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())?;
        self.position.iter().try_for_each(|position| write!(f, "\n{position}"))?;
        self.hint().iter().try_for_each(|hint| write!(f, "\nhint: {hint}"))
    }
}

impl std::error::Error for Error {}

#[doc(hidden)]
impl From<lake_spec::Error> for Error {
    fn from(cause: lake_spec::Error) -> Self {
        Self { cause, span: None, position: None, is_final: false, failed_checks: None }
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        lake_spec::Error::from(error).into()
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        lake_spec::Error::from(error).into()
    }
}

impl From<Error> for DataFusionError {
    fn from(error: Error) -> Self {
        Self::External(Box::new(error))
    }
}

impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        let mut chain =
            std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        if let Some(ours) = chain.find_map(|error| error.downcast_ref::<Self>()) {
            return ours.clone();
        }
        let root = error.find_root();
        if let DataFusionError::ResourcesExhausted(step) = root {
            let kinds = [
                ("Join", "a join"),
                ("Aggregate", "an aggregate"),
                ("Recursive", "a recursive query"),
                ("", "a sort"),
            ];
            let step = kinds.iter().find(|(word, _)| step.contains(word)).map_or("", |kind| kind.1);
            return Self::new(
                ErrorKind::OutOfMemory,
                format!("{step} does not fit under the memory limit"),
            )
            .with_hint("raise it with --memory-limit, or work on fewer rows at once");
        }
        // Scans wrap their own, so these are from spilling.
        let is_io = matches!(root, DataFusionError::IoError(_))
            || matches!(root, DataFusionError::ArrowError(inner, _) if matches!(**inner, ArrowError::IoError(..)));
        if is_io {
            return Self::new(
                ErrorKind::Io,
                format!("cannot spill to the temporary folder: {}", root.message()),
            )
            .with_hint("make room there, name another in TMPDIR, or raise --memory-limit");
        }
        let kind = match root {
            DataFusionError::NotImplemented(_) => ErrorKind::Unsupported,
            DataFusionError::Internal(_) | DataFusionError::ExecutionJoin(_) => ErrorKind::Internal,
            DataFusionError::ObjectStore(_) | DataFusionError::External(_) => ErrorKind::Io,
            _ => ErrorKind::InvalidInput,
        };
        let message = root.message();
        let message = message.split(DataFusionError::BACK_TRACE_SEP).next().unwrap_or_default();
        // What follows the first line is a plan, or a request to report the fault to DataFusion.
        let message = message.lines().next().unwrap_or_default().trim();
        match message.find(" { ").or(message.find("Plan: [")) {
            Some(_) => Self::new(
                ErrorKind::Internal,
                "internal error: DataFusion cannot run the plan of this query",
            )
            .with_hint("compute a part of it in a temporary table, and report the query"),
            None => Self::new(kind, message.chars().take(300).collect::<String>()),
        }
    }
}
