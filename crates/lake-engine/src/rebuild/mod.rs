//! Making derived tables again from their recipes.
//!
//! `recipe` says of one table what it was made by and whether its inputs have changed since,
//! `replays` which of its steps can be run again, and `plan` puts the stale ones in order.
//! `widening` keeps the users of a server from borrowing the rights of a rebuild.

mod plan;
mod recipe;
mod replays;
mod widening;

use std::fmt;
use std::sync::Arc;

use lake_catalog::{Change, Requirement, Table};
use lake_spec::{Comment, same_name};

use self::plan::Job;
pub(crate) use self::plan::stale_tables;
use crate::lineage::stored::Lineage;
use crate::runtime::blocking;
use crate::write::Pending;
use crate::{Error, ErrorKind, Grant, Reader, Result, TableName, Transaction, sql};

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
    /// Changes that were made in place are replayed even if what only they read has changed.
    pub replay_changes: bool,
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
    /// The replayed changes that have met another number of rows than the last time, in words.
    pub differences: Vec<String>,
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
        self.differences.iter().try_for_each(|difference| write!(f, "; {difference}"))?;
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
        if self.settings.set.is_some() {
            return Err(Error::invalid(
                "a rebuild reads the latest versions, and not those of a set",
            )
            .with_hint("leave out --set"));
        }
        let writers = self.writable(lake)?.scope.lake.clone().writers_ever().await?;
        let mut rebuilt: Vec<Rebuilt> = Vec::new();
        // A view or a macro that has changed may read a table that the plan has put later.
        for _ in 0..=self.writable(lake)?.scope.objects().tables.len() {
            let (scope, wanted) = (self.writable(lake)?.scope.clone(), options.clone());
            let jobs = blocking(move || plan::jobs(&scope, &wanted)).await?;
            if jobs.is_empty() {
                let names: Vec<_> = rebuilt.iter().map(|own| own.stale.table.to_string()).collect();
                self.default_message = Some(format!("Rebuild {}", names.join(", ")));
                return Ok(rebuilt);
            }
            refuse_obstacles(&jobs)?;
            for job in jobs {
                let context = format!("cannot rebuild {}", job.stale.table);
                let done = Box::pin(self.run_job(lake, job, options, &writers))
                    .await
                    .map_err(|error| error.context(context))?;
                match rebuilt.iter_mut().find(|own| own.stale.table == done.stale.table) {
                    Some(known) => known.rows = done.rows,
                    None => rebuilt.push(done),
                }
            }
        }
        Err(Error::new(ErrorKind::Internal, "the tables are still stale after they were rebuilt"))
    }

    async fn run_job(
        &mut self,
        lake: &str,
        job: Job,
        options: &RebuildOptions,
        writers: &[Grant],
    ) -> Result<Rebuilt> {
        let (name, pending) = (&job.stale.table.clone(), self.writable(lake)?);
        let old = Arc::clone(pending.scope.table(name)?);
        // Or a change that someone makes in place meanwhile would be overwritten.
        pending.scope.changes_mut().require(Requirement::Unchanged(old.id));
        let mut rebuilt = Rebuilt { stale: job.stale, rows: 0, differences: Vec::new() };
        for (index, replay) in job.replays.into_iter().enumerate() {
            let what = replay.what;
            let done = sql::replay(self, (lake, name), &replay.text, replay.renamed).await;
            if !done.map_err(|error| error.context(format!("in {what}")).without_position())? {
                if !options.discard_changes {
                    return Err(Error::invalid(format!(
                        "{what} gives values by position, and the columns are in another order now"
                    ))
                    .with_hint("give it up with --discard-changes, and make it again with names"));
                }
                rebuilt.stale.replayed -= 1;
                rebuilt.stale.discarded.push(what);
                continue;
            }
            let step = self.writable(lake)?.scope.changes.steps().last().map(Arc::as_ref);
            let lineage = step.and_then(|step| serde_json::from_str(step.lineage.as_ref()?).ok());
            let lineage: Lineage = lineage.unwrap_or_default();
            widening::check(writers, name.schema(), [&replay.lineage, &lineage])?;
            check_files(&replay.lineage, &lineage)?;
            let now = step.and_then(|step| step.rows).unwrap_or(0);
            if index == 0 {
                rebuilt.rows = now.cast_unsigned();
            } else if let Some(then) = replay.rows.filter(|then| *then != now) {
                let plural = if now == 1 { "" } else { "s" };
                rebuilt
                    .differences
                    .push(format!("{what} now changes {now} row{plural}, not {then}"));
            }
        }
        self.writable(lake)?.take_over(&old, name)?;
        Ok(rebuilt)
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
        true if blocked.iter().any(|job| job.has_doubt) => {
            "replay on today's rows with --replay-changes, give up those changes with --discard-changes"
        }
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
fn check_files(before: &Lineage, now: &Lineage) -> Result<()> {
    let [before, now] = [before, now].map(|own| own.files().collect::<Vec<_>>());
    if before.is_empty() {
        return Ok(());
    }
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
