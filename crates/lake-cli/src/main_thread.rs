//! Work that must run on the main thread, while commands run on others with larger stacks.

use std::future::pending;
use std::sync::OnceLock;
use std::time::Duration;

use tokio::runtime::{Handle, Runtime};
use tokio::sync::{mpsc, oneshot};

use crate::failure::{Failure, Result};
use crate::interrupt;

type Job = Box<dyn FnOnce() + Send>;

static JOBS: OnceLock<mpsc::UnboundedSender<Job>> = OnceLock::new();

/// How long a command that is interrupted has to stop, and then to remove its files.
const GRACE: Duration = Duration::from_secs(3);

/// Spawns the command, and does its jobs until it ends, or is interrupted if it can be.
pub(crate) fn serve(
    runtime: Runtime,
    command: impl Future<Output = Result> + Send + 'static,
    can_interrupt: bool,
) -> Result {
    let (sender, mut jobs) = mpsc::unbounded_channel();
    JOBS.get_or_init(|| sender);
    let outcome = runtime.block_on(async {
        let mut signal = if can_interrupt { interrupt::termination()? } else { Box::pin(pending()) };
        let mut command = tokio::spawn(command);
        loop {
            tokio::select! {
                Some(job) = jobs.recv() => job(),
                outcome = &mut command => break outcome.map_err(|error| Failure::new(format!("internal error: {error}")))?,
                signal = &mut signal => {
                    // Dropping a transaction is what removes its files.
                    command.abort();
                    let ended = tokio::time::timeout(GRACE, settled(command)).await;
                    break if let Ok(Ok(outcome)) = ended { outcome } else { Err(Failure::interrupted(signal)) };
                }
            }
        }
    });
    runtime.shutdown_timeout(GRACE);
    outcome
}

/// Waits for a command, and for the tasks that it has started.
async fn settled<T>(command: impl Future<Output = T>) -> T {
    let outcome = command.await;
    while Handle::current().metrics().num_alive_tasks() > 0 {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    outcome
}

pub(crate) async fn run<T: Send + 'static>(job: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let (sender, outcome) = oneshot::channel();
    // A job that is refused drops its sender, which is the error below.
    let _ = JOBS.get().map(|jobs| jobs.send(Box::new(|| drop(sender.send(job())))));
    outcome.await.map_err(|_| Failure::new("internal error: the main thread takes no jobs"))
}
