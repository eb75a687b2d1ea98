//! Spells out `USING` and `NATURAL` joins.
//!
//! DataFusion's `*` keeps the key of whichever table's name sorts first, and its bare key is always
//! the left one. After an outer join either can be NULL where the other is not.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    BinaryOperator, ExcludeSelectItem, Expr, Ident, JoinConstraint, JoinOperator, Query, Select,
    SelectItem, SetExpr, TableAlias, TableFactor, TableWithJoins, VisitMut, VisitorMut,
    WildcardAdditionalOptions,
};

use super::ctes::CteScopes;
use super::parser::parse_text;
use super::planner::Planner;
use super::rewrite::call;
use crate::names::unknown;
use crate::scan::Virtual;
use crate::{Error, Result};

pub(super) fn spell_out(query: &mut Query, planner: &Planner) -> Result<()> {
    let mut joins = Joins { planner, ctes: CteScopes::default(), unnamed: 0 };
    query.visit(&mut joins).break_value().map_or(Ok(()), Err)
}

/// A column of a `FROM` clause.
#[derive(Clone)]
struct Output {
    name: String,
    expr: Expr,
    is_key: bool,
    /// A virtual column, which `*` leaves out.
    is_hidden: bool,
}

struct Joins<'a> {
    planner: &'a Planner,
    ctes: CteScopes,
    unnamed: usize,
}

fn constraint(operator: &mut JoinOperator) -> Option<&mut JoinConstraint> {
    use JoinOperator as J;
    match operator {
        J::Join(on)
        | J::Inner(on)
        | J::Left(on)
        | J::LeftOuter(on)
        | J::Right(on)
        | J::RightOuter(on)
        | J::FullOuter(on)
        | J::LeftSemi(on)
        | J::RightSemi(on)
        | J::LeftAnti(on)
        | J::RightAnti(on) => Some(on),
        _ => None,
    }
}

/// Whether any of these joins is by name.
fn merges_keys(from: &mut TableWithJoins) -> Result<bool> {
    let nested = |factor: &mut TableFactor| match factor {
        TableFactor::NestedJoin { table_with_joins, .. } => merges_keys(table_with_joins),
        _ => Ok(false),
    };
    let mut found = nested(&mut from.relation)?;
    for join in &mut from.joins {
        found |= nested(&mut join.relation)?;
        // DataFusion knows these two only with LEFT before them.
        match &join.join_operator {
            JoinOperator::Semi(on) => join.join_operator = JoinOperator::LeftSemi(on.clone()),
            JoinOperator::Anti(on) => join.join_operator = JoinOperator::LeftAnti(on.clone()),
            _ => {}
        }
        match constraint(&mut join.join_operator) {
            // DataFusion would pair all rows, also for DuckDB's POSITIONAL JOIN.
            Some(JoinConstraint::None) => {
                return Err(Error::invalid("a JOIN needs ON or USING")
                    .with_hint("to pair all rows, write CROSS JOIN"));
            }
            Some(JoinConstraint::Using(_) | JoinConstraint::Natural) => found = true,
            _ => {}
        }
    }
    Ok(found)
}

impl Joins<'_> {
    /// Plans one relation alone, for its columns.
    fn outputs_of(&mut self, factor: &mut TableFactor) -> Result<Vec<Output>> {
        match factor {
            TableFactor::NestedJoin { table_with_joins, alias: None } => {
                return self.join(table_with_joins);
            }
            TableFactor::NestedJoin { table_with_joins, .. }
                if merges_keys(&mut table_with_joins.clone())? =>
            {
                return Err(Error::unsupported(
                    "a join with USING in parentheses cannot take an alias",
                )
                .with_hint("make it a subquery"));
            }
            TableFactor::Derived { alias: alias @ None, .. } => {
                self.unnamed += 1;
                let name = Ident::new(format!("unnamed_subquery{}", self.unnamed));
                *alias = Some(TableAlias { explicit: true, name, columns: Vec::new(), at: None });
            }
            _ => {}
        }
        let mut probe =
            parse_text("WITH RECURSIVE c AS (SELECT 1) SELECT * FROM c", |parser, _| {
                parser.parse_query()
            })?;
        if let (Some(with), SetExpr::Select(select)) = (&mut probe.with, probe.body.as_mut()) {
            (with.cte_tables, with.recursive) = (self.ctes.visible(), self.ctes.is_recursive());
            select.from = vec![TableWithJoins { relation: factor.clone(), joins: Vec::new() }];
        }
        let columns = self.planner.plan_with_virtual_columns(&probe)?.schema().columns();
        let output = |column: datafusion::common::Column| {
            let parts = column
                .relation
                .iter()
                .flat_map(|relation| relation.to_vec())
                .chain([column.name.clone()]);
            let expr = match parts.map(|part| Ident::with_quote('"', part)).collect::<Vec<_>>() {
                parts if parts.len() > 1 => Expr::CompoundIdentifier(parts),
                _ => Expr::Identifier(Ident::with_quote('"', &column.name)),
            };
            Output { name: column.name, expr, is_key: false, is_hidden: false }
        };
        Ok(columns.into_iter().map(output).collect())
    }

    /// Turns the joins into ones with `ON`, and returns their columns, each key once.
    fn join(&mut self, from: &mut TableWithJoins) -> Result<Vec<Output>> {
        use JoinOperator as J;
        let mut left = self.outputs_of(&mut from.relation)?;
        for join in &mut from.joins {
            let mut right = self.outputs_of(&mut join.relation)?;
            let operator = join.join_operator.clone();
            let keys: Vec<String> = match constraint(&mut join.join_operator) {
                Some(JoinConstraint::Using(names)) => names
                    .iter()
                    .filter_map(|name| Some(name.0.last()?.as_ident()?.value.clone()))
                    .collect(),
                Some(JoinConstraint::Natural) => {
                    let shared = left
                        .iter()
                        .filter(|l| !l.is_hidden && right.iter().any(|r| r.name == l.name));
                    let shared: Vec<_> = shared.map(|output| output.name.clone()).collect();
                    if shared.is_empty() {
                        return Err(Error::invalid(
                            "the two sides of a NATURAL JOIN have no column in common",
                        ));
                    }
                    shared
                }
                _ => Vec::new(),
            };
            let mut conditions = Vec::new();
            for key in &keys {
                let (ours, theirs) =
                    (self.find_key(&mut left, key)?, self.find_key(&mut right, key)?);
                let (ours, theirs) = (&mut left[ours], right[theirs].expr.clone());
                conditions.push(binary(ours.expr.clone(), BinaryOperator::Eq, theirs.clone()));
                ours.is_key = true;
                match operator {
                    J::Right(_) | J::RightOuter(_) => ours.expr = theirs,
                    J::FullOuter(_) => {
                        ours.expr = call("coalesce", vec![ours.expr.clone(), theirs])
                    }
                    _ => {}
                }
            }
            let condition = conditions.into_iter().reduce(|a, b| binary(a, BinaryOperator::And, b));
            if let (Some(condition), Some(constraint)) =
                (condition, constraint(&mut join.join_operator))
            {
                *constraint = JoinConstraint::On(condition);
            }
            match operator {
                J::LeftSemi(_) | J::LeftAnti(_) => {}
                J::RightSemi(_) | J::RightAnti(_) => left = right,
                _ => left.extend(right.into_iter().filter(|output| !keys.contains(&output.name))),
            }
        }
        Ok(left)
    }

    fn find_key(&self, side: &mut Vec<Output>, key: &str) -> Result<usize> {
        let typed = || self.planner.0.spelling.any(key);
        let found: Vec<_> = (0..side.len()).filter(|index| side[*index].name == key).collect();
        match (found.as_slice(), side.first().map(|first| first.expr.clone())) {
            ([index], _) => Ok(*index),
            ([], Some(Expr::CompoundIdentifier(mut parts)))
                if Virtual::from_name(key).is_some() =>
            {
                parts.pop();
                parts.push(Ident::new(key));
                side.push(Output {
                    name: key.into(),
                    expr: Expr::CompoundIdentifier(parts),
                    is_key: false,
                    is_hidden: true,
                });
                Ok(side.len() - 1)
            }
            ([], _) => Err(unknown(
                format!("column {} on one side of the join", typed()),
                key,
                self.known(side),
            )),
            _ => Err(Error::invalid(format!("column {} is ambiguous in this join", typed()))
                .with_hint("join with ON")),
        }
    }

    fn known(&self, outputs: &[Output]) -> Vec<(String, String)> {
        outputs
            .iter()
            .map(|output| (output.name.clone(), self.planner.0.spell_column(&output.name)))
            .collect()
    }

    /// Returns the keys that can be named without a table.
    fn select(&mut self, select: &mut Select) -> Result<Vec<Output>> {
        if !select.from.iter_mut().map(merges_keys).collect::<Result<Vec<_>>>()?.contains(&true) {
            return Ok(Vec::new());
        }
        let outputs = select
            .from
            .iter_mut()
            .map(|from| self.join(from))
            .collect::<Result<Vec<_>>>()?
            .concat();
        let is_unique =
            |key: &&Output| outputs.iter().filter(|other| other.name == key.name).count() == 1;
        let keys: Vec<_> =
            outputs.iter().filter(|output| output.is_key).filter(is_unique).cloned().collect();
        let mut items = Vec::new();
        for item in std::mem::take(&mut select.projection) {
            match item {
                SelectItem::Wildcard(options) => items.extend(self.expand(&outputs, &options)?),
                SelectItem::UnnamedExpr(Expr::Identifier(name))
                    if let Some(key) = keys.iter().find(|key| key.name == name.value) =>
                {
                    items.push(key.item());
                }
                other => items.push(other),
            }
        }
        select.projection = items;
        let _ = select.visit(&mut BareKeys { keys: &keys, depth: 0 });
        Ok(keys)
    }

    fn expand(
        &self,
        outputs: &[Output],
        options: &WildcardAdditionalOptions,
    ) -> Result<Vec<SelectItem>> {
        let excluded = match &options.opt_exclude {
            Some(ExcludeSelectItem::Single(name)) => std::slice::from_ref(name),
            Some(ExcludeSelectItem::Multiple(names)) => names,
            None => &[],
        };
        let excluded: Vec<_> =
            excluded.iter().map(|name| name.to_string().replace('"', "")).collect();
        let replaced: Vec<_> =
            options.opt_replace.iter().flat_map(|replace| &replace.items).collect();
        let mut named = excluded.iter().chain(replaced.iter().map(|item| &item.column_name.value));
        if let Some(name) = named.find(|name| !outputs.iter().any(|output| output.name == **name)) {
            return Err(unknown(
                format!("column {}", self.planner.0.spelling.any(name)),
                name,
                self.known(outputs),
            ));
        }
        let kept =
            outputs.iter().filter(|output| !output.is_hidden && !excluded.contains(&output.name));
        let item = |output: &Output| match replaced
            .iter()
            .find(|item| item.column_name.value == output.name)
        {
            Some(item) => SelectItem::ExprWithAlias {
                expr: item.expr.clone(),
                alias: item.column_name.clone(),
            },
            None => output.item(),
        };
        Ok(kept.map(item).collect())
    }

    fn body(&mut self, body: &mut SetExpr) -> Result<Vec<Output>> {
        match body {
            SetExpr::Select(select) => self.select(select),
            SetExpr::SetOperation { left, right, .. } => {
                self.body(left).and_then(|_| self.body(right)).map(|_| Vec::new())
            }
            _ => Ok(Vec::new()),
        }
    }
}

impl Output {
    fn item(&self) -> SelectItem {
        match &self.expr {
            Expr::Function(_) => SelectItem::ExprWithAlias {
                expr: self.expr.clone(),
                alias: Ident::with_quote('"', &self.name),
            },
            column => SelectItem::UnnamedExpr(column.clone()),
        }
    }
}

fn binary(left: Expr, op: BinaryOperator, right: Expr) -> Expr {
    Expr::BinaryOp { left: Box::new(left), op, right: Box::new(right) }
}

impl VisitorMut for Joins<'_> {
    type Break = Error;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Error> {
        self.ctes.enter(query);
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, query: &mut Query) -> ControlFlow<Error> {
        let mut keys = match self.body(&mut query.body) {
            Ok(keys) => keys,
            Err(error) => return ControlFlow::Break(error),
        };
        // In ORDER BY, an alias comes before a column of its name.
        if let SetExpr::Select(select) = query.body.as_ref() {
            let is_alias = |item: &SelectItem, name: &str| matches!(item, SelectItem::ExprWithAlias { alias, .. } if alias.value == name);
            keys.retain(|key| !select.projection.iter().any(|item| is_alias(item, &key.name)));
        }
        let _ = query.order_by.visit(&mut BareKeys { keys: &keys, depth: 0 });
        self.ctes.leave(query);
        ControlFlow::Continue(())
    }
}

/// Replaces keys that are named without a table. One in a subquery stays, and is then ambiguous.
struct BareKeys<'a> {
    keys: &'a [Output],
    depth: usize,
}

impl VisitorMut for BareKeys<'_> {
    type Break = ();

    fn pre_visit_query(&mut self, _: &mut Query) -> ControlFlow<()> {
        self.depth += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<()> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        if let (0, Expr::Identifier(name)) = (self.depth, &*expr)
            && let Some(key) = self.keys.iter().find(|key| key.name == name.value)
        {
            *expr = key.expr.clone();
        }
        ControlFlow::Continue(())
    }
}
