//! Column defaults, on their way into the catalog and out of it.

use std::sync::Arc;

use datafusion::physical_expr::PhysicalExpr;
use datafusion::sql::sqlparser::ast::Expr;
use lake_spec::arrow::{Match, cast, check_cast, to_array, to_values};
use lake_spec::{Column, ColumnDefault, ColumnType, Value, quote_text, sql_name};

use super::insert::number_text;
use super::parser::parse_text;
use super::planner::{Planner, compile_expr, plan_expr};
use super::tokens::Spelling;
use crate::{Error, Result, runtime};

/// The defaults that are not constants, each as DuckDB spells it. One that DuckDB could not parse
/// would make the whole lake unusable there, so no other is stored.
const CHANGING: [(&str, &str, ColumnType); 6] = [
    ("now()", "now()", ColumnType::TimestampTz),
    ("current_timestamp", "now()", ColumnType::TimestampTz),
    ("current_date", "current_date()", ColumnType::Date),
    ("current_date()", "current_date()", ColumnType::Date),
    ("uuid()", "uuid()", ColumnType::Uuid),
    ("gen_random_uuid()", "uuid()", ColumnType::Uuid),
];

/// The columns of a `CREATE TABLE`, with their defaults as the catalog stores them.
pub(super) fn with_defaults(
    planner: &Planner,
    columns: Vec<(Column, Option<Expr>)>,
) -> Result<Vec<Column>> {
    let define = |(mut column, expr): (Column, Option<Expr>)| {
        let default = expr.map(|expr| stored_default(planner, expr, &column)).transpose();
        column.default = default
            .map_err(|e| e.context(format!("the default of column {}", sql_name(&column.name))))?
            .flatten();
        Ok(column)
    };
    columns.into_iter().map(define).collect()
}

fn stored_default(planner: &Planner, expr: Expr, column: &Column) -> Result<Option<ColumnDefault>> {
    let typed = expr.to_string().to_ascii_lowercase();
    if let Some((_, stored, column_type)) = CHANGING.iter().find(|known| known.0 == typed) {
        check_cast(&Column::new("", column_type.clone()), column)?;
        return Ok(Some(ColumnDefault::Expression((*stored).into())));
    }
    let value = match number_text(&expr).filter(|_| column.column_type.is_numeric()) {
        Some(digits) => Value::parse(&digits, column)?,
        None => {
            let (value, from) = planner.unchanging_constant(expr).map_err(|error| {
                error.with_hint("a default is a constant, now(), current_date or uuid()")
            })?;
            let array = cast(&to_array([&value], &from)?, &from, column, Match::Name)?;
            to_values(&array, column)?.pop().unwrap_or(Value::Null)
        }
    };
    Ok(match value.to_text(column) {
        None => None,
        Some(_) if column.column_type.is_nested() => {
            return Err(Error::unsupported(
                "a list, struct or map cannot have a default in DuckLake",
            ));
        }
        Some(text) if text.contains('\0') => {
            return Err(Error::unsupported("it cannot hold a NUL character"));
        }
        // As a literal, that word stands for no default.
        Some(text) if text == "NULL" => Some(ColumnDefault::Expression(quote_text(&text))),
        Some(text) => Some(ColumnDefault::Literal(text)),
    })
}

/// A stored default expression, ready to run on a batch, and its type.
pub(crate) fn compile_default(sql: &str) -> Result<(Arc<dyn PhysicalExpr>, Column)> {
    let compile = || -> Result<_> {
        let state = runtime::datafusion();
        let (expr, spelling): (_, Spelling) =
            parse_text(sql, |parser, spelling| Ok((parser.parse_expr()?, spelling.clone())))?;
        let (expr, column) = plan_expr(&state, &spelling, expr)?;
        Ok((compile_expr(&state, expr)?, column))
    };
    compile().map_err(|error| error.context(format!("its default {sql}")))
}
