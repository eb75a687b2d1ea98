//! The change feed, for the library.

use lake_spec::SnapshotId;

use crate::inspect::Lives;
use crate::runtime::blocking;
use crate::scope::Scope;
use crate::sql::{self, FeedRange};
use crate::{At, Error, Reader, Result, Rows, TableName};

/// Rows about a table's history.
#[derive(Debug)]
#[non_exhaustive]
pub struct Report {
    /// The rows.
    pub rows: Rows,
    /// What the user should know to read them rightly.
    pub notes: Vec<String>,
}

impl Reader {
    /// What each snapshot from `from` to `to`, both included, did to the rows of a table.
    ///
    /// The columns are `snapshot_id`, `rowid`, `change_type`, and then those that the table had at
    /// `to`. The range is by default the table's whole life. A replace starts a new life, so to
    /// look across one use [`Reader::diff`].
    pub async fn changes(
        &self,
        table: impl Into<TableName>,
        from: Option<At>,
        to: Option<At>,
    ) -> Result<Report> {
        let (name, scope) = (table.into(), self.scope().await?);
        let (range, notes) = blocking(move || range(&scope, &name, from, to)).await?;
        Ok(Report { rows: sql::plan_changes(range).await?.run().await?, notes })
    }
}

pub(crate) fn range(
    scope: &Scope,
    name: &TableName,
    from: Option<At>,
    to: Option<At>,
) -> Result<(FeedRange, Vec<String>)> {
    let (lives, mut notes) = (Lives::load(scope)?, Vec::new());
    let ids = lives.ids(scope, name)?;
    let last = match (to, ids.first().and_then(|id| lives.end_of(*id))) {
        (Some(to), _) => scope.at(to)?,
        (None, Some(end)) => {
            notes.push(format!("{name} was dropped in snapshot {end}"));
            scope.at((end.0 - 1).into())?
        }
        (None, None) => scope.clone(),
    };
    let (table, end) = (lives.table_at(&last, name)?, last.state.snapshot.id);
    let first = from.map_or(Ok(SnapshotId(0)), |from| scope.first_from(from))?;
    if first > end && matches!(from, Some(At(lake_catalog::At::Id(_)))) {
        return Err(Error::invalid(format!(
            "the range starts with snapshot {first}, after its end at snapshot {end}"
        )));
    }
    let range = FeedRange { last, table, first };
    notes.extend(range.notes()?);
    Ok((range, notes))
}

impl FeedRange {
    /// What the feed cannot show.
    pub(crate) fn notes(&self) -> Result<Vec<String>> {
        let (lives, mut notes) = (Lives::load(&self.last)?, Vec::new());
        let (id, name, end) =
            (self.table.id.0, self.last.name_of(&self.table), self.last.state.snapshot.id);
        if let Some(replaced) = lives.succession(id).filter(|replaced| *replaced >= self.first) {
            notes.push(format!(
                "{name} was replaced in snapshot {replaced}, and this is the feed of the new table alone; lake diff \
                 compares across that, and --to {} shows the changes before it",
                replaced.0 - 1
            ));
        }
        // A change needs the snapshot before it, for the old values.
        let born = lives.names_of(id).next().map_or(self.first, |name| name.begin_snapshot);
        let start = born.max(SnapshotId(self.first.0 - 1));
        let records = self.last.lake.0.catalog.snapshots(end)?;
        let kept = records.iter().filter(|record| record.snapshot.id >= start).count();
        if (kept as i64) < end.0 - start.0 + 1 {
            notes.push(
                "snapshots in or just before this range have expired, and values that only those had may be \
                 missing: a delete then does not show, and an update shows as an insert or a delete"
                    .into(),
            );
        }
        Ok(notes)
    }
}
