//! The lineage of what stores no step: views, and the statements of a script that is not run.

use std::sync::Arc;

use lake_catalog::View;
use lake_spec::Column;

use super::planner::Planner;
use super::record::{self, Recording};
use super::syntax::Span;
use super::syntax::alter::Alteration;
use super::syntax::ast::{Query, Source};
use super::syntax::command::{Command, Definition, Procedure};
use super::{Control, Statement, execute, make_names_distinct};
use crate::lineage::stored::{Lineage, Text};
use crate::lineage::{Graph, LineageOptions, NodeKind, Subjects, graph_of};
use crate::runtime::blocking;
use crate::scope::Scope;
use crate::settings::{Attached, Settings};
use crate::write::{Existing, Pending};
use crate::{Error, Result, Transaction};

/// A view or a query, with its lineage. Its columns have their positions for ids.
pub(crate) struct Unstored {
    pub(crate) id: String,
    pub(crate) kind: NodeKind,
    pub(crate) columns: Vec<Column>,
    pub(crate) lineage: Lineage,
    pub(crate) text: Text,
}

impl Planner {
    async fn unstored(&self, query: Query, lake: &str, kind: NodeKind) -> Result<Unstored> {
        let recording = Some(Arc::new(Recording { is_rehearsal: true, ..Recording::default() }));
        let planned = Self { recording, is_nested: true, ..self.clone() }.query(query).await?;
        let (mut columns, lake) = (planned.columns.clone(), lake.to_owned());
        make_names_distinct(&mut columns);
        let (lineage, text) = blocking(move || record::of_query(planned, &lake)).await?;
        Ok(Unstored { id: "output".into(), kind, columns, lineage, text })
    }

    pub(super) async fn unstored_view(&self, scope: &Scope, view: &View) -> Result<Unstored> {
        let name = scope.name_in(view.schema_id, &view.name);
        let parts = [std::slice::from_ref(&scope.name), &name.0].concat();
        let query = Query::all_of(Source::Table { name: parts, at: None }, Span::default());
        let mut own = self.unstored(query, &scope.name, NodeKind::View).await?;
        (own.id, own.text.sql) =
            (name.to_string(), Some(view.sql.replace("{DUCKLAKE_CATALOG}.", "")));
        Ok(own)
    }

    /// The graph of the lake `lake`, as it is or as the script in `options` would leave it.
    pub(crate) async fn graph(&self, lake: &str, options: &LineageOptions) -> Result<Graph> {
        let mut transaction = self.rehearsal();
        let before = transaction.writable(lake)?.scope.clone();
        let (mut unstored, mut notes) = (Vec::new(), Vec::new());
        if let Some(sql) = &options.sql {
            unstored = Box::pin(self.rehearse(&mut transaction, lake, sql)).await?;
        }
        let planner = Self { catalogs: transaction.catalogs().await?, ..self.clone() };
        let scope = transaction.writable(lake)?.scope.clone();
        let is_part = options.sql.is_some() && !options.whole_lake;
        for view in &scope.objects().views {
            let name = scope.name_in(view.schema_id, &view.name);
            let is_old = before.objects().views.contains(view);
            if (is_part && is_old) || lake_spec::same_name(name.schema(), crate::CHECKS_SCHEMA) {
                continue;
            }
            match planner.unstored_view(&scope, view).await {
                Ok(view) => unstored.push(view),
                Err(error) => notes.push(format!("view {name} is left out: {}", error.message())),
            }
        }
        if scope.partial_grant().is_some() {
            notes.push("what comes from closed schemas is left out".into());
        }
        let subjects = match is_part {
            true => Subjects::WrittenFrom(before.changes.steps().len()),
            false => Subjects::All,
        };
        let indirect = options.indirect;
        let graph = blocking(move || graph_of(&scope, &unstored, subjects, indirect)).await?;
        Ok(Graph { notes, ..graph })
    }

    /// A transaction on these lakes that can write to any, and is never committed.
    fn rehearsal(&self) -> Transaction {
        let scopes = &self.catalogs.scopes;
        let options = scopes.first().map(|scope| scope.lake.0.options.clone()).unwrap_or_default();
        let attached = |scope: &Scope| Attached {
            name: scope.name.clone(),
            lake: scope.lake.clone(),
            at: None,
        };
        let mut transaction = Transaction::new(Settings {
            attached: scopes.iter().map(attached).collect(),
            current: self.catalogs.current.clone(),
            files: self.files.gate.clone(),
            ..Settings::without_lake(&options)
        });
        let pending = |scope: &Scope| Pending::new(Scope { is_pinned: false, ..scope.clone() });
        (transaction.lakes, transaction.is_rehearsal) =
            (scopes.iter().map(pending).collect(), true);
        transaction
    }

    /// Has `transaction` note what a script would write, and returns the script's own queries.
    async fn rehearse(
        &self,
        transaction: &mut Transaction,
        lake: &str,
        sql: &str,
    ) -> Result<Vec<Unstored>> {
        let (mut queries, mut begun) = (Vec::new(), None);
        let statements = Statement::split(sql)?;
        if statements.is_empty() {
            return Err(Error::invalid("the script has no statement"));
        }
        for statement in statements {
            match statement.control() {
                Some(Control::Begin) => begun = Some(transaction.catalogs().await?.scopes),
                Some(Control::Commit) => begun = None,
                Some(Control::Rollback) => {
                    if let Some(scopes) = begun.take() {
                        transaction.lakes = scopes.into_iter().map(Pending::new).collect();
                    }
                }
                None => {
                    let query = self.rehearse_one(transaction, lake, &statement).await;
                    queries.extend(query.map_err(|error| statement.locate(error))?);
                }
            }
        }
        Ok(queries)
    }

    async fn rehearse_one(
        &self,
        transaction: &mut Transaction,
        lake: &str,
        statement: &Statement,
    ) -> Result<Option<Unstored>> {
        let mut command = statement.parse()?;
        // A script that has been run before finds its own objects there.
        match &mut command {
            Command::Query(query) | Command::CopyTo { query, .. } => {
                let planner = Self { catalogs: transaction.catalogs().await?, ..self.clone() };
                let mut own = planner.unstored(query.clone(), lake, NodeKind::Query).await?;
                own.text.sql = Some(statement.text().to_owned())
                    .filter(|sql| !crate::text::may_hold_secret(sql));
                return Ok(Some(own));
            }
            Command::Create { existing, definition: Definition::Schema, .. } => {
                *existing = Existing::Keep
            }
            Command::Create { existing: existing @ Existing::Fail, .. } => {
                *existing = Existing::Replace
            }
            Command::Alter { alteration: Alteration::Column { is_optional, .. }, .. } => {
                *is_optional = true
            }
            Command::Create { .. }
            | Command::Alter { .. }
            | Command::Drop { .. }
            | Command::Comment { .. }
            | Command::Insert(_)
            | Command::Edit(_)
            | Command::Use(_)
            | Command::Call { procedure: Procedure::DeclareLineage, .. } => {}
            Command::Attach { .. }
            | Command::Detach { .. }
            | Command::Call {
                procedure: Procedure::RestoreTable | Procedure::AddDataFiles, ..
            } => {
                return Err(Error::unsupported(format!(
                    "line {}: the lineage of this statement cannot be known without running it",
                    statement.line()
                )));
            }
            _ => return Ok(None),
        }
        execute::run(transaction, statement, command).await?;
        Ok(transaction.end_write(None))
    }
}
