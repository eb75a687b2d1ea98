//! `PIVOT`, as filtered aggregates, and `UNPIVOT`, as lists that are unnested.

use datafusion::logical_expr::Expr as Planned;
use lake_spec::arrow::to_values;
use lake_spec::{ColumnType, fold};

use super::frame::Frame;
use super::{Binder, Env, Field, Relation, Stage, plans};
use crate::sql::functions::{self, Typed, common_type, is_aggregate, scalar};
use crate::sql::syntax::Span;
use crate::sql::syntax::ast::{
    Entry, Expr, GroupBy, Item, Kind, Order, Pivot, PivotKey, Query, Select, Unpivot,
};
use crate::sql::syntax::print::column_name;
use crate::{Error, Result};

const MAX_COLUMNS: usize = 10_000;

fn too_many_columns() -> Error {
    Error::invalid(format!("PIVOT would make more than {MAX_COLUMNS} columns"))
}

impl Binder<'_> {
    pub(super) fn pivot(&self, pivot: &Pivot, span: Span, env: Env) -> Result<Relation> {
        let input = self.from(&pivot.input, env)?;
        let frame = Frame::new(env.frame, &input);
        let inner = Env { frame: Some(&frame), ..env }.clause("PIVOT", Stage::Aggregates);
        let mut using = Vec::new();
        for item in &pivot.using {
            using.extend(self.expand(item, inner)?);
        }
        if using.is_empty() {
            using.push(Item::new(Expr::call("count_star", Vec::new(), span)));
        }
        // The name of each result column, and the tests that its rows pass.
        let mut cells: Vec<(Vec<String>, Vec<Expr>)> = vec![Default::default()];
        for key in &pivot.on {
            let choices = self.pivot_values(key, &input, span, env)?;
            if cells.len() * choices.len() * using.len() > MAX_COLUMNS {
                return Err(too_many_columns());
            }
            let extended = cells.iter().flat_map(|(names, tests)| {
                choices.iter().map(move |(name, more)| {
                    ([&names[..], std::slice::from_ref(name)].concat(), [&tests[..], more].concat())
                })
            });
            cells = extended.collect();
        }

        let mut read =
            using.iter().map(|item| &item.expr).chain(pivot.on.iter().flat_map(|key| &key.exprs));
        read.try_for_each(|expr| self.note_columns(expr, inner))?;
        let is_unread = |field: &Field| {
            !frame.mentions.borrow().iter().any(|(expr, ..)| *expr == field.value.expr)
        };
        let groups: Vec<_> = match pivot.group_by.as_slice() {
            [] if pivot.on.is_empty() => Vec::new(),
            [] => (input
                .fields
                .iter()
                .enumerate()
                .filter(|(_, field)| field.is_visible() && is_unread(field)))
            .map(|(index, field)| Expr::leaf(Kind::Input(index, field.name.clone()), span))
            .collect(),
            names => {
                names.iter().map(|name| Expr::leaf(Kind::Name(vec![name.clone()]), span)).collect()
            }
        };
        let items = groups.iter().cloned().map(Item::new).collect();
        let mut select =
            Select { items, group_by: GroupBy::Sets(vec![groups]), ..Select::default() };
        for (names, tests) in cells {
            for item in &using {
                let is_named = using.len() > 1 || item.alias.is_some() || names.is_empty();
                let own =
                    is_named.then(|| item.alias.clone().unwrap_or_else(|| column_name(&item.expr)));
                let alias = Some(names.iter().cloned().chain(own).collect::<Vec<_>>().join("_"));
                select.items.push(Item { expr: filtered(&item.expr, &tests)?, alias });
            }
        }
        self.select(&select, &Query::select(Select::default(), span), &input, env)
    }

    /// Has the frame note the columns that `expr` names, within aggregates too.
    fn note_columns(&self, expr: &Expr, env: Env) -> Result<()> {
        let mut outcome = Ok(());
        expr.clone().visit(&mut |part| {
            if matches!(part.kind, Kind::Name(_) | Kind::Input(..) | Kind::Position(_))
                && outcome.is_ok()
            {
                outcome = self.expr(part, env).map(drop);
            }
            !matches!(part.kind, Kind::Lambda { .. })
        });
        outcome
    }

    /// The name and the tests for each value of a key.
    fn pivot_values(
        &self,
        key: &PivotKey,
        input: &Relation,
        span: Span,
        env: Env,
    ) -> Result<Vec<(String, Vec<Expr>)>> {
        let as_text = |expr: &Expr| expr.clone().cast(scalar(ColumnType::Varchar));
        let test = |(subject, value): (&Expr, &Expr)| {
            Expr::new(
                Kind::Operator("IS NOT DISTINCT FROM"),
                vec![subject.clone(), value.clone()],
                span,
            )
        };
        let listed = |Entry { exprs, alias }: &Entry| {
            let text = |value| {
                Ok(self
                    .detached(value, "PIVOT", env)?
                    .constant_text("a value to pivot on")?
                    .unwrap_or("NULL".into()))
            };
            let name = exprs.iter().map(text).collect::<Result<Vec<_>>>()?.join("_");
            Ok((alias.clone().unwrap_or(name), key.exprs.iter().zip(exprs).map(test).collect()))
        };
        if !key.values.is_empty() {
            return key.values.iter().map(listed).collect();
        }

        let [subject] = key.exprs.as_slice() else {
            return Err(Error::invalid("several columns in parentheses need IN (…)"));
        };
        let rows = match &key.query {
            Some(query) => self.query(query, env)?,
            None => {
                let select = Select {
                    distinct: Some(Vec::new()),
                    items: vec![Item::new(as_text(subject))],
                    ..Select::default()
                };
                let mut query = Query::select(Select::default(), span);
                query.order_by = vec![Order {
                    expr: Expr::leaf(Kind::Position(1), span),
                    descending: None,
                    nulls_first: None,
                }];
                query.limit = Some(Expr::leaf(Kind::Number((MAX_COLUMNS + 1).to_string()), span));
                self.select(&select, &query, input, env)?
            }
        };
        let (ty, mut names) = (rows.fields[0].value.ty.clone(), Vec::new());
        for batch in self.planner.collect(rows)? {
            for name in
                to_values(batch.column(0), &ty)?.iter().filter_map(|value| value.to_text(&ty))
            {
                if !names.contains(&name) {
                    names.push(name);
                }
                (names.len() <= MAX_COLUMNS).then_some(()).ok_or_else(too_many_columns)?;
            }
        }
        let choice = |name: String| {
            (name.clone(), vec![test((&as_text(subject), &Expr::leaf(Kind::Text(name), span)))])
        };
        Ok(names.into_iter().map(choice).collect())
    }

    pub(super) fn unpivot(&self, unpivot: &Unpivot, env: Env) -> Result<Relation> {
        let input = self.from(&unpivot.input, env)?;
        let frame = Frame::new(env.frame, &input);
        let env = Env { frame: Some(&frame), ..env }.clause("UNPIVOT", Stage::Rows);
        let (mut names, mut lists) = (Vec::new(), vec![Vec::new(); unpivot.values.len()]);
        for entry in &unpivot.on {
            let mut groups = vec![entry.exprs.clone()];
            if let [only] = entry.exprs.as_slice() {
                groups = self
                    .expand(&Item::new(only.clone()), env)?
                    .into_iter()
                    .map(|item| vec![item.expr])
                    .collect();
            }
            for exprs in groups {
                if exprs.len() != lists.len() {
                    return Err(Error::invalid(format!(
                        "each entry must have {} columns, one for each value",
                        lists.len()
                    ))
                    .at(exprs[0].span));
                }
                let values = self.exprs(&exprs, env)?;
                let name = |value: &Typed| {
                    let columns = value.expr.column_refs();
                    let read = input.fields.iter().find(|field| {
                        field.value.expr.try_as_col().is_some_and(|c| columns.contains(c))
                            && field.is_visible()
                    });
                    read.or(input.fields.iter().find(|field| field.value.expr == value.expr))
                        .map(|field| field.name.clone())
                };
                let own = values.iter().map(name).collect::<Option<Vec<_>>>();
                let own =
                    own.ok_or_else(|| Error::invalid("UNPIVOT takes columns").at(exprs[0].span))?;
                names.push(Typed::text(entry.alias.clone().unwrap_or(own.join("_"))));
                lists.iter_mut().zip(values).for_each(|(list, value)| list.push(value));
            }
        }
        let is_read = |field: &Field| {
            let own = field.value.expr.column_refs();
            lists.iter().flatten().any(|value| value.expr.column_refs().is_superset(&own))
        };
        let mut fields: Vec<_> = input
            .fields
            .iter()
            .filter(|field| field.is_visible() && !is_read(field))
            .cloned()
            .collect();
        let (kept, mut exprs) = (fields.len(), Vec::new());
        for (name, values) in
            [(&unpivot.name, names)].into_iter().chain(unpivot.values.iter().zip(lists))
        {
            let ty = common_type(values.iter().map(Typed::operand), "UNPIVOT")?;
            let (list, column) = self.named(name, functions::call("list_value", values)?.expr);
            exprs.push(list);
            fields.push(Field::new(name, Typed::new(column, ty)));
        }
        let columns: Vec<_> = fields[kept..].iter().map(|field| field.value.expr.clone()).collect();
        let plan = self.supply(&frame, input.plan.clone(), &mut exprs)?;
        let plan = plans::unnest(plans::extend(plan, exprs)?, &columns)?;
        let present = columns
            .into_iter()
            .skip(1)
            .map(Planned::is_not_null)
            .filter(|_| !unpivot.include_nulls);
        self.project(plans::filter(plan, present.collect())?, fields)
    }
}

/// `expr` with each aggregate in it restricted to the rows that pass `tests`.
fn filtered(expr: &Expr, tests: &[Expr]) -> Result<Expr> {
    let (mut expr, mut has_aggregate) = (expr.clone(), false);
    expr.visit(&mut |part| {
        let Kind::Call(call) = &mut part.kind else { return true };
        if !call.name.last().is_some_and(|name| is_aggregate(&fold(name))) {
            return true;
        }
        let tests: Vec<_> = tests.iter().cloned().chain(call.filter.take()).collect();
        call.filter = (!tests.is_empty()).then(|| Expr::new(Kind::And, tests, part.span));
        has_aggregate = true;
        false
    });
    if has_aggregate {
        Ok(expr)
    } else {
        Err(Error::invalid("USING takes aggregates, such as first(x)").at(expr.span))
    }
}
