//! DuckDB's grammar: from text to a syntax tree, and back.
//!
//! The parser takes a subset of what DuckDB takes, and reduces shorthands as DuckDB does: `x LIKE y`
//! is the operator `~~`, and `[1]` a call of `list_value`. Printing a tree therefore gives both the
//! name of a column without an alias, and the text of a view that DuckDB can parse.

pub(super) mod alter;
pub(super) mod ast;
mod calls;
mod checks;
pub(super) mod command;
mod ddl;
pub(super) mod dml;
mod exprs;
mod from;
mod keywords;
mod parser;
mod primary;
pub(super) mod print;
mod print_query;
mod query;
mod secrets;
pub(super) mod tokens;
mod types;

pub(crate) use self::parser::MAX_NESTING;
pub(super) use self::parser::Parser;
pub(crate) use self::tokens::Span;
