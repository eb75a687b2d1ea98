//! The limit on memory, under which sorts, groupings and joins spill to temporary files.

mod no_second_try;
mod pool;

use std::sync::{Arc, LazyLock};

use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::MemoryPool;
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use sysinfo::{MemoryRefreshKind, RefreshKind, System};

pub(crate) use self::no_second_try::NoSecondTry;
pub use self::no_second_try::OnceExec;
use self::pool::Pool;
use crate::{Result, runtime};

/// Below this, the buffers of one reader and one writer alone would not fit.
const LEAST: usize = 64 << 20;
/// From here on, some memory is spent on speed.
const ROOMY: usize = 2 << 30;

/// Shared by all that runs under one limit.
#[derive(Debug, Clone)]
pub(crate) struct Memory {
    limit: usize,
    pool: Arc<dyn MemoryPool>,
    /// Whether joins are sorted from the start, and not only when they have to be.
    pub(crate) sorts_joins: bool,
}

static DEFAULT: LazyLock<Memory> = LazyLock::new(|| {
    let system = System::new_with_specifics(
        RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram()),
    );
    let totals = system.iter().flat_map(|system| {
        [Some(system.total_memory()), system.cgroup_limits().map(|limits| limits.total_memory)]
    });
    let total = totals.flatten().filter(|total| *total > 0).min();
    Memory::new(total.map_or(u64::MAX, |total| total / 5 * 4))
});

impl Default for Memory {
    fn default() -> Self {
        DEFAULT.clone()
    }
}

impl Memory {
    pub(crate) fn new(limit: u64) -> Self {
        let limit = usize::try_from(limit).unwrap_or(usize::MAX).max(LEAST);
        // The rest is for what DataFusion does not count: row groups on their way in and out, and batches in flight.
        Self { limit, pool: Arc::new(Pool::new(limit / 2)), sorts_joins: false }
    }

    /// How much one buffer outside the pool may hold.
    pub(crate) fn buffer_size(&self) -> usize {
        self.limit / 16
    }

    /// Fewer under a low limit, since each step of a plan holds some batches that nobody counts.
    pub(crate) fn batch_rows(&self) -> usize {
        (self.limit >> 17).clamp(256, 8192)
    }

    pub(crate) fn reserved(&self) -> usize {
        self.pool.reserved()
    }

    /// Its folder of spilled rows goes with it.
    pub(crate) fn runtime(&self) -> Result<Arc<RuntimeEnv>> {
        let builder = RuntimeEnvBuilder::new().with_memory_pool(Arc::clone(&self.pool));
        let builder = builder.with_max_spill_merge_fan_in((self.limit >> 27).clamp(4, 128));
        Ok(builder.with_max_temp_directory_size(u64::MAX).build_arc()?)
    }

    pub(crate) fn context(&self) -> Result<Arc<TaskContext>> {
        let state = runtime::shared_datafusion();
        let mut config = state.config().clone().with_batch_size(self.batch_rows());
        if self.limit >= ROOMY {
            // A join finds whole numbers faster in an array than by their hashes, even in one that is mostly gaps.
            let execution = &mut config.options_mut().execution;
            execution.perfect_hash_join_small_build_threshold = 1 << 18;
            execution.perfect_hash_join_min_key_density = 0.02;
        }
        Ok(Arc::new(
            TaskContext::from(state).with_session_config(config).with_runtime(self.runtime()?),
        ))
    }
}
