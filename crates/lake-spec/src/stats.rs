//! Column statistics. DuckDB answers queries from them, so a bound is right or it is left out.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use crate::{ColumnType, Value};

/// The longest string bound that is stored, in bytes.
const MAX_BOUND: usize = 256;

/// What is known of one leaf column in one file or one set of inlined rows. `None` is unknown.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ColumnStats {
    /// How many values are not NULL.
    pub value_count: Option<i64>,
    /// How many are NULL.
    pub null_count: Option<i64>,
    /// The least and the greatest value, NaN left out.
    pub bounds: Option<(Value, Value)>,
    /// Whether a float column holds a NaN.
    pub contains_nan: Option<bool>,
}

impl ColumnStats {
    /// Reads a file's bounds for a column that now has the type `column_type`.
    ///
    /// The file may be older than a widening. Text carries over exactly to every wider type but a
    /// float, whose bounds are therefore moved out to the next `float32`.
    pub fn parse_bounds(min: &str, max: &str, column_type: &ColumnType) -> Option<(Value, Value)> {
        let parse =
            |text| Value::parse_scalar(text, column_type).filter(|_| column_type.has_bounds());
        Some(match (parse(min)?, parse(max)?) {
            (Value::Float(min), Value::Float(max)) if min.is_nan() || max.is_nan() => return None,
            (Value::Float(min), Value::Float(max)) => (
                Value::Float((min as f32).next_down().into()),
                Value::Float((max as f32).next_up().into()),
            ),
            bounds => bounds,
        })
    }

    /// Widens the bounds to hold `min` and `max`.
    pub fn widen(&mut self, min: Value, max: Value) {
        self.bounds = Some(hull(self.bounds.take(), min, max));
    }

    /// The bounds as `ducklake_file_column_stats` stores them.
    pub fn bounds_text(&self, column_type: &ColumnType) -> Option<(String, String)> {
        match self.bounds.as_ref()? {
            (Value::Text(min), Value::Text(max)) => {
                let bounds =
                    (min[..min.floor_char_boundary(MAX_BOUND)].to_owned(), upper_bound(max)?);
                // PostgreSQL's text cannot hold NUL, and DuckDB pastes bounds into its SQL.
                (!bounds.0.contains('\0') && !bounds.1.contains('\0')).then_some(bounds)
            }
            (Value::Boolean(min), Value::Boolean(max)) => {
                Some((u8::from(*min).to_string(), u8::from(*max).to_string()))
            }
            (min, max) => min.to_scalar_text(column_type).zip(max.to_scalar_text(column_type)),
        }
    }
}

fn hull(bounds: Option<(Value, Value)>, min: Value, max: Value) -> (Value, Value) {
    let Some((low, high)) = bounds else { return (min, max) };
    (
        if min.compare(&low) == Some(Ordering::Less) { min } else { low },
        if max.compare(&high) == Some(Ordering::Greater) { max } else { high },
    )
}

/// Short text that sorts at or after `text`.
fn upper_bound(text: &str) -> Option<String> {
    if text.len() <= MAX_BOUND {
        return Some(text.to_owned());
    }
    let mut cut = text[..text.floor_char_boundary(MAX_BOUND)].to_owned();
    loop {
        if let Some(next) = char::from_u32(u32::from(cut.pop()?) + 1) {
            cut.push(next);
            return Some(cut);
        }
    }
}

/// A row of `ducklake_table_column_stats`: what holds for every row that the table ever had.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TableColumnStats {
    /// Whether there is a NULL.
    pub contains_null: Option<bool>,
    /// Whether there is a NaN.
    pub contains_nan: Option<bool>,
    /// The least and greatest value. To DuckDB `None` says that there are no values yet.
    pub bounds: Option<(String, String)>,
}

impl TableColumnStats {
    /// The row for a table's first data, or `None` if only a missing row would tell the truth.
    pub fn first(new: &ColumnStats, column_type: &ColumnType) -> Option<Self> {
        let bounds = new.bounds_text(column_type);
        (bounds.is_some() || new.value_count == Some(0)).then(|| Self {
            contains_null: new.null_count.map(|count| count > 0),
            contains_nan: new.contains_nan,
            bounds,
        })
    }

    /// The row after more data, or `None` if the row has to go.
    pub fn merge(self, new: &ColumnStats, column_type: &ColumnType) -> Option<Self> {
        let new = Self::first(new, column_type)?;
        let either = |a: Option<bool>, b: Option<bool>| a.zip(b).map(|(a, b)| a || b);
        let bounds = match (self.bounds, new.bounds) {
            (old, None) => old,
            // DuckDB also leaves NULL bounds where it has lost them, so they may hide values.
            (None, Some(_)) => return None,
            (Some(old), Some(new)) => {
                let parse = |text: &str| Value::parse_scalar(text, column_type);
                let old = (parse(&old.0)?, parse(&old.1)?);
                let bounds = Some(hull(Some(old), parse(&new.0)?, parse(&new.1)?));
                Some(ColumnStats { bounds, ..ColumnStats::default() }.bounds_text(column_type)?)
            }
        };
        Some(Self {
            contains_null: either(self.contains_null, new.contains_null),
            contains_nan: either(self.contains_nan, new.contains_nan),
            bounds,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stats(bounds: Option<(Value, Value)>, value_count: i64) -> ColumnStats {
        ColumnStats {
            value_count: Some(value_count),
            null_count: Some(0),
            bounds,
            contains_nan: None,
        }
    }

    fn integers(min: i128, max: i128) -> ColumnStats {
        stats(Some((Value::Integer(min), Value::Integer(max))), 2)
    }

    #[test]
    fn a_float32_bound_still_holds_after_widening() {
        let (_, max) = ColumnStats::parse_bounds("0.1", "0.1", &ColumnType::Float64).unwrap();
        assert_ne!(max.compare(&Value::Float(0.1_f32.into())), Some(Ordering::Less));
    }

    #[test]
    fn long_strings_get_short_bounds_that_enclose_them() {
        for text in ["é".repeat(300), format!("a{}", "\u{10FFFF}".repeat(99))] {
            let value = Value::Text(text.clone());
            let stats = stats(Some((value.clone(), value)), 1);
            let (min, max) = stats.bounds_text(&ColumnType::Varchar).unwrap();
            assert!(min <= text && text < max && max.len() <= MAX_BOUND + 1);
        }
    }

    #[test]
    fn table_bounds_widen_by_value_and_not_by_text() {
        let first = TableColumnStats::first(&integers(9, 20), &ColumnType::Int32).unwrap();
        let merged = first.merge(&integers(10, 100), &ColumnType::Int32).unwrap();
        assert_eq!(merged.bounds, Some(("9".into(), "100".into())));
    }

    #[test]
    fn values_without_bounds_remove_the_table_row() {
        let first = TableColumnStats::first(&integers(1, 2), &ColumnType::Int32).unwrap();
        assert_eq!(first.clone().merge(&stats(None, 5), &ColumnType::Int32), None);
        assert_eq!(first.clone().merge(&stats(None, 0), &ColumnType::Int32), Some(first));
    }
}
