//! What fits the grammar, but DuckDB's parser still refuses. None of it may reach a stored macro or
//! default, which DuckDB parses as it opens the lake.

use lake_spec::{fold, same_name};

use super::ast::{Bound, Call, Expr, Kind, PivotKey, Star};
use crate::{Error, Result};

/// The window functions that are no aggregates: the most arguments, and whether they can skip NULLs.
const WINDOW_FUNCTIONS: [(&str, usize, bool); 15] = [
    ("row_number", 0, false),
    ("rank", 0, false),
    ("dense_rank", 0, false),
    ("rank_dense", 0, false),
    ("percent_rank", 0, false),
    ("cume_dist", 0, false),
    ("ntile", 1, false),
    ("fill", 1, false),
    ("lag", 3, true),
    ("lead", 3, true),
    ("first", 1, true),
    ("last", 1, true),
    ("first_value", 1, true),
    ("last_value", 1, true),
    ("nth_value", 2, true),
];

/// The names that are grammar to DuckDB, and how many plain arguments they take.
const OPERATORS: [(&str, usize, usize); 8] = [
    ("coalesce", 1, usize::MAX),
    ("grouping", 1, usize::MAX),
    ("try", 1, 1),
    ("if", 3, 3),
    ("ifnull", 2, 2),
    ("date", 1, 1),
    ("construct_array", 1, 0),
    ("__internal_position_operator", 1, 0),
];

fn contains(expr: &Expr, test: impl Fn(&Kind) -> bool) -> bool {
    let mut found = false;
    expr.clone().visit(&mut |part| {
        found |= test(&part.kind);
        true
    });
    found
}

pub(super) fn name(parts: &[String], most: usize) -> Result<()> {
    match parts.len() > most {
        true => Err(Error::invalid(format!("the name {} has too many parts", parts.join(".")))),
        false => Ok(()),
    }
}

pub(super) fn call(call: &Call, args: &[Expr]) -> Result<()> {
    name(&call.name, 3)?;
    let function = call.name.last().map(|name| fold(name)).unwrap_or_default();
    let refuse = |why: &str| Err(Error::invalid(format!("{function} {why}")));
    let has_modifier = call.distinct || call.filter.is_some();
    let is_named = args.iter().any(|arg| matches!(arg.kind, Kind::Named(_)));
    if let Some((_, least, most)) = OPERATORS.iter().find(|known| known.0 == function) {
        let is_plain =
            !has_modifier && !is_named && call.order_by.is_empty() && call.over.is_none();
        if !is_plain || !(least..=most).contains(&&args.len()) {
            return refuse("cannot take these arguments");
        }
    }
    let window =
        WINDOW_FUNCTIONS.iter().find(|known| known.0 == function).filter(|_| call.over.is_some());
    if call.ignore_nulls && !window.is_some_and(|known| known.2) {
        return refuse("cannot take IGNORE NULLS here")
            .map_err(|error| error.with_hint("in an aggregate, write FILTER (x IS NOT NULL)"));
    }
    if window.is_some_and(|known| has_modifier || args.len() > known.1)
        || (call.distinct && args.is_empty())
    {
        return refuse("cannot take these arguments");
    }
    let Some(window) = &call.over else { return Ok(()) };
    let offsets =
        window.frame.iter().flat_map(|(_, bounds)| bounds).filter_map(|bound| match bound {
            Bound::Preceding(offset) | Bound::Following(offset) => offset.as_ref(),
            Bound::CurrentRow => None,
        });
    let mut parts = window
        .partition_by
        .iter()
        .chain(window.order_by.iter().map(|order| &order.expr))
        .chain(offsets);
    let is_refused = |kind: &Kind| {
        matches!(kind, Kind::Star(_)) || matches!(kind, Kind::Call(call) if call.over.is_some())
    };
    match parts.any(|part| contains(part, is_refused)) {
        true => Err(Error::invalid(
            "a window cannot be defined by ALL, a star or another window function",
        )),
        false => Ok(()),
    }
}

pub(super) fn star(star: &Star) -> Result<()> {
    name(&star.table, 1)
        .map_err(|error| error.with_hint("only a table's own name or alias can stand before *"))?;
    let replaced = star.replace.iter().map(|(name, _)| std::slice::from_ref(name));
    let renamed = star.rename.iter().map(|(name, _)| name.as_slice());
    let all: Vec<_> =
        star.exclude.iter().map(Vec::as_slice).chain(replaced).chain(renamed).collect();
    for (index, parts) in all.iter().enumerate() {
        name(parts, 4)?;
        let is_same = |other: &&[String]| {
            other.iter().rev().zip(parts.iter().rev()).all(|(a, b)| same_name(a, b))
        };
        if all[..index].iter().any(is_same) {
            return Err(Error::invalid(format!("{} is named twice after this *", parts.join("."))));
        }
    }
    Ok(())
}

pub(super) fn pivot_key(key: &PivotKey) -> Result<()> {
    let is_query =
        |kind: &Kind| matches!(kind, Kind::Subquery(_) | Kind::Exists(_) | Kind::Any(..));
    let is_refused = |expr: &&Expr| {
        contains(expr, is_query) || !contains(expr, |kind| matches!(kind, Kind::Name(_)))
    };
    if let Some(expr) = key.exprs.iter().find(is_refused) {
        return Err(
            Error::invalid("PIVOT takes columns, and no constant or subquery").at(expr.span)
        );
    }
    match key.values.iter().find(|entry| entry.exprs.len() != key.exprs.len()) {
        Some(entry) => {
            Err(Error::invalid("this entry has more or fewer values than PIVOT has columns")
                .at(entry.exprs[0].span))
        }
        None => Ok(()),
    }
}

pub(super) fn values(rows: &[Vec<Expr>]) -> Result<()> {
    match rows.iter().find(|row| row.len() != rows[0].len()) {
        Some(row) => {
            let message =
                format!("this row has {} values, but the first has {}", row.len(), rows[0].len());
            Err(Error::invalid(message).at(row[0].span))
        }
        None => Ok(()),
    }
}
