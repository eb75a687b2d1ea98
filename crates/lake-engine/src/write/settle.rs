//! Reduces a transaction's writes to their net effect, just before it commits.
//!
//! A row that it both wrote and deleted is left in no file, so that no reader's change feed shows a
//! version that no snapshot had.

use std::collections::HashMap;
use std::sync::Arc;

use lake_catalog::{Change, DataFile, FileDelete, NewFile, Removal, Table};
use lake_spec::{Column, FileId, SnapshotId};
use roaring::RoaringTreemap;

use super::Pending;
use super::delete_file::DeleteList;
use super::file_settings::FileSettings;
use crate::Result;
use crate::scan::{Deletes, LakeTable, PartId, Positions, ScanColumn, Virtual};

/// The delete files that have to be written again if the commit gets another id than they expect.
pub(super) type Dated = HashMap<FileId, DeleteList>;

impl Pending {
    pub(super) async fn settle(&mut self) -> Result<Dated> {
        self.rewrite_new_parts().await?;
        let mut dated = Dated::new();
        for (id, mut deleted) in std::mem::take(&mut self.scope.deleted) {
            let Some(table) = self.scope.objects().table_by_id(id).cloned() else { continue };
            Arc::make_mut(&mut deleted).retain(|part, positions| {
                if let Some(snapshot) = part.inlining_snapshot() {
                    let ids = positions.iter().map(u64::cast_signed).collect();
                    self.scope.changes_mut().push(Change::DeleteInlined(id, snapshot, ids));
                }
                part.0 >= 0 && part.inlining_snapshot().is_none()
            });
            if !deleted.is_empty() {
                self.delete_from_files(&table, Arc::unwrap_or_clone(deleted), &mut dated).await?;
            }
        }
        Ok(dated)
    }

    async fn rewrite_new_parts(&mut self) -> Result<()> {
        let before = self.scope.clone();
        let mut outdated: HashMap<_, Vec<_>> = HashMap::new();
        for change in before.changes.changes() {
            let table = change.table().and_then(|id| before.objects().table_by_id(id));
            let Some((id, table)) = change.new_part().zip(table) else { continue };
            let has_deletes = before
                .deleted
                .get(&table.id)
                .is_some_and(|parts| parts.contains_key(&PartId::of(id)));
            let fits = match change {
                Change::AddFile(file) => still_fits(file, table),
                Change::InlineRows(rows) => Column::same_shape(&rows.table.columns, &table.columns),
                _ => true,
            };
            if has_deletes || !fits {
                outdated.entry(table.id).or_default().push(id);
            }
        }
        for table in &before.objects().tables {
            let Some(ids) = outdated.get(&table.id) else { continue };
            let source = LakeTable::labelled(before.clone(), Arc::clone(table));
            let stored = table.columns.iter().cloned().map(ScanColumn::Stored);
            let columns: Vec<_> = stored.chain([ScanColumn::Virtual(Virtual::LastingId)]).collect();
            for part in source.new_parts()? {
                let Some(id) = part.id().filter(|id| ids.contains(id)) else { continue };
                let others = self.store(table, source.read(columns.clone(), vec![part])).await?;
                self.scope.changes_mut().replace_part(id, others);
            }
        }
        Ok(())
    }

    async fn delete_from_files(
        &mut self,
        table: &Arc<Table>,
        mut deleted: Positions,
        dated: &mut Dated,
    ) -> Result<()> {
        let mut partial = Vec::new();
        let source = LakeTable::labelled(self.scope.clone(), Arc::clone(table));
        for file in source.files_among(&deleted).await? {
            let Some(positions) = deleted.remove(&PartId::of(file.id)) else { continue };
            let earlier = Deletes::load(&self.scope, &file, false).await?;
            let all = earlier.up_to(self.scope.state.snapshot.id) | &positions;
            // Beside inlined deletes there is always a position that `all` lacks. DuckDB's change
            // feed would miss the rest of such a file's rows if it ended.
            if all.len() == file.record_count.unsigned_abs() {
                self.push_delete(table, &file, &earlier, Removal::Whole);
            } else {
                partial.push((file, earlier, positions));
            }
        }
        // A compaction has taken these files away meanwhile, which the commit will say.
        for part in deleted.into_keys() {
            let file = DataFile { id: part.id(), ..DataFile::default() };
            self.push_delete(table, &file, &Deletes::default(), Removal::Whole);
        }

        let count: u64 = partial.iter().map(|(_, _, positions)| positions.len()).sum();
        if count <= self.scope.inlining_limit(table)? as u64 {
            for (file, earlier, positions) in partial {
                let positions = positions.iter().map(u64::cast_signed).collect();
                self.push_delete(table, &file, &earlier, Removal::Inlined(positions));
            }
            return Ok(());
        }
        self.write_delete_files(table, partial, dated).await
    }

    async fn write_delete_files(
        &mut self,
        table: &Arc<Table>,
        deletes: Vec<(DataFile, Deletes, RoaringTreemap)>,
        dated: &mut Dated,
    ) -> Result<()> {
        let settings = FileSettings::new(&self.scope, table).await?;
        // A deletion vector has no encrypted form.
        let as_vector = self.scope.option(table, "write_deletion_vectors")?.unwrap_or(false)
            && !self.scope.is_encrypted();
        let old = deletes.iter().flat_map(|(file, ..)| &file.delete_files);
        self.scope
            .lake
            .check_unchanged(old.map(|own| (own.id.0, own.path.clone(), own.size)).collect())
            .await?;
        let expected = self.scope.lake.with_catalog(|catalog| catalog.next_snapshot()).await?;
        for (file, earlier, positions) in deletes {
            let (settings, data_file) = (Arc::clone(&settings), file.path.clone());
            let has_dated_rows = file.partial_max.is_some();
            let list =
                DeleteList { settings, data_file, earlier, positions, as_vector, has_dated_rows };
            let (new, guard) = list.write(expected).await?;
            self.files.push((new.path.clone(), guard));
            self.push_delete(table, &file, &list.earlier, Removal::File(new));
            if list.is_dated() {
                dated.insert(FileId(file.id), list);
            }
        }
        Ok(())
    }

    fn push_delete(&mut self, table: &Table, file: &DataFile, earlier: &Deletes, removal: Removal) {
        let delete = FileDelete {
            file: FileId(file.id),
            delete_files: file.delete_files.iter().map(|file| file.id).collect(),
            last_seen: earlier.0.last_key_value().map_or(SnapshotId(0), |(id, _)| *id),
            removal,
        };
        self.scope.changes_mut().push(Change::DeleteFromFile(table.id, Arc::new(delete)));
    }
}

/// The id of a column that came and went in one transaction is on no record, and so is used again.
/// No file may keep values under it.
fn still_fits(file: &NewFile, table: &Table) -> bool {
    let is_unchanged =
        |old: &Column| table.column(old.id).is_some_and(|now| now.column_type == old.column_type);
    // The user's own file stays where it is, and is read through its mapping.
    if let Some(mapping) = &file.mapping {
        return mapping
            .iter()
            .any(|field| !field.is_partition && table.column(field.target).is_some());
    }
    std::ptr::eq(&*file.table, table)
        || (file.table.partition_keys == table.partition_keys
            && file.table.columns.iter().flat_map(Column::walk).all(is_unchanged))
}
