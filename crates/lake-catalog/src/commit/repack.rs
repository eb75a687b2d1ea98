//! The catalog rows for rows that move to other files.

use lake_spec::{FileId, Result, SnapshotId, TableId, quote_name};

use super::data::FileRow;
use super::writer::Writer;
use crate::backend::cells;
use crate::maintenance::{note_rewrite, release};
use crate::{FoldedDeletes, Repack, SeenFile, Source, inlined};

impl Writer<'_> {
    pub(super) fn repack(&mut self, repack: &Repack) -> Result<()> {
        let table = repack.table.id;
        match &repack.source {
            Source::Inlined { name, last, .. } => {
                let sql = format!("DELETE FROM {} WHERE begin_snapshot <= $1", quote_name(name));
                self.db.execute(&sql, cells![*last])?;
            }
            Source::Files(files) => {
                let ids: Vec<_> = files.iter().map(|file| file.id).collect();
                release(self.db, table, &ids, self.snapshot.time)?;
            }
            Source::Handover(files) => {
                for file in files {
                    self.end_rows("ducklake_data_file", "data_file_id", file.id.0)?;
                    (file.delete_files.iter()).try_for_each(|id| {
                        self.end_rows("ducklake_delete_file", "delete_file_id", id.0)
                    })?;
                }
                note_rewrite(self.db, table, self.snapshot.id)?;
            }
            Source::Deletes(file, deletes) => self.fold_deletes(table, file, deletes)?,
        }
        for packed in &repack.files {
            let id = FileId(self.next_file_id());
            let row = FileRow {
                id,
                begin_snapshot: packed.span.map_or(self.snapshot.id, |[first, _]| first),
                end_snapshot: packed.end_snapshot,
                partial_max: packed.span.map(|[_, last]| last),
                partition_id: packed.partition_id,
                row_id_start: None,
                mapping_id: None,
            };
            self.add_file_row(table, &packed.file.table, &packed.file, &row)?;
            packed
                .deletes
                .iter()
                .try_for_each(|deletes| self.add_folded(table, id, packed.end_snapshot, deletes))?;
        }
        // The count of rows stays, since DuckDB tells by it whether the table's bounds are exact.
        let sql = "UPDATE ducklake_table_stats SET file_size_bytes = (SELECT coalesce(sum(file_size_bytes), 0) \
                   FROM ducklake_data_file WHERE table_id = $1 AND end_snapshot IS NULL) WHERE table_id = $1";
        self.db.execute(sql, cells![table])
    }

    fn fold_deletes(
        &mut self,
        table: TableId,
        file: &SeenFile,
        deletes: &FoldedDeletes,
    ) -> Result<()> {
        for id in &file.delete_files {
            self.release_delete_file(table, *id)?;
        }
        let sql = format!("DELETE FROM {} WHERE file_id = $1", inlined::deletes_table(table));
        self.db.execute(&sql, cells![file.id])?;
        self.add_folded(table, file.id, file.end_snapshot, deletes)
    }

    fn add_folded(
        &mut self,
        table: TableId,
        file: FileId,
        end: Option<SnapshotId>,
        deletes: &FoldedDeletes,
    ) -> Result<()> {
        self.add_delete_file_row(table, file, (deletes.begin_snapshot, end), &deletes.file)
    }
}
