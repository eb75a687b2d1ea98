//! `CREATE`.

use std::sync::Arc;

use lake_catalog::{Requirement, Step};

use super::execute::{names_temporary_catalog, schema_target};
use super::planner::Planner;
use super::record::{Write, record};
use super::syntax::alter::Alteration;
use super::syntax::ast::{Query, Source};
use super::syntax::command::{Definition, Name};
use super::{alter, defaults, definitions, make_names_distinct};
use crate::lineage::stored::{Input, Read, full_name};
use crate::names::TEMPORARY_CATALOG;
use crate::write::{Casts, Existing, Pending, Shape};
use crate::{Error, Result, TableName, Transaction};

/// Returns the number of rows of a table that is made from a query.
pub(super) async fn run(
    transaction: &mut Transaction,
    planner: &Planner,
    (name, existing, is_temporary): (&Name, Existing, bool),
    definition: Definition,
    layout: Vec<Alteration>,
) -> Result<Option<u64>> {
    let (catalogs, at_name) = (&planner.catalogs, |error: Error| error.at(name.span));
    let is_in_temporary = names_temporary_catalog(name);
    let mut parts = name.parts.clone();
    if matches!(definition, Definition::Schema) && (is_temporary || is_in_temporary) {
        return Err(at_name(Error::invalid("a schema cannot be temporary")));
    } else if matches!(definition, Definition::Schema) {
        let created = schema_target(transaction, catalogs, name)
            .and_then(|(pending, name)| pending.create_schema(name, existing));
        return created.map(|()| None).map_err(at_name);
    } else if is_temporary && !is_in_temporary {
        parts.insert(0, TEMPORARY_CATALOG.into());
    }
    if is_temporary && parts.len() == 2 {
        parts.insert(1, crate::names::DEFAULT_SCHEMA.into());
    }
    let (scope, local) = catalogs.locate(&parts, |_, _, _| false).map_err(at_name)?;
    let pending = transaction.writable(&scope.name)?;
    match definition {
        Definition::Schema => {}
        Definition::Table(columns) => {
            let columns =
                planner.bind(|_| columns.into_iter().map(defaults::with_default).collect()).await?;
            if pending.create_table(&local, columns, None, existing).map_err(at_name)?.is_some() {
                lay_out(pending, planner, &local, layout).await.map_err(at_name)?;
                let (table, kind) = (Arc::clone(pending.scope.table(&local)?), "create");
                record(pending, planner, &table, Write { kind, ..Write::default() }).await?;
            }
        }
        Definition::TableAs { columns, query } => {
            let created =
                create_table_as(pending, planner, (&local, existing), columns, query, layout).await;
            return created.map_err(|error| {
                if error.kind() == crate::ErrorKind::AlreadyExists { at_name(error) } else { error }
            });
        }
        Definition::View { columns, query } => {
            definitions::create_view(pending, planner, (&local, existing), columns, query)
                .await
                .map_err(at_name)?
        }
        Definition::Macro(overloads) => {
            let (returns_table, overloads) = planner
                .bind(move |binder| definitions::macro_overloads(binder, &overloads))
                .await
                .map_err(at_name)?;
            pending.create_macro(&local, returns_table, overloads, existing).map_err(at_name)?;
        }
    }
    Ok(None)
}

pub(super) async fn create_table_as(
    pending: &mut Pending,
    planner: &Planner,
    (name, existing): (&TableName, Existing),
    names: Vec<String>,
    query: Query,
    layout: Vec<Alteration>,
) -> Result<Option<u64>> {
    if existing == Existing::Keep && pending.scope.has_relation(name) {
        return Ok(None);
    }
    let old = pending.scope.find_table(name)?.map(|table| table.id);
    let is_copy =
        names.is_empty() && matches!(query.only_source(), Some(Source::Table { at: Some(_), .. }));
    let mut planned = planner.query(query).await?;
    definitions::check_names(names.len(), planned.columns.len())?;
    planned.rename(names);
    make_names_distinct(&mut planned.columns);
    for column in &mut planned.columns {
        column.attributes = column.attributes.as_ref().and_then(|own| own.inherited());
    }
    // The format lets a drop pass an insert, whose rows the replacement would then lack.
    let is_read = |old: &_| {
        planned
            .sources
            .iter()
            .any(|source| source.table == Some((pending.scope.name.clone(), *old)))
    };
    if let Some(old) = old.filter(is_read) {
        pending.scope.changes_mut().require(Requirement::Unchanged(old));
    }
    pending.create_table(name, planned.columns.clone(), None, existing)?;
    lay_out(pending, planner, name, layout).await?;
    let (table, traced) =
        (Arc::clone(pending.scope.table(name)?), std::mem::take(&mut planned.traced));
    let shape = Shape::new(Arc::clone(&table), name.clone(), &planned.columns, Casts::Sql)?;
    let rows = match planner.is_rehearsal() {
        true => 0,
        false => pending.insert(shape, planned.run().await?).await?,
    };
    let columns = table.columns.iter().map(|column| column.id).collect();
    // That is how DuckLake's users restore a table.
    let own = (Some(pending.scope.name.clone()), full_name(&pending.scope.name_of(&table)));
    let is_own = |read: &Read| matches!(&read.input, Input::Table(read) if (&read.lake, &read.name) == (&own.0, &own.1));
    let is_restore = is_copy && matches!(&traced.reads[..], [only] if is_own(only));
    let kind = if is_restore { Step::RESTORE } else { "create" };
    let write = Write { kind, rows: Some(rows), traced, columns, ..Write::default() };
    record(pending, planner, &table, write).await.map(|()| Some(rows))
}

async fn lay_out(
    pending: &mut Pending,
    planner: &Planner,
    name: &TableName,
    layout: Vec<Alteration>,
) -> Result<()> {
    for alteration in layout {
        alter::run(pending, planner, name, alteration).await?;
    }
    Ok(())
}
