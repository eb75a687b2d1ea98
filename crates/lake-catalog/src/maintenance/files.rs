//! The files that a catalog lists, and those that it has released for deletion.

use std::collections::{HashMap, HashSet};

use lake_spec::{Error, ErrorKind, FileId, Result, StoredPath, TableId, Time, file_name};

use crate::backend::{Backend, Cell, cells};
use crate::events::Recorder;
use crate::objects::stored_path;
use crate::{Catalog, inlined, layout};

const SCHEDULE: &str = "ducklake_files_scheduled_for_deletion";
/// Made on first use. A commit looks here, since its own files were orphans until then.
const DELETED_ORPHANS: &str = "lake_deleted_orphan";

/// A data or delete file that some snapshot may need.
#[derive(Debug, Clone)]
pub struct ListedFile {
    /// Its id. Data and delete files share one range.
    pub id: FileId,
    /// Relative to the data path, or absolute.
    pub path: StoredPath,
    /// The size in bytes.
    pub size: i64,
}

/// A file that no snapshot needs any more.
#[derive(Debug, Clone)]
pub struct ReleasedFile {
    /// The id that it had.
    pub id: FileId,
    /// Relative to the data path, or absolute.
    pub path: StoredPath,
    /// Since when.
    pub time: Time,
}

/// A record of files that are deleted.
#[derive(Debug, Clone)]
pub enum Deletion {
    /// These leave the schedule, and this many of them have been deleted.
    Released(Vec<StoredPath>, usize),
    /// The files of these names are about to be deleted, and no commit may add them.
    Orphans(Vec<String>),
}

impl Catalog {
    /// Every file that is listed, and every one that is released, at one moment.
    pub fn files(&self) -> Result<(Vec<ListedFile>, Vec<ReleasedFile>)> {
        self.read(|db| {
            let sql = format!(
                "SELECT path, path_is_relative, schedule_start, data_file_id FROM {SCHEDULE}"
            );
            let rows = db.query(&sql, &[])?;
            let released = rows.iter().map(|row| {
                Ok(ReleasedFile {
                    id: FileId(row.get(3)?),
                    path: stored_path(row, 0)?,
                    time: row.get(2)?,
                })
            });
            Ok((listed(db)?, released.collect::<Result<_>>()?))
        })
    }

    /// Whether a data or delete file is still in the catalog.
    pub fn has_file(&self, id: FileId) -> Result<bool> {
        let sql = "SELECT 1 FROM ducklake_data_file WHERE data_file_id = $1 \
                   UNION ALL SELECT 1 FROM ducklake_delete_file WHERE delete_file_id = $1";
        Ok(!self.read(|db| db.query(sql, cells![id]))?.is_empty())
    }
}

/// A table's folder, relative to the data path or absolute.
fn folder_of(db: &mut dyn Backend, table: TableId) -> Result<StoredPath> {
    let sql = "SELECT s.path, s.path_is_relative, t.path, t.path_is_relative FROM ducklake_table t \
               JOIN ducklake_schema s ON s.schema_id = t.schema_id WHERE t.table_id = $1";
    let row = db.query(sql, cells![table])?.pop();
    let row = row.ok_or_else(|| {
        Error::corrupt(format!("the catalog is damaged: it has files of no table {table}"))
    })?;
    Ok(stored_path(&row, 0)?.join(&stored_path(&row, 2)?))
}

pub(crate) fn listed(db: &mut dyn Backend) -> Result<Vec<ListedFile>> {
    let [data, deletes] = ["data", "delete"].map(|kind| {
        format!("SELECT table_id, {kind}_file_id, path, path_is_relative, file_size_bytes FROM ducklake_{kind}_file")
    });
    let (mut folders, mut files) = (HashMap::new(), Vec::new());
    for row in [
        db.query(&format!("{data} ORDER BY 2"), &[])?,
        db.query(&format!("{deletes} ORDER BY 2"), &[])?,
    ]
    .iter()
    .flatten()
    {
        let table = TableId(row.get(0)?);
        let folder = match folders.get(&table) {
            Some(folder) => folder,
            None => &*folders.entry(table).or_insert(folder_of(db, table)?),
        };
        files.push(ListedFile {
            id: FileId(row.get(1)?),
            path: folder.join(&stored_path(row, 2)?),
            size: row.get(4)?,
        });
    }
    Ok(files)
}

/// Removes data files of a table from the catalog, with their deletes, and schedules them for deletion.
pub(crate) fn release(
    db: &mut dyn Backend,
    table: TableId,
    files: &[FileId],
    time: Time,
) -> Result<()> {
    let (folder, inlined) = (folder_of(db, table)?, inlined::deletes_table(table));
    for files in files.chunks(10_000) {
        let ids = files.iter().map(FileId::to_string).collect::<Vec<_>>().join(", ");
        let among = format!("WHERE table_id = {table} AND data_file_id IN ({ids})");
        // A file that was registered is its owner's, and DuckDB would delete whatever is scheduled.
        let sql = format!(
            "SELECT data_file_id, path, path_is_relative FROM ducklake_data_file {among} AND mapping_id IS NULL \
             UNION ALL SELECT delete_file_id, path, path_is_relative FROM ducklake_delete_file {among}"
        );
        for row in db.query(&sql, &[])? {
            let path = folder.join(&stored_path(&row, 1)?);
            db.insert(SCHEDULE, cells![row.get::<i64>(0)?, path.path, path.is_relative, time])?;
        }
        for part in [
            "data_file",
            "delete_file",
            "file_column_stats",
            "file_variant_stats",
            "file_partition_value",
        ] {
            db.execute(&format!("DELETE FROM ducklake_{part} {among}"), &[])?;
        }
        if db.has_table(&inlined)? {
            db.execute(&format!("DELETE FROM {inlined} WHERE file_id IN ({ids})"), &[])?;
        }
    }
    Ok(())
}

impl Deletion {
    pub(crate) fn write(&self, db: &mut dyn Backend, events: &mut Recorder<'_>) -> Result<()> {
        let files =
            |count: usize| if count == 1 { "1 file".into() } else { format!("{count} files") };
        match self {
            Self::Released(paths, deleted) => {
                for paths in paths.chunks(500) {
                    let marks: Vec<_> =
                        (1..=paths.len()).map(|number| format!("${number}")).collect();
                    let params: Vec<_> = paths.iter().map(|path| Cell::from(&*path.path)).collect();
                    db.execute(
                        &format!("DELETE FROM {SCHEDULE} WHERE path IN ({})", marks.join(", ")),
                        &params,
                    )?;
                }
                let detail = format!("Deleted {} that no snapshot needs", files(*deleted));
                events.record(db, "deleted", events.with_reason(detail)).map(drop)
            }
            Self::Orphans(names) => {
                let listed = listed(db)?;
                let listed: HashSet<_> =
                    listed.iter().map(|file| file_name(&file.path.path)).collect();
                if let Some(name) = names.iter().find(|name| listed.contains(name.as_str())) {
                    return Err(Error::new(
                        ErrorKind::Conflict,
                        format!("commit conflict: {name} was committed meanwhile"),
                    ));
                }
                let detail = format!("Deleted {} that no commit took", files(names.len()));
                let event = events.record(db, "deleted", events.with_reason(detail))?;
                layout::create_own_table(db, DELETED_ORPHANS)?;
                names
                    .iter()
                    .try_for_each(|name| db.insert(DELETED_ORPHANS, cells![event, name.as_str()]))
            }
        }
    }
}

/// Fails if one of the files that a commit adds was taken for an orphan.
pub(crate) fn check_not_deleted(db: &mut dyn Backend, paths: &[&String]) -> Result<()> {
    if paths.is_empty() || !db.has_table(DELETED_ORPHANS)? {
        return Ok(());
    }
    let names: HashSet<_> = paths.iter().map(|path| file_name(path)).collect();
    for row in db.query(&format!("SELECT file_name FROM {DELETED_ORPHANS}"), &[])? {
        if let Some(name) = names.get(&*row.get::<String>(0)?) {
            let message =
                format!("commit conflict: its file {name} was deleted as an orphan meanwhile");
            return Err(Error::new(ErrorKind::Conflict, message)
                .hint("nothing was committed; run the transaction again"));
        }
    }
    Ok(())
}
