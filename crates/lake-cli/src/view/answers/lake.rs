//! The lake, its tables and its commits.

use std::path::Path;

use lake_engine::{Event, LakeInfo, Result, Snapshot, Step, TableSummary, text};
use serde_json::{Value, json};

use super::each;
use crate::view::Viewer;

impl Viewer {
    pub(in crate::view) async fn overview(&self) -> Result<Value> {
        let info = self.reader().info().await?;
        let reader = self.lake.at(info.snapshot_id);
        let (tables, snapshots, events) =
            futures::try_join!(reader.tables(), reader.snapshots(), reader.events())?;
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
            "tables": each(tables, table),
            "snapshots": each(snapshots, snapshot),
            "events": each(events, |own| self.event(own)),
        }))
    }

    fn event(&self, event: Event) -> Value {
        // An amendment quotes the extra info.
        let is_shown = self.shows_values || event.amended_snapshot.is_none();
        json!({
            "time": text::time(event.time),
            "after_snapshot": event.after_snapshot,
            "author": event.author,
            "kind": event.kind,
            "detail": if is_shown { event.detail } else { format!("snapshot {}", event.amended_snapshot.unwrap_or_default()) },
            "amended_snapshot": event.amended_snapshot,
        })
    }

    /// What the list of snapshots leaves out, for its size.
    pub(super) async fn commit(&self, id: i64) -> Result<Value> {
        // At that snapshot, where the tables that were dropped since still have their steps.
        let reader = self.up_to(Some(id)).reader();
        let (snapshots, steps) = futures::try_join!(reader.snapshots(), reader.steps(None))?;
        let extra_info =
            snapshots.into_iter().rfind(|own| own.id == id).and_then(|own| own.extra_info);
        Ok(self.details(extra_info, steps.iter().filter(|step| step.snapshot == Some(id))))
    }

    pub(in crate::view) fn details<'a>(
        &self,
        extra_info: Option<String>,
        steps: impl IntoIterator<Item = &'a Step>,
    ) -> Value {
        json!({ "extra_info": self.quoting(extra_info), "steps": each(steps, |step| self.step(step)) })
    }

    pub(super) fn step(&self, step: &Step) -> Value {
        /// An INSERT can be as long as its rows.
        const LONGEST: usize = 20_000;
        let sql = step.sql_with_parameters().map(|sql| self.sql(&sql)).map(|sql| {
            match sql.char_indices().nth(LONGEST) {
                Some((end, _)) => format!(
                    "{}\n-- Cut here. lake lineage steps --format csv has the rest.",
                    &sql[..end]
                ),
                None => sql,
            }
        });
        json!({
            "snapshot": step.snapshot,
            "table": step.table,
            "kind": step.kind,
            "rows": step.rows,
            "sql": sql,
            "inputs": each(&step.inputs, |input| json!({ "table": input.table, "version": input.version })),
            "files": each(&step.files, |file| json!({ "path": file.path, "sha256": file.sha256 })),
        })
    }
}

/// What people call it: its folder, its catalog file or its database.
fn name(info: &LakeInfo) -> String {
    let path = Path::new(&info.catalog);
    let named = if path.ends_with("catalog.sqlite") { path.parent().unwrap_or(path) } else { path };
    named.file_name().map_or_else(|| info.catalog.clone(), |name| name.to_string_lossy().into())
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
