//! Updates, deletes and inserts that come as one stream of rows.

use std::sync::Arc;

use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::arrow::compute::filter_record_batch;
use datafusion::arrow::datatypes::Int64Type;
use futures::{Stream, StreamExt, TryStreamExt};
use lake_catalog::Table;
use parking_lot::Mutex;

use super::{Casts, Pending, Shape};
use crate::scan::{PartId, Positions};
use crate::{Error, Result, RowCounts, TableName};

/// An edit starts with these: the part and the position of the row that it removes, if any; the id
/// that its new row keeps, if any; and whether it has a new row. That row's values follow.
pub(crate) const EDIT_COLUMNS: usize = 4;

/// What it means if two edits remove the same row.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Repeats {
    AreAnError,
    CountOnce,
}

#[derive(Default)]
struct Tally {
    removed: Positions,
    counts: RowCounts,
}

impl Pending {
    /// Carries out edits. If none has a new row, they need no values.
    pub(crate) async fn edit(
        &mut self,
        table: &Arc<Table>,
        edits: impl Stream<Item = Result<RecordBatch>> + Send + 'static,
        repeats: Repeats,
    ) -> Result<RowCounts> {
        let (name, tally) = (self.scope.name_of(table), Arc::new(Mutex::new(Tally::default())));
        let shape = Shape::new(Arc::clone(table), name.clone(), &table.columns, Casts::Sql);
        let (shared, width) = (Arc::clone(&tally), table.columns.len());
        let new_rows = move |batch: RecordBatch| {
            shared.lock().add(&batch, repeats, &name)?;
            let new = filter_record_batch(&batch, batch.column(3).as_boolean())?;
            if new.num_rows() == 0 {
                return Ok(None);
            }
            let values = new.project(&(EDIT_COLUMNS..EDIT_COLUMNS + width).collect::<Vec<_>>())?;
            shape
                .as_ref()
                .map_err(Error::clone)?
                .apply(&values, Arc::clone(new.column(2)))
                .map(Some)
        };
        self.append(
            table,
            edits.try_filter_map(move |batch| std::future::ready(new_rows(batch))).boxed(),
        )
        .await?;

        let Tally { removed, counts } = std::mem::take(&mut *tally.lock());
        for (part, positions) in removed {
            *Arc::make_mut(self.scope.deleted.entry(table.id).or_default())
                .entry(part)
                .or_default() |= positions;
        }
        Ok(counts)
    }
}

impl Tally {
    fn add(&mut self, batch: &RecordBatch, repeats: Repeats, table: &TableName) -> Result<()> {
        let [parts, positions, ids] =
            [0, 1, 2].map(|index| batch.column(index).as_primitive::<Int64Type>());
        let edits = parts.iter().zip(positions).zip(ids).zip(batch.column(3).as_boolean());
        for (((part, position), id), has_new_row) in edits {
            let Some((part, position)) = part.zip(position) else {
                self.counts.inserted += 1;
                continue;
            };
            let is_first =
                self.removed.entry(PartId(part)).or_default().insert(position.cast_unsigned());
            match (is_first, has_new_row) {
                (true, Some(true)) => self.counts.updated += 1,
                (true, _) => self.counts.deleted += 1,
                (false, _) if repeats == Repeats::CountOnce => {}
                (false, _) => {
                    let row = id.map_or("one row".into(), |id| format!("the row with rowid {id}"));
                    return Err(Error::invalid(format!("two source rows would both change {row} of {table}"))
                        .with_hint("keep one source row for each key, as with QUALIFY row_number() OVER (PARTITION BY …) = 1"));
                }
            }
        }
        Ok(())
    }
}
