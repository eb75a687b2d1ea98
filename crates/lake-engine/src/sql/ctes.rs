//! Which common table expressions are in scope, for visitors of a query.

use datafusion::sql::sqlparser::ast::{Cte, Query, SetExpr};

/// For each enclosing query, its CTEs and how many of them have been visited.
#[derive(Default)]
pub(super) struct CteScopes(Vec<Scope>);

struct Scope {
    ctes: Vec<Cte>,
    visited: usize,
    is_recursive: bool,
}

impl CteScopes {
    pub(super) fn enter(&mut self, query: &Query) {
        let ctes = query.with.iter().flat_map(|with| with.cte_tables.clone()).collect();
        self.0.push(Scope {
            ctes,
            visited: 0,
            is_recursive: query.with.as_ref().is_some_and(|with| with.recursive),
        });
    }

    /// A query's CTEs are the first queries in it to be visited, so `query` may be one.
    pub(super) fn leave(&mut self, query: &Query) {
        self.0.pop();
        if let Some(scope) = self.0.last_mut()
            && let Some(cte) = scope.ctes.get_mut(scope.visited)
        {
            *cte.query = query.clone();
            scope.visited += 1;
        }
    }

    pub(super) fn is_recursive(&self) -> bool {
        self.0.iter().any(|scope| scope.is_recursive)
    }

    /// The CTEs that can be named here. Within a recursive one, its first branch stands for it.
    pub(super) fn visible(&self) -> Vec<Cte> {
        let mut all = Vec::new();
        for scope in &self.0 {
            all.extend(scope.ctes.iter().take(scope.visited).cloned());
            if let Some(mut cte) =
                scope.ctes.get(scope.visited).filter(|_| scope.is_recursive).cloned()
                && let SetExpr::SetOperation { left, .. } = *cte.query.body
            {
                cte.query.body = left;
                all.push(cte);
            }
        }
        all
    }
}
