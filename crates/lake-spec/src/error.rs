//! The error that every layer reports: a kind for programs, a message and a hint for people.

use std::fmt;

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, by what the caller can do about it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A lake, snapshot, schema, table, column or file is not there. Correct the name.
    NotFound,
    /// The name is taken. Choose another, or replace what has it.
    AlreadyExists,
    /// The SQL, a value or an input file is wrong. Correct it.
    InvalidInput,
    /// The request is valid, but this version cannot serve it.
    Unsupported,
    /// The lake is open for reading only, or pinned to a snapshot.
    ReadOnly,
    /// The user has no right to this. Ask whoever keeps the lake.
    Denied,
    /// Another commit got there first. Run the whole transaction again.
    Conflict,
    /// The catalog stayed locked. Trying again later may work.
    Busy,
    /// The catalog or a data file is damaged. Restore it from a backup.
    Corrupt,
    /// The disk, the object store or the catalog's database failed.
    Io,
    /// The catalog failed in mid-commit, and the commit may have landed. Look before you run it again.
    Uncertain,
    /// The work does not fit under the memory limit. Raise it, or do less at once.
    OutOfMemory,
    /// The transaction's rows fail one of the lake's checks, and were not committed. Correct them.
    CheckFailed,
    /// A fault in this software. Please report it.
    Internal,
}

/// A failure that names the thing, the cause and, where there is one, the way out.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error {
    /// What the caller can do about it.
    pub kind: ErrorKind,
    /// The thing and the cause.
    pub message: String,
    /// The way out.
    pub hint: Option<String>,
}

impl Error {
    /// An error with no hint.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), hint: None }
    }

    /// An [`ErrorKind::InvalidInput`].
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidInput, message)
    }

    /// An [`ErrorKind::Unsupported`].
    pub fn unsupported(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unsupported, message)
    }

    /// An [`ErrorKind::Corrupt`].
    pub fn corrupt(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Corrupt, message)
    }

    /// Adds the way out.
    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// Puts the thing that failed in front of the message.
    #[must_use]
    pub fn context(mut self, thing: impl fmt::Display) -> Self {
        self.message = format!("{thing}: {}", self.message);
        self
    }

    /// Changes the kind: text that does not parse is bad input from a user, but damage in a catalog.
    #[must_use]
    pub fn as_kind(mut self, kind: ErrorKind) -> Self {
        self.kind = kind;
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        match &self.hint {
            Some(hint) => write!(f, "\nhint: {hint}"),
            None => Ok(()),
        }
    }
}

impl std::error::Error for Error {}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        let kind = match error.kind() {
            std::io::ErrorKind::NotFound => ErrorKind::NotFound,
            _ => ErrorKind::Io,
        };
        Self::new(kind, error.to_string())
    }
}
