//! Between arrays and [`Value`]s.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, AsArray, BinaryArray, BooleanArray, FixedSizeBinaryArray,
    ListArray, MapArray, PrimitiveArray, StringViewArray, StructArray, UInt32Array, make_array,
    new_null_array,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::take;
use arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, Decimal256Type, Float32Type, Float64Type, Int8Type,
    Int16Type, Int32Type, Int64Type, IntervalMonthDayNano, IntervalMonthDayNanoType, UInt8Type,
    UInt16Type, UInt32Type, UInt64Type, i256,
};

use super::cast::{Match, cast};
use super::fields::{data_type, element_field, entries_field, entry_fields, field};
use crate::{Column, ColumnType, Error, Interval, Result, Value};

/// The values of an array that holds the column's type in any Arrow form.
pub fn to_values(array: &ArrayRef, column: &Column) -> Result<Vec<Value>> {
    use ColumnType as T;
    if *array.data_type() != data_type(column) {
        return read(&cast(array, column, column, Match::Name)?, column);
    }
    match column.column_type {
        T::Unsupported(_) => column.check_supported().map(|()| Vec::new()),
        _ => read(array, column),
    }
}

fn read(array: &ArrayRef, column: &Column) -> Result<Vec<Value>> {
    use ColumnType as T;
    fn each<V>(
        values: impl IntoIterator<Item = Option<V>>,
        make: impl Fn(V) -> Value,
    ) -> Vec<Value> {
        values.into_iter().map(|value| value.map_or(Value::Null, &make)).collect()
    }
    fn integers<P: ArrowPrimitiveType<Native: Into<i128>>>(array: &ArrayRef) -> Vec<Value> {
        each(array.as_primitive::<P>(), |value| Value::Integer(value.into()))
    }
    let rows = || (0..array.len()).map(|row| array.is_valid(row).then_some(row));
    Ok(match &column.column_type {
        T::Null | T::Unsupported(_) => vec![Value::Null; array.len()],
        T::Boolean => each(array.as_boolean(), Value::Boolean),
        T::Int8 => integers::<Int8Type>(array),
        T::Int16 => integers::<Int16Type>(array),
        T::Int32 => integers::<Int32Type>(array),
        T::Int64 => integers::<Int64Type>(array),
        T::UInt8 => integers::<UInt8Type>(array),
        T::UInt16 => integers::<UInt16Type>(array),
        T::UInt32 => integers::<UInt32Type>(array),
        T::UInt64 => integers::<UInt64Type>(array),
        wide @ (T::Int128 | T::UInt128) => {
            let value = |value: i256| match (wide, value.to_parts(), value.to_i128()) {
                (T::UInt128, (low, 0), _) => Ok(Value::Unsigned(low)),
                (T::Int128, _, Some(value)) => Ok(Value::Integer(value)),
                _ => Err(Error::invalid(format!(
                    "{value} does not fit the type {}",
                    wide.sql_name()
                ))),
            };
            let values = array.as_primitive::<Decimal256Type>().iter();
            values.map(|v| v.map_or(Ok(Value::Null), value)).collect::<Result<_>>()?
        }
        T::Float32 => each(array.as_primitive::<Float32Type>(), |v| Value::Float(v.into())),
        T::Float64 => each(array.as_primitive::<Float64Type>(), Value::Float),
        T::Decimal { .. } => each(array.as_primitive::<Decimal128Type>(), Value::Decimal),
        T::Date => each(array.as_primitive::<Date32Type>(), Value::Date),
        T::Time | T::TimeNs | T::TimeTz => each(&ticks(array)?, Value::Time),
        T::Timestamp(_) | T::TimestampTz => each(&ticks(array)?, Value::Timestamp),
        T::Interval => each(array.as_primitive::<IntervalMonthDayNanoType>(), |v| {
            Value::Interval(Interval {
                months: v.months,
                days: v.days,
                micros: v.nanoseconds / 1000,
            })
        }),
        T::Varchar | T::Json => each(array.as_string_view(), |text| Value::Text(text.into())),
        T::Blob | T::Geometry => each(array.as_binary::<i32>(), |bytes| Value::Blob(bytes.into())),
        T::Uuid => each(array.as_fixed_size_binary(), |bytes| {
            Value::Uuid(bytes.iter().fold(0, |value, byte| value << 8 | u128::from(*byte)))
        }),
        T::List => {
            let (list, element) = (array.as_list::<i32>(), column.child(0)?);
            let items = |row| read(&list.value(row), element).map(Value::List);
            rows().map(|row| row.map_or(Ok(Value::Null), items)).collect::<Result<_>>()?
        }
        T::Map => {
            let (keys, values) = (column.child(0)?, column.child(1)?);
            let entries = |row| {
                let entries = array.as_map().value(row);
                let keys = read(entries.column(0), keys)?.into_iter();
                Ok(Value::Map(keys.zip(read(entries.column(1), values)?).collect()))
            };
            rows().map(|row| row.map_or(Ok(Value::Null), entries)).collect::<Result<_>>()?
        }
        T::Struct => {
            let fields = array.as_struct().columns().iter().zip(&column.children);
            let fields =
                fields.map(|(array, field)| read(array, field)).collect::<Result<Vec<_>>>()?;
            each(rows(), |row| {
                Value::Struct(fields.iter().map(|field| field[row].clone()).collect())
            })
        }
    })
}

/// The same bytes under another type of the same width.
pub(super) fn reinterpret(array: &dyn Array, data_type: DataType) -> Result<ArrayRef> {
    Ok(make_array(array.to_data().into_builder().data_type(data_type).build()?))
}

/// The counts in an array of 64-bit times or timestamps.
pub(super) fn ticks(array: &dyn Array) -> Result<PrimitiveArray<Int64Type>> {
    Ok(reinterpret(array, DataType::Int64)?.as_primitive().clone())
}

/// An array of `length` copies of one value.
pub fn repeat(value: &Value, column: &Column, length: usize) -> Result<ArrayRef> {
    match value {
        Value::Null => Ok(new_null_array(&data_type(column), length)),
        _ => Ok(take(&to_array([value], column)?, &UInt32Array::from_value(0, length), None)?),
    }
}

/// An array of the column's Arrow type.
pub fn to_array<'a>(
    values: impl IntoIterator<Item = &'a Value>,
    column: &Column,
) -> Result<ArrayRef> {
    build(&values.into_iter().collect::<Vec<_>>(), column)
}

/// Picks the contents out of each value that is not NULL.
macro_rules! pick {
    ($values:expr, $column:expr, $($pattern:pat => $content:expr),+) => {
        $values.iter().map(|value| match value {
            Value::Null => Ok(None),
            $($pattern => $content.map(Some).ok_or_else(|| misfit(value, $column)),)+
            _ => Err(misfit(value, $column)),
        })
    };
}

fn misfit(value: &Value, column: &Column) -> Error {
    crate::text::not_valid(&value.to_text(column).unwrap_or_default(), &column.sql_type())
}

fn build(values: &[&Value], column: &Column) -> Result<ArrayRef> {
    use ColumnType as T;
    fn primitive<P: ArrowPrimitiveType>(
        values: impl Iterator<Item = Result<Option<P::Native>>>,
        column: &Column,
    ) -> Result<ArrayRef> {
        reinterpret(&values.collect::<Result<PrimitiveArray<P>>>()?, data_type(column))
    }
    fn integers<P: ArrowPrimitiveType<Native: TryFrom<i128>>>(
        values: &[&Value],
        column: &Column,
    ) -> Result<ArrayRef> {
        primitive::<P>(pick!(values, column, Value::Integer(v) => (*v).try_into().ok()), column)
    }
    match &column.column_type {
        T::Null | T::Unsupported(_) => Ok(new_null_array(&data_type(column), values.len())),
        T::Boolean => {
            let values = pick!(values, column, Value::Boolean(v) => Some(*v));
            Ok(Arc::new(values.collect::<Result<BooleanArray>>()?))
        }
        T::Int8 => integers::<Int8Type>(values, column),
        T::Int16 => integers::<Int16Type>(values, column),
        T::Int32 => integers::<Int32Type>(values, column),
        T::Int64 => integers::<Int64Type>(values, column),
        T::UInt8 => integers::<UInt8Type>(values, column),
        T::UInt16 => integers::<UInt16Type>(values, column),
        T::UInt32 => integers::<UInt32Type>(values, column),
        T::UInt64 => integers::<UInt64Type>(values, column),
        T::Int128 | T::UInt128 => primitive::<Decimal256Type>(
            pick!(values, column,
                Value::Integer(v) => Some(i256::from_i128(*v)),
                Value::Unsigned(v) => Some(i256::from_parts(*v, 0))),
            column,
        ),
        T::Float32 => primitive::<Float32Type>(
            pick!(values, column, Value::Float(v) => Some(*v as f32)),
            column,
        ),
        T::Float64 => {
            primitive::<Float64Type>(pick!(values, column, Value::Float(v) => Some(*v)), column)
        }
        T::Decimal { .. } => primitive::<Decimal128Type>(
            pick!(values, column, Value::Decimal(v) => Some(*v)),
            column,
        ),
        T::Date => {
            primitive::<Date32Type>(pick!(values, column, Value::Date(v) => Some(*v)), column)
        }
        T::Time | T::TimeNs | T::TimeTz | T::Timestamp(_) | T::TimestampTz => {
            primitive::<Int64Type>(
                pick!(values, column, Value::Time(v) | Value::Timestamp(v) => Some(*v)),
                column,
            )
        }
        T::Interval => {
            let interval = |v: &Interval| {
                Some(IntervalMonthDayNano::new(v.months, v.days, v.micros.checked_mul(1000)?))
            };
            primitive::<IntervalMonthDayNanoType>(
                pick!(values, column, Value::Interval(v) => interval(v)),
                column,
            )
        }
        T::Varchar | T::Json => {
            let values = pick!(values, column, Value::Text(v) => Some(v.as_str()));
            Ok(Arc::new(values.collect::<Result<StringViewArray>>()?))
        }
        T::Blob | T::Geometry => {
            let values = pick!(values, column, Value::Blob(v) => Some(v.as_slice()));
            Ok(Arc::new(values.collect::<Result<BinaryArray>>()?))
        }
        T::Uuid => {
            let values = pick!(values, column, Value::Uuid(v) => Some(v.to_be_bytes()));
            let values = values.collect::<Result<Vec<_>>>()?.into_iter();
            Ok(Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(values, 16)?))
        }
        T::List | T::Struct | T::Map => build_nested(values, column),
    }
}

fn build_nested(values: &[&Value], column: &Column) -> Result<ArrayRef> {
    fn offsets<V>(rows: &[Option<&Vec<V>>]) -> OffsetBuffer<i32> {
        OffsetBuffer::from_lengths(rows.iter().map(|row| row.map_or(0, Vec::len)))
    }
    let nulls = Some(values.iter().map(|value| **value != Value::Null).collect::<NullBuffer>());
    match column.column_type {
        ColumnType::List => {
            let rows =
                pick!(values, column, Value::List(v) => Some(v)).collect::<Result<Vec<_>>>()?;
            let element = column.child(0)?;
            let items = to_array(rows.iter().flatten().copied().flatten(), element)?;
            Ok(Arc::new(ListArray::try_new(element_field(element), offsets(&rows), items, nulls)?))
        }
        ColumnType::Map => {
            let rows =
                pick!(values, column, Value::Map(v) => Some(v)).collect::<Result<Vec<_>>>()?;
            let (key, value) = (column.child(0)?, column.child(1)?);
            let entries = || rows.iter().flatten().copied().flatten();
            let arrays = vec![
                to_array(entries().map(|e| &e.0), key)?,
                to_array(entries().map(|e| &e.1), value)?,
            ];
            let entries = StructArray::try_new(entry_fields(key, value), arrays, None)?;
            Ok(Arc::new(MapArray::try_new(
                entries_field(key, value),
                offsets(&rows),
                entries,
                nulls,
                false,
            )?))
        }
        _ => {
            let rows =
                pick!(values, column, Value::Struct(v) => Some(v)).collect::<Result<Vec<_>>>()?;
            let arrays = column.children.iter().enumerate().map(|(index, child)| {
                to_array(
                    rows.iter()
                        .map(|row| row.and_then(|row| row.get(index)).unwrap_or(&Value::Null)),
                    child,
                )
            });
            let fields = column.children.iter().map(field).collect();
            Ok(Arc::new(StructArray::try_new_with_length(
                fields,
                arrays.collect::<Result<_>>()?,
                nulls,
                rows.len(),
            )?))
        }
    }
}
