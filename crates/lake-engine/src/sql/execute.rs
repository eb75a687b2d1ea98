//! Runs one statement in a transaction.

use std::time::Duration;

use futures::TryStreamExt;
use lake_catalog::{Requirement, RetryPolicy};
use lake_spec::{fold, same_name};

use super::attach::{self, AttachOptions};
use super::planner::Planner;
use super::syntax::ast::{Expr, Query};
use super::syntax::command::{Command, Definition, Name, ObjectKind, Setting};
use super::{Statement, defaults, definitions, explain, files, insert, make_names_distinct};
use crate::catalogs::Catalogs;
use crate::names::TEMPORARY_CATALOG;
use crate::write::{Existing, Pending};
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
    let mut outcome =
        run(transaction, statement, command).await.map_err(|error| statement.locate(error))?;
    let statement = statement.clone();
    outcome.rows = outcome.rows.map(|rows| {
        Rows::from_stream(rows.schema(), rows.map_err(move |error| statement.locate(error)))
    });
    Ok(transaction.end_write(outcome))
}

async fn run(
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
    let planner = &Planner::new(
        catalogs,
        transaction.settings.files,
        statement.params.clone(),
        transaction.now(),
    );
    let (catalogs, mut outcome) = (&planner.catalogs, Outcome::default());
    match command {
        Command::Query(query) => outcome.rows = Some(planner.query(query).await?.run().await?),
        Command::Explain { query, analyze } => {
            outcome.rows = Some(explain::run(planner, query, analyze).await?)
        }
        Command::Create { name, existing, is_temporary, definition } => {
            if let Some(span) = statement
                .first_parameter()
                .filter(|_| !matches!(definition, Definition::TableAs { .. }))
            {
                return Err(
                    Error::invalid("a definition that is stored cannot have parameters").at(span)
                );
            }
            let created =
                create(transaction, planner, (&name, existing, is_temporary), definition).await;
            outcome.rows_written = created?;
        }
        Command::Insert(command) => {
            let (pending, name) = target(transaction, catalogs, &command.table)?;
            outcome.rows_written = Some(insert::run(pending, planner, &name, command).await?);
        }
        Command::Drop { kind, name, if_exists, cascade } => {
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
            let (path, mut chosen) =
                (transaction.settings.files.admit(&path)?, WriteOptions::default());
            apply(planner, options, |name, value| files::copy_option(&mut chosen, name, value))
                .await?;
            let rows = planner.query(query).await?.run().await?;
            let lakes = catalogs.scopes.iter().map(|scope| scope.lake.clone()).collect();
            outcome.rows_written = Some(export::write(lakes, rows, path, &chosen).await?);
        }
        Command::SetCommitMessage { name, args } => {
            let given = commit_message(planner, name, args).await;
            let [author, message, extra_info] =
                given.inspect_err(|_| transaction.is_broken = true)?;
            let info = &mut transaction.info;
            (info.author, info.message) =
                (author.or(info.author.take()), message.or(info.message.take()));
            info.extra_info = extra_info.or(info.extra_info.take());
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
        Command::Load => {}
    }
    outcome.notes = planner.files.notes();
    Ok(outcome)
}

fn names_temporary_catalog(name: &Name) -> bool {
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
fn schema_target<'a, 'n>(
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

async fn create(
    transaction: &mut Transaction,
    planner: &Planner,
    (name, existing, is_temporary): (&Name, Existing, bool),
    definition: Definition,
) -> Result<Option<u64>> {
    let (catalogs, at_name) = (&planner.catalogs, |error: Error| error.at(name.span));
    let is_in_temporary = names_temporary_catalog(name);
    let mut parts = name.parts.clone();
    if matches!(definition, Definition::Schema) && (is_temporary || is_in_temporary) {
        return Err(at_name(Error::invalid("a schema cannot be temporary")));
    } else if matches!(definition, Definition::Schema) {
        let created = schema_target(transaction, catalogs, name)
            .and_then(|(pending, name)| pending.create_schema(name, existing));
        return created.map(|()| None).map_err(at_name);
    } else if is_temporary && !is_in_temporary {
        parts.insert(0, TEMPORARY_CATALOG.into());
    }
    if is_temporary && parts.len() == 2 {
        parts.insert(1, crate::names::DEFAULT_SCHEMA.into());
    }
    let (scope, local) = catalogs.locate(&parts, |_, _, _| false).map_err(at_name)?;
    let pending = transaction.writable(&scope.name)?;
    match definition {
        Definition::Schema => {}
        Definition::Table(columns) => {
            let columns =
                planner.bind(|_| columns.into_iter().map(defaults::with_default).collect()).await?;
            pending.create_table(&local, columns, None, existing).map_err(at_name)?;
        }
        Definition::TableAs { columns, query } => {
            let created =
                create_table_as(pending, planner, (&local, existing), columns, query).await;
            return created.map_err(|error| {
                if error.kind() == crate::ErrorKind::AlreadyExists { at_name(error) } else { error }
            });
        }
        Definition::View { columns, query } => {
            definitions::create_view(pending, planner, (&local, existing), columns, query)
                .await
                .map_err(at_name)?
        }
        Definition::Macro(overloads) => {
            let (returns_table, overloads) = planner
                .bind(move |binder| definitions::macro_overloads(binder, &overloads))
                .await
                .map_err(at_name)?;
            pending.create_macro(&local, returns_table, overloads, existing).map_err(at_name)?;
        }
    }
    Ok(None)
}

async fn create_table_as(
    pending: &mut Pending,
    planner: &Planner,
    (name, existing): (&TableName, Existing),
    names: Vec<String>,
    query: Query,
) -> Result<Option<u64>> {
    if existing == Existing::Keep && pending.scope.has_relation(name) {
        return Ok(None);
    }
    let old = pending.scope.find_table(name)?.map(|table| table.id);
    let mut planned = planner.query(query).await?;
    definitions::check_names(names.len(), planned.columns.len())?;
    planned.rename(names);
    make_names_distinct(&mut planned.columns);
    // The format lets a drop pass an insert, whose rows the replacement would then lack.
    let is_read = |old: &_| {
        planned
            .sources
            .iter()
            .any(|source| source.table == Some((pending.scope.name.clone(), *old)))
    };
    if let Some(old) = old.filter(is_read) {
        pending.scope.changes_mut().require(Requirement::Unchanged(old));
    }
    pending
        .create_table_from(name, planned.columns.clone(), None, existing, planned.run().await?)
        .await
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
            let scalar = (kind == ObjectKind::Macro)
                .then(|| catalogs.find_macro(&name.parts, false))
                .flatten();
            match scalar.or_else(|| catalogs.find_macro(&name.parts, true)) {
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
async fn apply(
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

/// The author, the message and the extra info.
async fn commit_message(
    planner: &Planner,
    name: Vec<String>,
    args: Vec<Expr>,
) -> Result<[Option<String>; 3]> {
    let function = name.clone();
    let mut args = planner.bind(move |binder| binder.arguments(&function, &args)).await?;
    args.take_catalog(&name, &planner.catalogs)?;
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
