//! How far a long task has come.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::Lake;

/// A report to [`OpenOptions::progress`](crate::OpenOptions::progress).
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Progress {
    /// What is under way, such as `Merge adjacent files`.
    pub task: &'static str,
    /// How much of it is done, in the unit of `total`.
    pub done: u64,
    /// How much there is to do.
    pub total: u64,
    /// Whether this is the task's last report, with or without success.
    pub is_over: bool,
}

pub(crate) type Listener = Arc<dyn Fn(Progress) + Send + Sync>;

/// Reports on one task, until it is dropped.
pub(crate) struct Meter {
    listener: Listener,
    start: Progress,
    done: Arc<AtomicU64>,
}

impl Meter {
    pub(crate) fn new(lake: &Lake, task: &'static str, total: u64) -> Self {
        let start = Progress { task, done: 0, total, is_over: false };
        (lake.0.options.progress)(start);
        Self { listener: Arc::clone(&lake.0.options.progress), start, done: Arc::default() }
    }

    pub(crate) fn advance(&self, more: u64) {
        self.counter()(more)
    }

    /// The same as [`Meter::advance`], for a stream to own.
    pub(crate) fn counter(&self) -> impl Fn(u64) + Send + use<> {
        let (listener, start, done) =
            (Arc::clone(&self.listener), self.start, Arc::clone(&self.done));
        move |more| {
            listener(Progress { done: done.fetch_add(more, Ordering::Relaxed) + more, ..start })
        }
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        (self.listener)(Progress {
            done: self.done.load(Ordering::Relaxed),
            is_over: true,
            ..self.start
        });
    }
}
