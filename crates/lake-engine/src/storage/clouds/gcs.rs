//! Google Cloud Storage.

use std::sync::Arc;

use object_store::StaticCredentialProvider;
use object_store::gcp::{GcpCredential, GoogleCloudStorageBuilder, GoogleConfigKey as Key};

use super::network::{self, Network};
use super::{bad_settings, endpoint_url, plain, s3, variable, variables};
use crate::Result;
use crate::storage::{Secret, Store};

const CREDENTIALS: [Key; 3] =
    [Key::ServiceAccount, Key::ServiceAccountKey, Key::ApplicationCredentials];

pub(super) fn connect(root: &str, bucket: &str, secret: Option<&Secret>) -> Result<Store> {
    let option = |name| secret.and_then(|secret| secret.get(name));
    if option("key_id").is_some() {
        // As in DuckDB, an HMAC key speaks S3's protocol.
        return s3::connect(root, bucket, secret);
    }
    let is_chain = option("provider") == Some("credential_chain");
    let mut builder =
        GoogleCloudStorageBuilder::new().with_client_options(network::client_options());
    for (name, value) in variables("GOOGLE_") {
        match name.parse() {
            Ok(key) if secret.is_none() || is_chain || !CREDENTIALS.contains(&key) => {
                builder = builder.with_config(key, value)
            }
            _ => {}
        }
    }
    let emulator = variable("STORAGE_EMULATOR_HOST")
        .map(|host| if host.contains("://") { host } else { format!("http://{host}") });
    let endpoint = option("endpoint")
        .map(str::to_owned)
        .or(emulator)
        .or(builder.get_config_value(&Key::BaseUrl));
    if let Some(endpoint) = &endpoint {
        builder = builder.with_base_url(&endpoint_url(endpoint, secret)?);
    }
    if let Some(path) = option("service_account") {
        builder = builder.with_service_account_path(path);
    }
    let token = option("bearer_token").map(str::to_owned);
    let token = token
        .or_else(|| variable("GOOGLE_OAUTH_ACCESS_TOKEN").filter(|_| secret.is_none() || is_chain));
    let has_account = CREDENTIALS.iter().any(|key| builder.get_config_value(key).is_some());
    // Otherwise gcloud's login is looked for, and then the machine's own account.
    let is_anonymous =
        token.is_none() && !has_account && !is_chain && (secret.is_some() || endpoint.is_some());
    if token.is_some() || is_anonymous {
        let bearer = plain("token", token.as_deref().unwrap_or_default())?.into();
        builder = builder
            .with_credentials(Arc::new(StaticCredentialProvider::new(GcpCredential { bearer })));
        builder = builder.with_skip_signature(is_anonymous);
    }
    let builder =
        builder.with_bucket_name(plain("bucket's name", bucket)?).with_retry(network::retry());
    Ok(Store::new(
        root,
        Arc::new(
            builder
                .with_http_connector(Network)
                .build()
                .map_err(|error| bad_settings(root, &error))?,
        ),
    ))
}
