//! Gathers the statistics of rows as they are written.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, AsArray, BooleanArray, PrimitiveArray, StringViewArray,
    UInt64Array, downcast_primitive_array,
};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{self, filter, is_not_null, take};
use arrow::datatypes::{Float32Type, Float64Type};

use super::values::to_values;
use crate::{Column, ColumnId, ColumnStats, ColumnType, Result, Value};

/// Exact statistics for each leaf column of the arrays that it is shown.
#[derive(Debug, Default)]
pub struct StatsCollector(BTreeMap<ColumnId, ColumnStats>);

impl StatsCollector {
    /// Takes in an array of the column's own Arrow type.
    pub fn add(&mut self, array: &ArrayRef, column: &Column) -> Result<()> {
        self.add_below(array, column, 0)
    }

    /// The statistics by column id.
    pub fn finish(self) -> BTreeMap<ColumnId, ColumnStats> {
        self.0
    }

    /// `absent` counts NULL and empty parents, which DuckDB counts as NULLs of each leaf.
    fn add_below(&mut self, array: &ArrayRef, column: &Column, absent: usize) -> Result<()> {
        let (children, absent_here) = match column.column_type {
            ColumnType::Struct => {
                let present = filter(array, &is_not_null(array)?)?;
                (present.as_struct().columns().to_vec(), array.null_count())
            }
            ColumnType::List => {
                let list = array.as_list::<i32>();
                let (positions, absent) = members(array, list.offsets());
                (vec![take(list.values(), &positions, None)?], absent)
            }
            ColumnType::Map => {
                let map = array.as_map();
                let (positions, absent) = members(array, map.offsets());
                (
                    vec![
                        take(map.keys(), &positions, None)?,
                        take(map.values(), &positions, None)?,
                    ],
                    absent,
                )
            }
            _ => return self.add_leaf(array, column, absent),
        };
        (children.iter().zip(&column.children))
            .try_for_each(|(array, child)| self.add_below(array, child, absent + absent_here))
    }

    fn add_leaf(&mut self, array: &ArrayRef, column: &Column, absent: usize) -> Result<()> {
        let stats = self.0.entry(column.id).or_default();
        *stats.null_count.get_or_insert(0) += (array.null_count() + absent) as i64;
        *stats.value_count.get_or_insert(0) += (array.len() - array.null_count()) as i64;
        if !column.column_type.has_bounds() {
            return Ok(());
        }
        let is_number = match column.column_type {
            ColumnType::Float32 => {
                Some(BooleanArray::from_unary(array.as_primitive::<Float32Type>(), |v| !v.is_nan()))
            }
            ColumnType::Float64 => {
                Some(BooleanArray::from_unary(array.as_primitive::<Float64Type>(), |v| !v.is_nan()))
            }
            _ => None,
        };
        let mut array = Arc::clone(array);
        if let Some(is_number) = is_number {
            let has_nan = is_number.false_count() > 0;
            *stats.contains_nan.get_or_insert(false) |= has_nan;
            if has_nan {
                array = filter(&array, &is_number)?;
            }
        }
        if let Some((min, max)) = bounds(&array, column)? {
            stats.widen(min, max);
        }
        Ok(())
    }
}

/// The positions of the members of lists that are not NULL, and how many lists have none.
fn members(array: &ArrayRef, offsets: &OffsetBuffer<i32>) -> (UInt64Array, usize) {
    let rows = offsets
        .windows(2)
        .enumerate()
        .filter(|(row, range)| array.is_valid(*row) && range[0] < range[1]);
    let positions = rows.clone().flat_map(|(_, range)| range[0] as u64..range[1] as u64);
    (UInt64Array::from_iter_values(positions), array.len() - rows.count())
}

fn bounds(array: &ArrayRef, column: &Column) -> Result<Option<(Value, Value)>> {
    fn primitive<P: ArrowPrimitiveType>(array: &PrimitiveArray<P>) -> ArrayRef {
        let pair = PrimitiveArray::<P>::from_iter([compute::min(array), compute::max(array)]);
        Arc::new(pair.with_data_type(array.data_type().clone()))
    }
    if let Some(texts) = array.as_string_view_opt() {
        let pair = text_bounds(texts);
        return Ok(pair.map(|(min, max)| (Value::Text(min.into()), Value::Text(max.into()))));
    }
    let candidates = downcast_primitive_array!(array => primitive(array), _ => Arc::clone(array));
    let mut stats = ColumnStats::default();
    for value in to_values(&candidates, column)?.into_iter().filter(|value| *value != Value::Null) {
        stats.widen(value.clone(), value);
    }
    Ok(stats.bounds)
}

/// A view has the first four bytes of its text, which is enough to pass over most.
fn text_bounds(texts: &StringViewArray) -> Option<(&str, &str)> {
    let (views, start) = (texts.views(), |view: u128| ((view >> 32) as u32).swap_bytes());
    let mut rows = (0..texts.len()).filter(|row| texts.is_valid(*row));
    let mut least = rows.next()?;
    let mut most = least;
    for row in rows {
        let (own, low, high) = (views[row], views[least], views[most]);
        if start(own) <= start(low) && own != low && texts.value(row) < texts.value(least) {
            least = row;
        }
        if start(own) >= start(high) && own != high && texts.value(row) > texts.value(most) {
            most = row;
        }
    }
    Some((texts.value(least), texts.value(most)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bounds_of_texts_go_by_all_their_bytes() {
        let all = [
            "",
            "a",
            "a\0",
            "ab",
            "abcd",
            "abcde",
            "abcd and a long end",
            "abcd and a long",
            "é",
            "z",
        ];
        for chosen in 0..1 << all.len() {
            let mut own: Vec<_> = all
                .iter()
                .zip(0..)
                .map(|(text, bit)| (chosen >> bit & 1 == 1).then_some(*text))
                .collect();
            own.rotate_left(chosen % all.len());
            let expected =
                own.iter().flatten().copied().min().zip(own.iter().flatten().copied().max());
            assert_eq!(text_bounds(&own.into_iter().collect()), expected);
        }
    }
}
