//! From a query's syntax to its rows.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::ExecutionPlan;
use futures::StreamExt;
use futures::stream::BoxStream;
use lake_spec::arrow::{Match, cast, labelled_schema};
use lake_spec::{Column, ColumnType, TableId, Time};
use parking_lot::Mutex;

use super::bind::{Binder, Listing, Relation, Source, Traced, inherit_labels};
use super::files::Files;
use super::record::Recording;
use super::running::{self, Joins};
use super::spreading::Spreading;
use super::syntax::ast::{self, Query};
use super::syntax::command::Step;
use crate::catalogs::Catalogs;
use crate::file_gate::FileGate;
use crate::hosting::Workers;
use crate::rows::record_batch;
use crate::scope::Scope;
use crate::{Error, OpenSet, Params, Result, Rows, runtime};

/// Binding and optimising recurse once for each level of a query, with large frames in a debug build.
const STACK_SIZE: usize = 128 << 20;

/// Mapping a stack takes longer than planning a small query, so a thread that has one keeps to it.
pub(super) fn with_large_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(STACK_SIZE - (1 << 20), STACK_SIZE, work)
}

/// Plans the queries of one statement, which all see the same snapshots and one `now()`.
#[derive(Debug, Clone)]
pub(crate) struct Planner {
    pub(super) catalogs: Catalogs,
    pub(super) files: Arc<Files>,
    pub(super) parameters: Params,
    pub(super) now: Time,
    /// Whether scans find out how many files they skip, which takes another catalog query.
    pub(super) counts_files: bool,
    /// The step of maintenance that the statement has run, and its result.
    pub(super) maintained: Option<Arc<(Step, Listing)>>,
    /// What the user should know about the result.
    pub(super) notes: Arc<Mutex<BTreeSet<String>>>,
    /// With a set: the tables that are read as they are now.
    pub(crate) non_members: Arc<Mutex<BTreeSet<String>>>,
    /// Set if the statement's lineage is wanted.
    pub(super) recording: Option<Arc<Recording>>,
    /// Whether it works for a function that itself binds the lake's views, or a script.
    pub(super) is_nested: bool,
    /// Where its queries run, if not here.
    pub(super) workers: Option<Arc<dyn Workers>>,
}

/// A query that is ready to run.
#[derive(Debug, Clone)]
pub(crate) struct Planned {
    plan: Arc<LogicalPlan>,
    /// The result's columns, with their labels.
    pub(crate) columns: Vec<Column>,
    label: Option<String>,
    pub(super) sources: Vec<Source>,
    pub(super) traced: Traced,
    /// Keeps the folder of temporary tables while the rows are read.
    pub(super) catalogs: Catalogs,
    spreading: Option<Spreading>,
}

impl Planner {
    pub(crate) fn new(catalogs: Catalogs, gate: FileGate, parameters: Params, now: Time) -> Self {
        Self {
            catalogs,
            files: Arc::new(Files::new(gate)),
            parameters,
            now,
            counts_files: false,
            maintained: None,
            notes: Arc::default(),
            non_members: Arc::default(),
            recording: None,
            is_nested: false,
            workers: None,
        }
    }

    /// For `function`, which binds views and scripts. One of those may call it again, without end.
    pub(super) fn nested(&self, function: &str) -> Result<Self> {
        if self.is_nested {
            return Err(Error::invalid(format!(
                "{function} cannot be used in a check, or in SQL whose lineage is asked for"
            )));
        }
        Ok(Self { is_nested: true, recording: None, parameters: Params::new(), ..self.clone() })
    }

    /// Whether writes are only planned and noted.
    pub(super) fn is_rehearsal(&self) -> bool {
        self.recording.as_ref().is_some_and(|recording| recording.is_rehearsal)
    }

    /// For SQL that the library itself runs on one lake.
    pub(crate) fn of(scope: &Scope) -> Self {
        let (gate, now) = (
            FileGate::new(scope.grant().is_none(), &scope.lake.0.storage),
            std::time::SystemTime::now().into(),
        );
        Self::new(Catalogs::of(scope), gate, Params::new(), now)
    }

    /// The same for what must depend on nothing outside the lake.
    pub(crate) fn without_files(scope: &Scope) -> Self {
        let gate = FileGate::new(false, &scope.lake.0.storage);
        Self { files: Arc::new(Files::new(gate)), ..Self::of(scope) }
    }

    pub(crate) fn with_set(mut self, set: impl Into<Option<OpenSet>>) -> Self {
        self.catalogs.set = set.into();
        self
    }

    /// Rows that are not those of a query.
    pub(super) async fn plan(
        &self,
        bind: impl Fn(&Binder) -> Result<Relation> + Send + 'static,
    ) -> Result<Planned> {
        let bind =
            move |binder: &Binder| Ok((binder.bind_with(|| bind(binder))?, binder.traced(&[])));
        let ((relation, sources), traced) = self.bind(bind).await?;
        Ok(Planned { traced, ..self.planned(relation, sources) })
    }

    /// Binding reads catalogs and users' files, so it runs where it may block.
    pub(super) async fn bind<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Binder) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let planner = self.clone();
        runtime::blocking(move || with_large_stack(|| work(&Binder::new(&planner)))).await
    }

    /// A query whose rows are a result, or a new table.
    pub(super) async fn query(&self, query: Query) -> Result<Planned> {
        let mut planned = self.source(query).await?;
        planned.columns.iter_mut().for_each(settle_type);
        Ok(planned)
    }

    /// A query whose rows go into columns that have types already, which a bare NULL takes on.
    pub(super) async fn source(&self, query: Query) -> Result<Planned> {
        let bind = move |binder: &Binder| {
            let (relation, sources) = binder.bind(&query)?;
            let label = match query.only_source() {
                // All of a table keeps the table's own label too.
                Some(ast::Source::Table { name, at: None }) => binder.label_of(name),
                _ => None,
            };
            Ok((binder.traced(&relation.fields), label, relation, sources))
        };
        let (traced, label, relation, sources) = self.bind(bind).await?;
        let notes = Arc::clone(&self.notes);
        let spreading = self.workers.clone().map(|workers| Spreading { workers, notes });
        Ok(Planned { label, traced, spreading, ..self.planned(relation, sources) })
    }

    fn planned(&self, relation: Relation, sources: Vec<Source>) -> Planned {
        let columns = relation.columns(&sources);
        Planned {
            plan: Arc::new(relation.plan),
            columns,
            label: None,
            sources,
            traced: Traced::default(),
            catalogs: self.catalogs.clone(),
            spreading: None,
        }
    }

    /// Runs a part of a query while the rest is still being bound.
    pub(super) fn collect(&self, relation: Relation) -> Result<Vec<RecordBatch>> {
        let planned = self.planned(relation, Vec::new());
        tokio::runtime::Handle::current().block_on(async { planned.run().await?.batches().await })
    }
}

/// As in DuckDB, a result's bare NULLs are integers.
pub(super) fn settle_type(column: &mut Column) {
    column.walk_mut(&mut |column| {
        if column.column_type == ColumnType::Null {
            column.column_type = ColumnType::Int32;
        }
    });
}

impl Planned {
    /// Gives the first columns other names, and the labels that go with those.
    pub(super) fn rename(&mut self, names: Vec<String>) {
        self.columns.iter_mut().zip(names).for_each(|(column, name)| column.name = name);
        inherit_labels(&mut self.columns, &self.sources);
    }

    /// Whether it depends on chance, on the time or on the session.
    pub(crate) fn is_changing(&self) -> bool {
        self.traced.is_changing
    }

    /// Those that it reads without naming a snapshot, of whichever lake.
    pub(crate) fn tables(&self) -> impl Iterator<Item = TableId> {
        self.sources.iter().filter_map(|source| source.table.as_ref()).map(|(_, table)| *table)
    }

    pub(crate) fn schema(&self) -> SchemaRef {
        labelled_schema(&self.columns, self.label.as_deref())
    }

    pub(super) async fn physical_plans(&self) -> Result<Vec<Arc<dyn ExecutionPlan>>> {
        running::physical_plans(
            Arc::clone(&self.plan),
            Joins::Hashed,
            &*self.catalogs.memory().context()?,
            self.spreading.clone(),
        )
        .await
    }

    pub(crate) async fn run(self) -> Result<Rows> {
        self.run_with(Joins::Hashed).await
    }

    pub(crate) async fn run_with(self, joins: Joins) -> Result<Rows> {
        let (plan, memory) = (Arc::clone(&self.plan), self.catalogs.memory());
        let batches = running::run(plan, joins, memory, self.spreading.clone()).await?;
        Ok(self.conformed(batches))
    }

    pub(super) fn rows(self, plans: Vec<Arc<dyn ExecutionPlan>>) -> Result<Rows> {
        let batches = running::batches(plans, self.catalogs.memory().context()?);
        Ok(self.conformed(batches))
    }

    /// The rows, in the one Arrow type of each column's type.
    fn conformed(self, batches: BoxStream<'static, Result<RecordBatch>>) -> Rows {
        let schema = self.schema();
        let Self { columns, catalogs, .. } = self;
        let batch_schema = Arc::clone(&schema);
        let conform = move |batch: RecordBatch| -> Result<RecordBatch> {
            let arrays = batch.columns().iter().zip(batch_schema.fields()).zip(&columns).map(
                |((array, field), column)| match array.data_type() == field.data_type() {
                    true => Ok(Arc::clone(array)),
                    false => cast(array, column, column, Match::Name),
                },
            );
            record_batch(
                Arc::clone(&batch_schema),
                arrays.collect::<Result<_, _>>()?,
                batch.num_rows(),
            )
        };
        Rows::from_stream(
            schema,
            batches.map(move |batch| {
                let _keep = &catalogs;
                conform(batch?)
            }),
        )
    }
}
