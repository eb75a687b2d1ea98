//! Single calls of the protocol, in orders and at moments that no driver shows.

use std::sync::Arc;
use std::time::Duration;

use arrow_flight::encode::FlightDataEncoderBuilder;
use arrow_flight::error::FlightError;
use arrow_flight::sql::{
    ActionBeginTransactionResult, ActionEndTransactionRequest, Any, CommandGetPrimaryKeys,
    CommandGetXdbcTypeInfo, CommandStatementIngest, CommandStatementQuery, EndTransaction,
    ProstMessageExt,
};
use arrow_flight::{
    Action, CancelFlightInfoRequest, CancelStatus, FlightClient, FlightData, FlightDescriptor,
    FlightInfo,
};
use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use lake_engine::arrow::array::{ArrayRef, Int64Array, NullArray, RecordBatch};
use lake_engine::{Grant, OpenOptions, text};
use lake_server::{Limits, Listener, Security, Server};
use prost::Message;
use tonic::transport::Endpoint;
use tonic::{Code, Status};

use crate::support::{Fate, Proxy, TestLake, assert_says, eventually, lines};

const ENDLESS: &str = "SELECT count(*) FROM range(1000000000000) WHERE range % 7 = 8";

struct Served {
    test: TestLake,
    url: String,
    token: String,
    log: Arc<std::sync::Mutex<String>>,
}

struct Caller(FlightClient);

async fn add_token(test: &TestLake, user: &str) -> String {
    let mut transaction = test.lake.begin();
    let token = transaction.add_token(&Grant::new(user)).await.unwrap();
    transaction.commit().await.map(|_| token).unwrap()
}

impl Served {
    async fn new(adjust: impl FnOnce(&mut Limits)) -> Self {
        let options = OpenOptions::new().memory_limit(64 << 20);
        let (test, mut limits) =
            (TestLake::with(options, "CREATE TABLE t (n BIGINT)").await, Limits::default());
        adjust(&mut limits);
        let listener = Listener::bind("127.0.0.1:0", Security::Loopback).await.unwrap();
        let (url, log) = (listener.url(), Arc::<std::sync::Mutex<String>>::default());
        let own = Arc::clone(&log);
        let server = Server::new(test.lake.clone())
            .limits(limits)
            .log(move |line| *own.lock().unwrap() += line);
        tokio::spawn(server.serve(listener, std::future::pending()));
        Self { token: add_token(&test, "Ann").await, test, url, log }
    }

    async fn caller(&self) -> Caller {
        Caller::at(&self.url, &self.token).await
    }

    async fn says(&self, words: &str) {
        eventually(words, async || self.log.lock().unwrap().contains(words)).await
    }

    async fn assert_has_nothing(&self) {
        eventually("no files", async || self.test.data_files().is_empty()).await;
        assert_eq!(self.test.head().await, 1);
    }
}

fn descriptor(command: &impl ProstMessageExt) -> FlightDescriptor {
    FlightDescriptor::new_cmd(command.as_any().encode_to_vec())
}

fn batch(array: ArrayRef) -> RecordBatch {
    RecordBatch::try_from_iter([("n", array)]).unwrap()
}

fn upload(
    batches: impl Stream<Item = Result<RecordBatch, FlightError>> + Send + 'static,
) -> impl Stream<Item = Result<FlightData, FlightError>> + Send {
    let command = CommandStatementIngest { table: "new".into(), ..Default::default() };
    let encoder = FlightDataEncoderBuilder::new().with_max_flight_data_size(usize::MAX);
    encoder.with_flight_descriptor(Some(descriptor(&command))).build(batches)
}

impl Caller {
    async fn at(url: &str, token: &str) -> Self {
        let channel = Endpoint::new(url.replace("grpc", "http")).unwrap().connect().await.unwrap();
        let mut client = FlightClient::new(channel);
        client.add_header("authorization", &format!("Bearer {token}")).unwrap();
        Self(client)
    }

    async fn start(
        &mut self,
        sql: &str,
        transaction: Option<&Bytes>,
    ) -> Result<FlightInfo, Status> {
        let query =
            CommandStatementQuery { query: sql.into(), transaction_id: transaction.cloned() };
        Ok(self.0.get_flight_info(descriptor(&query)).await?)
    }

    async fn fetch(&mut self, info: &FlightInfo) -> Result<Vec<String>, Status> {
        let batches = self.0.do_get(info.endpoint[0].ticket.clone().unwrap()).await?;
        let batches: Vec<_> = batches.try_collect().await?;
        Ok(batches.iter().flat_map(|own| lines(text::cells(own).unwrap())).collect())
    }

    async fn run(&mut self, sql: &str, transaction: Option<&Bytes>) -> Result<Vec<String>, Status> {
        let info = self.start(sql, transaction).await?;
        self.fetch(&info).await
    }

    async fn act(&mut self, name: &str, body: Vec<u8>) -> Result<Vec<Bytes>, Status> {
        Ok(self.0.do_action(Action::new(name, body)).await?.try_collect().await?)
    }

    async fn begin(&mut self) -> Bytes {
        let body = self.act("BeginTransaction", Vec::new()).await.unwrap().remove(0);
        let result = Any::decode(body).unwrap().unpack::<ActionBeginTransactionResult>();
        result.unwrap().unwrap().transaction_id
    }

    async fn commit(&mut self, id: &Bytes) -> Result<(), Status> {
        let action = EndTransaction::Commit.into();
        let end = ActionEndTransactionRequest { transaction_id: id.clone(), action };
        self.act("EndTransaction", end.as_any().encode_to_vec()).await.map(drop)
    }

    async fn put(
        &mut self,
        data: impl Stream<Item = Result<FlightData, FlightError>> + Send + 'static,
    ) -> Result<(), Status> {
        Ok(self.0.do_put(data).await?.try_for_each(async |_| Ok(())).await?)
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_write_runs_once_however_often_it_is_described_or_fetched() {
    let served = Served::new(|_| {}).await;
    let (mut caller, insert) = (served.caller().await, "INSERT INTO t VALUES (1)");
    let query = CommandStatementQuery { query: insert.into(), transaction_id: None };
    assert!(caller.0.get_schema(descriptor(&query)).await.unwrap().fields().is_empty());
    let info = caller.start(insert, None).await.unwrap();
    assert_eq!((info.total_records, served.test.head().await), (1, 2));
    for _ in 0..2 {
        assert_eq!(caller.fetch(&info).await.unwrap(), [""; 0]);
    }

    // A query has its snapshot from the first call, and its rows go once, to its own token.
    let info = caller.start("FROM t", None).await.unwrap();
    served.test.run("INSERT INTO t VALUES (2)").await;
    let mut other = Caller::at(&served.url, &add_token(&served.test, "Ben").await).await;
    assert_eq!(other.fetch(&info).await.unwrap_err().code(), Code::NotFound);
    assert_eq!(served.caller().await.fetch(&info).await.unwrap(), ["1"]);
    assert_eq!(caller.fetch(&info).await.unwrap_err().code(), Code::NotFound);

    let types =
        caller.0.get_flight_info(descriptor(&CommandGetXdbcTypeInfo { data_type: Some(4) })).await;
    assert_says(caller.fetch(&types.unwrap()).await.unwrap().concat(), &["INTEGER|4"]);
    let keys = caller.0.get_flight_info(descriptor(&CommandGetPrimaryKeys::default())).await;
    assert_eq!(caller.fetch(&keys.unwrap()).await.unwrap(), [""; 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_query_stops_when_it_is_cancelled_and_at_each_limit() {
    let served = Served::new(|_| {}).await;
    let mut caller = served.caller().await;
    let info = caller.start(ENDLESS, None).await.unwrap();
    let mut rows = caller.0.do_get(info.endpoint[0].ticket.clone().unwrap()).await.unwrap();
    let cancelled = caller.0.cancel_flight_info(CancelFlightInfoRequest::new(info)).await.unwrap();
    assert_eq!(cancelled.status(), CancelStatus::Cancelled);
    assert_eq!(Status::from(rows.try_next().await.unwrap_err()).code(), Code::Cancelled);
    let too_much = caller.run("SELECT list(range) FROM range(100000000)", None).await.unwrap_err();
    assert_eq!(too_much.code(), Code::ResourceExhausted, "{too_much}");

    let served = Served::new(|limits| limits.query_time = Duration::from_secs(1)).await;
    let mut caller = served.caller().await;
    for sql in [ENDLESS.to_owned(), format!("INSERT INTO t {ENDLESS}")] {
        assert_eq!(caller.run(&sql, None).await.unwrap_err().code(), Code::DeadlineExceeded);
    }
    // What is stopped between two of its statements must not commit either.
    let id = caller.begin().await;
    caller
        .run(&format!("INSERT INTO t VALUES (1); {ENDLESS}; DELETE FROM t"), Some(&id))
        .await
        .unwrap_err();
    caller.commit(&id).await.unwrap_err();
    served.assert_has_nothing().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_idle_transaction_is_rolled_back_and_nothing_after_it_commits_alone() {
    let served = Served::new(|limits| limits.idle_transaction = Duration::from_millis(300)).await;
    let mut caller = served.caller().await;
    let (reading, writing) = (caller.begin().await, caller.begin().await);
    caller.run("FROM t", Some(&reading)).await.unwrap();
    caller.run("INSERT INTO t FROM range(100)", Some(&writing)).await.unwrap();
    caller.run("BEGIN; INSERT INTO t FROM range(100)", None).await.unwrap();
    served.assert_has_nothing().await;
    for transaction in [Some(&writing), None] {
        let error = caller.run("INSERT INTO t VALUES (1)", transaction).await.unwrap_err();
        assert_says(error.message(), &["rolled back", "idle"]);
    }
    assert_eq!(caller.commit(&writing).await.unwrap_err().code(), Code::Aborted);
    caller.run("ROLLBACK; INSERT INTO t VALUES (2)", None).await.unwrap();
    assert_eq!(served.test.rows("FROM t").await, ["2"]);
    assert_eq!(caller.run("FROM t", Some(&reading)).await.unwrap(), [""; 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lost_connection_rolls_back_though_the_driver_connects_again() {
    let served = Served::new(|_| {}).await;
    let proxy = Proxy::to(&served.url);
    proxy.set_rule(|sent| if sent.contains("cut here") { Fate::Cut } else { Fate::Pass });
    let mut caller = Caller::at(&proxy.url, &served.token).await;
    let id = caller.begin().await;
    caller.run("INSERT INTO t FROM range(100)", Some(&id)).await.unwrap();
    caller.run("BEGIN; INSERT INTO t FROM range(100)", None).await.unwrap();
    assert_eq!(served.test.data_files().len(), 2);
    caller.run("SELECT 'cut here'", None).await.unwrap_err();
    served.says("Rolled back a transaction of Ann").await;

    eventually("a connection", async || caller.run("SELECT 1", None).await.is_ok()).await;
    for transaction in [Some(&id), None] {
        let error = caller.run("INSERT INTO t VALUES (1)", transaction).await.unwrap_err();
        assert_says(error.message(), &["rolled back", "connection was lost"]);
    }
    caller.commit(&id).await.unwrap_err();
    served.assert_has_nothing().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_upload_that_is_cut_damaged_or_too_large_stores_nothing() {
    let served = Served::new(|limits| limits.message_size = 100_000).await;
    let numbers = |count| batch(Arc::new(Int64Array::from_iter_values(0..count)));
    let mut caller = served.caller().await;
    for large in [numbers(20_000), batch(Arc::new(NullArray::new(1 << 40)))] {
        let batches = stream::iter([large]).map(Ok);
        assert_says(
            caller.put(upload(batches)).await.unwrap_err().message(),
            &["limit of 100000 bytes"],
        );
    }
    let long = format!("SELECT '{}'", "x".repeat(100_000));
    assert_eq!(caller.run(&long, None).await.unwrap_err().code(), Code::OutOfRange);
    let halved = upload(stream::iter([Ok(numbers(100))])).map_ok(|mut data| {
        data.data_body.truncate(400);
        data
    });
    assert_says(caller.put(halved).await.unwrap_err().message(), &["not valid Arrow"]);

    let proxy = Proxy::to(&served.url);
    let mut sent = 0;
    proxy.set_rule(move |bytes| {
        sent += bytes.len();
        if sent > 5_000_000 { Fate::Cut } else { Fate::Pass }
    });
    let endless = stream::repeat(numbers(1000)).map(Ok);
    Caller::at(&proxy.url, &served.token).await.put(upload(endless)).await.unwrap_err();
    served.assert_has_nothing().await;
    caller.put(upload(stream::iter([Ok(numbers(3))]))).await.unwrap();
    assert_eq!(served.test.rows("FROM new").await, ["0", "1", "2"]);
}
