//! Web servers, which can only be read.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpRequestBody, HttpResponse,
};
use object_store::http::HttpBuilder;
use object_store::{ClientOptions, HeaderMap, HeaderValue};

use super::network::{self, Network};
use super::{bad_settings, plain};
use crate::storage::{Secret, Store, failure};
use crate::{Error, Result};

fn options(secret: Option<&Secret>) -> Result<ClientOptions> {
    with_token(secret.and_then(|secret| secret.get("bearer_token")))
}

fn with_token(token: Option<&str>) -> Result<ClientOptions> {
    let mut headers = HeaderMap::new();
    if let Some(token) = token {
        let value = format!("Bearer {}", plain("token", token)?).parse();
        headers
            .insert("authorization", value.map_err(|_| Error::invalid("the token is not valid"))?);
    }
    Ok(network::client_options().with_default_headers(headers))
}

pub(super) fn connect(root: &str, secret: Option<&Secret>) -> Result<Store> {
    plain("address", root)?;
    let builder = HttpBuilder::new().with_url(root).with_client_options(options(secret)?);
    let store = builder.with_retry(network::retry()).with_http_connector(Network).build();
    Ok(Store {
        is_read_only: true,
        ..Store::new(root, Arc::new(store.map_err(|error| bad_settings(root, &error))?))
    })
}

/// The bytes at a URL as it was typed, with its query, and of a length that the server need not know.
pub(in crate::storage) async fn get(
    root: &str,
    url: &str,
    secret: Option<&Secret>,
) -> Result<BoxStream<'static, Result<Bytes>>> {
    let request = request(url, HttpRequestBody::empty())?;
    let client = Network.connect(&options(secret)?).map_err(|error| bad_settings(root, &error))?;
    let (response, root) = (send(&client, root, request).await?, root.to_owned());
    let body = response.ok_or_else(|| Error::not_found("there is no such file"))?.into_body();
    Ok(body.bytes_stream().map_err(move |error| broken(&root, &error)).boxed())
}

/// Posts each of `bodies` in turn.
pub(crate) async fn post_json(url: &str, token: Option<&str>, bodies: Vec<String>) -> Result<()> {
    let root = crate::text::shown(url);
    let client =
        Network.connect(&with_token(token)?).map_err(|error| bad_settings(&root, &error))?;
    for body in bodies {
        let mut request = request(url, body.into())?;
        *request.method_mut() = "POST".parse().unwrap_or_default();
        request.headers_mut().insert("content-type", HeaderValue::from_static("application/json"));
        send(&client, &root, request)
            .await?
            .ok_or_else(|| Error::not_found("there is no such endpoint"))?;
    }
    Ok(())
}

fn request(url: &str, body: HttpRequestBody) -> Result<HttpRequest> {
    let uri =
        url::Url::parse(url).ok().and_then(|url| url.as_str().split('#').next()?.parse().ok());
    let mut request = HttpRequest::new(body);
    *request.uri_mut() = uri.ok_or_else(|| Error::invalid("it is not a valid address"))?;
    Ok(request)
}

/// For a request that `object_store` does not make, with the same retries. `None` for a 404.
pub(super) async fn send(
    client: &HttpClient,
    root: &str,
    request: HttpRequest,
) -> Result<Option<HttpResponse>> {
    let start = Instant::now();
    loop {
        let may_retry = start.elapsed() < network::retry().retry_timeout;
        match client.execute(request.clone()).await {
            Ok(response) => match response.status().as_u16() {
                200..300 => return Ok(Some(response)),
                404 => return Ok(None),
                408 | 429 | 500.. if may_retry => {}
                _ => return Err(failure::refusal(root, &response.status().to_string(), None)),
            },
            Err(error) if may_retry && error.kind() == HttpErrorKind::Request => {}
            Err(error) => return Err(broken(root, &error)),
        }
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
}

fn broken(root: &str, error: &HttpError) -> Error {
    let causes =
        std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
    failure::unreachable(root, &causes.last().map(ToString::to_string).unwrap_or_default())
}
