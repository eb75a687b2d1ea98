//! Subqueries in expressions, each as a join with an aggregate of its rows.

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::{Expr, JoinType, LogicalPlan, lit};
use lake_spec::arrow::{field, to_values};
use lake_spec::{ColumnType, Value};

use super::calls::members;
use super::correlation::{references, replace_references, with_empty_results};
use super::frame::{Derived, Frame};
use super::{Binder, Env, Relation, Stage, plans};
use crate::sql::functions::{
    Typed, case, compare, comparison_type, only_row, scalar, too_many_rows,
};
use crate::sql::syntax::ast::Query;
use crate::{Error, Result};

/// The outcome of comparing a value with the rows of a subquery.
pub(super) struct Match {
    pub(super) is_true: Typed,
    rows: LogicalPlan,
    /// Each part of the subject, and the column of the subquery that it is compared with.
    pairs: Vec<(Expr, Expr)>,
}

fn only_value(relation: &Relation) -> Result<Typed> {
    match relation.fields.as_slice() {
        [only] => Ok(only.value.clone()),
        all => Err(Error::invalid(format!(
            "this subquery must have one column, and not {}",
            all.len()
        ))),
    }
}

impl Binder<'_> {
    fn subquery(&self, query: &Query, env: Env) -> Result<Relation> {
        self.query(query, Env { is_in_expression: true, macro_frames: None, ..env })
    }

    /// Runs a subquery now, for a place that needs a constant.
    pub(super) fn value_of(&self, query: &Query, env: Env) -> Result<Typed> {
        let relation = self.subquery(query, env)?;
        let (Typed { expr, ty, .. }, mut values) = (only_value(&relation)?, Vec::new());
        self.trace_constant(&expr);
        for batch in self.planner.collect(relation)? {
            values.extend(to_values(batch.column(0), &ty)?);
        }
        if values.len() > 1 {
            Err(too_many_rows())
        } else {
            Typed::value(values.first().unwrap_or(&Value::Null), &ty)
        }
    }

    /// Has `frame` join an aggregate without groups, and returns `value` over the joined row.
    fn summarized(&self, frame: &Frame, summary: LogicalPlan, value: Typed) -> Result<Typed> {
        let expr = with_empty_results(&summary, value.expr)?;
        let inward = |expr: Expr| match expr {
            Expr::OuterReferenceColumn(_, column) if frame.owns(&column) => {
                Ok(Transformed::yes(Expr::Column(column)))
            }
            other => Ok(Transformed::no(other)),
        };
        let columns = summary.schema().columns().into_iter();
        frame
            .derived
            .borrow_mut()
            .extend(columns.map(|column| (column.name, Derived::Summary(summary.clone()))));
        Ok(Typed::new(expr.transform_up(inward)?.data, value.ty))
    }

    pub(super) fn scalar_subquery(&self, query: &Query, env: Env) -> Result<Typed> {
        let (frame, relation) = (env.frame_for(Stage::Rows)?, self.subquery(query, env)?);
        let value = only_value(&relation)?;
        if let LogicalPlan::Projection(projection) = &relation.plan
            && let (LogicalPlan::Aggregate(summary), [expr]) =
                (projection.input.as_ref(), projection.expr.as_slice())
            && summary.group_expr.is_empty()
        {
            return self.summarized(
                frame,
                projection.input.as_ref().clone(),
                Typed::new(expr.clone().unalias(), value.ty),
            );
        }
        let mut aggregates = Vec::new();
        let count = self.collect_aggregate("count", Vec::new(), &mut aggregates)?;
        let any = self.collect_aggregate("min", vec![value.clone()], &mut aggregates)?;
        let checked = only_row(vec![count, any], value.ty);
        self.summarized(frame, plans::aggregate(relation.plan, Vec::new(), aggregates)?, checked)
    }

    pub(super) fn exists(&self, query: &Query, env: Env) -> Result<Typed> {
        let frame = env.frame_for(Stage::Rows)?;
        let (relation, trace) = self.trace_existence(|| self.subquery(query, env));
        let mut rows = relation?.plan;
        while let LogicalPlan::Projection(projection) = rows {
            rows = projection.input.as_ref().clone();
        }
        let column = self.derive(frame, "exists", Derived::Exists(rows));
        self.set_trace(&column, trace);
        Ok(Typed::boolean(column))
    }

    pub(super) fn has_match(
        &self,
        subject: Typed,
        operator: &str,
        query: &Query,
        env: Env,
    ) -> Result<Match> {
        let (frame, relation) = (env.frame_for(Stage::Rows)?, self.subquery(query, env)?);
        let is_row = *subject.column_type() == ColumnType::Struct
            && relation.fields.len() > 1
            && operator == "=";
        let (subjects, values) = match is_row && subject.ty.children.len() == relation.fields.len()
        {
            true => (
                members(&subject)?.into_iter().map(|(_, part)| part).collect(),
                relation.fields.iter().map(|field| field.value.clone()).collect(),
            ),
            false => (vec![subject], vec![only_value(&relation)?]),
        };
        let (mut pairs, mut tests) = (Vec::new(), Vec::new());
        for (subject, value) in subjects.into_iter().zip(values) {
            let ty = comparison_type(&subject.operand(), &value.operand(), false)?;
            let ty =
                if ty.column_type == ColumnType::Null { scalar(ColumnType::Int32) } else { ty };
            let (subject, value) = (subject.cast(&ty)?.key(), value.cast(&ty)?.key());
            let column = match subject.expr {
                column @ Expr::Column(_) => column,
                computed => self.derive(frame, "subject", Derived::Computed(computed)),
            };
            let reference = column
                .try_as_col()
                .cloned()
                .map(|column| Expr::OuterReferenceColumn(field(&ty).into(), column));
            tests.push(match (reference.unwrap_or_default(), operator) {
                (reference, "=") => reference.eq(value.expr.clone()),
                (reference, _) => compare(operator, Typed::new(reference, ty), value.clone())?.expr,
            });
            pairs.push((column, value.expr));
        }
        let matches = plans::filter(relation.plan.clone(), tests)?;
        let is_true = Typed::boolean(self.derive(frame, "any", Derived::Exists(matches)));
        self.pass_trace(&is_true.expr, pairs.iter().flat_map(|(subject, value)| [subject, value]));
        Ok(Match { is_true, rows: relation.plan, pairs })
    }

    /// Without a match it is NULL if some comparison was, and else false.
    pub(super) fn any(
        &self,
        subject: Typed,
        operator: &str,
        query: &Query,
        env: Env,
    ) -> Result<Typed> {
        let Match { is_true, rows, pairs } = self.has_match(subject, operator, query, env)?;
        let (subject, value) = pairs.into_iter().unzip();
        let has_null = |parts: Vec<Expr>| {
            parts.into_iter().map(Expr::is_null).reduce(Expr::or).unwrap_or_default()
        };
        let mut aggregates = Vec::new();
        let any_null = self.collect_aggregate(
            "bool_or",
            vec![Typed::boolean(has_null(value))],
            &mut aggregates,
        )?;
        let any_null = self
            .summarized(
                env.frame_for(Stage::Rows)?,
                plans::aggregate(rows, Vec::new(), aggregates)?,
                any_null,
            )?
            .expr;
        let is_unknown = any_null.clone().is_not_null().and(any_null.or(has_null(subject)));
        let [yes, no] = [true, false].map(|truth| Typed::boolean(lit(truth)));
        case(vec![is_true, yes, Typed::boolean(is_unknown), Typed::null(), no])
    }

    /// Adds the results of an aggregate without groups to each row.
    pub(super) fn join_summary(
        &self,
        frame: &Frame,
        plan: LogicalPlan,
        summary: LogicalPlan,
    ) -> Result<LogicalPlan> {
        let columns = references(&summary, &|column| frame.owns(column));
        if columns.is_empty() {
            return plans::cross_join(plan, summary);
        }
        let mut outer: Vec<_> = columns.iter().cloned().map(Expr::Column).collect();
        let plan = self.supply(frame, plan, &mut outer)?;
        self.join_for_each(plan, (&columns, &outer), JoinType::Left, Vec::new(), |for_each| {
            for_each.groups_of(&summary)
        })
    }

    /// Adds the column `name`, which says whether the subquery has a row.
    pub(super) fn mark_existence(
        &self,
        frame: &Frame,
        plan: LogicalPlan,
        rows: LogicalPlan,
        name: &str,
    ) -> Result<LogicalPlan> {
        let mut aggregates = Vec::new();
        let count = self.collect_aggregate("count", Vec::new(), &mut aggregates)?.expr;
        let plan =
            self.join_summary(frame, plan, plans::aggregate(rows, Vec::new(), aggregates)?)?;
        plans::extend(plan, vec![count.gt(lit(0_i64)).is_true().alias(name)])
    }

    /// Applies a condition that is `[NOT] EXISTS` over a subquery that only filters by the outer row.
    pub(super) fn semi_join(
        &self,
        frame: &Frame,
        plan: &LogicalPlan,
        condition: &Expr,
    ) -> Result<Option<LogicalPlan>> {
        let (marker, kind) = match condition {
            Expr::Not(inner) => (inner.as_ref(), JoinType::LeftAnti),
            other => (other, JoinType::LeftSemi),
        };
        let Some(Derived::Exists(rows @ LogicalPlan::Filter(_))) =
            marker.try_as_col().and_then(|column| frame.find(column))
        else {
            return Ok(None);
        };
        let columns = references(&rows, &|column| frame.owns(column));
        let LogicalPlan::Filter(filter) = rows else { return Ok(None) };
        if !references(&filter.input, &|column| frame.owns(column)).is_empty() {
            return Ok(None);
        }
        let mut outer: Vec<_> = columns.iter().cloned().map(Expr::Column).collect();
        let plan = self.supply(frame, plan.clone(), &mut outer)?;
        let condition = replace_references(filter.predicate, &columns, &outer)?;
        plans::join(plan, filter.input.as_ref().clone(), kind, vec![condition]).map(Some)
    }
}
