//! DuckDB's names for types.

use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::Token;
use lake_spec::{Column, ColumnType, TimeUnit};

use super::parser::{eat, eat_all, list_in_parentheses};
use super::tokens::Spelling;

const MAX_NESTING: usize = 50;

/// The type that comes next, as a column with no name.
pub(super) fn parse_type(parser: &mut Parser, spelling: &Spelling) -> Result<Column, ParserError> {
    parse_nested(parser, spelling, 0)
}

fn parse_nested(
    parser: &mut Parser,
    spelling: &Spelling,
    mut depth: usize,
) -> Result<Column, ParserError> {
    let deeper = |depth: usize| {
        if depth < MAX_NESTING { Ok(depth + 1) } else { Err(ParserError::RecursionLimitExceeded) }
    };
    depth = deeper(depth)?;
    let token = parser.next_token();
    let Token::Word(word) = &token.token else { return parser.expected("a type", token) };
    let refuse = |why: &str| {
        let name = spelling.at(token.span.start, &word.value);
        ParserError::ParserError(format!("the type {name} {why}{}", token.span.start))
    };
    let mut column = match word.value.as_str() {
        "struct" | "row" => {
            let field = |parser: &mut Parser| {
                let name = spelling.of(&parser.parse_identifier()?);
                parse_nested(parser, spelling, depth).map(|field| field.named(name))
            };
            Column::nested("", ColumnType::Struct, list_in_parentheses(parser, field)?)
        }
        "map" => match <[_; 2]>::try_from(list_in_parentheses(parser, |parser| {
            parse_nested(parser, spelling, depth)
        })?) {
            Ok([key, value]) => Column::map("", key, value),
            Err(_) => return Err(refuse("takes a key type and a value type")),
        },
        "enum" | "union" | "bit" | "bitstring" | "bignum" | "varint" | "variant" => {
            return Err(refuse("is not supported"));
        }
        name => Column::new(
            "",
            scalar(parser, name)?.ok_or_else(|| refuse("is unknown, or has no such size"))?,
        ),
    };
    while parser.consume_token(&Token::LBracket) {
        if !parser.consume_token(&Token::RBracket) {
            return Err(refuse(
                "cannot be an array of fixed size, which DuckLake lacks; write [] for a list",
            ));
        }
        depth = deeper(depth)?;
        column = Column::list("", column);
    }
    Ok(column)
}

fn scalar(parser: &mut Parser, name: &str) -> Result<Option<ColumnType>, ParserError> {
    use ColumnType as T;
    match name {
        "double" => eat(parser, "precision"),
        "char" | "character" => eat(parser, "varying"),
        _ => false,
    };
    let sizes = match parser.peek_token_ref().token {
        Token::LParen => list_in_parentheses(parser, |parser| parser.parse_literal_uint())?,
        _ => Vec::new(),
    };
    let has_zone = matches!(name, "time" | "timestamp")
        && !eat_all(parser, &["without", "time", "zone"])
        && eat_all(parser, &["with", "time", "zone"]);
    let decimal =
        |precision: u64, scale: u64| T::decimal(precision.try_into().ok()?, scale.try_into().ok()?);
    Ok(match (name, sizes.as_slice()) {
        ("decimal" | "numeric" | "dec", []) => decimal(18, 3),
        ("decimal" | "numeric" | "dec", [precision]) => decimal(*precision, 0),
        ("decimal" | "numeric" | "dec", [precision, scale]) => decimal(*precision, *scale),
        ("time", []) if has_zone => Some(T::TimeTz),
        ("timestamp", _) if has_zone => Some(T::TimestampTz),
        ("timestamp", [0]) => Some(T::Timestamp(TimeUnit::Second)),
        ("timestamp", [1..=3]) => Some(T::Timestamp(TimeUnit::Milli)),
        ("timestamp", [4..=6]) => Some(T::TIMESTAMP),
        ("timestamp", [7..=9]) => Some(T::Timestamp(TimeUnit::Nano)),
        ("float", [1..=24]) => Some(T::Float32),
        ("float", [25..=53]) => Some(T::Float64),
        (_, []) => T::from_sql_name(name),
        // As in DuckDB, a length limits nothing.
        (_, [_]) => T::from_sql_name(name).filter(|found| *found == T::Varchar),
        _ => None,
    })
}
