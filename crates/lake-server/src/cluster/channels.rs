//! Connections to workers: they carry the token, name the worker in an error, and tally its work.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use async_trait::async_trait;
use datafusion_distributed::grpc::{BoxCloneSyncChannel, create_worker_client};
use datafusion_distributed::{
    ChannelResolver, CoordinatorToWorkerMsg, ExecuteTaskRequest, GetWorkerInfoRequest,
    GetWorkerInfoResponse, SetPlanRequest, WorkerChannel, WorkerToCoordinatorMsg,
};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderValue, Request};
use lake_engine::arrow::array::RecordBatch;
use lake_engine::datafusion::common::{DataFusionError, Result};
use lake_engine::datafusion::execution::TaskContext;
use lake_engine::datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricsSet};
use lake_engine::hosting::{self, FILES_READ, error};
use lake_engine::{Error, ErrorKind};
use parking_lot::Mutex;
use tonic::transport::Channel;
use tonic::{Code, Status};
use tower::ServiceExt;
use url::Url;

use super::{VERSION, codec};
use crate::{Trust, dial};

/// Stands on both sides of one of our errors, as JSON, in the text that a worker sends.
const MARK: char = '\u{1}';

/// What a worker has done for one query.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Work {
    pub(super) tasks: usize,
    /// A file that several tasks read a piece of counts for each.
    pub(super) files_read: usize,
    pub(super) rows_read: usize,
}

impl Work {
    /// Adds what one step has read, if it is a scan.
    pub(super) fn add(&mut self, step: &MetricsSet) {
        if let Some(files) = step.sum_by_name(FILES_READ) {
            self.files_read += files.as_usize();
            self.rows_read += step.output_rows().unwrap_or(0);
        }
    }
}

pub(super) type Tally = Arc<Mutex<BTreeMap<Url, Work>>>;

#[derive(Debug, Clone)]
pub(super) struct Channels {
    token: HeaderValue,
    trust: Trust,
    open: Arc<Mutex<HashMap<Url, Channel>>>,
    tally: Option<Tally>,
}

impl Channels {
    pub(super) fn new(token: &str, trust: Trust) -> lake_engine::Result<Self> {
        Ok(Self { token: dial::bearer(token)?, trust, open: Arc::default(), tally: None })
    }

    pub(super) fn with_trust(self, trust: Trust) -> Self {
        Self { trust, ..self }
    }

    pub(super) fn with_tally(&self, tally: &Tally) -> Self {
        Self { tally: Some(Arc::clone(tally)), ..self.clone() }
    }

    pub(super) fn token(&self) -> &HeaderValue {
        &self.token
    }

    fn to(&self, url: &Url) -> lake_engine::Result<Watched> {
        let mut open = self.open.lock();
        let channel = match open.get(url) {
            Some(channel) => channel.clone(),
            None => dial::endpoint(url, &self.trust)?.connect_lazy(),
        };
        open.insert(url.clone(), channel.clone());
        let token = self.token.clone();
        let channel = channel.map_request(move |mut request: Request<_>| {
            request.headers_mut().insert(AUTHORIZATION, token.clone());
            request
        });
        let inner = create_worker_client(BoxCloneSyncChannel::new(channel));
        Ok(Watched { inner, url: url.clone(), tally: self.tally.clone() })
    }

    pub(super) async fn check(&self, url: &Url) -> lake_engine::Result<()> {
        let version = self.to(url)?.get_worker_info(GetWorkerInfoRequest {}).await?.version;
        if version == VERSION {
            return Ok(());
        }
        let message = format!("worker {url} is lake {version}, and this is {VERSION}");
        Err(error(ErrorKind::Unsupported, message, Some("run one release on all machines")))
    }
}

#[async_trait]
impl ChannelResolver for Channels {
    async fn get_worker_client_for_url(&self, url: &Url) -> Result<Box<dyn WorkerChannel>> {
        Ok(Box::new(self.to(url)?))
    }
}

/// For the trip, on which an error keeps only its text.
pub(super) fn as_text(error: DataFusionError) -> DataFusionError {
    DataFusionError::Execution(format!("{MARK}{}{MARK}", hosting::error_to_json(&error.into())))
}

fn from_worker(url: &Url, failure: DataFusionError) -> DataFusionError {
    let text = failure.to_string();
    let sent =
        text.split(MARK).nth(1).and_then(|json| hosting::error_from_json(json.as_bytes(), None));
    let mut causes =
        std::iter::successors(Some(&failure as &dyn std::error::Error), |own| own.source());
    let status = causes.find_map(|own| own.downcast_ref::<Status>());
    let named = |error: Error| hosting::with_context(error, &format!("worker {url}"));
    let error = match (sent, status) {
        (Some(sent), _)
            if sent.kind() == ErrorKind::InvalidInput || sent.message().starts_with("worker ") =>
        {
            sent
        }
        (Some(sent), _) => named(sent),
        (None, Some(status)) if status.code() == Code::Unauthenticated => {
            let hint = "give all machines the same LAKE_CLUSTER_TOKEN";
            named(error(ErrorKind::Denied, status.message(), Some(hint)))
        }
        (None, Some(status)) => {
            let message = format!("worker {url} does not answer: {}", dial::cause(status));
            error(ErrorKind::Io, message, Some("start it again, or leave it out of --workers"))
        }
        (None, None) => named(error(ErrorKind::Io, failure.find_root().message(), None)),
    };
    error.into()
}

struct Watched {
    inner: Box<dyn WorkerChannel>,
    url: Url,
    tally: Option<Tally>,
}

impl Watched {
    fn blame(&self) -> impl Fn(DataFusionError) -> DataFusionError + use<> {
        let url = self.url.clone();
        move |error| from_worker(&url, error)
    }
}

#[async_trait]
impl WorkerChannel for Watched {
    async fn coordinator_channel(
        &mut self,
        headers: HeaderMap,
        request: SetPlanRequest,
        orders: BoxStream<'static, CoordinatorToWorkerMsg>,
        metrics: ExecutionPlanMetricsSet,
        context: &Arc<TaskContext>,
    ) -> Result<BoxStream<'static, Result<WorkerToCoordinatorMsg>>> {
        let (url, tally) = (self.url.clone(), self.tally.clone());
        let count = move |report: &WorkerToCoordinatorMsg| {
            if let (WorkerToCoordinatorMsg::TaskMetrics(task), Some(tally)) = (report, &tally) {
                let mut tally = tally.lock();
                let work = tally.entry(url.clone()).or_default();
                work.tasks += 1;
                task.pre_order_plan_metrics.iter().for_each(|step| work.add(step));
            }
        };
        let reports =
            self.inner.coordinator_channel(headers, request, orders, metrics, context).await;
        Ok(reports.map_err(self.blame())?.inspect_ok(count).map_err(self.blame()).boxed())
    }

    async fn execute_task(
        &mut self,
        mut headers: HeaderMap,
        request: ExecuteTaskRequest,
        metrics: ExecutionPlanMetricsSet,
        context: &Arc<TaskContext>,
    ) -> Result<Vec<BoxStream<'static, Result<RecordBatch>>>> {
        headers.remove(codec::SETUP);
        let partitions = self.inner.execute_task(headers, request, metrics, context).await;
        let partitions = partitions.map_err(self.blame())?.into_iter();
        Ok(partitions.map(|rows| rows.map_err(self.blame()).boxed()).collect())
    }

    async fn get_worker_info(
        &mut self,
        request: GetWorkerInfoRequest,
    ) -> Result<GetWorkerInfoResponse> {
        self.inner.get_worker_info(request).await.map_err(self.blame())
    }
}
