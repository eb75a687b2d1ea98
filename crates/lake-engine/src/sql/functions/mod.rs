//! DuckDB's types, operators and functions, as DataFusion expressions.
//!
//! A function lists its signatures, from which a call's is chosen by DuckDB's costs for implicit
//! casts (`signature`, `coercion`). Its body is DataFusion's function where that means the same,
//! and else a `kernel` of ours. Every cast is spelled out, so DataFusion never chooses a type.

mod aggregate;
mod arithmetic;
mod calendar;
mod cast;
mod coercion;
mod compare;
mod conditional;
mod date_parts;
mod datetime;
mod format;
mod gather;
mod kernel;
mod lambda;
mod like;
mod list;
mod math;
mod nested;
mod packed;
mod reducers;
mod regexp;
mod signature;
mod strftime;
mod text;
mod typed;

use datafusion::logical_expr::cast as arrow_cast;
use lake_spec::arrow::data_type;
use lake_spec::{Column, ColumnType, Value};

pub(super) use self::aggregate::{
    Accumulate, Modifiers, aggregate, is_aggregate, joins_text, only_row, too_many_rows,
};
pub(crate) use self::calendar::add as add_interval;
pub(super) use self::coercion::{Operand, common_type, comparison_type, forced_type};
pub(super) use self::compare::any_differ;
pub(crate) use self::compare::differences;
pub(super) use self::compare::{between, compare, is_in};
pub(super) use self::conditional::{all_of, any_of, case};
pub(super) use self::gather::{is_order_sensitive, minds_ties};
use self::kernel::Row;
pub(crate) use self::kernel::as_kernel;
pub(super) use self::kernel::{Nulls, can_reject_input, each_row, locate, opaque, pinned};
pub(super) use self::lambda::{Lambda, apply, attempt, lambda_function};
pub(super) use self::nested::{field_of, pack};
pub(crate) use self::packed::PackedFunctions;
pub(super) use self::regexp::with_regex;
pub(super) use self::signature::cost_of_call;
use self::signature::{Resolved, resolve};
pub(super) use self::typed::{Literal, Typed, plain, scalar};
use crate::{Error, Result, runtime};

/// The starts of the names of the functions whose result has a type even for a typed NULL.
const KEEP_THEIR_TYPE: [&str; 7] = [
    "list_slice",
    "array_slice",
    "list_reverse",
    "array_reverse",
    "list_aggr",
    "array_aggr",
    "map_",
];

/// One or more overloads with one body.
struct Function {
    /// With blanks between them.
    names: &'static str,
    /// In the notation of [`signature`].
    signatures: &'static str,
    body: Body,
}

#[derive(Clone, Copy)]
enum Body {
    /// DataFusion's function of this name.
    Native(&'static str),
    Rows(Nulls, fn(&Row) -> Result<Value>),
    /// Builds the expression from the arguments, cast to the signature, and the declared result.
    Built(Nulls, fn(Vec<Typed>, Column) -> Result<Typed>),
}

const fn native(names: &'static str, signatures: &'static str, name: &'static str) -> Function {
    Function { names, signatures, body: Body::Native(name) }
}

const fn rows(
    names: &'static str,
    signatures: &'static str,
    body: fn(&Row) -> Result<Value>,
) -> Function {
    Function { names, signatures, body: Body::Rows(Nulls::Propagate, body) }
}

const fn built(
    names: &'static str,
    signatures: &'static str,
    body: fn(Vec<Typed>, Column) -> Result<Typed>,
) -> Function {
    Function { names, signatures, body: Body::Built(Nulls::Propagate, body) }
}

impl Function {
    /// Hands NULL arguments to the body, where they would else make the result NULL.
    const fn taking_nulls(mut self) -> Self {
        if let Body::Rows(nulls, _) | Body::Built(nulls, _) = &mut self.body {
            *nulls = Nulls::Pass;
        }
        self
    }
}

fn all() -> impl Iterator<Item = &'static Function> {
    let families = [
        arithmetic::FUNCTIONS,
        conditional::FUNCTIONS,
        math::FUNCTIONS,
        text::FUNCTIONS,
        like::FUNCTIONS,
        regexp::FUNCTIONS,
        format::FUNCTIONS,
        datetime::FUNCTIONS,
        date_parts::FUNCTIONS,
        strftime::FUNCTIONS,
        list::FUNCTIONS,
        nested::FUNCTIONS,
    ];
    families.into_iter().flatten()
}

fn is_among(name: &str, names: &str) -> bool {
    names.split(' ').any(|other| other == name)
}

/// The names of all scalar and aggregate functions.
pub(super) fn names() -> impl Iterator<Item = &'static str> {
    let lists = all().map(|function| function.names).chain(aggregate::names());
    lists.flat_map(|names| names.split(' '))
}

pub(super) fn is_scalar(name: &str) -> bool {
    all().any(|function| is_among(name, function.names))
}

/// Calls the scalar function or operator with this folded name.
pub(super) fn call(name: &str, args: Vec<Typed>) -> Result<Typed> {
    let candidates = all().filter(|function| is_among(name, function.names));
    let keeps_type = KEEP_THEIR_TYPE.iter().any(|start| name.starts_with(start));
    let (is_untyped, first_is_untyped) =
        (args.iter().any(Typed::is_null), args.first().is_some_and(Typed::is_null));
    let Resolved { chosen, mut args, returns, is_generic } =
        resolve(name, candidates.map(|function| (function.signatures, function.body)), args)?;
    let is_strict =
        matches!(chosen, Body::Rows(Nulls::Propagate, _) | Body::Built(Nulls::Propagate, _));
    // As in DuckDB, a constant NULL settles the result before its type has been worked out.
    let is_null = match keeps_type {
        true => first_is_untyped,
        false => {
            is_strict
                && (args.iter_mut().map(Typed::fold).filter(|is_null| *is_null).count() > 0
                    || is_untyped)
        }
    };
    match chosen {
        _ if is_null && is_generic => Ok(Typed::null()),
        _ if is_null => {
            let literal = if returns.column_type == ColumnType::Varchar {
                Literal::Text
            } else {
                Literal::No
            };
            Ok(Typed { literal, ..Typed::null().cast(&returns)? })
        }
        Body::Native(name) => call_native(name, args, returns),
        Body::Rows(nulls, body) => Ok(each_row(name, args, returns, nulls, body)),
        Body::Built(_, body) => body(args, returns),
    }
}

fn call_native(name: &str, args: Vec<Typed>, returns: Column) -> Result<Typed> {
    let function = runtime::functions().scalar_functions().get(name);
    let function =
        function.ok_or_else(|| Error::unsupported(format!("{name} is not supported")))?;
    let expr = function.call(args.into_iter().map(|arg| arg.expr).collect());
    Ok(Typed::new(arrow_cast(expr, data_type(&returns)), returns))
}

/// The arguments of a body that takes exactly `N`, which its signatures see to.
fn exactly<const N: usize>(args: Vec<Typed>) -> Result<[Typed; N]> {
    args.try_into().map_err(|_| Error::invalid(format!("the function takes {N} arguments")))
}

fn out_of_range(what: impl std::fmt::Display) -> Error {
    Error::invalid(format!("{what} is out of range"))
}

/// Refuses a text or list that would take all the memory.
fn checked_length(length: i128) -> Result<usize> {
    let length = usize::try_from(length.max(0)).ok().filter(|length| *length <= 1 << 27);
    length.ok_or_else(|| Error::invalid("the result would be too long"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_manual_lists_every_function() {
        let manual = include_str!("../../../../../docs/functions.md");
        let is_word = |name: &&str| name.starts_with(char::is_alphabetic);
        let missing =
            super::names().filter(is_word).filter(|name| !manual.contains(&format!("`{name}`")));
        assert_eq!(missing.collect::<Vec<_>>(), [""; 0]);
    }
}
