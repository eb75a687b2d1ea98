//! What a user of someone else's process may do with its lake.
//!
//! A grant is part of the handle on the lake, so every snapshot that a session loads has only the
//! schemas that are open to it. Views, macros and time travel then cannot reach any other.

use std::sync::Arc;

use lake_catalog::Objects;
use lake_spec::{same_name, sql_name};

use crate::lake::Shared;
use crate::names::DEFAULT_SCHEMA;
use crate::scope::Scope;
use crate::settings::Settings;
use crate::{Error, ErrorKind, Lake, Result, Session};

/// A user, and what they may do. See [`Lake::session_for`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
#[non_exhaustive]
pub struct Grant {
    /// The author of all their commits.
    pub user: String,
    /// Whether their writes are refused. Temporary tables are still theirs to make.
    pub is_read_only: bool,
    /// The schemas that are open to them, which need not exist yet. `None` is the whole lake.
    pub schemas: Option<Vec<String>>,
}

impl Grant {
    /// To read and write the whole lake.
    pub fn new(user: impl Into<String>) -> Self {
        Self { user: user.into(), is_read_only: false, schemas: None }
    }

    /// Refuses their writes.
    pub fn read_only(self, is_read_only: bool) -> Self {
        Self { is_read_only, ..self }
    }

    /// Closes all other schemas.
    pub fn schemas(self, schemas: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { schemas: Some(schemas.into_iter().map(Into::into).collect()), ..self }
    }

    pub(crate) fn opens(&self, schema: &str) -> bool {
        self.schemas.as_ref().is_none_or(|open| open.iter().any(|own| same_name(own, schema)))
    }

    /// Those of `all` that are open, unless that is the whole lake.
    pub(crate) fn open_objects(&self, all: &Objects) -> Option<Objects> {
        self.schemas.as_ref()?;
        let mut open = all.clone();
        open.schemas.retain(|schema| self.opens(&schema.name));
        let is_open = |id| open.schemas.iter().any(|schema| schema.id == id);
        open.tables.retain(|table| is_open(table.schema_id));
        open.views.retain(|view| is_open(view.schema_id));
        open.macros.retain(|own| is_open(own.schema_id));
        Some(open)
    }

    pub(crate) fn check_can_write(&self) -> Result<()> {
        match self.is_read_only {
            true => Err(denied(format!("cannot write: {} may only read this lake", self.user))),
            false => Ok(()),
        }
    }

    /// `the whole lake`, or `the schemas gold, results`.
    pub(crate) fn extent(&self) -> String {
        let Some(schemas) = &self.schemas else { return "the whole lake".into() };
        let names: Vec<_> = schemas.iter().map(|name| sql_name(name)).collect();
        format!("the schema{} {}", if names.len() == 1 { "" } else { "s" }, names.join(", "))
    }
}

pub(crate) fn denied(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Denied, message)
}

impl Lake {
    /// Starts a SQL session for someone who must not have the rights of this process.
    ///
    /// Its commits are the user's, whatever its SQL says. It reaches the lake alone: no file, URL,
    /// other lake, secret or encryption key. A view or a macro opens nothing that is closed to it.
    ///
    /// ```
    /// use lake_engine::{ErrorKind, Grant};
    ///
    /// # #[tokio::main]
    /// # async fn main() -> lake_engine::Result<()> {
    /// # let folder = tempfile::tempdir()?;
    /// # let lake = lake_engine::Lake::create(folder.path()).await?;
    /// let script = "CREATE SCHEMA bronze; CREATE TABLE bronze.dm AS SELECT 63 AS AGE;
    ///               CREATE SCHEMA gold; CREATE TABLE gold.adsl AS FROM bronze.dm";
    /// lake.session().sql(script).await?;
    ///
    /// let mut analyst = lake.session_for(&Grant::new("Analyst").schemas(["gold"]));
    /// assert!(analyst.query("FROM gold.adsl").await.is_ok());
    /// assert_eq!(analyst.query("FROM bronze.dm").await.unwrap_err().kind(), ErrorKind::Denied);
    /// # Ok(())
    /// # }
    /// ```
    pub fn session_for(&self, grant: &Grant) -> Session {
        let mut settings = Settings::new(&self.granted(grant.clone()));
        settings.files.is_open = false;
        if let Some(first) = grant.schemas.iter().flatten().next()
            && !grant.opens(DEFAULT_SCHEMA)
        {
            settings.current.schema.clone_from(first);
        }
        Session::new(settings)
    }

    pub(crate) fn granted(&self, grant: Grant) -> Self {
        let mut shared = Shared { last_commit: Arc::default(), ..Shared::clone(&self.0) };
        shared.options.info.author = Some(grant.user.clone());
        shared.options.read_only |= grant.is_read_only;
        shared.grant = Some(Arc::new(grant));
        Self(Arc::new(shared))
    }
}

impl Scope {
    pub(crate) fn grant(&self) -> Option<&Grant> {
        self.lake.0.grant.as_deref()
    }

    /// Its grant, if that closes some schemas.
    pub(crate) fn partial_grant(&self) -> Option<&Grant> {
        self.grant().filter(|grant| grant.schemas.is_some())
    }

    /// The answer is the same whether or not the schema exists.
    pub(crate) fn check_is_open(&self, schema: &str) -> Result<()> {
        let Some(grant) = self.grant().filter(|grant| !grant.opens(schema)) else { return Ok(()) };
        Err(denied(format!("schema {} is closed to {}", sql_name(schema), grant.user))
            .with_hint(format!("their access is to {}", grant.extent())))
    }

    pub(crate) fn check_whole_lake(&self, what: &str) -> Result<()> {
        let Some(grant) = self.partial_grant() else { return Ok(()) };
        let (user, extent) = (&grant.user, grant.extent());
        Err(denied(format!("{what} needs the whole lake, and {user} has only {extent}")))
    }

    pub(crate) fn check_may_maintain(&self) -> Result<()> {
        self.grant().map_or(Ok(()), Grant::check_can_write)?;
        self.check_whole_lake("maintenance")
    }

    /// For what would let a user undo their own attribution, or reach beyond the lake.
    pub(crate) fn check_is_owner(&self, what: &str) -> Result<()> {
        let Some(Grant { user, .. }) = self.grant() else { return Ok(()) };
        Err(denied(format!("{user} may not {what}"))
            .with_hint("that takes direct access to the lake's catalog"))
    }

    /// Where to look for a name in this schema. One that is closed must not give way to a namesake.
    pub(crate) fn objects_for(&self, schema: &str) -> &Objects {
        let is_closed = self.grant().is_some_and(|grant| !grant.opens(schema));
        self.with_closed.as_deref().filter(|_| is_closed).unwrap_or(self.objects())
    }
}
