//! The functions that run an expression themselves: a lambda over a list, and `TRY`.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, UInt64Array, new_null_array};
use datafusion::arrow::compute::{concat, take};
use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::{ColumnarValue, Expr, Volatility, ident};
use datafusion::physical_expr::PhysicalExpr;
use lake_spec::arrow::{data_type, to_array, to_values};
use lake_spec::{Column, ColumnType, Value};

use super::kernel::{fingerprint, with_volatility};
use super::{Typed, is_among, plain, scalar};
use crate::rows::record_batch;
use crate::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lambda {
    Transform,
    Filter,
    Reduce,
}

pub(crate) fn lambda_function(name: &str) -> Option<Lambda> {
    let names = [
        (Lambda::Transform, "list_transform list_apply array_transform array_apply apply"),
        (Lambda::Filter, "list_filter array_filter filter"),
        (Lambda::Reduce, "list_reduce array_reduce reduce"),
    ];
    names.into_iter().find(|(_, names)| is_among(name, names)).map(|(lambda, _)| lambda)
}

impl Lambda {
    /// The types of the parameters, of which the last is the position.
    pub(crate) fn parameters(self, list: &Column) -> Result<Vec<Column>> {
        let element = match (&list.column_type, list.children.first()) {
            (ColumnType::List, Some(element)) => plain(element),
            (ColumnType::Null, _) => list.clone(),
            _ => {
                return Err(Error::invalid(format!(
                    "a lambda runs over a list, and not {}",
                    list.sql_type()
                )));
            }
        };
        let mut types = vec![element; if self == Self::Reduce { 2 } else { 1 }];
        types.push(scalar(ColumnType::Int64));
        Ok(types)
    }
}

/// An expression that runs on batches of its own.
struct Compiled {
    body: Typed,
    schema: SchemaRef,
    compiled: Arc<dyn PhysicalExpr>,
    volatility: Volatility,
}

impl Compiled {
    fn new(body: Typed, inputs: &[&Typed]) -> Result<Self> {
        // Numbered, so that the same lambda in two places is the same expression.
        let numbered = body.expr.transform_down(|expr: Expr| {
            Ok(match inputs.iter().position(|input| input.expr == expr) {
                Some(index) => Transformed::yes(ident(format!("${index}"))),
                None => Transformed::no(expr),
            })
        })?;
        let body = Typed::new(numbered.data, body.ty);
        let field = |(index, input): (usize, &&Typed)| {
            Field::new(format!("${index}"), data_type(&input.ty), true)
        };
        let schema =
            Arc::new(Schema::new(inputs.iter().enumerate().map(field).collect::<Vec<_>>()));
        let volatility =
            if body.expr.is_volatile() { Volatility::Volatile } else { Volatility::Immutable };
        Ok(Self {
            compiled: body.compile(DFSchema::try_from(Arc::clone(&schema))?)?,
            body,
            schema,
            volatility,
        })
    }

    /// Halves the batch until the rows that fail are alone.
    fn or_null(&self, batch: &RecordBatch) -> Result<ArrayRef> {
        let rows = batch.num_rows();
        match self.compiled.evaluate(batch).and_then(|result| result.into_array(rows)) {
            Ok(array) => Ok(array),
            Err(_) if rows < 2 => Ok(new_null_array(&data_type(&self.body.ty), rows)),
            Err(_) => {
                let halves = [
                    self.or_null(&batch.slice(0, rows / 2))?,
                    self.or_null(&batch.slice(rows / 2, rows - rows / 2))?,
                ];
                Ok(concat(&[halves[0].as_ref(), halves[1].as_ref()])?)
            }
        }
    }
}

/// `TRY(body)`, which reads `captured` and is NULL where it would fail.
pub(crate) fn attempt(body: Typed, captured: Vec<Typed>) -> Result<Typed> {
    let compiled = Compiled::new(body, &captured.iter().collect::<Vec<_>>())?;
    let (name, volatility, returns) = (
        format!("try_{}", fingerprint(&compiled.body.expr)),
        compiled.volatility,
        compiled.body.ty.clone(),
    );
    let run = move |args: &[ColumnarValue], rows: usize| {
        let arrays = args.iter().map(|arg| arg.to_array(rows)).collect::<Result<_, _>>()?;
        compiled.or_null(&record_batch(Arc::clone(&compiled.schema), arrays, rows)?)
    };
    Ok(with_volatility(name, volatility, captured, returns, Box::new(run)))
}

/// `body` reads the columns `parameters`, and `captured` from the row that the list is in.
pub(crate) fn apply(
    lambda: Lambda,
    list: Typed,
    parameters: Vec<Typed>,
    body: Typed,
    captured: Vec<Typed>,
) -> Result<Typed> {
    if list.is_null() {
        return Ok(list);
    }
    let element = plain(list.ty.child(0)?);
    let (body, returns) = match lambda {
        Lambda::Transform => (body.clone(), Column::list("", body.ty)),
        Lambda::Filter => (body.cast(&scalar(ColumnType::Boolean))?, list.ty.clone()),
        Lambda::Reduce => (body.cast(&element)?, element.clone()),
    };
    let Compiled { body, schema, compiled, volatility } =
        Compiled::new(body, &parameters.iter().chain(&captured).collect::<Vec<_>>())?;
    let (name, list_type, result_type) =
        (format!("{lambda:?}_{}", fingerprint(&body.expr)), list.ty.clone(), returns.clone());

    let run = move |args: &[ColumnarValue], rows: usize| -> Result<ArrayRef> {
        let mut lists = to_values(&args[0].to_array(rows)?, &list_type)?;
        // Runs the body once for each of `calls`: a row, a position, and the other arguments.
        let evaluate = |calls: &[(usize, usize, Vec<&Value>)]| -> Result<Vec<Value>> {
            let arguments = 0..if lambda == Lambda::Reduce { 2 } else { 1 };
            let arrays =
                arguments.map(|index| to_array(calls.iter().map(|call| call.2[index]), &element));
            let mut arrays = arrays.collect::<Result<Vec<_>, _>>()?;
            let positions: Vec<_> =
                calls.iter().map(|call| Value::Integer(call.1 as i128 + 1)).collect();
            arrays.push(to_array(&positions, &scalar(ColumnType::Int64))?);
            let owners: UInt64Array = calls.iter().map(|call| call.0 as u64).collect();
            for arg in &args[1..] {
                arrays.push(take(&arg.to_array(rows)?, &owners, None)?);
            }
            let batch = record_batch(Arc::clone(&schema), arrays, calls.len())?;
            Ok(to_values(&compiled.evaluate(&batch)?.into_array(calls.len())?, &body.ty)?)
        };
        let results = if lambda == Lambda::Reduce {
            reduce(&lists, evaluate)?
        } else {
            let calls = lists.iter().enumerate().flat_map(|(row, list)| {
                items(list).iter().enumerate().map(move |(index, item)| (row, index, vec![item]))
            });
            let mut outcomes = evaluate(&calls.collect::<Vec<_>>())?.into_iter();
            for list in &mut lists {
                match (list, lambda) {
                    (Value::List(items), Lambda::Filter) => {
                        items.retain(|_| outcomes.next() == Some(Value::Boolean(true)))
                    }
                    (Value::List(items), _) => {
                        *items = outcomes.by_ref().take(items.len()).collect()
                    }
                    _ => {}
                }
            }
            lists
        };
        Ok(to_array(&results, &result_type)?)
    };
    let args = std::iter::once(list).chain(captured).collect();
    Ok(with_volatility(name, volatility, args, returns, Box::new(run)))
}

fn items(list: &Value) -> &[Value] {
    if let Value::List(items) = list { items } else { &[] }
}

/// Folds all the lists at once, one position after another.
fn reduce(
    lists: &[Value],
    evaluate: impl Fn(&[(usize, usize, Vec<&Value>)]) -> Result<Vec<Value>>,
) -> Result<Vec<Value>> {
    if lists.contains(&Value::List(Vec::new())) {
        return Err(Error::invalid("an empty list cannot be reduced"));
    }
    let mut totals: Vec<_> =
        lists.iter().map(|list| items(list).first().cloned().unwrap_or(Value::Null)).collect();
    for index in 1..lists.iter().map(|list| items(list).len()).max().unwrap_or(0) {
        let rows: Vec<_> =
            (0..lists.len()).filter(|row| index < items(&lists[*row]).len()).collect();
        let calls: Vec<_> = rows
            .iter()
            .map(|&row| (row, index, vec![&totals[row], &items(&lists[row])[index]]))
            .collect();
        for (row, total) in rows.into_iter().zip(evaluate(&calls)?) {
            totals[row] = total;
        }
    }
    Ok(totals)
}
