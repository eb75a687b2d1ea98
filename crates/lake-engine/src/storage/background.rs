//! Threads for the network alone, so that a busy query delays no request, and a drop can make one.

use std::sync::{LazyLock, mpsc};
use std::time::Duration;

use futures::FutureExt;
use tokio::runtime::{Builder, Handle, Runtime};

use crate::{Error, ErrorKind, Result};

/// How long the end of a program waits for its files to be removed.
const GRACE: Duration = Duration::from_secs(3);

static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
    let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(4));
    Builder::new_multi_thread()
        .worker_threads(threads)
        .thread_name("lake-network")
        .enable_all()
        .build()
});

pub(super) fn handle() -> Result<&'static Handle> {
    let runtime = RUNTIME.as_ref().map(Runtime::handle);
    runtime.map_err(|error| Error::new(ErrorKind::Io, format!("cannot start a thread: {error}")))
}

/// For a caller that cannot await.
pub(crate) fn wait<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    let (sender, outcome) = mpsc::channel();
    handle()?.spawn(work.map(move |outcome| sender.send(outcome).is_ok()));
    outcome
        .recv()
        .map_err(|_| Error::new(ErrorKind::Internal, "internal error: a request has failed"))?
}

/// Starts work that the caller's runtime waits for when it shuts down.
pub(super) fn tidy_up(work: impl Future + Send + 'static) {
    struct Waiter(mpsc::Receiver<()>);
    impl Drop for Waiter {
        fn drop(&mut self) {
            let _ = self.0.recv_timeout(GRACE);
        }
    }
    let Ok(handle) = handle() else { return };
    let (sender, done) = mpsc::channel();
    handle.spawn(work.map(move |_| drop(sender)));
    // In a drop, since a runtime that is shutting down drops what it has not started.
    let waiter = Waiter(done);
    if let Ok(own) = Handle::try_current() {
        own.spawn_blocking(move || drop(waiter));
    }
}
