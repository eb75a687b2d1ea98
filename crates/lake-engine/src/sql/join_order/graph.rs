//! Joins that may run in any order, and the greedy choice of one: the smallest result comes first.

use std::collections::HashMap;

use datafusion::common::tree_node::TreeNode;
use datafusion::common::{Column, NullEquality, Result, internal_datafusion_err};
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{Expr, Join, JoinType, LogicalPlan};

use super::estimate::Estimate;
use super::{Chooser, Sized};

/// Some of a graph's inputs, a bit for each.
type Inputs = u64;

#[derive(Default)]
pub(super) struct Graph<'a> {
    inputs: Vec<&'a LogicalPlan>,
    /// Of inner joins: the pairs of keys, and the other conditions.
    keys: Vec<&'a (Expr, Expr)>,
    filters: Vec<&'a Expr>,
    /// Semi and anti joins, each with the input that is its right side.
    tests: Vec<(&'a Join, Inputs)>,
    /// Each as it is written, with the inputs of its sides.
    joins: Vec<(&'a Join, [Inputs; 2])>,
    owners: HashMap<Column, Inputs>,
}

/// A join that could come next, of two of the parts so far.
struct Step {
    sides: [usize; 2],
    kind: JoinType,
    on: Vec<(Expr, Expr)>,
    filters: Vec<Expr>,
}

fn conditions(join: &Join) -> impl Iterator<Item = &Expr> {
    join.on.iter().flat_map(|(ours, theirs)| [ours, theirs]).chain(&join.filter)
}

/// A function can fail, as a sum that overflows does, so it stays behind the joins that may shield it.
fn can_move(join: &Join) -> bool {
    matches!(join.join_type, JoinType::Inner | JoinType::LeftSemi | JoinType::LeftAnti)
        && join.null_equality == NullEquality::NullEqualsNothing
        && !join.null_aware
        && !conditions(join).any(|expr| {
            expr.exists(|part| Ok(matches!(part, Expr::ScalarFunction(_)))).unwrap_or(true)
        })
}

/// The join that a plan is, but for the columns that it leaves out.
fn as_join(plan: &LogicalPlan) -> Option<&Join> {
    match plan {
        LogicalPlan::Join(join) => Some(join).filter(|join| can_move(join)),
        LogicalPlan::Projection(own) if own.expr.iter().all(|e| e.try_as_col().is_some()) => {
            as_join(&own.input)
        }
        _ => None,
    }
}

impl<'a> Graph<'a> {
    pub(super) fn of(plan: &'a LogicalPlan) -> Option<Self> {
        let mut graph = Self::default();
        as_join(plan)?;
        graph.add(plan)?;
        // A key that reads two inputs would stop being a key in some orders.
        let mut keys = graph.keys.iter().flat_map(|(ours, theirs)| [ours, theirs]);
        keys.all(|key| graph.read_by([key]).count_ones() == 1).then_some(graph)
    }

    fn add(&mut self, plan: &'a LogicalPlan) -> Option<Inputs> {
        let Some(join) = as_join(plan) else { return self.add_input(plan) };
        let left = self.add(&join.left)?;
        let right = if join.join_type == JoinType::Inner {
            self.keys.extend(&join.on);
            self.filters.extend(join.filter.iter().flat_map(split_conjunction));
            self.add(&join.right)?
        } else {
            let right = self.add_input(&join.right)?;
            self.tests.push((join, right));
            right
        };
        self.joins.push((join, [left, right]));
        Some(left | right)
    }

    /// `None` if there are too many, or if a column's name is taken.
    fn add_input(&mut self, plan: &'a LogicalPlan) -> Option<Inputs> {
        let own = Inputs::checked_shl(1, self.inputs.len().try_into().ok()?)?;
        self.inputs.push(plan);
        let mut columns = plan.schema().columns().into_iter();
        columns.all(|column| self.owners.insert(column, own).is_none()).then_some(own)
    }

    fn read_by<'e>(&self, exprs: impl IntoIterator<Item = &'e Expr>) -> Inputs {
        let columns = exprs.into_iter().flat_map(Expr::column_refs);
        columns.filter_map(|column| self.owners.get(column)).fold(0, |all, own| all | own)
    }

    /// The result has at least the columns `wanted`.
    pub(super) fn join_all(mut self, chooser: &mut Chooser, wanted: &[Column]) -> Result<Sized> {
        let lost = || internal_datafusion_err!("a join has lost its place");
        let inputs = self.inputs.iter().zip(0..);
        let parts = inputs.map(|(plan, bit)| Ok((1 << bit, chooser.visit((*plan).clone())?)));
        let mut parts = parts.collect::<Result<Vec<(Inputs, Sized)>>>()?;
        // A key of text may as well have two values as a million, and a wrong guess would multiply the rows.
        let is_known =
            |key: &Expr| parts.iter().any(|(_, part)| part.estimate.knows_values_of(key));
        let is_free = self.keys.iter().all(|(ours, theirs)| is_known(ours) || is_known(theirs));
        while parts.len() > 1 {
            let (step, estimate) = self.best_step(&parts, is_free).ok_or_else(lost)?;
            let Step { sides: [a, b], kind, on, filters } = step;
            let (left_inputs, left) = parts.remove(a);
            let (right_inputs, right) = parts.remove(b - usize::from(a < b));
            let both = left_inputs | right_inputs;
            self.strike_off(kind, both, right_inputs);
            let model = Join::clone(self.joins.first().ok_or_else(lost)?.0);
            let like = Join { on, filter: conjunction(filters), join_type: kind, ..model };
            let plan = chooser.join([left, right], like)?;
            let mut columns = plan.schema().columns();
            columns.retain(|column| wanted.contains(column) || self.is_still_read(column));
            parts.push((both, Sized { plan, estimate }.with_columns(&columns)?));
        }
        let is_whole = self.keys.is_empty() && self.filters.is_empty() && self.tests.is_empty();
        parts.pop().filter(|_| is_whole).map(|(_, all)| all).ok_or_else(lost)
    }

    /// Unless the order `is_free`, it is among the joins as they are written.
    fn best_step(&self, parts: &[(Inputs, Sized)], is_free: bool) -> Option<(Step, Estimate)> {
        let pairs = (0..parts.len()).flat_map(|a| (0..parts.len()).map(move |b| [a, b]));
        let steps = pairs.filter_map(|sides| self.step(sides, sides.map(|side| parts[side].0)));
        let is_written = |step: &Step| {
            self.joins.iter().any(|(_, sides)| *sides == step.sides.map(|side| parts[side].0))
        };
        let mut steps: Vec<_> = steps.filter(|step| is_free || is_written(step)).collect();
        let is_cross = |step: &Step| step.on.is_empty() && step.filters.is_empty();
        if !steps.iter().all(is_cross) {
            steps.retain(|step| !is_cross(step));
        }
        let sides = |step: &Step| step.sides.map(|side| &parts[side].1.estimate);
        let sized = steps.into_iter().map(|step| {
            let estimate = Estimate::of_join(sides(&step), step.kind, &step.on, &step.filters);
            // Without keys, every pair of rows is tried.
            let pairs = sides(&step).map(|side| side.rows).iter().product::<f64>();
            (
                if step.on.is_empty() { pairs.max(estimate.rows) } else { estimate.rows },
                step,
                estimate,
            )
        });
        sized.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, step, estimate)| (step, estimate))
    }

    /// `None` if these two cannot be joined now, or are joined the other way round.
    fn step(&self, sides: [usize; 2], [left, right]: [Inputs; 2]) -> Option<Step> {
        let test_of = |inputs| self.tests.iter().find(|(_, own)| *own == inputs);
        let is_met = |read: Inputs| read & !(left | right) == 0;
        match (test_of(left), test_of(right)) {
            (None, Some((join, _))) => is_met(self.read_by(conditions(join))).then(|| Step {
                sides,
                kind: join.join_type,
                on: join.on.clone(),
                filters: join.filter.iter().cloned().collect(),
            }),
            (None, None) if left < right => {
                let keys = self.keys.iter().filter(|(a, b)| is_met(self.read_by([a, b])));
                let on = keys.map(|(a, b)| match self.read_by([a]) & left {
                    0 => (b.clone(), a.clone()),
                    _ => (a.clone(), b.clone()),
                });
                let filters = self.filters.iter().filter(|own| is_met(self.read_by([**own])));
                let filters = filters.map(|own| Expr::clone(own)).collect();
                Some(Step { sides, kind: JoinType::Inner, on: on.collect(), filters })
            }
            _ => None,
        }
    }

    /// Forgets the conditions that a join of `both` has applied.
    fn strike_off(&mut self, kind: JoinType, both: Inputs, right: Inputs) {
        if kind != JoinType::Inner {
            return self.tests.retain(|(_, own)| *own != right);
        }
        let (mut keys, mut filters) = (self.keys.clone(), self.filters.clone());
        keys.retain(|(a, b)| self.read_by([a, b]) & !both != 0);
        filters.retain(|own| self.read_by([*own]) & !both != 0);
        (self.keys, self.filters) = (keys, filters);
    }

    fn is_still_read(&self, column: &Column) -> bool {
        let keys = self.keys.iter().flat_map(|(a, b)| [a, b]);
        let tests = self.tests.iter().flat_map(|(join, _)| conditions(join));
        let mut all = keys.chain(self.filters.iter().copied()).chain(tests);
        all.any(|expr| expr.column_refs().contains(column))
    }
}
