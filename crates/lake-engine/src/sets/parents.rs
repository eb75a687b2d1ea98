//! Whether each member of a set was built from the versions of its inputs that the set pins.

use std::collections::{BTreeSet, HashSet};

use lake_spec::SnapshotId;
use uuid::Uuid;

use super::edit::Draft;
use super::{Member, Tags};
use crate::lineage::stored::{Definition, DefinitionKind, FullName, Input, full_name};
use crate::lineage::{Ledger, Recorded};
use crate::names::TEMPORARY_CATALOG;
use crate::runtime::blocking;
use crate::sql::Planner;
use crate::{ErrorKind, Result, Status, hash};

/// A table as something that a member was built from has read it.
#[derive(Clone)]
struct Parent<'a> {
    /// The alias of the reader's lake.
    home: &'a Option<String>,
    /// What its own lake was called then, unless that is the reader's.
    lake: Option<&'a str>,
    uuid: Uuid,
    name: FullName,
    snapshot: SnapshotId,
    /// In the reader's lake, its steps so far, which may include some of the reader's transaction.
    seen: Option<&'a [Recorded]>,
    /// The views and macros of the reader's statement.
    definitions: &'a [Definition],
}

fn up_to(ledger: &Ledger, table: Uuid, last: SnapshotId) -> &[Recorded] {
    let steps = ledger.steps(table);
    &steps[..steps.partition_point(|own| own.step.snapshot <= last)]
}

/// What the build of a table has read, and the last read of each table by a change since.
fn parents_of<'a>(
    home: &'a Option<String>,
    ledger: &'a Ledger,
    steps: &'a [Recorded],
) -> Vec<Parent<'a>> {
    let (mut chain, mut parents) = (ledger.chain(steps), Vec::<Parent<'a>>::new());
    let empties =
        |own: &&Recorded| own.step.kind == "delete" && !own.lineage.overwritten.is_empty();
    chain.drain(..chain.iter().rposition(empties).map_or(0, |last| last + 1));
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
                parents.push(Parent {
                    home,
                    lake,
                    uuid: read.uuid,
                    name: read.name.clone(),
                    snapshot: read.snapshot,
                    seen: lake.is_none().then(|| ledger.seen(step, read)),
                    definitions: &step.lineage.definitions,
                });
            }
        }
    }
    parents
}

/// A member that is a view, which pins its text and the tables below it.
struct View {
    member: Member,
    definition: Option<Definition>,
    tables: Vec<Member>,
}

impl Draft {
    /// A sentence on each input that a member was built from in another version than the pinned one.
    ///
    /// What has not moved on either side was checked when it came.
    pub(super) async fn stale_members(&mut self) -> Result<Vec<String>> {
        let moved = self.changes.iter().filter(|change| {
            matches!(change.status, Status::New | Status::Changed | Status::Removed)
        });
        let moved: Vec<_> =
            moved.filter_map(|change| change.new.clone().or(change.old.clone())).collect();
        let has_moved = |member: &Member| moved.iter().any(|own| own.is_namesake_of(member));
        if !self.document.members.iter().any(has_moved) {
            return Ok(Vec::new());
        }
        let mut views = Vec::new();
        for member in self.document.members.clone() {
            self.ledger(&member.source).await?;
            if member.is_view {
                views.push(self.view(member).await?);
            }
        }
        let mut sentences = BTreeSet::new();
        for output in &self.document.members {
            let (mut rest, mut passed) = (self.first_parents(output, &views), HashSet::new());
            while let Some(parent) = rest.pop() {
                let members = self.document.members.iter().map(|own| (own, own));
                let is_it = |(input, _): &(&Member, &Member)| {
                    !input.is_namesake_of(output) && self.is(input, &parent)
                };
                // Each with the member that pins it.
                let mut inputs: Vec<_> = members.filter(is_it).collect();
                if inputs.is_empty() {
                    // An input that the set leaves out may itself come from one that it pins.
                    rest.extend(self.grandparents(&parent, &mut passed));
                    let below = views
                        .iter()
                        .flat_map(|view| view.tables.iter().map(|table| (table, &view.member)));
                    inputs.extend(below.filter(is_it));
                }
                let mut is_met = !has_moved(output) && !inputs.iter().any(|(_, by)| has_moved(by));
                for (input, _) in &inputs {
                    is_met = is_met || self.has_version(input, &parent).await?;
                }
                if let Some((first, by)) = inputs.first().filter(|_| !is_met) {
                    let seen = parent.seen.and_then(<[_]>::last).map(|last| last.step.snapshot);
                    let read = seen.map_or(parent.snapshot, |last| last.max(parent.snapshot));
                    let pinned: Vec<_> =
                        inputs.iter().map(|(input, _)| input.snapshot.to_string()).collect();
                    let by = if by.is_namesake_of(first) {
                        String::new()
                    } else {
                        format!(", through the view {by}")
                    };
                    sentences.insert(format!(
                        "{output} was built from {first} as it was at snapshot {read}, and the set would pin that as it is at snapshot {}{by}",
                        pinned.join(" and ")
                    ));
                }
                for read in parent.definitions.iter().filter(|own| own.kind == DefinitionKind::View)
                {
                    let own = views.iter().filter(|view| {
                        view.member.source == *parent.home
                            && view.member.is_called(&read.name[0], &read.name[1])
                    });
                    if let Some(view) = own
                        .clone()
                        .next()
                        .filter(|_| own.clone().all(|view| view.definition.as_ref() != Some(read)))
                    {
                        sentences.insert(format!("{output} was built from another text of the view {} than the set would pin", view.member));
                    }
                }
            }
        }
        Ok(sentences.into_iter().collect())
    }

    async fn view(&mut self, member: Member) -> Result<View> {
        let (scope, mut tables) = (self.lakes.scope(&member).await?, Vec::new());
        let planned = Planner::without_files(&scope).all_of(&member.name()).await?;
        let names = planned.tables().filter_map(|id| scope.objects().table_by_id(id));
        for name in names.map(|table| scope.name_of(table)).collect::<Vec<_>>() {
            tables.push(self.pin(&member.source, &scope, &name, Tags::new()).await?);
        }
        let definition = Definition::find(&scope, DefinitionKind::View, full_name(&member.name()));
        Ok(View { member, definition, tables })
    }

    fn first_parents<'a>(&'a self, member: &'a Member, views: &[View]) -> Vec<Parent<'a>> {
        let (ledger, snapshot) = (&self.ledgers[&member.source], SnapshotId(member.snapshot));
        let Some(view) = views.iter().find(|view| view.member == *member) else {
            return parents_of(&member.source, ledger, up_to(ledger, member.uuid, snapshot));
        };
        let parent = |table: &Member| Parent {
            home: &member.source,
            lake: None,
            uuid: table.uuid,
            name: full_name(&table.name()),
            snapshot,
            seen: Some(up_to(ledger, table.uuid, snapshot)),
            definitions: &[],
        };
        view.tables.iter().map(parent).collect()
    }

    /// Those of a parent in any lake of the set, unless it has been `passed` before.
    fn grandparents<'a>(
        &'a self,
        parent: &Parent<'a>,
        passed: &mut HashSet<(Uuid, usize)>,
    ) -> Vec<Parent<'a>> {
        let found = match parent.seen {
            Some(seen) => Some((parent.home, seen)),
            None => self
                .ledgers
                .iter()
                .map(|(alias, ledger)| (alias, up_to(ledger, parent.uuid, parent.snapshot)))
                .find(|(_, steps)| !steps.is_empty()),
        };
        let found = found.filter(|(_, steps)| passed.insert((parent.uuid, steps.len())));
        found.map(|(home, steps)| parents_of(home, &self.ledgers[home], steps)).unwrap_or_default()
    }

    /// Whether `input` is some version of a parent.
    fn is(&self, input: &Member, parent: &Parent<'_>) -> bool {
        let ledger = &self.ledgers[&input.source];
        let is_in_its_lake = match parent.lake {
            None => input.source == *parent.home,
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
