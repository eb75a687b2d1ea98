//! The steps that we put on top of a plan: on the coordinator, and on a worker.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use lake_engine::datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use lake_engine::datafusion::common::{Result, internal_datafusion_err};
use lake_engine::datafusion::execution::{SendableRecordBatchStream, TaskContext};
use lake_engine::datafusion::physical_expr::PhysicalExpr;
use lake_engine::datafusion::physical_plan::stream::{
    RecordBatchReceiverStreamBuilder, RecordBatchStreamAdapter,
};
use lake_engine::datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning,
    PlanProperties,
};
use lake_engine::datafusion::prelude::SessionConfig;

use super::channels::{Tally, Work, as_text};
use crate::Log;

type Plan = Arc<dyn ExecutionPlan>;

/// How many batches of a later share are computed while an earlier one is read.
const BATCHES_AHEAD: usize = 2;

#[derive(Clone)]
enum Job {
    Coordinate(Box<SessionConfig>, Tally),
    InTurn,
    Guard(Log),
}

struct Step {
    job: Job,
    input: Plan,
    properties: Arc<PlanProperties>,
}

/// Runs the stages with the settings that know the workers, and shows what each has done.
pub(super) fn coordinated(staged: Plan, config: SessionConfig, tally: Tally) -> Plan {
    Step::over(staged, Job::Coordinate(Box::new(config), tally))
}

/// The partitions one after another, though all are computed at once.
pub(super) fn in_turn(input: Plan) -> Plan {
    Step::over(input, Job::InTurn)
}

/// Keeps a task's errors whole. The library would end its stream after a panic as if nothing were missing.
pub(super) fn guarded(task: Plan, log: Log) -> Plan {
    Step::over(task, Job::Guard(log))
}

impl Step {
    fn over(input: Plan, job: Job) -> Plan {
        let mut properties = PlanProperties::clone(input.properties());
        if matches!(job, Job::InTurn) {
            properties = properties.with_partitioning(Partitioning::UnknownPartitioning(1));
        }
        Arc::new(Self { job, input, properties: Arc::new(properties) })
    }
}

impl Drop for Step {
    fn drop(&mut self) {
        let (Job::Guard(log), mut work) = (&self.job, Work::default()) else { return };
        drop(self.input.apply(|step| {
            step.metrics().iter().for_each(|own| work.add(own));
            Ok(TreeNodeRecursion::Continue)
        }));
        if work.files_read > 0 {
            log(&format!(
                "A task has ended: files_read={}, rows_read={}",
                work.files_read, work.rows_read
            ));
        }
    }
}

impl fmt::Debug for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl DisplayAs for Step {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        if let Job::Coordinate(_, tally) = &self.job {
            let tally = tally.lock();
            let has_run = tally.values().any(|own| own.tasks > 0);
            for (url, Work { tasks, files_read, rows_read }) in tally.iter().filter(|_| has_run) {
                writeln!(
                    f,
                    "Worker {url}: tasks={tasks}, files_read={files_read}, rows_read={rows_read}"
                )?;
            }
        }
        f.write_str(self.name())
    }
}

impl ExecutionPlan for Step {
    fn name(&self) -> &str {
        match self.job {
            Job::Coordinate(..) => "ClusterExec",
            Job::InTurn => "InTurnExec",
            Job::Guard(_) => "GuardExec",
        }
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        let input =
            children.pop().ok_or_else(|| internal_datafusion_err!("a step has lost its input"))?;
        Ok(Self::over(input, self.job.clone()))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let rows = match &self.job {
            Job::Coordinate(config, _) => {
                let mut config = SessionConfig::clone(config);
                config.options_mut().execution =
                    context.session_config().options().execution.clone();
                let own = TaskContext::default().with_session_config(config);
                return self
                    .input
                    .execute(partition, Arc::new(own.with_runtime(context.runtime_env())));
            }
            Job::InTurn => {
                let start = |partition| {
                    let mut rows = self.input.execute(partition, Arc::clone(&context))?;
                    let mut ahead =
                        RecordBatchReceiverStreamBuilder::new(self.schema(), BATCHES_AHEAD);
                    let sender = ahead.tx();
                    ahead.spawn(async move {
                        while let Some(batch) = rows.try_next().await?
                            && sender.send(Ok(batch)).await.is_ok()
                        {}
                        Ok(())
                    });
                    Ok(ahead.build())
                };
                let all = (0..self.input.output_partitioning().partition_count()).map(start);
                stream::iter(all.collect::<Result<Vec<_>>>()?).flatten().boxed()
            }
            Job::Guard(_) => {
                let rows =
                    AssertUnwindSafe(self.input.execute(partition, context).map_err(as_text)?);
                let panicked =
                    |_| Err(internal_datafusion_err!("internal error: a task did not finish"));
                rows.catch_unwind()
                    .map(move |own| own.unwrap_or_else(panicked))
                    .map_err(as_text)
                    .boxed()
            }
        };
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), rows)))
    }
}
