//! A stream of rows, into the lake or out of it.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use datafusion::arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, RecordBatchReader};
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::future::BoxFuture;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, Stream, StreamExt, TryFutureExt, TryStreamExt};

use crate::runtime::started;
use crate::{Error, Result};

/// A stream of Arrow record batches with one schema.
///
/// Queries return it, and writes take whatever converts into it: a [`RecordBatch`], a `Vec` of
/// them, or a DataFusion stream. [`Rows::from_stream`] and [`Rows::from_reader`] take the rest.
#[must_use = "a query does its work only as its rows are read"]
pub struct Rows {
    schema: SchemaRef,
    batches: BoxStream<'static, Result<RecordBatch>>,
}

impl Rows {
    /// Rows from any stream of batches that have the columns of `schema`.
    pub fn from_stream<E: Into<Error>>(
        schema: SchemaRef,
        batches: impl Stream<Item = Result<RecordBatch, E>> + Send + 'static,
    ) -> Self {
        let expected = Arc::clone(&schema);
        let check = move |batch: Result<RecordBatch, E>| {
            let batch = batch.map_err(Into::into)?;
            let (ours, theirs) = (expected.fields(), batch.schema_ref().fields());
            let same = ours.len() == theirs.len()
                && ours
                    .iter()
                    .zip(theirs)
                    .all(|(a, b)| a.name() == b.name() && a.data_type() == b.data_type());
            if same {
                Ok(batch)
            } else {
                Err(Error::invalid("a batch has other columns than its stream's schema"))
            }
        };
        Self { schema, batches: batches.map(check).boxed() }
    }

    /// Rows from one of Arrow's blocking readers, which runs on a thread of its own.
    pub fn from_reader(reader: impl RecordBatchReader + Send + 'static) -> Self {
        Self::from_blocking(reader.schema(), reader)
    }

    pub(crate) fn from_blocking<E: Into<Error> + Send + 'static>(
        schema: SchemaRef,
        batches: impl Iterator<Item = Result<RecordBatch, E>> + Send + 'static,
    ) -> Self {
        type Source<E> = Box<dyn Iterator<Item = Result<RecordBatch, E>> + Send>;
        let read = |mut batches: Source<E>| {
            started(move || Ok::<_, E>(batches.next().transpose()?.map(|batch| (batch, batches))))
                .boxed()
        };
        // The next batch is read while this one is used.
        let next = move |pending: BoxFuture<'static, _>| {
            pending.map_ok(move |found: Option<_>| found.map(|(batch, rest)| (batch, read(rest))))
        };
        let first = async move { read(Box::new(batches)).await };
        Self::from_stream(schema, stream::try_unfold(first.boxed(), next))
    }

    /// The columns. A label is in a field's metadata, under [`LABEL_KEY`](crate::LABEL_KEY).
    pub fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    /// Reads all the rows into memory.
    pub async fn batches(self) -> Result<Vec<RecordBatch>> {
        self.batches.try_collect().await
    }
}

impl std::fmt::Debug for Rows {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Rows").field("schema", &self.schema).finish_non_exhaustive()
    }
}

impl Stream for Rows {
    type Item = Result<RecordBatch>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.batches.poll_next_unpin(context)
    }
}

impl From<RecordBatch> for Rows {
    fn from(batch: RecordBatch) -> Self {
        vec![batch].into()
    }
}

impl From<Vec<RecordBatch>> for Rows {
    fn from(batches: Vec<RecordBatch>) -> Self {
        let schema = batches.first().map_or_else(|| Arc::new(Schema::empty()), RecordBatch::schema);
        Self::from_stream(schema, stream::iter(batches).map(Ok::<_, Error>))
    }
}

impl From<SendableRecordBatchStream> for Rows {
    fn from(stream: SendableRecordBatchStream) -> Self {
        Self::from_stream(stream.schema(), stream)
    }
}

impl From<Rows> for SendableRecordBatchStream {
    fn from(rows: Rows) -> Self {
        Box::pin(RecordBatchStreamAdapter::new(rows.schema, rows.batches.err_into()))
    }
}

/// A batch that knows its length even if it has no columns, as those of `count(*)` do.
pub(crate) fn record_batch(
    schema: SchemaRef,
    arrays: Vec<ArrayRef>,
    rows: usize,
) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(schema, arrays, &options)?)
}
