//! Offers `rowid` and its kin to a query that names them, and keeps them out of `*`.
//!
//! DataFusion has no hidden columns, so a table gets them as real ones, through a hint, and each
//! `*` over it gets an `EXCLUDE`.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    ExcludeSelectItem, Expr, Ident, ObjectName, Query, Select, SelectItem,
    SelectItemQualifiedWildcardKind, TableFactor, TableWithJoins, VisitMut, VisitorMut,
    WildcardAdditionalOptions,
};
use lake_spec::same_name;

use super::ctes::CteScopes;
use crate::scan::Virtual;
use crate::scope::Scope;
use crate::{Error, Result, TableName};

/// A virtual column that a query has named, with the table or alias that it put before it.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Wanted {
    pub(super) table: Option<String>,
    pub(super) column: Virtual,
}

pub(super) fn expose(query: &mut Query, wanted: &[Wanted], scope: &Scope) -> Result<()> {
    if wanted.is_empty() {
        return Ok(());
    }
    query
        .visit(&mut Exposer { wanted, scope, ctes: CteScopes::default() })
        .break_value()
        .map_or(Ok(()), Err)
}

struct Exposer<'a> {
    wanted: &'a [Wanted],
    scope: &'a Scope,
    ctes: CteScopes,
}

/// One relation of a `FROM` clause: what it is called there, and the columns that it was given.
type Exposed = (Option<Ident>, Vec<Virtual>);

impl Exposer<'_> {
    fn table(&self, factor: &mut TableFactor, found: &mut Vec<Exposed>) {
        let (name, alias, hints) = match factor {
            TableFactor::Table { name, alias, with_hints, args: None, .. } => {
                (name, alias, with_hints)
            }
            TableFactor::NestedJoin { table_with_joins, alias: None } => {
                return self.tables(table_with_joins, found);
            }
            TableFactor::Table { alias, .. } | TableFactor::Derived { alias, .. } => {
                found.push((alias.as_ref().map(|alias| alias.name.clone()), Vec::new()));
                return;
            }
            _ => {
                found.push((None, Vec::new()));
                return;
            }
        };
        let idents: Vec<_> = name.0.iter().filter_map(|part| part.as_ident()).collect();
        let called = alias.as_ref().map(|alias| &alias.name).or(idents.last().copied()).cloned();
        let is_cte =
            |name: &String| self.ctes.visible().iter().any(|cte| cte.alias.name.value == *name);
        let is_table = !matches!(idents[..], [only] if only.quote_style == Some('\'') || is_cte(&only.value))
            && alias.as_ref().is_none_or(|alias| alias.columns.is_empty());
        let table = self
            .scope
            .find_table(&TableName(idents.iter().map(|ident| ident.value.clone()).collect()))
            .ok()
            .flatten();
        let mut columns = Vec::new();
        for wanted in self.wanted.iter().filter(|_| is_table) {
            let is_meant = wanted
                .table
                .as_ref()
                .is_none_or(|name| called.as_ref().is_some_and(|called| called.value == *name));
            let is_real = table.is_some_and(|table| {
                table.columns.iter().any(|c| same_name(&c.name, wanted.column.name()))
            });
            if is_meant && !is_real && !columns.contains(&wanted.column) {
                columns.push(wanted.column);
                hints.push(Expr::Identifier(Ident::new(wanted.column.name())));
            }
        }
        found.push((called, columns));
    }

    fn tables(&self, from: &mut TableWithJoins, found: &mut Vec<Exposed>) {
        self.table(&mut from.relation, found);
        for join in &mut from.joins {
            self.table(&mut join.relation, found);
        }
    }

    fn select(&self, select: &mut Select) -> Result<()> {
        let mut found = Vec::new();
        select.from.iter_mut().for_each(|from| self.tables(from, &mut found));
        let all: Vec<_> = found.iter().flat_map(|(_, columns)| columns.iter().copied()).collect();
        let is_shared = all.iter().enumerate().any(|(index, column)| all[..index].contains(column));
        let mut items = Vec::new();
        for item in std::mem::take(&mut select.projection) {
            match item {
                SelectItem::Wildcard(options) if !is_shared => {
                    items.push(SelectItem::Wildcard(exclude(options, &all)))
                }
                // EXCLUDE cannot name a column that two tables have, so each table gets a `*` of its own.
                SelectItem::Wildcard(options) => {
                    for (called, columns) in &found {
                        let called = called.clone().filter(|_| options.to_string().is_empty());
                        let called = called.ok_or_else(|| {
                            Error::unsupported("this * cannot be used beside rowid and its kin")
                                .with_hint("write table.* for each table")
                        })?;
                        let kind =
                            SelectItemQualifiedWildcardKind::ObjectName(ObjectName::from(vec![
                                called,
                            ]));
                        items.push(SelectItem::QualifiedWildcard(
                            kind,
                            exclude(options.clone(), columns),
                        ));
                    }
                }
                SelectItem::QualifiedWildcard(
                    SelectItemQualifiedWildcardKind::ObjectName(name),
                    options,
                ) => {
                    let called =
                        name.0.last().and_then(|part| part.as_ident()).map(|ident| &ident.value);
                    let table = found
                        .iter()
                        .find(|(other, _)| other.as_ref().map(|ident| &ident.value) == called);
                    let options = exclude(options, table.map_or(&[], |(_, columns)| columns));
                    items.push(SelectItem::QualifiedWildcard(
                        SelectItemQualifiedWildcardKind::ObjectName(name),
                        options,
                    ));
                }
                other => items.push(other),
            }
        }
        select.projection = items;
        Ok(())
    }
}

fn exclude(
    mut options: WildcardAdditionalOptions,
    columns: &[Virtual],
) -> WildcardAdditionalOptions {
    let mut names = match options.opt_exclude.take() {
        Some(ExcludeSelectItem::Single(name)) => vec![name],
        Some(ExcludeSelectItem::Multiple(names)) => names,
        None => Vec::new(),
    };
    names.extend(columns.iter().map(|column| ObjectName::from(vec![Ident::new(column.name())])));
    options.opt_exclude = (!names.is_empty()).then_some(ExcludeSelectItem::Multiple(names));
    options
}

impl VisitorMut for Exposer<'_> {
    type Break = Error;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Error> {
        self.ctes.enter(query);
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, query: &mut Query) -> ControlFlow<Error> {
        self.ctes.leave(query);
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Error> {
        self.select(select).err().map_or(ControlFlow::Continue(()), ControlFlow::Break)
    }
}
