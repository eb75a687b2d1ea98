//! The SQL of checks: the view that a rule becomes, and running such views.

use futures::TryStreamExt;
use lake_spec::{TableId, quote_name, same_name};

use super::planner::Planner;
use super::syntax::ast::{Query, Source};
use super::syntax::print::Printer;
use super::syntax::tokens::tokenize;
use super::syntax::{Parser, Span};
use crate::checks::{SAMPLE_ROWS, find, views_in};
use crate::names::{DEFAULT_SCHEMA, find_column};
use crate::scope::Scope;
use crate::{CheckResult, Error, Result, TableName};

/// Parses all of `sql` as one thing, so that no text can end it and go on as something else.
pub(super) fn parsed<T>(sql: &str, parse: impl FnOnce(&mut Parser) -> Result<T>) -> Result<T> {
    let all = |tokens: Vec<_>| {
        let end = tokens
            .iter()
            .rposition(|(token, _): &(super::syntax::tokens::Token, _)| !token.is(";"));
        Parser::run(sql, &tokens[..end.map_or(0, |end| end + 1)], None, parse)
    };
    tokenize(sql).and_then(all).map_err(|error| error.in_script(sql))
}

/// The tables and views of the main schema, which a check of the same name must not hide.
fn in_main(scope: &Scope) -> Vec<&str> {
    let objects = scope.objects();
    let tables = objects.tables.iter().map(|own| (own.schema_id, &*own.name));
    let all = tables.chain(objects.views.iter().map(|own| (own.schema_id, &*own.name)));
    let main = objects.schema(DEFAULT_SCHEMA).map(|schema| schema.id);
    all.filter(|own| Some(own.0) == main).map(|own| own.1).collect()
}

pub(crate) fn query_text(scope: &Scope, sql: &str) -> Result<String> {
    Ok(Printer::STORED.with(&in_main(scope)).query(&parsed(sql, |parser| parser.query())?))
}

/// The query for the rows of `table` for which `rule` is false.
pub(crate) fn rule_text(
    scope: &Scope,
    table: &TableName,
    rule: &str,
    columns: &[String],
) -> Result<String> {
    let rule = Printer::STORED.with(&in_main(scope)).expr(&parsed(rule, |parser| parser.expr())?);
    let (name, columns) = match scope.find_view(table) {
        Some(view) => (scope.name_in(view.schema_id, &view.name), columns.to_vec()),
        None => {
            let own = scope.table(table)?;
            let find =
                |name: &String| find_column(name, table, &own.columns).map(|own| own.name.clone());
            (scope.name_of(own), columns.iter().map(find).collect::<Result<_>>()?)
        }
    };
    let columns: Vec<_> = columns.iter().map(|name| quote_name(name)).collect();
    let columns = if columns.is_empty() { "*".into() } else { columns.join(", ") };
    let [schema, name] = [name.schema(), name.name()].map(quote_name);
    Ok(format!("SELECT {columns} FROM {schema}.{name} WHERE NOT ({rule})"))
}

impl Planner {
    /// Runs the checks in `schema` that are `named`, or all. Each comes with the tables that it read.
    pub(crate) async fn run_checks(
        &self,
        scope: &Scope,
        schema: &str,
        named: &[String],
    ) -> Result<Vec<(CheckResult, Vec<TableId>)>> {
        let mut views = views_in(scope, schema)?;
        named.iter().try_for_each(|name| find(&views, name).map(drop))?;
        views.retain(|view| {
            named.is_empty() || named.iter().any(|name| same_name(&view.name, name))
        });
        let (planner, mut results) =
            (Self { is_nested: true, ..self.clone() }.with_set(None), Vec::new());
        for view in views {
            let run = async {
                let name = vec![scope.name.clone(), schema.into(), view.name.clone()];
                let query = Query::all_of(Source::Table { name, at: None }, Span::default());
                let planned = planner.query(query).await?;
                let tables = planned.sources.iter().filter_map(|source| source.table.as_ref());
                let tables =
                    tables.filter(|(lake, _)| *lake == scope.name).map(|own| own.1).collect();
                let (mut rows, mut n_fail, mut sample) = (planned.run().await?, 0, Vec::new());
                while let Some(batch) = rows.try_next().await? {
                    let kept = batch.num_rows().min(SAMPLE_ROWS.saturating_sub(n_fail));
                    sample.extend((kept > 0).then(|| batch.slice(0, kept)));
                    n_fail += batch.num_rows();
                }
                let sample = datafusion::arrow::compute::concat_batches(&rows.schema(), &sample)?;
                let (name, label) = (view.name.clone(), view.comment.clone());
                Ok::<_, Error>((CheckResult { name, label, n_fail: n_fail as u64, sample }, tables))
            };
            let context = format!("cannot run check {}", view.name);
            results.push(run.await.map_err(|error| error.without_place().context(context))?);
        }
        Ok(results)
    }
}
