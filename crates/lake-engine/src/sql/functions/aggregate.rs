//! Aggregate functions.
//!
//! Each has a reducer over a group's rows, which also serves lists and moving windows. The common
//! ones run on DataFusion's accumulators wherever those give the same answer.

use std::sync::Arc;

use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::{DataType, Float64Type, Int64Type};
use datafusion::logical_expr::{AggregateUDF, Expr, cast as arrow_cast, ident, lit};
use lake_spec::arrow::data_type;
use lake_spec::{Column, ColumnType, Value};

use super::coercion::decimal_size;
use super::gather::{Gather, Keep, Reducer};
use super::kernel::kernel;
use super::reducers::{self as reduce, Group};
use super::signature::{Resolved, resolve};
use super::{Nulls, Typed, each_row, is_among, plain, scalar};
use crate::{Error, Result, runtime};

/// What a call says beside its arguments.
#[derive(Default)]
pub(crate) struct Modifiers {
    pub(crate) distinct: bool,
    /// Each key, whether it descends, and whether NULL comes first.
    pub(crate) order_by: Vec<(Typed, bool, bool)>,
    pub(crate) is_window: bool,
    /// Whether rows also leave the frame of its window.
    pub(crate) is_sliding: bool,
}

/// One accumulator to run over each group or frame.
pub(crate) struct Accumulate {
    pub(crate) function: Arc<AggregateUDF>,
    pub(crate) args: Vec<Expr>,
    pub(crate) distinct: bool,
}

type Emit<'a> = dyn FnMut(Accumulate) -> Expr + 'a;

#[derive(Clone, Copy)]
enum Native {
    No,
    Count,
    Sum,
    Average,
    Extreme(&'static str),
    Same(&'static str),
    Spread(&'static str),
}

#[derive(Clone, Copy)]
struct Aggregate {
    names: &'static str,
    /// As for scalar functions.
    signatures: &'static str,
    reducer: Reducer,
    native: Native,
}

const fn of(
    names: &'static str,
    signatures: &'static str,
    reduce: fn(&Group) -> Result<Value>,
) -> Aggregate {
    let reducer = Reducer {
        reduce,
        required: usize::MAX,
        keep: Keep::All,
        is_ordered: false,
        if_empty: None,
    };
    Aggregate { names, signatures, reducer, native: Native::No }
}

impl Aggregate {
    const fn native(self, native: Native) -> Self {
        Self { native, ..self }
    }

    /// Only a NULL in the first `required` arguments drops a row.
    const fn requiring(mut self, required: usize) -> Self {
        self.reducer.required = required;
        self
    }

    const fn in_order(mut self) -> Self {
        self.reducer.is_ordered = true;
        self
    }

    const fn counting(mut self) -> Self {
        self.reducer.if_empty = Some(0);
        self
    }
}

/// An aggregate whose result is the first argument of one row.
const fn pick(names: &'static str, signatures: &'static str, keep: Keep) -> Aggregate {
    let mut aggregate = of(names, signatures, reduce::first);
    aggregate.reducer.keep = keep;
    aggregate
}

const STRING_AGG: &str = "string_agg group_concat listagg";
const ONE: &str = "ANY -> FIRST";
const BY: &str = "ANY, ANY -> FIRST";
const STATISTIC: &str = "DOUBLE -> DOUBLE";
const PAIRED: &str = "DOUBLE, DOUBLE -> DOUBLE";
const QUANTILE: &str = "ANY, DOUBLE -> FIRST | ANY, DOUBLE[] -> FIRST[]";

const AGGREGATES: &[Aggregate] = &[
    of("count count_star", "ANY? -> BIGINT", reduce::count).counting().native(Native::Count),
    of("approx_count_distinct", "ANY -> BIGINT", reduce::count_distinct).counting(),
    of("count_if countif sum", "BOOLEAN -> HUGEINT", reduce::sum).native(Native::Sum),
    of(
        "sum",
        "SMALLINT -> HUGEINT | INTEGER -> HUGEINT | BIGINT -> HUGEINT | HUGEINT -> HUGEINT | DOUBLE -> DOUBLE | DECIMAL -> DECIMAL",
        reduce::sum,
    )
    .native(Native::Sum),
    of(
        "avg mean",
        "SMALLINT -> DOUBLE | INTEGER -> DOUBLE | BIGINT -> DOUBLE | HUGEINT -> DOUBLE | DOUBLE -> DOUBLE | DECIMAL -> DOUBLE",
        reduce::average,
    )
    .native(Native::Average),
    of("avg mean", "MOMENT -> MOMENT | TIME -> TIME | INTERVAL -> INTERVAL", reduce::average_time),
    of("fsum sumkahan kahan_sum", STATISTIC, |group| Ok(Value::Float(reduce::kahan(group)))),
    of("favg", STATISTIC, |group| Ok(Value::Float(reduce::kahan(group) / group.rows.len() as f64))),
    of("product", STATISTIC, |group| Ok(Value::Float(group.floats(0).product()))),
    pick("min", ONE, Keep::Least(0)).native(Native::Extreme("min")),
    pick("max", ONE, Keep::Greatest(0)).native(Native::Extreme("max")),
    of("min", "ANY, BIGINT -> FIRST[]", |group| reduce::top(group, 0, false)),
    of("max", "ANY, BIGINT -> FIRST[]", |group| reduce::top(group, 0, true)),
    pick("arg_min argmin min_by", BY, Keep::Least(1)),
    pick("arg_max argmax max_by", BY, Keep::Greatest(1)),
    pick("arg_min_null", BY, Keep::Least(1)).requiring(0),
    pick("arg_max_null", BY, Keep::Greatest(1)).requiring(0),
    of("arg_min argmin min_by", "ANY, ANY, BIGINT -> FIRST[]", |group| reduce::top(group, 1, false)),
    of("arg_max argmax max_by", "ANY, ANY, BIGINT -> FIRST[]", |group| reduce::top(group, 1, true)),
    pick("first arbitrary", ONE, Keep::First).requiring(0).in_order(),
    pick("last", ONE, Keep::Last).requiring(0).in_order(),
    pick("any_value", ONE, Keep::First).in_order(),
    pick("bool_and", "BOOLEAN -> BOOLEAN", Keep::Least(0)).native(Native::Same("bool_and")),
    pick("bool_or", "BOOLEAN -> BOOLEAN", Keep::Greatest(0)).native(Native::Same("bool_or")),
    of("bit_and", "INTEGRAL -> INTEGRAL", |group| reduce::bits(group, |a, b| a & b)),
    of("bit_or", "INTEGRAL -> INTEGRAL", |group| reduce::bits(group, |a, b| a | b)),
    of("bit_xor", "INTEGRAL -> INTEGRAL", |group| reduce::bits(group, |a, b| a ^ b)),
    of("list array_agg", "ANY -> FIRST[]", |group| Ok(Value::List(group.values(0).cloned().collect())))
        .requiring(0)
        .in_order(),
    of(STRING_AGG, "TEXT, VARCHAR? -> VARCHAR", reduce::join).in_order(),
    of("mode", ONE, reduce::mode).in_order(),
    of("histogram", ONE, reduce::histogram),
    of("entropy", "ANY -> DOUBLE", reduce::entropy),
    of("median", ONE, reduce::median),
    of("mad", "FRACTIONAL -> FRACTIONAL | DECIMAL -> DECIMAL", reduce::mad),
    of("quantile_cont", QUANTILE, |group| reduce::quantiles(group, true)),
    of("quantile_disc quantile", QUANTILE, |group| reduce::quantiles(group, false)),
    of("var_samp variance", STATISTIC, |group| reduce::spread(group, 1.0, |v, _| v)).native(Native::Spread("var_samp")),
    of("var_pop", STATISTIC, |group| reduce::spread(group, 0.0, |v, _| v)).native(Native::Spread("var_pop")),
    of("stddev_samp stddev", STATISTIC, |group| reduce::spread(group, 1.0, |v, _| v.sqrt())).native(Native::Spread("stddev")),
    of("stddev_pop", STATISTIC, |group| reduce::spread(group, 0.0, |v, _| v.sqrt())).native(Native::Spread("stddev_pop")),
    of("sem", STATISTIC, |group| reduce::spread(group, 0.0, |v, n| v.sqrt() / n.sqrt())),
    of("skewness", STATISTIC, reduce::skewness),
    of("kurtosis", STATISTIC, reduce::kurtosis),
    of("covar_pop", PAIRED, |group| reduce::paired(group, |m| Some(m.xy / m.n))),
    of("covar_samp", PAIRED, |group| reduce::paired(group, |m| (m.n > 1.0).then(|| m.xy / (m.n - 1.0)))),
    of("corr", PAIRED, |group| reduce::paired(group, |m| Some(m.correlation()))),
    of("regr_slope", PAIRED, |group| reduce::paired(group, |m| Some(m.xy / m.xx))),
    of("regr_intercept", PAIRED, |group| {
        reduce::paired(group, |m| (m.xx != 0.0).then(|| m.y - m.xy / m.xx * m.x))
    }),
    of("regr_r2", PAIRED, |group| {
        reduce::paired(group, |m| (m.xx != 0.0).then(|| if m.yy == 0.0 { 1.0 } else { m.correlation().powi(2) }))
    }),
    of("regr_avgx", PAIRED, |group| reduce::paired(group, |m| Some(m.x))),
    of("regr_avgy", PAIRED, |group| reduce::paired(group, |m| Some(m.y))),
    of("regr_sxx", PAIRED, |group| reduce::paired(group, |m| Some(m.xx))),
    of("regr_sxy", PAIRED, |group| reduce::paired(group, |m| Some(m.xy))),
    of("regr_syy", PAIRED, |group| reduce::paired(group, |m| Some(m.yy))),
    of("regr_count", "DOUBLE, DOUBLE -> UINTEGER", reduce::count).counting(),
];

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    AGGREGATES.iter().map(|aggregate| aggregate.names)
}

pub(crate) fn is_aggregate(name: &str) -> bool {
    names().any(|names| is_among(name, names))
}

pub(crate) fn joins_text(name: &str) -> bool {
    is_among(name, STRING_AGG)
}

fn choose(name: &str, mut args: Vec<Typed>) -> Result<Resolved<Aggregate>> {
    use ColumnType as T;
    // What lies between two integers is a double, and between two dates a timestamp.
    if let ("median" | "quantile_cont", Some(first)) = (name, args.first_mut()) {
        match first.column_type() {
            T::Date => *first = first.clone().cast(&scalar(T::TIMESTAMP))?,
            other if other.is_integer() => *first = first.clone().cast(&scalar(T::Float64))?,
            _ => {}
        }
    }
    let candidates = AGGREGATES.iter().filter(|aggregate| is_among(name, aggregate.names));
    let mut resolved = resolve(name, candidates.map(|found| (found.signatures, *found)), args)?;
    match (name, &mut resolved.returns) {
        ("sum", Column { column_type: T::Decimal { precision, .. }, .. }) => *precision = 38,
        ("histogram", key) => *key = Column::map("", key.clone(), scalar(T::UInt64)),
        _ => {}
    }
    Ok(resolved)
}

/// `emit` places each accumulator in the plan, and returns the column of its result.
pub(crate) fn aggregate(
    name: &str,
    args: Vec<Typed>,
    modifiers: Modifiers,
    emit: &mut Emit,
) -> Result<Typed> {
    let Resolved { chosen, args, returns, .. } = choose(name, args)?;
    let (distinct, first) = (modifiers.distinct, args.first().cloned());
    let mut native = |name: &str, arg: Expr| -> Result<Expr> {
        let function = runtime::functions().aggregate_functions().get(name).cloned();
        let function =
            function.ok_or_else(|| Error::unsupported(format!("{name} is not supported")))?;
        Ok(emit(Accumulate { function, args: vec![arg], distinct }))
    };
    // Taking a float back out of a running sum would leave its rounding, or its NaN, behind.
    let is_exact = first.as_ref().is_some_and(|first| !first.column_type().is_float());
    let is_simple = first.as_ref().is_some_and(|first| {
        !first.column_type().is_nested() && !first.needs_key() && !first.is_null()
    });
    match (chosen.native, first) {
        _ if distinct
            && modifiers.is_window
            && (modifiers.is_sliding || !matches!(chosen.native, Native::Count)) => {}
        (Native::Spread(name), Some(first)) if !distinct && !modifiers.is_sliding => {
            let spread = vec![Typed::new(native(name, first.expr)?, returns.clone())];
            return Ok(finite(spread, returns));
        }
        (Native::Count, None) => return Ok(Typed::new(native("count", lit(1_i64))?, returns)),
        (Native::Count, Some(first)) if first.is_null() => {
            return Ok(Typed::new(native("count", first.cast(&returns)?.expr)?, returns));
        }
        (Native::Count, Some(first)) => {
            let counted =
                if distinct && !(is_exact && is_simple) { first.normalized() } else { first };
            return Ok(Typed::new(native("count", counted.expr)?, returns));
        }
        (Native::Sum, Some(first)) if is_exact || !modifiers.is_sliding => {
            let total = native("sum", widened(first))?;
            return Ok(Typed::new(arrow_cast(total, data_type(&returns)), returns).conformed());
        }
        (Native::Average, Some(first)) if is_exact || !modifiers.is_sliding => {
            let total_type = match (first.column_type(), decimal_size(first.column_type())) {
                (ColumnType::Int128, _) | (_, None) => first.ty.clone(),
                (_, Some((_, scale))) => scalar(ColumnType::Decimal { precision: 38, scale }),
            };
            let count = Typed::bigint(native("count", first.expr.clone())?);
            let total = Typed::new(
                arrow_cast(native("sum", widened(first))?, data_type(&total_type)),
                total_type,
            );
            return Ok(average(vec![total, count], returns));
        }
        (Native::Extreme(name), Some(first)) if !is_exact => {
            let ordered = flip_floats(first.cast(&scalar(ColumnType::Float64))?);
            return flip_floats(Typed::bigint(native(name, ordered.expr)?)).cast(&returns);
        }
        (Native::Extreme(name), Some(first))
            if is_simple && *first.column_type() != ColumnType::Uuid =>
        {
            return Ok(Typed::new(native(name, first.expr)?, returns));
        }
        (Native::Same(name), Some(first)) if !modifiers.is_sliding => {
            return Ok(Typed::new(native(name, first.expr)?, returns));
        }
        _ => {}
    }
    let (gather, args) = Gather::new(name, chosen.reducer, args, &returns, modifiers);
    Ok(Typed::new(
        emit(Accumulate { function: Arc::new(gather.into()), args, distinct: false }),
        returns,
    ))
}

/// That of the overload which takes and returns exactly these types.
pub(super) fn reducer_for(name: &str, types: &[Column], returns: &Column) -> Option<Reducer> {
    let found = choose(name, types.iter().map(|ty| Typed::new(ident("$"), ty.clone())).collect());
    let is_same =
        |own: &Resolved<_>| own.returns == *returns && own.args.iter().map(|arg| &arg.ty).eq(types);
    found.ok().filter(is_same).map(|own| own.chosen.reducer)
}

pub(super) fn finite(spread: Vec<Typed>, returns: Column) -> Typed {
    each_row("finite", spread, returns, Nulls::Propagate, |row| reduce::finite_spread(row.float(0)))
}

/// Of a total and a count.
pub(super) fn average(args: Vec<Typed>, returns: Column) -> Typed {
    each_row("average", args, returns, Nulls::Propagate, |row| {
        Ok(reduce::quotient(row.get(0), &row.types[0], row.integer(1)))
    })
}

/// The value of a subquery, from the count of its rows and the value of any.
pub(crate) fn only_row(args: Vec<Typed>, returns: Column) -> Typed {
    each_row("only_row", args, returns, Nulls::Pass, |row| match row.integer(0) {
        0 | 1 => Ok(row.get(1).clone()),
        _ => Err(too_many_rows()),
    })
}

pub(crate) fn too_many_rows() -> Error {
    Error::invalid("a subquery that stands for one value has several rows")
        .with_hint("aggregate them, or add LIMIT 1")
}

/// In a type that no sum of it can overflow.
fn widened(value: Typed) -> Expr {
    match (value.column_type(), decimal_size(value.column_type())) {
        (ColumnType::Boolean, _) => arrow_cast(value.expr, DataType::Int64),
        (_, Some((..=20, scale))) => {
            arrow_cast(value.expr, DataType::Decimal128(38, scale.cast_signed()))
        }
        (_, Some((_, scale))) => {
            arrow_cast(value.expr, DataType::Decimal256(76, scale.cast_signed()))
        }
        (_, None) => value.expr,
    }
}

/// Doubles to integers in the same order, or back: DataFusion's `min` and `max` mishandle NaN.
pub(super) fn flip_floats(value: Typed) -> Typed {
    let flip = |bits: i64| bits ^ ((bits >> 63) & i64::MAX);
    let returns = scalar(if value.column_type().is_float() {
        ColumnType::Int64
    } else {
        ColumnType::Float64
    });
    kernel("float_order", vec![value], returns, move |args, rows| {
        let array = args[0].to_array(rows)?;
        Ok(match (array.as_primitive_opt::<Float64Type>(), array.as_primitive_opt::<Int64Type>()) {
            (Some(floats), _) => {
                Arc::new(floats.unary::<_, Int64Type>(|f| flip(f.to_bits().cast_signed())))
            }
            (_, Some(bits)) => {
                Arc::new(bits.unary::<_, Float64Type>(|b| f64::from_bits(flip(b).cast_unsigned())))
            }
            _ => array,
        })
    })
}

/// Aggregates the elements of the list that is the first of `args`.
pub(super) fn of_list(name: &str, mut args: Vec<Typed>) -> Result<Typed> {
    if !is_aggregate(name) {
        return Err(Error::not_found(format!("there is no aggregate function {name}")));
    }
    let element = Typed::new(Typed::null().expr, plain(args[0].ty.child(0)?));
    let list = std::mem::replace(&mut args[0], element);
    let Resolved { chosen, mut args, returns, .. } = choose(name, args)?;
    let types: Vec<_> = args.iter().map(|arg| arg.ty.clone()).collect();
    args[0] = list.cast(&Column::list("", types[0].clone()))?;
    Ok(each_row(format!("list_{name}"), args, returns, Nulls::Propagate, move |row| {
        let with_others = |item: &Value| {
            [item].into_iter().chain(row.values[1..].iter().copied()).cloned().collect()
        };
        let rows: Vec<Vec<_>> = row.list(0).iter().map(with_others).collect();
        let rows = rows.iter().map(Vec::as_slice).filter(|row| chosen.reducer.takes(row)).collect();
        chosen.reducer.run(Group {
            rows,
            types: &types,
            returns: row.returns,
            is_descending: false,
        })
    }))
}
