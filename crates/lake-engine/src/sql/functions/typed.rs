//! An expression with its type in DuckDB.

use std::sync::Arc;

use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{Expr, lit};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use datafusion::physical_expr::PhysicalExpr;
use lake_spec::arrow::{schema, to_array, to_values};
use lake_spec::{Column, ColumnType, Value};

use super::Operand;
use crate::rows::record_batch;
use crate::sql::safeguards::{with_both_zeros, with_lists_apart};
use crate::{Error, Result, runtime};

#[derive(Debug, Clone)]
pub(crate) struct Typed {
    pub(crate) expr: Expr,
    /// Always [`plain`], so that types compare with `==`.
    pub(crate) ty: Column,
    pub(crate) literal: Literal,
}

/// A literal takes on the type of what it stands beside, if it can.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Literal {
    No,
    Integer(i128),
    Text,
}

pub(crate) fn scalar(column_type: ColumnType) -> Column {
    Column::new("", column_type)
}

/// A column's type alone, without its name, id, default and label.
pub(crate) fn plain(column: &Column) -> Column {
    let children = column.children.iter().map(|child| plain(child).named(&child.name));
    Column::nested("", column.column_type.clone(), children.collect())
}

impl Typed {
    pub(crate) fn new(expr: Expr, ty: Column) -> Self {
        Self { expr, ty, literal: Literal::No }
    }

    pub(crate) fn null() -> Self {
        Self::new(lit(ScalarValue::Null), scalar(ColumnType::Null))
    }

    pub(crate) fn boolean(expr: Expr) -> Self {
        Self::new(expr, scalar(ColumnType::Boolean))
    }

    pub(crate) fn bigint(expr: Expr) -> Self {
        Self::new(expr, scalar(ColumnType::Int64))
    }

    pub(crate) fn text(text: impl Into<String>) -> Self {
        let expr = lit(ScalarValue::Utf8View(Some(text.into())));
        Self { expr, ty: scalar(ColumnType::Varchar), literal: Literal::Text }
    }

    pub(crate) fn value(value: &Value, ty: &Column) -> Result<Self> {
        Ok(Self::new(lit(ScalarValue::try_from_array(&to_array([value], ty)?, 0)?), plain(ty)))
    }

    /// A number literal, in the type that DuckDB gives it.
    pub(crate) fn number(digits: &str) -> Result<Self> {
        use ColumnType as T;
        let unsigned = digits.trim_start_matches('-');
        let candidates = match unsigned.split_once('.') {
            _ if digits.contains(['e', 'E']) => Vec::new(),
            Some((whole, fraction)) => {
                let size = |length: usize| u8::try_from(length).unwrap_or(u8::MAX);
                T::decimal(size(whole.len() + fraction.len()), size(fraction.len()))
                    .into_iter()
                    .collect()
            }
            None if unsigned.parse::<i32>().is_ok() => vec![T::Int32],
            None => vec![T::Int64, T::Int128, T::UInt128],
        };
        let mut parsed = candidates.into_iter().chain([T::Float64]).filter_map(|column_type| {
            Some((Value::parse_scalar(digits, &column_type)?, scalar(column_type)))
        });
        let (value, ty) = parsed.next().ok_or_else(|| super::out_of_range(digits))?;
        let literal = if let Value::Integer(n) = value { Literal::Integer(n) } else { Literal::No };
        Ok(Self { literal, ..Self::value(&value, &ty)? })
    }

    pub(crate) fn column_type(&self) -> &ColumnType {
        &self.ty.column_type
    }

    /// Whether it has the type of a bare `NULL`.
    pub(crate) fn is_null(&self) -> bool {
        self.ty.column_type == ColumnType::Null
    }

    pub(crate) fn operand(&self) -> Operand {
        Operand { ty: self.ty.clone(), literal: self.literal }
    }

    /// For one without a type: whether it is more than a NULL or a column of them.
    pub(super) fn can_fail(&self) -> bool {
        matches!(self.expr, Expr::ScalarFunction(_))
    }

    pub(crate) fn is_constant(&self) -> bool {
        let varies = |expr: &Expr| {
            Ok(matches!(expr, Expr::Column(_) | Expr::OuterReferenceColumn(..))
                || expr.is_volatile_node())
        };
        self.expr.exists(varies).is_ok_and(|varies| !varies)
    }

    /// The value of an expression that reads no column.
    pub(crate) fn evaluate(&self) -> Result<Value> {
        let array = match &self.expr {
            Expr::Literal(value, _) => value.to_array()?,
            _ => {
                let one_row = record_batch(schema(&[]), Vec::new(), 1)?;
                self.compile(DFSchema::empty())?.evaluate(&one_row)?.into_array(1)?
            }
        };
        Ok(to_values(&array, &self.ty)?.pop().unwrap_or(Value::Null))
    }

    /// Computes it now if it is a constant that does not fail, and says whether it is NULL.
    pub(super) fn fold(&mut self) -> bool {
        if !matches!(self.expr, Expr::Literal(..))
            && self.is_constant()
            && let Ok(folded) = self.evaluate().and_then(|value| Self::value(&value, &self.ty))
        {
            self.expr = folded.expr;
        }
        self.expr.as_literal().is_some_and(ScalarValue::is_null)
    }

    /// The value, where only a constant will do for `what`.
    pub(crate) fn constant(&self, what: &str) -> Result<Value> {
        match self.is_constant() {
            true => self.evaluate(),
            false => Err(Error::invalid(format!("{what} must be a constant"))),
        }
    }

    /// The same for a whole number; `None` for NULL.
    pub(crate) fn constant_integer(self, what: &str) -> Result<Option<i64>> {
        let value = self.cast(&scalar(ColumnType::Int64))?.constant(what)?;
        Ok(if let Value::Integer(number) = value { number.try_into().ok() } else { None })
    }

    /// The same for text.
    pub(crate) fn constant_text(&self, what: &str) -> Result<Option<String>> {
        Ok(self.constant(what)?.to_text(&self.ty))
    }

    /// Makes it ready to run on batches of `schema`.
    pub(crate) fn compile(&self, schema: DFSchema) -> Result<Arc<dyn PhysicalExpr>> {
        let (state, schema) = (runtime::shared_datafusion(), Arc::new(schema));
        let context = SimplifyContext::builder().with_schema(Arc::clone(&schema));
        let simplifier = ExprSimplifier::new(context.build());
        let expr = simplifier
            .simplify(simplifier.coerce(with_lists_apart(self.expr.clone())?, &schema)?)?;
        Ok(state.create_physical_expr(with_both_zeros(expr)?, &schema)?)
    }
}
