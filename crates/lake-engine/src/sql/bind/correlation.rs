//! Turns a plan that reads columns of an outer row into one that runs for all outer rows at once.
//!
//! The distinct outer values are joined in below the lowest step that reads them, and travel up as
//! keys: each aggregate groups by them too, and each window and limit is partitioned by them. This
//! is the method of Neumann and Kemper, "Unnesting Arbitrary Queries" (2015).

use std::cell::Cell;

use datafusion::common::Column as ColumnRef;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::expr::Sort;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{
    BinaryExpr, Expr, ExprSchemable, FetchType, Filter, Join, JoinType, LogicalPlan,
    LogicalPlanBuilder, Operator, SkipType, ident, lit, when,
};

use super::{Binder, plans};
use crate::sql::functions::{Typed, plain};
use crate::sql::shared::{can_vary, share};
use crate::{Error, Result};
use lake_spec::arrow::column_of;

/// The columns of outer queries that `plan` reads, among those for which `is_wanted` holds.
pub(super) fn references(
    plan: &LogicalPlan,
    is_wanted: &dyn Fn(&ColumnRef) -> bool,
) -> Vec<ColumnRef> {
    let mut found = Vec::new();
    let mut note = |expr: &Expr| {
        if let Expr::OuterReferenceColumn(_, column) = expr
            && is_wanted(column)
            && !found.contains(column)
        {
            found.push(column.clone());
        }
        Ok(TreeNodeRecursion::Continue)
    };
    // Nothing in the walk can fail.
    let _ = plan.apply(|node| node.apply_expressions(|expr| expr.apply(&mut note)));
    found
}

pub(super) fn replace_references(
    expr: Expr,
    columns: &[ColumnRef],
    values: &[Expr],
) -> Result<Expr> {
    let replace = |expr: Expr| {
        let Expr::OuterReferenceColumn(_, column) = &expr else { return Ok(Transformed::no(expr)) };
        let value = columns.iter().zip(values).find(|(other, _)| *other == column);
        Ok(value.map_or(Transformed::no(expr), |(_, value)| Transformed::yes(value.clone())))
    };
    Ok(expr.transform_up(replace)?.data)
}

/// `expr` for where an outer join found no row of `summary`, so that a count is 0 and not NULL.
pub(super) fn with_empty_results(summary: &LogicalPlan, expr: Expr) -> Result<Expr> {
    let LogicalPlan::Aggregate(summary) = summary else { return Ok(expr) };
    let fill = |expr: Expr| {
        let call = summary.aggr_expr.iter().find(|call| expr == ident(call.qualified_name().1));
        let Some(Expr::AggregateFunction(call)) = call.cloned().map(Expr::unalias) else {
            return Ok(Transformed::no(expr));
        };
        Ok(match call.func.default_value(&expr.get_type(&summary.schema)?)? {
            empty if empty.is_null() => Transformed::no(expr),
            empty => Transformed::yes(when(expr.clone().is_null(), lit(empty)).otherwise(expr)?),
        })
    };
    Ok(expr.transform_up(fill)?.data)
}

/// Runs plans for each value of some columns of `outer`.
pub(super) struct ForEach<'a> {
    binder: &'a Binder<'a>,
    outer: &'a LogicalPlan,
    /// As the inner plans name them, and as `outer` has them.
    columns: &'a [ColumnRef],
    values: &'a [Expr],
    /// Whether the outer values have been joined in, NULL among them.
    has_domain: Cell<bool>,
}

/// A plan, and its column for each outer value.
pub(super) type Keyed = (LogicalPlan, Vec<Expr>);

impl<'a> Binder<'a> {
    pub(super) fn for_each(
        &'a self,
        outer: &'a LogicalPlan,
        columns: &'a [ColumnRef],
        values: &'a [Expr],
    ) -> ForEach<'a> {
        ForEach { binder: self, outer, columns, values, has_domain: Cell::new(false) }
    }
}

impl Binder<'_> {
    /// Joins `outer` with what `inner` makes for each of its values.
    pub(super) fn join_for_each(
        &self,
        mut outer: LogicalPlan,
        (columns, values): (&[ColumnRef], &[Expr]),
        kind: JoinType,
        mut conditions: Vec<Expr>,
        inner: impl Fn(&ForEach) -> Result<Keyed>,
    ) -> Result<LogicalPlan> {
        let run = |outer: &LogicalPlan| -> Result<_> {
            let for_each = self.for_each(outer, columns, values);
            let (rows, keys) = inner(&for_each)?;
            Ok((rows, for_each.pairing(values, &keys)?, for_each.has_domain.get()))
        };
        let (mut rows, mut pairing, reads_outer) = run(&outer)?;
        // The outer rows are then read twice, and a row whose values came out otherwise would be lost.
        if reads_outer
            && can_vary_in_keys(source_of(&outer, values))?
            && references(&outer, &|_| true).is_empty()
        {
            outer = self.scan_like(share(outer.clone())?, &outer)?;
            (rows, pairing, _) = run(&outer)?;
        }
        conditions.extend(pairing);
        plans::join(outer, rows, kind, conditions)
    }
}

/// Any aggregate counts too: of equal values, such as 0.0 and -0.0, a group keeps whichever comes first.
fn can_vary_in_keys(plan: &LogicalPlan) -> Result<bool> {
    Ok(can_vary(plan)? || plan.exists(|node| Ok(matches!(node, LogicalPlan::Aggregate(_))))?)
}

/// The part of a plan that has all the values, from before other subqueries were joined to it.
fn source_of<'a>(plan: &'a LogicalPlan, values: &[Expr]) -> &'a LogicalPlan {
    let is_addition = |plan: &LogicalPlan| {
        matches!(
            plan,
            LogicalPlan::Projection(_)
                | LogicalPlan::Join(Join {
                    join_type: JoinType::Left | JoinType::LeftSemi | JoinType::LeftAnti,
                    ..
                })
        )
    };
    let Some(&input) = plan.inputs().first() else { return plan };
    let has_values =
        values.iter().flat_map(Expr::column_refs).all(|column| input.schema().has_column(column));
    match has_values
        && (is_addition(plan) || (matches!(plan, LogicalPlan::Filter(_)) && is_addition(input)))
    {
        true => source_of(input, values),
        false => plan,
    }
}

fn unsupported(what: &str) -> Error {
    Error::unsupported(format!("{what} cannot read a column of an outer query"))
        .with_hint("write it as a join")
}

impl ForEach<'_> {
    fn is_read_by(&self, plan: &LogicalPlan) -> bool {
        !references(plan, &|column| self.columns.contains(column)).is_empty()
    }

    fn replace(&self, exprs: &[Expr], keys: &[Expr]) -> Result<Vec<Expr>> {
        exprs.iter().map(|expr| replace_references(expr.clone(), self.columns, keys)).collect()
    }

    fn as_keys(&self, values: impl IntoIterator<Item = Expr>) -> (Vec<Expr>, Vec<Expr>) {
        values.into_iter().map(|value| self.binder.named("outer", value)).unzip()
    }

    /// The conditions that pair the rows of two plans by their keys.
    fn pairing(&self, left: &[Expr], right: &[Expr]) -> Result<Vec<Expr>> {
        let pair = |((left, right), value): ((&Expr, &Expr), &Expr)| {
            if !self.has_domain.get() {
                return Ok(left.clone().eq(right.clone()));
            }
            let ty = plain(&column_of(&value.to_field(self.outer.schema())?.1));
            let [left, right] =
                [left, right].map(|key| Typed::new(key.clone(), ty.clone()).null_safe());
            Ok(left?.eq(right?))
        };
        left.iter().zip(right).zip(self.values).map(pair).collect()
    }

    fn domain(&self) -> Result<Keyed> {
        self.has_domain.set(true);
        let (exprs, keys) = self.as_keys(self.values.iter().cloned());
        Ok((
            plans::aggregate(
                plans::project(source_of(self.outer, self.values).clone(), exprs)?,
                keys.clone(),
                Vec::new(),
            )?,
            keys,
        ))
    }

    /// A plan that only maps, filters and unnests one row, run on the outer rows themselves.
    pub(super) fn in_place(&self, plan: &LogicalPlan) -> Result<Option<LogicalPlan>> {
        let input = match (plan, plan.inputs().as_slice()) {
            (LogicalPlan::EmptyRelation(empty), _) if empty.produce_one_row => {
                return Ok(Some(self.outer.clone()));
            }
            (
                LogicalPlan::Projection(_) | LogicalPlan::Filter(_) | LogicalPlan::Unnest(_),
                [input],
            ) => self.in_place(input)?,
            _ => None,
        };
        input
            .map(|input| self.step(plan, input, self.values, plans::columns(self.outer)))
            .transpose()
    }

    /// One projection, filter or unnest over a new input, of which it keeps `carried` too.
    fn step(
        &self,
        plan: &LogicalPlan,
        input: LogicalPlan,
        keys: &[Expr],
        carried: Vec<Expr>,
    ) -> Result<LogicalPlan> {
        let exprs = self.replace(&plan.expressions(), keys)?;
        match plan {
            LogicalPlan::Projection(_) => plans::project(input, [exprs, carried].concat()),
            LogicalPlan::Filter(_) => plans::filter(input, exprs),
            _ => plans::unnest(input, &exprs),
        }
    }

    /// An aggregate, with a row only for the outer values for which its input has any.
    pub(super) fn groups_of(&self, aggregate: &LogicalPlan) -> Result<Keyed> {
        let LogicalPlan::Aggregate(aggregate) = aggregate else { return self.run(aggregate) };
        let (input, keys) = self.run(&aggregate.input)?;
        let groups = [aggregate.group_expr.as_slice(), &keys].concat();
        Ok((plans::aggregate(input, groups, self.replace(&aggregate.aggr_expr, &keys)?)?, keys))
    }

    pub(super) fn run(&self, plan: &LogicalPlan) -> Result<Keyed> {
        if !self.is_read_by(plan) {
            let (domain, keys) = self.domain()?;
            return Ok((plans::cross_join(domain, plan.clone())?, keys));
        }
        let below = |input: &LogicalPlan| {
            let (input, keys) = self.run(input)?;
            Ok((self.step(plan, input, &keys, keys.clone())?, keys))
        };
        match plan {
            LogicalPlan::Filter(filter) if let Some(keys) = self.equated(filter) => {
                let (exprs, keys) = self.as_keys(keys);
                Ok((
                    self.step(
                        plan,
                        plans::extend(filter.input.as_ref().clone(), exprs)?,
                        &keys,
                        Vec::new(),
                    )?,
                    keys,
                ))
            }
            LogicalPlan::Filter(filter) => below(&filter.input),
            LogicalPlan::Projection(projection) => below(&projection.input),
            LogicalPlan::Unnest(unnest) => below(&unnest.input),
            LogicalPlan::Aggregate(aggregate) if aggregate.group_expr.is_empty() => {
                let ((groups, found), (domain, keys)) = (self.groups_of(plan)?, self.domain()?);
                let joined =
                    plans::join(domain, groups, JoinType::Left, self.pairing(&keys, &found)?)?;
                let fill = |column: ColumnRef| {
                    Ok(with_empty_results(plan, column.clone().into())?.alias(column.name))
                };
                let results =
                    plan.schema().columns().into_iter().map(fill).collect::<Result<Vec<_>>>()?;
                Ok((plans::project(joined, [results, keys.clone()].concat())?, keys))
            }
            LogicalPlan::Aggregate(_) => self.groups_of(plan),
            LogicalPlan::Window(window) => {
                let (input, keys) = self.run(&window.input)?;
                let mut calls = self.replace(&window.window_expr, &keys)?;
                for function in calls.iter_mut().filter_map(plans::window_function) {
                    function.params.partition_by.extend(keys.iter().cloned());
                }
                Ok((self.binder.windows(input, calls)?, keys))
            }
            LogicalPlan::Sort(sort) => {
                let (input, keys) = self.run(&sort.input)?;
                Ok((LogicalPlanBuilder::from(input).sort(sort.expr.clone())?.build()?, keys))
            }
            LogicalPlan::Limit(limit) => {
                let (input, order_by): (_, Vec<Sort>) = match limit.input.as_ref() {
                    LogicalPlan::Sort(sort) => (sort.input.as_ref(), sort.expr.clone()),
                    other => (other, Vec::new()),
                };
                let (SkipType::Literal(skip), FetchType::Literal(fetch)) =
                    (limit.get_skip_type()?, limit.get_fetch_type()?)
                else {
                    return Err(unsupported("LIMIT"));
                };
                let (input, keys) = self.run(input)?;
                let (numbered, number) = self.binder.number_rows(input, keys.clone(), order_by)?;
                let last = fetch
                    .and_then(|fetch| i64::try_from(fetch.checked_add(skip)?).ok())
                    .unwrap_or(i64::MAX);
                let is_kept = vec![number.clone().gt(lit(skip as i64)), number.lt_eq(lit(last))];
                Ok((plans::filter(numbered, is_kept)?, keys))
            }
            LogicalPlan::Union(union) => {
                let names: Vec<_> =
                    self.columns.iter().map(|_| self.binder.unique("outer")).collect();
                let branch = |input: &std::sync::Arc<LogicalPlan>| {
                    let (rows, keys) = self.run(input)?;
                    let keys = keys.into_iter().zip(&names).map(|(key, name)| key.alias(name));
                    plans::project(rows, plans::columns(input).into_iter().chain(keys).collect())
                };
                Ok((
                    plans::union(union.inputs.iter().map(branch).collect::<Result<_>>()?)?,
                    names.iter().map(ident).collect(),
                ))
            }
            LogicalPlan::Join(join) => self.join(join),
            _ => Err(unsupported("a recursive query")),
        }
    }

    /// What the filter's input has for each outer value, if it demands that of them all.
    fn equated(&self, filter: &Filter) -> Option<Vec<Expr>> {
        let conditions = split_conjunction(&filter.predicate);
        let partner = |column: &ColumnRef| {
            conditions.iter().find_map(|condition| {
                let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) = condition else { return None };
                let is_outer = |side: &Expr| matches!(side, Expr::OuterReferenceColumn(_, other) if other == column);
                let inner = if is_outer(left) { right } else { is_outer(right).then_some(left)? };
                (!inner.contains_outer() && !inner.is_volatile()).then(|| inner.as_ref().clone())
            })
        };
        self.columns
            .iter()
            .map(partner)
            .collect::<Option<_>>()
            .filter(|_| !self.is_read_by(&filter.input))
    }

    fn join(&self, join: &Join) -> Result<Keyed> {
        if !matches!(
            join.join_type,
            JoinType::Inner | JoinType::Left | JoinType::LeftSemi | JoinType::LeftAnti
        ) {
            return Err(unsupported("a RIGHT or FULL JOIN"));
        }
        let (left, keys) = self.run(&join.left)?;
        let mut conditions = self.replace(join.filter.as_slice(), &keys)?;
        let mut right = join.right.as_ref().clone();
        if self.is_read_by(&right) {
            let (rows, found) = self.run(&right)?;
            conditions.extend(self.pairing(&keys, &found)?);
            right = rows;
        }

        Ok((plans::join(left, right, join.join_type, conditions)?, keys))
    }
}
