//! Columns as a Parquet schema, annotated as DuckDB annotates them.

use std::sync::Arc;

use lake_spec::{Column, ColumnType, TimeUnit};
use parquet::basic::{self, ConvertedType, LogicalType, Repetition, Type as Physical};
use parquet::errors::{ParquetError, Result};
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

pub(super) fn parquet_schema(columns: &[Column]) -> Result<SchemaDescriptor> {
    let root = Type::group_type_builder("schema").with_fields(nodes(columns)?).build()?;
    Ok(SchemaDescriptor::new(Arc::new(root)))
}

fn nodes(columns: &[Column]) -> Result<Vec<TypePtr>> {
    columns.iter().map(|column| node(column, Repetition::OPTIONAL)).collect()
}

fn node(column: &Column, repetition: Repetition) -> Result<TypePtr> {
    let id = i32::try_from(column.id.0).ok().filter(|id| *id >= 0);
    let repeated = |name, fields| -> Result<Vec<TypePtr>> {
        let group = Type::group_type_builder(name)
            .with_repetition(Repetition::REPEATED)
            .with_fields(fields);
        Ok(vec![Arc::new(group.build()?)])
    };
    let (logical, fields) = match (&column.column_type, column.children.as_slice()) {
        (ColumnType::Struct, fields) => (None, nodes(fields)?),
        (ColumnType::List, element) => {
            (Some(LogicalType::List), repeated("list", nodes(element)?)?)
        }
        (ColumnType::Map, [key, value]) => {
            let entry = vec![node(key, Repetition::REQUIRED)?, node(value, Repetition::OPTIONAL)?];
            (Some(LogicalType::Map), repeated("key_value", entry)?)
        }
        _ => return leaf(column, repetition, id).map(Arc::new),
    };
    let group = Type::group_type_builder(&column.name).with_repetition(repetition).with_id(id);
    Ok(Arc::new(group.with_logical_type(logical).with_fields(fields).build()?))
}

fn leaf(column: &Column, repetition: Repetition, id: Option<i32>) -> Result<Type> {
    use ColumnType as T;
    let of = |physical, logical| {
        Type::primitive_type_builder(&column.name, physical).with_logical_type(logical)
    };
    let integer = |bits, signed| {
        of(
            if bits == 64 { Physical::INT64 } else { Physical::INT32 },
            Some(LogicalType::integer(bits, signed)),
        )
    };
    let unit = match column.column_type.time_unit() {
        Some(TimeUnit::Milli) => basic::TimeUnit::MILLIS,
        Some(TimeUnit::Nano) => basic::TimeUnit::NANOS,
        _ => basic::TimeUnit::MICROS,
    };
    let builder = match &column.column_type {
        T::Boolean => of(Physical::BOOLEAN, None),
        T::Int8 => integer(8, true),
        T::Int16 => integer(16, true),
        T::Int32 => integer(32, true),
        T::Int64 => integer(64, true),
        T::UInt8 => integer(8, false),
        T::UInt16 => integer(16, false),
        T::UInt32 => integer(32, false),
        T::UInt64 => integer(64, false),
        T::Float32 => of(Physical::FLOAT, None),
        T::Float64 => of(Physical::DOUBLE, None),
        T::Decimal { precision, scale } => {
            let (precision, scale) = (i32::from(*precision), i32::from(*scale));
            let logical = Some(LogicalType::decimal(scale, precision));
            let builder =
                match precision {
                    ..=9 => of(Physical::INT32, logical),
                    10..=18 => of(Physical::INT64, logical),
                    // Arrow's writer cuts each value to the fewest bytes that the precision needs.
                    _ => of(Physical::FIXED_LEN_BYTE_ARRAY, logical).with_length(
                        ((f64::from(precision) * 10_f64.log2() + 1.0) / 8.0).ceil() as i32,
                    ),
                };
            builder.with_precision(precision).with_scale(scale)
        }
        T::Date => of(Physical::INT32, Some(LogicalType::Date)),
        T::Time | T::TimeNs => of(Physical::INT64, Some(LogicalType::time(false, unit))),
        T::TimeTz => of(Physical::INT64, Some(LogicalType::time(true, unit))),
        T::Timestamp(_) => of(Physical::INT64, Some(LogicalType::timestamp(false, unit))),
        T::TimestampTz => of(Physical::INT64, Some(LogicalType::timestamp(true, unit))),
        T::Interval => of(Physical::FIXED_LEN_BYTE_ARRAY, None)
            .with_length(12)
            .with_converted_type(ConvertedType::INTERVAL),
        T::Varchar => of(Physical::BYTE_ARRAY, Some(LogicalType::String)),
        T::Json => of(Physical::BYTE_ARRAY, Some(LogicalType::Json)),
        T::Blob => of(Physical::BYTE_ARRAY, None),
        T::Geometry => of(Physical::BYTE_ARRAY, Some(LogicalType::geometry(None))),
        T::Uuid => of(Physical::FIXED_LEN_BYTE_ARRAY, Some(LogicalType::Uuid)).with_length(16),
        T::Int128 | T::UInt128 | T::List | T::Struct | T::Map | T::Null | T::Unsupported(_) => {
            return Err(ParquetError::General(format!(
                "{} has no Parquet form",
                column.sql_type()
            )));
        }
    };
    builder.with_repetition(repetition).with_id(id).build()
}
