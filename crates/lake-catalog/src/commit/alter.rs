//! The catalog rows for the difference between two definitions of a table.

use lake_spec::{Column, ColumnId, ColumnType, PartitionKey, Result, TableId, Value};

use super::writer::Writer;
use crate::backend::{Cell, cells};
use crate::{SortKey, Table};

impl Writer<'_> {
    pub(super) fn alter_table(&mut self, new: &Table) -> Result<()> {
        let Some(old) = self.commit.changes.old_table(new.id) else { return Ok(()) };
        self.raise_schema_version();
        if new.name != old.name {
            self.end_rows("ducklake_table", "table_id", new.id.0)?;
            self.add_table_row(new.id, new)?;
        }
        for dropped in
            old.columns.iter().flat_map(Column::walk).filter(|c| new.column(c.id).is_none())
        {
            self.end_column_rows("ducklake_column", new.id, dropped.id)?;
            self.end_column_rows("ducklake_column_tag", new.id, dropped.id)?;
        }
        new.columns.iter().try_for_each(|column| self.alter_column(old, column, None))?;
        if new.sort_keys != old.sort_keys {
            self.end_rows("ducklake_sort_info", "table_id", new.id.0)?;
            self.add_sort_keys(new.id, &new.sort_keys)?;
        }
        let is_repartitioned = new.partition_keys != old.partition_keys;
        if is_repartitioned {
            self.end_rows("ducklake_partition_info", "table_id", new.id.0)?;
            self.add_partition_keys(new.id, &new.partition_keys)?;
        }
        if is_repartitioned || new.name != old.name || !new.has_columns_of(old) {
            self.start_shape(new.id, &new.columns)?;
        }
        Ok(())
    }

    fn end_column_rows(&mut self, rows: &str, table: TableId, column: ColumnId) -> Result<()> {
        self.end_rows(rows, &format!("column_id = {column} AND table_id"), table.0)
    }

    fn alter_column(
        &mut self,
        table: &Table,
        new: &Column,
        parent: Option<ColumnId>,
    ) -> Result<()> {
        let own_row =
            |c: &Column| Column { children: Vec::new(), comment: new.comment.clone(), ..c.clone() };
        match table.column(new.id) {
            None => self.add_column_row(table.id, new, parent, new.id.0)?,
            Some(old) if own_row(old) == own_row(new) => {}
            Some(old) => {
                let sql = "SELECT column_order FROM ducklake_column \
                           WHERE table_id = $1 AND column_id = $2 AND end_snapshot IS NULL";
                let order = self.db.query(sql, cells![table.id, new.id])?.pop();
                let order = order.map_or(Ok(new.id.0), |row| row.get(0))?;
                self.end_column_rows("ducklake_column", table.id, new.id)?;
                self.add_column_row(table.id, new, parent, order)?;
                self.keep_stats_true(table.id, old, &new.column_type)?;
            }
        }
        new.children.iter().try_for_each(|child| self.alter_column(table, child, Some(new.id)))
    }

    /// DuckDB reads old bounds as values of the new type.
    fn keep_stats_true(&mut self, table: TableId, old: &Column, to: &ColumnType) -> Result<()> {
        let from = &old.column_type;
        if from == to || (from.is_integer() && to.is_integer()) {
            return Ok(());
        }
        super::forget_stats(self.db, table, old.id)?;
        if *from != ColumnType::Float32 {
            return Ok(());
        }
        let widen = |text: Option<String>| Value::parse_scalar(&text?, from)?.to_scalar_text(to);
        // Files from before the column was a float hold no floats.
        let select = "SELECT data_file_id, min_value, max_value FROM ducklake_file_column_stats \
                      WHERE table_id = $1 AND column_id = $2 AND data_file_id IN \
                      (SELECT data_file_id FROM ducklake_data_file WHERE table_id = $1 AND begin_snapshot >= \
                      (SELECT min(begin_snapshot) FROM ducklake_column \
                      WHERE table_id = $1 AND column_id = $2 AND column_type = 'float32'))";
        let update = "UPDATE ducklake_file_column_stats SET min_value = $1, max_value = $2 \
                      WHERE table_id = $3 AND column_id = $4 AND data_file_id = $5";
        for row in self.db.query(select, cells![table, old.id])? {
            let (min, max) = (widen(row.get(1)?), widen(row.get(2)?));
            self.db.execute(update, cells![min, max, table, old.id, row.get::<i64>(0)?])?;
        }
        Ok(())
    }

    pub(super) fn add_partition_keys(
        &mut self,
        table: TableId,
        keys: &[PartitionKey],
    ) -> Result<()> {
        let id = self.next_catalog_id();
        self.db
            .insert("ducklake_partition_info", cells![id, table, self.snapshot.id, Cell::Null])?;
        keys.iter().zip(0_i64..).try_for_each(|(key, index)| {
            let row = cells![id, table, index, key.column, key.transform.to_string()];
            self.db.insert("ducklake_partition_column", row)
        })
    }

    pub(super) fn add_sort_keys(&mut self, table: TableId, keys: &[SortKey]) -> Result<()> {
        if keys.is_empty() {
            return Ok(());
        }
        let id = self.next_catalog_id();
        self.db.insert("ducklake_sort_info", cells![id, table, self.snapshot.id, Cell::Null])?;
        keys.iter().zip(0_i64..).try_for_each(|(key, index)| {
            let direction = if key.descending { "DESC" } else { "ASC" };
            let nulls = if key.nulls_first { "NULLS_FIRST" } else { "NULLS_LAST" };
            let row = cells![id, table, index, &*key.expression, "duckdb", direction, nulls];
            self.db.insert("ducklake_sort_expression", row)
        })
    }
}
