//! From a logical plan to its batches, within the memory limit.

use std::sync::Arc;
use std::time::Duration;

use datafusion::arrow::array::RecordBatch;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::{ExecutionPlan, execute_stream_partitioned};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};

use super::planner::with_large_stack;
use super::safeguards::with_guarded_filters;
use super::spreading::Spreading;
use super::{join_order, ordering};
use crate::hosting::Job;
use crate::memory::Memory;
use crate::scan::{InSequence, LakeTable};
use crate::{Error, ErrorKind, Result, runtime};

type Batches = BoxStream<'static, Result<RecordBatch>>;

/// How rows with equal keys are found.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Joins {
    /// Faster, but one side has to fit in memory.
    Hashed,
    /// Both sides are sorted, which can spill.
    Sorted,
}

/// If a hashed join turns out not to fit, before any row has come, the plan is run again with sorted ones.
pub(super) async fn run(
    plan: Arc<LogicalPlan>,
    joins: Joins,
    memory: Memory,
    spreading: Option<Spreading>,
) -> Result<Batches> {
    let (joins, context) =
        (if memory.sorts_joins { Joins::Sorted } else { joins }, memory.context()?);
    let plans = physical_plans(Arc::clone(&plan), joins, &context, spreading.clone()).await?;
    let can_fall_back = joins == Joins::Hashed && plans.iter().any(has_hash_join);
    let mut rows = batches(plans, context);
    if !can_fall_back {
        return Ok(rows);
    }
    let start = async move {
        let before = memory.reserved();
        match rows.next().await {
            Some(Err(error)) if error.kind() == ErrorKind::OutOfMemory => drop(rows),
            first => return Ok(stream::iter(first).chain(rows).boxed()),
        }
        let context = memory.context()?;
        // The tasks of the first attempt take a moment to let go.
        let is_held = move |_: &usize| memory.reserved() > before;
        runtime::blocking(move || {
            (0..200)
                .take_while(is_held)
                .for_each(|_| std::thread::sleep(Duration::from_millis(10)));
            Ok::<_, Error>(())
        })
        .await?;
        Ok::<_, Error>(batches(
            physical_plans(plan, Joins::Sorted, &context, spreading).await?,
            context,
        ))
    };
    Ok(stream::once(start).try_flatten().boxed())
}

fn has_hash_join(plan: &Arc<dyn ExecutionPlan>) -> bool {
    let mut waiting = vec![plan];
    while let Some(next) = waiting.pop() {
        if next.downcast_ref::<HashJoinExec>().is_some() {
            return true;
        }
        waiting.extend(next.children());
    }
    false
}

/// Whether it only filters the rows of one table, and computes values from each.
pub(super) fn is_one_scan(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Projection(step) => is_one_scan(&step.input),
        LogicalPlan::Filter(step) => is_one_scan(&step.input),
        LogicalPlan::TableScan(scan) => LakeTable::of(scan).is_some(),
        _ => false,
    }
}

/// The plans whose rows, one after another, are the result.
pub(super) async fn physical_plans(
    plan: Arc<LogicalPlan>,
    joins: Joins,
    context: &TaskContext,
    spreading: Option<Spreading>,
) -> Result<Vec<Arc<dyn ExecutionPlan>>> {
    let batch_size = context.session_config().options().execution.batch_size;
    let optimize = move || -> Result<Vec<_>> {
        let (handle, mut plans) = (tokio::runtime::Handle::current(), Vec::new());
        for (plan, is_ordered) in ordering::parts(Arc::unwrap_or_clone(plan))? {
            let mut state = match is_ordered && is_one_scan(&plan) {
                true => runtime::datafusion_for_one_scan(),
                false => runtime::datafusion(joins),
            };
            let execution = &mut state.config_mut().options_mut().execution;
            execution.batch_size = batch_size;
            if is_ordered {
                execution.target_partitions = 1;
                state.config_mut().set_extension(Arc::new(InSequence));
            }
            let mut plan = state.optimize(&plan)?;
            if joins == Joins::Hashed {
                plan = join_order::choose(plan, &mut state);
            }
            let mut plan = with_guarded_filters(plan)?;
            let trip = (spreading.as_ref())
                .and_then(|own| Some((own, own.prepare(&mut plan, is_ordered, &mut state)?)));
            let plan =
                handle.block_on(state.query_planner().create_physical_plan(&plan, &state))?;
            let plan = ordering::in_sequence(plan, is_ordered);
            plans.push(match trip {
                Some((spreading, setup)) => {
                    let job = Job { plan, state, setup, is_in_order: is_ordered };
                    handle.block_on(spreading.spread(job))?
                }
                None => plan,
            });
        }
        Ok(plans)
    };
    runtime::blocking(move || with_large_stack(optimize)).await
}

pub(super) fn batches(plans: Vec<Arc<dyn ExecutionPlan>>, context: Arc<TaskContext>) -> Batches {
    let start = move |plan| {
        let partitions = execute_stream_partitioned(plan, Arc::clone(&context));
        partitions.map(|partitions| stream::iter(partitions).flatten())
    };
    stream::iter(plans).map(start).try_flatten().err_into().boxed()
}
