//! What was typed, kept between runs.

use std::fs::DirBuilder;
use std::path::{Path, PathBuf};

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

/// By the text alone, since a statement that is mistyped or commented out has its secret too.
fn may_hold_secret(entry: &str) -> bool {
    let entry = entry.to_lowercase();
    let follows = |first: &str, later: &[&str]| {
        let words = entry.split(|c: char| !c.is_alphanumeric());
        words.skip_while(|word| *word != first).any(|word| later.contains(&word))
    };
    let has_password = |address: &str| {
        let address = address.split(['\'', '\n']).next().unwrap_or_default();
        address.rsplit_once('@').is_some_and(|(user, _)| user.contains(':'))
    };
    follows("create", &["secret"])
        || follows("attach", &["password", "passwd", "pwd", "sslpassword", "secret", "token"])
        || entry.contains("password=")
        || entry.replace("''", "").split("://").skip(1).any(has_password)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_recognised() {
        for entry in [
            "CREATE SECRET (TYPE s3, KEY_ID 'a');",
            "SELECT 1; create or replace persistent\n/* s3 */ secret s (TYPE s3);",
            "ATTACH 'ducklake:postgres:dbname=x Password = y' AS o;",
            "ATTACH 'ducklake:mysql:db=x passwd=y' AS o;",
            "ATACH 'ducklake:postgres:password=y';",
            "-- ATTACH 'postgres://me:it''s/y@db/x' AS o;",
        ] {
            assert!(may_hold_secret(entry), "{entry}");
        }
        for entry in [
            "ATTACH 'ducklake:postgres://me@db:5432/x' AS o;",
            "ATTACH 'ducklake:sqlite:other.db';",
            "SELECT secret, password FROM users;",
            "CREATE TABLE secretary (a INT);",
        ] {
            assert!(!may_hold_secret(entry), "{entry}");
        }
    }
}
