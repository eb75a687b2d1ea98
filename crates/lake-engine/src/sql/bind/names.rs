//! What a name in an expression stands for.

use std::cell::RefCell;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::Expr;
use lake_spec::{fold, same_name, sql_name};

use super::frame::Frame;
use super::{Binder, Env, Field, Stage};
use crate::names::{DEFAULT_SCHEMA, unknown};
use crate::sql::functions::{Typed, field_of, pack};
use crate::sql::syntax::Span;
use crate::{Error, Result};

/// The parameters of a lambda, and what else its body has named.
pub(super) struct LambdaScope<'a> {
    /// Where the lambda stands.
    pub(super) outer: Env<'a>,
    pub(super) parameters: Vec<(&'a String, Typed)>,
    pub(super) captured: RefCell<Vec<Typed>>,
}

/// The functions that can be called without parentheses.
const BARE: [&str; 7] = [
    "current_date",
    "current_timestamp",
    "current_time",
    "localtimestamp",
    "localtime",
    "current_catalog",
    "current_schema",
];

pub(super) fn shown(parts: &[String]) -> String {
    parts.iter().map(|part| sql_name(part)).collect::<Vec<_>>().join(".")
}

impl Field {
    /// Whether `qualifier`, which is not empty, names its table.
    pub(super) fn is_in(&self, qualifier: &[String]) -> bool {
        let ends_in = |table: &[String]| {
            let start = table.len().checked_sub(qualifier.len());
            start.is_some_and(|start| {
                table[start..].iter().zip(qualifier).all(|(a, b)| same_name(a, b))
            })
        };
        ends_in(&self.table)
            || matches!(self.table.as_slice(), [catalog, schema, table]
                if schema == DEFAULT_SCHEMA && ends_in(&[catalog.clone(), table.clone()]))
    }

    /// Whether a name, with or without a table before it, is this field's.
    pub(super) fn is_named(&self, parts: &[String]) -> bool {
        parts.split_last().is_some_and(|(name, table)| {
            same_name(&self.name, name)
                && if table.is_empty() { !self.is_merged } else { self.is_in(table) }
        })
    }
}

/// The index of the one field of this name. A real column hides a virtual one.
pub(super) fn find_field(fields: &[Field], parts: &[String]) -> Result<Option<usize>> {
    let mut found: Vec<_> =
        (0..fields.len()).filter(|index| fields[*index].is_named(parts)).collect();
    if found.iter().any(|index| !fields[*index].is_virtual) {
        found.retain(|index| !fields[*index].is_virtual);
    }
    if found.len() < 2 {
        return Ok(found.pop());
    }
    let qualified = |index: &usize| {
        let field = &fields[*index];
        field.table.last().map(|table| shown(&[table.clone(), field.name.clone()]))
    };
    let choices =
        found.iter().map(qualified).collect::<Option<Vec<_>>>().filter(|_| parts.len() == 1);
    Err(Error::invalid(format!("column {} is ambiguous", shown(parts))).with_hint(match choices {
        Some(choices) => format!("write {}", choices.join(" or ")),
        None => "give each table an alias of its own".into(),
    }))
}

pub(super) fn unknown_column(fields: &[Field], parts: &[String]) -> Error {
    let (name, table) =
        parts.split_last().map_or(("", &[][..]), |(name, table)| (name.as_str(), table));
    let has_table = !table.is_empty() && fields.iter().any(|field| field.is_in(table));
    let candidates =
        fields.iter().filter(|field| !field.is_virtual && (!has_table || field.is_in(table)));
    let known = candidates.map(|field| {
        let qualifier = field.table.last().filter(|_| !table.is_empty());
        (
            field.name.clone(),
            shown(&qualifier.into_iter().chain([&field.name]).cloned().collect::<Vec<_>>()),
        )
    });
    unknown(format!("column {}", shown(parts)), name, known.collect())
}

impl Binder<'_> {
    pub(super) fn name(&self, parts: &[String], span: Span, env: Env) -> Result<Typed> {
        let (value, taken) = self.head(parts, span, env)?;
        parts[taken..].iter().try_fold(value, |value, field| field_of(value, field))
    }

    /// The value of a name's first parts, and how many those are. The rest are fields of a struct.
    fn head(&self, parts: &[String], span: Span, env: Env) -> Result<(Typed, usize)> {
        let first = parts.first().map_or("", String::as_str);
        let lambdas = std::iter::successors(env.named_lambda, |lambda| lambda.outer.named_lambda);
        let mut parameters = lambdas.flat_map(|lambda| &lambda.parameters);
        if let Some((_, value)) = parameters.find(|(name, _)| same_name(name, first)) {
            return Ok((captured(value.clone(), env), 1));
        }
        if let Some(value) = self.macro_argument(first, env)? {
            return Ok((value, 1));
        }
        let mut frames: Vec<_> =
            std::iter::successors(env.frame, |frame| frame.outer).enumerate().collect();
        frames.sort_by_key(|(_, frame)| env.macro_frames.is_some_and(|own| own.contains(frame)));
        for (level, frame) in frames {
            if let Some((value, taken)) = find_in(frame, parts, span, env, level > 0)? {
                let value = if level > 0 { from_outside(value, frame)? } else { value };
                return Ok((captured(value, env), taken));
            }
        }
        if let ([_], Some(name)) = (parts, BARE.iter().find(|name| **name == fold(first))) {
            return Ok((self.plain_call(name, Vec::new(), env)?, 1));
        }
        let frames = std::iter::successors(env.frame, |frame| frame.outer);
        let mut known: Vec<_> = frames.flat_map(|frame| frame.input.fields.clone()).collect();
        let aliases = env.frame.iter().flat_map(|frame| frame.aliases.borrow().clone());
        known.extend(aliases.map(|(name, value)| Field::new(name, value)));
        Err(unknown_column(&known, parts))
    }

    /// A column of the input, by its index.
    pub(super) fn input(&self, index: usize, span: Span, env: Env) -> Result<Typed> {
        let found = env.frame.and_then(|frame| Some((frame, frame.input.fields.get(index)?)));
        let (frame, field) =
            found.ok_or_else(|| Error::invalid("there is no column at this position"))?;
        Ok(captured(mentioned(frame, field, span, env), env))
    }
}

fn mentioned(frame: &Frame, field: &Field, span: Span, env: Env) -> Typed {
    if env.allows > Stage::Rows || env.is_in_expression {
        frame.mentions.borrow_mut().push((field.value.expr.clone(), sql_name(&field.name), span));
    }
    field.value.clone()
}

fn find_in(
    frame: &Frame,
    parts: &[String],
    span: Span,
    env: Env,
    is_outer: bool,
) -> Result<Option<(Typed, usize)>> {
    let fields = &frame.input.fields;
    let aliases = frame.aliases.borrow();
    let alias =
        aliases.iter().rev().find(|(name, _)| same_name(name, &parts[0])).map(|(_, value)| value);
    for taken in (1..=parts.len().min(4)).rev() {
        let found = find_field(fields, &parts[..taken]);
        let is_grouped = |index: &usize| {
            frame.groups.borrow().iter().any(|group| group.expr == fields[*index].value.expr)
        };
        let prefers_alias = taken == 1 && env.clause == "HAVING" && !is_outer && alias.is_some();
        if prefers_alias && !found.as_ref().is_ok_and(|found| found.iter().any(is_grouped)) {
            break;
        }
        if let Some(index) = found? {
            return Ok(Some((mentioned(frame, &fields[index], span, env), taken)));
        }
    }
    if let Some(value) = alias {
        if value.expr.is_volatile() {
            return Err(Error::invalid(format!(
                "the alias {} has random values, and cannot be used again here",
                parts[0]
            ))
            .with_hint("compute it in a subquery"));
        }
        let stage = frame.stage_of(&value.expr);
        if !is_outer && stage > Stage::Rows {
            Env { lambda: None, ..env }.frame_for(stage)?;
        }
        return Ok(Some((value.clone(), 1)));
    }
    // A table's name alone is its row as a struct.
    let row = fields.iter().filter(|field| !field.is_virtual && field.is_in(parts));
    let row: Vec<_> =
        row.map(|field| (field.name.clone(), mentioned(frame, field, span, env))).collect();
    (!row.is_empty()).then(|| Ok((pack(row)?, parts.len()))).transpose()
}

/// A value of an enclosing query, as a subquery reads it.
fn from_outside(value: Typed, frame: &Frame) -> Result<Typed> {
    let mark = |expr: Expr| {
        let Expr::Column(column) = expr else { return Ok(Transformed::no(expr)) };
        let field = frame
            .input
            .plan
            .schema()
            .qualified_field_from_column(&column)
            .map(|found| found.1)
            .map_err(|_| {
                Error::unsupported(
                    "a subquery cannot use the alias of an aggregate, a window or another subquery",
                )
            })?;
        let field = Arc::new(field.as_ref().clone().with_nullable(true));
        Ok(Transformed::yes(Expr::OuterReferenceColumn(field, column)))
    };
    Ok(Typed { expr: value.expr.transform_up(mark)?.data, ..value })
}

/// Hands a value into each lambda that lies between its definition and its use.
fn captured(value: Typed, env: Env) -> Typed {
    let lambdas = std::iter::successors(env.lambda, |lambda| lambda.outer.lambda);
    let is_elsewhere =
        |lambda: &&LambdaScope| !lambda.parameters.iter().any(|(_, own)| own.expr == value.expr);
    for lambda in lambdas.take_while(is_elsewhere).filter(|_| !value.is_constant()) {
        let mut captured = lambda.captured.borrow_mut();
        if !captured.iter().any(|known| known.expr == value.expr) {
            captured.push(value.clone());
        }
    }
    value
}
