//! What objects were called, and when tables last changed.

use std::collections::HashMap;

use lake_spec::{Result, SnapshotId, Subject, TableId};

use crate::backend::{Row, cells};
use crate::{Catalog, snapshots};

/// A name that a schema, table, view or macro had from one snapshot on.
#[derive(Debug, Clone)]
pub struct ObjectName {
    /// The object's id.
    pub id: i64,
    /// Whether it is a table or a view.
    pub is_table: bool,
    /// The snapshot that created or renamed it.
    pub begin_snapshot: SnapshotId,
    /// The one that dropped or renamed it.
    pub end_snapshot: Option<SnapshotId>,
    /// The schema's name, then its own unless it is the schema.
    pub parts: Vec<String>,
    /// A table's folder, which has the name that it was created with.
    pub folder: Option<String>,
}

impl Catalog {
    /// Every name that the catalog remembers, oldest first.
    pub fn names(&self) -> Result<Vec<ObjectName>> {
        let members = ["table", "view", "macro"].map(|kind| {
            let folder = if kind == "table" { "o.path" } else { "NULL" };
            format!(
                " UNION ALL SELECT o.{kind}_id, o.begin_snapshot, '{kind}', s.schema_name, o.{kind}_name, o.end_snapshot, {folder} \
                 FROM ducklake_{kind} o JOIN ducklake_schema s ON s.schema_id = o.schema_id"
            )
        });
        let sql = format!(
            "SELECT schema_id, begin_snapshot, 'schema', schema_name, NULL, end_snapshot, NULL FROM ducklake_schema{} ORDER BY 2, 1",
            members.concat()
        );
        let name = |row: &Row| {
            Ok(ObjectName {
                id: row.get(0)?,
                begin_snapshot: SnapshotId(row.get(1)?),
                end_snapshot: row.get::<Option<i64>>(5)?.map(SnapshotId),
                is_table: matches!(&*row.get::<String>(2)?, "table" | "view"),
                parts: [row.get::<Option<String>>(3)?, row.get(4)?].into_iter().flatten().collect(),
                folder: row.get(6)?,
            })
        };
        self.read(|db| db.query(&sql, &[]))?.iter().map(name).collect()
    }

    /// The snapshots that changed a table's columns, in order.
    pub fn column_changes(&self, table: TableId) -> Result<Vec<SnapshotId>> {
        let sql = "SELECT begin_snapshot FROM ducklake_column WHERE table_id = $1 UNION \
                   SELECT end_snapshot FROM ducklake_column WHERE table_id = $1 AND end_snapshot IS NOT NULL ORDER BY 1";
        let rows = self.read(|db| db.query(sql, cells![table]))?;
        rows.iter().map(|row| row.get(0).map(SnapshotId)).collect()
    }

    /// For each table, the last snapshot up to `last` that changed its rows or columns.
    ///
    /// With the table's id, that is its version. Maintenance and comments do not move it. Once that
    /// snapshot has expired, the oldest snapshot that is known to show the same table stands in.
    pub fn table_versions(&self, last: SnapshotId) -> Result<HashMap<TableId, SnapshotId>> {
        let sql = "SELECT table_id, max(CASE WHEN end_snapshot <= $1 THEN end_snapshot ELSE begin_snapshot END) \
                   FROM ducklake_column WHERE begin_snapshot <= $1 GROUP BY table_id";
        let (rows, records) = self
            .read(|db| Ok((db.query(sql, cells![last])?, snapshots::since(db, SnapshotId(-1))?)))?;
        let mut versions = HashMap::new();
        for row in rows {
            versions.insert(TableId(row.get(0)?), SnapshotId(row.get(1)?));
        }
        let mut expected = 0;
        for record in records.iter().filter(|record| record.snapshot.id <= last) {
            let id = record.snapshot.id;
            if id.0 != expected {
                versions.values_mut().for_each(|version| *version = id.max(*version));
            }
            expected = id.0 + 1;
            let changes = record.changes.entries();
            // A flush that folds inlined deletes into files calls that a delete. If it does nothing
            // else, it cannot be told from one.
            if changes.iter().any(|change| change.kind.is_maintenance()) {
                continue;
            }
            for change in
                changes.iter().filter(|change| change.kind.is_insert() || change.kind.is_delete())
            {
                if let Subject::Id(table) = change.subject {
                    versions
                        .entry(TableId(table))
                        .and_modify(|version| *version = id.max(*version));
                }
            }
        }
        Ok(versions)
    }
}
