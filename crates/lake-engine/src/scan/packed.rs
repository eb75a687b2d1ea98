//! A scan in shares for several machines, and each share as plain values.
#![allow(missing_docs)]

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::ExecutionPlan;
use serde::{Deserialize, Serialize};

use super::file::Request;
use super::sieve::Sieve;
use super::source::{self, ALL_PARTS, LakeSource};
use super::spec::{Part, ScanSpec};
use crate::OpenOptions;

/// Less than this is not worth a request to another machine, unless it is a file of its own.
const LEAST_SHARE: i64 = 1 << 20;

/// Its name, its size and the bytes that are wanted.
type Entry = (String, u64, Option<Range<i64>>);

#[derive(Serialize, Deserialize)]
pub struct PackedScan {
    spec: Arc<ScanSpec>,
    /// What relative paths are taken from.
    base: PathBuf,
    bytes: Range<i64>,
    /// One for each partition.
    groups: Vec<Vec<Entry>>,
    limit: Option<usize>,
}

/// All of a scan. The schema and the expressions are for DataFusion to encode.
pub struct ScanParts {
    pub scan: PackedScan,
    pub schema: SchemaRef,
    pub filters: [Option<Arc<dyn PhysicalExpr>>; 2],
}

impl ScanParts {
    /// `None` unless the step is a scan of a lake's table.
    pub fn of(plan: &Arc<dyn ExecutionPlan>) -> Option<Self> {
        let (config, LakeSource { request, .. }) = source::of(plan)?;
        let entry = |own: &PartitionedFile| {
            let range = own.range.as_ref().map(|range| range.start..range.end);
            (own.path().to_string(), own.object_meta.size, range)
        };
        let scan = PackedScan {
            spec: Arc::clone(&request.spec),
            base: request.storage.base().into(),
            bytes: request.bytes.clone(),
            groups: config.file_groups.iter().map(|own| own.iter().map(entry).collect()).collect(),
            limit: config.limit,
        };
        let filters = [request.filter.clone(), request.predicate.clone()];
        Some(Self { scan, schema: Arc::clone(&request.schema), filters })
    }

    /// The scan again, with the credentials and the memory of `options`.
    pub fn into_plan(self, options: &OpenOptions) -> Arc<dyn ExecutionPlan> {
        let Self { scan, schema, filters: [filter, predicate] } = self;
        let sieve = filter.as_ref().and_then(|own| Sieve::new(own, &schema)).map(Arc::new);
        let whole =
            Request::without_lake(scan.spec, options.storage.based_at(&scan.base), &options.memory);
        let request = Request { schema, filter, predicate, sieve, bytes: scan.bytes, ..whole };
        let entry = |(name, size, range): Entry| {
            let whole = PartitionedFile::new(name, size);
            range.into_iter().fold(whole, |own, range| own.with_range(range.start, range.end))
        };
        let groups = scan.groups.into_iter().map(|own| own.into_iter().map(entry).collect());
        source::of_groups(request, groups.collect(), scan.limit)
    }
}

/// The ways to divide one scan.
pub struct Shares<'a> {
    request: &'a Request,
    partitions: usize,
    limit: Option<usize>,
    is_in_sequence: bool,
}

impl<'a> Shares<'a> {
    /// `None` unless the step is a scan of a lake's table.
    pub fn of(plan: &'a Arc<dyn ExecutionPlan>) -> Option<Self> {
        let (config, LakeSource { request, .. }) = source::of(plan)?;
        let mut entries = config.file_groups.iter().flat_map(|group| group.iter());
        let is_in_sequence = entries.any(|entry| entry.path().as_ref() == ALL_PARTS);
        let partitions = config.file_groups.len().max(1);
        Some(Self { request, partitions, limit: config.limit, is_in_sequence })
    }

    /// How many machines it can keep busy.
    pub fn most(&self) -> usize {
        let parts = &self.request.spec.parts;
        let bytes = parts.iter().map(Part::size).fold(0, i64::saturating_add);
        match Part::count_files(parts) {
            0 => 1,
            // With one share the file would be read here, and not by a worker.
            files => files.max(usize::try_from(bytes / LEAST_SHARE).unwrap_or(0)).max(2),
        }
    }

    /// Scans that have each row once, and one after another have the rows in their order.
    pub fn divide(&self, count: usize) -> Vec<Arc<dyn ExecutionPlan>> {
        let sizes: Vec<_> = self.request.spec.parts.iter().map(Part::size).collect();
        let runs = runs(&sizes, count.max(1) * self.partitions);
        runs.chunks(self.partitions).map(|own| self.share(own)).collect()
    }

    fn share(&self, runs: &[Run]) -> Arc<dyn ExecutionPlan> {
        let (spec, mut pieces) = (&self.request.spec, runs.iter().flatten());
        let ends = pieces.next().map(|first| (first, pieces.last().unwrap_or(first)));
        let places = ends.map_or(0..0, |(first, last)| first.0..last.0 + 1);
        let parts = spec.parts[places.clone()].to_vec();
        let mut request =
            Request { spec: Arc::new(spec.with_parts(parts)), ..self.request.clone() };
        if self.is_in_sequence {
            request.bytes = ends.map_or(0..0, |(first, last)| first.1.start..last.1.end);
            return source::plan(request, true);
        }
        let entry = |(place, bytes): &(usize, Range<i64>)| {
            source::entry(place - places.start, &spec.parts[*place])
                .with_range(bytes.start, bytes.end)
        };
        let groups = runs.iter().map(|run| run.iter().map(entry).collect()).collect();
        source::of_groups(request, groups, self.limit)
    }
}

/// Pieces of parts: the place of each, and some of its bytes.
type Run = Vec<(usize, Range<i64>)>;

/// Cuts parts that lie end to end into so many runs of about one length.
fn runs(sizes: &[i64], count: usize) -> Vec<Run> {
    let total: i128 = sizes.iter().copied().map(i128::from).sum();
    let length = total / count as i128 + 1;
    let (mut runs, mut start) = (vec![Run::new(); count], 0);
    for (place, size) in sizes.iter().copied().map(i128::from).enumerate() {
        for run in start / length..=(start + size - 1) / length {
            let [from, to] = [run, run + 1].map(|cut| (cut * length - start).clamp(0, size) as i64);
            runs[run as usize].push((place, from..to));
        }
        start += size;
    }
    runs
}

#[cfg(test)]
mod tests {
    #[test]
    fn runs_have_each_byte_once_and_in_order() {
        for sizes in [&[][..], &[1], &[1, 1, 1], &[10, 1, 25, 1, 3], &[12, 12, 12]] {
            let bytes = |(place, size): (usize, &i64)| (0..*size).map(move |byte| (place, byte));
            let expected: Vec<_> = sizes.iter().enumerate().flat_map(bytes).collect();
            for count in 1..9 {
                let runs = super::runs(sizes, count);
                assert_eq!(runs.len(), count);
                let pieces = runs.into_iter().flatten().inspect(|own| assert!(!own.1.is_empty()));
                let found = pieces.flat_map(|(place, bytes)| bytes.map(move |byte| (place, byte)));
                assert_eq!(found.collect::<Vec<_>>(), expected);
            }
        }
    }
}
