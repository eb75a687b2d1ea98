//! Decodes one row group of a data file into rows of its table.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch};
use datafusion::arrow::compute::{FilterBuilder, FilterPredicate, concat};
use datafusion::arrow::datatypes::{Int64Type, SchemaRef};
use datafusion::common::runtime::SpawnedTask;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use lake_formats::parquet::{Layout, decode_intervals, explain};
use lake_spec::arrow::{Match, cast, repeat};
use lake_spec::sql_name;
use parquet::arrow::arrow_reader::RowSelection;
use parquet::arrow::{ParquetRecordBatchStreamBuilder, ProjectionMask};

use super::deletes;
use super::file::{self, Batches};
use super::file_columns::Origin;
use super::lifetimes::{Kept, Lifetimes};
use super::sieve::Sieve;
use crate::rows::record_batch;
use crate::storage::Download;
use crate::{Error, ErrorKind, Result};

/// A file whose footer and deletes have been read.
pub(super) struct OpenFile {
    pub(super) download: Download,
    pub(super) layout: Layout,
    /// Those of the scan's columns.
    pub(super) origins: Vec<Origin>,
    pub(super) schema: SchemaRef,
    /// The column of snapshot ids, if they decide which rows are kept.
    pub(super) snapshots: Option<usize>,
    pub(super) lifetimes: Lifetimes,
    pub(super) batch_size: usize,
    pub(super) sieve: Option<Arc<Sieve>>,
}

#[derive(Clone)]
pub(super) struct RowGroup {
    pub(super) index: usize,
    /// Those of its rows in the file.
    pub(super) positions: Range<i64>,
}

impl RowGroup {
    fn rows(&self) -> usize {
        (self.positions.end - self.positions.start) as usize
    }
}

/// Some rows as the file has them.
struct Stored {
    /// The indexes of the file's top-level columns that `batch` has.
    roots: Arc<[usize]>,
    batch: RecordBatch,
    /// How many rows were read before these.
    offset: usize,
}

impl Stored {
    fn column(&self, index: usize) -> &ArrayRef {
        self.batch.column(self.roots.partition_point(|root| *root < index))
    }
}

/// A sieve holds some columns of a whole row group, which may have up to so many batches.
const MOST_SIEVED_BATCHES: usize = 128;
/// A filter that leaves no more than so many of a row group is most likely the only work under way.
const LOOKED_UP_ROWS: usize = 16;

impl OpenFile {
    pub(super) fn read(self: Arc<Self>, group: RowGroup) -> Batches {
        let start = async move {
            let sieve = self.sieve.clone().filter(|sieve| {
                matches!(self.lifetimes, Lifetimes::Live { .. })
                    && group.rows() <= self.batch_size.saturating_mul(MOST_SIEVED_BATCHES)
                    && !roots(&self.late_origins(sieve), None).is_empty()
                    && sieve.is_worth_trying()
            });
            match sieve {
                Some(sieve) => self.sieved(&group, &sieve).await,
                None => self.whole(&group),
            }
        };
        stream::once(start).try_flatten().boxed()
    }

    fn whole(self: Arc<Self>, group: &RowGroup) -> Result<Batches> {
        let first = group.positions.start;
        let stored = self.stored(group, roots(&self.origins, self.snapshots), None)?;
        let decode = move |stored: Result<Stored>| {
            let (arrays, rows) = self.listed(&stored?, first, &self.origins)?;
            record_batch(Arc::clone(&self.schema), arrays, rows)
        };
        Ok(stored.map(decode).boxed())
    }

    fn late_origins(&self, sieve: &Sieve) -> Vec<Origin> {
        let all = self.origins.iter().enumerate();
        all.filter(|(index, _)| !sieve.columns.contains(index))
            .map(|(_, own)| own.clone())
            .collect()
    }

    /// Reads the columns of the filter first, and the others only for the rows that pass.
    async fn sieved(self: Arc<Self>, group: &RowGroup, sieve: &Arc<Sieve>) -> Result<Batches> {
        let first = group.positions.start;
        let tested = sieve.columns.iter().map(|index| self.origins[*index].clone());
        let origins: Vec<_> = tested.chain([Origin::Position(0)]).collect();
        let mut pieces = vec![Vec::new(); origins.len()];
        let mut stored = self.stored(group, roots(&origins, self.snapshots), None)?;
        while let Some(stored) = stored.try_next().await? {
            let (arrays, rows) = self.listed(&stored, first, &origins)?;
            pieces.iter_mut().zip(sieve.apply(arrays, rows)?).for_each(|(all, new)| all.push(new));
        }
        let mut early = pieces.iter().map(|all| joined(all)).collect::<Result<Vec<_>>>()?;
        let positions =
            early.pop().ok_or_else(wrong_row_count)?.as_primitive::<Int64Type>().clone();
        sieve.note(positions.len(), group.rows());
        if positions.is_empty() {
            return Ok(stream::empty().boxed());
        }

        let offsets = positions.values().iter().map(|position| (position - first) as usize);
        let selection =
            RowSelection::from_consecutive_ranges(offsets.map(|row| row..row + 1), group.rows());
        let late = roots(&self.late_origins(sieve), None);
        let is_lookup = positions.len() <= LOOKED_UP_ROWS && group.rows() > self.batch_size;
        let stored = match is_lookup && self.download.is_local() {
            true => stream::iter([self.side_by_side(group, late, &selection).await]).boxed(),
            false => self.stored(group, late, Some(selection))?,
        };
        let sieve = Arc::clone(sieve);
        let decode = move |stored: Result<Stored>| {
            let stored = stored?;
            let (offset, rows) = (stored.offset, stored.batch.num_rows());
            let array = |(index, origin): (usize, &Origin)| match (
                sieve.columns.iter().position(|own| *own == index),
                origin,
            ) {
                (Some(place), _) => Ok(early[place].slice(offset, rows)),
                (_, Origin::Position(first)) => {
                    let own = positions.slice(offset, rows);
                    Ok(Arc::new(own.unary::<_, Int64Type>(|n| n.wrapping_add(*first))) as _)
                }
                (_, other) => self.values(other, &stored, None),
            };
            let arrays = self.origins.iter().enumerate().map(array).collect::<Result<_>>()?;
            record_batch(Arc::clone(&self.schema), arrays, rows)
        };
        Ok(stored.map(decode).boxed())
    }

    /// A task for each column: to find a few rows, whole pages have to be decompressed.
    async fn side_by_side(
        &self,
        group: &RowGroup,
        roots: Arc<[usize]>,
        selection: &RowSelection,
    ) -> Result<Stored> {
        let start = |root: &usize| {
            let batches = self.stored(group, [*root].into(), Some(selection.clone()))?;
            let arrays = batches.map_ok(|own| Arc::clone(own.batch.column(0)));
            Ok(SpawnedTask::spawn(arrays.try_collect::<Vec<_>>()))
        };
        let mut arrays = Vec::new();
        for task in roots.iter().map(start).collect::<Result<Vec<_>>>()? {
            arrays.push(("", joined(&task.await.map_err(|_| file::damaged())??)?));
        }
        Ok(Stored { roots, batch: RecordBatch::try_from_iter(arrays)?, offset: 0 })
    }

    /// It fails unless it has as many rows as were asked for.
    fn stored(
        &self,
        group: &RowGroup,
        roots: Arc<[usize]>,
        selection: Option<RowSelection>,
    ) -> Result<BoxStream<'static, Result<Stored>>> {
        let damaged = |error| Error::from(explain(error, ErrorKind::Corrupt));
        let expected = selection.as_ref().map_or(group.rows(), RowSelection::row_count);
        let metadata = self.layout.reader_metadata();
        let mask = ProjectionMask::roots(metadata.parquet_schema(), roots.iter().copied());
        let mut builder =
            ParquetRecordBatchStreamBuilder::new_with_metadata(self.download.clone(), metadata)
                .with_projection(mask)
                .with_row_groups(vec![group.index])
                .with_batch_size(self.batch_size);
        if let Some(selection) = selection {
            builder = builder.with_row_selection(selection);
        }
        let mut read = 0;
        let count = move |batch: Option<Result<RecordBatch, _>>| {
            let Some(batch) = batch.transpose().map_err(damaged)? else {
                return if read == expected { Ok(None) } else { Err(wrong_row_count()) };
            };
            let offset = read;
            read += batch.num_rows();
            match read <= expected {
                true => Ok(Some(Stored { roots: Arc::clone(&roots), batch, offset })),
                false => Err(wrong_row_count()),
            }
        };
        let batches = builder.build().map_err(damaged)?.map(Some).chain(stream::iter([None]));
        Ok(batches.map(count).filter_map(|next| std::future::ready(next.transpose())).boxed())
    }

    /// The rows that the scan returns, among a run in the row group that starts at `first`, and their number.
    fn listed(
        &self,
        stored: &Stored,
        first: i64,
        origins: &[Origin],
    ) -> Result<(Vec<ArrayRef>, usize)> {
        let (start, rows) = (first + stored.offset as i64, stored.batch.num_rows());
        let positions = start..start + rows as i64;
        let begins = self.snapshots.map(|index| deletes::integers(stored.column(index)));
        let Kept { mask, changed_at, ended_at } =
            self.lifetimes.keep(&positions, begins.transpose()?.as_ref());
        let filter = mask.map(|mask| FilterBuilder::new(&mask).optimize().build());
        let filter = filter.as_ref();
        let arrays = origins.iter().map(|origin| match origin {
            Origin::ChangedAt => kept(Arc::new(changed_at.clone()), filter),
            Origin::EndedAt => kept(Arc::new(ended_at.clone()), filter),
            Origin::Position(first) => {
                let numbers = positions.clone().map(|position| position.wrapping_add(*first));
                kept(Arc::new(Int64Array::from_iter_values(numbers)), filter)
            }
            other => self.values(other, stored, filter),
        });
        Ok((arrays.collect::<Result<_>>()?, filter.map_or(rows, FilterPredicate::count)))
    }

    /// Those of a column that does not depend on where its rows are.
    fn values(
        &self,
        origin: &Origin,
        stored: &Stored,
        filter: Option<&FilterPredicate>,
    ) -> Result<ArrayRef> {
        match origin {
            Origin::Stored(index, column) => {
                // Before the cast, since a deleted value need not fit the type that its column has now.
                let (array, from) = (
                    kept(Arc::clone(stored.column(*index)), filter)?,
                    &self.layout.columns[*index],
                );
                let array = decode_intervals(&array, from)
                    .and_then(|array| cast(&array, from, column, Match::Id));
                Ok(array.map_err(|error| {
                    error
                        .context(format!("column {}", sql_name(&column.name)))
                        .as_kind(ErrorKind::Corrupt)
                })?)
            }
            Origin::Constant(value, column) => {
                let rows = filter.map_or(stored.batch.num_rows(), FilterPredicate::count);
                Ok(repeat(value, column, rows)?)
            }
            _ => Err(Error::new(ErrorKind::Internal, "internal error: a scan has lost a column")),
        }
    }
}

fn joined(arrays: &[ArrayRef]) -> Result<ArrayRef> {
    Ok(concat(&arrays.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
}

fn kept(array: ArrayRef, filter: Option<&FilterPredicate>) -> Result<ArrayRef> {
    Ok(filter.map(|filter| filter.filter(&array)).transpose()?.unwrap_or(array))
}

/// The file's top-level columns that have to be read, in order.
fn roots(origins: &[Origin], snapshots: Option<usize>) -> Arc<[usize]> {
    let stored = origins.iter().filter_map(|origin| {
        if let Origin::Stored(index, _) = origin { Some(*index) } else { None }
    });
    stored.chain(snapshots).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

fn wrong_row_count() -> Error {
    Error::corrupt("its pages do not hold the number of rows that its footer says")
}
