//! From a value's text to the value, once its column's type is known.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{ArrayRef, ArrowPrimitiveType, PrimitiveBuilder, StringViewArray};
use arrow::datatypes::{Date32Type, Float64Type, Int64Type};
use lake_spec::arrow::to_array;
use lake_spec::{Column, ColumnType, Error, Result, Value};

use super::dates::{self, Order, iso_type};
use super::numbers::{self, Mark};
use super::{Origin, is_missing, plain};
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

    fn plain_float(&self, text: &str) -> Option<f64> {
        let (digits, decimals) = plain::number(text)?;
        (decimals == 0 || self.mark == Mark::Point).then(|| plain::double(text, digits, decimals))
    }

    fn plain_date(&self, text: &str) -> Option<i32> {
        plain::date(text).filter(|_| self.date_format.is_none())
    }

    fn parse_plain(&self, text: &str, of: &ColumnType) -> Option<Value> {
        match of {
            ColumnType::Int64 => plain::integer(text).map(|number| Value::Integer(number.into())),
            ColumnType::Float64 => self.plain_float(text).map(Value::Float),
            ColumnType::Date => self.plain_date(text).map(Value::Date),
            _ => None,
        }
    }

    /// An error comes with its row.
    pub(crate) fn parse_all<'a>(
        &self,
        texts: impl ExactSizeIterator<Item = Option<(&'a str, Origin)>> + Clone,
        column: &Column,
    ) -> Result<ArrayRef, (usize, Error)> {
        let bare = texts.clone().map(|value| value.map(|(text, _)| text));
        let quick = match column.column_type {
            ColumnType::Varchar => Some(Arc::new(bare.collect::<StringViewArray>()) as ArrayRef),
            ColumnType::Int64 => all_plain::<Int64Type>(bare, plain::integer),
            ColumnType::Float64 => all_plain::<Float64Type>(bare, |text| self.plain_float(text)),
            ColumnType::Date => all_plain::<Date32Type>(bare, |text| self.plain_date(text)),
            _ => None,
        };
        if let Some(array) = quick {
            return Ok(array);
        }
        let values = texts.enumerate().map(|(row, value)| {
            let Some((text, origin)) = value else { return Ok(Value::Null) };
            self.parse(text, origin == Origin::Typed, column).map_err(|error| (row, error))
        });
        to_array(&values.collect::<Result<Vec<_>, _>>()?, column).map_err(|error| (0, error))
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

/// `None` unless `parse` knows every value that is not missing.
fn all_plain<'a, T: ArrowPrimitiveType>(
    texts: impl ExactSizeIterator<Item = Option<&'a str>>,
    parse: impl Fn(&str) -> Option<T::Native>,
) -> Option<ArrayRef> {
    let mut array = PrimitiveBuilder::<T>::with_capacity(texts.len());
    for text in texts {
        match text.and_then(&parse) {
            Some(value) => array.append_value(value),
            None if text.is_none_or(is_missing) => array.append_null(),
            None => return None,
        }
    }
    Some(Arc::new(array.finish()))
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
