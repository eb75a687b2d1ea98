//! The threads that the shell's statements run on.
//!
//! A nested-loop join can compute for minutes without yielding. On the shell's own threads it would
//! keep Ctrl-C from being seen, and once cancelled it would hold up the next statement.

use std::future::poll_fn;
use std::pin::pin;
use std::time::{Duration, Instant};

use tokio::runtime::Runtime;

use crate::failure::Result;

/// How long dropped work gets to stop.
const GRACE: Duration = Duration::from_millis(500);

pub(super) struct Workers(Option<Runtime>);

impl Workers {
    pub(super) fn new() -> Result<Self> {
        Ok(Self(Some(crate::runtime()?)))
    }

    /// Polls the work here, and has the tasks that it spawns run on the workers.
    pub(super) async fn serve<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        poll_fn(|context| {
            let _entered = self.0.as_ref().map(Runtime::enter);
            work.as_mut().poll(context)
        })
        .await
    }

    pub(super) fn tasks(&self) -> usize {
        self.0.as_ref().map_or(0, |runtime| runtime.metrics().num_alive_tasks())
    }

    /// Waits until only so many tasks are left. If the rest do not stop, takes new threads and
    /// returns false.
    pub(super) async fn settle(&mut self, tasks: usize) -> Result<bool> {
        let start = Instant::now();
        while self.tasks() > tasks {
            if start.elapsed() > GRACE {
                // Not shut down, since a commit or a connection may still depend on them.
                std::mem::forget(self.0.replace(crate::runtime()?));
                return Ok(false);
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        Ok(true)
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            tokio::task::block_in_place(|| runtime.shutdown_timeout(GRACE));
        }
    }
}
