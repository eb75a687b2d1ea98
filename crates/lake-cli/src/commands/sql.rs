use std::io::{IsTerminal, Read};
use std::path::PathBuf;
use std::time::Instant;

use lake_engine::{Outcome, Session, Statement, Transaction};

use crate::failure::{Failure, Result};
use crate::global::Global;
use crate::output::{confirm, count, tell, tell_notes};

/// Run SQL statements
///
/// Each statement commits on its own, unless it stands between BEGIN and COMMIT, or -m makes one
/// commit of them all.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The statements [default: read from standard input]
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

enum Runner {
    EachAlone(Session),
    AllAsOne(Transaction),
}

pub(crate) async fn run(global: &Global, args: Args) -> Result {
    let session = global.session().await?;
    let name = args.file.as_ref().map(|path| format!("{}: ", path.display())).unwrap_or_default();
    let statements = Statement::split(&read_script(&args)?).map_err(|error| match &args.file {
        Some(path) => Failure::from(error).context(path.display()),
        None => error.into(),
    })?;
    let mut runner = match (
        &global.message,
        statements.iter().find(|statement| statement.controls_transaction()),
    ) {
        (None, _) => Runner::EachAlone(session),
        (Some(_), None) => Runner::AllAsOne(session.begin()),
        (Some(_), Some(own)) => {
            return Err(Failure::usage(format!(
                "{name}line {}: a script with its own BEGIN or COMMIT cannot take -m",
                own.line()
            ))
            .hint(
                "leave out -m, and use CALL lake.set_commit_message(author, message) in the script",
            ));
        }
    };

    let mut failures = 0;
    for statement in &statements {
        let started = Instant::now();
        let outcome = execute(global, &mut runner, statement).await;
        if args.timing {
            tell(format_args!("Time: {:.4} s", started.elapsed().as_secs_f64()));
        }
        if let Err(mut failure) = outcome {
            if args.file.is_some() || statements.last().is_some_and(|last| last.line() > 1) {
                failure = failure.context(format_args!("{name}line {}", statement.line()));
            }
            if !args.keep_going {
                return Err(failure);
            }
            failure.report();
            failures += 1;
        }
    }
    let failed = format!("{} failed", count(failures, "statement"));
    match runner {
        Runner::AllAsOne(_) if failures > 0 => {
            Err(Failure::new(format!("{failed}, so nothing was committed")))
        }
        Runner::AllAsOne(transaction) => {
            transaction.commit().await.map(|commit| confirm(&commit)).map_err(Into::into)
        }
        Runner::EachAlone(session) if session.in_transaction() => {
            Err(Failure::new("the script ended inside a transaction, which was rolled back")
                .hint("end it with COMMIT"))
        }
        Runner::EachAlone(_) if failures > 0 => Err(Failure::new(failed)),
        Runner::EachAlone(_) => Ok(()),
    }
}

async fn execute(global: &Global, runner: &mut Runner, statement: &Statement) -> Result {
    let outcome = match runner {
        Runner::EachAlone(session) => session.execute(statement).await?,
        Runner::AllAsOne(transaction) => transaction.execute(statement).await?,
    };
    if let Some(rows) = outcome.rows_written.filter(|_| !statement.is_write()) {
        tell(format_args!("Wrote {}", count(rows, "row")));
    }
    report(global, outcome).await
}

pub(super) async fn report(global: &Global, outcome: Outcome) -> Result {
    tell_notes(&outcome.notes);
    outcome.commit.iter().for_each(confirm);
    match outcome.rows {
        Some(rows) => global.print(rows).await,
        None => Ok(()),
    }
}

fn read_script(args: &Args) -> Result<String> {
    let mut bytes = Vec::new();
    let name = match (&args.sql, args.file.as_ref().filter(|path| **path != *"-")) {
        (Some(sql), _) => return Ok(sql.clone()),
        (None, Some(path)) => {
            bytes = std::fs::read(path).map_err(|error| {
                Failure::from(error).context(format_args!("cannot read {}", path.display()))
            })?;
            path.display().to_string()
        }
        (None, None) if std::io::stdin().is_terminal() => {
            return Err(Failure::usage("no SQL was given")
                .hint("give it as an argument, with -f FILE, or on standard input"));
        }
        (None, None) => {
            std::io::stdin().read_to_end(&mut bytes).map(|_| "standard input".to_owned())?
        }
    };
    String::from_utf8(bytes).map_err(|_| {
        Failure::new(format!("{name} is not UTF-8 text")).hint("save the script as UTF-8")
    })
}
