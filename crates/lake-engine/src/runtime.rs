//! Where work runs: blocking calls on their own threads, queries on DataFusion.

use std::sync::{Arc, LazyLock};

use datafusion::config::ConfigNonZeroUsize;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::optimizer::Optimizer;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;
use datafusion::prelude::SessionConfig;

use crate::memory::NoSecondTry;
use crate::sql::Joins;
use crate::{Error, Result};

/// Runs catalog, file or planning work without stalling the async workers.
pub(crate) async fn blocking<T, E>(
    work: impl FnOnce() -> Result<T, E> + Send + 'static,
) -> Result<T>
where
    T: Send + 'static,
    E: Into<Error> + Send + 'static,
{
    started(work).await
}

/// The same, but it starts at once, and so must be called within the runtime.
pub(crate) fn started<T, E>(
    work: impl FnOnce() -> Result<T, E> + Send + 'static,
) -> impl Future<Output = Result<T>>
where
    T: Send + 'static,
    E: Into<Error> + Send + 'static,
{
    let task = tokio::task::spawn_blocking(work);
    async move { task.await.map_err(Error::lost_task)?.map_err(Into::into) }
}

/// How many threads can work at once.
pub(crate) fn threads() -> usize {
    static THREADS: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    *THREADS
}

static WITH_FUNCTIONS: LazyLock<SessionState> = LazyLock::new(|| {
    SessionStateBuilder::new_from_existing(DATAFUSION.clone()).with_default_features().build()
});
// Each statement copies one of these. Its plan brings its own functions, so they have none to copy.
static DATAFUSION: LazyLock<SessionState> = LazyLock::new(|| build(Joins::Hashed));
static WITH_SORTED_JOINS: LazyLock<SessionState> = LazyLock::new(|| build(Joins::Sorted));
static FOR_ONE_SCAN: LazyLock<SessionState> = LazyLock::new(|| {
    let mut config = DATAFUSION.config().clone();
    config.options_mut().optimizer.max_passes = 1;
    let mut rules = DATAFUSION.physical_optimizers().to_vec();
    rules.retain(|rule| rule.name() == "EnsureCooperative");
    let state = SessionStateBuilder::new_from_existing(DATAFUSION.clone());
    state.with_config(config).with_physical_optimizer_rules(rules).build()
});

fn build(joins: Joins) -> SessionState {
    let mut config = SessionConfig::new();
    let options = config.options_mut();
    options.execution.time_zone = Some("UTC".into());
    // It compares field metadata, which DataFusion's own planners do not carry alike.
    options.execution.skip_physical_aggregate_schema_check = true;
    // It allocates for the whole limit at once, however few groups there are.
    options.optimizer.enable_topk_aggregation = false;
    // A file for each batch that a repartition spills. With two files open at once, its reader can wait
    // for ever at the end of the first.
    options.execution.max_spill_file_size_bytes =
        ConfigNonZeroUsize::try_new(1).unwrap_or(options.execution.max_spill_file_size_bytes);
    // Joining small batches before a sort can need more memory, at a moment when nothing can spill.
    options.execution.sort_in_place_threshold_bytes = 0;
    let mut physical_rules = PhysicalOptimizer::new().rules;
    if joins == Joins::Sorted {
        // DataFusion sorts for no join on one thread, and each more needs memory of its own.
        (options.execution.target_partitions, options.optimizer.prefer_hash_join) = (2, false);
        // It leaves the filter of a sorted join reading the columns by their old places.
        physical_rules.retain(|rule| rule.name() != "ProjectionPushdown");
    }
    let after_join_order = physical_rules
        .iter()
        .position(|rule| rule.name() == "join_selection")
        .map_or(0, |index| index + 1);
    physical_rules.insert(after_join_order, Arc::new(crate::sql::ForgetPaddedConstants));
    let near_the_end = physical_rules.iter().position(|rule| rule.name() == "EnsureCooperative");
    physical_rules.insert(near_the_end.unwrap_or(physical_rules.len()), Arc::new(NoSecondTry));
    let mut rules = Optimizer::new().rules;
    rules.insert(0, Arc::new(crate::sql::KEEP_LISTS_APART));
    rules.push(Arc::new(crate::sql::LIST_BOTH_ZEROS));
    SessionStateBuilder::new()
        .with_config(config)
        .with_optimizer_rules(rules)
        .with_physical_optimizer_rules(physical_rules)
        .build()
}

/// DataFusion, for its functions.
pub(crate) fn functions() -> &'static SessionState {
    &WITH_FUNCTIONS
}

/// DataFusion, for its settings.
pub(crate) fn shared_datafusion() -> &'static SessionState {
    &DATAFUSION
}

/// DataFusion, set up for one statement that starts now.
pub(crate) fn datafusion(joins: Joins) -> SessionState {
    starting_now(if joins == Joins::Sorted { &WITH_SORTED_JOINS } else { &DATAFUSION })
}

/// The same without the rules that have nothing to do in a plan of one scan, and yet take most of its time.
pub(crate) fn datafusion_for_one_scan() -> SessionState {
    starting_now(&FOR_ONE_SCAN)
}

fn starting_now(model: &SessionState) -> SessionState {
    let mut state = model.clone();
    state.mark_start_execution();
    state
}
