//! Counts the changed rows of a run, chooses a page of each commit's, and pairs old with new.

use std::collections::BTreeMap;

use datafusion::arrow::array::{BooleanArray, RecordBatch, UInt64Array};
use datafusion::arrow::compute::take;
use futures::TryStreamExt;
use lake_spec::Column;
use roaring::{MultiOps, RoaringTreemap};

use super::runs::Run;
use super::sides::{Ids, Key, Side, keys, values};
use super::{Search, texts_at};
use crate::scan::Listed;
use crate::sql::differences;
use crate::{ChangedRow, ChangedRows, Result, RowChange, RowFilter};

const CHANGES: [RowChange; 3] = [RowChange::Insert, RowChange::Update, RowChange::Delete];
/// Updates are compared in pieces of at most so many rows and cells, which bounds the memory.
const COMPARED_ROWS: usize = 1_000_000;
const COMPARED_CELLS: usize = 4_000_000;

pub(super) async fn of_run(
    Run { range, mut commits }: Run,
    filter: &RowFilter,
) -> Result<Vec<ChangedRows>> {
    let Some(first) = commits.first() else { return Ok(commits) };
    let (search, column) = (Search::of(filter)?, filter.place_among(first).ok().flatten());
    let lacks_column = filter.column.is_some() && column.is_none();
    let needs_values =
        filter.limit > 0 || filter.counts_cells || search.is_some() || column.is_some();
    let columns = if needs_values { &range.table.columns[..] } else { &[] };
    let sides = [
        Side::open(&range, Listed::Deletions, columns).await?,
        Side::open(&range, Listed::Insertions, columns).await?,
    ];
    let by_change = classify(&sides, &mut commits).await?;
    let updated = &by_change[1];

    let compared: Vec<_> =
        (0..columns.len()).filter(|place| filter.counts_cells || column == Some(*place)).collect();
    let changed = changed_in(&sides, updated, columns, &compared).await?;
    let hits = match &search {
        Some(search) => Some(hits(&sides, search, columns).await?),
        None => None,
    };

    let (none, mut wanted) = (RoaringTreemap::new(), Ids::new());
    for commit in &mut commits {
        let snapshot = commit.snapshot;
        let kinds = CHANGES
            .iter()
            .zip(&by_change)
            .filter(|(change, _)| filter.admits(**change) && !lacks_column);
        let mut ids = kinds.filter_map(|(_, ids)| ids.get(&snapshot)).union();
        for others in column.and_then(|place| changed.get(&place)).into_iter().chain(&hits) {
            ids &= others.get(&snapshot).unwrap_or(&none);
        }
        commit.matches = ids.len();
        if let Some(start) = ids.select(filter.offset) {
            let mut page = ids.iter();
            page.advance_to(start);
            wanted.insert(snapshot, page.take(filter.limit).collect());
        }
        for (place, column) in commit.columns.iter_mut().enumerate() {
            let counted =
                changed.get(&place).map(|ids| ids.get(&snapshot).map_or(0, RoaringTreemap::len));
            column.changed_cells = counted.or((commit.counts.updated == 0).then_some(0));
        }
    }

    let (pairs, mut updates) = (Pairs::fetch(&sides, &wanted, columns).await?, 0..);
    for ((snapshot, id), rows) in &pairs.rows {
        let change = RowChange::between(rows.map(|row| row.is_some()));
        let update = (change == RowChange::Update).then(|| updates.next()).flatten();
        let changed = (0..columns.len())
            .filter(|place| update.is_some_and(|nth| pairs.differ[*place].value(nth)));
        let [old, new] = [0, 1].map(|side| {
            rows[side].map(|row| texts_at(values(&pairs.batches[side]), columns, row)).transpose()
        });
        let row = ChangedRow {
            rowid: Some(id.cast_signed()),
            change,
            old: old?,
            new: new?,
            changed: changed.collect(),
        };
        if let Ok(place) = commits.binary_search_by_key(snapshot, |commit| commit.snapshot) {
            commits[place].rows.extend(filter.admits(change).then_some(row));
        }
    }
    Ok(commits)
}

/// Counts, and returns the ids for each of [`CHANGES`].
async fn classify(sides: &[Side; 2], commits: &mut [ChangedRows]) -> Result<[Ids; 3]> {
    let [(mut old, old_repeats), (mut new, new_repeats)] =
        [sides[0].ids().await?, sides[1].ids().await?];
    let mut repeats = BTreeMap::<Key, [u64; 2]>::new();
    for (side, keys) in [old_repeats, new_repeats].into_iter().enumerate() {
        keys.into_iter().for_each(|key| repeats.entry(key).or_default()[side] += 1);
    }
    let mut all = <[Ids; 3]>::default();
    for commit in commits {
        let snapshot = commit.snapshot;
        let mut ids = [&mut old, &mut new].map(|side| side.remove(&snapshot).unwrap_or_default());
        let mut of_repeats = <[RoaringTreemap; 3]>::default();
        for ((_, id), extra) in repeats.range((snapshot, 0)..=(snapshot, u64::MAX)) {
            let [old, new] = [0, 1].map(|side| u64::from(ids[side].remove(*id)) + extra[side]);
            let rows = [new.saturating_sub(old), old.min(new), old.saturating_sub(new)];
            for ((change, ids), rows) in CHANGES.iter().zip(&mut of_repeats).zip(rows) {
                change.add_to(&mut commit.counts, rows);
                ids.extend((rows > 0).then_some(*id));
            }
        }
        let [old, new] = &ids;
        for (place, ids) in [new - old, old & new, old - new].into_iter().enumerate() {
            CHANGES[place].add_to(&mut commit.counts, ids.len());
            all[place].insert(snapshot, ids | &of_repeats[place]);
        }
    }
    Ok(all)
}

/// Boxed, since the compiler cannot tell that a closure over references is `Send` across an await.
fn each_key(all: &Ids) -> Box<dyn Iterator<Item = Key> + Send + '_> {
    Box::new(all.iter().flat_map(|(snapshot, ids)| ids.iter().map(|id| (*snapshot, id))))
}

/// For each of the `compared` places among `columns`, the updates that changed it.
async fn changed_in(
    sides: &[Side; 2],
    updated: &Ids,
    columns: &[Column],
    compared: &[usize],
) -> Result<BTreeMap<usize, Ids>> {
    let mut changed: BTreeMap<_, _> = compared.iter().map(|place| (*place, Ids::new())).collect();
    let mut all = each_key(updated).peekable();
    while !compared.is_empty() && all.peek().is_some() {
        let (mut piece, mut rows) = (Ids::new(), 0);
        for (snapshot, id) in all.by_ref().take(COMPARED_ROWS) {
            piece.entry(snapshot).or_default().insert(id);
            rows += 1;
        }
        for places in compared.chunks(COMPARED_CELLS / rows.max(1)) {
            let columns: Vec<_> = places.iter().map(|place| columns[*place].clone()).collect();
            let pairs = Pairs::fetch(sides, &piece, &columns).await?;
            for (place, differ) in places.iter().zip(&pairs.differ) {
                let ids = changed.entry(*place).or_default();
                let updates =
                    pairs.rows.iter().filter(|(_, rows)| rows.iter().all(Option::is_some));
                for (((snapshot, id), _), _) in updates.zip(differ.values()).filter(|own| own.1) {
                    ids.entry(*snapshot).or_default().insert(*id);
                }
            }
        }
    }
    Ok(changed)
}

/// The rows that have the text in either version.
async fn hits(sides: &[Side; 2], search: &Search, columns: &[Column]) -> Result<Ids> {
    let mut hits = Ids::new();
    for side in sides {
        let mut batches = side.all(columns);
        while let Some(batch) = batches.try_next().await? {
            let found = search.finds(values(&batch), columns, batch.num_rows())?;
            for ((snapshot, id), _) in keys(&batch).zip(found).filter(|own| own.1) {
                hits.entry(snapshot).or_default().insert(id);
            }
        }
    }
    Ok(hits)
}

struct Pairs {
    /// The old versions and the new.
    batches: [RecordBatch; 2],
    /// In order, each row with its places in those.
    rows: Vec<(Key, [Option<usize>; 2])>,
    /// For each column, whether it differs in each row that has both versions.
    differ: Vec<BooleanArray>,
}

impl Pairs {
    async fn fetch(sides: &[Side; 2], wanted: &Ids, columns: &[Column]) -> Result<Self> {
        let batches =
            [sides[0].fetch(wanted, columns).await?, sides[1].fetch(wanted, columns).await?];
        let mut sorted = batches.each_ref().map(|batch| {
            let mut keys: Vec<_> = keys(batch).zip(0..).collect();
            keys.sort_unstable();
            keys.into_iter().peekable()
        });
        let mut rows = Vec::new();
        while let Some(key) = sorted.iter_mut().filter_map(|side| Some(side.peek()?.0)).min() {
            rows.push((
                key,
                sorted.each_mut().map(|side| Some(side.next_if(|next| next.0 == key)?.1)),
            ));
        }
        let [old, new] = [0, 1].map(|side| {
            let updates = rows.iter().filter(|(_, rows)| rows.iter().all(Option::is_some));
            updates
                .map(|(_, rows)| rows[side].map(|row: usize| row as u64))
                .collect::<UInt64Array>()
        });
        let differ = values(&batches[0]).iter().zip(values(&batches[1])).map(|(before, after)| {
            differences(&take(before, &old, None)?, &take(after, &new, None)?)
        });
        Ok(Self { differ: differ.collect::<Result<_>>()?, batches, rows })
    }
}
