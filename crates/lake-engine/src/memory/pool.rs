//! Shares memory out among the steps of all running plans.
//!
//! DataFusion's own pools let one sort's merge take all that is free, and then fail the next sort,
//! which has nothing to spill. This one refuses a step that can spill only when that will help.

use std::collections::{HashMap, HashSet};

use datafusion::common::{Result, resources_datafusion_err};
use datafusion::execution::memory_pool::{
    MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation,
};
use parking_lot::Mutex;

use super::no_second_try::as_ours;

/// A thread's own groups are handed on at this size, beyond which each lookup would miss the caches.
const PARTIAL_GROUPS: usize = 16 << 20;

#[derive(Debug)]
pub(super) struct Pool {
    size: usize,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    total: usize,
    /// The part of it that belongs to steps of the kind [`Kind::Holds`].
    held: usize,
    /// What each step has, and the most that it has been given at once.
    by_step: HashMap<usize, (usize, usize)>,
    /// The steps that have just been told to hand on their groups, and would fail if told again.
    handing_on: HashSet<usize>,
}

#[derive(PartialEq)]
enum Kind {
    Spills,
    /// Needs a few batches for each input, and the number of inputs has a limit of its own.
    Merges,
    /// Fails if it is refused, as a hashed join does.
    Holds,
}

fn kind(step: &MemoryConsumer) -> Kind {
    match step.name() {
        _ if step.can_spill() => Kind::Spills,
        name if name.contains("Merge") && !name.contains("Join") => Kind::Merges,
        _ => Kind::Holds,
    }
}

impl Pool {
    pub(super) fn new(size: usize) -> Self {
        Self { size, state: Mutex::default() }
    }

    fn allows(&self, state: &State, reservation: &MemoryReservation, more: usize) -> bool {
        let (step, own) = (reservation.consumer(), reservation.size());
        match kind(step) {
            Kind::Merges => true,
            Kind::Holds => state.held.saturating_add(more) <= self.size / 4 * 3,
            Kind::Spills => {
                // Half of what the others leave, so that there is always room for one more.
                let share = (self.size.saturating_sub(state.total.saturating_sub(own)) / 2)
                    .max(self.size / 32);
                let (whole, batch) = state.by_step.get(&step.id()).copied().unwrap_or_default();
                // A step that has split its reservation is already sorting what it has, and a sort with
                // one batch may be. Neither can spill.
                let is_one_batch =
                    own == 0 || (own <= batch.max(more) && step.name().contains("Sorter"));
                own.saturating_add(more) <= share || whole != own || is_one_batch
            }
        }
    }
}

impl State {
    fn has_to_hand_on(&mut self, reservation: &MemoryReservation) -> bool {
        let step = reservation.consumer();
        step.name().starts_with("PartialHashAggregate")
            && !self.handing_on.remove(&step.id())
            && reservation.size() > PARTIAL_GROUPS
            && self.handing_on.insert(step.id())
    }

    fn change(&mut self, step: &MemoryConsumer, change: impl Fn(usize) -> usize) {
        self.total = change(self.total);
        if kind(step) == Kind::Holds {
            self.held = change(self.held);
        }
        let (own, batch) = self.by_step.entry(step.id()).or_default();
        (*own, *batch) = (change(*own), change(0).max(*batch));
    }
}

impl MemoryPool for Pool {
    fn name(&self) -> &str {
        "lake"
    }

    fn unregister(&self, step: &MemoryConsumer) {
        let mut state = self.state.lock();
        state.by_step.remove(&step.id());
        state.handing_on.remove(&step.id());
    }

    fn grow(&self, reservation: &MemoryReservation, more: usize) {
        self.state.lock().change(reservation.consumer(), |bytes| bytes.saturating_add(more));
    }

    fn shrink(&self, reservation: &MemoryReservation, less: usize) {
        self.state.lock().change(reservation.consumer(), |bytes| bytes.saturating_sub(less));
    }

    fn try_grow(&self, reservation: &MemoryReservation, more: usize) -> Result<()> {
        let mut state = self.state.lock();
        if state.has_to_hand_on(reservation) || !self.allows(&state, reservation, more) {
            let step = reservation.consumer();
            let error = resources_datafusion_err!("{}", step.name());
            return Err(if step.name().contains("NestedLoop") { as_ours(error) } else { error });
        }
        state.change(reservation.consumer(), |bytes| bytes.saturating_add(more));
        Ok(())
    }

    fn reserved(&self) -> usize {
        self.state.lock().total
    }

    fn memory_limit(&self) -> MemoryLimit {
        MemoryLimit::Finite(self.size)
    }
}

impl std::fmt::Display for Pool {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "a pool of {} bytes", self.size)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[test]
    fn a_sort_is_refused_only_when_it_has_batches_to_spill() {
        let pool: Arc<dyn MemoryPool> = Arc::new(Pool::new(3200));
        let merge = MemoryConsumer::new("ExternalSorterMerge[0]").register(&pool);
        merge.try_grow(3200).unwrap();
        let sort = MemoryConsumer::new("ExternalSorter[1]").with_can_spill(true).register(&pool);
        sort.try_grow(96).unwrap();
        // Sorting that one batch makes it larger.
        sort.try_grow(73).unwrap();
        assert!(sort.try_grow(96).is_err());
    }

    #[test]
    fn a_thread_hands_on_many_groups_and_is_not_refused_twice() {
        let pool: Arc<dyn MemoryPool> = Arc::new(Pool::new(PARTIAL_GROUPS * 100));
        let [partial, last] = ["PartialHashAggregateStream[0]", "FinalHashAggregateStream[0]"]
            .map(|name| MemoryConsumer::new(name).with_can_spill(true).register(&pool));
        for step in [&partial, &last] {
            step.try_grow(PARTIAL_GROUPS + 1).unwrap();
        }
        assert!(last.try_grow(1).is_ok());
        assert!(partial.try_grow(1).is_err());
        assert!(partial.try_grow(1).is_ok());
    }
}
