//! Reaching a server or a worker by its URL.

use std::time::Duration;

use http::HeaderValue;
use lake_engine::hosting::error;
use lake_engine::{Error, ErrorKind, Result};
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint};
use url::Url;

/// Each side asks the other whether it is still there, and gives it up if no answer comes.
pub(crate) const PING_EVERY: Duration = Duration::from_secs(15);
pub(crate) const PING_TIMEOUT: Duration = Duration::from_secs(30);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Each with whether it has TLS.
const SCHEMES: [(&str, bool); 3] =
    [("grpc://", false), ("grpc+tcp://", false), ("grpc+tls://", true)];

/// Who may vouch for the certificate of a `grpc+tls://` address.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub enum Trust {
    /// The authorities that the system knows.
    #[default]
    System,
    /// Only these certificates, as PEM.
    Only(Vec<u8>),
}

/// Whether a location starts with `grpc://`, `grpc+tcp://` or `grpc+tls://`.
pub fn is_server_url(location: &str) -> bool {
    SCHEMES.iter().any(|(scheme, _)| location.starts_with(scheme))
}

pub(crate) fn parse(text: &str) -> Result<Url> {
    let is_plain = |url: &Url| {
        url.port().is_some()
            && url.username().is_empty()
            && url.password().is_none()
            && url.query().is_none()
            && matches!(url.path(), "" | "/")
    };
    let url = Url::parse(text).ok().filter(|url| is_server_url(text) && is_plain(url));
    // What is wrong with it may be that it holds a token.
    let shown = if text.contains(['@', '?']) { "that" } else { text };
    let hint = "write grpc://HOST:PORT, or grpc+tls://HOST:PORT for TLS, and nothing more";
    let invalid = || error(ErrorKind::InvalidInput, format!("{shown} is no address"), Some(hint));
    url.ok_or_else(invalid)
}

pub(crate) fn endpoint(url: &Url, trust: &Trust) -> Result<Endpoint> {
    let has_tls = SCHEMES.iter().any(|(scheme, tls)| *tls && url.as_str().starts_with(scheme));
    let failed = |why: tonic::transport::Error| unreachable(url, &why);
    let address = format!("http{}://{}", if has_tls { "s" } else { "" }, url.authority());
    let endpoint = Endpoint::from_shared(address)
        .map_err(failed)?
        .connect_timeout(CONNECT_TIMEOUT)
        .http2_keep_alive_interval(PING_EVERY)
        .keep_alive_timeout(PING_TIMEOUT);
    let tls = match trust {
        _ if !has_tls => return Ok(endpoint),
        Trust::System => ClientTlsConfig::new().with_native_roots(),
        Trust::Only(pem) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(pem)),
    };
    endpoint.tls_config(tls.timeout(CONNECT_TIMEOUT)).map_err(failed)
}

pub(crate) fn bearer(token: &str) -> Result<HeaderValue> {
    let token = Some(token.trim()).filter(|own| own.bytes().all(|byte| byte.is_ascii_graphic()));
    let header = token.and_then(|token| HeaderValue::try_from(format!("Bearer {token}")).ok());
    let why = "a token is ASCII letters, digits and signs, with no blank";
    let mut header = header.ok_or_else(|| error(ErrorKind::InvalidInput, why, None))?;
    header.set_sensitive(true);
    Ok(header)
}

/// The innermost error, since the outer ones only say "transport error".
pub(crate) fn cause(error: &(dyn std::error::Error + 'static)) -> String {
    let last = std::iter::successors(Some(error), |own| own.source()).last().unwrap_or(error);
    last.downcast_ref::<tonic::Status>()
        .map_or_else(|| last.to_string(), |own| own.message().into())
}

pub(crate) fn unreachable(url: &Url, why: &(dyn std::error::Error + 'static)) -> Error {
    let why = cause(why);
    let hint = match why.contains("certificate") {
        true => "name the certificate of its authority with --tls-ca",
        false => "check that it is running, and use grpc+tls:// if and only if it has TLS",
    };
    error(ErrorKind::Io, format!("cannot reach {url}: {why}"), Some(hint))
}
