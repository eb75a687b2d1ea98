//! From a filter to the range of values that the catalog query can prune by.

use std::cmp::Ordering;

use datafusion::logical_expr::{BinaryExpr, Expr, Operator};
use lake_catalog::ColumnRange;
use lake_spec::arrow::{data_type, to_values};
use lake_spec::{Column, Value};

/// A range of one column that holds every row that passes `filter`.
pub(super) fn of_filter<'a>(
    filter: &Expr,
    find: &dyn Fn(&str) -> Option<&'a Column>,
) -> Option<ColumnRange> {
    let compare = |column: &Expr, operator: Operator, literal: &Expr| {
        let (Expr::Column(column), Expr::Literal(literal, _)) = (column, literal) else {
            return None;
        };
        let column = find(&column.name)
            .filter(|c| c.column_type.has_bounds() && data_type(c) == literal.data_type())?;
        let value = to_values(&literal.to_array().ok()?, column)
            .ok()?
            .pop()
            .filter(|value| *value != Value::Null)?;
        let (lower, upper) = match operator {
            Operator::Eq => (Some(value.clone()), Some(value)),
            Operator::Gt | Operator::GtEq => (Some(value), None),
            Operator::Lt | Operator::LtEq => (None, Some(value)),
            _ => return None,
        };
        Some(ColumnRange {
            column: column.id,
            column_type: column.column_type.clone(),
            lower,
            upper,
        })
    };
    match filter {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or, right }) => {
            either(of_filter(left, find), of_filter(right, find))
        }
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
            compare(left, *op, right).or_else(|| compare(right, op.swap()?, left))
        }
        Expr::InList(list) if !list.negated => {
            list.list.iter().map(|item| compare(&list.expr, Operator::Eq, item)).reduce(either)?
        }
        _ => None,
    }
}

/// The range that holds both of two ranges of one column.
fn either(a: Option<ColumnRange>, b: Option<ColumnRange>) -> Option<ColumnRange> {
    let (a, b) = a.zip(b).filter(|(a, b)| a.column == b.column)?;
    let outer = |a: Option<Value>, b: Option<Value>, outward: Ordering| {
        let (a, b) = a.zip(b)?;
        Some(if a.compare(&b)? == outward { a } else { b })
    };
    let (lower, upper) =
        (outer(a.lower, b.lower, Ordering::Less), outer(a.upper, b.upper, Ordering::Greater));
    Some(ColumnRange { lower, upper, ..a })
}
