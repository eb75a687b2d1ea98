//! Which tables are stale, and in which order to rebuild them.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};

use lake_catalog::Table;
use uuid::Uuid;

use super::recipe::{Inputs, Recipe};
use super::replays::Replay;
use super::{RebuildOptions, StaleTable};
use crate::lineage::{Ledger, Recorded};
use crate::scope::Scope;
use crate::{Error, Result, TableName};

pub(super) struct Job {
    pub(super) stale: StaleTable,
    /// Whether only changes in place stand in its way, if anything does.
    pub(super) has_recipe: bool,
    /// Whether one of those could be replayed, if that were asked for.
    pub(super) has_doubt: bool,
    pub(super) replays: Vec<Replay>,
}

struct Derived<'a> {
    table: &'a Table,
    recipe: Recipe<'a>,
    inputs: Inputs,
}

/// Blocks.
pub(crate) fn stale_tables(scope: &Scope, options: &RebuildOptions) -> Result<Vec<StaleTable>> {
    Ok(jobs(scope, options)?.into_iter().map(|job| job.stale).collect())
}

/// Blocks.
pub(super) fn jobs(scope: &Scope, options: &RebuildOptions) -> Result<Vec<Job>> {
    let ledger = &Ledger::load(scope)?;
    let ids = |names: &[TableName]| -> Result<HashSet<Uuid>> {
        names.iter().map(|name| Ok(scope.table(name)?.uuid)).collect()
    };
    let (skipped, mut wanted) = (ids(&options.skip)?, ids(&options.tables)?);
    for name in &options.tables {
        if Recipe::of(ledger, scope.table(name)?).is_none() {
            return Err(Error::invalid(format!("{name} has no recipe to be rebuilt from"))
                .with_hint(
                    "a table has one if CREATE TABLE … AS made it from other tables of the lake",
                ));
        }
    }
    let mut derived = Vec::new();
    for table in scope.objects().tables.iter().filter(|table| !skipped.contains(&table.uuid)) {
        derived.extend(Recipe::of(ledger, table).map(|recipe| Derived {
            table,
            inputs: recipe.inputs(),
            recipe,
        }));
    }
    if !wanted.is_empty() {
        grow(&mut wanted, |wanted| {
            derived
                .iter()
                .filter(|own| wanted.contains(&own.table.uuid))
                .flat_map(|own| own.inputs.tables.clone())
                .collect()
        });
        derived.retain(|own| wanted.contains(&own.table.uuid));
    }
    let mut stale = HashSet::new();
    grow(&mut stale, |stale| {
        let is_stale = |own: &&Derived| {
            !own.inputs.changes.is_empty()
                || own.inputs.tables.iter().any(|table| stale.contains(table))
        };
        derived.iter().filter(is_stale).map(|own| own.table.uuid).collect()
    });
    derived.retain(|own| stale.contains(&own.table.uuid));
    derived.sort_by_cached_key(|own| scope.name_of(own.table).to_string());
    let names: HashMap<_, _> =
        derived.iter().map(|own| (own.table.uuid, scope.name_of(own.table))).collect();

    let mut jobs = Vec::new();
    while !derived.is_empty() {
        let is_ready = |own: &Derived| !own.inputs.tables.iter().any(|table| stale.contains(table));
        let ready = derived.iter().position(is_ready);
        let index =
            ready.or_else(|| derived.iter().position(|own| reads_itself(own.table.uuid, &derived)));
        let own = derived.remove(index.unwrap_or(0));
        stale.remove(&own.table.uuid);
        jobs.push(job(scope.name_of(own.table), own, &names, ready.is_none(), options));
    }
    Ok(jobs)
}

/// Adds what `more` finds, until that is nothing new.
fn grow(set: &mut HashSet<Uuid>, more: impl Fn(&HashSet<Uuid>) -> Vec<Uuid>) {
    loop {
        let before = set.len();
        set.extend(more(set));
        if set.len() == before {
            return;
        }
    }
}

fn reads_itself(table: Uuid, all: &[Derived]) -> bool {
    let mut read = HashSet::new();
    grow(&mut read, |read| {
        let readers =
            all.iter().filter(|own| own.table.uuid == table || read.contains(&own.table.uuid));
        readers.flat_map(|own| own.inputs.tables.clone()).collect()
    });
    read.contains(&table)
}

/// `stale` has the names of all the stale tables.
fn job(
    table: TableName,
    Derived { recipe, inputs, .. }: Derived,
    stale: &HashMap<Uuid, TableName>,
    is_circular: bool,
    options: &RebuildOptions,
) -> Job {
    let Inputs { tables, changes: mut reasons, missing } = inputs;
    for name in tables.iter().filter_map(|table| stale.get(table)) {
        reasons.extend(Some(format!("{name} is stale")).filter(|reason| !reasons.contains(reason)));
    }
    let circle = is_circular.then(|| "it is made from a table that is made from it".to_owned());
    let mut obstacles: Vec<_> =
        recipe.obstacle().into_iter().chain(missing).chain(circle).collect();
    let has_recipe = obstacles.is_empty();
    let has_doubt = Cell::new(false);
    let doubt = |step: &Recorded| {
        let doubt = recipe.changed_input(step, |table| stale.contains_key(&table));
        doubt.filter(|_| !options.replay_changes).inspect(|_| has_doubt.set(true))
    };
    let (replays, lost) = if has_recipe { recipe.replays(doubt) } else { Default::default() };
    let mut discarded = Vec::new();
    for (what, why) in lost {
        match options.discard_changes {
            true => discarded.push(what),
            false => obstacles.push(format!("{what} would be lost, since it {why}")),
        }
    }
    let replayed = replays.len().saturating_sub(1);
    Job {
        stale: StaleTable { table, reasons, replayed, discarded, obstacles },
        has_recipe,
        has_doubt: has_doubt.get(),
        replays,
    }
}
