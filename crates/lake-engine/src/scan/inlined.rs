//! Inlined rows, in the columns that their table has now.

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use lake_catalog::InlinedRows;
use lake_spec::Value;
use lake_spec::arrow::{Match, cast, repeat, to_array};

use super::spec::{ScanColumn, ScanSpec, Virtual};
use crate::Result;
use crate::rows::record_batch;

pub(super) fn read(
    inlined: &InlinedRows,
    spec: &ScanSpec,
    schema: SchemaRef,
) -> Result<RecordBatch> {
    let rows = &inlined.rows;
    let arrays = spec.columns.iter().map(|column| match column {
        ScanColumn::Stored(column) => {
            match inlined.columns.iter().enumerate().find(|(_, old)| old.id == column.id) {
                Some((index, old)) => {
                    let values =
                        rows.iter().map(|row| row.values.get(index).unwrap_or(&Value::Null));
                    cast(&to_array(values, old)?, old, column, Match::Id)
                }
                None => repeat(&column.initial_value()?, column, rows.len()),
            }
        }
        ScanColumn::Virtual(column) => {
            let values = rows.iter().map(|row| match column {
                Virtual::RowId => Value::Integer(row.row_id.into()),
                Virtual::SnapshotId => {
                    row.snapshot.map_or(Value::Null, |id| Value::Integer(id.0.into()))
                }
                Virtual::Filename | Virtual::FileRowNumber => Value::Null,
            });
            to_array(&values.collect::<Vec<_>>(), &column.column())
        }
    });
    let arrays = arrays
        .collect::<lake_spec::Result<_>>()
        .map_err(|e| e.context(format!("inlined rows of {}", spec.table)))?;
    record_batch(schema, arrays, rows.len())
}
