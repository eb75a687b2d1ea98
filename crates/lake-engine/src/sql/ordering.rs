//! The order of rows where a query states none, which DuckDB keeps and DataFusion does not.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::{Expr, LogicalPlan, WindowFrameUnits, WindowFunctionDefinition};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};

use super::functions::is_order_sensitive;
use crate::Result;

/// A limit that no table reaches. DataFusion drops a sort that it sees no use for, unless it has one.
const NO_LIMIT: usize = 1 << 60;

/// The plans to run one after another, each with whether it must run on one thread.
pub(super) fn parts(plan: LogicalPlan) -> Result<Vec<(LogicalPlan, bool)>> {
    if let LogicalPlan::Union(union) = plan {
        let inputs = union.inputs.into_iter().map(|input| parts(Arc::unwrap_or_clone(input)));
        return Ok(inputs.collect::<Result<Vec<_>>>()?.concat());
    }
    if !plan.exists(|node| Ok(reads_order(node)))? {
        let is_ordered = shows_order(&plan, false);
        return Ok(vec![(plan, is_ordered)]);
    }
    let pin = |reader: LogicalPlan| match reads_order(&reader) {
        true => reader.map_children(|input| input.transform_down(pin_sort)),
        false => Ok(Transformed::no(reader)),
    };
    Ok(vec![(plan.transform_down(pin)?.data, true)])
}

fn pin_sort(node: LogicalPlan) -> datafusion::common::Result<Transformed<LogicalPlan>> {
    Ok(match node {
        LogicalPlan::Sort(mut sort) => {
            sort.fetch.get_or_insert(NO_LIMIT);
            Transformed::yes(LogicalPlan::Sort(sort))
        }
        other => Transformed::no(other),
    })
}

/// Whether a step's values depend on the order of its input, as those of `string_agg(x)` do.
fn reads_order(node: &LogicalPlan) -> bool {
    let calls = match node {
        LogicalPlan::Aggregate(aggregate) => &aggregate.aggr_expr,
        LogicalPlan::Window(window) => &window.window_expr,
        _ => return false,
    };
    calls.iter().any(|call| {
        match if let Expr::Alias(alias) = call { alias.expr.as_ref() } else { call } {
            Expr::AggregateFunction(call) => is_order_sensitive(&call.func),
            Expr::WindowFunction(call)
                if call.params.order_by.iter().all(|key| !key.expr.any_column_refs()) =>
            {
                let frame = &call.params.window_frame;
                match &call.fun {
                    WindowFunctionDefinition::AggregateUDF(function) => {
                        let is_whole =
                            frame.start_bound.is_unbounded() && frame.end_bound.is_unbounded();
                        is_order_sensitive(function)
                            || (frame.units == WindowFrameUnits::Rows && !is_whole)
                    }
                    WindowFunctionDefinition::WindowUDF(_) => true,
                }
            }
            _ => false,
        }
    })
}

/// Whether the rows of a scan or a sort reach the result through steps that would mix them on several threads.
fn shows_order(node: &LogicalPlan, is_mixed: bool) -> bool {
    use LogicalPlan as P;
    match node {
        P::Projection(_) | P::Limit(_) => {
            node.inputs().iter().any(|input| shows_order(input, is_mixed))
        }
        P::Filter(_) | P::Unnest(_) | P::Union(_) => {
            node.inputs().iter().any(|input| shows_order(input, true))
        }
        P::TableScan(_) | P::EmptyRelation(_) | P::RecursiveQuery(_) => true,
        P::Sort(_) => is_mixed,
        _ => false,
    }
}

/// The plan with partitions that can be read one after another.
pub(super) fn in_sequence(
    plan: Arc<dyn ExecutionPlan>,
    is_ordered: bool,
) -> Arc<dyn ExecutionPlan> {
    match is_ordered || plan.output_partitioning().partition_count() < 2 {
        true => plan,
        false => Arc::new(CoalescePartitionsExec::new(plan)),
    }
}
