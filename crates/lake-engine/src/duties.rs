//! What a transaction is asked to do just before it commits: run checks, and add to its extra info.

use std::collections::BTreeSet;

use lake_catalog::{Change, Requirement};
use serde_json::{Map, Value, json};

use crate::lineage::{Subjects, graph_of};
use crate::runtime::blocking;
use crate::scope::Scope;
use crate::sql::Planner;
use crate::{CheckResult, Error, ErrorKind, Params, Result, Transaction};

#[derive(Debug, Clone, Default)]
pub(crate) struct Duties {
    /// The schemas of the checks that must pass.
    pub(crate) required_checks: BTreeSet<String>,
    /// Those of the checks whose failures go into the extra info.
    pub(crate) recorded_checks: BTreeSet<String>,
    pub(crate) attaches_lineage: bool,
}

/// Whether a commit would make a snapshot that is more than maintenance.
fn has_news(scope: &Scope) -> bool {
    let is_news = |change: &Change| change.needs_snapshot() && !matches!(change, Change::Repack(_));
    !scope.is_temporary()
        && (!scope.deleted.is_empty() || scope.changes.changes().iter().any(is_news))
}

impl Transaction {
    /// Has the commit run the checks in `schema` first, and roll back if a row fails one.
    ///
    /// That is an [`ErrorKind::CheckFailed`], whose [`Error::failed_checks`] has the rows.
    pub fn require_checks(mut self, schema: impl Into<String>) -> Self {
        self.duties.required_checks.insert(schema.into());
        self
    }

    /// Has the commit run the checks in `schema` first, and list those that fail in its extra info.
    pub fn record_checks(mut self, schema: impl Into<String>) -> Self {
        self.duties.recorded_checks.insert(schema.into());
        self
    }

    /// Has the commit's extra info hold dplyneage's JSON document for the tables that it writes.
    ///
    /// Extra info of your own stays: the members of a JSON object beside the document's, and any other
    /// text under the key `extra_info`.
    pub fn attach_lineage(mut self) -> Self {
        self.duties.attaches_lineage = true;
        self
    }

    pub(crate) async fn do_duties(&mut self) -> Result<()> {
        let Duties { required_checks, recorded_checks, attaches_lineage } = self.duties.clone();
        let Some(index) = self.lakes.iter().position(|lake| has_news(&lake.scope)) else {
            return Ok(());
        };
        if !required_checks.is_empty() {
            let failed = self
                .failing(index, &required_checks)
                .await
                .map_err(|error| error.context("nothing was committed"))?;
            if !failed.is_empty() {
                return Err(refusal(failed));
            }
        }
        let mut members = Map::new();
        if attaches_lineage {
            let scope = self.lakes[index].scope.clone();
            let graph =
                blocking(move || graph_of(&scope, &[], Subjects::WrittenFrom(0), false)).await?;
            if !graph.trimmed().nodes().is_empty() {
                members = graph.to_members();
            }
        }
        if !recorded_checks.is_empty() {
            let failed = self.failing(index, &recorded_checks).await?;
            let failed = failed.iter().map(|own| json!({"check": own.name, "n_fail": own.n_fail}));
            members.insert("checks_failed".into(), failed.collect());
        }
        if !members.is_empty() {
            self.info.extra_info = Some(merged(members, self.info.extra_info.take()));
        }
        Ok(())
    }

    async fn failing(
        &mut self,
        lake: usize,
        schemas: &BTreeSet<String>,
    ) -> Result<Vec<CheckResult>> {
        let (catalogs, gate) = (self.catalogs().await?, self.settings.files.clone());
        let planner = Planner::new(catalogs, gate, Params::new(), self.now());
        let (scope, mut failed) = (&mut self.lakes[lake].scope, Vec::new());
        let mut results = Vec::new();
        for schema in schemas {
            results.extend(planner.run_checks(scope, schema, &[]).await?);
        }
        for (result, tables) in results {
            // Two writes that each pass can fail together, as two inserts of one key do.
            let is_written = |id: &_| {
                scope.deleted.contains_key(id)
                    || scope.changes.changes().iter().any(|own| own.table() == Some(*id))
            };
            if tables.iter().any(is_written) {
                tables
                    .into_iter()
                    .for_each(|id| scope.changes_mut().require(Requirement::Unchanged(id)));
            }
            failed.extend(Some(result).filter(|result| result.n_fail > 0));
        }
        Ok(failed)
    }
}

fn refusal(failed: Vec<CheckResult>) -> Error {
    let part = |own: &CheckResult| {
        format!(
            "{} row{} check {}",
            own.n_fail,
            if own.n_fail == 1 { " fails" } else { "s fail" },
            own.name
        )
    };
    let parts: Vec<_> = failed.iter().map(part).collect();
    Error::new(
        ErrorKind::CheckFailed,
        format!("nothing was committed, since {}", parts.join(", and ")),
    )
    .with_checks(failed)
}

/// One JSON object of our `members` and all of the user's `own` text.
fn merged(members: Map<String, Value>, own: Option<String>) -> String {
    let (mut members, is_free) =
        (members.clone(), |theirs: &Map<_, _>| !theirs.keys().any(|key| members.contains_key(key)));
    match own.as_deref().map(|text| (text, serde_json::from_str::<Map<String, Value>>(text))) {
        // As text, which keeps the order of their keys and the digits of their numbers.
        Some((text, Ok(theirs))) if !theirs.is_empty() && is_free(&theirs) => {
            let ours = Value::Object(members).to_string();
            format!(
                "{},{}",
                ours.strip_suffix('}').unwrap_or(&ours),
                text.trim().trim_start_matches('{')
            )
        }
        other => {
            members.extend(other.map(|(text, _)| ("extra_info".into(), text.into())));
            Value::Object(members).to_string()
        }
    }
}
