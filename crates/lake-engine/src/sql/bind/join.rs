//! Joins.

use datafusion::functions_window::lead_lag::lead_udwf;
use datafusion::logical_expr::expr::WindowFunction;
use datafusion::logical_expr::utils::split_conjunction_owned;
use datafusion::logical_expr::{BinaryExpr, Expr, JoinType, LogicalPlan, Operator, binary_expr};
use lake_spec::{same_name, sql_name};

use super::correlation::references;
use super::frame::Frame;
use super::names::{find_field, unknown_column};
use super::{Binder, Env, Field, Relation, Stage, plans};
use crate::lineage::EdgeKind;
use crate::sql::functions::{self, compare};
use crate::sql::syntax::ast::{Condition, Join, JoinKind};
use crate::{Error, Result};

impl Binder<'_> {
    pub(super) fn join(&self, join: &Join, env: Env) -> Result<Relation> {
        let left = self.from(&join.left, env)?;
        let right =
            self.from(&join.right, Env { frame: Some(&Frame::new(env.frame, &left)), ..env })?;
        self.join_sides([left, right], (join.kind, join.is_asof), &join.condition, env)
    }

    pub(super) fn join_sides(
        &self,
        [mut left, mut right]: [Relation; 2],
        how @ (_, is_asof): (JoinKind, bool),
        condition: &Condition,
        env: Env,
    ) -> Result<Relation> {
        let lateral = references(&right.plan, &|column| left.plan.schema().has_column(column));
        let mut kind = match how.0 {
            JoinKind::Inner => JoinType::Inner,
            JoinKind::Left => JoinType::Left,
            JoinKind::Right => JoinType::Right,
            JoinKind::Full => JoinType::Full,
            JoinKind::Semi => JoinType::LeftSemi,
            JoinKind::Anti => JoinType::LeftAnti,
        };
        let mut conditions = match condition {
            Condition::Using(keys) => merge_keys(how, keys, &mut left.fields, &mut right.fields)?,
            Condition::Natural => {
                merge_keys(how, &shared_names(&left, &right)?, &mut left.fields, &mut right.fields)?
            }
            Condition::Positional => {
                let (ours, theirs);
                (left.plan, ours) = self.number_rows(left.plan, Vec::new(), Vec::new())?;
                (right.plan, theirs) = self.number_rows(right.plan, Vec::new(), Vec::new())?;
                kind = JoinType::Full;
                vec![ours.eq(theirs)]
            }
            Condition::On(_) | Condition::Cross => Vec::new(),
        };
        let mut fields = [left.fields.as_slice(), &right.fields].concat();
        let both = Relation {
            plan: plans::cross_join(left.plan.clone(), right.plan.clone())?,
            fields: fields.clone(),
        };
        let frame = Frame::new(env.frame, &both);
        if let Condition::On(on) = condition {
            let env = Env { frame: Some(&frame), lambda: None, ..env }.clause("ON", Stage::Rows);
            conditions = split_conjunction_owned(self.condition(on, env)?);
        }
        self.trace_indirect(EdgeKind::Join, &conditions);
        if is_asof {
            right.plan = self.nearest(&left.plan, right.plan, &mut conditions)?;
        }
        if matches!(kind, JoinType::LeftSemi | JoinType::LeftAnti) {
            fields.truncate(left.fields.len());
        }

        let has_subquery = kind == JoinType::Inner && !frame.derived.borrow().is_empty();
        let after = has_subquery
            .then(|| std::mem::take(&mut conditions).into_iter().reduce(Expr::and))
            .flatten();
        // In an outer join, a subquery is computed beside the one side that it reads.
        for column in conditions
            .iter()
            .flat_map(Expr::column_refs)
            .filter(|column| frame.find(column).is_some())
        {
            let beside = |side: &LogicalPlan| {
                self.supply(&frame, side.clone(), [&mut Expr::Column(column.clone())])
            };
            match (beside(&right.plan), beside(&left.plan)) {
                _ if left.plan.schema().has_column(column) => {}
                (Ok(plan), _) => right.plan = plan,
                (_, Ok(plan)) => left.plan = plan,
                _ => {
                    return Err(Error::unsupported(
                        "a subquery in the ON of an outer join can read only one side",
                    ));
                }
            }
        }
        let plan = if lateral.is_empty() {
            plans::join(left.plan, right.plan, kind, conditions)?
        } else if matches!(kind, JoinType::Right | JoinType::Full) {
            return Err(Error::invalid(
                "the right side of a RIGHT or FULL JOIN cannot read the left",
            ));
        } else {
            let values: Vec<_> = lateral.iter().cloned().map(Expr::Column).collect();
            match self
                .for_each(&left.plan, &lateral, &values)
                .in_place(&right.plan)?
                .filter(|_| kind == JoinType::Inner)
            {
                Some(plan) => plans::filter(plan, conditions)?,
                None => self.join_for_each(
                    left.plan,
                    (&lateral, &values),
                    kind,
                    conditions,
                    |for_each| for_each.run(&right.plan),
                )?,
            }
        };
        Ok(Relation { plan: self.filter(&frame, plan, after)?, fields })
    }

    /// For `ASOF`: a right row serves only until the next one would serve too.
    fn nearest(
        &self,
        left: &LogicalPlan,
        right: LogicalPlan,
        conditions: &mut Vec<Expr>,
    ) -> Result<LogicalPlan> {
        let invalid = || {
            Error::invalid(
                "an ASOF JOIN takes one inequality between its sides, and else only equalities",
            )
        };
        let reads = |expr: &Expr, side: &LogicalPlan| {
            expr.column_refs().iter().all(|column| side.schema().has_column(column))
        };
        let (mut partition_by, mut inequality) = (Vec::new(), None);
        for condition in conditions.iter() {
            let Expr::BinaryExpr(BinaryExpr { left: a, op, right: b }) = condition else {
                return Err(invalid());
            };
            let (ours, op, theirs) = match () {
                () if reads(a, left) && reads(b, &right) => (a, *op, b),
                () if reads(b, left) && reads(a, &right) => (b, op.swap().ok_or_else(invalid)?, a),
                () => return Err(invalid()),
            };
            match op {
                Operator::Eq => partition_by.push(theirs.as_ref().clone()),
                Operator::Lt | Operator::LtEq | Operator::Gt | Operator::GtEq
                    if inequality.is_none() =>
                {
                    inequality = Some((ours.as_ref().clone(), op, theirs.as_ref().clone()))
                }
                _ => return Err(invalid()),
            }
        }
        let (ours, op, theirs) = inequality.ok_or_else(invalid)?;
        let order_by =
            vec![theirs.clone().sort(matches!(op, Operator::Gt | Operator::GtEq), false)];
        let (call, next) = self.named(
            "next",
            plans::window(WindowFunction::new(lead_udwf(), vec![theirs]), partition_by, order_by),
        );
        conditions.push(binary_expr(ours, op, next).is_not_true());
        self.windows(right, vec![call])
    }
}

fn shared_names(left: &Relation, right: &Relation) -> Result<Vec<String>> {
    let names = |side: &Relation| {
        side.fields
            .iter()
            .filter(|field| field.is_visible())
            .map(|field| field.name.clone())
            .collect::<Vec<_>>()
    };
    let (mut shared, theirs) = (names(left), names(right));
    shared.retain(|name| theirs.iter().any(|other| same_name(name, other)));
    match shared.is_empty() {
        true => Err(Error::invalid("the two sides of a NATURAL JOIN have no column in common")),
        false => Ok(shared),
    }
}

/// Puts one column in the place of each pair of keys, and returns the conditions.
fn merge_keys(
    (kind, is_asof): (JoinKind, bool),
    keys: &[String],
    left: &mut Vec<Field>,
    right: &mut [Field],
) -> Result<Vec<Expr>> {
    let mut conditions = Vec::new();
    for (position, key) in keys.iter().enumerate() {
        let name = std::slice::from_ref(key);
        let find = |side: &[Field]| {
            let missing = || {
                unknown_column(side, name).context(format!("cannot join USING ({})", sql_name(key)))
            };
            find_field(side, name)?.ok_or_else(missing)
        };
        let (index, other) = (find(left)?, find(right)?);
        let (ours, theirs) = (left[index].value.clone(), right[other].value.clone());
        let operator = if is_asof && position + 1 == keys.len() { ">=" } else { "=" };
        conditions.push(compare(operator, ours.clone(), theirs.clone())?.expr);
        let value = match kind {
            JoinKind::Right => theirs,
            JoinKind::Full => functions::call("coalesce", vec![ours, theirs])?,
            _ => ours,
        };
        let merged = Field { table: Vec::new(), value, ..left[index].clone() };
        (left[index].is_merged, right[other].is_merged) = (true, true);
        left.insert(index, merged);
    }
    Ok(conditions)
}
