//! Credentials for object stores.

use std::collections::BTreeMap;

use lake_spec::{fold, url_scheme};

use crate::{Error, Result};

const S3_OPTIONS: &str = "key_id secret session_token region endpoint url_style use_ssl provider profile chain kms_key_id requester_pays";

/// Each type of secret, the schemes of its URLs, and its options.
const TYPES: [(&str, &str, &str); 5] = [
    ("s3", "s3 s3a s3n", S3_OPTIONS),
    (
        "r2",
        "r2",
        "key_id secret session_token account_id region endpoint url_style use_ssl provider profile chain",
    ),
    (
        "gcs",
        "gs gcs",
        "key_id secret bearer_token service_account region endpoint url_style use_ssl provider",
    ),
    (
        "azure",
        "az azure abfss abfs",
        "connection_string account_name account_key sas_token access_token tenant_id client_id client_secret \
         endpoint provider chain",
    ),
    ("http", "https http", "bearer_token"),
];

/// Credentials and settings for the files under some URLs, as `CREATE SECRET` takes them.
///
/// They stay in memory, and reach no catalog and no error.
///
/// ```
/// use lake_engine::{OpenOptions, Secret};
///
/// let secret = Secret::new("s3")?
///     .option("key_id", "AKIA…")?
///     .option("secret", "…")?
///     .option("region", "eu-west-1")?
///     .scope("s3://trials/");
/// let options = OpenOptions::new().secret(secret);
/// # Ok::<_, lake_engine::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Secret {
    /// `None` for one that the program has given, which SQL cannot drop.
    pub(crate) name: Option<String>,
    pub(crate) kind: &'static str,
    scopes: Vec<String>,
    options: BTreeMap<&'static str, String>,
}

impl Secret {
    /// A secret of the type `s3`, `r2`, `gcs`, `azure` or `http`, for all URLs of that type.
    pub fn new(kind: &str) -> Result<Self> {
        let found = TYPES.iter().find(|known| known.0 == fold(kind));
        let (kind, ..) = found.ok_or_else(|| {
            Error::unsupported("the TYPE of a secret must be s3, r2, gcs, azure or http")
        })?;
        Ok(Self { name: None, kind, scopes: Vec::new(), options: BTreeMap::new() })
    }

    /// Sets an option, by DuckDB's name for it.
    pub fn option(mut self, name: &str, value: impl Into<String>) -> Result<Self> {
        let known =
            TYPES.iter().filter(|known| known.0 == self.kind).flat_map(|known| known.2.split(' '));
        let Some(name) = known.clone().find(|known| *known == fold(name)) else {
            let known = known.collect::<Vec<_>>().join(", ").to_ascii_uppercase();
            return Err(Error::invalid(format!(
                "a secret of the type {} has an unknown option",
                self.kind
            ))
            .with_hint(format!("the options are SCOPE, {known}")));
        };
        let value = value.into();
        let choices: &[&str] = match name {
            "use_ssl" | "requester_pays" => &["true", "false"],
            "url_style" => &["path", "vhost"],
            "provider" => &[
                "config",
                "credential_chain",
                "service_principal",
                "access_token",
                "managed_identity",
            ],
            _ => &[],
        };
        if !choices.is_empty() && !choices.contains(&&*fold(&value)) {
            return Err(Error::invalid(format!(
                "{} must be one of {}",
                name.to_ascii_uppercase(),
                choices.join(", ")
            )));
        }
        self.options.insert(name, if choices.is_empty() { value } else { fold(&value) });
        Ok(self)
    }

    /// Limits it to the URLs that start with this, or with another of its scopes. The longest match wins.
    pub fn scope(mut self, prefix: impl Into<String>) -> Self {
        self.scopes.push(prefix.into());
        self
    }

    #[cfg(feature = "http")]
    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.options.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// How many characters of the URL its scope has, if it is for that URL.
    pub(super) fn fit(&self, url: &str) -> Option<usize> {
        let scopes = self.scopes.iter().filter(|scope| url.starts_with(*scope));
        // Or a token for one host would go to any whose name starts like it.
        let is_whole = |scope: &&String| {
            self.kind != "http"
                || scope.matches('/').count() > 2
                || scope.ends_with("//")
                || url[scope.len()..].starts_with('/')
        };
        let longest = if self.scopes.is_empty() {
            Some(0)
        } else {
            scopes.filter(is_whole).map(String::len).max()
        };
        longest.filter(|_| kind_of(url) == Some(self.kind))
    }

    /// Fails if a scope names a kind of store that the secret is not for.
    pub(crate) fn check_scopes(&self) -> Result<()> {
        match self.scopes.iter().all(|scope| kind_of(scope) == Some(self.kind)) {
            true => Ok(()),
            false => Err(Error::invalid(format!(
                "the SCOPE is no URL for a secret of the type {}",
                self.kind
            ))),
        }
    }
}

/// The type of the secrets for a URL.
pub(super) fn kind_of(url: &str) -> Option<&'static str> {
    let scheme = url_scheme(url)?;
    TYPES.iter().find(|known| known.1.split(' ').any(|own| own == scheme)).map(|known| known.0)
}

impl std::fmt::Debug for Secret {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Secret")
            .field("kind", &self.kind)
            .field("scopes", &self.scopes)
            .finish_non_exhaustive()
    }
}
