//! `UPDATE` and `DELETE` as the edits that the sink takes, and the parts that all edits share.

use std::sync::Arc;

use datafusion::logical_expr::{LogicalPlan, lit};
use lake_catalog::Table;
use lake_spec::{Column, ColumnType, sql_name};

use super::frame::Frame;
use super::{Binder, Env, Field, Relation, Stage, Trace};
use crate::lineage::EdgeKind;
use crate::lineage::stored::full_name;
use crate::names::find_column;
use crate::scan::Virtual;
use crate::scope::Scope;
use crate::sql::defaults::default_of;
use crate::sql::functions::{Typed, plain, scalar};
use crate::sql::syntax::ast::{self, Condition, JoinKind, Kind};
use crate::sql::syntax::command::Name;
use crate::sql::syntax::dml::{Edit, EditKind};
use crate::write::blame;
use crate::{Error, Result, TableName};

/// The rows of a table that is to be changed.
pub(super) struct Target {
    pub(super) table: Arc<Table>,
    pub(super) name: TableName,
    pub(super) rows: Relation,
    /// The part, the position and the lasting id of each row.
    pub(super) address: [Typed; 3],
}

impl Target {
    /// The value that a row has in each column.
    pub(super) fn values(&self) -> Vec<Typed> {
        self.rows.fields[..self.table.columns.len()]
            .iter()
            .map(|field| field.value.clone())
            .collect()
    }

    /// After an outer join, whether there is a row of the table.
    pub(super) fn is_there(&self) -> Typed {
        Typed::boolean(self.address[0].expr.clone().is_not_null())
    }

    /// Puts each value in the place of its column.
    pub(super) fn place<T>(
        &self,
        named: impl IntoIterator<Item = (Name, T)>,
    ) -> Result<Vec<Option<T>>> {
        let columns = &self.table.columns;
        let mut placed: Vec<_> = columns.iter().map(|_| None).collect();
        for (name, value) in named {
            let column = find_column(&name.parts.concat(), &self.name, columns)
                .map_err(|error| error.at(name.span))?;
            let index = columns.iter().take_while(|other| other.id != column.id).count();
            if placed[index].replace(value).is_some() {
                return Err(Error::invalid(format!(
                    "column {} is given twice",
                    sql_name(&column.name)
                ))
                .at(name.span));
            }
        }
        Ok(placed)
    }

    pub(super) fn default(&self, column: &Column) -> Result<Typed> {
        default_of(column).map_err(|error| blame(error, &self.name, column))
    }
}

impl Binder<'_> {
    pub(super) fn target(&self, scope: &Scope, table: &Arc<Table>) -> Result<Target> {
        let hidden = [Virtual::Part, Virtual::Position, Virtual::LastingId];
        let (rows, address) = self.scan_table_with(scope, table, None, hidden)?;
        Ok(Target { table: Arc::clone(table), name: scope.name_of(table), rows, address })
    }

    pub(crate) fn edit(&self, edit: &Edit, scope: &Scope, table: &Arc<Table>) -> Result<Relation> {
        let env = Env::new(&self.planner.catalogs);
        let ctes = self.with(&edit.ctes, env);
        let (env, mut target) = (Env { ctes: Some(&ctes), ..env }, self.target(scope, table)?);
        // A statement that is run again knows its table by the name that it had then.
        let known_as = self.planner.recording.as_ref().and_then(|own| own.known_as.clone());
        let known = known_as.map_or_else(|| full_name(&target.name), |(_, name)| name);
        let full_name = || [std::slice::from_ref(&scope.name), &known].concat();
        let name = edit.alias.clone().map_or_else(full_name, |alias| vec![alias]);
        target.rows.fields.iter_mut().for_each(|field| field.table.clone_from(&name));
        self.trace_table((scope, table), None, &target.rows.fields);
        let (assignments, from, filter) = match &edit.kind {
            EditKind::Filtered { assignments, from, filter } => (assignments, from, filter),
            EditKind::Merge { source, condition, clauses } => {
                return self.merge(&target, self.from(source, env)?, condition, clauses, env);
            }
        };
        let input = match from {
            Some(from) => {
                let sides = [target.rows.clone(), self.from(from, env)?];
                self.join_sides(sides, (JoinKind::Inner, false), &Condition::Cross, env)?
            }
            None => target.rows.clone(),
        };
        let frame = &Frame::new(None, &input);
        let env = Env { frame: Some(frame), ..env };
        let filter =
            filter.as_ref().map(|filter| self.condition(filter, env.clause("WHERE", Stage::Rows)));
        let mut values = match assignments {
            Some(assignments) => {
                let env = env.clause("SET", Stage::Rows);
                self.new_row(
                    &target,
                    target.place(assignments.iter().cloned())?,
                    Some(target.values()),
                    env,
                )?
            }
            None => Vec::new(),
        };
        let filter = filter.transpose()?;
        self.trace_indirect(EdgeKind::Filter, &filter);
        let plan = self.filter(frame, input.plan.clone(), filter)?;
        let plan = self.supply(frame, plan, values.iter_mut().map(|value| &mut value.expr))?;
        let mut address = target.address;
        if values.is_empty() {
            // A file need not be read for the ids of rows that go.
            address[2] = Typed::null().cast(&scalar(ColumnType::Int64))?;
        }
        self.edits(plan, address, Typed::boolean(lit(!values.is_empty())), values)
    }

    /// A value of each column's type. Those that are not given keep their `old` one, or else take their default.
    pub(super) fn new_row(
        &self,
        target: &Target,
        given: Vec<Option<ast::Expr>>,
        old: Option<Vec<Typed>>,
        env: Env,
    ) -> Result<Vec<Typed>> {
        let value =
            |(index, (column, given)): (usize, (&Column, Option<ast::Expr>))| match (given, &old) {
                (None, Some(old)) => Ok(old[index].clone()),
                (Some(expr), _) if !matches!(expr.kind, Kind::Default) => {
                    let value = self.expr(&expr.clone().cast(plain(column)), env)?;
                    self.trace_column(index, &self.trace_item(&expr, &value.expr, env));
                    Ok(value)
                }
                _ => {
                    self.trace_column(index, &Trace::default());
                    self.default_of(column).map_err(|error| blame(error, &target.name, column))
                }
            };
        target.table.columns.iter().zip(given).enumerate().map(value).collect()
    }

    /// The columns of an edit, and then `values`.
    pub(super) fn edits(
        &self,
        plan: LogicalPlan,
        address: [Typed; 3],
        has_new_row: Typed,
        values: Vec<Typed>,
    ) -> Result<Relation> {
        let all = address.into_iter().chain([has_new_row]).chain(values);
        self.project(plan, all.map(|value| Field::new("edit", value)).collect())
    }

    /// Computes a value once, as a column of its own.
    pub(super) fn computed(
        &self,
        plan: LogicalPlan,
        hint: &str,
        value: Typed,
    ) -> Result<(LogicalPlan, Typed)> {
        let (expr, column) = self.named(hint, value.expr);
        Ok((super::plans::extend(plan, vec![expr])?, Typed::new(column, value.ty)))
    }
}
