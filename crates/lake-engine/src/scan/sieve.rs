//! Applies a scan's filters early, so that the other columns of most rows need no decoding.
//!
//! The plan above applies them again. So a sieve may always let more rows pass, and does when it fails.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::compute::FilterBuilder;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::utils::{collect_columns, reassign_expr_columns};
use datafusion::physical_expr_common::physical_expr::is_volatile;

use crate::Result;
use crate::rows::record_batch;

/// If more than one row in so many passes, skipping the others costs more than it saves.
const WORTHWHILE: usize = 10;
/// So many row groups are then read whole before the next try.
const PAUSE: usize = 16;

pub(super) struct Sieve {
    /// The places of the tested columns among the scan's.
    pub(super) columns: Vec<usize>,
    schema: SchemaRef,
    test: Arc<dyn PhysicalExpr>,
    pause: AtomicUsize,
}

impl Sieve {
    /// `None` if the filter cannot be applied twice.
    pub(super) fn new(filter: &Arc<dyn PhysicalExpr>, scanned: &Schema) -> Option<Self> {
        (!is_volatile(filter)).then_some(())?;
        let mut columns: Vec<_> = collect_columns(filter).iter().map(|own| own.index()).collect();
        columns.sort_unstable();
        let schema = Arc::new(scanned.project(&columns).ok()?);
        let test = reassign_expr_columns(Arc::clone(filter), &schema).ok()?;
        Some(Self { columns, schema, test, pause: AtomicUsize::new(0) })
    }

    pub(super) fn is_worth_trying(&self) -> bool {
        let step = |left: usize| left.checked_sub(1);
        self.pause.fetch_update(Ordering::Relaxed, Ordering::Relaxed, step).is_err()
    }

    /// How a row group has fared.
    pub(super) fn note(&self, passed: usize, rows: usize) {
        if passed > rows / WORTHWHILE {
            self.pause.store(PAUSE, Ordering::Relaxed);
        }
    }

    /// `arrays` start with the tested columns.
    pub(super) fn apply(&self, arrays: Vec<ArrayRef>, rows: usize) -> Result<Vec<ArrayRef>> {
        let tested = arrays.iter().take(self.columns.len()).cloned().collect();
        let batch = record_batch(Arc::clone(&self.schema), tested, rows)?;
        let verdicts = self.test.evaluate(&batch).and_then(|value| value.into_array(rows)).ok();
        let Some(mask) = verdicts.as_ref().and_then(|array| array.as_boolean_opt()) else {
            return Ok(arrays);
        };
        let filter = FilterBuilder::new(mask).optimize().build();
        Ok(arrays.iter().map(|array| filter.filter(array)).collect::<Result<_, _>>()?)
    }
}
