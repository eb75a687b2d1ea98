//! How long a request may take, and for how long it is tried again.

use std::time::{Duration, Instant};

use async_trait::async_trait;
use futures::{StreamExt, stream};
use http_body::Frame;
use http_body_util::StreamBody;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse,
    HttpResponseBody, HttpService, SpawnedReqwestConnector,
};
use object_store::{BackoffConfig, ClientOptions, RetryConfig};
use parking_lot::Mutex;

use crate::storage::background;

/// For a store that cannot be reached. One that answers that it is busy has longer.
const PATIENCE: Duration = Duration::from_secs(5);
const TIME_TO_ANSWER: Duration = Duration::from_secs(10);
const SLOWEST_BYTES_A_SECOND: u64 = 30_000;

pub(super) fn retry() -> RetryConfig {
    let backoff = BackoffConfig {
        init_backoff: Duration::from_millis(100),
        max_backoff: Duration::from_secs(2),
        base: 2.0,
    };
    RetryConfig { backoff, max_retries: 100, retry_timeout: Duration::from_secs(60) }
}

/// Plain HTTP is used only where a URL or an endpoint asks for it. A long download is no fault.
pub(super) fn client_options() -> ClientOptions {
    ClientOptions::new().with_allow_http(true).with_timeout_disabled()
}

#[derive(Debug)]
pub(super) struct Network;

impl HttpConnector for Network {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let handle = background::handle().map_err(|error| object_store::Error::Generic {
            store: "HTTP",
            source: error.into(),
        })?;
        let inner = SpawnedReqwestConnector::new(handle.clone()).connect(options)?;
        Ok(HttpClient::new(Impatient { inner, failures: Mutex::default() }))
    }
}

#[derive(Debug)]
struct Impatient {
    inner: HttpClient,
    /// The times of the first and of the last since a request got through.
    failures: Mutex<Option<[Instant; 2]>>,
}

#[async_trait]
impl HttpService for Impatient {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let limit = TIME_TO_ANSWER
            + Duration::from_secs(request.body().content_length() as u64 / SLOWEST_BYTES_A_SECOND);
        let start = Instant::now();
        let error = match tokio::time::timeout(limit, self.inner.execute(request)).await {
            Ok(Ok(response)) => {
                *self.failures.lock() = None;
                return Ok(response.map(watched));
            }
            Ok(Err(error)) => error,
            Err(_) => silence(),
        };
        let (mut failures, now) = (self.failures.lock(), Instant::now());
        let recent = failures.filter(|[_, last]| start.saturating_duration_since(*last) < PATIENCE);
        let first = recent.map_or(now, |[first, _]| first);
        *failures = Some([first, now]);
        // Of all kinds, the first is tried again whatever the request, which ours all allow, and the second never.
        let kind =
            if now - first < PATIENCE { HttpErrorKind::Request } else { HttpErrorKind::Unknown };
        Err(HttpError::new(kind, error))
    }
}

fn silence() -> HttpError {
    HttpError::new(HttpErrorKind::Timeout, std::io::Error::other("it does not answer"))
}

/// The same body, which fails if it stalls.
fn watched(body: HttpResponseBody) -> HttpResponseBody {
    // The lock only makes the stream `Sync`.
    let chunks = Mutex::new(
        stream::try_unfold(body.bytes_stream(), |mut chunks| async move {
            let next =
                tokio::time::timeout(TIME_TO_ANSWER, chunks.next()).await.map_err(|_| silence())?;
            Ok(next.transpose()?.map(|chunk| (Frame::data(chunk), chunks)))
        })
        .boxed(),
    );
    HttpResponseBody::new(StreamBody::new(stream::poll_fn(move |context| {
        chunks.lock().poll_next_unpin(context)
    })))
}
