//! Runs one statement in a transaction.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use datafusion::arrow::datatypes::SchemaRef;
use futures::TryStreamExt;
use lake_catalog::RetryPolicy;
use lake_spec::{fold, same_name};

use super::attach::{self, AttachOptions};
use super::impact::{self, Loss};
use super::planner::Planner;
use super::record::Recording;
use super::syntax::ast::Expr;
use super::syntax::command::{Command, Definition, Name, ObjectKind, Setting};
use super::{
    Span, Statement, alter, create, edit, explain, file_options, insert, maintenance, procedures,
    secrets,
};
use crate::catalogs::Catalogs;
use crate::names::TEMPORARY_CATALOG;
use crate::write::Pending;
use crate::{Error, Outcome, Result, Rows, TableName, Transaction, WriteOptions, export};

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
    // Boxed, or every caller's future would be as large as that of the largest statement.
    let mut outcome = Box::pin(run(transaction, statement, command))
        .await
        .map_err(|error| statement.locate(error))?;
    let statement = statement.clone();
    outcome.rows = outcome.rows.map(|rows| {
        Rows::from_stream(rows.schema(), rows.map_err(move |error| statement.locate(error)))
    });
    Ok(transaction.end_write(outcome))
}

/// The columns of its rows, if it returns any.
pub(crate) async fn describe(
    transaction: &mut Transaction,
    statement: &Statement,
) -> Result<Option<SchemaRef>> {
    if statement.controls_transaction() {
        return Ok(None);
    }
    let (query, step) = match statement.parse().inspect_err(|_| transaction.is_broken = true)? {
        Command::Query(query) => (query, None),
        Command::Maintain(call, query) => (query, Some(call.step)),
        Command::Explain { .. } => return Ok(Some(explain::schema())),
        _ => return Ok(None),
    };
    let (gate, now) = (transaction.settings.files.clone(), transaction.now());
    let planner = Planner {
        maintained: step.map(|step| Arc::new((step, (maintenance::columns(step), Vec::new())))),
        ..Planner::new(transaction.catalogs().await?, gate, statement.params.clone(), now)
            .with_set(transaction.settings.set.clone())
    };
    let planned = planner.query(query).await.map_err(|error| statement.locate(error))?;
    Ok(Some(planned.schema()))
}

pub(super) async fn run(
    transaction: &mut Transaction,
    statement: &Statement,
    command: Command,
) -> Result<Outcome> {
    if let Command::Create { name, is_temporary, .. } = &command
        && (*is_temporary || names_temporary_catalog(name))
    {
        transaction.attach_temporary().await?;
    }
    let catalogs = if statement.is_write() {
        transaction.start_write().await?
    } else {
        transaction.catalogs().await?
    };
    let (gate, now) = (transaction.settings.files.clone(), transaction.now());
    let is_recorded = matches!(
        command,
        Command::Create { definition: Definition::Table(_) | Definition::TableAs { .. }, .. }
            | Command::Insert(_)
            | Command::Edit(_)
            | Command::Alter { .. }
    );
    let is_spread = matches!(
        command,
        Command::Query(_)
            | Command::Explain { .. }
            | Command::Create { definition: Definition::TableAs { .. }, .. }
            | Command::Insert(_)
            | Command::CopyTo { .. }
    );
    let is_rehearsal = transaction.is_rehearsal;
    let recording =
        || Recording { statement: Some(statement.clone()), is_rehearsal, ..Recording::default() };
    let planner = &Planner {
        recording: is_recorded.then(recording).map(Arc::new),
        is_nested: is_rehearsal,
        workers: transaction.settings.workers.clone().filter(|_| is_spread),
        ..Planner::new(catalogs, gate, statement.params.clone(), now)
            .with_set(transaction.settings.set.clone())
    };
    let (catalogs, mut outcome) = (&planner.catalogs, Outcome::default());
    let remark = on_member(catalogs, &command).await?;
    match command {
        Command::Query(query) => outcome.rows = Some(planner.query(query).await?.run().await?),
        Command::Explain { command, analyze } => {
            outcome.rows = Some(explain::run(planner, *command, analyze).await?)
        }
        Command::Create { name, existing, is_temporary, definition, layout } => {
            if let Some(span) = statement
                .first_parameter()
                .filter(|_| !matches!(definition, Definition::TableAs { .. }))
            {
                return Err(no_parameters(span));
            }
            let created = create::run(
                transaction,
                planner,
                (&name, existing, is_temporary),
                definition,
                layout,
            )
            .await;
            outcome.rows_written = created?;
        }
        Command::Insert(command) => {
            let (pending, name) = target(transaction, catalogs, &command.table)?;
            outcome.rows_written = Some(insert::run(pending, planner, &name, command).await?);
        }
        Command::Edit(command) => {
            let (pending, name) = target(transaction, catalogs, &command.table)?;
            outcome = edit::run(pending, planner, &name, *command).await?.into();
        }
        Command::Alter { name, if_exists, alteration } => {
            if let Some(span) = statement.first_parameter() {
                return Err(no_parameters(span));
            }
            let (pending, local) = target(transaction, catalogs, &name)?;
            if !if_exists || pending.scope.has_relation(&local) {
                if let Some(loss) = Loss::by(&alteration).filter(|_| !is_rehearsal) {
                    outcome.warnings =
                        impact::warnings(planner, &pending.scope, &local, loss).await;
                }
                let altered = alter::run(pending, planner, &local, alteration).await;
                outcome.notes = altered.map_err(|error| error.at(name.span))?;
            }
        }
        Command::Drop { kind, name, if_exists, cascade } => {
            if let Ok((scope, local)) = catalogs.find_relation(&name.parts)
                && kind == ObjectKind::Table
                && !is_rehearsal
            {
                outcome.warnings = impact::warnings(planner, scope, &local, Loss::Table).await;
            }
            drop_object(transaction, catalogs, kind, &name, (if_exists, cascade))
                .map_err(|error| error.at(name.span))?
        }
        Command::Comment { kind, name, column, text } => {
            let text = text_of(planner, text).await?;
            let (pending, local) = target(transaction, catalogs, &name)?;
            match kind {
                ObjectKind::View => pending.comment_view(&local, text),
                _ => pending.comment(&local, column.as_deref(), text),
            }
            .map_err(|error| error.at(name.span))?
        }
        Command::CopyTo { query, path, options } => {
            transaction.settings.files.check_open()?;
            let mut chosen = WriteOptions::default();
            apply(planner, options, |name, value| {
                file_options::copy_option(&mut chosen, name, value)
            })
            .await?;
            let parts = vec![(None, planner.query(query).await?)];
            let lakes = catalogs.scopes.iter().map(|scope| scope.lake.clone()).collect();
            let storage = &transaction.settings.files.storage;
            let exported = export::write(lakes, storage, parts, path.as_ref(), &chosen).await?;
            outcome.rows_written = Some(exported.rows);
            outcome.notes.extend(exported.notes);
        }
        Command::Call { procedure, name, args } => {
            let called = procedures::call(transaction, planner, procedure, name, args).await;
            outcome = called.inspect_err(|_| transaction.is_broken = true)?;
        }
        Command::Maintain(call, query) => {
            let called = maintenance::call(transaction, planner, call, query).await;
            outcome = called.inspect_err(|_| transaction.is_broken = true)?;
        }
        Command::Checkpoint(name) => {
            let lake = catalogs.scope(name.as_ref().unwrap_or(&catalogs.current.catalog))?;
            lake.check_may_maintain()?;
            let done = maintenance::checkpoint(transaction, &lake.name).await;
            outcome = done.inspect_err(|_| transaction.is_broken = true)?;
        }
        Command::Set(setting) => {
            apply(planner, vec![setting], |name, value| {
                set(&mut transaction.settings.retry, name, &value)
            })
            .await?
        }
        Command::Attach { location, alias, existing, options } => {
            let mut chosen = AttachOptions::default();
            apply(planner, options, |name, value| chosen.set(name, value)).await?;
            attach::attach(transaction, &location, alias, existing, chosen).await?
        }
        Command::Detach { name, if_exists } => {
            attach::detach(transaction, catalogs, &name, if_exists)?
        }
        Command::Use(name) => {
            transaction.settings.current =
                attach::place(catalogs, &name.parts).map_err(|error| error.at(name.span))?
        }
        Command::CreateSecret { name, existing, options } => {
            secrets::create(transaction, planner, (name, existing), options).await?
        }
        Command::DropSecret { name, if_exists } => secrets::drop(transaction, &name, if_exists)?,
        Command::Load => {}
    }
    transaction.has_read_pipe |= planner.files.has_read_pipe.load(Ordering::Relaxed);
    outcome.notes.extend(remark.into_iter().chain(planner.files.notes()));
    outcome.notes.extend(planner.notes.lock().clone());
    outcome.warnings.extend(
        planner
            .non_members
            .lock()
            .iter()
            .map(|table| format!("{table} is no member of the set, and was read as it is now")),
    );
    Ok(outcome)
}

/// With a set, a member's name reads one version and would write another. Only a replace may, with a note.
async fn on_member(catalogs: &Catalogs, command: &Command) -> Result<Option<String>> {
    let (set, name, is_replace) = match (catalogs.set.clone(), command) {
        (Some(set), Command::Insert(insert)) => (set, &insert.table, false),
        (Some(set), Command::Edit(edit)) => (set, &edit.table, false),
        (Some(set), Command::Alter { name, .. }) => (set, name, false),
        (Some(set), Command::Create { name, is_temporary: false, .. }) => (set, name, true),
        _ => return Ok(None),
    };
    let (all, parts) = (catalogs.clone(), name.parts.clone());
    let is_member = crate::runtime::blocking(move || set.has(&all, &parts)).await?;
    let shown = TableName(name.parts.clone());
    match (is_member, is_replace) {
        (false, _) => Ok(None),
        (true, true) => Ok(Some(format!(
            "{shown} is a member of the set, so queries here still read its pinned version"
        ))),
        (true, false) => Err(Error::invalid(format!(
            "{shown} is a member of the set, and cannot be changed through it"
        ))
        .with_hint("run this without --set")
        .at(name.span)),
    }
}

fn no_parameters(span: Span) -> Error {
    Error::invalid("a definition that is stored cannot have parameters").at(span)
}

pub(super) fn names_temporary_catalog(name: &Name) -> bool {
    matches!(name.parts.as_slice(), [first, _, ..] if same_name(first, TEMPORARY_CATALOG))
}

/// The lake that holds a table or view to change, and its name there.
fn target<'a>(
    transaction: &'a mut Transaction,
    catalogs: &Catalogs,
    name: &Name,
) -> Result<(&'a mut Pending, TableName)> {
    let (scope, local) =
        catalogs.find_relation(&name.parts).map_err(|error| error.at(name.span))?;
    Ok((transaction.writable(&scope.name)?, local))
}

/// The same for a schema. In its name, a lone `lake` is a schema and not the catalog.
pub(super) fn schema_target<'a, 'n>(
    transaction: &'a mut Transaction,
    catalogs: &Catalogs,
    name: &'n Name,
) -> Result<(&'a mut Pending, &'n str)> {
    let (catalog, schema) = match name.parts.as_slice() {
        [schema] => (&catalogs.current.catalog, schema),
        [catalog, schema] => (catalog, schema),
        _ => return Err(Error::invalid("a schema's name has one part, or two with its lake's")),
    };
    Ok((transaction.writable(&catalogs.scope(catalog)?.name)?, schema))
}

fn drop_object(
    transaction: &mut Transaction,
    catalogs: &Catalogs,
    kind: ObjectKind,
    name: &Name,
    (if_exists, cascade): (bool, bool),
) -> Result<()> {
    let dropped = match kind {
        ObjectKind::Schema => schema_target(transaction, catalogs, name)
            .and_then(|(pending, name)| pending.drop_schema(name, cascade)),
        ObjectKind::Table => target(transaction, catalogs, name)
            .and_then(|(pending, name)| pending.drop_table(&name)),
        ObjectKind::View => {
            target(transaction, catalogs, name).and_then(|(pending, name)| pending.drop_view(&name))
        }
        ObjectKind::Macro | ObjectKind::TableMacro => {
            let scalar = catalogs.find_macro(&name.parts, false)?;
            let scalar = scalar.filter(|_| kind == ObjectKind::Macro);
            match scalar.or(catalogs.find_macro(&name.parts, true)?) {
                Some((scope, found)) => {
                    transaction.writable(&scope.name).map(|pending| pending.drop_macro(found))
                }
                None => {
                    Err(Error::not_found(format!("there is no macro {}", name.parts.join("."))))
                }
            }
        }
    };
    dropped.or_else(|error| {
        if if_exists && error.kind() == crate::ErrorKind::NotFound { Ok(()) } else { Err(error) }
    })
}

async fn text_of(planner: &Planner, expr: Expr) -> Result<Option<String>> {
    planner
        .bind(move |binder| {
            binder.expression(&expr)?.constant_text("this").map_err(|error| error.at(expr.span))
        })
        .await
}

/// Hands the name and the value of each setting to `set`.
pub(super) async fn apply(
    planner: &Planner,
    settings: Vec<Setting>,
    mut set: impl FnMut(&str, String) -> Result<()>,
) -> Result<()> {
    for Setting { name, value, span } in settings {
        let value = text_of(planner, value).await?.unwrap_or_else(|| "NULL".into());
        set(&name, value).map_err(|error| error.at(span))?;
    }
    Ok(())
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
        "timezone" if ["utc", "etc/utc", "gmt"].contains(&fold(value).as_str()) => {}
        "timezone" => {
            return Err(Error::unsupported("the session's time zone is always UTC")
                .with_hint("convert with AT TIME ZONE"));
        }
        _ => {
            return Err(Error::unsupported(format!("there is no setting {name}"))
                .with_hint("the settings are ducklake_max_retry_count, ducklake_retry_wait_ms and ducklake_retry_backoff"));
        }
    }
    Ok(())
}
