//! A lake as a read-only catalog in someone else's DataFusion context.

use std::collections::VecDeque;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::catalog::{CatalogProvider, SchemaProvider, Session, TableProvider};
use datafusion::common::{DataFusionError, Result as DataFusionResult};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::streaming::PartitionStream;
use futures::{TryStreamExt, stream};
use lake_spec::Column;
use parking_lot::Mutex;

use crate::scan::LakeTable;
use crate::scope::Scope;
use crate::{At, Error, ErrorKind, Lake, Result, Rows, TableName, sql};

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
        let tables = scope.objects().tables.iter().map(|table| (table.schema_id, &table.name));
        let all =
            tables.chain(scope.objects().views.iter().map(|view| (view.schema_id, &view.name)));
        all.filter(|(of, _)| Some(*of) == schema).map(|(_, name)| name.clone()).collect()
    }

    fn table_exist(&self, name: &str) -> bool {
        self.snapshots.for_names().has_relation(&TableName::new(&self.name, name))
    }

    async fn table(&self, name: &str) -> DataFusionResult<Option<Arc<dyn TableProvider>>> {
        let (scope, name) = (self.snapshots.current().await?, TableName::new(&self.name, name));
        let snapshots = Arc::clone(&self.snapshots);
        if scope.find_view(&name).is_some() {
            return Ok(Some(RegisteredView::provider(snapshots, &scope, name).await?));
        }
        let Some(table) = scope.find_table(&name)?.cloned() else { return Ok(None) };
        Ok(Some(Arc::new(RegisteredTable {
            snapshots,
            name,
            planned: LakeTable::labelled(scope, table),
        })))
    }
}

fn changed(name: &TableName) -> DataFusionError {
    let message = format!("the columns of {name} have changed since this query was planned");
    Error::new(ErrorKind::Conflict, message).with_hint("plan it again").into()
}

/// A view at the snapshot of `scope`.
pub(crate) async fn view(scope: &Scope, name: &TableName) -> Result<Arc<dyn TableProvider>> {
    let last = Mutex::new(Scope { is_pinned: true, ..scope.clone() });
    RegisteredView::provider(
        Arc::new(Snapshots { last, by_query: Mutex::default() }),
        scope,
        name.clone(),
    )
    .await
}

/// A view means what it does in DuckDB's dialect, so it runs as a query of our own.
#[derive(Debug)]
struct RegisteredView {
    snapshots: Arc<Snapshots>,
    name: TableName,
    schema: SchemaRef,
}

impl RegisteredView {
    async fn provider(
        snapshots: Arc<Snapshots>,
        scope: &Scope,
        name: TableName,
    ) -> Result<Arc<dyn TableProvider>> {
        let schema = sql::plan_all_of(scope, &name).await?.schema();
        Ok(Arc::new(Self { snapshots, name, schema }))
    }
}

#[async_trait]
impl TableProvider for RegisteredView {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::View
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> DataFusionResult<Arc<dyn ExecutionPlan>> {
        let planned = sql::plan_all_of(&self.snapshots.for_query(state).await?, &self.name).await?;
        if planned.schema() != self.schema {
            return Err(changed(&self.name));
        }
        let rows = Arc::new(ViewRows { schema: self.schema(), planned });
        StreamingTable::try_new(self.schema(), vec![rows])?
            .scan(state, projection, filters, limit)
            .await
    }
}

#[derive(Debug)]
struct ViewRows {
    schema: SchemaRef,
    planned: sql::Planned,
}

impl PartitionStream for ViewRows {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        Rows::from_stream(
            Arc::clone(&self.schema),
            stream::once(self.planned.clone().run()).try_flatten(),
        )
        .into()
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
            return Err(changed(&self.name));
        }
        table.scan(state, projection, filters, limit).await
    }
}
