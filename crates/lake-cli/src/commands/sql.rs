use std::io::{IsTerminal, Read};
use std::path::PathBuf;

use lake_engine::{Commit, Statement};

use crate::connection::Connection;
use crate::failure::{Failure, Result};
use crate::global::Global;
use crate::interrupt::Interrupt;
use crate::output::{confirm, count, tell};
use crate::script::{self, Runner, Script, Tally, Target};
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
            let (connection, message) = (connect(global, false).await?, global.message.as_deref());
            if message.is_some() && !matches!(connection, Connection::Local(_)) {
                return Err(Failure::usage("a shell on a server takes no -m")
                    .hint("use CALL lake.set_commit_message(NULL, message) after BEGIN"));
            }
            return shell::run(connection, runner, message).await;
        }
        (None, file) => {
            let mut bytes = Vec::new();
            std::io::stdin().read_to_end(&mut bytes)?;
            Script::new(&script::decode(bytes, "standard input")?, file)?
        }
    };
    let connection = connect(global, script.statements.iter().any(Statement::attaches)).await?;
    if global.message.is_none() {
        return each_alone(connection, runner, &script).await;
    }
    if let Some(own) = script.statements.iter().find(|statement| statement.controls_transaction()) {
        return Err(Failure::usage("a script with its own BEGIN or COMMIT cannot take -m")
            .context(script.place(own.line()))
            .hint(
                "leave out -m, and use CALL lake.set_commit_message(author, message) in the script",
            ));
    }
    all_as_one(global, connection, runner, &script).await
}

async fn connect(global: &Global, attaches: bool) -> Result<Connection> {
    #[cfg(feature = "server")]
    if let Some(client) = global.client().await? {
        return Ok(Connection::Remote(Box::new(client)));
    }
    let session = match attaches {
        true => global.session_with_or_without_lake().await?,
        false => global.session().await?,
    };
    Ok(Connection::Local(Box::new(global.workers().await?(session))))
}

async fn all_as_one(
    global: &Global,
    mut connection: Connection,
    runner: Runner,
    script: &Script,
) -> Result {
    let mut retries = global.options().session().retries();
    loop {
        let (tally, commit) = match &mut connection {
            Connection::Local(session) => {
                let mut transaction = session.begin();
                let tally = run_all(runner, script, Target::AllAsOne(&mut transaction)).await?;
                (tally, transaction.commit().await.map(Some))
            }
            #[cfg(feature = "server")]
            remote => {
                let [message, extra_info] = [&global.message, &global.extra_info].map(|text| {
                    text.as_deref().map_or("NULL".into(), lake_engine::hosting::quote_text)
                });
                let begin = format!(
                    "BEGIN; CALL lake.set_commit_message(NULL, {message}, extra_info => {extra_info})"
                );
                remote.sql(&begin).await?;
                let tally = run_all(runner, script, Target::EachAlone(remote)).await?;
                (tally, remote.sql("COMMIT").await.map(|outcome| outcome.commit))
            }
        };
        match commit {
            // Rows that are printed cannot be taken back.
            Err(error) if tally.queries == 0 && retries.again_after(&error).await => {
                tell(format_args!("note: {}; running again", error.message()))
            }
            commit => {
                let is_news = |own: &Commit| {
                    !tally.has_maintained || own.changed() || !own.events().is_empty()
                };
                commit?.filter(is_news).iter().for_each(confirm);
                return Ok(());
            }
        }
    }
}

async fn run_all(runner: Runner, script: &Script, transaction: Target<'_>) -> Result<Tally> {
    let tally = runner.run(script, transaction, &mut Interrupt::never()).await?;
    if tally.failures > 0 {
        let failed = count(tally.failures, "statement");
        return Err(Failure::new(format!("{failed} failed, so nothing was committed")));
    }
    Ok(tally)
}

async fn each_alone(mut session: Connection, runner: Runner, script: &Script) -> Result {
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
