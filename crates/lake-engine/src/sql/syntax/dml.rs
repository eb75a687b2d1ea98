//! The statements that change rows, and their grammar.

use super::Parser;
use super::ast::{Condition, Cte, Expr, From, Kind, Query, Source};
use super::command::{Command, Name};
use super::query::members;
use super::tokens::Span;
use crate::{Error, Result};

pub(crate) struct Insert {
    pub(crate) table: Name,
    /// The columns that the rows fill, in order. None means all.
    pub(crate) columns: Vec<String>,
    pub(crate) by_name: bool,
    /// `None` for `DEFAULT VALUES`.
    pub(crate) rows: Option<Query>,
}

/// `UPDATE`, `DELETE`, `TRUNCATE` or `MERGE`.
pub(crate) struct Edit {
    pub(crate) ctes: Vec<Cte>,
    pub(crate) table: Name,
    pub(crate) alias: Option<String>,
    pub(crate) kind: EditKind,
}

pub(crate) enum EditKind {
    /// Without assignments, it deletes.
    Filtered {
        assignments: Option<Vec<(Name, Expr)>>,
        from: Option<From>,
        filter: Option<Expr>,
    },
    Merge {
        source: From,
        condition: Condition,
        clauses: Vec<Clause>,
    },
}

/// One `WHEN` of a `MERGE`.
pub(crate) struct Clause {
    pub(crate) rows: Matching,
    pub(crate) condition: Option<Expr>,
    pub(crate) action: Action,
    pub(crate) span: Span,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Matching {
    Both,
    SourceOnly,
    TargetOnly,
}

pub(crate) enum Action {
    Update(Values),
    Insert(Values),
    Delete,
    Nothing,
    Error(Option<Expr>),
}

pub(crate) enum Values {
    Assigned(Vec<(Name, Expr)>),
    /// One for each column of the table.
    InOrder(Vec<Expr>),
    Source {
        by_name: bool,
    },
}

impl Parser<'_> {
    pub(super) fn at_change_of_rows(&self) -> bool {
        ["insert", "update", "delete", "truncate", "merge"].iter().any(|verb| self.at(verb))
    }

    pub(super) fn change_of_rows(&mut self, ctes: Vec<Cte>) -> Result<Command> {
        let command = match self.eat_any(&["insert", "update", "delete", "truncate", "merge"]) {
            Some("insert") => Command::Insert(self.insert(ctes)?),
            verb => Command::Edit(Box::new(self.edit(verb.unwrap_or_default(), ctes)?)),
        };
        if self.at("returning") {
            return Err(Error::unsupported("RETURNING is not supported")
                .with_hint("the change feed has the rows: see lake changes, or table_changes()")
                .at(self.here()));
        }
        Ok(command)
    }

    fn insert(&mut self, ctes: Vec<Cte>) -> Result<Insert> {
        let no_keys =
            |parser: &Self| Err(parser.no_keys().with_hint("use MERGE INTO, or lake apply"));
        if self.at("or") {
            return no_keys(self);
        }
        self.expect("into")?;
        let table = self.object_name()?;
        let by_name = self.eat_any(&["by position", "by name"]) == Some("by name");
        let columns = if by_name { Vec::new() } else { self.column_names()? };
        let rows = (!self.eat("default values")).then(|| self.query()).transpose()?;
        if self.at("on conflict") {
            return no_keys(self);
        }
        let with_ctes = |query: Query| match (ctes.is_empty(), query.span) {
            (true, _) => query,
            (false, span) => Query { ctes, ..Query::all_of(Source::Query(Box::new(query)), span) },
        };
        Ok(Insert { table, columns, by_name, rows: rows.map(with_ctes) })
    }

    fn edit(&mut self, verb: &str, ctes: Vec<Cte>) -> Result<Edit> {
        match verb {
            "delete" => self.expect("from")?,
            "merge" => self.expect("into")?,
            "truncate" => drop(self.eat("table")),
            _ => {}
        }
        let table = self.object_name()?;
        let has_alias = verb != "truncate" && !self.at("set");
        let alias = has_alias.then(|| self.alias()).transpose()?.flatten();
        if self.at("at (") {
            return Err(Error::invalid("the past cannot be changed")
                .with_hint("bring an earlier version back with lake restore")
                .at(self.here()));
        }
        let kind = match verb {
            "truncate" => EditKind::Filtered { assignments: None, from: None, filter: None },
            "merge" => self.merge()?,
            _ => {
                let is_update = verb == "update";
                let set =
                    |parser: &mut Self| parser.expect("set").and_then(|()| parser.assignments());
                EditKind::Filtered {
                    assignments: is_update.then(|| set(self)).transpose()?,
                    from: self.after(if is_update { "from" } else { "using" }, Self::from)?,
                    filter: self.after("where", Self::expr)?,
                }
            }
        };
        Ok(Edit { ctes, table, alias, kind })
    }

    fn column_to_set(&mut self) -> Result<Name> {
        let name = self.object_name()?;
        if name.parts.len() > 1 {
            return Err(Error::invalid(
                "a column to set takes no table before it, and no field after it",
            )
            .at(name.span));
        }
        Ok(name)
    }

    fn assignments(&mut self) -> Result<Vec<(Name, Expr)>> {
        let assignment = |parser: &mut Self| {
            let columns = parser.one_or_list(Self::column_to_set)?;
            parser.expect("=")?;
            let value = parser.expr()?;
            let span = value.span;
            paired(
                columns.clone(),
                if columns.len() > 1 { members(value) } else { vec![value] },
                span,
            )
        };
        Ok(self.list(assignment)?.concat())
    }

    fn merge(&mut self) -> Result<EditKind> {
        self.expect("using")?;
        let source = self.nested(Self::joined)?;
        let condition = match self.eat_any(&["on", "using"]) {
            Some("on") => Condition::On(self.expr()?),
            Some(_) => Condition::Using(self.list_in_parentheses(Self::name)?),
            None => return self.expected("ON or USING"),
        };
        let mut clauses = Vec::<Clause>::new();
        while clauses.is_empty() || self.at("when") {
            let clause = self.merge_clause()?;
            if clauses
                .iter()
                .any(|earlier| earlier.rows == clause.rows && earlier.condition.is_none())
            {
                return Err(Error::invalid(
                    "this clause is never reached: one before it takes all such rows",
                )
                .at(clause.span));
            }
            clauses.push(clause);
        }
        Ok(EditKind::Merge { source, condition, clauses })
    }

    fn merge_clause(&mut self) -> Result<Clause> {
        let start = self.here();
        self.expect("when")?;
        let kinds = ["matched", "not matched by source", "not matched by target", "not matched"];
        let rows = match self.eat_any(&kinds) {
            Some("matched") => Matching::Both,
            Some("not matched by source") => Matching::TargetOnly,
            Some(_) => Matching::SourceOnly,
            None => return self.expected("MATCHED or NOT MATCHED"),
        };
        let (span, condition) = (self.since(start), self.after("and", Self::expr)?);
        self.expect("then")?;
        let is_new = rows == Matching::SourceOnly;
        let action = if self.eat("do nothing") {
            Action::Nothing
        } else if self.eat("error") {
            let has_message = !self.is_done() && !self.at("when") && !self.at("returning");
            Action::Error(has_message.then(|| self.expr()).transpose()?)
        } else if is_new && self.eat("insert") {
            Action::Insert(self.values_to_insert()?)
        } else if !is_new && self.eat("delete") {
            Action::Delete
        } else if rows == Matching::TargetOnly && self.eat("update") {
            self.expect("set")?;
            Action::Update(Values::Assigned(self.assignments()?))
        } else if !is_new && self.eat("update") {
            let is_assigned = !self.eat("set *") && self.eat("set");
            Action::Update(if is_assigned {
                Values::Assigned(self.assignments()?)
            } else {
                self.values_of_source()
            })
        } else {
            return self.expected(if is_new {
                "INSERT, DO NOTHING or ERROR"
            } else {
                "UPDATE, DELETE, DO NOTHING or ERROR"
            });
        };
        Ok(Clause { rows, condition, action, span })
    }

    fn values_of_source(&mut self) -> Values {
        let by_name = self.eat_any(&["by name", "by position"]) == Some("by name");
        self.eat("*");
        Values::Source { by_name }
    }

    fn values_to_insert(&mut self) -> Result<Values> {
        if self.eat("default values") {
            return Ok(Values::Assigned(Vec::new()));
        }
        if !self.at("(") && !self.at("values") {
            return Ok(self.values_of_source());
        }
        let columns =
            self.at("(").then(|| self.list_in_parentheses(Self::column_to_set)).transpose()?;
        self.expect("values")?;
        let (start, values) = (self.here(), self.list_in_parentheses(Self::expr)?);
        match columns {
            Some(columns) => paired(columns, values, self.since(start)).map(Values::Assigned),
            None => Ok(Values::InOrder(values)),
        }
    }
}

fn paired(columns: Vec<Name>, values: Vec<Expr>, span: Span) -> Result<Vec<(Name, Expr)>> {
    if columns.len() != values.len() {
        let is_query =
            matches!(values.as_slice(), [only] if matches!(only.kind, Kind::Subquery(_)));
        let error = Error::invalid(format!(
            "the number of values is {}, but that of columns is {}",
            values.len(),
            columns.len()
        ));
        return Err(if is_query {
            error.with_hint("to set several columns from one query, use UPDATE … FROM")
        } else {
            error
        }
        .at(span));
    }
    Ok(columns.into_iter().zip(values).collect())
}
