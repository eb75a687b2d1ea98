//! Runs SQL on a server.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow_flight::decode::FlightRecordBatchStream;
use arrow_flight::error::FlightError;
use arrow_flight::flight_service_client::FlightServiceClient;
use arrow_flight::sql::{CommandGetSqlInfo, CommandStatementQuery, ProstMessageExt};
use arrow_flight::{FlightDescriptor, FlightInfo};
use futures::TryStreamExt;
use http::header::AUTHORIZATION;
use http::{HeaderValue, Uri};
use hyper_util::rt::TokioIo;
use lake_engine::hosting::{self, Control, error};
use lake_engine::{Error, ErrorKind, Outcome, Result, Rows, Statement};
use prost::Message;
use tokio::net::TcpStream;
use tonic::transport::Channel;
use tonic::{Request, Status};
use url::Url;

use super::{slot, status};
use crate::Trust;
use crate::dial::{self, cause};

/// One session on a [`Server`](crate::Server). If its connection is lost, it does not make another.
#[derive(Debug)]
pub struct Client {
    url: Url,
    flight: FlightServiceClient<Channel>,
    token: HeaderValue,
    in_transaction: bool,
}

impl Client {
    /// Connects to `grpc://HOST:PORT` or `grpc+tls://HOST:PORT`, and has the token checked.
    pub async fn connect(url: &str, token: &str, trust: &Trust) -> Result<Self> {
        let (url, token) = (dial::parse(url)?, dial::bearer(token)?);
        let (address, has_connected) =
            (url.authority().to_owned(), Arc::new(AtomicBool::new(false)));
        // A second connection would be another session, without this one's transaction.
        let once = tower::service_fn(move |_: Uri| {
            let (address, is_second) =
                (address.clone(), has_connected.swap(true, Ordering::Relaxed));
            async move {
                if is_second {
                    return Err(io::Error::other("it has closed"));
                }
                let stream = TcpStream::connect(address).await?;
                stream.set_nodelay(true).map(|()| TokioIo::new(stream))
            }
        });
        let channel = dial::endpoint(&url, trust)?.connect_with_connector(once).await;
        let channel = channel.map_err(|why| dial::unreachable(&url, &why))?;
        let flight = FlightServiceClient::new(channel).max_decoding_message_size(usize::MAX);
        let mut client = Self { url, flight, token, in_transaction: false };
        let greeted = async {
            let info = client.call(&CommandGetSqlInfo::default()).await?;
            client.fetch(&info).await
        };
        match greeted.await {
            Ok(_) => Ok(client),
            Err(why) => Err(match status::to_error(&why, None) {
                Some(error) => hosting::with_context(error, client.url.as_str()),
                None => dial::unreachable(&client.url, &why),
            }),
        }
    }

    /// Whether `BEGIN` has started a transaction that has not ended.
    pub fn in_transaction(&self) -> bool {
        self.in_transaction
    }

    /// Runs one or more statements, up to the first error, and returns the outcome of the last.
    pub async fn sql(&mut self, sql: &str) -> Result<Outcome> {
        let mut last = Outcome::default();
        for statement in Statement::split(sql)? {
            slot::finish(&mut last).await?;
            last = self.execute(&statement).await?;
        }
        Ok(last)
    }

    /// Runs one statement. Only its text is sent, so it cannot have parameters.
    pub async fn execute(&mut self, statement: &Statement) -> Result<Outcome> {
        let control = hosting::control(statement);
        let ends = matches!(control, Some(Control::Commit | Control::Rollback));
        let may_commit = match self.in_transaction {
            true => matches!(control, Some(Control::Commit)),
            false => statement.is_write(),
        };
        self.in_transaction &= !ends;
        let (url, own) = (self.url.clone(), statement.clone());
        let failed = move |why: &Status| {
            status::to_error(why, Some(&own)).unwrap_or_else(|| lost(&url, why, may_commit))
        };
        let query =
            CommandStatementQuery { query: hosting::text(statement).into(), transaction_id: None };
        let info = self.call(&query).await.map_err(|why| failed(&why))?;
        self.in_transaction |= matches!(control, Some(Control::Begin));
        let foreign =
            || error(ErrorKind::Unsupported, format!("{} is no server of lake", self.url), None);
        let (mut outcome, has_rows) =
            hosting::outcome_from_json(&info.app_metadata).ok_or_else(foreign)?;
        if has_rows {
            let batches = self.fetch(&info).await.map_err(|why| failed(&why))?;
            let batches = batches.map_err(move |why| failed(&why.into()));
            outcome.rows = Some(Rows::from_stream(info.try_decode_schema()?.into(), batches));
        }
        Ok(outcome)
    }

    fn request<T>(&self, message: T) -> Request<T> {
        let mut request = Request::new(message);
        request.metadata_mut().as_mut().insert(AUTHORIZATION, self.token.clone());
        request
    }

    async fn call(&mut self, command: &impl ProstMessageExt) -> Result<FlightInfo, Status> {
        let request = self.request(FlightDescriptor::new_cmd(command.as_any().encode_to_vec()));
        Ok(self.flight.get_flight_info(request).await?.into_inner())
    }

    async fn fetch(&mut self, info: &FlightInfo) -> Result<FlightRecordBatchStream, Status> {
        let ticket = info.endpoint.first().and_then(|own| own.ticket.clone()).unwrap_or_default();
        let request = self.request(ticket);
        let messages = self.flight.do_get(request).await?.into_inner();
        Ok(FlightRecordBatchStream::new_from_flight_data(messages.map_err(FlightError::from)))
    }
}

fn lost(url: &Url, why: &Status, may_commit: bool) -> Error {
    let message = format!("the connection to {url} was lost: {}", cause(why));
    let (kind, hint) = match may_commit {
        true => (ErrorKind::Uncertain, "FROM lake.snapshots() shows whether the commit has landed"),
        false => (ErrorKind::Io, "connect again; an open transaction has been rolled back"),
    };
    error(kind, message, Some(hint))
}
