//! Opening and creating lakes.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use lake_catalog::{
    Access, Address, Catalog, Change, ChangeSet, CommitInfo, RetryPolicy, Schema, Watcher,
};
use lake_spec::{SchemaId, StoredPath};
use object_store::ObjectStore;
use uuid::Uuid;

use crate::data_path::{DataPath, real_path};
use crate::location::{self, Location};
use crate::maintenance::is_lake_name;
use crate::memory::Memory;
use crate::names::DEFAULT_SCHEMA;
use crate::progress::Listener;
use crate::runtime::blocking;
use crate::scratch::Scratch;
use crate::settings::Settings;
use crate::storage::{Storage, Writers};
use crate::{Error, ErrorKind, Lake, Progress, Result, Secret, Session};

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
    metadata_schema: Option<String>,
    pub(crate) encrypted: bool,
    pub(crate) storage: Storage,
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
            metadata_schema: None,
            encrypted: false,
            storage: Storage::default(),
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
        self.storage.add_store(&url.into(), store);
        self
    }

    /// Adds credentials for an object store. Where none fits, the provider's variables and profiles count.
    pub fn secret(mut self, secret: Secret) -> Self {
        self.storage =
            self.storage.with_secrets(self.storage.secrets().iter().cloned().chain([secret]));
        self
    }

    /// On a server, the schema with the catalog's tables, in place of any that the location names.
    pub fn metadata_schema(mut self, schema: impl Into<String>) -> Self {
        self.metadata_schema = Some(schema.into());
        self
    }

    /// Whether a new lake encrypts its files. An existing one is refused if it should and does not.
    pub fn encrypted(mut self, encrypted: bool) -> Self {
        self.encrypted = encrypted;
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

    /// Opens a lake by its folder, its SQLite catalog file, `postgres://…`, `mysql://…` or DuckDB's attach string.
    ///
    /// A folder or a catalog file at a URL opens read-only, as it is at this moment.
    pub async fn open(self, location: impl AsRef<Path>) -> Result<Lake> {
        let location = location.as_ref().to_owned();
        blocking(move || self.open_now(&location)).await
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
        Self { data_path: None, metadata_schema: None, encrypted: false, ..self.clone() }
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

    fn parse(&self, location: &Path) -> Result<Location> {
        match (location::parse(location)?, &self.metadata_schema) {
            (Location::Server(server), Some(schema)) => {
                Ok(Location::Server(server.with_metadata_schema(schema)))
            }
            (_, Some(schema)) if schema != DEFAULT_SCHEMA => {
                Err(Error::invalid("a SQLite catalog has no metadata schema")
                    .with_hint("for the server of a backup, add ?metadata_schema=NAME to its URL"))
            }
            (location, _) => Ok(location),
        }
    }

    pub(crate) fn open_now(mut self, location: &Path) -> Result<Lake> {
        let access = if self.read_only { Access::ReadOnly } else { Access::ReadWrite };
        let (given, mut url) = (self.data_path.as_deref(), None);
        let (data, catalog, options) = match self.parse(location)? {
            Location::Local { path, .. } => {
                let path = location::find_catalog(&path)?;
                let (catalog, options) = Catalog::open_sqlite(&path, access)?;
                (DataPath::resolve(&path, &catalog, &options, given)?, catalog, options)
            }
            Location::Server(server) => {
                let (catalog, options) = Catalog::open(Address::Server(server), access)?;
                (DataPath::on_server(&catalog, &options, given)?, catalog, options)
            }
            Location::Url(own) => {
                let folder = Arc::new(Scratch::new()?);
                let copy = folder.path().join(location::CATALOG_FILE);
                let opened = self
                    .storage
                    .fetch(&own, &copy)
                    .and_then(|()| Ok(Catalog::open_sqlite(&copy, Access::ReadOnly)?));
                let (catalog, options) = opened.map_err(|error| {
                    match error.message().contains(&*copy.to_string_lossy()) {
                        true => error
                            .clone()
                            .with_message(&error.message().replace(&*copy.to_string_lossy(), &own)),
                        false => error.context(format!("cannot open {own}")),
                    }
                })?;
                self._temporary = Some(folder);
                (DataPath::published(url.insert(own), &options, given)?, catalog, options)
            }
        };
        if self.encrypted && options.of_lake("encrypted") != Some("true") {
            return Err(Error::invalid(
                "this lake is not encrypted, which is decided when a lake is created",
            ));
        }
        Ok(self.into_lake(url, catalog, data))
    }

    fn create_now(self, location: &Path) -> Result<Lake> {
        if self.read_only {
            return Err(Error::new(ErrorKind::ReadOnly, "a lake cannot be created read-only"));
        }
        let (given, id) = (self.data_path.as_deref(), (self.ids)());
        let (address, data) = match self.parse(location)? {
            Location::Local { path, is_file } => {
                let new = location::plan_new(location, &path, is_file)?;
                let path = real_path(&new.catalog)?;
                (
                    Address::Sqlite(path.clone()),
                    DataPath::for_new(&path, &new.data_folder, given, id)?,
                )
            }
            Location::Server(server) => {
                Catalog::unopened(Address::Server(server.clone()), Access::ReadOnly)
                    .check_is_free()?;
                (Address::Server(server), DataPath::for_new_on_server(given, id)?)
            }
            Location::Url(_) => {
                return Err(Error::invalid(
                    "a catalog at a URL cannot be written, and so none can be created there",
                )
                .with_hint(
                    "create a local one or one on a server, and give the URL as its data path",
                ));
            }
        };
        let storage = self.storage.based_at(&data.base);
        let root = storage.locate(&format!("{}x", data.root))?;
        root.check_is_writable()?;
        let found = tokio::runtime::Handle::current().block_on(storage.list(&data.root))?;
        if let Some(file) = found.iter().find(|file| is_lake_name(&file.path)) {
            let message = format!(
                "the data path {} has files of another lake, such as {}",
                data.root, file.path
            );
            return Err(Error::new(ErrorKind::AlreadyExists, message)
                .with_hint("choose another: DuckDB's maintenance of either lake would delete the other's files"));
        }
        let file = if let Address::Sqlite(path) = &address { Some(path.as_path()) } else { None };
        for folder in [file, root.local_path()].into_iter().flatten().filter_map(Path::parent) {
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
            ("encrypted", self.encrypted.to_string()),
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
        let catalog = Catalog::create(address, &first)?;
        let data = match catalog.address() {
            Address::Sqlite(_) => data,
            Address::Server(_) => {
                DataPath::on_server(&catalog, &catalog.state(None)?.options, None)?
            }
        };
        Ok(self.into_lake(None, catalog, data))
    }

    /// `url` is where the catalog was fetched from.
    fn into_lake(self, url: Option<String>, mut catalog: Catalog, data: DataPath) -> Lake {
        let is_local = lake_spec::url_scheme(&data.root).is_none_or(|scheme| scheme == "file");
        let folder = is_local.then(|| data.root.trim_start_matches("file://").into());
        self.watcher.iter().for_each(|watcher| catalog.watch(Arc::clone(watcher)));
        Lake(Arc::new(crate::lake::Shared {
            is_published: url.is_some(),
            name: url.unwrap_or_else(|| catalog.address().to_string()),
            catalog: catalog.into(),
            storage: self.storage.based_at(&data.base),
            data: data.into(),
            writers: Writers::new(folder).into(),
            options: self,
            grant: None,
            last_commit: Arc::default(),
        }))
    }
}
