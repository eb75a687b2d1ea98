//! Running a stored statement again, under the names that it was written with.

use std::sync::Arc;

use datafusion::logical_expr::Expr;
use lake_spec::same_name;

use super::bind::Binder;
use super::functions::Typed;
use super::planner::Planner;
use super::record::{Recording, Renamed};
use super::syntax::ast::{Query, Source};
use super::syntax::command::{Command, Definition};
use super::syntax::{Parser, Span};
use super::{Statement, alter, create, edit, insert};
use crate::catalogs::{Catalogs, Place};
use crate::lineage::stored::Text;
use crate::scope::Scope;
use crate::write::Existing;
use crate::{Error, Params, Result, TableName, Transaction};

/// Runs the statement of `text` on the table that is now `name` in the lake `lake`.
///
/// Returns false, and does nothing, if its values would land in other columns than the first time.
pub(crate) async fn replay(
    transaction: &mut Transaction,
    (lake, name): (&str, &TableName),
    text: &Text,
    renamed: Vec<Renamed>,
) -> Result<bool> {
    let own = Scope { name: text.lake.clone(), ..transaction.writable(lake)?.scope.clone() };
    let others = transaction.lakes.iter().map(|other| other.scope.clone());
    let others =
        others.filter(|other| ![lake, &text.lake].contains(&&*other.name) && !other.is_temporary());
    let [catalog, schema] = text.current.clone();
    let catalogs =
        Catalogs::new([own].into_iter().chain(others).collect(), Place { catalog, schema });
    let (gate, now) = (transaction.settings.files.clone(), transaction.now());
    let mut planner = Planner::new(catalogs, gate, Params::new(), now);
    let literals = text.parameters.clone();
    planner.parameters = planner.bind(move |binder| parameters(binder, literals)).await?;

    let sql = text.sql.as_deref().unwrap_or_default();
    let statement = Statement::single(sql, planner.parameters.clone())?;
    planner.recording = Some(Arc::new(Recording {
        statement: Some(statement.clone()),
        is_rehearsal: false,
        known_as: Some((text.lake.clone(), text.table.clone())),
        renamed,
        columns: text.columns.clone(),
    }));
    let (pending, planner) = (transaction.writable(lake)?, &planner);
    let mut command = statement.parse()?;
    let columns = text.columns.iter().zip(&pending.scope.table(name)?.columns);
    let is_in_order = columns.into_iter().all(|(then, now)| same_name(then, &now.name));
    match &mut command {
        Command::Insert(insert)
            if !text.columns.is_empty()
                && matches!(
                    insert.rows.as_ref().and_then(Query::only_source),
                    Some(Source::Values(_))
                ) =>
        {
            insert.columns.clone_from(&text.columns);
        }
        _ if !is_in_order => return Ok(false),
        _ => {}
    }
    let done = match command {
        // The table has its layout from the one that it replaces.
        Command::Create { definition: Definition::TableAs { columns, query }, .. } => {
            let target = (name, Existing::Replace);
            create::create_table_as(pending, planner, target, columns, query, Vec::new())
                .await
                .map(drop)
        }
        Command::Insert(command) => insert::run(pending, planner, name, command).await.map(drop),
        Command::Edit(mut command) => {
            command.table.parts = vec![text.lake.clone(), name.schema().into(), name.name().into()];
            edit::run(pending, planner, name, *command).await.map(drop)
        }
        Command::Alter { alteration, .. } => {
            alter::run(pending, planner, name, alteration).await.map(drop)
        }
        _ => Err(Error::corrupt("the catalog is damaged: a stored step is no change to a table")),
    };
    done.map(|()| true).map_err(|error| statement.locate(error))
}

fn parameters(binder: &Binder, literals: Vec<(String, String)>) -> Result<Params> {
    literals.into_iter().try_fold(Params::new(), |params, (name, sql)| {
        let value = binder
            .expression(&Parser::stored(&sql, "", Span::default(), |parser| parser.expr())?)?;
        Ok(match Typed::value(&value.evaluate()?, &value.ty)?.expr {
            Expr::Literal(value, _) => params.named(name, value),
            _ => params,
        })
    })
}
