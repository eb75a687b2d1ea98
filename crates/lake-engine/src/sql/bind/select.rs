//! `SELECT`, clause by clause.

use datafusion::logical_expr::expr::Sort;
use datafusion::logical_expr::{Expr, LogicalPlan, lit};
use lake_spec::{ColumnType, same_name};

use super::calls::members;
use super::frame::Frame;
use super::names::find_field;
use super::windows::sort;
use super::{Binder, Env, Field, Relation, Stage, Trace, plans};
use crate::lineage::EdgeKind;
use crate::sql::functions::Typed;
use crate::sql::syntax::ast::{self, GroupBy, Item, Kind, Order, Query, Select};
use crate::sql::syntax::print::column_name;
use crate::{Error, Result};

/// A column of the result.
struct Output {
    field: Field,
    /// Whether its name is an alias, which comes first in `ORDER BY`.
    has_alias: bool,
    trace: Trace,
}

impl Binder<'_> {
    /// `query` gives the order and the limits.
    pub(super) fn select(
        &self,
        select: &Select,
        query: &Query,
        input: &Relation,
        env: Env,
    ) -> Result<Relation> {
        let frame = &Frame::new(env.frame, input);
        let env = Env { frame: Some(frame), lambda: None, ..env }
            .clause("the select list", Stage::Unnests);
        let outputs = self.outputs(&select.items, frame, env)?;
        let condition = |condition: &Option<ast::Expr>, clause, stage| {
            condition
                .as_ref()
                .map(|condition| self.condition(condition, env.clause(clause, stage)))
                .transpose()
        };
        let filter = condition(&select.filter, "WHERE", Stage::Rows)?;
        let sets = self.grouping_sets(
            &select.group_by,
            &outputs,
            frame,
            env.clause("GROUP BY", Stage::Unnests),
        )?;
        let having = condition(&select.having, "HAVING", Stage::Aggregates)?;
        let qualify = condition(&select.qualify, "QUALIFY", Stage::Windows)?;
        let order_by =
            self.order_by(&query.order_by, &outputs, env.clause("ORDER BY", Stage::Unnests))?;
        let distinct_on =
            select.distinct.iter().flatten().map(|key| self.sort_key(key, &outputs, env));
        let distinct_on = distinct_on.collect::<Result<Vec<_>>>()?;
        let mut windows = frame.derived_at(Stage::Windows);
        if let (Some(qualify), true) = (&select.qualify, windows.is_empty()) {
            return Err(Error::invalid("QUALIFY needs a window function")
                .with_hint("use WHERE or HAVING")
                .at(qualify.span));
        }
        self.trace_indirect(EdgeKind::Filter, [&filter, &having, &qualify].into_iter().flatten());
        let groups = frame.groups.borrow().clone();
        self.trace_indirect(EdgeKind::GroupBy, groups.iter().map(|group| &group.expr));
        self.trace_indirect(EdgeKind::GroupBy, distinct_on.iter().map(|key| key.expr(&outputs)));
        self.trace_indirect(EdgeKind::Sort, order_by.iter().map(|(key, _)| key.expr(&outputs)));

        let mut plan = self.filter(frame, input.plan.clone(), filter)?;
        if sets.is_some() || having.is_some() || !frame.derived_at(Stage::Aggregates).is_empty() {
            plan = self.filter(
                frame,
                self.group_by(frame, plan, &sets.unwrap_or(vec![Vec::new()]))?,
                having,
            )?;
        }
        plan = self.filter(frame, self.supply(frame, plan, &mut windows)?, qualify)?;

        // What is sorted or made distinct by is computed with the result, and so only once.
        let count = outputs.len();
        let (mut fields, traces): (Vec<_>, Vec<_>) =
            outputs.into_iter().map(|output| (output.field, output.trace)).unzip();
        let mut place = |key: Key| match key {
            Key::Output(index) => index,
            Key::Other(value) => {
                let known = fields
                    .iter()
                    .position(|field| field.value.expr == value.expr && !value.expr.is_volatile());
                known.unwrap_or_else(|| {
                    fields.push(Field::new("key", *value));
                    fields.len() - 1
                })
            }
        };
        let order_by: Vec<_> =
            order_by.into_iter().map(|(key, order)| (place(key), order)).collect();
        let distinct_on: Vec<_> = distinct_on.into_iter().map(&mut place).collect();
        let plan =
            self.supply(frame, plan, fields.iter_mut().map(|field| &mut field.value.expr))?;
        let Relation { mut plan, mut fields } = self.project(plan, fields)?;
        fields
            .iter()
            .zip(traces)
            .for_each(|(field, trace)| self.set_trace(&field.value.expr, trace));
        let sorts = |fields: &[Field]| -> Vec<Sort> {
            let sort = |(index, order): &(usize, &Order)| sort(fields[*index].value.clone(), order);
            order_by.iter().map(sort).collect()
        };
        if select.distinct.is_some() && distinct_on.is_empty() && fields.len() == count {
            plan = self.distinct(plan, &mut fields)?;
        } else if select.distinct.is_some() {
            let keys = if distinct_on.is_empty() { (0..count).collect() } else { distinct_on };
            let keys =
                keys.iter().map(|index| fields[*index].value.clone().sort_key().expr).collect();
            let (numbered, number) = self.number_rows(plan, keys, sorts(&fields))?;
            plan = plans::filter(numbered, vec![number.eq(lit(1_i64))])?;
        }
        let plan = self.sort_and_limit(plan, sorts(&fields), query, env)?;
        fields.truncate(count);
        self.narrowed(plan, fields)
    }

    /// Drops the columns that are not `fields`.
    pub(super) fn narrowed(&self, plan: LogicalPlan, fields: Vec<Field>) -> Result<Relation> {
        match plans::columns(&plan).iter().eq(fields.iter().map(|field| &field.value.expr)) {
            true => Ok(Relation { plan, fields }),
            false => self.project(plan, fields),
        }
    }

    pub(super) fn distinct(&self, plan: LogicalPlan, fields: &mut [Field]) -> Result<LogicalPlan> {
        let keys: Vec<_> = fields.iter().map(|field| field.value.clone()).collect();
        let (plan, columns) = self.group(plan, &keys, Vec::new())?;
        fields.iter_mut().zip(columns).for_each(|(field, column)| field.value.expr = column);
        Ok(plan)
    }

    fn outputs(&self, items: &[Item], frame: &Frame, env: Env) -> Result<Vec<Output>> {
        let mut outputs: Vec<Output> = Vec::new();
        for written in items {
            for Item { expr, alias } in self.expand(written, env)? {
                let (value, levels) = match expr.calls("unnest") {
                    true => self.unnest(&expr.args, env).map_err(|error| error.at(expr.span))?,
                    false => (self.expr(&expr, env)?, 0),
                };
                let has_alias = written.alias.is_some()
                    || (alias.is_some() && !matches!(expr.kind, Kind::Input(..)));
                let is_column =
                    matches!(expr.kind, Kind::Name(_) | Kind::Input(..) | Kind::Position(_));
                let source = frame
                    .input
                    .fields
                    .iter()
                    .filter(|field| is_column && field.value.expr == value.expr);
                let name = column_name(&expr);
                let source = source.min_by_key(|field| !same_name(&field.name, &name));
                // A column is spelled as its table has it, and not as it was typed.
                let spelled = source.filter(|field| {
                    same_name(&field.name, &name) || matches!(expr.kind, Kind::Position(_))
                });
                let name = alias.or(spelled.map(|field| field.name.clone())).unwrap_or(name);
                if has_alias {
                    frame.aliases.borrow_mut().push((name.clone(), value.clone()));
                }
                // An alias that is named again is computed as it was there.
                let earlier = outputs.iter().rfind(|output| {
                    is_column && output.has_alias && output.field.value.expr == value.expr
                });
                let trace = match earlier.filter(|_| source.is_none()) {
                    Some(earlier) => earlier.trace.clone(),
                    None => self.trace_item(&expr, &value.expr, env),
                };
                let field = Field {
                    origin: source.and_then(|field| field.origin.clone()),
                    ..Field::new(name, value)
                };
                let output = |field| Output { field, has_alias, trace: trace.clone() };
                outputs.extend(spread(field, levels)?.into_iter().map(output));
            }
        }
        match (outputs.is_empty(), items.first()) {
            (true, Some(first)) => {
                Err(Error::invalid("the select list leaves no column").at(first.expr.span))
            }
            _ => Ok(outputs),
        }
    }

    /// Notes the groups in the frame, and returns each set of them; `None` without `GROUP BY`.
    fn grouping_sets(
        &self,
        group_by: &GroupBy,
        outputs: &[Output],
        frame: &Frame,
        env: Env,
    ) -> Result<Option<Vec<Vec<usize>>>> {
        let index_of = |key: Typed| {
            let mut groups = frame.groups.borrow_mut();
            groups.iter().position(|other| other.expr == key.expr).unwrap_or_else(|| {
                groups.push(key);
                groups.len() - 1
            })
        };
        let key = |expr: &ast::Expr| {
            let is_alias = |name: &String| {
                find_field(&frame.input.fields, std::slice::from_ref(name))
                    .is_ok_and(|found| found.is_none())
            };
            let key = match &expr.kind {
                Kind::Number(_) => self.sort_key(expr, outputs, env)?,
                Kind::Name(parts) if matches!(parts.as_slice(), [name] if is_alias(name)) => {
                    self.sort_key(expr, outputs, env)?
                }
                _ => Key::Other(self.expr(expr, env)?.into()),
            };
            let value =
                key.value(&outputs.iter().map(|output| output.field.clone()).collect::<Vec<_>>());
            match frame.stage_of(&value.expr) {
                Stage::Rows => Ok(index_of(value)),
                stage => env
                    .clause("GROUP BY", Stage::Rows)
                    .frame_for(stage)
                    .map(|_| 0)
                    .map_err(|error| error.at(expr.span)),
            }
        };
        Ok(match group_by {
            GroupBy::None => None,
            GroupBy::Sets(sets) => {
                Some(sets.iter().map(|set| set.iter().map(key).collect()).collect::<Result<_>>()?)
            }
            GroupBy::All => {
                let values = outputs.iter().map(|output| &output.field.value);
                let keys = values.filter(|value| {
                    frame.reads_input(&value.expr) && frame.stage_of(&value.expr) == Stage::Rows
                });
                let set: Vec<_> = keys.cloned().map(index_of).collect();
                (!set.is_empty()).then_some(vec![set])
            }
        })
    }

    fn order_by<'o>(
        &self,
        orders: &'o [Order],
        outputs: &[Output],
        env: Env,
    ) -> Result<Vec<(Key, &'o Order)>> {
        let mut keys = Vec::new();
        for order in orders {
            match (&order.expr.kind, order.expr.args.first().map(|arg| &arg.kind)) {
                (Kind::Columns, Some(Kind::Star(star))) if star.is_plain() => {
                    keys.extend((0..outputs.len()).map(|index| (Key::Output(index), order)))
                }
                _ => {
                    for item in self.expand_columns(&order.expr, None, env)? {
                        keys.push((self.sort_key(&item.expr, outputs, env)?, order));
                    }
                }
            }
        }
        Ok(keys)
    }

    /// A position in the select list, an alias, or an expression.
    fn sort_key(&self, expr: &ast::Expr, outputs: &[Output], env: Env) -> Result<Key> {
        let position = match &expr.kind {
            Kind::Position(position) => Some(*position as i128),
            Kind::Number(digits) if let Ok(position) = digits.parse() => Some(position),
            Kind::Number(_) | Kind::Text(_) if env.clause == "ORDER BY" => {
                return Err(Error::invalid("a constant orders nothing")
                    .with_hint("put a column's name in double quotes")
                    .at(expr.span));
            }
            _ => None,
        };
        if let Some(position) = position {
            let index = usize::try_from(position.saturating_sub(1))
                .ok()
                .filter(|index| *index < outputs.len());
            return index.map(Key::Output).ok_or_else(|| {
                Error::invalid(format!(
                    "there is no column {position}: the select list has {}",
                    outputs.len()
                ))
                .at(expr.span)
            });
        }
        if let Kind::Name(parts) = &expr.kind
            && let [name] = parts.as_slice()
        {
            let named =
                || (0..outputs.len()).filter(|index| same_name(&outputs[*index].field.name, name));
            let only = named().next().filter(|first| {
                named().all(|i| outputs[i].field.value.expr == outputs[*first].field.value.expr)
            });
            if let Some(index) = named().rfind(|index| outputs[*index].has_alias).or(only) {
                return Ok(Key::Output(index));
            }
        }
        Ok(Key::Other(self.expr(expr, env)?.into()))
    }
}

enum Key {
    Output(usize),
    Other(Box<Typed>),
}

impl Key {
    fn expr<'a>(&'a self, outputs: &'a [Output]) -> &'a Expr {
        match self {
            Self::Output(index) => &outputs[*index].field.value.expr,
            Self::Other(value) => &value.expr,
        }
    }

    fn value(self, fields: &[Field]) -> Typed {
        match self {
            Self::Output(index) => fields[index].value.clone(),
            Self::Other(value) => *value,
        }
    }
}

/// A column for each field of a struct, so many levels down.
fn spread(field: Field, levels: i64) -> Result<Vec<Field>> {
    if levels == 0 || *field.value.column_type() != ColumnType::Struct {
        return Ok(vec![field]);
    }
    let member = |((name, value), position): ((String, Typed), usize)| {
        spread(
            Field::new(if name.is_empty() { format!("element{position}") } else { name }, value),
            levels - 1,
        )
    };
    Ok(members(&field.value)?
        .into_iter()
        .zip(1..)
        .map(member)
        .collect::<Result<Vec<_>>>()?
        .concat())
}
