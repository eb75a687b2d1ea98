//! Sort keys, which the catalog keeps as SQL.

use std::sync::Arc;

use datafusion::physical_expr::PhysicalExpr;
use lake_catalog::SortKey;
use lake_spec::{Column, same_name};

use super::bind::Binder;
use super::definitions::stored_text;
use super::planner::{Planner, with_large_stack};
use super::syntax::ast::{Expr, Kind, Order};
use super::syntax::print::Printer;
use super::syntax::{Parser, Span};
use crate::scope::Scope;
use crate::{Error, Result};

fn parse(sql: &str) -> Result<Expr> {
    Parser::stored(sql, "", Span::default(), |parser| parser.expr()).map_err(Error::without_place)
}

fn bind(scope: &Scope, columns: &[Column], expr: &Expr) -> Result<(Arc<dyn PhysicalExpr>, Column)> {
    with_large_stack(|| Binder::new(&Planner::of(scope)).sort_expression(expr, columns))
}

fn each_name(expr: &mut Expr, mut visit: impl FnMut(&mut Vec<String>)) {
    expr.visit(&mut |part| {
        if let Kind::Name(name) = &mut part.kind {
            visit(name);
        }
        true
    });
}

pub(super) fn stored(scope: &Scope, columns: &[Column], order: &Order) -> Result<SortKey> {
    bind(scope, columns, &order.expr)?;
    let (expression, mut count) = (stored_text(Printer::STORED.expr(&order.expr))?, 0);
    each_name(&mut order.expr.clone(), |_| count += 1);
    // DuckDB could insert nothing into a table whose key has any other name.
    if count == 0 || !has_sort_key_columns(columns, &expression) {
        return Err(Error::invalid("a sort key reads columns, by their bare names")
            .with_hint("for the field of a struct, write s['field']")
            .at(order.expr.span));
    }
    Ok(SortKey {
        expression,
        descending: order.descending == Some(true),
        nulls_first: order.nulls_first == Some(true),
    })
}

/// A key ready to run on batches of these columns, and its type.
pub(crate) fn compile_sort_key(
    scope: &Scope,
    columns: &[Column],
    sql: &str,
) -> Result<(Arc<dyn PhysicalExpr>, Column)> {
    bind(scope, columns, &parse(sql)?).map_err(Error::without_place)
}

/// Whether each name in a key is one of these columns.
pub(crate) fn has_sort_key_columns(columns: &[Column], sql: &str) -> bool {
    parse(sql).is_ok_and(|mut expr| {
        let mut has_all = true;
        each_name(&mut expr, |name| {
            has_all &=
                name.len() == 1 && columns.iter().any(|column| same_name(&column.name, &name[0]))
        });
        has_all
    })
}

/// `rename` gives the new name of each column that has one.
pub(crate) fn rename_in_sort_key(
    sql: &str,
    rename: impl Fn(&str) -> Option<String>,
) -> Result<String> {
    let (mut expr, mut is_changed) =
        (parse(sql).map_err(|error| error.context(format!("the sort key {sql}")))?, false);
    each_name(&mut expr, |name| {
        if let [only] = name.as_mut_slice()
            && let Some(new) = rename(only)
        {
            (*only, is_changed) = (new, true);
        }
    });
    Ok(if is_changed { Printer::STORED.expr(&expr) } else { sql.into() })
}
