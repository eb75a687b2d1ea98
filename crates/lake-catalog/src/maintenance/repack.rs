//! Rows that move to other files, and whether their sources are still as they were read.

use std::collections::HashMap;
use std::sync::Arc;

use lake_spec::{ChangeKind, Column, FileId, Result, SnapshotId, quote_name};

use crate::backend::{Backend, cells};
use crate::{Catalog, DataFile, NewDeleteFile, NewFile, Objects, Table, inlined};

/// New files that take the place of others, or of inlined rows, and hold the same.
#[derive(Debug)]
pub struct Repack {
    /// The table, as it was when its rows were read.
    pub table: Arc<Table>,
    /// The word for it in the snapshot's changes.
    pub kind: ChangeKind,
    /// What goes.
    pub source: Source,
    /// What comes.
    pub files: Vec<PackedFile>,
}

/// What a [`Repack`] has read.
#[derive(Debug)]
pub enum Source {
    /// The rows of an inlined table up to a snapshot.
    Inlined {
        /// The inlined table.
        name: String,
        /// The snapshot.
        last: SnapshotId,
        /// How many versions there were, and how many of them had ended.
        counts: [i64; 2],
    },
    /// Files that go from all snapshots, since the new ones hold their history too.
    Files(Vec<SeenFile>),
    /// Files that end, and go on serving the earlier snapshots.
    Handover(Vec<SeenFile>),
    /// The inlined deletes of a data file, with its delete files.
    Deletes(SeenFile, FoldedDeletes),
}

/// A data file, and what its deletes were.
#[derive(Debug, PartialEq, Eq)]
pub struct SeenFile {
    pub(crate) id: FileId,
    pub(crate) end_snapshot: Option<SnapshotId>,
    pub(crate) delete_files: Vec<FileId>,
    inlined_deletes: usize,
}

impl From<&DataFile> for SeenFile {
    fn from(file: &DataFile) -> Self {
        let mut delete_files: Vec<_> = file.delete_files.iter().map(|file| file.id).collect();
        delete_files.sort();
        let (id, inlined_deletes) = (FileId(file.id), file.inlined_deletes.len());
        Self { id, end_snapshot: file.end_snapshot, delete_files, inlined_deletes }
    }
}

/// A delete file that says when each row was deleted.
#[derive(Debug)]
pub struct FoldedDeletes {
    /// The file.
    pub file: NewDeleteFile,
    /// The first of those snapshots.
    pub begin_snapshot: SnapshotId,
}

/// A data file of rows that earlier snapshots wrote.
#[derive(Debug)]
pub struct PackedFile {
    /// The file. Its table has the columns that it holds.
    pub file: NewFile,
    /// The partitioning that its partition values are for.
    pub partition_id: Option<i64>,
    /// The first and the last snapshot that it has rows of, or `None` if it begins with this commit.
    pub span: Option<[SnapshotId; 2]>,
    /// For a file of old versions, the snapshot that ended the last of them.
    pub end_snapshot: Option<SnapshotId>,
    /// Those that ended earlier.
    pub deletes: Option<FoldedDeletes>,
}

impl Repack {
    /// The files that it adds, by their paths below the table's folder.
    pub fn paths(&self) -> Vec<&String> {
        let folded =
            if let Source::Deletes(_, deletes) = &self.source { Some(deletes) } else { None };
        let deletes = self.files.iter().filter_map(|packed| packed.deletes.as_ref()).chain(folded);
        let data = self.files.iter().map(|packed| &packed.file.path.path);
        data.chain(deletes.map(|deletes| &deletes.file.path)).collect()
    }

    /// Whether nothing has happened to its source since that was read.
    pub(crate) fn holds(&self, db: &mut dyn Backend, objects: &Objects) -> Result<bool> {
        let Some(now) = objects.table_by_id(self.table.id) else { return Ok(false) };
        match &self.source {
            Source::Inlined { name, last, counts } => {
                if !db.has_table(name)? {
                    return Ok(false);
                }
                let sql = format!(
                    "SELECT count(*), count(end_snapshot) FROM {} WHERE begin_snapshot <= $1",
                    quote_name(name)
                );
                let row = db.query(&sql, cells![*last])?.pop();
                Ok(row
                    .map(|row| Ok::<_, lake_spec::Error>([row.get(0)?, row.get(1)?]))
                    .transpose()?
                    == Some(*counts))
            }
            Source::Handover(_) if !Column::same_shape(&now.columns, &self.table.columns) => {
                Ok(false)
            }
            Source::Files(files) | Source::Handover(files) => self.are_as_seen(db, files),
            Source::Deletes(file, _) => self.are_as_seen(db, std::slice::from_ref(file)),
        }
    }

    fn are_as_seen(&self, db: &mut dyn Backend, seen: &[SeenFile]) -> Result<bool> {
        let ids = || seen.iter().map(|file| file.id);
        let params = cells![self.table.id, ids().min(), ids().max()];
        let among = "table_id = $1 AND data_file_id BETWEEN $2 AND $3";
        let mut now = HashMap::new();
        for row in db.query(
            &format!("SELECT data_file_id, end_snapshot FROM ducklake_data_file WHERE {among}"),
            params,
        )? {
            let (id, end_snapshot) =
                (FileId(row.get(0)?), row.get::<Option<i64>>(1)?.map(SnapshotId));
            now.insert(
                id,
                SeenFile { id, end_snapshot, delete_files: Vec::new(), inlined_deletes: 0 },
            );
        }
        let sql = format!(
            "SELECT data_file_id, delete_file_id FROM ducklake_delete_file WHERE {among} ORDER BY 2"
        );
        for row in db.query(&sql, params)? {
            if let Some(file) = now.get_mut(&FileId(row.get(0)?)) {
                file.delete_files.push(FileId(row.get(1)?));
            }
        }
        let inlined = inlined::deletes_table(self.table.id);
        if db.has_table(&inlined)? {
            for row in db.query(
                &format!("SELECT file_id FROM {inlined} WHERE file_id BETWEEN $1 AND $2"),
                &params[1..],
            )? {
                now.entry(FileId(row.get(0)?)).and_modify(|file| file.inlined_deletes += 1);
            }
        }
        Ok(seen.iter().all(|file| now.get(&file.id) == Some(file)))
    }
}

impl Catalog {
    /// For each, whether it could be committed now.
    pub fn still_hold(&self, repacks: &[Arc<Repack>]) -> Result<Vec<bool>> {
        self.read(|db| {
            let objects = self.load_state(db, None)?.objects;
            repacks.iter().map(|repack| repack.holds(db, &objects)).collect()
        })
    }
}
