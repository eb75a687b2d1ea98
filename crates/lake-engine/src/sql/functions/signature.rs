//! Chooses among a function's signatures, such as `VARCHAR, BIGINT? -> VARCHAR | T[] -> T`.
//!
//! - `?` marks a parameter that can be left out, and `...` one that can repeat.
//! - `T` is one type for all its places, `ANY` is any type, and `TEXT` is any cast to text.
//! - `DECIMAL`, `LIST`, `STRUCT` and `MAP` take any type of their kind, as it is.
//! - A name in [`FAMILIES`] stands for one signature with each of its members.
//! - As the result, `FIRST` is the type of the first argument.

use lake_spec::{Column, ColumnType};

use super::coercion::{cost, decimal_size, preference};
use super::{Literal, Operand, Typed, common_type, scalar};
use crate::sql::syntax::print::type_name;
use crate::{Error, Result};

const FAMILIES: [(&str, &str); 6] = [
    ("SIGNED", "TINYINT SMALLINT INTEGER BIGINT HUGEINT"),
    (
        "INTEGRAL",
        "TINYINT SMALLINT INTEGER BIGINT HUGEINT UTINYINT USMALLINT UINTEGER UBIGINT UHUGEINT",
    ),
    ("FRACTIONAL", "FLOAT DOUBLE"),
    (
        "NUMBER",
        "TINYINT SMALLINT INTEGER BIGINT HUGEINT UTINYINT USMALLINT UINTEGER UBIGINT UHUGEINT FLOAT DOUBLE DECIMAL",
    ),
    ("INSTANT", "DATE TIMESTAMP TIMESTAMPTZ"),
    ("MOMENT", "TIMESTAMP TIMESTAMPTZ"),
];
/// How an error spells the families.
const IN_WORDS: [(&str, &str); 7] = [
    ("SIGNED", "integer"),
    ("INTEGRAL", "integer"),
    ("FRACTIONAL", "DOUBLE"),
    ("NUMBER", "number"),
    ("INSTANT", "DATE or TIMESTAMP"),
    ("MOMENT", "TIMESTAMP"),
    ("TEXT", "ANY"),
];
const ANY_COST: u32 = 5;
const TEMPLATE_COST: u32 = 1_000_000;

pub(super) struct Resolved<B> {
    pub(super) chosen: B,
    /// Cast to the parameters.
    pub(super) args: Vec<Typed>,
    pub(super) returns: Column,
    /// Whether the type of the result depends on those of the arguments.
    pub(super) is_generic: bool,
}

pub(super) fn expand(signatures: &str) -> impl Iterator<Item = String> {
    signatures.split(" | ").flat_map(|signature| {
        match FAMILIES.iter().find(|(family, _)| signature.contains(family)) {
            Some((family, members)) => {
                members.split(' ').map(|m| signature.replace(family, m)).collect()
            }
            None => vec![signature.to_owned()],
        }
    })
}

/// The parameter for each of `count` arguments, and the result.
pub(super) fn parameters(signature: &str, count: usize) -> Option<(Vec<&str>, &str)> {
    let (list, returns) = signature.split_once("->")?;
    let mut all: Vec<_> = list.split(',').map(str::trim).filter(|p| !p.is_empty()).collect();
    let required = all.iter().filter(|parameter| !parameter.contains('?')).count();
    let last = all.last().copied().unwrap_or_default();
    if count < required || (count > all.len() && !last.ends_with("...")) {
        return None;
    }
    all.resize(count, last);
    Some((all.iter().map(|p| p.trim_end_matches(['?', '.'])).collect(), returns.trim()))
}

fn concrete(name: &str) -> Option<Column> {
    match name.strip_suffix("[]") {
        Some(element) => concrete(element).map(|element| Column::list("", element)),
        None => ColumnType::from_sql_name(name).map(scalar),
    }
}

fn parameter_cost(parameter: &str, arg: &Operand) -> Option<u32> {
    use ColumnType as T;
    let (kind, base) = match parameter {
        "ANY" | "TEXT" => return Some(ANY_COST),
        "T" if arg.ty.column_type == T::Null => return Some(ANY_COST),
        "T" => return Some(TEMPLATE_COST),
        "DECIMAL" if arg.literal == Literal::Text => return None,
        "DECIMAL" => return cost(arg, &scalar(T::Decimal { precision: 38, scale: 0 })),
        "T[]" => (T::List, TEMPLATE_COST),
        "LIST" => (T::List, ANY_COST - 1),
        "STRUCT" => (T::Struct, 0),
        "MAP" => (T::Map, 0),
        _ => return cost(arg, &concrete(parameter)?),
    };
    match &arg.ty.column_type {
        T::Null => Some(preference(&kind)),
        other => (*other == kind).then_some(base),
    }
}

/// The cost of passing `args` for parameters of these types, where `None` takes any.
pub(crate) fn cost_of_call<'a>(
    pairs: impl IntoIterator<Item = (&'a Operand, Option<&'a Column>)>,
) -> Option<u32> {
    pairs.into_iter().map(|(arg, to)| to.map_or(Some(TEMPLATE_COST), |to| cost(arg, to))).sum()
}

pub(super) fn resolve<B: Clone>(
    name: &str,
    candidates: impl Iterator<Item = (&'static str, B)>,
    args: Vec<Typed>,
) -> Result<Resolved<B>> {
    let operands: Vec<_> = args.iter().map(Typed::operand).collect();
    let candidates: Vec<_> = candidates.collect();
    let mut matches = Vec::new();
    for (signatures, body) in &candidates {
        for signature in expand(signatures) {
            let total = parameters(&signature, args.len()).and_then(|(parameters, _)| {
                let costs = parameters.iter().zip(&operands).map(|(p, arg)| parameter_cost(p, arg));
                costs.sum::<Option<u32>>()
            });
            matches.extend(total.map(|total| (total, signature, body)));
        }
    }
    matches.sort_by_key(|found| found.0);
    let given = || operands.iter().map(|arg| type_name(&arg.ty)).collect::<Vec<_>>().join(", ");
    let (signature, chosen) = match matches.as_slice() {
        [first, second, ..] if first.0 == second.0 => {
            return Err(Error::invalid(format!("{name}({}) can be read in several ways", given()))
                .with_hint("cast the text or NULL to the type that is meant"));
        }
        [(_, signature, body), ..] => (signature, (*body).clone()),
        [] => {
            let forms = candidates.iter().flat_map(|(signatures, _)| signatures.split(" | "));
            let forms =
                forms.map(|form| format!("({})", form.split("->").next().unwrap_or("").trim()));
            let forms = IN_WORDS
                .iter()
                .fold(forms.collect::<Vec<_>>().join(" or "), |forms, (name, words)| {
                    forms.replace(name, words)
                });
            return Err(Error::invalid(format!("{name} cannot take ({})", given()))
                .with_hint(format!("it takes {forms}")));
        }
    };
    let (parameters, returns) = parameters(signature, args.len()).unwrap_or_default();
    let templated =
        parameters.iter().zip(&operands).filter_map(|(parameter, arg)| match *parameter {
            "T" => Some(arg.clone()),
            "T[]" => arg.ty.children.first().map(Operand::from),
            _ => None,
        });
    let template = common_type(templated, name)?;
    let target = |parameter: &str, own: &Column| match parameter {
        "T" => template.clone(),
        "T[]" => Column::list("", template.clone()),
        "TEXT" => scalar(ColumnType::Varchar),
        "FIRST[]" => Column::list("", own.clone()),
        "LIST" if own.column_type == ColumnType::Null => Column::list("", own.clone()),
        "DECIMAL" if let Some((precision, scale)) = decimal_size(&own.column_type) => {
            scalar(ColumnType::Decimal { precision, scale })
        }
        _ => concrete(parameter).unwrap_or_else(|| own.clone()),
    };
    let args = args.into_iter().zip(&parameters).map(|(arg, parameter)| {
        let to = target(parameter, &arg.ty);
        if *parameter == "ANY" { Ok(arg) } else { arg.cast(&to) }
    });
    let args = args.collect::<Result<Vec<_>>>()?;
    let first = args.first().map_or_else(|| scalar(ColumnType::Null), |arg| arg.ty.clone());
    let is_generic = concrete(returns).is_none();
    Ok(Resolved { chosen, args, returns: target(returns, &first), is_generic })
}
