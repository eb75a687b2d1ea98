use lake_server::Worker;

use crate::failure::Result;
use crate::global::Global;
use crate::network::{self, Protection};
use crate::output::tell;

/// Lend this machine to the queries of `--workers`
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Run parts of queries, until Ctrl-C or SIGTERM
    ///
    /// A worker opens no lake. It reads data files with this machine's own credentials, for whoever has
    /// the secret in LAKE_CLUSTER_TOKEN.
    Worker {
        /// Where to listen; any address but loopback needs TLS or --insecure
        #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:32011")]
        listen: String,

        #[command(flatten)]
        protection: Protection,
    },
}

pub(crate) async fn run(global: &Global, args: Args) -> Result {
    let Action::Worker { listen, protection } = args.action;
    let worker = Worker::new(global.network.cluster_token()?, global.options())?;
    let worker = worker.trust(global.network.trust()?).log(network::log);
    let (listener, stop) = (protection.listen(&listen).await?, network::stop()?);
    tell(format_args!("Working at {}", listener.url()));
    Ok(worker.serve(listener, stop).await?)
}
