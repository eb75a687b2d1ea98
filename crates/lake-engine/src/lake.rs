//! The handle on a lake.

use std::path::Path;
use std::sync::Arc;

use datafusion::prelude::SessionContext;
use lake_catalog::{Address, Catalog};
use lake_spec::SnapshotId;
use parking_lot::Mutex;

use crate::data_path::DataPath;
use crate::runtime::blocking;
use crate::settings::Settings;
use crate::storage::{Storage, Writers};
use crate::{At, Grant, Maintenance, OpenOptions, Reader, Result, Secret, Session, Transaction};

/// An open lake. Clones share it, and it holds no lock between calls.
#[derive(Clone)]
pub struct Lake(pub(crate) Arc<Shared>);

#[derive(Clone)]
pub(crate) struct Shared {
    /// The catalog's real path, its URL, or its server without the password.
    pub(crate) name: String,
    /// Whether the catalog is a private copy of one at a URL.
    pub(crate) is_published: bool,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) data: Arc<DataPath>,
    pub(crate) storage: Storage,
    pub(crate) writers: Arc<Writers>,
    pub(crate) options: OpenOptions,
    /// What its user is held to.
    pub(crate) grant: Option<Arc<Grant>>,
    /// The last snapshot that was committed through this handle.
    pub(crate) last_commit: Arc<Mutex<Option<SnapshotId>>>,
}

impl Shared {
    pub(crate) fn catalog_file(&self) -> Option<&Path> {
        match self.catalog.address() {
            Address::Sqlite(path) if !self.is_published => Some(path),
            _ => None,
        }
    }
}

impl std::fmt::Debug for Lake {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Lake").field(&self.0.name).finish()
    }
}

impl Lake {
    /// Opens a lake by its folder, its catalog file or its server. It creates nothing. See also [`OpenOptions`].
    pub async fn open(location: impl AsRef<Path>) -> Result<Self> {
        OpenOptions::new().open(location).await
    }

    /// Creates a lake: a folder, unless the path ends in `.sqlite` or `.db`.
    pub async fn create(location: impl AsRef<Path>) -> Result<Self> {
        OpenOptions::new().create(location).await
    }

    /// Starts a transaction, on the snapshot that is the latest when it first does something.
    pub fn begin(&self) -> Transaction {
        Transaction::new(Settings::new(self))
    }

    /// Starts a SQL session.
    pub fn session(&self) -> Session {
        Session::new(Settings::new(self))
    }

    /// Starts maintenance.
    pub fn maintenance(&self) -> Maintenance {
        self.session().maintenance()
    }

    /// Reads the snapshot that is the latest at the time of each call.
    pub fn latest(&self) -> Reader {
        Reader::new(self.clone(), None)
    }

    /// Reads one snapshot, named by its id or by a time.
    pub fn at(&self, snapshot: impl Into<At>) -> Reader {
        Reader::new(self.clone(), Some(snapshot.into()))
    }

    /// Adds the lake to a DataFusion context, as the read-only catalog `name`.
    ///
    /// Each query reads all its tables at the snapshot that is the latest when it starts. The SQL
    /// is DataFusion's own, so a column with capitals in its name needs quotes.
    ///
    /// ```
    /// use lake_engine::datafusion::prelude::SessionContext;
    ///
    /// # #[tokio::main]
    /// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let folder = tempfile::tempdir()?;
    /// # let lake = lake_engine::Lake::create(folder.path()).await?;
    /// lake.session().sql("CREATE TABLE dm AS SELECT range + 60 AS AGE FROM range(20)").await?;
    ///
    /// let context = SessionContext::new();
    /// lake.register(&context, "study")?;
    /// let older = context.sql(r#"SELECT * FROM study.main.dm WHERE "AGE" >= 65"#).await?;
    /// assert_eq!(older.count().await?, 15);
    /// # Ok(())
    /// # }
    /// ```
    pub fn register(&self, context: &SessionContext, name: &str) -> Result<()> {
        self.latest().register(context, name)
    }

    /// Refuses a path for a file of your own that is the lake's catalog, or among its data files.
    pub fn check_outside(&self, path: impl AsRef<Path>) -> Result<()> {
        crate::export::check_outside(self, path.as_ref())
    }

    /// The same lake, for a session whose SQL has made these secrets.
    pub(crate) fn with_named_secrets(&self, secrets: &[Secret]) -> Self {
        Self(Arc::new(Shared {
            storage: self.0.storage.with_named_secrets(secrets),
            ..Shared::clone(&self.0)
        }))
    }

    pub(crate) async fn with_catalog<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Catalog) -> lake_spec::Result<T> + Send + 'static,
    ) -> Result<T> {
        let lake = self.clone();
        blocking(move || work(&lake.0.catalog)).await
    }
}
