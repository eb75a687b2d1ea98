//! Table functions.

use std::collections::VecDeque;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::catalog::{MemTable, TableFunctionArgs, TableProvider};
use datafusion::common::ScalarValue;
use datafusion::datasource::{ViewTable, provider_as_source};
use datafusion::logical_expr::{LogicalPlanBuilder, col, lit};
use datafusion::sql::sqlparser::ast::{self, BinaryOperator, FunctionArg, FunctionArgExpr};
use lake_catalog::SnapshotRecord;
use lake_spec::arrow::{columns_of, schema, to_array};
use lake_spec::{Column, ColumnType, Subject, Value, sql_name};

use super::files;
use super::planner::Planner;
use crate::names::unknown;
use crate::scope::{Scope, check_catalog};
use crate::{Error, Format, Result};

/// A function's rows under folded names, and its columns as it spells them.
pub(super) type Relation = (Arc<dyn TableProvider>, Vec<Column>);

const NAMES: [&str; 7] = [
    "range",
    "generate_series",
    "read_csv",
    "read_parquet",
    "read_xpt",
    "ducklake_snapshots",
    "ducklake_current_snapshot",
];

pub(super) fn call(planner: &Planner, name: &[String], mut args: Arguments) -> Result<Relation> {
    let scope = &planner.0.scope;
    let full_name = match name {
        [only] => only.clone(),
        [_, short] => format!("ducklake_{short}"),
        _ => name.join("."),
    };
    let relation = match full_name.as_str() {
        "range" | "generate_series" => series(planner, &full_name, &mut args),
        "read_csv" | "read_csv_auto" => files::read(planner, Format::Csv, &mut args),
        "read_parquet" | "parquet_scan" => files::read(planner, Format::Parquet, &mut args),
        "read_xpt" => files::read(planner, Format::Xpt, &mut args),
        "ducklake_snapshots" => args.take_catalog(name).and_then(|()| snapshots(scope)),
        "ducklake_current_snapshot" => args.take_catalog(name).and_then(|()| {
            in_memory(
                vec![Column::new("id", ColumnType::UInt64)],
                &[vec![Value::Integer(scope.state.snapshot.id.0.into())]],
            )
        }),
        _ => {
            let known = NAMES.iter().map(|name| ((*name).to_owned(), (*name).to_owned())).collect();
            Err(unknown(format!("table function {}", name.join(".")), &full_name, known))
        }
    }?;
    args.finish().map(|()| relation)
}

/// The constant arguments of a call. Each is taken once, and none may be left over.
pub(super) struct Arguments {
    function: String,
    positional: VecDeque<(Value, Column)>,
    named: Vec<(String, (Value, Column))>,
}

impl Arguments {
    pub(super) fn evaluate(
        planner: &Planner,
        function: &[String],
        args: Vec<FunctionArg>,
    ) -> Result<Self> {
        let mut this =
            Self { function: function.join("."), positional: VecDeque::new(), named: Vec::new() };
        for arg in args {
            let (name, expr) = match arg {
                FunctionArg::Named { name, arg: FunctionArgExpr::Expr(expr), .. } => {
                    (Some(name), expr)
                }
                FunctionArg::Unnamed(FunctionArgExpr::Expr(ast::Expr::BinaryOp {
                    ref left,
                    op: BinaryOperator::Eq,
                    ref right,
                })) if let ast::Expr::Identifier(name) = left.as_ref() => {
                    (Some(name.clone()), right.as_ref().clone())
                }
                FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => (None, expr),
                other => {
                    return Err(Error::invalid(format!(
                        "{other} cannot be an argument of {}",
                        this.function
                    )));
                }
            };
            let value = planner
                .constant(expr)
                .map_err(|error| error.context(format!("an argument of {}", this.function)))?;
            match name {
                Some(name) => this.named.push((name.value, value)),
                None => this.positional.push_back(value),
            }
        }
        Ok(this)
    }

    pub(super) fn next(&mut self, what: &str) -> Result<(Value, Column)> {
        self.positional
            .pop_front()
            .ok_or_else(|| Error::invalid(format!("{} lacks an argument: {what}", self.function)))
    }

    pub(super) fn next_text(&mut self, what: &str) -> Result<Option<String>> {
        self.next(what).map(|(value, column)| value.to_text(&column))
    }

    /// The text of the argument with one of these names.
    pub(super) fn named_text(&mut self, names: &[&str]) -> Option<String> {
        let (_, (value, column)) = self
            .named
            .remove(self.named.iter().position(|(name, _)| names.contains(&name.as_str()))?);
        value.to_text(&column)
    }

    /// Checks the catalog that comes before a short name, or else as the first argument.
    pub(super) fn take_catalog(&mut self, function: &[String]) -> Result<()> {
        match function {
            [catalog, _] => check_catalog(catalog),
            _ => check_catalog(&self.next_text("the catalog, as in 'lake'")?.unwrap_or_default()),
        }
    }

    pub(super) fn finish(self) -> Result<()> {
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

fn in_memory(columns: Vec<Column>, rows: &[Vec<Value>]) -> Result<Relation> {
    let arrays = columns
        .iter()
        .enumerate()
        .map(|(index, column)| to_array(rows.iter().map(|row| &row[index]), column));
    let batch = RecordBatch::try_new(schema(&columns), arrays.collect::<Result<_, _>>()?)?;
    Ok((Arc::new(MemTable::try_new(batch.schema(), vec![vec![batch]])?), columns))
}

/// DataFusion's own function, with its column named and typed as in DuckDB.
fn series(planner: &Planner, name: &str, args: &mut Arguments) -> Result<Relation> {
    let literal = |(value, from): (Value, Column)| {
        let to = match &from.column_type {
            ColumnType::Interval => ColumnType::Interval,
            ColumnType::Date | ColumnType::Timestamp(_) => {
                ColumnType::Timestamp(lake_spec::TimeUnit::Nano)
            }
            other if other.is_integer() || *other == ColumnType::Null => ColumnType::Int64,
            _ => {
                return Err(Error::invalid(format!(
                    "{name} takes integers, or two timestamps and an interval"
                )));
            }
        };
        let array = to_array([&value.cast(&from.column_type, &to)?], &Column::new("", to))?;
        Ok(lit(ScalarValue::try_from_array(&array, 0)?))
    };
    let literals = args.positional.drain(..).map(literal).collect::<Result<Vec<_>>>()?;
    let state = &planner.0.state;
    let function = state
        .table_functions()
        .get(name)
        .ok_or_else(|| Error::unsupported(format!("{name} is not supported")))?;
    let provider =
        function.create_table_provider_with_args(TableFunctionArgs::new(&literals, state))?;
    let value = match provider.schema().field(0).data_type().is_integer() {
        true => col("value"),
        false => datafusion::logical_expr::cast(
            col("value"),
            lake_spec::arrow::data_type(&Column::new("", ColumnType::TIMESTAMP)),
        ),
    };
    // The name tells this scan from that of any other series.
    let unique = datafusion::common::TableReference::bare(format!("{name}{literals:?}"));
    let plan = LogicalPlanBuilder::scan(unique, provider_as_source(provider), None)?
        .project([value.alias(name)])?
        .build()?;
    let columns = columns_of(plan.schema().as_arrow());
    Ok((Arc::new(ViewTable::new(plan, None)), columns))
}

fn snapshots(scope: &Scope) -> Result<Relation> {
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
    in_memory(columns, &records.into_iter().map(row).collect::<Vec<_>>())
}
