//! Chooses the order of joins, and the side of each that is hashed, by estimates of their rows.
//!
//! DataFusion joins in the order of the SQL. An estimate only ever decides how fast an answer comes.

mod counted;
mod estimate;
mod graph;
mod narrow;
mod split;

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, Result, not_impl_err};
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::{Expr, Join, JoinType, LogicalPlan, Projection};

pub(super) use self::counted::counted;
use self::estimate::Estimate;
use self::graph::Graph;
use self::split::SplitJoins;

/// With no more rows than this in any table, any order will do.
const FEW_ROWS: f64 = 10_000.0;

/// A plan, and what it is thought to return.
struct Sized {
    plan: LogicalPlan,
    estimate: Estimate,
}

#[derive(Default)]
struct Chooser {
    largest_table: f64,
    split: SplitJoins,
}

/// The plan stays as it is if the size of one of its sources is unknown.
pub(super) fn choose(plan: LogicalPlan, state: &mut SessionState) -> LogicalPlan {
    if !plan.exists(|node| Ok(matches!(node, LogicalPlan::Join(_)))).unwrap_or(false) {
        return plan;
    }
    let mut chooser = Chooser::default();
    match narrow::aggregates(plan.clone()).and_then(|plan| chooser.visit(plan)) {
        Ok(chosen) if chooser.largest_table > FEW_ROWS => {
            let optimizer = &mut state.config_mut().options_mut().optimizer;
            (optimizer.join_reordering, optimizer.repartition_joins) = (false, false);
            if !chooser.split.is_empty() {
                let mut rules = state.physical_optimizers().to_vec();
                rules.insert(0, Arc::new(chooser.split));
                let builder = SessionStateBuilder::new_from_existing(state.clone());
                *state = builder.with_physical_optimizer_rules(rules).build();
                state.mark_start_execution();
            }
            chosen.plan
        }
        _ => plan,
    }
}

impl Chooser {
    fn visit(&mut self, plan: LogicalPlan) -> Result<Sized> {
        let columns = plan.schema().columns();
        if let Some(graph) = Graph::of(&plan) {
            return graph.join_all(self, &columns)?.with_columns(&columns);
        }
        match plan {
            LogicalPlan::Join(join) => {
                let left = self.visit(LogicalPlan::clone(&join.left))?;
                let right = self.visit(LogicalPlan::clone(&join.right))?;
                let estimate = Estimate::of_join(
                    [&left.estimate, &right.estimate],
                    join.join_type,
                    &join.on,
                    join.filter.as_slice(),
                );
                let plan = self.join([left, right], join)?;
                Sized { plan, estimate }.with_columns(&columns)
            }
            LogicalPlan::TableScan(ref scan) => {
                let Some(estimate) = Estimate::of_scan(scan) else {
                    return not_impl_err!("the size of {} is unknown", scan.table_name);
                };
                self.largest_table = self.largest_table.max(estimate.rows);
                Ok(Sized { plan, estimate })
            }
            other => {
                let mut inputs = Vec::new();
                let plan = other.map_children(|input| {
                    let Sized { plan, estimate } = self.visit(input)?;
                    inputs.push(estimate);
                    Ok(Transformed::yes(plan))
                })?;
                Ok(Sized { estimate: Estimate::of_step(&plan.data, inputs), plan: plan.data })
            }
        }
    }

    /// Joins these sides as `like` does its own. DataFusion hashes the left, so the smaller goes there.
    fn join(&mut self, [mut left, mut right]: [Sized; 2], like: Join) -> Result<LogicalPlan> {
        let Join {
            mut on, filter, mut join_type, join_constraint, null_equality, null_aware, ..
        } = like;
        let can_swap =
            !null_aware && !matches!(join_type, JoinType::LeftMark | JoinType::RightMark);
        if can_swap && left.size() > right.size() {
            (left, right, join_type) = (right, left, join_type.swap());
            on.iter_mut().for_each(|(ours, theirs)| std::mem::swap(ours, theirs));
        }
        self.split.consider(&left, &right);
        let [left, right] = [left, right].map(|side| Arc::new(side.plan));
        Join::try_new(
            left,
            right,
            on,
            filter,
            join_type,
            join_constraint,
            null_equality,
            null_aware,
        )
        .map(LogicalPlan::Join)
    }
}

impl Sized {
    /// A row in a hash table costs about two columns more.
    fn size(&self) -> f64 {
        self.estimate.rows * (self.plan.schema().fields().len() + 2) as f64
    }

    fn with_columns(self, columns: &[Column]) -> Result<Self> {
        if self.plan.schema().columns() == columns {
            return Ok(self);
        }
        let exprs = columns.iter().cloned().map(Expr::Column).collect();
        let plan = LogicalPlan::Projection(Projection::try_new(exprs, Arc::new(self.plan))?);
        Ok(Self { plan, ..self })
    }
}
