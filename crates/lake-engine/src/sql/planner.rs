//! From a query's syntax to its rows.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DFSchema, DataFusionError, SchemaError};
use datafusion::datasource::provider_as_source;
use datafusion::execution::SessionState;
use datafusion::execution::context::SQLOptions;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, Volatility};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::execute_stream;
use datafusion::sql::planner::{PlannerContext, SqlToRel};
use datafusion::sql::sqlparser::ast;
use futures::{StreamExt, TryStreamExt};
use lake_spec::arrow::{Match, cast, column_of, columns_of, data_type, labelled_schema, to_values};
use lake_spec::{Column, Value, sql_name};

use super::provider::Provider;
use super::relations::{Relations, Source};
use super::rewrite::rewrite;
use super::tokens::Spelling;
use super::virtuals::{self, Wanted};
use super::{joins, naming};
use crate::names::unknown;
use crate::rows::record_batch;
use crate::scan::{LakeTable, Virtual};
use crate::scope::Scope;
use crate::session::FileGate;
use crate::{Error, Result, Rows, TableName, runtime};

/// Plans the queries of one statement, which all see one snapshot and one `now()`.
#[derive(Debug, Clone)]
pub(super) struct Planner(pub(super) Arc<Relations>);

/// A query that is ready to run.
pub(super) struct Planned {
    pub(super) state: SessionState,
    pub(super) plan: LogicalPlan,
    /// The result's columns, spelled and labelled.
    pub(super) columns: Vec<Column>,
    pub(super) label: Option<String>,
    /// The tables and files that it reads, in the order of the query.
    pub(super) sources: Vec<Source>,
}

impl Planner {
    pub(super) fn new(scope: Scope, gate: FileGate, spelling: Spelling) -> Self {
        Self(Arc::new(Relations::new(scope, gate, spelling)))
    }

    pub(super) fn notes(&self) -> Vec<String> {
        self.0.files.notes()
    }

    /// Planning reads the catalog and users' files, so it runs where it may block.
    pub(super) async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let planner = self.clone();
        runtime::blocking(move || work(&planner)).await
    }

    pub(super) async fn query(&self, query: Box<ast::Query>) -> Result<Planned> {
        self.blocking(move |planner| planner.plan(query)).await
    }

    fn plan(&self, mut query: Box<ast::Query>) -> Result<Planned> {
        let state = self.0.state.clone();
        let aliases = rewrite(&mut query, &self.0.spelling)?;
        joins::spell_out(&mut query, self)?;
        let plan = self.plan_with_virtual_columns(&query)?;
        let only_queries = SQLOptions::new()
            .with_allow_ddl(false)
            .with_allow_dml(false)
            .with_allow_statements(false);
        only_queries.verify_plan(&plan).map_err(|_| {
            Error::unsupported("a query cannot write").with_hint("use CREATE TABLE … AS")
        })?;
        // Types are final only after coercion: before it, a UNION has those of its first branch.
        let coerced =
            state.analyzer().execute_and_check(plan.clone(), state.config_options(), |_, _| {})?;
        let mut columns = columns_of(coerced.schema().as_arrow());
        let sources = self.0.sources_of(&plan)?;
        naming::spell(&mut columns, &plan, &sources, &aliases);
        naming::inherit_labels(&mut columns, &sources);
        Ok(Planned { state, plan, columns, label: None, sources })
    }

    /// Tables offer `rowid` and its kin only once a query has failed for the lack of one, so that
    /// they never hide, or clash with, a real column.
    pub(super) fn plan_with_virtual_columns(&self, query: &ast::Query) -> Result<LogicalPlan> {
        let provider = Provider::new(&self.0.state, Some(&self.0));
        let mut wanted = Vec::new();
        loop {
            let mut query = Box::new(query.clone());
            virtuals::expose(&mut query, &wanted, &self.0.scope)?;
            let error = match SqlToRel::new(&provider)
                .sql_statement_to_plan(ast::Statement::Query(query))
            {
                Ok(plan) => return Ok(plan),
                Err(error) => error,
            };
            let DataFusionError::SchemaError(cause, _) = error.find_root() else {
                return Err(error.into());
            };
            let missing = match cause.as_ref() {
                SchemaError::FieldNotFound { field, .. } => {
                    Virtual::from_name(&field.name).map(|column| Wanted {
                        table: field.relation.as_ref().map(|relation| relation.table().to_owned()),
                        column,
                    })
                }
                _ => None,
            };
            match missing.filter(|missing| !wanted.contains(missing)) {
                Some(missing) => wanted.push(missing),
                None => return Err(self.explain(cause)),
            }
        }
    }

    fn explain(&self, error: &SchemaError) -> Error {
        let typed = |column: &datafusion::common::Column| {
            let parts = column
                .relation
                .iter()
                .flat_map(|relation| relation.to_vec())
                .chain([column.name.clone()]);
            parts.map(|part| sql_name(&self.0.spelling.any(&part))).collect::<Vec<_>>().join(".")
        };
        match error {
            SchemaError::FieldNotFound { field, valid_fields } => {
                let known = valid_fields.iter().map(|column| {
                    let name = sql_name(&self.0.spell_column(&column.name));
                    let table = column.relation.as_ref().filter(|_| field.relation.is_some());
                    (
                        column.name.clone(),
                        table.map_or(name.clone(), |table| format!("{}.{name}", table.table())),
                    )
                });
                unknown(format!("column {}", typed(field)), &field.name, known.collect())
            }
            SchemaError::AmbiguousReference { field } => {
                Error::invalid(format!("column {} is ambiguous", typed(field)))
                    .with_hint("put its table's name or alias before it")
            }
            other => Error::invalid(other.to_string()),
        }
    }

    /// The value of an expression that needs no rows.
    pub(super) fn constant(&self, expr: ast::Expr) -> Result<(Value, Column)> {
        let (expr, column) = plan_expr(&self.0.state, &self.0.spelling, expr)?;
        evaluate(&self.0.state, expr, column)
    }

    /// The same for one that is the same at any time, which `now()` is not.
    pub(super) fn unchanging_constant(&self, expr: ast::Expr) -> Result<(Value, Column)> {
        let (expr, column) = plan_expr(&self.0.state, &self.0.spelling, expr)?;
        let changes = |expr: &Expr| {
            Ok(
                matches!(expr, Expr::ScalarFunction(f) if f.func.signature().volatility != Volatility::Immutable),
            )
        };
        if expr.exists(changes)? {
            return Err(Error::unsupported("it is not a constant"));
        }
        evaluate(&self.0.state, expr, column)
    }
}

/// Plans an expression that reads no table, and finds its type.
pub(super) fn plan_expr(
    state: &SessionState,
    spelling: &Spelling,
    mut expr: ast::Expr,
) -> Result<(Expr, Column)> {
    rewrite(&mut expr, spelling)?;
    let (provider, schema) = (Provider::new(state, None), DFSchema::empty());
    let expr = SqlToRel::new(&provider).sql_to_expr(expr, &schema, &mut PlannerContext::new())?;
    let expr = simplifier(state).coerce(expr, &schema)?;
    let column = column_of(&expr.to_field(&schema)?.1);
    Ok((expr, column))
}

fn simplifier(state: &SessionState) -> ExprSimplifier {
    let context = SimplifyContext::builder()
        .with_config_options(Arc::clone(state.config_options()))
        .with_query_execution_start_time(state.execution_props().query_execution_start_time);
    ExprSimplifier::new(context.build())
}

/// Makes an expression from [`plan_expr`] ready to run.
pub(super) fn compile_expr(state: &SessionState, expr: Expr) -> Result<Arc<dyn PhysicalExpr>> {
    Ok(state.create_physical_expr(simplifier(state).simplify(expr)?, &DFSchema::empty())?)
}

fn evaluate(state: &SessionState, expr: Expr, column: Column) -> Result<(Value, Column)> {
    let one_row = record_batch(lake_spec::arrow::schema(&[]), Vec::new(), 1)?;
    let array = compile_expr(state, expr)?.evaluate(&one_row)?.into_array(1)?;
    Ok((to_values(&array, &column)?.pop().unwrap_or(Value::Null), column))
}

impl Planned {
    /// Gives the first columns other names, and the labels that go with those.
    pub(super) fn rename(&mut self, names: Vec<String>) {
        self.columns.iter_mut().zip(names).for_each(|(column, name)| column.name = name);
        naming::inherit_labels(&mut self.columns, &self.sources);
    }

    /// The rows, in the one Arrow type of each column's type.
    pub(super) async fn run(self) -> Result<Rows> {
        let Self { mut state, plan, columns, label, .. } = self;
        if !plan.exists(|node| Ok(!keeps_order(node)))? {
            state.config_mut().options_mut().execution.target_partitions = 1;
        }
        let batches = execute_stream(state.create_physical_plan(&plan).await?, state.task_ctx())?;
        let schema = labelled_schema(&columns, label.as_deref());
        let batch_schema = Arc::clone(&schema);
        let conform = move |batch: RecordBatch| -> Result<RecordBatch> {
            let arrays = batch.columns().iter().zip(batch.schema_ref().fields()).zip(&columns).map(
                |((array, field), column)| match *array.data_type() == data_type(column) {
                    true => Ok(Arc::clone(array)),
                    false => cast(array, &column_of(field), column, Match::Name),
                },
            );
            let arrays = arrays.collect::<Result<_, _>>()?;
            record_batch(Arc::clone(&batch_schema), arrays, batch.num_rows())
        };
        Ok(Rows::from_stream(schema, batches.err_into::<Error>().map(move |batch| conform(batch?))))
    }
}

/// A query of such steps alone returns rows in their stored order, as in DuckDB, on one thread.
fn keeps_order(node: &LogicalPlan) -> bool {
    use LogicalPlan as P;
    matches!(
        node,
        P::TableScan(_)
            | P::Projection(_)
            | P::Filter(_)
            | P::Limit(_)
            | P::SubqueryAlias(_)
            | P::Unnest(_)
            | P::Values(_)
            | P::EmptyRelation(_)
    )
}

/// All of a table, with its own label too.
pub(crate) async fn table_rows(scope: &Scope, name: &TableName) -> Result<Rows> {
    let table = Arc::clone(scope.table(name)?);
    let source =
        provider_as_source(Arc::new(LakeTable::folded(scope.clone(), Arc::clone(&table), &[])));
    let plan = LogicalPlanBuilder::scan("t", source, None)?.build()?;
    let (columns, label) = (table.columns.clone(), table.comment.clone());
    Planned { state: runtime::datafusion(), plan, columns, label, sources: Vec::new() }.run().await
}
