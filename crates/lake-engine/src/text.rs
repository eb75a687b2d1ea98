//! Rows as text, in the forms that DuckDB prints.

use std::time::SystemTime;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::Schema;
use lake_formats::CsvWriter;
use lake_spec::arrow::{columns_of, to_values};
use lake_spec::{Column, Time, Value};

use crate::Result;
pub use crate::credentials::{may_hold_secret, shown};

/// An instant as the catalog records it: `2026-03-01 09:47:54.479588+00`.
pub fn time(time: SystemTime) -> String {
    Time::from(time).to_string()
}

/// Reads an instant such as `2026-03-01 09:30`, which is in UTC unless it has an offset.
pub fn parse_time(text: &str) -> Result<SystemTime> {
    let invalid =
        |_| crate::Error::invalid(format!("{text} is not a time such as 2026-03-01 09:30"));
    text.parse::<Time>().map(Into::into).map_err(invalid)
}

/// Reads a length of time that is more than none, such as `30s`, `10m` or `2 hours`.
pub fn parse_duration(text: &str) -> Result<std::time::Duration> {
    let micros = match lake_spec::Value::parse_scalar(text, &lake_spec::ColumnType::Interval) {
        Some(lake_spec::Value::Interval(own)) if own.months == 0 => {
            u64::try_from(i128::from(own.days) * 86_400_000_000 + i128::from(own.micros)).ok()
        }
        _ => None,
    };
    let invalid = || crate::Error::invalid(format!("{text} is not a time such as 30s, 10m or 2h"));
    micros.filter(|own| *own > 0).map(std::time::Duration::from_micros).ok_or_else(invalid)
}

/// Reads a number of bytes, such as `500MB` or `2 GiB`.
pub fn parse_size(text: &str) -> Result<u64> {
    crate::options::bytes(&lake_spec::fold(text.trim()))
        .ok_or_else(|| crate::Error::invalid(format!("{text} is not a size such as 500MB or 2GiB")))
}

/// The text of each cell, row by row. NULL is `None`.
pub fn cells(batch: &RecordBatch) -> Result<Vec<Vec<Option<String>>>> {
    map_cells(batch, Value::to_text)
}

/// Each row as a JSON object on one line.
pub fn json_rows(batch: &RecordBatch) -> Result<Vec<String>> {
    let mut columns = columns_of(batch.schema_ref());
    // Readers of JSON keep only one of two equal keys.
    crate::sql::make_names_distinct(&mut columns);
    let keys: Vec<_> =
        columns.iter().map(|column| serde_json::Value::from(column.name.as_str())).collect();
    let object = |cells: Vec<String>| {
        let members: Vec<_> =
            keys.iter().zip(cells).map(|(key, value)| format!("{key}:{value}")).collect();
        format!("{{{}}}", members.join(","))
    };
    Ok(map_cells(batch, Value::to_json)?.into_iter().map(object).collect())
}

/// The line of CSV that names the columns.
pub fn csv_header(schema: &Schema, separator: char) -> Result<String> {
    csv(schema, separator, |writer| writer.write_header())
}

/// Rows as lines of CSV. NULL is an empty field, and the empty string is `""`.
pub fn csv_rows(batch: &RecordBatch, separator: char) -> Result<String> {
    csv(batch.schema_ref(), separator, |writer| writer.write(batch))
}

fn csv(
    schema: &Schema,
    separator: char,
    write: impl FnOnce(&mut CsvWriter<&mut Vec<u8>>) -> lake_spec::Result<()>,
) -> Result<String> {
    let mut bytes = Vec::new();
    write(&mut CsvWriter::new(&mut bytes, separator, columns_of(schema)))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn map_cells<T>(batch: &RecordBatch, map: impl Fn(&Value, &Column) -> T) -> Result<Vec<Vec<T>>> {
    let mut rows: Vec<Vec<T>> = std::iter::repeat_with(Vec::new).take(batch.num_rows()).collect();
    for (array, column) in batch.columns().iter().zip(columns_of(batch.schema_ref())) {
        for (row, value) in rows.iter_mut().zip(to_values(array, &column)?) {
            row.push(map(&value, &column));
        }
    }
    Ok(rows)
}
