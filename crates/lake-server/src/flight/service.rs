//! Flight's calls, and the commands of Flight SQL that they carry.

use std::sync::Arc;

use arrow_flight::flight_service_server::FlightService;
use arrow_flight::sql::{
    Any, Command, CommandStatementIngest, DoPutPreparedStatementResult, DoPutUpdateResult,
    ProstMessageExt, TableExistsOption, TableNotExistOption, TicketStatementQuery,
};
use arrow_flight::{
    Action, ActionType, Criteria, Empty, FlightData, FlightDescriptor, FlightEndpoint, FlightInfo,
    HandshakeRequest, HandshakeResponse, IpcMessage, PollInfo, PutResult, SchemaAsIpc,
    SchemaResult, Ticket,
};
use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryFutureExt};
use lake_engine::arrow::datatypes::Schema;
use lake_engine::hosting::{IfExists, Ingest, error, outcome_to_json};
use lake_engine::{ErrorKind, Outcome, Rows};
use prost::Message;
use tonic::{Request, Response, Status, Streaming};

use super::conversation::Conversation;
use super::incoming::{self, Messages};
use super::results::{Fetch, for_drivers};
use super::turns::{HeldSlot, SharedSlot};
use super::{actions, gate, listings, server_info, slot, status};

type Answer<T> = Result<Response<T>, Status>;
type Stream<T> = BoxStream<'static, Result<T, Status>>;

pub(super) struct Service;

fn conversation<T>(request: &Request<T>) -> Result<Arc<Conversation>, Status> {
    request.extensions().get().cloned().ok_or_else(status::unfinished)
}

pub(super) fn not_flight_sql<E>(_: E) -> Status {
    Status::invalid_argument("this is no message of Flight SQL")
}

fn command(bytes: &[u8]) -> Result<Command, Status> {
    Command::try_from(Any::decode(bytes).map_err(not_flight_sql)?).map_err(not_flight_sql)
}

pub(super) fn unsupported(name: &str) -> Status {
    let name: String = name.rsplit('.').next().unwrap_or(name).chars().take(100).collect();
    Status::unimplemented(format!("this server does not support {name}"))
}

pub(super) fn encoded(schema: &Schema) -> Result<Bytes, Status> {
    let message = IpcMessage::try_from(SchemaAsIpc::new(&for_drivers(schema), &Default::default()));
    message.map(|own| own.0).map_err(status::of)
}

pub(super) fn handle_of(ticket: &Ticket) -> Result<Bytes, Status> {
    match command(&ticket.ticket)? {
        Command::TicketStatementQuery(own) => Ok(own.statement_handle),
        _ => Err(Status::invalid_argument("this server did not give that ticket")),
    }
}

fn stream_of<T: Send + 'static>(items: impl IntoIterator<Item = T>) -> Response<Stream<T>> {
    Response::new(stream::iter(items.into_iter().map(Ok).collect::<Vec<_>>()).boxed())
}

#[tonic::async_trait]
impl FlightService for Service {
    type HandshakeStream = Stream<HandshakeResponse>;
    type ListFlightsStream = Stream<FlightInfo>;
    type DoGetStream = Stream<FlightData>;
    type DoPutStream = Stream<PutResult>;
    type DoExchangeStream = Stream<FlightData>;
    type DoActionStream = Stream<arrow_flight::Result>;
    type ListActionsStream = Stream<ActionType>;

    /// A driver that logs in with the token as its password gets it back as the bearer token.
    async fn handshake(
        &self,
        request: Request<Streaming<HandshakeRequest>>,
    ) -> Answer<Self::HandshakeStream> {
        conversation(&request)?.greet();
        let token = gate::token(request.metadata().as_ref()).unwrap_or_default();
        let header = format!("Bearer {token}").try_into().map_err(not_flight_sql)?;
        let mut response = stream_of([HandshakeResponse::default()]);
        response.metadata_mut().insert("authorization", header);
        Ok(response)
    }

    /// The statement runs here, and its ticket only fetches rows. So no second fetch repeats a write.
    async fn get_flight_info(&self, request: Request<FlightDescriptor>) -> Answer<FlightInfo> {
        let (own, descriptor) = (conversation(&request)?, request.into_inner());
        let deadline = own.host.deadline();
        let outcome = answer(&own, command(&descriptor.cmd)?).await?;
        let mut info = FlightInfo::new().with_app_metadata(outcome_to_json(&outcome));
        info.total_records = outcome.rows_written.map_or(-1, u64::cast_signed);
        let schema = outcome.rows.as_ref().map_or_else(|| Arc::new(Schema::empty()), Rows::schema);
        info.schema = encoded(&schema)?;
        let handle = outcome.rows.map(|rows| own.results.add(rows, deadline));
        let ticket = TicketStatementQuery { statement_handle: handle.unwrap_or_default() };
        let endpoint =
            FlightEndpoint::new().with_ticket(Ticket::new(ticket.as_any().encode_to_vec()));
        Ok(Response::new(
            info.with_endpoint(endpoint).with_descriptor(descriptor).with_ordered(true),
        ))
    }

    async fn get_schema(&self, request: Request<FlightDescriptor>) -> Answer<SchemaResult> {
        let own = conversation(&request)?;
        let (sql, slot) = match command(&request.get_ref().cmd)? {
            Command::CommandStatementQuery(query) => {
                (query.query.into(), own.slot(query.transaction_id.as_ref())?)
            }
            Command::CommandPreparedStatementQuery(query) => {
                let (prepared, slot) = own.prepared(&query.prepared_statement_handle, None)?;
                (prepared.sql, slot)
            }
            listing => {
                let rows = answer(&own, listing).await?.rows.ok_or_else(status::unfinished)?;
                return Ok(Response::new(SchemaResult { schema: encoded(&rows.schema())? }));
            }
        };
        let describe = |mut slot: HeldSlot| async move { slot.describe(&sql).await };
        let (_, columns) = own.with(slot, false, describe).await?;
        Ok(Response::new(SchemaResult {
            schema: encoded(&columns.unwrap_or(Schema::empty().into()))?,
        }))
    }

    async fn do_get(&self, request: Request<Ticket>) -> Answer<Self::DoGetStream> {
        let (own, handle) = (conversation(&request)?, handle_of(request.get_ref())?);
        let fetch = match handle.is_empty() {
            true => Some(Fetch::nothing(&own.host)),
            false => own.with_results(|results| results.take(&handle)),
        };
        let why = "the result has been fetched or cancelled, or has expired; run the query again";
        Ok(Response::new(fetch.ok_or_else(|| Status::not_found(why))?.stream(&own.host)))
    }

    async fn do_put(&self, request: Request<Streaming<FlightData>>) -> Answer<Self::DoPutStream> {
        let own = conversation(&request)?;
        let agent = request.metadata().get("user-agent").and_then(|own| own.to_str().ok());
        let is_adbc = agent.is_some_and(|agent| agent.contains("ADBC"));
        let mut rest = request.into_inner();
        let first = rest.message().await?.ok_or(()).map_err(not_flight_sql)?;
        let command =
            command(&first.flight_descriptor.as_ref().ok_or(()).map_err(not_flight_sql)?.cmd)?;
        let messages = stream::iter([Ok(first)]).chain(rest).boxed();
        let values = |messages| incoming::values(messages, own.host.server.limits.message_size);
        let mut outcome = match command {
            Command::CommandStatementUpdate(update) => {
                own.run(own.slot(update.transaction_id.as_ref())?, update.query.into(), None)
                    .await?
            }
            Command::CommandPreparedStatementUpdate(update) => {
                let (prepared, slot) = own.prepared(&update.prepared_statement_handle, None)?;
                let values = values(messages).or_else(|error| own.fail(&slot, error)).await?;
                own.run(slot, prepared.sql, values).await?
            }
            Command::CommandPreparedStatementQuery(query) => {
                let handle = query.prepared_statement_handle;
                let (_, slot) = own.prepared(&handle, None)?;
                own.prepared(
                    &handle,
                    values(messages).or_else(|error| own.fail(&slot, error)).await?,
                )?;
                let result =
                    DoPutPreparedStatementResult { prepared_statement_handle: Some(handle) };
                return Ok(stream_of([PutResult { app_metadata: result.encode_to_vec().into() }]));
            }
            Command::CommandStatementIngest(command) => {
                // That driver names no transaction here, though its user is in one.
                let slot = match &command.transaction_id {
                    None if is_adbc => own.implied_slot()?,
                    id => own.slot(id.as_ref())?,
                };
                ingest(&own, slot, command, messages).await?
            }
            other => return Err(unsupported(other.type_url())),
        };
        let record_count = outcome.rows_written.map_or(0, u64::cast_signed);
        if outcome.rows.is_some() {
            let finish = |_| async move { slot::finish(&mut outcome).await };
            own.with(own.current_slot(), false, finish).await?;
        }
        Ok(stream_of([PutResult {
            app_metadata: DoPutUpdateResult { record_count }.encode_to_vec().into(),
        }]))
    }

    async fn do_action(&self, request: Request<Action>) -> Answer<Self::DoActionStream> {
        let (own, peer) = (conversation(&request)?, request.extensions().get().cloned());
        let body = actions::answer(&own, peer, request.into_inner()).await?;
        Ok(stream_of(body.map(arrow_flight::Result::new)))
    }

    async fn list_actions(&self, _: Request<Empty>) -> Answer<Self::ListActionsStream> {
        let action = |(name, what): (&str, &str)| ActionType {
            r#type: name.into(),
            description: what.into(),
        };
        Ok(stream_of(actions::ALL.map(action)))
    }

    async fn list_flights(&self, _: Request<Criteria>) -> Answer<Self::ListFlightsStream> {
        Err(unsupported("ListFlights"))
    }

    async fn poll_flight_info(&self, _: Request<FlightDescriptor>) -> Answer<PollInfo> {
        Err(unsupported("PollFlightInfo"))
    }

    async fn do_exchange(
        &self,
        _: Request<Streaming<FlightData>>,
    ) -> Answer<Self::DoExchangeStream> {
        Err(unsupported("DoExchange"))
    }
}

async fn answer(own: &Conversation, command: Command) -> Result<Outcome, Status> {
    let listing = match command {
        Command::CommandStatementQuery(query) => {
            return own
                .run(own.slot(query.transaction_id.as_ref())?, query.query.into(), None)
                .await;
        }
        Command::CommandPreparedStatementQuery(query) => {
            let (prepared, slot) = own.prepared(&query.prepared_statement_handle, None)?;
            return own.run(slot, prepared.sql, prepared.values).await;
        }
        Command::CommandGetSqlInfo(command) => {
            own.greet();
            server_info::sql_info(command, &own.token.grant, &own.host.server.limits)
                .map_err(status::of)?
        }
        Command::CommandGetXdbcTypeInfo(command) => {
            server_info::type_info(command).map_err(status::of)?
        }
        other => {
            let refusal = unsupported(other.type_url());
            let list = |mut slot: HeldSlot| async move { listings::list(&mut slot, other).await };
            own.with(own.current_slot(), false, list).await?.ok_or(refusal)?
        }
    };
    let mut outcome = Outcome::default();
    outcome.rows = Some(listing.into());
    Ok(outcome)
}

async fn ingest(
    own: &Conversation,
    slot: SharedSlot,
    command: CommandStatementIngest,
    messages: Messages,
) -> Result<Outcome, Status> {
    let options = command.table_definition_options.unwrap_or_default();
    let ingest = Ingest {
        catalog: command.catalog.filter(|name| !name.is_empty()),
        schema: command.schema.filter(|name| !name.is_empty()),
        table: command.table,
        is_temporary: command.temporary,
        creates: options.if_not_exist() != TableNotExistOption::Fail,
        if_exists: match options.if_exists() {
            TableExistsOption::Append => IfExists::Append,
            TableExistsOption::Replace => IfExists::Replace,
            TableExistsOption::Fail | TableExistsOption::Unspecified => IfExists::Fail,
        },
    };
    let limit = own.host.server.limits.message_size;
    let messages = slot.unless_abandoned(messages);
    let rows = async move {
        let missing = || error(ErrorKind::InvalidInput, "the ingest has no schema", None);
        incoming::rows(messages, limit).await?.ok_or_else(missing)
    };
    own.mind_lost_connection(&slot).await;
    let work = |mut slot: HeldSlot| async move { slot.ingest(ingest, rows).await };
    own.with(slot, true, work).await.inspect(|outcome| own.log_commits(outcome))
}
