//! Keeps an aggregate from computing groups that a join with a few filtered rows would drop.
//!
//! Each correlated subquery, such as the mean of each subject at one site, is planned as such a join.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, NullEquality, Result};
use datafusion::logical_expr::{Expr, Join, JoinType, LogicalPlan};

use super::Chooser;
use super::estimate::Estimate;
use crate::scan::LakeTable;

/// The filtered table is read once more, which pays if it has at most this share of the aggregated rows,
/// and its filter leaves at most this share of the groups.
const SHARE: f64 = 0.1;

pub(super) fn aggregates(plan: LogicalPlan) -> Result<LogicalPlan> {
    let narrow = |node: LogicalPlan| {
        let LogicalPlan::Join(join) = &node else { return Ok(Transformed::no(node)) };
        let Some(right) = narrowed_right(join) else { return Ok(Transformed::no(node)) };
        Ok(Transformed::yes(LogicalPlan::Join(Join { right: Arc::new(right), ..join.clone() })))
    };
    Ok(plan.transform_up(narrow)?.data)
}

fn narrowed_right(join: &Join) -> Option<LogicalPlan> {
    let drops_right = matches!(join.join_type, JoinType::Inner | JoinType::Left);
    (drops_right && join.null_equality == NullEquality::NullEqualsNothing).then_some(())?;
    join.on.iter().find_map(|(ours, theirs)| {
        let (few, key) = filtered_table(&join.left, ours.try_as_col()?)?;
        with_groups_among(&join.right, theirs.try_as_col()?, &|rows, group| {
            semi_join([rows, few], [group, &key], join)
        })
    })
}

/// The column of its input that a step's `column` is, given what it computes.
fn source<'a>(plan: &LogicalPlan, exprs: &'a [Expr], column: &Column) -> Option<&'a Column> {
    match exprs.get(plan.schema().maybe_index_of_column(column)?)? {
        Expr::Alias(alias) => alias.expr.try_as_col(),
        other => other.try_as_col(),
    }
}

/// A part of `plan` that has every value of `column`, and the same rows each time that it runs.
fn filtered_table<'a>(plan: &'a LogicalPlan, column: &Column) -> Option<(&'a LogicalPlan, Column)> {
    match plan {
        LogicalPlan::Filter(filter) => match filter.input.as_ref() {
            LogicalPlan::TableScan(scan) if !filter.predicate.is_volatile() => {
                LakeTable::of(scan).map(|_| (plan, column.clone()))
            }
            input => filtered_table(input, column),
        },
        LogicalPlan::Projection(own) => {
            filtered_table(&own.input, source(plan, &own.expr, column)?)
        }
        LogicalPlan::Join(own) => {
            let side =
                [&own.left, &own.right].into_iter().find(|own| own.schema().has_column(column));
            filtered_table(side?, column)
        }
        _ => None,
    }
}

/// `plan`, if it is an aggregate by `column`, over what `narrow` leaves of its rows.
fn with_groups_among(
    plan: &LogicalPlan,
    column: &Column,
    narrow: &dyn Fn(&LogicalPlan, &Column) -> Option<LogicalPlan>,
) -> Option<LogicalPlan> {
    let input = match plan {
        LogicalPlan::Projection(own) => {
            with_groups_among(&own.input, source(plan, &own.expr, column)?, narrow)
        }
        LogicalPlan::Aggregate(own) => narrow(&own.input, source(plan, &own.group_expr, column)?),
        _ => None,
    }?;
    plan.clone().map_children(|_| Ok(Transformed::yes(input.clone()))).ok().map(|new| new.data)
}

/// The rows that have the key of one of the few, if those are few enough.
fn semi_join(
    [rows, few]: [&LogicalPlan; 2],
    keys: [&Column; 2],
    model: &Join,
) -> Option<LogicalPlan> {
    let (mut of_rows, mut of_few) = (Chooser::default(), Chooser::default());
    let sizes =
        [of_rows.visit(rows.clone()).ok()?.estimate, of_few.visit(few.clone()).ok()?.estimate];
    let on = vec![(Expr::Column(keys[0].clone()), Expr::Column(keys[1].clone()))];
    let left = Estimate::of_join([&sizes[0], &sizes[1]], JoinType::LeftSemi, &on, &[]).rows;
    let are_apart = few.schema().columns().iter().all(|own| !rows.schema().has_column(own));
    (are_apart && left.max(of_few.largest_table) <= sizes[0].rows * SHARE).then_some(())?;
    let [rows, few] = [rows, few].map(|side| Arc::new(side.clone()));
    let (kind, how, nulls) = (JoinType::LeftSemi, model.join_constraint, model.null_equality);
    Join::try_new(rows, few, on, None, kind, how, nulls, false).ok().map(LogicalPlan::Join)
}
