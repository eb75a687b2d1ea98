//! Skips files by their typed statistics, and row groups by those in the footer.
//!
//! Whatever is unknown or fails here keeps the rows. Bounds leave NaN out, so a float column has
//! bounds only where the catalog says that the file has no NaN.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanArray, UInt64Array};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::pruning::PruningStatistics;
use datafusion::common::{self, ScalarValue};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_optimizer::pruning::PruningPredicateBuilder;
use lake_catalog::DataFile;
use lake_formats::parquet::Layout;
use lake_spec::arrow::{Match, cast, to_array};
use lake_spec::{Column, ColumnStats, Value};
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::basic::Type as PhysicalType;

use super::spec::{Part, ScanColumn};

#[derive(Clone, Copy)]
enum Statistic {
    Min,
    Max,
    NullCount,
}

struct Statistics<'a> {
    schema: &'a SchemaRef,
    columns: &'a [ScanColumn],
    rows: UInt64Array,
    /// One entry for each file or row group.
    summarize: &'a dyn Fn(&Column, Statistic) -> Option<ArrayRef>,
}

impl Statistics<'_> {
    /// Whether each file or row group may hold a row that passes.
    fn may_match(&self, predicate: Arc<dyn PhysicalExpr>) -> Vec<bool> {
        let pruning = PruningPredicateBuilder::new()
            .with_file_schema(Arc::clone(self.schema))
            .build(predicate);
        pruning
            .and_then(|pruning| pruning.prune(self).ok())
            .unwrap_or_else(|| vec![true; self.rows.len()])
    }

    fn summary(&self, column: &common::Column, statistic: Statistic) -> Option<ArrayRef> {
        match self.columns.get(self.schema.index_of(&column.name).ok()?)? {
            ScanColumn::Stored(column) if !column.column_type.is_nested() => {
                (self.summarize)(column, statistic)
            }
            _ => None,
        }
    }
}

impl PruningStatistics for Statistics<'_> {
    fn min_values(&self, column: &common::Column) -> Option<ArrayRef> {
        self.summary(column, Statistic::Min)
    }

    fn max_values(&self, column: &common::Column) -> Option<ArrayRef> {
        self.summary(column, Statistic::Max)
    }

    fn null_counts(&self, column: &common::Column) -> Option<ArrayRef> {
        self.summary(column, Statistic::NullCount)
    }

    fn num_containers(&self) -> usize {
        self.rows.len()
    }

    fn row_counts(&self) -> Option<ArrayRef> {
        Some(Arc::new(self.rows.clone()))
    }

    fn contained(&self, _: &common::Column, _: &HashSet<ScalarValue>) -> Option<BooleanArray> {
        None
    }
}

fn may_hold_nan(column: &Column, stats: Option<&ColumnStats>) -> bool {
    column.column_type.is_float() && stats.and_then(|stats| stats.contains_nan) != Some(false)
}

/// Removes the files that hold no row that passes `predicate`.
pub(super) fn files(
    parts: &mut Vec<Part>,
    predicate: Arc<dyn PhysicalExpr>,
    schema: &SchemaRef,
    columns: &[ScanColumn],
) {
    let summarize = |column: &Column, statistic| {
        let stats = parts.iter().map(|part| {
            if let Part::File(file) = part { file.stats.get(&column.id) } else { None }
        });
        let bounds = stats
            .clone()
            .map(|stats| stats.filter(|_| !may_hold_nan(column, stats))?.bounds.as_ref());
        match statistic {
            Statistic::Min => {
                to_array(bounds.map(|b| b.map_or(&Value::Null, |b| &b.0)), column).ok()
            }
            Statistic::Max => {
                to_array(bounds.map(|b| b.map_or(&Value::Null, |b| &b.1)), column).ok()
            }
            Statistic::NullCount => {
                let counts = stats.map(|stats| u64::try_from(stats?.null_count?).ok());
                Some(Arc::new(counts.collect::<UInt64Array>()) as ArrayRef)
            }
        }
    };
    let rows = parts.iter().map(|part| u64::try_from(part.stored_rows()).ok()).collect();
    let mut keep = Statistics { schema, columns, rows, summarize: &summarize }
        .may_match(predicate)
        .into_iter();
    parts.retain(|_| keep.next().unwrap_or(true));
}

/// Whether each row group of a file may hold a row that passes `predicate`.
pub(super) fn row_groups(
    file: &DataFile,
    layout: &Layout,
    predicate: Arc<dyn PhysicalExpr>,
    schema: &SchemaRef,
    columns: &[ScanColumn],
) -> Vec<bool> {
    let reader = layout.reader_metadata();
    let groups = reader.metadata().row_groups();
    let summarize = |column: &Column, statistic| {
        let stored = layout.columns.iter().find(|stored| stored.id == column.id)?;
        // The converter goes by name, which in a file need not be unique.
        (layout.columns.iter().filter(|other| other.name == stored.name).count() == 1)
            .then_some(())?;
        let converter =
            StatisticsConverter::try_new(&stored.name, reader.schema(), reader.parquet_schema())
                .ok()?;
        let converter = converter.with_missing_null_counts_as_zero(false);
        let leaf = converter.parquet_column_index()?;
        // Old writers compared bytes and unsigned numbers as signed.
        let is_misordered =
            groups.iter().filter_map(|group| group.column(leaf).statistics()).any(|stats| {
                stats.physical_type() == PhysicalType::INT96
                    || (stats.is_min_max_deprecated()
                        && !reader.parquet_schema().column(leaf).sort_order().is_signed())
            });
        let has_bounds = [column, stored].iter().all(|column| column.column_type.has_bounds())
            && !is_misordered
            && !may_hold_nan(stored, file.stats.get(&column.id));
        let typed = |array: Option<ArrayRef>| {
            cast(&array.filter(|_| has_bounds)?, stored, column, Match::Id).ok()
        };
        match statistic {
            Statistic::Min => typed(converter.row_group_mins(groups).ok()),
            Statistic::Max => typed(converter.row_group_maxes(groups).ok()),
            Statistic::NullCount => {
                Some(Arc::new(converter.row_group_null_counts(groups).ok()?) as ArrayRef)
            }
        }
    };
    let rows = groups.iter().map(|group| u64::try_from(group.num_rows()).ok()).collect();
    Statistics { schema, columns, rows, summarize: &summarize }.may_match(predicate)
}
