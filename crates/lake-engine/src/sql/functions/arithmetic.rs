//! Arithmetic on numbers, in which an overflow is an error.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, Datum, Decimal128Array, Scalar};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::compute::kernels::numeric;
use datafusion::arrow::datatypes::Decimal128Type;
use datafusion::arrow::error::ArrowError;
use datafusion::logical_expr::ColumnarValue;
use lake_spec::{Column, ColumnType, Value};

use super::coercion::decimal_size;
use super::kernel::{Row, kernel, row_by_row};
use super::{Function, Nulls, Typed, built, exactly, rows, scalar};
use crate::{Error, Result};

const BINARY: &str = "NUMBER, NUMBER -> NUMBER";
const BITWISE: &str = "INTEGRAL, INTEGRAL -> INTEGRAL";

pub(super) const FUNCTIONS: &[Function] = &[
    built("+ add", BINARY, |args, _| binary(Op::Add, args)),
    built("- subtract", BINARY, |args, _| binary(Op::Subtract, args)),
    built("* multiply", BINARY, |args, _| binary(Op::Multiply, args)),
    built("/", "FRACTIONAL, FRACTIONAL -> FRACTIONAL", |args, _| binary(Op::Divide, args)),
    built(
        "// divide",
        "INTEGRAL, INTEGRAL -> INTEGRAL | FRACTIONAL, FRACTIONAL -> FRACTIONAL",
        |args, _| binary(Op::Quotient, args),
    ),
    built("% mod", BINARY, |args, _| binary(Op::Remainder, args)),
    rows("+ add", "NUMBER -> NUMBER", |row| Ok(row.get(0).clone())),
    rows("- subtract", "NUMBER -> NUMBER", negate),
    rows("&", BITWISE, |row| Ok(bits(row, |a, b| a & b))),
    rows("|", BITWISE, |row| Ok(bits(row, |a, b| a | b))),
    rows("xor", BITWISE, |row| Ok(bits(row, |a, b| a ^ b))),
    rows("~", "INTEGRAL -> INTEGRAL", |row| Ok(bits(row, |a, _| !a))),
    rows("<<", BITWISE, shift_left),
    rows(">>", BITWISE, |row| {
        let shift = u32::try_from(row.integer(1)).ok().filter(|shift| *shift < width(row.returns));
        Ok(match (row.get(0), shift) {
            (Value::Integer(number), Some(shift)) => Value::Integer(number >> shift),
            _ => bits(row, |number, _| shift.map_or(0, |shift| number >> shift)),
        })
    }),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Op {
    Add,
    Subtract,
    Multiply,
    Divide,
    Quotient,
    Remainder,
}

impl Op {
    pub(super) fn named(symbol: &str) -> Option<Self> {
        use Op::{Add, Divide, Multiply, Quotient, Remainder, Subtract};
        [Add, Subtract, Multiply, Divide, Quotient, Remainder]
            .into_iter()
            .find(|op| op.symbol() == symbol)
    }

    fn symbol(self) -> &'static str {
        ["+", "-", "*", "/", "//", "%"][self as usize]
    }
}

fn binary(op: Op, args: Vec<Typed>) -> Result<Typed> {
    let [mut left, mut right] = exactly(args)?;
    let mut returns = left.ty.clone();
    if let (ColumnType::Decimal { .. }, Some(a), Some(b)) =
        (left.column_type(), decimal_size(left.column_type()), decimal_size(right.column_type()))
    {
        returns = scalar(decimal_result(op, a, b)?);
        if op != Op::Multiply {
            (left, right) = (in_scale_of(left, &returns)?, in_scale_of(right, &returns)?);
        }
        // Decimals too wide for their remainder still give NULL for a zero divisor.
        if returns.column_type.is_float() {
            return Ok(wide_remainder(vec![left, right], returns));
        }
    }
    Ok(exactly_as(op, vec![left, right], returns))
}

pub(super) fn wide_remainder(args: Vec<Typed>, returns: Column) -> Typed {
    super::each_row("wide %", args, returns, Nulls::Propagate, |row| {
        let (a, b) = (row.float(0), row.float(1));
        Ok(if b == 0.0 { Value::Null } else { Value::Float(a % b) })
    })
}

/// On operands that need no more casts.
pub(super) fn exactly_as(op: Op, args: Vec<Typed>, returns: Column) -> Typed {
    let ty = returns.column_type.clone();
    let exact = row_by_row(&args, &returns, Nulls::Propagate, move |row| one(op, row));
    // Whatever Arrow refuses, such as a zero divisor, is settled row by row.
    kernel(op.symbol(), args, returns, move |args, rows| match quick(op, args, &ty) {
        Some(array) => Ok(array),
        None => exact(args, rows),
    })
}

/// A cast that only adds digits before the point would copy each value as it is.
fn in_scale_of(operand: Typed, ty: &Column) -> Result<Typed> {
    match (operand.column_type(), &ty.column_type) {
        (
            own @ ColumnType::Decimal { scale, .. },
            to @ ColumnType::Decimal { scale: wanted, .. },
        ) if scale == wanted && super::cast::widens(own, to) => Ok(operand),
        _ => operand.cast(ty),
    }
}

/// DuckDB stays within 18 digits if the operands do, and else within 38.
fn decimal_result(op: Op, a: (u8, u8), b: (u8, u8)) -> Result<ColumnType> {
    let (whole, places) = ((a.0 - a.1).max(b.0 - b.1), a.1.max(b.1));
    let is_short = a.0.max(b.0) <= 18;
    let (precision, scale) = match op {
        Op::Remainder if whole + places > 38 => return Ok(ColumnType::Float64),
        Op::Remainder => (whole + places, places),
        Op::Multiply => {
            ((a.0 + b.0).min(if is_short && a.1 + b.1 < 18 { 18 } else { 38 }), a.1 + b.1)
        }
        _ => ((whole + places + 1).min(if is_short { 18 } else { 38 }), places),
    };
    ColumnType::decimal(precision, scale).ok_or_else(|| {
        Error::invalid(format!("the product would have {scale} decimal places, and 38 is the most"))
            .with_hint("cast a factor to DOUBLE, or to fewer places")
    })
}

/// Decimals of up to 18 digits, as most are, cannot overflow 128 bits, and so need no check each.
fn of_short_decimals(op: Op, args: &[ColumnarValue], ty: &ColumnType) -> Option<ArrayRef> {
    let (ColumnType::Decimal { precision, scale }, [left, right]) = (ty, args) else { return None };
    let rows = args.iter().find_map(|arg| match arg {
        ColumnarValue::Array(array) => Some(array.len()),
        ColumnarValue::Scalar(_) => None,
    })?;
    let (left, right) = (left.to_array(rows).ok()?, right.to_array(rows).ok()?);
    let sides: [&Decimal128Array; 2] = [left.as_primitive_opt()?, right.as_primitive_opt()?];
    let (limit, mut fit) = (10_u128.pow((*precision).into()), true);
    let one = |(a, b): (&i128, &i128)| {
        let (short_a, short_b) = (i128::from(*a as i64), i128::from(*b as i64));
        let result = match op {
            Op::Add => short_a + short_b,
            Op::Subtract => short_a - short_b,
            _ => short_a * short_b,
        };
        fit &= (short_a == *a) & (short_b == *b) & (result.unsigned_abs() < limit);
        result
    };
    let results: Vec<_> = sides[0].values().iter().zip(sides[1].values()).map(one).collect();
    let nulls = NullBuffer::union(sides[0].nulls(), sides[1].nulls());
    let array = Decimal128Array::try_new(results.into(), nulls).ok().filter(|_| fit)?;
    Some(Arc::new(array.with_precision_and_scale(*precision, scale.cast_signed()).ok()?))
}

fn quick(op: Op, args: &[ColumnarValue], ty: &ColumnType) -> Option<ArrayRef> {
    if matches!(op, Op::Add | Op::Subtract | Op::Multiply)
        && let Some(array) = of_short_decimals(op, args, ty)
    {
        return Some(array);
    }
    let datum = |arg: &ColumnarValue| -> Option<Box<dyn Datum>> {
        Some(match arg {
            ColumnarValue::Array(array) => Box::new(Arc::clone(array)),
            ColumnarValue::Scalar(value) => Box::new(Scalar::new(value.to_array().ok()?)),
        })
    };
    let (left, right) = (datum(args.first()?)?, datum(args.get(1)?)?);
    let compute: fn(&dyn Datum, &dyn Datum) -> Result<ArrayRef, ArrowError> = match op {
        _ if matches!(ty, ColumnType::Int128 | ColumnType::UInt128) => return None,
        Op::Add => numeric::add,
        Op::Subtract => numeric::sub,
        Op::Multiply => numeric::mul,
        Op::Quotient if ty.is_float() => return None,
        Op::Divide | Op::Quotient => numeric::div,
        // Arrow lets the least integer modulo -1 pass.
        Op::Remainder if ty.is_integer() && numeric::div(&*left, &*right).is_err() => return None,
        Op::Remainder => numeric::rem,
    };
    let array = compute(&*left, &*right).ok()?;
    let ColumnType::Decimal { precision, scale } = ty else { return Some(array) };
    let decimals = array.as_primitive_opt::<Decimal128Type>()?.clone();
    decimals.validate_decimal_precision(*precision).ok()?;
    Some(Arc::new(decimals.with_precision_and_scale(*precision, scale.cast_signed()).ok()?))
}

fn one(op: Op, row: &Row) -> Result<Value> {
    macro_rules! checked {
        ($a:expr, $b:expr) => {
            match op {
                Op::Add => $a.checked_add($b),
                Op::Subtract => $a.checked_sub($b),
                Op::Multiply => $a.checked_mul($b),
                _ if $b == 0 => return Ok(Value::Null),
                Op::Remainder => $a.checked_rem($b),
                Op::Divide | Op::Quotient => $a.checked_div($b),
            }
        };
    }
    let result = match (row.get(0), row.get(1)) {
        // Only `//` gets here.
        (Value::Float(a), Value::Float(b)) => {
            Some(if *b == 0.0 { Value::Null } else { Value::Float(a / b) })
        }
        (Value::Unsigned(a), Value::Unsigned(b)) => checked!(a, *b).map(Value::Unsigned),
        (Value::Decimal(a), Value::Decimal(b)) => checked!(a, *b).map(Value::Decimal),
        (Value::Integer(a), Value::Integer(-1)) if op == Op::Remainder => a
            .checked_neg()
            .filter(|n| fits(&Value::Integer(*n), row.returns))
            .map(|_| Value::Integer(0)),
        _ => checked!(row.integer(0), row.integer(1)).map(Value::Integer),
    };
    let expression = || format!("{} {} {}", row.shown(0), op.symbol(), row.shown(1));
    checked(result, row.returns, expression)
}

/// `result`, if there is one and the type holds it.
pub(super) fn checked(
    result: Option<Value>,
    ty: &Column,
    expression: impl Fn() -> String,
) -> Result<Value> {
    result.filter(|value| fits(value, ty)).ok_or_else(|| {
        Error::invalid(format!(
            "overflow: {} does not fit the type {}",
            expression(),
            ty.sql_type()
        ))
        .with_hint("cast an operand to a wider type")
    })
}

fn fits(value: &Value, ty: &Column) -> bool {
    match (value, &ty.column_type) {
        (Value::Decimal(digits), ColumnType::Decimal { precision, .. }) => {
            digits.unsigned_abs() < 10_u128.pow((*precision).into())
        }
        (Value::Integer(number), ty) => {
            ty.integer_range().is_some_and(|(a, b)| (a..=b).contains(number))
        }
        _ => true,
    }
}

pub(super) fn negate(row: &Row) -> Result<Value> {
    let result = match row.get(0) {
        Value::Float(number) => Some(Value::Float(-number)),
        Value::Decimal(digits) => Some(Value::Decimal(-digits)),
        // As in DuckDB, an unsigned number wraps around.
        _ if !is_signed(row.returns) => Some(bits(row, |number, _| number.wrapping_neg())),
        _ => row.integer(0).checked_neg().map(Value::Integer),
    };
    checked(result, row.returns, || format!("-({})", row.shown(0)))
}

fn is_signed(ty: &Column) -> bool {
    ty.column_type.integer_range().is_some_and(|(least, _)| least < 0)
}

/// The number of bits in an integer type.
pub(super) fn width(ty: &Column) -> u32 {
    ty.column_type.integer_range().map_or(0, |(_, most)| most.count_ones().next_multiple_of(8))
}

pub(super) fn to_bits(value: &Value) -> u128 {
    match value {
        Value::Integer(number) => number.cast_unsigned(),
        Value::Unsigned(number) => *number,
        _ => 0,
    }
}

pub(super) fn from_bits(bits: u128, ty: &Column) -> Value {
    let unused = 128 - width(ty).max(1);
    match ty.column_type {
        ColumnType::UInt128 => Value::Unsigned(bits),
        _ if is_signed(ty) => Value::Integer(bits.cast_signed() << unused >> unused),
        _ => Value::Integer((bits << unused >> unused).cast_signed()),
    }
}

fn bits(row: &Row, combine: impl Fn(u128, u128) -> u128) -> Value {
    from_bits(combine(to_bits(row.get(0)), to_bits(row.get(1))), row.returns)
}

fn shift_left(row: &Row) -> Result<Value> {
    let (number, shift) = (to_bits(row.get(0)), row.integer(1));
    let room = width(row.returns) - u32::from(is_signed(row.returns));
    let used = i128::from(128 - number.leading_zeros());
    let is_valid =
        row.integer(0) >= 0 && shift >= 0 && (number == 0 || shift <= i128::from(room) - used);
    let result = is_valid.then(|| from_bits(number << shift.min(127), row.returns));
    checked(result, row.returns, || format!("{} << {}", row.shown(0), row.shown(1)))
}
