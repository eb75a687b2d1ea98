//! Ctrl-C as the end of some work, and not of the process.

use futures::future::{BoxFuture, pending};
use futures::{FutureExt, TryStreamExt, stream};
use lake_engine::Rows;
use tokio::task::JoinSet;

use crate::output::tell;

pub(crate) struct Interrupt {
    signal: BoxFuture<'static, ()>,
    pub(crate) has_come: bool,
}

impl Interrupt {
    /// Leaves Ctrl-C to end the command.
    pub(crate) fn never() -> Self {
        Self { signal: pending().boxed(), has_come: false }
    }

    /// The next Ctrl-C after the first use. From then on, Ctrl-C never ends the process.
    pub(crate) fn ctrl_c() -> Self {
        let signal = async {
            if tokio::signal::ctrl_c().await.is_err() {
                pending().await
            }
        };
        Self { signal: signal.fuse().boxed(), has_come: false }
    }

    /// Does the work, or drops it at an interrupt.
    pub(crate) async fn or<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            // So that nothing starts after Ctrl-C.
            biased;
            () = &mut self.signal => {
                self.has_come = true;
                // Ends the line on which the terminal has echoed ^C.
                tell("");
                None
            }
            outcome = work => Some(outcome),
        }
    }
}

/// The number of the next signal that asks the process to end.
pub(crate) fn termination() -> std::io::Result<BoxFuture<'static, u8>> {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let (mut interrupt, mut terminate) =
            (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        Ok(Box::pin(async move {
            tokio::select! {
                _ = interrupt.recv() => 2,
                _ = terminate.recv() => 15,
            }
        }))
    }
    #[cfg(not(unix))]
    Ok(Interrupt::ctrl_c().signal.map(|()| 2).boxed())
}

/// The same rows, computed in a task so that they can be dropped while a batch takes long.
pub(crate) fn interruptible(rows: Rows) -> Rows {
    let next = |mut rows: Rows| async move {
        // A set, because dropping one aborts its task.
        let mut task = JoinSet::<lake_engine::Result<_>>::new();
        task.spawn(async move { Ok(rows.try_next().await?.map(|batch| (batch, rows))) });
        match task.join_next().await {
            Some(Ok(next)) => next,
            Some(Err(error)) => {
                Err(std::io::Error::other(format!("internal error: {error}")).into())
            }
            None => Ok(None),
        }
    };
    Rows::from_stream(rows.schema(), stream::try_unfold(rows, next))
}
