//! Partition keys, and the value that each transform gives.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::calendar::civil_from_days;
use crate::text::time::DAY;
use crate::{Column, ColumnId, ColumnType, Value};

/// A row of `ducklake_partition_column`.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct PartitionKey {
    pub column: ColumnId,
    pub transform: Transform,
}

/// What is made of a column's value. The parts of a time are those of the calendar, in UTC.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Transform {
    Identity,
    Year,
    Month,
    Day,
    Hour,
    Bucket(i32),
    /// One from another version of the format.
    Unknown(String),
}

impl Transform {
    /// Reads the catalog's spelling.
    pub fn parse(text: &str) -> Self {
        let count = || text.strip_prefix("bucket(")?.strip_suffix(')')?.trim().parse().ok();
        let named = [Self::Identity, Self::Year, Self::Month, Self::Day, Self::Hour];
        (named.into_iter().find(|transform| transform.name() == text))
            .or_else(|| count().filter(|count| *count > 0).map(Self::Bucket))
            .unwrap_or_else(|| Self::Unknown(text.into()))
    }

    /// The name without a number of buckets.
    pub fn name(&self) -> &str {
        match self {
            Self::Identity => "identity",
            Self::Year => "year",
            Self::Month => "month",
            Self::Day => "day",
            Self::Hour => "hour",
            Self::Bucket(_) => "bucket",
            Self::Unknown(name) => name,
        }
    }

    /// The key as `PARTITIONED BY` takes it.
    pub fn to_sql(&self, column: &str) -> String {
        match self {
            Self::Identity => column.into(),
            Self::Bucket(count) => format!("bucket({count}, {column})"),
            _ => format!("{}({column})", self.name()),
        }
    }

    /// Whether a column of this type can be partitioned so.
    pub fn takes(&self, column_type: &ColumnType) -> bool {
        use ColumnType as T;
        match (self, column_type) {
            (Self::Unknown(_), _) | (_, T::Geometry | T::Unsupported(_)) => false,
            (Self::Identity | Self::Bucket(_), _) => true,
            (Self::Hour, T::Time | T::TimeNs) => true,
            _ => matches!(column_type, T::Date | T::Timestamp(_) | T::TimestampTz),
        }
    }

    /// Whether a value stays in its partition when its column goes from one type to the other.
    pub fn survives(&self, from: &ColumnType, to: &ColumnType) -> bool {
        use ColumnType as T;
        let is_signed = |t: &T| matches!(t, T::Boolean | T::Int8 | T::Int16 | T::Int32 | T::Int64);
        let is_unsigned = |t: &T| t.is_integer() && !is_signed(t);
        match self {
            Self::Bucket(_) if from != to => {
                (is_signed(from) && is_signed(to))
                    || (is_unsigned(from) && is_unsigned(to))
                    || (from.is_float() && to.is_float())
            }
            _ => self.takes(to),
        }
    }

    /// The bucket or the part of a time. It is `None` for NULL, an infinity and the identity.
    pub fn number(&self, value: &Value, column: &Column) -> Option<i64> {
        if let Self::Bucket(count) = self {
            return Some(((murmur3(value, column)? & i32::MAX) % count).into());
        }
        let nanos = match *value {
            Value::Date(days) if days.unsigned_abs() != i32::MAX.unsigned_abs() => {
                i128::from(days) * DAY
            }
            Value::Time(ticks) | Value::Timestamp(ticks)
                if ticks.unsigned_abs() != i64::MAX.unsigned_abs() =>
            {
                i128::from(ticks) * column.column_type.time_unit()?.nanos()
            }
            _ => return None,
        };
        let date = || civil_from_days(nanos.div_euclid(DAY) as i64);
        match self {
            Self::Year => Some(date().0),
            Self::Month => Some(date().1),
            Self::Day => Some(date().2),
            // A time can be 24:00:00.
            Self::Hour if matches!(value, Value::Time(_)) => Some((nanos * 24 / DAY) as i64),
            Self::Hour => Some((nanos.rem_euclid(DAY) * 24 / DAY) as i64),
            _ => None,
        }
    }
}

impl fmt::Display for Transform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bucket(count) => write!(f, "bucket({count})"),
            _ => f.write_str(self.name()),
        }
    }
}

/// DuckDB hashes what it holds in a signed machine word as that, and all else as its text.
fn murmur3(value: &Value, column: &Column) -> Option<i32> {
    use ColumnType as T;
    /// How DuckDB writes the offset of UTC into a `timetz`.
    const UTC: i64 = 16 * 60 * 60 - 1;
    let hash = |mut bytes: &[u8]| murmur3::murmur3_32(&mut bytes, 0).ok().map(u32::cast_signed);
    let word = match (value, &column.column_type) {
        (Value::Boolean(truth), _) => i64::from(*truth),
        (Value::Integer(number), T::Int8 | T::Int16 | T::Int32 | T::Int64)
        | (Value::Decimal(number), T::Decimal { precision: ..=18, .. }) => *number as i64,
        (Value::Float(number), _) => (number + 0.0).to_bits().cast_signed(),
        (Value::Date(days), _) => (*days).into(),
        (Value::Time(micros), T::TimeTz) => (micros << 24) | UTC,
        (Value::Time(ticks) | Value::Timestamp(ticks), _) => *ticks,
        (Value::Text(text), _) => return hash(text.as_bytes()),
        (Value::Blob(bytes), _) => return hash(bytes),
        _ => return hash(value.to_text(column)?.as_bytes()),
    };
    hash(&word.to_le_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn typed(text: &str, type_name: &str) -> (Value, Column) {
        let column = Column::new("", ColumnType::from_catalog_name(type_name));
        (Value::parse(text, &column).unwrap(), column)
    }

    #[test]
    fn hashes_are_duckdbs() {
        for (text, type_name, expected) in [
            ("34", "int32", 2_017_239_379),
            ("2017-11-16", "date", -653_330_422),
            ("14.20", "decimal(9,2)", -622_427_183),
            ("1.0", "float32", -142_385_009),
            ("iceberg", "varchar", 1_210_000_089),
            ("34", "uint8", -427_558_391),
            ("14.20", "decimal(30,2)", -1_660_625_346),
        ] {
            let (value, column) = typed(text, type_name);
            assert_eq!(murmur3(&value, &column), Some(expected), "{text} as {type_name}");
        }
    }

    #[test]
    fn a_time_before_1970_has_the_fields_of_its_calendar() {
        let (value, column) = typed("1969-12-31 23:59:59.5", "timestamp_ms");
        let parts = [Transform::Year, Transform::Month, Transform::Day, Transform::Hour];
        assert_eq!(parts.map(|part| part.number(&value, &column).unwrap()), [1969, 12, 31, 23]);
        let (value, column) = typed("infinity", "date");
        assert_eq!(Transform::Year.number(&value, &column), None);
    }
}
