//! What was typed, kept between runs.

use std::fs::DirBuilder;
use std::path::{Path, PathBuf};

use lake_engine::text::may_hold_secret;
use rustyline::history::{FileHistory, History};

use crate::output::tell;

/// Where the history is kept. Trouble with it is told once, and never stops the shell.
pub(super) struct HistoryFile(Option<PathBuf>);

impl HistoryFile {
    pub(super) fn load(history: &mut FileHistory) -> Self {
        // Saving sets the file's mode, which must not happen to a device such as /dev/null.
        let is_device = |path: &Path| path.exists() && !path.is_file() && !path.is_dir();
        let mut this = Self(location().filter(|path| !is_device(path)));
        this.attempt(|path| if path.exists() { history.load(path) } else { Ok(()) });
        this
    }

    /// Saves at once, so that a shell that is killed loses nothing.
    pub(super) fn add(&mut self, history: &mut FileHistory, entry: &str) {
        if may_hold_secret(entry) || !history.add(entry.trim()).unwrap_or(false) {
            return;
        }
        self.attempt(|path| {
            let mut folders = DirBuilder::new();
            #[cfg(unix)]
            std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
            path.parent().map_or(Ok(()), |folder| folders.recursive(true).create(folder))?;
            // This gives the file mode 0600, and keeps what other shells have added.
            history.append(path)
        });
    }

    fn attempt(&mut self, work: impl FnOnce(&Path) -> rustyline::Result<()>) {
        if let Some(path) = &self.0
            && let Err(error) = work(path)
        {
            tell(format_args!("note: cannot keep the history in {}: {error}", path.display()));
            self.0 = None;
        }
    }
}

fn location() -> Option<PathBuf> {
    let variable = |name| std::env::var_os(name).map(PathBuf::from);
    if let Some(path) = variable("LAKE_HISTORY") {
        return Some(path).filter(|path| !path.as_os_str().is_empty());
    }
    let state = variable(if cfg!(windows) { "LOCALAPPDATA" } else { "XDG_STATE_HOME" })
        .filter(|folder| folder.is_absolute())
        .or_else(|| Some(std::env::home_dir()?.join(".local/state")))?;
    Some(state.join("lake").join("history"))
}
