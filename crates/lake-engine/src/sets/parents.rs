//! Whether each member of a set was built from the versions of its inputs that the set pins.

use std::collections::{BTreeSet, HashSet};

use lake_spec::SnapshotId;
use uuid::Uuid;

use super::Member;
use super::edit::Draft;
use crate::lineage::stored::{FullName, Input, full_name};
use crate::lineage::{Ledger, Recorded};
use crate::names::TEMPORARY_CATALOG;
use crate::runtime::blocking;
use crate::sql::Planner;
use crate::{ErrorKind, Result, Status, hash};

/// A table as something that a member was built from has read it.
#[derive(Clone)]
struct Parent<'a> {
    /// What its lake was called then, unless that is the member's own.
    lake: Option<&'a str>,
    uuid: Uuid,
    name: FullName,
    snapshot: SnapshotId,
    /// In the member's own lake, its steps so far, which may include some of the reader's transaction.
    seen: Option<&'a [Recorded]>,
}

fn up_to(ledger: &Ledger, table: Uuid, last: SnapshotId) -> &[Recorded] {
    let steps = ledger.steps(table);
    &steps[..steps.partition_point(|own| own.step.snapshot <= last)]
}

/// What the build of a table has read, and the last read of each table by a change since.
fn parents_of<'a>(ledger: &'a Ledger, steps: &'a [Recorded]) -> Vec<Parent<'a>> {
    let (chain, mut parents) = (ledger.chain(steps), Vec::<Parent<'a>>::new());
    for (index, step) in chain
        .into_iter()
        .enumerate()
        .rev()
        .filter(|(index, step)| *index == 0 || step.step.rows != Some(0))
    {
        let later = parents.len();
        for read in &step.lineage.reads {
            let Input::Table(read) = &read.input else { continue };
            let lake = read.lake.as_deref();
            let is_own = lake.is_none() && ledger.are_in_line(read.uuid, step.step.table);
            let is_read_later = parents[..later]
                .iter()
                .any(|other| (other.lake, &other.name) == (lake, &read.name));
            if !is_own && lake != Some(TEMPORARY_CATALOG) && (index == 0 || !is_read_later) {
                let seen = lake.is_none().then(|| ledger.seen(step, read));
                parents.push(Parent {
                    lake,
                    uuid: read.uuid,
                    name: read.name.clone(),
                    snapshot: read.snapshot,
                    seen,
                });
            }
        }
    }
    parents
}

impl Draft {
    /// A sentence on each input that a member was built from in another version than the pinned one.
    ///
    /// What has not moved on either side was checked when it came.
    pub(super) async fn stale_members(&mut self) -> Result<Vec<String>> {
        let moved = self
            .changes
            .iter()
            .filter(|change| matches!(change.status, Status::New | Status::Changed));
        let moved: Vec<_> = moved.filter_map(|change| change.new.clone()).collect();
        if moved.is_empty() {
            return Ok(Vec::new());
        }
        for member in self.document.members.clone() {
            self.ledger(&member.source).await?;
        }
        let has_moved = |member: &Member| moved.iter().any(|own| own.is_version_of(member));
        let mut sentences = BTreeSet::new();
        for output in &self.document.members {
            let ledger = &self.ledgers[&output.source];
            let (mut rest, mut passed) =
                (self.first_parents(output, ledger).await?, HashSet::new());
            while let Some(parent) = rest.pop() {
                let inputs = self.document.members.iter().filter(|input| {
                    !input.is_namesake_of(output) && self.is(input, &parent, output)
                });
                let inputs: Vec<_> = inputs.collect();
                let Some(first) = inputs.first() else {
                    // An input that the set leaves out may itself come from one that it pins.
                    let seen = parent.seen.filter(|seen| passed.insert((parent.uuid, seen.len())));
                    rest.extend(seen.map(|seen| parents_of(ledger, seen)).unwrap_or_default());
                    continue;
                };
                let mut is_met = !has_moved(output) && !inputs.iter().any(|input| has_moved(input));
                for input in &inputs {
                    is_met = is_met || self.has_version(input, &parent).await?;
                }
                if !is_met {
                    let seen = parent.seen.and_then(<[_]>::last).map(|last| last.step.snapshot);
                    let read = seen.map_or(parent.snapshot, |last| last.max(parent.snapshot));
                    let pinned: Vec<_> =
                        inputs.iter().map(|input| input.snapshot.to_string()).collect();
                    sentences.insert(format!(
                        "{output} was built from {first} as it was at snapshot {read}, and the set would pin that as it is at snapshot {}",
                        pinned.join(" and ")
                    ));
                }
            }
        }
        Ok(sentences.into_iter().collect())
    }

    async fn first_parents<'a>(
        &self,
        member: &Member,
        ledger: &'a Ledger,
    ) -> Result<Vec<Parent<'a>>> {
        let snapshot = SnapshotId(member.snapshot);
        if !member.is_view {
            return Ok(parents_of(ledger, up_to(ledger, member.uuid, snapshot)));
        }
        let scope = self.lakes.scope(member).await?;
        let planned = Planner::without_files(&scope).all_of(&member.name()).await?;
        let tables = planned.tables().filter_map(|id| scope.objects().table_by_id(id));
        let parent = |table: &std::sync::Arc<lake_catalog::Table>| Parent {
            lake: None,
            uuid: table.uuid,
            name: full_name(&scope.name_of(table)),
            snapshot,
            seen: Some(up_to(ledger, table.uuid, snapshot)),
        };
        Ok(tables.map(parent).collect())
    }

    /// Whether `input` is some version of a parent of `output`.
    fn is(&self, input: &Member, parent: &Parent<'_>, output: &Member) -> bool {
        let ledger = &self.ledgers[&input.source];
        let is_in_its_lake = match parent.lake {
            None => input.source == output.source,
            Some(alias) => {
                !ledger.steps(parent.uuid).is_empty()
                    || input.source == Some(lake_spec::fold(alias))
            }
        };
        ledger.are_in_line(input.uuid, parent.uuid)
            || (is_in_its_lake && input.is_called(&parent.name[0], &parent.name[1]))
    }

    async fn has_version(&self, input: &Member, parent: &Parent<'_>) -> Result<bool> {
        let (ledger, pinned) = (&self.ledgers[&input.source], SnapshotId(input.snapshot));
        let seen = parent.seen.unwrap_or_else(|| up_to(ledger, parent.uuid, parent.snapshot));
        let at =
            seen.last().map_or(parent.snapshot, |last| last.step.snapshot.max(parent.snapshot));
        let changes = |steps: &[Recorded]| steps.iter().filter(|step| step.changes_table()).count();
        // Its own transaction went on to change it, so no snapshot has what was read.
        if changes(seen) != changes(up_to(ledger, parent.uuid, at)) {
            return Ok(false);
        }
        let has_gap = ledger
            .gaps
            .iter()
            .any(|(first, last)| *last > at.min(pinned) && *first <= at.max(pinned));
        if input.uuid == parent.uuid
            && !has_gap
            && changes(seen) == changes(up_to(ledger, input.uuid, pinned))
        {
            return Ok(true);
        }
        let latest = ledger.scope.clone();
        let scope = match blocking(move || latest.at(at.0.into())).await {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
            scope => scope?,
        };
        let Some(table) = scope.objects().tables.iter().find(|table| table.uuid == parent.uuid)
        else {
            return Ok(false);
        };
        Ok(hash::of_relation(&scope, &scope.name_of(table), Some(ledger)).await?.hash == input.hash)
    }
}
