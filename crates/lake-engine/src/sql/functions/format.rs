//! `format` and `printf`.

use std::sync::LazyLock;

use lake_spec::{ColumnType, Value};
use regex::{Captures, Regex};

use super::kernel::Row;
use super::text::text;
use super::{Function, checked_length, rows};
use crate::{Error, Result};

const SIGNATURE: &str = "VARCHAR, ANY?... -> VARCHAR";

static FORMAT: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
    Regex::new(
        r"\{\{|\}\}|\{(?<index>[0-9]*)(?::(?:(?<fill>[^{}])?(?<align>[<>^]))?(?<flags>[-+ ]?#?0?)(?<width>[0-9]*)(?<comma>,)?(?:\.(?<places>[0-9]+))?(?<kind>[a-zA-Z])?)?\}|(?<stray>[{}])",
    )
});
static PRINTF: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
    Regex::new(
        r"%%|%(?:(?<index>[0-9]+)\$)?(?<flags>[-+ #0]*)(?<comma>,)?(?<width>[0-9]*)(?:\.(?<places>[0-9]+))?[hlL]*(?<kind>[a-zA-Z])|(?<stray>%)",
    )
});

pub(super) const FUNCTIONS: &[Function] = &[
    rows("format", SIGNATURE, |row| fill_in(row, false)),
    rows("printf", SIGNATURE, |row| fill_in(row, true)),
];

fn fill_in(row: &Row, is_printf: bool) -> Result<Value> {
    let invalid =
        || Error::invalid(format!("the format {} does not fit its arguments", row.text(0)));
    let syntax = if is_printf { &*PRINTF } else { &*FORMAT }.as_ref().map_err(|_| invalid())?;
    let (mut result, mut done, mut next) = (String::new(), 0, 1..);
    for field in syntax.captures_iter(row.text(0)) {
        let whole = field.get_match();
        result += &row.text(0)[done..whole.start()];
        done = whole.end();
        if matches!(whole.as_str(), "{{" | "}}" | "%%") {
            result += &whole.as_str()[1..];
            continue;
        }
        let given = part(&field, "index").parse::<usize>().ok();
        let index = given
            .map(|index| index.saturating_add(usize::from(!is_printf)))
            .or_else(|| next.next());
        let index = index
            .filter(|index| (1..row.values.len()).contains(index) && field.name("stray").is_none());
        result +=
            &index.and_then(|index| one(row, index, &field, is_printf)).ok_or_else(invalid)?;
    }
    text(result + &row.text(0)[done..])
}

fn part<'a>(field: &Captures<'a>, name: &str) -> &'a str {
    field.name(name).map_or("", |found| found.as_str())
}

fn one(row: &Row, index: usize, field: &Captures, is_printf: bool) -> Option<String> {
    let number =
        |name| checked_length(part(field, name).parse().ok()?).ok().filter(|n| *n < 1 << 15);
    let (flags, kind, places) = (part(field, "flags"), part(field, "kind"), number("places"));
    let value = match row.get(index) {
        decimal @ Value::Decimal(_) => {
            decimal.clone().cast(&row.types[index].column_type, &ColumnType::Float64).ok()?
        }
        Value::Boolean(truth) if !matches!(kind, "" | "s") => Value::Integer((*truth).into()),
        other => other.clone(),
    };
    let (is_negative, mut body) = match (&value, kind) {
        (Value::Integer(n), "c") => (false, char::from_u32((*n).try_into().ok()?)?.into()),
        (Value::Integer(n), _) => (*n < 0, integer(n.unsigned_abs(), kind, flags.contains('#'))?),
        (Value::Float(n), _) => (n.is_sign_negative(), float(n.abs(), kind, places)?),
        (_, "" | "s") => {
            (false, row.shown(index).chars().take(places.unwrap_or(usize::MAX)).collect())
        }
        _ => return None,
    };
    let is_number = matches!(value, Value::Integer(_) | Value::Float(_));
    if let (Value::Integer(_), Some(places)) = (&value, places) {
        body = is_printf.then(|| format!("{body:0>places$}"))?;
    }
    if is_number && field.name("comma").is_some() {
        let whole = body.find(|c: char| !c.is_ascii_digit()).unwrap_or(body.len());
        (1..whole).rev().skip(2).step_by(3).for_each(|at| body.insert(at, ','));
    }
    let sign = ["+", " "].into_iter().find(|sign| is_number && flags.contains(sign));
    let sign = if is_negative { "-" } else { sign.unwrap_or_default() };
    let missing = number("width").unwrap_or(0).saturating_sub(sign.len() + body.chars().count());
    let fill = |count| {
        Some(part(field, "fill")).filter(|fill| !fill.is_empty()).unwrap_or(" ").repeat(count)
    };
    let before = match part(field, "align") {
        _ if is_printf && flags.contains('-') => 0,
        "" if is_number && flags.contains('0') => {
            return Some(format!("{sign}{}{body}", "0".repeat(missing)));
        }
        "" if !is_number && !is_printf => 0,
        "<" => 0,
        "^" => missing / 2,
        _ => missing,
    };
    Some(format!("{}{sign}{body}{}", fill(before), fill(missing - before)))
}

fn integer(number: u128, kind: &str, has_prefix: bool) -> Option<String> {
    let (prefix, digits) = match kind {
        "" | "d" | "i" | "u" => ("", number.to_string()),
        "x" => ("0x", format!("{number:x}")),
        "X" => ("0X", format!("{number:X}")),
        "o" => ("0", format!("{number:o}")),
        "b" => ("0b", format!("{number:b}")),
        _ => return None,
    };
    Some(format!("{}{digits}", if has_prefix { prefix } else { "" }))
}

fn float(number: f64, kind: &str, places: Option<usize>) -> Option<String> {
    let exponential = |places: usize| {
        let text = format!("{number:.places$e}");
        let (digits, exponent) = text.split_once('e')?;
        Some((digits.to_owned(), exponent.parse::<i64>().ok()?))
    };
    let trim = |digits: &str| match digits.contains('.') {
        true => digits.trim_end_matches('0').trim_end_matches('.').to_owned(),
        false => digits.to_owned(),
    };
    let count = places.unwrap_or(6);
    let text = match kind.to_ascii_lowercase().as_str() {
        "" | "f" | "e" | "g" if !number.is_finite() || (kind.is_empty() && places.is_none()) => {
            Value::Float(number).to_scalar_text(&ColumnType::Float64)?
        }
        "f" => format!("{number:.count$}"),
        "e" => exponential(count).map(|(digits, exponent)| format!("{digits}e{exponent:+03}"))?,
        "g" | "" => match exponential(count.max(1) - 1)? {
            (_, exponent) if (-4..count.max(1) as i64).contains(&exponent) => {
                trim(&format!("{number:.*}", (count.max(1) as i64 - 1 - exponent) as usize))
            }
            (digits, exponent) => format!("{}e{exponent:+03}", trim(&digits)),
        },
        _ => return None,
    };
    Some(if kind.chars().any(char::is_uppercase) { text.to_ascii_uppercase() } else { text })
}
