//! The catalog rows for new data: files, inlined rows and statistics.

use lake_spec::{
    Column, ColumnId, ColumnType, Error, ErrorKind, FileId, Result, TableColumnStats, TableId,
};

use super::writer::Writer;
use crate::backend::{Cell, cells};
use crate::{NewFile, NewRows, Stats, inlined};

impl<'a> Writer<'a> {
    /// The real id and the columns of a table that gets rows.
    fn target(&self, table: TableId) -> Result<(TableId, &'a [Column])> {
        let found = self.changes.objects().table_by_id(table);
        let found = found
            .ok_or_else(|| Error::new(ErrorKind::Internal, "rows were written for no table"))?;
        Ok((TableId(self.real_id(table.0)), &found.columns))
    }

    pub(super) fn add_file(&mut self, table: TableId, file: &NewFile) -> Result<()> {
        let (table, columns) = self.target(table)?;
        let id = FileId(self.snapshot.next_file_id);
        self.snapshot.next_file_id += 1;
        let row_id_start =
            self.count_rows(table, columns, file.record_count, file.size, &file.stats)?;
        self.db.insert(
            "ducklake_data_file",
            cells![
                id,
                table,
                self.snapshot.id,
                Cell::Null,
                Cell::Null,
                &*file.path,
                true,
                "parquet",
                file.record_count,
                file.size,
                file.footer_size,
                row_id_start,
                Cell::Null,
                Cell::Null,
                Cell::Null,
                Cell::Null,
            ],
        )?;
        for leaf in columns.iter().flat_map(Column::leaves) {
            let stats = file.stats.get(&leaf.id).cloned().unwrap_or_default();
            let (min, max) = stats.bounds_text(&leaf.column_type).unzip();
            self.db.insert(
                "ducklake_file_column_stats",
                cells![
                    id,
                    table,
                    leaf.id,
                    file.column_sizes.get(&leaf.id).copied(),
                    stats.value_count,
                    stats.null_count,
                    min,
                    max,
                    stats.contains_nan,
                    Cell::Null,
                ],
            )?;
        }
        Ok(())
    }

    pub(super) fn inline_rows(&mut self, table: TableId, new: &NewRows) -> Result<()> {
        let (table, columns) = self.target(table)?;
        let name = match inlined::current_table(self.db, table, columns)? {
            Some(name) => Some(name),
            None => self.start_shape(table, columns)?,
        };
        let name =
            name.ok_or_else(|| Error::new(ErrorKind::Internal, "these rows cannot be inlined"))?;
        // A running DuckDB keeps its old statistics, and so misses the rows, unless this rises.
        self.snapshot.next_file_id = self.snapshot.next_file_id.max(self.head.next_file_id + 1);
        let first_id = self.count_rows(table, columns, new.rows.len() as i64, 0, &new.stats)?;
        (first_id..).zip(&new.rows).try_for_each(|(row_id, values)| {
            inlined::insert(self.db, &name, (row_id, self.snapshot.id), values, columns)
        })
    }

    /// Adds new rows to the table's statistics, and returns the id of the first.
    fn count_rows(
        &mut self,
        table: TableId,
        columns: &[Column],
        rows: i64,
        bytes: i64,
        stats: &Stats,
    ) -> Result<i64> {
        let sql = "SELECT next_row_id FROM ducklake_table_stats WHERE table_id = $1";
        let Some(row) = self.db.query(sql, cells![table])?.pop() else {
            self.db.insert("ducklake_table_stats", cells![table, rows, rows, bytes])?;
            for leaf in columns.iter().flat_map(Column::leaves) {
                let first = stats
                    .get(&leaf.id)
                    .and_then(|new| TableColumnStats::first(new, &leaf.column_type));
                self.set_column_stats(table, leaf.id, first)?;
            }
            return Ok(0);
        };
        let sql = "UPDATE ducklake_table_stats SET record_count = record_count + $1, \
                   next_row_id = next_row_id + $1, file_size_bytes = file_size_bytes + $2 WHERE table_id = $3";
        self.db.execute(sql, cells![rows, bytes, table])?;
        self.widen_column_stats(table, columns, stats)?;
        row.get(0)
    }

    /// A column that has no row stays without one: nothing is known of its older values.
    fn widen_column_stats(
        &mut self,
        table: TableId,
        columns: &[Column],
        stats: &Stats,
    ) -> Result<()> {
        let leaves: Vec<_> = columns.iter().flat_map(Column::leaves).collect();
        // A bound from when the column was a `float32` is not that value as a `float64`.
        let sql =
            "SELECT column_id FROM ducklake_column WHERE table_id = $1 AND column_type = 'float32'";
        let once_narrow = self.db.query(sql, cells![table])?;
        let once_narrow =
            once_narrow.iter().map(|row| row.get(0).map(ColumnId)).collect::<Result<Vec<_>>>()?;
        let sql = "SELECT column_id, contains_null, contains_nan, min_value, max_value \
                   FROM ducklake_table_column_stats WHERE table_id = $1";
        for row in self.db.query(sql, cells![table])? {
            let id = ColumnId(row.get(0)?);
            let Some(leaf) = leaves.iter().find(|leaf| leaf.id == id) else { continue };
            let bounds = row.get::<String>(3).ok().zip(row.get::<String>(4).ok());
            let old =
                TableColumnStats { contains_null: row.get(1)?, contains_nan: row.get(2)?, bounds };
            let merged = stats
                .get(&id)
                .filter(|_| leaf.column_type == ColumnType::Float32 || !once_narrow.contains(&id))
                .and_then(|new| old.clone().merge(new, &leaf.column_type));
            if merged != Some(old) {
                self.set_column_stats(table, id, merged)?;
            }
        }
        Ok(())
    }

    fn set_column_stats(
        &mut self,
        table: TableId,
        column: ColumnId,
        stats: Option<TableColumnStats>,
    ) -> Result<()> {
        let sql = "DELETE FROM ducklake_table_column_stats WHERE table_id = $1 AND column_id = $2";
        self.db.execute(sql, cells![table, column])?;
        let Some(TableColumnStats { contains_null, contains_nan, bounds }) = stats else {
            return Ok(());
        };
        let (min, max) = bounds.unzip();
        self.db.insert(
            "ducklake_table_column_stats",
            cells![table, column, contains_null, contains_nan, min, max, Cell::Null],
        )
    }
}
