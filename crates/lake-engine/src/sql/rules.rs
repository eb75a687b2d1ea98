//! Where expressions are planned otherwise than DataFusion would.

use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::common::{Column as ColumnRef, DFSchema, Result, ScalarValue, TableReference};
use datafusion::functions::core::expr_fn::get_field;
use datafusion::logical_expr::planner::{
    ExprPlanner, PlannerResult, RawBinaryExpr, RawFieldAccessExpr,
};
use datafusion::logical_expr::{Expr, ExprSchemable, GetFieldAccess};
use datafusion::sql::sqlparser::ast::BinaryOperator;
use lake_spec::arrow::column_of;
use lake_spec::{ColumnType, same_name};

use super::cast::LakeCast;

#[derive(Debug)]
pub(crate) struct ExprRules;

/// A struct's field of that name in any case, since structs keep their spelling in the plan.
fn member<'a>(data_type: &'a DataType, name: &str) -> Option<&'a Field> {
    let DataType::Struct(fields) = data_type else { return None };
    fields.iter().map(AsRef::as_ref).find(|field: &&Field| same_name(field.name(), name))
}

/// Text in quotes takes the type of what it is compared with.
fn adopt_type(literal: &mut Expr, other: &Expr, schema: &DFSchema) {
    let (Expr::Literal(ScalarValue::Utf8(_), _), Ok((_, field))) =
        (&*literal, other.to_field(schema))
    else {
        return;
    };
    let column = column_of(&field);
    let column_type = &column.column_type;
    // A cast to an integer or a decimal would round, and `x = '2.5'` would find 3.
    let is_text_or_number =
        matches!(column_type, ColumnType::Varchar | ColumnType::Json | ColumnType::Null)
            || column_type.is_numeric();
    if !is_text_or_number && column.check_supported().is_ok() {
        *literal = LakeCast::function(column, false).call(vec![literal.clone()]);
    }
}

impl ExprPlanner for ExprRules {
    fn plan_binary_op(
        &self,
        mut expr: RawBinaryExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawBinaryExpr>> {
        use BinaryOperator as Op;
        if matches!(expr.op, Op::Eq | Op::NotEq | Op::Lt | Op::LtEq | Op::Gt | Op::GtEq) {
            adopt_type(&mut expr.left, &expr.right, schema);
            adopt_type(&mut expr.right, &expr.left, schema);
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
