//! Runs one statement in a transaction.

use std::time::Duration;

use datafusion::logical_expr::LogicalPlanBuilder;
use datafusion::sql::sqlparser::ast::Query;
use lake_catalog::{Requirement, RetryPolicy};
use lake_spec::{Column, ColumnType};

use super::command::{Call, Command, CopySource};
use super::functions::Arguments;
use super::planner::{Planned, Planner, table_rows};
use super::{Statement, defaults, insert, make_names_distinct};
use crate::write::{Existing, Pending};
use crate::{Error, Outcome, Result, TableName, Transaction, export};

pub(crate) async fn execute(
    transaction: &mut Transaction,
    statement: &Statement,
) -> Result<Outcome> {
    let command = match statement.control() {
        Some(_) => Err(Error::invalid(
            "BEGIN, COMMIT and ROLLBACK cannot be used here: this already is one transaction",
        )),
        None => statement.parse(),
    };
    // What cannot be parsed may have been meant as a write.
    let command = command.inspect_err(|_| transaction.is_broken = true)?;
    let gate = transaction.settings.files;
    let pending = if statement.is_write() {
        transaction.start_write().await?
    } else {
        transaction.pending().await?
    };
    let planner = Planner::new(pending.scope.clone(), gate, statement.spelling.clone());
    let mut outcome = Outcome::default();
    match command {
        Command::Query(query) => outcome.rows = Some(planner.query(query).await?.run().await?),
        Command::Explain { query, analyze } => {
            outcome.rows = Some(explain(planner.query(query).await?, analyze)?.run().await?)
        }
        Command::CreateSchema { name, existing } => {
            pending.create_schema(schema_name(pending, &name)?, existing)?
        }
        Command::CreateTable { name, existing, columns } => {
            let columns =
                planner.blocking(move |planner| defaults::with_defaults(planner, columns)).await?;
            pending.create_table(&name, columns, None, existing)?;
        }
        Command::CreateTableAs { name, existing, names, query } => {
            outcome.rows_written =
                create_table_as(pending, &planner, (&name, existing), names, query).await?;
        }
        Command::Insert(command) => {
            outcome.rows_written = Some(insert::run(pending, &planner, command).await?)
        }
        Command::DropSchema { name, if_exists, cascade } => {
            let name = schema_name(pending, &name)?;
            if !if_exists || pending.scope.objects().schema(name).is_some() {
                pending.drop_schema(name, cascade)?;
            }
        }
        Command::DropTable { name, if_exists } => {
            if !if_exists || pending.scope.find_table(&name)?.is_some() {
                pending.drop_table(&name)?;
            }
        }
        Command::Comment { table, column, text } => {
            pending.comment(&table, column.as_deref(), text)?
        }
        Command::CopyTo { source, path, options } => {
            let path = gate.admit(&path)?;
            let rows = match source {
                CopySource::Table(name) => table_rows(&pending.scope, &name).await?,
                CopySource::Query(query) => planner.query(query).await?.run().await?,
            };
            outcome.rows_written =
                Some(export::write(&pending.scope.lake, rows, path, &options).await?);
        }
        Command::SetCommitMessage(call) => {
            let given = planner.blocking(move |planner| commit_message(planner, call)).await;
            let [author, message, extra_info] =
                given.inspect_err(|_| transaction.is_broken = true)?;
            let info = &mut transaction.info;
            (info.author, info.message) =
                (author.or(info.author.take()), message.or(info.message.take()));
            info.extra_info = extra_info.or(info.extra_info.take());
        }
        Command::Set { name, value } => set(&mut transaction.settings.retry, &name, &value)?,
    }
    outcome.notes = planner.notes();
    Ok(transaction.end_write(outcome))
}

/// In the name of a schema, a lone `lake` is a schema and not the catalog.
fn schema_name<'a>(pending: &Pending, name: &'a [String]) -> Result<&'a str> {
    if let [name] = name { Ok(name) } else { pending.scope.schema_name(name) }
}

fn explain(planned: Planned, analyze: bool) -> Result<Planned> {
    let plan = LogicalPlanBuilder::from(planned.plan).explain(false, analyze)?.build()?;
    let columns = ["plan_type", "plan"].map(|name| Column::new(name, ColumnType::Varchar)).to_vec();
    Ok(Planned { plan, columns, ..planned })
}

async fn create_table_as(
    pending: &mut Pending,
    planner: &Planner,
    (name, existing): (&TableName, Existing),
    names: Vec<String>,
    query: Box<Query>,
) -> Result<Option<u64>> {
    let old = pending.scope.find_table(name)?.map(|table| table.id);
    if old.is_some() && existing == Existing::Keep {
        return Ok(None);
    }
    let mut planned = planner.query(query).await?;
    if names.len() > planned.columns.len() {
        let (given, found) = (names.len(), planned.columns.len());
        return Err(Error::invalid(format!(
            "{given} column names are given, but the query has {found}"
        )));
    }
    planned.rename(names);
    make_names_distinct(&mut planned.columns);
    // The format lets a drop pass an insert, whose rows the replacement would then lack.
    if let Some(old) =
        old.filter(|old| planned.sources.iter().any(|source| source.table == Some(*old)))
    {
        pending.scope.changes_mut().require(Requirement::Unchanged(old));
    }
    pending
        .create_table_from(name, planned.columns.clone(), None, existing, planned.run().await?)
        .await
}

/// The author, the message and the extra info.
fn commit_message(planner: &Planner, call: Call) -> Result<[Option<String>; 3]> {
    let mut args = Arguments::evaluate(planner, &call.name, call.args)?;
    args.take_catalog(&call.name)?;
    let (author, message) = (args.next_text("the author")?, args.next_text("the message")?);
    let extra_info = args.named_text(&["extra_info"]);
    args.finish().map(|()| [author, message, extra_info])
}

fn set(retry: &mut RetryPolicy, name: &str, value: &str) -> Result<()> {
    let invalid = || Error::invalid(format!("{value} is no valid value for {name}"));
    match name {
        "ducklake_max_retry_count" => {
            retry.max_retry_count = value.parse().map_err(|_| invalid())?
        }
        "ducklake_retry_wait_ms" => {
            retry.wait = Duration::from_millis(value.parse().map_err(|_| invalid())?)
        }
        "ducklake_retry_backoff" => {
            retry.backoff = value
                .parse()
                .ok()
                .filter(|factor| (1.0..=100.0).contains(factor))
                .ok_or_else(invalid)?
        }
        _ => {
            return Err(Error::unsupported(format!("there is no setting {name}"))
                .with_hint("the settings are ducklake_max_retry_count, ducklake_retry_wait_ms and ducklake_retry_backoff"));
        }
    }
    Ok(())
}
