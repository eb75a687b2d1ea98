//! What the tests share.

pub(crate) mod answer;
mod cli;
mod daemon;
pub(crate) mod deployment;
mod duckdb;
mod failing_store;
mod history;
mod proxy;
mod random;
pub(crate) mod recording;
mod store;
mod values;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use lake_engine::{Error, Lake, OpenOptions, Rows, text};
use tempfile::TempDir;

pub(crate) use self::cli::Cli;
pub(crate) use self::daemon::{Daemon, eventually};
pub(crate) use self::deployment::Deployment;
pub(crate) use self::duckdb::{DuckDb, agree, shared};
pub(crate) use self::failing_store::FailingStore;
pub(crate) use self::history::{answers, history_queries};
pub(crate) use self::proxy::{Fate, Proxy};
pub(crate) use self::random::Random;
pub(crate) use self::store::WatchedStore;
pub(crate) use self::values::VALUES;

pub(crate) type Cells = Vec<Vec<Option<String>>>;

/// Numbers of rows that are inlined, and that are not.
pub(crate) const SIZES: [usize; 2] = [3, 30];

pub(crate) fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// A new lake in a folder of its own.
pub(crate) struct TestLake {
    pub(crate) lake: Lake,
    pub(crate) folder: TempDir,
    pub(crate) deployment: Deployment,
}

impl TestLake {
    pub(crate) async fn new(setup: &str) -> Self {
        Self::with(OpenOptions::new(), setup).await
    }

    pub(crate) async fn with(options: OpenOptions, setup: &str) -> Self {
        Self::deployed(Deployment::usual, options, setup).await
    }

    /// See [`Deployment::new`].
    pub(crate) async fn on(on: &str, setup: &str) -> Self {
        Self::deployed(|folder| Deployment::new(on, folder), OpenOptions::new(), setup).await
    }

    async fn deployed(
        place: impl Fn(&Path) -> Deployment,
        options: OpenOptions,
        setup: &str,
    ) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let deployment = place(&folder.path().canonicalize().unwrap().join("lake"));
        let lake = deployment.options(options).create(&deployment.location).await.unwrap();
        let this = Self { lake, folder, deployment };
        this.run(setup).await;
        this
    }

    /// A copy of a lake that DuckDB wrote.
    pub(crate) async fn fixture(name: &str) -> Self {
        Self::copy_of(&repository().join("spec-fixtures").join(name)).await
    }

    pub(crate) async fn copy_of(source: &Path) -> Self {
        let folder = tempfile::tempdir().unwrap();
        copy_folder(source, &folder.path().join("lake"));
        let deployment = Deployment::new("", &folder.path().join("lake"));
        Self { lake: Lake::open(&deployment.location).await.unwrap(), folder, deployment }
    }

    /// A path beside the lake.
    pub(crate) fn path(&self, name: &str) -> String {
        self.folder.path().canonicalize().unwrap().join(name).display().to_string()
    }

    pub(crate) async fn run(&self, sql: &str) {
        self.lake.session().sql(sql).await.unwrap_or_else(|error| panic!("{sql}\n{error}"));
    }

    pub(crate) async fn cells(&self, sql: &str) -> Cells {
        cells(self.lake.latest().query(sql).await.unwrap_or_else(|error| panic!("{sql}\n{error}")))
            .await
    }

    pub(crate) async fn rows(&self, sql: &str) -> Vec<String> {
        lines(self.cells(sql).await)
    }

    pub(crate) async fn names(&self, sql: &str) -> Vec<String> {
        let schema = self.lake.latest().query(sql).await.unwrap().schema();
        schema.fields().iter().map(|field| field.name().clone()).collect()
    }

    pub(crate) async fn error(&self, sql: &str) -> Error {
        let failed = match self.lake.session().sql(sql).await.map(|outcome| outcome.rows) {
            Ok(Some(rows)) => rows.batches().await.err(),
            other => other.err(),
        };
        failed.unwrap_or_else(|| panic!("no error from {sql}"))
    }

    pub(crate) async fn head(&self) -> i64 {
        self.lake.latest().info().await.unwrap().snapshot_id
    }

    pub(crate) fn catalog(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.path("lake/catalog.sqlite")).unwrap()
    }

    pub(crate) fn set_option(&self, key: &str, value: &str) {
        self.deployment.in_catalog(&format!(
            "INSERT INTO ducklake_metadata VALUES ({}, {}, NULL, NULL)",
            quoted(key),
            quoted(value)
        ));
    }

    pub(crate) fn data_files(&self) -> Vec<PathBuf> {
        self.deployment.data_files()
    }
}

pub(crate) async fn cells(rows: Rows) -> Cells {
    rows.batches().await.unwrap().iter().flat_map(|batch| text::cells(batch).unwrap()).collect()
}

/// Each row as one line, with `|` between its cells.
pub(crate) fn lines(cells: Cells) -> Vec<String> {
    let line = |row: Vec<Option<String>>| {
        row.iter().map(|cell| cell.as_deref().unwrap_or("NULL")).collect::<Vec<_>>().join("|")
    };
    cells.into_iter().map(line).collect()
}

/// The bytes of every file below a folder.
pub(crate) fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut all = BTreeMap::new();
    for entry in folder.read_dir().unwrap().map(Result::unwrap) {
        let name = PathBuf::from(entry.file_name());
        match entry.path() {
            path if path.is_dir() => all
                .extend(contents(&path).into_iter().map(|(path, bytes)| (name.join(path), bytes))),
            path => drop(all.insert(name, std::fs::read(path).unwrap())),
        }
    }
    all
}

pub(crate) fn copy_folder(from: &Path, to: &Path) {
    for (path, bytes) in contents(from) {
        std::fs::create_dir_all(to.join(&path).parent().unwrap()).unwrap();
        std::fs::write(to.join(path), bytes).unwrap();
    }
}

#[track_caller]
pub(crate) fn assert_says(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "expected {part:?} in:\n{text}");
    }
}

pub(crate) fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// A number that the environment can change.
pub(crate) fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect(name))
}
