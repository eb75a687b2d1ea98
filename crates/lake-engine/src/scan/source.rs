//! Runs a scan inside DataFusion's file scan, which splits and shares out the parts.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result as DataFusionResult, Statistics, internal_datafusion_err};
use datafusion::config::ConfigOptions;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{
    FileGroup, FileOpenFuture, FileOpener, FileScanConfig, FileScanConfigBuilder, FileSource,
};
use datafusion::datasource::source::DataSourceExec;
use datafusion::datasource::table_schema::TableSchema;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::physical_expr::{PhysicalExpr, conjunction_opt};
use datafusion::physical_plan::filter_pushdown::{FilterPushdownPropagation, PushedDown};
use datafusion::physical_plan::metrics::{Count, ExecutionPlanMetricsSet, MetricBuilder};
use datafusion::physical_plan::{DisplayFormatType, ExecutionPlan};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use object_store::ObjectStore;
use parking_lot::Mutex;

use super::spec::Part;
use super::{file, sequence};

/// The name of the one entry of a scan that reads its parts in sequence.
pub(super) const ALL_PARTS: &str = "all";
/// The name of the metric.
pub const FILES_READ: &str = "data_files_read";

/// An entry is named by its place in the spec.
pub(super) fn entry(index: usize, part: &Part) -> PartitionedFile {
    let kind = if matches!(part, Part::File(_)) { "file" } else { "inlined" };
    PartitionedFile::new(format!("{index}/{kind}"), part.size().unsigned_abs())
}

pub(super) fn plan(request: file::Request, is_in_sequence: bool) -> Arc<dyn ExecutionPlan> {
    let entries = request.spec.parts.iter().enumerate().map(|(index, part)| entry(index, part));
    let group = match is_in_sequence {
        true => vec![PartitionedFile::new(ALL_PARTS, 1)].into(),
        false => entries.collect(),
    };
    of_groups(request, vec![group], None)
}

/// With a partition for each group.
pub(super) fn of_groups(
    request: file::Request,
    groups: Vec<FileGroup>,
    limit: Option<usize>,
) -> Arc<dyn ExecutionPlan> {
    let file::Request { spec, schema, .. } = &request;
    // Inexact, or DataFusion would answer `count(*)` from it and miss the deletes.
    let rows = spec
        .parts
        .iter()
        .map(|part| usize::try_from(part.stored_rows()).unwrap_or(0))
        .fold(0, usize::saturating_add);
    let statistics = Statistics::new_unknown(schema).with_num_rows(Precision::Inexact(rows));
    let metrics = ExecutionPlanMetricsSet::new();
    let source = LakeSource {
        schema: TableSchema::builder(Arc::clone(schema)).build(),
        request,
        files_read: MetricBuilder::new(&metrics).global_counter(FILES_READ),
        metrics,
        opened: Arc::default(),
    };
    // The URL is a formality: each file finds its own store.
    let config = FileScanConfigBuilder::new(ObjectStoreUrl::local_filesystem(), Arc::new(source));
    let config = config.with_file_groups(groups).with_statistics(statistics).with_limit(limit);
    DataSourceExec::from_data_source(config.build())
}

pub(super) fn of(plan: &Arc<dyn ExecutionPlan>) -> Option<(&FileScanConfig, &LakeSource)> {
    plan.downcast_ref::<DataSourceExec>()?.downcast_to_file_source()
}

/// A line for each scan of a lake's table in `plan`, with the files that it reads and skips.
pub(crate) fn describe_scans(plan: &Arc<dyn ExecutionPlan>, has_run: bool) -> Vec<String> {
    let Some((_, source)) = of(plan) else {
        return plan
            .children()
            .into_iter()
            .flat_map(|child| describe_scans(child, has_run))
            .collect();
    };
    let spec = &source.request.spec;
    let (verb, read) = if has_run {
        ("read", source.opened.lock().len())
    } else {
        ("to_read", Part::count_files(&spec.parts))
    };
    let skipped = spec.all_files.unwrap_or(0).saturating_sub(read);
    vec![format!(
        "Scan of {} at snapshot {}: files_{verb}={read}, files_skipped={skipped}",
        spec.table, spec.snapshot
    )]
}

#[derive(Clone)]
pub(super) struct LakeSource {
    schema: TableSchema,
    pub(super) request: file::Request,
    files_read: Count,
    metrics: ExecutionPlanMetricsSet,
    /// The parts that are files and have been opened.
    opened: Arc<Mutex<HashSet<usize>>>,
}

impl FileSource for LakeSource {
    fn create_file_opener(
        &self,
        _: Arc<dyn ObjectStore>,
        _: &FileScanConfig,
        _: usize,
    ) -> DataFusionResult<Arc<dyn FileOpener>> {
        Ok(Arc::new(self.clone()))
    }

    fn table_schema(&self) -> &TableSchema {
        &self.schema
    }

    fn with_batch_size(&self, batch_size: usize) -> Arc<dyn FileSource> {
        Arc::new(Self {
            request: file::Request { batch_size, ..self.request.clone() },
            ..self.clone()
        })
    }

    fn metrics(&self) -> &ExecutionPlanMetricsSet {
        &self.metrics
    }

    fn file_type(&self) -> &str {
        "ducklake"
    }

    fn fmt_extra(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let spec = &self.request.spec;
        let files = Part::count_files(&spec.parts);
        write!(f, ", table={}, snapshot={}, data_files={files}", spec.table, spec.snapshot)?;
        self.request.pruning().iter().try_for_each(|predicate| write!(f, ", predicate={predicate}"))
    }

    /// Filters only skip row groups here, so the plan above still applies them.
    fn try_pushdown_filters(
        &self,
        filters: Vec<Arc<dyn PhysicalExpr>>,
        _: &ConfigOptions,
    ) -> DataFusionResult<FilterPushdownPropagation<Arc<dyn FileSource>>> {
        let not_applied = FilterPushdownPropagation::with_parent_pushdown_result(vec![
                PushedDown::No;
                filters.len()
            ]);
        let mut source = self.clone();
        source.request.predicate =
            conjunction_opt(source.request.predicate.into_iter().chain(filters));
        Ok(not_applied.with_updated_node(Arc::new(source)))
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> DataFusionResult<TreeNodeRecursion>,
    ) -> DataFusionResult<TreeNodeRecursion> {
        self.request.predicate.as_ref().map_or(Ok(TreeNodeRecursion::Continue), visit)
    }
}

impl LakeSource {
    fn note_opened(&self, index: usize) {
        if matches!(self.request.spec.parts.get(index), Some(Part::File(_))) {
            self.files_read.add(self.opened.lock().insert(index).into());
        }
    }
}

impl FileOpener for LakeSource {
    fn open(&self, entry: PartitionedFile) -> DataFusionResult<FileOpenFuture> {
        let (mut request, spec) = (self.request.clone(), Arc::clone(&self.request.spec));
        if entry.path().as_ref() == ALL_PARTS {
            let (source, places) = (self.clone(), 0..spec.parts.len());
            let parts = places.map(move |index| spec.parts[index].clone());
            let batches = sequence::read(request, parts, move |index| source.note_opened(index));
            return Ok(std::future::ready(Ok(batches.err_into().boxed())).boxed());
        }
        let index =
            entry.path().parts().next().and_then(|part| part.as_ref().parse::<usize>().ok());
        let part = index.and_then(|index| spec.parts.get(index)).cloned();
        let part =
            part.ok_or_else(|| internal_datafusion_err!("a scan has lost one of its parts"))?;
        index.into_iter().for_each(|index| self.note_opened(index));
        if let Some(range) = &entry.range {
            request.bytes = range.start..range.end;
        }
        Ok(async move {
            let groups = sequence::row_groups(request, part).await?;
            Ok(stream::iter(groups).flatten().err_into().boxed())
        }
        .boxed())
    }
}
