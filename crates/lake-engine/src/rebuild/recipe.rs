//! What a derived table was made by, and what has happened to its inputs since.

use std::collections::HashSet;
use std::sync::Arc;

use lake_catalog::{Step, Table};
use lake_spec::{same_name, sql_name};
use uuid::Uuid;

use crate::lineage::stored::{Definition, Read, TableRead, described, last_id, table_name};
use crate::lineage::{Ledger, Recorded};
use crate::sql::Renamed;

/// The steps that have made a derived table what it is. The first is its build.
pub(super) struct Recipe<'a> {
    pub(super) ledger: &'a Ledger,
    pub(super) table: &'a Table,
    pub(super) chain: Vec<&'a Recorded>,
}

/// How a recipe's inputs stand.
#[derive(Default)]
pub(super) struct Inputs {
    /// The tables that a rebuild would read.
    pub(super) tables: Vec<Uuid>,
    /// Why the table is stale.
    pub(super) changes: Vec<String>,
    /// What a rebuild would lack.
    pub(super) missing: Vec<String>,
}

pub(super) fn is_declared(step: &Recorded) -> bool {
    step.step.kind == Step::DECLARED
}

/// Its reads of tables that can change, other than an earlier state of its own.
pub(super) fn open_reads(step: &Recorded) -> impl Iterator<Item = (&Read, &TableRead)> {
    let reads = step.lineage.reads.iter().filter_map(|read| Some((read, read.table()?)));
    reads.filter(|(_, read)| !read.is_pinned && Some(read.uuid) != step.step.predecessor)
}

/// A column that `step` used is still there, and another has its name: either could be meant.
fn ambiguity(step: &Recorded, (read, of): (&Read, &TableRead), source: &Table) -> Option<String> {
    let direct = step.lineage.edges.iter().map(|edge| edge.1);
    let mut used = direct
        .chain(step.lineage.indirect.iter().map(|own| own.0))
        .filter(|origin| source.uuid == of.uuid && step.lineage.reads.get(origin.0) == Some(read));
    used.find_map(|origin| {
        let then = read.name_of(origin.1)?;
        let now = &source.columns.iter().find(|own| own.id == origin.1)?.name;
        source.columns.iter().find(|own| own.id != origin.1 && same_name(&own.name, then))?;
        let (table, then, now) = (table_name(&of.name), sql_name(then), sql_name(now));
        Some(format!("it reads {table}.{then}, which is now {now}, while another column is {then}"))
    })
}

impl<'a> Recipe<'a> {
    /// A table is derived if it was created by a query of the lake, or its lineage was declared.
    pub(super) fn of(ledger: &'a Ledger, table: &'a Table) -> Option<Self> {
        let chain = ledger.chain(ledger.steps(table.uuid));
        let has_input = |step: &&Recorded| {
            open_reads(step).next().is_some() || !step.lineage.definitions.is_empty()
        };
        let is_built =
            chain.first().filter(|step| step.lineage.created.is_some()).is_some_and(has_input);
        let is_derived = is_built || chain.iter().any(|step| is_declared(step) && has_input(step));
        is_derived.then_some(Self { ledger, table, chain })
    }

    /// The table that a statement would read now: the one of that name, or else what the old one has become.
    pub(super) fn source(&self, read: &TableRead) -> Option<&'a Arc<Table>> {
        let named = self.ledger.scope.find_table(&table_name(&read.name)).ok().flatten();
        // A table that has taken the name of its own source is not to be made from itself.
        [named, self.ledger.heir(read.uuid)]
            .into_iter()
            .flatten()
            .find(|table| table.uuid != self.table.uuid)
    }

    /// A column goes by its old name, unless another has that now.
    pub(super) fn renamed(&self, (read, of): (&Read, &TableRead), source: &Table) -> Renamed {
        let is_taken = |name: &str| source.columns.iter().any(|own| same_name(&own.name, name));
        let columns =
            read.columns.iter().filter(|own| !is_taken(&own.1)).filter_map(|(id, name, _)| {
                let (table, column) =
                    self.ledger.column_now((of.uuid, *id, Some(name)), Some(of))?;
                let is_known = read.columns.iter().any(|own| same_name(&own.1, &column.name));
                (table.uuid == source.uuid && !is_known)
                    .then(|| [column.name.clone(), name.clone()])
            });
        Renamed {
            known: of.name.clone(),
            now: self.ledger.scope.name_of(source),
            columns: columns.collect(),
        }
    }

    pub(super) fn inputs(&self) -> Inputs {
        let (mut inputs, mut steps, mut passed) =
            (Inputs::default(), self.chain.clone(), HashSet::new());
        // Of lineage that is declared again, the last word counts.
        let last_declared =
            steps.iter().rposition(|step| is_declared(step)).map(|index| steps[index]);
        steps.retain(|step| {
            !is_declared(step) || last_declared.is_some_and(|last| std::ptr::eq(*step, last))
        });
        let (scope, mut next) = (&self.ledger.scope, 0);
        while let Some(&step) = steps.get(next) {
            next += 1;
            for (read, of) in open_reads(step) {
                let name = table_name(&of.name);
                match self.source(of) {
                    _ if scope.find_view(&name).is_some() => {
                        inputs.changes.push(format!("{name} has become a view"))
                    }
                    Some(source) => {
                        inputs.tables.push(source.uuid);
                        inputs.changes.extend(self.change(step, (read, of), source));
                        inputs.missing.extend(ambiguity(step, (read, of), source));
                    }
                    // What a dropped table was made from is still an input.
                    None if passed.insert(of.uuid) => {
                        inputs.missing.push(format!("it reads {name}, which has been dropped"));
                        steps.extend(self.ledger.chain(self.ledger.seen(step, of)));
                    }
                    None => {}
                }
            }
            for then in &step.lineage.definitions {
                match Definition::find(scope, then.kind, then.name.clone()) {
                    Some(now) if now != *then => {
                        inputs.changes.push(format!("{} was changed", then.shown()))
                    }
                    None if scope.has_relation(&table_name(&then.name)) => {
                        inputs.changes.push(format!("{} has become a table", then.shown()))
                    }
                    None => inputs
                        .missing
                        .push(format!("it uses {}, which is no longer there", then.shown())),
                    Some(_) => {}
                }
            }
        }
        for all in [&mut inputs.changes, &mut inputs.missing] {
            let mut seen = HashSet::new();
            all.retain(|text| seen.insert(text.clone()));
        }
        inputs
    }

    /// What has become of a table since `step` read it, if that is anything but its names.
    pub(super) fn change(
        &self,
        step: &Recorded,
        (read, of): (&Read, &TableRead),
        source: &Table,
    ) -> Option<String> {
        let (name, steps) = (self.ledger.scope.name_of(source), self.ledger.steps(source.uuid));
        if source.uuid != of.uuid {
            return Some(match steps.first().filter(|first| !step.has_seen(of, first)) {
                Some(first) => format!("{name} was replaced {}", first.when()),
                None => format!("{name} is another table now"),
            });
        }
        if let Some(last) =
            steps.iter().rfind(|other| other.changes_rows() && !step.has_seen(of, other))
        {
            return Some(format!("{name} was changed {}", last.when()));
        }
        let (renamed, mut columns) = (self.renamed((read, of), source), described(&source.columns));
        columns
            .iter_mut()
            .for_each(|own| own.1 = renamed.old_name_of(&own.1).unwrap_or(&own.1).into());
        let is_same = |(now, then): (&(_, String, _), &(_, String, _))| {
            (now.0, &now.2) == (then.0, &then.2) && same_name(&now.1, &then.1)
        };
        if last_id(&source.columns) != of.last_column_id
            || columns.len() != read.columns.len()
            || !columns.iter().zip(&read.columns).all(is_same)
        {
            return Some(format!("the columns of {name} were changed"));
        }
        let (first, last) = self.ledger.gaps.iter().find(|gap| gap.1 > of.snapshot)?;
        Some(format!("{name} may have been changed in {}", lost(first.0, last.0)))
    }

    /// Why its build cannot be run again.
    pub(super) fn obstacle(&self) -> Option<String> {
        let build = self.chain.first()?;
        if build.lineage.created.is_none() || !build.step.is_recipe {
            return Some("it was made outside of SQL, and so has no recipe".into());
        }
        let lacks_text = build.sql().is_none().then_some("has no text");
        build.lineage.obstacle.as_deref().or(lacks_text).map(|why| format!("its recipe {why}"))
    }
}

pub(super) fn lost(first: i64, last: i64) -> String {
    let ids = if first == last {
        format!("snapshot {first}")
    } else {
        format!("snapshots {first} to {last}")
    };
    format!("{ids}, which another program has expired")
}
