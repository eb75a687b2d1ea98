//! `CREATE SECRET` and `DROP SECRET`.

use lake_spec::{same_name, sql_name};

use super::execute::apply;
use super::planner::Planner;
use super::syntax::command::Setting;
use crate::write::Existing;
use crate::{Error, ErrorKind, Result, Secret, Transaction};

pub(super) async fn create(
    transaction: &mut Transaction,
    planner: &Planner,
    (name, existing): (Option<String>, Existing),
    settings: Vec<Setting>,
) -> Result<()> {
    transaction.settings.files.check_open()?;
    let mut options = Vec::new();
    let gathered = apply(planner, settings, |name, value| {
        options.push((name.to_owned(), value));
        Ok(())
    });
    // Its own text could repeat a value.
    gathered.await.map_err(|_| {
        Error::invalid("an option of the secret is not a constant")
            .with_hint("put its value in single quotes")
    })?;
    let kind = options.iter().find(|option| option.0 == "type").map_or("", |option| &option.1);
    let mut secret =
        options.iter().try_fold(Secret::new(kind)?, |secret, (name, value)| {
            match name.as_str() {
                "type" => Ok(secret),
                "scope" => Ok(secret.scope(value)),
                _ => secret.option(name, value),
            }
        })?;
    secret.check_scopes()?;
    let name = name.unwrap_or_else(|| format!("__default_{}", secret.kind));
    let (mut others, is_taken) = without(transaction, &name);
    match existing {
        Existing::Keep if is_taken => return Ok(()),
        Existing::Fail if is_taken => {
            return Err(Error::new(
                ErrorKind::AlreadyExists,
                format!("the secret {} already exists", sql_name(&name)),
            )
            .with_hint("give this one another name, or use CREATE OR REPLACE SECRET"));
        }
        _ => secret.name = Some(name),
    }
    others.push(secret);
    set(transaction, &others);
    Ok(())
}

pub(super) fn drop(transaction: &mut Transaction, name: &str, if_exists: bool) -> Result<()> {
    transaction.settings.files.check_open()?;
    let (others, is_there) = without(transaction, name);
    set(transaction, &others);
    if is_there || if_exists {
        Ok(())
    } else {
        Err(Error::not_found(format!("there is no secret {}", sql_name(name))))
    }
}

/// The session's secrets but for this one, and whether it is among them.
fn without(transaction: &Transaction, name: &str) -> (Vec<Secret>, bool) {
    let all = transaction
        .settings
        .options
        .storage
        .secrets()
        .iter()
        .filter(|secret| secret.name.is_some())
        .cloned();
    let (same, others): (Vec<_>, _) =
        all.partition(|secret| secret.name.as_ref().is_some_and(|own| same_name(own, name)));
    (others, !same.is_empty())
}

/// For this session alone, though other sessions may share its lakes.
fn set(transaction: &mut Transaction, secrets: &[Secret]) {
    let settings = &mut transaction.settings;
    settings.options.storage = settings.options.storage.with_named_secrets(secrets);
    settings.files.storage = settings.options.storage.clone();
    let attached = settings.attached.iter_mut().map(|attached| &mut attached.lake);
    for lake in attached.chain(transaction.lakes.iter_mut().map(|pending| &mut pending.scope.lake))
    {
        *lake = lake.with_named_secrets(secrets);
    }
}
