//! Expressions, apart from calls and subqueries.

use datafusion::logical_expr::Expr;
use lake_spec::{ColumnType, Value};

use super::limits::check_expr;
use super::{Binder, Env};
use crate::sql::functions::{
    self, Typed, all_of, any_of, between, case, compare, field_of, is_in, locate, scalar,
};
use crate::sql::syntax::ast::{self, Kind};
use crate::{Error, Result};

impl Binder<'_> {
    pub(super) fn expr(&self, expr: &ast::Expr, env: Env) -> Result<Typed> {
        let bound = self.by_kind(expr, env).map_err(|error| error.at(expr.span))?;
        check_expr(&bound.expr, &|part| locate(part, expr.span))
            .map_err(|error| error.at(expr.span))?;
        Ok(bound)
    }

    pub(super) fn exprs(&self, exprs: &[ast::Expr], env: Env) -> Result<Vec<Typed>> {
        exprs.iter().map(|expr| self.expr(expr, env)).collect()
    }

    /// An expression that can read no column, though it can read a macro's arguments.
    pub(super) fn detached(
        &self,
        expr: &ast::Expr,
        clause: &'static str,
        env: Env,
    ) -> Result<Typed> {
        if let Kind::Subquery(query) = &expr.kind {
            return self
                .value_of(query, Env { frame: None, ..env })
                .map_err(|error| error.at(expr.span));
        }
        self.expr(expr, Env { frame: None, lambda: None, clause, ..env })
    }

    /// An expression of which it matters only whether it is true.
    pub(super) fn condition(&self, condition: &ast::Expr, env: Env) -> Result<Expr> {
        let parts = if matches!(condition.kind, Kind::And) {
            &condition.args[..]
        } else {
            std::slice::from_ref(condition)
        };
        let mut bound = Vec::new();
        for part in parts {
            for ast::Item { expr, .. } in self.expand_columns(part, None, env)? {
                let value = match (&expr.kind, expr.args.first()) {
                    (Kind::Any(operator, query), Some(subject)) => self
                        .has_match(self.expr(subject, env)?, operator, query, env)
                        .map(|found| found.is_true),
                    _ => self.expr(&expr, env),
                };
                let value = value.and_then(|value| value.cast(&scalar(ColumnType::Boolean)));
                bound.push(value.map_err(|error| error.at(expr.span)));
            }
        }
        Ok(all_of(bound)?.expr)
    }

    fn by_kind(&self, expr: &ast::Expr, env: Env) -> Result<Typed> {
        let all = || self.exprs(&expr.args, env);
        let first_and_rest = || -> Result<_> {
            let mut args = all()?.into_iter();
            Ok((args.next().unwrap_or_else(Typed::null), args.collect::<Vec<_>>()))
        };
        let only = || first_and_rest().map(|(first, _)| first);
        let negate =
            |value: Typed, negated: bool| if negated { Typed::boolean(!value.expr) } else { value };
        let misplaced = |what: &str| Err(Error::invalid(format!("{what} cannot be used here")));
        match &expr.kind {
            Kind::Null => Ok(Typed::null()),
            Kind::Boolean(truth) => {
                Typed::value(&Value::Boolean(*truth), &scalar(ColumnType::Boolean))
            }
            Kind::Number(digits) => Typed::number(digits),
            Kind::Text(text) => Ok(Typed::text(text)),
            Kind::Parameter(name) => self.planner.parameters.get(name),
            Kind::Name(parts) => self.name(parts, expr.span, env),
            Kind::Input(index, _) => self.input(*index, expr.span, env),
            Kind::Position(position) => {
                let fields =
                    env.frame.iter().flat_map(|frame| frame.input.fields.iter().enumerate());
                let mut visible =
                    fields.filter(|(_, field)| field.is_visible()).map(|(index, _)| index);
                let index = position.checked_sub(1).and_then(|skipped| visible.nth(skipped));
                self.input(index.unwrap_or(usize::MAX), expr.span, env)
            }
            Kind::Cast { to, is_try } => only()?.cast_or_null(to, *is_try),
            Kind::Operator(operator) if functions::is_scalar(operator) => {
                functions::call(operator, all()?)
            }
            Kind::Operator(operator) => {
                let (left, mut right) = first_and_rest()?;
                compare(operator, left, right.pop().unwrap_or_else(Typed::null))
            }
            Kind::Call(call) => self.call(call, expr, env),
            Kind::And => all_of(all()?.into_iter().map(Ok)),
            Kind::Or => any_of(all()?.into_iter().map(Ok)),
            Kind::Not => Ok(negate(only()?.cast(&scalar(ColumnType::Boolean))?, true)),
            Kind::IsNull { negated } => {
                let value = only()?;
                // An array of Arrow's NULL type has no mask to read.
                let value =
                    if value.is_null() { value.cast(&scalar(ColumnType::Boolean))? } else { value };
                Ok(Typed::boolean(if *negated {
                    value.expr.is_not_null()
                } else {
                    value.expr.is_null()
                }))
            }
            Kind::In { negated } => first_and_rest()
                .and_then(|(subject, list)| Ok(negate(is_in(subject, list)?, *negated))),
            Kind::Between => {
                first_and_rest().and_then(|(subject, bounds)| between(subject, bounds))
            }
            Kind::Case => case(all()?),
            Kind::Index => match all()? {
                args if args[0].is_null() => Ok(Typed::null()),
                args => functions::call("array_extract", args),
            },
            Kind::Slice(present) => {
                let (subject, given) = first_and_rest()?;
                let mut given = given.into_iter();
                let [from, to, step] =
                    present.map(|is_present| is_present.then(|| given.next()).flatten());
                let step_back = step
                    .clone()
                    .and_then(|step| step.constant_integer("").ok()?)
                    .is_some_and(|step| step < 0);
                let (start, end) = if step_back { ("-1", "1") } else { ("1", "-1") };
                let bounds = [
                    from.map_or_else(|| Typed::number(start), Ok)?,
                    to.map_or_else(|| Typed::number(end), Ok)?,
                ];
                let bounds = bounds
                    .into_iter()
                    .chain(step)
                    .map(|bound| bound.cast(&scalar(ColumnType::Int64)));
                functions::call(
                    "list_slice",
                    [Ok(subject)].into_iter().chain(bounds).collect::<Result<_>>()?,
                )
            }
            Kind::Field(name) => field_of(only()?, name),
            Kind::Subquery(query) => self.scalar_subquery(query, env),
            Kind::Exists(query) => self.exists(query, env),
            Kind::Any(operator, query) => self.any(only()?, operator, query, env),
            Kind::Default => misplaced("DEFAULT"),
            Kind::Star(_) => misplaced("*")
                .map_err(|error| error.with_hint("within an expression, write COLUMNS(*)")),
            Kind::Columns | Kind::Unpack => misplaced("COLUMNS"),
            Kind::Named(name) => misplaced(&format!("the argument name {name}")),
            Kind::Lambda { .. } => misplaced("a lambda"),
        }
    }
}
