//! Arrow Flight SQL.
//!
//! The `gate` lets a request in by its token, and finds its `conversation`: the sessions and prepared
//! statements of one token on one connection. `service` tells the commands apart. A `slot` runs
//! statements, and the rows of a query wait in `results` until they are fetched.

mod actions;
mod client;
mod conversation;
mod gate;
mod incoming;
mod listings;
mod results;
mod server_info;
mod service;
mod slot;
mod status;
mod turns;

use std::net::IpAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use arrow_flight::flight_service_server::FlightServiceServer;
use lake_engine::{Lake, Result, Session};
use parking_lot::Mutex;
use tokio::runtime::{Handle, Runtime};
use tokio::task::JoinSet;
use tonic::Status;

pub use self::client::Client;
use self::conversation::Conversation;
use crate::{Listener, Log};

/// Deep expressions are evaluated by recursion.
const STACK_SIZE: usize = 128 << 20;
const SWEEP_EVERY: Duration = Duration::from_millis(100);
/// While the server drains, a client with unfinished work has so long for each next call.
const NEXT_CALL: Duration = Duration::from_secs(2);
/// For last answers to leave, and for dropped work to remove its files.
const GRACE: Duration = Duration::from_secs(2);

/// What one client may take. The limit on memory is the lake's, and all clients share it.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Limits {
    /// The bytes of one statement or one batch of rows from a client. By default 64 MB.
    pub message_size: usize,
    /// From the start of a statement or an ingest to its last row. By default an hour.
    pub query_time: Duration,
    /// After this, a transaction that has written and is not used is rolled back. By default 10 minutes.
    pub idle_transaction: Duration,
    /// How long work that is under way may go on once the server is to stop. By default 30 seconds.
    pub drain_time: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            message_size: 64_000_000,
            query_time: Duration::from_hours(1),
            idle_transaction: Duration::from_mins(10),
            drain_time: Duration::from_secs(30),
        }
    }
}

/// Serves one lake. Each client has a session as by [`Lake::session_for`], with its token's grant.
#[must_use]
pub struct Server {
    lake: Lake,
    limits: Limits,
    adjust: Box<dyn Fn(Session) -> Session + Send + Sync>,
    log: Log,
}

/// A server that is running.
struct Host {
    server: Server,
    /// Statements have threads of their own, so that no computation holds up a ping or a time limit.
    threads: Handle,
    conversations: Mutex<Vec<Weak<Conversation>>>,
    /// The tokens and addresses that lost a connection after SQL's `BEGIN`, and when.
    cut_off: Mutex<Vec<(i64, IpAddr, Instant)>>,
    /// Each call that is under way holds a clone.
    busy: Arc<()>,
    is_draining: AtomicBool,
}

/// Dropping a runtime would block.
struct Threads(Option<Runtime>);

impl Drop for Threads {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

impl Server {
    /// With the default limits.
    pub fn new(lake: Lake) -> Self {
        let (adjust, log) = (Box::new(|session| session), Arc::new(|_: &str| {}));
        Self { lake, limits: Limits::default(), adjust, log }
    }

    /// Sets other limits.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Passes each client's session through `adjust`, which may pin it to a snapshot or give it workers.
    pub fn sessions(self, adjust: impl Fn(Session) -> Session + Send + Sync + 'static) -> Self {
        Self { adjust: Box::new(adjust), ..self }
    }

    /// Who is told of each commit, each forced rollback and each request without a valid token.
    pub fn log(self, listener: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { log: Arc::new(listener), ..self }
    }

    /// Serves until `stop`. It then takes no new work, lets what is under way end, and rolls back the rest.
    pub async fn serve(self, listener: Listener, stop: impl Future<Output = ()>) -> Result<()> {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        let runtime = builder.enable_all().thread_stack_size(STACK_SIZE).build()?;
        let host = Arc::new(Host {
            server: self,
            threads: runtime.handle().clone(),
            conversations: Mutex::default(),
            cut_off: Mutex::default(),
            busy: Arc::default(),
            is_draining: AtomicBool::new(false),
        });
        let mut threads = Threads(Some(runtime));
        let service = FlightServiceServer::new(service::Service)
            .max_decoding_message_size(host.server.limits.message_size);
        let own = Arc::clone(&host);
        let answer = move |request| gate::pass(Arc::clone(&own), service.clone(), request);
        let stop = async {
            stop.await;
            host.drain().await
        };
        let served = tokio::select! {
            served = listener.serve(answer, gate::Peer::new, stop, GRACE) => served,
            never = host.sweep() => match never {},
        };
        let end = Instant::now() + GRACE;
        while !host.conversations().is_empty() && Instant::now() < end {
            tokio::time::sleep(SWEEP_EVERY / 10).await;
        }
        let shut_down = move || threads.0.take().map(|runtime| runtime.shutdown_timeout(GRACE));
        drop(tokio::task::spawn_blocking(shut_down).await);
        served
    }
}

impl Host {
    fn log(&self, sentence: &str) {
        (self.server.log)(sentence)
    }

    fn conversations(&self) -> Vec<Arc<Conversation>> {
        let mut all = self.conversations.lock();
        all.retain(|own| own.strong_count() > 0);
        all.iter().filter_map(Weak::upgrade).collect()
    }

    fn check_takes_work(&self) -> Result<(), Status> {
        match self.is_draining.load(Ordering::Relaxed) {
            true => Err(Status::unavailable("the server is stopping, and takes no new work")),
            false => Ok(()),
        }
    }

    fn deadline(&self) -> tokio::time::Instant {
        // A longer time could not be added to an instant.
        tokio::time::Instant::now()
            + self.server.limits.query_time.min(Duration::from_hours(1 << 20))
    }

    /// Does the work on the statements' threads. Dropping this drops the work.
    async fn work<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T, Status>> + Send + 'static,
    ) -> Result<T, Status> {
        let mut task = JoinSet::new();
        task.spawn_on(work, &self.threads);
        task.join_next().await.and_then(Result::ok).unwrap_or_else(|| Err(status::unfinished()))
    }

    async fn sweep(&self) -> std::convert::Infallible {
        loop {
            tokio::time::sleep(SWEEP_EVERY).await;
            let idle = self.server.limits.idle_transaction;
            self.cut_off.lock().retain(|(.., since)| since.elapsed() < idle);
            for conversation in self.conversations() {
                conversation.sweep().await;
            }
        }
    }

    async fn drain(&self) {
        self.is_draining.store(true, Ordering::Relaxed);
        let (start, mut last_busy) = (Instant::now(), Instant::now());
        while start.elapsed() < self.server.limits.drain_time {
            if Arc::strong_count(&self.busy) > 1 {
                last_busy = Instant::now();
            } else if !self.conversations().iter().any(|own| own.may_go_on(last_busy, NEXT_CALL)) {
                return;
            }
            tokio::time::sleep(SWEEP_EVERY / 10).await;
        }
    }
}
