//! The handle on a catalog: its connections, and the state that it has read.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lake_spec::{Error, ErrorKind, Result};
use parking_lot::Mutex;

use crate::backend::Backend;
use crate::backend::sqlite::Sqlite;
use crate::backend::watched::{Watched, Watcher};
use crate::{At, Commit, Objects, Options, Snapshot, commit, layout, snapshots};

/// How many versions of the schemas and tables are kept in memory.
const CACHED_VERSIONS: usize = 8;

/// Whether a catalog may be written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Access {
    ReadOnly,
    ReadWrite,
}

/// A lake's catalog. Each call is one database transaction on a connection of its own.
pub struct Catalog {
    path: PathBuf,
    access: Access,
    idle: Mutex<Vec<Box<dyn Backend>>>,
    watcher: Option<Watcher>,
    by_schema_version: Mutex<VecDeque<(i64, Arc<Objects>)>>,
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
}

impl Catalog {
    /// Opens the SQLite catalog at an absolute path, and reads its settings. It creates nothing.
    pub fn open_sqlite(path: &Path, access: Access) -> Result<(Self, Options)> {
        let catalog = Self::unopened(path, access);
        let options = catalog.read(|db| {
            if !db.has_table("ducklake_metadata")? {
                let message = format!(
                    "{} is not a lake's catalog: it has no DuckLake tables",
                    path.display()
                );
                return Err(Error::invalid(message));
            }
            catalog.load_options(db)
        })?;
        Ok((catalog, options))
    }

    /// Creates a SQLite catalog at an absolute path, with `first` as its snapshot 0.
    pub fn create_sqlite(path: &Path, first: &Commit<'_>) -> Result<Self> {
        // Claiming the name first means that a failure below removes only a file of our own.
        std::fs::File::create_new(path).map_err(|error| match error.kind() {
            std::io::ErrorKind::AlreadyExists => {
                Error::new(ErrorKind::AlreadyExists, format!("{} already exists", path.display()))
            }
            _ => Error::from(error).context(format!("cannot create {}", path.display())),
        })?;
        let create = || {
            Sqlite::open(path, Access::ReadWrite)?.prepare_new()?;
            let catalog = Self::unopened(path, Access::ReadWrite);
            catalog.write(|db| commit::create_lake(db, first))?;
            Ok(catalog)
        };
        create().inspect_err(|_| drop(std::fs::remove_file(path)))
    }

    fn unopened(path: &Path, access: Access) -> Self {
        Self {
            path: path.to_owned(),
            access,
            idle: Mutex::default(),
            watcher: None,
            by_schema_version: Mutex::default(),
        }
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
        let options = Arc::new(self.load_options(db)?);
        let snapshot = snapshots::find(db, at)?;
        Ok(State { objects: self.objects(db, &snapshot)?, snapshot, options })
    }

    /// Another program may migrate the catalog while it is open, so each use checks the version.
    pub(crate) fn load_options(&self, db: &mut dyn Backend) -> Result<Options> {
        let options = Options::load(db)?;
        layout::check_versions(&options).map_err(|error| {
            error.context(format!("cannot open the catalog {}", self.path.display()))
        })?;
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

    pub(crate) fn read<T>(&self, work: impl FnOnce(&mut dyn Backend) -> Result<T>) -> Result<T> {
        self.transact(|db| db.begin_read().and_then(|()| work(db)))
    }

    pub(crate) fn write<T>(&self, work: impl FnOnce(&mut dyn Backend) -> Result<T>) -> Result<T> {
        self.transact(|db| db.begin_write().and_then(|()| work(db)))
    }

    fn transact<T>(&self, work: impl FnOnce(&mut dyn Backend) -> Result<T>) -> Result<T> {
        self.connected(|db| work(db).and_then(|value| db.commit().map(|()| value)))
    }

    fn connect(&self) -> Result<Box<dyn Backend>> {
        let inner = Box::new(Sqlite::open(&self.path, self.access)?);
        Ok(match self.watcher.clone() {
            Some(watcher) => Box::new(Watched { inner, watcher, is_writing: false }),
            None => inner,
        })
    }

    pub(crate) fn connected<T>(
        &self,
        work: impl FnOnce(&mut dyn Backend) -> Result<T>,
    ) -> Result<T> {
        let idle = self.idle.lock().pop();
        let mut db = idle.map_or_else(|| self.connect(), Ok)?;
        let result = work(db.as_mut());
        // A connection that cannot roll back is closed, which also lets go of its locks.
        if result.is_ok() || db.rollback().is_ok() {
            self.idle.lock().push(db);
        }
        result
    }
}
