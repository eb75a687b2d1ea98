//! What the attached lakes hold, as rows: `SHOW`, `information_schema` and `duckdb_tables()`.

use lake_catalog::View;
use lake_spec::{Column, ColumnType, Value, fold, same_name};

use super::describe::result_type;
use super::{Binder, Env, Relation};
use crate::Result;
use crate::inspect::default_sql;
use crate::names::unknown;
use crate::scope::Scope;
use crate::sql::syntax::ast::Show;
use crate::sql::syntax::{Span, print};

/// Columns from their names, with blanks between. One that is not text has its type after a colon.
pub(super) fn columns(names: &str) -> Vec<Column> {
    let column = |name: &str| match name.split_once(':') {
        Some((name, "list")) => Column::list(name, Column::new("", ColumnType::Varchar)),
        Some((name, type_name)) => Column::new(name, ColumnType::from_catalog_name(type_name)),
        None => Column::new(name, ColumnType::Varchar),
    };
    names.split_whitespace().map(column).collect()
}

pub(super) fn text(text: impl Into<String>) -> Value {
    Value::Text(text.into())
}

fn optional(text: Option<impl Into<String>>) -> Value {
    text.map_or(Value::Null, self::text)
}

fn yes_or_no(truth: bool) -> Value {
    text(if truth { "YES" } else { "NO" })
}

/// A table or a view.
struct Entry<'a> {
    scope: &'a Scope,
    schema: &'a str,
    name: &'a str,
    comment: Option<&'a str>,
    columns: Vec<Column>,
    view: Option<&'a View>,
}

impl Entry<'_> {
    /// Its catalog, schema and name, and then `more`.
    fn row(&self, more: impl IntoIterator<Item = Value>) -> Vec<Value> {
        [&self.scope.name, self.schema, self.name].map(text).into_iter().chain(more).collect()
    }

    fn is_temporary(&self) -> Value {
        Value::Boolean(self.scope.is_temporary())
    }

    fn definition(&self) -> Value {
        optional(self.view.map(|view| {
            let aliases: Vec<_> =
                view.column_aliases.iter().map(|alias| print::name(alias)).collect();
            let aliases = if aliases.is_empty() {
                String::new()
            } else {
                format!(" ({})", aliases.join(", "))
            };
            let sql = view.sql.replace("{DUCKLAKE_CATALOG}", &print::name(&self.scope.name));
            format!(
                "CREATE VIEW {}{aliases} AS {sql};",
                self.scope.name_in(view.schema_id, self.name)
            )
        }))
    }
}

/// The precision, its radix and the scale.
fn numeric_size(column: &Column) -> [Value; 3] {
    let bits = column
        .column_type
        .integer_range()
        .filter(|(least, _)| *least < 0)
        .map(|(_, most)| most.ilog2() + 2);
    let size = match (&column.column_type, bits) {
        (ColumnType::Decimal { precision, scale }, _) => [(*precision).into(), 10, (*scale).into()],
        (ColumnType::Float32, _) => [24, 2, 0],
        (ColumnType::Float64, _) => [53, 2, 0],
        (_, Some(bits)) => [bits.into(), 2, 0],
        (_, None) => return [Value::Null, Value::Null, Value::Null],
    };
    size.map(Value::Integer)
}

const COLUMNS: &str = "table_catalog table_schema table_name column_name ordinal_position:int32 \
    column_default is_nullable data_type character_maximum_length:int32 character_octet_length:int32 \
    numeric_precision:int32 numeric_precision_radix:int32 numeric_scale:int32 datetime_precision:int32 \
    interval_type interval_precision:int32 character_set_catalog character_set_schema \
    character_set_name collation_catalog collation_schema collation_name domain_catalog domain_schema \
    domain_name udt_catalog udt_schema udt_name scope_catalog scope_schema scope_name \
    maximum_cardinality:int64 dtd_identifier is_self_referencing:boolean is_identity:boolean \
    identity_generation identity_start identity_increment identity_maximum identity_minimum \
    identity_cycle:boolean is_generated generation_expression is_updatable:boolean COLUMN_COMMENT";
const TABLES: &str = "table_catalog table_schema table_name table_type self_referencing_column_name \
    reference_generation user_defined_type_catalog user_defined_type_schema user_defined_type_name \
    is_insertable_into is_typed commit_action TABLE_COMMENT";
const VIEWS: &str = "table_catalog table_schema table_name view_definition check_option is_updatable \
    is_insertable_into is_trigger_updatable is_trigger_deletable is_trigger_insertable_into";
const SCHEMATA: &str = "catalog_name schema_name schema_owner default_character_set_catalog \
    default_character_set_schema default_character_set_name sql_path";

impl Binder<'_> {
    /// By catalog, schema and name. A view that cannot be read has no columns.
    fn entries<'a>(&self, with_views_columns: bool, env: Env<'a>) -> Result<Vec<Entry<'a>>> {
        let (mut all, was_listing) = (Vec::new(), self.is_listing.replace(true));
        for scope in &env.catalogs.scopes {
            let schema =
                |id| scope.objects().schema_by_id(id).map_or("", |schema| schema.name.as_str());
            for table in &scope.objects().tables {
                let (comment, columns) = (table.comment.as_deref(), table.columns.clone());
                all.push(Entry {
                    scope,
                    schema: schema(table.schema_id),
                    name: &table.name,
                    comment,
                    columns,
                    view: None,
                });
            }
            for view in &scope.objects().views {
                let (sources, relations) = (self.sources.take(), self.relations.get());
                let bound = (with_views_columns && !was_listing)
                    .then(|| self.view(scope, view, Span::default(), env));
                self.sources.replace(sources);
                self.relations.set(relations);
                let (comment, columns) = (
                    view.comment.as_deref(),
                    bound.and_then(Result::ok).map(|found| found.1).unwrap_or_default(),
                );
                all.push(Entry {
                    scope,
                    schema: schema(view.schema_id),
                    name: &view.name,
                    comment,
                    columns,
                    view: Some(view),
                });
            }
        }
        self.is_listing.set(was_listing);
        all.sort_by_key(|entry| (&entry.scope.name, entry.schema, entry.name));
        Ok(all)
    }

    fn rows_of(&self, names: &str, rows: impl IntoIterator<Item = Vec<Value>>) -> Result<Relation> {
        self.trace_listing();
        self.scan_values(&columns(names), &rows.into_iter().collect::<Vec<_>>())
    }

    fn schemas<'a>(env: Env<'a>) -> Vec<(&'a str, &'a str)> {
        let of = |scope: &'a Scope| {
            scope.objects().schemas.iter().map(|schema| (scope.name.as_str(), schema.name.as_str()))
        };
        let mut all: Vec<_> =
            env.catalogs.scopes.iter().filter(|scope| !scope.is_temporary()).flat_map(of).collect();
        all.sort_unstable();
        all
    }

    pub(super) fn show(&self, show: &Show, env: Env) -> Result<Relation> {
        match show {
            Show::Databases => {
                let mut names: Vec<_> = Self::schemas(env)
                    .into_iter()
                    .map(|(catalog, _)| vec![text(catalog)])
                    .collect();
                names.dedup();
                self.rows_of("database_name", names)
            }
            Show::Schemas => {
                let current = &env.catalogs.current;
                let row = |(catalog, schema)| {
                    vec![
                        text(catalog),
                        text(schema),
                        Value::Boolean(
                            same_name(catalog, &current.catalog)
                                && same_name(schema, &current.schema),
                        ),
                    ]
                };
                self.rows_of(
                    "database_name schema_name current:boolean",
                    Self::schemas(env).into_iter().map(row),
                )
            }
            Show::AllTables => {
                let row = |entry: &Entry| {
                    let list = |show: fn(&Column) -> String| {
                        Value::List(entry.columns.iter().map(show).map(text).collect())
                    };
                    entry.row([
                        list(|column| column.name.clone()),
                        list(result_type),
                        entry.is_temporary(),
                    ])
                };
                let names =
                    "database schema name column_names:list column_types:list temporary:boolean";
                self.rows_of(names, self.entries(true, env)?.iter().map(row))
            }
            Show::Tables(of) => {
                let places = env.catalogs.places(of)?;
                if let [(scope, schema)] = places.as_slice() {
                    scope.schema(schema)?;
                }
                let is_all = matches!(of.as_slice(), [name] if places.iter().all(|(_, schema)| !same_name(schema, name)));
                let mut entries = self.entries(false, env)?;
                entries.retain(|entry| {
                    places.iter().any(|(scope, schema)| {
                        scope.name == entry.scope.name
                            && (is_all || same_name(schema, entry.schema))
                    })
                });
                entries.sort_by_key(|entry| entry.name);
                self.rows_of("name", entries.iter().map(|entry| vec![text(entry.name)]))
            }
        }
    }

    pub(super) fn information_schema(&self, table: &str, env: Env) -> Result<Relation> {
        let nulls = |count| std::iter::repeat_n(Value::Null, count);
        match fold(table).as_str() {
            "schemata" => self.rows_of(
                SCHEMATA,
                Self::schemas(env)
                    .into_iter()
                    .map(|(catalog, schema)| [catalog, schema, "duckdb"].map(text).into()),
            ),
            "tables" => {
                let row = |entry: &Entry| {
                    let (is_table, is_temporary) =
                        (entry.view.is_none(), entry.scope.is_temporary());
                    let kind = if !is_table {
                        "VIEW"
                    } else if is_temporary {
                        "LOCAL TEMPORARY"
                    } else {
                        "BASE TABLE"
                    };
                    let last = [
                        yes_or_no(is_table),
                        text("NO"),
                        optional((is_table && is_temporary).then_some("PRESERVE")),
                        optional(entry.comment),
                    ];
                    entry.row([text(kind)].into_iter().chain(nulls(5)).chain(last))
                };
                self.rows_of(TABLES, self.entries(false, env)?.iter().map(row))
            }
            "views" => {
                let row = |entry: &Entry| {
                    entry.row(
                        [entry.definition(), text("NONE")].into_iter().chain(["NO"; 5].map(text)),
                    )
                };
                self.rows_of(
                    VIEWS,
                    self.entries(false, env)?.iter().filter(|entry| entry.view.is_some()).map(row),
                )
            }
            "columns" => self.each_column(COLUMNS, env, |column| {
                let first = [
                    optional(default_sql(column)),
                    yes_or_no(column.nulls_allowed),
                    text(result_type(column)),
                ];
                let sizes = nulls(2).chain(numeric_size(column)).chain(nulls(31));
                first.into_iter().chain(sizes).chain([optional(column.comment.text())]).collect()
            }),
            _ => {
                let known = ["schemata", "tables", "views", "columns"]
                    .map(|name| (name.into(), name.into()));
                Err(unknown(format!("table information_schema.{table}"), table, known.into()))
            }
        }
    }

    /// A row for each column: its table, its name and position, and then `more`.
    fn each_column(
        &self,
        names: &str,
        env: Env,
        more: impl Fn(&Column) -> Vec<Value>,
    ) -> Result<Relation> {
        let mut rows = Vec::new();
        for entry in self.entries(true, env)? {
            for (column, position) in entry.columns.iter().zip(1..) {
                rows.push(entry.row(
                    [text(&column.name), Value::Integer(position)].into_iter().chain(more(column)),
                ));
            }
        }
        self.rows_of(names, rows)
    }

    /// `duckdb_tables()`, `duckdb_views()` and `duckdb_columns()`, without DuckDB's internals.
    pub(super) fn listing(&self, function: &str, env: Env) -> Result<Relation> {
        let no = || Value::Boolean(false);
        if function == "duckdb_columns" {
            let names = "database_name schema_name table_name column_name column_index:int32 comment \
                         internal:boolean column_default is_nullable:boolean data_type";
            return self.each_column(names, env, |column| {
                let (comment, default) =
                    (optional(column.comment.text()), optional(default_sql(column)));
                vec![
                    comment,
                    no(),
                    default,
                    Value::Boolean(column.nulls_allowed),
                    text(result_type(column)),
                ]
            });
        }
        let of_views = function == "duckdb_views";
        let (name, sql) = if of_views { ("view_name", "sql") } else { ("table_name", "") };
        let names = format!(
            "database_name schema_name {name} comment internal:boolean temporary:boolean column_count:int64 {sql}"
        );
        let row = |entry: &Entry| {
            entry.row([
                optional(entry.comment),
                no(),
                entry.is_temporary(),
                Value::Integer(entry.columns.len() as i128),
                entry.definition(),
            ])
        };
        self.rows_of(
            &names,
            self.entries(of_views, env)?
                .iter()
                .filter(|entry| entry.view.is_some() == of_views)
                .map(row),
        )
    }
}
