//! Values to PostgreSQL and back.

use std::error::Error;

use bytes::{Buf, BytesMut};
use lake_spec::{ColumnType, Interval, Time, Value};
use tokio_postgres::types::{Format, FromSql, IsNull, ToSql, Type, to_sql_checked};

use crate::backend::Cell;

type Outcome<T> = Result<T, Box<dyn Error + Sync + Send>>;

/// From 1970 to 2000, where PostgreSQL's time starts.
const EPOCH_MICROS: i64 = 946_684_800_000_000;

/// As DuckDB declares them: text for all that PostgreSQL's own type has too small a range for.
pub(super) fn inlined_type(column_type: &ColumnType) -> Option<String> {
    use ColumnType as T;
    let name = match column_type {
        T::Boolean => "BOOLEAN",
        T::Int8 | T::Int16 => "SMALLINT",
        T::Int32 | T::UInt8 | T::UInt16 => "INTEGER",
        T::Int64 | T::UInt32 => "BIGINT",
        T::Float32 => "REAL",
        T::Float64 => "DOUBLE PRECISION",
        T::Decimal { precision, scale } => return Some(format!("DECIMAL({precision},{scale})")),
        T::Time => "TIME",
        T::TimeTz => "TIMETZ",
        T::TimeNs => return None,
        T::Interval => "INTERVAL",
        T::Varchar | T::Json | T::Blob => "BYTEA",
        T::Uuid => "UUID",
        _ => "VARCHAR",
    };
    Some(name.into())
}

#[derive(Debug)]
pub(super) struct Param<'a>(&'a Cell);

/// Text has no type, and so takes that of its column.
pub(super) fn param(cell: &Cell) -> (Param<'_>, Type) {
    let of = match cell {
        Cell::Null | Cell::Text(_) | Cell::Time(_) => Type::UNKNOWN,
        Cell::Boolean(_) => Type::BOOL,
        Cell::Integer(_) => Type::INT8,
        Cell::Real(_) => Type::FLOAT8,
        Cell::AnyText(_) | Cell::Blob(_) => Type::BYTEA,
    };
    (Param(cell), of)
}

impl ToSql for Param<'_> {
    fn to_sql(&self, of: &Type, out: &mut BytesMut) -> Outcome<IsNull> {
        match self.0 {
            Cell::Null => Ok(IsNull::Yes),
            Cell::Boolean(value) => value.to_sql(of, out),
            Cell::Integer(value) => value.to_sql(of, out),
            Cell::Real(value) => value.to_sql(of, out),
            Cell::Time(text) | Cell::Text(text) | Cell::AnyText(text) => {
                text.as_bytes().to_sql(of, out)
            }
            Cell::Blob(bytes) => bytes.to_sql(of, out),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, of: &Type) -> Format {
        if *of == Type::UNKNOWN { Format::Text } else { Format::Binary }
    }

    to_sql_checked!();
}

pub(super) struct Read(pub(super) Cell);

impl FromSql<'_> for Read {
    fn from_sql(of: &Type, mut raw: &[u8]) -> Outcome<Self> {
        let text = |value: Value, of| Cell::from(value.to_scalar_text(&of));
        Ok(Self(match *of {
            Type::BOOL => Cell::Boolean(bool::from_sql(of, raw)?),
            Type::INT2 => Cell::Integer(raw.try_get_i16()?.into()),
            Type::INT4 => Cell::Integer(raw.try_get_i32()?.into()),
            Type::INT8 => Cell::Integer(raw.try_get_i64()?),
            Type::FLOAT4 => Cell::Real(raw.try_get_f32()?.into()),
            Type::FLOAT8 => Cell::Real(raw.try_get_f64()?),
            Type::NUMERIC => Cell::Text(numeric(raw)?),
            Type::BYTEA => Cell::Blob(raw.into()),
            Type::UUID => uuid::Uuid::from_slice(raw).map_err(|error| error.to_string())?.into(),
            Type::TIMESTAMPTZ => Time(raw.try_get_i64()?.saturating_add(EPOCH_MICROS)).into(),
            Type::TIME => text(Value::Time(raw.try_get_i64()?), ColumnType::Time),
            Type::TIMETZ => {
                let clock = Value::Time(raw.try_get_i64()?).to_scalar_text(&ColumnType::Time);
                let west = raw.try_get_i32()?;
                let (sign, offset) = (if west > 0 { '-' } else { '+' }, west.unsigned_abs());
                let zone = format!(
                    "{sign}{:02}:{:02}:{:02}",
                    offset / 3600,
                    offset / 60 % 60,
                    offset % 60
                );
                clock.map(|clock| clock + &zone).into()
            }
            Type::INTERVAL => {
                let (micros, days, months) =
                    (raw.try_get_i64()?, raw.try_get_i32()?, raw.try_get_i32()?);
                text(Value::Interval(Interval { months, days, micros }), ColumnType::Interval)
            }
            Type::TEXT | Type::VARCHAR | Type::NAME | Type::UNKNOWN | Type::JSON => {
                Cell::Text(str::from_utf8(raw)?.into())
            }
            _ => return Err(format!("a lake's catalog has no values of the type {of}").into()),
        }))
    }

    fn from_sql_null(_: &Type) -> Outcome<Self> {
        Ok(Self(Cell::Null))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

/// From digits in base 10,000, of which the first has the place `weight`.
fn numeric(mut raw: &[u8]) -> Outcome<String> {
    let (count, weight) = (i32::from(raw.try_get_u16()?), i32::from(raw.try_get_i16()?));
    let mut text = match raw.try_get_u16()? {
        0 => "0".to_owned(),
        0x4000 => "-0".to_owned(),
        _ => return Err("a decimal is not a number".into()),
    };
    let _scale = raw.try_get_u16()?;
    for place in ((weight - count + 1).min(-1)..=weight.max(0)).rev() {
        let digit =
            if (weight - count + 1..=weight).contains(&place) { raw.try_get_u16()? } else { 0 };
        text += &format!("{}{digit:04}", if place == -1 { "." } else { "" });
    }
    Ok(text)
}
