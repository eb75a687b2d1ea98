//! Table functions.

use std::collections::VecDeque;

use datafusion::catalog::TableFunctionArgs;
use lake_catalog::SnapshotRecord;
use lake_spec::{Column, ColumnType, Subject, Value, fold, split_name, sql_name};

use super::{Binder, Env, Field, Relation};
use crate::catalogs::Catalogs;
use crate::names::unknown;
use crate::scope::Scope;
use crate::sql::files;
use crate::sql::functions::{Typed, scalar};
use crate::sql::syntax::Span;
use crate::sql::syntax::ast::{Expr, Item, Kind, Query, Source};
use crate::{Error, Format, Result, runtime};

const NAMES: &str = "range generate_series unnest query_table read_csv read_parquet read_xpt ducklake_snapshots \
                     ducklake_current_snapshot duckdb_tables duckdb_views duckdb_columns";

/// The constant arguments of a call. Each is taken once, and none may be left over.
pub(crate) struct Arguments {
    function: String,
    positional: VecDeque<(Value, Column)>,
    named: Vec<(String, Option<String>)>,
}

impl Arguments {
    pub(crate) fn next(&mut self, what: &str) -> Result<(Value, Column)> {
        self.positional
            .pop_front()
            .ok_or_else(|| Error::invalid(format!("{} lacks an argument: {what}", self.function)))
    }

    pub(crate) fn next_text(&mut self, what: &str) -> Result<Option<String>> {
        self.next(what).map(|(value, column)| value.to_text(&column))
    }

    /// The text of the argument with one of these names.
    pub(crate) fn named_text(&mut self, names: &[&str]) -> Option<String> {
        self.named.remove(self.named.iter().position(|(name, _)| names.contains(&name.as_str()))?).1
    }

    /// The lake that comes before a short name, or else as the first argument.
    pub(crate) fn take_catalog<'a>(
        &mut self,
        function: &[String],
        catalogs: &'a Catalogs,
    ) -> Result<&'a Scope> {
        match function {
            [catalog, _] => catalogs.scope(catalog),
            [name] if !fold(name).starts_with("ducklake_") => {
                catalogs.scope(&catalogs.current.catalog)
            }
            _ => catalogs.scope(&self.next_text("the catalog, as in 'lake'")?.unwrap_or_default()),
        }
    }

    pub(crate) fn finish(self) -> Result<()> {
        match (self.named.first(), self.positional.is_empty()) {
            (Some((name, _)), _) => {
                Err(Error::invalid(format!("{} has no argument named {name}", self.function)))
            }
            (None, false) => {
                Err(Error::invalid(format!("{} has too many arguments", self.function)))
            }
            (None, true) => Ok(()),
        }
    }
}

type Listing = (Vec<Column>, Vec<Vec<Value>>);

impl Binder<'_> {
    pub(crate) fn arguments(&self, function: &[String], args: &[Expr]) -> Result<Arguments> {
        self.constants(function, args, Env::new(&self.planner.catalogs))
    }

    fn constants(&self, function: &[String], args: &[Expr], env: Env) -> Result<Arguments> {
        let mut all = Arguments {
            function: function.join("."),
            positional: VecDeque::new(),
            named: Vec::new(),
        };
        for arg in args {
            let (name, expr) = match (&arg.kind, arg.args.as_slice()) {
                (Kind::Named(name), [value]) => (Some(name), value),
                (Kind::Operator("="), [Expr { kind: Kind::Name(name), .. }, value]) => {
                    (name.last(), value)
                }
                _ => (None, arg),
            };
            let typed = self.detached(expr, "an argument", env)?;
            let value = typed
                .constant(&format!("an argument of {}", all.function))
                .map_err(|error| error.at(expr.span))?;
            match name {
                Some(name) => all.named.push((fold(name), value.to_text(&typed.ty))),
                None => all.positional.push_back((value, typed.ty)),
            }
        }
        Ok(all)
    }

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
        let read = |format| {
            let mut args = self.constants(name, args, env)?;
            let (pattern, options) = files::read_options(format, &mut args)?;
            args.finish().and_then(|()| self.file(&pattern, &options, env))
        };
        let of_lake = |list: fn(&Scope) -> Result<Listing>| {
            let mut args = self.constants(name, args, env)?;
            let (columns, rows) = list(args.take_catalog(name, env.catalogs)?)?;
            args.finish().and_then(|()| self.scan_values(&columns, &rows))
        };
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
            "read_csv" | "read_csv_auto" => read(Format::Csv),
            "read_parquet" | "parquet_scan" => read(Format::Parquet),
            "read_xpt" => read(Format::Xpt),
            "snapshots" => of_lake(snapshots),
            "current_snapshot" => of_lake(|scope| {
                Ok((
                    vec![Column::new("id", ColumnType::UInt64)],
                    vec![vec![Value::Integer(scope.state.snapshot.id.0.into())]],
                ))
            }),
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
            value.constant_integer("").ok()?.map(datafusion::logical_expr::lit)
        };
        let state = runtime::shared_datafusion();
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
        let provider =
            function.create_table_provider_with_args(TableFunctionArgs::new(&bounds, state))?;
        self.scan(name, provider, &[scalar(ColumnType::Int64).named(name)])
    }

    pub(super) fn with_ordinality(&self, mut rows: Relation) -> Result<Relation> {
        let (plan, number) = self.number_rows(rows.plan, Vec::new(), Vec::new())?;
        rows.fields.push(Field::new("ordinality", Typed::bigint(number)));
        self.project(plan, rows.fields)
    }
}

fn snapshots(scope: &Scope) -> Result<(Vec<Column>, Vec<Vec<Value>>)> {
    let text = |name| Column::new(name, ColumnType::Varchar);
    let columns = vec![
        Column::new("snapshot_id", ColumnType::Int64),
        Column::new("snapshot_time", ColumnType::TimestampTz),
        Column::new("schema_version", ColumnType::Int64),
        Column::map("changes", text(""), Column::list("", text(""))),
        text("author"),
        text("commit_message"),
        text("commit_extra_info"),
    ];
    let row = |SnapshotRecord { snapshot, changes, info }| {
        let subject = |subject: &Subject| match subject {
            Subject::Id(id) => id.to_string(),
            Subject::Name(parts) if parts.len() == 1 => parts.concat(),
            Subject::Name(parts) => {
                parts.iter().map(|part| sql_name(part)).collect::<Vec<_>>().join(".")
            }
        };
        let kinds = changes.entries().chunk_by(|a, b| a.kind == b.kind).map(|same| {
            let subjects = same.iter().map(|change| Value::Text(subject(&change.subject)));
            (Value::Text(same[0].kind.key().into()), Value::List(subjects.collect()))
        });
        let mut row = vec![
            Value::Integer(snapshot.id.0.into()),
            Value::Timestamp(snapshot.time.0),
            Value::Integer(snapshot.schema_version.into()),
            Value::Map(kinds.collect()),
        ];
        row.extend(
            [info.author, info.message, info.extra_info]
                .map(|text| text.map_or(Value::Null, Value::Text)),
        );
        row
    };
    let records = scope.lake.0.catalog.snapshots(scope.state.snapshot.id)?;
    Ok((columns, records.into_iter().map(row).collect()))
}
