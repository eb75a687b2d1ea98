//! The rows of queries, from their planning until they have been fetched.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow_flight::FlightData;
use arrow_flight::encode::FlightDataEncoderBuilder;
use arrow_flight::error::FlightError;
use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use lake_engine::Rows;
use lake_engine::arrow::array::{RecordBatch, RecordBatchOptions};
use lake_engine::arrow::compute::cast;
use lake_engine::arrow::datatypes::{DataType, FieldRef, Schema, SchemaRef};
use lake_engine::arrow::error::ArrowError;
use parking_lot::Mutex;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::Instant;
use tonic::Status;

use super::conversation::new_id;
use super::{Host, status};

/// Beyond so many that nobody has fetched, the oldest goes.
const MOST_WAITING: usize = 256;

#[derive(Default)]
pub(super) struct Results(Mutex<VecDeque<Planned>>);

struct Planned {
    handle: Bytes,
    /// `None` once they are being fetched.
    rows: Option<Rows>,
    deadline: Instant,
    is_cancelled: watch::Sender<bool>,
}

pub(super) struct Fetch {
    rows: Rows,
    deadline: Instant,
    is_cancelled: watch::Receiver<bool>,
}

impl Results {
    pub(super) fn add(&self, rows: Rows, deadline: Instant) -> Bytes {
        let (mut all, handle) = (self.0.lock(), new_id());
        if all.len() >= MOST_WAITING
            && let Some(oldest) = all.iter().position(|own| own.rows.is_some())
        {
            all.remove(oldest);
        }
        let is_cancelled = watch::Sender::new(false);
        all.push_back(Planned { handle: handle.clone(), rows: Some(rows), deadline, is_cancelled });
        handle
    }

    pub(super) fn take(&self, handle: &Bytes) -> Option<Fetch> {
        let mut all = self.0.lock();
        let Planned { rows, deadline, is_cancelled, .. } =
            all.iter_mut().find(|own| own.handle == handle)?;
        Some(Fetch {
            rows: rows.take()?,
            deadline: *deadline,
            is_cancelled: is_cancelled.subscribe(),
        })
    }

    /// Returns whether it was there to be cancelled.
    pub(super) fn cancel(&self, handle: &Bytes) -> bool {
        self.sweep();
        let mut all = self.0.lock();
        let found = all.iter().position(|own| own.handle == handle).and_then(|own| all.remove(own));
        found.map(|own| own.is_cancelled.send_replace(true)).is_some()
    }

    pub(super) fn sweep(&self) {
        let now = Instant::now();
        self.0.lock().retain(|own| match own.rows {
            Some(_) => own.deadline > now,
            None => !own.is_cancelled.is_closed(),
        });
    }

    pub(super) fn are_waiting(&self) -> bool {
        self.0.lock().iter().any(|own| own.rows.is_some())
    }
}

/// Without Arrow's views of text and bytes, which many drivers cannot read.
pub(super) fn for_drivers(schema: &Schema) -> SchemaRef {
    fn plain(field: &FieldRef) -> FieldRef {
        let data_type = match field.data_type() {
            DataType::Utf8View => DataType::Utf8,
            DataType::BinaryView => DataType::Binary,
            DataType::List(item) => DataType::List(plain(item)),
            DataType::Struct(fields) => DataType::Struct(fields.iter().map(plain).collect()),
            DataType::Map(entries, is_sorted) => DataType::Map(plain(entries), *is_sorted),
            _ => return Arc::clone(field),
        };
        Arc::new(field.as_ref().clone().with_data_type(data_type))
    }
    let fields: Vec<_> = schema.fields().iter().map(plain).collect();
    Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone()))
}

fn conformed(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch, ArrowError> {
    let pairs = batch.columns().iter().zip(schema.fields());
    let arrays =
        pairs.map(|(array, field)| cast(array, field.data_type())).collect::<Result<_, _>>()?;
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    RecordBatch::try_new_with_options(Arc::clone(schema), arrays, &options)
}

impl Fetch {
    /// What a statement that is no query has to fetch.
    pub(super) fn nothing(host: &Host) -> Self {
        let (_, is_cancelled) = watch::channel(false);
        Self { rows: Vec::new().into(), deadline: host.deadline(), is_cancelled }
    }

    /// The query runs a few batches ahead of its reader, and stops when this is dropped.
    pub(super) fn stream(self, host: &Host) -> BoxStream<'static, Result<FlightData, Status>> {
        let Self { mut rows, deadline, is_cancelled } = self;
        let (schema, limit) = (for_drivers(&rows.schema()), host.server.limits.query_time);
        let ((sender, batches), own) = (mpsc::channel(2), Arc::clone(&schema));
        let send_all = async move {
            while let Some(batch) = rows.try_next().await.map_err(status::of)? {
                let batch = conformed(&batch, &own).map_err(status::of)?;
                sender.send(batch).await.map_err(|_| status::unfinished())?;
            }
            Ok(())
        };
        let stopped = move |mut is_cancelled: watch::Receiver<bool>| async move {
            tokio::select! {
                () = tokio::time::sleep_until(deadline) => status::too_slow(limit, false),
                Ok(_) = is_cancelled.wait_for(|own| *own) => Status::cancelled("the query was cancelled"),
            }
        };
        // Both ends watch: a reader may stop reading, and a query may compute for long without a pause.
        let (mut task, own) = (JoinSet::new(), stopped(is_cancelled.clone()));
        let work = async move {
            tokio::select! { done = send_all => done, why = own => Err(why) }
        };
        task.spawn_on(work, &host.threads);
        let state = (batches, task, Box::pin(stopped(is_cancelled)), Arc::clone(&host.busy));
        let batches =
            stream::try_unfold(state, async |(mut batches, mut task, mut stopped, busy)| {
                tokio::select! {
                    biased;
                    why = &mut stopped => Err(why),
                    batch = batches.recv() => match batch {
                        Some(batch) => Ok(Some((batch, (batches, task, stopped, busy)))),
                        // Only the task can say that there are no more rows.
                        None => match task.join_next().await {
                            Some(Ok(done)) => done.map(|()| None),
                            _ => Err(status::unfinished()),
                        },
                    },
                }
            });
        let encoder = FlightDataEncoderBuilder::new().with_schema(schema);
        encoder.build(batches.map_err(FlightError::from)).map_err(Status::from).boxed()
    }
}
