//! Small steps over sqlparser's parser, for the statements that we parse ourselves.

use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

use super::dialect::LakeDialect;
use super::tokens::{Spelling, is_word, tokenize};
use crate::{Error, Result};

/// Runs `parse`, which must use up all the tokens.
pub(super) fn parse_all<T>(
    tokens: Vec<TokenWithSpan>,
    spelling: &Spelling,
    parse: impl FnOnce(&mut Parser) -> Result<T>,
) -> Result<T> {
    let dialect = LakeDialect(spelling.clone());
    let mut parser = Parser::new(&dialect).with_tokens_with_locations(tokens);
    let parsed = parse(&mut parser)?;
    match parser.peek_token() {
        token if token == Token::EOF => Ok(parsed),
        token => Ok(parser.expected("the end of the statement", token)?),
    }
}

/// The same for a piece of SQL that is not part of a statement.
pub(super) fn parse_text<T>(
    sql: &str,
    parse: impl FnOnce(&mut Parser, &Spelling) -> Result<T, ParserError>,
) -> Result<T> {
    let (tokens, spelling) = tokenize(sql)?;
    parse_all(tokens, &spelling, |parser| Ok(parse(parser, &spelling)?))
}

#[doc(hidden)]
impl From<ParserError> for Error {
    fn from(error: ParserError) -> Self {
        match error {
            ParserError::RecursionLimitExceeded => {
                Self::invalid("the statement is nested too deeply")
            }
            ParserError::TokenizerError(message) | ParserError::ParserError(message) => {
                let message = message
                    .replace("Expected: ", "expected ")
                    .replace("found: EOF", "found the end");
                let message = message
                    .replace("found: ", "found ")
                    .replace("Line: ", "line ")
                    .replace("Column: ", "column ");
                Self::invalid(format!("syntax error: {message}"))
            }
        }
    }
}

/// Takes the next token if it is this word.
pub(super) fn eat(parser: &mut Parser, word: &str) -> bool {
    eat_all(parser, &[word])
}

/// Takes the next tokens if they are all these words.
pub(super) fn eat_all(parser: &mut Parser, words: &[&str]) -> bool {
    let found = words
        .iter()
        .enumerate()
        .all(|(index, word)| is_word(&parser.peek_nth_token_ref(index).token, word));
    if found {
        words.iter().for_each(|_| parser.advance_token());
    }
    found
}

pub(super) fn expect(parser: &mut Parser, word: &str) -> Result<(), ParserError> {
    if eat(parser, word) {
        Ok(())
    } else {
        parser.expected(&word.to_ascii_uppercase(), parser.peek_token())
    }
}

/// One or more items in parentheses, with commas between them and perhaps after the last.
pub(super) fn list_in_parentheses<T, E: From<ParserError>>(
    parser: &mut Parser,
    mut item: impl FnMut(&mut Parser) -> Result<T, E>,
) -> Result<Vec<T>, E> {
    parser.expect_token(&Token::LParen)?;
    let mut items = vec![item(parser)?];
    while parser.consume_token(&Token::Comma) && parser.peek_token_ref().token != Token::RParen {
        items.push(item(parser)?);
    }
    parser.expect_token(&Token::RParen)?;
    Ok(items)
}
