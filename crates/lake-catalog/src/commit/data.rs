//! The catalog rows for new data: files, inlined rows and statistics.

use std::collections::btree_map::Entry;

use lake_spec::{Column, Error, ErrorKind, FileId, Result, SnapshotId, TableId, quote_name};

use super::stats::TableStats;
use super::writer::Writer;
use crate::backend::{Cell, cells};
use crate::{MappedField, NewFile, NewRows, Table, inlined, mapping};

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
        let first_id = self.stats_of(table)?.add(&now.columns, [rows, new_ids, file.size], &stats);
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
        self.notes.files.push((id.0, file.sha256.clone()));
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
                file.encryption_key.as_ref(),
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
        Ok(self.stats_of(id)?.partition_id)
    }

    pub(super) fn inline_rows(&mut self, new: &NewRows) -> Result<()> {
        let (table, Table { columns, .. }) = self.target(new.table.id)?;
        let name = match self.inlined_tables.get(&table) {
            Some(known) => Some(known.clone()),
            None => match inlined::current_table(self.db, table, columns)? {
                Some(name) => Some(name),
                None => self.start_shape(table, columns)?,
            },
        };
        self.inlined_tables.extend(name.clone().map(|name| (table, name)));
        let name = (name.filter(|_| Column::same_shape(columns, &new.table.columns)))
            .ok_or_else(|| Error::new(ErrorKind::Internal, "these rows cannot be inlined"))?;
        // A running DuckDB keeps its old statistics, and so misses the rows, unless this rises.
        self.snapshot.next_file_id = self.snapshot.next_file_id.max(self.head.next_file_id + 1);
        let new_ids = new.rows.iter().filter(|(row_id, _)| row_id.is_none()).count();
        let counts = [new.rows.len() as i64, new_ids as i64, 0];
        let mut ids = self.stats_of(table)?.add(columns, counts, &new.stats)..;
        new.rows.iter().try_for_each(|(row_id, values)| {
            let row_id = row_id.or_else(|| ids.next()).unwrap_or_default();
            let row = inlined::new_row(row_id, self.snapshot.id, values, columns);
            self.notes.inlined.add_inlined(table, &name, columns, &row);
            self.db.insert(&quote_name(&name), &row)
        })
    }

    fn stats_of(&mut self, table: TableId) -> Result<&mut TableStats> {
        Ok(match self.stats.entry(table) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(TableStats::load(self.db, table)?),
        })
    }
}
