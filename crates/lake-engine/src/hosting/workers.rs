//! The seam at which a physical plan is handed to other machines.

use std::fmt::Debug;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::physical_plan::ExecutionPlan;
use serde::{Deserialize, Serialize};

use crate::sql::PackedFunctions;
use crate::{OpenOptions, Result, Session};

/// What a worker must have before it can read a plan.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Setup {
    pub(crate) functions: PackedFunctions,
}

pub struct Job {
    /// It is right on one machine.
    pub plan: Arc<dyn ExecutionPlan>,
    pub state: SessionState,
    pub setup: Setup,
    /// Whether it is one scan, filtered and projected, whose rows must keep their order.
    pub is_in_order: bool,
}

pub enum Spread {
    Plan(Arc<dyn ExecutionPlan>),
    /// The job cannot travel, for a reason that follows "since".
    Stays(String),
}

#[async_trait]
pub trait Workers: Debug + Send + Sync {
    async fn spread(&self, job: Job) -> Result<Spread>;
}

pub fn with_workers(mut session: Session, workers: Arc<dyn Workers>) -> Session {
    session.settings.workers = Some(workers);
    session
}

/// Gives a worker's DataFusion our settings, our pool of memory and the functions of one query.
pub fn worker_state(
    mut builder: SessionStateBuilder,
    setup: &Setup,
    options: &OpenOptions,
) -> Result<SessionStateBuilder> {
    let context = options.memory.context()?;
    builder.config().get_or_insert_default().options_mut().execution =
        context.session_config().options().execution.clone();
    let (scalars, aggregates) = setup.functions.unpack()?;
    builder.scalar_functions().get_or_insert_default().extend(scalars);
    builder.aggregate_functions().get_or_insert_default().extend(aggregates);
    Ok(builder.with_runtime_env(context.runtime_env()))
}
