//! A lake as a read-only catalog in someone else's DataFusion context.

use std::collections::VecDeque;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{CatalogProvider, SchemaProvider, Session, TableProvider};
use datafusion::common::Result as DataFusionResult;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use lake_spec::Column;
use parking_lot::Mutex;

use crate::scan::LakeTable;
use crate::scope::Scope;
use crate::{At, Error, ErrorKind, Lake, Result, TableName};

/// How many queries that are being planned at once keep their snapshots.
const REMEMBERED_QUERIES: usize = 1024;

pub(crate) fn catalog(lake: &Lake, at: Option<At>) -> Result<Arc<dyn CatalogProvider>> {
    let last = Mutex::new(Scope::load_blocking(lake, at)?);
    Ok(Arc::new(LakeCatalog(Arc::new(Snapshots { last, by_query: Mutex::default() }))))
}

#[derive(Debug)]
struct Snapshots {
    last: Mutex<Scope>,
    /// By the time at which each query started, which is all that its scans have in common.
    by_query: Mutex<VecDeque<(Option<i64>, Scope)>>,
}

impl Snapshots {
    /// For listing names, which cannot fail: then the last known ones stand, and the scan will tell.
    fn for_names(&self) -> Scope {
        let mut last = self.last.lock();
        if let Some(Ok(latest)) = (!last.is_pinned).then(|| Scope::load_blocking(&last.lake, None))
        {
            *last = latest;
        }
        last.clone()
    }

    async fn current(&self) -> Result<Scope> {
        let last = self.last.lock().clone();
        if last.is_pinned { Ok(last) } else { Scope::load(&last.lake, None).await }
    }

    async fn for_query(&self, state: &dyn Session) -> Result<Scope> {
        let started = state
            .execution_props()
            .query_execution_start_time
            .and_then(|time| time.timestamp_nanos_opt());
        let current = self.current().await?;
        let mut by_query = self.by_query.lock();
        if let Some((_, scope)) =
            by_query.iter().find(|entry| entry.0.is_some() && entry.0 == started)
        {
            return Ok(scope.clone());
        }
        by_query.push_front((started, current.clone()));
        by_query.truncate(REMEMBERED_QUERIES);
        Ok(current)
    }
}

#[derive(Debug)]
struct LakeCatalog(Arc<Snapshots>);

impl CatalogProvider for LakeCatalog {
    fn schema_names(&self) -> Vec<String> {
        self.0.for_names().objects().schemas.iter().map(|schema| schema.name.clone()).collect()
    }

    fn schema(&self, name: &str) -> Option<Arc<dyn SchemaProvider>> {
        let name = self.0.for_names().objects().schema(name)?.name.clone();
        Some(Arc::new(LakeSchema { snapshots: Arc::clone(&self.0), name }))
    }
}

#[derive(Debug)]
struct LakeSchema {
    snapshots: Arc<Snapshots>,
    name: String,
}

#[async_trait]
impl SchemaProvider for LakeSchema {
    fn table_names(&self) -> Vec<String> {
        let scope = self.snapshots.for_names();
        let schema = scope.objects().schema(&self.name).map(|schema| schema.id);
        scope
            .objects()
            .tables
            .iter()
            .filter(|t| Some(t.schema_id) == schema)
            .map(|t| t.name.clone())
            .collect()
    }

    fn table_exist(&self, name: &str) -> bool {
        matches!(
            self.snapshots.for_names().find_table(&TableName::new(&self.name, name)),
            Ok(Some(_))
        )
    }

    async fn table(&self, name: &str) -> DataFusionResult<Option<Arc<dyn TableProvider>>> {
        let (scope, name) = (self.snapshots.current().await?, TableName::new(&self.name, name));
        let Some(table) = scope.find_table(&name)?.cloned() else { return Ok(None) };
        let planned = LakeTable::labelled(scope, table);
        Ok(Some(Arc::new(RegisteredTable {
            snapshots: Arc::clone(&self.snapshots),
            name,
            planned,
        })))
    }
}

/// DataFusion finds each table of a query alone, so the snapshot is settled only when it scans.
#[derive(Debug)]
struct RegisteredTable {
    snapshots: Arc<Snapshots>,
    name: TableName,
    planned: LakeTable,
}

#[async_trait]
impl TableProvider for RegisteredTable {
    fn schema(&self) -> SchemaRef {
        self.planned.schema()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> DataFusionResult<Vec<TableProviderFilterPushDown>> {
        self.planned.supports_filters_pushdown(filters)
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> DataFusionResult<Arc<dyn ExecutionPlan>> {
        let mut table = self.planned.clone();
        table.scope = self.snapshots.for_query(state).await?;
        table.table = Arc::clone(table.scope.table(&self.name)?);
        if !Column::same_shape(&table.table.columns, &self.planned.table.columns) {
            let message =
                format!("the columns of {} have changed since this query was planned", self.name);
            return Err(Error::new(ErrorKind::Conflict, message).with_hint("plan it again").into());
        }
        table.scan(state, projection, filters, limit).await
    }
}
