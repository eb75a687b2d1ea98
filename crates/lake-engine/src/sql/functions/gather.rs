//! The accumulator behind our own aggregates: it gathers a group's rows for a reducer.

use std::cmp::Ordering;
use std::collections::VecDeque;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::{Result as DataFusionResult, ScalarValue};
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::AggregateOrderSensitivity;
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, Expr, Signature, Volatility,
};
use lake_spec::arrow::{data_type, field, to_array, to_values};
use lake_spec::{Column, ColumnType, Value};
use serde::{Deserialize, Serialize};

use super::aggregate::reducer_for;
use super::compare::{order, order_by};
use super::kernel::fingerprint;
use super::reducers::Group;
use super::{Modifiers, Typed};
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub(super) struct Reducer {
    /// Gets at least one row.
    pub(super) reduce: fn(&Group) -> Result<Value>,
    /// A row counts only if so many of its arguments, from the first, are not NULL.
    pub(super) required: usize,
    pub(super) keep: Keep,
    /// Whether the order of the rows shows in the result.
    pub(super) is_ordered: bool,
    /// The result for no rows, unless that is NULL.
    pub(super) if_empty: Option<i128>,
}

/// The rows that a reducer needs. Among equals it is the first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Keep {
    All,
    First,
    Last,
    /// The one with the least value of this argument.
    Least(usize),
    Greatest(usize),
}

impl Keep {
    fn choose<'a>(
        self,
        mut rows: impl DoubleEndedIterator<Item = &'a [Value]>,
    ) -> Option<&'a [Value]> {
        match self {
            Self::All | Self::First => rows.next(),
            Self::Last => rows.next_back(),
            Self::Least(index) | Self::Greatest(index) => rows
                .filter(|row| row[index] != Value::Null)
                .min_by(|a, b| order_by(&a[index], &b[index], self != Self::Least(index), false)),
        }
    }
}

impl Reducer {
    pub(super) fn takes(&self, args: &[Value]) -> bool {
        !args.iter().take(self.required).any(|arg| *arg == Value::Null)
    }

    pub(super) fn run(&self, mut group: Group) -> Result<Value> {
        if self.keep != Keep::All {
            group.rows = self.keep.choose(group.rows.into_iter()).into_iter().collect();
        }
        match group.rows.is_empty() {
            true => Ok(self.if_empty.map_or(Value::Null, Value::Integer)),
            false => (self.reduce)(&group),
        }
    }
}

#[derive(Clone)]
pub(super) struct Gather(Arc<Shared>);

struct Shared {
    /// As SQL calls it, and as DataFusion does.
    function: String,
    name: String,
    reducer: Reducer,
    /// The arguments, and then the keys of `ORDER BY`.
    types: Vec<Column>,
    /// For each key, whether it descends, and whether NULL comes first.
    directions: Vec<(bool, bool)>,
    distinct: bool,
    is_sliding: bool,
    returns: Column,
    signature: Signature,
}

/// Whether an aggregate's result depends on the order in which rows arrive.
pub(crate) fn is_order_sensitive(function: &AggregateUDF) -> bool {
    let gather = function.inner().downcast_ref::<Gather>();
    gather.is_some_and(|gather| gather.0.reducer.is_ordered && gather.0.directions.is_empty())
}

/// Whether it does so at least among rows that tie in its `ORDER BY`.
pub(crate) fn minds_ties(function: &AggregateUDF) -> bool {
    function.inner().downcast_ref::<Gather>().is_some_and(|gather| gather.0.reducer.is_ordered)
}

impl Gather {
    /// The function, and what to call it with.
    pub(super) fn new(
        name: &str,
        reducer: Reducer,
        args: Vec<Typed>,
        returns: &Column,
        modifiers: Modifiers,
    ) -> (Self, Vec<Expr>) {
        let Modifiers { distinct, order_by, is_sliding, .. } = modifiers;
        let directions: Vec<_> = order_by.iter().map(|key| (key.1, key.2)).collect();
        let inputs = args.into_iter().chain(order_by.into_iter().map(|key| key.0));
        let (exprs, types): (Vec<_>, Vec<_>) = inputs.map(|input| (input.expr, input.ty)).unzip();
        let shared = Shared {
            // DataFusion takes two calls with one name and the same arguments for one.
            name: format!("{name}_{}", fingerprint(&(&types, &directions, distinct, is_sliding))),
            function: name.into(),
            signature: Signature::any(types.len(), Volatility::Immutable),
            returns: returns.clone(),
            reducer,
            types,
            directions,
            distinct,
            is_sliding,
        };
        (Self(Arc::new(shared)), exprs)
    }

    /// All the rows so far, as a list of structs.
    fn state_type(&self) -> Column {
        Column::list("state", Column::nested("", ColumnType::Struct, self.0.types.clone()))
    }
}

/// What another process makes the same function from.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct PackedGather {
    pub(super) function: String,
    name: String,
    types: Vec<Column>,
    directions: Vec<(bool, bool)>,
    distinct: bool,
    is_sliding: bool,
    returns: Column,
}

impl PackedGather {
    pub(super) fn of(function: &AggregateUDF) -> Option<Self> {
        let Shared { function, name, types, directions, distinct, is_sliding, returns, .. } =
            &*function.inner().downcast_ref::<Gather>()?.0;
        Some(Self {
            function: function.clone(),
            name: name.clone(),
            types: types.clone(),
            directions: directions.clone(),
            distinct: *distinct,
            is_sliding: *is_sliding,
            returns: returns.clone(),
        })
    }

    pub(super) fn unpack(&self) -> Option<AggregateUDF> {
        let args = self.types.get(..self.types.len().checked_sub(self.directions.len())?)?;
        let shared = Shared {
            reducer: reducer_for(&self.function, args, &self.returns)?,
            function: self.function.clone(),
            name: self.name.clone(),
            types: self.types.clone(),
            directions: self.directions.clone(),
            distinct: self.distinct,
            is_sliding: self.is_sliding,
            returns: self.returns.clone(),
            signature: Signature::any(self.types.len(), Volatility::Immutable),
        };
        Some(Gather(Arc::new(shared)).into())
    }
}

impl Shared {
    fn arguments(&self) -> usize {
        self.types.len() - self.directions.len()
    }

    fn sorted<'a>(&self, rows: &'a VecDeque<Vec<Value>>) -> Vec<&'a [Value]> {
        let mut rows: Vec<_> = rows.iter().map(Vec::as_slice).collect();
        let count = self.arguments();
        rows.sort_by(|a, b| {
            let keys = a[count..].iter().zip(&b[count..]).zip(&self.directions);
            let mut orders =
                keys.map(|((a, b), (down, nulls_first))| order_by(a, b, *down, *nulls_first));
            orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
        });
        if self.distinct {
            let by_arguments = |a: &(usize, &[Value]), b: &(usize, &[Value])| {
                let mut orders = a.1[..count].iter().zip(b.1).map(|(a, b)| order(a, b));
                orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
            };
            let mut numbered: Vec<_> = rows.into_iter().enumerate().collect();
            numbered.sort_by(by_arguments);
            numbered.dedup_by(|a, b| by_arguments(a, b).is_eq());
            numbered.sort_by_key(|(index, _)| *index);
            rows = numbered.into_iter().map(|(_, row)| row).collect();
        }
        rows
    }
}

struct Gathered {
    function: Gather,
    rows: VecDeque<Vec<Value>>,
    /// What their values hold beyond their own size.
    bytes: usize,
    /// A window asks again for each row of a frame that has not moved.
    result: Option<ScalarValue>,
}

impl Gathered {
    fn rows_of(&self, arrays: &[ArrayRef]) -> Result<Vec<Vec<Value>>> {
        let shared = &self.function.0;
        let mut rows = vec![Vec::new(); arrays.first().map_or(0, |array| array.len())];
        for (array, ty) in arrays.iter().zip(&shared.types) {
            rows.iter_mut().zip(to_values(array, ty)?).for_each(|(row, value)| row.push(value));
        }
        rows.retain(|row| shared.reducer.takes(&row[..shared.arguments()]));
        Ok(rows)
    }

    fn add(&mut self, rows: impl IntoIterator<Item = Vec<Value>>) {
        let before = self.rows.len();
        self.rows.extend(rows);
        self.result = None;
        let shared = &self.function.0;
        if shared.reducer.keep != Keep::All && !shared.is_sliding && !shared.distinct {
            let kept = shared.reducer.keep.choose(shared.sorted(&self.rows).into_iter());
            self.rows = kept.map(<[_]>::to_vec).into_iter().collect();
        }
        self.bytes += self.rows.iter().skip(before).flatten().map(bytes_of).sum::<usize>();
    }
}

fn scalar_value(value: &Value, ty: &Column) -> DataFusionResult<ScalarValue> {
    let array = to_array([value], ty)
        .and_then(|array| lake_spec::arrow::cast(&array, ty, ty, lake_spec::arrow::Match::Name));
    ScalarValue::try_from_array(&array.map_err(Error::from)?, 0)
}

fn bytes_of(value: &Value) -> usize {
    let with_own = |value: &Value| size_of::<Value>() + bytes_of(value);
    match value {
        Value::Text(text) => text.len(),
        Value::Blob(bytes) => bytes.len(),
        Value::List(members) | Value::Struct(members) => members.iter().map(with_own).sum(),
        Value::Map(entries) => {
            entries.iter().map(|(key, value)| with_own(key) + with_own(value)).sum()
        }
        _ => 0,
    }
}

impl Accumulator for Gathered {
    fn update_batch(&mut self, arrays: &[ArrayRef]) -> DataFusionResult<()> {
        let rows = self.rows_of(arrays)?;
        self.add(rows);
        Ok(())
    }

    fn retract_batch(&mut self, arrays: &[ArrayRef]) -> DataFusionResult<()> {
        let count = self.rows_of(arrays)?.len().min(self.rows.len());
        self.rows.drain(..count);
        self.result = None;
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn state(&mut self) -> DataFusionResult<Vec<ScalarValue>> {
        self.bytes = 0;
        let rows = Value::List(self.rows.drain(..).map(Value::Struct).collect());
        Ok(vec![scalar_value(&rows, &self.function.state_type())?])
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> DataFusionResult<()> {
        let lists = to_values(&states[0], &self.function.state_type()).map_err(Error::from)?;
        let rows = lists
            .into_iter()
            .flat_map(|list| if let Value::List(rows) = list { rows } else { Vec::new() });
        self.add(
            rows.filter_map(
                |row| if let Value::Struct(values) = row { Some(values) } else { None },
            ),
        );
        Ok(())
    }

    fn evaluate(&mut self) -> DataFusionResult<ScalarValue> {
        if let Some(result) = &self.result {
            return Ok(result.clone());
        }
        let shared = &self.function.0;
        let group = Group {
            rows: shared.sorted(&self.rows),
            types: &shared.types[..shared.arguments()],
            returns: &shared.returns,
            is_descending: shared.directions.first().is_some_and(|direction| direction.0),
        };
        let result = scalar_value(&shared.reducer.run(group)?, &shared.returns)?;
        Ok(self.result.insert(result).clone())
    }

    fn size(&self) -> usize {
        let row = size_of::<Vec<Value>>() + self.function.0.types.len() * size_of::<Value>();
        size_of::<Self>() + self.rows.len() * row + self.bytes
    }
}

impl AggregateUDFImpl for Gather {
    fn name(&self) -> &str {
        &self.0.name
    }

    fn signature(&self) -> &Signature {
        &self.0.signature
    }

    fn return_type(&self, _: &[DataType]) -> DataFusionResult<DataType> {
        Ok(data_type(&self.0.returns))
    }

    fn accumulator(&self, _: AccumulatorArgs) -> DataFusionResult<Box<dyn Accumulator>> {
        Ok(Box::new(Gathered {
            function: self.clone(),
            rows: VecDeque::new(),
            bytes: 0,
            result: None,
        }))
    }

    fn state_fields(&self, args: StateFieldsArgs) -> DataFusionResult<Vec<FieldRef>> {
        Ok(vec![Arc::new(field(&self.state_type()).with_name(format!("{}[rows]", args.name)))])
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        AggregateOrderSensitivity::Insensitive
    }

    fn default_value(&self, _: &DataType) -> DataFusionResult<ScalarValue> {
        scalar_value(&self.0.reducer.if_empty.map_or(Value::Null, Value::Integer), &self.0.returns)
    }
}

impl std::fmt::Debug for Gather {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0.name)
    }
}

impl std::fmt::Debug for Gathered {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.function.fmt(f)
    }
}

impl PartialEq for Gather {
    fn eq(&self, other: &Self) -> bool {
        self.0.name == other.0.name
    }
}

impl Eq for Gather {}

impl Hash for Gather {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.name.hash(state);
    }
}
