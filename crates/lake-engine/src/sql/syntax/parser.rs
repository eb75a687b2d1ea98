//! A cursor over tokens, with the small steps that the grammar is made of.

use super::ast::{Expr, Kind};
use super::keywords::{Keyword, keyword};
use super::tokens::{Span, Token, tokenize};
use crate::{Error, Result};

/// How deep parentheses, calls, joins, subqueries, views and macros may lie within one another.
pub(crate) const MAX_NESTING: usize = 100;
/// The longest run of operators, as in `a + b + c`.
const MAX_HEIGHT: usize = 400;
/// Shorthands such as `CASE x WHEN` repeat their operands, so a short text can make a vast tree.
const MAX_SIZE: usize = 2_000_000;

pub(crate) struct Parser<'a> {
    text: &'a str,
    tokens: &'a [(Token, Span)],
    pub(super) position: usize,
    pub(super) depth: usize,
    /// The names or numbers of the parameters so far.
    pub(super) parameters: Vec<String>,
    /// The place of the first `PIVOT` that takes its columns from the data.
    pub(super) open_pivot: Option<Span>,
    /// For stored SQL, the place in the user's statement that all of it counts as.
    anchor: Option<Span>,
}

impl<'a> Parser<'a> {
    /// Runs `parse`, which must use up all the tokens.
    pub(crate) fn run<T>(
        text: &'a str,
        tokens: &'a [(Token, Span)],
        anchor: Option<Span>,
        parse: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let mut parser = Self {
            text,
            tokens,
            position: 0,
            depth: 0,
            parameters: Vec::new(),
            open_pivot: None,
            anchor,
        };
        let parsed = parse(&mut parser)?;
        match parser.peek() {
            Token::End => Ok(parsed),
            _ => parser.expected("the end of the statement"),
        }
    }

    /// Parses SQL that the user did not type, in which `{DUCKLAKE_CATALOG}` stands for `catalog`.
    pub(crate) fn stored<T>(
        text: &str,
        catalog: &str,
        anchor: Span,
        parse: impl FnOnce(&mut Parser) -> Result<T>,
    ) -> Result<T> {
        let mut tokens = Vec::new();
        for token in tokenize(text).map_err(|error| error.without_place().at(anchor))? {
            tokens.push(token);
            if let [.., (open, span), (name, _), (close, _)] = tokens.as_slice()
                && open.is("{")
                && name.is("ducklake_catalog")
                && close.is("}")
            {
                let name = (Token::Quoted(catalog.to_owned()), *span);
                tokens.splice(tokens.len() - 3.., [name]);
            }
        }
        Parser::run(text, &tokens, Some(anchor), parse)
    }

    pub(crate) fn parameters(&self) -> &[String] {
        &self.parameters
    }

    pub(crate) fn is_done(&self) -> bool {
        *self.peek() == Token::End
    }

    pub(super) fn peek(&self) -> &'a Token {
        self.peek_at(0)
    }

    pub(super) fn peek_at(&self, offset: usize) -> &'a Token {
        self.tokens.get(self.position + offset).map_or(&Token::End, |(token, _)| token)
    }

    pub(super) fn advance(&mut self) -> &'a Token {
        self.position += 1;
        self.tokens.get(self.position - 1).map_or(&Token::End, |(token, _)| token)
    }

    /// The place of the next token.
    pub(super) fn here(&self) -> Span {
        let end = self.tokens.last().map_or(0, |(_, span)| span.end);
        let own = self.tokens.get(self.position).map_or(Span { start: end, end }, |token| token.1);
        self.anchor.unwrap_or(own)
    }

    /// From `start` to the last token taken.
    pub(super) fn since(&self, start: Span) -> Span {
        let last = self.tokens.get(self.position.saturating_sub(1));
        self.anchor.unwrap_or(Span { end: last.map_or(start.end, |token| token.1.end), ..start })
    }

    /// Whether these words and symbols, with blanks between them, come next.
    pub(super) fn at(&self, words: &str) -> bool {
        words.split(' ').enumerate().all(|(offset, word)| self.peek_at(offset).is(word))
    }

    pub(super) fn eat(&mut self, words: &str) -> bool {
        let found = self.at(words);
        if found {
            self.position += words.split(' ').count();
        }
        found
    }

    /// Takes the first of `choices` that comes next.
    pub(super) fn eat_any(&mut self, choices: &[&'static str]) -> Option<&'static str> {
        choices.iter().copied().find(|choice| self.eat(choice))
    }

    pub(super) fn expect(&mut self, words: &str) -> Result<()> {
        if self.eat(words) { Ok(()) } else { self.expected(&words.to_ascii_uppercase()) }
    }

    /// Parses a clause, if its words come next.
    pub(super) fn after<T>(
        &mut self,
        words: &str,
        parse: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Option<T>> {
        self.eat(words).then(|| parse(self)).transpose()
    }

    pub(super) fn expected<T>(&self, what: &str) -> Result<T> {
        let found = match self.tokens.get(self.position) {
            Some((_, span)) => self.text[span.start..span.end].chars().take(40).collect(),
            None => "the end".to_owned(),
        };
        let error = Error::invalid(format!("syntax error: expected {what}, found {found}"));
        Err(error.at(self.here()))
    }

    pub(super) fn unsupported<T>(&self, what: &str) -> Result<T> {
        Err(Error::unsupported(format!("{what} is not supported"))
            .with_hint("see docs/differences.md; DuckDB can run it on the same lake")
            .at(self.here()))
    }

    /// Goes one level down, until the caller resets `depth`.
    pub(super) fn descend(&mut self) -> Result<()> {
        self.depth += 1;
        // Stored SQL has parentheses around each operator.
        let limit = if self.anchor.is_some() { 2 * MAX_HEIGHT } else { MAX_NESTING };
        if self.depth > limit { Err(Error::too_deep().at(self.here())) } else { Ok(()) }
    }

    pub(super) fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let depth = self.depth;
        self.descend()?;
        stacker::maybe_grow(256 << 10, 4 << 20, || parse(self)).inspect(|_| self.depth = depth)
    }

    /// An expression that began at `start`.
    pub(super) fn node(&self, kind: Kind, args: Vec<Expr>, start: Span) -> Result<Expr> {
        let expr = Expr::new(kind, args, self.since(start));
        if expr.height > MAX_HEIGHT || expr.size > MAX_SIZE {
            return Err(Error::too_deep().at(expr.span));
        }
        Ok(expr)
    }

    /// Whether the next token can name a column or a table.
    pub(super) fn at_name(&self) -> bool {
        match self.peek() {
            Token::Word(word) => keyword(word).is_none_or(|kind| kind == Keyword::Unreserved),
            Token::Quoted(name) => !name.is_empty(),
            _ => false,
        }
    }

    pub(super) fn name(&mut self) -> Result<String> {
        match self.peek() {
            _ if self.at_name() => self.label(),
            Token::Word(word) => self.expected("a name").map_err(|error| {
                error.with_hint(format!("if {word} is meant as a name, write \"{word}\""))
            }),
            _ => self.expected("a name"),
        }
    }

    /// A name in a place where any keyword will do.
    pub(super) fn label(&mut self) -> Result<String> {
        match self.peek() {
            Token::Word(name) | Token::Quoted(name) if !name.is_empty() => {
                self.advance();
                Ok(name.clone())
            }
            _ => self.expected("a name"),
        }
    }

    /// The same, or text in single quotes.
    pub(super) fn label_or_text(&mut self) -> Result<String> {
        match self.peek() {
            Token::Text(text) if !text.is_empty() => self.text(),
            _ => self.label(),
        }
    }

    /// A name of at most so many parts.
    pub(super) fn dotted_name(&mut self, most: usize) -> Result<Vec<String>> {
        let (start, mut parts) = (self.here(), vec![self.name()?]);
        while self.eat(".") {
            parts.push(self.label()?);
        }
        super::checks::name(&parts, most)
            .map(|()| parts)
            .map_err(|error| error.at(self.since(start)))
    }

    pub(super) fn text(&mut self) -> Result<String> {
        let Token::Text(text) = self.peek() else { return self.expected("text in single quotes") };
        self.advance();
        Ok(text.clone())
    }

    /// One or more items, with commas between them and perhaps after the last.
    pub(super) fn list<T>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        const ENDS: &str = ") ] } from select where group having window qualify order limit offset \
                            union except intersect using into";
        let mut items = vec![item(self)?];
        while self.eat(",")
            && *self.peek() != Token::End
            && !ENDS.split(' ').any(|end| self.at(end))
        {
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub(super) fn in_parentheses<T>(
        &mut self,
        parse: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.expect("(")?;
        let parsed = parse(self)?;
        self.expect(")").map(|()| parsed)
    }

    pub(super) fn list_in_parentheses<T>(
        &mut self,
        item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.in_parentheses(|parser| parser.list(item))
    }

    /// Any number of items, and then `close`.
    pub(super) fn list_until<T>(
        &mut self,
        close: &str,
        item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let items = if self.at(close) { Vec::new() } else { self.list(item)? };
        self.expect(close).map(|()| items)
    }

    /// One item, or a list of them in parentheses.
    pub(super) fn one_or_list<T>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        if self.at("(") { self.list_in_parentheses(item) } else { Ok(vec![item(self)?]) }
    }

    /// The names of columns in parentheses, if they come next.
    pub(super) fn column_names(&mut self) -> Result<Vec<String>> {
        if !self.at("(") || self.at_query() {
            return Ok(Vec::new());
        }
        self.list_in_parentheses(|parser| match parser.peek() {
            Token::Text(_) => parser.label_or_text(),
            _ => parser.name(),
        })
    }
}
