//! From pairs of rows that differ to a line for each cell.

use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, AsArray, RecordBatch, StringViewArray, UInt64Array, new_null_array,
};
use datafusion::arrow::compute::take;
use datafusion::arrow::datatypes::{Int64Type, SchemaRef};
use lake_catalog::Table;
use lake_spec::arrow::{data_type, to_values};
use lake_spec::{Column, ColumnType, Value};

use crate::names::shown_key;
use crate::sql::Comparison;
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
    /// That of the new version.
    pub(super) snapshot: i64,
    pub(super) schema: SchemaRef,
    /// Those to show. In a batch they follow the two numbers.
    pub(super) keys: Vec<Column>,
    pub(super) tables: [Arc<Table>; 2],
    /// Where a batch says which pairs of columns differ, and where it has the old and the new row.
    pub(super) first_flag: usize,
    pub(super) first_values: [usize; 2],
    pub(super) by: Comparison,
    pub(super) tolerance: f64,
}

impl Cells {
    pub(super) fn of_rows(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let numbers = [0, 1].map(|side| batch.column(side).as_primitive::<Int64Type>());
        let values_of = |side: usize| {
            let arrays = batch.columns()[self.first_values[side]..].iter();
            let values = arrays
                .zip(&self.tables[side].columns)
                .map(|(array, column)| Ok(to_values(array, column)?));
            values.collect::<Result<Vec<_>>>()
        };
        let values = [values_of(0)?, values_of(1)?];
        let shown = [0, 1].map(|side| {
            let keys = self.by.keys.iter().flatten().filter(|_| self.by.are_keys_unique);
            let (keys, all) =
                (keys.map(|key| self.by.columns[*key][side]), &self.tables[side].columns);
            let rest: Vec<_> =
                (0..all.len()).filter(|place| !keys.clone().any(|key| key == *place)).collect();
            let fields = rest.iter().map(|place| all[*place].clone()).collect();
            (rest, Column::nested("", ColumnType::Struct, fields))
        });

        let mut lines = Vec::new();
        for (row, copies) in numbers[0].iter().zip(numbers[1]).map(<[_; 2]>::from).enumerate() {
            if self.by.are_keys_unique && copies.iter().any(|nth| *nth > Some(1)) {
                return Err(self.repeated(batch, row)?);
            }
            let line =
                |change, column, old, new| Line { change, row: Some(row as u64), column, old, new };
            let whole = |side: usize| {
                let (rest, row_type) = Some(&shown[side]).filter(|(rest, _)| !rest.is_empty())?;
                Value::Struct(rest.iter().map(|place| values[side][*place][row].clone()).collect())
                    .to_text(row_type)
            };
            if copies[0].is_none() {
                lines.push(line("insert", None, None, whole(1)));
            } else if copies[1].is_none() {
                lines.push(line("delete", None, whole(0), None));
            } else {
                for (places, differs) in
                    self.by.columns.iter().zip(&batch.columns()[self.first_flag..])
                {
                    let [old, new] = [0, 1].map(|side| {
                        (&values[side][places[side]][row], &self.tables[side].columns[places[side]])
                    });
                    if differs.as_boolean().value(row)
                        && !(self.tolerance > 0.0 && self.are_close(old, new))
                    {
                        let name = Some(new.1.name.clone());
                        lines.push(line(
                            "update",
                            name,
                            old.0.to_text(old.1),
                            new.0.to_text(new.1),
                        ));
                    }
                }
            }
        }
        self.lines(&lines, Some(batch))
    }

    pub(super) fn are_close(
        &self,
        (old, from): (&Value, &Column),
        (new, to): (&Value, &Column),
    ) -> bool {
        let as_double = |value: &Value, of: &Column| match value
            .clone()
            .cast(&of.column_type, &ColumnType::Float64)
        {
            Ok(Value::Float(number)) if of.column_type.is_numeric() => number,
            _ => f64::NAN,
        };
        let distance = match (old, new) {
            (Value::List(old), Value::List(new)) | (Value::Struct(old), Value::Struct(new)) => {
                let types = from.children.iter().zip(&to.children).cycle();
                let mut members = old.iter().zip(new).zip(types);
                return old.len() == new.len()
                    && members
                        .all(|((old, new), (from, to))| self.are_close((old, from), (new, to)));
            }
            _ if old.to_text(from) == new.to_text(to) => return true,
            (Value::Integer(old), Value::Integer(new)) => old.abs_diff(*new) as f64,
            (Value::Unsigned(old), Value::Unsigned(new)) => old.abs_diff(*new) as f64,
            (Value::Decimal(old), Value::Decimal(new))
                if let ColumnType::Decimal { scale, .. } = from.column_type
                    && from.column_type == to.column_type =>
            {
                old.abs_diff(*new) as f64 / 10_f64.powi(scale.into())
            }
            _ => (as_double(old, from) - as_double(new, to)).abs(),
        };
        distance <= self.tolerance
    }

    pub(super) fn repeated(&self, batch: &RecordBatch, row: usize) -> Result<Error> {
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
