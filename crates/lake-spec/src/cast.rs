//! DuckDB's casts between scalar types, one value at a time.

use crate::text::time::{DAY, finite_date, parse_loosely, ticks};
use crate::text::{not_valid, number};
use crate::{ColumnType, Result, TimeUnit, Value};

impl ColumnType {
    /// Whether some values of this scalar type can be cast to `to`.
    pub fn can_cast_to(&self, to: &Self) -> bool {
        use ColumnType as T;
        let is_number = |t: &T| t.is_numeric() || *t == T::Boolean;
        let is_instant = |t: &T| matches!(t, T::Date | T::Timestamp(_) | T::TimestampTz);
        let is_clock = |t: &T| matches!(t, T::Time | T::TimeNs | T::TimeTz);
        match (self, to) {
            (T::Unsupported(_), _) | (_, T::Unsupported(_)) => false,
            (T::Null, _) | (T::Blob, T::Geometry) | (T::Geometry, T::Blob) => true,
            (T::Geometry, _) | (_, T::Geometry) => self == to,
            (T::Varchar | T::Json, _) | (_, T::Varchar | T::Json) => true,
            (T::Blob, T::Uuid) | (T::Uuid, T::Blob) => true,
            _ if is_number(self) => is_number(to),
            _ if is_instant(self) => is_instant(to) || (is_clock(to) && *self != T::Date),
            _ if is_clock(self) => is_clock(to),
            _ => self == to,
        }
    }
}

impl Value {
    /// Converts a scalar of the type `from`. A value that `to` cannot hold is an error.
    pub fn cast(self, from: &ColumnType, to: &ColumnType) -> Result<Self> {
        if self == Self::Null || from == to {
            return Ok(self);
        }
        self.convert(from, to).ok_or_else(|| {
            not_valid(&self.to_scalar_text(from).unwrap_or_default(), &to.sql_name())
        })
    }

    fn convert(&self, from: &ColumnType, to: &ColumnType) -> Option<Self> {
        use ColumnType as T;
        let through_text = |text: &str| Self::parse_scalar(text, to);
        match (self, to) {
            (_, T::Varchar) => self.to_scalar_text(from).map(Self::Text),
            (Self::Text(text), _) if *from == T::Json => {
                match serde_json::from_str::<Option<String>>(text) {
                    Ok(None) => Some(Self::Null),
                    Ok(Some(inner)) => through_text(&inner),
                    Err(_) => through_text(text),
                }
            }
            (Self::Text(text), _) if to.is_numeric() => {
                through_text(text).or_else(|| number::parse_as_code(text.trim_ascii(), to))
            }
            (Self::Text(text), _) => {
                through_text(text).or_else(|| parse_loosely(text.trim_ascii(), to))
            }
            (_, T::Json) => Some(Self::Text(self.to_scalar_json(from))),

            (Self::Boolean(value), _) => number::parse(if *value { "1" } else { "0" }, to),
            (Self::Integer(value) | Self::Decimal(value), T::Boolean) => {
                Some(Self::Boolean(*value != 0))
            }
            (Self::Unsigned(value), T::Boolean) => Some(Self::Boolean(*value != 0)),
            (Self::Float(value), T::Boolean) => Some(Self::Boolean(*value != 0.0)),
            (Self::Float(value), T::Float64) => Some(Self::Float(*value)),
            (Self::Float(value), T::Float32) => {
                let narrow = *value as f32;
                (narrow.is_finite() || !value.is_finite()).then_some(Self::Float(narrow.into()))
            }
            (Self::Float(value), _) if let Some((least, _)) = to.integer_range() => {
                (*value >= least as f64).then_some(())?;
                number::parse(&format!("{:.0}", value.round_ties_even()), to)
            }
            (Self::Float(value), T::Decimal { precision, scale }) => {
                let digits = (value * number::power_of_ten(*scale)).round();
                let fits = digits.abs() < number::power_of_ten(*precision);
                let digits = if *from == T::Float32 { f64::from(digits as f32) } else { digits };
                Some(digits as i128)
                    .filter(|digits| {
                        fits && digits.unsigned_abs() < 10_u128.pow((*precision).into())
                    })
                    .map(Self::Decimal)
            }
            (Self::Decimal(digits), T::Float32 | T::Float64)
                if let T::Decimal { scale, .. } = from =>
            {
                Some(Self::Float(number::decimal_to_float(*digits, *scale, to)))
            }
            (Self::Float(_) | Self::Integer(_) | Self::Unsigned(_) | Self::Decimal(_), _) => {
                number::parse(&self.to_scalar_text(from)?, to)
            }

            (Self::Date(days), _) if days.unsigned_abs() == i32::MAX.unsigned_abs() => {
                infinite(days.signum(), to)
            }
            (Self::Timestamp(count), _) if count.unsigned_abs() == i64::MAX.unsigned_abs() => {
                infinite(count.signum() as i32, to)
            }
            (Self::Date(days), _) => instant(i128::from(*days) * DAY, to),
            (Self::Timestamp(count), T::Timestamp(TimeUnit::Micro) | T::TimestampTz)
                if from.time_unit() == Some(TimeUnit::Nano) =>
            {
                Some(Self::Timestamp(count / 1000))
            }
            (Self::Timestamp(count), _) => {
                instant(i128::from(*count) * from.time_unit()?.nanos(), to)
            }
            (Self::Time(count), T::Time | T::TimeNs | T::TimeTz) => {
                let nanos = i128::from(*count) * from.time_unit()?.nanos();
                (nanos / to.time_unit()?.nanos()).try_into().ok().map(Self::Time)
            }

            (Self::Blob(_), T::Blob | T::Geometry) => Some(self.clone()),
            (Self::Blob(bytes), T::Uuid) => {
                Some(Self::Uuid(u128::from_be_bytes(bytes.as_slice().try_into().ok()?)))
            }
            (Self::Uuid(value), T::Blob) => Some(Self::Blob(value.to_be_bytes().to_vec())),
            _ => None,
        }
    }
}

fn infinite(sign: i32, to: &ColumnType) -> Option<Value> {
    match to {
        ColumnType::Date => Some(Value::Date(sign * i32::MAX)),
        ColumnType::Timestamp(_) | ColumnType::TimestampTz => {
            Some(Value::Timestamp(i64::from(sign) * i64::MAX))
        }
        _ => None,
    }
}

fn instant(nanos: i128, to: &ColumnType) -> Option<Value> {
    match to {
        ColumnType::Date => finite_date(nanos.div_euclid(DAY)).map(Value::Date),
        ColumnType::Timestamp(_) | ColumnType::TimestampTz => {
            ticks(nanos, to.time_unit()?).map(Value::Timestamp)
        }
        _ => (nanos.rem_euclid(DAY) / to.time_unit()?.nanos()).try_into().ok().map(Value::Time),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cast(text: &str, from: &str, to: &str) -> Option<String> {
        let [from, to] = [from, to].map(ColumnType::from_catalog_name);
        Value::parse_scalar(text, &from).unwrap().cast(&from, &to).ok()?.to_scalar_text(&to)
    }

    #[test]
    fn casts_give_duckdbs_answers() {
        for (text, from, to, expected) in [
            ("2.5", "float64", "int32", Some("2")),
            ("2.7", "float64", "int32", Some("3")),
            ("2.5", "decimal(3,1)", "int32", Some("3")),
            ("nan", "float64", "int32", None),
            ("1e300", "float64", "float32", None),
            ("300", "int32", "uint8", None),
            ("infinity", "date", "timestamp_ns", Some("infinity")),
            ("1969-12-31 23:00:00", "timestamp", "date", Some("1969-12-31")),
            ("2020-01-01", "date", "json", Some("\"2020-01-01\"")),
            ("true", "boolean", "int8", Some("1")),
        ] {
            assert_eq!(cast(text, from, to).as_deref(), expected, "{text} from {from} to {to}");
        }
    }
}
