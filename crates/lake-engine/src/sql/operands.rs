//! Brings the operands of a comparison to one type, where DataFusion's choice would lose something.

use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::config::ConfigOptions;
use datafusion::logical_expr::expr_rewriter::FunctionRewrite;
use datafusion::logical_expr::{Case, Expr, ExprSchemable, Operator};
use lake_spec::arrow::column_of;
use lake_spec::{Column, ColumnType, TimeUnit};

use super::cast::LakeCast;

/// Runs just before DataFusion's own coercion.
#[derive(Debug)]
pub(crate) struct Operands;

pub(super) fn type_of(expr: &Expr, schema: &DFSchema) -> Column {
    expr.to_field(schema)
        .map_or_else(|_| Column::new("", ColumnType::Null), |(_, field)| column_of(&field))
}

pub(super) fn cast_to(expr: &mut Expr, to: Column) {
    *expr = LakeCast::function(to, false).call(vec![std::mem::take(expr)]);
}

/// Casts `expr` if it has to give way to the type of `other`, and says whether it did.
pub(super) fn give_way(expr: &mut Expr, other: &Expr, schema: &DFSchema) -> bool {
    use ColumnType as T;
    let other_is_decimal_literal = as_decimal(other).is_some();
    let (own, other) = (type_of(expr, schema).column_type, type_of(other, schema));
    let is_literal = matches!(expr, Expr::Literal(..));
    let to = match (&own, &other.column_type) {
        (_, T::Varchar | T::Json | T::Null | T::Unsupported(_)) => return false,
        // Not for a number: the cast would round, and `x = '2.5'` would find 3.
        (T::Varchar, theirs) if is_literal && !theirs.is_numeric() => other,
        (T::Float64, T::Float32) if is_literal && fits_float32(expr) => other,
        // To DuckDB `1.5` is a decimal. Casting the column instead would also keep files from being pruned.
        (T::Float64, T::Decimal { .. }) if let Some(decimal) = as_decimal(expr) => {
            Column::new("", decimal)
        }
        (T::Decimal { .. }, T::Float32 | T::Float64) if !other_is_decimal_literal => other,
        // DataFusion compares dates in nanoseconds, which end in 2262, and timestamps in the coarser unit.
        (T::Date, T::Timestamp(_) | T::TimestampTz) => Column::new("", T::TIMESTAMP),
        (
            T::Timestamp(TimeUnit::Second),
            T::Timestamp(TimeUnit::Milli | TimeUnit::Micro | TimeUnit::Nano),
        )
        | (T::Timestamp(TimeUnit::Milli), T::Timestamp(TimeUnit::Micro | TimeUnit::Nano))
        | (T::Timestamp(TimeUnit::Second | TimeUnit::Milli), T::TimestampTz) => other,
        _ => return false,
    };
    cast_to(expr, to);
    true
}

/// The decimal type that holds the digits of a float literal.
fn as_decimal(expr: &Expr) -> Option<ColumnType> {
    let Expr::Literal(ScalarValue::Float64(Some(value)), _) = expr else { return None };
    let digits = Some(value.abs()).filter(|value| value.is_finite())?.to_string();
    let (whole, fraction) = digits.split_once('.').unwrap_or((&digits, ""));
    ColumnType::decimal(
        (whole.len() + fraction.len()).try_into().ok()?,
        fraction.len().try_into().ok()?,
    )
}

fn fits_float32(expr: &Expr) -> bool {
    matches!(expr, Expr::Literal(ScalarValue::Float64(Some(value)), _) if (*value as f32).is_normal())
}

impl FunctionRewrite for Operands {
    fn name(&self) -> &str {
        "operands"
    }

    fn rewrite(
        &self,
        mut expr: Expr,
        schema: &DFSchema,
        _: &ConfigOptions,
    ) -> Result<Transformed<Expr>> {
        use Operator as Op;
        let (subject, others): (&mut Expr, Vec<&mut Expr>) = match &mut expr {
            Expr::BinaryExpr(binary)
                if matches!(
                    binary.op,
                    Op::Eq
                        | Op::NotEq
                        | Op::Lt
                        | Op::LtEq
                        | Op::Gt
                        | Op::GtEq
                        | Op::IsDistinctFrom
                        | Op::IsNotDistinctFrom
                ) =>
            {
                (&mut binary.left, vec![&mut binary.right])
            }
            Expr::Between(between) => {
                (&mut between.expr, vec![&mut between.low, &mut between.high])
            }
            Expr::InList(list) => (&mut list.expr, list.list.iter_mut().collect()),
            Expr::Case(Case { expr: Some(subject), when_then_expr, .. }) => {
                (subject, when_then_expr.iter_mut().map(|(when, _)| when.as_mut()).collect())
            }
            _ => return Ok(Transformed::no(expr)),
        };
        let mut changed = false;
        for other in others {
            changed |= give_way(subject, other, schema);
            changed |= give_way(other, subject, schema);
        }
        Ok(Transformed::new_transformed(expr, changed))
    }
}
