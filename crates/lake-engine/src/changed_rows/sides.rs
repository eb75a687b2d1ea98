//! The row versions that some commits have ended, or those that they have written.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch};
use datafusion::arrow::compute::{concat_batches, filter_record_batch};
use datafusion::arrow::datatypes::Int64Type;
use futures::TryStreamExt;
use futures::stream::BoxStream;
use lake_spec::Column;
use lake_spec::arrow::schema;
use roaring::RoaringTreemap;

use crate::Result;
use crate::scan::{Feed, LakeTable, Listed, Part, ScanColumn, Virtual};
use crate::sql::FeedRange;

/// Every batch starts with these.
const ADDRESS: [Virtual; 3] = [Virtual::SnapshotId, Virtual::RowId, Virtual::Position];

/// Row ids, by snapshot.
pub(super) type Ids = BTreeMap<i64, RoaringTreemap>;

/// A snapshot and a row id.
pub(super) type Key = (i64, u64);

pub(super) struct Side {
    table: LakeTable,
    parts: Vec<Part>,
}

fn numbers(batch: &RecordBatch, column: usize) -> &[i64] {
    batch.column(column).as_primitive::<Int64Type>().values()
}

pub(super) fn keys(batch: &RecordBatch) -> impl Iterator<Item = Key> {
    numbers(batch, 0).iter().copied().zip(numbers(batch, 1).iter().map(|id| id.cast_unsigned()))
}

pub(super) fn values(batch: &RecordBatch) -> &[ArrayRef] {
    &batch.columns()[ADDRESS.len()..]
}

fn are_among(batch: &RecordBatch, wanted: &Ids) -> Vec<bool> {
    keys(batch)
        .map(|(snapshot, id)| wanted.get(&snapshot).is_some_and(|ids| ids.contains(id)))
        .collect()
}

fn scan_columns(columns: &[Column]) -> Vec<ScanColumn> {
    let stored = columns.iter().cloned().map(ScanColumn::Stored);
    ADDRESS.map(ScanColumn::Virtual).into_iter().chain(stored).collect()
}

impl Side {
    /// Values can be read of `columns` alone.
    pub(super) async fn open(
        range: &FeedRange,
        listed: Listed,
        columns: &[Column],
    ) -> Result<Self> {
        let feed = Feed { listed, first: range.first, rewrites: Vec::new() };
        let table =
            LakeTable::labelled(range.last.clone(), Arc::clone(&range.table)).with_feed(Some(feed));
        let (table, parts) = table.listed(&scan_columns(columns)).await?;
        Ok(Self { table, parts })
    }

    pub(super) fn all(&self, columns: &[Column]) -> BoxStream<'static, Result<RecordBatch>> {
        self.table.read(scan_columns(columns), self.parts.clone())
    }

    /// The ids, and once more for each time that one repeats, which a fault of DuckDB's can cause.
    pub(super) async fn ids(&self) -> Result<(Ids, Vec<Key>)> {
        let (mut all, mut repeats, mut batches) = (Ids::new(), Vec::new(), self.all(&[]));
        while let Some(batch) = batches.try_next().await? {
            let keys: Vec<_> = keys(&batch).collect();
            for run in keys.chunk_by(|a, b| a.0 == b.0 && a.1.checked_add(1) == Some(b.1)) {
                let ((snapshot, first), (_, last)) = (run[0], run[run.len() - 1]);
                let ids = all.entry(snapshot).or_default();
                if first < last && ids.max() < Some(first) {
                    ids.insert_range(first..=last);
                } else {
                    repeats.extend(run.iter().filter(|(_, id)| !ids.insert(*id)));
                }
            }
        }
        Ok((all, repeats))
    }

    /// The wanted rows. Of the others, only those in the same row groups are read.
    pub(super) async fn fetch(&self, wanted: &Ids, columns: &[Column]) -> Result<RecordBatch> {
        let mut found = Vec::new();
        let parts =
            if wanted.values().all(RoaringTreemap::is_empty) { &[] } else { &self.parts[..] };
        for part in parts {
            let mut positions = RoaringTreemap::new();
            let mut batches = self.table.read(scan_columns(&[]), vec![part.clone()]);
            while let Some(batch) = batches.try_next().await? {
                let all = numbers(&batch, 2).iter().zip(are_among(&batch, wanted));
                positions.extend(all.filter(|own| own.1).map(|own| own.0.cast_unsigned()));
            }
            let mut missing = positions.len();
            let mut batches = self.table.read_around(
                scan_columns(columns),
                vec![part.clone()],
                Some(Arc::new(positions)),
            );
            while missing > 0
                && let Some(batch) = batches.try_next().await?
            {
                let kept =
                    filter_record_batch(&batch, &BooleanArray::from(are_among(&batch, wanted)))?;
                missing = missing.saturating_sub(kept.num_rows() as u64);
                found.extend(Some(kept).filter(|kept| kept.num_rows() > 0));
            }
        }
        let all = [&ADDRESS.map(Virtual::column), columns].concat();
        Ok(concat_batches(&schema(&all), &found)?)
    }
}
