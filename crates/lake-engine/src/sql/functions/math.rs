//! Functions of numbers.

use datafusion::logical_expr::Volatility;
use lake_spec::{Column, ColumnType, Value};
use uuid::Uuid;

use super::arithmetic::{checked, negate, to_bits, width};
use super::kernel::{Row, row_by_row, with_volatility};
use super::{Function, Nulls, Typed, built, each_row, native, out_of_range, rows, scalar};
use crate::{Error, Result};

const UNARY: &str = "DOUBLE -> DOUBLE";
const BINARY: &str = "DOUBLE, DOUBLE -> DOUBLE";
const WHOLE: &str = "FRACTIONAL -> FRACTIONAL | DECIMAL -> DECIMAL";
const PAIR: &str = "BIGINT, BIGINT -> BIGINT | HUGEINT, HUGEINT -> HUGEINT";

pub(super) const FUNCTIONS: &[Function] = &[
    rows("abs @", "NUMBER -> NUMBER", |row| match row.get(0) {
        Value::Float(number) => float(number.abs()),
        _ if row.integer(0) < 0 => negate(row),
        other => Ok(other.clone()),
    }),
    rows("sign", "INTEGRAL -> TINYINT | FRACTIONAL -> TINYINT", |row| {
        let of_float = i128::from(row.float(0) > 0.0) - i128::from(row.float(0) < 0.0);
        Ok(Value::Integer(of_float + row.integer(0).signum()))
    }),
    built(
        "round",
        "SIGNED, INTEGER? -> SIGNED | FRACTIONAL, INTEGER? -> FRACTIONAL | DECIMAL, INTEGER? -> DECIMAL",
        |args, _| rounded(Rounding::Nearest, args),
    ),
    built("trunc", "NUMBER, INTEGER? -> NUMBER", |args, _| rounded(Rounding::ToZero, args)),
    built("floor", WHOLE, |args, _| rounded(Rounding::Down, args)),
    built("ceil ceiling", WHOLE, |args, _| rounded(Rounding::Up, args)),
    rows("even", UNARY, |row| {
        float(((row.float(0).abs() / 2.0).ceil() * 2.0).copysign(row.float(0)))
    }),
    rows("pow power ** ^", BINARY, |row| float(row.float(0).powf(row.float(1)))),
    rows("sqrt", UNARY, |row| match row.float(0) {
        number if number < 0.0 => Err(Error::invalid("a negative number has no square root")),
        number => float(number.sqrt()),
    }),
    native("cbrt", UNARY, "cbrt"),
    native("exp", UNARY, "exp"),
    rows("ln", UNARY, |row| float(positive(row.float(0))?.ln())),
    rows("log2", UNARY, |row| float(positive(row.float(0))?.log2())),
    rows("log log10", UNARY, |row| float(positive(row.float(0))?.log10())),
    rows("log", BINARY, |row| match positive(row.float(0))?.log10() {
        0.0 => Err(Error::invalid("there is no logarithm to the base 1")),
        base => float(positive(row.float(1))?.log10() / base),
    }),
    native("pi", "-> DOUBLE", "pi"),
    rows("degrees", UNARY, |row| float(row.float(0) * (180.0 / std::f64::consts::PI))),
    native("radians", UNARY, "radians"),
    rows("sin", UNARY, |row| float(within(row, f64::MAX)?.sin())),
    rows("cos", UNARY, |row| float(within(row, f64::MAX)?.cos())),
    rows("tan", UNARY, |row| float(within(row, f64::MAX)?.tan())),
    rows("cot", UNARY, |row| match within(row, f64::MAX)? {
        0.0 => Err(out_of_range("0")),
        angle => float(1.0 / angle.tan()),
    }),
    rows("asin", UNARY, |row| float(within(row, 1.0)?.asin())),
    rows("acos", UNARY, |row| float(within(row, 1.0)?.acos())),
    native("atan", UNARY, "atan"),
    native("atan2", BINARY, "atan2"),
    native("sinh", UNARY, "sinh"),
    native("cosh", UNARY, "cosh"),
    native("tanh", UNARY, "tanh"),
    native("isnan", "FRACTIONAL -> BOOLEAN", "isnan"),
    rows("isinf", "FRACTIONAL -> BOOLEAN", |row| Ok(Value::Boolean(row.float(0).is_infinite()))),
    rows("isfinite", "FRACTIONAL -> BOOLEAN", |row| Ok(Value::Boolean(row.float(0).is_finite()))),
    rows("signbit", "FRACTIONAL -> BOOLEAN", |row| {
        Ok(Value::Boolean(row.float(0).is_sign_negative()))
    }),
    rows("factorial", "INTEGER -> HUGEINT", |row| {
        let product = (2..=row.integer(0)).try_fold(1, i128::checked_mul);
        checked(product.map(Value::Integer), row.returns, || format!("{}!", row.shown(0)))
    }),
    rows("gcd greatest_common_divisor", PAIR, |row| {
        checked(gcd(row).try_into().ok().map(Value::Integer), row.returns, || "the divisor".into())
    }),
    rows("lcm least_common_multiple", PAIR, |row| {
        let (a, b) = (row.integer(0).unsigned_abs(), row.integer(1).unsigned_abs());
        let multiple = (a / gcd(row).max(1)).checked_mul(b).and_then(|n| n.try_into().ok());
        checked(multiple.map(Value::Integer), row.returns, || "the multiple".into())
    }),
    rows("bit_count", "SIGNED -> TINYINT", |row| {
        Ok(Value::Integer(
            (to_bits(row.get(0)) << (128 - width(&row.types[0]))).count_ones().into(),
        ))
    }),
    native("random", "-> DOUBLE", "random"),
    built("uuid gen_random_uuid uuidv4", "-> UUID", |_, ty| Ok(uuid("uuidv4", Uuid::new_v4, ty))),
    built("uuidv7", "-> UUID", |_, ty| Ok(uuid("uuidv7", Uuid::now_v7, ty))),
];

fn float(number: f64) -> Result<Value> {
    Ok(Value::Float(number))
}

fn positive(number: f64) -> Result<f64> {
    if number <= 0.0 {
        Err(Error::invalid(format!("{number} has no logarithm")))
    } else {
        Ok(number)
    }
}

fn within(row: &Row, limit: f64) -> Result<f64> {
    if row.float(0).abs() > limit { Err(out_of_range(row.shown(0))) } else { Ok(row.float(0)) }
}

fn gcd(row: &Row) -> u128 {
    let (mut a, mut b) = (row.integer(0).unsigned_abs(), row.integer(1).unsigned_abs());
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}

fn uuid(name: &str, make: fn() -> Uuid, ty: Column) -> Typed {
    let run = row_by_row(&[], &ty, Nulls::Pass, move |_| Ok(Value::Uuid(make().as_u128())));
    with_volatility(name.into(), Volatility::Volatile, Vec::new(), ty, Box::new(run))
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Rounding {
    /// Halves go away from zero.
    Nearest,
    ToZero,
    Down,
    Up,
}

impl Rounding {
    pub(super) fn named(name: &str) -> Option<Self> {
        let all = [Self::Nearest, Self::ToZero, Self::Down, Self::Up];
        all.into_iter().find(|own| format!("{own:?}") == name)
    }

    fn float(self, number: f64, places: i128) -> f64 {
        let whole = [f64::round, f64::trunc, f64::floor, f64::ceil][self as usize];
        let factor = 10_f64.powf(places.abs() as f64);
        let result = if places < 0 {
            whole(number / factor) * factor
        } else {
            whole(number * factor) / factor
        };
        match self {
            _ if result.is_finite() || places == 0 => result,
            Self::Nearest if places < 0 => 0.0,
            _ => number,
        }
    }

    /// `number` without its last `digits` digits.
    fn cut(self, number: i128, digits: i128) -> i128 {
        let Some(factor) = u32::try_from(digits).ok().and_then(|n| 10_i128.checked_pow(n)) else {
            return 0;
        };
        let (quotient, rest) = (number / factor, number % factor);
        let goes_outward = match self {
            Self::Nearest => rest.abs() >= factor - rest.abs(),
            Self::ToZero => false,
            Self::Down => rest < 0,
            Self::Up => rest > 0,
        };
        quotient + if goes_outward { rest.signum() } else { 0 }
    }
}

pub(super) fn rounded(rounding: Rounding, args: Vec<Typed>) -> Result<Typed> {
    let (mut returns, mut scale) = (args[0].ty.clone(), 0);
    if let ColumnType::Decimal { precision, scale: own } = returns.column_type {
        let places = args
            .get(1)
            .map(|places| places.clone().constant_integer("for a decimal, the number of places"));
        let places = places.transpose()?.flatten().unwrap_or(0);
        returns =
            scalar(ColumnType::Decimal { precision, scale: places.clamp(0, own.into()) as u8 });
        scale = i128::from(own);
    }
    Ok(each_row(format!("{rounding:?}"), args, returns, Nulls::Propagate, move |row| {
        let places = row.integer(1);
        let exact = |number| {
            let zeros = u32::try_from(-places.min(0)).ok().and_then(|n| 10_i128.checked_pow(n));
            rounding.cut(number, scale - places).checked_mul(zeros.unwrap_or(0))
        };
        let result = match row.get(0) {
            Value::Float(number) => Some(Value::Float(rounding.float(*number, places))),
            other if places >= scale => Some(other.clone()),
            Value::Decimal(digits) => exact(*digits).map(Value::Decimal),
            Value::Unsigned(number) => {
                let factor = u32::try_from(-places).ok().and_then(|n| 10_u128.checked_pow(n));
                Some(Value::Unsigned(factor.map_or(0, |factor| number - number % factor)))
            }
            _ => exact(row.integer(0)).map(Value::Integer),
        };
        checked(result, row.returns, || format!("{} rounded", row.shown(0)))
    }))
}
