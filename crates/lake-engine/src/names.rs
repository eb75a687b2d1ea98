//! Names of tables, and what to say when one is not found.

use std::fmt;

use lake_spec::{Column, Value, fold, quote_text, same_name, split_name, sql_name};

use crate::{Error, Result};

/// What SQL calls the opened lake.
pub(crate) const CATALOG_NAME: &str = "lake";
/// The catalog of a session's temporary objects.
pub(crate) const TEMPORARY_CATALOG: &str = "temp";
pub(crate) const DEFAULT_SCHEMA: &str = "main";

/// A table's name, with its schema unless that is `main`. Names match without regard to case.
///
/// Wherever one is wanted, text such as `silver.ae` or `"my.schema".t` will do. For names that
/// come from users, [`TableName::new`] needs no quoting.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TableName(pub(crate) Vec<String>);

impl TableName {
    /// The table `name` in `schema`, each taken as it is.
    pub fn new(schema: impl Into<String>, name: impl Into<String>) -> Self {
        Self(vec![schema.into(), name.into()])
    }

    /// The name without its schema.
    pub fn name(&self) -> &str {
        self.0.last().map_or("", String::as_str)
    }

    /// The schema's name.
    pub fn schema(&self) -> &str {
        self.0.iter().rev().nth(1).map_or(DEFAULT_SCHEMA, String::as_str)
    }
}

impl From<&str> for TableName {
    fn from(text: &str) -> Self {
        Self(split_name(text))
    }
}

impl From<&String> for TableName {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl From<String> for TableName {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<&Self> for TableName {
    fn from(name: &Self) -> Self {
        name.clone()
    }
}

/// As one would type it in SQL, with `main.` left out.
impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = match self.0.as_slice() {
            [schema, _] if schema == DEFAULT_SCHEMA => &self.0[1..],
            parts => parts,
        };
        f.write_str(&parts.iter().map(|part| sql_name(part)).collect::<Vec<_>>().join("."))
    }
}

/// Refuses a name that DuckDB could not load.
pub(crate) fn check_new_name(kind: &str, name: &str) -> Result<()> {
    if name.is_empty() || name.contains('\0') {
        return Err(Error::invalid(format!(
            "a {kind}'s name cannot be empty or hold a NUL character"
        )));
    }
    Ok(())
}

/// The error for a missing `thing`, which suggests the nearest of `known`, or else lists them.
///
/// Each of `known` is the text to compare with `wanted`, and the text to show.
pub(crate) fn unknown(thing: String, wanted: &str, known: Vec<(String, String)>) -> Error {
    const LISTED: usize = 8;
    let error = Error::not_found(format!("there is no {thing}"));
    let distance = |name: &str| strsim::damerau_levenshtein(&fold(name), &fold(wanted));
    let nearest = known.iter().map(|(name, _)| distance(name)).min();
    let close = nearest.filter(|distance| *distance <= wanted.chars().count().div_ceil(3));
    let mut shown: Vec<_> = known
        .iter()
        .filter(|(name, _)| close.is_none_or(|d| distance(name) == d))
        .map(|k| k.1.as_str())
        .collect();
    shown.dedup();
    let more = if shown.len() > LISTED { ", …" } else { "" };
    shown.truncate(LISTED);
    match close {
        Some(_) => error.with_hint(format!("did you mean {}?", shown.join(" or "))),
        None if shown.is_empty() => error,
        None => error.with_hint(format!("the known ones are {}{more}", shown.join(", "))),
    }
}

/// The column of that name among the `columns` of `table`.
pub(crate) fn find_column<'a>(
    name: &str,
    table: &TableName,
    columns: &'a [Column],
) -> Result<&'a Column> {
    columns.iter().find(|column| same_name(&column.name, name)).ok_or_else(|| {
        let known = columns.iter().map(|column| (column.name.clone(), sql_name(&column.name)));
        unknown(format!("column {} in {table}", sql_name(name)), name, known.collect())
    })
}

/// The names, as SQL spells them, of `these` columns that have no namesake among `those`.
pub(crate) fn names_only_in(these: &[Column], those: &[Column]) -> Vec<String> {
    let others: std::collections::HashSet<_> =
        those.iter().map(|own| lake_spec::fold(&own.name)).collect();
    let only = these.iter().filter(|own| !others.contains(&lake_spec::fold(&own.name)));
    only.map(|own| sql_name(&own.name)).collect()
}

/// `USUBJID = '01-701-1015', AESEQ = 1`.
pub(crate) fn shown_key(parts: Vec<(&Column, Value)>) -> String {
    let part = |(column, value): (&Column, Value)| {
        let text = value.to_text(column);
        let text =
            text.map(|text| if column.column_type.is_numeric() { text } else { quote_text(&text) });
        format!("{} = {}", sql_name(&column.name), text.as_deref().unwrap_or("NULL"))
    };
    parts.into_iter().map(part).collect::<Vec<_>>().join(", ")
}
