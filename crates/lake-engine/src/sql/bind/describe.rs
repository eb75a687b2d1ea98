//! `DESCRIBE` and `SUMMARIZE`.

use lake_spec::{Column, ColumnType, Value, quote_text};

use super::information_schema::{columns, text};
use super::{Binder, Env, Field, Relation};
use crate::Result;
use crate::sql::syntax::Parser;
use crate::sql::syntax::ast::{Body, Query};
use crate::sql::syntax::print::type_name;

/// A type as a result has it, where a column of bare NULLs is one of integers.
pub(super) fn result_type(column: &Column) -> String {
    let mut column = column.clone();
    crate::sql::planner::settle_type(&mut column);
    type_name(&column)
}

impl Binder<'_> {
    pub(super) fn describe(&self, query: &Query, env: Env) -> Result<Relation> {
        let row = |field: &Field| {
            let origin = field.origin.as_deref();
            let is_nullable = origin.is_none_or(|column| column.nulls_allowed);
            let default =
                origin.and_then(crate::inspect::default_sql).map_or(Value::Null, Value::Text);
            vec![
                text(&field.name),
                text(result_type(&field.value.ty)),
                text(if is_nullable { "YES" } else { "NO" }),
                Value::Null,
                default,
            ]
        };
        let rows: Vec<_> = self.query(query, env)?.fields.iter().map(row).collect();
        self.scan_values(&columns("column_name column_type null key default extra"), &rows)
    }

    /// One pass over the rows makes a list for each statistic, with an element for each column.
    pub(super) fn summarize(&self, query: &Query, env: Env) -> Result<Relation> {
        let input = self.query(query, env)?;
        let statistics = |(field, position): (&Field, usize)| {
            let ty = field.value.column_type();
            let is_time = matches!(
                ty,
                ColumnType::Date
                    | ColumnType::Time
                    | ColumnType::Timestamp(_)
                    | ColumnType::TimestampTz
            );
            let text = |applies: bool, sql: String| {
                format!("({})::VARCHAR", if applies { &sql } else { "NULL" })
            };
            let quartile = |index| {
                let quantiles = format!("quantile_cont(#{position}, [0.25, 0.5, 0.75])[{index}]");
                text(
                    ty.is_numeric() || is_time,
                    format!("{quantiles}::{}", type_name(&field.value.ty)),
                )
            };
            [
                quote_text(&field.name),
                quote_text(&result_type(&field.value.ty)),
                text(true, format!("min(#{position})")),
                text(true, format!("max(#{position})")),
                format!("count(DISTINCT #{position})"),
                text(ty.is_numeric() || is_time, format!("avg(#{position})")),
                text(
                    ty.is_numeric(),
                    format!("stddev(CASE WHEN isfinite(#{position}::DOUBLE) THEN #{position} END)"),
                ),
                quartile(1),
                quartile(2),
                quartile(3),
                "count(*)".into(),
                format!("((1 - count(#{position}) / nullif(count(*), 0)) * 100)::DECIMAL(9, 2)"),
            ]
        };
        let all: Vec<_> = input.fields.iter().zip(1..).map(statistics).collect();
        let names = "column_name column_type min max approx_unique avg std q25 q50 q75 count null_percentage";
        let item = |(index, name): (usize, &str)| {
            let elements: Vec<_> =
                all.iter().map(|statistics| statistics[index].as_str()).collect();
            format!("unnest([{}]) AS {name}", elements.join(", "))
        };
        let sql = format!(
            "SELECT {}",
            names.split(' ').enumerate().map(item).collect::<Vec<_>>().join(", ")
        );
        let summary = Parser::stored(&sql, "", query.span, |parser| parser.query())?;
        // The lake's own macros must not stand in for these functions.
        let catalogs = env.catalogs.without_lakes();
        match &summary.body {
            Body::Select(select) => self.select(select, &summary, &input, Env::new(&catalogs)),
            Body::Set(..) => Ok(input),
        }
    }
}
