//! Azure Blob Storage.

use std::collections::HashMap;
use std::sync::Arc;

use object_store::azure::{AzureConfigKey as Key, MicrosoftAzureBuilder};

use super::network::{self, Network};
use super::{bad_settings, endpoint_url, plain, variable, variables};
use crate::storage::{Secret, Store};
use crate::{Error, Result};

/// Each setting as a secret's option and as a part of a connection string.
const SETTINGS: [(Key, &str, &str); 8] = [
    (Key::AccountName, "account_name", "accountname"),
    (Key::Endpoint, "endpoint", "blobendpoint"),
    (Key::AccessKey, "account_key", "accountkey"),
    (Key::SasKey, "sas_token", "sharedaccesssignature"),
    (Key::Token, "access_token", ""),
    (Key::AuthorityId, "tenant_id", ""),
    (Key::ClientId, "client_id", ""),
    (Key::ClientSecret, "client_secret", ""),
];

/// `bucket` is `CONTAINER`, `CONTAINER@ACCOUNT.dfs.core.windows.net` or `ACCOUNT.blob.core.windows.net/CONTAINER`.
pub(super) fn connect(root: &str, bucket: &str, secret: Option<&Secret>) -> Result<Store> {
    let option = |name| secret.and_then(|secret| secret.get(name));
    let is_chain = matches!(option("provider"), Some("credential_chain" | "managed_identity"));
    let mut settings = HashMap::new();
    let mut connection = option("connection_string").map(str::to_owned);
    if secret.is_none() || is_chain {
        // The names of Azure's own command line, and then those of its libraries and of `object_store`.
        settings.extend(variable("AZURE_STORAGE_ACCOUNT").map(|name| (Key::AccountName, name)));
        settings.extend(variable("AZURE_STORAGE_KEY").map(|key| (Key::AccessKey, key)));
        settings.extend(
            variables("AZURE_")
                .filter_map(|(name, value)| Some((name.parse::<Key>().ok()?, value))),
        );
        settings.extend(variable("IDENTITY_ENDPOINT").map(|url| (Key::MsiEndpoint, url)));
        connection = connection.or_else(|| variable("AZURE_STORAGE_CONNECTION_STRING"));
    }
    let parts =
        connection.iter().flat_map(|text| text.split(';')).filter_map(|part| part.split_once('='));
    let parts: HashMap<_, _> =
        parts.map(|(name, value)| (name.trim().to_ascii_lowercase(), value.trim())).collect();
    for (key, name, part) in SETTINGS {
        settings.extend(option(name).or(parts.get(part).copied()).map(|value| (key, value.into())));
    }
    settings
        .extend(parts.get("usedevelopmentstorage").map(|flag| (Key::UseEmulator, (*flag).into())));

    let (container, host) = match (bucket.split_once('@'), bucket.split_once('/')) {
        (Some((container, host)), _) | (_, Some((host, container))) => {
            (container, host.split_once('.'))
        }
        _ => (bucket, None),
    };
    let given =
        settings.remove(&Key::Endpoint).map(|endpoint| endpoint.trim_end_matches('/').to_owned());
    let of_endpoint = given
        .as_ref()
        .and_then(|url| url.split_once("://")?.1.split('.').next())
        .map(str::to_owned);
    let account = host
        .map(|(account, _)| account.to_owned())
        .or(settings.remove(&Key::AccountName))
        .or(of_endpoint);
    let Some(account) =
        account.or(settings.get(&Key::UseEmulator).map(|_| "devstoreaccount1".into()))
    else {
        return Err(Error::invalid(format!("no storage account is known for {root}")).with_hint(
            "set AZURE_STORAGE_CONNECTION_STRING or AZURE_STORAGE_ACCOUNT, or create a secret",
        ));
    };
    // DuckDB's endpoint is what follows the account's name.
    let suffix = host.map(|(_, suffix)| suffix.replacen("dfs.", "blob.", 1));
    let suffix = suffix.or(parts.get("endpointsuffix").map(|suffix| format!("blob.{suffix}")));
    let endpoint = given
        .clone()
        .or(suffix)
        .map(|end| if end.contains("://") { end } else { format!("{account}.{end}") });

    let credentials = [
        Key::AccessKey,
        Key::SasKey,
        Key::Token,
        Key::ClientId,
        Key::MsiEndpoint,
        Key::UseAzureCli,
        Key::UseEmulator,
    ];
    if !credentials.iter().any(|key| settings.contains_key(key)) {
        let has_login = std::env::home_dir()
            .is_some_and(|home| home.join(".azure/azureProfile.json").is_file());
        // Otherwise the machine's own identity is asked for.
        if !is_chain && (secret.is_some() || given.is_some()) {
            settings.insert(Key::SkipSignature, "true".into());
        } else if option("provider") != Some("managed_identity")
            && option("chain").map_or(has_login, |chain| chain.contains("cli"))
        {
            settings.insert(Key::UseAzureCli, "true".into());
        }
    }
    settings.get(&Key::Token).map(|token| plain("token", token)).transpose()?;
    settings.extend(
        endpoint
            .map(|endpoint| endpoint_url(&endpoint, secret))
            .transpose()?
            .map(|url| (Key::Endpoint, url)),
    );
    let builder = MicrosoftAzureBuilder::new().with_client_options(network::client_options());
    let builder =
        settings.into_iter().fold(builder, |builder, (key, value)| builder.with_config(key, value));
    let builder = builder
        .with_account(plain("account's name", &account)?)
        .with_container_name(plain("container's name", container)?);
    let store = builder.with_retry(network::retry()).with_http_connector(Network).build();
    Ok(Store::new(root, Arc::new(store.map_err(|error| bad_settings(root, &error))?)))
}
