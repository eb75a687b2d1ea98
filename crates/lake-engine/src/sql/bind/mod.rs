//! From a query's syntax to a DataFusion plan, by DuckDB's rules for names and types.
//!
//! Each column of a plan has a name that no other has, so users' names live only in [`Field`]s and
//! DataFusion resolves nothing. Subqueries become joins here (`subquery`, `correlation`).

mod aggregation;
mod arguments;
mod calls;
mod correlation;
mod ctes;
mod describe;
mod exprs;
mod feed;
mod frame;
mod from;
mod information_schema;
mod join;
mod keyed;
mod lake_functions;
mod limits;
mod lineage_functions;
mod macros;
mod merge;
mod names;
mod pivot;
mod plans;
mod query;
mod select;
mod set_operations;
mod star;
mod subquery;
mod table_functions;
mod target;
mod trace;
mod versions;
mod windows;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::sync::Arc;

use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::physical_expr::PhysicalExpr;
use lake_spec::{Column, Comment, SnapshotId, TableId, ViewId, same_name};

pub(super) use self::arguments::Arguments;
use self::ctes::{Ctes, Sharing};
pub(crate) use self::feed::FeedRange;
pub(super) use self::feed::snapshot;
use self::frame::Frame;
pub(crate) use self::keyed::Keyed;
pub(super) use self::lake_functions::{Listing, snapshot_columns, snapshots as list_snapshots};
use self::macros::{MacroCall, MacroFrames};
use self::names::LambdaScope;
pub(super) use self::trace::Traced;
use self::trace::{Trace, Tracer};
pub(crate) use self::versions::{Comparison, Version};
use super::functions::{Typed, plain};
use super::planner::Planner;
use super::syntax::{MAX_NESTING, ast};
use crate::catalogs::Catalogs;
use crate::{Error, Result};

pub(super) struct Binder<'a> {
    planner: &'a Planner,
    last_name: Cell<usize>,
    depth: Cell<usize>,
    relations: Cell<usize>,
    /// What has been read so far, in the order of the query.
    sources: RefCell<Vec<Source>>,
    /// What each CTE with random values is known to need, by its `WITH` and its place in that.
    shared_ctes: RefCell<HashMap<(usize, usize), Sharing>>,
    last_with: Cell<usize>,
    /// Whether something depends on chance, the time or the session, as `now()` does.
    pub(super) is_changing: Cell<bool>,
    /// Set while the columns of all views are listed, which one of those may ask for again.
    is_listing: Cell<bool>,
    /// The views that are being bound, one within another.
    open_views: RefCell<Vec<(String, ViewId, SnapshotId)>>,
    tracer: Option<RefCell<Tracer>>,
}

/// A table, view, file or function that a query reads.
#[derive(Debug, Clone)]
pub(super) struct Source {
    /// With their labels.
    columns: Arc<[Column]>,
    /// The catalog and id of a table that is read as the transaction sees it.
    pub(super) table: Option<(String, TableId)>,
    is_in_expression: bool,
}

/// Rows, and what their columns are called.
#[derive(Debug, Clone)]
pub(super) struct Relation {
    pub(super) plan: LogicalPlan,
    pub(super) fields: Vec<Field>,
}

#[derive(Debug, Clone)]
pub(super) struct Field {
    /// What can stand before its name: catalog, schema and table, or an alias.
    table: Vec<String>,
    name: String,
    pub(super) value: Typed,
    /// Whether it is one side's key in a join with `USING`, which only its table's name reaches.
    is_merged: bool,
    /// Whether it is `rowid` or one of its kin, which no star includes.
    is_virtual: bool,
    /// The table's column, if this is nothing but that.
    origin: Option<Arc<Column>>,
}

/// What names mean at one place of a statement.
#[derive(Clone, Copy)]
struct Env<'a> {
    catalogs: &'a Catalogs,
    frame: Option<&'a Frame<'a>>,
    ctes: Option<&'a Ctes<'a>>,
    macro_call: Option<&'a MacroCall<'a>>,
    /// The innermost lambda that this runs in.
    lambda: Option<&'a LambdaScope<'a>>,
    /// The innermost whose parameters it can name. A macro's body cannot name those of its caller.
    named_lambda: Option<&'a LambdaScope<'a>>,
    /// Set in a macro's argument.
    macro_frames: Option<&'a MacroFrames<'a>>,
    /// For errors, and for which of an alias and a column comes first.
    clause: &'static str,
    allows: Stage,
    is_in_expression: bool,
}

/// The steps of a `SELECT`, each of which can use the results of those before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Rows,
    Aggregates,
    Windows,
    Unnests,
}

impl<'a> Env<'a> {
    fn new(catalogs: &'a Catalogs) -> Self {
        Self {
            catalogs,
            frame: None,
            ctes: None,
            macro_call: None,
            lambda: None,
            named_lambda: None,
            macro_frames: None,
            clause: "this place",
            allows: Stage::Rows,
            is_in_expression: false,
        }
    }

    fn clause(self, clause: &'static str, allows: Stage) -> Self {
        Self { clause, allows, ..self }
    }

    /// The `SELECT` that takes on what is computed at `stage`.
    fn frame_for(self, stage: Stage) -> Result<&'a Frame<'a>> {
        let what = ["a subquery", "an aggregate", "a window function", "unnest"][stage as usize];
        (self.frame.filter(|_| stage <= self.allows && self.lambda.is_none()))
            .ok_or_else(|| Error::invalid(format!("{what} cannot be used in {}", self.clause)))
    }
}

impl Field {
    fn new(name: impl Into<String>, value: Typed) -> Self {
        Self {
            table: Vec::new(),
            name: name.into(),
            value,
            is_merged: false,
            is_virtual: false,
            origin: None,
        }
    }

    /// Whether `*` includes it.
    fn is_visible(&self) -> bool {
        !self.is_merged && !self.is_virtual
    }
}

impl<'a> Binder<'a> {
    pub(super) fn new(planner: &'a Planner) -> Self {
        Self {
            planner,
            last_name: Cell::new(0),
            depth: Cell::new(0),
            relations: Cell::new(0),
            sources: RefCell::default(),
            shared_ctes: RefCell::default(),
            last_with: Cell::new(0),
            is_changing: Cell::new(false),
            is_listing: Cell::new(false),
            open_views: RefCell::default(),
            tracer: planner.recording.as_ref().map(|_| RefCell::default()),
        }
    }

    /// Binds a whole query, and returns what it reads too.
    pub(super) fn bind(&self, query: &ast::Query) -> Result<(Relation, Vec<Source>)> {
        self.bind_with(|| self.query(query, Env::new(&self.planner.catalogs)))
            .map_err(|error| error.at(query.span))
    }

    /// The same for any other statement's rows. `bind` may be called again.
    pub(super) fn bind_with(
        &self,
        bind: impl Fn() -> Result<Relation>,
    ) -> Result<(Relation, Vec<Source>)> {
        loop {
            self.restart_trace();
            let relation = bind()?;
            limits::check_plan(&relation.plan)?;
            let sources = self.sources.take();
            if !self.has_found_shared_ctes() {
                return Ok((relation, sources));
            }
        }
    }

    /// An expression that reads no table.
    pub(super) fn expression(&self, expr: &ast::Expr) -> Result<Typed> {
        self.expr(expr, Env::new(&self.planner.catalogs))
    }

    /// An expression that reads no column, whose subqueries are run now.
    pub(super) fn single_value(&self, expr: &ast::Expr) -> Result<Typed> {
        let mut has_subquery = false;
        if !matches!(expr.kind, ast::Kind::Text(_) | ast::Kind::Number(_)) {
            expr.clone().visit(&mut |part| {
                has_subquery |= matches!(
                    part.kind,
                    ast::Kind::Subquery(_) | ast::Kind::Exists(_) | ast::Kind::Any(..)
                );
                true
            });
        }
        if !has_subquery {
            return self.expression(expr);
        }
        let query = ast::Query::of(vec![ast::Item::new(expr.clone())], expr.span);
        self.value_of(&query, Env::new(&self.planner.catalogs))
    }

    /// An expression to sort rows of these columns by, ready to run on batches of them.
    pub(super) fn sort_expression(
        &self,
        expr: &ast::Expr,
        columns: &[Column],
    ) -> Result<(Arc<dyn PhysicalExpr>, Column)> {
        self.on_batches(expr, columns, "a sort key", |key| Ok(key.sort_key()))
    }

    /// An expression of `clause`, as `finish` leaves it, ready to run on batches of these columns.
    pub(super) fn on_batches(
        &self,
        expr: &ast::Expr,
        columns: &[Column],
        clause: &'static str,
        finish: impl FnOnce(Typed) -> Result<Typed>,
    ) -> Result<(Arc<dyn PhysicalExpr>, Column)> {
        let input = self.scan_values(columns, &[])?;
        let frame = Frame::new(None, &input);
        let env = Env { frame: Some(&frame), ..Env::new(&self.planner.catalogs) };
        let value = finish(self.expr(expr, env.clause(clause, Stage::Rows))?)?;
        if !frame.derived.borrow().is_empty() {
            return Err(
                Error::invalid(format!("a subquery cannot be used in {clause}")).at(expr.span)
            );
        }
        Ok((value.compile(input.plan.schema().as_ref().clone())?, value.ty))
    }

    /// A name for a column or a scan that no other has.
    fn unique(&self, hint: &str) -> String {
        self.last_name.set(self.last_name.get() + 1);
        format!("{}#{}", hint.chars().take(30).collect::<String>(), self.last_name.get())
    }

    /// `expr` under a new name, and the column that this makes.
    fn named(&self, hint: &str, expr: Expr) -> (Expr, Expr) {
        let name = self.unique(hint);
        let column = datafusion::logical_expr::ident(&name);
        self.pass_trace(&column, [&expr]);
        (expr.alias(name), column)
    }

    /// Goes into a query, a view or a macro.
    fn nested<T>(&self, bind: impl FnOnce() -> Result<T>) -> Result<T> {
        self.relations.set(self.relations.get() + 1);
        if self.relations.get() > limits::MAX_RELATIONS {
            return Err(Error::too_large());
        }
        if self.depth.get() >= MAX_NESTING {
            return Err(Error::too_deep());
        }
        self.depth.set(self.depth.get() + 1);
        let outcome = bind();
        self.depth.set(self.depth.get() - 1);
        outcome
    }

    fn note_source(&self, columns: &[Column], table: Option<(String, TableId)>, env: Env) {
        let is_in_expression = env.is_in_expression;
        self.sources.borrow_mut().push(Source { columns: columns.into(), table, is_in_expression });
    }
}

impl Relation {
    /// Its columns, each with the label that it inherits from `sources`.
    pub(super) fn columns(&self, sources: &[Source]) -> Vec<Column> {
        let column = |field: &Field| plain(&field.value.ty).named(&field.name);
        let mut columns: Vec<_> = self.fields.iter().map(column).collect();
        inherit_labels(&mut columns, sources);
        columns
    }
}

/// Gives each column the label of its namesake in the first source that has one of that name.
pub(super) fn inherit_labels(columns: &mut [Column], sources: &[Source]) {
    let (last, first): (Vec<_>, Vec<_>) =
        sources.iter().partition(|source| source.is_in_expression);
    for column in columns {
        let mut candidates = first.iter().chain(&last).flat_map(|source| source.columns.iter());
        let namesake = candidates.find(|other| same_name(&other.name, &column.name));
        let label = namesake.and_then(|other| other.comment.text());
        column.comment = label.map_or(Comment::Unset, |label| Comment::Inherited(label.to_owned()));
        let alike = namesake.filter(|other| other.column_type == column.column_type);
        column.attributes = alike.and_then(|other| other.attributes.clone());
    }
}
