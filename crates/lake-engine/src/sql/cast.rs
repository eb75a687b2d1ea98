//! `CAST` and `TRY_CAST` with DuckDB's types and rounding, as a function.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, new_null_array};
use datafusion::arrow::compute::concat;
use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ExprSchemable, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF,
    ScalarUDFImpl, Signature, Volatility,
};
use lake_spec::arrow::{Match, cast, check_cast, column_of, data_type, field};
use lake_spec::{Column, ColumnType};

use super::operands::type_of;
use super::parser::parse_text;
use super::types::parse_type;
use crate::Error;

const CAST: &str = "CAST to ";
const TRY_CAST: &str = "TRY_CAST to ";

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct LakeCast {
    name: String,
    to: Column,
    /// Whether a value that does not fit becomes NULL, rather than an error.
    is_try: bool,
    signature: Signature,
}

impl LakeCast {
    pub(super) fn function(to: Column, is_try: bool) -> Arc<ScalarUDF> {
        let (name, signature) =
            (Self::function_name(&to, is_try), Signature::any(1, Volatility::Immutable));
        Arc::new(Self { name, to, is_try, signature }.into())
    }

    /// A name that no query can hold, since those are folded.
    pub(super) fn function_name(to: &Column, is_try: bool) -> String {
        format!("{}{}", if is_try { TRY_CAST } else { CAST }, to.sql_type())
    }

    pub(super) fn from_function_name(name: &str) -> Option<Arc<ScalarUDF>> {
        let type_name = name.strip_prefix(CAST).or_else(|| name.strip_prefix(TRY_CAST))?;
        Some(Self::function(parse_text(type_name, parse_type).ok()?, name.starts_with(TRY_CAST)))
    }

    fn cast(&self, array: &ArrayRef, from: &Column) -> Result<ArrayRef> {
        match cast(array, from, &self.to, Match::Name) {
            Err(_) if self.is_try && array.len() > 1 => {
                let half = array.len() / 2;
                let halves = [
                    self.cast(&array.slice(0, half), from)?,
                    self.cast(&array.slice(half, array.len() - half), from)?,
                ];
                Ok(concat(&[halves[0].as_ref(), halves[1].as_ref()])?)
            }
            Err(_) if self.is_try => Ok(new_null_array(&data_type(&self.to), array.len())),
            outcome => Ok(outcome.map_err(Error::from)?),
        }
    }
}

impl ScalarUDFImpl for LakeCast {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(data_type(&self.to))
    }

    fn return_field_from_args(&self, args: ReturnFieldArgs) -> Result<FieldRef> {
        for from in args.arg_fields.iter().filter(|_| !self.is_try) {
            check_cast(&column_of(from), &self.to).map_err(Error::from)?;
        }
        Ok(Arc::new(field(&self.to).with_name(&self.name)))
    }

    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let ([value], [from]) = (args.args.as_slice(), args.arg_fields.as_slice()) else {
            return Err(Error::invalid("a cast takes one value").into());
        };
        let from = column_of(from);
        Ok(match value {
            ColumnarValue::Array(array) => self.cast(array, &from)?.into(),
            ColumnarValue::Scalar(scalar) => {
                ScalarValue::try_from_array(&self.cast(&scalar.to_array()?, &from)?, 0)?.into()
            }
        })
    }

    /// A cast that cannot change a value is left to DataFusion, which can prune through its own.
    fn simplify(
        &self,
        mut args: Vec<Expr>,
        context: &SimplifyContext,
    ) -> Result<ExprSimplifyResult> {
        let to = &self.to.column_type;
        let from =
            args.first().map_or(ColumnType::Null, |arg| type_of(arg, context.schema()).column_type);
        let widens = from
            .integer_range()
            .zip(to.integer_range())
            .is_some_and(|(a, b)| b.0 <= a.0 && a.1 <= b.1 && b.1 < i128::MAX);
        let is_same = from == *to && !to.is_nested() && field(&self.to).metadata().is_empty();
        Ok(match args.pop_if(|_| widens || is_same) {
            Some(arg) => ExprSimplifyResult::Simplified(
                arg.cast_to(&data_type(&self.to), context.schema().as_ref())?,
            ),
            None => ExprSimplifyResult::Original(args),
        })
    }
}
