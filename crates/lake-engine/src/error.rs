//! The library's error, and how the errors of the layers below become one.

use std::fmt;

use datafusion::arrow::error::ArrowError;
use datafusion::error::DataFusionError;

use crate::ErrorKind;

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure. Its text names the thing and the cause, and a second line may give the way out.
#[derive(Debug, Clone)]
pub struct Error(pub(crate) lake_spec::Error);

impl Error {
    /// What the caller can do about it.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The thing and the cause.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The way out, if there is one to suggest.
    pub fn hint(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(lake_spec::Error::new(kind, message))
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
        Self(self.0.hint(hint))
    }

    pub(crate) fn context(self, thing: impl fmt::Display) -> Self {
        Self(self.0.context(thing))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Error {}

#[doc(hidden)]
impl From<lake_spec::Error> for Error {
    fn from(error: lake_spec::Error) -> Self {
        Self(error)
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self(error.into())
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self(error.into())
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
        let kind = match root {
            DataFusionError::NotImplemented(_) => ErrorKind::Unsupported,
            DataFusionError::Internal(_) | DataFusionError::ExecutionJoin(_) => ErrorKind::Internal,
            DataFusionError::IoError(_) | DataFusionError::ObjectStore(_) => ErrorKind::Io,
            DataFusionError::ResourcesExhausted(_) | DataFusionError::External(_) => ErrorKind::Io,
            _ => ErrorKind::InvalidInput,
        };
        let message = root.message();
        let message = message.split(DataFusionError::BACK_TRACE_SEP).next().unwrap_or_default();
        // A call with the wrong types is the user's mistake, though DataFusion reports it as its own.
        let call =
            message.find("No function matches").filter(|_| message.contains("Internal error"));
        Self::new(kind, message[call.unwrap_or(0)..].replace('\t', "  ").trim())
    }
}
