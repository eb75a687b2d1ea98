//! Casts.

use datafusion::arrow::array::{Array, ArrayRef, new_null_array};
use datafusion::arrow::compute::concat;
use datafusion::logical_expr::cast as arrow_cast;
use lake_spec::arrow::{Match, cast, data_type, to_array, to_values};
use lake_spec::{Column, ColumnType, Value, same_name};

use super::coercion::decimal_size;
use super::kernel::kernel;
use super::{Literal, Typed, plain};
use crate::Result;
use crate::sql::syntax::print::type_name;

impl Typed {
    /// Casts it, after which it is no literal.
    pub(crate) fn cast(self, to: &Column) -> Result<Self> {
        self.cast_or_null(to, false)
    }

    /// With `is_try`, a value that does not fit becomes NULL.
    pub(crate) fn cast_or_null(self, to: &Column, is_try: bool) -> Result<Self> {
        let (from, to) = (self.ty.clone(), plain(to));
        if from == to {
            return Ok(Self { literal: Literal::No, ..self });
        }
        // A call of `error` has no type either, but has to run.
        if self.is_null() && self.can_fail() {
            return Ok(self.convert(to, false));
        }
        if self.is_null() || to.column_type == ColumnType::Null {
            return Self::value(&Value::Null, &to);
        }
        // DataFusion can prune through its own casts.
        if arrow_agrees(&from.column_type, &to.column_type) {
            return Ok(Self::new(arrow_cast(self.expr, data_type(&to)), to));
        }
        // TRY_CAST keeps the elements that fit, so it must get to see them.
        if is_try && from.column_type == ColumnType::Varchar && to.column_type == ColumnType::List {
            let texts = Column::list("", from);
            return self.convert(texts, true).cast_or_null(&to, true);
        }
        Ok(self.convert(to, is_try))
    }

    /// Brings what DataFusion has computed to the one Arrow form of its type.
    pub(crate) fn conformed(self) -> Self {
        let to = self.ty.clone();
        if to.column_type.is_nested() || to.column_type.is_float() {
            self.convert(to, false)
        } else {
            self
        }
    }

    pub(super) fn convert(self, to: Column, is_try: bool) -> Self {
        let name = format!("{}cast_to_{}", if is_try { "try_" } else { "" }, type_name(&to));
        let (from, target) = (self.ty.clone(), to.clone());
        kernel(name, vec![self], to, move |args, rows| {
            convert(&args[0].to_array(rows)?, &from, &target, is_try)
        })
    }
}

/// Whether Arrow's cast can neither fail nor round otherwise than DuckDB's.
fn arrow_agrees(from: &ColumnType, to: &ColumnType) -> bool {
    use ColumnType as T;
    let is_narrow = from.is_integer() && !matches!(from, T::Int128 | T::UInt128);
    match to {
        T::Float64 => is_narrow || *from == T::Float32,
        T::Float32 => is_narrow,
        T::Int128 | T::UInt128 => false,
        _ => (is_narrow || matches!(from, T::Decimal { .. })) && widens(from, to),
    }
}

/// Whether `to` holds every value of `from`, in the same order.
pub(super) fn widens(from: &ColumnType, to: &ColumnType) -> bool {
    use ColumnType as T;
    match (from, to) {
        (T::Float32, T::Float64) => true,
        (T::Date | T::Timestamp(_), T::Timestamp(_) | T::TimestampTz) => from
            .time_unit()
            .is_none_or(|unit| to.time_unit().is_some_and(|to| to.nanos() <= unit.nanos())),
        (_, T::Float64) => decimal_size(from).is_some_and(|(width, _)| width <= 15),
        (_, T::Decimal { precision, scale }) => decimal_size(from)
            .is_some_and(|(width, places)| places <= *scale && width - places <= precision - scale),
        (T::UInt128, _) => false,
        _ => (from.integer_range().zip(to.integer_range()))
            .is_some_and(|(from, to)| to.0 <= from.0 && from.1 <= to.1),
    }
}

fn convert(array: &ArrayRef, from: &Column, to: &Column, is_try: bool) -> Result<ArrayRef> {
    match cast(array, from, to, Match::Name) {
        // As in DuckDB, even a cast between unrelated types fails only for a value.
        Err(_) if array.logical_null_count() == array.len() => {
            Ok(new_null_array(&data_type(to), array.len()))
        }
        Err(_) if is_try && array.len() > 1 => {
            let half = array.len() / 2;
            let halves = [array.slice(0, half), array.slice(half, array.len() - half)];
            let [first, second] = halves.map(|half| convert(&half, from, to, true));
            Ok(concat(&[first?.as_ref(), second?.as_ref()])?)
        }
        Err(_) if is_try => {
            let value = to_values(array, from)?.pop().unwrap_or(Value::Null);
            Ok(to_array([&salvage(value, from, to)], to)?)
        }
        outcome => Ok(outcome?),
    }
}

/// Within a list or a struct, only the members that do not fit become NULL.
fn salvage(value: Value, from: &Column, to: &Column) -> Value {
    match (value, from.children.as_slice(), to.children.as_slice()) {
        (Value::List(items), [from], [element]) if to.column_type == ColumnType::List => {
            Value::List(items.into_iter().map(|item| salvage(item, from, element)).collect())
        }
        (Value::Struct(values), fields, targets) if to.column_type == ColumnType::Struct => {
            let member = |target: &Column| {
                let found = fields
                    .iter()
                    .zip(&values)
                    .find(|(field, _)| same_name(&field.name, &target.name));
                found.map_or(Value::Null, |(field, value)| salvage(value.clone(), field, target))
            };
            Value::Struct(targets.iter().map(member).collect())
        }
        (value, [], []) => value.cast(&from.column_type, &to.column_type).unwrap_or(Value::Null),
        _ => Value::Null,
    }
}
