//! A table's statistics, which a commit reads once, widens for all its new rows, and writes once.

use lake_spec::{Column, ColumnId, ColumnType, Result, TableColumnStats, TableId};

use crate::Stats;
use crate::backend::{Backend, Cell, cells};

pub(super) struct TableStats {
    has_row: bool,
    /// Whether the table has ever had rows, those of this commit included.
    has_data: bool,
    first_row_id: i64,
    /// The rows, the row ids and the bytes that this commit adds.
    added: [i64; 3],
    /// What is stored, and what is true now. A column with no row has nothing known of it.
    columns: Vec<(ColumnId, Option<TableColumnStats>, Option<TableColumnStats>)>,
    /// A bound from when a column was a `float32` is not that value as a `float64`.
    once_narrow: Vec<ColumnId>,
    pub(super) partition_id: Option<i64>,
}

impl TableStats {
    pub(super) fn load(db: &mut dyn Backend, table: TableId) -> Result<Self> {
        let params = cells![table];
        let queries = [
            "SELECT next_row_id FROM ducklake_table_stats WHERE table_id = $1",
            "SELECT column_id, contains_null, contains_nan, min_value, max_value \
             FROM ducklake_table_column_stats WHERE table_id = $1",
            "SELECT column_id FROM ducklake_column WHERE table_id = $1 AND column_type = 'float32'",
            "SELECT partition_id FROM ducklake_partition_info WHERE table_id = $1 AND end_snapshot IS NULL",
        ];
        let [own, columns, narrow, partition] =
            db.query_each(queries.map(|sql| (sql, &params[..])))?;
        let columns = columns.iter().map(|row| {
            let bounds = row.find::<String>(3).zip(row.find::<String>(4));
            let stats =
                TableColumnStats { contains_null: row.get(1)?, contains_nan: row.get(2)?, bounds };
            Ok((ColumnId(row.get(0)?), Some(stats.clone()), Some(stats)))
        });
        Ok(Self {
            has_row: !own.is_empty(),
            has_data: !own.is_empty(),
            first_row_id: own.last().map_or(Ok(0), |row| row.get(0))?,
            added: [0; 3],
            columns: columns.collect::<Result<_>>()?,
            once_narrow: narrow
                .iter()
                .map(|row| row.get(0).map(ColumnId))
                .collect::<Result<_>>()?,
            partition_id: partition.last().map(|row| row.get(0)).transpose()?,
        })
    }

    /// Counts new rows, row ids and bytes, and returns the first of the new ids.
    pub(super) fn add(&mut self, columns: &[Column], counts: [i64; 3], stats: &Stats) -> i64 {
        let first_id = self.first_row_id + self.added[1];
        self.added.iter_mut().zip(counts).for_each(|(sum, count)| *sum += count);
        for leaf in columns.iter().flat_map(Column::leaves) {
            let (new, of) = (stats.get(&leaf.id), &leaf.column_type);
            match self.columns.iter_mut().find(|column| column.0 == leaf.id) {
                Some((_, _, now)) if self.has_data => {
                    let new = new.filter(|_| {
                        *of == ColumnType::Float32 || !self.once_narrow.contains(&leaf.id)
                    });
                    *now = now.take().zip(new).and_then(|(old, new)| old.merge(new, of));
                }
                Some((_, _, now)) => *now = new.and_then(|new| TableColumnStats::first(new, of)),
                None if self.has_data => {}
                None => self.columns.push((
                    leaf.id,
                    None,
                    new.and_then(|new| TableColumnStats::first(new, of)),
                )),
            }
        }
        self.has_data = true;
        first_id
    }

    pub(super) fn write(self, db: &mut dyn Backend, table: TableId) -> Result<()> {
        let [rows, new_ids, bytes] = self.added;
        if self.has_row {
            let sql = "UPDATE ducklake_table_stats SET record_count = record_count + $1, \
                       next_row_id = next_row_id + $2, file_size_bytes = file_size_bytes + $3 WHERE table_id = $4";
            db.execute(sql, cells![rows, new_ids, bytes, table])?;
        } else {
            db.insert("ducklake_table_stats", cells![table, rows, new_ids, bytes])?;
        }
        let changed: Vec<_> =
            self.columns.into_iter().filter(|(_, stored, now)| stored != now).collect();
        changed
            .iter()
            .filter(|column| column.1.is_some())
            .try_for_each(|column| forget(db, table, column.0))?;
        for (column, _, now) in changed {
            let Some(TableColumnStats { contains_null, contains_nan, bounds }) = now else {
                continue;
            };
            let (min, max) = bounds.unzip();
            db.insert(
                "ducklake_table_column_stats",
                cells![table, column, contains_null, contains_nan, min, max, Cell::Null],
            )?;
        }
        Ok(())
    }
}

/// With no row, nothing is known of a column, which is always true.
pub(crate) fn forget(db: &mut dyn Backend, table: TableId, column: ColumnId) -> Result<()> {
    db.execute(
        "DELETE FROM ducklake_table_column_stats WHERE table_id = $1 AND column_id = $2",
        cells![table, column],
    )
}
