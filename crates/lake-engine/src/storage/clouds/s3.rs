//! S3, and the stores that speak its protocol.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Key};
use object_store::client::{HttpConnector, HttpRequest, HttpRequestBody};
use object_store::signer::Signer;

use super::network::{self, Network};
use super::{bad_settings, endpoint_url, http, plain, profile, variable, variables};
use crate::storage::{Secret, Store};
use crate::{Error, Result};

/// What says who is asking, as opposed to where and how.
const CREDENTIALS: [Key; 6] = [
    Key::AccessKeyId,
    Key::SecretAccessKey,
    Key::Token,
    Key::WebIdentityTokenFile,
    Key::ContainerCredentialsRelativeUri,
    Key::ContainerCredentialsFullUri,
];

pub(super) fn connect(root: &str, bucket: &str, secret: Option<&Secret>) -> Result<Store> {
    let option = |name| secret.and_then(|secret| secret.get(name));
    let (is_s3, is_gcs) = (root.starts_with("s3"), root.starts_with('g'));
    let is_chain = option("provider") == Some("credential_chain") || option("profile").is_some();
    let may_look = option("key_id").is_none() && (secret.is_none() || is_chain);
    let named = option("profile").map(str::to_owned).or_else(|| variable("AWS_PROFILE"));
    let profile = profile::load(named.as_deref().filter(|_| may_look))?;

    let mut builder = AmazonS3Builder::new().with_client_options(network::client_options());
    for (name, value) in variables("AWS_").filter(|_| !is_gcs) {
        match name.parse() {
            Ok(key) if CREDENTIALS.contains(&key) && (!may_look || option("profile").is_some()) => {
            }
            Ok(
                Key::Endpoint | Key::S3Endpoint | Key::Region | Key::DefaultRegion | Key::Bucket,
            )
            | Err(_) => {}
            Ok(key) => builder = builder.with_config(key, value),
        }
    }
    let has_any = |builder: &AmazonS3Builder| {
        CREDENTIALS.iter().any(|key| builder.get_config_value(key).is_some())
    };
    let keys = match may_look && !has_any(&builder) {
        true => {
            profile::check_is_plain(&profile)?;
            ["aws_access_key_id", "aws_secret_access_key", "aws_session_token"]
                .map(|name| profile.get(name).map(String::as_str))
        }
        false => ["key_id", "secret", "session_token"].map(option),
    };
    for (key, value) in CREDENTIALS.into_iter().zip(keys) {
        builder = value.into_iter().fold(builder, |builder, value| builder.with_config(key, value));
    }
    for (key, what) in [(Key::AccessKeyId, "key id"), (Key::Token, "session token")] {
        plain(what, &builder.get_config_value(&key).unwrap_or_default())?;
    }

    let setting = |name, variables: [&str; 2], in_profile| {
        let usual = || {
            variables.into_iter().find_map(variable).or_else(|| profile.get(in_profile).cloned())
        };
        option(name)
            .map(str::to_owned)
            .or_else(|| usual().filter(|_| !is_gcs && option("account_id").is_none()))
    };
    let region = setting("region", ["AWS_REGION", "AWS_DEFAULT_REGION"], "region");
    builder = builder.with_region(plain(
        "region",
        region.as_deref().unwrap_or(if is_s3 { "us-east-1" } else { "auto" }),
    )?);
    let endpoint = setting("endpoint", ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"], "endpoint_url")
        .or_else(|| {
            option("account_id").map(|account| format!("{account}.r2.cloudflarestorage.com"))
        })
        .or_else(|| {
            if is_gcs { Some("storage.googleapis.com".into()) } else { variable("AWS_ENDPOINT") }
        });
    if !is_s3 && endpoint.is_none() {
        return Err(Error::invalid(format!("no account is known for {root}")).with_hint(
            "set AWS_ENDPOINT_URL, or create a secret of the type r2 with an ACCOUNT_ID",
        ));
    }
    // Otherwise the machine's own role is asked for, which is of no use to another provider's store.
    let is_role_off = variable("AWS_EC2_METADATA_DISABLED")
        .is_some_and(|value| value.eq_ignore_ascii_case("true"));
    if !has_any(&builder) && (!may_look || is_role_off || (endpoint.is_some() && !is_chain)) {
        builder = builder.with_skip_signature(true);
    }
    if let Some(style) = option("url_style") {
        builder = builder.with_virtual_hosted_style_request(style == "vhost");
    }
    if let Some(endpoint) = endpoint {
        let host = if option("url_style") == Some("vhost") {
            format!("://{bucket}.")
        } else {
            "://".into()
        };
        builder = builder.with_endpoint(endpoint_url(&endpoint, secret)?.replacen("://", &host, 1));
    }
    if let Some(key) = option("kms_key_id") {
        builder = builder.with_sse_kms_encryption(key);
    }
    if option("requester_pays") == Some("true") {
        builder = builder.with_request_payer(true);
    }
    let builder =
        builder.with_bucket_name(plain("bucket's name", bucket)?).with_retry(network::retry());
    let store = Arc::new(
        builder.with_http_connector(Network).build().map_err(|error| bad_settings(root, &error))?,
    );
    Ok(Store {
        delete_one: is_gcs.then(|| single_deletes(root, Arc::clone(&store))).transpose()?,
        ..Store::new(root, store)
    })
}

/// For GCS, where S3's bulk delete cannot be relied on, and `object_store` has no other.
fn single_deletes(root: &str, store: Arc<AmazonS3>) -> Result<crate::storage::DeleteOne> {
    let client =
        Network.connect(&network::client_options()).map_err(|error| bad_settings(root, &error))?;
    let root = root.to_owned();
    Ok(Box::new(move |key| {
        let (store, client, root) = (Arc::clone(&store), client.clone(), root.clone());
        let delete = async move {
            let mut request = HttpRequest::new(HttpRequestBody::empty());
            *request.method_mut() = "DELETE".parse().unwrap_or_default();
            let url =
                store.signed_url(request.method().clone(), &key, Duration::from_secs(600)).await;
            let uri = url.map_err(|error| bad_settings(&root, &error))?.as_str().parse();
            *request.uri_mut() = uri.map_err(|_| Error::invalid("its address is not valid"))?;
            http::send(&client, &root, request).await.map(drop)
        };
        delete.boxed()
    }))
}
