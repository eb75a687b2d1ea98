use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use super::Deployment;

/// Runs the command in a folder of its own, on the lake `study` there.
pub(crate) struct Cli(TempDir, pub(crate) Deployment, Vec<(&'static str, &'static str)>);

#[derive(Debug)]
pub(crate) struct Run {
    pub(crate) code: i32,
    pub(crate) out: String,
    pub(crate) err: String,
}

impl Cli {
    pub(crate) fn empty() -> Self {
        Self::deployed(|folder| Deployment::new("", folder))
    }

    pub(crate) fn with_lake(setup: &str) -> Self {
        Self::deployed(Deployment::usual).init(setup)
    }

    /// See [`Deployment::new`].
    pub(crate) fn on(on: &str, setup: &str) -> Self {
        Self::deployed(|folder| Deployment::new(on, folder)).init(setup)
    }

    fn deployed(place: impl Fn(&Path) -> Deployment) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let deployment = place(&folder.path().canonicalize().unwrap().join("study"));
        Self(folder, deployment, Vec::new())
    }

    pub(crate) fn with_variable(mut self, name: &'static str, value: &'static str) -> Self {
        self.2.push((name, value));
        self
    }

    fn init(self, setup: &str) -> Self {
        self.ok(&self.1.init());
        self.ok(&["sql", setup]);
        self
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    pub(crate) fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
    }

    pub(crate) fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_lake-under-test"));
        command
            .args(args)
            .current_dir(self.0.path())
            .env("LAKE", if self.1.location.contains("://") { &self.1.location } else { "study" })
            .env("LAKE_AUTHOR", "Data Manager");
        command.envs(self.2.iter().copied()).stdin(Stdio::null());
        command
    }

    pub(crate) fn finish(command: &mut Command) -> Run {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Run {
            code: output.status.code().unwrap(),
            out: text(output.stdout),
            err: text(output.stderr),
        }
    }

    pub(crate) fn run(&self, args: &[&str]) -> Run {
        Self::finish(&mut self.command(args))
    }

    #[track_caller]
    pub(crate) fn ok(&self, args: &[&str]) -> Run {
        let run = self.run(args);
        assert_eq!(run.code, 0, "{args:?}: {}", run.err);
        run
    }

    /// Expects this exit code and no rows, and returns the error.
    #[track_caller]
    pub(crate) fn fails(&self, code: i32, args: &[&str]) -> String {
        let run = self.run(args);
        assert_eq!((run.code, run.out.as_str()), (code, ""), "{args:?}: {}", run.err);
        run.err
    }

    /// The lines that a command prints as CSV.
    #[track_caller]
    pub(crate) fn csv(&self, args: &[&str]) -> Vec<String> {
        self.ok(&[args, &["--format", "csv"]].concat()).out.lines().map(str::to_owned).collect()
    }
}
