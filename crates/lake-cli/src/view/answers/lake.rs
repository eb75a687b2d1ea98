//! The lake, its tables and its commits.

use std::path::Path;

use lake_engine::{Event, LakeInfo, Reader, Result, Snapshot, TableName, TableSummary, text};
use serde_json::{Value, json};

use super::each;
use crate::view::Viewer;

impl Viewer {
    pub(in crate::view) async fn overview(&self) -> Result<Value> {
        let info = self.reader().info().await?;
        let reader = self.lake.at(info.snapshot_id);
        let (tables, snapshots, events) =
            futures::join!(reader.tables(), reader.snapshots(), reader.events());
        // Counting rows may read a damaged file, and such a lake needs looking at the most.
        let (tables, tables_error) = match tables {
            Ok(tables) => (each(tables, table), None),
            Err(error) => (uncounted_tables(&reader).await?, Some(self.failure(&error))),
        };
        Ok(json!({
            "name": name(&info),
            "catalog_type": info.catalog_type,
            "catalog": info.catalog,
            "data_path": info.data_path,
            "format_version": info.format_version,
            "encrypted": info.encrypted,
            "snapshot": info.snapshot_id,
            "is_latest": self.lake.latest().info().await?.snapshot_id == info.snapshot_id,
            "shows_values": self.shows_values,
            "schemas": info.schemas,
            "tables": tables,
            "tables_error": tables_error,
            "snapshots": each(snapshots?, snapshot),
            "events": each(events?, |own| self.event(own)),
        }))
    }

    fn event(&self, event: Event) -> Value {
        let quotes_extra_info = event
            .amended_snapshot
            .filter(|_| !self.shows_values && event.detail.contains("extra info"));
        json!({
            "time": text::time(event.time),
            "after_snapshot": event.after_snapshot,
            "author": event.author,
            "kind": event.kind,
            "detail": quotes_extra_info.map_or(event.detail, |id| format!("Amended snapshot {id}; the details are left out")),
            "amended_snapshot": event.amended_snapshot,
        })
    }
}

/// What people call it: its folder, its catalog file or its database.
fn name(info: &LakeInfo) -> String {
    let path = Path::new(&info.catalog);
    let named = if path.ends_with("catalog.sqlite") { path.parent().unwrap_or(path) } else { path };
    named.file_name().map_or_else(|| info.catalog.clone(), |name| name.to_string_lossy().into())
}

async fn uncounted_tables(reader: &Reader) -> Result<Value> {
    let sql = "SELECT table_schema, table_name, table_type, table_comment FROM information_schema.tables WHERE table_catalog = 'lake' ORDER BY 1, 2";
    let mut tables = Vec::new();
    for batch in reader.query(sql).await?.batches().await? {
        for row in text::cells(&batch)? {
            let [Some(schema), Some(name), Some(kind), label] = &row[..] else { continue };
            let id = TableName::new(schema, name).to_string();
            tables.push(json!({ "id": id, "schema": schema, "name": name, "is_view": kind == "VIEW", "label": label }));
        }
    }
    Ok(tables.into())
}

fn table(table: TableSummary) -> Value {
    json!({
        "id": table.name.to_string(),
        "schema": table.name.schema(),
        "name": table.name.name(),
        "is_view": table.is_view,
        "label": table.label,
        "columns": table.columns,
        "rows": table.rows,
        "files": table.files,
        "bytes": table.bytes,
        "delete_files": table.delete_files,
        "delete_bytes": table.delete_bytes,
        "inlined_rows": table.inlined_rows,
        "version": table.version,
    })
}

fn snapshot(snapshot: Snapshot) -> Value {
    let changes = each(snapshot.changes, |change| {
        json!({
            "action": change.action,
            "object": change.object,
            "old_name": change.old_name,
            "class": change.class.name(),
            "table": change.table.map(|name| name.to_string()),
        })
    });
    let mut answer = json!({
        "id": snapshot.id,
        "time": text::time(snapshot.time),
        "author": snapshot.author,
        "message": snapshot.message,
        "is_amended": snapshot.is_amended,
    });
    answer["changes"] = changes;
    answer
}
