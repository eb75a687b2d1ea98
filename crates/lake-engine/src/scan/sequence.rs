//! Reads parts in their order, while other threads already open and decode those that come next.

use std::sync::Arc;

use datafusion::common::runtime::SpawnedTask;
use futures::{Stream, StreamExt, TryStreamExt, stream};

use super::file::{self, Batches, Request};
use super::inlined;
use super::spec::Part;
use crate::{Error, Result, runtime};

/// Opening a file is mostly waiting.
const OPEN_FILES: usize = 16;
/// The most that one row group is decoded ahead.
const MOST_BYTES: usize = 64 << 20;

/// In a session's settings: its scans keep the order of their rows, and yet may use all threads.
pub(crate) struct InSequence;

/// `on_open` is told the place of each part as it is opened.
pub(super) fn read(
    request: Request,
    parts: impl ExactSizeIterator<Item = Part> + Send + 'static,
    on_open: impl Fn(usize) + Send + 'static,
) -> Batches {
    let threads = runtime::threads();
    let budget = (request.buffer_size / (2 * threads)).min(MOST_BYTES);
    let count = parts.len();
    let open = move |(index, part)| {
        on_open(index);
        let start = if index == 0 { request.bytes.start } else { 0 };
        let end = if index + 1 == count { request.bytes.end } else { i64::MAX };
        let request = Request { bytes: start..end, ..request.clone() };
        async move { row_groups(request, part).await.unwrap_or_else(|error| vec![failed(error)]) }
    };
    let groups = in_order(stream::iter(parts.enumerate()).map(open), OPEN_FILES)
        .flat_map(|groups| stream::iter(groups.unwrap_or_else(|error| vec![failed(error)])));
    let mut is_first = true;
    let start = move |group| {
        // The first rows may be all that is wanted, so they wait for no others.
        let budget = if std::mem::take(&mut is_first) { 0 } else { budget };
        decode_ahead(group, budget)
    };
    in_order(groups.map(start), threads + 1).flat_map(|group| group.unwrap_or_else(failed)).boxed()
}

pub(super) async fn row_groups(request: Request, part: Part) -> Result<Vec<Batches>> {
    match part {
        Part::File(data) => file::row_groups(request, data).await,
        Part::Inlined(rows) => {
            let batch = inlined::read(&rows, &request.spec, Arc::clone(&request.schema));
            Ok(vec![stream::iter([batch]).boxed()])
        }
    }
}

/// The outcomes of jobs, of which up to `width` run at once. The first runs alone, and in place.
fn in_order<T: Send + 'static>(
    jobs: impl Stream<Item: Future<Output = T> + Send + 'static> + Send + 'static,
    width: usize,
) -> impl Stream<Item = Result<T>> + Send {
    let start = async move {
        let mut jobs = Box::pin(jobs.fuse());
        let first = match jobs.next().await {
            Some(job) => Some(Ok(job.await)),
            None => None,
        };
        let rest = jobs.map(SpawnedTask::spawn).buffered(width).map_err(Error::lost_task);
        stream::iter(first).chain(rest)
    };
    stream::once(start).flatten()
}

async fn decode_ahead(group: Batches, budget: usize) -> Batches {
    let (mut group, mut ready, mut bytes) = (group.fuse(), Vec::new(), 0);
    while bytes < budget
        && let Some(batch) = group.next().await
    {
        bytes = batch.as_ref().map_or(budget, |batch| bytes + batch.get_array_memory_size());
        ready.push(batch);
        // Here it stops if the scan is dropped.
        tokio::task::coop::consume_budget().await;
    }
    stream::iter(ready).chain(group).boxed()
}

fn failed(error: Error) -> Batches {
    stream::iter([Err(error)]).boxed()
}
