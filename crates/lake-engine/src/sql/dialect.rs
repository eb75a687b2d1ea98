//! sqlparser's DuckDB dialect, with our own type names in casts.

use std::any::TypeId;

use datafusion::sql::sqlparser::ast::{CastKind, DataType, Expr, Ident, ObjectName, UnaryOperator};
use datafusion::sql::sqlparser::dialect::{Dialect, DuckDbDialect};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::Token;
use lake_spec::ColumnType;

use super::tokens::{Spelling, is_word};
use super::types::parse_type;

/// The longest run of operators, as in `a + b + c`. The parser's own limit counts only nesting.
const MAX_CHAIN: usize = 1000;

/// `^` is the power, which binds tighter than `*` (40), and less so than a sign and `::` (50).
const POWER_PRECEDENCE: u8 = 45;

#[derive(Debug, Default)]
pub(super) struct LakeDialect(pub(super) Spelling);

impl LakeDialect {
    /// A cast of `expr` to the type that comes next, which it carries as text.
    fn cast(&self, parser: &mut Parser, expr: Expr, kind: CastKind) -> Result<Expr, ParserError> {
        let name = ObjectName::from(vec![Ident::new(parse_type(parser, &self.0)?.sql_type())]);
        Ok(Expr::Cast {
            kind,
            expr: Box::new(expr),
            data_type: DataType::Custom(name, Vec::new()),
            array: false,
            format: None,
        })
    }

    fn cast_call(&self, parser: &mut Parser, kind: CastKind) -> Result<Expr, ParserError> {
        parser.advance_token();
        parser.expect_token(&Token::LParen)?;
        let expr = parser.parse_expr()?;
        parser.expect_keyword_is(Keyword::AS)?;
        let cast = self.cast(parser, expr, kind)?;
        parser.expect_token(&Token::RParen).map(|_| cast)
    }
}

macro_rules! supports {
    ($($method:ident),* $(,)?) => {$(
        fn $method(&self) -> bool {
            true
        }
    )*};
}

impl Dialect for LakeDialect {
    /// The parser also tests for dialects by their type.
    fn dialect(&self) -> TypeId {
        TypeId::of::<DuckDbDialect>()
    }

    fn is_identifier_start(&self, c: char) -> bool {
        DuckDbDialect.is_identifier_start(c)
    }

    fn is_identifier_part(&self, c: char) -> bool {
        DuckDbDialect.is_identifier_part(c)
    }

    fn is_delimited_identifier_start(&self, c: char) -> bool {
        c == '"'
    }

    // Not named arguments with `=`, which would make one of `max(a = 1)`.
    supports! {
        allow_extract_single_quotes,
        support_map_literal_syntax,
        supports_array_typedef_with_brackets,
        supports_bitwise_shift_operators,
        supports_comma_separated_trim,
        supports_dictionary_syntax,
        supports_filter_during_aggregation,
        supports_from_first_select,
        supports_group_by_expr,
        supports_lambda_functions,
        supports_named_fn_args_with_assignment_operator,
        supports_nested_comments,
        supports_notnull_operator,
        supports_numeric_literal_underscores,
        supports_order_by_all,
        supports_select_wildcard_exclude,
        supports_select_wildcard_replace,
        supports_string_escape_constant,
        supports_trailing_commas,
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        (parser.peek_token_ref().token == Token::Caret).then_some(Ok(POWER_PRECEDENCE))
    }

    fn parse_prefix(&self, parser: &mut Parser) -> Option<Result<Expr, ParserError>> {
        match (&parser.peek_token_ref().token, &parser.peek_nth_token_ref(1).token) {
            (Token::Minus, _) => {
                parser.advance_token();
                let operand = parser.parse_subexpr(POWER_PRECEDENCE);
                Some(
                    operand.map(|expr| Expr::UnaryOp {
                        op: UnaryOperator::Minus,
                        expr: Box::new(expr),
                    }),
                )
            }
            (word, Token::LParen) if is_word(word, "cast") => {
                Some(self.cast_call(parser, CastKind::Cast))
            }
            (word, Token::LParen) if is_word(word, "try_cast") => {
                Some(self.cast_call(parser, CastKind::TryCast))
            }
            (Token::Word(word), Token::SingleQuotedString(text)) if word.quote_style.is_none() => {
                ColumnType::from_sql_name(&word.value)
                    .filter(|found| *found != ColumnType::Interval)?;
                let text = Expr::value(datafusion::sql::sqlparser::ast::Value::SingleQuotedString(
                    text.clone(),
                ));
                Some(self.cast(parser, text, CastKind::Cast).inspect(|_| parser.advance_token()))
            }
            _ => None,
        }
    }

    fn parse_infix(
        &self,
        parser: &mut Parser,
        left: &Expr,
        _: u8,
    ) -> Option<Result<Expr, ParserError>> {
        let mut chain = std::iter::successors(Some(left), |expr| match expr {
            Expr::BinaryOp { left: inner, .. } | Expr::Cast { expr: inner, .. } => Some(inner),
            _ => None,
        });
        if chain.nth(MAX_CHAIN).is_some() {
            return Some(Err(ParserError::RecursionLimitExceeded));
        }
        parser
            .consume_token(&Token::DoubleColon)
            .then(|| self.cast(parser, left.clone(), CastKind::Cast))
    }
}
