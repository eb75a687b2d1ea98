//! Leaves files out in the catalog query itself.
//!
//! Bounds are stored as text of whatever type the column once had, so this test is coarse on
//! purpose: it keeps every doubtful file. The scan then tests the rest against typed bounds.

use std::cmp::Ordering;

use lake_spec::{ColumnId, ColumnStats, ColumnType, Value};

use crate::backend::{Cell, Dialect};

/// The values of one column that a filter can accept, both ends included.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub struct ColumnRange {
    pub column: ColumnId,
    pub column_type: ColumnType,
    pub lower: Option<Value>,
    pub upper: Option<Value>,
}

impl ColumnRange {
    /// Whether a file with these statistics may have a value in it.
    pub(crate) fn may_hold(&self, stats: Option<&ColumnStats>) -> bool {
        let stats =
            stats.filter(|own| !self.column_type.is_float() || own.contains_nan == Some(false));
        let Some((min, max)) = stats.and_then(|stats| stats.bounds.as_ref()) else { return true };
        let is_beyond = |end: &Option<Value>, bound: &Value, side| {
            end.as_ref().is_some_and(|end| end.compare(bound) == Some(side))
        };
        !is_beyond(&self.lower, max, Ordering::Greater)
            && !is_beyond(&self.upper, min, Ordering::Less)
    }
}

/// A query for the ids of files that lie wholly outside the range. Parameter 2 is the table.
pub(crate) fn excluded_files(
    dialect: &Dialect,
    range: &ColumnRange,
    params: &mut Vec<Cell>,
) -> Option<String> {
    let ends = [(&range.lower, "max_value", "<", -1), (&range.upper, "min_value", ">", 1)];
    let tests: Vec<String> = (ends.into_iter())
        .filter_map(|(end, bound, operator, outward)| {
            let (bound, limit) =
                comparable(dialect, bound, end.as_ref()?, &range.column_type, outward)?;
            let mark = format!("${}", params.len() + 1);
            let test = match limit {
                Cell::Text(_) => format!(
                    "{} {operator} {}",
                    (dialect.as_bytes)(&bound),
                    (dialect.as_bytes)(&mark)
                ),
                _ => format!("{bound} {operator} {mark}"),
            };
            params.push(limit);
            Some(test)
        })
        .collect();
    // Bounds leave NaN out, and an unknown flag means that there may be one.
    let no_nan = if range.column_type.is_float() { "AND NOT contains_nan" } else { "" };
    (!tests.is_empty()).then(|| {
        format!(
            "SELECT data_file_id FROM ducklake_file_column_stats \
             WHERE table_id = $2 AND column_id = {} {no_nan} AND ({})",
            range.column,
            tests.join(" OR ")
        )
    })
}

/// SQL for a stored bound, and the end of the range moved `outward` by more than any rounding.
fn comparable(
    dialect: &Dialect,
    bound: &str,
    end: &Value,
    column_type: &ColumnType,
    outward: i8,
) -> Option<(String, Cell)> {
    match end {
        Value::Text(text) if !text.contains('\0') => Some((bound.into(), text.as_str().into())),
        Value::Date(_) | Value::Timestamp(_) => {
            let Value::Date(day) = end.clone().cast(column_type, &ColumnType::Date).ok()? else {
                return None;
            };
            // A stored bound may carry an offset, which moves its day by one.
            let text =
                Value::Date(day.checked_add(outward.into())?).to_scalar_text(&ColumnType::Date)?;
            (text.len() == "YYYY-MM-DD".len()).then(|| ((dialect.as_day)(bound), text.into()))
        }
        _ if column_type.is_numeric() => {
            let number: f64 = end.to_scalar_text(column_type)?.parse().ok()?;
            // A float's bound may have been written while the column was a `float32`.
            let slack = number.abs() * if column_type.is_float() { 1e-6 } else { 1e-12 } + 1e-40;
            let limit = number + f64::from(outward) * slack;
            limit.is_finite().then(|| ((dialect.as_number)(bound), Cell::Real(limit)))
        }
        _ => None,
    }
}
