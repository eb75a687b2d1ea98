//! The private folder of a session's temporary tables.

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use tempfile::TempDir;

const PREFIX: &str = "lake-temp-";
/// Far longer than a new folder is without its lock.
const SETTLED: Duration = Duration::from_secs(60);

/// Removed when it is dropped or, if its process is killed, when the next one is made.
pub(crate) struct Scratch {
    folder: TempDir,
    _lock: Option<File>,
}

impl Scratch {
    pub(crate) fn new() -> std::io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.prefix(PREFIX).tempdir()?;
        let lock = File::open(folder.path()).ok().filter(|file| file.try_lock().is_ok());
        folder.path().parent().into_iter().for_each(remove_abandoned);
        Ok(Self { folder, _lock: lock })
    }

    pub(crate) fn path(&self) -> &Path {
        self.folder.path()
    }
}

fn remove_abandoned(parent: &Path) {
    for entry in parent.read_dir().into_iter().flatten().flatten() {
        let is_ours = entry
            .file_name()
            .to_str()
            .and_then(|name| name.strip_prefix(PREFIX))
            .is_some_and(|rest| rest.len() == 6);
        let age =
            || entry.metadata().ok().filter(|kind| kind.is_dir())?.modified().ok()?.elapsed().ok();
        if is_ours
            && age() > Some(SETTLED)
            && File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok())
        {
            drop(std::fs::remove_dir_all(entry.path()));
        }
    }
}
