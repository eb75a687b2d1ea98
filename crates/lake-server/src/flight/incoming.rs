//! The batches that a client sends.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use arrow_flight::FlightData;
use arrow_flight::decode::{DecodedPayload, FlightDataDecoder};
use arrow_flight::error::FlightError;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, future};
use lake_engine::arrow::array::RecordBatch;
use lake_engine::hosting::error;
use lake_engine::{Error, ErrorKind, Result, Rows};
use tonic::{Code, Status};

pub(super) type Messages = BoxStream<'static, Result<FlightData, Status>>;

/// How many times the size of a message it may unpack to.
const MOST_GROWTH: u64 = 8;

fn invalid(message: impl Into<String>) -> Error {
    error(ErrorKind::InvalidInput, message, None)
}

fn too_large(limit: usize) -> Error {
    let message = format!("a batch is larger than the server's limit of {limit} bytes allows");
    error(ErrorKind::InvalidInput, message, Some("send the rows in smaller batches"))
}

/// Arrow allocates whatever a message says that it holds, and failing at that would end the process.
fn is_within(data: &FlightData, limit: usize) -> Option<bool> {
    let message = arrow_ipc::root_as_message(&data.data_header).ok()?;
    let of_dictionary = || message.header_as_dictionary_batch()?.data();
    let Some(batch) = message.header_as_record_batch().or_else(of_dictionary) else {
        return Some(true);
    };
    let mut unpacked = 0_u64;
    let buffers = batch.buffers().filter(|_| batch.compression().is_some());
    for buffer in buffers.into_iter().flatten().filter(|own| own.length() > 0) {
        let stated = data.data_body.get(usize::try_from(buffer.offset()).ok()?..)?.first_chunk()?;
        unpacked = unpacked.saturating_add(i64::from_le_bytes(*stated).try_into().unwrap_or(0));
    }
    // NULLs take no bytes at all.
    let lengths = batch.nodes().into_iter().flatten().map(|own| own.length());
    let longest = lengths.chain([batch.length()]).map(i64::cast_unsigned).max()?;
    Some(unpacked / MOST_GROWTH <= limit as u64 && longest <= limit as u64)
}

/// `None` if the client sends no schema.
pub(super) async fn rows(messages: Messages, limit: usize) -> Result<Option<Rows>> {
    let damaged = || invalid("the client's rows are not valid Arrow data");
    let ours = |error: Error| FlightError::ExternalError(Box::new(error));
    let check = move |message: Result<FlightData, Status>| match message {
        Ok(data) => match is_within(&data, limit) {
            Some(true) => Ok(data),
            Some(false) => Err(ours(too_large(limit))),
            None => Err(ours(damaged())),
        },
        Err(status) if status.code() == Code::OutOfRange => Err(ours(too_large(limit))),
        Err(status) => Err(ours(error(ErrorKind::Io, status.message(), None))),
    };
    let messages = messages.try_filter(|data| future::ready(!data.data_header.is_empty()));
    // The decoder panics on some bytes.
    let decoded = AssertUnwindSafe(FlightDataDecoder::new(messages.map(check))).catch_unwind();
    let mut payloads = decoded.map(move |own| match own {
        Ok(Ok(data)) => Ok(data.payload),
        Ok(Err(FlightError::ExternalError(error))) => {
            Err(error.downcast().map_or_else(|_| damaged(), |own| *own))
        }
        _ => Err(damaged()),
    });
    let schema = match payloads.try_next().await? {
        Some(DecodedPayload::Schema(schema)) => schema,
        Some(_) => return Err(damaged()),
        None => return Ok(None),
    };
    let batches = payloads.try_filter_map(|payload| {
        future::ok(if let DecodedPayload::RecordBatch(batch) = payload {
            Some(batch)
        } else {
            None
        })
    });
    Ok(Some(Rows::from_stream(schema, batches)))
}

/// The values of parameters, which are held whole. `None` if there are no columns of them.
pub(super) async fn values(messages: Messages, limit: usize) -> Result<Option<Arc<[RecordBatch]>>> {
    let Some(mut rows) = rows(messages, limit).await? else { return Ok(None) };
    let (mut all, mut bytes) = (Vec::new(), 0_usize);
    while let Some(batch) = rows.try_next().await? {
        let sizes = batch.columns().iter().map(|own| own.to_data().get_slice_memory_size());
        bytes = bytes.saturating_add(sizes.sum::<Result<usize, _>>()?.max(batch.num_rows()));
        if bytes > limit {
            let message =
                format!("the parameters are larger than the server's limit of {limit} bytes");
            return Err(error(
                ErrorKind::InvalidInput,
                message,
                Some("send many rows by bulk ingest"),
            ));
        }
        all.push(batch);
    }
    Ok((!rows.schema().fields().is_empty()).then(|| all.into()))
}
