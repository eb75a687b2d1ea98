//! All that is stored of one table, with all its history, at one moment.

use std::collections::{BTreeSet, HashMap};

use lake_spec::{
    ChangeKind, ChangesMade, Column, ColumnId, Result, SnapshotId, StoredPath, TableId,
};

use crate::backend::{Backend, cells};
use crate::objects::stored_path;
use crate::{
    Catalog, ContentsQuery, DataFile, InlinedRows, State, columns, contents, inlined, layout,
    snapshots, vectors,
};

/// Made on first use. It outlasts the expiry of the snapshots that it lists.
const REWRITES: &str = "lake_rewrite";

/// The answer of [`Catalog::survey`].
#[derive(Debug)]
pub struct Survey {
    /// The latest snapshot.
    pub state: State,
    /// The oldest that has not expired.
    pub oldest: SnapshotId,
    /// The table's columns from each snapshot on that changed them, oldest first.
    pub shapes: Vec<(SnapshotId, Vec<Column>)>,
    /// Its data files, ended ones too, with every delete that they have had.
    pub files: Vec<(DataFile, Placement)>,
    /// Those of its inlined tables that have rows.
    pub inlined: Vec<InlinedTable>,
    /// The id of its partitioning.
    pub partition_id: Option<i64>,
    /// Whether rows have ever been handed from one file to another.
    pub was_rewritten: bool,
    /// Whether DuckDB has overwritten deletes that some snapshot needs.
    pub has_lost_deletes: bool,
}

/// The partition and the folder of a data file.
#[derive(Debug, Clone, Default)]
pub struct Placement {
    /// The partitioning that it was written under.
    pub partition_id: Option<i64>,
    /// The text of its value for each key of that.
    pub values: Vec<Option<String>>,
    /// Whether one of those keys is a bucket.
    pub is_bucketed: bool,
    /// The folders between the table's and the file.
    pub folders: String,
}

/// Every version of every row of one inlined table.
#[derive(Debug)]
pub struct InlinedTable {
    /// Its name in the catalog.
    pub name: String,
    /// The rows.
    pub rows: InlinedRows,
}

impl Catalog {
    /// Reads a table as maintenance needs it, or returns `None` if it has been dropped.
    pub fn survey(&self, table: TableId, data_path: &str) -> Result<Option<Survey>> {
        self.read(|db| {
            let state = self.load_state(db, None)?;
            let Some(now) = state.objects.table_by_id(table) else { return Ok(None) };
            let schema = state.objects.schema_by_id(now.schema_id)?;
            let query = ContentsQuery {
                table,
                snapshot: state.snapshot.id,
                folder: now.path.under(&schema.path.under(data_path)),
                columns: (0..=now.last_column_id.0).map(ColumnId).collect(),
                stats_for: Vec::new(),
                ranges: Vec::new(),
                partitions_for: Vec::new(),
                changed_since: Some(SnapshotId(0)),
            };
            let mut files = contents::data_files(db, &query, &[], None)?;
            contents::add_deletes(db, &query, &mut files)?;
            let mut placements = placements(db, table)?;
            let place = |file: DataFile| {
                let placement = placements.remove(&file.id).unwrap_or_default();
                (file, placement)
            };
            let mut tables = Vec::new();
            for (name, version) in inlined::list(db, table)? {
                let rows = inlined::read_table(db, &query, &name, version)?;
                tables.extend(rows.map(|rows| InlinedTable { name, rows }));
            }
            let sql = "SELECT partition_id FROM ducklake_partition_info WHERE table_id = $1 AND end_snapshot IS NULL";
            let oldest = snapshots::oldest(db)?;
            Ok(Some(Survey {
                oldest,
                shapes: shapes(db, table)?,
                files: files.into_values().map(place).collect(),
                inlined: tables,
                partition_id: db.query(sql, cells![table])?.pop().map(|row| row.get(0)).transpose()?,
                was_rewritten: !rewrites(db, table, SnapshotId(0))?.is_empty(),
                has_lost_deletes: !vectors::lost_deletes(db, table, oldest)?.is_empty(),
                state,
            }))
        })
    }
}

fn shapes(db: &mut dyn Backend, table: TableId) -> Result<Vec<(SnapshotId, Vec<Column>)>> {
    let sql = "SELECT begin_snapshot FROM ducklake_column WHERE table_id = $1 UNION \
               SELECT end_snapshot FROM ducklake_column WHERE table_id = $1 AND end_snapshot IS NOT NULL ORDER BY 1";
    let mut shapes = Vec::new();
    for row in db.query(sql, cells![table])? {
        let from = SnapshotId(row.get(0)?);
        shapes
            .push((from, columns::load(db, from, Some(table))?.remove(&table).unwrap_or_default()));
    }
    Ok(shapes)
}

fn placements(db: &mut dyn Backend, table: TableId) -> Result<HashMap<i64, Placement>> {
    let sql = "SELECT data_file_id, path, path_is_relative, partition_id, mapping_id, \
               (SELECT count(*) FROM ducklake_partition_column c WHERE c.partition_id = d.partition_id \
               AND c.transform LIKE 'bucket%') FROM ducklake_data_file d WHERE table_id = $1";
    let mut placements = HashMap::new();
    for row in db.query(sql, cells![table])? {
        let (StoredPath { path, is_relative }, mapping) =
            (stored_path(&row, 1)?, row.get::<Option<i64>>(4)?);
        let folders = &path[..path.rfind('/').map_or(0, |slash| slash + 1)];
        let is_hive = is_relative
            && mapping.is_none()
            && folders.split_terminator('/').all(|name| name.contains('='));
        let folders = if is_hive { folders.into() } else { String::new() };
        placements.insert(
            row.get(0)?,
            Placement {
                partition_id: row.get(3)?,
                values: Vec::new(),
                is_bucketed: row.get(5)?,
                folders,
            },
        );
    }
    let sql = "SELECT data_file_id, partition_value FROM ducklake_file_partition_value \
               WHERE table_id = $1 ORDER BY partition_key_index";
    for row in db.query(sql, cells![table])? {
        if let Some(placement) = placements.get_mut(&row.get(0)?) {
            placement.values.push(row.get(1)?);
        }
    }
    Ok(placements)
}

/// The snapshots from `first` on that ended some of a table's files and began others with the same rows.
pub(crate) fn rewrites(
    db: &mut dyn Backend,
    table: TableId,
    first: SnapshotId,
) -> Result<Vec<SnapshotId>> {
    let mut ids = BTreeSet::new();
    let sql = "SELECT snapshot_id, changes_made FROM ducklake_snapshot_changes \
               WHERE snapshot_id >= $1 AND changes_made LIKE '%rewrite_delete%'";
    for row in db.query(sql, cells![first])? {
        if ChangesMade::parse(&row.get::<String>(1)?)
            .made_to(table)
            .any(|kind| kind == ChangeKind::RewriteDelete)
        {
            ids.insert(SnapshotId(row.get(0)?));
        }
    }
    if db.has_table(REWRITES)? {
        let sql =
            format!("SELECT snapshot_id FROM {REWRITES} WHERE table_id = $1 AND snapshot_id >= $2");
        for row in db.query(&sql, cells![table, first])? {
            ids.insert(SnapshotId(row.get(0)?));
        }
    }
    Ok(ids.into_iter().collect())
}

pub(crate) fn note_rewrite(
    db: &mut dyn Backend,
    table: TableId,
    snapshot: SnapshotId,
) -> Result<()> {
    layout::create_own_table(db, REWRITES)?;
    db.insert(REWRITES, cells![table, snapshot])
}
