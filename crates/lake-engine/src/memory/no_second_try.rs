//! Keeps a join without keys from spilling, which DataFusion gets wrong.
//!
//! When such a join hears that memory has run out, it runs its left side again. A scan then has only
//! the files that were still unread, and an outer join repeats rows. So it hears an error of ours.

use std::fmt;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{DataFusionError, Result, internal_datafusion_err};
use datafusion::config::ConfigOptions;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::joins::NestedLoopJoinExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties, replace_children_if_necessary,
};
use futures::TryStreamExt;

use crate::Error;

pub(super) fn as_ours(error: DataFusionError) -> DataFusionError {
    Error::from(error).into()
}

#[derive(Debug)]
pub(crate) struct NoSecondTry;

impl PhysicalOptimizerRule for NoSecondTry {
    fn name(&self) -> &str {
        "no_second_try"
    }

    fn schema_check(&self) -> bool {
        true
    }

    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        _: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let guard = |step: Arc<dyn ExecutionPlan>| {
            let Some(join) = step.downcast_ref::<NestedLoopJoinExec>() else {
                return Ok(Transformed::no(step));
            };
            let sides =
                vec![Arc::new(OnceExec(Arc::clone(join.left()))) as _, Arc::clone(join.right())];
            replace_children_if_necessary(step, sides).map(Transformed::yes)
        };
        Ok(plan.transform_up(guard)?.data)
    }
}

/// The same rows, and its errors as ours.
#[derive(Debug)]
pub struct OnceExec(pub Arc<dyn ExecutionPlan>);

impl DisplayAs for OnceExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for OnceExec {
    fn name(&self) -> &str {
        "OnceExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.0.properties()
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.0]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        mut children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let input =
            children.pop().ok_or_else(|| internal_datafusion_err!("a join has lost a side"))?;
        Ok(Arc::new(Self(input)))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let rows = self.0.execute(partition, context)?;
        Ok(Box::pin(RecordBatchStreamAdapter::new(rows.schema(), rows.map_err(as_ours))))
    }
}
