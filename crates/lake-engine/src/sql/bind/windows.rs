//! Window functions.

use datafusion::common::ScalarValue;
use datafusion::logical_expr::expr::{NullTreatment, Sort, WindowFunction};
use datafusion::logical_expr::{
    Expr, WindowFrame, WindowFrameBound, WindowFrameUnits, WindowFunctionDefinition, cast, lit,
};
use lake_spec::arrow::data_type;
use lake_spec::{ColumnType, Value};

use super::aggregation::Aggregation;
use super::frame::Derived;
use super::{Binder, Env, Stage};
use crate::sql::functions::{self, Modifiers, Typed, case, compare, scalar};
use crate::sql::syntax::ast::{self, Bound, Call, Window};
use crate::{Error, Result, runtime};

pub(super) const WINDOW_FUNCTIONS: [&str; 12] = [
    "row_number",
    "rank",
    "dense_rank",
    "rank_dense",
    "percent_rank",
    "cume_dist",
    "ntile",
    "lag",
    "lead",
    "first_value",
    "last_value",
    "nth_value",
];

pub(super) fn sort(key: Typed, order: &ast::Order) -> Sort {
    Sort::new(key.sort_key().expr, order.descending != Some(true), order.nulls_first == Some(true))
}

impl Binder<'_> {
    pub(super) fn window_call(
        &self,
        name: &str,
        call: &Call,
        window: &Window,
        args: &[ast::Expr],
        env: Env,
    ) -> Result<Typed> {
        let frame = env.frame_for(Stage::Windows)?;
        let env = env.clause("a window function", Stage::Aggregates);
        let keys =
            self.exprs(&window.partition_by, env)?.into_iter().filter(|key| !key.is_constant());
        let partition_by: Vec<_> = keys.map(|key| key.sort_key().expr).collect();
        let keys = window
            .order_by
            .iter()
            .map(|order| self.expr(&order.expr, env))
            .collect::<Result<Vec<_>>>()?;
        let window_frame = self.window_frame(window, &keys, env)?;
        let keys = if window_frame.units == WindowFrameUnits::Range && has_offset(window) {
            keys.into_iter().map(as_range_key).collect::<Result<_>>()?
        } else {
            keys
        };
        let mut order_by: Vec<_> =
            keys.into_iter().zip(&window.order_by).map(|(key, order)| sort(key, order)).collect();
        window_frame.regularize_order_bys(&mut order_by)?;
        let emit = |function: WindowFunctionDefinition,
                    args: Vec<Expr>,
                    filter: Option<Box<Expr>>,
                    distinct| {
            let mut function = WindowFunction::new(function, args);
            let params = &mut function.params;
            (params.partition_by, params.order_by) = (partition_by.clone(), order_by.clone());
            (params.window_frame, params.filter) = (window_frame.clone(), filter);
            params.distinct = distinct;
            params.null_treatment = call.ignore_nulls.then_some(NullTreatment::IgnoreNulls);
            self.derive(frame, name, Derived::Window(function.into()))
        };

        let name = match name {
            "first" if call.order_by.is_empty() && call.filter.is_none() => "first_value",
            "last" if call.order_by.is_empty() && call.filter.is_none() => "last_value",
            "rank_dense" => "dense_rank",
            other => other,
        };
        if functions::is_aggregate(name) && !call.ignore_nulls {
            let Aggregation { args, filter, modifiers } =
                self.aggregation(name, call, args, env)?;
            let is_sliding = !window_frame.start_bound.is_unbounded();
            let modifiers = Modifiers { is_window: true, is_sliding, ..modifiers };
            return functions::aggregate(name, args, modifiers, &mut |accumulate| {
                emit(
                    accumulate.function.into(),
                    accumulate.args,
                    filter.clone(),
                    accumulate.distinct,
                )
            });
        }
        let function = runtime::functions().window_functions().get(name);
        let function =
            function.ok_or_else(|| Error::invalid(format!("{name} is no window function")))?;
        if call.distinct || call.filter.is_some() || !call.order_by.is_empty() {
            return Err(Error::unsupported(format!(
                "{name} takes no DISTINCT, FILTER or ORDER BY of its own"
            )));
        }
        positional(name, self.exprs(args, env)?, call.ignore_nulls, &|args| {
            emit(function.clone().into(), args, None, false)
        })
    }

    fn window_frame(&self, window: &Window, keys: &[Typed], env: Env) -> Result<WindowFrame> {
        // Without offsets the two mean the same, and DataFusion has ranges only of some types.
        let has_ranges = |key: &Typed| {
            !key.column_type().is_nested()
                && !matches!(
                    key.column_type(),
                    ColumnType::Blob | ColumnType::Uuid | ColumnType::Interval
                )
        };
        let peers = if keys.iter().all(has_ranges) {
            WindowFrameUnits::Range
        } else {
            WindowFrameUnits::Groups
        };
        let Some((units, [start, end])) = &window.frame else {
            let frame = WindowFrame::new((!keys.is_empty()).then_some(false));
            return Ok(if keys.is_empty() {
                frame
            } else {
                WindowFrame::new_bounds(peers, frame.start_bound, frame.end_bound)
            });
        };
        let units = match *units {
            "ROWS" => WindowFrameUnits::Rows,
            "RANGE" if has_offset(window) => WindowFrameUnits::Range,
            "RANGE" => peers,
            _ => WindowFrameUnits::Groups,
        };
        let offset = |offset: &Option<ast::Expr>| -> Result<ScalarValue> {
            let Some(offset) = offset else { return Ok(ScalarValue::UInt64(None)) };
            let ty = match (units, keys) {
                (WindowFrameUnits::Range, [key]) if key.column_type().is_numeric() => {
                    key.ty.clone()
                }
                (WindowFrameUnits::Range, [_]) => scalar(ColumnType::Interval),
                (WindowFrameUnits::Range, _) => {
                    return Err(Error::invalid("RANGE with an offset needs one ORDER BY key"));
                }
                _ => scalar(ColumnType::UInt64),
            };
            let mut given = self.detached(offset, "a window frame", env)?;
            if given.column_type().is_integer()
                && keys.first().is_some_and(|key| *key.column_type() == ColumnType::Date)
                && ty.column_type == ColumnType::Interval
            {
                given = functions::call("to_days", vec![given])?;
            }
            let (value, zero) = (
                given.clone().cast(&ty)?,
                Typed::text(if ty.column_type.is_numeric() { "0" } else { "0 days" }),
            );
            let checks = [compare(">=", value.clone(), zero), compare("=", value.clone(), given)];
            if functions::all_of(checks)?.evaluate().ok() != Some(Value::Boolean(true)) {
                return Err(Error::invalid(format!(
                    "this offset must be a {} that is not negative",
                    ty.sql_type()
                ))
                .at(offset.span));
            }
            // DataFusion adds a row's number to it.
            let amount = match value.evaluate()? {
                Value::Integer(rows) if units != WindowFrameUnits::Range => {
                    Value::Integer(rows.min(1 << 60))
                }
                other => other,
            };
            Ok(Typed::value(&amount, &ty)?.expr.as_literal().cloned().unwrap_or(ScalarValue::Null))
        };
        let bound = |bound: &Bound| -> Result<_> {
            Ok(match bound {
                Bound::Preceding(amount) => WindowFrameBound::Preceding(offset(amount)?),
                Bound::CurrentRow => WindowFrameBound::CurrentRow,
                Bound::Following(amount) => WindowFrameBound::Following(offset(amount)?),
            })
        };
        Ok(WindowFrame::new_bounds(units, bound(start)?, bound(end)?))
    }
}

fn has_offset(window: &Window) -> bool {
    let mut bounds = window.frame.iter().flat_map(|(_, bounds)| bounds);
    bounds.any(|bound| matches!(bound, Bound::Preceding(Some(_)) | Bound::Following(Some(_))))
}

/// An offset can be any interval, which DataFusion subtracts exactly only from a timestamp.
fn as_range_key(key: Typed) -> Result<Typed> {
    match key.column_type() {
        ColumnType::Date => key.cast(&scalar(ColumnType::TIMESTAMP)),
        ColumnType::Time => functions::call(
            "+",
            vec![Typed::value(&Value::Date(0), &scalar(ColumnType::Date))?, key],
        ),
        _ => Ok(key),
    }
}

/// The functions of a row's place in its window, which DataFusion computes.
fn positional(
    name: &str,
    mut args: Vec<Typed>,
    ignore_nulls: bool,
    emit: &dyn Fn(Vec<Expr>) -> Expr,
) -> Result<Typed> {
    let typed = |expr, column_type| {
        let ty = scalar(column_type);
        Ok(Typed::new(cast(expr, data_type(&ty)), ty))
    };
    if let Some(value) = args.first_mut().filter(|value| value.is_null()) {
        *value = value.clone().cast(&scalar(ColumnType::Int32))?;
    }
    let number = |arg: &Typed| arg.clone().constant_integer(&format!("the number in {name}"));
    match (name, args.as_slice()) {
        ("row_number" | "rank" | "dense_rank", []) => typed(emit(Vec::new()), ColumnType::Int64),
        ("percent_rank" | "cume_dist", []) => typed(emit(Vec::new()), ColumnType::Float64),
        ("ntile", [count]) => match number(count)? {
            Some(count @ 1..) => typed(emit(vec![lit(count)]), ColumnType::Int64),
            Some(_) => Err(Error::invalid("ntile needs a positive number of tiles")),
            None => Typed::null().cast(&scalar(ColumnType::Int64)),
        },
        ("first_value" | "last_value", [value]) => {
            Ok(Typed::new(emit(vec![value.expr.clone()]), value.ty.clone()))
        }
        ("nth_value", [value, position]) => match number(position)? {
            Some(position @ 1..) => {
                Ok(Typed::new(emit(vec![value.expr.clone(), lit(position)]), value.ty.clone()))
            }
            _ => Typed::null().cast(&value.ty),
        },
        ("lag" | "lead", [value, rest @ ..]) if rest.len() <= 2 => {
            let Some(offset) = rest.first().map_or(Ok(Some(1)), number)? else {
                return Typed::null().cast(&value.ty);
            };
            if offset == 0 {
                return value.clone().cast(&value.ty);
            }
            let offset = lit(offset.clamp(-(1 << 40), 1 << 40));
            let moved =
                Typed::new(emit(vec![value.expr.clone(), offset.clone()]), value.ty.clone());
            let Some(default) = rest.get(1) else { return Ok(moved) };
            // DataFusion takes only a constant for the default.
            let probe =
                if ignore_nulls { moved.expr.clone() } else { emit(vec![lit(true), offset]) };
            case(vec![Typed::boolean(probe.is_null()), default.clone().cast(&value.ty)?, moved])
        }
        _ => Err(Error::invalid(format!("{name} cannot take {} arguments", args.len()))),
    }
}
