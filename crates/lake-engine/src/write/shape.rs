//! Brings incoming rows to a table's columns: order, types, defaults and NOT NULL.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, Int64Array, RecordBatch};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::physical_expr::PhysicalExpr;
use lake_catalog::Table;
use lake_spec::arrow::{Match, cast, check_cast, repeat, schema};
use lake_spec::{Column, ColumnDefault, Value, same_name, sql_name};

use super::checks::{check_storable, check_unchanged};
use crate::names::find_column;
use crate::scan::Virtual;
use crate::{Error, Result, TableName, sql};

/// Which casts may change a value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Casts {
    /// Those of SQL, which round.
    Sql,
    /// None: nobody who loads a file or a stream has asked for rounding.
    Exact,
}

enum Origin {
    Input(usize, Column),
    Constant(Value),
    /// A default that is computed for each row, with its type.
    Computed(Arc<dyn PhysicalExpr>, Column),
}

pub(crate) struct Shape {
    table: Arc<Table>,
    name: TableName,
    schema: SchemaRef,
    origins: Vec<Origin>,
    casts: Casts,
}

impl Shape {
    /// Each of `input` goes to the table's column of its name; the others take their defaults.
    pub(crate) fn new(
        table: Arc<Table>,
        name: TableName,
        input: &[Column],
        casts: Casts,
    ) -> Result<Self> {
        for (index, column) in input.iter().enumerate() {
            find_column(&column.name, &name, &table.columns)?;
            if input[..index].iter().any(|other| same_name(&other.name, &column.name)) {
                return Err(Error::invalid(format!(
                    "column {} is given twice",
                    sql_name(&column.name)
                )));
            }
        }
        let origin = |target: &Column| -> Result<Origin> {
            target.check_supported()?;
            Ok(
                match (
                    input.iter().position(|column| same_name(&column.name, &target.name)),
                    &target.default,
                ) {
                    (Some(index), _) => check_cast(&input[index], target)
                        .map(|()| Origin::Input(index, input[index].clone()))?,
                    (None, None) => Origin::Constant(Value::Null),
                    (None, Some(ColumnDefault::Literal(text))) => {
                        Origin::Constant(Value::parse(text, target)?)
                    }
                    (None, Some(ColumnDefault::Expression(text))) => {
                        let (expr, column) = sql::compile_default(text)?;
                        Origin::Computed(expr, column)
                    }
                },
            )
        };
        let origins = table
            .columns
            .iter()
            .map(|target| origin(target).map_err(|error| blame(error, &name, target)));
        Ok(Self {
            origins: origins.collect::<Result<_>>()?,
            schema: schema(&[table.columns.clone(), vec![Virtual::LastingId.column()]].concat()),
            table,
            name,
            casts,
        })
    }

    pub(crate) fn table(&self) -> &Arc<Table> {
        &self.table
    }

    /// For rows that have no ids yet.
    pub(crate) fn apply_to_new(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        self.apply(batch, Arc::new(Int64Array::new_null(batch.num_rows())))
    }

    /// The table's columns, and then `row_ids`.
    pub(crate) fn apply(&self, batch: &RecordBatch, row_ids: ArrayRef) -> Result<RecordBatch> {
        let arrays = self.origins.iter().zip(&self.table.columns).map(|(origin, target)| {
            self.array(batch, origin, target).map_err(|error| blame(error, &self.name, target))
        });
        Ok(RecordBatch::try_new(
            Arc::clone(&self.schema),
            arrays.chain([Ok(row_ids)]).collect::<Result<_>>()?,
        )?)
    }

    fn array(&self, batch: &RecordBatch, origin: &Origin, target: &Column) -> Result<ArrayRef> {
        let array = match origin {
            Origin::Input(index, from) => fit(batch.column(*index), from, target, self.casts)?,
            Origin::Constant(value) => repeat(value, target, batch.num_rows())?,
            Origin::Computed(expr, from) => cast(
                &expr.evaluate(batch)?.into_array(batch.num_rows())?,
                from,
                target,
                Match::Name,
            )?,
        };
        if !target.nulls_allowed && array.null_count() > 0 {
            return Err(Error::invalid("it is NOT NULL, and a row has no value for it"));
        }
        check_storable(&array, target).map(|()| array)
    }
}

/// Casts incoming values to the type of their column.
pub(crate) fn fit(array: &ArrayRef, from: &Column, to: &Column, casts: Casts) -> Result<ArrayRef> {
    let fitted = cast(array, from, to, Match::Name)?;
    if casts == Casts::Exact {
        check_unchanged(array, from, &fitted, to)?;
    }
    Ok(fitted)
}

pub(crate) fn blame(error: Error, table: &TableName, column: &Column) -> Error {
    error.context(format!("cannot write column {} of {table}", sql_name(&column.name)))
}
