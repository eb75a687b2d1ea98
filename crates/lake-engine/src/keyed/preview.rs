//! The rows that a keyed change would write and remove, in the form of the change feed.

use std::io::Seek;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringViewArray};
use datafusion::arrow::compute::{filter_record_batch, interleave};
use datafusion::arrow::ipc::reader::StreamReader;
use datafusion::arrow::ipc::writer::StreamWriter;
use futures::TryStreamExt;
use futures::stream::BoxStream;
use lake_catalog::Table;
use lake_spec::arrow::labelled_schema;
use lake_spec::{Column, ColumnType};

use crate::sql::make_names_distinct;
use crate::write::{Casts, EDIT_COLUMNS, Shape};
use crate::{Result, Rows, TableName};

/// They wait in a file, since their counts and faults are known only once all have been seen.
pub(super) async fn rows(
    table: &Arc<Table>,
    name: TableName,
    mut edits: BoxStream<'static, Result<RecordBatch>>,
) -> Result<Rows> {
    let mut columns =
        [&[Column::new("change_type", ColumnType::Varchar)], &table.columns[..]].concat();
    make_names_distinct(&mut columns);
    let (schema, width) = (labelled_schema(&columns, None), table.columns.len());
    let mut spool = StreamWriter::try_new_buffered(tempfile::tempfile()?, &schema)?;
    let shape = Shape::new(Arc::clone(table), name, &table.columns, Casts::Sql)?;
    while let Some(batch) = edits.try_next().await? {
        let (has_old, has_new) = (batch.column(0), batch.column(3).as_boolean());
        // A dry run fails where the change itself would.
        let new = filter_record_batch(&batch, has_new)?;
        shape.apply(
            &new.project(&(EDIT_COLUMNS..EDIT_COLUMNS + width).collect::<Vec<_>>())?,
            Arc::clone(new.column(2)),
        )?;

        let (mut kinds, mut picks) = (Vec::new(), Vec::new());
        for row in 0..batch.num_rows() {
            let images: &[_] = match (has_old.is_valid(row), has_new.value(row)) {
                (true, true) => &[("update_preimage", 0), ("update_postimage", 1)],
                (true, false) => &[("delete", 0)],
                (false, _) => &[("insert", 1)],
            };
            kinds.extend(images.iter().map(|(kind, _)| *kind));
            picks.extend(images.iter().map(|(_, side)| (*side, row)));
        }
        let first_old = batch.num_columns() - width;
        let mut arrays: Vec<ArrayRef> = vec![Arc::new(StringViewArray::from(kinds))];
        for index in 0..width {
            arrays.push(interleave(
                &[batch.column(first_old + index), batch.column(EDIT_COLUMNS + index)]
                    .map(|array| array.as_ref()),
                &picks,
            )?);
        }
        spool.write(&RecordBatch::try_new(Arc::clone(&schema), arrays)?)?;
    }
    let mut file = spool.into_inner()?.into_inner().map_err(std::io::IntoInnerError::into_error)?;
    file.rewind()?;
    Ok(Rows::from_reader(StreamReader::try_new_buffered(file, None)?))
}
