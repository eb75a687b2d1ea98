//! Numbers as text.

use std::fmt::{Debug, Display, LowerExp};
use std::str::FromStr;

use crate::{ColumnType, Value};

pub(crate) fn parse(text: &str, column_type: &ColumnType) -> Option<Value> {
    match column_type {
        ColumnType::Float32 => finite_as_typed(text, text.parse::<f32>().ok()?.into()),
        ColumnType::Float64 => finite_as_typed(text, text.parse().ok()?),
        ColumnType::UInt128 => {
            let (negative, magnitude) = parse_scaled(text, 0)?;
            (!negative || magnitude == 0).then_some(Value::Unsigned(magnitude))
        }
        ColumnType::Decimal { precision, scale } => {
            let (negative, magnitude) = parse_scaled(text, *scale)?;
            let fits = magnitude < 10_u128.checked_pow((*precision).into())?;
            fits.then_some(Value::Decimal(signed(negative, magnitude)?))
        }
        _ => {
            let (least, greatest) = column_type.integer_range()?;
            let value = text.parse().ok().or_else(|| {
                let (negative, magnitude) = parse_scaled(text, 0)?;
                signed(negative, magnitude)
            })?;
            (least..=greatest).contains(&value).then_some(Value::Integer(value))
        }
    }
}

/// The spellings that only a cast takes: `1_000`, `0x1F`, `0b101`, and `1e400` for infinity.
pub(crate) fn parse_as_code(text: &str, column_type: &ColumnType) -> Option<Value> {
    let bytes = text.as_bytes();
    let is_digit =
        |at: Option<usize>| at.and_then(|at| bytes.get(at)).is_some_and(u8::is_ascii_hexdigit);
    let separates = |(at, _): (usize, _)| is_digit(at.checked_sub(1)) && is_digit(Some(at + 1));
    let text = text.match_indices('_').all(separates).then(|| text.replace('_', ""))?;
    let radix = [("0x", 16), ("0X", 16), ("0b", 2), ("0B", 2)]
        .into_iter()
        .find(|(prefix, _)| text.starts_with(prefix));
    match (radix, column_type) {
        (_, ColumnType::Float32) => Some(Value::Float(text.parse::<f32>().ok()?.into())),
        (_, ColumnType::Float64) => text.parse().ok().map(Value::Float),
        (Some((_, radix)), _) if column_type.is_integer() && !text.contains('+') => {
            parse(&u64::from_str_radix(&text[2..], radix).ok()?.to_string(), column_type)
        }
        _ => parse(&text, column_type),
    }
}

pub(crate) fn power_of_ten(exponent: u8) -> f64 {
    10_u128.pow(exponent.min(38).into()) as f64
}

/// In DuckDB's steps, which can be a last digit away from the nearest float.
pub(crate) fn decimal_to_float(digits: i128, scale: u8, to: &ColumnType) -> f64 {
    let (is_single, unit) = (*to == ColumnType::Float32, 10_i128.pow(scale.min(38).into()));
    let is_exact = scale == 0 || digits.unsigned_abs() <= 1 << if is_single { 24 } else { 53 };
    let (whole, rest) = if is_exact { (0, digits) } else { (digits / unit, digits % unit) };
    match is_single {
        true => (whole as f32 + rest as f32 / unit as f32).into(),
        false => whole as f64 + rest as f64 / unit as f64,
    }
}

/// Digits that overflow to infinity are out of range, where the word `inf` is not.
fn finite_as_typed(text: &str, value: f64) -> Option<Value> {
    let overflowed = value.is_infinite() && text.bytes().any(|byte| byte.is_ascii_digit());
    // Arrow sorts a NaN with its sign bit set below every number.
    (!overflowed).then_some(Value::Float(if value.is_nan() { f64::NAN } else { value }))
}

fn signed(negative: bool, magnitude: u128) -> Option<i128> {
    if negative { 0_i128.checked_sub_unsigned(magnitude) } else { magnitude.try_into().ok() }
}

/// The sign and magnitude of a number times `10^scale`, with halves rounded away from zero.
pub(crate) fn parse_scaled(text: &str, scale: u8) -> Option<(bool, u128)> {
    let negative = text.starts_with('-');
    let text = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (mantissa, exponent) = match text.split_once(['e', 'E']) {
        Some((mantissa, exponent)) => (mantissa, exponent.parse::<i16>().ok()?),
        None => (text, 0),
    };
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = || whole.bytes().chain(fraction.bytes());
    if digits().next().is_none() || !digits().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let kept = i64::try_from(whole.len()).ok()? + i64::from(exponent) + i64::from(scale);
    let Ok(kept) = usize::try_from(kept) else { return Some((negative, 0)) };
    let mut padded = digits().chain(std::iter::repeat(b'0'));
    let mut magnitude = 0_u128;
    for digit in padded.by_ref().take(kept) {
        magnitude = magnitude.checked_mul(10)?.checked_add((digit - b'0').into())?;
    }
    Some((negative, magnitude.checked_add((padded.next() >= Some(b'5')).into())?))
}

/// Whether a number has no digit but 0 past `scale` places.
pub(crate) fn is_exact(text: &str, scale: u8) -> bool {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let fraction = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    let digits = || mantissa.bytes().rev().filter(u8::is_ascii_digit);
    let zeros = digits().take_while(|digit| *digit == b'0').count();
    let places = fraction as i64 - zeros as i64 - exponent.parse().unwrap_or(0);
    places <= scale.into() || zeros == digits().count()
}

pub(crate) fn format_decimal(value: i128, column_type: &ColumnType) -> String {
    // A type with no digit before the point shows none: `.5`.
    let (scale, least) = match column_type {
        ColumnType::Decimal { precision, scale } if *scale > 0 => {
            (usize::from(*scale), usize::from(precision > scale))
        }
        _ => return value.to_string(),
    };
    let digits = format!("{:0width$}", value.unsigned_abs(), width = scale + least);
    let (whole, fraction) = digits.split_at(digits.len() - scale);
    format!("{}{whole}.{fraction}", if value < 0 { "-" } else { "" })
}

/// The shortest digits that read back as the same float.
pub(crate) fn format_float(value: f64, column_type: &ColumnType) -> String {
    if value.is_nan() {
        return "nan".into();
    }
    // `Debug` switches to an exponent where DuckDB does, but spells it `1e16`, not `1e+16`.
    let text = match column_type {
        ColumnType::Float32 => shortest(value as f32),
        _ => shortest(value),
    };
    match text.split_once('e') {
        Some((digits, exponent)) => match exponent.strip_prefix('-') {
            Some(exponent) => format!("{digits}e-{exponent:0>2}"),
            None => format!("{digits}e+{exponent:0>2}"),
        },
        None => text,
    }
}

/// The fewest digits that read back. Of two that are equally near, DuckDB takes the even one and
/// `Debug` the greater.
fn shortest<F: Debug + Display + LowerExp + FromStr + PartialEq>(value: F) -> String {
    let text = format!("{value:?}");
    let digits = text.split('e').next().unwrap_or_default();
    if !digits.ends_with(['1', '3', '5', '7', '9']) {
        return text;
    }
    let places = digits.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    let even = match text.contains('e') {
        true => format!("{value:.places$e}"),
        false => format!("{value:.places$}"),
    };
    if even.parse().is_ok_and(|read: F| read == value) { even } else { text }
}
