//! A lake table as DataFusion sees it.

use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::stats::Precision;
use datafusion::common::{DFSchema, Result as DataFusionResult, ScalarValue, Statistics};
use datafusion::datasource::DefaultTableSource;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableScan, TableType};
use datafusion::physical_plan::ExecutionPlan;
use lake_catalog::{Table, TableSize};
use lake_spec::arrow::{labelled_schema, schema, to_array};
use lake_spec::{Column, Transform};

use super::sieve::Sieve;
use super::spec::{Feed, Part, ScanColumn, Virtual};
use super::{InSequence, file, partitions, prune, ranges, source};
use crate::Result;
use crate::scope::Scope;
use crate::sql::make_names_distinct;

#[derive(Debug, Clone)]
pub(crate) struct LakeTable {
    pub(crate) scope: Scope,
    pub(crate) table: Arc<Table>,
    columns: Vec<ScanColumn>,
    schema: SchemaRef,
    /// Whether a scan finds out how many files it skips.
    counts_files: bool,
    pub(super) feed: Option<Feed>,
    estimate: OnceLock<Option<Statistics>>,
}

impl LakeTable {
    /// The table in the catalog's spelling, with its labels.
    pub(crate) fn labelled(scope: Scope, table: Arc<Table>) -> Self {
        let schema = labelled_schema(&table.columns, table.comment.as_deref());
        Self {
            scope,
            columns: table.columns.iter().cloned().map(ScanColumn::Stored).collect(),
            table,
            schema,
            counts_files: false,
            feed: None,
            estimate: OnceLock::new(),
        }
    }

    /// The table for our own SQL: without labels, and with `virtuals` after its own columns.
    pub(crate) fn with_virtuals(
        scope: Scope,
        table: Arc<Table>,
        virtuals: &[Virtual],
        counts_files: bool,
    ) -> Self {
        let virtuals = || virtuals.iter().copied();
        let mut all: Vec<_> =
            table.columns.iter().cloned().chain(virtuals().map(Virtual::column)).collect();
        make_names_distinct(&mut all);
        let schema = schema(&all);
        let stored = table.columns.iter().cloned().map(ScanColumn::Stored);
        Self {
            columns: stored.chain(virtuals().map(ScanColumn::Virtual)).collect(),
            scope,
            table,
            schema,
            counts_files,
            feed: None,
            estimate: OnceLock::new(),
        }
    }

    /// The table that a step of a plan reads, if it is a lake's.
    pub(crate) fn of(scan: &TableScan) -> Option<&Self> {
        scan.source.downcast_ref::<DefaultTableSource>()?.table_provider.downcast_ref()
    }

    /// Its changes in place of its rows. The scope must have no changes of its own.
    pub(crate) fn with_feed(self, feed: Option<Feed>) -> Self {
        Self { feed, ..self }
    }

    /// Roughly its rows and the bounds of its columns, at any snapshot. It blocks.
    pub(crate) fn estimate(&self) -> Option<&Statistics> {
        self.estimate.get_or_init(|| self.read_statistics().ok()).as_ref()
    }

    fn read_statistics(&self) -> Result<Statistics> {
        let TableSize { rows, bounds } = self.scope.lake.0.catalog.table_size(&self.table)?;
        let rows = self.new_parts()?.iter().map(Part::stored_rows).fold(rows, i64::saturating_add);
        let mut all = Statistics::new_unknown(&self.schema)
            .with_num_rows(Precision::Inexact(usize::try_from(rows).unwrap_or(0)));
        for (own, column) in all.column_statistics.iter_mut().zip(&self.table.columns) {
            let Some((min, max)) = bounds.get(&column.id) else { continue };
            let both = to_array([min, max], column)?;
            own.min_value = Precision::Inexact(ScalarValue::try_from_array(&both, 0)?);
            own.max_value = Precision::Inexact(ScalarValue::try_from_array(&both, 1)?);
        }
        Ok(all)
    }

    async fn plan(
        &self,
        state: &dyn Session,
        projection: &[usize],
        filters: &[Expr],
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let columns: Vec<_> =
            projection.iter().filter_map(|index| self.columns.get(*index).cloned()).collect();
        let mut query = self.query(&columns)?;
        let stored = |name: &str| self.table.columns.get(self.schema.index_of(name).ok()?);
        let predicate = conjunction(filters.iter().cloned());
        let filtered =
            predicate.iter().flat_map(Expr::column_refs).filter_map(|column| stored(&column.name));
        query.stats_for = filtered
            .filter(|column| !column.column_type.is_nested())
            .cloned()
            .collect::<Vec<Column>>();
        let is_transformed = |column: &&Column| {
            let mut keys = self.table.partition_keys.iter();
            keys.any(|key| key.column == column.id && key.transform != Transform::Identity)
        };
        query.partitions_for = query.stats_for.iter().filter(is_transformed).cloned().collect();
        query.ranges =
            filters.iter().filter_map(|filter| ranges::of_filter(filter, &stored)).collect();

        let mut spec = self.spec(columns, query).await?;
        spec.parts.retain(|part| match part {
            Part::File(file) => {
                filters.iter().all(|filter| partitions::may_match(filter, file, &stored))
            }
            Part::Inlined(_) => true,
        });
        let schema = Arc::new(self.schema.project(projection)?);
        let scanned = DFSchema::try_from(Arc::clone(&schema))?;
        // A filter that cannot be used here prunes nothing; it is still applied to the rows.
        let unqualified = predicate.map(datafusion::logical_expr::expr_rewriter::unnormalize_col);
        let filter = unqualified.and_then(|own| state.create_physical_expr(own, &scanned).ok());
        if let Some(filter) = &filter {
            prune::files(&mut spec.parts, Arc::clone(filter), &schema, &spec.columns);
        }
        if self.counts_files {
            spec.all_files = Some(Part::count_files(&self.parts().await?));
        }
        let request = file::Request {
            sieve: filter.as_ref().and_then(|own| Sieve::new(own, &schema)).map(Arc::new),
            filter,
            schema,
            ..file::Request::whole(Arc::new(spec), self.scope.lake.clone())
        };
        let is_in_sequence = state.config().get_extension::<InSequence>().is_some();
        Ok(source::plan(request, is_in_sequence))
    }
}

#[async_trait]
impl TableProvider for LakeTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> DataFusionResult<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        _limit: Option<usize>,
    ) -> DataFusionResult<Arc<dyn ExecutionPlan>> {
        let projection = projection.cloned().unwrap_or_else(|| (0..self.columns.len()).collect());
        Ok(self.plan(state, &projection, filters).await?)
    }
}
