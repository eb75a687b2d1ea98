//! The operands: literals, names, `CASE`, stars and what stands in brackets.

use lake_spec::{Column, ColumnType, fold};

use super::ast::{Expr, From, Item, Kind, Query, Select, Source, Star};
use super::keywords::{Keyword, keyword};
use super::tokens::{Span, Token};
use super::{Parser, checks};
use crate::{Error, Result};

/// The units of `INTERVAL 3 DAY`, in the singular and as the function `to_…` has them.
const UNITS: [(&str, &str, ColumnType); 13] = [
    ("millennium", "millennia", ColumnType::Int32),
    ("century", "centuries", ColumnType::Int32),
    ("decade", "decades", ColumnType::Int32),
    ("year", "years", ColumnType::Int32),
    ("quarter", "quarters", ColumnType::Int32),
    ("month", "months", ColumnType::Int32),
    ("week", "weeks", ColumnType::Int32),
    ("day", "days", ColumnType::Int32),
    ("hour", "hours", ColumnType::Int64),
    ("minute", "minutes", ColumnType::Int64),
    ("second", "seconds", ColumnType::Float64),
    ("millisecond", "milliseconds", ColumnType::Float64),
    ("microsecond", "microseconds", ColumnType::Int64),
];

impl Parser<'_> {
    pub(super) fn primary(&mut self) -> Result<Expr> {
        let start = self.here();
        let kind = match self.peek() {
            Token::Number(digits) => {
                // DuckDB reads `0x10` as 0 with the alias x10, which nobody means.
                if digits == "0" && matches!(self.peek_at(1), Token::Word(word) if is_hex(word)) {
                    return Err(Error::unsupported("hexadecimal literals are not supported")
                        .with_hint("write '0x10'::INTEGER")
                        .at(start));
                }
                Kind::Number(digits.clone())
            }
            Token::Text(text) => Kind::Text(text.clone()),
            Token::Parameter(name) => {
                // A `?` has the number after the highest so far.
                let last = || {
                    self.parameters
                        .iter()
                        .rev()
                        .filter_map(|name| name.parse::<u32>().ok())
                        .take(100)
                        .max()
                };
                let name = if name.is_empty() {
                    (u64::from(last().unwrap_or(0)) + 1).to_string()
                } else {
                    name.clone()
                };
                self.parameters.push(name.clone());
                Kind::Parameter(name)
            }
            Token::Symbol("#") if let Token::Number(digits) = self.peek_at(1) => {
                self.advance();
                match digits.parse::<u16>() {
                    Ok(position @ 1..) => Kind::Position(position.into()),
                    _ => return self.expected("the position of a column, from 1"),
                }
            }
            Token::Symbol("(") => return self.parenthesized(),
            Token::Symbol("[") => return self.list_literal(),
            Token::Symbol("{") => return self.struct_literal(),
            Token::Symbol("*") if self.at("* columns (") => {
                self.advance();
                let columns = self.primary()?;
                return self.node(Kind::Unpack, vec![columns], start);
            }
            Token::Symbol("*") => return self.star(Vec::new(), start),
            Token::Word(word) => match fold(word).as_str() {
                "null" => Kind::Null,
                "true" => Kind::Boolean(true),
                "false" => Kind::Boolean(false),
                "default" => Kind::Default,
                word => return self.starting_with(word),
            },
            Token::Quoted(_) => return self.named(),
            _ => return self.expected("an expression"),
        };
        self.advance();
        self.node(kind, Vec::new(), start)
    }

    fn starting_with(&mut self, word: &str) -> Result<Expr> {
        let (start, next) = (self.here(), self.peek_at(1));
        match word {
            "case" => self.case(),
            "interval" if next.is("(") || matches!(next, Token::Text(_) | Token::Number(_)) => {
                self.interval()
            }
            "map" if next.is("{") => {
                self.position += 2;
                let entries = self.list_until("}", |parser| {
                    let key = parser.expr()?;
                    parser.expect(":")?;
                    Ok((key, parser.expr()?))
                })?;
                let (keys, values) = entries.into_iter().unzip();
                let lists = [keys, values].map(|items| Expr::call("main.list_value", items, start));
                self.call_node("main.map", lists.into(), start)
            }
            "array" if next.is("[") => {
                self.advance();
                self.list_literal()
            }
            "array" | "exists" if next.is("(") => {
                self.advance();
                let query = Box::new(self.in_parentheses(Self::query)?);
                match word {
                    "exists" => self.node(Kind::Exists(query), Vec::new(), start),
                    _ => self.list_of_query(query, start),
                }
            }
            _ if next.is("(")
                && let Some(special) = self.special_call(word)? =>
            {
                Ok(special)
            }
            _ if ColumnType::from_sql_name(word).is_some() || word == "decimal" => {
                let (position, depth) = (self.position, self.depth);
                match (self.data_type(), self.peek()) {
                    (Ok(to), Token::Text(_)) => {
                        let text = self.primary()?;
                        Ok(Expr { span: self.since(start), ..text.cast(to) })
                    }
                    _ => {
                        (self.position, self.depth) = (position, depth);
                        self.named()
                    }
                }
            }
            _ => self.named(),
        }
    }

    /// A column, a call, or `t.*`.
    fn named(&mut self) -> Result<Expr> {
        let start = self.here();
        let is_function = self.peek_at(1).is("(")
            && matches!(self.peek(), Token::Word(word) if keyword(word) == Some(Keyword::Function));
        if !is_function && !self.at_name() {
            return self.expected("an expression");
        }
        let mut parts = vec![self.label()?];
        while self.eat(".") {
            if self.at("*") {
                return self.star(parts, start);
            }
            parts.push(self.label()?);
        }
        match self.at("(") {
            true => self.call(parts, Vec::new(), start),
            false => self.node(Kind::Name(parts), Vec::new(), start),
        }
    }

    fn star(&mut self, table: Vec<String>, start: Span) -> Result<Expr> {
        self.expect("*")?;
        let mut star = Star { table, ..Star::default() };
        if self.eat("exclude") || (self.at("except (") && !self.query_at(1) && self.eat("except")) {
            star.exclude = self.one_or_list(|parser| parser.dotted_name(4))?;
        }
        if self.eat("replace") {
            star.replace = self.one_or_list(|parser| {
                let expr = parser.expr()?;
                parser.expect("as")?;
                Ok((parser.label()?, expr))
            })?;
        }
        if self.eat("rename") {
            star.rename = self.one_or_list(|parser| {
                let name = parser.dotted_name(4)?;
                parser.expect("as")?;
                Ok((name, parser.label()?))
            })?;
        }
        checks::star(&star).map_err(|error| error.at(self.since(start)))?;
        self.node(Kind::Star(Box::new(star)), Vec::new(), start)
    }

    /// What stands in parentheses: a query, as one subquery, or else expressions.
    pub(super) fn query_or_list(&mut self) -> Result<Vec<Expr>> {
        let start = self.here();
        if !self.at_whole_query() {
            return self.list(Self::expr);
        }
        let query = Box::new(self.query()?);
        Ok(vec![self.node(Kind::Subquery(query), Vec::new(), start)?])
    }

    fn parenthesized(&mut self) -> Result<Expr> {
        let start = self.here();
        let mut items = self.in_parentheses(Self::query_or_list)?;
        match items.len() {
            1 => Ok(Expr { span: self.since(start), ..items.remove(0) }),
            _ => self.call_node("main.row", items, start),
        }
    }

    fn case(&mut self) -> Result<Expr> {
        let start = self.here();
        self.advance();
        let subject = (!self.at("when")).then(|| self.expr()).transpose()?;
        let mut args = Vec::new();
        while args.is_empty() || self.at("when") {
            self.expect("when")?;
            let when = self.expr()?;
            let span = when.span;
            args.push(match subject.clone() {
                Some(subject) => self.node(Kind::Operator("="), vec![subject, when], span)?,
                None => when,
            });
            self.expect("then")?;
            args.push(self.expr()?);
        }
        args.push(self.after("else", Self::expr)?.unwrap_or(Expr::leaf(Kind::Null, start)));
        self.expect("end")?;
        self.node(Kind::Case, args, start)
    }

    fn interval(&mut self) -> Result<Expr> {
        let start = self.here();
        self.advance();
        let amount = self.primary()?;
        let unit = UNITS.iter().find(|(one, many, _)| self.eat(one) || self.eat(many));
        let to = |column_type: &ColumnType| Column::new("", column_type.clone());
        let Some((_, plural, count_type)) = unit else {
            return match amount.kind {
                Kind::Text(_) => {
                    Ok(Expr { span: self.since(start), ..amount.cast(to(&ColumnType::Interval)) })
                }
                _ => self.expected("a unit such as DAY"),
            };
        };
        let mut count = amount.cast(to(&ColumnType::Float64));
        if count_type.is_integer() {
            count = Expr::call("trunc", vec![count], start).cast(to(count_type));
        }
        self.call_node(&format!("to_{plural}"), vec![count], start)
    }

    fn list_literal(&mut self) -> Result<Expr> {
        let start = self.here();
        self.advance();
        let mut items = if self.at("]") { Vec::new() } else { self.list(Self::expr)? };
        if items.len() != 1 || !self.eat("for") {
            self.expect("]")?;
            return self.call_node("main.list_value", items, start);
        }
        let parameters = self.list(Self::name)?;
        let lambda = |body| {
            let kind = Kind::Lambda { parameters: parameters.clone(), is_arrow: false };
            Expr::new(kind, vec![body], start)
        };
        self.expect("in")?;
        let mut list = self.expr()?;
        if self.at("if") && parameters.len() > 1 {
            return self.unsupported("IF in a list comprehension with an index");
        }
        if let Some(filter) = self.after("if", Self::expr)? {
            list = self.call_node("main.list_filter", vec![list, lambda(filter)], start)?;
        }
        self.expect("]")?;
        self.call_node("main.list_apply", vec![list, lambda(items.remove(0))], start)
    }

    fn struct_literal(&mut self) -> Result<Expr> {
        let start = self.here();
        self.advance();
        let fields = self.list(|parser| {
            let (start, name) = (parser.here(), parser.label_or_text()?);
            parser.expect(":")?;
            let value = parser.expr()?;
            parser.node(Kind::Named(name), vec![value], start)
        })?;
        self.expect("}")?;
        self.call_node("main.struct_pack", fields, start)
    }

    /// `ARRAY(query)`.
    fn list_of_query(&self, query: Box<Query>, start: Span) -> Result<Expr> {
        let list = Expr::call("list", vec![Expr::leaf(Kind::Position(1), start)], start);
        let empty = Expr::call("main.list_value", Vec::new(), start);
        let select = Select {
            items: vec![Item::new(Expr::call("coalesce", vec![list, empty], start))],
            from: Some(From::new(Source::Query(query), start)),
            ..Select::default()
        };
        self.node(Kind::Subquery(Box::new(Query::select(select, start))), Vec::new(), start)
    }
}

fn is_hex(word: &str) -> bool {
    let digits = word.strip_prefix(['x', 'X']).unwrap_or_default();
    !digits.is_empty() && digits.chars().all(|c| c.is_ascii_hexdigit())
}
