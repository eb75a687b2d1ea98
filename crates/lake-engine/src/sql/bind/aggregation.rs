//! Aggregates, `GROUP BY` and grouping sets.

use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::{Expr, LogicalPlan, ident, lit};
use lake_spec::Value;

use super::frame::{Derived, Frame};
use super::{Binder, Env, Stage, plans};
use crate::sql::functions::{self, Accumulate, Modifiers, Typed};
use crate::sql::syntax::ast::{self, Call};
use crate::{Error, Result};

/// The parts of a call of an aggregate, bound.
pub(super) struct Aggregation {
    pub(super) args: Vec<Typed>,
    pub(super) filter: Option<Box<Expr>>,
    pub(super) modifiers: Modifiers,
}

fn call_of(Accumulate { function, args, distinct }: Accumulate, filter: Option<Box<Expr>>) -> Expr {
    Expr::AggregateFunction(AggregateFunction::new_udf(
        function,
        args,
        distinct,
        filter,
        Vec::new(),
        None,
    ))
}

impl Binder<'_> {
    pub(super) fn aggregation(
        &self,
        name: &str,
        call: &Call,
        args: &[ast::Expr],
        env: Env,
    ) -> Result<Aggregation> {
        let mut args = self.exprs(args, env)?;
        let key = |order: &ast::Order| {
            Ok((
                self.expr(&order.expr, env)?,
                order.descending == Some(true),
                order.nulls_first == Some(true),
            ))
        };
        let order_by = call.order_by.iter().map(key).collect::<Result<Vec<_>>>()?;
        // With WITHIN GROUP, the values are those that are ordered.
        if let ([(key, ..)], ("mode", 0) | ("quantile_cont" | "quantile_disc", 1)) =
            (order_by.as_slice(), (name, args.len()))
        {
            args.insert(0, key.clone());
        }
        if let Some(setting) =
            args.get(1).filter(|_| name.starts_with("quantile") || functions::joins_text(name))
        {
            setting.constant(&format!("the second argument of {name}"))?;
        }
        let filter = call
            .filter
            .as_ref()
            .map(|filter| self.condition(filter, env).map(Box::new))
            .transpose()?;
        Ok(Aggregation {
            args,
            filter,
            modifiers: Modifiers { distinct: call.distinct, order_by, ..Modifiers::default() },
        })
    }

    pub(super) fn aggregate_call(
        &self,
        name: &str,
        call: &Call,
        args: &[ast::Expr],
        env: Env,
    ) -> Result<Typed> {
        let frame = env.frame_for(Stage::Aggregates)?;
        let Aggregation { args, filter, modifiers } =
            self.aggregation(name, call, args, env.clause("an aggregate", Stage::Rows))?;
        // In standard SQL it would then aggregate the rows of the outer query.
        if args.iter().any(|arg| arg.expr.contains_outer())
            && !args.iter().any(|arg| arg.expr.any_column_refs())
        {
            return Err(Error::unsupported(
                "an aggregate in a subquery must read a column of that subquery",
            ));
        }
        functions::aggregate(name, args, modifiers, &mut |accumulate| {
            self.derive(frame, name, Derived::Aggregate(call_of(accumulate, filter.clone())))
        })
    }

    /// Adds to `aggregates` what a plain call needs, and returns its value.
    pub(super) fn collect_aggregate(
        &self,
        name: &str,
        args: Vec<Typed>,
        aggregates: &mut Vec<Expr>,
    ) -> Result<Typed> {
        functions::aggregate(name, args, Modifiers::default(), &mut |accumulate| {
            let (call, column) = self.named(name, call_of(accumulate, None));
            aggregates.push(call);
            column
        })
    }

    /// One row for each value of `keys`, and the column that each key then is.
    pub(super) fn group(
        &self,
        input: LogicalPlan,
        keys: &[Typed],
        mut aggregates: Vec<Expr>,
    ) -> Result<(LogicalPlan, Vec<Expr>)> {
        let (mut computed, mut groups, mut results) = (Vec::new(), Vec::new(), Vec::new());
        for key in keys {
            let column = match key.clone().key().expr {
                column @ Expr::Column(_) => column,
                expr => {
                    let (expr, column) = self.named("key", expr);
                    computed.push(expr);
                    column
                }
            };
            results.push(match key.needs_key() {
                true => self.collect_aggregate("min", vec![key.clone()], &mut aggregates)?.expr,
                false => column.clone(),
            });
            if !groups.contains(&column) {
                groups.push(column);
            }
        }
        if groups.is_empty() && aggregates.is_empty() {
            self.collect_aggregate("count", Vec::new(), &mut aggregates)?;
        }
        Ok((plans::aggregate(plans::extend(input, computed)?, groups, aggregates)?, results))
    }

    /// Groups the rows by each of `sets`, whose members index the frame's groups.
    pub(super) fn group_by(
        &self,
        frame: &Frame,
        plan: LogicalPlan,
        sets: &[Vec<usize>],
    ) -> Result<LogicalPlan> {
        let written = frame.groups.borrow().clone();
        let (mut keys, mut aggregates, mut groupings) = (written.clone(), Vec::new(), Vec::new());
        for (name, derived) in frame.derived.borrow().iter() {
            match derived {
                Derived::Aggregate(call) => aggregates.push(call.clone().alias(name)),
                Derived::Grouping(args) => {
                    let indexes =
                        args.iter().map(|arg| written.iter().position(|key| key.expr == *arg));
                    let indexes =
                        indexes.collect::<Option<Vec<_>>>().filter(|indexes| indexes.len() < 64);
                    groupings.push((
                        name.clone(),
                        indexes
                            .ok_or_else(|| Error::invalid("GROUPING takes what GROUP BY lists"))?,
                    ));
                }
                _ => {}
            }
        }
        let plan = self.supply(
            frame,
            plan,
            keys.iter_mut().map(|key| &mut key.expr).chain(&mut aggregates),
        )?;

        let (columns, plan) = if let ([_], []) = (sets, groupings.as_slice()) {
            self.group(plan, &keys, aggregates).map(|(plan, columns)| (columns, plan))?
        } else {
            let names: Vec<_> = keys.iter().map(|_| self.unique("key")).collect();
            let branch = |set: &Vec<usize>| {
                let members: Vec<_> = set.iter().map(|index| keys[*index].clone()).collect();
                let (plan, columns) = self.group(plan.clone(), &members, aggregates.clone())?;
                let mut exprs: Vec<_> =
                    aggregates.iter().map(|call| ident(call.qualified_name().1)).collect();
                for (index, name) in names.iter().enumerate() {
                    exprs.push(match set.iter().position(|member| *member == index) {
                        Some(position) => columns[position].clone().alias(name),
                        None => Typed::value(&Value::Null, &keys[index].ty)?.expr.alias(name),
                    });
                }
                for (name, indexes) in &groupings {
                    let bits = indexes
                        .iter()
                        .fold(0, |bits, index| bits * 2 + i64::from(!set.contains(index)));
                    exprs.push(lit(bits).alias(name));
                }
                plans::project(plan, exprs)
            };
            (
                names.iter().map(ident).collect(),
                plans::union(sets.iter().map(branch).collect::<Result<_>>()?)?,
            )
        };
        let pairs = written.into_iter().map(|key| key.expr).zip(columns);
        *frame.grouped.borrow_mut() = pairs
            .filter(|(key, column)| {
                key != column && (sets.len() > 1 || !matches!(key, Expr::Literal(..)))
            })
            .collect();
        Ok(plan)
    }
}
