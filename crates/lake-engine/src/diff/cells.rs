//! From pairs of rows that differ to a line for each cell.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, RecordBatch, StringViewArray, UInt64Array, new_null_array,
};
use datafusion::arrow::compute::take;
use datafusion::arrow::datatypes::{Int64Type, SchemaRef};
use lake_spec::arrow::{data_type, to_values};
use lake_spec::{Column, ColumnType, Value};

use crate::names::shown_key;
use crate::sql::{Comparison, differences};
use crate::{Error, Result, TableName};

pub(super) struct Line {
    pub(super) change: &'static str,
    /// The row of its batch that has the key.
    pub(super) row: Option<u64>,
    pub(super) column: Option<String>,
    pub(super) old: Option<String>,
    pub(super) new: Option<String>,
}

pub(super) struct Cells {
    pub(super) name: TableName,
    pub(super) schema: SchemaRef,
    /// Those to show. In a batch they follow the two numbers.
    pub(super) keys: Vec<Column>,
    /// The columns that are compared, and where their old and new values start in a batch.
    pub(super) values: Vec<Column>,
    pub(super) first_value: usize,
    pub(super) by: Comparison,
    pub(super) tolerance: f64,
}

impl Cells {
    pub(super) fn of_rows(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let numbers = [0, 1].map(|side| batch.column(side).as_primitive::<Int64Type>());
        let mut columns = Vec::new();
        for (column, pair) in self.values.iter().zip(batch.columns()[self.first_value..].chunks(2))
        {
            let sides = [to_values(&pair[0], column)?, to_values(&pair[1], column)?];
            columns.push((column, sides, differences(&pair[0], &pair[1])?));
        }
        let is_key = |index: &usize| {
            self.by.are_keys_unique && self.by.keys.iter().flatten().any(|key| key == index)
        };
        let rest: Vec<_> = (0..columns.len())
            .filter(|index| !is_key(index))
            .map(|index| &columns[index])
            .collect();
        let row_type = Column::nested(
            "",
            ColumnType::Struct,
            rest.iter().map(|(column, ..)| (*column).clone()).collect(),
        );

        let mut lines = Vec::new();
        for row in 0..batch.num_rows() {
            if self.by.are_keys_unique
                && numbers.iter().any(|side| side.is_valid(row) && side.value(row) > 1)
            {
                return Err(self.repeated(batch, row)?);
            }
            let line =
                |change, column, old, new| Line { change, row: Some(row as u64), column, old, new };
            let whole = |side: usize| {
                Value::Struct(rest.iter().map(|(_, sides, _)| sides[side][row].clone()).collect())
                    .to_text(&row_type)
            };
            if numbers[0].is_null(row) {
                lines.push(line("insert", None, None, whole(1)));
            } else if numbers[1].is_null(row) {
                lines.push(line("delete", None, whole(0), None));
            } else {
                for (column, [old, new], _) in
                    columns.iter().filter(|(.., differs)| differs.value(row))
                {
                    if !self.is_tolerated(&old[row], &new[row], &column.column_type) {
                        lines.push(line(
                            "update",
                            Some(column.name.clone()),
                            old[row].to_text(column),
                            new[row].to_text(column),
                        ));
                    }
                }
            }
        }
        self.lines(&lines, Some(batch))
    }

    fn is_tolerated(&self, old: &Value, new: &Value, of: &ColumnType) -> bool {
        let distance = match (old, new) {
            (Value::Float(old), Value::Float(new)) => (old - new).abs(),
            (Value::Integer(old), Value::Integer(new)) => old.abs_diff(*new) as f64,
            (Value::Unsigned(old), Value::Unsigned(new)) => old.abs_diff(*new) as f64,
            (Value::Decimal(old), Value::Decimal(new))
                if let ColumnType::Decimal { scale, .. } = of =>
            {
                old.abs_diff(*new) as f64 / 10_f64.powi((*scale).into())
            }
            _ => return false,
        };
        self.tolerance > 0.0 && distance <= self.tolerance
    }

    fn repeated(&self, batch: &RecordBatch, row: usize) -> Result<Error> {
        let part = |(column, array): (_, &ArrayRef)| {
            Ok((column, to_values(&array.slice(row, 1), column)?.remove(0)))
        };
        let key = shown_key(
            self.keys.iter().zip(&batch.columns()[2..]).map(part).collect::<Result<_>>()?,
        );
        Ok(Error::invalid(format!("duplicate keys: several rows of {} have {key}", self.name))
            .with_hint("add a column to the key"))
    }

    /// `batch` has the keys, unless the lines are about columns.
    pub(super) fn lines(&self, lines: &[Line], batch: Option<&RecordBatch>) -> Result<RecordBatch> {
        let texts = |get: fn(&Line) -> Option<&str>| {
            Arc::new(lines.iter().map(get).collect::<StringViewArray>()) as ArrayRef
        };
        let (mut arrays, rows) = (
            vec![texts(|line| Some(line.change))],
            lines.iter().map(|line| line.row).collect::<UInt64Array>(),
        );
        for (index, key) in self.keys.iter().enumerate() {
            arrays.push(match batch {
                Some(batch) => take(batch.column(2 + index), &rows, None)?,
                None => new_null_array(&data_type(key), lines.len()),
            });
        }
        arrays.extend([
            texts(|line| line.column.as_deref()),
            texts(|line| line.old.as_deref()),
            texts(|line| line.new.as_deref()),
        ]);
        Ok(RecordBatch::try_new(Arc::clone(&self.schema), arrays)?)
    }
}
