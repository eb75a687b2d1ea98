//! Whether any transaction has files in a data folder that it has not committed.
//!
//! Each such holds a shared lock on the folder, which the system drops if it is killed. Where there
//! are no such locks, the catalog alone keeps a commit from taking a file that was deleted.

use std::fs::{File, TryLockError};
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;

use crate::Result;
use crate::runtime::blocking;

/// Held for as long as a file is not committed.
pub(crate) type Claim = Option<Arc<File>>;

pub(crate) struct Writers {
    /// `None` for an object store.
    folder: Option<PathBuf>,
    own: Mutex<Weak<File>>,
}

impl Writers {
    pub(crate) fn new(folder: Option<PathBuf>) -> Self {
        Self { folder, own: Mutex::default() }
    }

    pub(crate) fn claim(&self) -> Claim {
        let (folder, mut own) = (self.folder.as_ref()?, self.own.lock());
        let claim = own.upgrade().or_else(|| {
            let file = std::fs::create_dir_all(folder).and_then(|()| File::open(folder)).ok()?;
            file.lock_shared().ok().map(|()| Arc::new(file))
        })?;
        *own = Arc::downgrade(&claim);
        Some(claim)
    }

    /// Waits a little for a moment with no writer.
    pub(crate) async fn are_busy(&self) -> Result<bool> {
        let Some(folder) = self.folder.clone() else { return Ok(false) };
        let is_locked = move || {
            File::open(&folder)
                .is_ok_and(|file| matches!(file.try_lock(), Err(TryLockError::WouldBlock)))
        };
        let stays_locked = move || {
            (0..100).all(|_| {
                is_locked().then(|| std::thread::sleep(Duration::from_millis(10))).is_some()
            })
        };
        blocking(move || Ok::<_, crate::Error>(stays_locked())).await
    }
}
