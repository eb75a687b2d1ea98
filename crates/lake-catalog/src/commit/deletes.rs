//! The catalog rows for deletes.

use lake_spec::{Error, ErrorKind, FileId, Result, SnapshotId, StoredPath, TableId, quote_name};

use super::writer::Writer;
use crate::backend::cells;
use crate::objects::stored_path;
use crate::{FileDelete, NewDeleteFile, Removal, inlined, layout};

impl Writer<'_> {
    pub(super) fn delete_from_file(&mut self, table: TableId, delete: &FileDelete) -> Result<()> {
        match &delete.removal {
            Removal::Whole => {
                self.end_delete_files(delete)?;
                self.end_rows("ducklake_data_file", "data_file_id", delete.file.0)
            }
            Removal::Inlined(positions) => {
                let name = inlined::deletes_table(table);
                layout::create_table(self.db, &name, inlined::DELETES_COLUMNS)?;
                positions.iter().try_for_each(|position| {
                    self.db.insert(&name, cells![delete.file, *position, self.snapshot.id])
                })
            }
            Removal::File(file) if file.partial_max.is_none_or(|id| id == self.snapshot.id) => {
                self.add_delete_file(table, delete, file)
            }
            Removal::File(_) => {
                let file = (self.commit.redate)(delete.file, self.snapshot.id)?;
                self.add_delete_file(table, delete, &file)
            }
        }
    }

    fn end_delete_files(&mut self, delete: &FileDelete) -> Result<()> {
        (delete.delete_files.iter())
            .try_for_each(|id| self.end_rows("ducklake_delete_file", "delete_file_id", id.0))
    }

    /// A file with a column of snapshots takes the place of the earlier ones at all snapshots.
    fn add_delete_file(
        &mut self,
        table: TableId,
        delete: &FileDelete,
        file: &NewDeleteFile,
    ) -> Result<()> {
        let mut begin = self.snapshot.id;
        if file.partial_max.is_some() {
            for id in &delete.delete_files {
                begin = begin.min(self.release_delete_file(table, *id)?);
            }
        } else {
            self.end_delete_files(delete)?;
        }
        self.add_delete_file_row(table, delete.file, (begin, None), file)
    }

    pub(super) fn add_delete_file_row(
        &mut self,
        table: TableId,
        data_file: FileId,
        (begin, end): (SnapshotId, Option<SnapshotId>),
        file: &NewDeleteFile,
    ) -> Result<()> {
        let id = self.next_file_id();
        self.notes.files.push((id, file.sha256.clone()));
        self.db.insert(
            "ducklake_delete_file",
            cells![
                id,
                table,
                begin,
                end,
                data_file,
                &*file.path,
                true,
                if file.is_deletion_vector { "puffin" } else { "parquet" },
                file.delete_count,
                file.size,
                file.footer_size,
                file.encryption_key.as_ref(),
                file.partial_max,
            ],
        )
    }

    /// Schedules a delete file for deletion, and returns the snapshot with which it began.
    pub(super) fn release_delete_file(&mut self, table: TableId, id: FileId) -> Result<SnapshotId> {
        let sql = "SELECT path, path_is_relative, begin_snapshot FROM ducklake_delete_file \
                   WHERE delete_file_id = $1";
        let objects = self.commit.changes.objects();
        let (row, table) = (self.db.query(sql, cells![id])?.pop())
            .zip(objects.table_by_id(table))
            .ok_or_else(|| Error::corrupt(format!("the catalog has lost delete file {id}")))?;
        // The schedule's paths are relative to the data path.
        let StoredPath { path, is_relative } = objects
            .schema_by_id(table.schema_id)?
            .path
            .join(&table.path)
            .join(&stored_path(&row, 0)?);
        self.db.insert(
            "ducklake_files_scheduled_for_deletion",
            cells![id, path, is_relative, self.snapshot.time],
        )?;
        self.db
            .execute("DELETE FROM ducklake_delete_file WHERE delete_file_id = $1", cells![id])?;
        row.get(2).map(SnapshotId)
    }

    pub(super) fn delete_inlined(
        &mut self,
        table: TableId,
        begin: SnapshotId,
        row_ids: &[i64],
    ) -> Result<()> {
        let mut ended = 0;
        for (name, _) in inlined::list(self.db, table)? {
            for ids in row_ids.chunks(1000) {
                let ids: Vec<_> = ids.iter().map(i64::to_string).collect();
                let sql = format!(
                    "UPDATE {} SET end_snapshot = $1 \
                     WHERE begin_snapshot = $2 AND end_snapshot IS NULL AND row_id IN ({})",
                    quote_name(&name),
                    ids.join(", ")
                );
                ended += self.db.count(&sql, cells![self.snapshot.id, begin])?;
            }
        }
        if ended != row_ids.len() {
            let message = format!(
                "{} inlined rows of snapshot {begin} were to be deleted, but {ended} have their ids",
                row_ids.len()
            );
            return Err(Error::new(ErrorKind::Corrupt, message)
                .hint("number the rows anew with CREATE OR REPLACE TABLE t AS FROM t"));
        }
        for row_id in row_ids {
            self.notes.inlined.end_inlined(table, [*row_id, begin.0, self.snapshot.id.0]);
        }
        Ok(())
    }
}
