//! Opening and creating lakes.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use lake_catalog::{Access, Catalog, Change, ChangeSet, CommitInfo, RetryPolicy, Schema, Watcher};
use lake_spec::{SchemaId, StoredPath};
use object_store::ObjectStore;
use uuid::Uuid;

use crate::data_path::{DataPath, real_path};
use crate::maintenance::is_lake_name;
use crate::memory::Memory;
use crate::names::DEFAULT_SCHEMA;
use crate::progress::Listener;
use crate::runtime::blocking;
use crate::scratch::Scratch;
use crate::settings::Settings;
use crate::storage::{Storage, Writers};
use crate::{Error, ErrorKind, Lake, Progress, Result, Session, location};

/// How to open or create a lake.
///
/// ```
/// # #[tokio::main]
/// # async fn main() -> lake_engine::Result<()> {
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("study");
/// use lake_engine::{ErrorKind, OpenOptions};
///
/// OpenOptions::new().author("Data Manager").create(&path).await?;
///
/// let lake = OpenOptions::new().read_only(true).open(&path).await?;
/// let refused = lake.session().sql("CREATE SCHEMA bronze").await.unwrap_err();
/// assert_eq!(refused.kind(), ErrorKind::ReadOnly);
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
#[must_use]
pub struct OpenOptions {
    pub(crate) read_only: bool,
    pub(crate) info: CommitInfo,
    pub(crate) retry: RetryPolicy,
    pub(crate) clock: Arc<dyn Fn() -> SystemTime + Send + Sync>,
    pub(crate) ids: Arc<dyn Fn() -> Uuid + Send + Sync>,
    pub(crate) memory: Memory,
    pub(crate) progress: Listener,
    watcher: Option<Watcher>,
    data_path: Option<String>,
    stores: Vec<(String, Arc<dyn ObjectStore>)>,
    /// The folder of a temporary lake, which goes with the last handle on it.
    _temporary: Option<Arc<Scratch>>,
}

impl Default for OpenOptions {
    fn default() -> Self {
        Self {
            read_only: false,
            info: CommitInfo::default(),
            retry: RetryPolicy::default(),
            clock: Arc::new(SystemTime::now),
            ids: Arc::new(Uuid::now_v7),
            memory: Memory::default(),
            progress: Arc::new(|_| {}),
            watcher: None,
            data_path: None,
            stores: Vec::new(),
            _temporary: None,
        }
    }
}

impl std::fmt::Debug for OpenOptions {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("OpenOptions").field("read_only", &self.read_only).finish_non_exhaustive()
    }
}

impl OpenOptions {
    /// The defaults: writable, with no author.
    pub fn new() -> Self {
        Self::default()
    }

    /// Changes nothing in the lake, and refuses every write.
    pub fn read_only(mut self, read_only: bool) -> Self {
        self.read_only = read_only;
        self
    }

    /// The author of every commit that names none.
    pub fn author(mut self, author: impl Into<String>) -> Self {
        self.info.author = Some(author.into());
        self
    }

    /// The message of every commit that has none, snapshot 0 of a new lake among them.
    pub fn message(mut self, message: impl Into<String>) -> Self {
        self.info.message = Some(message.into());
        self
    }

    /// The extra info of every commit that has none.
    pub fn extra_info(mut self, extra_info: impl Into<String>) -> Self {
        self.info.extra_info = Some(extra_info.into());
        self
    }

    /// Where a new lake keeps its Parquet files. For an existing lake, it overrides the stored path.
    pub fn data_path(mut self, path_or_url: impl Into<String>) -> Self {
        self.data_path = Some(path_or_url.into());
        self
    }

    /// Serves the files under `url`, such as `s3://bucket`, from `store`.
    ///
    /// A store for `file://` takes the place of the local file system.
    pub fn object_store(mut self, url: impl Into<String>, store: Arc<dyn ObjectStore>) -> Self {
        self.stores.push((url.into(), store));
        self
    }

    /// How a commit that finds the catalog locked is tried again. The default is DuckDB's: 10
    /// retries, the first after 100 ms, and each wait 1.5 times the last.
    pub fn retry(mut self, max_retry_count: u32, wait: Duration, backoff: f64) -> Self {
        self.retry = RetryPolicy { max_retry_count, wait, backoff };
        self
    }

    /// Where the times of snapshots come from.
    pub fn clock(mut self, now: impl Fn() -> SystemTime + Send + Sync + 'static) -> Self {
        self.clock = Arc::new(now);
        self
    }

    /// Where the UUIDs of schemas, tables and file names come from. They must never repeat.
    pub fn ids(mut self, next: impl Fn() -> Uuid + Send + Sync + 'static) -> Self {
        self.ids = Arc::new(next);
        self
    }

    /// About how many bytes all work on the lake may hold in memory, and at least 64 MiB.
    ///
    /// Beyond it, rows spill to the system's temporary folder. By default all lakes of the process
    /// share 80% of the memory of the machine, or of its container.
    pub fn memory_limit(mut self, bytes: u64) -> Self {
        self.memory = Memory::new(bytes);
        self
    }

    /// Who is told how far maintenance and backups have come.
    pub fn progress(mut self, listener: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        self.progress = Arc::new(listener);
        self
    }

    /// For tests: joins sort, as they otherwise do only when they do not fit in memory.
    #[doc(hidden)]
    pub fn sort_joins(mut self) -> Self {
        self.memory.sorts_joins = true;
        self
    }

    /// For tests: each step in the catalog fails if `watcher` does. It is given the step's SQL.
    #[doc(hidden)]
    pub fn watch_catalog(
        mut self,
        watcher: impl Fn(&str) -> std::io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.watcher = Some(Arc::new(move |sql| Ok(watcher(sql)?)));
        self
    }

    /// Opens a lake by its folder, its SQLite catalog file, or `ducklake:sqlite:PATH`.
    pub async fn open(self, location: impl AsRef<Path>) -> Result<Lake> {
        let location = location.as_ref().to_owned();
        blocking(move || {
            let path = location::find_catalog(&location)?;
            let (catalog, options) = Catalog::open_sqlite(
                &path,
                if self.read_only { Access::ReadOnly } else { Access::ReadWrite },
            )?;
            let data = DataPath::resolve(&path, &catalog, &options, self.data_path.as_deref())?;
            Ok::<_, Error>(self.into_lake(path, catalog, data))
        })
        .await
    }

    /// Creates a lake: a folder, unless the path ends in `.sqlite` or `.db`.
    pub async fn create(self, location: impl AsRef<Path>) -> Result<Lake> {
        let location = location.as_ref().to_owned();
        blocking(move || self.create_now(&location)).await
    }

    /// Starts a SQL session that has no lake until it attaches one, with these options.
    pub fn session(&self) -> Session {
        Session::new(Settings::without_lake(self))
    }

    pub(crate) fn for_another_lake(&self) -> Self {
        Self { data_path: None, ..self.clone() }
    }

    /// A lake in a private folder, for a session's temporary objects.
    pub(crate) async fn temporary() -> Result<Lake> {
        blocking(|| {
            let folder = Arc::new(Scratch::new().map_err(|error| {
                Error::from(error).context("cannot make a folder for temporary tables")
            })?);
            Self { _temporary: Some(Arc::clone(&folder)), ..Self::new() }.create_now(folder.path())
        })
        .await
    }

    fn create_now(self, location: &Path) -> Result<Lake> {
        if self.read_only {
            return Err(Error::new(ErrorKind::ReadOnly, "a lake cannot be created read-only"));
        }
        let new = location::plan_new(location)?;
        let path = real_path(&new.catalog)?;
        let data =
            DataPath::for_new(&path, &new.data_folder, self.data_path.as_deref(), (self.ids)())?;
        let storage = Storage::new(&self.stores, &data.base);
        let root = storage.locate(&format!("{}x", data.root))?;
        let found = tokio::runtime::Handle::current().block_on(storage.list(&data.root))?;
        if let Some(file) = found.iter().find(|file| is_lake_name(&file.path)) {
            let message = format!(
                "the data path {} has files of another lake, such as {}",
                data.root, file.path
            );
            return Err(Error::new(ErrorKind::AlreadyExists, message)
                .with_hint("choose another: DuckDB's maintenance of either lake would delete the other's files"));
        }
        for folder in
            [Some(path.as_path()), root.local_path()].into_iter().flatten().filter_map(Path::parent)
        {
            std::fs::create_dir_all(folder).map_err(|e| {
                Error::from(e).context(format!("cannot create {}", folder.display()))
            })?;
        }

        let mut changes = ChangeSet::new(Arc::default());
        let (id, uuid) = (SchemaId(changes.next_id()), (self.ids)());
        let folder = StoredPath::folder(DEFAULT_SCHEMA, uuid);
        changes.push(Change::CreateSchema(Schema {
            id,
            uuid,
            name: DEFAULT_SCHEMA.into(),
            path: folder,
        }));
        let mut settings = vec![
            ("created_by", format!("lake {}", env!("CARGO_PKG_VERSION"))),
            ("encrypted", "false".into()),
        ];
        settings.extend(data.settings.iter().cloned());
        let mut info = self.info.clone();
        info.message.get_or_insert_with(|| "Create lake".into());
        let clock = || (self.clock)().into();
        let first = lake_catalog::Commit {
            changes: &changes,
            info: &info,
            settings: &settings,
            clock: &clock,
            redate: &|_, _| {
                Err(lake_spec::Error::new(ErrorKind::Internal, "a new lake has no deletes"))
            },
        };
        let catalog = Catalog::create_sqlite(&path, &first)?;
        Ok(self.into_lake(path, catalog, data))
    }

    fn into_lake(self, path: PathBuf, mut catalog: Catalog, data: DataPath) -> Lake {
        let storage = Storage::new(&self.stores, &data.base);
        let folder =
            storage.locate(&data.root).ok().and_then(|root| root.local_path().map(Path::to_owned));
        self.watcher.iter().for_each(|watcher| catalog.watch(Arc::clone(watcher)));
        Lake(Arc::new(crate::lake::Shared {
            path,
            catalog,
            data,
            storage,
            writers: Writers::new(folder),
            options: self,
            last_commit: None.into(),
        }))
    }
}
