//! Changes as people review them: an update as one row, a page at a time, with the counts of all.
//!
//! `runs` finds the commits that can be read together. `sides` reads the rows that those have ended
//! and written, at first by their ids alone, and `page` chooses among them and pairs them. So a page
//! of a large change costs little more than its ids.

mod page;
mod redefinition;
mod runs;
mod search;
mod sides;

use std::ops::RangeInclusive;

use datafusion::arrow::array::ArrayRef;
use lake_spec::arrow::to_values;
use lake_spec::{Column, same_name, sql_name};

pub(crate) use self::search::Search;
use crate::inspect::History;
use crate::names::unknown;
use crate::runtime::blocking;
use crate::{Error, Reader, Result, RowCounts, TableName};

/// What happened to a row.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum RowChange {
    /// It is new.
    Insert,
    /// It has a new version.
    Update,
    /// It is gone.
    Delete,
}

/// Which changed rows are wanted. The default asks for none, and so for the counts alone.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct RowFilter {
    /// Only those with this change.
    pub change: Option<RowChange>,
    /// Only the updates that changed this column.
    pub column: Option<String>,
    /// Only those with this text in a cell, before or after, without regard to case.
    pub search: Option<String>,
    /// How many of those to pass over.
    pub offset: u64,
    /// How many to return.
    pub limit: usize,
    /// Has [`ChangedColumn::changed_cells`] counted even if that takes reading every updated row.
    pub counts_cells: bool,
    /// A commit whose rows cannot be read gets a [`ChangedRows::error`], in place of failing the call.
    pub keeps_going: bool,
}

/// What one commit did to one table, or how two versions of a table differ.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ChangedRows {
    /// The commit, or the snapshot of the new version.
    pub snapshot: i64,
    /// The table, by the name that it had then.
    pub table: TableName,
    /// Its columns then.
    pub columns: Vec<ChangedColumn>,
    /// How those have changed.
    pub column_changes: Vec<ColumnChange>,
    /// How many rows have changed, whatever the filter.
    pub counts: RowCounts,
    /// Whether old versions may have expired, so that an insert may be the rest of an update.
    pub is_one_sided: bool,
    /// Under [`RowFilter::keeps_going`], why its rows are unknown. Its counts are then zero.
    pub error: Option<Error>,
    /// How many rows pass the filter.
    pub matches: u64,
    /// The page of those.
    pub rows: Vec<ChangedRow>,
    /// What the user should know to read them rightly.
    pub notes: Vec<String>,
}

/// A column of [`ChangedRows`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ChangedColumn {
    /// Its name.
    pub name: String,
    /// Its type as SQL spells it.
    pub type_name: String,
    /// Its comment.
    pub label: Option<String>,
    /// Whether it holds numbers.
    pub is_numeric: bool,
    /// In how many updates its value changed, whatever the filter, if they were counted.
    pub changed_cells: Option<u64>,
    /// In a comparison, whether only the new version has it.
    pub is_added: bool,
    /// In a comparison, whether only the old version has it.
    pub is_dropped: bool,
}

/// A change to a table's definition.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ColumnChange {
    /// `column_added`, `column_dropped`, `column_renamed`, `type_changed` or `label_changed`.
    ///
    /// A commit can also have `default_changed`, `constraint_changed`, `partitioning_changed`, `sorting_changed`,
    /// and `column_filled`, with the value that a new column got in all rows. Those have SQL.
    pub change: &'static str,
    /// The column, unless the change is to the table.
    pub column: Option<String>,
    /// The type, name, label or SQL before.
    pub old: Option<String>,
    /// And after.
    pub new: Option<String>,
}

/// A row before and after, with each cell as text. NULL is `None`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ChangedRow {
    /// Its id, unless rows were paired by something else.
    pub rowid: Option<i64>,
    /// What happened to it.
    pub change: RowChange,
    /// Its cells before, unless it is new.
    pub old: Option<Vec<Option<String>>>,
    /// Its cells after, unless it is gone.
    pub new: Option<Vec<Option<String>>>,
    /// For an update, the places of the cells that differ. Values are compared, and not their text.
    pub changed: Vec<usize>,
}

impl Reader {
    /// What each of `snapshots` did to each table that it created or changed, oldest first.
    ///
    /// `table` chooses whatever had that name at the time, or has it as its
    /// [`SnapshotChange::table`](crate::SnapshotChange::table), and so reaches through renames and replaces. A
    /// replace shows as a creation. `filter` applies to each entry on its own. Rows are in the order of their ids.
    ///
    /// ```
    /// use lake_engine::RowFilter;
    ///
    /// # #[tokio::main]
    /// # async fn main() -> lake_engine::Result<()> {
    /// # let folder = tempfile::tempdir()?;
    /// # let lake = lake_engine::Lake::create(folder.path()).await?;
    /// let script = "CREATE TABLE ae AS SELECT '01' AS USUBJID, 'MILD' AS AESEV;
    ///               UPDATE ae SET AESEV = 'SEVERE'";
    /// lake.session().sql(script).await?;
    ///
    /// let mut filter = RowFilter::default();
    /// filter.limit = 100;
    /// let commits = lake.latest().changed_rows(2..=2, Some("ae".into()), &filter).await?;
    /// assert_eq!(commits[0].counts.updated, 1);
    /// assert_eq!(commits[0].rows[0].changed, [1]);
    /// # Ok(())
    /// # }
    /// ```
    pub async fn changed_rows(
        &self,
        snapshots: RangeInclusive<i64>,
        table: Option<TableName>,
        filter: &RowFilter,
    ) -> Result<Vec<ChangedRows>> {
        let scope = self.scope().await?;
        let history = History::load(&scope).await?;
        let mut runs =
            blocking(move || runs::find(&scope, &history, &snapshots, table.as_ref())).await?;
        if let Some(last) = runs.last().and_then(|run| run.commits.first())
            && runs.iter().all(|run| filter.place_among(&run.commits[0]).is_err())
        {
            filter.place_among(last)?;
        }
        let mut all = Vec::new();
        while let Some(mut run) = runs.pop() {
            match page::of_run(run.clone(), filter).await {
                Ok(commits) => all.extend(commits),
                Err(error) if !filter.keeps_going => return Err(error),
                Err(_) if run.commits.len() > 1 => {
                    runs.extend(blocking(move || run.split()).await?)
                }
                Err(error) => all.extend(
                    run.commits.pop().map(|commit| ChangedRows { error: Some(error), ..commit }),
                ),
            }
        }
        all.sort_by_cached_key(|changes| (changes.snapshot, changes.table.to_string()));
        Ok(all)
    }
}

impl RowChange {
    /// `insert`, `update` or `delete`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Insert => "insert",
            Self::Update => "update",
            Self::Delete => "delete",
        }
    }

    /// Given whether the row is there before, and after.
    pub(crate) fn between(is_there: [bool; 2]) -> Self {
        match is_there {
            [true, true] => Self::Update,
            [true, false] => Self::Delete,
            [false, _] => Self::Insert,
        }
    }

    pub(crate) fn add_to(self, counts: &mut RowCounts, rows: u64) {
        match self {
            Self::Insert => counts.inserted += rows,
            Self::Update => counts.updated += rows,
            Self::Delete => counts.deleted += rows,
        }
    }
}

impl RowFilter {
    pub(crate) fn admits(&self, change: RowChange) -> bool {
        self.change.is_none_or(|wanted| wanted == change)
    }

    /// The place of the column that it names.
    pub(crate) fn place_among(&self, changes: &ChangedRows) -> Result<Option<usize>> {
        let Some(name) = &self.column else { return Ok(None) };
        let place = changes.columns.iter().position(|column| same_name(&column.name, name));
        place.map(Some).ok_or_else(|| {
            let known =
                changes.columns.iter().map(|column| (column.name.clone(), sql_name(&column.name)));
            unknown(
                format!("column {} in {}", sql_name(name), changes.table),
                name,
                known.collect(),
            )
        })
    }
}

impl ChangedColumn {
    pub(crate) fn of(column: &Column) -> Self {
        Self {
            name: column.name.clone(),
            type_name: column.sql_type(),
            label: column.comment.text().map(Into::into),
            is_numeric: column.column_type.is_numeric(),
            changed_cells: None,
            is_added: false,
            is_dropped: false,
        }
    }
}

/// The cells of one row.
pub(crate) fn texts_at(
    arrays: &[ArrayRef],
    columns: &[Column],
    row: usize,
) -> Result<Vec<Option<String>>> {
    let text = |(array, column): (&ArrayRef, &Column)| {
        Ok(to_values(&array.slice(row, 1), column)?.first().and_then(|value| value.to_text(column)))
    };
    arrays.iter().zip(columns).map(text).collect()
}
