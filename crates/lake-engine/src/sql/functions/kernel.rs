//! Scalar functions of our own, as DataFusion runs them.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, OnceLock};

use datafusion::arrow::array::{Array, ArrayRef};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{Result as DataFusionResult, ScalarValue};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use lake_spec::arrow::{Match, cast, data_type, to_array, to_values};
use lake_spec::{Column, Interval, Value};

use super::Typed;
use crate::Result;
use crate::sql::syntax::Span;

type Run = dyn Fn(&[ColumnarValue], usize) -> Result<ArrayRef> + Send + Sync;

/// Two kernels are the same if their names and types are, so a name must say all that a body captures.
#[derive(Clone)]
pub(super) struct Kernel {
    pub(super) name: String,
    pub(super) types: Vec<Column>,
    pub(super) returns: Column,
    /// What DataFusion calls it in a plan that goes to workers.
    alias: Option<String>,
    signature: Signature,
    /// Stands for arguments that are too large to hash each time that DataFusion asks for a name.
    large_arguments: Option<String>,
    /// Where its errors point.
    pub(super) span: OnceLock<Span>,
    run: Arc<Run>,
}

impl Kernel {
    pub(super) fn of(function: &ScalarUDF) -> Option<&Self> {
        function.inner().downcast_ref()
    }

    pub(super) fn aliased(&self, alias: String) -> ScalarUDF {
        Self { alias: Some(alias), ..self.clone() }.into()
    }
}

/// What a NULL argument does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Nulls {
    /// It makes the result NULL.
    Propagate,
    /// The body gets it.
    Pass,
}

/// A function of whole columns, which also gets the number of rows.
pub(super) fn kernel(
    name: impl Into<String>,
    args: Vec<Typed>,
    returns: Column,
    run: impl Fn(&[ColumnarValue], usize) -> Result<ArrayRef> + Send + Sync + 'static,
) -> Typed {
    with_volatility(name.into(), Volatility::Immutable, args, returns, Box::new(run))
}

pub(super) fn with_volatility(
    name: String,
    volatility: Volatility,
    args: Vec<Typed>,
    returns: Column,
    run: Box<Run>,
) -> Typed {
    let signature = match args.len() {
        0 => Signature::nullary(volatility),
        count => Signature::any(count, volatility),
    };
    let (exprs, types): (Vec<_>, _) = args.into_iter().map(|arg| (arg.expr, arg.ty)).unzip();
    let mut parts = 0;
    let mut is_one_too_many = |_: &Expr| {
        parts += 1;
        Ok(parts > 40)
    };
    let is_large = exprs.iter().any(|arg| arg.exists(&mut is_one_too_many).unwrap_or(true));
    let large_arguments = is_large.then(|| fingerprint(&exprs));
    let kernel = Kernel {
        name,
        types,
        returns: returns.clone(),
        signature,
        large_arguments,
        alias: None,
        span: OnceLock::new(),
        run: run.into(),
    };
    Typed::new(ScalarUDF::from(kernel).call(exprs), returns)
}

/// A function of one row at a time.
pub(crate) fn each_row(
    name: impl Into<String>,
    args: Vec<Typed>,
    returns: Column,
    nulls: Nulls,
    body: impl Fn(&Row) -> Result<Value> + Send + Sync + 'static,
) -> Typed {
    let run = row_by_row(&args, &returns, nulls, body);
    kernel(name, args, returns, run)
}

pub(super) fn row_by_row<F: Fn(&Row) -> Result<Value> + Send + Sync + 'static>(
    args: &[Typed],
    returns: &Column,
    nulls: Nulls,
    body: F,
) -> impl Fn(&[ColumnarValue], usize) -> Result<ArrayRef> + Send + Sync + use<F> {
    let types: Vec<_> = args.iter().map(|arg| arg.ty.clone()).collect();
    let returns = returns.clone();
    move |args, rows| {
        let columns =
            args.iter().zip(&types).map(|(arg, ty)| Ok(to_values(&arg.to_array(1)?, ty)?));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let (mut values, mut results) = (Vec::new(), Vec::with_capacity(rows));
        for index in 0..rows {
            values.clear();
            // A constant has one value for all rows.
            values.extend(columns.iter().filter_map(|column| column.get(index).or(column.first())));
            let is_null =
                nulls == Nulls::Propagate && values.iter().any(|v| matches!(v, Value::Null));
            let row = Row { values: &values, types: &types, returns: &returns };
            results.push(if is_null { Value::Null } else { body(&row)? });
        }
        Ok(to_array(&results, &returns)?)
    }
}

/// Points the errors of this very node at `span`, unless a part of the statement has claimed it.
pub(crate) fn locate(expr: &Expr, span: Span) {
    if let Expr::ScalarFunction(call) = expr
        && let Some(kernel) = Kernel::of(&call.func)
    {
        kernel.span.get_or_init(|| span);
    }
}

/// The name and the arguments of a call of one of our own functions.
pub(crate) fn as_kernel(expr: &Expr) -> Option<(&str, &[Expr])> {
    let Expr::ScalarFunction(call) = expr else { return None };
    Some((&Kernel::of(&call.func)?.name, &call.args))
}

/// Whether `expr` has a function that fails on some ordinary values, which a query may first filter out.
pub(crate) fn can_reject_input(expr: &Expr) -> bool {
    const FUNCTIONS: &str =
        "strptime make_date make_time make_timestamp ln log log2 log10 sqrt asin acos chr error";
    let rejects = |part: &Expr| {
        let Expr::ScalarFunction(call) = part else { return Ok(false) };
        let kernel = Kernel::of(&call.func);
        Ok(kernel.is_some_and(|kernel| match kernel.types.as_slice() {
            [from] if kernel.name.starts_with("cast_to_") => {
                *from != kernel.returns
                    && !super::cast::widens(&from.column_type, &kernel.returns.column_type)
            }
            _ => super::is_among(&kernel.name, FUNCTIONS),
        }))
    };
    expr.exists(rejects).unwrap_or(true)
}

/// The same values, of which DataFusion can conclude nothing.
pub(crate) fn opaque(value: Typed) -> Expr {
    let returns = value.ty.clone();
    kernel("as_is", vec![value], returns, |args, rows| Ok(args[0].to_array(rows)?)).expr
}

/// A value that is computed at its own place in the plan. DataFusion would otherwise move it below a
/// join, where it could fail on rows that the join leaves out.
pub(crate) fn pinned(value: Typed) -> Typed {
    let (returns, run) =
        (value.ty.clone(), |args: &[ColumnarValue], rows| Ok(args[0].to_array(rows)?));
    with_volatility("pinned".into(), Volatility::Volatile, vec![value], returns, Box::new(run))
}

pub(super) fn fingerprint(value: &impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:x}", hasher.finish())
}

/// The arguments of one call. One that is absent or NULL reads as empty, or as zero.
pub(crate) struct Row<'a> {
    pub(crate) values: &'a [&'a Value],
    pub(super) types: &'a [Column],
    pub(super) returns: &'a Column,
}

impl Row<'_> {
    pub(crate) fn get(&self, index: usize) -> &Value {
        self.values.get(index).unwrap_or(&&Value::Null)
    }

    pub(super) fn has(&self, index: usize) -> bool {
        *self.get(index) != Value::Null
    }

    pub(super) fn text(&self, index: usize) -> &str {
        if let Value::Text(text) = self.get(index) { text } else { "" }
    }

    pub(super) fn bytes(&self, index: usize) -> &[u8] {
        if let Value::Blob(bytes) = self.get(index) { bytes } else { self.text(index).as_bytes() }
    }

    /// An integer, the digits of a decimal, or the count in a date, time or timestamp.
    pub(crate) fn integer(&self, index: usize) -> i128 {
        match self.get(index) {
            Value::Integer(number) | Value::Decimal(number) => *number,
            Value::Unsigned(number) => i128::try_from(*number).unwrap_or(i128::MAX),
            Value::Date(days) => (*days).into(),
            Value::Time(ticks) | Value::Timestamp(ticks) => (*ticks).into(),
            _ => 0,
        }
    }

    pub(super) fn float(&self, index: usize) -> f64 {
        if let Value::Float(number) = self.get(index) { *number } else { 0.0 }
    }

    pub(super) fn interval(&self, index: usize) -> Interval {
        if let Value::Interval(interval) = self.get(index) {
            *interval
        } else {
            Interval::default()
        }
    }

    pub(super) fn list(&self, index: usize) -> &[Value] {
        if let Value::List(items) | Value::Struct(items) = self.get(index) { items } else { &[] }
    }

    pub(super) fn entries(&self, index: usize) -> &[(Value, Value)] {
        if let Value::Map(entries) = self.get(index) { entries } else { &[] }
    }

    /// An argument as text, for an error.
    pub(super) fn shown(&self, index: usize) -> String {
        self.types.get(index).and_then(|ty| self.get(index).to_text(ty)).unwrap_or_default()
    }
}

impl ScalarUDFImpl for Kernel {
    fn name(&self) -> &str {
        self.alias.as_ref().unwrap_or(&self.name)
    }

    /// Short, since DataFusion names each level of an expression anew, and yet telling any two apart.
    fn schema_name(&self, args: &[Expr]) -> DataFusionResult<String> {
        let arguments = self.large_arguments.as_ref().ok_or(args);
        Ok(format!("{}#{}", self.name, fingerprint(&(self, arguments))))
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> DataFusionResult<DataType> {
        Ok(data_type(&self.returns))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> DataFusionResult<ColumnarValue> {
        let is_constant = self.signature.volatility == Volatility::Immutable
            && call.number_rows > 0
            && call.args.iter().all(|arg| matches!(arg, ColumnarValue::Scalar(_)));
        let run = || -> Result<_> {
            let array = match call.number_rows {
                0 => to_array([], &self.returns)?,
                rows => (self.run)(&call.args, if is_constant { 1 } else { rows })?,
            };
            // This gives every NaN the one form that Arrow sorts last.
            match self.returns.column_type.is_float() {
                true => Ok(cast(&array, &self.returns, &self.returns, Match::Name)?),
                false => Ok(array),
            }
        };
        let array: Arc<dyn Array> = run().map_err(|error| match self.span.get() {
            Some(span) => error.at(*span),
            None => error,
        })?;
        Ok(if is_constant { ScalarValue::try_from_array(&array, 0)?.into() } else { array.into() })
    }
}

impl std::fmt::Debug for Kernel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name)
    }
}

impl PartialEq for Kernel {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, &self.types, &self.returns) == (&other.name, &other.types, &other.returns)
    }
}

impl Eq for Kernel {}

impl Hash for Kernel {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.name, &self.types, &self.returns).hash(state);
    }
}
