//! One session, and so at most one transaction, as a client uses it.

use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt, stream};
use lake_engine::arrow::array::RecordBatch;
use lake_engine::arrow::datatypes::SchemaRef;
use lake_engine::datafusion::common::ScalarValue;
use lake_engine::hosting::{self, Control, Ingest, error};
use lake_engine::{Error, ErrorKind, Outcome, Params, Result, Rows, Session, Statement};

pub(super) struct Slot {
    pub(super) session: Session,
    /// Whether all that it runs is in a transaction, which begins with the first statement.
    is_managed: bool,
    pub(super) last_used: Instant,
    /// Why its transaction is gone. Until the client knows, its next writes must not commit alone.
    pub(super) lost: Option<String>,
}

/// Keeps a transaction from committing unless the request that writes to it comes to its end.
struct Unfinished<'a> {
    slot: &'a mut Slot,
    breaks: bool,
}

impl Drop for Unfinished<'_> {
    fn drop(&mut self) {
        self.slot.last_used = Instant::now();
        if self.breaks {
            hosting::break_transaction(&mut self.slot.session);
        }
    }
}

fn invalid(message: impl Into<String>) -> Error {
    error(ErrorKind::InvalidInput, message, None)
}

impl Slot {
    pub(super) fn new(session: Session, is_managed: bool) -> Self {
        Self { session, is_managed, last_used: Instant::now(), lost: None }
    }

    /// Returns whether it has rolled a transaction back. One that has only read holds nothing, and stays.
    pub(super) async fn end_if_idle(&mut self, limit: Duration) -> bool {
        let is_idle = hosting::has_written(&self.session) && self.last_used.elapsed() > limit;
        if is_idle {
            drop(self.session.sql("ROLLBACK").await);
            self.lost = Some(format!("it was idle for more than {limit:?}"));
        }
        is_idle
    }

    fn check_not_lost(&self) -> Result<()> {
        let Some(why) = &self.lost else { return Ok(()) };
        let message = format!("the transaction was rolled back, since {why}");
        Err(error(ErrorKind::Conflict, message, Some("end it with a rollback, and start again")))
    }

    async fn ready(&mut self) -> Result<&mut Session> {
        self.check_not_lost()?;
        if self.is_managed && !self.session.in_transaction() {
            self.session.sql("BEGIN").await?;
        }
        Ok(&mut self.session)
    }

    async fn execute(&mut self, statement: &Statement) -> Result<Outcome> {
        let Some(control) = hosting::control(statement) else {
            return self.ready().await?.execute(statement).await;
        };
        let (lost, was_lost) = (self.check_not_lost(), self.lost.take().is_some());
        match control {
            Control::Commit if was_lost => lost.map(|()| Outcome::default()),
            Control::Rollback if was_lost => Ok(Outcome::default()),
            // Drivers prepare a statement before they run it, and so have begun already.
            Control::Begin if self.is_managed => self.ready().await.map(|_| Outcome::default()),
            _ if self.is_managed && !self.session.in_transaction() => Ok(Outcome::default()),
            _ => self.session.execute(statement).await,
        }
    }

    fn split(&mut self, sql: &str) -> Result<Vec<Statement>> {
        Statement::split(sql).inspect_err(|_| hosting::break_transaction(&mut self.session))
    }

    /// The names of a statement's parameters, and its columns if it is a query.
    pub(super) async fn describe(&mut self, sql: &str) -> Result<(Vec<String>, Option<SchemaRef>)> {
        let [statement] = &self.split(sql)?[..] else { return Ok((Vec::new(), None)) };
        if statement.controls_transaction() {
            return Ok((Vec::new(), None));
        }
        let session = self.ready().await?;
        let names =
            hosting::parameters(statement).inspect_err(|_| hosting::break_transaction(session))?;
        let nulls =
            names.iter().fold(Params::new(), |all, name| all.named(name, ScalarValue::Null));
        match hosting::describe(session, &statement.clone().with_params(nulls)).await {
            // It may be only the NULLs that do not fit.
            Err(_) if !names.is_empty() => Ok((names, None)),
            columns => Ok((names, columns?)),
        }
    }

    /// Runs a script, or one statement once for each row of `values`, which then is one commit.
    pub(super) async fn run(
        &mut self,
        sql: &str,
        values: Option<&[RecordBatch]>,
    ) -> Result<Outcome> {
        let statements = self.split(sql)?;
        let mut request =
            Unfinished { slot: self, breaks: statements.iter().any(Statement::is_write) };
        let outcome = match (values, &statements[..]) {
            (None, _) => request.slot.run_script(&statements).await?,
            (Some(values), [statement]) => request.slot.run_for_each(statement, values).await?,
            (Some(_), _) => return Err(invalid("only a single statement can have parameters")),
        };
        request.breaks = false;
        Ok(outcome)
    }

    async fn run_script(&mut self, statements: &[Statement]) -> Result<Outcome> {
        let mut total = Outcome::default();
        for statement in statements {
            finish(&mut total).await?;
            add(&mut total, self.execute(statement).await?);
        }
        Ok(total)
    }

    async fn run_for_each(
        &mut self,
        statement: &Statement,
        values: &[RecordBatch],
    ) -> Result<Outcome> {
        let names = hosting::parameters(statement)?;
        let rows = || values.iter().flat_map(|own| (0..own.num_rows()).map(move |row| (own, row)));
        let bound = |row| params(&names, row).map(|own| statement.clone().with_params(own));
        let (session, mut total) = (self.ready().await?, Outcome::default());
        if session.in_transaction() || !statement.is_write() || rows().nth(1).is_none() {
            let mut results = Vec::new();
            for row in rows() {
                add(&mut total, session.execute(&bound(row)?).await?);
                results.extend(total.rows.take());
            }
            let schema = results.first().map(Rows::schema);
            total.rows = schema.map(|own| Rows::from_stream(own, stream::iter(results).flatten()));
            return Ok(total);
        }
        let mut retries = session.retries();
        loop {
            let (mut transaction, mut total) = (session.begin(), Outcome::default());
            for row in rows() {
                add(&mut total, transaction.execute(&bound(row)?).await?);
            }
            match transaction.commit().await {
                Err(error) if retries.again_after(&error).await => {}
                commit => {
                    total.commit = Some(commit?);
                    return Ok(total);
                }
            }
        }
    }

    pub(super) async fn ingest(
        &mut self,
        ingest: Ingest,
        rows: impl Future<Output = Result<Rows>>,
    ) -> Result<Outcome> {
        self.ready().await?;
        let mut request = Unfinished { slot: self, breaks: true };
        let outcome = ingest.run(&mut request.slot.session, rows.await?).await?;
        request.breaks = false;
        Ok(outcome)
    }
}

/// Runs a query to its end, for its errors.
pub(super) async fn finish(outcome: &mut Outcome) -> Result<()> {
    stream::iter(outcome.rows.take()).flatten().try_for_each(async |_| Ok(())).await
}

fn add(total: &mut Outcome, next: Outcome) {
    total.rows_written =
        total.rows_written.into_iter().chain(next.rows_written).reduce(|a, b| a + b);
    (total.rows, total.counts) = (next.rows, next.counts);
    total.maintenance.extend(total.commit.take().into_iter().chain(next.maintenance));
    total.commit = next.commit;
    for (all, new) in [(&mut total.notes, next.notes), (&mut total.warnings, next.warnings)] {
        all.extend(new.into_iter().filter(|own| !all.contains(own)).collect::<Vec<_>>());
    }
}

/// By name if the columns are called as the statement's `$name`s are, and else by position.
fn params(names: &[String], (batch, row): (&RecordBatch, usize)) -> Result<Params> {
    let (wanted, given) = (names.len(), batch.num_columns());
    if wanted != given {
        return Err(invalid(format!(
            "parameters: the statement has {wanted}, and {given} are given"
        )));
    }
    let place = |name: &String| {
        let mut fields = batch.schema_ref().fields().iter();
        fields.position(|field| field.name().trim_start_matches('$').eq_ignore_ascii_case(name))
    };
    let has_words = names.iter().any(|name| name.parse::<u64>().is_err());
    let places = names.iter().map(place).collect::<Option<Vec<_>>>().filter(|_| has_words);
    let is_some_name = |name: &String| name.parse::<u64>().is_err() && place(name).is_some();
    if let Some(missing) = names.iter().find(|name| place(name).is_none())
        && names.iter().any(is_some_name)
    {
        return Err(invalid(format!("the parameter ${missing} has no value")));
    }
    let places = places.unwrap_or_else(|| (0..given).collect());
    names.iter().zip(places).try_fold(Params::new(), |all, (name, place)| {
        Ok(all.named(name, ScalarValue::try_from_array(batch.column(place), row)?))
    })
}
