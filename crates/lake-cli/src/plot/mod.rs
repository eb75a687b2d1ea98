//! The three plots as SVG, with nothing in them that a word processor could not show.

mod canvas;
mod history;
mod storage;
mod volume;

use lake_engine::{Reader, Snapshot, TableName, text};

pub(crate) use self::history::history;
pub(crate) use self::storage::storage;
pub(crate) use self::volume::volume;
use crate::failure::Result;
use crate::output::count;

struct Commits {
    /// Oldest first. For a table, with its changes alone.
    all: Vec<Snapshot>,
    /// Those of the whole lake.
    ids: Vec<i64>,
    table: Option<TableName>,
}

impl Commits {
    async fn load(reader: &Reader, table: Option<TableName>) -> Result<Self> {
        let mut all = reader.snapshots().await?;
        let ids = all.iter().map(|snapshot| snapshot.id).collect();
        let Some(table) = table else { return Ok(Self { all, ids, table }) };
        let is_it = |name: &TableName| {
            name.schema().eq_ignore_ascii_case(table.schema())
                && name.name().eq_ignore_ascii_case(table.name())
        };
        // In the catalog's spelling.
        let mut spelled = None;
        all.retain_mut(|snapshot| {
            snapshot.changes.retain(|change| {
                let Some(last) = change.table.clone() else { return false };
                let then = change.old_name.iter().chain([&change.object]).map(TableName::from);
                then.chain([last]).find(is_it).map(|name| spelled = Some(name)).is_some()
            });
            !snapshot.changes.is_empty()
        });
        let table = match spelled {
            Some(name) => name,
            None => reader.describe(&table).await?.name,
        };
        Ok(Self { all, ids, table: Some(table) })
    }

    fn subject(&self) -> String {
        self.table.as_ref().map_or_else(|| "the lake".into(), ToString::to_string)
    }

    /// How many of the lake's snapshots between these two have expired.
    fn expired_between(&self, earlier: i64, later: i64) -> u64 {
        let kept = self.ids.partition_point(|id| *id < later)
            - self.ids.partition_point(|id| *id <= earlier);
        (later.abs_diff(earlier) - 1).saturating_sub(kept as u64)
    }
}

/// `The latest 50 of 1,200 commits`, so that no plot hides that it has been cut.
fn share(which: &str, shown: usize, all: usize, noun: &str) -> String {
    let whole = count(grouped(all as u64), noun);
    if shown < all { format!("The {which} {} of {whole}", grouped(shown as u64)) } else { whole }
}

async fn as_of(reader: &Reader) -> Result<String> {
    let info = reader.info().await?;
    Ok(format!("as of snapshot {} ({} UTC)", info.snapshot_id, minute(info.snapshot_time)))
}

fn minute(time: std::time::SystemTime) -> String {
    text::time(time).chars().take("2026-03-01 09:30".len()).collect()
}

/// `1,234,567`.
fn grouped(number: u64) -> String {
    let digits: Vec<_> = number.to_string().chars().collect();
    digits.rchunks(3).rev().map(String::from_iter).collect::<Vec<_>>().join(",")
}

/// `4.2 kB`.
pub(crate) fn size(bytes: f64) -> String {
    let (mut number, mut unit) = (bytes, "B");
    for larger in ["kB", "MB", "GB", "TB", "PB"] {
        if number >= 999.5 {
            (number, unit) = (number / 1000.0, larger);
        }
    }
    let decimals = usize::from(unit != "B" && number < 99.95);
    format!("{number:.decimals$} {unit}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_short_and_never_round_to_four_digits() {
        let sizes = [0.0, 999.0, 1000.0, 4180.0, 99_960.0, 999_600.0, 5e9].map(size);
        assert_eq!(sizes, ["0 B", "999 B", "1.0 kB", "4.2 kB", "100 kB", "1.0 MB", "5.0 GB"]);
        assert_eq!([0, 999, 1000, 1_234_567].map(grouped), ["0", "999", "1,000", "1,234,567"]);
    }
}
