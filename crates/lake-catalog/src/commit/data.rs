//! The catalog rows for new data: files, inlined rows and statistics.

use lake_spec::{
    Column, ColumnId, ColumnType, Error, ErrorKind, FileId, Result, SnapshotId, TableColumnStats,
    TableId,
};

use super::writer::Writer;
use crate::backend::{Cell, cells};
use crate::{MappedField, NewFile, NewRows, Stats, Table, inlined, mapping};

/// What `ducklake_data_file` has beyond the file itself.
pub(super) struct FileRow {
    pub(super) id: FileId,
    pub(super) begin_snapshot: SnapshotId,
    pub(super) end_snapshot: Option<SnapshotId>,
    pub(super) partial_max: Option<SnapshotId>,
    pub(super) partition_id: Option<i64>,
    pub(super) row_id_start: Option<i64>,
    pub(super) mapping_id: Option<i64>,
}

impl<'a> Writer<'a> {
    /// The real id and the definition of a table that gets rows.
    fn target(&self, table: TableId) -> Result<(TableId, &'a Table)> {
        let found = self.commit.changes.objects().table_by_id(table);
        let found = found
            .ok_or_else(|| Error::new(ErrorKind::Internal, "rows were written for no table"))?;
        Ok((TableId(self.real_id(table.0)), found))
    }

    pub(super) fn add_file(&mut self, file: &'a NewFile) -> Result<()> {
        let (table, now) = self.target(file.table.id)?;
        let mapping = file.mapping.as_deref().map(|fields| self.mapping_id(table, now, fields));
        let (mapping, id) = (mapping.transpose()?, self.next_file_id());
        let (stats, rows) = (file.stats_in(now), file.record_count);
        let new_ids = if file.has_row_ids { 0 } else { rows };
        let first_id = self.count_rows(table, &now.columns, [rows, new_ids, file.size], &stats)?;
        let row = FileRow {
            id: FileId(id),
            begin_snapshot: self.snapshot.id,
            end_snapshot: None,
            partial_max: None,
            partition_id: self.partition_id(table, now, file)?,
            // With a first id, DuckDB's merge would number the rows anew.
            row_id_start: Some(first_id).filter(|_| !file.has_row_ids),
            mapping_id: mapping,
        };
        self.add_file_row(table, now, file, &row)
    }

    pub(super) fn add_file_row(
        &mut self,
        table: TableId,
        now: &Table,
        file: &NewFile,
        row: &FileRow,
    ) -> Result<()> {
        let (id, stats) = (row.id, file.stats_in(now));
        for (value, index) in
            file.partition.iter().zip(0_i64..).filter(|_| row.partition_id.is_some())
        {
            self.db.insert(
                "ducklake_file_partition_value",
                cells![id, table, index, value.as_deref()],
            )?;
        }
        self.db.insert(
            "ducklake_data_file",
            cells![
                id,
                table,
                row.begin_snapshot,
                row.end_snapshot,
                Cell::Null,
                &*file.path.path,
                file.path.is_relative,
                "parquet",
                file.record_count,
                file.size,
                file.footer_size,
                row.row_id_start,
                row.partition_id,
                Cell::Null,
                row.mapping_id,
                row.partial_max,
            ],
        )?;
        for leaf in now.columns.iter().flat_map(Column::leaves) {
            let Some(stats) = stats.get(&leaf.id) else { continue };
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

    fn mapping_id(&mut self, id: TableId, table: &Table, fields: &'a [MappedField]) -> Result<i64> {
        if let Some(known) = self.mappings.iter().find(|known| (known.0, known.1) == (id, fields)) {
            return Ok(known.2);
        }
        let mapping = self.next_file_id();
        self.mappings.push((id, fields, mapping));
        mapping::insert(self.db, mapping, (id, table), fields).map(|()| mapping)
    }

    /// The id of the partitioning, if the file follows the one that its table has.
    fn partition_id(&mut self, id: TableId, table: &Table, file: &NewFile) -> Result<Option<i64>> {
        if file.partition.is_empty() || file.table.partition_keys != table.partition_keys {
            return Ok(None);
        }
        let sql = "SELECT partition_id FROM ducklake_partition_info \
                   WHERE table_id = $1 AND end_snapshot IS NULL";
        self.db.query(sql, cells![id])?.pop().map(|row| row.get(0)).transpose()
    }

    pub(super) fn inline_rows(&mut self, new: &NewRows) -> Result<()> {
        let (table, Table { columns, .. }) = self.target(new.table.id)?;
        let name = match inlined::current_table(self.db, table, columns)? {
            Some(name) => Some(name),
            None => self.start_shape(table, columns)?,
        };
        let name = (name.filter(|_| Column::same_shape(columns, &new.table.columns)))
            .ok_or_else(|| Error::new(ErrorKind::Internal, "these rows cannot be inlined"))?;
        // A running DuckDB keeps its old statistics, and so misses the rows, unless this rises.
        self.snapshot.next_file_id = self.snapshot.next_file_id.max(self.head.next_file_id + 1);
        let new_ids = new.rows.iter().filter(|(row_id, _)| row_id.is_none()).count();
        let counts = [new.rows.len() as i64, new_ids as i64, 0];
        let mut ids = self.count_rows(table, columns, counts, &new.stats)?..;
        new.rows.iter().try_for_each(|(row_id, values)| {
            let row_id = row_id.or_else(|| ids.next()).unwrap_or_default();
            inlined::insert(self.db, &name, (row_id, self.snapshot.id), values, columns)
        })
    }

    /// Adds new rows to the table's statistics, and returns the first of the new ids.
    fn count_rows(
        &mut self,
        table: TableId,
        columns: &[Column],
        [rows, new_ids, bytes]: [i64; 3],
        stats: &Stats,
    ) -> Result<i64> {
        let sql = "SELECT next_row_id FROM ducklake_table_stats WHERE table_id = $1";
        let Some(row) = self.db.query(sql, cells![table])?.pop() else {
            self.db.insert("ducklake_table_stats", cells![table, rows, new_ids, bytes])?;
            for leaf in columns.iter().flat_map(Column::leaves) {
                let first = stats
                    .get(&leaf.id)
                    .and_then(|new| TableColumnStats::first(new, &leaf.column_type));
                self.set_column_stats(table, leaf.id, first)?;
            }
            return Ok(0);
        };
        let sql = "UPDATE ducklake_table_stats SET record_count = record_count + $1, \
                   next_row_id = next_row_id + $2, file_size_bytes = file_size_bytes + $3 WHERE table_id = $4";
        self.db.execute(sql, cells![rows, new_ids, bytes, table])?;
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

    pub(super) fn set_column_stats(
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
