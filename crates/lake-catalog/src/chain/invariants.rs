//! What holds in every sound catalog, whoever wrote it.

use std::collections::HashSet;

use lake_spec::{Result, file_name};

use super::Fault;
use crate::backend::{Backend, Cell};
use crate::{Snapshot, transfer};

/// A query for the ids that break a rule, and what to say of each.
const RULES: [(&str, &str); 11] = [
    (
        "SELECT snapshot_id FROM ducklake_snapshot WHERE snapshot_id NOT IN (SELECT snapshot_id FROM ducklake_snapshot_changes)",
        "snapshot # has no record of its changes",
    ),
    (
        "SELECT snapshot_id FROM ducklake_snapshot_changes WHERE snapshot_id NOT IN (SELECT snapshot_id FROM ducklake_snapshot)",
        "there is a record of the changes of snapshot #, but no such snapshot",
    ),
    (
        "SELECT table_id FROM ducklake_table WHERE end_snapshot IS NULL AND schema_id NOT IN \
         (SELECT schema_id FROM ducklake_schema WHERE end_snapshot IS NULL)",
        "table # is in no schema",
    ),
    (
        "SELECT table_id FROM ducklake_table WHERE end_snapshot IS NULL AND table_id NOT IN \
         (SELECT table_id FROM ducklake_column WHERE end_snapshot IS NULL)",
        "table # has no columns",
    ),
    (
        "SELECT table_id FROM ducklake_table WHERE end_snapshot IS NULL GROUP BY table_id HAVING count(*) > 1",
        "table # has two names at once",
    ),
    (
        "SELECT table_id FROM ducklake_column WHERE end_snapshot IS NULL GROUP BY table_id, column_id HAVING count(*) > 1",
        "table # has two columns with one id",
    ),
    (
        "SELECT data_file_id FROM ducklake_data_file WHERE table_id NOT IN (SELECT table_id FROM ducklake_table)",
        "data file # belongs to no table",
    ),
    (
        "SELECT delete_file_id FROM ducklake_delete_file WHERE table_id NOT IN (SELECT table_id FROM ducklake_table)",
        "delete file # belongs to no table",
    ),
    (
        "SELECT x.delete_file_id FROM ducklake_delete_file x JOIN ducklake_data_file d ON d.data_file_id = x.data_file_id \
         WHERE x.delete_count > d.record_count OR x.table_id <> d.table_id",
        "delete file # deletes rows that its data file does not have",
    ),
    (
        "SELECT DISTINCT table_id FROM ducklake_data_file WHERE end_snapshot IS NULL \
         AND table_id NOT IN (SELECT table_id FROM ducklake_table_stats)",
        "table # has files, but no counter of row ids",
    ),
    (
        "SELECT DISTINCT d.table_id FROM ducklake_data_file d JOIN ducklake_table_stats s ON s.table_id = d.table_id \
         WHERE d.row_id_start + d.record_count > s.next_row_id",
        "table # would give new rows the ids of old ones",
    ),
];

/// The same for the rules that depend on the latest snapshot.
fn rules_at(last: &Snapshot) -> Vec<(String, String)> {
    let Snapshot { id, next_catalog_id, next_file_id, .. } = last;
    let objects = ["schema", "table", "view", "macro"].map(|kind| (kind, next_catalog_id));
    let files = ["data_file", "delete_file"].map(|kind| (kind, next_file_id));
    let rules = objects.into_iter().chain(files).flat_map(|(kind, next)| {
        let (select, shown) = (format!("SELECT {kind}_id FROM ducklake_{kind}"), kind.replace('_', " "));
        [
            (format!("{select} WHERE {kind}_id >= {next}"), format!("{shown} # has an id that no snapshot has handed out")),
            (
                format!("{select} WHERE begin_snapshot > {id} OR end_snapshot > {id} OR end_snapshot < begin_snapshot"),
                format!("{shown} # begins or ends with a snapshot that cannot be"),
            ),
        ]
    });
    rules.collect()
}

pub(super) fn check(db: &mut dyn Backend, last: &Snapshot) -> Result<Vec<Fault>> {
    let mut details = Vec::new();
    if db.dialect().identity.is_none() {
        let rows = db.query("PRAGMA integrity_check", &[])?;
        let lines =
            rows.iter().filter_map(|row| row.get::<String>(0).ok()).filter(|line| line != "ok");
        details.extend(lines.map(|line| format!("the catalog's file is damaged: {line}")));
    }
    let mut rules = rules_at(last);
    rules.extend(RULES.map(|(sql, text)| (sql.into(), text.into())));
    let queries: Vec<_> = rules.iter().map(|(sql, _)| (sql.as_str(), &[] as &[Cell])).collect();
    for (rows, (_, text)) in db.query_all(&queries)?.iter().zip(&rules) {
        let ids = rows.iter().map(|row| row.get::<i64>(0).map_or("?".into(), |id| id.to_string()));
        details.extend(ids.map(|id| text.replace('#', &id)));
    }
    for (table, name, version) in transfer::inlined_tables(db)? {
        if name != format!("ducklake_inlined_data_{table}_{version}") || !db.has_table(&name)? {
            details.push(format!(
                "the inlined rows of table {table} are said to be in {name}, but are not"
            ));
        }
    }
    let [released, listed] = db.query_each([
        ("SELECT data_file_id, path FROM ducklake_files_scheduled_for_deletion", &[]),
        ("SELECT data_file_id, path FROM ducklake_data_file UNION ALL SELECT delete_file_id, path FROM ducklake_delete_file", &[]),
    ])?.map(|rows| {
        let file = |row: &crate::backend::Row| Some((row.get::<i64>(0).ok()?, file_name(&row.get::<String>(1).ok()?).to_owned()));
        rows.iter().filter_map(file).collect::<HashSet<_>>()
    });
    details.extend(
        released
            .intersection(&listed)
            .map(|(_, name)| format!("{name} is still needed, but is scheduled for deletion")),
    );
    Ok(details
        .into_iter()
        .map(|detail| Fault { snapshot: None, kind: "catalog", detail })
        .collect())
}
