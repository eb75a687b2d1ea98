//! Small steps in building plans.

use std::sync::Arc;

use datafusion::arrow::datatypes::FieldRef;
use datafusion::catalog::{MemTable, TableProvider};
use datafusion::common::{NullEquality, TableReference, UnnestOptions};
use datafusion::datasource::provider_as_source;
use datafusion::functions_window::row_number::row_number_udwf;
use datafusion::logical_expr::expr::{Sort, WindowFunction};
use datafusion::logical_expr::{
    Aggregate, Expr, Filter, Join, JoinConstraint, JoinType, LogicalPlan, LogicalPlanBuilder,
    Projection, Union, Window, WindowFrame, cast,
};
use lake_spec::arrow::{column_of, schema, to_array};
use lake_spec::{Column, Value};

use super::{Binder, Field, Relation};
use crate::Result;
use crate::rows::record_batch;
use crate::sql::functions::{Typed, opaque, plain};
use crate::sql::join_order::counted;

pub(super) fn one_row() -> Result<Relation> {
    Ok(Relation { plan: LogicalPlanBuilder::empty(true).build()?, fields: Vec::new() })
}

pub(super) fn columns(plan: &LogicalPlan) -> Vec<Expr> {
    plan.schema().columns().into_iter().map(Expr::Column).collect()
}

pub(super) fn project(input: LogicalPlan, exprs: Vec<Expr>) -> Result<LogicalPlan> {
    Ok(LogicalPlan::Projection(Projection::try_new(exprs, Arc::new(input))?))
}

/// Keeps all the columns, and adds these.
pub(super) fn extend(input: LogicalPlan, exprs: Vec<Expr>) -> Result<LogicalPlan> {
    if exprs.is_empty() {
        return Ok(input);
    }
    let all = [columns(&input), exprs].concat();
    project(input, all)
}

pub(super) fn filter(input: LogicalPlan, conditions: Vec<Expr>) -> Result<LogicalPlan> {
    if conditions.is_empty() {
        return Ok(input);
    }
    Ok(LogicalPlan::Filter(Filter::try_new(conjunction(conditions)?, Arc::new(input))?))
}

fn conjunction(conditions: Vec<Expr>) -> Result<Expr> {
    let conditions = conditions.into_iter().map(|condition| Ok(Typed::boolean(condition)));
    Ok(crate::sql::functions::all_of(conditions)?.expr)
}

pub(super) fn aggregate(
    input: LogicalPlan,
    groups: Vec<Expr>,
    aggregates: Vec<Expr>,
) -> Result<LogicalPlan> {
    Ok(LogicalPlan::Aggregate(Aggregate::try_new(Arc::new(input), groups, aggregates)?))
}

/// The inputs must have the same names and types.
pub(super) fn union(mut inputs: Vec<LogicalPlan>) -> Result<LogicalPlan> {
    if inputs.len() == 1 {
        return Ok(inputs.remove(0));
    }
    Ok(LogicalPlan::Union(Union::try_new_with_loose_types(
        inputs.into_iter().map(Arc::new).collect(),
    )?))
}

/// Joins the rows for which all the conditions hold.
pub(super) fn join(
    left: LogicalPlan,
    right: LogicalPlan,
    kind: JoinType,
    conditions: Vec<Expr>,
) -> Result<LogicalPlan> {
    // DataFusion runs an outer join only if it has some condition, be that `true`.
    let condition = (kind != JoinType::Inner || !conditions.is_empty())
        .then(|| conjunction(conditions))
        .transpose()?;
    let (left, right, nulls) = (Arc::new(left), Arc::new(right), NullEquality::NullEqualsNothing);
    Ok(LogicalPlan::Join(Join::try_new(
        left,
        right,
        Vec::new(),
        condition,
        kind,
        JoinConstraint::On,
        nulls,
        false,
    )?))
}

pub(super) fn cross_join(left: LogicalPlan, right: LogicalPlan) -> Result<LogicalPlan> {
    join(left, right, JoinType::Inner, Vec::new())
}

/// A row for each position in the lists that are these columns.
pub(super) fn unnest(input: LogicalPlan, lists: &[Expr]) -> Result<LogicalPlan> {
    let lists = lists.iter().filter_map(|list| list.try_as_col().cloned()).collect();
    let options = UnnestOptions::new().with_preserve_nulls(false);
    Ok(LogicalPlanBuilder::from(without_keys(input)?)
        .unnest_columns_with_options(lists, options)?
        .build()?)
}

/// The function in a named call.
pub(super) fn window_function(call: &mut Expr) -> Option<&mut WindowFunction> {
    let Expr::Alias(alias) = call else { return None };
    if let Expr::WindowFunction(function) = alias.expr.as_mut() { Some(function) } else { None }
}

pub(super) fn window(
    mut function: WindowFunction,
    partition_by: Vec<Expr>,
    order_by: Vec<Sort>,
) -> Expr {
    function.params.window_frame = WindowFrame::new((!order_by.is_empty()).then_some(true));
    (function.params.partition_by, function.params.order_by) = (partition_by, order_by);
    function.into()
}

/// The same rows, of which DataFusion no longer knows that some columns are a key. It would go on
/// believing so above a step that repeats rows, and then drop other columns from a GROUP BY.
pub(super) fn without_keys(input: LogicalPlan) -> Result<LogicalPlan> {
    let keys: Vec<_> = input
        .schema()
        .functional_dependencies()
        .iter()
        .flat_map(|key| key.source_indices.clone())
        .collect();
    if keys.is_empty() {
        return Ok(input);
    }
    let column = |(index, (table, field)): (usize, (Option<&TableReference>, &FieldRef))| {
        let column = Expr::from((table, field));
        match keys.contains(&index) {
            true => opaque(Typed::new(column, plain(&column_of(field))))
                .alias_qualified(table.cloned(), field.name()),
            false => column,
        }
    };
    let exprs = input.schema().iter().enumerate().map(column).collect();
    project(input, exprs)
}

impl Binder<'_> {
    /// Adds these named window functions, with one step for all that sort alike.
    pub(super) fn windows(&self, plan: LogicalPlan, mut calls: Vec<Expr>) -> Result<LogicalPlan> {
        // DataFusion cannot always tell that it has sorted by an expression, as it can of a column.
        let mut computed: Vec<(Expr, Expr)> = Vec::new();
        for function in calls.iter_mut().filter_map(window_function) {
            let order_by = function.params.order_by.iter_mut().map(|key| &mut key.expr);
            for key in function
                .params
                .partition_by
                .iter_mut()
                .chain(order_by)
                .filter(|key| !matches!(key, Expr::Column(_) | Expr::Literal(..)))
            {
                let index = computed
                    .iter()
                    .position(|known| known.0.clone().unalias() == *key)
                    .unwrap_or_else(|| {
                        computed.push(self.named("key", key.clone()));
                        computed.len() - 1
                    });
                *key = computed[index].1.clone();
            }
        }
        let mut plan = extend(plan, computed.into_iter().map(|(expr, _)| expr).collect())?;
        let keys = |call: &mut Expr| {
            window_function(call)
                .map(|call| (call.params.partition_by.clone(), call.params.order_by.clone()))
        };
        while let Some(first) = calls.first_mut().map(keys) {
            let alike: Vec<_> = calls.extract_if(.., |call| keys(call) == first).collect();
            plan = LogicalPlan::Window(Window::try_new(alike, Arc::new(plan))?);
        }
        Ok(plan)
    }

    /// The rows of `provider`, under the names that `like` has for its columns.
    pub(super) fn scan_like(
        &self,
        provider: Arc<dyn TableProvider>,
        like: &LogicalPlan,
    ) -> Result<LogicalPlan> {
        let plan = self.scan("shared", provider, &[])?.plan;
        let named = columns(&plan).into_iter().zip(like.schema().columns());
        project(
            plan,
            named
                .map(|(expr, column)| expr.alias_qualified(column.relation, column.name))
                .collect(),
        )
    }

    /// Adds a column that numbers the rows of each partition from 1, and returns it.
    pub(super) fn number_rows(
        &self,
        input: LogicalPlan,
        partition_by: Vec<Expr>,
        order_by: Vec<Sort>,
    ) -> Result<(LogicalPlan, Expr)> {
        let function =
            window(WindowFunction::new(row_number_udwf(), Vec::new()), partition_by, order_by);
        let (function, number) = self.named("row_number", function);
        let plan = self.windows(input, vec![function])?;
        Ok((plan, cast(number, datafusion::arrow::datatypes::DataType::Int64)))
    }

    /// The plan that computes these fields, and has no other columns.
    pub(super) fn project(&self, input: LogicalPlan, mut fields: Vec<Field>) -> Result<Relation> {
        let mut exprs = Vec::new();
        for field in &mut fields {
            let (expr, column) = self.named(&field.name, std::mem::take(&mut field.value.expr));
            field.value = Typed::new(column, field.value.ty.clone());
            exprs.push(expr);
        }
        Ok(Relation { plan: project(input, exprs)?, fields })
    }

    /// The rows of a provider, whose fields are `columns` under any names.
    pub(super) fn scan(
        &self,
        name: &str,
        provider: Arc<dyn TableProvider>,
        columns: &[Column],
    ) -> Result<Relation> {
        let name = TableReference::bare(self.unique(name));
        let plan = LogicalPlanBuilder::scan(name, provider_as_source(provider), None)?.build()?;
        let field = |(column, expr): (&Column, Expr)| {
            Field::new(&column.name, Typed::new(expr, plain(column)))
        };
        Ok(Relation { fields: columns.iter().zip(self::columns(&plan)).map(field).collect(), plan })
    }

    /// Rows that are known while planning. Values that a row lacks are NULL.
    pub(super) fn scan_values(&self, columns: &[Column], rows: &[Vec<Value>]) -> Result<Relation> {
        let array = |(index, column)| {
            to_array(rows.iter().map(|row| row.get::<usize>(index).unwrap_or(&Value::Null)), column)
        };
        let arrays = columns.iter().enumerate().map(array).collect::<Result<_, _>>()?;
        let numbered =
            columns.iter().zip(0..).map(|(column, index)| plain(column).named(format!("c{index}")));
        let batch = record_batch(schema(&numbered.collect::<Vec<_>>()), arrays, rows.len())?;
        self.scan(
            "values",
            counted(
                Arc::new(MemTable::try_new(batch.schema(), vec![vec![batch]])?),
                rows.len() as u64,
            ),
            columns,
        )
    }
}
