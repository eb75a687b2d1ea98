//! The options that apply to the columns of any format.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch};
use arrow::compute::nullif;
use arrow::datatypes::TimestampNanosecondType;
use lake_spec::arrow::{Match, cast, schema, to_array, to_values};
use lake_spec::{Column, ColumnType, Error, Result, Value, same_name, sql_name};

use crate::Request;
use crate::infer::Reading;
use crate::source::Survey;

pub(crate) fn to_request(survey: Survey, request: &Request) -> Result<Survey> {
    let mut columns = survey.columns.clone();
    for forced in request.forced {
        let Some(column) = columns.iter_mut().find(|column| same_name(&column.name, &forced.name))
        else {
            let known: Vec<_> =
                survey.columns.iter().take(20).map(|column| sql_name(&column.name)).collect();
            return Err(Error::invalid(format!(
                "a type is given for {}, and it has no such column",
                sql_name(&forced.name)
            ))
            .hint(format!(
                "its columns are {}{}",
                known.join(", "),
                if survey.columns.len() > known.len() { ", …" } else { "" }
            )));
        };
        if column.sql_type() != forced.sql_type() {
            (column.column_type, column.children, column.attributes) =
                (forced.column_type.clone(), forced.children.clone(), None);
        }
    }
    let blank_as_null = request.options.blank_as_null;
    if columns == survey.columns && !blank_as_null {
        return Ok(survey);
    }
    let (both, inner) = (Arc::new((survey.columns, columns.clone())), survey.reader);
    let reader = Box::new(move || {
        let (both, mut before) = (Arc::clone(&both), 0);
        let batches = inner()?.map(move |batch| {
            let batch = batch?;
            let arrays = batch.columns().iter().zip(both.0.iter().zip(&both.1)).map(
                |(array, (from, to))| {
                    let array = if blank_as_null && from.column_type == ColumnType::Varchar {
                        without_blanks(array)?
                    } else {
                        Arc::clone(array)
                    };
                    if from.sql_type() == to.sql_type() {
                        Ok(array)
                    } else {
                        retyped(&array, from, to, before)
                    }
                },
            );
            let batch = RecordBatch::try_new(schema(&both.1), arrays.collect::<Result<_>>()?)?;
            before += batch.num_rows();
            Ok(batch)
        });
        Ok(Box::new(batches) as _)
    });
    Ok(Survey { columns, reader, ..survey })
}

fn without_blanks(array: &ArrayRef) -> Result<ArrayRef> {
    let is_blank: BooleanArray =
        array.as_string_view().iter().map(|text| text.map(|text| text.trim().is_empty())).collect();
    Ok(nullif(array, &is_blank)?)
}

/// Through text, which refuses whatever would be rounded or cut.
fn retyped(array: &ArrayRef, from: &Column, to: &Column, before: usize) -> Result<ArrayRef> {
    let values = to_values(array, from)?.into_iter().zip(before + 1..).map(|(value, row)| {
        let Some(text) = value.to_text(from) else { return Ok(Value::Null) };
        // SAS has its whole numbers as doubles.
        let text = text.strip_suffix(".0").filter(|_| from.column_type.is_float()).unwrap_or(&text);
        Reading::forced()
            .parse(text, true, to)
            .map_err(|error| error.context(format!("row {row}, column {}", sql_name(&to.name))))
    });
    to_array(&values.collect::<Result<Vec<_>>>()?, to)
}

/// An array of Parquet or Arrow in its column's own type. `rounded` are the columns that may lose digits.
pub(crate) fn to_column(array: &ArrayRef, column: &Column, rounded: &[Column]) -> Result<ArrayRef> {
    let nanos = array
        .as_primitive_opt::<TimestampNanosecondType>()
        .filter(|_| column.column_type == ColumnType::TimestampTz);
    if nanos.is_some_and(|nanos| nanos.iter().flatten().any(|nanos| nanos % 1000 != 0))
        && !rounded.iter().any(|own| same_name(&own.name, &column.name))
    {
        let name = sql_name(&column.name);
        return Err(Error::invalid(format!(
            "column {name} has nanoseconds, which a timestamp with a time zone cannot hold"
        ))
        .hint(format!("--types {name}=TIMESTAMPTZ leaves them out")));
    }
    cast(array, column, column, Match::Name)
}
