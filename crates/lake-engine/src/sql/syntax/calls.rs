//! Calls of functions, with their windows, and the functions that have a grammar of their own.

use lake_spec::{Column, ColumnType, fold};

use super::ast::{Bound, Call, Expr, Kind, Order, Window};
use super::exprs::Level;
use super::tokens::{Span, Token};
use super::{Parser, checks};
use crate::{Error, Result};

impl Parser<'_> {
    pub(super) fn call_node(&self, name: &str, args: Vec<Expr>, start: Span) -> Result<Expr> {
        self.node(Expr::call(name, Vec::new(), start).kind, args, start)
    }

    /// The rest of a call, from its parenthesis on. `args` may hold the `x` of `x.f()`.
    pub(super) fn call(
        &mut self,
        name: Vec<String>,
        mut args: Vec<Expr>,
        start: Span,
    ) -> Result<Expr> {
        self.expect("(")?;
        let distinct = self.eat_any(&["distinct", "all"]) == Some("distinct");
        let mut call = Call { name, distinct, ..Call::default() };
        if !self.at(")") && !self.at("order by") {
            args.extend(self.list(Self::argument)?);
        }
        call.order_by = self.order_by()?;
        call.ignore_nulls =
            self.eat_any(&["ignore nulls", "respect nulls"]) == Some("ignore nulls");
        self.expect(")")?;
        let function = call.name.last().map(|name| fold(name)).unwrap_or_default();
        let mut rename = |name: &str| call.name = vec![name.to_owned()];
        let is_within_group = self.eat("within group");
        match function.as_str() {
            "percentile_cont" if is_within_group => rename("quantile_cont"),
            "percentile_disc" if is_within_group => rename("quantile_disc"),
            "mode" => {}
            _ if is_within_group => {
                return self.unsupported(&format!("WITHIN GROUP for {function}"));
            }
            _ => {}
        }
        if is_within_group {
            call.order_by = self.in_parentheses(Self::order_by)?;
        }
        if self.eat("filter (") {
            self.eat("where");
            call.filter = Some(self.expr()?);
            self.expect(")")?;
        }
        call.over = self.after("over", |parser| match parser.at("(") {
            true => parser.window(),
            false => Ok(Window { base: Some(parser.name()?), ..Window::default() }),
        })?;
        checks::call(&call, &args).map_err(|error| error.at(self.since(start)))?;
        let is_star = |arg: &Expr| matches!(&arg.kind, Kind::Star(star) if star.is_plain());
        if function == "count" && !distinct && args.len() < 2 && args.iter().all(is_star) {
            args.clear();
            call.name = vec![if call.over.is_some() { "count" } else { "count_star" }.into()];
        }
        match function.as_str() {
            "date" => {
                let to = Box::new(Column::new("", ColumnType::Date));
                return self.node(Kind::Cast { to, is_try: false }, args, start);
            }
            "if" => return self.node(Kind::Case, args, start),
            "ifnull" => call.name = vec!["coalesce".into()],
            _ => {}
        }
        self.node(Kind::Call(Box::new(call)), args, start)
    }

    pub(super) fn argument(&mut self) -> Result<Expr> {
        let start = self.here();
        if self.at_wrapped_lambda() {
            return self.nested(|parser| parser.in_parentheses(Self::argument));
        }
        if self.peek_at(1).is(":=") || self.peek_at(1).is("=>") {
            let name = self.label()?;
            self.advance();
            let value = self.expr()?;
            return self.node(Kind::Named(name), vec![value], start);
        }
        let is_arrow = !self.eat("lambda");
        let parameters = match is_arrow {
            true => self.arrow_parameters(),
            false => {
                Some(self.list(Self::name).and_then(|names| self.expect(":").map(|()| names))?)
            }
        };
        let body = self.expr()?;
        match parameters {
            Some(parameters) => self.node(Kind::Lambda { parameters, is_arrow }, vec![body], start),
            None => Ok(body),
        }
    }

    /// `x ->` or `(x, i) ->`, if that comes next.
    fn arrow_parameters(&mut self) -> Option<Vec<String>> {
        let position = self.position;
        // DuckDB stores the parentheses as a call.
        if self.at("main .") && matches!(self.peek_at(2), Token::Quoted(name) if name == "row") {
            self.position += 3;
        }
        let is_list = self.at("(") && self.peek_at(2).is(",");
        let names = (is_list || self.peek_at(1).is("->") || self.peek_at(3).is("->"))
            .then(|| self.one_or_list(Self::name).ok())
            .flatten()
            .filter(|_| self.eat("->"));
        if names.is_none() {
            self.position = position;
        }
        names
    }

    /// Whether the next token opens parentheses around a lambda, as DuckDB stores it.
    fn at_wrapped_lambda(&mut self) -> bool {
        let position = self.position;
        let found = self.eat("(") && (self.at("lambda") || self.arrow_parameters().is_some());
        self.position = position;
        found
    }

    pub(super) fn order_by(&mut self) -> Result<Vec<Order>> {
        Ok(self.after("order by", |parser| parser.list(Self::order))?.unwrap_or_default())
    }

    pub(super) fn order(&mut self) -> Result<Order> {
        let start = self.here();
        let expr = match self.eat("all") {
            true => Expr::new(Kind::Columns, vec![Expr::star(start)], start),
            false => self.expr()?,
        };
        let descending = self.eat_any(&["asc", "desc"]).map(|word| word == "desc");
        let nulls = self.eat_any(&["nulls first", "nulls last"]);
        Ok(Order { expr, descending, nulls_first: nulls.map(|words| words == "nulls first") })
    }

    pub(super) fn window(&mut self) -> Result<Window> {
        const UNITS: [&str; 3] = ["ROWS", "RANGE", "GROUPS"];
        self.expect("(")?;
        let has_base = self.at_name() && !self.at("partition") && !UNITS.iter().any(|u| self.at(u));
        let mut window = Window {
            base: has_base.then(|| self.name()).transpose()?,
            partition_by: self.after("partition by", |p| p.list(Self::expr))?.unwrap_or_default(),
            order_by: self.order_by()?,
            frame: None,
        };
        if let Some(units) = self.eat_any(&UNITS) {
            let (start, has_end) = (self.here(), self.eat("between"));
            let first = self.bound()?;
            let last = match has_end {
                true => self.expect("and").and_then(|()| self.bound())?,
                false => Bound::CurrentRow,
            };
            if matches!(
                (&first, &last),
                (Bound::Following(None), _)
                    | (_, Bound::Preceding(None))
                    | (Bound::Following(_), Bound::CurrentRow | Bound::Preceding(_))
                    | (Bound::CurrentRow, Bound::Preceding(_))
            ) {
                return Err(
                    Error::invalid("this frame ends before it starts").at(self.since(start))
                );
            }
            window.frame = Some((units, [first, last]));
        }
        if !self.eat("exclude no others") && self.at("exclude") {
            return self.unsupported("EXCLUDE in a window frame");
        }
        self.expect(")").map(|()| window)
    }

    fn bound(&mut self) -> Result<Bound> {
        if self.eat("current row") {
            return Ok(Bound::CurrentRow);
        }
        let offset = (!self.eat("unbounded")).then(|| self.expr_above(Level::And)).transpose()?;
        match self.eat_any(&["preceding", "following"]) {
            Some("preceding") => Ok(Bound::Preceding(offset)),
            Some(_) => Ok(Bound::Following(offset)),
            None => self.expected("PRECEDING or FOLLOWING"),
        }
    }

    /// A call with keywords among its arguments, if `word` names such a function.
    pub(super) fn special_call(&mut self, word: &str) -> Result<Option<Expr>> {
        let start = self.here();
        let parse: fn(&mut Self, &str, Span) -> Result<Expr> = match word {
            "cast" | "try_cast" => Self::cast,
            "extract" => Self::extract,
            "substring" => Self::substring,
            "trim" => Self::trim,
            "position" => Self::position_of,
            "columns" | "unpack" => Self::columns,
            _ => return Ok(None),
        };
        self.advance();
        let expr = self.in_parentheses(|parser| parse(parser, word, start))?;
        Ok(Some(Expr { span: self.since(start), ..expr }))
    }

    fn cast(&mut self, word: &str, start: Span) -> Result<Expr> {
        let operand = self.expr()?;
        self.expect("as")?;
        let to = Box::new(self.data_type()?);
        self.node(Kind::Cast { to, is_try: word == "try_cast" }, vec![operand], start)
    }

    fn extract(&mut self, _: &str, start: Span) -> Result<Expr> {
        let part = Expr::leaf(Kind::Text(fold(&self.label_or_text()?)), start);
        self.expect("from")?;
        let subject = self.expr()?;
        self.call_node("main.date_part", vec![part, subject], start)
    }

    fn substring(&mut self, _: &str, start: Span) -> Result<Expr> {
        let mut args = self.list(Self::expr)?;
        let (from, length) = (self.after("from", Self::expr)?, self.after("for", Self::expr)?);
        let first = length.as_ref().map(|_| Expr::leaf(Kind::Number("1".into()), start));
        args.extend(from.or(first).into_iter().chain(length));
        self.call_node("main.substring", args, start)
    }

    fn trim(&mut self, _: &str, start: Span) -> Result<Expr> {
        let name = match self.eat_any(&["leading", "trailing", "both"]) {
            Some("leading") => "main.ltrim",
            Some("trailing") => "main.rtrim",
            _ => "main.trim",
        };
        let mut args = if self.at("from") { Vec::new() } else { self.list(Self::expr)? };
        args.splice(..0, self.after("from", Self::expr)?);
        self.call_node(name, args, start)
    }

    fn position_of(&mut self, _: &str, start: Span) -> Result<Expr> {
        let needle = self.expr_above(Level::Membership)?;
        self.expect("in")?;
        let haystack = self.expr()?;
        self.call_node("main.position", vec![haystack, needle], start)
    }

    fn columns(&mut self, word: &str, start: Span) -> Result<Expr> {
        let mut choice = self.argument()?;
        if let Kind::Named(_) = choice.kind {
            return Err(Error::invalid("COLUMNS takes no named argument").at(choice.span));
        }
        if let Kind::Lambda { .. } = choice.kind {
            choice = self.call_node("list_filter", vec![Expr::star(start), choice], start)?;
        }
        self.node(if word == "unpack" { Kind::Unpack } else { Kind::Columns }, vec![choice], start)
    }
}
