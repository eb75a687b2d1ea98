//! From rows of values to batches, and back.

use arrow::array::RecordBatch;
use lake_spec::arrow::{schema, to_array, to_values};
use lake_spec::{Column, ColumnType, Result, Value};

use crate::Batches;
use crate::limits::{BATCH_BYTES, BATCH_ROWS};

/// `next` adds one value to each column, and returns the size of that row, or `None` at the end.
pub(crate) fn batched(
    columns: Vec<Column>,
    mut next: impl FnMut(&[Column], &mut [Vec<Value>]) -> Result<Option<usize>> + Send + 'static,
) -> Batches {
    let mut batch = move || {
        let (mut values, mut rows, mut bytes) = (vec![Vec::new(); columns.len()], 0, 0);
        while rows < BATCH_ROWS
            && bytes < BATCH_BYTES
            && let Some(size) = next(&columns, &mut values)?
        {
            (rows, bytes) = (rows + 1, bytes + size + columns.len() * size_of::<Value>());
        }
        let arrays = values.iter().zip(&columns).map(|(values, column)| to_array(values, column));
        let batch = RecordBatch::try_new(schema(&columns), arrays.collect::<Result<_>>()?)?;
        Ok((rows > 0).then_some(batch))
    };
    Box::new(std::iter::from_fn(move || batch().transpose()))
}

/// Calls `visit` with the values of each row.
pub(crate) fn each_row(
    batch: &RecordBatch,
    columns: &[Column],
    mut visit: impl FnMut(&[Value]) -> Result<()>,
) -> Result<()> {
    let all = batch
        .columns()
        .iter()
        .zip(columns)
        .map(|(array, column)| to_values(array, column).map(Vec::into_iter));
    let (mut all, mut row) = (all.collect::<Result<Vec<_>>>()?, Vec::new());
    (0..batch.num_rows()).try_for_each(|_| {
        row.clear();
        row.extend(all.iter_mut().filter_map(Iterator::next));
        visit(&row)
    })
}

/// A number as the double that prints the same, if there is one.
pub(crate) fn as_double(value: &Value, of: &ColumnType) -> Option<f64> {
    let text = value.to_scalar_text(of).filter(|_| of.is_numeric())?;
    let digits = |text: &str| {
        text.bytes()
            .take_while(|byte| *byte != b'e')
            .filter(u8::is_ascii_digit)
            .map(char::from)
            .collect::<String>()
            .trim_matches('0')
            .to_owned()
    };
    let number: f64 = text.parse().ok()?;
    (of.is_float() || digits(&format!("{number:e}")) == digits(&text)).then_some(number)
}
