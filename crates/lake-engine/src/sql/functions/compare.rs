//! Comparisons, which stay DataFusion's own wherever they can, so that files are still pruned.

use std::cmp::Ordering;
use std::sync::Arc;

use datafusion::arrow::array::{Array, BooleanArray, Float64Array, make_comparator};
use datafusion::arrow::compute::SortOptions;
use datafusion::arrow::compute::kernels::cmp::distinct;
use datafusion::arrow::compute::kernels::numeric::add;
use datafusion::logical_expr::{Expr, Operator, binary_expr};
use lake_spec::{Column, ColumnType, Interval, Value};

use super::calendar::length;
use super::cast::widens;
use super::kernel::{kernel, opaque};
use super::{Nulls, Operand, Typed, all_of, any_of, comparison_type, each_row, pack, scalar};
use crate::{Error, Result};

/// DuckDB's order of any two values of one type. NULL comes last, within a list or struct too.
pub(super) fn order(a: &Value, b: &Value) -> Ordering {
    match (a, b) {
        (Value::Null, _) | (_, Value::Null) => (*a == Value::Null).cmp(&(*b == Value::Null)),
        (Value::Interval(a), Value::Interval(b)) => length(*a).cmp(&length(*b)),
        (Value::Blob(a), Value::Blob(b)) => a.cmp(b),
        (Value::List(a), Value::List(b)) | (Value::Struct(a), Value::Struct(b)) => a
            .iter()
            .zip(b)
            .map(|(a, b)| order(a, b))
            .find(|order| order.is_ne())
            .unwrap_or(a.len().cmp(&b.len())),
        (Value::Map(a), Value::Map(b)) => {
            let mut orders =
                a.iter().zip(b).map(|(a, b)| order(&a.0, &b.0).then_with(|| order(&a.1, &b.1)));
            orders.find(|order| order.is_ne()).unwrap_or(a.len().cmp(&b.len()))
        }
        _ => a.compare(b).unwrap_or(Ordering::Equal),
    }
}

/// The same with a direction, and a side for NULL.
pub(super) fn order_by(a: &Value, b: &Value, descending: bool, nulls_first: bool) -> Ordering {
    let has_null = *a == Value::Null || *b == Value::Null;
    if (has_null && nulls_first) || (!has_null && descending) { order(b, a) } else { order(a, b) }
}

fn normalized(value: &Value) -> Value {
    const DAY: i128 = 86_400_000_000;
    match value {
        Value::Interval(interval) => {
            let (days, micros) =
                (length(*interval).div_euclid(DAY), length(*interval).rem_euclid(DAY));
            let months = days.div_euclid(30).clamp(i32::MIN.into(), i32::MAX.into());
            let days = (days - months * 30).clamp(i32::MIN.into(), i32::MAX.into());
            Value::Interval(Interval {
                months: months as i32,
                days: days as i32,
                micros: micros as i64,
            })
        }
        Value::Float(number) => Value::Float(number + 0.0),
        Value::List(items) => Value::List(items.iter().map(normalized).collect()),
        Value::Struct(items) => Value::Struct(items.iter().map(normalized).collect()),
        other => other.clone(),
    }
}

impl Typed {
    /// Whether Arrow would tell apart values that are equal, such as 1 day and 24 hours.
    pub(crate) fn needs_key(&self) -> bool {
        let is_nested = self.column_type().is_nested();
        let is_tricky = |part: &&Column| {
            part.column_type == ColumnType::Interval || (is_nested && part.column_type.is_float())
        };
        self.ty.walk().iter().any(is_tricky)
    }

    /// What to sort or partition by, where DataFusion tells -0.0 from 0.0 too.
    pub(crate) fn sort_key(self) -> Self {
        if self.column_type().is_float() { self.normalized() } else { self.key() }
    }

    /// What to compare for NULL to equal NULL. DataFusion's own way to ask that of a join spreads to
    /// the keys of the joins beside it.
    pub(crate) fn null_safe(self) -> Result<Expr> {
        Ok(pack(vec![("value".into(), self.sort_key())])?.expr)
    }

    /// What to compare or group by.
    pub(crate) fn key(self) -> Self {
        if self.needs_key() { self.normalized() } else { self }
    }

    /// One form for all values that are equal.
    pub(super) fn normalized(self) -> Self {
        let ty = self.ty.clone();
        if ty.column_type == ColumnType::Float64 {
            return kernel("key", vec![self], ty, |args, rows| {
                Ok(add(&args[0].to_array(rows)?, &Float64Array::new_scalar(0.0))?)
            });
        }
        each_row("key", vec![self], ty, Nulls::Propagate, |row| Ok(normalized(row.get(0))))
    }
}

/// Where two arrays of one type are not the very same. Unlike `=`, it tells `-0.0` from `0.0`.
pub(crate) fn differences(a: &dyn Array, b: &dyn Array) -> Result<BooleanArray> {
    if !a.data_type().is_nested() {
        return Ok(distinct(&a, &b)?);
    }
    let compare = make_comparator(a, b, SortOptions::default())?;
    Ok((0..a.len()).map(|row| Some(compare(row, row).is_ne())).collect())
}

/// Whether the two of some pair, which have one type, are not the very same.
pub(crate) fn any_differ(pairs: impl IntoIterator<Item = (Typed, Typed)>) -> Result<Typed> {
    any_of(pairs.into_iter().map(|(a, b)| {
        Ok(kernel("differs", vec![a, b], scalar(ColumnType::Boolean), |args, rows| {
            Ok(Arc::new(differences(&args[0].to_array(rows)?, &args[1].to_array(rows)?)?))
        }))
    }))
}

pub(crate) fn compare(operator: &str, left: Typed, right: Typed) -> Result<Typed> {
    let (operator, holds): (_, fn(Ordering) -> bool) = match operator {
        "=" => (Operator::Eq, Ordering::is_eq),
        "!=" => (Operator::NotEq, Ordering::is_ne),
        "<" => (Operator::Lt, Ordering::is_lt),
        "<=" => (Operator::LtEq, Ordering::is_le),
        ">" => (Operator::Gt, Ordering::is_gt),
        ">=" => (Operator::GtEq, Ordering::is_ge),
        "IS DISTINCT FROM" => (Operator::IsDistinctFrom, Ordering::is_ne),
        "IS NOT DISTINCT FROM" => (Operator::IsNotDistinctFrom, Ordering::is_eq),
        _ => return Err(Error::invalid(format!("{operator} is no comparison"))),
    };
    let is_equality = holds(Ordering::Less) == holds(Ordering::Greater);
    let ty = comparison_type(&left.operand(), &right.operand(), is_equality)?;
    let sees_nulls = matches!(operator, Operator::IsDistinctFrom | Operator::IsNotDistinctFrom);
    if ty.column_type.is_nested() {
        let nulls = if sees_nulls { Nulls::Pass } else { Nulls::Propagate };
        let (args, returns) =
            (vec![left.cast(&ty)?, right.cast(&ty)?], scalar(ColumnType::Boolean));
        return Ok(each_row(format!("nested {operator}"), args, returns, nulls, move |row| {
            Ok(Value::Boolean(holds(order(row.get(0), row.get(1)))))
        }));
    }
    if sees_nulls && !left.is_constant() && !right.is_constant() {
        let (left, right) = (left.cast(&ty)?.null_safe()?, right.cast(&ty)?.null_safe()?);
        return Ok(Typed::boolean(if holds(Ordering::Equal) {
            left.eq(right)
        } else {
            left.not_eq(right)
        }));
    }
    let is_swapped = left.is_constant() && !right.is_constant();
    let (subject, other) = if is_swapped { (right, left) } else { (left, right) };
    let (subject, mut others) = in_one_type(subject, vec![other], &ty)?;
    let operator = if is_swapped { operator.swap().unwrap_or(operator) } else { operator };
    Ok(Typed::boolean(binary_expr(subject, operator, others.remove(0))))
}

/// Leaves `subject` uncast if its own type holds all the `others`: statistics are in that type.
fn in_one_type(subject: Typed, others: Vec<Typed>, ty: &Column) -> Result<(Expr, Vec<Expr>)> {
    let ty = if ty.column_type == ColumnType::Null { &scalar(ColumnType::Int32) } else { ty };
    let others = others.into_iter().map(|other| other.cast(ty)).collect::<Result<Vec<_>>>()?;
    let (own, common) = (subject.column_type(), &ty.column_type);
    let narrowed = |other: &Typed| {
        let value = other.is_constant().then(|| other.evaluate().ok())??;
        let narrow = value.clone().cast(common, own).ok()?;
        (narrow.clone().cast(own, common).ok()? == value).then_some(())?;
        Some(Typed::value(&narrow, &subject.ty).ok()?.expr)
    };
    if own != common
        && widens(own, common)
        && let Some(others) = others.iter().map(narrowed).collect()
    {
        return Ok((subject.expr, others));
    }
    Ok((subject.cast(ty)?.key().expr, others.into_iter().map(|other| other.key().expr).collect()))
}

fn type_of_all(subject: &Typed, others: &[Typed], is_equality: bool) -> Result<Column> {
    let widen = |common: Operand, other: &Typed| {
        comparison_type(&common, &other.operand(), is_equality).map(|ty| Operand::from(&ty))
    };
    Ok(others.iter().try_fold(subject.operand(), widen)?.ty)
}

pub(crate) fn between(subject: Typed, bounds: Vec<Typed>) -> Result<Typed> {
    let ty = type_of_all(&subject, &bounds, false)?;
    // Two comparisons would draw a random value twice.
    if subject.expr.is_volatile() {
        let args =
            [subject].into_iter().chain(bounds).map(|arg| arg.cast(&ty)).collect::<Result<_>>()?;
        return Ok(between_in_one_step(args));
    }
    // Cast only if need be, so that `compare` can still leave the column alone.
    let is_wider = widens(subject.column_type(), &ty.column_type);
    let subject =
        if is_wider { Typed::new(subject.expr, subject.ty) } else { subject.cast(&ty)? };
    let tests = [">=", "<="].into_iter().zip(bounds);
    all_of(tests.map(|(operator, bound)| compare(operator, subject.clone(), bound.cast(&ty)?)))
}

pub(super) fn between_in_one_step(args: Vec<Typed>) -> Typed {
    each_row("between", args, scalar(ColumnType::Boolean), Nulls::Propagate, |row| {
        let is_above = order(row.get(1), row.get(0)).is_le();
        Ok(Value::Boolean(is_above && order(row.get(0), row.get(2)).is_le()))
    })
}

pub(crate) fn is_in(subject: Typed, list: Vec<Typed>) -> Result<Typed> {
    let ty = type_of_all(&subject, &list, true)?;
    if ty.column_type.is_nested() {
        let subject = subject.cast(&ty)?;
        return any_of(list.into_iter().map(|item| compare("=", subject.clone(), item.cast(&ty)?)));
    }
    let (subject, list) = match ty.column_type.is_float() {
        true => with_zeros_alike(subject, list, &ty)?,
        false => (subject, list),
    };
    // DataFusion takes an item for a constant if it gives one value for no rows, as a CASE can.
    let list = list.into_iter().map(|item| {
        match item.is_constant() || matches!(item.expr, Expr::Column(_)) {
            true => item,
            false => Typed::new(opaque(item.clone()), item.ty),
        }
    });
    let (subject, list) = in_one_type(subject, list.collect(), &ty)?;
    Ok(Typed::boolean(subject.in_list(list, false)))
}

/// DataFusion looks floats up by their bits, and 0 has two forms.
fn with_zeros_alike(
    subject: Typed,
    mut list: Vec<Typed>,
    ty: &Column,
) -> Result<(Typed, Vec<Typed>)> {
    if !list.iter().all(Typed::is_constant) {
        let key = |item: Typed| Ok(item.cast(ty)?.normalized());
        return Ok((key(subject)?, list.into_iter().map(key).collect::<Result<_>>()?));
    }
    // The optimiser's rule for this comes too late for a subject that is a constant.
    let is_zero = |item: &Typed| {
        let value = item.clone().cast(ty).and_then(|item| item.evaluate());
        value.is_ok_and(|value| value == Value::Float(0.0))
    };
    if list.iter().any(is_zero) {
        list.extend([
            Typed::value(&Value::Float(0.0), ty)?,
            Typed::value(&Value::Float(-0.0), ty)?,
        ]);
    }
    Ok((subject, list))
}
