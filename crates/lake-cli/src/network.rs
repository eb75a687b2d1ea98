//! The options for servers and workers: those to reach one, and those to be one.

use std::path::{Path, PathBuf};

use lake_server::{Listener, Security, Trust};

use crate::failure::{Failure, Result};
use crate::interrupt;
use crate::output::tell;

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub(crate) struct Network {
    /// For --lake grpc://…: your token; other users of this machine can see an option, but no variable
    #[cfg(feature = "server")]
    #[arg(long, global = true, env = "LAKE_TOKEN", hide_env_values = true)]
    token: Option<String>,

    /// With sql and serve: runs queries on these workers
    #[cfg(feature = "cluster")]
    #[arg(long, global = true, value_name = "URL,…", value_delimiter = ',')]
    pub(crate) workers: Vec<String>,

    /// The secret that workers and those who use them share
    #[cfg(feature = "cluster")]
    #[arg(
        long,
        global = true,
        env = "LAKE_CLUSTER_TOKEN",
        hide_env_values = true,
        value_name = "TOKEN"
    )]
    cluster_token: Option<String>,

    /// For grpc+tls://: the certificates to trust, as PEM [default: the system's]
    #[arg(long, global = true, env = "LAKE_TLS_CA", value_name = "FILE")]
    tls_ca: Option<PathBuf>,
}

#[derive(clap::Args)]
pub(crate) struct Protection {
    /// Serve over TLS, with this certificate and its chain, as PEM
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,

    /// Its private key, as PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,

    /// Serve other machines without TLS, so that tokens and rows travel unencrypted
    #[arg(long, conflicts_with = "tls_cert")]
    insecure: bool,
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let context =
        |error| Failure::from(error).context(format_args!("cannot read {}", path.display()));
    std::fs::read(path).map_err(context)
}

fn given(secret: &Option<String>) -> Option<&str> {
    secret.as_deref().filter(|own| !own.trim().is_empty())
}

impl Network {
    pub(crate) fn trust(&self) -> Result<Trust> {
        Ok(self.tls_ca.as_deref().map(read).transpose()?.map_or(Trust::System, Trust::Only))
    }

    #[cfg(feature = "server")]
    pub(crate) async fn client(&self, url: &str) -> Result<lake_server::Client> {
        let token = given(&self.token).ok_or_else(|| {
            Failure::new("a server needs a token").hint(
                "put yours in LAKE_TOKEN; whoever keeps the lake makes one with `lake token add`",
            )
        })?;
        Ok(lake_server::Client::connect(url, token, &self.trust()?).await?)
    }

    #[cfg(feature = "cluster")]
    pub(crate) fn cluster_token(&self) -> Result<&str> {
        given(&self.cluster_token).ok_or_else(|| {
            Failure::usage("workers need the cluster's token")
                .hint("put one long random secret in LAKE_CLUSTER_TOKEN, on all machines")
        })
    }

    /// What gives a session the workers, if there are any.
    #[cfg(feature = "cluster")]
    pub(crate) async fn cluster(&self) -> Result<Option<lake_server::Cluster>> {
        if self.workers.is_empty() {
            return Ok(None);
        }
        let (token, trust) = (self.cluster_token()?, self.trust()?);
        Ok(Some(lake_server::Cluster::connect(&self.workers, token, &trust).await?))
    }
}

impl Protection {
    pub(crate) async fn listen(&self, address: &str) -> Result<Listener> {
        let security = match self.tls_cert.as_deref().zip(self.tls_key.as_deref()) {
            Some((certificate, key)) => {
                Security::Tls { certificate: read(certificate)?, key: read(key)? }
            }
            None if self.insecure => Security::Insecure,
            None => Security::Loopback,
        };
        Ok(Listener::bind(address, security).await?)
    }
}

/// Ends at Ctrl-C or SIGTERM. Another one then ends the process at once.
pub(crate) fn stop() -> Result<impl Future<Output = ()>> {
    let first = interrupt::termination()?;
    Ok(async {
        first.await;
        if let Ok(second) = interrupt::termination() {
            tokio::spawn(async { std::process::exit(128 + i32::from(second.await)) });
        }
        log("Stopping, once the work that is under way has ended");
    })
}

pub(crate) fn log(sentence: &str) {
    tell(format_args!("{} {sentence}", lake_engine::text::time(std::time::SystemTime::now())));
}
