//! Inlined rows, in the columns that their table has now.

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use lake_catalog::{InlinedRow, InlinedRows};
use lake_spec::arrow::{Match, cast, repeat, to_array};
use lake_spec::{SnapshotId, Value};

use super::spec::{PartId, ScanColumn, ScanSpec, Virtual};
use crate::Result;
use crate::rows::record_batch;

/// A row that the scan returns.
struct Kept<'a> {
    row: &'a InlinedRow,
    part: PartId,
    position: i64,
    snapshot: Option<SnapshotId>,
}

fn kept<'a>(inlined: &'a InlinedRows, spec: &ScanSpec) -> Vec<Kept<'a>> {
    let keep = |(row, index): (&'a InlinedRow, i64)| {
        let (part, position) = match row.snapshot {
            Some(snapshot) => (PartId::inlined_by(snapshot), row.row_id),
            None => (PartId::of(inlined.new_part?), index),
        };
        let snapshot = match &spec.feed {
            Some(feed) => Some(feed.lists(row.snapshot?, row.end_snapshot, spec.snapshot)?),
            None => row.snapshot,
        };
        let deleted = spec.deleted.get(&part);
        (!deleted.is_some_and(|deleted| deleted.contains(position.cast_unsigned())))
            .then_some(Kept { row, part, position, snapshot })
    };
    inlined.rows.iter().zip(0..).filter_map(keep).collect()
}

pub(super) fn read(
    inlined: &InlinedRows,
    spec: &ScanSpec,
    schema: SchemaRef,
) -> Result<RecordBatch> {
    let rows = kept(inlined, spec);
    let arrays = spec.columns.iter().map(|column| match column {
        ScanColumn::Stored(column) => {
            match inlined.columns.iter().enumerate().find(|(_, old)| old.id == column.id) {
                Some((index, old)) => {
                    let values =
                        rows.iter().map(|kept| kept.row.values.get(index).unwrap_or(&Value::Null));
                    cast(&to_array(values, old)?, old, column, Match::Id)
                }
                None => repeat(&column.initial_value()?, column, rows.len()),
            }
        }
        ScanColumn::Virtual(column) => {
            let values = rows.iter().map(|kept| match column {
                Virtual::LastingId if kept.row.is_id_provisional => None,
                Virtual::RowId | Virtual::LastingId => Some(kept.row.row_id),
                Virtual::SnapshotId => kept.snapshot.map(|id| id.0),
                Virtual::WrittenBy => kept.row.snapshot.map(|id| id.0),
                Virtual::EndedAt => kept.row.end_snapshot.map(|id| id.0),
                Virtual::Part => Some(kept.part.0),
                Virtual::Position => Some(kept.position),
                Virtual::Filename | Virtual::FileRowNumber => None,
            });
            let values =
                values.map(|number| number.map_or(Value::Null, |n| Value::Integer(n.into())));
            to_array(&values.collect::<Vec<_>>(), &column.column())
        }
    });
    let arrays = arrays
        .collect::<lake_spec::Result<_>>()
        .map_err(|e| e.context(format!("inlined rows of {}", spec.table)))?;
    record_batch(schema, arrays, rows.len())
}
