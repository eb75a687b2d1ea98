//! Queries over several machines, on datafusion-distributed.
//!
//! The engine hands over a plan for one machine. `round_trip` checks that it survives the `codec`, and
//! `planning` has it cut into stages. `channels` carries those to each `worker`, and `steps` has the few steps
//! of a plan that we add on either side.

mod channels;
mod codec;
mod planning;
mod round_trip;
mod steps;
mod worker;

use std::sync::Arc;

use async_trait::async_trait;
use datafusion_distributed::WorkerResolver;
use futures::future::try_join_all;
use lake_engine::datafusion::error::DataFusionError;
use lake_engine::hosting::{self, Job, Spread, Workers, error};
use lake_engine::{ErrorKind, Result, Session};
use url::Url;

use self::channels::Channels;
pub use self::worker::Worker;
use crate::{Trust, dial};

/// A plan means the same only to the same release.
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Some workers, as their coordinator knows them.
///
/// ```
/// use lake_engine::OpenOptions;
/// use lake_server::{Cluster, Listener, Security, Trust, Worker};
///
/// # #[tokio::main]
/// # async fn main() -> lake_engine::Result<()> {
/// # let folder = tempfile::tempdir()?;
/// # let lake = lake_engine::Lake::create(folder.path()).await?;
/// # lake.session().sql("CREATE TABLE t AS FROM range(100); INSERT INTO t FROM t").await?;
/// let (token, mut urls) = ("a-long-random-secret", Vec::new());
/// for _ in 0..2 {
///     let listener = Listener::bind("127.0.0.1:0", Security::Loopback).await?;
///     urls.push(listener.url());
///     let worker = Worker::new(token, OpenOptions::new())?;
///     tokio::spawn(worker.serve(listener, std::future::pending()));
/// }
///
/// let cluster = Cluster::connect(&urls, token, &Trust::System).await?;
/// let rows = cluster.attach(lake.session()).query("SELECT count(*) FROM t").await?;
/// assert_eq!(lake_engine::text::csv_rows(&rows.batches().await?[0], ',')?, "200\n");
/// # Ok(())
/// # }
/// ```
#[derive(Debug, Clone)]
pub struct Cluster {
    urls: Arc<[Url]>,
    channels: Channels,
}

impl Cluster {
    /// Fails unless each worker answers, takes the token, and is of this release.
    pub async fn connect(urls: &[impl AsRef<str>], token: &str, trust: &Trust) -> Result<Self> {
        let urls =
            urls.iter().map(|url| dial::parse(url.as_ref())).collect::<Result<Arc<[_]>>>()?;
        if urls.is_empty() {
            return Err(error(ErrorKind::InvalidInput, "a cluster needs a worker", None));
        }
        let cluster = Self { urls, channels: Channels::new(token, trust.clone())? };
        cluster.check().await.map(|()| cluster)
    }

    /// Has the session's queries run on the workers, also those in `CREATE TABLE AS`, `INSERT` and `COPY`.
    ///
    /// One that cannot travel runs here, and its [`Outcome`](lake_engine::Outcome) has a note on why.
    pub fn attach(&self, session: Session) -> Session {
        hosting::with_workers(session, Arc::new(Coordinator(self.clone())))
    }

    async fn check(&self) -> Result<()> {
        try_join_all(self.urls.iter().map(|url| self.channels.check(url))).await.map(drop)
    }
}

#[derive(Debug, Clone)]
struct Coordinator(Cluster);

#[async_trait]
impl Workers for Coordinator {
    async fn spread(&self, job: Job) -> Result<Spread> {
        planning::spread(self, job).await
    }
}

impl WorkerResolver for Coordinator {
    fn get_urls(&self) -> Result<Vec<Url>, DataFusionError> {
        Ok(self.0.urls.to_vec())
    }
}
