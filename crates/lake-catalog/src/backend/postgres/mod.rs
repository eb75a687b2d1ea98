//! The PostgreSQL backend.

mod connect;
mod values;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures::future::{Either, maybe_done, select};
use futures::{FutureExt, TryStreamExt};
use lake_spec::{ColumnType, Error, ErrorKind, Result, quote_name};
use tokio::runtime::Runtime;
use tokio_postgres::Client;

use super::remote::{Answer, Link, Remote, Statement, lost, refused};
use super::{Backend, Dialect, Inlining, Row};
use crate::Server;

/// After this long with no answer, a second connection finds out whether the server is at work.
const PATIENCE: Duration = Duration::from_secs(5);

const DIALECT: Dialect = Dialect {
    declared_type: |column_type| match column_type {
        ColumnType::Varchar => "VARCHAR",
        ColumnType::Boolean => "BOOLEAN",
        ColumnType::Uuid => "UUID",
        ColumnType::TimestampTz => "TIMESTAMPTZ",
        _ => "BIGINT",
    },
    table_options: "",
    create_index: "CREATE INDEX IF NOT EXISTS",
    as_number: |text| {
        format!("CASE WHEN {text} ~ '{}' THEN CAST({text} AS FLOAT8) END", super::NUMBER)
    },
    as_day: |text| format!("CASE WHEN {text} ~ '{}' THEN substr({text}, 1, 10) END", super::DAY),
    as_bytes: |text| format!("convert_to({text}, 'UTF8')"),
    column_names: "SELECT column_name::text FROM information_schema.columns \
                   WHERE table_schema = current_schema() AND table_name::text = $1 ORDER BY ordinal_position",
    identity: Some(
        "SELECT concat_ws('/', system_identifier, current_database(), current_schema(), \
         'ducklake_metadata'::regclass::oid) FROM pg_control_system()",
    ),
    inlining: Inlining {
        column_type: values::inlined_type,
        takes_name: |name| {
            name.len() <= 63
                && !["ctid", "xmin", "xmax", "cmin", "cmax", "tableoid"].contains(&name)
        },
        max_columns: 1600,
        // A row has to fit a page, on which a value takes up to 28 bytes.
        max_filled_columns: 280,
        takes_nested_nul: false,
    },
};

/// The catalog's calls block, and may come from any thread, so its connections have one of their own.
static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .thread_name("lake-postgres")
        .enable_all()
        .build()
});

fn wait<T: Send + 'static>(work: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
    let failed =
        |why: String| Error::new(ErrorKind::Io, format!("the PostgreSQL client failed: {why}"));
    let (sender, outcome) = std::sync::mpsc::channel();
    let runtime = RUNTIME.as_ref().map_err(|error| failed(error.to_string()))?;
    runtime.spawn(work.map(move |outcome| sender.send(outcome).is_ok()));
    outcome.recv().map_err(|error| failed(error.to_string()))?
}

struct Postgres {
    server: Server,
    /// `None` once it is lost.
    client: Option<Arc<Client>>,
}

pub(crate) fn connect(server: &Server) -> Result<Box<dyn Backend>> {
    let client = wait(connect::connect(server.clone()))?;
    Ok(Box::new(Remote::new(Postgres { server: server.clone(), client: Some(Arc::new(client)) })))
}

impl Postgres {
    fn schema(&self) -> &str {
        self.server.get("metadata_schema").unwrap_or("public")
    }

    /// Each setting lasts for the transaction alone, as a pooler such as PgBouncer needs.
    fn begin(&self, mode: &str) -> Vec<Statement> {
        vec![
            format!("BEGIN ISOLATION LEVEL REPEATABLE READ {mode}").into(),
            format!("SET LOCAL search_path = {}", quote_name(self.schema())).into(),
            "SET LOCAL lock_timeout = '5s'".into(),
            "SET LOCAL idle_in_transaction_session_timeout = '60s'".into(),
        ]
    }
}

impl Link for Postgres {
    const DIALECT: &Dialect = &DIALECT;
    // From the system's tables, which a transaction sees as of its own moment.
    const HAS_TABLE: &str = "SELECT 1 FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace \
                             WHERE n.nspname = current_schema() AND c.relname = $1";

    fn send(&mut self, statements: Vec<Statement>) -> Result<Vec<Answer>> {
        let client = self.client.take().ok_or_else(|| lost(&self.server, "it is closed"))?;
        let (server, used) = (self.server.clone(), Arc::clone(&client));
        let answers = wait(async move {
            let has_answered = AtomicBool::new(false);
            let work = pipeline(&used, &statements, &has_answered).boxed();
            match select(work, silence(&server, &has_answered).boxed()).await {
                Either::Left((answers, _)) => Ok(answers),
                Either::Right(_) => Err(lost(&server, "the server does not answer")),
            }
        })?;
        let error = match answers {
            Ok(answers) => {
                self.client = Some(client);
                return Ok(answers);
            }
            Err(error) => error,
        };
        let Some(refusal) = error.as_db_error().filter(|refusal| refusal.severity() != "FATAL")
        else {
            return Err(lost(&self.server, &connect::cause(&error)));
        };
        self.client = Some(client);
        let kind = match refusal.code().code() {
            "40001" | "40P01" | "55P03" | "23505" => ErrorKind::Busy,
            // A flush or an expiry has dropped the table since the transaction began.
            "42P01" if refusal.message().contains("ducklake_inlined_") => ErrorKind::Busy,
            "25006" | "42501" => ErrorKind::ReadOnly,
            "22021" if refusal.message().contains("0x00") => {
                return Err(Error::invalid(
                    "a PostgreSQL catalog cannot hold a name, label, message or partition value with a NUL character",
                ));
            }
            _ => ErrorKind::Io,
        };
        Err(refused(&self.server, kind, refusal.message()))
    }

    fn is_lost(&self) -> bool {
        self.client.is_none()
    }

    fn begin_read(&self) -> Vec<Statement> {
        self.begin("READ ONLY")
    }

    fn begin_write(&mut self, lock: Option<&str>) -> Result<Vec<Statement>> {
        let mut statements = self.begin("");
        statements.push("SET LOCAL IntervalStyle = postgres".into());
        // Before any query, so that the transaction sees all that was committed until it got the lock.
        // Readers pass this lock, and every writer of the table waits for it.
        statements.extend(
            lock.map(|table| format!("LOCK TABLE {table} IN SHARE ROW EXCLUSIVE MODE").into()),
        );
        if lock.is_none() {
            // Even with IF NOT EXISTS, making a schema takes a right that a lake's user may lack.
            let params = vec![self.schema().into()];
            let find =
                Statement { sql: "SELECT 1 FROM pg_namespace WHERE nspname = $1".into(), params };
            if self.send(vec![find])?.iter().all(|answer| answer.rows.is_empty()) {
                statements.push(format!("CREATE SCHEMA {}", quote_name(self.schema())).into());
            }
        }
        Ok(statements)
    }

    fn define(&mut self, sql: &str) -> Result<Vec<Statement>> {
        // As the role that owns the catalog, if this user is in it, or the others could not use the table.
        let as_owner = "SELECT set_config('role', pg_get_userbyid(relowner), true) FROM pg_class \
                        WHERE oid = to_regclass('ducklake_metadata') AND pg_has_role(relowner, 'USAGE')";
        Ok(vec![as_owner.into(), sql.into()])
    }
}

async fn pipeline(
    client: &Client,
    statements: &[Statement],
    has_answered: &AtomicBool,
) -> Result<Vec<Answer>, tokio_postgres::Error> {
    let mut sent = Vec::new();
    for Statement { sql, params } in statements {
        let mut request =
            Box::pin(maybe_done(client.query_typed_raw(sql, params.iter().map(values::param))));
        // Its first poll sends it.
        let _ = futures::poll!(request.as_mut());
        sent.push(request);
    }
    let mut answers = Vec::new();
    for mut request in sent {
        request.as_mut().await;
        let Some(stream) = request.as_mut().take_output() else { break };
        let (mut stream, mut rows) = (std::pin::pin!(stream?), Vec::new());
        while let Some(row) = stream.try_next().await? {
            has_answered.store(true, Ordering::Relaxed);
            let cells =
                (0..row.len()).map(|index| row.try_get(index).map(|values::Read(cell)| cell));
            rows.push(Row(cells.collect::<Result<_, _>>()?));
        }
        has_answered.store(true, Ordering::Relaxed);
        answers.push(Answer { rows, changed: stream.rows_affected().unwrap_or(0) });
    }
    Ok(answers)
}

/// Ends when no answer is on its way, which a slow statement alone does not show.
async fn silence(server: &Server, has_answered: &AtomicBool) {
    let mut strikes = 0;
    while strikes < 2 {
        tokio::time::sleep(PATIENCE).await;
        let is_well =
            has_answered.swap(false, Ordering::Relaxed) || connect::is_at_work(server).await;
        strikes = if is_well { 0 } else { strikes + 1 };
    }
}
