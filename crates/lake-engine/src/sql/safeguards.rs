//! Keeps DataFusion's rewrites from changing an answer.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::{split_binary_owned, split_conjunction_owned};
use datafusion::logical_expr::{BinaryExpr, Expr, Filter, LogicalPlan, Operator, lit, when};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

use datafusion::config::ConfigOptions;
use datafusion::logical_expr::JoinType;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::joins::{HashJoinExec, NestedLoopJoinExec, SortMergeJoinExec};
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::{
    ExecutionPlan, ExecutionPlanProperties, replace_children_if_necessary,
};

use super::functions::{Typed, can_reject_input, opaque};

/// An optimiser rule that mends each expression in which some part is at risk.
#[derive(Debug)]
pub(crate) struct Safeguard {
    name: &'static str,
    is_at_risk: fn(&Expr) -> bool,
    mend: fn(Expr) -> Result<Expr>,
}

/// Runs before each round of simplification, which treats two `IN` lists of one subject as sets.
/// That is wrong for a NULL subject, and for members that are NULL or not constant.
pub(crate) const KEEP_LISTS_APART: Safeguard =
    Safeguard { name: "keep_lists_apart", is_at_risk: joins_lists, mend: with_lists_apart };

/// Runs after each round, which may have made a list of `x = 0 OR x = 1 OR …`. A list finds floats
/// by their bits, so it needs both 0.0 and -0.0.
pub(crate) const LIST_BOTH_ZEROS: Safeguard = Safeguard {
    name: "list_both_zeros",
    is_at_risk: |expr| missing_zero(expr).is_some(),
    mend: with_both_zeros,
};

impl OptimizerRule for Safeguard {
    fn name(&self) -> &str {
        self.name
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::BottomUp)
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        _: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        let names = NamePreserver::new(&plan);
        plan.map_expressions(|expr| {
            if !expr.exists(|part| Ok((self.is_at_risk)(part)))? {
                return Ok(Transformed::no(expr));
            }
            let name = names.save(&expr);
            Ok(Transformed::yes(name.restore((self.mend)(expr)?)))
        })
    }
}

pub(super) fn with_both_zeros(expr: Expr) -> Result<Expr> {
    let complete = |part: Expr| match (missing_zero(&part), part) {
        (Some(zero), Expr::InList(mut list)) => {
            list.list.push(zero);
            Ok(Transformed::yes(Expr::InList(list)))
        }
        (_, other) => Ok(Transformed::no(other)),
    };
    Ok(expr.transform_up(complete)?.data)
}

fn missing_zero(expr: &Expr) -> Option<Expr> {
    let Expr::InList(list) = expr else { return None };
    let other_zero = |item: &Expr| match item.as_literal()? {
        ScalarValue::Float32(Some(zero)) if *zero == 0.0 => Some(lit(-zero)),
        ScalarValue::Float64(Some(zero)) if *zero == 0.0 => Some(lit(-zero)),
        _ => None,
    };
    list.list.iter().filter_map(other_zero).find(|zero| !list.list.contains(zero))
}

pub(super) fn with_lists_apart(expr: Expr) -> Result<Expr> {
    let shield = |expr: Expr| match (joins_lists(&expr), expr) {
        (true, Expr::BinaryExpr(BinaryExpr { left, op, right })) => Ok(Transformed::yes(
            Expr::BinaryExpr(BinaryExpr::new(left, op, Box::new(opaque(Typed::boolean(*right))))),
        )),
        (_, other) => Ok(Transformed::no(other)),
    };
    Ok(expr.transform_up(shield)?.data)
}

fn joins_lists(expr: &Expr) -> bool {
    let Expr::BinaryExpr(BinaryExpr { left, op: op @ (Operator::And | Operator::Or), right }) =
        expr
    else {
        return false;
    };
    // Under OR, lists that are not negated are merely joined, which is right.
    as_list(left)
        .zip(as_list(right))
        .is_some_and(|(a, b)| a.0 == b.0 && (*op == Operator::And || (a.1 && b.1)))
}

/// The subject of what is an `IN` list or will become one, and whether it is negated.
fn as_list(expr: &Expr) -> Option<(&Expr, bool)> {
    fn subject(expr: &Expr) -> Option<&Expr> {
        match expr {
            Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) => {
                Some(if matches!(**left, Expr::Literal(..)) { right } else { left })
            }
            other => as_list(other).map(|(subject, _)| subject),
        }
    }
    match expr {
        Expr::InList(list) => Some((&list.expr, list.negated)),
        Expr::Not(inner) => as_list(inner).map(|(subject, negated)| (subject, !negated)),
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or, .. }) => {
            Some((subject(left)?, false))
        }
        _ => None,
    }
}

/// Has a filter try a cast of text, and its like, only on the rows that its other conditions leave
/// open. DataFusion evaluates all of `x <> 'NA' AND x::INTEGER > 3` on all rows.
pub(super) fn with_guarded_filters(plan: LogicalPlan) -> Result<LogicalPlan> {
    let guard = |node: LogicalPlan| match node {
        LogicalPlan::Filter(filter) if can_reject_input(&filter.predicate) => {
            let filter = Filter::try_new(guarded(filter.predicate)?, Arc::clone(&filter.input))?;
            Ok(Transformed::yes(LogicalPlan::Filter(filter)))
        }
        other => Ok(Transformed::no(other)),
    };
    Ok(plan.transform_up(guard)?.data)
}

/// An expression that is true for the same rows.
fn guarded(condition: Expr) -> Result<Expr> {
    let is_and = match &condition {
        Expr::BinaryExpr(BinaryExpr { op: op @ (Operator::And | Operator::Or), .. })
            if can_reject_input(&condition) =>
        {
            *op == Operator::And
        }
        _ => return Ok(condition),
    };
    let parts = if is_and {
        split_conjunction_owned(condition)
    } else {
        split_binary_owned(condition, Operator::Or)
    };
    let (risky, safe): (Vec<_>, Vec<_>) = parts.into_iter().partition(can_reject_input);
    let mut steps = when(lit(false), lit(false));
    for part in safe.iter().cloned().map(Ok).chain(risky.into_iter().map(guarded)) {
        steps.when(if is_and { part?.is_not_true() } else { part? }, lit(!is_and));
    }
    // The safe parts stay in sight, so that they still prune row groups.
    let pruning = safe.into_iter().filter(|part| is_and && !part.is_volatile());
    Ok(pruning.rfold(steps.otherwise(lit(is_and))?, |rest, part| part.and(rest)))
}

/// DataFusion believes that a column which is constant in one side of an outer join is so after it
/// too, where it is also NULL, and then neither sorts nor groups by it. A union has no such beliefs.
#[derive(Debug)]
pub(crate) struct ForgetPaddedConstants;

impl PhysicalOptimizerRule for ForgetPaddedConstants {
    fn name(&self) -> &str {
        "forget_padded_constants"
    }

    fn schema_check(&self) -> bool {
        true
    }

    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        _: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let forget = |join: Arc<dyn ExecutionPlan>| {
            let hashed = join.downcast_ref::<HashJoinExec>().map(HashJoinExec::join_type);
            let is_padded = match hashed
                .or(join
                    .downcast_ref::<SortMergeJoinExec>()
                    .map(SortMergeJoinExec::join_type)
                    .as_ref())
                .or(join.downcast_ref::<NestedLoopJoinExec>().map(NestedLoopJoinExec::join_type))
            {
                Some(JoinType::Left) => [false, true],
                Some(JoinType::Right) => [true, false],
                Some(JoinType::Full) => [true, true],
                _ => return Ok(Transformed::no(join)),
            };
            let side = |(side, is_padded): (&Arc<dyn ExecutionPlan>, bool)| match is_padded
                && !side.equivalence_properties().constants().is_empty()
            {
                true => UnionExec::try_new(vec![
                    Arc::clone(side),
                    Arc::new(EmptyExec::new(side.schema())),
                ]),
                false => Ok(Arc::clone(side)),
            };
            let sides =
                join.children().into_iter().zip(is_padded).map(side).collect::<Result<_>>()?;
            replace_children_if_necessary(join, sides).map(Transformed::yes)
        };
        Ok(plan.transform_up(forget)?.data)
    }
}
