//! Rows that several parts of one plan must see alike, and that might differ if computed twice.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::catalog::TableProvider;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::streaming::PartitionStream;
use futures::{TryStreamExt, stream};
use tokio::sync::OnceCell;

use super::running::{Joins, batches, physical_plans};
use crate::rows::record_batch;
use crate::{Error, Result, Rows};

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
        let run = async || {
            batches(
                physical_plans(Arc::clone(&self.plan), Joins::Hashed, &context, None).await?,
                context,
            )
            .and_then(renamed)
            .try_collect()
            .await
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
