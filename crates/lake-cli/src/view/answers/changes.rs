//! Changed rows: of one commit, of all that touched a table, and between two versions.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use lake_engine::{
    ChangedRow, ChangedRows, ColumnChange, DiffOptions, Result, RowFilter, TableName,
};
use serde_json::{Value, json};

use super::each;
use crate::view::{Viewer, key};

impl Viewer {
    pub(super) async fn volume(
        &self,
        snapshots: RangeInclusive<i64>,
        table: Option<TableName>,
    ) -> Result<Value> {
        let mut filter = RowFilter::default();
        filter.keeps_going = true;
        Ok(each(&self.reader().changed_rows(snapshots, table, &filter).await?, |own| {
            self.counts(own)
        }))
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
        Ok(all.first().map_or(Value::Null, |changes| self.with_columns(changes)))
    }

    /// A page of the rows of all commits, the newest first, as the parts that each has in it.
    pub(super) async fn feed(&self, name: &TableName, filter: &RowFilter) -> Result<Value> {
        let reader = self.reader();
        let read = async |snapshots, offset, limit| {
            let mut filter = filter.clone();
            (filter.offset, filter.limit, filter.keeps_going) = (offset, limit, true);
            reader.changed_rows(snapshots, Some(name.clone()), &filter).await
        };
        let all = read(0..=i64::MAX, 0, 0).await?;
        let (mut skip, mut room, mut shares) = (filter.offset, filter.limit as u64, Vec::new());
        for own in all.iter().rev() {
            let rows = own.matches.saturating_sub(skip).min(room);
            shares.extend((rows > 0).then_some((own, skip, rows as usize)));
            (skip, room) = (skip.saturating_sub(own.matches), room - rows);
        }
        // Only the first starts in the middle.
        let (first, others) = shares.split_at(shares.len().min(1));
        let mut parts = Vec::new();
        for shares in [first, others] {
            let Some(((newest, skip, _), (oldest, ..))) = shares.first().zip(shares.last()) else {
                continue;
            };
            let mut found = read(oldest.snapshot..=newest.snapshot, *skip, filter.limit).await?;
            for (own, _, rows) in shares {
                let Some(part) = found
                    .iter_mut()
                    .find(|part| part.snapshot == own.snapshot && part.table == own.table)
                else {
                    continue;
                };
                if let Some(error) = part.error.take() {
                    return Err(error);
                }
                part.rows.truncate(*rows);
                parts.push(self.with_columns(part));
            }
        }

        let (mut cells, mut places) = (Vec::<(String, u64)>::new(), HashMap::new());
        for column in all.iter().rev().flat_map(|own| &own.columns).filter(|_| filter.counts_cells)
        {
            let place = *places.entry(&column.name).or_insert_with(|| {
                cells.push((self.column(&column.name), 0));
                cells.len() - 1
            });
            cells[place].1 += column.changed_cells.unwrap_or(0);
        }
        let matches: u64 = all.iter().map(|own| own.matches).sum();
        Ok(
            json!({ "commits": each(&all, |own| self.counts(own)), "parts": parts, "matches": matches, "cells": cells }),
        )
    }

    /// Without `by`, a key is guessed if row ids do not reach from one version to the other.
    pub(in crate::view) async fn diff(
        &self,
        name: &TableName,
        [from, to]: [i64; 2],
        by: Option<&str>,
        filter: &RowFilter,
    ) -> Result<Value> {
        let reader = self.reader();
        let version = async |snapshot| {
            let then = self.lake.at(snapshot);
            then.describe(reader.name_at(name, snapshot).await?).await.map(|table| (then, table))
        };
        let versions = [version(from).await?, version(to).await?];
        let is_same_table = versions[0].1.id == versions[1].1.id;
        let is_guessed = by.map_or(!is_same_table, |by| by == "guess");
        let mut options = DiffOptions::default();
        options.by = match by.map(serde_json::from_str) {
            _ if is_guessed => key::guess(&versions).await?,
            Some(Ok(by)) => by,
            Some(Err(_)) => return Ok(json!({ "error": "the key in this address is malformed" })),
            None => Vec::new(),
        };
        let mut found = reader.diff_rows(name, from, Some(to.into()), &options, filter).await;
        if is_guessed && found.is_err() {
            options.by.clear();
            found = reader.diff_rows(name, from, Some(to.into()), &options, filter).await;
        }
        let mut answer = self.with_columns(&found?);
        answer["by"] = each(options.by, |name| self.column(&name).into());
        (answer["is_guessed"], answer["is_same_table"]) = (is_guessed.into(), is_same_table.into());
        Ok(answer)
    }

    fn with_columns(&self, changes: &ChangedRows) -> Value {
        let mut answer = self.changed_rows(changes);
        answer["columns"] = self.columns(changes);
        answer
    }

    /// A file keeps the columns apart, since many commits share them.
    pub(in crate::view) fn changed_rows(&self, changes: &ChangedRows) -> Value {
        let mut answer = self.counts(changes);
        answer["changed_cells"] = each(&changes.columns, |column| column.changed_cells.into());
        answer["column_changes"] = each(&changes.column_changes, |own| self.column_change(own));
        answer["rows"] = each(&changes.rows, row);
        (answer["matches"], answer["notes"]) =
            (changes.matches.into(), changes.notes.clone().into());
        answer
    }

    pub(in crate::view) fn columns(&self, changes: &ChangedRows) -> Value {
        each(&changes.columns, |column| {
            json!({
                "name": self.column(&column.name),
                "type": column.type_name,
                "label": column.label,
                "is_numeric": column.is_numeric,
                "is_added": column.is_added,
                "is_dropped": column.is_dropped,
            })
        })
    }

    fn column_change(&self, ColumnChange { change, column, old, new, .. }: &ColumnChange) -> Value {
        let shown = |text: &String| match *change {
            "column_added" | "column_dropped" | "type_changed" | "label_changed" => text.clone(),
            "column_renamed" => self.column(text),
            _ => self.sql(text),
        };
        let column = column.as_ref().map(|name| self.column(name));
        json!({ "change": change, "column": column, "old": old.as_ref().map(shown), "new": new.as_ref().map(shown) })
    }

    fn counts(&self, changes: &ChangedRows) -> Value {
        json!({
            "snapshot": changes.snapshot,
            "table": changes.table.to_string(),
            "insert": changes.counts.inserted,
            "update": changes.counts.updated,
            "delete": changes.counts.deleted,
            "is_one_sided": changes.is_one_sided,
            "failure": changes.error.as_ref().map(|error| self.failure(error)),
        })
    }
}

fn row(row: &ChangedRow) -> Value {
    // As text, since a script's numbers end at 2^53.
    let rowid = row.rowid.map(|id| id.to_string());
    json!({ "rowid": rowid, "change": row.change.name(), "old": row.old, "new": row.new, "changed": row.changed })
}
