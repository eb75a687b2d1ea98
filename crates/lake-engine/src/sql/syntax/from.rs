//! The `FROM` clause: tables, joins, `PIVOT` and `UNPIVOT`.

use super::ast::{
    At, Condition, Entry, From, Join, JoinKind, Kind, Pivot, PivotKey, Source, Unpivot,
};
use super::exprs::Level;
use super::query::members;
use super::tokens::Token;
use super::{Parser, checks};
use crate::{Error, Result};

const JOIN_KINDS: [(&str, JoinKind); 6] = [
    ("inner", JoinKind::Inner),
    ("left", JoinKind::Left),
    ("right", JoinKind::Right),
    ("full", JoinKind::Full),
    ("semi", JoinKind::Semi),
    ("anti", JoinKind::Anti),
];

impl Parser<'_> {
    pub(super) fn from(&mut self) -> Result<From> {
        let depth = self.depth;
        let mut tables = self.list(|parser| parser.descend().and_then(|()| parser.joined()))?;
        self.depth = depth;
        let first = tables.remove(0);
        Ok(tables.into_iter().fold(first, |left, right| {
            let (span, kind, condition) = (right.span, JoinKind::Inner, Condition::Cross);
            let join = Join { left, right, kind, is_asof: false, condition };
            From::new(Source::Join(Box::new(join)), span)
        }))
    }

    /// Each join goes a level down, and stays there for the rest of its `FROM` clause.
    pub(super) fn joined(&mut self) -> Result<From> {
        let first = self.table()?;
        self.joins_after(first)
    }

    fn joins_after(&mut self, mut left: From) -> Result<From> {
        loop {
            let start = self.here();
            let prefix = self.eat_any(&["natural", "cross", "positional", "asof"]);
            let kind = JOIN_KINDS.iter().find(|(word, _)| self.eat(word)).map(|(_, kind)| *kind);
            if prefix.is_none() && kind.is_none() && !self.at("join") {
                return Ok(left);
            }
            if matches!(kind, Some(JoinKind::Left | JoinKind::Right | JoinKind::Full)) {
                self.eat("outer");
            }
            self.expect("join")?;
            self.descend()?;
            let mut right = self.table()?;
            // In `a JOIN b JOIN c ON x ON y`, the inner join needs no parentheses.
            if matches!(prefix, None | Some("asof")) {
                right = self.joins_after(right)?;
            }
            let condition = match prefix {
                Some("natural") => Condition::Natural,
                Some("cross") if kind.is_none() => Condition::Cross,
                Some("positional") if kind.is_none() => Condition::Positional,
                _ if self.eat("on") => Condition::On(self.expr()?),
                _ if self.eat("using") => Condition::Using(self.list_in_parentheses(Self::name)?),
                _ => {
                    return Err(Error::invalid("a JOIN needs ON or USING")
                        .with_hint("to pair all rows, write CROSS JOIN")
                        .at(self.since(start)));
                }
            };
            let (kind, is_asof) = (kind.unwrap_or(JoinKind::Inner), prefix == Some("asof"));
            let join = Join { left, right, kind, is_asof, condition };
            left = From::new(Source::Join(Box::new(join)), self.since(start));
        }
    }

    fn table(&mut self) -> Result<From> {
        let mut table = self.single_table()?;
        loop {
            if self.at("tablesample") {
                return self.unsupported("TABLESAMPLE");
            }
            let start = self.here();
            let source = match self.eat_any(&["pivot", "unpivot"]) {
                Some("pivot") => self.in_parentheses(|parser| parser.pivot_clause(table))?,
                Some(_) => self.unpivot_clause(table)?,
                None => return Ok(table),
            };
            self.descend()?;
            table = From::new(source, self.since(start));
            self.table_alias(&mut table)?;
        }
    }

    pub(super) fn single_table(&mut self) -> Result<From> {
        self.eat("lateral");
        let prefix = self.peek_at(1).is(":").then(|| self.name()).transpose()?;
        self.position += usize::from(prefix.is_some());
        let start = self.here();
        let mut table = if self.eat("(") {
            let inner = match self.at_whole_query() {
                true => From::new(Source::Query(Box::new(self.query()?)), start),
                false => self.nested(Self::joined)?,
            };
            self.expect(")").map(|()| inner)?
        } else if self.at("values (") {
            From::new(Source::Query(Box::new(self.query()?)), start)
        } else if let Token::Text(_) = self.peek() {
            From::new(Source::File(self.text()?), start)
        } else {
            From::new(self.table_or_function()?, start)
        };
        table.span = self.since(start);
        self.table_alias(&mut table)?;
        table.alias = table.alias.or(prefix);
        if self.at("at (") {
            let Source::Table { at, .. } = &mut table.source else {
                let error = Error::invalid("only a table or a view can be read AT a snapshot");
                return Err(error.at(self.here()));
            };
            self.position += 2;
            let Some(unit) = self.eat_any(&["version =>", "timestamp =>"]) else {
                return self.expected("VERSION => or TIMESTAMP =>");
            };
            *at = Some(At { is_time: unit == "timestamp =>", value: self.expr()? });
            self.expect(")")?;
        }
        Ok(table)
    }

    pub(super) fn table_or_function(&mut self) -> Result<Source> {
        let name = self.dotted_name(3)?;
        if !self.eat("(") {
            return Ok(Source::Table { name, at: None });
        }
        let args = self.list_until(")", Self::argument)?;
        Ok(Source::Function { name, args, ordinality: self.eat("with ordinality") })
    }

    fn table_alias(&mut self, table: &mut From) -> Result<()> {
        if let Some(alias) = self.alias()? {
            (table.alias, table.columns) = (Some(alias), self.column_names()?);
        }
        Ok(())
    }

    fn entry(&mut self) -> Result<Entry> {
        Ok(Entry { exprs: self.tuple()?, alias: self.alias()? })
    }

    fn pivot_key(&mut self) -> Result<PivotKey> {
        let exprs = members(self.expr_above(Level::Membership)?);
        let mut key = PivotKey { exprs, values: Vec::new(), query: None };
        if self.eat("in (") {
            match self.at_whole_query() {
                true => key.query = Some(self.query()?),
                false => key.values = self.list(Self::entry)?,
            }
            self.expect(")")?;
        }
        checks::pivot_key(&key)?;
        if key.values.is_empty() {
            self.open_pivot.get_or_insert(key.exprs[0].span);
        }
        // Among the values, a bare word is text.
        for value in key.values.iter_mut().flat_map(|entry| &mut entry.exprs) {
            if let Kind::Name(parts) = &value.kind {
                value.kind = Kind::Text(parts.join("."));
            }
        }
        Ok(key)
    }

    fn pivot_groups(&mut self) -> Result<Vec<String>> {
        Ok(self.after("group by", |parser| parser.list(Self::name))?.unwrap_or_default())
    }

    /// `PIVOT t ON … USING …`
    pub(super) fn pivot_statement(&mut self) -> Result<Source> {
        Ok(Source::Pivot(Box::new(Pivot {
            input: self.nested(Self::joined)?,
            on: self.after("on", |parser| parser.list(Self::pivot_key))?.unwrap_or_default(),
            using: self.after("using", |parser| parser.list(Self::item))?.unwrap_or_default(),
            group_by: self.pivot_groups()?,
        })))
    }

    /// `t PIVOT (… FOR … IN …)`
    fn pivot_clause(&mut self, input: From) -> Result<Source> {
        let (using, mut on) = (self.list(Self::item)?, Vec::new());
        self.expect("for")?;
        while on.is_empty() || !(self.at(")") || self.at("group by")) {
            on.push(self.pivot_key()?);
        }
        Ok(Source::Pivot(Box::new(Pivot { input, on, using, group_by: self.pivot_groups()? })))
    }

    /// `UNPIVOT t ON … INTO NAME … VALUE …`
    pub(super) fn unpivot_statement(&mut self) -> Result<Source> {
        let input = self.nested(Self::joined)?;
        self.expect("on")?;
        let (on, mut name, mut values) =
            (self.list(Self::entry)?, "name".to_owned(), vec!["value".to_owned()]);
        if self.eat("into name") {
            name = self.label_or_text()?;
            if !self.eat("values") {
                self.expect("value")?;
            }
            values = self.list(|parser| parser.one_or_list(Self::label_or_text))?.concat();
        }
        Ok(Source::Unpivot(Box::new(Unpivot { input, on, name, values, include_nulls: false })))
    }

    /// `t UNPIVOT (… FOR … IN …)`
    fn unpivot_clause(&mut self, input: From) -> Result<Source> {
        let include_nulls =
            self.eat_any(&["include nulls", "exclude nulls"]) == Some("include nulls");
        self.in_parentheses(|parser| {
            let values = parser.one_or_list(Self::label_or_text)?;
            parser.expect("for")?;
            let name = parser.label_or_text()?;
            parser.expect("in")?;
            let on = parser.list_in_parentheses(Self::entry)?;
            Ok(Source::Unpivot(Box::new(Unpivot { input, on, name, values, include_nulls })))
        })
    }
}
