//! Which of the steps that have made a derived table can be run again, and under which names.

use lake_catalog::Step;
use uuid::Uuid;

use super::recipe::{Recipe, is_declared, lost, open_reads};
use crate::lineage::Recorded;
use crate::lineage::stored::{
    Definition, DefinitionKind, FullName, Input, Lineage, Read, TableRead, Text, table_name,
};
use crate::sql::Renamed;

/// A statement to run again.
pub(super) struct Replay {
    /// `the update in snapshot 7`.
    pub(super) what: String,
    pub(super) text: Text,
    pub(super) renamed: Vec<Renamed>,
    pub(super) lineage: Lineage,
    /// How many rows it changed, unless it made the whole table.
    pub(super) rows: Option<i64>,
}

fn what(step: &Recorded) -> String {
    let kind = match &*step.step.kind {
        Step::EXTERNAL => "change that another program made",
        Step::EXTERNAL_DEFINITION => "change of columns that another program made",
        "apply" | "sync" => "change by key",
        "alter" => "change of columns",
        "create" | "replace" if step.continued().is_none() => "build",
        other => other,
    };
    format!("the {kind} {}", step.when())
}

/// Its reads of other lakes' latest rows.
fn foreign_reads(step: &Recorded) -> impl Iterator<Item = &TableRead> {
    step.lineage.reads.iter().filter_map(|read| match &read.input {
        Input::Table(read) if read.lake.is_some() && !read.is_pinned => Some(read),
        _ => None,
    })
}

fn is_namesake(a: &Definition, b: &Definition) -> bool {
    (a.kind, &a.name) == (b.kind, &b.name)
}

impl Recipe<'_> {
    /// The build and each change in place that can be replayed, and then each that cannot, with the reason.
    ///
    /// `doubt` gives any further reason against a change.
    pub(super) fn replays(
        &self,
        doubt: impl Fn(&Recorded) -> Option<String>,
    ) -> (Vec<Replay>, Vec<(String, String)>) {
        let (mut replays, mut lost_changes, mut kept) = (Vec::new(), Vec::new(), Vec::new());
        for step in self.chain.iter().copied().filter(|step| !is_declared(step)) {
            let why = match &step.text {
                _ if kept.is_empty() => None,
                _ if let Some(why) = &step.lineage.obstacle => Some(why.clone()),
                Some(_) => self.other_version(step, &kept).or_else(|| doubt(step)),
                None if matches!(
                    &*step.step.kind,
                    "insert" | "update" | "delete" | "merge" | "alter" | "replace"
                ) =>
                {
                    Some("has expired".into())
                }
                None if !step.changes_table() => continue,
                None => Some("is no SQL statement".into()),
            };
            if let Some(why) = why {
                lost_changes.push((what(step), why));
                continue;
            }
            let (text, mut renamed) = (step.text.clone().unwrap_or_default(), self.names(step));
            if !kept.is_empty() {
                let now = self.ledger.scope.name_of(self.table);
                renamed.push(Renamed { known: text.table.clone(), now, columns: Vec::new() });
            }
            kept.push(step);
            let lineage = step.lineage.clone();
            let rows = step.step.rows.filter(|_| step.lineage.created.is_none());
            replays.push(Replay { what: what(step), text, renamed, lineage, rows });
        }
        let built = self.chain.first().map_or(Step::PENDING, |build| build.step.snapshot);
        for (first, last) in self.ledger.gaps.iter().filter(|gap| gap.1 > built) {
            lost_changes
                .push((format!("any change in {}", lost(first.0, last.0)), "is not known".into()));
        }
        (replays, lost_changes)
    }

    /// What each table and view that a step has read is called now.
    fn names(&self, step: &Recorded) -> Vec<Renamed> {
        let unchanged = |name: &FullName| Renamed {
            known: name.clone(),
            now: table_name(name),
            columns: Vec::new(),
        };
        let views = step.lineage.definitions.iter().filter(|own| own.kind == DefinitionKind::View);
        let mut names: Vec<_> = views.map(|view| unchanged(&view.name)).collect();
        for (read, of) in open_reads(step) {
            let renamed = match self.source(of) {
                _ if self.ledger.scope.find_view(&table_name(&of.name)).is_some() => {
                    unchanged(&of.name)
                }
                Some(source) => self.renamed((read, of), source),
                None => continue,
            };
            // A view may have read the same table by its later names.
            match names.iter_mut().find(|own| own.known == renamed.known) {
                Some(known) => known.columns.extend(renamed.columns),
                None => names.push(renamed),
            }
        }
        names
    }

    /// Steps that read a table at different times, as daily loads do, are not the same as a script run once.
    fn other_version(&self, step: &Recorded, earlier: &[&Recorded]) -> Option<String> {
        let differs = |(_, own): &(&Read, &TableRead)| {
            let is_other = |other: &Recorded, theirs: &TableRead| {
                let mut changes =
                    self.ledger.steps(own.uuid).iter().filter(|change| change.changes_rows());
                theirs.uuid != own.uuid
                    || changes
                        .any(|change| step.has_seen(own, change) != other.has_seen(theirs, change))
            };
            let source = |read| self.source(read).map(|table| table.uuid);
            earlier.iter().any(|other| {
                open_reads(other)
                    .any(|(_, theirs)| source(theirs) == source(own) && is_other(other, theirs))
            })
        };
        let foreign = foreign_reads(step).find(|own| {
            earlier.iter().flat_map(|other| foreign_reads(other)).any(|theirs| {
                (&theirs.lake, &theirs.name) == (&own.lake, &own.name)
                    && theirs.snapshot != own.snapshot
            })
        });
        let definition = step.lineage.definitions.iter().find(|own| {
            let mut theirs = earlier.iter().flat_map(|other| &other.lineage.definitions);
            theirs.any(|theirs| is_namesake(own, theirs) && theirs != *own)
        });
        let table = open_reads(step).find(differs).map(|own| own.1).or(foreign);
        let name = table.map(|read| table_name(&read.name).to_string());
        let name = name.or(definition.map(Definition::shown))?;
        Some(format!("read another version of {name} than the steps before it"))
    }

    /// What a change in place has read, and the build has not, may have been there for that once.
    pub(super) fn changed_input(
        &self,
        step: &Recorded,
        is_stale: impl Fn(Uuid) -> bool,
    ) -> Option<String> {
        let (build, scope) = (self.chain.first()?, &self.ledger.scope);
        let table = open_reads(step).find_map(|read| {
            let source = self.source(read.1)?;
            let mut built_from = open_reads(build).filter_map(|(_, read)| self.source(read));
            let has_changed = is_stale(source.uuid) || self.change(step, read, source).is_some();
            (has_changed && !built_from.any(|own| own.uuid == source.uuid))
                .then(|| scope.name_of(source).to_string())
        });
        let definition = step.lineage.definitions.iter().find(|then| {
            !build.lineage.definitions.iter().any(|own| is_namesake(own, then))
                && Definition::find(scope, then.kind, then.name.clone()).as_ref() != Some(then)
        });
        if let Some(name) = table.or(definition.map(Definition::shown)) {
            return Some(format!("read {name}, which is no longer the same"));
        }
        let read = foreign_reads(step).next()?;
        Some(format!("read {} of another lake, which may have changed", table_name(&read.name)))
    }
}
