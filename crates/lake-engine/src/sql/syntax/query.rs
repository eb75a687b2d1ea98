//! Queries: `WITH`, `SELECT`, set operations, and the statements that count as queries.

use lake_spec::same_name;

use super::ast::{
    Body, Cte, Expr, GroupBy, Item, Kind, Query, Select, SetOperator, Show, Source, Window,
};
use super::tokens::Token;
use super::{Parser, checks};
use crate::{Error, Result};

const STARTS: &str = "select from with pivot unpivot pivot_wider pivot_longer describe desc show \
                      summarize table";
const MAX_GROUPING_SETS: usize = 256;

impl Parser<'_> {
    /// Whether a query starts `offset` tokens on, perhaps within parentheses.
    pub(super) fn query_at(&self, mut offset: usize) -> bool {
        while self.peek_at(offset).is("(") {
            offset += 1;
        }
        let token = self.peek_at(offset);
        STARTS.split(' ').any(|word| token.is(word))
            || (token.is("values") && self.peek_at(offset + 1).is("("))
    }

    pub(super) fn at_query(&self) -> bool {
        self.query_at(0)
    }

    /// Whether all up to the closing parenthesis is a query, which `(SELECT 1) + 1` is not.
    pub(super) fn at_whole_query(&self) -> bool {
        const CONTINUATIONS: [&str; 7] =
            [")", "union", "except", "intersect", "order", "limit", "offset"];
        let mut open = (0..).take_while(|offset| self.peek_at(*offset).is("(")).count();
        let (mut offset, mut inner) = (open, 0);
        let mut is_query = self.at_query();
        while is_query && open > 0 {
            match self.peek_at(offset) {
                Token::End => break,
                Token::Symbol("(") => inner += 1,
                Token::Symbol(")") if inner > 0 => inner -= 1,
                Token::Symbol(")") => {
                    open -= 1;
                    is_query = CONTINUATIONS.iter().any(|word| self.peek_at(offset + 1).is(word));
                }
                _ => {}
            }
            offset += 1;
        }
        is_query
    }

    pub(crate) fn query(&mut self) -> Result<Query> {
        self.nested(|parser| {
            let start = parser.here();
            let ctes = parser.ctes()?;
            let mut query = parser.set_operation(&["UNION", "EXCEPT"], |parser| {
                parser.set_operation(&["INTERSECT"], Self::simple_query)
            })?;
            let order_by = parser.order_by()?;
            let (limit, offset) = parser.limit()?;
            let has_modifiers = !order_by.is_empty() || limit.is_some() || offset.is_some();
            let is_limited = query.limit.is_some() || query.offset.is_some();
            if (has_modifiers
                && (is_limited || (!order_by.is_empty() && !query.order_by.is_empty())))
                || (!ctes.is_empty() && !query.ctes.is_empty())
            {
                query = Query::all_of(Source::Query(Box::new(query)), start);
            }
            query.ctes.extend(ctes);
            query.order_by.extend(order_by);
            (query.limit, query.offset) = (limit.or(query.limit), offset.or(query.offset));
            query.span = parser.since(start);
            fill_in_windows(&mut query).map(|()| query)
        })
    }

    pub(super) fn ctes(&mut self) -> Result<Vec<Cte>> {
        if !self.eat("with") {
            return Ok(Vec::new());
        }
        let (is_recursive, mut ctes) = (self.eat("recursive"), Vec::<Cte>::new());
        while ctes.is_empty() || (self.eat(",") && !self.at_query()) {
            let (span, name, columns) = (self.here(), self.name()?, self.column_names()?);
            if ctes.iter().any(|other| same_name(&other.name, &name)) {
                return Err(Error::invalid(format!("WITH defines {name} twice")).at(span));
            }
            self.expect("as")?;
            self.eat_any(&["materialized", "not materialized"]);
            let query = self.in_parentheses(Self::query)?;
            let is_modified =
                !query.order_by.is_empty() || query.limit.is_some() || query.offset.is_some();
            if is_recursive && is_modified && matches!(query.body, Body::Set(..)) {
                return Err(Error::invalid(
                    "a recursive CTE cannot have ORDER BY, LIMIT or OFFSET",
                )
                .with_hint("put it where the CTE is read")
                .at(span));
            }
            ctes.push(Cte { name, columns, is_recursive, query });
        }
        Ok(ctes)
    }

    fn limit(&mut self) -> Result<(Option<Expr>, Option<Expr>)> {
        let (mut limit, mut offset) = (None, None);
        loop {
            if limit.is_none() && self.eat("limit") {
                if self.peek_at(1).is("%") || self.peek_at(1).is("percent") {
                    return self.unsupported("LIMIT with a percentage");
                }
                limit = (!self.eat("all")).then(|| self.expr()).transpose()?;
            } else if limit.is_none() && self.eat_any(&["fetch first", "fetch next"]).is_some() {
                let has_count = !self.at("row") && !self.at("rows");
                let one = Expr::leaf(Kind::Number("1".into()), self.here());
                limit = Some(if has_count { self.expr()? } else { one });
                self.eat_any(&["rows", "row"]);
                self.expect("only")?;
            } else if offset.is_none() && self.eat("offset") {
                offset = Some(self.expr()?);
                self.eat_any(&["rows", "row"]);
            } else {
                return Ok((limit, offset));
            }
        }
    }

    fn set_operation(
        &mut self,
        names: &[&'static str],
        operand: impl Fn(&mut Self) -> Result<Query>,
    ) -> Result<Query> {
        let (start, depth, mut left) = (self.here(), self.depth, operand(self)?);
        while let Some(name) = self.eat_any(names) {
            let all = self.eat_any(&["all", "distinct"]) == Some("all");
            let operator =
                SetOperator { name, all, by_name: name == "UNION" && self.eat("by name") };
            let (mut right, is_bare) = (operand(self)?, left.is_bare());
            fill_in_windows(&mut left).and_then(|()| fill_in_windows(&mut right))?;
            match &mut left.body {
                // A run of unions is one level, however long.
                Body::Set(same, inputs) if is_bare && name == "UNION" && *same == operator => {
                    inputs.push(right)
                }
                _ => {
                    self.descend()?;
                    left = Query::new(Body::Set(operator, vec![left, right]), self.since(start));
                }
            }
        }
        self.depth = depth;
        Ok(left)
    }

    fn simple_query(&mut self) -> Result<Query> {
        let start = self.here();
        if self.at("(") {
            return self.in_parentheses(Self::query);
        }
        let source = if self.eat("values") {
            let rows = self.list(|parser| parser.list_in_parentheses(Self::expr))?;
            checks::values(&rows).map(|()| Source::Values(rows))?
        } else if self.eat("table") {
            Source::Table { name: self.dotted_name(3)?, at: None }
        } else if self.eat_any(&["pivot", "pivot_wider"]).is_some() {
            self.pivot_statement()?
        } else if self.eat_any(&["unpivot", "pivot_longer"]).is_some() {
            self.unpivot_statement()?
        } else if self.eat("summarize") {
            Source::Summarize(self.subject()?)
        } else if self.eat_any(&["describe", "desc", "show"]).is_some() {
            self.show()?
        } else {
            let select = self.select()?;
            return Ok(Query::select(select, self.since(start)));
        };
        Ok(Query::all_of(source, self.since(start)))
    }

    fn show(&mut self) -> Result<Source> {
        Ok(Source::Show(match self.eat_any(&["all tables", "tables", "schemas", "databases"]) {
            Some("tables") => Show::Tables(
                self.after("from", |parser| parser.dotted_name(2))?.unwrap_or_default(),
            ),
            Some("schemas") => Show::Schemas,
            Some("databases") => Show::Databases,
            None if *self.peek() != Token::End => return self.subject().map(Source::Describe),
            _ => Show::AllTables,
        }))
    }

    /// What `DESCRIBE` and `SUMMARIZE` take: a query, a table or a file.
    fn subject(&mut self) -> Result<Box<Query>> {
        let start = self.here();
        Ok(Box::new(match self.at_query() {
            true => self.query()?,
            false => Query::all_of(self.single_table()?.source, self.since(start)),
        }))
    }

    fn select(&mut self) -> Result<Select> {
        let start = self.here();
        let mut select = Select { from: self.after("from", Self::from)?, ..Select::default() };
        if self.eat("select") {
            if self.eat_any(&["distinct", "all"]) == Some("distinct") {
                let on = self.after("on", |parser| parser.list_in_parentheses(Self::expr))?;
                select.distinct = Some(on.unwrap_or_default());
            }
            select.items = self.list(Self::item)?;
        } else if select.from.is_some() {
            select.items = vec![Item::new(Expr::star(start))];
        } else {
            return self.expected("a query");
        }
        if self.at("into") {
            return Err(crate::Error::unsupported("SELECT INTO is not supported")
                .with_hint("write CREATE TABLE t AS SELECT …")
                .at(self.here()));
        }
        if select.from.is_none() {
            select.from = self.after("from", Self::from)?;
        }
        select.filter = self.after("where", Self::expr)?;
        select.group_by = self.after("group by", Self::group_by)?.unwrap_or_default();
        select.having = self.after("having", Self::expr)?;
        let window = |parser: &mut Self| {
            let name = parser.name()?;
            parser.expect("as")?;
            Ok((name, parser.window()?))
        };
        select.windows = self.after("window", |parser| parser.list(window))?.unwrap_or_default();
        select.qualify = self.after("qualify", Self::expr)?;
        match self.at("using sample") {
            true => self.unsupported("USING SAMPLE"),
            false => Ok(select),
        }
    }

    pub(super) fn item(&mut self) -> Result<Item> {
        if self.peek_at(1).is(":") {
            let alias = Some(self.label_or_text()?);
            self.advance();
            return Ok(Item { expr: self.expr()?, alias });
        }
        Ok(Item { expr: self.expr()?, alias: self.alias()? })
    }

    pub(super) fn alias(&mut self) -> Result<Option<String>> {
        (self.eat("as") || self.at_name()).then(|| self.label_or_text()).transpose()
    }

    fn group_by(&mut self) -> Result<GroupBy> {
        if self.eat("all") || self.eat("*") {
            return Ok(GroupBy::All);
        }
        let (start, mut sets) = (self.here(), vec![Vec::new()]);
        for choices in self.list(Self::grouping_sets)? {
            if sets.len() * choices.len() > MAX_GROUPING_SETS {
                return Err(too_many_sets().at(self.since(start)));
            }
            let with_each = |set: &Vec<Expr>| {
                choices.iter().map(|more| [set.as_slice(), more].concat()).collect::<Vec<_>>()
            };
            sets = sets.iter().flat_map(with_each).collect();
        }
        Ok(GroupBy::Sets(sets))
    }

    fn grouping_sets(&mut self) -> Result<Vec<Vec<Expr>>> {
        let start = self.here();
        if self.eat("grouping sets") {
            let sets = self.nested(|parser| parser.list_in_parentheses(Self::grouping_sets))?;
            return Ok(sets.concat());
        }
        if self.eat("( )") {
            return Ok(vec![Vec::new()]);
        }
        let Some(kind) = self.eat_any(&["rollup (", "cube ("]) else {
            return Ok(vec![self.tuple()?]);
        };
        let parts = self.list_until(")", Self::tuple)?;
        if kind == "rollup (" {
            return Ok((0..=parts.len()).map(|length| parts[..length].concat()).collect());
        }
        if parts.len() > MAX_GROUPING_SETS.ilog2() as usize {
            return Err(too_many_sets().at(self.since(start)));
        }
        let subset = |mask: usize| {
            let chosen = parts.iter().enumerate().filter(|(index, _)| mask >> index & 1 == 1);
            chosen.flat_map(|(_, part)| part.clone()).collect()
        };
        Ok((0..1 << parts.len()).map(subset).collect())
    }

    /// One expression, or the several of `(a, b)`.
    pub(super) fn tuple(&mut self) -> Result<Vec<Expr>> {
        self.expr().map(members)
    }
}

pub(super) fn members(expr: Expr) -> Vec<Expr> {
    if expr.calls("row") && !expr.args.is_empty() { expr.args } else { vec![expr] }
}

fn too_many_sets() -> Error {
    Error::invalid(format!("GROUP BY has more than {MAX_GROUPING_SETS} grouping sets"))
}

/// Puts the definitions of a `WINDOW` clause where their names are used.
fn fill_in_windows(query: &mut Query) -> Result<()> {
    let Body::Select(select) = &mut query.body else { return Ok(()) };
    let Select { items, qualify, windows, .. } = select.as_mut();
    let mut outcome = Ok(());
    let items = items.iter_mut().map(|item| &mut item.expr);
    for expr in items.chain(qualify).chain(query.order_by.iter_mut().map(|order| &mut order.expr)) {
        expr.visit(&mut |expr| {
            if let Kind::Call(call) = &mut expr.kind
                && let Some(window) = &mut call.over
                && let Err(error) = extend(window, windows)
            {
                outcome = Err(error.at(expr.span));
            }
            true
        });
    }
    outcome
}

fn extend(window: &mut Window, mut known: &[(String, Window)]) -> Result<()> {
    while let Some(name) = window.base.take() {
        let index = known.iter().position(|(other, _)| same_name(other, &name));
        let index = index.ok_or_else(|| Error::not_found(format!("there is no window {name}")))?;
        let base = known[index].1.clone();
        let both = |a: bool, b: bool| !a && !b;
        if both(base.partition_by.is_empty(), window.partition_by.is_empty())
            || both(base.order_by.is_empty(), window.order_by.is_empty())
            || both(base.frame.is_none(), window.frame.is_none())
        {
            return Err(Error::invalid(format!("a clause of window {name} cannot be overridden")));
        }
        window.partition_by.extend(base.partition_by);
        window.order_by.extend(base.order_by);
        window.frame = window.frame.take().or(base.frame);
        (window.base, known) = (base.base, &known[..index]);
    }
    Ok(())
}
