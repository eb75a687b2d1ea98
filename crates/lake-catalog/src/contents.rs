//! Where a table's rows are at a snapshot: data files, their deletes, and inlined rows.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use lake_spec::{
    ChangeKind, Column, ColumnId, ColumnStats, Error, FileId, MappingId, Result, SnapshotId,
    StoredPath, TableId,
};
use serde::{Deserialize, Serialize};

use crate::backend::{Backend, Cell, cells};
use crate::objects::stored_path;
use crate::snapshots::{self, live};
use crate::{At, Catalog, ColumnRange, InlinedRows, MappedField, Stats, inlined, mapping, prune};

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
}

/// The answer to a [`ContentsQuery`].
#[derive(Debug, Default)]
#[allow(missing_docs)]
pub struct Contents {
    pub files: Vec<DataFile>,
    pub inlined: Vec<InlinedRows>,
}

/// A data file, with all that the catalog knows about reading it at one snapshot.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct DataFile {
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
    /// Whether some rows belong to snapshots after the one being read.
    pub has_later_rows: bool,
    /// Whether the file is encrypted.
    pub is_encrypted: bool,
    /// How names map to columns, in a file that was written without field ids.
    pub mapping: Option<Arc<Vec<MappedField>>>,
    /// Normally one at most; two DuckDB writers can leave two.
    pub delete_files: Vec<DeleteFile>,
    /// The positions that the catalog itself lists as deleted.
    pub inlined_deletes: Vec<i64>,
    /// Statistics of the columns that were asked for.
    pub stats: Stats,
}

/// A file of deleted positions in one data file.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct DeleteFile {
    /// The full path.
    pub path: String,
    /// A deletion vector, rather than Parquet.
    pub is_deletion_vector: bool,
    /// The size in bytes.
    pub size: i64,
    /// The length of the Parquet footer.
    pub footer_size: Option<i64>,
}

impl Catalog {
    /// Lists a table's files and reads its inlined rows.
    ///
    /// Both come from one database transaction, since a flush moves rows from the one to the other.
    pub fn contents(&self, query: &ContentsQuery) -> Result<Contents> {
        self.read(|db| {
            // Expiry removes a snapshot's files from the catalog along with it.
            let snapshot = snapshots::find(db, Some(At::Id(query.snapshot)))?;
            let mut files = data_files(db, query)?;
            if !files.is_empty() {
                check_deletes_are_kept(db, query)?;
                add_deletes(db, query, &mut files)?;
                add_stats(db, query, &mut files)?;
            }
            let inlined = inlined::read(db, query, snapshot.schema_version)?;
            Ok(Contents { files: files.into_values().collect(), inlined })
        })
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

/// The `WHERE` clause, over the alias `d`, and its parameters, for the files that may match.
fn candidates(db: &dyn Backend, query: &ContentsQuery) -> (String, Vec<Cell>) {
    let mut params = cells![query.snapshot, query.table].to_vec();
    let mut clause = format!("{} AND d.table_id = $2", live("d"));
    for range in &query.ranges {
        if let Some(excluded) = prune::excluded_files(db, range, &mut params) {
            clause += &format!(" AND d.data_file_id NOT IN ({excluded})");
        }
    }
    (clause, params)
}

fn data_files(db: &mut dyn Backend, query: &ContentsQuery) -> Result<BTreeMap<FileId, DataFile>> {
    let (clause, params) = candidates(db, query);
    let sql = format!(
        "SELECT data_file_id, path, path_is_relative, file_format, record_count, file_size_bytes, \
         footer_size, row_id_start, begin_snapshot, partial_max, encryption_key, mapping_id \
         FROM ducklake_data_file d WHERE {clause}"
    );
    let mut mappings = HashMap::new();
    let mut files = BTreeMap::new();
    for row in db.query(&sql, &params)? {
        let path = stored_path(&row, 1)?.under(&query.folder);
        check_format(&path, row.get(3)?, &["parquet"])?;
        let mapping_id = row.get::<Option<i64>>(11)?.map(MappingId);
        if let Some(id) = mapping_id.filter(|id| !mappings.contains_key(id)) {
            mappings.insert(id, Arc::new(mapping::load(db, id)?));
        }
        let file = DataFile {
            path,
            record_count: row.get(4)?,
            size: row.get(5)?,
            footer_size: row.get(6)?,
            row_id_start: row.get(7)?,
            begin_snapshot: Some(SnapshotId(row.get(8)?)),
            has_later_rows: row.get::<Option<i64>>(9)?.is_some_and(|last| last > query.snapshot.0),
            is_encrypted: row.get::<Option<String>>(10)?.is_some(),
            mapping: mapping_id.and_then(|id| mappings.get(&id).cloned()),
            ..DataFile::default()
        };
        files.insert(FileId(row.get(0)?), file);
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

/// DuckDB replaces a deletion vector without keeping the old one, so the rows that the old one had
/// deleted would come back at the snapshots in between.
fn check_deletes_are_kept(db: &mut dyn Backend, query: &ContentsQuery) -> Result<()> {
    let sql = "SELECT min(d.begin_snapshot) FROM ducklake_delete_file v \
               JOIN ducklake_data_file d ON d.data_file_id = v.data_file_id \
               WHERE v.begin_snapshot > $1 AND v.table_id = $2 AND v.format = 'puffin'";
    let first = db.query(sql, cells![query.snapshot, query.table])?.pop();
    let Some(Some(written)) = first.map(|row| row.get(0)).transpose()? else { return Ok(()) };
    let traces = "SELECT 1 FROM ducklake_delete_file WHERE $1 BETWEEN begin_snapshot \
                  AND coalesce(partial_max, begin_snapshot) AND table_id = $2 \
                  UNION ALL SELECT 1 FROM ducklake_data_file WHERE end_snapshot = $1 AND table_id = $2";
    for record in snapshots::since(db, SnapshotId(written))? {
        let id = record.snapshot.id;
        let deleted =
            record.changes.made_to(query.table).any(|kind| kind == ChangeKind::DeletedFromTable);
        if id <= query.snapshot && deleted && db.query(traces, cells![id, query.table])?.is_empty()
        {
            return Err(Error::corrupt(format!(
                "the table cannot be read at snapshot {}: DuckDB has not kept the deletion vector of snapshot {id}",
                query.snapshot
            ))
            .hint("to keep the history of later deletes, turn off the option write_deletion_vectors"));
        }
    }
    Ok(())
}

fn add_deletes(
    db: &mut dyn Backend,
    query: &ContentsQuery,
    files: &mut BTreeMap<FileId, DataFile>,
) -> Result<()> {
    let sql = format!(
        "SELECT data_file_id, path, path_is_relative, format, file_size_bytes, footer_size \
         FROM ducklake_delete_file d WHERE {} AND table_id = $2",
        live("d")
    );
    for row in db.query(&sql, cells![query.snapshot, query.table])? {
        let Some(file) = files.get_mut(&FileId(row.get(0)?)) else { continue };
        let path = stored_path(&row, 1)?.under(&query.folder);
        let is_deletion_vector =
            check_format(&path, row.get(3)?, &["parquet", "puffin"])? == "puffin";
        file.delete_files.push(DeleteFile {
            path,
            is_deletion_vector,
            size: row.get(4)?,
            footer_size: row.get(5)?,
        });
    }
    // This table is made on first use and listed nowhere. Its `row_id` is a position in the file.
    let table = format!("ducklake_inlined_delete_{}", query.table);
    if db.has_table(&table)? {
        let sql = format!("SELECT file_id, row_id FROM {table} WHERE begin_snapshot <= $1");
        for row in db.query(&sql, cells![query.snapshot])? {
            if let Some(file) = files.get_mut(&FileId(row.get(0)?)) {
                file.inlined_deletes.push(row.get(1)?);
            }
        }
    }
    Ok(())
}

fn add_stats(
    db: &mut dyn Backend,
    query: &ContentsQuery,
    files: &mut BTreeMap<FileId, DataFile>,
) -> Result<()> {
    let (Some((&first, _)), Some((&last, _))) = (files.first_key_value(), files.last_key_value())
    else {
        return Ok(());
    };
    let sql = "SELECT data_file_id, value_count, null_count, min_value, max_value, contains_nan \
               FROM ducklake_file_column_stats \
               WHERE table_id = $1 AND column_id = $2 AND data_file_id BETWEEN $3 AND $4";
    for column in &query.stats_for {
        for row in db.query(sql, cells![query.table, column.id, first, last])? {
            let Some(file) = files.get_mut(&FileId(row.get(0)?)) else { continue };
            // What cannot be read is unknown, and prunes nothing.
            let (value_count, null_count) = match (row.get(1).ok(), row.get(2).ok()) {
                (Some(0), Some(0)) => (None, None),
                counts => counts,
            };
            let bounds = row.get::<String>(3).ok().zip(row.get::<String>(4).ok());
            let bounds = bounds
                .and_then(|(min, max)| ColumnStats::parse_bounds(&min, &max, &column.column_type));
            file.stats.insert(
                column.id,
                ColumnStats { value_count, null_count, bounds, contains_nan: row.get(5).ok() },
            );
        }
    }
    Ok(())
}
