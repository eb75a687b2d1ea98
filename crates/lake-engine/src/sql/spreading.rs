//! Which plans are offered to workers, and what the user is told of those that stay.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::common::tree_node::TreeNode;
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::ExecutionPlan;
use parking_lot::Mutex;

use super::functions::PackedFunctions;
use super::running::is_one_scan;
use crate::Result;
use crate::hosting::{Job, Setup, Spread, Workers};
use crate::scan::LakeTable;

#[derive(Debug, Clone)]
pub(crate) struct Spreading {
    pub(super) workers: Arc<dyn Workers>,
    pub(super) notes: Arc<Mutex<BTreeSet<String>>>,
}

fn reads(plan: &LogicalPlan, is_meant: impl Fn(&LakeTable) -> bool) -> bool {
    let is_scan = |node: &LogicalPlan| {
        Ok(
            matches!(node, LogicalPlan::TableScan(scan) if LakeTable::of(scan).is_some_and(&is_meant)),
        )
    };
    plan.exists(is_scan).unwrap_or(false)
}

impl Spreading {
    /// Readies a plan and its settings for the trip, if it is to make one.
    pub(super) fn prepare(
        &self,
        plan: &mut LogicalPlan,
        is_ordered: bool,
        state: &mut SessionState,
    ) -> Option<Setup> {
        reads(plan, |table| !table.scope.is_temporary()).then_some(())?;
        let mut functions = PackedFunctions::default();
        let packed = match () {
            () if reads(plan, |table| table.scope.is_temporary()) => {
                Err("it reads a temporary table".into())
            }
            () if is_ordered && !is_one_scan(plan) => {
                Err("its result depends on the stored order of rows".into())
            }
            () => functions.pack(plan.clone()),
        };
        *plan = packed.map_err(|why| self.note(&why)).ok()?;
        let options = state.config_mut().options_mut();
        // They are filled in as a join runs, and so never on another machine.
        options.optimizer.enable_dynamic_filter_pushdown = false;
        options.optimizer.enable_join_dynamic_filter_pushdown = false;
        options.optimizer.enable_topk_dynamic_filter_pushdown = false;
        options.optimizer.enable_aggregate_dynamic_filter_pushdown = false;
        if !is_ordered {
            // A step that is planned for one partition has to see all rows, and so cannot be spread.
            options.optimizer.repartition_file_min_size = 0;
            options.execution.target_partitions = options.execution.target_partitions.max(2);
        }
        Some(Setup { functions })
    }

    pub(super) async fn spread(&self, job: Job) -> Result<Arc<dyn ExecutionPlan>> {
        let here = Arc::clone(&job.plan);
        Ok(match self.workers.spread(job).await? {
            Spread::Plan(plan) => plan,
            Spread::Stays(why) => {
                self.note(&why);
                here
            }
        })
    }

    fn note(&self, why: &str) {
        self.notes.lock().insert(format!("the query does not run on the workers, since {why}"));
    }
}
