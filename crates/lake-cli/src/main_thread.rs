//! Work that must run on the main thread, while commands run on others with larger stacks.

use std::sync::OnceLock;

use tokio::runtime::Runtime;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinError;

use crate::failure::{Failure, Result};

type Job = Box<dyn FnOnce() + Send>;

static JOBS: OnceLock<mpsc::UnboundedSender<Job>> = OnceLock::new();

/// Spawns the command, and does its jobs until it ends.
pub(crate) fn serve(
    runtime: &Runtime,
    command: impl Future<Output = Result> + Send + 'static,
) -> std::result::Result<Result, JoinError> {
    let (sender, mut jobs) = mpsc::unbounded_channel();
    JOBS.get_or_init(|| sender);
    let mut command = runtime.spawn(command);
    runtime.block_on(async {
        loop {
            tokio::select! {
                Some(job) = jobs.recv() => job(),
                outcome = &mut command => break outcome,
            }
        }
    })
}

pub(crate) async fn run<T: Send + 'static>(job: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let (sender, outcome) = oneshot::channel();
    // A job that is refused drops its sender, which is the error below.
    let _ = JOBS.get().map(|jobs| jobs.send(Box::new(|| drop(sender.send(job())))));
    outcome.await.map_err(|_| Failure::new("internal error: the main thread takes no jobs"))
}
