//! `UNION`, `EXCEPT`, `INTERSECT` and `VALUES`.

use datafusion::logical_expr::{LogicalPlan, ident, lit};
use lake_spec::{Column, same_name, sql_name};

use super::{Binder, Env, Field, Relation, plans};
use crate::sql::functions::{self, Operand, Typed, forced_type};
use crate::sql::syntax::ast::{Expr, Item, Kind, Query, SetOperator};
use crate::{Error, Result};

pub(super) fn check_width(first: usize, other: usize) -> Result<()> {
    if first != other {
        return Err(Error::invalid(format!(
            "these rows have {first} columns in one part and {other} in another"
        ))
        .with_hint("UNION BY NAME fills in those that are missing"));
    }
    Ok(())
}

impl Binder<'_> {
    pub(super) fn set_operation(
        &self,
        operator: SetOperator,
        mut inputs: Vec<Relation>,
    ) -> Result<Relation> {
        if operator.by_name {
            align_by_name(&mut inputs)?;
        }
        let mut columns = inputs.first().map(|first| first.columns(&[])).unwrap_or_default();
        for input in &inputs {
            check_width(columns.len(), input.fields.len())?;
            for (column, field) in columns.iter_mut().zip(&input.fields) {
                *column =
                    forced_type(&(&*column).into(), &field.value.operand()).named(&column.name);
            }
        }
        if operator.name == "UNION" {
            let Relation { mut plan, mut fields } = self.stack(inputs, &columns)?;
            if !operator.all {
                plan = self.distinct(plan, &mut fields)?;
            }
            return self.narrowed(plan, fields);
        }
        // Each distinct row is counted on both sides, which treats NULL as a value like any other.
        for (side, input) in inputs.iter_mut().enumerate() {
            let marks = [0, 1].map(|own| {
                Typed::bigint(lit((own == side)
                    .then_some(1_i64)
                    .map_or(datafusion::common::ScalarValue::Int64(None), Into::into)))
            });
            input.fields.extend(marks.map(|mark| Field::new("side", mark)));
        }
        let width = columns.len();
        columns.extend([0, 1].map(|_| Column::new("side", lake_spec::ColumnType::Int64)));
        let Relation { plan, mut fields } = self.stack(inputs, &columns)?;
        let (marks, mut aggregates) = (fields.split_off(width), Vec::new());
        let mut count = |side: usize| {
            self.collect_aggregate("count", vec![marks[side].value.clone()], &mut aggregates)
        };
        let (left, right) = (count(0)?, count(1)?);
        let keys: Vec<_> = fields.iter().map(|field| field.value.clone()).collect();
        let (plan, keys) = self.group(plan, &keys, aggregates)?;
        fields.iter_mut().zip(keys).for_each(|(field, key)| field.value.expr = key);
        let copies = match (operator.name, operator.all) {
            ("INTERSECT", _) => functions::call("least", vec![left, right])?,
            (_, true) => functions::call("-", vec![left, right])?,
            (_, false) => {
                return self.project(plans::filter(plan, vec![right.expr.eq(lit(0_i64))])?, fields);
            }
        };
        if !operator.all {
            return self.project(plans::filter(plan, vec![copies.expr.gt(lit(0_i64))])?, fields);
        }
        let (list, column) = self.named("copies", functions::call("range", vec![copies])?.expr);
        self.project(plans::unnest(plans::extend(plan, vec![list])?, &[column])?, fields)
    }

    /// The rows of all the inputs, in the types of `columns`.
    fn stack(&self, inputs: Vec<Relation>, columns: &[Column]) -> Result<Relation> {
        let names: Vec<_> = columns.iter().map(|column| self.unique(&column.name)).collect();
        for (index, name) in names.iter().enumerate() {
            let fields = inputs.iter().filter_map(|input| input.fields.get(index));
            self.pass_trace(&ident(name), fields.map(|field| &field.value.expr));
        }
        let conform = |input: Relation| -> Result<LogicalPlan> {
            let exprs = input.fields.into_iter().zip(columns).zip(&names);
            let exprs =
                exprs.map(|((field, column), name)| Ok(field.value.cast(column)?.expr.alias(name)));
            plans::project(input.plan, exprs.collect::<Result<_>>()?)
        };
        let plan = plans::union(inputs.into_iter().map(conform).collect::<Result<_>>()?)?;
        let field = |(column, name): (&Column, &String)| {
            Field::new(&column.name, Typed::new(ident(name), functions::plain(column)))
        };
        Ok(Relation { plan, fields: columns.iter().zip(&names).map(field).collect() })
    }

    pub(super) fn values(&self, rows: &[Vec<Expr>], env: Env) -> Result<Relation> {
        let is_literal = |expr: &Expr| {
            matches!(expr.kind, Kind::Null | Kind::Number(_) | Kind::Text(_) | Kind::Boolean(_))
        };
        let (mut types, mut bound) = (Vec::<Operand>::new(), Vec::new());
        for row in rows {
            let constants = row
                .iter()
                .map(|expr| self.detached(expr, "VALUES", env).ok().filter(Typed::is_constant));
            let row = match constants.collect::<Option<Vec<_>>>() {
                Some(values) => Relation {
                    fields: values.into_iter().map(|value| Field::new("", value)).collect(),
                    ..plans::one_row()?
                },
                None => {
                    let mut computed = self.query(
                        &Query::of(row.iter().cloned().map(Item::new).collect(), row[0].span),
                        env,
                    )?;
                    for (field, expr) in
                        computed.fields.iter_mut().zip(row).filter(|(_, expr)| is_literal(expr))
                    {
                        field.value = self.expr(expr, env)?;
                    }
                    computed
                }
            };
            for (index, field) in row.fields.iter().enumerate() {
                match types.get_mut(index) {
                    Some(known) => *known = (&forced_type(known, &field.value.operand())).into(),
                    None => types.push(field.value.operand()),
                }
            }
            bound.push(row);
        }
        let columns: Vec<_> = types
            .into_iter()
            .zip(0..)
            .map(|(known, index)| known.ty.named(format!("col{index}")))
            .collect();
        if bound.iter().any(|row| !matches!(row.plan, LogicalPlan::EmptyRelation(_))) {
            return self.stack(bound, &columns);
        }
        let value = |((field, column), expr): ((Field, &Column), &Expr)| {
            field
                .value
                .cast(column)
                .and_then(|value| value.evaluate())
                .map_err(|error| error.at(expr.span))
        };
        let values = bound.into_iter().zip(rows).map(|(row, exprs)| {
            row.fields.into_iter().zip(&columns).zip(exprs).map(value).collect()
        });
        self.scan_values(&columns, &values.collect::<Result<Vec<_>>>()?)
    }
}

/// Gives each input the columns of all, in the order in which they first appear.
fn align_by_name(inputs: &mut [Relation]) -> Result<()> {
    let mut names: Vec<String> = Vec::new();
    for fields in inputs.iter().map(|input| &input.fields) {
        for (index, field) in fields.iter().enumerate() {
            if fields[..index].iter().any(|other| same_name(&other.name, &field.name)) {
                return Err(Error::invalid(format!(
                    "UNION BY NAME cannot take two columns named {}",
                    sql_name(&field.name)
                )));
            }
            if !names.iter().any(|name| same_name(name, &field.name)) {
                names.push(field.name.clone());
            }
        }
    }
    for input in inputs {
        let own = |name: &String| {
            input
                .fields
                .iter()
                .find(|field| same_name(&field.name, name))
                .map(|field| field.value.clone())
        };
        input.fields = names
            .iter()
            .map(|name| Field::new(name, own(name).unwrap_or_else(Typed::null)))
            .collect();
    }
    Ok(())
}
