//! The actions of Flight SQL: preparing, transactions, cancelling and leaving.

use std::sync::Arc;

use arrow_flight::sql::{
    ActionBeginTransactionResult, ActionCancelQueryRequest, ActionCancelQueryResult,
    ActionClosePreparedStatementRequest, ActionCreatePreparedStatementRequest,
    ActionCreatePreparedStatementResult, ActionEndTransactionRequest, Any, EndTransaction,
    ProstMessageExt,
};
use arrow_flight::{
    Action, CancelFlightInfoRequest, CancelFlightInfoResult, CancelStatus, FlightInfo,
};
use lake_engine::arrow::datatypes::{DataType, Field, Schema};
use prost::Message;
use tonic::Status;

use super::conversation::{Conversation, Prepared};
use super::gate::Peer;
use super::service::{encoded, handle_of, not_flight_sql, unsupported};
use super::turns::HeldSlot;

pub(super) const ALL: [(&str, &str); 7] = [
    ("CreatePreparedStatement", "Prepares a statement"),
    ("ClosePreparedStatement", "Forgets a prepared statement"),
    ("BeginTransaction", "Begins a transaction"),
    ("EndTransaction", "Commits or rolls back"),
    ("CancelFlightInfo", "Stops a query"),
    ("CancelQuery", "Stops a query, for older drivers"),
    ("CloseSession", "Rolls back, and drops temporary tables"),
];

/// Flight's own message, which its crate lacks.
#[derive(Message)]
struct CloseSessionResult {
    #[prost(int32, tag = "1")]
    status: i32,
}

const CLOSED: i32 = 1;

fn unpack<T: ProstMessageExt>(body: &[u8]) -> Result<T, Status> {
    let found = Any::decode(body).ok().and_then(|any| any.unpack().ok()?);
    found.ok_or(()).map_err(not_flight_sql)
}

fn packed(message: &impl ProstMessageExt) -> Option<Vec<u8>> {
    Some(message.as_any().encode_to_vec())
}

/// The body of its result, if it has one.
pub(super) async fn answer(
    own: &Conversation,
    peer: Option<Arc<Peer>>,
    Action { r#type, body }: Action,
) -> Result<Option<Vec<u8>>, Status> {
    Ok(match r#type.as_str() {
        "CreatePreparedStatement" => packed(&prepare(own, unpack(&body)?).await?),
        "ClosePreparedStatement" => {
            own.forget(
                &unpack::<ActionClosePreparedStatementRequest>(&body)?.prepared_statement_handle,
            );
            None
        }
        "BeginTransaction" => {
            packed(&ActionBeginTransactionResult { transaction_id: own.begin().await? })
        }
        "EndTransaction" => {
            let end: ActionEndTransactionRequest = unpack(&body)?;
            if end.action() == EndTransaction::Unspecified {
                return Err(Status::invalid_argument("say whether to commit or to roll back"));
            }
            own.end(&end.transaction_id, end.action() == EndTransaction::Commit).await?;
            None
        }
        "CancelFlightInfo" => {
            let request = CancelFlightInfoRequest::decode(body).map_err(not_flight_sql)?;
            let status = cancel(own, &request.info.unwrap_or_default())?;
            Some(CancelFlightInfoResult::new(status).encode_to_vec())
        }
        "CancelQuery" => {
            let info = FlightInfo::decode(unpack::<ActionCancelQueryRequest>(&body)?.info);
            // The two lists of outcomes have the same numbers.
            let result = cancel(own, &info.map_err(not_flight_sql)?)? as i32;
            packed(&ActionCancelQueryResult { result })
        }
        "CloseSession" => {
            own.close();
            peer.iter().for_each(|peer| drop(peer.conversations.lock().remove(&own.token.id)));
            Some(CloseSessionResult { status: CLOSED }.encode_to_vec())
        }
        other => return Err(unsupported(other)),
    })
}

async fn prepare(
    own: &Conversation,
    request: ActionCreatePreparedStatementRequest,
) -> Result<ActionCreatePreparedStatementResult, Status> {
    let transaction = request.transaction_id.filter(|id| !id.is_empty());
    let prepared = Prepared { sql: request.query.into(), transaction, values: None };
    let (slot, sql) = (own.slot(prepared.transaction.as_ref())?, Arc::clone(&prepared.sql));
    let describe = |mut slot: HeldSlot| async move { slot.describe(&sql).await };
    let (names, columns) = own.with(slot, false, describe).await?;
    // A parameter has the type of the value that is given for it.
    let parameters: Vec<_> =
        names.iter().map(|name| Field::new(name, DataType::Null, true)).collect();
    Ok(ActionCreatePreparedStatementResult {
        dataset_schema: columns.map(|own| encoded(&own)).transpose()?.unwrap_or_default(),
        parameter_schema: encoded(&Schema::new(parameters))?,
        prepared_statement_handle: own.keep(prepared)?,
    })
}

fn cancel(own: &Conversation, info: &FlightInfo) -> Result<CancelStatus, Status> {
    let ticket = info.endpoint.first().and_then(|endpoint| endpoint.ticket.as_ref());
    let handle = handle_of(ticket.ok_or(()).map_err(not_flight_sql)?)?;
    let cancelled =
        own.with_results(|results| results.cancel(&handle).then_some(CancelStatus::Cancelled));
    Ok(cancelled.unwrap_or(CancelStatus::NotCancellable))
}
