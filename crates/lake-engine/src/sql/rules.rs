//! Where expressions are planned otherwise than DataFusion would.

use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::common::{Column as ColumnRef, DFSchema, Result, ScalarValue, TableReference};
use datafusion::functions::core::expr_fn::get_field;
use datafusion::functions::math::expr_fn::power;
use datafusion::logical_expr::planner::{
    ExprPlanner, PlannerResult, RawBinaryExpr, RawFieldAccessExpr,
};
use datafusion::logical_expr::{Expr, ExprSchemable, GetFieldAccess};
use datafusion::sql::sqlparser::ast::BinaryOperator;
use lake_spec::{Column, ColumnType, same_name};

use super::operands::{cast_to, give_way, type_of};

#[derive(Debug)]
pub(crate) struct ExprRules;

/// A struct's field of that name in any case, since structs keep their spelling in the plan.
fn member<'a>(data_type: &'a DataType, name: &str) -> Option<&'a Field> {
    let DataType::Struct(fields) = data_type else { return None };
    fields.iter().map(AsRef::as_ref).find(|field: &&Field| same_name(field.name(), name))
}

impl ExprPlanner for ExprRules {
    fn plan_binary_op(
        &self,
        mut expr: RawBinaryExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawBinaryExpr>> {
        use BinaryOperator as Op;
        let types = || [&expr.left, &expr.right].map(|side| type_of(side, schema).column_type);
        let are_numbers = || types().iter().all(|t| t.is_numeric() || *t == ColumnType::Null);
        let any = |wanted: ColumnType| types().contains(&wanted);
        let common = match expr.op {
            // DataFusion checks these before `Operands` runs, and would refuse a UUID beside text.
            Op::Eq | Op::NotEq | Op::Lt | Op::LtEq | Op::Gt | Op::GtEq => {
                give_way(&mut expr.left, &expr.right, schema);
                give_way(&mut expr.right, &expr.left, schema);
                None
            }
            Op::Divide
                if are_numbers() && any(ColumnType::Float32) && !any(ColumnType::Float64) =>
            {
                Some(ColumnType::Float32)
            }
            Op::Divide | Op::BitwiseXor if are_numbers() => Some(ColumnType::Float64),
            Op::Plus | Op::Minus | Op::Multiply | Op::Modulo
                if are_numbers() && any(ColumnType::Float64) =>
            {
                Some(ColumnType::Float64)
            }
            _ => None,
        };
        for side in [&mut expr.left, &mut expr.right] {
            if let Some(common) =
                common.clone().filter(|common| type_of(side, schema).column_type != *common)
            {
                cast_to(side, Column::new("", common));
            }
        }
        match expr.op {
            Op::BitwiseXor => return Ok(PlannerResult::Planned(power(expr.left, expr.right))),
            Op::DuckIntegerDivide => expr.op = Op::Divide,
            _ => {}
        }
        Ok(PlannerResult::Original(expr))
    }

    fn plan_field_access(
        &self,
        mut access: RawFieldAccessExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawFieldAccessExpr>> {
        if let GetFieldAccess::NamedStructField { name: ScalarValue::Utf8(Some(name)) } =
            &mut access.field_access
            && let Ok(data_type) = access.expr.get_type(schema)
            && let Some(field) = member(&data_type, name)
        {
            name.clone_from(field.name());
        }
        Ok(PlannerResult::Original(access))
    }

    fn plan_compound_identifier(
        &self,
        field: &Field,
        qualifier: Option<&TableReference>,
        names: &[String],
    ) -> Result<PlannerResult<Vec<Expr>>> {
        let (mut expr, mut current) =
            (Expr::Column(ColumnRef::from((qualifier, field))), Some(field));
        for name in names {
            current = current.and_then(|parent| member(parent.data_type(), name));
            expr = get_field(expr, current.map_or(name, Field::name).as_str());
        }
        Ok(PlannerResult::Planned(expr))
    }
}
