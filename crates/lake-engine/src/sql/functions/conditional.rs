//! `AND`, `OR`, `CASE`, and the functions that choose among their arguments.

use datafusion::arrow::compute::is_not_null;
use datafusion::arrow::compute::kernels::zip::zip;
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::{Case, Expr, lit};
use lake_spec::{Column, ColumnType, Value};

use super::compare::order;
use super::kernel::kernel;
use super::{Function, Nulls, Typed, built, common_type, compare, each_row, exactly, scalar};
use crate::sql::syntax::print::type_name;
use crate::{Error, Result};

pub(super) const FUNCTIONS: &[Function] = &[
    built("coalesce", "ANY... -> FIRST", coalesce).taking_nulls(),
    built("nullif", "ANY, ANY -> FIRST", |args, _| {
        let [value, other] = exactly(args)?;
        let is_equal = compare("=", value.clone(), other)?;
        case(vec![is_equal, Typed::null(), value])
    })
    .taking_nulls(),
    built("greatest", "ANY... -> FIRST", |args, _| extreme("greatest", args)).taking_nulls(),
    built("least", "ANY... -> FIRST", |args, _| extreme("least", args)).taking_nulls(),
    built("typeof", "ANY -> VARCHAR", |args, returns| {
        Typed::text(type_name(&exactly::<1>(args)?[0].ty)).cast(&returns)
    })
    .taking_nulls(),
    built("error", "VARCHAR -> FIRST", |args, _| {
        Ok(each_row("error", args, scalar(ColumnType::Null), Nulls::Propagate, |row| {
            Err(Error::invalid(row.text(0)))
        }))
    }),
];

pub(crate) fn all_of(conditions: impl IntoIterator<Item = Result<Typed>>) -> Result<Typed> {
    combine(conditions, Expr::and, true)
}

pub(crate) fn any_of(conditions: impl IntoIterator<Item = Result<Typed>>) -> Result<Typed> {
    combine(conditions, Expr::or, false)
}

/// Builds a balanced tree, since DataFusion recurses once for each level.
fn combine(
    conditions: impl IntoIterator<Item = Result<Typed>>,
    join: fn(Expr, Expr) -> Expr,
    if_none: bool,
) -> Result<Typed> {
    let boolean =
        |condition: Result<Typed>| Ok(condition?.cast(&scalar(ColumnType::Boolean))?.expr);
    let mut level = conditions.into_iter().map(boolean).collect::<Result<Vec<_>>>()?;
    while level.len() > 1 {
        let mut rest = level.into_iter();
        level = std::iter::from_fn(|| rest.by_ref().take(2).reduce(join)).collect();
    }
    Ok(Typed::boolean(level.pop().unwrap_or(lit(if_none))))
}

/// `args` are conditions and results in turn, and last the `ELSE`.
pub(crate) fn case(mut args: Vec<Typed>) -> Result<Typed> {
    let otherwise = args.pop().unwrap_or_else(Typed::null);
    let results = std::iter::once(&otherwise).chain(args.iter().skip(1).step_by(2));
    let ty = common_type(results.map(Typed::operand), "CASE")?;
    let (mut args, mut branches) = (args.into_iter(), Vec::new());
    while let Some((when, then)) = args.next().zip(args.next()) {
        let when = when.cast(&scalar(ColumnType::Boolean))?;
        branches.push((Box::new(when.expr), Box::new(then.cast(&ty)?.expr)));
    }
    let otherwise = otherwise.cast(&ty)?;
    if branches.is_empty() || otherwise.is_null() {
        return Ok(otherwise);
    }
    Ok(Typed::new(Expr::Case(Case::new(None, branches, Some(Box::new(otherwise.expr)))), ty))
}

fn unified(name: &str, args: Vec<Typed>) -> Result<(Vec<Typed>, Column)> {
    let ty = common_type(args.iter().map(Typed::operand), name)?;
    Ok((args.into_iter().map(|arg| arg.cast(&ty)).collect::<Result<_>>()?, ty))
}

fn coalesce(args: Vec<Typed>, _: Column) -> Result<Typed> {
    let (mut args, ty) = unified("coalesce", args)?;
    // A CASE computes its subject twice, and is needed only to put off what could fail.
    let is_computed = |arg: &Typed| {
        arg.expr.exists(|part| Ok(matches!(part, Expr::ScalarFunction(_)))).unwrap_or(true)
    };
    let is_eager = is_computed(&args[0]) && !args[1..].iter().any(is_computed);
    if ty.column_type != ColumnType::Null
        && (is_eager || args.iter().any(|arg| arg.expr.is_volatile()))
    {
        return Ok(eager_coalesce(args, ty));
    }
    let last = args.pop();
    let branch = |arg: Typed| [Typed::boolean(arg.expr.clone().is_not_null()), arg];
    case(args.into_iter().flat_map(branch).chain(last).collect())
}

pub(super) fn eager_coalesce(args: Vec<Typed>, ty: Column) -> Typed {
    kernel("coalesce", args, ty, |args, rows| {
        args[1..].iter().try_fold(args[0].to_array(rows)?, |known, next| {
            Ok(zip(&is_not_null(&known)?, &known, &next.to_array(rows)?)?)
        })
    })
}

fn extreme(name: &'static str, args: Vec<Typed>) -> Result<Typed> {
    let (args, ty) = unified(name, args)?;
    Ok(each_row(name, args, ty, Nulls::Pass, move |row| {
        let values = row.values.iter().copied().filter(|value| **value != Value::Null);
        let best = values.min_by(|a, b| if name == "least" { order(a, b) } else { order(b, a) });
        Ok(best.cloned().unwrap_or(Value::Null))
    }))
}
