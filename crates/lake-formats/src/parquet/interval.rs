//! Arrow's Parquet code drops the months of an interval, so intervals cross it as twelve bytes.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, FixedSizeBinaryArray, IntervalMonthDayNanoArray, make_array,
};
use arrow::datatypes::{IntervalMonthDayNano, IntervalMonthDayNanoType};
use lake_spec::{Column, ColumnType, Error, Interval, Result, Value};

use super::layout::map_children;

const NANOS_PER_MILLI: i64 = 1_000_000;

/// Turns the twelve-byte intervals in an array that was read from Parquet into Arrow's.
pub fn decode_intervals(array: &ArrayRef, column: &Column) -> Result<ArrayRef> {
    map_intervals(array, column, &|array| {
        let Some(stored) = array.as_fixed_size_binary_opt() else { return Ok(Arc::clone(array)) };
        let interval = |bytes: &[u8]| match bytes.as_chunks::<4>().0 {
            [months, days, millis] => Some(IntervalMonthDayNano::new(
                i32::from_le_bytes(*months),
                i32::from_le_bytes(*days),
                i64::from(u32::from_le_bytes(*millis)) * NANOS_PER_MILLI,
            )),
            _ => None,
        };
        Ok(Arc::new(
            stored
                .iter()
                .map(|bytes| bytes.and_then(interval))
                .collect::<IntervalMonthDayNanoArray>(),
        ))
    })
}

/// The way there, which fails for an interval that Parquet would change.
pub(super) fn encode_intervals(array: &ArrayRef, column: &Column) -> Result<ArrayRef> {
    map_intervals(array, column, &|array| {
        let intervals = array.as_primitive::<IntervalMonthDayNanoType>().iter();
        let stored = intervals
            .map(|interval| interval.map(encode).transpose())
            .collect::<Result<Vec<_>>>()?;
        Ok(Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(stored.into_iter(), 12)?))
    })
}

fn encode(
    IntervalMonthDayNano { months, days, nanoseconds }: IntervalMonthDayNano,
) -> Result<Vec<u8>> {
    let interval = Interval { months, days, micros: nanoseconds / 1000 };
    if let Some(parts) = interval.parquet_parts() {
        return Ok(parts.map(u32::to_le_bytes).concat());
    }
    let text = Value::Interval(interval).to_scalar_text(&ColumnType::Interval).unwrap_or_default();
    Err(Error::invalid(format!("Parquet cannot hold the interval '{text}'"))
        .hint("it holds no negative part, no part of a millisecond, and at most 1193 hours; store a number of seconds"))
}

fn map_intervals(
    array: &ArrayRef,
    column: &Column,
    convert: &dyn Fn(&ArrayRef) -> Result<ArrayRef>,
) -> Result<ArrayRef> {
    if column.column_type == ColumnType::Interval {
        return convert(array);
    }
    if !column.walk().iter().any(|c| c.column_type == ColumnType::Interval) {
        return Ok(Arc::clone(array));
    }
    // A map's one Arrow child is the struct of its key and value.
    let entries = [Column::nested("", ColumnType::Struct, column.children.clone())];
    let members =
        if column.column_type == ColumnType::Map { &entries[..] } else { &column.children };
    let data = array.to_data();
    let children = (data.child_data().iter().zip(members))
        .map(|(child, member)| {
            Ok(map_intervals(&make_array(child.clone()), member, convert)?.to_data())
        })
        .collect::<Result<Vec<_>>>()?;
    let mut types = children.iter().map(|child| child.data_type().clone());
    let data_type =
        map_children(data.data_type(), &mut |old| types.next().unwrap_or_else(|| old.clone()));
    Ok(make_array(data.into_builder().data_type(data_type).child_data(children).build()?))
}
