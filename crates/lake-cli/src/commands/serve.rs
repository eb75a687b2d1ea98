use std::time::Duration;

use lake_engine::text::{parse_duration, parse_size};
use lake_server::{Limits, Server};

use crate::failure::{Failure, Result};
use crate::global::Global;
use crate::network::{self, Protection};
use crate::output::tell;

/// Share the lake over Arrow Flight SQL
///
/// Each client needs a token from `lake token add`, whose user is the author of its commits. Ctrl-C or
/// SIGTERM lets the work that is under way end, and then stops the server.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where to listen; any address but loopback needs TLS or --insecure
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:32010")]
    listen: String,

    #[command(flatten)]
    protection: Protection,

    /// The largest statement or batch of rows from a client [default: 64MB]
    #[arg(long, value_name = "SIZE", value_parser = message_size)]
    max_message_size: Option<usize>,

    /// Stop a statement after this long, the fetching of its rows included [default: 1h]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    query_timeout: Option<Duration>,

    /// Roll back a transaction that has written, and then is not used for this long [default: 10m]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    idle_timeout: Option<Duration>,

    /// How long work may go on once the server is to stop [default: 30s]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    drain_timeout: Option<Duration>,
}

fn message_size(text: &str) -> std::result::Result<usize, String> {
    let bytes = parse_size(text).map_err(|error| error.to_string())?;
    let bytes = usize::try_from(bytes).ok().filter(|own| (1000..=2_000_000_000).contains(own));
    bytes.ok_or_else(|| "it is from 1KB to 2GB".into())
}

pub(crate) async fn run(global: &Global, args: Args) -> Result {
    if let Some(option) = global.commit_option().or(global.message.as_ref().map(|_| "-m")) {
        return Err(Failure::usage(format!(
            "a server takes no {option}, since its clients make the commits"
        ))
        .hint("they ask for that with CALL, in their transactions"));
    }
    let mut limits = Limits::default();
    limits.message_size = args.max_message_size.unwrap_or(limits.message_size);
    limits.query_time = args.query_timeout.unwrap_or(limits.query_time);
    limits.idle_transaction = args.idle_timeout.unwrap_or(limits.idle_transaction);
    limits.drain_time = args.drain_timeout.unwrap_or(limits.drain_time);

    let (lake, at) = global.open_to_serve().await?;
    let with_workers = global.workers().await?;
    let (listener, stop) = (args.protection.listen(&args.listen).await?, network::stop()?);
    let has_tokens = !lake.tokens().await?.is_empty();
    tell(format_args!("Serving the lake at {}", listener.url()));
    if !has_tokens {
        tell("note: nobody can use it until `lake token add USER` has made a token");
    }
    let server = Server::new(lake).limits(limits).log(network::log);
    let server = server
        .sessions(move |session| with_workers(at.into_iter().fold(session, |own, at| own.at(at))));
    Ok(server.serve(listener, stop).await?)
}
