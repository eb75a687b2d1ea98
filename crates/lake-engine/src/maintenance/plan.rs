//! Which of a table's files and inlined rows are repacked together, and why the others are left.

use std::collections::BTreeMap;

use lake_catalog::{DataFile, Placement, SeenFile, Source, Survey, Table};
use lake_spec::{ChangeKind, Column, SnapshotId, count};

use crate::scan::Part;
use crate::scope::Scope;
use crate::write::{Job, Packing};
use crate::{Error, Result};

/// Which files a merge takes.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct MergeOptions {
    /// Only those of at least this many bytes.
    pub min_file_size: Option<u64>,
    /// Only those of fewer bytes than this. Those of `target_file_size` or more are never taken.
    pub max_file_size: Option<u64>,
    /// Makes at most this many files for each table.
    pub max_compacted_files: Option<u64>,
}

impl MergeOptions {
    pub(super) fn check(&self) -> Result<()> {
        if self.max_compacted_files == Some(0) {
            return Err(Error::invalid("the most files to make cannot be 0"));
        }
        if self.max_file_size.is_some_and(|max| max <= self.min_file_size.unwrap_or(0)) {
            return Err(Error::invalid(
                "the greatest file size has to be above the least, and above 0",
            ));
        }
        Ok(())
    }
}

#[derive(Debug, Clone)]
pub(super) enum Task {
    Flush,
    Merge(MergeOptions),
    /// With the delete threshold, if it is not the option's.
    Rewrite(Option<f64>),
}

impl Task {
    pub(super) fn kind(&self) -> ChangeKind {
        match self {
            Self::Flush => ChangeKind::InlineFlush,
            Self::Merge(_) => ChangeKind::MergeAdjacent,
            Self::Rewrite(_) => ChangeKind::RewriteDelete,
        }
    }

    pub(super) fn message(&self) -> &'static str {
        match self {
            Self::Flush => "Flush inlined data",
            Self::Merge(_) => "Merge adjacent files",
            Self::Rewrite(_) => "Rewrite files with deletes",
        }
    }
}

/// The work on one table.
#[derive(Default)]
pub(super) struct Plan {
    pub(super) jobs: Vec<Job>,
    /// Each says what is left of the table, and why.
    pub(super) left: Vec<String>,
}

type Placed = (DataFile, Placement);

pub(super) struct Planner<'a> {
    pub(super) scope: &'a Scope,
    pub(super) table: &'a Table,
    pub(super) survey: Survey,
    /// The snapshot at which the task began.
    pub(super) started: SnapshotId,
    pub(super) plan: Plan,
}

impl Planner<'_> {
    pub(super) fn plan(mut self, task: &Task) -> Result<Plan> {
        match task {
            Task::Flush => self.flush(),
            Task::Merge(options) => self.merge(options)?,
            Task::Rewrite(threshold) => self.rewrite(*threshold)?,
        }
        let obstacle = if self.scope.option(self.table, "auto_compact")? == Some(false) {
            "its option auto_compact is off"
        } else if self.survey.has_lost_deletes {
            "DuckDB has overwritten deletes that some of its snapshots need; expire those first"
        } else {
            return Ok(self.plan);
        };
        let left = (!self.plan.jobs.is_empty()).then(|| format!("as it is, since {obstacle}"));
        Ok(Plan { jobs: Vec::new(), left: left.into_iter().collect() })
    }

    fn flush(&mut self) {
        for mut inlined in std::mem::take(&mut self.survey.inlined) {
            // Later versions wait, or a row that keeps changing would undo every attempt.
            inlined.rows.rows.retain(|row| row.snapshot <= Some(self.started));
            let rows = &inlined.rows.rows;
            if rows.is_empty() {
                continue;
            }
            let counts = [rows.len(), rows.iter().filter(|row| row.end_snapshot.is_some()).count()]
                .map(|count| count as i64);
            let source = Source::Inlined { name: inlined.name, last: self.started, counts };
            self.pack(
                source,
                inlined.rows.columns.clone(),
                vec![Part::Inlined(inlined.rows)],
                None,
            );
        }
        let files = std::mem::take(&mut self.survey.files).into_iter().map(|(file, _)| file);
        self.plan
            .jobs
            .extend(files.filter(|file| !file.inlined_deletes.is_empty()).map(Job::FoldDeletes));
    }

    fn merge(&mut self, options: &MergeOptions) -> Result<()> {
        let target = self.scope.target_file_size(self.table)? as u64;
        let (least, limit) = (
            options.min_file_size.unwrap_or(0),
            options.max_file_size.unwrap_or(target).min(target),
        );
        let mut files = self.live_files();
        if files.len() < 2 {
            return Ok(());
        }
        let size = |placed: &Placed| placed.0.size.unsigned_abs();
        let large = files.extract_if(.., |placed| size(placed) >= limit).count();
        let small = files.extract_if(.., |placed| size(placed) < least).count();
        let mut bins = bins(files, target, size, |_, _| true);
        let alone = bins.extract_if(.., |bin| bin.len() < 2).count();
        let most =
            options.max_compacted_files.and_then(|most| most.try_into().ok()).unwrap_or(usize::MAX);
        let later = bins.drain(most.min(bins.len())..).flatten().count();
        bins.into_iter().for_each(|bin| self.pack_files(bin));
        self.leave(large, &format!("of {limit} bytes or more"));
        self.leave(small, &format!("of fewer than {least} bytes"));
        self.leave(alone, "with no other small file in the same partition");
        self.leave(
            later,
            &format!("for another run, having made the {} asked for", count(most, "file")),
        );
        Ok(())
    }

    fn rewrite(&mut self, threshold: Option<f64>) -> Result<()> {
        let threshold = threshold
            .or(self.scope.option(self.table, "rewrite_delete_threshold")?)
            .unwrap_or(0.95);
        let share = |(file, _): &Placed| {
            let in_files =
                file.delete_files.iter().map(|file| file.delete_count).max().unwrap_or(0);
            (in_files + file.inlined_deletes.len() as i64) as f64 / file.record_count.max(1) as f64
        };
        let mut files = self.live_files();
        files.retain(|placed| share(placed) > 0.0);
        let light = files.extract_if(.., |placed| share(placed) < threshold).count();
        let live_bytes = |placed: &Placed| (placed.0.size as f64 * (1.0 - share(placed))) as u64;
        let target = self.scope.target_file_size(self.table)? as u64;
        let bins = bins(files, target, live_bytes, |first, next| self.fits(next, first));
        bins.into_iter().for_each(|bin| self.pack_files(bin));
        self.leave(light, &format!("with deletes, whose share of the rows is below {threshold}"));
        Ok(())
    }

    fn leave(&mut self, files: usize, why: &str) {
        self.plan.left.extend((files > 0).then(|| format!("{} {why}", count(files, "file"))));
    }

    /// Oldest first. Those that are to be laid out by the table's present keys have no partition id.
    fn live_files(&mut self) -> Vec<Placed> {
        let mut files = std::mem::take(&mut self.survey.files);
        files.retain(|(file, _)| file.end_snapshot.is_none());
        files.sort_by_key(|(file, _)| (file.begin_snapshot, file.id));
        for (file, placement) in &mut files {
            // DuckDB would miss rows at the snapshots that had a bucket, if they left it. And the partition
            // of a registered file is only what its path claims.
            let is_current = placement.partition_id == self.survey.partition_id;
            let is_kept = (is_current || placement.is_bucketed) && !placement.values.is_empty();
            if !is_kept || file.mapping.is_some() {
                let values =
                    if is_kept { std::mem::take(&mut placement.values) } else { Vec::new() };
                *placement = Placement { values, ..Placement::default() };
            }
        }
        files
    }

    /// The columns that a file has to keep. Those that only expired snapshots had do not count.
    fn shape(&self, file: &DataFile) -> &[Column] {
        let begin = file.begin_snapshot.max(Some(SnapshotId(self.survey.oldest.0 - 1)));
        let shape = self.survey.shapes.iter().rfind(|(from, _)| Some(*from) <= begin);
        shape.map_or(&self.table.columns, |(_, columns)| columns)
    }

    /// Whether a file's rows can be kept in the columns of an earlier file.
    fn fits(&self, file: &DataFile, earlier: &DataFile) -> bool {
        let (own, other) = (self.shape(file), self.shape(earlier));
        let is_there = |part: &Column| {
            other
                .iter()
                .flat_map(Column::walk)
                .any(|known| (known.id, &known.column_type) == (part.id, &part.column_type))
        };
        std::ptr::eq(own, other) || own.iter().flat_map(Column::walk).all(is_there)
    }

    fn pack_files(&mut self, bin: Vec<Placed>) {
        let Some((first, placement)) = bin.first() else { return };
        let seen = bin.iter().map(|(file, _)| SeenFile::from(file)).collect();
        // DuckDB compacts a file by the columns of its first snapshot, and would drop any others. So
        // a file with columns from several times has to begin now.
        let (source, columns) = match bin.iter().all(|(file, _)| self.fits(file, first)) {
            true => (Source::Files(seen), self.shape(first).to_vec()),
            false => (Source::Handover(seen), self.table.columns.clone()),
        };
        let is_current = matches!(source, Source::Handover(_))
            && placement.partition_id == self.survey.partition_id;
        let placement =
            (!is_current && placement.partition_id.is_some()).then(|| placement.clone());
        self.pack(
            source,
            columns,
            bin.into_iter().map(|(file, _)| Part::File(file)).collect(),
            placement,
        );
    }

    fn pack(
        &mut self,
        source: Source,
        columns: Vec<Column>,
        parts: Vec<Part>,
        placement: Option<Placement>,
    ) {
        let is_handover = matches!(source, Source::Handover(_));
        let packing = Packing {
            columns,
            parts,
            placement,
            partition_id: self.survey.partition_id,
            oldest: (!is_handover).then_some(self.survey.oldest),
            keeps_writers: is_handover || self.survey.was_rewritten,
        };
        self.plan.jobs.push(Job::Pack(source, packing));
    }
}

/// Neighbours within one partition, until they reach the target size or cannot be `joined`.
fn bins(
    files: Vec<Placed>,
    target: u64,
    size: impl Fn(&Placed) -> u64,
    joins: impl Fn(&DataFile, &DataFile) -> bool,
) -> Vec<Vec<Placed>> {
    let mut partitions: BTreeMap<_, Vec<(u64, Vec<Placed>)>> = BTreeMap::new();
    for placed in files {
        let bins = partitions.entry((placed.1.partition_id, placed.1.values.clone())).or_default();
        match bins.last_mut() {
            Some((bytes, bin)) if *bytes < target && joins(&bin[0].0, &placed.0) => {
                *bytes += size(&placed);
                bin.push(placed);
            }
            _ => bins.push((size(&placed), vec![placed])),
        }
    }
    partitions.into_values().flatten().map(|(_, bin)| bin).collect()
}
