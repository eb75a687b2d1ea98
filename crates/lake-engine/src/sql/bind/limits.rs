//! Bounds on what a statement grows to. Aliases, macros and views are written out wherever they are
//! named, so the parser's limits on the text do not bound the plan.

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{Expr, LogicalPlan};

use crate::{Error, Result};

pub(super) const MAX_RELATIONS: usize = 20_000;
const MAX_NODES: usize = 100_000;
/// DataFusion recurses once for each level as it computes, on threads whose stacks are not ours.
/// A debug build fills 2 MB with 560 levels. The parser takes 400, and casts add some.
const MAX_HEIGHT: usize = 440;
const MAX_DEPTH_OF_STEPS: usize = 500;

/// The height of an expression. `visit` sees each part, which `budget` counts down.
fn height(expr: &Expr, budget: &mut usize, visit: &dyn Fn(&Expr)) -> usize {
    visit(expr);
    *budget = budget.saturating_sub(usize::from(!matches!(expr, Expr::Literal(..))));
    let mut highest = 0;
    // Nothing in the walk can fail.
    let _ = expr.apply_children(|child| {
        highest = highest.max(height(child, budget, visit));
        Ok(if *budget == 0 { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue })
    });
    // These need several times the stack of a call.
    highest + if matches!(expr, Expr::Case(_)) { 3 } else { 1 }
}

pub(super) fn check_expr(expr: &Expr, visit: &dyn Fn(&Expr)) -> Result<()> {
    let mut budget = MAX_NODES;
    match height(expr, &mut budget, visit) {
        _ if budget == 0 => Err(Error::too_large()),
        height if height > MAX_HEIGHT => Err(Error::too_deep()),
        _ => Ok(()),
    }
}

/// DataFusion merges the expressions of successive steps, so their heights add up.
pub(super) fn check_plan(plan: &LogicalPlan) -> Result<()> {
    fn plan_height(plan: &LogicalPlan, depth: usize, steps: &mut usize) -> Result<usize> {
        *steps += 1;
        if *steps > 5 * MAX_RELATIONS {
            return Err(Error::too_large());
        }
        if depth > MAX_DEPTH_OF_STEPS {
            return Err(Error::too_deep());
        }
        let (mut own, mut below) = (0, 0);
        plan.apply_expressions(|expr| {
            // A merge takes the alias off the top, and the column off the bottom.
            let merged = 1 + usize::from(matches!(expr, Expr::Alias(_)));
            own = own.max(height(expr, &mut { usize::MAX }, &|_| {}).saturating_sub(merged));
            Ok(TreeNodeRecursion::Continue)
        })?;
        for input in plan.inputs() {
            below = below.max(plan_height(input, depth + 1, steps)?);
        }
        Ok(own + below)
    }
    if plan_height(plan, 0, &mut 0)? > MAX_HEIGHT { Err(Error::too_deep()) } else { Ok(()) }
}
