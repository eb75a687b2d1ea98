//! One cell of a table.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

/// A span of time in DuckDB's three independent parts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Interval {
    pub months: i32,
    pub days: i32,
    pub micros: i64,
}

impl Interval {
    /// The months, days and milliseconds that Parquet stores, if those hold it.
    pub fn parquet_parts(self) -> Option<[u32; 3]> {
        let millis = u32::try_from(self.micros / 1000).ok().filter(|_| self.micros % 1000 == 0)?;
        Some([self.months.try_into().ok()?, self.days.try_into().ok()?, millis])
    }
}

/// One cell. Its column's type gives the width, scale or unit.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Value {
    /// NULL, of any type.
    Null,
    /// `boolean`.
    Boolean(bool),
    /// Every integer type but `uint128`.
    Integer(i128),
    /// `uint128`.
    Unsigned(u128),
    /// `float64`, or a `float32` widened exactly.
    Float(f64),
    /// A decimal without its point.
    Decimal(i128),
    /// Days since 1970. Plus and minus `i32::MAX` are the infinities.
    Date(i32),
    /// Ticks since midnight; for `timetz`, midnight UTC.
    Time(i64),
    /// Ticks since 1970. Plus and minus `i64::MAX` are the infinities.
    Timestamp(i64),
    /// `interval`.
    Interval(Interval),
    /// `varchar` and `json`.
    Text(String),
    /// `blob`, and `geometry` as well-known binary.
    Blob(Vec<u8>),
    /// `uuid`, most significant byte first.
    Uuid(u128),
    /// A list's elements.
    List(Vec<Value>),
    /// A struct's fields, in the order of the column's children.
    Struct(Vec<Value>),
    /// A map's keys and values.
    Map(Vec<(Value, Value)>),
}

impl Value {
    /// Orders two values of one type that has bounds. NaN is the greatest float, as in DuckDB.
    pub fn compare(&self, other: &Self) -> Option<Ordering> {
        Some(match (self, other) {
            (Self::Boolean(a), Self::Boolean(b)) => a.cmp(b),
            (Self::Integer(a), Self::Integer(b)) | (Self::Decimal(a), Self::Decimal(b)) => a.cmp(b),
            (Self::Unsigned(a), Self::Unsigned(b)) | (Self::Uuid(a), Self::Uuid(b)) => a.cmp(b),
            (Self::Float(a), Self::Float(b)) => {
                a.partial_cmp(b).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan()))
            }
            (Self::Date(a), Self::Date(b)) => a.cmp(b),
            (Self::Time(a), Self::Time(b)) | (Self::Timestamp(a), Self::Timestamp(b)) => a.cmp(b),
            (Self::Text(a), Self::Text(b)) => a.cmp(b),
            _ => return None,
        })
    }
}
