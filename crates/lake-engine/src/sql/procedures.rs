//! `CALL` of the functions that change something.

use lake_spec::Value;

use super::bind::{Arguments, snapshot};
use super::planner::Planner;
use super::syntax::ast::Expr;
use super::syntax::command::Procedure;
use crate::runtime::blocking;
use crate::{
    AddFilesOptions, Amendment, CHECKS_SCHEMA, Error, Grant, Graph, ImportMode, OptionScope,
    Outcome, Result, RowCounts, Transaction,
};

pub(super) async fn call(
    transaction: &mut Transaction,
    planner: &Planner,
    procedure: Procedure,
    name: Vec<String>,
    args: Vec<Expr>,
) -> Result<Outcome> {
    let (function, catalogs) = (name.clone(), &planner.catalogs);
    let mut args = planner.bind(move |binder| binder.arguments(&function, &args)).await?;
    let scope = args.take_catalog(&name, catalogs)?;
    let table = |args: &mut Arguments| {
        let table = args.required_text("the table")?;
        Ok::<_, Error>(catalogs.argument_name(scope, args.named_text(&["schema"]), table))
    };
    match procedure {
        Procedure::SetCommitMessage => {
            let (author, message) = (args.next_text("the author")?, args.next_text("the message")?);
            let (extra_info, info) = (args.named_text(&["extra_info"]), &mut transaction.info);
            args.finish()?;
            (info.author, info.message) =
                (author.or(info.author.take()), message.or(info.message.take()));
            info.extra_info = extra_info.or(info.extra_info.take());
            if let Some(Grant { user, .. }) = scope.grant()
                && let Some(other) = info.author.replace(user.clone()).filter(|own| own != user)
            {
                let notes = vec![format!("the author stays {user}, and is not {other}")];
                return Ok(Outcome { notes, ..Outcome::default() });
            }
        }
        Procedure::SetOption => {
            let (key, value) = (args.required_text("the option")?, args.next_text("the value")?);
            let of = match (args.named_text(&["schema"]), args.named_text(&["table_name"])) {
                (schema, Some(table)) => {
                    OptionScope::Table(catalogs.argument_name(scope, schema, table))
                }
                (Some(schema), None) => OptionScope::Schema(schema),
                (None, None) => {
                    scope.check_whole_lake("this option").map(|()| OptionScope::Lake)?
                }
            };
            args.finish()?;
            transaction.writable(&scope.name)?.set_option(&key, value.as_deref(), &of)?;
        }
        Procedure::AddDataFiles => {
            let (name, gate) = (table(&mut args)?, transaction.settings.files.clone());
            gate.check_open()?;
            let patterns = patterns(args.next("the files")?.0)?;
            let is_new =
                args.named_flag("create_table")? == Some(true) && !scope.has_relation(&name);
            let options = AddFilesOptions {
                allow_missing: args.named_flag("allow_missing")?.unwrap_or(false),
                ignore_extra_columns: args.named_flag("ignore_extra_columns")?.unwrap_or(false),
                hive_partitioning: args.named_flag("hive_partitioning")?.unwrap_or(true),
            };
            args.finish()?;
            let find = move || -> Result<Vec<_>> {
                patterns.iter().map(|pattern| gate.find(pattern)).collect()
            };
            let (paths, mode) = (
                blocking(find).await?.concat(),
                if is_new { ImportMode::Create } else { ImportMode::Append },
            );
            let added = transaction
                .writable(&scope.name)?
                .add_data_files(&name, paths, mode, &options)
                .await?;
            return Ok(RowCounts { inserted: added.rows, ..RowCounts::default() }.into());
        }
        Procedure::RestoreTable => {
            let (name, at) = (table(&mut args)?, snapshot(args.next("the snapshot")?)?);
            args.finish()?;
            let restored = transaction.restore_in(&scope.name, &name, at).await?;
            return Ok(restored.counts.into());
        }
        Procedure::AmendSnapshot => {
            scope.check_is_owner("amend the record of a commit")?;
            let at = snapshot(args.next("the snapshot")?)?;
            let amendment = Amendment {
                author: args.named_text(&["author"]),
                message: args.named_text(&["message", "commit_message"]),
                extra_info: args.named_text(&["extra_info"]),
                overwrite: args.named_flag("overwrite")?.unwrap_or(false),
            };
            args.finish()?;
            transaction.writable(&scope.name)?.amend(at, amendment).await?;
        }
        Procedure::Rebuild => {
            scope.check_whole_lake("a rebuild")?;
            let options = args.rebuild_options(scope, catalogs)?;
            args.finish()?;
            let rebuilt = transaction.rebuild_in(&scope.name, &options).await?;
            let notes = match rebuilt.as_slice() {
                [] => vec!["no table is stale".into()],
                all => all.iter().map(ToString::to_string).collect(),
            };
            return Ok(Outcome { notes, ..Outcome::default() });
        }
        Procedure::DeclareLineage => {
            let graph = Graph::from_json(&args.required_text("the lineage document")?)?;
            args.finish()?;
            transaction.writable(&scope.name)?.declare_lineage(&graph)?;
        }
        Procedure::AttachLineage => {
            args.finish()?;
            transaction.duties.attaches_lineage = true;
        }
        Procedure::RequireChecks | Procedure::RecordChecks => {
            let schema = args.named_text(&["schema"]).unwrap_or_else(|| CHECKS_SCHEMA.into());
            args.finish()?;
            match procedure {
                Procedure::RequireChecks => transaction.duties.required_checks.extend([schema]),
                _ => transaction.duties.recorded_checks.extend([schema]),
            }
        }
    }
    Ok(Outcome::default())
}

fn patterns(value: Value) -> Result<Vec<String>> {
    match value {
        Value::Text(path) => Ok(vec![path]),
        Value::List(items) => {
            items.into_iter().map(patterns).collect::<Result<Vec<_>>>().map(|paths| paths.concat())
        }
        _ => Err(Error::invalid(
            "the files are a name or a pattern in single quotes, or a list of them",
        )),
    }
}
