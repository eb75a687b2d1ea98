//! From a plan for one machine to one in stages.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion_distributed::{
    DesiredTaskCountEvent, DesiredTaskCountEventResponse, DistributedExec, DistributedExt,
    DistributedLeafExec, ScaleUpLeafNodeEvent, ScaleUpLeafNodeEventResponse,
    SessionStateBuilderExt,
};
use lake_engine::OpenOptions;
use lake_engine::datafusion::catalog::Session;
use lake_engine::datafusion::common::{Result, internal_err};
use lake_engine::datafusion::execution::SessionStateBuilder;
use lake_engine::datafusion::execution::context::QueryPlanner;
use lake_engine::datafusion::logical_expr::LogicalPlan;
use lake_engine::datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use lake_engine::datafusion::physical_plan::joins::{
    CrossJoinExec, HashJoinExec, NestedLoopJoinExec, PartitionMode,
};
use lake_engine::datafusion::physical_plan::projection::ProjectionExec;
use lake_engine::datafusion::physical_plan::{
    ExecutionPlan, ExecutionPlanProperties, replace_children_if_necessary,
};
use lake_engine::hosting::{Job, Shares, Spread};

use super::channels::{Tally, Work};
use super::codec::{self, Codec};
use super::round_trip::obstacle;
use super::{Coordinator, steps};

/// How much a reader holds of what one worker has sent ahead.
const BYTES_AHEAD: usize = 16 << 20;

type Plan = Arc<dyn ExecutionPlan>;

/// Stands in for DataFusion's planner, which the engine has already run.
#[derive(Debug)]
struct Planned(Plan);

#[async_trait]
impl QueryPlanner for Planned {
    async fn create_physical_plan(&self, _: &LogicalPlan, _: &dyn Session) -> Result<Plan> {
        Ok(Arc::clone(&self.0))
    }
}

pub(super) async fn spread(coordinator: &Coordinator, job: Job) -> lake_engine::Result<Spread> {
    let (Job { plan, state, setup, is_in_order }, cluster) = (job, &coordinator.0);
    if let Some(why) = obstacle(&plan, &setup) {
        return Ok(Spread::Stays(why.into()));
    }
    let tally = Tally::default();
    tally.lock().extend(cluster.urls.iter().map(|url| (url.clone(), Work::default())));
    // Below this step each worker gets a share, and the shares are in order.
    let gathered = match is_in_order {
        true => Arc::new(CoalescePartitionsExec::new(Arc::clone(&plan))),
        false => Arc::clone(&plan),
    };
    let state = SessionStateBuilder::new_from_existing(state)
        .with_query_planner(Arc::new(Planned(gathered)))
        .with_distributed_planner()
        .with_distributed_worker_resolver(coordinator.clone())
        .with_distributed_channel_resolver(cluster.channels.with_tally(&tally))
        .with_distributed_user_codec(Codec(OpenOptions::new()))
        .with_distributed_desired_task_count_handler(task_count)
        .with_distributed_scale_up_leaf_node_handler(shares)
        .with_distributed_max_tasks_per_stage(cluster.urls.len().max(2))?
        .with_distributed_worker_connection_buffer_budget_bytes(BYTES_AHEAD)?
        .with_distributed_passthrough_headers(codec::headers(&setup)?)?
        .build();
    let mut staged =
        state.query_planner().create_physical_plan(&LogicalPlan::default(), &state).await?;
    if !staged.is::<DistributedExec>() {
        return Ok(Spread::Stays(
            "it has no files to share out, or needs all their rows in one place".into(),
        ));
    }
    if is_in_order {
        staged = in_order(staged)?;
    }
    // Or the workers that are there would wait for one that is not.
    cluster.check().await?;
    Ok(Spread::Plan(steps::coordinated(staged, state.config().clone(), tally)))
}

/// Only a step that is planned for several partitions can be run on several machines.
///
/// The library would also spread a sort or an aggregate that counts on its one partition to have all rows.
fn task_count(event: DesiredTaskCountEvent) -> Option<Result<DesiredTaskCountEventResponse>> {
    let step = event.plan;
    let is_single = |plan: &Plan| plan.output_partitioning().partition_count() == 1;
    let collects_left = step.is::<CrossJoinExec>()
        || step.is::<NestedLoopJoinExec>()
        || step
            .downcast_ref::<HashJoinExec>()
            .is_some_and(|own| own.mode == PartitionMode::CollectLeft);
    let is_row_by_row = collects_left
        || step.is::<ProjectionExec>()
        || matches!(
            step.name(),
            "FilterExec"
                | "CooperativeExec"
                | "RepartitionExec"
                | "BroadcastExec"
                | "DataSourceExec"
                | "ChildrenIsolatorUnionExec"
        );
    // The library itself puts the network below such a step.
    let gathers = step.is::<CoalescePartitionsExec>();
    let needs_all = match step.fetch() {
        // Each machine would also choose other rows for the `LIMIT` in a side that all of them join with.
        Some(_) if is_single(step) => true,
        _ if gathers => false,
        _ => !is_row_by_row && step.children().into_iter().any(is_single),
    };
    if needs_all {
        return Some(Ok(DesiredTaskCountEventResponse::maximum(1)));
    }
    Shares::of(step).map(|own| Ok(DesiredTaskCountEventResponse::desired(own.most())))
}

fn shares(event: ScaleUpLeafNodeEvent) -> Option<Result<ScaleUpLeafNodeEventResponse>> {
    let shares = Shares::of(event.plan)?.divide(event.task_count);
    let leaf = DistributedLeafExec::try_new(Arc::clone(event.plan), shares);
    Some(leaf.map(|leaf| ScaleUpLeafNodeEventResponse::new(Arc::new(leaf))))
}

fn in_order(staged: Plan) -> Result<Plan> {
    let gathering =
        staged.children().first().and_then(|own| own.downcast_ref::<CoalescePartitionsExec>());
    let Some(gathering) = gathering else { return internal_err!("a plan has lost its first step") };
    let in_turn = steps::in_turn(Arc::clone(gathering.input()));
    replace_children_if_necessary(staged, vec![in_turn])
}
