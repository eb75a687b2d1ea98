//! The requests for one session take turns.

use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use tokio::sync::{Mutex, OwnedMutexGuard};
use tonic::Status;

use super::incoming::Messages;
use super::slot::Slot;

/// How long an upload may be silent while another request waits for its turn.
const LONGEST_STALL: Duration = Duration::from_secs(3);

pub(super) type SharedSlot = Arc<Turns>;
pub(super) type HeldSlot = OwnedMutexGuard<Slot>;

pub(super) struct Turns {
    slot: Arc<Mutex<Slot>>,
    /// Each request that waits holds a clone.
    queue: Arc<()>,
}

impl Turns {
    pub(super) fn at(slot: Slot) -> SharedSlot {
        Arc::new(Self { slot: Arc::new(slot.into()), queue: Arc::default() })
    }

    pub(super) async fn lock(&self) -> HeldSlot {
        let _waits = Arc::clone(&self.queue);
        Arc::clone(&self.slot).lock_owned().await
    }

    pub(super) fn try_lock(&self) -> Option<HeldSlot> {
        Arc::clone(&self.slot).try_lock_owned().ok()
    }

    /// When its source fails, a driver leaves its upload open, and goes on to the next statement.
    pub(super) fn unless_abandoned(self: &Arc<Self>, messages: Messages) -> Messages {
        let next = |(mut messages, turns): (Messages, SharedSlot)| async move {
            let message = loop {
                match tokio::time::timeout(LONGEST_STALL, messages.next()).await {
                    Ok(message) => break message?,
                    Err(_) if Arc::strong_count(&turns.queue) == 1 => {}
                    Err(_) => {
                        let why = "the upload stalled while another statement of its session \
                                   was waiting, and none of it was stored";
                        break Err(Status::aborted(why));
                    }
                }
            };
            Some((message, (messages, turns)))
        };
        stream::unfold((messages, Arc::clone(self)), next).fuse().boxed()
    }
}
