//! The `lake` command, on nothing but the public API of `lake-engine`.
//!
//! Each command is a file in `commands`, with an `Args` whose doc comments are its help. Rows go to
//! standard output through `output`; everything else goes to standard error. Statements run through
//! `script`, whether they come from a file or from the `shell`. `view` is the browser's page, and
//! `plot` draws SVG for reports.
//!
//! This library exists for the binary and its tests. To embed a lake, depend on `lake-engine`.

mod commands;
mod connection;
mod failure;
mod global;
mod interrupt;
mod lexer;
mod main_thread;
#[cfg(any(feature = "cluster", feature = "server"))]
mod network;
mod output;
mod plot;
mod script;
mod shell;
mod view;

use std::process::ExitCode;

use clap::Parser;
use clap::error::{ContextKind, ContextValue};
use lake_engine::text;

use crate::failure::Failure;

/// Planning recurses once for each level of a query, with large frames in a debug build.
const STACK_SIZE: usize = 128 << 20;

/// A versioned data lake that DuckDB can share.
#[derive(Parser)]
#[command(
    name = "lake",
    bin_name = "lake",
    version,
    max_term_width = 100,
    after_help = "Try `lake demo` first."
)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
    #[command(flatten)]
    global: global::Global,
}

fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(STACK_SIZE).build()
}

/// Exits on wrong usage, with a message that repeats no password.
fn parse() -> Cli {
    Cli::try_parse().unwrap_or_else(|mut error| {
        for kind in
            [ContextKind::InvalidArg, ContextKind::InvalidValue, ContextKind::InvalidSubcommand]
        {
            if let Some(ContextValue::String(given)) = error.get(kind).cloned()
                && text::may_hold_secret(&given)
            {
                error.insert(kind, ContextValue::String("…".into()));
                error.remove(ContextKind::Suggested);
            }
        }
        error.exit()
    })
}

/// Runs the command in this process's arguments.
#[doc(hidden)]
#[must_use]
pub fn main() -> ExitCode {
    let Cli { command, global } = parse();
    // A decoder's panic on a damaged file reaches the user as an error that names the file.
    if std::env::var_os("LAKE_DEBUG").is_none() {
        std::panic::set_hook(Box::new(|_| {}));
    }
    // Each file of spilled rows stays open. Where the limit cannot rise, the old one may well do.
    drop(rlimit::increase_nofile_limit(u64::MAX));
    let run = || -> Result<(), Failure> {
        global.check()?;
        let can_interrupt = !command.answers_ctrl_c();
        main_thread::serve(runtime()?, async move { command.run(&global).await }, can_interrupt)
    };
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            failure.report();
            failure.exit_code()
        }
    }
}
