//! A lake table as DataFusion sees it.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{DFSchema, Result as DataFusionResult};
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use futures::TryStreamExt;
use lake_catalog::{Change, Contents, ContentsQuery, DataFile, InlinedRow, InlinedRows, Table};
use lake_spec::Column;
use lake_spec::arrow::{labelled_schema, schema};

use super::spec::{Part, ScanColumn, ScanSpec, Virtual};
use super::{file, prune, ranges, source};
use crate::scope::Scope;
use crate::{Error, Result};

/// Rows have no ids before their commit; until then they count from here, as in DuckDB.
const PENDING_ROW_IDS: i64 = 1_000_000_000_000_000_000;

#[derive(Debug, Clone)]
pub(crate) struct LakeTable {
    pub(crate) scope: Scope,
    pub(crate) table: Arc<Table>,
    columns: Vec<ScanColumn>,
    schema: SchemaRef,
    /// Whether a scan finds out how many files it skips.
    counts_files: bool,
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
        let schema = schema(
            &table
                .columns
                .iter()
                .cloned()
                .chain(virtuals().map(Virtual::column))
                .collect::<Vec<_>>(),
        );
        let stored = table.columns.iter().cloned().map(ScanColumn::Stored);
        Self {
            columns: stored.chain(virtuals().map(ScanColumn::Virtual)).collect(),
            scope,
            table,
            schema,
            counts_files,
        }
    }

    /// Where the rows are. Only files that may pass `query`'s ranges are listed.
    async fn parts(&self, query: ContentsQuery) -> Result<Vec<Part>> {
        let folder = query.folder.clone();
        let Contents { mut files, mut inlined } = match self.table.id.0 < 0 {
            true => Contents::default(),
            false => self.scope.lake.with_catalog(move |catalog| catalog.contents(&query)).await?,
        };
        let mut next_id = PENDING_ROW_IDS;
        for change in self.scope.changes.changes() {
            match change {
                Change::AddFile(table, file) if *table == self.table.id => {
                    files.push(DataFile {
                        path: format!("{folder}{}", file.path),
                        record_count: file.record_count,
                        size: file.size,
                        footer_size: Some(file.footer_size),
                        row_id_start: Some(next_id),
                        stats: file.stats.clone(),
                        ..DataFile::default()
                    });
                    next_id += file.record_count;
                }
                Change::InlineRows(table, new) if *table == self.table.id => {
                    let row = |(row_id, values): (i64, &Vec<_>)| InlinedRow {
                        row_id,
                        snapshot: None,
                        values: values.clone(),
                    };
                    let rows = (next_id..).zip(&new.rows).map(row).collect();
                    inlined.push(InlinedRows { columns: self.table.columns.clone(), rows });
                    next_id += new.rows.len() as i64;
                }
                _ => {}
            }
        }
        Ok(files
            .into_iter()
            .map(Part::File)
            .chain(inlined.into_iter().map(Part::Inlined))
            .collect())
    }

    fn query(&self) -> Result<ContentsQuery> {
        Ok(ContentsQuery {
            table: self.table.id,
            snapshot: self.scope.state.snapshot.id,
            folder: self.scope.folder_of(&self.table)?,
            columns: Vec::new(),
            stats_for: Vec::new(),
            ranges: Vec::new(),
        })
    }

    fn spec(
        &self,
        columns: Vec<ScanColumn>,
        parts: Vec<Part>,
        all_files: Option<usize>,
    ) -> Arc<ScanSpec> {
        let table = self.scope.name_of(&self.table).to_string();
        Arc::new(ScanSpec {
            table,
            snapshot: self.scope.state.snapshot.id,
            columns,
            parts,
            all_files,
        })
    }

    /// Every part, with its number of live rows. A file is opened only if the catalog cannot tell.
    pub(crate) async fn counted_parts(&self) -> Result<Vec<(Part, i64)>> {
        let spec = self.spec(Vec::new(), Vec::new(), None);
        let mut counted = Vec::new();
        for part in self.parts(self.query()?).await? {
            let rows = match &part {
                Part::File(data)
                    if data.has_later_rows
                        || !data.delete_files.is_empty()
                        || !data.inlined_deletes.is_empty() =>
                {
                    let request =
                        file::Request::whole(Arc::clone(&spec), self.scope.lake.0.storage.clone());
                    let batches = file::read(request, data.clone()).await?;
                    batches
                        .try_fold(0, async |rows, batch| Ok(rows + batch.num_rows() as i64))
                        .await?
                }
                part => part.stored_rows(),
            };
            counted.push((part, rows));
        }
        Ok(counted)
    }

    async fn plan(
        &self,
        state: &dyn Session,
        projection: &[usize],
        filters: &[Expr],
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let columns: Vec<_> =
            projection.iter().filter_map(|index| self.columns.get(*index).cloned()).collect();
        let mut query = self.query()?;
        for column in &columns {
            if let ScanColumn::Stored(column) = column {
                column.check_supported().map_err(|error| {
                    let hint = format!(
                        "leave it out, as in SELECT * EXCLUDE ({})",
                        lake_spec::sql_name(&column.name)
                    );
                    Error::from(error).context(self.scope.name_of(&self.table)).with_hint(hint)
                })?;
                query.columns.push(column.id);
            }
        }

        let stored = |name: &str| self.table.columns.get(self.schema.index_of(name).ok()?);
        let predicate = conjunction(filters.iter().cloned());
        let filtered =
            predicate.iter().flat_map(Expr::column_refs).filter_map(|column| stored(&column.name));
        query.stats_for = filtered
            .filter(|column| !column.column_type.is_nested())
            .cloned()
            .collect::<Vec<Column>>();
        query.ranges =
            filters.iter().filter_map(|filter| ranges::of_filter(filter, &stored)).collect();

        let mut parts = self.parts(query).await?;
        let all_columns = DFSchema::try_from(Arc::clone(&self.schema))?;
        // A filter that cannot be used here prunes nothing; it is still applied to the rows.
        let unqualified = predicate.map(datafusion::logical_expr::expr_rewriter::unnormalize_col);
        if let Some(predicate) =
            unqualified.and_then(|expr| state.create_physical_expr(expr, &all_columns).ok())
        {
            prune::files(&mut parts, predicate, &self.schema, &self.columns);
        }
        let schema = Arc::new(self.schema.project(projection)?);
        let all_files = match self.counts_files {
            true => Some(Part::count_files(&self.parts(self.query()?).await?)),
            false => None,
        };
        source::plan(
            self.spec(columns, parts, all_files),
            schema,
            self.scope.lake.0.storage.clone(),
        )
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
