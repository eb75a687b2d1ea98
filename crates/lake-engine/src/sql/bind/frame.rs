//! One `SELECT` while it is bound: its input, its aliases, and what it has yet to compute.
//!
//! An aggregate, window, `unnest` or subquery is bound to a column that does not exist yet.
//! [`Binder::supply`] adds each to the plan when the first clause that reads it is reached.

use std::cell::RefCell;

use datafusion::common::Column as ColumnRef;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::utils::split_conjunction_owned;
use datafusion::logical_expr::{Expr, LogicalPlan, WindowFunctionDefinition, ident};

use super::{Binder, Relation, Stage, plans};
use crate::sql::functions::Typed;
use crate::sql::syntax::Span;
use crate::{Error, Result};

pub(super) struct Frame<'a> {
    pub(super) outer: Option<&'a Frame<'a>>,
    pub(super) input: &'a Relation,
    pub(super) aliases: RefCell<Vec<(String, Typed)>>,
    /// Each with the name of its column.
    pub(super) derived: RefCell<Vec<(String, Derived)>>,
    /// The expressions of `GROUP BY`.
    pub(super) groups: RefCell<Vec<Typed>>,
    /// Once the rows are grouped, the column that stands for each of those.
    pub(super) grouped: RefCell<Vec<(Expr, Expr)>>,
    /// Where and how the input's columns are named outside of aggregates, for errors.
    pub(super) mentions: RefCell<Vec<(Expr, String, Span)>>,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Derived {
    Aggregate(Expr),
    /// `GROUPING(…)` of these expressions.
    Grouping(Vec<Expr>),
    Window(Expr),
    Unnest(Expr),
    Computed(Expr),
    /// An aggregate over all the rows of a subquery. The column is one of its results.
    Summary(LogicalPlan),
    Exists(LogicalPlan),
}

impl<'a> Frame<'a> {
    pub(super) fn new(outer: Option<&'a Frame<'a>>, input: &'a Relation) -> Self {
        Self {
            outer,
            input,
            aliases: RefCell::default(),
            derived: RefCell::default(),
            groups: RefCell::default(),
            grouped: RefCell::default(),
            mentions: RefCell::default(),
        }
    }

    pub(super) fn find(&self, column: &ColumnRef) -> Option<Derived> {
        let derived = self.derived.borrow();
        derived
            .iter()
            .find(|(name, _)| column.relation.is_none() && *name == column.name)
            .map(|found| found.1.clone())
    }

    /// Whether the column is this frame's, and not that of one further out.
    pub(super) fn owns(&self, column: &ColumnRef) -> bool {
        self.input.plan.schema().has_column(column) || self.find(column).is_some()
    }

    /// The columns of what is derived at `stage`.
    pub(super) fn derived_at(&self, stage: Stage) -> Vec<Expr> {
        let derived = self.derived.borrow();
        derived
            .iter()
            .filter(|(_, derived)| derived.stage() == stage)
            .map(|(name, _)| ident(name))
            .collect()
    }

    /// The last step that `expr` has to wait for.
    pub(super) fn stage_of(&self, expr: &Expr) -> Stage {
        let stage = |derived: Derived| {
            let inputs = self.inputs_of(&derived).into_iter().map(|input| self.stage_of(&input));
            inputs.fold(derived.stage(), Stage::max)
        };
        let derived = expr.column_refs().into_iter().filter_map(|column| self.find(column));
        derived.map(stage).max().unwrap_or(Stage::Rows)
    }

    /// Whether `expr` differs from row to row, which a subquery by itself does not.
    pub(super) fn reads_input(&self, expr: &Expr) -> bool {
        let reads =
            |derived: Derived| self.inputs_of(&derived).iter().any(|input| self.reads_input(input));
        expr.column_refs().into_iter().any(|column| self.find(column).is_none_or(reads))
    }

    fn inputs_of(&self, derived: &Derived) -> Vec<Expr> {
        match derived {
            Derived::Window(expr) | Derived::Unnest(expr) | Derived::Computed(expr) => {
                vec![expr.clone()]
            }
            Derived::Summary(plan) | Derived::Exists(plan) => {
                super::correlation::references(plan, &|column| self.owns(column))
                    .into_iter()
                    .map(Expr::Column)
                    .collect()
            }
            Derived::Aggregate(_) | Derived::Grouping(_) => Vec::new(),
        }
    }

    /// `expr` in terms of the groups, once the rows are grouped.
    pub(super) fn regrouped(&self, expr: Expr) -> Result<Expr> {
        let grouped = self.grouped.borrow();
        if grouped.is_empty() {
            return Ok(expr);
        }
        // A constant is a group only as a whole item, and not as an operand.
        let is_constant = matches!(expr, Expr::Literal(..));
        let replace = |expr: Expr| {
            let is_group =
                |group: &Expr| *group == expr && is_constant == matches!(expr, Expr::Literal(..));
            Ok(match grouped.iter().find(|(group, _)| is_group(group)) {
                Some((_, column)) => {
                    Transformed::new(column.clone(), true, TreeNodeRecursion::Jump)
                }
                None => Transformed::no(expr),
            })
        };
        Ok(expr.transform_down(replace)?.data)
    }

    fn ungrouped(&self, column: &ColumnRef) -> Error {
        let mentions = self.mentions.borrow();
        let mention = mentions.iter().find(|(expr, ..)| expr.column_refs().contains(column));
        let name = mention.map_or("a column".into(), |(_, name, _)| format!("column {name}"));
        let error = Error::invalid(format!("{name} must be in GROUP BY or in an aggregate"))
            .with_hint("use GROUP BY ALL, or any_value(…) if any row's value will do");
        match mention {
            Some((.., span)) => error.at(*span),
            None => error,
        }
    }
}

impl Derived {
    fn stage(&self) -> Stage {
        match self {
            Self::Aggregate(_) | Self::Grouping(_) => Stage::Aggregates,
            Self::Window(_) => Stage::Windows,
            Self::Unnest(_) => Stage::Unnests,
            _ => Stage::Rows,
        }
    }
}

impl Binder<'_> {
    /// The column in which `derived` will be.
    pub(super) fn derive(&self, frame: &Frame, hint: &str, derived: Derived) -> Expr {
        let mut all = frame.derived.borrow_mut();
        let is_volatile = matches!(&derived, Derived::Aggregate(expr) | Derived::Computed(expr) | Derived::Unnest(expr) if expr.is_volatile());
        if let Some((name, _)) = all.iter().find(|(_, other)| *other == derived && !is_volatile) {
            return ident(name);
        }
        let name = self.unique(hint);
        let column = ident(&name);
        match &derived {
            Derived::Aggregate(call) => self.trace_aggregate(&column, call),
            Derived::Window(call @ Expr::WindowFunction(function))
                if matches!(function.fun, WindowFunctionDefinition::AggregateUDF(_)) =>
            {
                self.trace_aggregate(&column, call)
            }
            Derived::Window(expr) | Derived::Unnest(expr) | Derived::Computed(expr) => {
                self.pass_trace(&column, [expr])
            }
            Derived::Grouping(keys) => self.pass_trace(&column, keys),
            Derived::Summary(_) | Derived::Exists(_) => {}
        }
        all.push((name, derived));
        column
    }

    /// Adds to the plan all that `exprs` read, and puts them in terms of the groups.
    pub(super) fn supply<'e>(
        &self,
        frame: &Frame,
        mut plan: LogicalPlan,
        exprs: impl IntoIterator<Item = &'e mut Expr>,
    ) -> Result<LogicalPlan> {
        let mut wanted = Vec::new();
        for expr in exprs {
            *expr = frame.regrouped(std::mem::take(expr))?;
            expr.apply(|part| {
                wanted.extend(
                    part.try_as_col().filter(|column| !plan.schema().has_column(column)).cloned(),
                );
                Ok(TreeNodeRecursion::Continue)
            })?;
        }
        let (mut windows, mut lists) = (Vec::new(), Vec::new());
        for (index, column) in wanted.iter().enumerate() {
            if plan.schema().has_column(column) || wanted[..index].contains(column) {
                continue;
            }
            match frame.find(column) {
                Some(Derived::Window(expr)) => windows.push(expr.alias(&column.name)),
                Some(Derived::Unnest(expr)) => lists.push(expr.alias(&column.name)),
                Some(Derived::Computed(mut expr)) => {
                    plan = plans::extend(
                        self.supply(frame, plan, [&mut expr])?,
                        vec![expr.alias(&column.name)],
                    )?;
                }
                Some(Derived::Summary(summary)) => {
                    plan = self.join_summary(frame, plan, summary)?
                }
                Some(Derived::Exists(rows)) => {
                    plan = self.mark_existence(frame, plan, rows, &column.name)?
                }
                _ => return Err(frame.ungrouped(column)),
            }
        }
        if !windows.is_empty() {
            plan = self.supply(frame, plan, &mut windows)?;
            plan = self.windows(plan, windows)?;
        }
        // Lists side by side are unnested together, after the lists that they are in.
        if !lists.is_empty() {
            plan = self.supply(frame, plan, &mut lists)?;
            lists.retain(|list| {
                !plan.schema().has_column_with_unqualified_name(&list.qualified_name().1)
            });
            let columns: Vec<_> = lists.iter().map(|list| ident(list.qualified_name().1)).collect();
            plan = plans::unnest(plans::extend(plan, lists)?, &columns)?;
        }
        Ok(plan)
    }

    /// Keeps the rows that meet a condition. Its parts without subqueries go first.
    pub(super) fn filter(
        &self,
        frame: &Frame,
        plan: LogicalPlan,
        condition: Option<Expr>,
    ) -> Result<LogicalPlan> {
        let condition = condition.map(|condition| frame.regrouped(condition)).transpose()?;
        let parts = condition.into_iter().flat_map(split_conjunction_owned);
        let is_ready =
            |part: &Expr| part.column_refs().iter().all(|column| plan.schema().has_column(column));
        let (ready, waiting): (Vec<_>, Vec<_>) = parts.partition(is_ready);
        let mut plan = plans::filter(plan, ready)?;
        for mut part in waiting {
            plan = match self.semi_join(frame, &plan, &part)? {
                Some(joined) => joined,
                None => plans::filter(self.supply(frame, plan, [&mut part])?, vec![part])?,
            };
        }
        Ok(plan)
    }
}
