use std::io::{IsTerminal, Read};
use std::path::PathBuf;

use lake_engine::{Session, Statement};

use crate::failure::{Failure, Result};
use crate::global::Global;
use crate::interrupt::Interrupt;
use crate::output::{confirm, count, tell};
use crate::script::{self, Runner, Script, Target};
use crate::shell;

/// Run SQL statements, or open a shell
///
/// Each statement commits on its own, unless it stands between BEGIN and COMMIT, or -m makes one
/// commit of them all.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The statements [default: read from standard input, or open a shell if that is a terminal]
    #[arg(conflicts_with = "file")]
    sql: Option<String>,

    /// Read the statements from this file
    #[arg(short, long)]
    file: Option<PathBuf>,

    /// Go on after an error, and exit with 1 at the end
    #[arg(long)]
    keep_going: bool,

    /// Print how long each statement took
    #[arg(long)]
    timing: bool,
}

impl Args {
    pub(super) fn is_shell(&self) -> bool {
        self.sql.is_none() && self.file.is_none() && std::io::stdin().is_terminal()
    }
}

pub(crate) async fn run(global: &Global, args: Args) -> Result {
    let runner = Runner { style: global.style(), timing: args.timing, keep_going: args.keep_going };
    let script = match (&args.sql, args.file.as_deref()) {
        (Some(sql), _) => Script::new(sql, None)?,
        (None, Some(path)) if *path != *"-" => Script::read(path)?,
        _ if args.is_shell() => {
            return shell::run(global.session().await?, runner, global.message.as_deref()).await;
        }
        (None, file) => {
            let mut bytes = Vec::new();
            std::io::stdin().read_to_end(&mut bytes)?;
            Script::new(&script::decode(bytes, "standard input")?, file)?
        }
    };
    let session = match script.statements.iter().any(Statement::attaches) {
        true => global.session_with_or_without_lake().await?,
        false => global.session().await?,
    };
    match global.message {
        Some(_) => all_as_one(session, runner, &script).await,
        None => each_alone(session, runner, &script).await,
    }
}

async fn all_as_one(session: Session, runner: Runner, script: &Script) -> Result {
    if let Some(own) = script.statements.iter().find(|statement| statement.controls_transaction()) {
        return Err(Failure::usage("a script with its own BEGIN or COMMIT cannot take -m")
            .context(script.place(own.line()))
            .hint(
                "leave out -m, and use CALL lake.set_commit_message(author, message) in the script",
            ));
    }
    let mut retries = session.retries();
    loop {
        let mut transaction = session.begin();
        let tally =
            runner.run(script, Target::AllAsOne(&mut transaction), &mut Interrupt::never()).await?;
        if tally.failures > 0 {
            let failed = count(tally.failures, "statement");
            return Err(Failure::new(format!("{failed} failed, so nothing was committed")));
        }
        match transaction.commit().await {
            // Rows that are printed cannot be taken back.
            Err(error) if tally.queries == 0 && retries.again_after(&error).await => {
                tell(format_args!("note: {}; running again", error.message()))
            }
            Ok(commit)
                if tally.has_maintained && !commit.changed() && commit.events().is_empty() =>
            {
                return Ok(());
            }
            commit => return Ok(commit.map(|commit| confirm(&commit))?),
        }
    }
}

async fn each_alone(mut session: Session, runner: Runner, script: &Script) -> Result {
    let tally =
        runner.run(script, Target::EachAlone(&mut session), &mut Interrupt::never()).await?;
    if session.in_transaction() {
        return Err(Failure::new("the script ended inside a transaction, which was rolled back")
            .hint("end it with COMMIT"));
    }
    match tally.failures {
        0 => Ok(()),
        failures => Err(Failure::new(format!("{} failed", count(failures, "statement")))),
    }
}
