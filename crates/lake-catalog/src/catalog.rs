//! The handle on a catalog: its connections, and the state that it has read.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;

use lake_spec::{Error, ErrorKind, Result};
use parking_lot::Mutex;

use crate::backend::sqlite::Sqlite;
use crate::backend::watched::{Watched, Watcher};
use crate::backend::{self, Backend};
use crate::known_stats::KnownStats;
use crate::{Address, At, Commit, Inlining, Objects, Options, Snapshot, commit, layout, snapshots};

/// The metadata key for where the catalog was when it took its id: a path, or an identity on a server.
pub const HOME_KEY: &str = "lake.home";
/// How many versions of the schemas and tables are kept in memory.
const CACHED_VERSIONS: usize = 8;
const IDLE_CONNECTIONS: usize = 8;
/// How often work starts again on a new connection, when its own has broken.
const RECONNECTS: usize = 2;

/// Whether a catalog may be written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Access {
    ReadOnly,
    ReadWrite,
}

/// A lake's catalog. Each call is one database transaction on a connection of its own.
pub struct Catalog {
    address: Address,
    access: Access,
    idle: Mutex<Vec<Box<dyn Backend>>>,
    watcher: Option<Watcher>,
    by_schema_version: Mutex<VecDeque<(i64, Arc<Objects>)>>,
    pub(crate) known_stats: KnownStats,
}

/// All that a snapshot holds but rows.
#[derive(Debug, Clone)]
pub struct State {
    /// The snapshot.
    pub snapshot: Snapshot,
    /// Its schemas, tables, views and macros.
    pub objects: Arc<Objects>,
    /// The settings when it was read.
    pub options: Arc<Options>,
    /// Which rows its catalog can hold.
    pub inlining: &'static Inlining,
}

impl Catalog {
    /// Opens a catalog, and reads its settings. It creates nothing.
    pub fn open(address: Address, access: Access) -> Result<(Self, Options)> {
        let catalog = Self::unopened(address, access);
        let options = catalog.read(|db| match (layout::has_lake(db)?, &catalog.address) {
            (true, _) => catalog.load_options(db),
            (false, Address::Sqlite(path)) => Err(Error::invalid(format!(
                "{} is not a lake's catalog: it has no DuckLake tables",
                path.display()
            ))),
            (false, server) => {
                Err(Error::new(ErrorKind::NotFound, format!("there is no lake at {server}")).hint(
                    "check the database, the metadata_schema and the right to use it, or create a lake with `lake init`",
                ))
            }
        })?;
        Ok((catalog, options))
    }

    /// Opens the SQLite catalog at an absolute path.
    pub fn open_sqlite(path: &Path, access: Access) -> Result<(Self, Options)> {
        Self::open(Address::Sqlite(path.into()), access)
    }

    /// Creates a catalog, with `first` as its snapshot 0.
    pub fn create(address: Address, first: &Commit<'_>) -> Result<Self> {
        let catalog = Self::unopened(address, Access::ReadWrite);
        let create = || {
            catalog.transact(|db| {
                db.begin_write(None)?;
                match layout::has_lake(db)? {
                    true => Err(catalog.taken()),
                    false => commit::create_lake(db, first).and_then(|_| catalog.note_home(db)),
                }
            })
        };
        match &catalog.address {
            Address::Sqlite(path) => Self::in_new_file(path, create),
            Address::Server(_) => create(),
        }?;
        Ok(catalog)
    }

    /// Fails if this user could not commit.
    pub fn check_is_writable(&self) -> Result<()> {
        self.write(|_| Ok(()))
    }

    /// Fails if there is a lake at this address.
    pub fn check_is_free(&self) -> Result<()> {
        if self.read(layout::has_lake)? { Err(self.taken()) } else { Ok(()) }
    }

    fn taken(&self) -> Error {
        Error::new(ErrorKind::AlreadyExists, format!("there is already a lake at {}", self.address))
            .hint("open it, or choose another database or metadata_schema")
    }

    pub(crate) fn in_new_file(path: &Path, fill: impl FnOnce() -> Result<()>) -> Result<()> {
        // Claiming the name first means that a failure below removes only a file of our own.
        std::fs::File::create_new(path).map_err(|error| match error.kind() {
            std::io::ErrorKind::AlreadyExists => {
                Error::new(ErrorKind::AlreadyExists, format!("{} already exists", path.display()))
            }
            _ => Error::from(error).context(format!("cannot create {}", path.display())),
        })?;
        let create = || Sqlite::open(path, Access::ReadWrite)?.prepare_new();
        create().and_then(|()| fill()).inspect_err(|_| drop(std::fs::remove_file(path)))
    }

    /// A handle on a place that need not have a catalog yet.
    pub fn unopened(address: Address, access: Access) -> Self {
        Self {
            address,
            access,
            idle: Mutex::default(),
            watcher: None,
            by_schema_version: Mutex::default(),
            known_stats: KnownStats::default(),
        }
    }

    /// Where it is.
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// For a catalog on a server, text that no copy of it has.
    pub fn identity(&self) -> Result<Option<String>> {
        self.read(|db| self.load_identity(db))
    }

    fn load_identity(&self, db: &mut dyn Backend) -> Result<Option<String>> {
        let Some(sql) = db.dialect().identity else { return Ok(None) };
        let own = db.query(sql, &[])?.pop().map_or(Ok(None), |row| row.get::<Option<String>>(0))?;
        Ok(Some(format!("{}:{}", self.address.kind(), own.unwrap_or_default())))
    }

    /// With the tables themselves, so that even a copy that is made at once is known for one.
    pub(crate) fn note_home(&self, db: &mut dyn Backend) -> Result<()> {
        self.load_identity(db)?.map_or(Ok(()), |home| crate::options::set(db, HOME_KEY, &home))
    }

    /// From now on, any step fails for which `watcher` does.
    pub fn watch(&mut self, watcher: Watcher) {
        self.idle.get_mut().clear();
        self.watcher = Some(watcher);
    }

    /// Leaves no trace of deleted rows in the catalog's files.
    pub fn scrub(&self) -> Result<()> {
        self.connected(|db| db.scrub())
    }

    /// The schemas, tables and settings at a snapshot, or at the latest one.
    pub fn state(&self, at: Option<At>) -> Result<State> {
        self.read(|db| self.load_state(db, at))
    }

    pub(crate) fn load_state(&self, db: &mut dyn Backend, at: Option<At>) -> Result<State> {
        let (options, head) = self.load_head(db)?;
        let snapshot = at.map_or(Ok(head), |at| snapshots::find(db, Some(at)))?;
        let (options, inlining) = (Arc::new(options), &db.dialect().inlining);
        Ok(State { objects: self.objects(db, &snapshot)?, snapshot, options, inlining })
    }

    /// The settings and the latest snapshot, in one round trip.
    pub(crate) fn load_head(&self, db: &mut dyn Backend) -> Result<(Options, Snapshot)> {
        let [options, head] =
            db.query_each([(Options::QUERY, &[]), (&snapshots::latest_query(), &[])])?;
        let options = self.checked(Options::from_rows(&options)?)?;
        Ok((options, head.first().map_or_else(|| snapshots::find(db, None), snapshots::snapshot)?))
    }

    fn load_options(&self, db: &mut dyn Backend) -> Result<Options> {
        self.checked(Options::load(db)?)
    }

    /// Another program may migrate the catalog while it is open, so each use checks the version.
    fn checked(&self, options: Options) -> Result<Options> {
        layout::check_versions(&options)
            .map_err(|error| error.context(format!("cannot open the catalog {}", self.address)))?;
        Ok(options)
    }

    pub(crate) fn objects(
        &self,
        db: &mut dyn Backend,
        snapshot: &Snapshot,
    ) -> Result<Arc<Objects>> {
        let version = snapshot.schema_version;
        if let Some((_, objects)) =
            self.by_schema_version.lock().iter().find(|entry| entry.0 == version)
        {
            return Ok(Arc::clone(objects));
        }
        let objects = Arc::new(Objects::load(db, snapshot.id)?);
        let mut cache = self.by_schema_version.lock();
        cache.push_front((version, Arc::clone(&objects)));
        cache.truncate(CACHED_VERSIONS);
        Ok(objects)
    }

    pub(crate) fn read<T>(&self, mut work: impl FnMut(&mut dyn Backend) -> Result<T>) -> Result<T> {
        let mut attempt = || self.transact(|db| db.begin_read().and_then(|()| work(db)));
        match attempt() {
            // On a server, a table can be dropped under a reader.
            Err(error)
                if error.kind == ErrorKind::Busy && matches!(self.address, Address::Server(_)) =>
            {
                attempt()
            }
            outcome => outcome,
        }
    }

    /// For work that cannot start again.
    pub(crate) fn read_once<T>(
        &self,
        work: impl FnOnce(&mut dyn Backend) -> Result<T>,
    ) -> Result<T> {
        let mut db = self.connect()?;
        db.begin_read()?;
        let value = work(db.as_mut())?;
        db.commit().map(|()| value)
    }

    pub(crate) fn write<T>(
        &self,
        mut work: impl FnMut(&mut dyn Backend) -> Result<T>,
    ) -> Result<T> {
        self.transact(|db| db.begin_write(Some(layout::LOCKED)).and_then(|()| work(db)))
    }

    pub(crate) fn transact<T>(
        &self,
        mut work: impl FnMut(&mut dyn Backend) -> Result<T>,
    ) -> Result<T> {
        self.connected(|db| work(db).and_then(|value| db.commit().map(|()| value)))
    }

    fn connect(&self) -> Result<Box<dyn Backend>> {
        let inner = backend::connect(&self.address, self.access)?;
        Ok(match self.watcher.clone() {
            Some(watcher) => Box::new(Watched { inner, watcher, is_writing: false }),
            None => inner,
        })
    }

    pub(crate) fn connected<T>(
        &self,
        mut work: impl FnMut(&mut dyn Backend) -> Result<T>,
    ) -> Result<T> {
        let mut reconnects = 0;
        loop {
            let idle = self.idle.lock().pop();
            let mut db = idle.map_or_else(|| self.connect(), Ok)?;
            let result = work(db.as_mut());
            if db.is_lost() {
                // The others are most likely as dead.
                self.idle.lock().clear();
                reconnects += 1;
                match &result {
                    Err(error)
                        if error.kind != ErrorKind::Uncertain && reconnects <= RECONNECTS =>
                    {
                        continue;
                    }
                    _ => return result,
                }
            }
            // A connection that cannot roll back is closed, which also lets go of its locks.
            if (result.is_ok() || db.rollback().is_ok())
                && self.idle.lock().len() < IDLE_CONNECTIONS
            {
                self.idle.lock().push(db);
            }
            return result;
        }
    }
}
