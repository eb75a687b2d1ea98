//! Has all threads hash the side of a join that is too large for one, and leaves the other joins alone.
//!
//! DataFusion splits either every join of a plan or none, and splitting one copies all its rows.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};

use super::Sized;
use crate::runtime;

/// Up to here one thread hashes a side sooner than both sides could be shared out.
const ROWS_FOR_ONE_THREAD: f64 = 4_000_000.0;
/// So many rows can be shared out in the time that it takes to hash one.
const SHARED_FOR_EACH_HASHED: f64 = 4.0;

/// Each join is known by the names of its hashed side's columns. Mistaking one changes no answer.
#[derive(Debug, Default)]
pub(super) struct SplitJoins(Vec<Vec<String>>);

impl SplitJoins {
    pub(super) fn consider(&mut self, hashed: &Sized, other: &Sized) {
        let (rows, idle_threads) = (hashed.estimate.rows, runtime::threads() - 1);
        let saved = rows * idle_threads as f64 * SHARED_FOR_EACH_HASHED;
        if rows > ROWS_FOR_ONE_THREAD && saved > other.estimate.rows {
            self.0
                .push(hashed.plan.schema().fields().iter().map(|own| own.name().clone()).collect());
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn has(&self, join: &HashJoinExec) -> bool {
        let schema = join.left().schema();
        self.0.iter().any(|names| schema.fields().iter().map(|own| own.name()).eq(names))
    }
}

impl PhysicalOptimizerRule for SplitJoins {
    fn name(&self) -> &str {
        "split_joins"
    }

    fn schema_check(&self) -> bool {
        true
    }

    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        options: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let has_threads = options.execution.target_partitions > 1;
        let split = |step: Arc<dyn ExecutionPlan>| match step.downcast_ref::<HashJoinExec>() {
            // One that minds NULL has to see all keys at once.
            Some(join) if has_threads && !join.null_aware && self.has(join) => {
                let join = join.builder().with_partition_mode(PartitionMode::Partitioned);
                join.build_exec().map(Transformed::yes)
            }
            _ => Ok(Transformed::no(step)),
        };
        Ok(plan.transform_up(split)?.data)
    }
}
