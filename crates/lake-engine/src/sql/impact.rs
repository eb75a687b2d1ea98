//! Warning of all that reads a column or a table which is about to go, or to get another name.

use lake_spec::{same_name, sql_name};

use super::planner::Planner;
use super::syntax::alter::{Alteration, ColumnAction};
use crate::lineage::{Edge, Subjects, graph_of};
use crate::runtime::blocking;
use crate::scope::Scope;
use crate::{Result, TableName};

pub(super) enum Loss {
    Table,
    Column(String),
    Name(String),
}

impl Loss {
    pub(super) fn by(alteration: &Alteration) -> Option<Self> {
        let Alteration::Column { path, action, .. } = alteration else { return None };
        // A field is a part of its column, and lineage knows no smaller one.
        let column = path.parts.first()?.clone();
        match action {
            ColumnAction::Drop => Some(Self::Column(column)),
            ColumnAction::Rename(_) => Some(Self::Name(column)),
            _ => None,
        }
    }
}

pub(super) async fn warnings(
    planner: &Planner,
    scope: &Scope,
    name: &TableName,
    loss: Loss,
) -> Vec<String> {
    // The statement itself does not depend on lineage, and so must not fail for it.
    let found = find(planner, scope, name, loss).await;
    found
        .unwrap_or_else(|error| vec![format!("cannot tell what reads {name}: {}", error.message())])
}

async fn find(
    planner: &Planner,
    scope: &Scope,
    name: &TableName,
    loss: Loss,
) -> Result<Vec<String>> {
    let Some(table) = scope.find_table(name).ok().flatten().filter(|_| !scope.is_temporary())
    else {
        return Ok(Vec::new());
    };
    let mut views = Vec::new();
    for view in &scope.objects().views {
        // One that does not bind now has nothing to lose.
        views.extend(planner.unstored_view(scope, view).await.ok());
    }
    let (own, id) = (scope.clone(), scope.name_of(table).to_string());
    let graph = blocking(move || graph_of(&own, &views, Subjects::All, true)).await?;
    let column = match &loss {
        Loss::Table => None,
        Loss::Column(name) | Loss::Name(name) => Some(name),
    };
    let is_fed = |edge: &&Edge| {
        edge.source == id
            && column.is_none_or(|name| same_name(&edge.source_column, name))
            && (edge.target != id
                || column.is_some_and(|name| !same_name(&edge.target_column, name)))
    };
    let fed: Vec<_> = graph.edges().iter().filter(is_fed).collect();
    let Some(first) = fed.first() else { return Ok(Vec::new()) };
    let listed = |mut names: Vec<String>| {
        names.sort();
        names.dedup();
        names.join(", ")
    };
    let tables =
        |edges: Vec<&&Edge>| listed(edges.into_iter().map(|edge| edge.target.clone()).collect());
    if column.is_none() {
        return Ok(vec![format!("the dropped table {id} feeds {}", tables(fed.iter().collect()))]);
    }
    let (direct, indirect): (Vec<_>, Vec<_>) = fed.iter().partition(|edge| edge.kind.is_direct());
    let mut parts = Vec::new();
    if !direct.is_empty() {
        let name = |edge: &&&Edge| format!("{}.{}", edge.target, sql_name(&edge.target_column));
        parts.push(format!("feeds {}", listed(direct.iter().map(name).collect())));
    }
    if !indirect.is_empty() {
        parts.push(format!("chooses, pairs or orders the rows of {}", tables(indirect)));
    }
    let verb = if matches!(loss, Loss::Name(_)) { "renamed" } else { "dropped" };
    Ok(vec![format!(
        "the {verb} column {id}.{} {}",
        sql_name(&first.source_column),
        parts.join(", and ")
    )])
}
