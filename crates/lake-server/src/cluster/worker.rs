//! A process that runs stages of other processes' queries.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use datafusion_distributed::{
    DistributedExt, WorkerPlanRewriteEvent, WorkerPlanRewriteEventResponse, WorkerQueryContext,
};
use http::header::AUTHORIZATION;
use lake_engine::datafusion::common::DataFusionError;
use lake_engine::datafusion::execution::SessionState;
use lake_engine::hosting::{self, error};
use lake_engine::{ErrorKind, OpenOptions, Result};
use sha2::{Digest, Sha256};
use tonic::Status;
use tonic::body::Body;
use tower::ServiceExt;

use super::channels::{Channels, as_text};
use super::codec::{self, Codec};
use super::{VERSION, steps};
use crate::{Listener, Log, Trust};

const SHORTEST_TOKEN: usize = 16;
/// The functions of a query come in a header.
const MOST_HEADER_BYTES: u32 = 4 << 20;
/// How long tasks may go on once the worker is to stop.
const GRACE: Duration = Duration::from_secs(30);

/// Reads data files for whoever has its token. It knows no catalog, and writes to no lake.
#[derive(Clone)]
#[must_use]
pub struct Worker {
    options: OpenOptions,
    channels: Channels,
    log: Log,
}

impl Worker {
    /// `token` is a secret of at least 16 characters, which all workers and their coordinators share.
    ///
    /// Of `options` it takes the secrets, the object stores and the limit on memory.
    pub fn new(token: &str, options: OpenOptions) -> Result<Self> {
        if token.trim().len() < SHORTEST_TOKEN {
            let message = format!("the cluster's token has fewer than {SHORTEST_TOKEN} characters");
            return Err(error(
                ErrorKind::InvalidInput,
                message,
                Some("make one with `openssl rand -hex 32`"),
            ));
        }
        Ok(Self {
            options,
            channels: Channels::new(token, Trust::System)?,
            log: Arc::new(|_: &str| {}),
        })
    }

    /// Who may vouch for the other workers.
    pub fn trust(self, trust: Trust) -> Self {
        Self { channels: self.channels.with_trust(trust), ..self }
    }

    /// Who is told of each task that has read files, and of each request without the token.
    pub fn log(self, listener: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { log: Arc::new(listener), ..self }
    }

    /// Serves until `stop`. Tasks that are under way then have 30 seconds to end.
    pub async fn serve(self, mut listener: Listener, stop: impl Future<Output = ()>) -> Result<()> {
        let (token, log) = (Sha256::digest(self.channels.token()), Arc::clone(&self.log));
        let session = move |query| std::future::ready(self.session(query).map_err(as_text));
        let service = datafusion_distributed::Worker::from_session_builder(session);
        let service = service.with_version(VERSION).into_worker_server();
        let answer = move |request: http::Request<Body>| {
            // Comparing digests tells nothing by its duration.
            let is_known = request.headers().get(AUTHORIZATION).map(Sha256::digest) == Some(token);
            let (service, log) = (service.clone(), Arc::clone(&log));
            async move {
                if is_known {
                    let Ok(response) = service.oneshot(request).await;
                    return response;
                }
                let peer = request.extensions().get::<SocketAddr>();
                peer.iter().for_each(|own| {
                    log(&format!("Refused a request from {own}: it lacks the token"))
                });
                Status::unauthenticated("the cluster's token is wrong").into_http()
            }
        };
        listener.server = listener.server.http2_max_header_list_size(MOST_HEADER_BYTES);
        listener.serve(answer, |peer| peer, stop, GRACE).await
    }

    fn session(&self, query: WorkerQueryContext) -> Result<SessionState, DataFusionError> {
        let log = Arc::clone(&self.log);
        let guard = move |event: WorkerPlanRewriteEvent| {
            Ok(WorkerPlanRewriteEventResponse::new(steps::guarded(event.plan, Arc::clone(&log))))
        };
        let builder =
            hosting::worker_state(query.builder, &codec::setup(&query.headers)?, &self.options)?;
        let builder = builder
            .with_distributed_user_codec(Codec(self.options.clone()))
            .with_distributed_channel_resolver(self.channels.clone())
            .with_distributed_worker_plan_rewrite_handler(guard);
        Ok(builder.build())
    }
}
