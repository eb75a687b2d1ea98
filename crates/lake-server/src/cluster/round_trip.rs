//! Tries a plan's trip out, since DataFusion's encoding drops what it does not know without a word.

use std::fmt;
use std::sync::Arc;

use datafusion_proto::bytes::{
    physical_plan_from_bytes_with_extension_codec, physical_plan_to_bytes_with_extension_codec,
};
use lake_engine::datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use lake_engine::datafusion::execution::SessionStateBuilder;
use lake_engine::datafusion::physical_plan::expressions::{CastExpr, Column};
use lake_engine::datafusion::physical_plan::projection::{ProjectionExec, ProjectionExpr};
use lake_engine::datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};
use lake_engine::datafusion::physical_plan::{DisplayFormatType, ExecutionPlan};
use lake_engine::hosting::{self, Setup};
use lake_engine::{OpenOptions, Result};

use super::codec::Codec;

type Plan = Arc<dyn ExecutionPlan>;

/// What a window function loses, in its debug form. No public method tells, and no plan shows it.
const LOST_BY_WINDOWS: [&str; 3] = ["ignore_nulls: true", "filter: Some(", "is_reversed: true"];

/// Why a plan cannot travel, as words that follow "since".
pub(super) fn obstacle(plan: &Plan, setup: &Setup) -> Option<&'static str> {
    let has = |test: fn(&Plan) -> bool| plan.exists(|step| Ok(test(step))).unwrap_or(true);
    if has(|step| step.name() == "RecursiveQueryExec") {
        Some("it is recursive")
    } else if has(|step| step.name() == "StreamingTableExec") {
        Some("it reads a file, or rows that must be computed only once")
    } else if has(is_window_at_risk) {
        Some("it has a window with FILTER or IGNORE NULLS, or one that is computed in reverse")
    } else if !arrives_as_it_is(plan, setup).unwrap_or(false) {
        Some("a step of its plan would not arrive as it is")
    } else {
        None
    }
}

fn is_window_at_risk(step: &Plan) -> bool {
    let bounded = step.downcast_ref().map(BoundedWindowAggExec::window_expr);
    let calls = bounded.or(step.downcast_ref().map(WindowAggExec::window_expr));
    let text = calls.map(|calls| format!("{calls:?}")).unwrap_or_default();
    LOST_BY_WINDOWS.iter().any(|words| text.contains(words))
}

fn arrives_as_it_is(plan: &Plan, setup: &Setup) -> Result<bool> {
    let codec = Codec(OpenOptions::new());
    let builder = SessionStateBuilder::new().with_default_features();
    let context = hosting::worker_state(builder, setup, &codec.0)?.build().task_ctx();
    let bytes = physical_plan_to_bytes_with_extension_codec(Arc::clone(plan), &codec)?;
    let back = physical_plan_from_bytes_with_extension_codec(&bytes, &context, &codec)?;
    Ok(shown(plan)? == shown(&back)?)
}

/// Without what says only whether a column may be NULL, which is worked out anew on arrival.
fn shown(plan: &Plan) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    plan.apply(|step| {
        if !step.downcast_ref().is_some_and(changes_no_value) {
            let own = fmt::from_fn(|f| step.fmt_as(DisplayFormatType::Verbose, f));
            let schema = step.schema();
            let types: Vec<_> = schema.fields().iter().map(|own| own.data_type()).collect();
            lines.push(format!("{own} of {} gives {types:?}", step.children().len()));
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(lines)
}

fn changes_no_value(projection: &ProjectionExec) -> bool {
    let [before, after] = [projection.input().schema(), projection.schema()];
    let keeps = |(place, own): (usize, &ProjectionExpr)| {
        let source = own.expr.downcast_ref::<CastExpr>().map_or(&own.expr, CastExpr::expr);
        let [before, after] = [&before, &after].map(|own| own.field(place));
        source.downcast_ref::<Column>().is_some_and(|column| column.index() == place)
            && before.data_type() == after.data_type()
    };
    before.fields().len() == after.fields().len() && projection.expr().iter().enumerate().all(keeps)
}
