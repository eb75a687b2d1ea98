//! Macros: the lake's own, and the functions that are defined in SQL.
//!
//! As in DuckDB, an argument is bound anew at each place where its parameter is named.

use lake_catalog::{MacroOverload, MacroParameter};
use lake_spec::{Column, ColumnType, same_name};

use super::frame::Frame;
use super::{Binder, Env, Relation};
use crate::lineage::stored::{DefinitionKind, full_name};
use crate::sql::functions::{Operand, Typed, cost_of_call, is_aggregate, scalar};
use crate::sql::syntax::ast::{Expr, Kind};
use crate::sql::syntax::{Parser, Span};
use crate::{Error, ErrorKind, Result};

/// Names, parameters and body.
const BUILTIN: &[(&str, &str, &str)] = &[
    ("date_add", "date amount", "date + amount"),
    ("age", "moment", "age(current_date::TIMESTAMP, moment)"),
    ("days_in_month", "date", "day(last_day(date))"),
    ("fdiv", "x y", "floor(x / y)"),
    ("fmod", "x y", "x - y * floor(x / y)"),
    (
        "round_even roundbankers",
        "x n",
        "CASE (abs(x) * power(10, n + 1)) % 10 WHEN 5 THEN round(x / 2, n) * 2 ELSE round(x, n) END",
    ),
    ("geomean geometric_mean", "x", "exp(avg(ln(x)))"),
    (
        "weighted_avg wavg",
        "x weight",
        "sum(x * weight) / sum(CASE WHEN x IS NULL THEN 0 ELSE weight END)",
    ),
    ("list_append array_append array_push_back", "list item", "list_concat(list, [item])"),
    ("list_prepend array_prepend", "item list", "list_concat([item], list)"),
    ("array_push_front", "list item", "list_concat([item], list)"),
    ("array_pop_back", "list", "list[:len(list) - 1]"),
    ("array_pop_front", "list", "list[2:]"),
    (
        "array_to_string",
        "list separator",
        "CASE WHEN len(list) = 0 THEN '' ELSE list_aggregate(list::VARCHAR[], 'string_agg', separator) END",
    ),
    ("generate_subscripts", "list dimension", "unnest(generate_series(1, len(list)))"),
    ("regexp_split_to_table", "text pattern", "unnest(regexp_split_to_array(text, pattern))"),
    ("map_contains_value", "map value", "list_contains(map_values(map), value)"),
];

pub(super) fn builtin_names() -> impl Iterator<Item = &'static str> {
    BUILTIN.iter().flat_map(|(names, ..)| names.split(' '))
}

pub(super) struct MacroCall<'a> {
    /// Each parameter's name, its argument, and its type if it has one.
    arguments: Vec<(String, Expr, Option<Column>)>,
    caller: Env<'a>,
}

/// The frames that a macro's body has opened around the place where an argument is bound. Their
/// columns count only for a name that the caller lacks.
pub(super) struct MacroFrames<'a> {
    innermost: Option<&'a Frame<'a>>,
    caller: Option<&'a Frame<'a>>,
    /// Set when the call is itself in a macro's argument.
    outer: Option<&'a MacroFrames<'a>>,
}

impl MacroFrames<'_> {
    pub(super) fn contains(&self, frame: &Frame) -> bool {
        std::iter::successors(self.innermost, |frame| frame.outer)
            .take_while(|own| !self.caller.is_some_and(|caller| std::ptr::eq(*own, caller)))
            .any(|own| std::ptr::eq(own, frame))
            || self.outer.is_some_and(|outer| outer.contains(frame))
    }
}

type Argument = (String, Expr, Option<Column>);

impl Binder<'_> {
    pub(super) fn macro_argument(&self, name: &str, env: Env) -> Result<Option<Typed>> {
        let Some(MacroCall { arguments, caller }) = env.macro_call else { return Ok(None) };
        let Some((_, expr, ty)) = arguments.iter().find(|argument| same_name(&argument.0, name))
        else {
            return Ok(None);
        };
        let frames =
            MacroFrames { innermost: env.frame, caller: caller.frame, outer: caller.macro_frames };
        // DuckDB lets the body's columns win in these clauses, and in an argument's subqueries.
        let caller_wins =
            caller.macro_frames.is_some() || !matches!(caller.clause, "WHERE" | "GROUP BY" | "ON");
        let env = Env {
            macro_call: caller.macro_call,
            ctes: caller.ctes,
            catalogs: caller.catalogs,
            named_lambda: caller.named_lambda,
            macro_frames: caller_wins.then_some(&frames),
            ..env
        };
        let value = self.expr(expr, env)?;
        Ok(Some(if let Some(ty) = ty { value.cast(ty)? } else { value }))
    }

    /// The name that `expr` is, or is the parameter for.
    pub(super) fn bare_name<'e>(expr: &'e Expr, env: Env<'e>) -> Option<&'e [String]> {
        let Kind::Name(parts) = &expr.kind else { return None };
        let given = env.macro_call.and_then(|call| {
            call.arguments
                .iter()
                .find(|argument| same_name(&argument.0, &parts[0]))
                .map(|argument| (&argument.1, call.caller))
        });
        given.map_or(Some(parts), |(argument, caller)| Self::bare_name(argument, caller))
    }

    pub(super) fn builtin_macro(
        &self,
        name: &str,
        args: &[Expr],
        span: Span,
        env: Env,
    ) -> Result<Option<Typed>> {
        // `list_sum(l)` and its like, for every aggregate.
        let over_list = name.strip_prefix("list_").filter(|aggregate| is_aggregate(aggregate));
        let over_list =
            over_list.map(|aggregate| ("list", format!("list_aggregate(list, '{aggregate}')")));
        let known = BUILTIN.iter().find(|(names, ..)| names.split(' ').any(|other| other == name));
        let Some((parameters, body)) =
            known.map(|known| (known.1, known.2.to_owned())).or(over_list)
        else {
            return Ok(None);
        };
        if parameters.split(' ').count() != args.len() {
            return match crate::sql::functions::is_scalar(name) {
                true => Ok(None),
                false => {
                    Err(Error::invalid(format!("{name} takes ({})", parameters.replace(' ', ", "))))
                }
            };
        }
        let arguments =
            parameters.split(' ').zip(args).map(|(name, arg)| (name.into(), arg.clone(), None));
        let call = MacroCall { arguments: arguments.collect(), caller: env };
        let body = Parser::stored(&body, "", span, |parser| parser.expr())?;
        // The body means the built-in functions, whatever macros the lake has.
        let catalogs = env.catalogs.without_lakes();
        self.nested(|| {
            self.expr(
                &body,
                Env { macro_call: Some(&call), catalogs: &catalogs, named_lambda: None, ..env },
            )
        })
        .map(Some)
    }

    pub(super) fn scalar_macro(
        &self,
        name: &[String],
        args: &[Expr],
        span: Span,
        env: Env,
    ) -> Result<Option<Typed>> {
        self.with_macro(name, false, args, span, env, |sql, catalog, env| {
            self.expr(&Parser::stored(sql, catalog, span, |parser| parser.expr())?, env)
        })
    }

    pub(super) fn table_macro(
        &self,
        name: &[String],
        args: &[Expr],
        span: Span,
        env: Env,
    ) -> Result<Option<Relation>> {
        self.with_macro(name, true, args, span, env, |sql, catalog, env| {
            self.query(&Parser::stored(sql, catalog, span, |parser| parser.query())?, env)
        })
    }

    /// Checks that a new scalar macro names only what exists.
    pub(crate) fn check_macro(&self, parameters: &[String], body: &Expr) -> Result<()> {
        let (env, input) = (Env::new(&self.planner.catalogs), super::plans::one_row()?);
        let argument = |name: &String| (name.clone(), Expr::leaf(Kind::Null, body.span), None);
        let call = MacroCall { arguments: parameters.iter().map(argument).collect(), caller: env };
        let frame = Frame::new(None, &input);
        let env = Env {
            macro_call: Some(&call),
            frame: Some(&frame),
            allows: super::Stage::Unnests,
            ..env
        };
        self.expr(body, env)
            .err()
            .filter(|error| error.kind() == ErrorKind::NotFound)
            .map_or(Ok(()), Err)
    }

    fn with_macro<T>(
        &self,
        name: &[String],
        returns_table: bool,
        args: &[Expr],
        span: Span,
        env: Env,
        bind: impl FnOnce(&str, &str, Env) -> Result<T>,
    ) -> Result<Option<T>> {
        let Some((scope, found)) = env.catalogs.find_macro(name, returns_table)? else {
            return Ok(None);
        };
        let (overload, arguments) =
            self.overload(&found.name, &found.overloads, args, span, env)?;
        let kind = if returns_table { DefinitionKind::TableMacro } else { DefinitionKind::Macro };
        self.trace_definition(scope, kind, full_name(&scope.name_in(found.schema_id, &found.name)));
        let call = MacroCall { arguments, caller: env };
        let catalogs = env.catalogs.falling_back_on(scope, found.schema_id);
        let outcome = self.nested(|| {
            bind(
                &overload.sql,
                &scope.name,
                Env { macro_call: Some(&call), catalogs: &catalogs, named_lambda: None, ..env },
            )
        });
        outcome.map(Some).map_err(|error| error.within(format!("macro {}", found.name), span))
    }

    fn overload<'m>(
        &self,
        name: &str,
        overloads: &'m [MacroOverload],
        args: &[Expr],
        span: Span,
        env: Env,
    ) -> Result<(&'m MacroOverload, Vec<Argument>)> {
        let mut fitting = Vec::new();
        for overload in overloads {
            let Some(arguments) = assign(&overload.parameters, args, span) else { continue };
            let operand = |(_, expr, ty): &Argument| match ty {
                Some(_) => self.expr(expr, env).map(|value| value.operand()),
                None => Ok(Typed::null().operand()),
            };
            let operands = arguments.iter().map(operand).collect::<Result<Vec<Operand>>>()?;
            let cost = cost_of_call(
                operands.iter().zip(arguments.iter().map(|argument| argument.2.as_ref())),
            );
            fitting.extend(cost.map(|cost| (cost, overload, arguments)));
        }
        let best = fitting.into_iter().min_by_key(|(cost, ..)| *cost);
        best.map(|(_, overload, arguments)| (overload, arguments)).ok_or_else(|| {
            let parameter = |parameter: &MacroParameter| {
                let ty = parameter.column_type.as_ref().map(|ty| format!(" {}", ty.sql_name()));
                let default = parameter.default.as_ref().map(|(text, _)| format!(" := {text}"));
                format!(
                    "{}{}{}",
                    parameter.name,
                    ty.unwrap_or_default(),
                    default.unwrap_or_default()
                )
            };
            let form = |overload: &MacroOverload| {
                format!(
                    "({})",
                    overload.parameters.iter().map(parameter).collect::<Vec<_>>().join(", ")
                )
            };
            Error::invalid(format!("macro {name} cannot take these arguments")).with_hint(format!(
                "it takes {}",
                overloads.iter().map(form).collect::<Vec<_>>().join(" or ")
            ))
        })
    }
}

/// An argument for each parameter, by position, by name or by default.
fn assign(parameters: &[MacroParameter], args: &[Expr], span: Span) -> Option<Vec<Argument>> {
    let mut given: Vec<Option<&Expr>> = vec![None; parameters.len()];
    for (position, arg) in args.iter().enumerate() {
        let (index, value) = match &arg.kind {
            Kind::Named(name) => {
                (parameters.iter().position(|p| same_name(&p.name, name))?, arg.args.first()?)
            }
            _ => (position, arg),
        };
        given.get_mut(index)?.replace(value).is_none().then_some(())?;
    }
    let argument = |(parameter, given): (&MacroParameter, Option<&Expr>)| {
        let default = parameter.default.clone().map(|(text, column_type)| match column_type {
            ColumnType::Varchar => Expr::leaf(Kind::Text(text), span),
            ColumnType::Int32 => Expr::leaf(Kind::Number(text), span),
            other => Expr::leaf(Kind::Text(text), span).cast(scalar(other)),
        });
        // The catalog keeps the kind of a nested type alone, which says too little to cast to.
        let ty = parameter.column_type.clone().filter(|ty| !ty.is_nested()).map(scalar);
        Some((parameter.name.clone(), given.cloned().or(default)?, ty))
    };
    parameters.iter().zip(given).map(argument).collect()
}
