//! The change feed, for the library.

use lake_spec::{SnapshotId, TableId};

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

fn range(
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

    let born = lives.names_of(table.id.0).next().map_or(first, |name| name.begin_snapshot);
    let is_earlier =
        |id: &i64| TableId(*id) != table.id && lives.end_of(*id).is_some_and(|end| end <= born);
    if born >= first && born <= end && ids.iter().any(is_earlier) {
        notes.push(format!(
            "{name} was replaced in snapshot {born}, where its feed starts anew; lake diff compares across that, \
             and --to {} shows the changes before it",
            born.0 - 1
        ));
    }
    let start = first.max(born);
    let kept = scope
        .lake
        .0
        .catalog
        .snapshots(end)?
        .iter()
        .filter(|record| record.snapshot.id >= start)
        .count();
    if (kept as i64) < end.0 - start.0 + 1 {
        notes.push(
            "some snapshots of this range have expired, and their changes may be missing".into(),
        );
    }
    Ok((FeedRange { last, table, first }, notes))
}
