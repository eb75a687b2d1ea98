//! From a value's text to the value, once its column's type is known.

use std::borrow::Cow;
use std::sync::Arc;

use lake_spec::{Column, ColumnType, Error, Result, Value};

use super::dates::{self, Order, iso_type};
use super::numbers::{self, Mark};
use super::{is_missing, plain};
use crate::names::quoted;

/// How to read the values of one column.
#[derive(Debug, Clone, Default)]
pub(crate) struct Reading {
    pub(super) mark: Mark,
    pub(super) order: Order,
    pub(super) date_format: Option<Arc<str>>,
    pub(super) takes_plus: bool,
    /// The user has named the type, and so means `007` as 7.
    pub(super) is_forced: bool,
}

impl Reading {
    pub(crate) fn forced() -> Self {
        Self { is_forced: true, ..Self::default() }
    }

    fn parse_plain(&self, text: &str, of: &ColumnType) -> Option<Value> {
        match of {
            ColumnType::Int64 if plain::decimals(text)? == 0 => {
                text.parse::<i64>().ok().map(|number| Value::Integer(number.into()))
            }
            ColumnType::Float64 if plain::decimals(text)? == 0 || self.mark == Mark::Point => {
                text.parse().ok().map(Value::Float)
            }
            ColumnType::Date if self.date_format.is_none() => plain::date(text).map(Value::Date),
            _ => None,
        }
    }

    /// With `is_plain`, the text is not respelled.
    pub(crate) fn parse(&self, text: &str, is_plain: bool, column: &Column) -> Result<Value> {
        let of = &column.column_type;
        if matches!(of, ColumnType::Varchar | ColumnType::Blob) {
            return Value::parse(text, column);
        }
        if let Some(value) = self.parse_plain(text, of) {
            return Ok(value);
        }
        if is_missing(text) {
            return Ok(Value::Null);
        }
        let text = text.trim();
        let spelled = match of {
            _ if of.is_numeric() => {
                match numbers::read(text, if is_plain { Mark::Point } else { self.mark }) {
                    Some(number) if self.is_forced => without_zeros(&number.plain).into(),
                    Some(number) if self.takes_plus || !number.has_plus => number.plain,
                    // With a comma for the mark, a point is not one too.
                    None if !is_plain && self.mark == Mark::Comma && text.contains('.') => {
                        return Err(Error::invalid(format!(
                            "{} is no number with a decimal comma",
                            quoted(text)
                        )));
                    }
                    _ => text.into(),
                }
            }
            ColumnType::Date | ColumnType::Timestamp(_) | ColumnType::TimestampTz
                if !is_plain && (self.date_format.is_some() || iso_type(text).is_none()) =>
            {
                dates::to_iso(text, self.order, self.date_format.as_deref())
                    .filter(|iso| iso_type(iso).is_some())
                    .map_or(text.into(), Cow::Owned)
            }
            _ => text.into(),
        };
        Value::parse_exactly(&spelled, column)
    }
}

fn without_zeros(plain: &str) -> String {
    let unsigned = plain.trim_start_matches('-');
    let zeros = unsigned
        .as_bytes()
        .windows(2)
        .take_while(|pair| pair[0] == b'0' && pair[1].is_ascii_digit())
        .count();
    [&plain[..plain.len() - unsigned.len()], &unsigned[zeros..]].concat()
}
