//! A query's frame: `WITH` around its body, and `ORDER BY` and `LIMIT` after it.

use datafusion::logical_expr::expr::Sort;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};

use super::{Binder, Env, Relation, plans};
use crate::sql::syntax::ast::{Body, Expr, Item, Kind, Order, Query, Select};
use crate::sql::syntax::print::column_name;
use crate::{Error, Result};
use lake_spec::same_name;

impl Binder<'_> {
    pub(super) fn query(&self, query: &Query, env: Env) -> Result<Relation> {
        let ctes = self.with(&query.ctes, env);
        let env = Env { ctes: Some(&ctes), ..env };
        let bind = || match &query.body {
            Body::Select(select) => {
                let input = select
                    .from
                    .as_ref()
                    .map_or_else(plans::one_row, |from| self.from(from, env))?;
                self.select(select, query, &input, env)
            }
            Body::Set(operator, inputs) => {
                let inputs = inputs
                    .iter()
                    .map(|input| self.query(input, env))
                    .collect::<Result<Vec<_>>>()?;
                let order_by = query
                    .order_by
                    .iter()
                    .map(|order| by_position(order, &inputs, operator.by_name))
                    .collect();
                let (limit, offset) = (query.limit.clone(), query.offset.clone());
                let modifiers =
                    Query { order_by, limit, offset, ..Query::of(Vec::new(), query.span) };
                self.modified(self.set_operation(*operator, inputs)?, &modifiers, env)
            }
        };
        self.nested(bind).map_err(|error| error.at(query.span))
    }

    /// Applies the order and the limits of `query` to rows that are not from a `SELECT`.
    fn modified(&self, rows: Relation, query: &Query, env: Env) -> Result<Relation> {
        if query.order_by.is_empty() && query.limit.is_none() && query.offset.is_none() {
            return Ok(rows);
        }
        let all = Select { items: vec![Item::new(Expr::star(query.span))], ..Select::default() };
        self.select(&all, query, &rows, env)
    }

    pub(super) fn sort_and_limit(
        &self,
        plan: LogicalPlan,
        sorts: Vec<Sort>,
        query: &Query,
        env: Env,
    ) -> Result<LogicalPlan> {
        let count = |count: &Option<Expr>, clause: &'static str| -> Result<Option<usize>> {
            let Some(expr) = count else { return Ok(None) };
            let count = self
                .detached(expr, clause, env)?
                .constant_integer(clause)
                .map_err(|error| error.at(expr.span))?;
            // DataFusion adds the two, and no table has more rows than this.
            let count = count.map(|count| usize::try_from(count.min(1 << 60))).transpose();
            count.map_err(|_| Error::invalid(format!("{clause} cannot be negative")).at(expr.span))
        };
        let (limit, offset) = (count(&query.limit, "LIMIT")?, count(&query.offset, "OFFSET")?);
        let mut plan = LogicalPlanBuilder::from(plan);
        if !sorts.is_empty() {
            plan = plan.sort(sorts)?;
        }
        if limit.is_some() || offset.is_some() {
            plan = plan.limit(offset.unwrap_or(0), limit)?;
        }
        Ok(plan.build()?)
    }
}

/// After a set operation, `ORDER BY` can name a column as any of the inputs does.
fn by_position(order: &Order, inputs: &[Relation], by_name: bool) -> Order {
    let mut order = order.clone();
    let name = column_name(&order.expr);
    let position =
        |input: &Relation| input.fields.iter().position(|field| same_name(&field.name, &name));
    // The inputs no longer know their tables, so `t.x` will do only where all have `x` in one place.
    let is_qualified = matches!(&order.expr.kind, Kind::Name(parts) if parts.len() > 1);
    let is_certain = |index: &usize| {
        !is_qualified || by_name || inputs.iter().filter_map(position).all(|other| other == *index)
    };
    if let Some(index) = inputs.iter().find_map(position).filter(is_certain)
        && !matches!(order.expr.kind, Kind::Number(_))
    {
        let kind = if by_name { Kind::Name(vec![name]) } else { Kind::Position(index + 1) };
        order.expr = Expr::leaf(kind, order.expr.span);
    }
    order
}
