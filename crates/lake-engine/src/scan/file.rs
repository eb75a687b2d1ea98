//! Reads the rows of one data file, in the columns that its table has now.

use std::ops::Range;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int64Array, RecordBatch};
use datafusion::arrow::compute::{FilterBuilder, FilterPredicate};
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::physical_expr::PhysicalExpr;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, TryStreamExt};
use lake_catalog::DataFile;
use lake_formats::parquet::{Layout, decode_intervals, explain};
use lake_spec::arrow::{Match, cast, repeat};
use lake_spec::{Column, SNAPSHOT_ID_FIELD, sql_name};
use parquet::arrow::{ParquetRecordBatchStreamBuilder, ProjectionMask};
use roaring::RoaringTreemap;

use super::file_columns::{self, Origin};
use super::lifetimes::{Kept, Lifetimes, within};
use super::spec::ScanSpec;
use super::{Deletes, deletes, overtaken, prune};
use crate::rows::record_batch;
use crate::storage::Download;
use crate::{Error, ErrorKind, Lake, Result};

/// What to read of a file.
#[derive(Clone)]
pub(super) struct Request {
    pub(super) spec: Arc<ScanSpec>,
    /// A field for each of the spec's columns.
    pub(super) schema: SchemaRef,
    pub(super) lake: Lake,
    /// Row groups that cannot pass this are skipped.
    pub(super) predicate: Option<Arc<dyn PhysicalExpr>>,
    /// Only row groups that start among these bytes are read.
    pub(super) bytes: Range<i64>,
    /// Only row groups with one of these positions are read.
    pub(super) positions: Option<Arc<RoaringTreemap>>,
    pub(super) batch_size: usize,
}

impl Request {
    /// Every row, and no columns.
    pub(super) fn whole(spec: Arc<ScanSpec>, lake: Lake) -> Self {
        Self {
            spec,
            schema: Arc::new(Schema::empty()),
            batch_size: lake.0.options.memory.batch_rows(),
            lake,
            predicate: None,
            bytes: 0..i64::MAX,
            positions: None,
        }
    }
}

type Batches = BoxStream<'static, Result<RecordBatch>>;

pub(super) async fn read(request: Request, file: DataFile) -> Result<Batches> {
    let (lake, spec, read) =
        (request.lake.clone(), Arc::clone(&request.spec), Arc::new(file.clone()));
    let blame = move |error: Error| {
        let (lake, spec, read) = (lake.clone(), Arc::clone(&spec), Arc::clone(&read));
        async move {
            let error =
                error.context(format!("cannot read {}, a data file of {}", read.path, spec.table));
            overtaken::or(error, &lake, (spec.snapshot, spec.is_pinned), &read).await
        }
    };
    // Parquet's decoders panic on some damaged bytes.
    let damaged = || Error::corrupt("the file is damaged");
    let opened = AssertUnwindSafe(open(request, file)).catch_unwind().await;
    let batches = match opened.unwrap_or_else(|_| Err(damaged())) {
        Ok(batches) => AssertUnwindSafe(batches).catch_unwind(),
        Err(error) => return Err(blame(error).await),
    };
    Ok(batches
        .map(move |batch| batch.unwrap_or_else(|_| Err(damaged())))
        .or_else(move |error| blame(error).map(Err))
        .boxed())
}

async fn open(request: Request, file: DataFile) -> Result<Batches> {
    let object = request.lake.0.storage.locate(&file.path)?;
    let mut download = Download::new(object, file.size, file.footer_size)
        .checked(file.mapping.is_some())
        .with_key(file.encryption_key.as_ref())?;
    let mut layout = download.layout().await?;
    file_columns::identify(&mut layout.columns, &file)?;
    let mut groups = choose_row_groups(&request, &file, &layout)?;
    if groups.is_empty() {
        return Ok(futures::stream::empty().boxed());
    }

    let (spec, all) = (&request.spec, &layout.columns);
    let origins = spec.columns.iter().map(|column| file_columns::origin(column, spec, all, &file));
    let origins = origins.collect::<Result<Vec<_>>>()?;
    let snapshots = all.iter().position(|column| column.id == SNAPSHOT_ID_FIELD);
    let has_later_rows = file.has_rows_after(spec.snapshot);
    if has_later_rows && snapshots.is_none() {
        return Err(Error::corrupt(
            "it spans several snapshots, but does not say which each row is from",
        ));
    }
    let snapshots = snapshots.filter(|_| has_later_rows || spec.feed.is_some());
    let stored = origins.iter().filter_map(|origin| {
        if let Origin::Stored(index, _) = origin { Some(*index) } else { None }
    });
    let mut roots: Vec<_> = stored.chain(snapshots).collect();
    roots.sort_unstable();
    roots.dedup();

    let lifetimes =
        Lifetimes::new(spec, &file, Deletes::all(&file, &request.lake.0.storage).await?);
    groups.retain(|(_, positions)| lifetimes.may_keep(positions));
    let metadata = layout.reader_metadata();
    let mask = ProjectionMask::roots(metadata.parquet_schema(), roots.iter().copied());
    let damaged = |error| explain(error, ErrorKind::Corrupt);
    let batches = ParquetRecordBatchStreamBuilder::new_with_metadata(download, metadata)
        .with_projection(mask)
        .with_row_groups(groups.iter().map(|(index, _)| *index).collect())
        .with_batch_size(request.batch_size)
        .build()
        .map_err(damaged)?;
    let mut decoder = Decoder {
        schema: request.schema,
        columns: layout.columns,
        roots,
        origins,
        snapshots,
        lifetimes,
        unread: groups.into_iter().rev().map(|(_, positions)| positions).collect(),
    };
    // A last `None` lets the decoder check that no rows are missing.
    let batches = batches.map(Some).chain(futures::stream::iter([None]));
    Ok(batches
        .filter_map(move |batch| {
            std::future::ready(match batch {
                Some(batch) => Some(
                    batch.map_err(|error| damaged(error).into()).and_then(|b| decoder.decode(&b)),
                ),
                None => (!decoder.unread.is_empty()).then(|| Err(wrong_row_count())),
            })
        })
        .boxed())
}

fn wrong_row_count() -> Error {
    Error::corrupt("its pages do not hold the number of rows that its footer says")
}

/// The index of each row group to read, and the positions of its rows in the file.
fn choose_row_groups(
    request: &Request,
    file: &DataFile,
    layout: &Layout,
) -> Result<Vec<(usize, Range<i64>)>> {
    let may_match = (request.predicate.clone()).map(|predicate| {
        prune::row_groups(file, layout, predicate, &request.schema, &request.spec.columns)
    });
    let (mut chosen, mut position) = (Vec::new(), 0_i64);
    for (index, group) in layout.reader_metadata().metadata().row_groups().iter().enumerate() {
        let positions = position..position.saturating_add(group.num_rows());
        position = positions.end;
        let start = group
            .columns()
            .first()
            .map_or(0, |chunk| chunk.data_page_offset())
            .clamp(0, file.size.max(1) - 1);
        if request.bytes.contains(&start)
            && !positions.is_empty()
            && request.positions.as_ref().is_none_or(|set| within(set, &positions).next().is_some())
            && may_match.as_ref().is_none_or(|keep| keep[index])
        {
            chosen.push((index, positions));
        }
    }
    if position != file.record_count {
        return Err(Error::corrupt(format!(
            "it has {position} rows, where the catalog says {}",
            file.record_count
        )));
    }
    Ok(chosen)
}

/// Turns the batches of a file into those of its table.
struct Decoder {
    schema: SchemaRef,
    /// All the file's top-level columns, and the indexes of those that are read.
    columns: Vec<Column>,
    roots: Vec<usize>,
    origins: Vec<Origin>,
    /// The column of snapshot ids, if they decide which rows are kept.
    snapshots: Option<usize>,
    lifetimes: Lifetimes,
    /// The positions still to come, last row group first. No batch spans two.
    unread: Vec<Range<i64>>,
}

impl Decoder {
    fn decode(&mut self, batch: &RecordBatch) -> Result<RecordBatch> {
        let rows = batch.num_rows();
        let group = self
            .unread
            .pop()
            .filter(|group| group.end - group.start >= rows as i64)
            .ok_or_else(wrong_row_count)?;
        let positions = group.start..group.start + rows as i64;
        self.unread.extend(Some(positions.end..group.end).filter(|rest| !rest.is_empty()));

        let stored = |index: usize| batch.column(self.roots.partition_point(|root| *root < index));
        let begins = self.snapshots.map(|index| deletes::integers(stored(index))).transpose()?;
        let Kept { mask, changed_at, ended_at } = self.lifetimes.keep(&positions, begins.as_ref());
        // Before the cast, since a deleted value need not fit the type that its column has now.
        let filter = mask.map(|mask| FilterBuilder::new(&mask).optimize().build());
        let kept = |array: ArrayRef| match &filter {
            Some(filter) => filter.filter(&array),
            None => Ok(array),
        };
        let rows = filter.as_ref().map_or(rows, FilterPredicate::count);
        let arrays = self.origins.iter().map(|origin| match origin {
            Origin::Stored(index, column) => {
                let from = &self.columns[*index];
                (decode_intervals(&kept(Arc::clone(stored(*index)))?, from)
                    .and_then(|array| cast(&array, from, column, Match::Id)))
                .map_err(|error| {
                    error
                        .context(format!("column {}", sql_name(&column.name)))
                        .as_kind(ErrorKind::Corrupt)
                })
            }
            Origin::Constant(value, column) => repeat(value, column, rows),
            Origin::ChangedAt => Ok(kept(Arc::new(changed_at.clone()))?),
            Origin::EndedAt => Ok(kept(Arc::new(ended_at.clone()))?),
            Origin::Position(first) => {
                let numbers = positions.clone().map(|position| position.wrapping_add(*first));
                Ok(kept(Arc::new(Int64Array::from_iter_values(numbers)))?)
            }
        });
        record_batch(Arc::clone(&self.schema), arrays.collect::<Result<_, _>>()?, rows)
    }
}
