//! Making derived tables again from their recipes.
//!
//! `recipe` says of one table what it was made by and whether its inputs have changed since, and
//! `plan` puts the stale ones in order.

mod plan;
mod recipe;

use std::fmt;
use std::sync::Arc;

use lake_catalog::{Change, Requirement, Step, Table};
use lake_spec::{Comment, same_name};

use self::plan::Job;
pub(crate) use self::plan::stale_tables;
use crate::lineage::stored::Lineage;
use crate::runtime::blocking;
use crate::write::Pending;
use crate::{Error, ErrorKind, Reader, Result, TableName, Transaction, sql};

/// Which tables to rebuild, and at what cost.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct RebuildOptions {
    /// Only these, and the stale ones that they are made from. If there are none, all.
    pub tables: Vec<TableName>,
    /// These stay as they are.
    pub skip: Vec<TableName>,
    /// Changes that were made in place, and cannot be replayed, are lost and no obstacle.
    pub discard_changes: bool,
}

/// A derived table that is behind its inputs.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct StaleTable {
    /// Its name.
    pub table: TableName,
    /// Why, such as `silver.ae was changed in snapshot 8`.
    pub reasons: Vec<String>,
    /// How many changes in place are run again after its recipe.
    pub replayed: usize,
    /// Those that are lost, since that was asked for.
    pub discarded: Vec<String>,
    /// Why it cannot be rebuilt. If there is any, nothing is.
    pub obstacles: Vec<String>,
}

/// A table that has been rebuilt. It displays as a sentence.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Rebuilt {
    /// Which, and why.
    pub stale: StaleTable,
    /// How many rows its recipe gave.
    pub rows: u64,
}

fn changes(count: usize) -> String {
    format!("{count} later change{}", if count == 1 { "" } else { "s" })
}

impl StaleTable {
    /// What a rebuild does about it, in words.
    pub fn action(&self) -> String {
        if !self.obstacles.is_empty() {
            return format!("refuse: {}", self.obstacles.join("; "));
        }
        let replay = (self.replayed > 0).then(|| format!("replay {}", changes(self.replayed)));
        let discard = (!self.discarded.is_empty())
            .then(|| format!("discard {}", self.discarded.join(" and ")));
        [Some("rebuild".into()), replay, discard]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(", ")
    }
}

impl fmt::Display for Rebuilt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (StaleTable { table, replayed, discarded, .. }, rows) = (&self.stale, self.rows);
        write!(f, "Rebuilt {table}: {rows} row{}", if rows == 1 { "" } else { "s" })?;
        if *replayed > 0 {
            write!(f, ", then replayed {}", changes(*replayed))?;
        }
        discarded.iter().try_for_each(|change| write!(f, "; discarded {change}"))
    }
}

impl Reader {
    /// The tables that [`Transaction::rebuild`] would take up, in its order.
    pub async fn stale_tables(&self, options: &RebuildOptions) -> Result<Vec<StaleTable>> {
        let (scope, options) = (self.scope().await?, options.clone());
        blocking(move || stale_tables(&scope, &options)).await
    }
}

impl Transaction {
    /// Runs the recipes of the stale derived tables again, each after those that it reads.
    ///
    /// It sees this transaction's own writes. A table keeps its labels, layout and options, and the
    /// statements that have changed it since its build are run again, once each. If any stale table
    /// cannot be rebuilt, none is.
    ///
    /// ```
    /// use lake_engine::RebuildOptions;
    ///
    /// # #[tokio::main]
    /// # async fn main() -> lake_engine::Result<()> {
    /// # let folder = tempfile::tempdir()?;
    /// # let lake = lake_engine::Lake::create(folder.path()).await?;
    /// let script = "CREATE TABLE ae AS SELECT 'MILD' AS AESEV;
    ///               CREATE TABLE severe AS FROM ae WHERE AESEV = 'SEVERE'";
    /// lake.session().sql(script).await?;
    ///
    /// let mut tx = lake.begin().message("DQ-042");
    /// tx.sql("UPDATE ae SET AESEV = 'SEVERE'").await?;
    /// let rebuilt = tx.rebuild(&RebuildOptions::default()).await?;
    /// assert_eq!(rebuilt[0].to_string(), "Rebuilt severe: 1 row");
    /// tx.commit().await?;
    /// # Ok(())
    /// # }
    /// ```
    pub async fn rebuild(&mut self, options: &RebuildOptions) -> Result<Vec<Rebuilt>> {
        let lake = self.start_writing_to_lake().await?.scope.name.clone();
        let rebuilt = self.rebuild_in(&lake, options).await?;
        Ok(self.end_write(rebuilt))
    }

    pub(crate) async fn rebuild_in(
        &mut self,
        lake: &str,
        options: &RebuildOptions,
    ) -> Result<Vec<Rebuilt>> {
        let mut rebuilt: Vec<Rebuilt> = Vec::new();
        // A view or a macro that has changed may read a table that the plan has put later.
        for _ in 0..=self.writable(lake)?.scope.objects().tables.len() {
            let (scope, options) = (self.writable(lake)?.scope.clone(), options.clone());
            let jobs = blocking(move || plan::jobs(&scope, &options)).await?;
            if jobs.is_empty() {
                let names: Vec<_> = rebuilt.iter().map(|own| own.stale.table.to_string()).collect();
                self.default_message = Some(format!("Rebuild {}", names.join(", ")));
                return Ok(rebuilt);
            }
            refuse_obstacles(&jobs)?;
            for job in jobs {
                let context = format!("cannot rebuild {}", job.stale.table);
                let rows = Box::pin(self.run_job(lake, &job))
                    .await
                    .map_err(|error| error.context(context))?;
                match rebuilt.iter_mut().find(|own| own.stale.table == job.stale.table) {
                    Some(known) => known.rows = rows,
                    None => rebuilt.push(Rebuilt { stale: job.stale, rows }),
                }
            }
        }
        Err(Error::new(ErrorKind::Internal, "the tables are still stale after they were rebuilt"))
    }

    /// Returns the number of rows from the recipe.
    async fn run_job(&mut self, lake: &str, job: &Job) -> Result<u64> {
        let (name, pending) = (&job.stale.table, self.writable(lake)?);
        let (old, first) =
            (Arc::clone(pending.scope.table(name)?), pending.scope.changes.steps().len());
        // Or a change that someone makes in place meanwhile would be overwritten.
        pending.scope.changes_mut().require(Requirement::Unchanged(old.id));
        for replay in &job.replays {
            let done = sql::replay(self, (lake, name), &replay.text, replay.renamed.clone()).await;
            done.map_err(|error| error.context(format!("in {}", replay.what)).without_position())?;
            let steps = self.writable(lake)?.scope.changes.steps();
            if !replay.files.is_empty() {
                check_files(steps.last().map(Arc::as_ref), &replay.files)?;
            }
        }
        let pending = self.writable(lake)?;
        pending.take_over(&old, name)?;
        Ok(pending
            .scope
            .changes
            .steps()
            .get(first)
            .and_then(|step| step.rows)
            .unwrap_or(0)
            .cast_unsigned())
    }
}

fn refuse_obstacles(jobs: &[Job]) -> Result<()> {
    let blocked: Vec<_> = jobs.iter().filter(|job| !job.stale.obstacles.is_empty()).collect();
    if blocked.is_empty() {
        return Ok(());
    }
    let line = |job: &&Job| {
        format!("{} is stale, but {}", job.stale.table, job.stale.obstacles.join("; and "))
    };
    let skip: Vec<_> = blocked.iter().map(|job| job.stale.table.to_string()).collect();
    let way = match blocked.iter().all(|job| job.has_recipe) {
        true => "give up those changes with --discard-changes",
        false => "make it again yourself",
    };
    Err(Error::invalid(format!(
        "nothing was rebuilt: {}",
        blocked.iter().map(line).collect::<Vec<_>>().join("\n")
    ))
    .with_hint(format!("{way}, or leave it out with --skip {}", skip.join(","))))
}

/// Fails if a step that was run again has read other bytes than the first time.
fn check_files(step: Option<&Step>, before: &[crate::SourceFile]) -> Result<()> {
    let lineage =
        step.and_then(|step| serde_json::from_str::<Lineage>(step.lineage.as_ref()?).ok());
    let now: Vec<_> = lineage.iter().flat_map(Lineage::files).cloned().collect();
    match before
        .iter()
        .find(|file| !now.contains(file))
        .or(now.iter().find(|file| !before.contains(file)))
    {
        None => Ok(()),
        Some(file) => Err(Error::invalid(format!(
            "the file {} is not as it was for the last build",
            file.path
        ))
        .with_hint("if that is meant, run the statement yourself: lake lineage steps shows it")),
    }
}

impl Pending {
    /// Gives a rebuilt table the labels and the layout of `old`, for the columns that replayed steps have added too.
    fn take_over(&mut self, old: &Table, name: &TableName) -> Result<()> {
        let mut new = Table::clone(self.scope.table(name)?);
        for column in &mut new.columns {
            let Some(before) = old.columns.iter().find(|own| same_name(&own.name, &column.name))
            else {
                continue;
            };
            if matches!(before.comment, Comment::Own(_))
                || !matches!(column.comment, Comment::Inherited(_))
            {
                column.comment = before.comment.clone();
            }
        }
        self.scope.changes_mut().push(Change::AlterTable(Arc::new(new.clone())));
        self.inherit_settings(old, &mut new);
        Ok(())
    }
}
