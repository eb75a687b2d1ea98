//! Values as text, in the forms that DuckDB's casts write and read.

mod interval;
mod json;
mod nested;
pub(crate) mod number;
pub(crate) mod time;

use std::fmt::Write;

pub use time::Time;
use uuid::Uuid;

use crate::{Column, ColumnType, Error, Result, TimeUnit, Value, quote_text};

impl Value {
    /// Reads text as a value of the column's type.
    pub fn parse(text: &str, column: &Column) -> Result<Self> {
        let value = if column.column_type.is_nested() {
            nested::parse(text, column)
        } else {
            Self::parse_scalar(text, &column.column_type)
        };
        value.ok_or_else(|| not_valid(text, &column.sql_type()))
    }

    /// Like [`Value::parse`], but a number that would be rounded or lose its leading zeros, or a time
    /// that would be cut or lose its offset, is an error.
    pub fn parse_exactly(text: &str, column: &Column) -> Result<Self> {
        let value = Self::parse(text, column)?;
        let is_exact = match (&value, &column.column_type) {
            (Self::Decimal(_), ColumnType::Decimal { scale, .. }) => {
                number::is_exact(text.trim(), *scale)
            }
            (Self::Integer(_) | Self::Unsigned(_), _) => number::is_exact(text.trim(), 0),
            (Self::Date(_), _) => time::is_midnight(text.trim()),
            (Self::Time(_) | Self::Timestamp(_), of) => time::is_exact(text.trim(), of),
            (Self::Float(value), _) if let Ok(whole) = text.trim().parse::<i128>() => {
                *value as i128 == whole
            }
            // 0.1 is as much 0.1 as a FLOAT as it is as a DOUBLE.
            (Self::Float(single), ColumnType::Float32) if single.is_finite() => {
                let double = |text: &str| Self::parse_scalar(text, &ColumnType::Float64);
                let given = double(text);
                given.as_ref() == Some(&value) || given == double(&(*single as f32).to_string())
            }
            _ => true,
        };
        // `007` and `+4412345` are identifiers, which a number would not keep.
        let unsigned = text.trim().trim_start_matches('-').as_bytes();
        let is_identifier = column.column_type.is_numeric()
            && matches!(unsigned, [b'+', ..] | [b'0', b'0'..=b'9', ..]);
        if is_exact && !is_identifier {
            Ok(value)
        } else {
            Err(not_valid(text, &column.sql_type()))
        }
    }

    /// Reads text as a value of a type that is not nested.
    pub fn parse_scalar(text: &str, column_type: &ColumnType) -> Option<Self> {
        use ColumnType as T;
        let word = text.trim_ascii();
        Some(match column_type {
            T::Varchar => Self::Text(text.to_owned()),
            T::Json => {
                serde_json::from_str::<serde::de::IgnoredAny>(text).ok()?;
                Self::Text(text.to_owned())
            }
            // As in DuckDB, no blanks around it.
            T::Boolean => match text.to_ascii_lowercase().as_str() {
                "true" | "t" | "1" | "yes" | "y" => Self::Boolean(true),
                "false" | "f" | "0" | "no" | "n" => Self::Boolean(false),
                _ => return None,
            },
            T::Date => Self::Date(time::parse_date(word)?),
            T::Time | T::TimeNs | T::TimeTz => Self::Time(time::parse_time(word, column_type)?),
            T::Timestamp(_) | T::TimestampTz => {
                Self::Timestamp(time::parse_timestamp(word, column_type)?)
            }
            T::Interval => Self::Interval(interval::parse(word)?),
            T::Blob => Self::Blob(parse_blob(text)?),
            T::Uuid => Self::Uuid(Uuid::try_parse(word).ok()?.as_u128()),
            _ => number::parse(word, column_type)?,
        })
    }

    /// Reads an inlined value, which DuckDB writes as SQL if it is a struct.
    pub fn parse_inlined(text: &str, column: &Column) -> Result<Self> {
        match column.column_type {
            ColumnType::Struct => {
                nested::parse_sql(text, column).map_or_else(|| Self::parse(text, column), Ok)
            }
            // What is stored is read back, even JSON that only a laxer parser accepts.
            ColumnType::Json => Ok(Self::Text(text.to_owned())),
            _ => Self::parse(text, column),
        }
    }

    /// The text that DuckDB's `CAST(… AS VARCHAR)` gives, or `None` for NULL.
    pub fn to_text(&self, column: &Column) -> Option<String> {
        match self {
            Self::List(_) | Self::Struct(_) | Self::Map(_) => Some(nested::format(self, column)),
            _ => self.to_scalar_text(&column.column_type),
        }
    }

    /// Whether DuckDB can read this value back from its inlined text, and flush it unchanged.
    ///
    /// It miscounts brackets within strings that lie two or more levels deep, its own text's too.
    /// It cuts or wraps an interval that Parquet cannot hold, or else fails on it for ever.
    pub fn survives_inlining(&self, column: &Column) -> bool {
        !nested::is_at_risk(self, column, 0)
    }

    /// The text of an inlined value, or `None` for NULL.
    pub fn to_inlined_text(&self, column: &Column) -> Option<String> {
        let mut text = self.to_text(column)?;
        if column.column_type == ColumnType::Struct {
            // Backslashes mean something else in DuckDB's SQL form, which never has this space.
            text.insert(1, ' ');
        }
        Some(text)
    }

    /// The text of a value that is neither NULL nor nested.
    pub fn to_scalar_text(&self, column_type: &ColumnType) -> Option<String> {
        let unit = column_type.time_unit().unwrap_or(TimeUnit::Micro);
        let in_utc = matches!(column_type, ColumnType::TimeTz | ColumnType::TimestampTz);
        let zone = if in_utc { "+00" } else { "" };
        Some(match self {
            Self::Null | Self::List(_) | Self::Struct(_) | Self::Map(_) => return None,
            Self::Boolean(value) => value.to_string(),
            Self::Integer(value) => value.to_string(),
            Self::Unsigned(value) => value.to_string(),
            Self::Float(value) => number::format_float(*value, column_type),
            Self::Decimal(value) => number::format_decimal(*value, column_type),
            Self::Date(days) => time::format_date(*days),
            Self::Time(ticks) => time::format_clock(i128::from(*ticks) * unit.nanos()) + zone,
            Self::Timestamp(ticks) => time::format_timestamp(*ticks, unit, zone),
            Self::Interval(value) => interval::format(*value),
            Self::Text(text) => text.clone(),
            Self::Blob(bytes) => format_blob(bytes),
            Self::Uuid(value) => Uuid::from_u128(*value).to_string(),
        })
    }
}

pub(crate) fn not_valid(text: &str, type_name: &str) -> Error {
    let shown = match text.char_indices().nth(80) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    };
    Error::invalid(format!("{} does not fit the type {type_name}", quote_text(&shown)))
}

fn format_blob(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for &byte in bytes {
        if (32..=126).contains(&byte) && !b"\\'\"".contains(&byte) {
            text.push(char::from(byte));
        } else {
            let _ = write!(text, "\\x{byte:02X}");
        }
    }
    text
}

fn parse_blob(text: &str) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(text.len());
    let mut rest = text.as_bytes();
    loop {
        rest = match rest {
            [] => return Some(bytes),
            [b'\\', b'x', high, low, rest @ ..] => {
                let digit = |byte: &u8| char::from(*byte).to_digit(16);
                bytes.push(u8::try_from(digit(high)? * 16 + digit(low)?).ok()?);
                rest
            }
            [byte, rest @ ..] if byte.is_ascii() && *byte != b'\\' => {
                bytes.push(*byte);
                rest
            }
            _ => return None,
        };
    }
}

#[cfg(test)]
mod tests;
