//! Where a table's rows are at a snapshot: data files, their deletes, and inlined rows.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use lake_spec::{
    Column, ColumnId, EncryptionKey, Error, FileId, MappingId, PartitionKey, Result, SnapshotId,
    StoredPath, TableId,
};
use serde::{Deserialize, Serialize};

use crate::backend::{Backend, Cell, cells};
use crate::file_values::{add_partition_values, add_stats};
use crate::objects::stored_path;
use crate::snapshots::{self, live};
use crate::{
    At, Catalog, ColumnRange, InlinedRows, MappedField, Stats, inlined, maintenance, mapping,
    prune, vectors,
};

/// A query lists up to so many files by their ids.
const MOST_NAMED_FILES: usize = 32;

/// Which rows and columns of a table are wanted.
#[derive(Debug)]
pub struct ContentsQuery {
    /// The table.
    pub table: TableId,
    /// The snapshot to read it at.
    pub snapshot: SnapshotId,
    /// The table's folder, which relative paths continue.
    pub folder: String,
    /// The top-level columns to decode in inlined rows.
    pub columns: Vec<ColumnId>,
    /// The columns whose statistics to return with each file.
    pub stats_for: Vec<Column>,
    /// Files that can hold no value in one of these ranges are left out.
    pub ranges: Vec<ColumnRange>,
    /// The columns whose partition values to return with each file.
    pub partitions_for: Vec<Column>,
    /// Asks for all that was inserted or deleted from this snapshot on, and not for the live rows.
    pub changed_since: Option<SnapshotId>,
}

/// The answer to a [`ContentsQuery`].
#[derive(Debug, Default)]
#[allow(missing_docs)]
pub struct Contents {
    pub files: Vec<DataFile>,
    pub inlined: Vec<InlinedRows>,
    /// Among the snapshots whose changes were asked for, those that only moved rows to new files.
    pub rewrites: Vec<SnapshotId>,
}

/// A data file, with all that the catalog knows about reading it at one snapshot.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct DataFile {
    /// Negative until commit.
    pub id: i64,
    /// The full path.
    pub path: String,
    /// The rows in the file, deleted ones included.
    pub record_count: i64,
    /// The size in bytes.
    pub size: i64,
    /// The length of the Parquet footer.
    pub footer_size: Option<i64>,
    /// The id of the first row, unless the file has a column of row ids.
    pub row_id_start: Option<i64>,
    /// The snapshot that added the rows, unless the file has a column for that. `None` until commit.
    pub begin_snapshot: Option<SnapshotId>,
    /// The last snapshot that added rows, if they are from several.
    pub partial_max: Option<SnapshotId>,
    /// The snapshot that deleted all the rows that were left.
    pub end_snapshot: Option<SnapshotId>,
    /// The key, if the file is encrypted.
    pub encryption_key: Option<EncryptionKey>,
    /// How names map to columns, in a file that was written without field ids.
    pub mapping: Option<Arc<Vec<MappedField>>>,
    /// Normally one at most; two DuckDB writers can leave two.
    pub delete_files: Vec<DeleteFile>,
    /// The positions that the catalog itself lists as deleted, and when they were.
    pub inlined_deletes: Vec<(i64, SnapshotId)>,
    /// Its partition values, as far as they were asked for and can be relied on.
    pub partition: Vec<(PartitionKey, Option<String>)>,
    /// Statistics of the columns that were asked for.
    pub stats: Stats,
}

impl DataFile {
    /// Whether some of its rows belong to later snapshots than this.
    pub fn has_rows_after(&self, snapshot: SnapshotId) -> bool {
        self.partial_max.is_some_and(|last| last > snapshot)
    }
}

/// A file of deleted positions in one data file.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct DeleteFile {
    /// Its id.
    pub id: FileId,
    /// When its rows were deleted, unless it has a column for that.
    pub begin_snapshot: SnapshotId,
    /// The full path.
    pub path: String,
    /// How many positions it lists.
    pub delete_count: i64,
    /// A deletion vector, rather than Parquet.
    pub is_deletion_vector: bool,
    /// The size in bytes.
    pub size: i64,
    /// The length of the Parquet footer.
    pub footer_size: Option<i64>,
    /// The key, if the file is encrypted.
    pub encryption_key: Option<EncryptionKey>,
}

impl Catalog {
    /// Lists a table's files and reads its inlined rows.
    ///
    /// Both come from one database transaction, since a flush moves rows from the one to the other.
    pub fn contents(&self, query: &ContentsQuery) -> Result<Contents> {
        self.read(|db| {
            // Expiry removes a snapshot's files from the catalog along with it.
            let snapshot = snapshots::find(db, Some(At::Id(query.snapshot)))?;
            let mut files = self.files_with_stats(db, query)?;
            if !files.is_empty() {
                vectors::check_deletes_are_kept(db, query)?;
                add_deletes(db, query, &mut files)?;
                add_partition_values(db, query, &mut files)?;
            }
            let inlined = inlined::read(db, query, snapshot.schema_version)?;
            Ok(Contents {
                files: files.into_values().collect(),
                inlined,
                rewrites: query.changed_since.map_or(Ok(Vec::new()), |first| {
                    maintenance::rewrites(db, query.table, first)
                })?,
            })
        })
    }

    /// Those of these files that the query asks for, with their deletes. The ids must be in order.
    pub fn some_files(&self, query: &ContentsQuery, ids: &[FileId]) -> Result<Vec<DataFile>> {
        self.read(|db| {
            snapshots::find(db, Some(At::Id(query.snapshot)))?;
            let mut files = data_files(db, query, &[], Some(ids))?;
            add_deletes(db, query, &mut files).map(|()| files.into_values().collect())
        })
    }

    fn files_with_stats(
        &self,
        db: &mut dyn Backend,
        query: &ContentsQuery,
    ) -> Result<BTreeMap<FileId, DataFile>> {
        let (mut known, mut unknown, mut head) = (BTreeMap::new(), Vec::new(), None);
        for column in &query.stats_for {
            match self.known_stats.of(db, query.table, column, &mut head)? {
                Some(stats) => drop(known.insert(column.id, stats)),
                None => unknown.push(column),
            }
        }
        let (near, far): (Vec<_>, Vec<_>) =
            query.ranges.iter().partition(|range| known.contains_key(&range.column));
        let may_match = |id: &FileId, range: &ColumnRange| {
            range.may_hold(known[&range.column].files.get(id).and_then(Option::as_ref))
        };
        let ids = near.split_first().map(|(first, others)| {
            let files = known[&first.column].files.iter();
            let ids = files.filter(|(_, stats)| first.may_hold(stats.as_ref())).map(|(id, _)| *id);
            ids.filter(|id| others.iter().all(|range| may_match(id, range))).collect::<Vec<_>>()
        });
        let mut files = data_files(db, query, &far, ids.as_deref())?;
        for (id, file) in &mut files {
            let own =
                known.iter().map(|(column, all)| Some((*column, all.files.get(id)?.clone()?)));
            file.stats.extend(own.flatten());
        }
        add_stats(db, query.table, &unknown, &mut files).map(|()| files)
    }

    /// The path of some live file, in parts: the schema's, the table's and its own.
    pub fn sample_file(&self) -> Result<Option<[StoredPath; 3]>> {
        let sql = "SELECT s.path, s.path_is_relative, t.path, t.path_is_relative, d.path, d.path_is_relative \
                   FROM ducklake_data_file d JOIN ducklake_table t ON t.table_id = d.table_id \
                   JOIN ducklake_schema s ON s.schema_id = t.schema_id \
                   WHERE d.end_snapshot IS NULL AND d.path_is_relative LIMIT 1";
        let rows = self.read(|db| db.query(sql, &[]))?;
        let parts = |row| Ok([stored_path(row, 0)?, stored_path(row, 2)?, stored_path(row, 4)?]);
        rows.first().map(parts).transpose()
    }
}

/// SQL that is true for the data or delete files `d` that matter. Parameter 1 is the snapshot.
fn wanted(query: &ContentsQuery) -> String {
    match query.changed_since {
        None => live("d"),
        Some(first) => {
            format!(
                "d.begin_snapshot <= $1 AND (d.end_snapshot IS NULL OR d.end_snapshot >= {first})"
            )
        }
    }
}

/// The `WHERE` clause, over the alias `d`, and its parameters, for the files that may match.
fn candidates(
    db: &dyn Backend,
    query: &ContentsQuery,
    ranges: &[&ColumnRange],
    ids: Option<&[FileId]>,
) -> (String, Vec<Cell>) {
    let mut params = cells![query.snapshot, query.table].to_vec();
    let mut clause = match ids {
        None => format!("{} AND d.table_id = $2", wanted(query)),
        Some(ids) => {
            let marks: Vec<_> = (3..ids.len() + 3).map(|number| format!("${number}")).collect();
            params.extend(ids.iter().copied().map(Cell::from));
            // The sum keeps SQLite from going through all the table's files by their index.
            let named = format!("d.table_id + 0 = $2 AND d.data_file_id IN ({})", marks.join(", "));
            format!("{} AND {named}", wanted(query))
        }
    };
    for range in ranges {
        if let Some(excluded) = prune::excluded_files(db.dialect(), range, &mut params) {
            clause += &format!(" AND d.data_file_id NOT IN ({excluded})");
        }
    }
    (clause, params)
}

/// Those that may have values in all the `ranges`, and are among the `ids`, which are in order.
pub(crate) fn data_files(
    db: &mut dyn Backend,
    query: &ContentsQuery,
    ranges: &[&ColumnRange],
    ids: Option<&[FileId]>,
) -> Result<BTreeMap<FileId, DataFile>> {
    if ids.is_some_and(<[_]>::is_empty) {
        return Ok(BTreeMap::new());
    }
    let (clause, params) =
        candidates(db, query, ranges, ids.filter(|ids| ids.len() <= MOST_NAMED_FILES));
    let sql = format!(
        "SELECT data_file_id, path, path_is_relative, file_format, record_count, file_size_bytes, \
         footer_size, row_id_start, begin_snapshot, partial_max, encryption_key, mapping_id, end_snapshot \
         FROM ducklake_data_file d WHERE {clause}"
    );
    let mut mappings = HashMap::new();
    let mut files = BTreeMap::new();
    for row in db.query(&sql, &params)? {
        let id = FileId(row.get(0)?);
        if ids.is_some_and(|ids| ids.binary_search(&id).is_err()) {
            continue;
        }
        let path = stored_path(&row, 1)?.under(&query.folder);
        check_format(&path, row.get(3)?, &["parquet"])?;
        let mapping_id = row.get::<Option<i64>>(11)?.map(MappingId);
        if let Some(id) = mapping_id.filter(|id| !mappings.contains_key(id)) {
            mappings.insert(id, Arc::new(mapping::load(db, id)?));
        }
        let file = DataFile {
            id: row.get(0)?,
            path,
            record_count: row.get(4)?,
            size: row.get(5)?,
            footer_size: row.get(6)?,
            row_id_start: row.get(7)?,
            begin_snapshot: Some(SnapshotId(row.get(8)?)),
            partial_max: row.get::<Option<i64>>(9)?.map(SnapshotId),
            end_snapshot: row.get::<Option<i64>>(12)?.map(SnapshotId),
            encryption_key: row.get(10)?,
            mapping: mapping_id.and_then(|id| mappings.get(&id).cloned()),
            ..DataFile::default()
        };
        files.insert(id, file);
    }
    Ok(files)
}

fn check_format(path: &str, format: Option<String>, known: &[&str]) -> Result<String> {
    let format = format.map_or_else(|| "parquet".into(), |format| format.to_ascii_lowercase());
    match known.contains(&format.as_str()) {
        true => Ok(format),
        false => Err(Error::unsupported(format!("{path} has the unknown file format {format}"))),
    }
}

pub(crate) fn add_deletes(
    db: &mut dyn Backend,
    query: &ContentsQuery,
    files: &mut BTreeMap<FileId, DataFile>,
) -> Result<()> {
    let sql = format!(
        "SELECT data_file_id, path, path_is_relative, format, file_size_bytes, footer_size, \
         delete_file_id, begin_snapshot, delete_count, encryption_key FROM ducklake_delete_file d WHERE {} AND table_id = $2",
        wanted(query)
    );
    for row in db.query(&sql, cells![query.snapshot, query.table])? {
        let Some(file) = files.get_mut(&FileId(row.get(0)?)) else { continue };
        let path = stored_path(&row, 1)?.under(&query.folder);
        let is_deletion_vector =
            check_format(&path, row.get(3)?, &["parquet", "puffin"])? == "puffin";
        file.delete_files.push(DeleteFile {
            id: FileId(row.get(6)?),
            begin_snapshot: SnapshotId(row.get(7)?),
            path,
            delete_count: row.get::<Option<i64>>(8)?.unwrap_or(0),
            is_deletion_vector,
            size: row.get(4)?,
            footer_size: row.get(5)?,
            encryption_key: row.get(9)?,
        });
    }
    let table = inlined::deletes_table(query.table);
    if db.has_table(&table)? {
        let sql = format!(
            "SELECT file_id, row_id, begin_snapshot FROM {table} WHERE begin_snapshot <= $1"
        );
        for row in db.query(&sql, cells![query.snapshot])? {
            if let Some(file) = files.get_mut(&FileId(row.get(0)?)) {
                file.inlined_deletes.push((row.get(1)?, SnapshotId(row.get(2)?)));
            }
        }
    }
    Ok(())
}
