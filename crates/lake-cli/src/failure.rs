//! Why a command failed, and the exit code that says so.

use std::process::ExitCode;

use lake_engine::{CheckResult, ErrorKind, Position};

use crate::output::{as_table, count, tell};

const FAILED: u8 = 1;
const WRONG_USAGE: u8 = 2;
const CONFLICT: u8 = 3;

pub(crate) type Result<T = ()> = std::result::Result<T, Failure>;

#[derive(Debug)]
pub(crate) struct Failure {
    code: u8,
    message: String,
    hint: Option<String>,
    pub(crate) position: Option<Box<Position>>,
    failed_checks: Box<[CheckResult]>,
}

impl Failure {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self {
            code: FAILED,
            message: message.into(),
            hint: None,
            position: None,
            failed_checks: Box::default(),
        }
    }

    pub(crate) fn usage(message: impl Into<String>) -> Self {
        Self { code: WRONG_USAGE, ..Self::new(message) }
    }

    /// What was looked for has been found and printed, and the exit code alone is to say so.
    pub(crate) fn found() -> Self {
        Self::new("")
    }

    /// With the exit code that shells give a process that this signal has ended.
    pub(crate) fn interrupted(signal: u8) -> Self {
        Self {
            code: 128 + signal,
            ..Self::new("interrupted, and all that was not committed was rolled back")
        }
        .hint("lake log shows whether a commit that was under way has landed")
    }

    pub(crate) fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub(crate) fn context(self, place: impl std::fmt::Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }

    pub(crate) fn report(&self) {
        if !self.message.is_empty() {
            tell(format_args!("error: {}", self.message));
        }
        self.position.iter().for_each(tell);
        for result in &self.failed_checks {
            tell(format_args!("\n{}", heading(result)));
            as_table(&result.sample).iter().for_each(|table| tell(table.trim_end()));
        }
        if let Some(hint) = &self.hint {
            tell(format_args!("hint: {hint}"));
        }
    }

    pub(crate) fn exit_code(&self) -> ExitCode {
        self.code.into()
    }
}

/// What stands above the rows that fail a check.
pub(crate) fn heading(result: &CheckResult) -> String {
    let label = result.label.as_ref().map(|label| format!(" ({label})")).unwrap_or_default();
    format!("{}{label}: {}", result.name, count(result.n_fail, "row"))
}

impl From<lake_engine::Error> for Failure {
    fn from(error: lake_engine::Error) -> Self {
        let code = if matches!(error.kind(), ErrorKind::Conflict | ErrorKind::Busy) {
            CONFLICT
        } else {
            FAILED
        };
        Self {
            code,
            message: error.message().to_owned(),
            hint: error.hint().map(str::to_owned),
            position: error.position().cloned().map(Box::new),
            failed_checks: error.failed_checks().into(),
        }
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Self::new(error.to_string())
    }
}
