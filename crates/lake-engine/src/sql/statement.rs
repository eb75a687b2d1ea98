//! One statement of a script.

use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

use super::command::{self, Command};
use super::parser::parse_all;
use super::tokens::{Spelling, is_word, tokenize};
use crate::Result;

/// One SQL statement. Its syntax is checked when it runs, so that those before it run first.
#[derive(Debug, Clone)]
pub struct Statement {
    tokens: Vec<TokenWithSpan>,
    pub(super) spelling: Spelling,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Control {
    Begin,
    Commit,
    Rollback,
}

impl Statement {
    /// Splits a script at its semicolons. It fails only on an unclosed quote or comment.
    pub fn split(sql: &str) -> Result<Vec<Self>> {
        let (tokens, spelling) = tokenize(sql)?;
        let statements =
            tokens.split(|token| *token == Token::SemiColon).filter(|tokens| !tokens.is_empty());
        Ok(statements
            .map(|tokens| Self { tokens: tokens.to_vec(), spelling: spelling.clone() })
            .collect())
    }

    /// The line of its script on which it starts, counted from 1.
    pub fn line(&self) -> u64 {
        self.tokens.first().map_or(1, |token| token.span.start.line)
    }

    /// Whether it is `BEGIN`, `COMMIT` or `ROLLBACK`.
    pub fn controls_transaction(&self) -> bool {
        self.control().is_some()
    }

    pub(crate) fn control(&self) -> Option<Control> {
        let is_filler = |token: &TokenWithSpan| {
            is_word(&token.token, "transaction") || is_word(&token.token, "work")
        };
        let word = match self.tokens.as_slice() {
            [word] => word,
            [word, filler] if is_filler(filler) => word,
            _ => return None,
        };
        let words = [
            ("begin", Control::Begin),
            ("start", Control::Begin),
            ("commit", Control::Commit),
            ("end", Control::Commit),
            ("rollback", Control::Rollback),
            ("abort", Control::Rollback),
        ];
        words.into_iter().find(|(name, _)| is_word(&word.token, name)).map(|(_, control)| control)
    }

    /// Whether it changes the lake, as opposed to reading it or writing a file.
    pub fn is_write(&self) -> bool {
        ["create", "insert", "drop", "comment"].iter().any(|word| self.starts_with(word))
    }

    pub(crate) fn is_query(&self) -> Result<bool> {
        Ok(matches!(self.parse()?, Command::Query(_) | Command::Explain { .. }))
    }

    pub(crate) fn sets_commit_message(&self) -> bool {
        self.starts_with("call")
            && self.parse().is_ok_and(|command| matches!(command, Command::SetCommitMessage(_)))
    }

    fn starts_with(&self, word: &str) -> bool {
        self.tokens.first().is_some_and(|token| is_word(&token.token, word))
    }

    pub(super) fn parse(&self) -> Result<Command> {
        parse_all(self.tokens.clone(), &self.spelling, |parser| {
            command::parse(parser, &self.spelling)
        })
    }
}
