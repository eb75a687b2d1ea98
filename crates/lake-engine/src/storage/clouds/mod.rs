//! The store for a bucket, from a secret or else from its provider's usual settings.

#[cfg(feature = "azure")]
mod azure;
#[cfg(feature = "gcs")]
mod gcs;
#[cfg(feature = "http")]
pub(super) mod http;
#[cfg(feature = "http")]
mod network;
#[cfg(feature = "s3")]
mod profile;
#[cfg(feature = "s3")]
mod s3;

use super::secret::kind_of;
use super::{Secret, Store};
use crate::{Error, Result};

/// `root` is a scheme and a bucket, such as `s3://trials`.
#[cfg_attr(not(feature = "http"), expect(unused_variables))]
pub(super) fn connect(root: &str, secret: Option<&Secret>) -> Result<Store> {
    let (scheme, bucket) = root.split_once("://").unwrap_or_default();
    match kind_of(root) {
        Some(_) if bucket.is_empty() => Err(Error::invalid(format!("{root} names no bucket"))),
        #[cfg(feature = "s3")]
        Some("s3" | "r2") => s3::connect(root, bucket, secret),
        #[cfg(feature = "gcs")]
        Some("gcs") => gcs::connect(root, bucket, secret),
        #[cfg(feature = "azure")]
        Some("azure") => azure::connect(root, bucket, secret),
        #[cfg(feature = "http")]
        Some("http") => http::connect(root, secret),
        Some(kind) => {
            Err(Error::unsupported(format!("this build cannot reach {scheme}:// addresses"))
                .with_hint(format!("turn on the Cargo feature {}", kind.replace("r2", "s3"))))
        }
        None => Err(Error::unsupported(format!("{scheme}:// addresses are not supported"))
            .with_hint(
                "the known ones are s3://, r2://, gs://, gcs://, az://, abfss:// and https://",
            )),
    }
}

#[cfg(any(feature = "s3", feature = "azure"))]
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The variables that start with `prefix`, by their names in lower case.
#[cfg(any(feature = "s3", feature = "azure"))]
fn variables(prefix: &str) -> impl Iterator<Item = (String, String)> {
    let all = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    all.filter(move |(name, value)| name.starts_with(prefix) && !value.is_empty())
        .map(|(name, value)| (name.to_ascii_lowercase(), value))
}

/// An endpoint as a URL. DuckDB's has no scheme.
#[cfg(any(feature = "s3", feature = "azure"))]
fn endpoint_url(endpoint: &str, secret: Option<&Secret>) -> Result<String> {
    let scheme = if secret.and_then(|secret| secret.get("use_ssl")) == Some("false") {
        "http"
    } else {
        "https"
    };
    let url =
        if endpoint.contains("://") { endpoint.into() } else { format!("{scheme}://{endpoint}") };
    match url::Url::parse(&url) {
        Ok(url)
            if url.scheme().starts_with("http")
                && url
                    .authority()
                    .bytes()
                    .all(|b| b.is_ascii_alphanumeric() || b".-_:[]".contains(&b)) =>
        {
            Ok(url.as_str().trim_end_matches('/').into())
        }
        _ => Err(Error::invalid("the store's endpoint is not a valid address")),
    }
}

/// A setting that goes into a request as it is. `object_store` panics on one that cannot.
#[cfg(feature = "http")]
fn plain<'a>(what: &str, value: &'a str) -> Result<&'a str> {
    match value.bytes().all(|byte| byte.is_ascii_graphic() && !b"\"<>\\^`{|}".contains(&byte)) {
        true => Ok(value),
        false => Err(Error::invalid(format!(
            "the {what} has a blank, or another character that it cannot have"
        ))),
    }
}

/// What a builder says of its settings, less any part that it quotes.
#[cfg(feature = "http")]
fn bad_settings(root: &str, error: &object_store::Error) -> Error {
    let text = error.to_string();
    let text = text.split_once("error: ").map_or(&*text, |(_, rest)| rest);
    Error::invalid(format!(
        "the settings for {root} are not valid: {}",
        text.split(['"', '\'', '`']).next().unwrap_or_default().trim()
    ))
    .with_hint("see docs/object-stores.md")
}
