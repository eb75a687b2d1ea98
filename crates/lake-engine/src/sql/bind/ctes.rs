//! Common table expressions, each bound anew where it is named.

use std::cell::Cell;
use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::datasource::cte_worktable::CteWorkTable;
use datafusion::logical_expr::{LogicalPlanBuilder, ident};
use lake_spec::arrow::schema;
use lake_spec::{Column, same_name};

use super::correlation::references;
use super::{Binder, Env, Relation, plans};
use crate::sql::shared::{can_vary, share};
use crate::sql::syntax::ast::{Body, Cte, SetOperator};
use crate::{Error, Result};

pub(super) struct Ctes<'a> {
    definitions: &'a [Cte],
    /// Tells this `WITH` from all others in the statement, and is the same each time that is bound.
    number: usize,
    /// Where the `WITH` stands.
    outer: Env<'a>,
    working: Option<&'a Working<'a>>,
}

/// The rows that the last round of a recursive CTE made.
struct Working<'a> {
    cte: &'a Cte,
    name: String,
    columns: Vec<Column>,
    uses: Cell<usize>,
    /// Its number in the trace.
    round: Cell<usize>,
}

/// All mentions of a CTE must see the same rows, so one whose rows can vary runs only once.
pub(super) enum Sharing {
    MentionedOnce,
    /// Found out too late for the first mention: the statement must be bound again.
    MentionedAgain,
    Wanted,
    Shared(Arc<dyn TableProvider>),
}

impl Binder<'_> {
    pub(super) fn with<'a>(&self, definitions: &'a [Cte], outer: Env<'a>) -> Ctes<'a> {
        Ctes {
            definitions,
            number: self.last_with.replace(self.last_with.get() + 1),
            outer,
            working: None,
        }
    }

    pub(super) fn cte(&self, name: &str, env: Env) -> Result<Option<Relation>> {
        for ctes in std::iter::successors(env.ctes, |ctes| ctes.outer.ctes) {
            if let Some(working) = ctes.working.filter(|working| same_name(&working.cte.name, name))
            {
                working.uses.set(working.uses.get() + 1);
                let numbered = working.columns.iter().zip(0..).map(|(column, index)| {
                    column.clone().named(format!("{}.{index}", working.name))
                });
                let table = CteWorkTable::new(&working.name, schema(&numbered.collect::<Vec<_>>()));
                let rows = self.scan(name, Arc::new(table), &working.columns)?;
                working.round.set(self.trace_round(&rows.fields));
                return Ok(Some(rows));
            }
            if let Some(index) = ctes.definitions.iter().position(|cte| same_name(&cte.name, name))
            {
                let earlier = Ctes { definitions: &ctes.definitions[..index], ..*ctes };
                let env = Env {
                    ctes: Some(&earlier),
                    is_in_expression: env.is_in_expression,
                    ..ctes.outer
                };
                let cte = &ctes.definitions[index];
                return self.shared((ctes.number, index), self.definition(cte, env)?).map(Some);
            }
        }
        Ok(None)
    }

    fn definition(&self, cte: &Cte, env: Env) -> Result<Relation> {
        let renamed = |mut rows: Relation| {
            rows.fields
                .iter_mut()
                .zip(&cte.columns)
                .for_each(|(field, name)| field.name.clone_from(name));
            rows
        };
        let (operator, last, first) = match &cte.query.body {
            Body::Set(operator @ SetOperator { name: "UNION", by_name: false, .. }, inputs)
                if cte.is_recursive
                    && let Some((last, first)) = inputs.split_last() =>
            {
                (*operator, last, first)
            }
            _ => return self.query(&cte.query, env).map(renamed),
        };
        let own = self.with(&cte.query.ctes, env);
        let env = Env { ctes: Some(&own), ..env };
        let first = first.iter().map(|query| self.query(query, env)).collect::<Result<_>>()?;
        let first = renamed(self.set_operation(operator, first)?);
        let mut columns = first.columns(&[]);
        for column in
            columns.iter_mut().filter(|column| column.column_type == lake_spec::ColumnType::Null)
        {
            column.column_type = lake_spec::ColumnType::Int32;
        }
        let (name, uses, round) = (self.unique(&cte.name), Cell::new(0), Cell::new(0));
        let working = Working { cte, name, columns, uses, round };
        let with_itself = Ctes { working: Some(&working), ..self.with(&[], env) };
        let step = self.query(last, Env { ctes: Some(&with_itself), ..env })?;
        match working.uses.get() {
            0 => self.set_operation(operator, vec![first, step]),
            1 => self.recursion(&working, first, step, !operator.all),
            _ => Err(Error::unsupported(format!(
                "the recursive part of {} can name it only once",
                cte.name
            ))),
        }
    }

    fn recursion(
        &self,
        working: &Working,
        first: Relation,
        step: Relation,
        distinct: bool,
    ) -> Result<Relation> {
        super::set_operations::check_width(first.fields.len(), step.fields.len())?;
        let names: Vec<_> =
            (0..working.columns.len()).map(|index| format!("{}.{index}", working.name)).collect();
        let conform = |rows: &Relation| {
            let exprs = rows.fields.iter().zip(&working.columns).zip(&names);
            let exprs = exprs.map(|((field, column), name)| {
                Ok(field.value.clone().cast(column)?.expr.alias(name))
            });
            plans::without_keys(plans::project(rows.plan.clone(), exprs.collect::<Result<_>>()?)?)
        };
        let plan = LogicalPlanBuilder::from(conform(&first)?).to_recursive_query(
            working.name.clone(),
            conform(&step)?,
            distinct,
        )?;
        let field = |(column, name): (&Column, &String)| {
            super::Field::new(
                &column.name,
                crate::sql::functions::Typed::new(
                    ident(name),
                    crate::sql::functions::plain(column),
                ),
            )
        };
        let fields: Vec<_> = working.columns.iter().zip(&names).map(field).collect();
        for ((field, first), step) in fields.iter().zip(&first.fields).zip(&step.fields) {
            self.pass_trace(&field.value.expr, [&first.value.expr, &step.value.expr]);
        }
        self.close_round(working.round.get(), &fields);
        Ok(Relation { plan: plan.build()?, fields })
    }

    fn shared(&self, key: (usize, usize), mut rows: Relation) -> Result<Relation> {
        if !can_vary(&rows.plan)? || !references(&rows.plan, &|_| true).is_empty() {
            return Ok(rows);
        }

        let known = self.shared_ctes.borrow_mut().remove(&key);
        let sharing = match known {
            None => Sharing::MentionedOnce,
            Some(Sharing::MentionedOnce | Sharing::MentionedAgain) => Sharing::MentionedAgain,
            Some(Sharing::Wanted) => Sharing::Shared(share(rows.plan.clone())?),
            Some(shared) => shared,
        };
        if let Sharing::Shared(provider) = &sharing {
            rows.plan = self.scan_like(Arc::clone(provider), &rows.plan)?;
        }
        self.shared_ctes.borrow_mut().insert(key, sharing);
        Ok(rows)
    }

    /// Whether the statement must be bound again, for which this prepares.
    pub(super) fn has_found_shared_ctes(&self) -> bool {
        self.last_with.set(0);
        let mut all = self.shared_ctes.borrow_mut();
        let found = all.values().any(|sharing| matches!(sharing, Sharing::MentionedAgain));
        all.retain(|_, sharing| !matches!(sharing, Sharing::MentionedOnce));
        all.values_mut().for_each(|sharing| *sharing = Sharing::Wanted);
        found
    }
}
