//! A comparison as a page of whole rows, with the counts of all.

use datafusion::arrow::array::{Array, AsArray, RecordBatch};
use datafusion::arrow::datatypes::Int64Type;
use futures::TryStreamExt;
use lake_spec::arrow::to_values;

use super::cells::Cells;
use super::columns;
use crate::changed_rows::{Search, texts_at};
use crate::{
    At, ChangedColumn, ChangedRow, ChangedRows, DiffOptions, Reader, Result, RowChange, RowCounts,
    RowFilter, TableName,
};

impl Reader {
    /// What [`Reader::diff`] finds, as whole rows in the order of their keys.
    ///
    /// The columns are those of the new version, and then those that only the old one has.
    pub async fn diff_rows(
        &self,
        table: impl Into<TableName>,
        from: impl Into<At>,
        to: Option<At>,
        options: &DiffOptions,
        filter: &RowFilter,
    ) -> Result<ChangedRows> {
        let (planned, cells, _) = self.compare(table.into(), from.into(), to, options).await?;
        let mut page = Page::new(cells, filter)?;
        let mut batches = planned.run().await?;
        while let Some(batch) = batches.try_next().await? {
            page.add(&batch)?;
        }
        Ok(page.found)
    }
}

struct Page<'a> {
    cells: Cells,
    filter: &'a RowFilter,
    search: Option<Search>,
    /// The column that the filter names.
    column: Option<usize>,
    /// For each column that is shown, its places in the old and the new table.
    places: Vec<[Option<usize>; 2]>,
    found: ChangedRows,
}

impl<'a> Page<'a> {
    fn new(cells: Cells, filter: &'a RowFilter) -> Result<Self> {
        let ([old, new], pairs) = (&cells.tables, &cells.by.columns);
        let partner = |side: usize, place| {
            pairs.iter().find(|pair| pair[side] == place).map(|pair| pair[1 - side])
        };
        let kept = (0..new.columns.len()).map(|place| [partner(1, place), Some(place)]);
        let dropped = (0..old.columns.len()).filter(|place| partner(0, *place).is_none());
        let places: Vec<_> = kept.chain(dropped.map(|place| [Some(place), None])).collect();
        let columns = places.iter().filter_map(|[was, is]| {
            let column =
                is.map(|place| &new.columns[place]).or(was.map(|place| &old.columns[place]))?;
            Some(ChangedColumn {
                changed_cells: Some(0),
                is_added: was.is_none(),
                is_dropped: is.is_none(),
                ..ChangedColumn::of(column)
            })
        });
        let is_keyless = cells.by.keys.is_some() && !cells.by.are_keys_unique;
        let note = "row ids do not reach from the one version to the other, so without a key whole rows are compared";
        let found = ChangedRows {
            snapshot: cells.snapshot,
            table: cells.name.clone(),
            columns: columns.collect(),
            column_changes: columns::column_changes(&cells.tables, pairs),
            counts: RowCounts::default(),
            is_one_sided: false,
            error: None,
            matches: 0,
            rows: Vec::new(),
            notes: is_keyless.then(|| note.into()).into_iter().collect(),
        };
        let (search, column) = (Search::of(filter)?, filter.place_among(&found)?);
        Ok(Self { cells, filter, search, column, places, found })
    }

    fn add(&mut self, batch: &RecordBatch) -> Result<()> {
        let (cells, found) = (&self.cells, &mut self.found);
        let numbers = [0, 1].map(|side| batch.column(side).as_primitive::<Int64Type>());
        let arrays = [0, 1].map(|side| {
            &batch.columns()[cells.first_values[side]..][..cells.tables[side].columns.len()]
        });
        let flags = cells.by.columns.iter().zip(&batch.columns()[cells.first_flag..]);
        let flags: Vec<_> = flags.map(|(pair, flags)| (*pair, flags.as_boolean())).collect();
        let hits = self.search.as_ref().map(|search| {
            let [old, new] = [0, 1].map(|side| {
                search.finds(arrays[side], &cells.tables[side].columns, batch.num_rows())
            });
            Ok::<_, crate::Error>([old?, new?])
        });
        let hits = hits.transpose()?;

        for row in 0..batch.num_rows() {
            let is_there = numbers.map(|number| number.is_valid(row));
            if cells.by.are_keys_unique
                && numbers.iter().any(|nth| nth.is_valid(row) && nth.value(row) > 1)
            {
                return Err(cells.repeated(batch, row)?);
            }
            let change = RowChange::between(is_there);
            let differ =
                flags.iter().filter(|(_, flags)| change == RowChange::Update && flags.value(row));
            let mut changed = Vec::new();
            for (pair, _) in differ {
                let value = |side: usize| -> Result<_> {
                    let column = &cells.tables[side].columns[pair[side]];
                    Ok((
                        to_values(&arrays[side][pair[side]].slice(row, 1), column)?.remove(0),
                        column,
                    ))
                };
                let is_close = cells.tolerance > 0.0 && {
                    let (old, new) = (value(0)?, value(1)?);
                    cells.are_close((&old.0, old.1), (&new.0, new.1))
                };
                changed.extend((!is_close).then_some(pair[1]));
            }
            if change == RowChange::Update && changed.is_empty() {
                continue;
            }
            change.add_to(&mut found.counts, 1);
            changed
                .iter()
                .for_each(|place| *found.columns[*place].changed_cells.get_or_insert(0) += 1);
            if !(self.filter.admits(change)
                && self.column.is_none_or(|place| changed.contains(&place))
                && hits.as_ref().is_none_or(|[old, new]| old[row] || new[row]))
            {
                continue;
            }
            found.matches += 1;
            if found.matches <= self.filter.offset || found.rows.len() >= self.filter.limit {
                continue;
            }
            let [old, new] = [0, 1].map(|side| {
                let version = || {
                    let mut texts = texts_at(arrays[side], &cells.tables[side].columns, row)?;
                    Ok::<_, crate::Error>(
                        self.places.iter().map(|places| texts[places[side]?].take()).collect(),
                    )
                };
                is_there[side].then(version).transpose()
            });
            let rowid =
                batch.column(2).as_primitive_opt::<Int64Type>().filter(|_| cells.by.keys.is_none());
            let rowid = rowid.map(|ids| ids.value(row));
            found.rows.push(ChangedRow { rowid, change, old: old?, new: new?, changed });
        }
        Ok(())
    }
}
