//! Where the values of each column of a plan come from, noted as the plan is built.
//!
//! No two columns of a plan share a name, so one map serves a whole statement. Steps that the binder
//! adds of its own accord pass their inputs' traces on; only what the user wrote counts as computing.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use datafusion::common::Column as ColumnRef;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::Expr;
use lake_catalog::Table;
use lake_spec::{ColumnId, sql_name};

use super::{Binder, Env, Field};
use crate::lineage::EdgeKind;
use crate::lineage::stored::{Definition, DefinitionKind, FullName, Input, Origin, Read};
use crate::scope::Scope;
use crate::sql::syntax::ast::{self, Kind};
use crate::sql::syntax::print::Printer;

/// The columns that one value is made from, each with how, and with the expression that does it.
#[derive(Debug, Clone, Default)]
pub(crate) struct Trace {
    pub(crate) origins: BTreeMap<Origin, (EdgeKind, Option<Arc<str>>)>,
    /// Whether it holds the result of an aggregate that no item of a select list has used yet.
    has_aggregate: bool,
}

/// All that a statement reads.
#[derive(Debug, Clone, Default)]
pub(crate) struct Traced {
    /// Each table has the name of its lake here, even the statement's own.
    pub(crate) reads: Vec<Read>,
    /// The opened files, by the index of their read.
    pub(crate) files: Vec<(usize, Vec<Arc<lake_formats::Source>>)>,
    /// Each with the name of its lake.
    pub(crate) definitions: Vec<(String, Definition)>,
    /// By the index of a column: of the result or, in a change of rows, of the table.
    pub(crate) columns: BTreeMap<usize, Trace>,
    pub(crate) indirect: Vec<(Origin, EdgeKind)>,
    /// Whether it depends on chance, on the time or on the session.
    pub(crate) is_changing: bool,
    /// Whether a name in it stands for a member of a set, which its text does not show.
    pub(crate) reads_set: bool,
    /// Whether it reads a listing of the lake, whose rows depend on who asks.
    pub(crate) reads_listing: bool,
}

#[derive(Default)]
pub(super) struct Tracer {
    traced: Traced,
    by_name: HashMap<ColumnRef, Trace>,
    /// What each round of a recursive CTE gets from the last, by the read that stands for that.
    rounds: HashMap<usize, Vec<Trace>>,
    /// Of the subqueries that were run while binding.
    constants: Trace,
}

impl Trace {
    fn of(origin: Origin) -> Self {
        Self { origins: [(origin, (EdgeKind::Identity, None))].into(), has_aggregate: false }
    }

    /// Takes in another way to the same value. Of two ways from one column, the stronger counts.
    pub(crate) fn merge(&mut self, other: &Self) {
        self.has_aggregate |= other.has_aggregate;
        for (origin, how) in &other.origins {
            let known = self.origins.entry(*origin).or_insert_with(|| how.clone());
            if known.0 < how.0 {
                known.clone_from(how);
            }
        }
    }

    fn computed(mut self, expr: &ast::Expr) -> Self {
        let is_aggregate = std::mem::take(&mut self.has_aggregate);
        let kind = if is_aggregate { EdgeKind::Aggregation } else { EdgeKind::Transformation };
        if !self.origins.is_empty() {
            let text: Arc<str> = Printer::SHOWN.bare(expr).into();
            self.origins.values_mut().for_each(|how| *how = (kind, Some(Arc::clone(&text))));
        }
        self
    }
}

impl Tracer {
    fn of(&self, expr: &Expr) -> Trace {
        let mut trace = Trace::default();
        // Nothing in the walk can fail.
        let _ = expr.apply(|part| {
            if let Expr::Column(column) | Expr::OuterReferenceColumn(_, column) = part {
                self.by_name.get(column).into_iter().for_each(|known| trace.merge(known));
            }
            Ok(TreeNodeRecursion::Continue)
        });
        trace
    }

    fn set(&mut self, column: &Expr, trace: Trace) {
        self.by_name.extend(column.try_as_col().map(|column| (column.clone(), trace)));
    }

    fn read(&mut self, read: Read, fields: &[Field]) -> usize {
        // Virtual columns follow the others, and have no id.
        let ids: Vec<_> = read.columns.iter().map(|column| column.0).collect();
        let reads = &mut self.traced.reads;
        let index = reads.iter().position(|known| *known == read).unwrap_or_else(|| {
            reads.push(read);
            reads.len() - 1
        });
        for (field, id) in
            fields.iter().zip(ids.into_iter().chain(std::iter::repeat(ColumnId::NONE)))
        {
            self.set(&field.value.expr, Trace::of(Origin(index, id)));
        }
        index
    }

    /// A trace in which the earlier rounds of recursive CTEs have given way to their own origins.
    fn unrolled(&self, mut trace: Trace) -> Trace {
        let mut done = BTreeSet::new();
        while let Some(origin) =
            trace.origins.keys().find(|o| self.rounds.contains_key(&o.0)).copied()
        {
            let (how, round) = (trace.origins.remove(&origin), self.rounds.get(&origin.0));
            let earlier = round.and_then(|round| round.get(usize::try_from(origin.1.0).ok()?));
            if let (Some(how), Some(earlier)) = (how, earlier)
                && done.insert((origin, how.0))
            {
                let mut earlier = earlier.clone();
                if how.0 != EdgeKind::Identity {
                    earlier.origins.values_mut().for_each(|own| own.clone_from(&how));
                }
                trace.merge(&earlier);
            }
        }
        trace
    }
}

impl Binder<'_> {
    /// Runs `note` only for a statement whose lineage is wanted.
    fn tracing<T: Default>(&self, note: impl FnOnce(&mut Tracer) -> T) -> T {
        self.tracer.as_ref().map(|tracer| note(&mut tracer.borrow_mut())).unwrap_or_default()
    }

    pub(super) fn trace(&self, expr: &Expr) -> Trace {
        self.tracing(|tracer| tracer.of(expr))
    }

    pub(super) fn set_trace(&self, column: &Expr, trace: Trace) {
        self.tracing(|tracer| tracer.set(column, trace));
    }

    /// Gives a column the traces of all the expressions whose values it holds.
    pub(super) fn pass_trace<'e>(&self, column: &Expr, exprs: impl IntoIterator<Item = &'e Expr>) {
        self.tracing(|tracer| {
            let mut trace = Trace::default();
            exprs.into_iter().for_each(|expr| trace.merge(&tracer.of(expr)));
            tracer.set(column, trace);
        });
    }

    pub(super) fn trace_aggregate(&self, column: &Expr, call: &Expr) {
        self.set_trace(column, Trace { has_aggregate: true, ..self.trace(call) });
    }

    /// The trace of what the user wrote as `written`, which is bound to `value`.
    pub(super) fn trace_item(&self, written: &ast::Expr, value: &Expr, env: Env) -> Trace {
        let frames = || std::iter::successors(env.frame, |frame| frame.outer);
        let is_column = matches!(written.kind, Kind::Input(..) | Kind::Position(_))
            || Self::bare_name(written, env).is_some_and(|name| {
                frames().flat_map(|frame| &frame.input.fields).any(|field| field.is_named(name))
            });
        let trace = self.trace(value);
        if is_column { trace } else { trace.computed(written) }
    }

    /// Notes that `exprs` bear on the rows without being among their values.
    pub(super) fn trace_indirect<'e>(
        &self,
        kind: EdgeKind,
        exprs: impl IntoIterator<Item = &'e Expr>,
    ) {
        self.tracing(|tracer| {
            for expr in exprs {
                let origins = tracer.of(expr).origins.into_keys();
                tracer.traced.indirect.extend(origins.map(|origin| (origin, kind)));
            }
        });
    }

    /// Binds a subquery whose value is whether it has rows, and traces that to what chooses them.
    pub(super) fn trace_existence<T>(&self, bind: impl FnOnce() -> T) -> (T, Trace) {
        let (first, bound) = (self.tracing(|tracer| tracer.traced.indirect.len()), bind());
        let trace = self.tracing(|tracer| {
            let (chosen, mut trace) = (tracer.traced.indirect.iter().skip(first), Trace::default());
            chosen.for_each(|(origin, _)| trace.merge(&Trace::of(*origin)));
            trace
        });
        (bound, trace)
    }

    /// Notes a subquery that is run now, and of which the plan will have only the value.
    pub(super) fn trace_constant(&self, value: &Expr) {
        self.tracing(|tracer| tracer.constants.merge(&tracer.of(value)));
    }

    /// Has the subqueries that were run for `written` make a column of the table.
    pub(crate) fn trace_cell(&self, column: usize, written: &ast::Expr) {
        let trace = self.tracing(|tracer| std::mem::take(&mut tracer.constants));
        self.trace_column(column, &trace.computed(written));
    }

    pub(super) fn trace_column(&self, column: usize, trace: &Trace) {
        self.tracing(|tracer| tracer.traced.columns.entry(column).or_default().merge(trace));
    }

    /// `fields` are the table's, under the names that the statement knows.
    pub(super) fn trace_table(
        &self,
        (scope, table): (&Scope, &Table),
        name: Option<FullName>,
        fields: &[Field],
    ) {
        self.tracing(|tracer| {
            let mut read = Read::of(scope, table);
            if let Input::Table(own) = &mut read.input {
                own.lake = Some(scope.name.clone());
                own.name = name.unwrap_or_else(|| own.name.clone());
            }
            read.columns
                .iter_mut()
                .zip(fields)
                .for_each(|(own, field)| own.1.clone_from(&field.name));
            tracer.read(read, fields)
        });
    }

    pub(super) fn trace_set(&self) {
        self.tracing(|tracer| tracer.traced.reads_set = true);
    }

    pub(super) fn trace_listing(&self) {
        self.tracing(|tracer| tracer.traced.reads_listing = true);
    }

    pub(super) fn trace_files(
        &self,
        pattern: &str,
        sources: Vec<Arc<lake_formats::Source>>,
        fields: &[Field],
    ) {
        self.tracing(|tracer| {
            let column = |(field, id): (&Field, i64)| {
                (ColumnId(id), field.name.clone(), field.value.ty.sql_type())
            };
            let input = Input::Files { pattern: pattern.into(), files: Vec::new() };
            let read = Read { input, columns: fields.iter().zip(0..).map(column).collect() };
            let index = tracer.read(read, fields);
            tracer.traced.files.push((index, sources));
        });
    }

    pub(super) fn trace_definition(&self, scope: &Scope, kind: DefinitionKind, name: FullName) {
        self.tracing(|tracer| {
            let known = &mut tracer.traced.definitions;
            let is_it = |(lake, known): &(String, Definition)| {
                (lake, known.kind, &known.name) == (&scope.name, kind, &name)
            };
            if !scope.is_pinned && !known.iter().any(is_it) {
                known.extend(
                    Definition::find(scope, kind, name).map(|own| (scope.name.clone(), own)),
                );
            }
        });
    }

    /// Has `fields` stand for the last round of a recursive CTE, and returns the number of that.
    pub(super) fn trace_round(&self, fields: &[Field]) -> usize {
        self.tracing(|tracer| {
            // No read has so high an index.
            let round = usize::MAX - tracer.rounds.len();
            tracer.rounds.insert(round, Vec::new());
            for (field, id) in fields.iter().zip(0..) {
                tracer.set(&field.value.expr, Trace::of(Origin(round, ColumnId(id))));
            }
            round
        })
    }

    /// `fields` are the CTE's own, whose traces are complete.
    pub(super) fn close_round(&self, round: usize, fields: &[Field]) {
        self.tracing(|tracer| {
            let traces = fields.iter().map(|field| tracer.of(&field.value.expr)).collect();
            tracer.rounds.insert(round, traces);
        });
    }

    /// Forgets all so far, for a statement that is bound again.
    pub(super) fn restart_trace(&self) {
        self.tracing(|tracer| *tracer = Tracer::default());
    }

    /// Ends the trace of a statement whose result has these fields.
    pub(crate) fn traced(&self, result: &[Field]) -> Traced {
        for (index, field) in result.iter().enumerate() {
            self.trace_column(index, &self.trace(&field.value.expr));
        }
        let mut tracer = self.tracing(std::mem::take);
        let mut traced = std::mem::take(&mut tracer.traced);
        for trace in traced.columns.values_mut() {
            *trace = tracer.unrolled(std::mem::take(trace));
            // Across the branches of a set operation, the strongest kind wins.
            let strongest = trace.origins.values().map(|how| how.0).max();
            for (Origin(read, id), how) in
                trace.origins.iter_mut().filter(|own| Some(own.1.0) < strongest)
            {
                let name = traced.reads.get(*read).and_then(|read| read.name_of(*id));
                *how = (
                    strongest.unwrap_or(how.0),
                    how.1.take().or(name.map(|name| sql_name(name).into())),
                );
            }
        }
        let constants = tracer.constants.origins.keys().map(|origin| (*origin, EdgeKind::Filter));
        let indirect = traced.indirect.into_iter().chain(constants).flat_map(|(origin, kind)| {
            tracer.unrolled(Trace::of(origin)).origins.into_keys().map(move |origin| (origin, kind))
        });
        let indirect = indirect.collect::<BTreeSet<_>>().into_iter().collect();
        Traced { indirect, is_changing: self.is_changing.get(), ..traced }
    }
}
