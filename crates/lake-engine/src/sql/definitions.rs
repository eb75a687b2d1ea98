//! `CREATE VIEW` and `CREATE MACRO`: checking a definition, and its text for the catalog.

use lake_catalog::{MacroOverload, MacroParameter};
use lake_spec::{ColumnType, same_name};

use super::bind::Binder;
use super::planner::Planner;
use super::syntax::ast::{Query, Source};
use super::syntax::command::{MacroBody, Overload, Parameter};
use super::syntax::print::Printer;
use super::syntax::tokens::tokenize;
use crate::write::{Existing, Pending};
use crate::{Error, Result, TableName};

/// DuckDB cannot parse past 1000 levels, and counts some of ours twice.
const MAX_STORED_DEPTH: i64 = 400;

/// Refuses what DuckDB could not parse: one such macro or default makes the whole lake unusable there.
pub(super) fn stored_text(sql: String) -> Result<String> {
    let change = |(token, _): &(super::syntax::tokens::Token, _)| {
        i64::from(token.is("(")) - i64::from(token.is(")"))
    };
    let tokens = tokenize(&sql)?;
    let mut depths = tokens.iter().map(change).scan(0, |depth, change| {
        *depth += change;
        Some(*depth)
    });
    if depths.any(|depth| depth > MAX_STORED_DEPTH) {
        return Err(Error::invalid(format!(
            "SQL that is stored cannot be more than {MAX_STORED_DEPTH} operators deep"
        )));
    }
    if sql.contains('\0') {
        return Err(Error::unsupported("SQL that is stored cannot hold a NUL character")
            .with_hint("write chr(0)"));
    }
    Ok(sql)
}

pub(super) async fn create_view(
    pending: &mut Pending,
    planner: &Planner,
    (name, existing): (&TableName, Existing),
    aliases: Vec<String>,
    query: Query,
) -> Result<()> {
    if existing == Existing::Keep && pending.scope.has_relation(name) {
        return Ok(());
    }
    let (scope, span) = (&pending.scope, query.span);
    let schema = scope.schema(scope.schema_name_of(name)?)?.id;
    let checker =
        Planner { catalogs: planner.catalogs.for_new_view(scope, schema), ..planner.clone() };
    let (catalog, has_namesake) =
        (scope.name.clone(), scope.objects().schema(&scope.name).is_some());
    let check = move |binder: &Binder| {
        let width = binder.bind(&query)?.0.fields.len();
        Ok((width, stored_text(Printer::for_view(&catalog, has_namesake).query(&query))?))
    };
    let (width, sql) = checker.bind(check).await?;
    check_names(aliases.len(), width)?;
    pending.create_view(name, sql, aliases, existing)?;
    // Only now can it turn out to read itself.
    let reader = Planner { catalogs: planner.catalogs.within(&pending.scope, schema), ..checker };
    let name = vec![pending.scope.name.clone(), name.schema().into(), name.name().into()];
    reader.query(Query::all_of(Source::Table { name, at: None }, span)).await.map(drop)
}

pub(super) fn check_names(given: usize, found: usize) -> Result<()> {
    match given > found {
        true => Err(Error::invalid(format!(
            "{given} column names are given, but the query has {found}"
        ))),
        false => Ok(()),
    }
}

/// Whether they return tables, and the overloads as the catalog has them.
pub(super) fn macro_overloads(
    binder: &Binder,
    overloads: &[Overload],
) -> Result<(bool, Vec<MacroOverload>)> {
    let returns_table = |overload: &Overload| matches!(overload.body, MacroBody::Table(_));
    let (is_table, mut stored) = (overloads.iter().any(returns_table), Vec::<MacroOverload>::new());
    for overload in overloads {
        let mut parameters = Vec::<MacroParameter>::new();
        for parameter in &overload.parameters {
            let in_parameter =
                |error: Error| error.context(format!("parameter {}", parameter.name));
            let new = stored_parameter(binder, parameter).map_err(in_parameter)?;
            if parameters.iter().any(|other| same_name(&other.name, &new.name)) {
                return Err(in_parameter(Error::invalid("it is named twice")));
            }
            if new.default.is_none() && parameters.iter().any(|other| other.default.is_some()) {
                return Err(in_parameter(Error::invalid(
                    "it needs a default, since one before it has one",
                )));
            }
            parameters.push(new);
        }
        let types = |parameters: &[MacroParameter]| {
            parameters.iter().map(|p| p.column_type.clone()).collect::<Vec<_>>()
        };
        if returns_table(overload) != is_table
            || stored.iter().any(|other| types(&other.parameters) == types(&parameters))
        {
            return Err(Error::invalid(
                "a macro's overloads must differ in their parameters, and be all scalar or all tables",
            ));
        }
        let sql = match &overload.body {
            MacroBody::Table(query) => Printer::STORED.query(query),
            MacroBody::Scalar(body) => {
                binder.check_macro(
                    &parameters.iter().map(|p| p.name.clone()).collect::<Vec<_>>(),
                    body,
                )?;
                Printer::STORED.expr(body)
            }
        };
        stored.push(MacroOverload { sql: stored_text(sql)?, parameters });
    }
    Ok((is_table, stored))
}

fn stored_parameter(binder: &Binder, parameter: &Parameter) -> Result<MacroParameter> {
    let column_type = parameter.data_type.as_ref().map(|ty| ty.column_type.clone());
    if column_type.as_ref().is_some_and(ColumnType::is_nested) {
        return Err(Error::unsupported("DuckLake cannot store a nested type for it")
            .with_hint("leave the type out"));
    }
    let default = |expr| -> Result<_> {
        let mut value = binder.expression(expr)?;
        if let Some(ty) = &parameter.data_type {
            value = value.cast(ty)?;
        }
        let text = value.constant("its default")?.to_scalar_text(value.column_type());
        let text = text.filter(|text| !text.contains('\0') && !binder.is_changing.get());
        text.map(|text| (text, value.ty.column_type)).ok_or_else(|| {
            Error::unsupported("DuckLake can store only a constant for its default, and not NULL or a nested value").at(expr.span)
        })
    };
    Ok(MacroParameter {
        name: parameter.name.clone(),
        column_type,
        default: parameter.default.as_ref().map(default).transpose()?,
    })
}
