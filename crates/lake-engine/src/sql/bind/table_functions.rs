//! Table functions.

use datafusion::catalog::TableFunctionArgs;
use lake_spec::{ColumnType, fold, split_name};

use super::{Binder, Env, Field, Relation, lake_functions, lineage_functions};
use crate::names::unknown;
use crate::sql::file_options::{format_read_by, read_options};
use crate::sql::functions::{Typed, scalar};
use crate::sql::join_order::counted;
use crate::sql::syntax::Span;
use crate::sql::syntax::ast::{Expr, Item, Query, Source};
use crate::sql::syntax::command::{Procedure, Step};
use crate::{Error, Result, runtime};

const NAMES: &str = "range generate_series unnest query_table read_csv read_parquet read_xpt \
                     read_sas7bdat read_xlsx read_json read_ndjson read_arrow ducklake_snapshots \
                     ducklake_current_snapshot ducklake_last_committed_snapshot ducklake_table_changes \
                     ducklake_table_insertions ducklake_table_deletions ducklake_table_info \
                     ducklake_flush_inlined_data ducklake_merge_adjacent_files ducklake_rewrite_data_files \
                     ducklake_expire_snapshots ducklake_cleanup_old_files ducklake_delete_orphaned_files \
                     lineage_upstream lineage_downstream lineage_unused lineage_edges lineage_tables \
                     lineage_steps stale_tables run_checks \
                     ducklake_list_files ducklake_options ducklake_settings duckdb_tables duckdb_views duckdb_columns";

impl Binder<'_> {
    pub(super) fn table_function(
        &self,
        name: &[String],
        args: &[Expr],
        span: Span,
        env: Env,
    ) -> Result<Relation> {
        if let Some(rows) = self.table_macro(name, args, span, env)? {
            return Ok(rows);
        }
        let own = name.last().map(|name| fold(name)).unwrap_or_default();

        match own.strip_prefix("ducklake_").unwrap_or(&own) {
            "range" | "generate_series" => self.series(&own, args, span, env),
            "unnest" => self.elements(&own, Expr::call("unnest", args.into(), span), env),
            "query_table" if let [table] = args => {
                let text =
                    || self.detached(table, "an argument", env)?.constant_text("a table's name");
                let name = Self::bare_name(table, env).map_or_else(
                    || text().map(|text| split_name(&text.unwrap_or_default())),
                    |parts| Ok(parts.to_vec()),
                )?;
                self.query(&Query::all_of(Source::Table { name, at: None }, span), env)
            }
            _ if let Some(format) = format_read_by(&own) => {
                let mut args = self.constants(name, args, env)?;
                let (pattern, options) = read_options(format, &mut args)?;
                args.finish().and_then(|()| self.file(&pattern, &options, env))
            }
            "table_changes" | "table_insertions" | "table_deletions" => {
                self.feed_function(name, self.constants(name, args, env)?, env)
            }
            short if let Some(list) = lineage_functions::find(short) => {
                let mut args = self.constants(name, args, env)?;
                let scope = args.take_catalog(name, env.catalogs)?;
                self.is_changing.set(true);
                self.trace_listing();
                let (columns, rows) = list(&self.planner.nested(&own)?, scope, &mut args)?;
                args.finish().and_then(|()| self.scan_values(&columns, &rows))
            }
            short if let Some(list) = lake_functions::find(short) => {
                self.is_changing.set(true);
                self.trace_listing();
                let mut args = self.constants(name, args, env)?;
                let (columns, rows) =
                    list(args.take_catalog(name, env.catalogs)?, &mut args, env.catalogs)?;
                args.finish().and_then(|()| self.scan_values(&columns, &rows))
            }
            _ if let Some(step) = Step::named(name) => match self.planner.maintained.as_deref() {
                Some((done, (columns, rows))) if *done == step => self.scan_values(columns, rows),
                _ => Err(Error::invalid(format!(
                    "{own} changes the lake, and cannot be a part of this"
                ))
                .with_hint("run it with CALL, or as all that a SELECT reads from")),
            },
            _ if Procedure::named(name).is_some() => Err(Error::invalid(format!(
                "{own} changes the lake, and cannot be part of a query"
            ))
            .with_hint("run it with CALL")),
            "duckdb_tables" | "duckdb_views" | "duckdb_columns" if args.is_empty() => {
                self.listing(&own, env)
            }
            _ => {
                let macros = env.catalogs.scopes.iter().flat_map(|scope| &scope.objects().macros);
                let macros =
                    macros.filter(|found| found.returns_table).map(|found| found.name.as_str());
                let known =
                    NAMES.split(' ').chain(macros).map(|name| (name.into(), name.into())).collect();
                Err(unknown(format!("table function {}", name.join(".")), &own, known))
            }
        }
    }

    /// The rows of `SELECT call AS name`.
    fn elements(&self, name: &str, call: Expr, env: Env) -> Result<Relation> {
        let span = call.span;
        self.query(&Query::of(vec![Item { expr: call, alias: Some(name.into()) }], span), env)
    }

    /// Constant integers stream from DataFusion's own function; all else is a list, unnested.
    fn series(&self, name: &str, args: &[Expr], span: Span, env: Env) -> Result<Relation> {
        let integer = |arg| {
            let value = self
                .detached(arg, "an argument", env)
                .ok()
                .filter(|value| value.column_type().is_integer())?;
            value.constant_integer("").ok()?
        };
        let state = runtime::functions();
        let (Some(bounds), Some(function)) = (
            args.iter().map(integer).collect::<Option<Vec<_>>>(),
            state.table_functions().get(name),
        ) else {
            return self.elements(
                name,
                Expr::call("unnest", vec![Expr::call(name, args.into(), span)], span),
                env,
            );
        };
        let count = match bounds[..] {
            [start, end, step] => start.abs_diff(end) / step.unsigned_abs().max(1),
            [start, end] => start.abs_diff(end),
            _ => bounds.first().map_or(0, |end| end.unsigned_abs()),
        };
        let bounds: Vec<_> = bounds.into_iter().map(datafusion::logical_expr::lit).collect();
        let provider =
            function.create_table_provider_with_args(TableFunctionArgs::new(&bounds, state))?;
        self.scan(name, counted(provider, count), &[scalar(ColumnType::Int64).named(name)])
    }

    pub(super) fn with_ordinality(&self, mut rows: Relation) -> Result<Relation> {
        let (plan, number) = self.number_rows(rows.plan, Vec::new(), Vec::new())?;
        rows.fields.push(Field::new("ordinality", Typed::bigint(number)));
        self.project(plan, rows.fields)
    }
}
