//! Runs a flush, a merge or a rewrite, and commits all of it that no writer has overtaken.

use std::sync::Arc;

use lake_catalog::{Change, Repack, Source, Table};
use lake_spec::TableId;

use super::plan::{Planner, Task};
use super::{Maintained, Maintenance};
use crate::progress::Meter;
use crate::scope::Scope;
use crate::storage::Uncommitted;
use crate::write::Job;
use crate::{Error, ErrorKind, Result, Retries, TableName};

/// What a flush, a merge or a rewrite did to one table.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Repacked {
    /// The table.
    pub table: TableName,
    /// How many stored rows were read, old versions included.
    pub rows: u64,
    /// How many data files were read.
    pub files_processed: u64,
    /// How many were written with live rows. Old versions go to files of their own.
    pub files_created: u64,
}

/// A job that is written, and not committed.
struct Written {
    repack: Arc<Repack>,
    guards: Vec<(String, Uncommitted)>,
    counts: Repacked,
}

impl Maintenance {
    pub(super) async fn repack(&self, task: Task) -> Result<Maintained<Repacked>> {
        let scope = self.scope().await?;
        let (mut tables, mut outcome) = (self.tables(&scope)?, Maintained::default());
        let mut retries = Retries(self.settings.retry);
        loop {
            let error = match self.round(&scope, &task, &mut tables, &mut outcome).await {
                Ok(()) if tables.is_empty() => return Ok(outcome),
                Ok(()) => Error::new(ErrorKind::Conflict, "some of it was overtaken"),
                Err(error) if error.kind() == ErrorKind::Conflict => error,
                Err(error) => return Err(error),
            };
            if !retries.again_after(&error).await {
                for table in tables.iter().filter_map(|id| scope.objects().table_by_id(*id)) {
                    outcome.note(format!(
                        "{}: left some rows where they are, since others kept changing them",
                        scope.name_of(table)
                    ));
                }
                return Ok(outcome);
            }
        }
    }

    fn tables(&self, scope: &Scope) -> Result<Vec<TableId>> {
        let schema = self.schema.as_ref().map(|name| scope.schema(name)).transpose()?;
        let in_schema = |name: &TableName| match schema {
            Some(schema) if name.0.len() == 1 => TableName::new(&schema.name, name.name()),
            _ => name.clone(),
        };
        let only = self.table.as_ref().map(|name| scope.table(&in_schema(name))).transpose()?;
        let tables = scope.objects().tables.iter().filter(|table| {
            only.map_or_else(
                || schema.is_none_or(|schema| schema.id == table.schema_id),
                |only| only.id == table.id,
            )
        });
        Ok(tables.map(|table| table.id).collect())
    }

    /// Leaves in `tables` those that have to be done again.
    async fn round(
        &self,
        base: &Scope,
        task: &Task,
        tables: &mut Vec<TableId>,
        outcome: &mut Maintained<Repacked>,
    ) -> Result<()> {
        let mut jobs = Vec::new();
        for id in tables.clone() {
            let root = base.lake.0.data.root.clone();
            let Some(survey) =
                base.lake.with_catalog(move |catalog| catalog.survey(id, &root)).await?
            else {
                continue;
            };
            let scope = Scope::of(&base.lake, survey.state.clone());
            let Some(table) = scope.objects().table_by_id(id).cloned() else { continue };
            let plan = Planner {
                scope: &scope,
                table: &table,
                survey,
                started: base.state.snapshot.id,
                plan: Default::default(),
            }
            .plan(task)?;
            plan.left
                .iter()
                .for_each(|left| outcome.note(format!("{}: left {left}", scope.name_of(&table))));
            jobs.extend(plan.jobs.into_iter().map(|job| (scope.clone(), Arc::clone(&table), job)));
        }
        if self.dry_run {
            jobs.iter().for_each(|(scope, table, job)| outcome.count(counts(scope, table, job)));
            tables.clear();
            return Ok(());
        }

        let old = jobs.iter().flat_map(|(.., job)| job.files()).flat_map(|file| {
            let deletes =
                file.delete_files.iter().map(|own| (own.id.0, own.path.clone(), own.size));
            deletes.chain([(file.id, file.path.clone(), file.size)])
        });
        let old = old.collect::<std::collections::BTreeSet<_>>();
        base.lake.check_unchanged(old.into_iter().collect()).await?;

        // Each row counts when it is read and when it is written, since a sort may lie between.
        let meter = Meter::new(
            &base.lake,
            task.message(),
            jobs.iter().map(|(.., job)| 2 * job.rows()).sum(),
        );
        let mut written = Vec::new();
        for (scope, table, job) in jobs {
            let mut counts = counts(&scope, &table, &job);
            match job.write(&scope, &table, task.kind(), &meter).await {
                Ok((repack, guards)) => {
                    counts.files_created =
                        repack.files.iter().filter(|file| file.end_snapshot.is_none()).count()
                            as u64;
                    written.push(Written { repack: Arc::new(repack), guards, counts });
                }
                Err(error)
                    if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) =>
                {
                    outcome.note(format!(
                        "{}: left some rows where they are: {}",
                        counts.table,
                        error.message()
                    ));
                }
                Err(error) => return Err(error),
            }
        }
        drop(meter);
        *tables = self.commit_written(base, task, written, outcome).await?;
        Ok(())
    }

    /// Returns the tables of the jobs that were overtaken.
    async fn commit_written(
        &self,
        base: &Scope,
        task: &Task,
        written: Vec<Written>,
        outcome: &mut Maintained<Repacked>,
    ) -> Result<Vec<TableId>> {
        let repacks: Vec<_> = written.iter().map(|job| Arc::clone(&job.repack)).collect();
        let holds = base.lake.with_catalog(move |catalog| catalog.still_hold(&repacks)).await?;
        let (mut changes, mut guards, mut done, mut overtaken) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (job, holds) in written.into_iter().zip(holds) {
            if holds {
                done.push((job.counts, matches!(job.repack.source, Source::Handover(_))));
                changes.push(Change::Repack(job.repack));
                guards.extend(job.guards);
            } else {
                overtaken.push(job.repack.table.id);
            }
        }
        if !changes.is_empty() {
            outcome.commits.push(self.commit(changes, guards, Some(task.message())).await?);
        }
        for (counts, is_handover) in done {
            if is_handover {
                outcome.note(format!(
                    "{}: its columns have changed between the files, so earlier snapshots keep the old files, \
                     and DuckDB's change feed lists these rows as updated",
                    counts.table
                ));
            }
            outcome.count(counts);
        }
        overtaken.dedup();
        Ok(overtaken)
    }
}

fn counts(scope: &Scope, table: &Table, job: &Job) -> Repacked {
    let (files, files_created) = match job {
        Job::Pack(_, packing) => (crate::scan::Part::count_files(&packing.parts), 1),
        Job::FoldDeletes(_) => (0, 0),
    };
    Repacked {
        table: scope.name_of(table),
        rows: job.rows(),
        files_processed: files as u64,
        files_created,
    }
}

impl Maintained<Repacked> {
    fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    fn count(&mut self, more: Repacked) {
        let Some(known) = self.done.iter_mut().find(|known| known.table == more.table) else {
            return self.done.push(more);
        };
        known.rows += more.rows;
        known.files_processed += more.files_processed;
        known.files_created += more.files_created;
    }
}
