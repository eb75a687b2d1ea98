//! Runs statements and reports on them, for scripts and the shell alike.

use std::path::Path;
use std::time::Instant;

use lake_engine::{Outcome, Position, Statement, Transaction};

use crate::connection::Connection;
use crate::failure::{Failure, Result};
use crate::interrupt::{Interrupt, interruptible};
use crate::output::{self, Format, Style, confirm, count, counts, tell, tell_notes};

pub(crate) struct Script {
    file: Option<String>,
    pub(crate) statements: Vec<Statement>,
}

impl Script {
    pub(crate) fn new(sql: &str, file: Option<&Path>) -> Result<Self> {
        let file = file.map(|path| path.display().to_string());
        match (Statement::split(sql), file) {
            (Ok(statements), file) => Ok(Self { file, statements }),
            (Err(error), Some(file)) => {
                let line = error.position().map_or(1, Position::line);
                Err(Failure::from(error).context(format_args!("{file}: line {line}")))
            }
            (Err(error), None) => Err(error.into()),
        }
    }

    pub(crate) fn read(path: &Path) -> Result<Self> {
        Self::new(&read_text(path)?, Some(path))
    }

    /// `silver.sql: line 3`.
    pub(crate) fn place(&self, line: u64) -> String {
        let file = self.file.as_ref().map(|file| format!("{file}: ")).unwrap_or_default();
        format!("{file}line {line}")
    }

    /// Says where a statement failed, unless there is only one line that it can be.
    fn locate(&self, failure: Failure, statement: &Statement) -> Failure {
        if self.file.is_some() || self.statements.last().is_some_and(|last| last.line() > 1) {
            let line =
                failure.position.as_ref().map_or(statement.line(), |position| position.line());
            failure.context(self.place(line))
        } else {
            failure
        }
    }
}

pub(crate) fn read_text(path: &Path) -> Result<String> {
    let bytes = std::fs::read(path).map_err(|error| {
        Failure::from(error).context(format_args!("cannot read {}", path.display()))
    })?;
    decode(bytes, path.display())
}

pub(crate) fn decode(bytes: Vec<u8>, name: impl std::fmt::Display) -> Result<String> {
    String::from_utf8(bytes)
        .map_err(|_| Failure::new(format!("{name} is not UTF-8 text")).hint("save it as UTF-8"))
}

/// What the statements run in.
pub(crate) enum Target<'a> {
    EachAlone(&'a mut Connection),
    AllAsOne(&'a mut Transaction),
}

impl Target<'_> {
    async fn execute(&mut self, statement: &Statement) -> Result<Outcome> {
        Ok(match self {
            Self::EachAlone(session) => session.execute(statement).await?,
            Self::AllAsOne(transaction) => transaction.execute(statement).await?,
        })
    }

    fn in_transaction(&self) -> bool {
        match self {
            Self::EachAlone(session) => session.in_transaction(),
            Self::AllAsOne(_) => true,
        }
    }
}

/// What is known after a statement was dropped in mid-run.
fn cancelled(statement: &Statement, was_in_transaction: bool) -> Failure {
    if was_in_transaction && statement.is_write() {
        Failure::new("cancelled, so this transaction cannot commit").hint("end it with ROLLBACK")
    } else if statement.is_write() || (was_in_transaction && statement.controls_transaction()) {
        Failure::new("cancelled, but a commit that was under way may still land")
            .hint("FROM lake.snapshots() shows whether it did")
    } else {
        Failure::new("cancelled")
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Runner {
    pub(crate) style: Style,
    pub(crate) timing: bool,
    pub(crate) keep_going: bool,
}

/// What a script that ran to its end did.
#[derive(Default)]
pub(crate) struct Tally {
    pub(crate) failures: usize,
    /// How many statements printed rows.
    pub(crate) queries: usize,
    /// Whether maintenance has made commits of its own.
    pub(crate) has_maintained: bool,
}

impl Runner {
    /// Stops at the first error, unless it is to keep going, and always at an interrupt.
    pub(crate) async fn run(
        self,
        script: &Script,
        mut target: Target<'_>,
        interrupt: &mut Interrupt,
    ) -> Result<Tally> {
        let mut tally = Tally::default();
        for statement in &script.statements {
            let (mut started, was_in_transaction) = (None, target.in_transaction());
            let work = async {
                started = Some(Instant::now());
                self.execute(&mut target, statement, &mut tally).await
            };
            let outcome = interrupt.or(work).await;
            if let Some(started) = started.filter(|_| self.timing) {
                tell(format_args!("Time: {:.4} s", started.elapsed().as_secs_f64()));
            }
            let failure = match outcome {
                Some(Ok(())) => continue,
                Some(Err(failure)) if self.keep_going => {
                    script.locate(failure, statement).report();
                    tally.failures += 1;
                    continue;
                }
                Some(Err(failure)) => failure,
                None if started.is_some() => cancelled(statement, was_in_transaction),
                None => Failure::new("cancelled before it started"),
            };
            return Err(script.locate(failure, statement));
        }
        Ok(tally)
    }

    async fn execute(
        self,
        target: &mut Target<'_>,
        statement: &Statement,
        tally: &mut Tally,
    ) -> Result {
        let mut outcome = target.execute(statement).await?;
        outcome.rows = outcome.rows.map(interruptible);
        if let Some(rows) = outcome.rows_written.filter(|_| !statement.is_write()) {
            tell(format_args!("Wrote {}", count(rows, "row")));
        }
        let has_rows = outcome.rows.is_some();
        tally.has_maintained |= !outcome.maintenance.is_empty();
        if let Some(plan) =
            outcome.rows.take_if(|_| statement.explains() && self.style.format == Format::Table)
        {
            output::print_lines(plan).await?;
        }
        report(outcome, self.style).await.map(|()| tally.queries += usize::from(has_rows))
    }
}

pub(crate) async fn report(outcome: Outcome, style: Style) -> Result {
    tell_notes(&outcome.notes);
    outcome.warnings.iter().for_each(|warning| tell(format_args!("warning: {warning}")));
    outcome.counts.map(counts).iter().for_each(tell);
    outcome.commit.iter().chain(&outcome.maintenance).for_each(confirm);
    match outcome.rows {
        Some(rows) => output::print(rows, style).await,
        None => Ok(()),
    }
}
