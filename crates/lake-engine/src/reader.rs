//! Reading one snapshot.

use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use datafusion::execution::SessionStateBuilder;
use datafusion::prelude::{DataFrame, SessionContext};
use lake_spec::SnapshotId;

use crate::scan::LakeTable;
use crate::scope::Scope;
use crate::{
    Error, Exported, Lake, Params, Result, Rows, TableName, WriteOptions, export, register,
    runtime, sql,
};

/// A snapshot's id, or a time, which stands for the latest snapshot at or before it.
///
/// It converts from an `i64` and a [`SystemTime`], and parses from `3` or `2026-03-01 09:30`. A
/// time with no offset is in UTC.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct At(pub(crate) lake_catalog::At);

impl From<i64> for At {
    fn from(id: i64) -> Self {
        Self(lake_catalog::At::Id(SnapshotId(id)))
    }
}

impl From<SystemTime> for At {
    fn from(time: SystemTime) -> Self {
        Self(lake_catalog::At::Time(time.into()))
    }
}

impl std::str::FromStr for At {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let by_time = || text.parse().ok().map(|time| Self(lake_catalog::At::Time(time)));
        (text.trim().parse::<i64>().ok().map(Self::from).or_else(by_time)).ok_or_else(|| {
            Error::invalid(format!(
                "{text} is neither a snapshot id nor a time such as 2026-03-01 09:30"
            ))
        })
    }
}

/// Reads a lake as it was at one snapshot. Made by [`Lake::at`] or [`Lake::latest`].
#[derive(Debug, Clone)]
pub struct Reader {
    lake: Lake,
    at: Option<At>,
}

impl Reader {
    pub(crate) fn new(lake: Lake, at: Option<At>) -> Self {
        Self { lake, at }
    }

    pub(crate) async fn scope(&self) -> Result<Scope> {
        Scope::load(&self.lake, self.at).await
    }

    /// A table or a view, with its columns in the catalog's spelling and its labels in their metadata.
    pub async fn table(&self, name: impl Into<TableName>) -> Result<DataFrame> {
        let (name, scope) = (name.into(), self.scope().await?);
        let state = SessionStateBuilder::new_from_existing(runtime::datafusion(sql::Joins::Hashed));
        let context = SessionContext::new_with_state(
            state
                .with_default_features()
                .with_runtime_env(self.lake.0.options.memory.runtime()?)
                .build(),
        );
        if scope.find_view(&name).is_some() {
            return Ok(context.read_table(register::view(&scope, &name).await?)?);
        }
        let table = Arc::clone(scope.table(&name)?);
        Ok(context.read_table(Arc::new(LakeTable::labelled(scope, table)))?)
    }

    /// Runs one query, in the dialect of a [`Session`](crate::Session).
    pub async fn query(&self, sql: &str) -> Result<Rows> {
        self.query_with(sql, Params::new()).await
    }

    /// The same with values for its parameters.
    pub async fn query_with(&self, sql: &str, params: impl Into<Params>) -> Result<Rows> {
        let session = self.lake.session();
        match self.at {
            Some(at) => session.at(at),
            None => session,
        }
        .query_with(sql, params)
        .await
    }

    /// Writes a table or a view to a file, in the [`Format`](crate::Format) that its extension names.
    ///
    /// Labels travel where the format holds them. The file appears only once it is whole.
    pub async fn export(
        &self,
        name: impl Into<TableName>,
        path: impl AsRef<Path>,
        options: &WriteOptions,
    ) -> Result<Exported> {
        self.export_tables(&[name.into()], path, options).await
    }

    /// The same for several, each to a sheet of one workbook.
    pub async fn export_tables(
        &self,
        names: &[TableName],
        path: impl AsRef<Path>,
        options: &WriteOptions,
    ) -> Result<Exported> {
        let (scope, mut parts) = (self.scope().await?, Vec::new());
        for name in names {
            parts.push((Some(name.name().into()), sql::plan_all_of(&scope, name).await?));
        }
        export::write(vec![self.lake.clone()], &self.lake.0.storage, parts, path.as_ref(), options)
            .await
    }

    /// Adds this snapshot to a DataFusion context, as [`Lake::register`] adds the latest.
    pub fn register(&self, context: &SessionContext, name: &str) -> Result<()> {
        context.register_catalog(name, register::catalog(&self.lake, self.at)?);
        Ok(())
    }
}
