//! `MERGE`: a join, the choice of a clause for each of its rows, and that clause's values.

use datafusion::logical_expr::{LogicalPlan, lit};

use super::frame::Frame;
use super::target::Target;
use super::{Binder, Env, Field, Relation, Stage, plans};
use crate::lineage::EdgeKind;
use crate::sql::functions::{Typed, any_of, case, opaque, pinned};
use crate::sql::syntax::ast::{self, Condition, JoinKind, Kind};
use crate::sql::syntax::command::Name;
use crate::sql::syntax::dml::{Action, Clause, Matching, Values};
use crate::{Error, Result};

const MATCHINGS: [Matching; 3] = [Matching::Both, Matching::SourceOnly, Matching::TargetOnly];

impl Binder<'_> {
    pub(super) fn merge(
        &self,
        target: &Target,
        mut source: Relation,
        condition: &Condition,
        clauses: &[Clause],
        env: Env,
    ) -> Result<Relation> {
        let marker;
        (source.plan, marker) = self.computed(
            source.plan,
            "source",
            Typed::boolean(opaque(Typed::boolean(lit(true)))),
        )?;
        let needs = |rows| clauses.iter().any(|clause| clause.rows == rows);
        let kind = match (needs(Matching::TargetOnly), needs(Matching::SourceOnly)) {
            (false, false) => JoinKind::Inner,
            (true, false) => JoinKind::Left,
            (false, true) => JoinKind::Right,
            (true, true) => JoinKind::Full,
        };
        let joined =
            self.join_sides([target.rows.clone(), source.clone()], (kind, false), condition, env)?;
        // A clause for the rows of one side alone can name the columns of that side alone.
        let inputs = [&joined, &source, &target.rows]
            .map(|side| Relation { plan: joined.plan.clone(), fields: side.fields.clone() });
        let frames = inputs.each_ref().map(|input| Frame::new(None, input));
        let env_of = |rows: Matching| {
            Env { frame: Some(&frames[rows as usize]), ..env }.clause("MERGE", Stage::Rows)
        };

        let (mut plan, mut choices) = (joined.plan.clone(), Vec::new());
        for rows in MATCHINGS {
            let mut choice = self.choice(clauses, rows, env_of(rows))?;
            self.trace_indirect(EdgeKind::Filter, [&choice.expr]);
            plan = self.supply(&frames[rows as usize], plan, [&mut choice.expr])?;
            choices.push(choice);
        }
        let is_missing = |marker: &Typed| Typed::boolean(marker.expr.clone().is_null());
        let [both, source_only, target_only] = [0, 1, 2].map(|index| choices[index].clone());
        let choice = case(vec![
            is_missing(&target.address[0]),
            source_only,
            is_missing(&marker),
            target_only,
            both,
        ])?;
        let (plan, choice) = self.computed(plan, "clause", pinned(choice))?;
        let mut plan = plans::filter(plan, vec![choice.expr.clone().is_not_null()])?;

        let mut rows = Vec::new();
        for (clause, number) in clauses.iter().zip(0_i64..) {
            let (values, old) = match &clause.action {
                Action::Update(values) => (values, Some(target.values())),
                Action::Insert(values) => (values, None),
                _ => continue,
            };
            let (frame, env) = (&frames[clause.rows as usize], env_of(clause.rows));
            let given = given(values, target, &source.fields, frame, clause)
                .map_err(|error| error.at(clause.span))?;
            let mut values = self.new_row(target, given, old, env)?;
            plan = self.supply(frame, plan, values.iter_mut().map(|value| &mut value.expr))?;
            rows.push((Typed::boolean(choice.expr.clone().eq(lit(number))), values));
        }
        self.chosen_edits(plan, target, rows)
    }

    /// The number of the first clause for such rows that applies, or NULL if nothing is to be done.
    fn choice(&self, clauses: &[Clause], rows: Matching, env: Env) -> Result<Typed> {
        let mut branches = Vec::new();
        for (clause, number) in
            clauses.iter().zip(0_i64..).filter(|(clause, _)| clause.rows == rows)
        {
            let condition =
                clause.condition.as_ref().map(|condition| self.condition(condition, env));
            let number = Typed::bigint(lit(number));
            let result = match &clause.action {
                Action::Nothing => Typed::null(),
                Action::Error(message) => {
                    let text = |text: &str| ast::Expr::leaf(Kind::Text(text.into()), clause.span);
                    let mut parts = vec![text("a row has met this clause of the MERGE")];
                    parts.extend(message.iter().flat_map(|message| [text(": "), message.clone()]));
                    let message = ast::Expr::call("concat", parts, clause.span);
                    self.expr(
                        &ast::Expr::call("error", vec![message], clause.span)
                            .cast(number.ty.clone()),
                        env,
                    )?
                }
                _ => number.clone(),
            };
            branches.extend([
                Typed::boolean(condition.transpose()?.unwrap_or(lit(true))),
                result.cast(&number.ty)?,
            ]);
        }
        branches.push(Typed::null().cast(&Typed::bigint(lit(0_i64)).ty)?);
        case(branches)
    }

    /// `rows` are the new rows, each with the condition under which it is written.
    pub(super) fn chosen_edits(
        &self,
        plan: LogicalPlan,
        target: &Target,
        rows: Vec<(Typed, Vec<Typed>)>,
    ) -> Result<Relation> {
        let has_new_row = any_of(rows.iter().map(|(condition, _)| Ok(condition.clone())))?;
        let value = |index: usize| {
            let branches = rows
                .iter()
                .flat_map(|(condition, values)| [condition.clone(), values[index].clone()]);
            case(branches.chain([Typed::null()]).collect())
        };
        let width = rows.first().map_or(0, |(_, values)| values.len());
        self.edits(
            plan,
            target.address.clone(),
            has_new_row,
            (0..width).map(value).collect::<Result<_>>()?,
        )
    }
}

/// What a clause gives for each column of the target.
fn given(
    values: &Values,
    target: &Target,
    source: &[Field],
    frame: &Frame,
    clause: &Clause,
) -> Result<Vec<Option<ast::Expr>>> {
    let of_source = source.iter().filter(|field| field.is_visible()).filter_map(|field| {
        let index =
            frame.input.fields.iter().rposition(|input| input.value.expr == field.value.expr)?;
        let name = Name { parts: vec![field.name.clone()], span: clause.span };
        Some((name, ast::Expr::leaf(Kind::Input(index, field.name.clone()), clause.span)))
    });
    let in_order: Vec<_> = match values {
        Values::Assigned(assignments) => return target.place(assignments.iter().cloned()),
        // Columns that the target lacks may be there for the conditions. A new row would lose them.
        Values::Source { by_name: true } if matches!(clause.action, Action::Update(_)) => {
            let is_shared = |name: &Name| {
                target.table.columns.iter().any(|c| lake_spec::same_name(&c.name, &name.parts[0]))
            };
            let shared: Vec<_> = of_source.filter(|(name, _)| is_shared(name)).collect();
            if shared.is_empty() {
                return Err(Error::invalid(format!(
                    "the source has no column in common with {}",
                    target.name
                )));
            }
            return target.place(shared);
        }
        Values::Source { by_name: true } => return target.place(of_source),
        Values::Source { by_name: false } => of_source.map(|(_, value)| value).collect(),
        Values::InOrder(values) => values.clone(),
    };
    crate::sql::insert::check_width(&target.name, target.table.columns.len(), in_order.len())
        .map_err(|error| error.with_hint("name the columns, or add BY NAME"))?;
    Ok(in_order.into_iter().map(Some).collect())
}
