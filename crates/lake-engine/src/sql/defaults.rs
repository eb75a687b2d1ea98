//! Column defaults, on their way into the catalog and out of it.

use std::sync::Arc;
use std::time::SystemTime;

use datafusion::common::DFSchema;
use datafusion::physical_expr::PhysicalExpr;
use lake_spec::{Column, ColumnDefault, Value, quote_text, sql_name};

use super::bind::Binder;
use super::definitions::stored_text;
use super::functions::Typed;
use super::planner::Planner;
use super::syntax::ast::Expr;
use super::syntax::print::Printer;
use super::syntax::{Parser, Span};
use crate::catalogs::{Catalogs, Place};
use crate::file_gate::FileGate;
use crate::names::CATALOG_NAME;
use crate::{Error, Params, Result};

/// A default can use the built-in functions alone.
fn bind(expr: &Expr) -> Result<(Typed, bool)> {
    let catalogs = Catalogs::new(Vec::new(), Place::main_of(CATALOG_NAME));
    let planner = Planner::new(
        catalogs,
        FileGate::new(false, &Default::default()),
        Params::new(),
        SystemTime::now().into(),
    );
    let binder = Binder::new(&planner);
    let value = binder.expression(expr)?;
    let is_constant = value.is_constant() && !binder.is_changing.get();
    Ok((value, is_constant))
}

/// A column of a `CREATE TABLE`, with its default as the catalog stores it.
pub(super) fn with_default((mut column, expr): (Column, Option<Expr>)) -> Result<Column> {
    if let Some(expr) = expr {
        let thing = format!("the default of column {}", sql_name(&column.name));
        column.default =
            stored_default(&expr, &column).map_err(|error| error.context(thing).at(expr.span))?;
    }
    Ok(column)
}

/// The same for a column that is added, whose default is its value in the rows that are there.
pub(super) fn with_initial_default(column: Column, expr: Option<Expr>) -> Result<Column> {
    let mut column = with_default((column, expr.clone()))?;
    if let Some(expr) = expr {
        let (value, is_constant) = bind(&expr)?;
        column.initial_default = value.cast(&column)?.evaluate()?.to_text(&column);
        if !is_constant || column.initial_default.as_ref().is_some_and(|text| text.contains('\0')) {
            return Err(Error::unsupported(
                "the default of a column that is added must be a plain constant",
            )
            .with_hint("add the column, fill it with UPDATE, and then ALTER COLUMN … SET DEFAULT")
            .at(expr.span));
        }
    }
    Ok(column)
}

fn stored_default(expr: &Expr, column: &Column) -> Result<Option<ColumnDefault>> {
    let (value, is_constant) = bind(expr)?;
    Ok(match value.cast(column)?.evaluate()?.to_text(column) {
        None if is_constant => None,
        _ if column.column_type.is_nested() => {
            return Err(Error::unsupported(
                "a list, struct or map cannot have a default in DuckLake",
            ));
        }
        // As a literal, that word stands for no default.
        Some(text) if is_constant && text == "NULL" => {
            Some(ColumnDefault::Expression(quote_text(&text)))
        }
        Some(text) if is_constant && !text.contains('\0') => Some(ColumnDefault::Literal(text)),
        _ => Some(ColumnDefault::Expression(stored_text(Printer::STORED.expr(expr))?)),
    })
}

/// What a new row gets in a column that nothing is given for.
pub(super) fn default_of(column: &Column) -> Result<Typed> {
    match &column.default {
        None => Typed::null().cast(column),
        Some(ColumnDefault::Literal(text)) => Typed::value(&Value::parse(text, column)?, column),
        Some(ColumnDefault::Expression(sql)) => bind_default(sql)?.cast(column),
    }
}

/// Whether a column's default is computed for each row, as `now()` is.
pub(super) fn is_computed(column: &Column) -> bool {
    matches!(column.default, Some(ColumnDefault::Expression(_)))
}

impl Binder<'_> {
    pub(super) fn default_of(&self, column: &Column) -> Result<Typed> {
        self.is_changing.set(self.is_changing.get() || is_computed(column));
        default_of(column)
    }
}

fn bind_default(sql: &str) -> Result<Typed> {
    let bound = Parser::stored(sql, "", Span::default(), |parser| parser.expr())
        .and_then(|expr| bind(&expr));
    bound
        .map(|(value, _)| value)
        .map_err(|error| error.context(format!("its default {sql}")).without_place())
}

/// A stored default expression, ready to run on a batch, and its type.
pub(crate) fn compile_default(sql: &str) -> Result<(Arc<dyn PhysicalExpr>, Column)> {
    let value = bind_default(sql)?;
    Ok((value.compile(DFSchema::empty())?, value.ty))
}
