//! Column types, in the catalog's spelling and in SQL's.

use serde::{Deserialize, Serialize};

/// The resolution of a time or a timestamp.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum TimeUnit {
    Second,
    Milli,
    Micro,
    Nano,
}

impl TimeUnit {
    /// How many nanoseconds one tick lasts.
    pub const fn nanos(self) -> i128 {
        match self {
            Self::Second => 1_000_000_000,
            Self::Milli => 1_000_000,
            Self::Micro => 1_000,
            Self::Nano => 1,
        }
    }
}

/// A value of `ducklake_column.column_type`. The members of a nested type are child columns.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum ColumnType {
    Boolean,
    Int8,
    Int16,
    Int32,
    Int64,
    Int128,
    UInt8,
    UInt16,
    UInt32,
    UInt64,
    UInt128,
    Float32,
    Float64,
    Decimal {
        precision: u8,
        scale: u8,
    },
    Date,
    Time,
    TimeNs,
    TimeTz,
    Timestamp(TimeUnit),
    TimestampTz,
    Interval,
    Varchar,
    Json,
    Blob,
    Uuid,
    Geometry,
    List,
    Struct,
    Map,
    /// The type of a bare `NULL`, which no table stores.
    Null,
    /// A type whose values cannot be read, such as `variant`, by its name.
    Unsupported(String),
}

/// Each type with its name in the catalog and its names in SQL, the usual one first.
const NAMES: &[(ColumnType, &str, &[&str])] = {
    use ColumnType as T;
    &[
        (T::Boolean, "boolean", &["BOOLEAN", "BOOL", "LOGICAL"]),
        (T::Int8, "int8", &["TINYINT", "INT1"]),
        (T::Int16, "int16", &["SMALLINT", "INT2", "INT16", "SHORT"]),
        (T::Int32, "int32", &["INTEGER", "INT", "INT4", "INT32", "SIGNED"]),
        (T::Int64, "int64", &["BIGINT", "INT8", "INT64", "LONG"]),
        (T::Int128, "int128", &["HUGEINT", "INT128"]),
        (T::UInt8, "uint8", &["UTINYINT", "UINT8"]),
        (T::UInt16, "uint16", &["USMALLINT", "UINT16"]),
        (T::UInt32, "uint32", &["UINTEGER", "UINT32"]),
        (T::UInt64, "uint64", &["UBIGINT", "UINT64"]),
        (T::UInt128, "uint128", &["UHUGEINT", "UINT128"]),
        (T::Float32, "float32", &["FLOAT", "REAL", "FLOAT4"]),
        (T::Float64, "float64", &["DOUBLE", "FLOAT8"]),
        (T::Date, "date", &["DATE"]),
        (T::Time, "time", &["TIME"]),
        (T::TimeNs, "time_ns", &["TIME_NS"]),
        (T::TimeTz, "timetz", &["TIME WITH TIME ZONE", "TIMETZ"]),
        (T::Timestamp(TimeUnit::Second), "timestamp_s", &["TIMESTAMP_S"]),
        (T::Timestamp(TimeUnit::Milli), "timestamp_ms", &["TIMESTAMP_MS"]),
        (T::Timestamp(TimeUnit::Micro), "timestamp", &["TIMESTAMP", "DATETIME"]),
        (T::Timestamp(TimeUnit::Micro), "timestamp_us", &["TIMESTAMP_US"]),
        (T::Timestamp(TimeUnit::Nano), "timestamp_ns", &["TIMESTAMP_NS"]),
        (T::TimestampTz, "timestamptz", &["TIMESTAMP WITH TIME ZONE", "TIMESTAMPTZ"]),
        (T::Interval, "interval", &["INTERVAL"]),
        (
            T::Varchar,
            "varchar",
            &["VARCHAR", "TEXT", "STRING", "CHAR", "CHARACTER", "BPCHAR", "NVARCHAR"],
        ),
        (T::Json, "json", &["JSON"]),
        (T::Blob, "blob", &["BLOB", "BYTEA", "BINARY", "VARBINARY"]),
        (T::Uuid, "uuid", &["UUID", "GUID"]),
        (T::Geometry, "geometry", &["GEOMETRY"]),
        (T::List, "list", &[]),
        (T::Struct, "struct", &[]),
        (T::Map, "map", &[]),
    ]
};

impl ColumnType {
    /// `TIMESTAMP`, in microseconds.
    pub const TIMESTAMP: Self = Self::Timestamp(TimeUnit::Micro);

    /// A decimal type, if the format has one of that size.
    pub fn decimal(precision: u8, scale: u8) -> Option<Self> {
        ((1..=38).contains(&precision) && scale <= precision)
            .then_some(Self::Decimal { precision, scale })
    }

    /// Reads the catalog's spelling. An unknown one is [`ColumnType::Unsupported`].
    pub fn from_catalog_name(name: &str) -> Self {
        let folded = name.trim().to_ascii_lowercase();
        let decimal = || {
            let (precision, scale) =
                folded.strip_prefix("decimal(")?.strip_suffix(')')?.split_once(',')?;
            Self::decimal(precision.trim().parse().ok()?, scale.trim().parse().ok()?)
        };
        let known = NAMES.iter().find(|entry| entry.1 == folded).map(|entry| entry.0.clone());
        known.or_else(decimal).unwrap_or_else(|| Self::Unsupported(name.to_owned()))
    }

    /// Finds a type without parameters by any of its names in DuckDB's SQL.
    pub fn from_sql_name(name: &str) -> Option<Self> {
        let entry = NAMES.iter().find(|entry| entry.2.iter().any(|n| n.eq_ignore_ascii_case(name)));
        entry.map(|entry| entry.0.clone())
    }

    /// The catalog's spelling, such as `int32`.
    pub fn catalog_name(&self) -> String {
        match self {
            Self::Decimal { precision, scale } => format!("decimal({precision},{scale})"),
            Self::Unsupported(name) => name.clone(),
            _ => NAMES.iter().find(|entry| entry.0 == *self).map_or("null", |entry| entry.1).into(),
        }
    }

    /// DuckDB's spelling, such as `INTEGER`, without the members of a nested type.
    pub fn sql_name(&self) -> String {
        let name = NAMES.iter().find(|entry| entry.0 == *self).and_then(|entry| entry.2.first());
        name.map_or_else(|| self.catalog_name().to_ascii_uppercase(), |name| (*name).to_owned())
    }

    /// The least and greatest value of an integer type. `uint128` exceeds what this can say.
    pub fn integer_range(&self) -> Option<(i128, i128)> {
        Some(match self {
            Self::Int8 => (i8::MIN.into(), i8::MAX.into()),
            Self::Int16 => (i16::MIN.into(), i16::MAX.into()),
            Self::Int32 => (i32::MIN.into(), i32::MAX.into()),
            Self::Int64 => (i64::MIN.into(), i64::MAX.into()),
            Self::Int128 => (i128::MIN, i128::MAX),
            Self::UInt8 => (0, u8::MAX.into()),
            Self::UInt16 => (0, u16::MAX.into()),
            Self::UInt32 => (0, u32::MAX.into()),
            Self::UInt64 => (0, u64::MAX.into()),
            Self::UInt128 => (0, i128::MAX),
            _ => return None,
        })
    }

    /// The resolution of a time or timestamp type.
    pub fn time_unit(&self) -> Option<TimeUnit> {
        match self {
            Self::Timestamp(unit) => Some(*unit),
            Self::TimeNs => Some(TimeUnit::Nano),
            Self::Time | Self::TimeTz | Self::TimestampTz => Some(TimeUnit::Micro),
            _ => None,
        }
    }

    /// Whether it is an integer type of any width.
    pub fn is_integer(&self) -> bool {
        self.integer_range().is_some()
    }

    /// Whether it is `float32` or `float64`.
    pub fn is_float(&self) -> bool {
        matches!(self, Self::Float32 | Self::Float64)
    }

    /// Whether it is an integer, a float or a decimal.
    pub fn is_numeric(&self) -> bool {
        self.is_integer() || self.is_float() || matches!(self, Self::Decimal { .. })
    }

    /// Whether it is a list, a struct or a map.
    pub fn is_nested(&self) -> bool {
        matches!(self, Self::List | Self::Struct | Self::Map)
    }

    /// Whether the catalog's minimum and maximum have one text form and one order for this type.
    ///
    /// DuckDB writes blob bounds in two ways, and loses precision in the bounds of the others.
    pub fn has_bounds(&self) -> bool {
        match self {
            Self::Int128 | Self::UInt128 => false,
            Self::Boolean | Self::Date | Self::Time | Self::Timestamp(_) | Self::TimestampTz => {
                true
            }
            Self::Varchar | Self::Uuid => true,
            _ => self.is_numeric(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn catalog_names_are_read_as_duckdb_reads_them() {
        let read = ColumnType::from_catalog_name;
        assert_eq!(read("decimal(18, 2)").catalog_name(), "decimal(18,2)");
        assert_eq!(read("timestamp_us").catalog_name(), "timestamp");
        assert_eq!(read("decimal(40,2)"), ColumnType::Unsupported("decimal(40,2)".into()));
        assert_eq!(read("variant").sql_name(), "VARIANT");
    }

    #[test]
    fn int8_counts_bits_in_the_catalog_and_bytes_in_sql() {
        assert_eq!(ColumnType::from_catalog_name("int8"), ColumnType::Int8);
        assert_eq!(ColumnType::from_sql_name("int8"), Some(ColumnType::Int64));
    }
}
