//! A stream of rows as the input of a DataFusion plan.

use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::TableProvider;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use parking_lot::Mutex;

use crate::{Error, ErrorKind, Result, Rows};

/// Rows that a plan can read once.
#[derive(Debug)]
pub(crate) struct Pipe {
    schema: SchemaRef,
    rows: Mutex<Option<Rows>>,
}

impl Pipe {
    pub(crate) fn new(rows: Rows) -> Self {
        Self { schema: rows.schema(), rows: Mutex::new(Some(rows)) }
    }

    pub(crate) fn into_table(self) -> Result<Arc<dyn TableProvider>> {
        Ok(Arc::new(StreamingTable::try_new(Arc::clone(&self.schema), vec![Arc::new(self)])?))
    }

    pub(crate) fn into_plan(self) -> Result<Arc<dyn ExecutionPlan>> {
        let schema = Arc::clone(&self.schema);
        Ok(Arc::new(StreamingTableExec::try_new(
            schema,
            vec![Arc::new(self)],
            None,
            [],
            false,
            None,
        )?))
    }
}

impl PartitionStream for Pipe {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let spent = || {
            let error = Error::new(ErrorKind::Internal, "internal error: a stream was read twice");
            Rows::from_stream(Arc::clone(&self.schema), futures::stream::iter([Err(error)]))
        };
        self.rows.lock().take().unwrap_or_else(spent).into()
    }
}
