//! The table functions on lineage, stale tables and checks.

use lake_spec::{Column, ColumnType, Value};
use tokio::runtime::Handle;

use super::Arguments;
use super::lake_functions::{Listing, columns, number, text};
use crate::lineage::{self, Graph, LineageOptions, Reached};
use crate::scope::Scope;
use crate::sql::planner::Planner;
use crate::{At, CHECKS_SCHEMA, Error, Result, rebuild};

type Function = fn(&Planner, &Scope, &mut Arguments) -> Result<Listing>;

pub(super) fn find(name: &str) -> Option<Function> {
    Some(match name {
        "lineage_upstream" => |planner, scope, args| {
            let name = args.required_text("the column")?;
            Ok(reached(&graph(planner, scope, args, true)?.upstream(&name)?))
        },
        "lineage_downstream" => |planner, scope, args| {
            let name = args.required_text("the column")?;
            Ok(reached(&graph(planner, scope, args, true)?.downstream(&name)?))
        },
        "lineage_unused" => |planner, scope, args| {
            let unused = graph(planner, scope, args, true)?.unused();
            let row = |own: &Reached| vec![text(&own.to_string()), maybe(&own.label)];
            Ok((texts("column label"), unused.iter().map(row).collect()))
        },
        "lineage_edges" => edges,
        "lineage_tables" => tables,
        "lineage_steps" => steps,
        "stale_tables" => stale_tables,
        "run_checks" => run_checks,
        _ => return None,
    })
}

fn texts(names: &str) -> Vec<Column> {
    columns(names, &ColumnType::Varchar)
}

fn numbers(names: &str) -> Vec<Column> {
    columns(names, &ColumnType::Int64)
}

fn maybe(value: &Option<String>) -> Value {
    value.as_deref().map_or(Value::Null, text)
}

/// The lake at the snapshot that the arguments name, if they name one.
fn as_of(scope: &Scope, args: &mut Arguments) -> Result<Scope> {
    args.refuse_nulls()?;
    match (args.named_text(&["snapshot_version"]), args.named_text(&["snapshot_time"])) {
        (None, None) => Ok(scope.clone()),
        (Some(at), None) | (None, Some(at)) => scope.at(at.parse::<At>()?),
        _ => Err(Error::invalid("snapshot_version and snapshot_time exclude each other")),
    }
}

fn graph(
    planner: &Planner,
    scope: &Scope,
    args: &mut Arguments,
    whole_lake: bool,
) -> Result<Graph> {
    let (mut planner, scope) = (planner.clone(), as_of(scope, args)?);
    let options = LineageOptions {
        indirect: args.named_flag("indirect")?.unwrap_or(false),
        sql: args.named_text(&["sql"]),
        whole_lake: args.named_flag("whole_lake")?.unwrap_or(whole_lake),
    };
    let own = planner.catalogs.scopes.iter_mut().filter(|own| own.name == scope.name);
    own.for_each(|own| *own = scope.clone());
    let graph = Handle::current().block_on(planner.graph(&scope.name, &options));
    let graph = graph.map_err(Error::without_position)?;
    planner.notes.lock().extend(graph.notes().iter().cloned());
    Ok(graph)
}

fn reached(all: &[Reached]) -> Listing {
    let row = |own: &Reached| {
        let files = Some(own.files.join(", ")).filter(|files| !files.is_empty());
        vec![text(&own.to_string()), maybe(&own.label), number(own.hops as i64), maybe(&files)]
    };
    let rows = all.iter().filter(|own| own.is_in_lake()).map(row);
    ([texts("column label"), numbers("hops"), texts("file")].concat(), rows.collect())
}

fn edges(planner: &Planner, scope: &Scope, args: &mut Arguments) -> Result<Listing> {
    let graph = graph(planner, scope, args, false)?;
    let rows = graph.edges().iter().map(|edge| {
        let ends = [&edge.source, &edge.source_column, &edge.target, &edge.target_column];
        let ends = ends.into_iter().map(|end| text(end));
        ends.chain([maybe(&edge.kind_names()), maybe(&edge.expression)]).collect()
    });
    let names = "source_table source_column target_table target_column transformation expression";
    Ok((texts(names), rows.collect()))
}

fn tables(planner: &Planner, scope: &Scope, args: &mut Arguments) -> Result<Listing> {
    let graph = graph(planner, scope, args, false)?.trimmed();
    let rows = graph.nodes().iter().map(|node| {
        let role = node.role.map_or(Value::Null, |role| text(role.name()));
        vec![text(&node.id), role, number(node.columns.len() as i64)]
    });
    Ok(([texts("table type"), numbers("n_columns")].concat(), rows.collect()))
}

fn steps(planner: &Planner, scope: &Scope, args: &mut Arguments) -> Result<Listing> {
    let table = args.has_positional().then(|| args.required_text("the table")).transpose()?;
    let table = table.map(|table| planner.catalogs.argument_name(scope, None, table));
    let rows = lineage::steps_of(&as_of(scope, args)?, table.as_ref())?.into_iter().map(|step| {
        let rows = number(step.rows.map(u64::cast_signed));
        let what = [number(step.snapshot), text(&step.table), text(&step.kind), rows];
        let how = [step.shown_inputs(), step.shown_files(), step.sql_with_parameters()];
        what.into_iter().chain(how.iter().map(maybe)).collect()
    });
    let all =
        [numbers("snapshot_id"), texts("table kind"), numbers("rows"), texts("inputs files sql")];
    Ok((all.concat(), rows.collect()))
}

fn stale_tables(planner: &Planner, scope: &Scope, args: &mut Arguments) -> Result<Listing> {
    scope.check_whole_lake("stale_tables")?;
    let stale = rebuild::stale_tables(scope, &args.rebuild_options(scope, &planner.catalogs)?)?;
    let rows = stale.iter().map(|own| {
        vec![text(&own.table.to_string()), text(&own.reasons.join("; ")), text(&own.action())]
    });
    Ok((texts("table reason action"), rows.collect()))
}

fn run_checks(planner: &Planner, scope: &Scope, args: &mut Arguments) -> Result<Listing> {
    args.refuse_nulls()?;
    let schema = args.named_text(&["schema"]).unwrap_or_else(|| CHECKS_SCHEMA.into());
    let results = Handle::current().block_on(planner.run_checks(scope, &schema, &[]))?;
    let rows = results
        .iter()
        .map(|(own, _)| vec![text(&own.name), maybe(&own.label), number(own.n_fail.cast_signed())]);
    Ok(([texts("check label"), numbers("n_fail")].concat(), rows.collect()))
}
