//! Opens one data file, and chooses the row groups to read.

use std::ops::Range;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::physical_expr::PhysicalExpr;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, TryStreamExt};
use lake_catalog::DataFile;
use lake_formats::parquet::Layout;
use lake_spec::SNAPSHOT_ID_FIELD;
use roaring::RoaringTreemap;

use super::lifetimes::{Lifetimes, within};
use super::row_group::{OpenFile, RowGroup};
use super::sieve::Sieve;
use super::spec::ScanSpec;
use super::{Deletes, file_columns, overtaken, prune};
use crate::memory::Memory;
use crate::storage::{Download, Storage};
use crate::{Error, Lake, Result};

/// What to read of a file.
#[derive(Clone)]
pub(super) struct Request {
    pub(super) spec: Arc<ScanSpec>,
    /// A field for each of the spec's columns.
    pub(super) schema: SchemaRef,
    pub(super) storage: Storage,
    /// To be asked why a file is gone. A worker has none.
    pub(super) lake: Option<Lake>,
    /// How much one buffer may hold.
    pub(super) buffer_size: usize,
    /// The scan's own filter, and all that DataFusion has pushed down to it.
    pub(super) filter: Option<Arc<dyn PhysicalExpr>>,
    pub(super) predicate: Option<Arc<dyn PhysicalExpr>>,
    pub(super) sieve: Option<Arc<Sieve>>,
    /// Only row groups that start among these bytes are read. Of several parts, the start is in the
    /// first and the end in the last.
    pub(super) bytes: Range<i64>,
    /// Only row groups with one of these positions are read.
    pub(super) positions: Option<Arc<RoaringTreemap>>,
    pub(super) batch_size: usize,
}

impl Request {
    /// Row groups that cannot pass this are skipped.
    pub(super) fn pruning(&self) -> Option<&Arc<dyn PhysicalExpr>> {
        self.predicate.as_ref().or(self.filter.as_ref())
    }

    /// Every row, and no columns.
    pub(super) fn whole(spec: Arc<ScanSpec>, lake: Lake) -> Self {
        let whole = Self::without_lake(spec, lake.0.storage.clone(), &lake.0.options.memory);
        Self { lake: Some(lake), ..whole }
    }

    pub(super) fn without_lake(spec: Arc<ScanSpec>, storage: Storage, memory: &Memory) -> Self {
        Self {
            spec,
            schema: Arc::new(Schema::empty()),
            batch_size: memory.batch_rows(),
            buffer_size: memory.buffer_size(),
            storage,
            lake: None,
            filter: None,
            predicate: None,
            sieve: None,
            bytes: 0..i64::MAX,
            positions: None,
        }
    }
}

pub(super) type Batches = BoxStream<'static, Result<RecordBatch>>;

/// A stream for each row group that may have wanted rows. None does anything before it is read.
pub(super) async fn row_groups(request: Request, file: DataFile) -> Result<Vec<Batches>> {
    let (lake, spec, file) = (request.lake.clone(), Arc::clone(&request.spec), Arc::new(file));
    let read = Arc::clone(&file);
    let blame = move |error: Error| {
        let (lake, spec, read) = (lake.clone(), Arc::clone(&spec), Arc::clone(&read));
        async move {
            let error =
                error.context(format!("cannot read {}, a data file of {}", read.path, spec.table));
            let Some(lake) = lake else { return error };
            overtaken::or(error, &lake, (spec.snapshot, spec.is_pinned), &read).await
        }
    };
    let opened = AssertUnwindSafe(open(request, &file)).catch_unwind().await;
    let groups = match opened.unwrap_or_else(|_| Err(damaged())) {
        Ok(groups) => groups,
        Err(error) => return Err(blame(error).await),
    };
    let guard = |batches| {
        let blame = blame.clone();
        StreamExt::catch_unwind(AssertUnwindSafe::<Batches>(batches))
            .map(move |batch| batch.unwrap_or_else(|_| Err(damaged())))
            .or_else(move |error| blame(error).map(Err).boxed())
            .boxed()
    };
    Ok(groups.into_iter().map(guard).collect())
}

/// For a panic, which is what Parquet's decoders do on some damaged bytes.
pub(super) fn damaged() -> Error {
    Error::corrupt("the file is damaged")
}

async fn open(request: Request, file: &DataFile) -> Result<Vec<Batches>> {
    let object = request.storage.locate(&file.path)?;
    let mut download = Download::new(object, file.size, file.footer_size)
        .checked(file.mapping.is_some())
        .with_key(file.encryption_key.as_ref())?;
    let mut layout = download.layout().await?;
    file_columns::identify(&mut layout.columns, file)?;
    let mut groups = choose_row_groups(&request, file, &layout)?;
    if groups.is_empty() {
        return Ok(Vec::new());
    }

    let (spec, all) = (&request.spec, &layout.columns);
    let origins = spec.columns.iter().map(|column| file_columns::origin(column, spec, all, file));
    let origins = origins.collect::<Result<Vec<_>>>()?;
    let snapshots = all.iter().position(|column| column.id == SNAPSHOT_ID_FIELD);
    let has_later_rows = file.has_rows_after(spec.snapshot);
    if has_later_rows && snapshots.is_none() {
        return Err(Error::corrupt(
            "it spans several snapshots, but does not say which each row is from",
        ));
    }
    let snapshots = snapshots.filter(|_| has_later_rows || spec.feed.is_some());
    let lifetimes = Lifetimes::new(spec, file, Deletes::all(file, &request.storage).await?);
    groups.retain(|group| lifetimes.may_keep(&group.positions));
    let Request { schema, batch_size, sieve, .. } = request;
    let file = Arc::new(OpenFile {
        download,
        layout,
        origins,
        schema,
        snapshots,
        lifetimes,
        batch_size,
        sieve,
    });
    Ok(groups.into_iter().map(|group| Arc::clone(&file).read(group)).collect())
}

fn choose_row_groups(request: &Request, file: &DataFile, layout: &Layout) -> Result<Vec<RowGroup>> {
    let may_match = request.pruning().cloned().map(|predicate| {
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
            chosen.push(RowGroup { index, positions });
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
