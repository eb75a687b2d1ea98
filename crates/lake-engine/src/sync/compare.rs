//! Whether a delivered file is its table, or its table's last delivery, over again.

use std::sync::Arc;

use lake_catalog::{Delivery, Step, Table};
use lake_formats::Source;
use lake_spec::arrow::schema;
use lake_spec::{Column, Sha256, SnapshotId, same_name};
use serde_json::json;

use crate::lineage::{Ledger, Recorded};
use crate::runtime::blocking;
use crate::scope::Scope;
use crate::{ErrorKind, ReadOptions, Result, Rows, hash};

/// The lake as a sync has found it.
pub(super) struct Stored<'a> {
    pub(super) scope: &'a Scope,
    pub(super) ledger: &'a Ledger,
    pub(super) deliveries: &'a [Delivery],
}

/// The last file that gave a table all its rows.
pub(super) struct Last<'a> {
    table: uuid::Uuid,
    pub(super) snapshot: SnapshotId,
    /// If it was synced.
    pub(super) fingerprint: Option<&'a String>,
    /// Its SHA-256, if it was imported.
    pub(super) imported: Option<&'a String>,
    /// The last change to the table since.
    pub(super) since: Option<&'a Recorded>,
}

/// This is a stored format.
pub(super) fn fingerprint(sha256: &str, read: &ReadOptions) -> String {
    let ReadOptions { encoding, separator, header, skip, all_text, member, .. } = read;
    let format = read.format.map(|format| format!("{format:?}"));
    let mut parts = vec![
        json!(sha256),
        json!(format),
        json!(encoding),
        json!(separator),
        json!(header),
        json!(skip),
        json!(all_text),
        json!(member),
    ];
    // These count only when they are set, so that a list can grow and leave stored fingerprints true.
    let more = [
        ("types", json!(read.types)),
        ("blank_as_null", json!(read.blank_as_null)),
        ("names", json!(read.names)),
        ("skip_footer", json!(read.skip_footer)),
        ("keep_empty_rows", json!(read.keep_empty_rows)),
        ("trim", json!(read.trim)),
        ("nulls", json!(read.nulls)),
        ("decimal", json!(read.decimal)),
        ("date_format", json!(read.date_format)),
        ("quote", json!(read.quote)),
        ("escape", json!(read.escape)),
        ("pad_rows", json!(read.pad_rows)),
    ];
    let unset = [json!(null), json!(false), json!([])];
    parts.extend(more.into_iter().filter(|own| !unset.contains(&own.1)).map(|own| json!(own)));
    Sha256::hex(json!(parts).to_string())
}

impl<'a> Stored<'a> {
    pub(super) fn last_delivery(&self, table: &Table) -> Option<Last<'a>> {
        let steps = self.ledger.steps(table.uuid);
        let first = *self.ledger.chain(steps).first()?;
        let synced = self.deliveries.iter().rfind(|own| {
            self.ledger.are_in_line(own.table, table.uuid) && own.snapshot >= first.step.snapshot
        });
        let imported = first.lineage.files().next().and_then(|file| file.sha256.as_ref());
        let imported = imported.filter(|_| synced.is_none() && first.step.kind == "import");
        let (table, snapshot) = synced
            .map(|own| (own.table, own.snapshot))
            .or(imported.map(|_| (first.step.table, first.step.snapshot)))?;
        let is_later = |own: &&Recorded| own.step.snapshot > snapshot && own.changes_table();
        Some(Last {
            table,
            snapshot,
            fingerprint: synced.map(|own| &own.fingerprint),
            imported,
            since: steps.iter().rfind(is_later),
        })
    }

    /// Whether the table was as this file after its last delivery. Once that has expired, nobody knows.
    pub(super) async fn had_same(&self, last: &Last<'_>, source: Source) -> Result<bool> {
        let (scope, id) = (self.scope.clone(), last.snapshot);
        if id == Step::PENDING {
            return Ok(false);
        }
        let then = match blocking(move || scope.at(id.0.into())).await {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
            then => then?,
        };
        match then.objects().tables.iter().find(|own| own.uuid == last.table) {
            Some(table) => has_same(&then, self.ledger, table, source).await,
            None => Ok(false),
        }
    }
}

/// The labels that a file brings and its table lacks, each with its column unless it is the table's.
pub(super) fn new_labels<'a>(table: &Table, source: &'a Source) -> Vec<(Option<&'a str>, &'a str)> {
    let own = source.label.as_deref().filter(|label| table.comment.as_deref() != Some(label));
    let of_columns = source.columns.iter().filter_map(|column| {
        let (label, old) = (
            column.comment.text()?,
            table.columns.iter().find(|old| same_name(&old.name, &column.name))?,
        );
        (old.comment.text() != Some(label)).then_some((Some(column.name.as_str()), label))
    });
    own.map(|label| (None, label)).into_iter().chain(of_columns).collect()
}

/// A column for which the file declares another format or length than its table has.
pub(super) fn with_new_formats<'a>(table: &Table, source: &'a Source) -> Option<&'a Column> {
    source.columns.iter().filter(|column| column.attributes.is_some()).find(|column| {
        table
            .columns
            .iter()
            .any(|old| same_name(&old.name, &column.name) && old.attributes != column.attributes)
    })
}

/// Whether a replace would leave a table as it is.
pub(super) async fn has_same(
    scope: &Scope,
    ledger: &Ledger,
    table: &Arc<Table>,
    source: Source,
) -> Result<bool> {
    if !new_labels(table, &source).is_empty() || with_new_formats(table, &source).is_some() {
        return Ok(false);
    }
    let name = scope.name_of(table);
    let stored = match scope.changes.changes().is_empty() && scope.deleted.is_empty() {
        true => hash::of_relation(scope, &name, Some(ledger)).await,
        false => hash::compute(scope, &name).await,
    };
    let rows = Rows::from_blocking(schema(&source.columns), source.batches()?);
    Ok(stored? == hash::of_rows(source.columns.clone(), rows, &scope.lake.0.options.memory).await?)
}
