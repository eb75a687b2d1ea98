//! How each column type is stored in Parquet, so that DuckDB reads back what was written.

mod encoder;
mod interval;
mod layout;
mod row_groups;
mod schema;

use arrow::array::RecordBatch;
use lake_spec::arrow::LABEL_KEY;
use lake_spec::{Column, Error, ErrorKind, Result};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::errors::ParquetError;
use parquet::file::metadata::ParquetMetaDataReader;

pub(crate) use self::encoder::portable_schema;
pub use self::encoder::{Encoder, Purpose, properties};
pub use self::interval::decode_intervals;
pub use self::layout::Layout;
use crate::adjust::to_column;
use crate::input::Input;
use crate::limits::BATCH_ROWS;
use crate::source::{Batches, Survey};

/// A Parquet error as one of `kind`, unless it came from the storage below.
pub fn explain(error: ParquetError, kind: ErrorKind) -> Error {
    match error {
        ParquetError::External(inner) => match inner.downcast::<Error>() {
            Ok(error) => *error,
            Err(other) if other.is::<std::io::Error>() => {
                Error::new(ErrorKind::Io, other.to_string())
            }
            Err(other) => Error::new(kind, other.to_string()),
        },
        other => Error::new(kind, other.to_string()),
    }
}

pub(crate) fn survey(input: &Input, forced: &[Column]) -> Result<Survey> {
    let footer =
        ParquetMetaDataReader::new().parse_and_finish(&input.open()?).map_err(|error| {
            Error::invalid(format!("it is not a Parquet file, or it is cut short ({error})"))
        })?;
    let layout =
        Layout::new(footer, true).map_err(|error| error.as_kind(ErrorKind::InvalidInput))?;
    layout.columns.iter().try_for_each(Column::check_supported)?;
    let label = layout.reader_metadata().schema().metadata().get(LABEL_KEY).cloned();
    let rows = layout
        .reader_metadata()
        .metadata()
        .row_groups()
        .iter()
        .fold(0, |rows: u64, group| rows.saturating_add(group.num_rows().unsigned_abs()));
    let (columns, input, forced) = (layout.columns.clone(), input.clone(), forced.to_vec());
    Ok(Survey {
        columns,
        guesses: Vec::new(),
        label,
        rows,
        reader: Box::new(move || batches(layout.clone(), &input, forced.clone())),
    })
}

fn batches(layout: Layout, input: &Input, forced: Vec<Column>) -> Result<Batches> {
    let builder =
        ParquetRecordBatchReaderBuilder::new_with_metadata(input.open()?, layout.reader_metadata());
    let batches = builder
        .with_batch_size(BATCH_ROWS)
        .build()
        .map_err(|e| explain(e, ErrorKind::InvalidInput))?;
    Ok(Box::new(batches.map(move |batch| {
        let batch = batch?;
        let arrays =
            batch.columns().iter().zip(&layout.columns).map(|(array, column)| {
                to_column(&decode_intervals(array, column)?, column, &forced)
            });
        Ok(RecordBatch::try_new(
            lake_spec::arrow::schema(&layout.columns),
            arrays.collect::<Result<_>>()?,
        )?)
    })))
}
