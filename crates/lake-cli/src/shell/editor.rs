//! Reading input from the terminal.

use rustyline::completion::Completer;
use rustyline::config::{Behavior, CompletionType, Config};
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};

use super::complete::complete;
use super::history::HistoryFile;
use super::names::Names;
use crate::failure::{Failure, Result};
use crate::lexer::is_complete;
use crate::output::tell;

const HISTORY_ENTRIES: usize = 5000;

pub(super) struct Editor {
    inner: rustyline::Editor<Typing, FileHistory>,
    history: HistoryFile,
}

impl Editor {
    pub(super) fn new() -> Result<Self> {
        let config = Config::builder()
            // Keeps the prompt out of a file that the rows are sent to.
            .behavior(Behavior::PreferTerm)
            .completion_type(CompletionType::List)
            .max_history_size(HISTORY_ENTRIES)
            .map_err(failure)?;
        let mut inner = rustyline::Editor::with_config(config.build()).map_err(failure)?;
        inner.set_helper(Some(Typing(Names::default())));
        Ok(Self { history: HistoryFile::load(inner.history_mut()), inner })
    }

    pub(super) fn set_names(&mut self, names: Names) {
        self.inner.set_helper(Some(Typing(names)));
    }

    /// Whole statements or dot commands, or `None` at Ctrl-D.
    pub(super) fn read(&mut self, prompt: &str) -> Result<Option<String>> {
        loop {
            match self.inner.readline(prompt) {
                Ok(input) => {
                    self.history.add(self.inner.history_mut(), &input);
                    return Ok(Some(input));
                }
                Err(ReadlineError::Eof) => return Ok(None),
                Err(ReadlineError::Interrupted) => {}
                // A stray byte should not cost the open transaction.
                Err(ReadlineError::Io(error))
                    if error.kind() == std::io::ErrorKind::InvalidData =>
                {
                    tell("error: the input is not UTF-8 text");
                }
                Err(error) => return Err(failure(error)),
            }
        }
    }
}

fn failure(error: ReadlineError) -> Failure {
    Failure::new(format!("cannot read from the terminal: {error}"))
}

/// What Tab and Enter do.
struct Typing(Names);

impl Completer for Typing {
    type Candidate = String;

    fn complete(
        &self,
        input: &str,
        cursor: usize,
        _: &rustyline::Context<'_>,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        Ok(complete(&self.0, input, cursor))
    }
}

impl Validator for Typing {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        Ok(match is_complete(context.input()) {
            true => ValidationResult::Valid(None),
            false => ValidationResult::Incomplete,
        })
    }
}

impl rustyline::hint::Hinter for Typing {
    type Hint = String;
}

impl rustyline::highlight::Highlighter for Typing {}

impl rustyline::Helper for Typing {}
