//! One statement of a script.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::logical_expr::lit;
use lake_spec::arrow::column_of;
use lake_spec::{Value, fold, quote_text, same_name};

use super::functions::{Literal, Typed, plain};
use super::syntax::command::Command;
use super::syntax::print::type_name;
use super::syntax::tokens::{Token, tokenize};
use super::syntax::{Parser, Span};
use crate::position::line_ends;
use crate::text::may_hold_secret;
use crate::{Error, Params, Result};

/// One SQL statement. Its syntax is checked when it runs, so that those before it run first.
#[derive(Debug, Clone)]
pub struct Statement {
    script: Arc<str>,
    tokens: Arc<[(Token, Span)]>,
    line: u64,
    pub(super) params: Params,
}

#[derive(Debug, Clone, Copy)]
#[allow(missing_docs)]
pub enum Control {
    Begin,
    Commit,
    Rollback,
}

impl Statement {
    /// Splits a script at its semicolons. It fails only on an unclosed quote or comment.
    pub fn split(sql: &str) -> Result<Vec<Self>> {
        let (script, tokens) =
            (Arc::from(sql), tokenize(sql).map_err(|error| error.in_script(sql))?);
        let (mut statements, mut line, mut counted) = (Vec::new(), 1, 0);
        for tokens in tokens.split(|(token, _)| token.is(";")) {
            let Some((_, first)) = tokens.first() else { continue };
            line += line_ends(&sql[counted..first.start]);
            counted = first.start;
            statements.push(Self {
                script: Arc::clone(&script),
                tokens: tokens.into(),
                line,
                params: Params::new(),
            });
        }
        Ok(statements)
    }

    /// The one statement in `sql`, with values for its parameters.
    pub(crate) fn single(sql: &str, params: Params) -> Result<Self> {
        match <[Self; 1]>::try_from(Self::split(sql)?) {
            Ok([statement]) => Ok(statement.with_params(params)),
            Err(_) => Err(Error::invalid("this is not a single statement")),
        }
    }

    /// The same statement with these values for its parameters.
    #[must_use]
    pub fn with_params(self, params: impl Into<Params>) -> Self {
        Self { params: params.into(), ..self }
    }

    /// The line of its script on which it starts, counted from 1.
    pub fn line(&self) -> u64 {
        self.line
    }

    /// Its own part of the script.
    pub(crate) fn text(&self) -> &str {
        let ends = self.tokens.first().zip(self.tokens.last());
        ends.and_then(|(first, last)| self.script.get(first.1.start..last.1.end))
            .unwrap_or_default()
    }

    /// Whether it is `BEGIN`, `COMMIT` or `ROLLBACK`.
    pub fn controls_transaction(&self) -> bool {
        self.control().is_some()
    }

    pub(crate) fn control(&self) -> Option<Control> {
        let word = match &*self.tokens {
            [(word, _)] => word,
            [(word, _), (filler, _)] if filler.is("transaction") || filler.is("work") => word,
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
        words.into_iter().find(|(name, _)| word.is(name)).map(|(_, control)| control)
    }

    /// Whether it changes a lake or a temporary object, as opposed to reading or writing a file.
    pub fn is_write(&self) -> bool {
        const VERBS: &str = "create alter drop comment insert update delete truncate merge";
        let writes = |command| match command {
            Command::Call { procedure, .. } => !procedure.is_about_commit(),
            other => matches!(other, Command::Insert(_) | Command::Edit(_)),
        };
        (VERBS.split(' ').any(|word| self.starts_with(word)) && !self.is_about_secret())
            || ((self.starts_with("with") || self.starts_with("call"))
                && self.parse().is_ok_and(writes))
    }

    fn is_about_secret(&self) -> bool {
        let is_before = |token: &Token| {
            "create drop or replace persistent temporary temp".split(' ').any(|word| token.is(word))
        };
        self.tokens
            .iter()
            .find(|(token, _)| !is_before(token))
            .is_some_and(|(token, _)| token.is("secret"))
    }

    /// Whether it is `ATTACH`.
    pub fn attaches(&self) -> bool {
        self.starts_with("attach")
    }

    /// Whether it is `EXPLAIN`, whose rows are lines of text.
    pub fn explains(&self) -> bool {
        self.starts_with("explain")
    }

    pub(crate) fn is_query(&self) -> Result<bool> {
        Ok(matches!(self.parse()?, Command::Query(_) | Command::Explain { .. }))
    }

    /// Whether it says how the open transaction is to be committed.
    pub(crate) fn is_about_commit(&self) -> bool {
        self.starts_with("call")
            && self.parse().is_ok_and(|command| {
                matches!(command, Command::Call { procedure, .. } if procedure.is_about_commit())
            })
    }

    fn starts_with(&self, word: &str) -> bool {
        self.tokens.first().is_some_and(|(token, _)| token.is(word))
    }

    /// The place of the first parameter.
    pub(super) fn first_parameter(&self) -> Option<Span> {
        self.tokens
            .iter()
            .find(|(token, _)| matches!(token, Token::Parameter(_)))
            .map(|(_, span)| *span)
    }

    pub(super) fn parse(&self) -> Result<Command> {
        let parse = |parser: &mut Parser| {
            let command = parser.command()?;
            let is_used =
                |name: &String| parser.parameters().iter().any(|used| same_name(used, name));
            match self.params.values.iter().find(|(name, _)| !is_used(name)) {
                Some((name, _)) if parser.is_done() => Err(Error::invalid(format!(
                    "a value is given for ${name}, which the statement does not have"
                ))),
                _ => Ok(command),
            }
        };
        Parser::run(&self.script, &self.tokens, None, parse).map_err(|error| self.locate(error))
    }

    pub(crate) fn parameters(&self) -> Result<Vec<String>> {
        if self.first_parameter().is_none() {
            return Ok(Vec::new());
        }
        let parse = |parser: &mut Parser| parser.command().map(|_| parser.parameters().to_vec());
        let mut names = Parser::run(&self.script, &self.tokens, None, parse)
            .map_err(|error| self.locate(error))?;
        let mut seen = HashSet::new();
        names.retain(|name| seen.insert(fold(name)));
        names.sort_by_key(|name| name.parse().unwrap_or(u64::MAX));
        Ok(names)
    }

    /// For the error of a process that was sent its text alone.
    pub(crate) fn locate_in_own_text(&self, error: Error, Span { start, end }: Span) -> Error {
        match (self.tokens.first(), self.text().get(start..end)) {
            (Some((_, own)), Some(_)) => {
                self.locate(error.at(Span { start: own.start + start, end: own.start + end }))
            }
            _ => error,
        }
    }

    /// Gives an error its line and column.
    pub(super) fn locate(&self, error: Error) -> Error {
        if !may_hold_secret(self.text()) {
            return error.in_script(&self.script);
        }
        let message = error.message().split(", found ").next().unwrap_or_default();
        let words = message.split(' ').map(|word| match word.split_once('?') {
            Some((url, _)) if url.contains("://") => url,
            _ => word,
        });
        let message = words.collect::<Vec<_>>().join(" ");
        error.with_message(&message).in_script(&self.script)
    }
}

impl Params {
    /// Each value by its name, as SQL that gives it back in its type.
    pub(super) fn literals(&self) -> Result<Vec<(String, String)>> {
        let literal = |(name, _): &(String, _)| {
            let value = self.get(name)?;
            let text = value.evaluate()?.to_text(&value.ty).map(|text| quote_text(&text));
            let sql = match text {
                Some(text) if value.literal == Literal::Text => text,
                Some(text) => format!("CAST({text} AS {})", type_name(&value.ty)),
                None => "NULL".into(),
            };
            Ok((name.clone(), sql))
        };
        self.values.iter().map(literal).collect()
    }

    pub(super) fn get(&self, name: &str) -> Result<Typed> {
        let (_, given) = self
            .values
            .iter()
            .rfind(|(other, _)| same_name(other, name))
            .ok_or_else(|| Error::invalid(format!("the parameter ${name} has no value")))?;
        let ty = plain(&column_of(&datafusion::arrow::datatypes::Field::new(
            "",
            given.data_type(),
            true,
        )));
        ty.check_supported()?;
        Ok(match Typed::new(lit(given.clone()), ty.clone()).evaluate()? {
            Value::Null => Typed::null(),
            Value::Text(text) => Typed::text(text),
            value @ Value::Integer(number) => {
                Typed { literal: Literal::Integer(number), ..Typed::value(&value, &ty)? }
            }
            value => Typed::value(&value, &ty)?,
        })
    }
}
