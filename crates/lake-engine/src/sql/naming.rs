//! The names and labels of a result's columns.

use std::collections::HashMap;
use std::ops::ControlFlow;

use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::sql::sqlparser::ast::{self, visit_expressions_mut};
use lake_spec::{Column, Comment, fold, same_name};

use super::relations::Source;
use super::tokens::Spelling;

/// Ends the alias that tells a repeated item of a select list from its first, as DataFusion needs.
pub(super) const REPEATED: char = '\'';

/// How each alias of a query is spelled. Of two that fold alike, the outer one counts.
#[derive(Debug, Default)]
pub(super) struct Aliases(HashMap<String, (usize, String)>);

impl Aliases {
    pub(super) fn add(&mut self, folded: &str, spelled: String, depth: usize) {
        if self.0.get(folded).is_none_or(|(known, _)| depth < *known) {
            self.0.insert(folded.to_owned(), (depth, spelled));
        }
    }
}

/// The name of an expression that has no alias, or `None` if it already has a column's.
pub(super) fn expression_name(expr: &ast::Expr, spelling: &Spelling) -> Option<String> {
    use ast::Expr as E;
    match expr {
        E::Identifier(_) | E::CompoundIdentifier(_) => return None,
        E::Nested(inner) => return expression_name(inner, spelling),
        // It may turn into several columns.
        E::Function(function) if function.name.to_string() == "unnest" => return None,
        _ => {}
    }
    let mut expr = expr.clone();
    let _ = visit_expressions_mut(&mut expr, |expr| {
        match expr {
            E::Identifier(name) => name.value = spelling.of(name),
            E::CompoundIdentifier(names) => {
                names.iter_mut().for_each(|name| name.value = spelling.of(name))
            }
            E::Nested(inner) => *expr = std::mem::replace(inner, E::value(ast::Value::Null)),
            E::BinaryOp { .. }
            | E::IsNull(_)
            | E::IsNotNull(_)
            | E::InList { .. }
            | E::Between { .. } => {
                *expr = E::Nested(Box::new(std::mem::replace(expr, E::value(ast::Value::Null))));
            }
            _ => {}
        }
        ControlFlow::<()>::Continue(())
    });
    Some(expr.to_string().replace("count(*)", "count_star()"))
}

/// Gives each column the spelling of the alias or the source column that it comes from.
pub(super) fn spell(
    columns: &mut [Column],
    plan: &LogicalPlan,
    sources: &[Source],
    aliases: &Aliases,
) {
    for (index, column) in columns.iter_mut().enumerate() {
        if let Some(name) = trace(plan, index, sources, aliases) {
            column.name = name;
        }
    }
}

fn trace(
    mut plan: &LogicalPlan,
    mut index: usize,
    sources: &[Source],
    aliases: &Aliases,
) -> Option<String> {
    loop {
        let wanted = match plan {
            LogicalPlan::TableScan(scan) => {
                let source = sources.iter().find(|source| source.handle.is(&scan.source))?;
                return source.columns.get(index).map(|column| column.name.clone());
            }
            LogicalPlan::SubqueryAlias(_)
            | LogicalPlan::Union(_)
            | LogicalPlan::RecursiveQuery(_) => {
                plan = plan.inputs().first()?;
                continue;
            }
            LogicalPlan::Projection(projection) => match projection.expr.get(index)? {
                Expr::Column(column) => column.clone(),
                Expr::Alias(alias) => match (aliases.0.get(&alias.name), alias.expr.as_ref()) {
                    (Some((_, spelled)), _) => return Some(spelled.clone()),
                    (None, Expr::Column(column)) if alias.name.ends_with(REPEATED) => {
                        column.clone()
                    }
                    // `* REPLACE (… AS x)` keeps the spelling of x.
                    _ => {
                        let mut columns = sources.iter().flat_map(|source| source.columns.iter());
                        return columns
                            .find(|c| same_name(&c.name, &alias.name))
                            .map(|c| c.name.clone());
                    }
                },
                Expr::ScalarFunction(call) if call.name() == "get_field" => {
                    return call.args.last()?.as_literal()?.try_as_str()?.map(str::to_owned);
                }
                _ => return None,
            },
            _ => plan.schema().columns().get(index)?.clone(),
        };
        (plan, index) = plan
            .inputs()
            .into_iter()
            .find_map(|input| Some((input, input.schema().maybe_index_of_column(&wanted)?)))?;
    }
}

/// Gives each column the label of its namesake in the first source that has one of that name.
pub(super) fn inherit_labels(columns: &mut [Column], sources: &[Source]) {
    for column in columns {
        let mut candidates = sources.iter().flat_map(|source| source.columns.iter());
        let label = candidates
            .find(|other| same_name(&other.name, &column.name))
            .and_then(|other| other.comment.text());
        column.comment = label.map_or(Comment::Unset, |label| Comment::Inherited(label.to_owned()));
    }
}

/// Renames the second `id` to `id_1`, and so on, as DuckDB does when it stores a result.
pub(crate) fn make_names_distinct(columns: &mut [Column]) {
    let mut taken: std::collections::HashSet<_> =
        columns.iter().map(|column| fold(&column.name)).collect();
    let mut seen = std::collections::HashSet::new();
    for column in columns.iter_mut().filter(|column| !seen.insert(fold(&column.name))) {
        let mut candidates = (1..).map(|suffix| format!("{}_{suffix}", column.name));
        column.name = candidates.find(|name| taken.insert(fold(name))).unwrap_or_default();
    }
}
