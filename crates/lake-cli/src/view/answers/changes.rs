//! Changed rows: of commits, and between two versions.

use std::ops::RangeInclusive;

use lake_engine::{ChangedRow, ChangedRows, Error, Result, RowFilter, TableName};
use serde_json::{Value, json};

use super::each;
use crate::view::{Viewer, key};

impl Viewer {
    pub(super) async fn volume(
        &self,
        snapshots: RangeInclusive<i64>,
        table: Option<TableName>,
    ) -> Result<Value> {
        Ok(each(
            &self.reader().changed_rows(snapshots, table, &RowFilter::default()).await?,
            counts,
        ))
    }

    /// `name` is the one that the table had then. Null if the commit left its rows and columns alone.
    pub(super) async fn changes(
        &self,
        snapshot: i64,
        name: &TableName,
        filter: &RowFilter,
    ) -> Result<Value> {
        let reader = self.up_to(Some(snapshot)).reader();
        let all = reader.changed_rows(snapshot..=snapshot, Some(name.clone()), filter).await?;
        Ok(all.first().map_or(Value::Null, |changes| Self::changed_rows(changes, true)))
    }

    /// Without `by`, a key is guessed if row ids do not reach from one version to the other.
    pub(in crate::view) async fn diff(
        &self,
        name: &TableName,
        [from, to]: [i64; 2],
        by: Option<&str>,
        filter: &RowFilter,
    ) -> Result<Value> {
        let versions = [from, to].map(|snapshot| self.up_to(Some(snapshot)).reader());
        let is_guessed = match by {
            Some(by) => by == "guess",
            None => match futures::join!(versions[0].describe(name), versions[1].describe(name)) {
                (Ok(old), Ok(new)) => old.id != new.id,
                _ => false,
            },
        };
        let mut key = match by {
            _ if is_guessed => key::guess(versions, name).await?,
            Some(by) => serde_json::from_str(by).map_err(|_| {
                Error::from(std::io::Error::other("the key in this address is malformed"))
            })?,
            None => Vec::new(),
        };
        let reader = self.reader();
        let mut found = reader.diff_rows(name, from, Some(to.into()), &key, filter).await;
        if is_guessed && found.is_err() {
            key.clear();
            found = reader.diff_rows(name, from, Some(to.into()), &key, filter).await;
        }
        let mut answer = Self::changed_rows(&found?, true);
        (answer["by"], answer["is_guessed"]) = (key.into(), is_guessed.into());
        Ok(answer)
    }

    /// A file keeps the columns apart, since many commits share them.
    pub(in crate::view) fn changed_rows(changes: &ChangedRows, with_columns: bool) -> Value {
        let mut answer = counts(changes);
        if with_columns {
            answer["columns"] = Self::columns(changes);
        }
        answer["changed_cells"] = each(&changes.columns, |column| column.changed_cells.into());
        answer["column_changes"] = each(
            &changes.column_changes,
            |own| json!({ "change": own.change, "column": own.column, "old": own.old, "new": own.new }),
        );
        answer["rows"] = each(&changes.rows, row);
        (answer["matches"], answer["is_one_sided"]) =
            (changes.matches.into(), changes.is_one_sided.into());
        answer["notes"] = changes.notes.clone().into();
        answer
    }

    pub(in crate::view) fn columns(changes: &ChangedRows) -> Value {
        each(&changes.columns, |column| {
            json!({
                "name": column.name,
                "type": column.type_name,
                "label": column.label,
                "is_numeric": column.is_numeric,
                "is_added": column.is_added,
                "is_dropped": column.is_dropped,
            })
        })
    }
}

fn counts(ChangedRows { snapshot, table, counts, .. }: &ChangedRows) -> Value {
    json!({ "snapshot": snapshot, "table": table.to_string(), "insert": counts.inserted, "update": counts.updated, "delete": counts.deleted })
}

fn row(row: &ChangedRow) -> Value {
    // As text, since a script's numbers end at 2^53.
    let rowid = row.rowid.map(|id| id.to_string());
    json!({ "rowid": rowid, "change": row.change.name(), "old": row.old, "new": row.new, "changed": row.changed })
}
