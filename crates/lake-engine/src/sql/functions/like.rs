//! `LIKE`, `ILIKE` and `GLOB`.

use datafusion::logical_expr::Expr;
use lake_spec::{Column, Value};

use super::kernel::Row;
use super::regexp::with_regex;
use super::text::lower;
use super::{Function, Nulls, Typed, built, each_row, rows};
use crate::{Error, Result};

const PLAIN: &str = "VARCHAR, VARCHAR -> BOOLEAN";
const ESCAPED: &str = "VARCHAR, VARCHAR, VARCHAR -> BOOLEAN";

pub(super) const FUNCTIONS: &[Function] = &[
    built("~~", PLAIN, like),
    built("!~~", PLAIN, |args, returns| Ok(Typed::boolean(!like(args, returns)?.expr))),
    rows("like_escape", ESCAPED, |row| matches(row, str::to_owned).map(Value::Boolean)),
    rows("not_like_escape", ESCAPED, |row| Ok(Value::Boolean(!matches(row, str::to_owned)?))),
    rows("~~*", PLAIN, |row| matches(row, lower).map(Value::Boolean)),
    rows("!~~*", PLAIN, |row| Ok(Value::Boolean(!matches(row, lower)?))),
    rows("ilike_escape", ESCAPED, |row| matches(row, lower).map(Value::Boolean)),
    rows("not_ilike_escape", ESCAPED, |row| Ok(Value::Boolean(!matches(row, lower)?))),
    rows("~~~", PLAIN, |row| match glob(row.text(1)) {
        Some(pattern) => {
            with_regex(&pattern, "s", |regex| Ok(Value::Boolean(regex.is_match(row.text(0)))))
        }
        None => Ok(Value::Boolean(false)),
    }),
];

/// To DataFusion a backslash is an escape, so it gets only constant patterns without one.
fn like(args: Vec<Typed>, returns: Column) -> Result<Typed> {
    if let [subject, pattern] = args.as_slice()
        && let Ok(Some(pattern)) = pattern.constant_text("")
        && !pattern.contains('\\')
    {
        let like: Expr = subject.expr.clone().like(Typed::text(pattern).expr);
        return Ok(Typed::new(like, returns));
    }
    Ok(each_row("like", args, returns, Nulls::Propagate, |row| {
        matches(row, str::to_owned).map(Value::Boolean)
    }))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Piece {
    Many,
    One,
    Exactly(char),
}

fn matches(row: &Row, fold: fn(&str) -> String) -> Result<bool> {
    if row.text(2).len() > 1 {
        return Err(Error::invalid("ESCAPE takes one ASCII character, or none"));
    }
    let (escape, pattern) = (row.text(2).chars().next(), fold(row.text(1)));
    let (mut chars, mut pieces) = (pattern.chars(), Vec::new());
    while let Some(c) = chars.next() {
        pieces.push(match c {
            _ if Some(c) == escape => Piece::Exactly(
                chars
                    .next()
                    .ok_or_else(|| Error::invalid("the pattern ends in its escape character"))?,
            ),
            '%' => Piece::Many,
            '_' => Piece::One,
            _ => Piece::Exactly(c),
        });
    }
    let subject: Vec<_> = fold(row.text(0)).chars().collect();
    // On a mismatch, the last `%` takes one more character.
    let (mut piece, mut at, mut retry) = (0, 0, None);
    while let Some(c) = subject.get(at) {
        (piece, at) = match (pieces.get(piece), retry) {
            (Some(Piece::Many), _) => *retry.insert((piece + 1, at)),
            (Some(next), _) if [Piece::One, Piece::Exactly(*c)].contains(next) => {
                (piece + 1, at + 1)
            }
            (_, Some((piece, at))) => *retry.insert((piece, at + 1)),
            (_, None) => return Ok(false),
        };
    }
    Ok(pieces[piece..].iter().all(|piece| *piece == Piece::Many))
}

/// The regular expression for a pattern, unless that is malformed and so matches nothing.
fn glob(pattern: &str) -> Option<String> {
    let quoted = |c: char| format!("\\x{{{:x}}}", u32::from(c));
    let (mut chars, mut regex) = (pattern.chars().peekable(), String::from("^"));
    while let Some(c) = chars.next() {
        regex += &match c {
            '*' => ".*".into(),
            '?' => ".".into(),
            '\\' => quoted(chars.next()?),
            '[' => {
                let mut class =
                    String::from(if chars.next_if_eq(&'!').is_some() { "[^" } else { "[" });
                class += &quoted(chars.next()?);
                while let Some(c) = Some(chars.next()?).filter(|c| *c != ']') {
                    class += &if c == '-' { c.into() } else { quoted(c) };
                }
                class + "]"
            }
            _ => quoted(c),
        };
    }
    Some(regex + "$")
}
