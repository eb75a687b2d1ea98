//! `lake sql` on a terminal.

mod complete;
mod dot;
mod editor;
mod history;
mod keywords;
mod names;
mod workers;

use std::ops::ControlFlow;
use std::panic::AssertUnwindSafe;

use futures::FutureExt;

use self::dot::DotCommand;
use self::editor::Editor;
use self::names::Names;
use self::workers::Workers;
use crate::connection::Connection;
use crate::failure::{Failure, Result};
use crate::interrupt::Interrupt;
use crate::lexer::{self, Piece};
use crate::main_thread;
use crate::output::{MaxRows, tell};
use crate::script::{Runner, Script, Target};

struct Shell {
    session: Connection,
    runner: Runner,
    workers: Workers,
    names_are_stale: bool,
}

pub(crate) async fn run(session: Connection, mut runner: Runner, message: Option<&str>) -> Result {
    let version = env!("CARGO_PKG_VERSION");
    tell(format_args!("lake {version}. End statements with ; and type .help for more."));
    if let Some(message) = message {
        tell(format_args!("Each commit will carry the message: {message}"));
    }
    runner.style.fit = Some(MaxRows::Window);
    let mut shell = Shell { session, runner, workers: Workers::new()?, names_are_stale: true };
    let outcome = shell.converse(Editor::new()?).await;
    if shell.session.in_transaction() {
        tell("The open transaction was rolled back");
    }
    outcome
}

impl Shell {
    async fn converse(&mut self, mut editor: Editor) -> Result {
        loop {
            if std::mem::take(&mut self.names_are_stale) {
                let load = AssertUnwindSafe(Names::load(&mut self.session)).catch_unwind();
                if let Some(Ok(Some(names))) = Interrupt::ctrl_c().or(load).await {
                    editor.set_names(names);
                }
            }
            let prompt =
                if self.session.in_transaction() { "lake (transaction)> " } else { "lake> " };
            // Ctrl-Z stops only the main thread at once. On another, the editor would set up the
            // terminal again before the stop, and not after it.
            let input;
            (input, editor) = main_thread::run(move || (editor.read(prompt), editor)).await?;
            let Some(input) = input? else { return Ok(()) };
            // A fault in one statement should not take the shell with it.
            match AssertUnwindSafe(self.enter(&input)).catch_unwind().await {
                Ok(Ok(ControlFlow::Continue(()))) => {}
                Ok(Ok(ControlFlow::Break(()))) => return Ok(()),
                Ok(Err(failure)) => failure.report(),
                Err(_) => Failure::new("internal error: the statement did not finish")
                    .hint("start the shell with LAKE_DEBUG=1 for the details")
                    .report(),
            }
        }
    }

    async fn enter(&mut self, input: &str) -> Result<ControlFlow<()>> {
        for piece in lexer::pieces(input) {
            let command = match piece {
                Piece::DotCommand(line) => DotCommand::parse(line)?,
                Piece::Sql(sql) => {
                    self.run(self.runner, Script::new(&sql, None)?).await?;
                    continue;
                }
            };
            match command {
                DotCommand::Help => tell(dot::HELP),
                DotCommand::Quit => return Ok(ControlFlow::Break(())),
                DotCommand::Format(format) => self.runner.style.format = format,
                DotCommand::MaxRows(rows) => self.runner.style.fit = Some(rows),
                DotCommand::Timing(timing) => self.runner.timing = timing,
                DotCommand::Read(path) => self.run(self.runner, Script::read(&path)?).await?,
                DotCommand::List(sql) => {
                    let mut runner = self.runner;
                    runner.style.fit = Some(MaxRows::Fixed(usize::MAX));
                    self.run(runner, Script::new(&sql, None)?).await?;
                }
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    async fn run(&mut self, runner: Runner, script: Script) -> Result {
        let target = Target::EachAlone(&mut self.session);
        let (mut interrupt, tasks) = (Interrupt::ctrl_c(), self.workers.tasks());
        let tally = self.workers.serve(runner.run(&script, target, &mut interrupt)).await;
        self.names_are_stale |=
            !tally.as_ref().is_ok_and(|tally| tally.queries == script.statements.len());
        if interrupt.has_come && !self.workers.settle(tasks).await? {
            tell("note: the statement has not stopped computing; leaving the shell ends it");
        }
        tally.map(drop)
    }
}
