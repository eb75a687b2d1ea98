//! Operators, by DuckDB's precedence.

use lake_spec::{Column, ColumnType};

use super::Parser;
use super::ast::{Expr, Item, Kind, Query};
use super::tokens::Token;
use crate::Result;

/// How tightly an operator binds, loosest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Level {
    Lowest,
    Or,
    And,
    Not,
    Is,
    Comparison,
    Membership,
    Other,
    Sum,
    Product,
    Power,
    Zone,
    Sign,
}

/// Each comparison, with its opposite.
const COMPARISONS: [(&str, &str); 6] =
    [("=", "!="), ("!=", "="), ("<", ">="), (">=", "<"), (">", "<="), ("<=", ">")];

fn opposite(operator: &str) -> Option<&'static str> {
    COMPARISONS.iter().find(|pair| pair.0 == operator).map(|pair| pair.1)
}

pub(super) fn not(mut expr: Expr) -> Expr {
    match &mut expr.kind {
        Kind::Operator(operator) if let Some(other) = opposite(operator) => *operator = other,
        Kind::In { negated } => *negated = !*negated,
        _ => {
            let span = expr.span;
            return Expr::new(Kind::Not, vec![expr], span);
        }
    }
    expr
}

impl Parser<'_> {
    pub(crate) fn expr(&mut self) -> Result<Expr> {
        self.expr_above(Level::Lowest)
    }

    /// An expression whose operators all bind tighter than `floor`.
    pub(super) fn expr_above(&mut self, floor: Level) -> Result<Expr> {
        self.nested(|parser| {
            let mut left = parser.prefix()?;
            let mut last = Level::Lowest;
            while let Some(level) = parser.level().filter(|level| *level > floor) {
                if (last, level) == (Level::Comparison, Level::Comparison) {
                    let hint = "comparisons do not chain: write a < b AND b < c";
                    return parser
                        .expected("no second comparison")
                        .map_err(|error| error.with_hint(hint));
                }
                (left, last) = (parser.infix(left, level)?, level);
            }
            Ok(left)
        })
    }

    fn prefix(&mut self) -> Result<Expr> {
        let start = self.here();
        let Some(operator) = self.eat_any(&["not", "-", "+", "~", "@"]) else {
            let primary = self.primary()?;
            return self.postfix(primary);
        };
        let level = match operator {
            "not" => Level::Not,
            "-" | "+" => Level::Sign,
            _ => Level::Other,
        };
        let operand = self.expr_above(level)?;
        match (operator, &operand.kind) {
            ("not", _) => Ok(Expr { span: self.since(start), ..not(operand) }),
            ("-", Kind::Number(digits)) => {
                let digits = digits.strip_prefix('-').map_or(format!("-{digits}"), str::to_owned);
                self.node(Kind::Number(digits), Vec::new(), start)
            }
            _ => self.node(Kind::Operator(operator), vec![operand], start),
        }
    }

    /// The level of the operator that comes next.
    fn level(&self) -> Option<Level> {
        let membership = |token: &Token| {
            ["between", "in", "like", "ilike", "glob", "similar"].iter().any(|word| token.is(word))
        };
        Some(match self.peek() {
            Token::Symbol("=" | "==" | "!=" | "<>" | "<" | "<=" | ">" | ">=") => Level::Comparison,
            Token::Symbol("+" | "-") => Level::Sum,
            Token::Symbol("*" | "/" | "//" | "%") => Level::Product,
            Token::Symbol("^" | "**") => Level::Power,
            Token::Symbol(
                "||" | "&" | "|" | "<<" | ">>" | "~" | "!~" | "~~" | "!~~" | "~~*" | "!~~*" | "~~~"
                | "^@" | "&&" | "@>" | "<@" | "!" | "->" | "->>",
            ) => Level::Other,
            Token::Word(_) if self.at("or") => Level::Or,
            Token::Word(_) if self.at("and") => Level::And,
            Token::Word(_)
                if ["is", "isnull", "notnull", "not null"].iter().any(|w| self.at(w)) =>
            {
                Level::Is
            }
            Token::Word(_) if self.at("at time zone") || self.at("collate") => Level::Zone,
            word if membership(word) || (word.is("not") && membership(self.peek_at(1))) => {
                Level::Membership
            }
            _ => return None,
        })
    }

    fn infix(&mut self, left: Expr, level: Level) -> Result<Expr> {
        let start = left.span;
        match level {
            Level::Or | Level::And => {
                let (word, kind) =
                    if level == Level::Or { ("or", Kind::Or) } else { ("and", Kind::And) };
                let is_same = |expr: &Expr| {
                    matches!((&expr.kind, level), (Kind::Or, Level::Or) | (Kind::And, Level::And))
                };
                let parts = |expr: Expr| if is_same(&expr) { expr.args } else { vec![expr] };
                let mut operands = parts(left);
                while self.eat(word) {
                    operands.extend(parts(self.expr_above(level)?));
                }
                self.node(kind, operands, start)
            }
            Level::Is => self.is(left),
            Level::Membership => self.membership(left),
            Level::Zone if self.at("collate") => self.unsupported("COLLATE"),
            Level::Zone => {
                self.expect("at time zone")?;
                let zone = self.expr_above(level)?;
                self.call_node("main.timezone", vec![zone, left], start)
            }
            _ if self.at("->") || self.at("->>") => self.unsupported("an operator on JSON"),
            _ => {
                let operator = match self.advance() {
                    Token::Symbol("==") => "=",
                    Token::Symbol("<>") => "!=",
                    Token::Symbol("!") => return self.call_node("factorial", vec![left], start),
                    Token::Symbol(operator) => operator,
                    _ => return self.expected("an operator"),
                };
                if let Some(opposite) = opposite(operator)
                    && let Some(quantifier) = self.eat_any(&["any", "some", "all"])
                {
                    let is_all = quantifier == "all";
                    let kind = Kind::Any(if is_all { opposite } else { operator }, self.set()?);
                    let any = self.node(kind, vec![left], start)?;
                    return Ok(if is_all { not(any) } else { any });
                }
                let operands = vec![left, self.expr_above(level)?];
                match operator {
                    "~" => self.call_node("regexp_full_match", operands, start),
                    "!~" => self.call_node("regexp_full_match", operands, start).map(not),
                    _ => self.node(Kind::Operator(operator), operands, start),
                }
            }
        }
    }

    /// What follows `ANY`: a query, or a list whose elements stand for one.
    fn set(&mut self) -> Result<Box<Query>> {
        let inner = self.primary()?;
        if let Kind::Subquery(query) = inner.kind {
            return Ok(query);
        }
        let span = inner.span;
        let items = vec![Item::new(Expr::call("unnest", vec![inner], span))];
        Ok(Box::new(Query::of(items, span)))
    }

    fn is(&mut self, left: Expr) -> Result<Expr> {
        let start = left.span;
        let form = self.eat_any(&["is not", "is", "isnull", "notnull", "not null"]);
        let negated = !matches!(form, Some("is" | "isnull"));
        if !matches!(form, Some("is" | "is not")) || self.eat_any(&["null", "unknown"]).is_some() {
            return self.node(Kind::IsNull { negated }, vec![left], start);
        }
        let (is_distinct, operands) = match self.eat_any(&["true", "false", "distinct from"]) {
            Some("distinct from") => (!negated, vec![left, self.expr_above(Level::Is)?]),
            Some(word) => {
                let truth = Expr::leaf(Kind::Boolean(word == "true"), start);
                (negated, vec![left.cast(Column::new("", ColumnType::Boolean)), truth])
            }
            None => return self.expected("NULL, TRUE, FALSE or DISTINCT FROM"),
        };
        let operator = if is_distinct { "IS DISTINCT FROM" } else { "IS NOT DISTINCT FROM" };
        self.node(Kind::Operator(operator), operands, start)
    }

    fn membership(&mut self, left: Expr) -> Result<Expr> {
        let (start, negated) = (left.span, self.eat("not"));
        let operand = |parser: &mut Self| parser.expr_above(Level::Membership);
        let positive = match self.eat_any(&["between", "in", "like", "ilike", "glob", "similar to"])
        {
            Some("between") => {
                let low = operand(self)?;
                self.expect("and")?;
                let high = operand(self)?;
                self.node(Kind::Between, vec![left, low, high], start)?
            }
            Some("in") if self.at("(") => {
                self.advance();
                let mut list = self.query_or_list()?;
                self.expect(")")?;
                match list.as_mut_slice() {
                    [Expr { kind: Kind::Subquery(query), .. }] => {
                        self.node(Kind::Any("=", query.clone()), vec![left], start)?
                    }
                    _ => {
                        list.insert(0, left);
                        self.node(Kind::In { negated: false }, list, start)?
                    }
                }
            }
            Some("in") => {
                let container = self.expr_above(Level::Sign)?;
                self.call_node("contains", vec![container, left], start)?
            }
            Some("similar to") => {
                let pattern = operand(self)?;
                self.call_node("regexp_full_match", vec![left, pattern], start)?
            }
            Some("glob") => {
                let pattern = operand(self)?;
                self.node(Kind::Operator("~~~"), vec![left, pattern], start)?
            }
            Some(like) => {
                let mut operands = vec![left, operand(self)?];
                operands.extend(self.after("escape", operand)?);
                let operator = match (like, negated) {
                    _ if operands.len() > 2 => {
                        let name =
                            format!("main.{}{like}_escape", if negated { "not_" } else { "" });
                        return self.call_node(&name, operands, start);
                    }
                    ("like", false) => "~~",
                    ("like", true) => "!~~",
                    (_, false) => "~~*",
                    (_, true) => "!~~*",
                };
                return self.node(Kind::Operator(operator), operands, start);
            }
            None => return self.expected("SIMILAR TO"),
        };
        Ok(if negated { not(positive) } else { positive })
    }

    /// Casts, subscripts, fields, and calls such as `x.upper()`.
    fn postfix(&mut self, mut expr: Expr) -> Result<Expr> {
        let start = expr.span;
        while let Some(symbol) = self.eat_any(&["::", "[", "."]) {
            expr = match symbol {
                "::" => {
                    let to = Box::new(self.data_type()?);
                    self.node(Kind::Cast { to, is_try: false }, vec![expr], start)?
                }
                "[" => self.subscript(expr)?,
                _ => match self.label()? {
                    name if self.at("(") => self.call(vec![name], vec![expr], start)?,
                    name => self.node(Kind::Field(name), vec![expr], start)?,
                },
            };
        }
        Ok(expr)
    }

    fn subscript(&mut self, subject: Expr) -> Result<Expr> {
        let (start, mut args, mut present) = (subject.span, vec![subject], [false; 3]);
        let mut part = 0;
        loop {
            // A lone `-` stands for the end, before a step.
            if self.at("- :") {
                self.advance();
            } else if !(self.at(":") || part > 0 && self.at("]")) {
                args.push(self.expr()?);
                present[part] = true;
            }
            if part == 2 || !self.eat(":") {
                break;
            }
            part += 1;
        }
        self.expect("]")?;
        self.node(if part == 0 { Kind::Index } else { Kind::Slice(present) }, args, start)
    }
}
