//! Checks: views whose rows are those that break a rule.

use datafusion::arrow::array::RecordBatch;
use lake_catalog::View;
use lake_spec::{fold, quote_name, sql_name};

use crate::names::{check_new_name, unknown};
use crate::scope::Scope;
use crate::sql::{self, Planner};
use crate::write::Existing;
use crate::{Error, Params, Reader, Result, TableName, Transaction};

/// The schema that holds the checks, unless another is named.
pub const CHECKS_SCHEMA: &str = "checks";
/// How many failing rows a result keeps.
pub(crate) const SAMPLE_ROWS: usize = 10;

/// What a check looks for.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Rule {
    /// The rows of a table for which a condition is false. NULL passes.
    Condition {
        /// The table or view.
        table: TableName,
        /// What a good row meets, in SQL.
        condition: String,
        /// The columns to list. If there are none, all.
        columns: Vec<String>,
    },
    /// The rows of any query, such as one for repeated keys.
    Query(String),
}

/// A check as it is stored.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Check {
    /// The name of its view.
    pub name: String,
    /// The view's comment.
    pub label: Option<String>,
    /// The query for the rows that fail it.
    pub sql: String,
}

/// What a check has found.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct CheckResult {
    /// The name of its view.
    pub name: String,
    /// The view's comment.
    pub label: Option<String>,
    /// How many rows fail it.
    pub n_fail: u64,
    /// The first ten of those. Its view has them all.
    pub sample: RecordBatch,
}

/// By name.
pub(crate) fn views_in<'a>(scope: &'a Scope, schema: &str) -> Result<Vec<&'a View>> {
    let missing = || {
        Error::not_found(format!(
            "there are no checks, since there is no schema {}",
            sql_name(schema)
        ))
        .with_hint("add one with lake check add")
    };
    scope.check_is_open(schema)?;
    let id = scope.objects().schema(schema).ok_or_else(missing)?.id;
    let mut views: Vec<_> =
        scope.objects().views.iter().filter(|view| view.schema_id == id).collect();
    views.sort_by_cached_key(|view| fold(&view.name));
    Ok(views)
}

impl Reader {
    /// The checks in a schema, by name. A schema that is not there has none.
    pub async fn checks(&self, schema: &str) -> Result<Vec<Check>> {
        let check = |view: &View| Check {
            name: view.name.clone(),
            label: view.comment.clone(),
            sql: view.sql.replace("{DUCKLAKE_CATALOG}.", ""),
        };
        Ok(views_in(&self.scope().await?, schema)
            .unwrap_or_default()
            .into_iter()
            .map(check)
            .collect())
    }
}

impl Transaction {
    /// Stores a check as the view `name` in `schema`, in place of any of that name. The schema is made if need be.
    ///
    /// ```
    /// use lake_engine::{CHECKS_SCHEMA, ErrorKind, Rule};
    ///
    /// # #[tokio::main]
    /// # async fn main() -> lake_engine::Result<()> {
    /// # let folder = tempfile::tempdir()?;
    /// # let lake = lake_engine::Lake::create(folder.path()).await?;
    /// let mut tx = lake.begin();
    /// tx.sql("CREATE TABLE dm (AGE INTEGER)").await?;
    /// let rule = Rule::Condition { table: "dm".into(), condition: "AGE >= 18".into(), columns: vec![] };
    /// tx.add_check(CHECKS_SCHEMA, "adults", "Subjects are adults", &rule).await?;
    /// tx.commit().await?;
    ///
    /// let mut tx = lake.begin().require_checks(CHECKS_SCHEMA);
    /// tx.sql("INSERT INTO dm VALUES (63), (7)").await?;
    /// let refused = tx.commit().await.unwrap_err();
    /// assert_eq!(refused.kind(), ErrorKind::CheckFailed);
    /// assert_eq!(refused.failed_checks()[0].n_fail, 1);
    /// # Ok(())
    /// # }
    /// ```
    pub async fn add_check(
        &mut self,
        schema: &str,
        name: &str,
        label: &str,
        rule: &Rule,
    ) -> Result<()> {
        let pending = self.start_writing_to_lake().await?;
        check_new_name("check", name)?;
        if label.trim().is_empty() {
            return Err(Error::invalid("a check needs a label that says what it is for"));
        }
        let context = |error: Error| error.context(format!("cannot add check {}", sql_name(name)));
        let query = match rule {
            Rule::Condition { table, condition, columns } => {
                sql::rule_text(&pending.scope, table, condition, columns)
            }
            Rule::Query(query) => sql::query_text(&pending.scope, query),
        };
        let (query, lake) = (query.map_err(context)?, pending.scope.name.clone());
        pending.create_schema(schema, Existing::Keep)?;
        self.end_write(());
        let view = [&lake, schema, name].map(quote_name).join(".");
        let created = self.sql(&format!("CREATE OR REPLACE VIEW {view} AS {query}")).await;
        // The place is one in a statement that the user has not written.
        created.map_err(|error| context(error.without_position()))?;
        self.start_writing_to_lake()
            .await?
            .comment_view(&TableName::new(schema, name), Some(label.into()))?;
        self.end_write(Ok(()))
    }

    /// Drops the view that is a check.
    pub async fn drop_check(&mut self, schema: &str, name: &str) -> Result<()> {
        let pending = self.start_writing_to_lake().await?;
        find(&views_in(&pending.scope, schema)?, name)?;
        pending.drop_view(&TableName::new(schema, name))?;
        self.end_write(Ok(()))
    }

    /// Runs the checks in `schema` that have these names, or all, on the rows that this transaction sees.
    ///
    /// A schema that is not there, or a view that no longer binds, is an error and never a pass.
    pub async fn run_checks(&mut self, schema: &str, names: &[String]) -> Result<Vec<CheckResult>> {
        let catalogs = self.catalogs().await?;
        let scope = catalogs.scope(&catalogs.current.catalog)?.clone();
        let planner =
            Planner::new(catalogs, self.settings.files.clone(), Params::new(), self.now());
        Ok(planner.run_checks(&scope, schema, names).await?.into_iter().map(|own| own.0).collect())
    }
}

pub(crate) fn find<'a>(views: &[&'a View], name: &str) -> Result<&'a View> {
    views.iter().copied().find(|view| lake_spec::same_name(&view.name, name)).ok_or_else(|| {
        let known = views.iter().map(|view| (view.name.clone(), view.name.clone()));
        unknown(format!("check {name}"), name, known.collect())
    })
}
