//! What the names in a `FROM` clause stand for: tables, their past, files and table functions.

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Result as DataFusionResult, TableReference};
use datafusion::datasource::provider_as_source;
use datafusion::execution::SessionState;
use datafusion::logical_expr::planner::{
    PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning,
};
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder, TableSource};
use datafusion::sql::sqlparser::ast::{self, FunctionArguments, TableFactor};
use lake_spec::{Column, ColumnType, SnapshotId, TableId, Time, Value, fold, same_name};
use parking_lot::Mutex;

use super::files::Files;
use super::functions::{self, Arguments};
use super::planner::Planner;
use super::tokens::{AT_TIMESTAMP, AT_VERSION, Spelling};
use crate::scan::{LakeTable, Virtual};
use crate::scope::Scope;
use crate::session::FileGate;
use crate::{At, Error, Format, Result, TableName, runtime};

/// A table, file or function that a query reads.
#[derive(Debug, Clone)]
pub(super) struct Source {
    pub(super) handle: Handle,
    /// In their own spelling, with their labels.
    pub(super) columns: Arc<[Column]>,
    /// The lake table, if it is read as the transaction sees it.
    pub(super) table: Option<TableId>,
}

/// How a source is recognised in a plan.
#[derive(Clone)]
pub(super) struct Handle(Arc<dyn TableSource>);

impl Handle {
    pub(super) fn is(&self, source: &Arc<dyn TableSource>) -> bool {
        Arc::ptr_eq(&self.0, source)
    }
}

impl std::fmt::Debug for Handle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Handle")
    }
}

/// Everything that one statement can read, and has read.
#[derive(Debug)]
pub(super) struct Relations {
    pub(super) scope: Scope,
    pub(super) state: SessionState,
    pub(super) spelling: Spelling,
    pub(super) files: Files,
    sources: Mutex<Vec<Source>>,
}

impl Relations {
    pub(super) fn new(scope: Scope, gate: FileGate, spelling: Spelling) -> Self {
        Self {
            scope,
            state: runtime::datafusion(),
            spelling,
            files: Files::new(gate),
            sources: Mutex::default(),
        }
    }

    fn add(
        &self,
        provider: Arc<dyn TableProvider>,
        columns: &[Column],
        table: Option<TableId>,
    ) -> Arc<dyn TableSource> {
        let source = provider_as_source(provider);
        self.sources.lock().push(Source {
            handle: Handle(Arc::clone(&source)),
            columns: columns.into(),
            table,
        });
        source
    }

    /// The sources of a plan: those of its `FROM` clauses from left to right, then its subqueries'.
    pub(super) fn sources_of(&self, plan: &LogicalPlan) -> Result<Vec<Source>> {
        let (known, mut found) = (self.sources.lock(), Vec::<Source>::new());
        let mut visit = |node: &LogicalPlan| {
            if let LogicalPlan::TableScan(scan) = node
                && !found.iter().any(|source| source.handle.is(&scan.source))
            {
                found.extend(known.iter().find(|source| source.handle.is(&scan.source)).cloned());
            }
            Ok(TreeNodeRecursion::Continue)
        };
        plan.apply(&mut visit)?;
        plan.apply_with_subqueries(&mut visit)?;
        Ok(found)
    }

    /// How some source spells a folded column name.
    pub(super) fn spell_column(&self, folded: &str) -> String {
        let sources = self.sources.lock();
        let column = sources
            .iter()
            .flat_map(|source| source.columns.iter())
            .find(|c| same_name(&c.name, folded));
        column.map_or_else(|| self.spelling.any(folded), |column| column.name.clone())
    }

    pub(super) fn plain_table(&self, folded: &[String]) -> Result<Arc<dyn TableSource>> {
        self.table(&self.scope, folded, &[], true)
    }

    fn table(
        &self,
        scope: &Scope,
        folded: &[String],
        virtuals: &[Virtual],
        is_current: bool,
    ) -> Result<Arc<dyn TableSource>> {
        // The second try fails too, and shows the name as it was typed.
        let typed = || TableName(folded.iter().map(|part| self.spelling.any(part)).collect());
        let table = scope.table(&TableName(folded.to_vec())).or_else(|_| scope.table(&typed()))?;
        let provider = LakeTable::folded(scope.clone(), Arc::clone(table), virtuals);
        Ok(self.add(Arc::new(provider), &table.columns, is_current.then_some(table.id)))
    }
}

impl RelationPlanner for Planner {
    fn plan_relation(
        &self,
        relation: TableFactor,
        _: &mut dyn RelationPlannerContext,
    ) -> DataFusionResult<RelationPlanning> {
        let TableFactor::Table { name, alias, args, with_hints, .. } = &relation else {
            return Ok(RelationPlanning::Original(Box::new(relation)));
        };
        let idents: Vec<_> = name.0.iter().filter_map(|part| part.as_ident()).collect();
        let mut parts: Vec<_> = idents.iter().map(|ident| ident.value.clone()).collect();
        let is_file = matches!(idents[..], [only] if only.quote_style == Some('\''));
        let source = match (args, is_file) {
            (None, false) if with_hints.is_empty() => {
                return Ok(RelationPlanning::Original(Box::new(relation)));
            }
            (None, false) => self.hinted_table(&parts, with_hints)?,
            _ if !with_hints.is_empty() => {
                return Err(Error::invalid("only a table can be read AT a snapshot").into());
            }
            (None, true) => {
                let (provider, columns) =
                    self.0.files.table(&parts.concat(), &crate::ReadOptions::default())?;
                parts = vec![fold(&Format::file_stem(parts.concat().as_ref()))];
                self.0.add(provider, &columns, None)
            }
            (Some(args), _) => {
                let (provider, columns) = functions::call(
                    self,
                    &parts,
                    Arguments::evaluate(self, &parts, args.args.clone())?,
                )?;
                parts.drain(..parts.len().saturating_sub(1));
                self.0.add(provider, &columns, None)
            }
        };
        // DataFusion takes two scans of one name for the same rows, so each gets a name of its own.
        let unique = format!("{}#{}", parts.join("."), self.0.sources.lock().len());
        let reference = match parts.as_slice() {
            [.., schema, table] => TableReference::partial(schema.as_str(), table.as_str()),
            _ => TableReference::bare(parts.concat()),
        };
        let plan = LogicalPlanBuilder::scan(TableReference::bare(unique), source, None)?
            .alias(reference)?
            .build()?;
        Ok(RelationPlanning::Planned(Box::new(PlannedRelation::new(plan, alias.clone()))))
    }
}

impl Planner {
    /// A table with an AT clause, or with virtual columns.
    fn hinted_table(&self, name: &[String], hints: &[ast::Expr]) -> Result<Arc<dyn TableSource>> {
        let (mut past, mut virtuals) = (None, Vec::new());
        for hint in hints {
            let unknown = || Error::unsupported(format!("the table hint {hint} is not supported"));
            match hint {
                ast::Expr::Identifier(name) => {
                    virtuals.push(Virtual::from_name(&name.value).ok_or_else(unknown)?)
                }
                ast::Expr::Function(ast::Function {
                    name,
                    args: FunctionArguments::List(list),
                    ..
                }) => {
                    let unit =
                        name.0.first().and_then(|part| part.as_ident()).ok_or_else(unknown)?;
                    let mut args = Arguments::evaluate(self, &["AT".into()], list.args.clone())?;
                    let (value, column) = args.next("a snapshot")?;
                    args.finish()?;
                    past =
                        Some(self.scope_at(snapshot(&unit.value, value, &column.column_type)?)?);
                }
                _ => return Err(unknown()),
            }
        }
        self.0.table(past.as_ref().unwrap_or(&self.0.scope), name, &virtuals, past.is_none())
    }

    fn scope_at(&self, at: At) -> Result<Scope> {
        let (now, past) = (&self.0.scope, Scope::load_blocking(&self.0.scope.lake, Some(at))?);
        let (pin, wanted) = (now.state.snapshot.id, past.state.snapshot.id);
        // A transaction sees nothing that was committed after it began.
        if wanted > pin && !now.is_pinned {
            return match at.0 {
                lake_catalog::At::Time(_) => Scope::load_blocking(&now.lake, Some(pin.0.into())),
                lake_catalog::At::Id(_) => Err(Error::not_found(format!(
                    "snapshot {wanted} was committed after this transaction began"
                ))),
            };
        }
        if wanted > pin {
            return Err(Error::invalid(format!(
                "snapshot {wanted} is later than snapshot {pin}, to which the lake is pinned"
            )));
        }
        Ok(past)
    }
}

fn snapshot(unit: &str, value: Value, from: &ColumnType) -> Result<At> {
    let text = value.to_scalar_text(from).unwrap_or_else(|| "NULL".into());
    let found = match unit {
        AT_VERSION => text.parse().ok().map(|id| lake_catalog::At::Id(SnapshotId(id))),
        AT_TIMESTAMP => text.parse::<Time>().ok().map(lake_catalog::At::Time),
        _ => return Err(Error::unsupported(format!("the table hint {unit} is not supported"))),
    };
    found.map(At).ok_or_else(|| {
        Error::invalid(format!("{text} names no snapshot"))
            .with_hint("write AT (VERSION => 3) or AT (TIMESTAMP => '2026-03-01 09:30')")
    })
}
