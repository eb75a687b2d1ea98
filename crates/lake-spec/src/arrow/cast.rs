//! Casts arrays from one column type to another, as DuckDB does.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, MapArray, StructArray, new_null_array};
use arrow::compute::{CastOptions, cast_with_options, is_null, nullif};
use arrow::datatypes::{
    DataType, Field, Float32Type, Float64Type, IntervalMonthDayNano, IntervalMonthDayNanoType,
    TimestampMicrosecondType,
};

use super::fields::{data_type, element_field, entries_field, entry_fields, field, time_unit};
use super::values::{reinterpret, repeat, ticks, to_array, to_values};
use crate::text::time::DAY;
use crate::{Column, ColumnType, Error, Result, Value, same_name, sql_name};

/// How the fields of two structs are paired.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Match {
    /// By column id, for stored rows: a field that they lack is newer and takes its initial default.
    Id,
    /// By name, for new rows: a field that they lack is NULL, and one too many is an error.
    Name,
}

/// Fails if no value of the type of `from` could be cast to the type of `to`, with fields by name.
pub fn check_cast(from: &Column, to: &Column) -> Result<()> {
    cast(&new_null_array(&data_type(from), 0), from, to, Match::Name).map(drop)
}

/// Casts an array that holds values of `from`, in any Arrow form, to the Arrow type of `to`.
pub fn cast(array: &ArrayRef, from: &Column, to: &Column, by: Match) -> Result<ArrayRef> {
    use ColumnType as T;
    let (source, target) = (&from.column_type, &to.column_type);
    if *source == T::Null || *array.data_type() == DataType::Null {
        return Ok(new_null_array(&data_type(to), array.len()));
    }
    if let DataType::Dictionary(_, values) = array.data_type() {
        return cast(&strict(array, values)?, from, to, by);
    }
    match (source, target) {
        (T::List, T::List) => cast_list(array, from, to, by),
        (T::Struct, T::Struct) => cast_struct(array, from, to, by),
        (T::Map, T::Map) => cast_map(array, from, to, by),
        (T::Varchar, _) if target.is_nested() => each(array, from, to, |value| match value {
            Value::Text(text) => Value::parse(&text, to),
            other => Ok(other),
        }),
        (_, T::Varchar) if source.is_nested() => {
            each(array, from, to, |value| Ok(value.to_text(from).map_or(Value::Null, Value::Text)))
        }
        (_, T::Json) if source.is_nested() => each(array, from, to, |value| match value {
            Value::Null => Ok(value),
            _ => Ok(Value::Text(value.to_json(from))),
        }),
        _ if source.is_nested() || target.is_nested() || !source.can_cast_to(target) => {
            Err(Error::invalid(format!("{} cannot be cast to {}", from.sql_type(), to.sql_type())))
        }
        // Nothing here can tell whether bytes are well-known binary.
        (T::Blob, T::Geometry) if by == Match::Name => {
            Err(Error::invalid("BLOB cannot be cast to GEOMETRY"))
        }
        _ if source == target => normalize(array, to).map(with_plain_nans),
        // Stored JSON was checked when it was written.
        (T::Json, T::Varchar) => normalize(array, to),
        (T::Varchar, T::Json) if by == Match::Id => normalize(array, to),
        _ => {
            let quick = arrow_agrees(source, target)
                .then(|| strict(array, &data_type(to)).ok().map(with_plain_nans));
            // The slow way also names the value that does not fit.
            quick.flatten().map_or_else(|| each(array, from, to, |v| v.cast(source, target)), Ok)
        }
    }
}

/// Whether Arrow's cast kernel rounds and overflows as DuckDB does.
fn arrow_agrees(from: &ColumnType, to: &ColumnType) -> bool {
    let is_decimal = |t: &ColumnType| matches!(t, ColumnType::Decimal { .. });
    let is_wide = |t: &ColumnType| matches!(t, ColumnType::Int128 | ColumnType::UInt128);
    match from {
        _ if is_wide(from) || is_wide(to) => false,
        ColumnType::Float32 => *to == ColumnType::Float64,
        ColumnType::Decimal { precision, .. } => {
            is_decimal(to) || (*to == ColumnType::Float64 && *precision <= 15)
        }
        _ => from.is_integer() && to.is_numeric(),
    }
}

/// Arithmetic can give a NaN the minus sign, and Arrow then sorts it below every number.
fn with_plain_nans(array: ArrayRef) -> ArrayRef {
    if let Some(floats) = array
        .as_primitive_opt::<Float64Type>()
        .filter(|floats| floats.values().iter().any(|v| v.is_nan()))
    {
        return Arc::new(floats.unary::<_, Float64Type>(|v| if v.is_nan() { f64::NAN } else { v }));
    }
    if let Some(floats) = array
        .as_primitive_opt::<Float32Type>()
        .filter(|floats| floats.values().iter().any(|v| v.is_nan()))
    {
        return Arc::new(floats.unary::<_, Float32Type>(|v| if v.is_nan() { f32::NAN } else { v }));
    }
    array
}

fn strict(array: &dyn Array, to: &DataType) -> Result<ArrayRef> {
    Ok(cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() })?)
}

/// Changes the Arrow form of values that already have the column's type.
fn normalize(array: &ArrayRef, column: &Column) -> Result<ArrayRef> {
    match (array.data_type(), data_type(column)) {
        (from, to) if *from == to => Ok(Arc::clone(array)),
        (DataType::Timestamp(unit, Some(_)), to) => {
            let from = ColumnType::Timestamp(time_unit(*unit));
            let micros = ticks(array)?.try_unary::<_, TimestampMicrosecondType, _>(|count| {
                match Value::Timestamp(count).cast(&from, &ColumnType::TIMESTAMP)? {
                    Value::Timestamp(micros) => Ok::<_, Error>(micros),
                    _ => Ok(count),
                }
            })?;
            reinterpret(&micros, to)
        }
        // The difference of two timestamps, which DuckDB gives as days and a rest.
        (DataType::Duration(unit), _) => {
            let unit = time_unit(*unit).nanos();
            let intervals = ticks(array)?.try_unary::<_, IntervalMonthDayNanoType, _>(|count| {
                let nanos = i128::from(count) * unit;
                let days = i32::try_from(nanos / DAY)
                    .map_err(|_| Error::invalid("a duration is too long for an INTERVAL"))?;
                Ok::<_, Error>(IntervalMonthDayNano::new(0, days, (nanos % DAY) as i64))
            })?;
            Ok(Arc::new(intervals))
        }
        (_, to) => strict(array, &to),
    }
}

fn each(
    array: &ArrayRef,
    from: &Column,
    to: &Column,
    convert: impl Fn(Value) -> Result<Value>,
) -> Result<ArrayRef> {
    let values = to_values(array, from)?.into_iter().map(convert);
    to_array(&values.collect::<Result<Vec<_>>>()?, to)
}

fn cast_list(array: &ArrayRef, from: &Column, to: &Column, by: Match) -> Result<ArrayRef> {
    let array = match array.data_type() {
        DataType::LargeList(element)
        | DataType::FixedSizeList(element, _)
        | DataType::ListView(element)
        | DataType::LargeListView(element) => {
            let element = Field::clone(element).with_nullable(true);
            strict(array, &DataType::List(Arc::new(element)))?
        }
        _ => Arc::clone(array),
    };
    let list = array.as_list_opt::<i32>().ok_or_else(|| other_form(&array, from))?;
    let element = to.child(0)?;
    let values = cast(list.values(), from.child(0)?, element, by)?;
    let (offsets, nulls) = (list.offsets().clone(), list.nulls().cloned());
    Ok(Arc::new(ListArray::try_new(element_field(element), offsets, values, nulls)?))
}

fn cast_map(array: &ArrayRef, from: &Column, to: &Column, by: Match) -> Result<ArrayRef> {
    let map = array.as_map_opt().ok_or_else(|| other_form(array, from))?;
    let (key, value) = (to.child(0)?, to.child(1)?);
    let arrays = vec![
        cast(map.keys(), from.child(0)?, key, by)?,
        cast(map.values(), from.child(1)?, value, by)?,
    ];
    let entries = StructArray::try_new(entry_fields(key, value), arrays, None)?;
    let (offsets, nulls) = (map.offsets().clone(), map.nulls().cloned());
    Ok(Arc::new(MapArray::try_new(entries_field(key, value), offsets, entries, nulls, false)?))
}

fn cast_struct(array: &ArrayRef, from: &Column, to: &Column, by: Match) -> Result<ArrayRef> {
    let source = array.as_struct_opt().ok_or_else(|| other_form(array, from))?;
    let pairs = |a: &Column, b: &Column| match by {
        Match::Id => a.id == b.id,
        Match::Name => same_name(&a.name, &b.name),
    };
    // `ROW(1, 2)` has no names.
    let is_unnamed = |column: &Column| column.children.iter().all(|field| field.name.is_empty());
    let by_position = std::ptr::eq(from, to) || is_unnamed(from) || is_unnamed(to);
    if by_position && from.children.len() != to.children.len() {
        return Err(Error::invalid(format!(
            "{} cannot be cast to {}",
            from.sql_type(),
            to.sql_type()
        )));
    }
    let extra = from.children.iter().find(|f| !to.children.iter().any(|target| pairs(f, target)));
    if let Some(extra) = extra.filter(|_| by == Match::Name && !by_position) {
        return Err(Error::invalid(format!(
            "{} has no field {}",
            to.sql_type(),
            sql_name(&extra.name)
        )));
    }
    // Arrow lets a NULL struct have values in its fields, and DataFusion would show them.
    let is_absent = is_null(source)?;
    let masked = |array: ArrayRef| -> Result<ArrayRef> {
        let is_needed = source.null_count() > 0 && *array.data_type() != DataType::Null;
        Ok(if is_needed { nullif(&array, &is_absent)? } else { array })
    };
    let arrays = to.children.iter().enumerate().map(|(position, target)| {
        let mut fields = from.children.iter().zip(source.columns());
        let found =
            if by_position { fields.nth(position) } else { fields.find(|(f, _)| pairs(f, target)) };
        match (found, by) {
            (Some((field, array)), _) => cast(&masked(Arc::clone(array))?, field, target, by),
            (None, Match::Id) => masked(repeat(&target.initial_value()?, target, source.len())?),
            (None, Match::Name) => repeat(&Value::Null, target, source.len()),
        }
    });
    let (fields, nulls) = (to.children.iter().map(field).collect(), source.nulls().cloned());
    Ok(Arc::new(StructArray::try_new_with_length(
        fields,
        arrays.collect::<Result<_>>()?,
        nulls,
        source.len(),
    )?))
}

fn other_form(array: &ArrayRef, column: &Column) -> Error {
    Error::unsupported(format!(
        "{} cannot be read from Arrow's {}",
        column.sql_type(),
        array.data_type()
    ))
}
