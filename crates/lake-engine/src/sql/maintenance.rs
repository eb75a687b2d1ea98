//! The `ducklake_` functions for maintenance, and `CHECKPOINT`.

use std::sync::Arc;

use lake_spec::{Column, ColumnType, Value};

use super::bind::{Arguments, Listing, list_snapshots};
use super::planner::Planner;
use super::syntax::ast::Query;
use super::syntax::command::{Step, StepCall};
use crate::maintenance::Expiry;
use crate::names::TEMPORARY_CATALOG;
use crate::runtime::blocking;
use crate::scope::Scope;
use crate::write::Pending;
use crate::{
    Cutoff, Error, Maintained, Maintenance, MergeOptions, Outcome, Repacked, Result, Transaction,
};

/// Runs a step, and then the query that reads its result.
pub(super) async fn call(
    transaction: &mut Transaction,
    planner: &Planner,
    call: StepCall,
    query: Query,
) -> Result<Outcome> {
    let StepCall { step, name, args, span } = call;
    let function = name.clone();
    let mut args = planner.bind(move |binder| binder.arguments(&function, &args)).await?;
    args.refuse_nulls().map_err(|error| error.at(span))?;
    let scope =
        args.take_catalog(&name, &planner.catalogs).map_err(|error| error.at(span))?.clone();
    scope.check_may_maintain()?;
    let mut maintenance =
        transaction.maintenance(&scope.name).dry_run(args.named_flag("dry_run")?.unwrap_or(false));
    if matches!(step, Step::Flush | Step::Merge | Step::Rewrite) {
        let schema = args.named_text(&["schema", "schema_name"]);
        let table = args.next_text("").ok().flatten().or_else(|| args.named_text(&["table_name"]));
        maintenance = match (schema, table) {
            (schema, Some(table)) => {
                maintenance.table(planner.catalogs.argument_name(&scope, schema, table))
            }
            (Some(schema), None) => maintenance.schema(schema),
            (None, None) => maintenance,
        };
    }
    if !maintenance.dry_run {
        transaction
            .check_can_maintain(!matches!(step, Step::Flush | Step::Merge | Step::Rewrite))?;
    }

    let with_rows = |listing: Listing| Planner {
        maintained: Some(Arc::new((step, listing))),
        ..planner.clone()
    };
    // A mistake in the query is found before anything is done.
    let columns = columns(step);
    with_rows((columns.clone(), Vec::new())).query(query.clone()).await?;
    let Maintained { done, commits, notes } =
        run(step, maintenance, args).await.map_err(|error| error.at(span))?;
    transaction.pass_maintenance().await?;
    let rows = with_rows((columns, done)).query(query).await?.run().await?;
    Ok(Outcome { rows: Some(rows), maintenance: commits, notes, ..Outcome::default() })
}

pub(super) async fn checkpoint(transaction: &mut Transaction, catalog: &str) -> Result<Outcome> {
    transaction.check_can_maintain(true)?;
    let Maintained { commits, notes, .. } = transaction.maintenance(catalog).checkpoint().await?;
    transaction.pass_maintenance().await?;
    Ok(Outcome { maintenance: commits, notes, ..Outcome::default() })
}

pub(super) fn columns(step: Step) -> Vec<Column> {
    let text = |name| Column::new(name, ColumnType::Varchar);
    let of_table =
        |counts: Vec<Column>| [vec![text("schema_name"), text("table_name")], counts].concat();
    match step {
        Step::Flush => of_table(vec![Column::new("rows_flushed", ColumnType::Int128)]),
        Step::Merge | Step::Rewrite => of_table(
            ["files_processed", "files_created"]
                .map(|name| Column::new(name, ColumnType::Int64))
                .into(),
        ),
        Step::Expire => super::bind::snapshot_columns(),
        Step::DeleteReleased | Step::DeleteOrphans => vec![text("path")],
    }
}

async fn run(
    step: Step,
    maintenance: Maintenance,
    mut args: Arguments,
) -> Result<Maintained<Vec<Value>>> {
    let of_table = |table: &Repacked, counts: &[u64]| {
        let names = [table.table.schema(), table.table.name()].map(|name| Value::Text(name.into()));
        Some(
            names
                .into_iter()
                .chain(counts.iter().map(|count| Value::Integer((*count).into())))
                .collect(),
        )
    };
    let files = |table: &Repacked| of_table(table, &[table.files_processed, table.files_created]);
    Ok(match step {
        Step::Flush => {
            args.finish()?;
            rows(maintenance.flush().await?, |table| {
                of_table(table, &[table.rows]).filter(|_| table.rows > 0)
            })
        }
        Step::Merge => {
            let options = MergeOptions {
                min_file_size: args.named("min_file_size", "a number of bytes")?,
                max_file_size: args.named("max_file_size", "a number of bytes")?,
                max_compacted_files: args.named("max_compacted_files", "a whole number")?,
            };
            args.finish()?;
            rows(maintenance.merge(&options).await?, files)
        }
        Step::Rewrite => {
            let threshold = args.named("delete_threshold", "a number from 0 to 1")?;
            args.finish()?;
            rows(maintenance.rewrite(threshold).await?, files)
        }
        Step::Expire => {
            let expiry = match (args.named_text(&["versions"]), args.named("older_than", "a time")?)
            {
                (None, cutoff) => Expiry::Before(cutoff),
                (Some(list), None) => Expiry::Listed(ids(&list)?),
                _ => return Err(Error::invalid("versions and older_than exclude each other")),
            };
            args.finish()?;
            let scope = maintenance.scope().await?;
            let (_, all) = blocking(move || list_snapshots(&scope)).await?;
            let mut all = all.into_iter();
            rows(maintenance.expire_by(expiry).await?, |snapshot| {
                all.find(|row| row[0] == Value::Integer(snapshot.id.into()))
            })
        }
        Step::DeleteReleased | Step::DeleteOrphans => {
            let cutoff =
                match (args.named_flag("cleanup_all")?, args.named("older_than", "a time")?) {
                    (Some(true), Some(_)) => {
                        return Err(Error::invalid(
                            "cleanup_all and older_than exclude each other",
                        ));
                    }
                    (Some(true), None) => Some(Cutoff::ALL),
                    (_, Some(cutoff)) => Some(cutoff),
                    // DuckDB's default.
                    (_, None) => {
                        Cutoff::of_option(&maintenance.scope().await?, "delete_older_than")?
                            .or(Some(Cutoff::TWO_DAYS))
                    }
                };
            let is_sole_owner = args.named_flag("sole_owner")?.unwrap_or(false);
            if is_sole_owner {
                maintenance.scope().await?.check_is_owner("delete files that may be another's")?;
            }
            let maintenance = maintenance.sole_owner(is_sole_owner);
            args.finish()?;
            let deleted = match step {
                Step::DeleteOrphans => maintenance.delete_orphans(cutoff).await?,
                _ => maintenance.delete_released_files(cutoff).await?,
            };
            rows(deleted, |path| Some(vec![Value::Text(path.clone())]))
        }
    })
}

fn rows<T>(
    outcome: Maintained<T>,
    row: impl FnMut(&T) -> Option<Vec<Value>>,
) -> Maintained<Vec<Value>> {
    Maintained {
        done: outcome.done.iter().filter_map(row).collect(),
        commits: outcome.commits,
        notes: outcome.notes,
    }
}

fn ids(list: &str) -> Result<Vec<i64>> {
    let items = list.strip_prefix('[').and_then(|list| list.strip_suffix(']'));
    let ids = items
        .and_then(|items| items.split_terminator(',').map(|id| id.trim().parse().ok()).collect());
    ids.ok_or_else(|| Error::invalid(format!("versions is a list of snapshot ids, and not {list}")))
}

impl Transaction {
    fn maintenance(&self, catalog: &str) -> Maintenance {
        let mut settings = self.settings.clone();
        settings.info = self.info.clone();
        Maintenance::new(settings, catalog)
    }

    fn check_can_maintain(&self, removes: bool) -> Result<()> {
        if self.has_begin && removes {
            return Err(Error::invalid(
                "this cannot be rolled back, and so cannot run after BEGIN",
            )
            .with_hint("run it outside the transaction, with --author and -m to say who and why"));
        }
        if self.written.iter().any(|name| name != TEMPORARY_CATALOG) {
            return Err(Error::invalid("maintenance commits on its own, and so cannot follow writes that are not committed")
                .with_hint("commit them first"));
        }
        Ok(())
    }

    /// Moves on to the latest snapshot, unless a `BEGIN` would then see what others have committed.
    async fn pass_maintenance(&mut self) -> Result<()> {
        let unwritten = self
            .lakes
            .iter_mut()
            .filter(|lake| !lake.scope.is_pinned && !self.written.contains(&lake.scope.name));
        for Pending { scope, .. } in unwritten {
            let (base, latest) = (scope.state.snapshot.id, Scope::load(&scope.lake, None).await?);
            let head = latest.state.snapshot.id;
            let records = scope.lake.with_catalog(move |catalog| catalog.snapshots(head)).await?;
            let mut later = records.iter().filter(|record| record.snapshot.id > base);
            if !self.has_begin
                || later.all(|record| {
                    record.changes.entries().iter().all(|change| change.kind.is_maintenance())
                })
            {
                *scope = Scope { name: scope.name.clone(), ..latest };
            }
        }
        Ok(())
    }
}
