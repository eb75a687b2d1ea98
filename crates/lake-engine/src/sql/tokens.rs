//! From text to the tokens that the parser gets.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::sql::sqlparser::ast::{DollarQuotedString, Ident};
use datafusion::sql::sqlparser::parser::ParserError;
use datafusion::sql::sqlparser::tokenizer::{
    Location, Token, TokenWithSpan, Tokenizer, Whitespace,
};
use lake_spec::fold;

use super::dialect::LakeDialect;
use crate::Result;

/// The table hints that `AT (VERSION => …)` and `AT (TIMESTAMP => …)` become.
pub(super) const AT_VERSION: &str = "at version";
pub(super) const AT_TIMESTAMP: &str = "at timestamp";

/// How each word that was folded had been typed, by where it starts.
#[derive(Debug, Clone, Default)]
pub(super) struct Spelling(Arc<HashMap<Location, String>>);

impl Spelling {
    pub(super) fn of(&self, ident: &Ident) -> String {
        self.at(ident.span.start, &ident.value)
    }

    pub(super) fn at(&self, start: Location, folded: &str) -> String {
        self.0
            .get(&start)
            .filter(|typed| fold(typed) == folded)
            .cloned()
            .unwrap_or_else(|| folded.to_owned())
    }

    /// Some spelling of a folded name, for an error: this searches the whole script.
    pub(super) fn any(&self, folded: &str) -> String {
        let typed = self.0.iter().filter(|(_, typed)| fold(typed) == folded).min();
        typed.map_or_else(|| folded.to_owned(), |(_, typed)| typed.clone())
    }
}

/// Tokens without blanks and comments, and with every word folded, quoted or not.
pub(super) fn tokenize(sql: &str) -> Result<(Vec<TokenWithSpan>, Spelling)> {
    let sql = sql.strip_prefix('\u{FEFF}').unwrap_or(sql);
    let tokens = Tokenizer::new(&LakeDialect::default(), sql).tokenize_with_location();
    let mut tokens = tokens.map_err(ParserError::from)?;
    // sqlparser ends a comment only at \n, so with \r for line ends one would swallow the script.
    let swallows_lines = |token: &TokenWithSpan| matches!(&token.token, Token::Whitespace(Whitespace::SingleLineComment { comment, .. }) if comment.trim_end().contains('\r'));
    if tokens.iter().any(swallows_lines) {
        return tokenize(&sql.replace("\r\n", "\n").replace('\r', "\n"));
    }
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    let mut spelling = HashMap::new();
    for token in &mut tokens {
        match &mut token.token {
            Token::Word(word) if word.value.bytes().any(|byte| byte.is_ascii_uppercase()) => {
                spelling.insert(token.span.start, word.value.clone());
                word.value.make_ascii_lowercase();
            }
            Token::EscapedStringLiteral(text)
            | Token::DollarQuotedString(DollarQuotedString { value: text, .. }) => {
                token.token = Token::SingleQuotedString(std::mem::take(text));
            }
            Token::Number(digits, _) => digits.retain(|c| c != '_'),
            _ => {}
        }
    }
    Ok((with_select_before_from(at_clauses_as_hints(tokens)), Spelling(Arc::new(spelling))))
}

pub(super) fn is_word(token: &Token, expected: &str) -> bool {
    matches!(token, Token::Word(word) if word.quote_style.is_none() && word.value == expected)
}

/// Turns `AT (VERSION => x)` into `WITH ("at version"(x))`.
///
/// sqlparser wants AT before a table's alias, where DuckDB has it after. Its table hints do come
/// after the alias.
fn at_clauses_as_hints(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let mut rewritten = Vec::with_capacity(tokens.len());
    // For each open parenthesis, whether it opened an AT clause.
    let mut open = Vec::new();
    let mut rest = tokens.as_slice();
    while let Some((next, after)) = rest.split_first() {
        let here = |token| TokenWithSpan::new(token, next.span);
        let hint = match after {
            [left, unit, arrow, ..]
                if is_word(&next.token, "at")
                    && *left == Token::LParen
                    && *arrow == Token::RArrow =>
            {
                [("version", AT_VERSION), ("timestamp", AT_TIMESTAMP)]
                    .into_iter()
                    .find(|(word, _)| is_word(&unit.token, word))
            }
            _ => None,
        };
        if let Some((_, hint)) = hint {
            let words = [
                Token::make_keyword("with"),
                Token::LParen,
                Token::make_word(hint, Some('"')),
                Token::LParen,
            ];
            rewritten.extend(words.map(here));
            open.push(true);
            rest = &after[3..];
            continue;
        }
        match next.token {
            Token::LParen => open.push(false),
            Token::RParen if open.pop() == Some(true) => rewritten.push(here(Token::RParen)),
            _ => {}
        }
        rewritten.push(next.clone());
        rest = after;
    }
    rewritten
}

/// Turns `FROM t WHERE …` into `SELECT * FROM t WHERE …`, since sqlparser takes only a bare `FROM t`.
fn with_select_before_from(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let is_any = |token: &Token, words: &[&str]| words.iter().any(|word| is_word(token, word));
    // For each open parenthesis: whether its query has started, and its leading FROM, if it has one.
    let mut levels: Vec<(bool, Option<usize>)> = vec![(false, None)];
    let mut bare = std::collections::BTreeSet::new();
    for (index, token) in tokens.iter().map(|token| &token.token).enumerate() {
        let before = index.checked_sub(1).map_or(&Token::EOF, |before| &tokens[before].token);
        let is_nested = levels.len() > 1;
        let Some((has_started, from)) = levels.last_mut() else { break };
        match token {
            Token::LParen => levels.push((
                is_any(before, &["extract", "substring", "substr", "trim", "overlay"]),
                None,
            )),
            Token::RParen if is_nested => drop(levels.pop()),
            Token::SemiColon => levels = vec![(false, None)],
            _ if *before == Token::Period => {}
            _ if is_any(token, &["union", "except", "intersect"]) => {
                (*has_started, *from) = (false, None)
            }
            _ if matches!(before, Token::EOF | Token::SemiColon)
                && is_any(token, &["copy", "delete", "update"]) =>
            {
                *has_started = true
            }
            _ if is_word(token, "select") => {
                *has_started = true;
                // `FROM t SELECT x` is left as it is.
                if let Some(from) = from.take() {
                    bare.remove(&from);
                }
            }
            _ if is_word(token, "from") && !*has_started && !is_word(before, "distinct") => {
                (*has_started, *from) = (true, Some(index));
                bare.insert(index);
            }
            _ => {}
        }
    }
    let select = |index, span| {
        let words = bare.contains(&index).then(|| [Token::make_keyword("select"), Token::Mul]);
        words.into_iter().flatten().map(move |token| TokenWithSpan::new(token, span))
    };
    tokens
        .into_iter()
        .enumerate()
        .flat_map(|(index, token)| select(index, token.span).chain([token]))
        .collect()
}
