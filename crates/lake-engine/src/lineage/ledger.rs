//! Every step of a lake, and what the tables and columns that they name have become.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use lake_catalog::{SnapshotRecord, Step, Table};
use lake_spec::{Column, ColumnId, SnapshotId, same_name};
use uuid::Uuid;

use super::declared;
use super::stored::{Created, Lineage, Read, TableRead, Text, table_name};
use crate::scope::Scope;
use crate::{Error, Result};

/// A step, with its documents read.
#[derive(Debug, Clone)]
pub(crate) struct Recorded {
    pub(crate) step: Step,
    pub(crate) lineage: Lineage,
    pub(crate) text: Option<Text>,
}

pub(crate) struct Ledger {
    pub(crate) scope: Scope,
    /// By table, in order. The transaction's own come last.
    pub(super) steps: HashMap<Uuid, Vec<Recorded>>,
    /// For each table that was replaced or restored, the last that took its place.
    successors: HashMap<Uuid, Uuid>,
    live: HashMap<Uuid, Arc<Table>>,
    pub(super) records: Vec<SnapshotRecord>,
    /// The runs of snapshots that another program has expired, and whose changes are not known.
    pub(crate) gaps: Vec<(SnapshotId, SnapshotId)>,
}

impl Recorded {
    pub(super) fn of(mut step: Step) -> Result<Self> {
        let damaged =
            |_| Error::corrupt("the catalog is damaged: a row of lake_step cannot be read");
        let lineage = step.lineage.take().map(|json| serde_json::from_str(&json));
        let text = step.statement.take().map(|json| serde_json::from_str(&json));
        let lineage = lineage.transpose().map_err(damaged)?.unwrap_or_default();
        Ok(Self { step, lineage, text: text.transpose().map_err(damaged)? })
    }

    pub(crate) fn sql(&self) -> Option<&str> {
        self.text.as_ref()?.sql.as_deref()
    }

    /// Whether one of its reads had `other` behind it.
    pub(crate) fn has_seen(&self, read: &TableRead, other: &Self) -> bool {
        other.step.snapshot <= read.snapshot
            || (other.step.snapshot == self.step.snapshot && other.step.position < read.position)
    }

    /// Whether rows were written or deleted.
    pub(crate) fn changes_rows(&self) -> bool {
        self.step.rows.map_or(self.step.kind == Step::EXTERNAL, |rows| rows > 0)
    }

    /// Whether it gave its table a new version.
    pub(crate) fn changes_table(&self) -> bool {
        self.lineage.created.is_some()
            || (self.step.rows != Some(0) && self.step.kind != Step::DECLARED)
    }

    /// The read of an earlier state of its own table, with which that table goes on: in a restore, or
    /// in a replace that reads what it replaces.
    pub(crate) fn continued(&self) -> Option<&TableRead> {
        self.lineage.reads.iter().filter_map(Read::table).find(|read| {
            self.step.kind == Step::RESTORE
                || (Some(read.uuid) == self.step.predecessor && !read.is_pinned)
        })
    }

    /// `in snapshot 8`.
    pub(crate) fn when(&self) -> String {
        match self.step.snapshot {
            Step::PENDING => "in this transaction".into(),
            id => format!("in snapshot {id}"),
        }
    }
}

impl Ledger {
    /// Blocks.
    pub(crate) fn load(scope: &Scope) -> Result<Self> {
        let mut ledger = Self::of_steps(scope)?;
        if let Some(grant) = scope.partial_grant() {
            ledger.leave_out_closed(grant);
            return Ok(ledger);
        }
        for step in declared::in_extra_info(&ledger, |_| true)? {
            let steps = ledger.steps.entry(step.table).or_default();
            let index = steps.partition_point(|other| other.step.snapshot <= step.snapshot);
            steps.insert(index, Recorded::of(step)?);
        }
        Ok(ledger)
    }

    /// The same without what extra info declares.
    pub(super) fn of_steps(scope: &Scope) -> Result<Self> {
        let stored = scope.lake.0.catalog.steps(scope.state.snapshot.id)?;
        let live = scope.objects().tables.iter().map(|table| (table.uuid, Arc::clone(table)));
        let mut ledger = Self {
            scope: scope.clone(),
            steps: HashMap::new(),
            successors: HashMap::new(),
            live: live.collect(),
            records: stored.records,
            gaps: stored.gaps,
        };
        for step in
            stored.steps.into_iter().chain(scope.changes.steps().iter().map(|own| Step::clone(own)))
        {
            ledger.successors.extend(step.predecessor.map(|old| (old, step.table)));
            ledger.steps.entry(step.table).or_default().push(Recorded::of(step)?);
        }
        Ok(ledger)
    }

    pub(crate) fn steps(&self, table: Uuid) -> &[Recorded] {
        self.steps.get(&table).map_or(&[], Vec::as_slice)
    }

    /// The last snapshot up to `at` of which it is not known that it left the table as it was.
    pub(crate) fn last_possible_change(&self, table: &Table, at: SnapshotId) -> SnapshotId {
        let steps = self.steps(table.uuid).iter().filter(|own| own.changes_table());
        // Another program's commit may both flush and delete, which makes no step.
        let writes = self.records.iter().filter(|record| {
            record.changes.made_to(table.id).any(|kind| kind.is_insert() || kind.is_delete())
        });
        let all = (steps.map(|own| own.step.snapshot))
            .chain(writes.map(|record| record.snapshot.id))
            .chain(self.gaps.iter().map(|(_, last)| *last));
        all.filter(|id| *id <= at).max().unwrap_or(at)
    }

    /// Whether one table has gone on from the other, or both from a third.
    pub(crate) fn are_in_line(&self, one: Uuid, other: Uuid) -> bool {
        self.line(one).last() == self.line(other).last()
    }

    /// The steps of a table up to the last that `read`, of the step `by`, had behind it.
    pub(crate) fn seen(&self, by: &Recorded, read: &TableRead) -> &[Recorded] {
        let steps = self.steps(read.uuid);
        &steps[..steps.iter().rposition(|step| by.has_seen(read, step)).map_or(0, |last| last + 1)]
    }

    /// The steps that make what a table held after `steps`, from the one that began it afresh.
    pub(crate) fn chain<'a>(&'a self, mut steps: &'a [Recorded]) -> Vec<&'a Recorded> {
        let (mut chain, mut passed) = (Vec::new(), HashSet::new());
        while let Some((last, earlier)) = steps.split_last() {
            if last.step.kind != Step::RESTORE {
                chain.push(last);
            }
            // Only a damaged catalog could lead back to a step.
            steps = match last.continued().filter(|_| passed.insert(std::ptr::from_ref(last))) {
                Some(read) => self.seen(last, read),
                None => earlier,
            };
        }
        chain.reverse();
        chain
    }

    /// How a table was created, if a step says so.
    fn creation(&self, table: Uuid) -> Option<(&Recorded, &Created)> {
        self.steps(table).iter().find_map(|step| Some((step, step.lineage.created.as_ref()?)))
    }

    /// The table and those that took its place, in turn.
    fn line(&self, table: Uuid) -> impl Iterator<Item = Uuid> {
        let next = |table: &Uuid| {
            self.successors.get(table).filter(|_| !self.live.contains_key(table)).copied()
        };
        std::iter::successors(Some(table), next).take(self.successors.len() + 1)
    }

    /// The table that has gone on from this one, through any renames and replaces.
    pub(crate) fn heir(&self, table: Uuid) -> Option<&Arc<Table>> {
        self.live.get(&self.line(table).last()?)
    }

    /// The name of a table that is no more.
    pub(super) fn last_name(&self, table: Uuid) -> Option<String> {
        let created = self.creation(self.line(table).last()?);
        created.map(|(_, created)| table_name(&created.name).to_string())
    }

    /// What a column has become, by its id or else by its name.
    ///
    /// `read` is where its table's name is from, for a table that another program has replaced.
    pub(crate) fn column_now(
        &self,
        (table, id, name): (Uuid, ColumnId, Option<&str>),
        read: Option<&TableRead>,
    ) -> Option<(&Arc<Table>, &Column)> {
        let (mut last, mut id, mut name) = (table, Some(id), name);
        let mut table_name = read.map(|read| &read.name);
        for next in self.line(table).skip(1) {
            let (step, created) = self.creation(next)?;
            let named = |columns: &'_ [(ColumnId, String)], name: &str| {
                columns.iter().find(|own| same_name(&own.1, name)).map(|own| own.0)
            };
            let old = created.old_columns.iter().find(|own| Some(own.0) == id);
            name = old.map(|own| own.1.as_str()).or(name);
            let (old, new) = (named(&created.old_columns, name?), named(&created.columns, name?)?);
            // Where a table is made from itself, a namesake need not have the old column's values.
            let passes = |(column, origin, _): &(ColumnId, super::stored::Origin, _)| {
                let read = step.lineage.reads.get(origin.0).and_then(Read::table);
                *column == new
                    && Some(origin.1) == old
                    && read.is_some_and(|read| read.uuid == last)
            };
            let is_rework = step.step.kind != Step::RESTORE && step.continued().is_some();
            if is_rework
                && read.is_some_and(|read| step.continued() == Some(read))
                && !step.lineage.edges.iter().any(passes)
            {
                return None;
            }
            (last, id, table_name) = (next, Some(new), Some(&created.name));
        }
        let by_name = || {
            let objects = self.scope.objects();
            table_name.and_then(|[schema, name]| objects.table(objects.schema(schema)?.id, name))
        };
        let live = self.live.get(&last);
        let table = live.or_else(by_name)?;
        let by_id = table.columns.iter().find(|own| live.is_some() && Some(own.id) == id);
        let column = by_id.or_else(|| {
            table.columns.iter().find(|own| name.is_some_and(|name| same_name(&own.name, name)))
        });
        Some((table, column?))
    }
}
