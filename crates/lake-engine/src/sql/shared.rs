//! Rows that several parts of one plan must see alike, and that might differ if computed twice.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::TableProvider;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::common::tree_node::TreeNode;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::physical_plan::streaming::PartitionStream;
use futures::{TryStreamExt, stream};
use tokio::sync::OnceCell;

use super::functions::minds_ties;
use super::running::{Joins, batches, physical_plans};
use crate::rows::record_batch;
use crate::{Error, ErrorKind, Result, Rows};

/// Whether a second run can give other rows: by chance, by ties, by their order, or by the rounding of a sum.
pub(super) fn can_vary(plan: &LogicalPlan) -> Result<bool> {
    Ok(plan.exists(|node| {
        let is_open = match node {
            LogicalPlan::Limit(_) | LogicalPlan::Window(_) => true,
            LogicalPlan::Aggregate(step) => {
                let mut results = step.schema.fields().iter().rev().take(step.aggr_expr.len());
                let may_round = |own: &DataType| own.is_floating() || own.is_nested();
                let may_tie = |call: &Expr| matches!(call.clone().unalias(), Expr::AggregateFunction(own) if minds_ties(&own.func));
                step.aggr_expr.iter().any(may_tie) || results.any(|own| may_round(own.data_type()))
            }
            _ => false,
        };
        Ok(is_open || node.expressions().iter().any(Expr::is_volatile))
    })?)
}

/// Runs `plan` when it is first read, and keeps its rows in memory for the other readers.
pub(super) fn share(plan: LogicalPlan) -> Result<Arc<dyn TableProvider>> {
    let fields = plan.schema().fields().iter().enumerate();
    let fields = fields
        .map(|(index, field)| Field::new(format!("c{index}"), field.data_type().clone(), true));
    let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    let rows = Shared { plan: Arc::new(plan), schema: Arc::clone(&schema), rows: Arc::default() };
    Ok(Arc::new(StreamingTable::try_new(schema, vec![Arc::new(rows)])?))
}

#[derive(Debug, Clone)]
struct Shared {
    plan: Arc<LogicalPlan>,
    schema: SchemaRef,
    rows: Arc<OnceCell<Vec<RecordBatch>>>,
}

impl Shared {
    async fn read(self, context: Arc<TaskContext>) -> Result<Vec<RecordBatch>> {
        let renamed = |batch: RecordBatch| {
            std::future::ready(record_batch(
                Arc::clone(&self.schema),
                batch.columns().into(),
                batch.num_rows(),
            ))
        };
        let run_with = async |joins| {
            let plans = physical_plans(Arc::clone(&self.plan), joins, &context, None).await?;
            batches(plans, Arc::clone(&context)).and_then(renamed).try_collect().await
        };
        let run = async || match run_with(Joins::Hashed).await {
            Err::<_, Error>(error) if error.kind() == ErrorKind::OutOfMemory => {
                run_with(Joins::Sorted).await
            }
            rows => rows,
        };
        self.rows.get_or_try_init(run).await.cloned()
    }
}

impl PartitionStream for Shared {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, context: Arc<TaskContext>) -> SendableRecordBatchStream {
        let all = stream::once(self.clone().read(context))
            .map_ok(|all| stream::iter(all.into_iter().map(Ok::<_, Error>)));
        Rows::from_stream(Arc::clone(&self.schema), all.try_flatten()).into()
    }
}
