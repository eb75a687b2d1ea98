//! `INSERT`.

use std::sync::Arc;

use datafusion::sql::sqlparser::ast::{self, Expr, Query, SelectItem, SetExpr, UnaryOperator};
use lake_catalog::Table;
use lake_spec::arrow::{Match, cast, columns_of, schema, to_array, to_values};
use lake_spec::{Column, ColumnDefault, ColumnType, Value};

use super::command::Insert;
use super::parser::parse_text;
use super::planner::Planner;
use crate::names::find_column;
use crate::rows::record_batch;
use crate::write::{Casts, Pending, Shape, blame};
use crate::{Error, Result, Rows, TableName};

/// How many expressions of a `VALUES` list one query computes.
const CELLS_PER_QUERY: usize = 200;

pub(super) async fn run(pending: &mut Pending, planner: &Planner, insert: Insert) -> Result<u64> {
    let table = Arc::clone(pending.scope.table(&insert.table)?);
    let name = pending.scope.name_of(&table);
    let targets = targets(&table, &name, &insert.columns)?;
    let (columns, rows) = match insert.rows.map(|query| plain_values(query, insert.by_name)) {
        None => (Vec::new(), batch(&[], &[], 1)?),
        Some(Ok(rows)) => {
            let rows = values(planner, &name, &targets, rows).await?;
            (targets, rows)
        }
        Some(Err(query)) => {
            let mut planned = planner.query(query).await?;
            if !insert.by_name {
                check_width(&name, targets.len(), planned.columns.len())?;
                planned.rename(targets.into_iter().map(|column| column.name).collect());
            }
            (planned.columns.clone(), planned.run().await?)
        }
    };
    pending.insert(&Shape::new(table, name, &columns, Casts::Sql)?, rows).await
}

fn targets(table: &Table, name: &TableName, named: &[String]) -> Result<Vec<Column>> {
    let find = |wanted: &String| find_column(wanted, name, &table.columns).cloned();
    if named.is_empty() { Ok(table.columns.clone()) } else { named.iter().map(find).collect() }
}

fn check_width(table: &TableName, wanted: usize, given: usize) -> Result<()> {
    if wanted != given {
        return Err(Error::invalid(format!(
            "the number of values in a row is {given}, but {table} takes {wanted} here"
        ))
        .with_hint("list the columns to fill, or use INSERT INTO … BY NAME"));
    }
    Ok(())
}

/// The rows of a query that is nothing but `VALUES`, or else the query back.
fn plain_values(query: Box<Query>, by_name: bool) -> Result<Vec<Vec<Expr>>, Box<Query>> {
    let is_plain = !by_name
        && query.with.is_none()
        && query.order_by.is_none()
        && query.limit_clause.is_none()
        && query.fetch.is_none();
    match *query.body {
        SetExpr::Values(values) if is_plain => {
            Ok(values.rows.into_iter().map(|row| row.content).collect())
        }
        _ => Err(query),
    }
}

/// Brings each cell to its column's type by itself, so that no common type rounds it on the way.
async fn values(
    planner: &Planner,
    table: &TableName,
    targets: &[Column],
    rows: Vec<Vec<Expr>>,
) -> Result<Rows> {
    let count = rows.len();
    let mut cells = vec![vec![Value::Null; count]; targets.len()];
    let mut computed = Vec::new();
    for (row, exprs) in rows.into_iter().enumerate() {
        check_width(table, targets.len(), exprs.len())?;
        for ((index, target), expr) in targets.iter().enumerate().zip(exprs) {
            match literal(expr, target).map_err(|error| blame(error, table, target))? {
                Ok(value) => cells[index][row] = value,
                Err(expr) => computed.push(((index, row), SelectItem::UnnamedExpr(*expr))),
            }
        }
    }
    for chunk in computed.chunks(CELLS_PER_QUERY) {
        let mut query = parse_text("SELECT 1", |parser, _| parser.parse_query())?;
        if let SetExpr::Select(select) = query.body.as_mut() {
            select.projection = chunk.iter().map(|(_, item)| item.clone()).collect();
        }
        let batches = planner.query(query).await?.run().await?.batches().await?;
        let [batch] = batches.iter().filter(|batch| batch.num_rows() > 0).collect::<Vec<_>>()[..]
        else {
            return Err(not_one_value());
        };
        if (batch.num_rows(), batch.num_columns()) != (1, chunk.len()) {
            return Err(not_one_value());
        }
        for ((((index, row), _), array), from) in
            chunk.iter().zip(batch.columns()).zip(columns_of(batch.schema_ref()))
        {
            let target = &targets[*index];
            let value =
                cast(array, &from, target, Match::Name).and_then(|array| to_values(&array, target));
            cells[*index][*row] = value
                .map_err(|error| blame(error.into(), table, target))?
                .pop()
                .unwrap_or(Value::Null);
        }
    }
    batch(targets, &cells, count)
}

fn not_one_value() -> Error {
    Error::invalid("each expression in VALUES must give one value")
}

fn batch(columns: &[Column], cells: &[Vec<Value>], rows: usize) -> Result<Rows> {
    let arrays = cells
        .iter()
        .zip(columns)
        .map(|(values, column)| to_array(values, column))
        .collect::<Result<_, _>>()?;
    Ok(record_batch(schema(columns), arrays, rows)?.into())
}

/// The value of a cell that needs no query, or else the expression to compute.
fn literal(expr: Expr, target: &Column) -> Result<Result<Value, Box<Expr>>> {
    let takes_digits = |digits: &str| {
        target.column_type.is_numeric()
            || (target.column_type == ColumnType::Varchar && !digits.contains(['e', 'E']))
    };
    let text = match (&expr, number_text(&expr)) {
        (_, Some(digits)) if takes_digits(&digits) => digits,
        (Expr::Value(value), _) => match &value.value {
            ast::Value::Null => return Ok(Ok(Value::Null)),
            ast::Value::Boolean(value) if target.column_type == ColumnType::Boolean => {
                return Ok(Ok(Value::Boolean(*value)));
            }
            ast::Value::SingleQuotedString(text) => text.clone(),
            _ => return Ok(Err(Box::new(expr))),
        },
        (Expr::Identifier(word), _) if word.quote_style.is_none() && word.value == "default" => {
            match &target.default {
                None => return Ok(Ok(Value::Null)),
                Some(ColumnDefault::Literal(text)) => text.clone(),
                Some(ColumnDefault::Expression(sql)) => {
                    return Ok(Err(Box::new(parse_text(sql, |parser, _| parser.parse_expr())?)));
                }
            }
        }
        _ => return Ok(Err(Box::new(expr))),
    };
    Ok(Ok(Value::parse(&text, target)?))
}

/// The digits of a number literal, with its sign.
pub(super) fn number_text(expr: &Expr) -> Option<String> {
    match expr {
        Expr::Value(value) => {
            if let ast::Value::Number(digits, _) = &value.value {
                Some(digits.clone())
            } else {
                None
            }
        }
        Expr::UnaryOp { op: UnaryOperator::Minus, expr } if matches!(**expr, Expr::Value(_)) => {
            Some(format!("-{}", number_text(expr)?))
        }
        Expr::Nested(expr) => number_text(expr),
        _ => None,
    }
}
