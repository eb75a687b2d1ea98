//! Which types DuckDB casts unasked, and which type it finds for values of several.

use lake_spec::{Column, ColumnType as T, TimeUnit, same_name};

use super::{Literal, plain, scalar};
use crate::sql::syntax::print::type_name;
use crate::{Error, Result};

/// A type, as that of a literal or not.
#[derive(Debug, Clone)]
pub(crate) struct Operand {
    pub(crate) ty: Column,
    pub(crate) literal: Literal,
}

impl From<&Column> for Operand {
    fn from(column: &Column) -> Self {
        Self { ty: plain(column), literal: Literal::No }
    }
}

/// The width and scale of the decimal that an exact number is cast to.
pub(super) fn decimal_size(column_type: &T) -> Option<(u8, u8)> {
    Some(match column_type {
        T::Decimal { precision, scale } => (*precision, *scale),
        T::Int128 | T::UInt128 => (38, 0),
        _ => (column_type.integer_range()?.1.ilog10() as u8 + 1, 0),
    })
}

/// Among several possible targets, the cheapest wins.
pub(super) fn preference(to: &T) -> u32 {
    match to {
        T::Int64 => 101,
        T::Int32 => 102,
        T::Int128 => 103,
        T::Float64 => 104,
        T::Decimal { .. } => 105,
        T::Timestamp(TimeUnit::Nano) => 119,
        T::Timestamp(TimeUnit::Micro) => 120,
        T::Timestamp(TimeUnit::Milli) => 121,
        T::Timestamp(TimeUnit::Second) => 122,
        T::TimestampTz => 123,
        T::Varchar => 149,
        T::List | T::Struct | T::Map => 160,
        _ => 110,
    }
}

/// The cost of an implicit cast, if there is one.
pub(super) fn cost(from: &Operand, to: &Column) -> Option<u32> {
    let (source, target) = (&from.ty.column_type, &to.column_type);
    let holds = |n| target.integer_range().is_some_and(|(least, most)| (least..=most).contains(&n));
    let is_implicit = match (source, target) {
        _ if from.literal == Literal::Text => {
            return Some(if *target == T::Varchar { 1 } else { 20 });
        }
        (T::Decimal { .. }, T::Decimal { .. }) | (T::Json, T::Varchar) => return Some(0),
        _ if source == target => {
            let children = from.ty.children.iter().zip(&to.children);
            let costs =
                children.map(|(from, to)| cost(&from.into(), to)).collect::<Option<Vec<_>>>()?;
            return Some(costs.into_iter().max().unwrap_or(0).saturating_sub(1));
        }
        _ if matches!(from.literal, Literal::Integer(n) if holds(n) || target.is_float()) => {
            return Some(preference(target) - 90);
        }
        (T::Null, _) | (T::Float32, T::Float64) => true,
        (T::Decimal { .. }, _) => target.is_float(),
        _ if source.is_integer() => {
            !target.is_integer() && target.is_numeric() || super::cast::widens(source, target)
        }
        (T::Date, T::Timestamp(_) | T::TimestampTz) => true,
        (T::Timestamp(TimeUnit::Nano), T::Timestamp(to)) => *to == TimeUnit::Micro,
        (T::Timestamp(from), T::Timestamp(to)) => to.nanos() < from.nanos(),
        (T::Timestamp(TimeUnit::Micro), T::TimestampTz) => true,
        _ => false,
    };
    is_implicit.then(|| preference(target))
}

/// The one type of the values of `what`, such as the branches of a `CASE`.
pub(crate) fn common_type(
    operands: impl IntoIterator<Item = Operand>,
    what: &str,
) -> Result<Column> {
    let mut operands = operands.into_iter();
    let first = operands.next().unwrap_or_else(|| (&scalar(T::Null)).into());
    let common = operands.try_fold(first, |a, b| match unify(&a, &b, false) {
        Some(common) => Ok(Operand::from(&common)),
        None => Err(mismatch(&a.ty, &b.ty, what)),
    });
    Ok(common?.ty)
}

fn mismatch(a: &Column, b: &Column, what: &str) -> Error {
    Error::invalid(format!("{what} cannot mix {} and {}", type_name(a), type_name(b)))
        .with_hint("cast one to the type of the other")
}

/// The type of a `UNION`, which has one even where values may then fail to fit it.
pub(crate) fn forced_type(a: &Operand, b: &Operand) -> Column {
    unify(a, b, true)
        .unwrap_or_else(|| if rank(&a.ty) < rank(&b.ty) { &b.ty } else { &a.ty }.clone())
}

/// The type in which two values are compared.
pub(crate) fn comparison_type(a: &Operand, b: &Operand, is_equality: bool) -> Result<Column> {
    let common = match is_equality {
        true => forced_type(a, b),
        false => unify(a, b, false).ok_or_else(|| mismatch(&a.ty, &b.ty, "a comparison"))?,
    };
    let sizes = decimal_size(&a.ty.column_type).zip(decimal_size(&b.ty.column_type));
    let other = [a, b]
        .into_iter()
        .map(|side| &side.ty)
        .find(|ty| rank(ty) < rank(&common) && ty.column_type != T::Null);
    Ok(match (&common.column_type, sizes, other) {
        // Unlike in a UNION, no digit after the point is given up.
        (T::Decimal { .. }, Some((a, b)), _) => {
            let scale = a.1.max(b.1);
            scalar(T::Decimal { precision: ((a.0 - a.1).max(b.0 - b.1) + scale).min(38), scale })
        }
        (T::Varchar, _, Some(other)) => other.clone(),
        _ => common,
    })
}

/// Of two types that have nothing in common, the higher one is forced on both.
fn rank(column: &Column) -> u8 {
    match &column.column_type {
        T::Null => 0,
        T::Boolean => 1,
        T::Float32 | T::Float64 => 4,
        T::Decimal { .. } => 3,
        T::Time | T::TimeTz | T::TimeNs => 5,
        T::Date => 6,
        T::Timestamp(TimeUnit::Second | TimeUnit::Milli) => 7,
        T::Timestamp(_) | T::TimestampTz => 8,
        T::Interval => 9,
        T::Varchar | T::Json => 10,
        T::Blob | T::Uuid | T::Geometry | T::Unsupported(_) => 11,
        T::Struct | T::List | T::Map => 12,
        _ => 2,
    }
}

fn unify(a: &Operand, b: &Operand, force: bool) -> Option<Column> {
    let (left, right) = (&a.ty.column_type, &b.ty.column_type);
    let members = |a: &Column, b: &Column| {
        let (first, second) = (a.into(), b.into());
        let common =
            if force { forced_type(&first, &second) } else { unify(&first, &second, false)? };
        Some(common.named(if a.name.is_empty() { &b.name } else { &a.name }))
    };
    let whole = |side: &Operand| Operand::from(&side.ty);
    let common = match (left, right) {
        (T::Null, _) => return Some(b.ty.clone()),
        (_, T::Null) => return Some(a.ty.clone()),
        _ if b.literal == Literal::Text => return Some(a.ty.clone()),
        _ if a.literal == Literal::Text => return Some(b.ty.clone()),
        (T::Struct, T::Struct) if is_named(&a.ty) && is_named(&b.ty) => {
            let mut fields = a.ty.children.clone();
            for field in &b.ty.children {
                match fields.iter_mut().find(|other| same_name(&other.name, &field.name)) {
                    Some(known) => *known = members(known, field)?,
                    None => fields.push(field.clone()),
                }
            }
            return Some(Column::nested("", T::Struct, fields));
        }
        _ if left == right => {
            (a.ty.children.len() == b.ty.children.len()).then_some(())?;
            let children = a.ty.children.iter().zip(&b.ty.children).map(|(a, b)| members(a, b));
            return Some(Column::nested("", left.clone(), children.collect::<Option<_>>()?));
        }
        _ if a.literal != Literal::No && b.literal != Literal::No => {
            return unify(&whole(a), &whole(b), force);
        }
        (T::Decimal { .. }, _) | (_, T::Decimal { .. })
            if let Some((a, b)) = decimal_size(left).zip(decimal_size(right)) =>
        {
            let (whole, scale) = ((a.0 - a.1).max(b.0 - b.1), a.1.max(b.1));
            let has_integer = left.is_integer() || right.is_integer();
            let scale = if has_integer { scale } else { scale.min(38 - whole) };
            T::Decimal { precision: (whole + scale).min(38), scale }
        }
        _ => match (cost(a, &b.ty), cost(b, &a.ty)) {
            (Some(there), back) if back.is_none_or(|back| there < back) => right.clone(),
            (_, Some(_)) => left.clone(),
            _ if left.is_integer() && right.is_integer() => {
                let holds_both =
                    |to: &T| [left, right].iter().all(|from| super::cast::widens(from, to));
                [T::Int16, T::Int32, T::Int64, T::Int128]
                    .into_iter()
                    .find(holds_both)
                    .unwrap_or(T::Float64)
            }
            _ if *left == T::Boolean && right.is_integer() => right.clone(),
            _ if *right == T::Boolean && left.is_integer() => left.clone(),
            _ => return None,
        },
    };
    Some(scalar(common))
}

fn is_named(column: &Column) -> bool {
    column.children.iter().all(|field| !field.name.is_empty())
}
