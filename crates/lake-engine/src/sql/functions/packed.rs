//! Our own functions as plain values, from which another process makes them again.
//!
//! A kernel is known by its name and types. So a worker builds the same call over stand-in
//! arguments, and takes the kernel out of that. The sender tries this first, and keeps what fails.

use std::sync::{Arc, OnceLock};

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::{
    AggregateUDF, Expr, LogicalPlan, ScalarUDF, WindowFunctionDefinition, ident,
};
use lake_spec::{Column, ColumnType, Value};
use serde::{Deserialize, Serialize};

use super::gather::PackedGather;
use super::kernel::{Kernel, opaque, pinned};
use super::{Typed, aggregate, arithmetic, call, compare, conditional, math, nested};
use crate::sql::syntax::Span;
use crate::{Error, ErrorKind, Result};

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct PackedFunctions {
    kernels: Vec<PackedKernel>,
    gathers: Vec<PackedGather>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct PackedKernel {
    name: String,
    /// Each with its value, if it is a constant that the kernel may have been made for.
    args: Vec<(Column, Option<Value>)>,
    returns: Column,
    span: Option<Span>,
}

type Unpacked = (Vec<Arc<ScalarUDF>>, Vec<Arc<AggregateUDF>>);

/// DataFusion finds a function by its name alone.
fn alias(name: &str, index: usize) -> String {
    format!("{name}#{index}")
}

impl PackedFunctions {
    /// Adds those of a plan, and returns it with their new names. An error is words that follow "since".
    pub(in crate::sql) fn pack(&mut self, plan: LogicalPlan) -> Result<LogicalPlan, String> {
        let mut stays = None;
        let mut visit = |expr: Expr| {
            let new = self.add(&expr).unwrap_or_else(|why| stays.replace(why).and(None));
            Ok(new.map_or(Transformed::no(expr), Transformed::yes))
        };
        let plan = plan
            .transform_up(|node| node.map_expressions(|expr| expr.transform_up(&mut visit)))
            .map_err(|error| error.to_string())?;
        stays.map_or(Ok(plan.data), Err)
    }

    fn add(&mut self, expr: &Expr) -> Result<Option<Expr>, String> {
        let aggregate = match expr {
            Expr::ScalarFunction(call) => return self.add_kernel(call),
            Expr::AggregateFunction(call) => &call.func,
            Expr::WindowFunction(call) => match &call.fun {
                WindowFunctionDefinition::AggregateUDF(function) => function,
                WindowFunctionDefinition::WindowUDF(_) => return Ok(None),
            },
            _ => return Ok(None),
        };
        if let Some(packed) = PackedGather::of(aggregate).filter(|own| !self.gathers.contains(own))
        {
            packed.unpack().ok_or_else(|| cannot_travel(&packed.function))?;
            self.gathers.push(packed);
        }
        Ok(None)
    }

    fn add_kernel(&mut self, call: &ScalarFunction) -> Result<Option<Expr>, String> {
        let Some(kernel) = Kernel::of(&call.func) else { return Ok(None) };
        let packed = PackedKernel::of(kernel, &call.args).ok_or_else(|| {
            let has_body = ["Transform_", "Filter_", "Reduce_", "try_"];
            match has_body.iter().any(|start| kernel.name.starts_with(start)) {
                true => "it has a lambda or TRY".into(),
                false => cannot_travel(&kernel.name),
            }
        })?;
        let index = self.kernels.iter().position(|own| *own == packed).unwrap_or_else(|| {
            self.kernels.push(packed);
            self.kernels.len() - 1
        });
        Ok(Some(kernel.aliased(alias(&kernel.name, index)).call(call.args.clone())))
    }

    pub(crate) fn unpack(&self) -> Result<Unpacked> {
        let unknown = |name: &str| Error::new(ErrorKind::Internal, cannot_travel(name));
        let kernels = self.kernels.iter().enumerate().map(|(index, own)| {
            let kernel = own.unpack().ok_or_else(|| unknown(&own.name))?;
            Ok(Arc::new(kernel.aliased(alias(&own.name, index))))
        });
        let gathers = (self.gathers.iter())
            .map(|own| own.unpack().map(Arc::new).ok_or_else(|| unknown(&own.function)));
        Ok((kernels.collect::<Result<_>>()?, gathers.collect::<Result<_>>()?))
    }
}

fn cannot_travel(name: &str) -> String {
    format!("the function {name} cannot be sent to a worker")
}

impl PackedKernel {
    /// `None` unless it can be unpacked.
    fn of(kernel: &Kernel, args: &[Expr]) -> Option<Self> {
        // These read a constant once, as they are made.
        let keeps_constants = super::is_among(
            &kernel.name,
            "date_part strptime try_strptime regexp_extract Nearest ToZero Down Up",
        );
        let packed = |with_constants: bool| {
            let arg = |(expr, ty): (&Expr, &Column)| {
                let arg = Typed::new(expr.clone(), ty.clone());
                let value = (with_constants && arg.is_constant()).then(|| arg.evaluate().ok());
                (arg.ty, value.flatten().filter(|value| *value != Value::Null))
            };
            Self {
                name: kernel.name.clone(),
                args: args.iter().zip(&kernel.types).map(arg).collect(),
                returns: kernel.returns.clone(),
                span: kernel.span.get().copied(),
            }
        };
        [keeps_constants, false].into_iter().map(packed).find(|own| own.unpack().is_some())
    }

    fn unpack(&self) -> Option<Kernel> {
        let stand_in = |(index, (ty, value)): (usize, &(Column, Option<Value>))| match value {
            Some(value) => Typed::value(value, ty).ok(),
            None => Some(Typed::new(ident(format!("${index}")), ty.clone())),
        };
        let args = self.args.iter().enumerate().map(stand_in).collect::<Option<Vec<_>>>()?;
        let (name, mut found) = (self.name.as_str(), None);
        let mut look = |expr: &Expr| {
            if let Expr::ScalarFunction(call) = expr
                && let Some(own) = Kernel::of(&call.func)
                && (&*own.name, &own.returns) == (name, &self.returns)
                && own.types.iter().eq(args.iter().map(|arg| &arg.ty))
                && call.args.iter().eq(args.iter().map(|arg| &arg.expr))
            {
                found.get_or_insert_with(|| own.clone());
            }
            Ok(TreeNodeRecursion::Continue)
        };
        let of_list = || aggregate::of_list(name.strip_prefix("list_")?, args.clone()).ok();
        let by_name = || call(name, args.clone()).ok();
        let calls =
            [of_no_function(name, args.clone(), self.returns.clone()), by_name(), of_list()];
        calls.iter().flatten().try_for_each(|own| own.expr.apply(&mut look).map(drop)).ok()?;
        found.map(|mut kernel| {
            kernel.span = self.span.map(OnceLock::from).unwrap_or_default();
            kernel
        })
    }
}

/// A call of a kernel that calling its name in SQL would not give.
fn of_no_function(name: &str, args: Vec<Typed>, returns: Column) -> Option<Typed> {
    let first = args.first()?.clone();
    // Calling an operator would widen these a second time.
    let is_decimal = |arg: &Typed| matches!(arg.column_type(), ColumnType::Decimal { .. });
    let are_two_decimals = args.len() == 2 && args.iter().all(is_decimal);
    Some(match name {
        "as_is" => Typed::new(opaque(first), returns),
        "pinned" => pinned(first),
        "key" => first.normalized(),
        "differs" => compare::any_differ([(first, args.get(1)?.clone())]).ok()?,
        "between" => compare::between_in_one_step(args),
        "coalesce" => conditional::eager_coalesce(args, returns),
        "finite" => aggregate::finite(args, returns),
        "average" => aggregate::average(args, returns),
        "only_row" => aggregate::only_row(args, returns),
        "float_order" => aggregate::flip_floats(first),
        "like" => call("~~", args).ok()?,
        "wide %" => arithmetic::wide_remainder(args, returns),
        "struct_pack" => {
            let names = returns.children.into_iter().map(|field| field.name);
            nested::pack(names.zip(args).collect()).ok()?
        }
        _ if name.starts_with("cast_to_") => first.convert(returns, false),
        _ if name.starts_with("try_cast_to_") => first.convert(returns, true),
        _ if let Some(operator) = name.strip_prefix("nested ") => {
            compare::compare(operator, first, args.get(1)?.clone()).ok()?
        }
        _ if let Some(index) = name.strip_prefix("field_") => {
            nested::field_at(first, index.parse().ok()?).ok()?
        }
        _ if let Some(op) = arithmetic::Op::named(name).filter(|_| are_two_decimals) => {
            arithmetic::exactly_as(op, args, returns)
        }
        _ => math::rounded(math::Rounding::named(name)?, args).ok()?,
    })
}

#[cfg(test)]
mod tests {
    use datafusion::logical_expr::ident;

    use super::*;
    use crate::sql::functions::{all, plain, signature};
    use crate::sql::parse_type;

    /// Types for a parameter, in the notation of signatures.
    fn types_for(parameter: &str) -> Vec<&str> {
        match parameter {
            "T" | "ANY" | "TEXT" => vec!["INTEGER", "VARCHAR", "DOUBLE", "INTEGER[]"],
            "T[]" | "LIST" => vec!["INTEGER[]", "VARCHAR[]", "DOUBLE[]", "INTEGER[][]"],
            "DECIMAL" => vec!["DECIMAL(9, 2)", "DECIMAL(38, 10)"],
            "STRUCT" => vec!["STRUCT(a INTEGER)"],
            "MAP" => vec!["MAP(VARCHAR, INTEGER)"],
            exact => vec![exact],
        }
    }

    #[test]
    fn every_function_of_columns_can_be_sent() {
        let (mut sent, mut kept) = (0, Vec::new());
        let overloads =
            all().flat_map(|own| signature::expand(own.signatures).map(|one| (own.names, one)));
        for (names, one) in overloads {
            for (count, choice) in
                (0..5).flat_map(|count| (0..4).map(move |choice| (count, choice)))
            {
                let Some((parameters, _)) = signature::parameters(&one, count) else { continue };
                let column = |(place, parameter)| {
                    let types = types_for(parameter);
                    let ty = plain(&parse_type(types[choice % types.len()]).unwrap());
                    Typed::new(ident(format!("c{place}")), ty)
                };
                let args: Vec<_> = parameters.into_iter().enumerate().map(column).collect();
                for built in names.split(' ').filter_map(|name| call(name, args.clone()).ok()) {
                    let check = |expr: &Expr| {
                        match PackedFunctions::default().add(expr) {
                            Ok(new) => sent += usize::from(new.is_some()),
                            Err(why) => kept.push(format!("{names}({one}): {why}")),
                        }
                        Ok(TreeNodeRecursion::Continue)
                    };
                    built.expr.apply(check).unwrap();
                }
            }
        }
        kept.dedup();
        assert_eq!(kept, [""; 0]);
        assert!(sent > 1000, "{sent}");
    }
}
