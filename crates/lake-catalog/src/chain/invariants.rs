//! What holds in every sound catalog, whoever wrote it.

use std::collections::{HashMap, HashSet};

use lake_spec::{Result, SnapshotId, file_name};

use super::Fault;
use super::link::Others;
use crate::backend::{Backend, Cell, Row, cells};
use crate::{Snapshot, inlined, layout, transfer};

const OLD_IDS: &str = "table # would give new rows the ids of old ones";
/// DuckDB leaves ids from here on in rows that one transaction has both inserted and updated.
const PROVISIONAL_IDS: i64 = 1_000_000_000_000_000_000;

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
         WHERE d.partial_max IS NULL AND d.row_id_start + d.record_count > s.next_row_id",
        OLD_IDS,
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

pub(super) fn check(
    db: &mut dyn Backend,
    last: &Snapshot,
    names: &HashMap<i64, String>,
) -> Result<Vec<Fault>> {
    let mut details = Vec::new();
    if db.dialect().identity.is_none() {
        let rows = db.query("PRAGMA integrity_check", &[])?;
        let lines =
            rows.iter().filter_map(|row| row.get::<String>(0).ok()).filter(|line| line != "ok");
        details.extend(lines.map(|line| format!("the catalog's file is damaged: {line}")));
    }
    let mut rules = rules_at(last);
    details.extend(check_by_position(db, &mut rules)?);
    rules.extend(RULES.map(|(sql, text)| (sql.into(), text.into())));
    let queries: Vec<_> = rules.iter().map(|(sql, _)| (sql.as_str(), &[] as &[Cell])).collect();
    for (rows, (_, text)) in db.query_all(&queries)?.iter().zip(&rules) {
        let shown = |id: i64| {
            names
                .get(&id)
                .filter(|_| text.starts_with("table #"))
                .cloned()
                .unwrap_or(id.to_string())
        };
        details.extend(
            rows.iter().map(|row| text.replace('#', &row.get(0).map_or("?".into(), shown))),
        );
    }
    let [released, listed] = db.query_each([
        ("SELECT data_file_id, path FROM ducklake_files_scheduled_for_deletion", &[]),
        ("SELECT data_file_id, path FROM ducklake_data_file UNION ALL SELECT delete_file_id, path FROM ducklake_delete_file", &[]),
    ])?.map(|rows| {
        let file = |row: &Row| Some((row.get::<i64>(0).ok()?, file_name(&row.get::<String>(1).ok()?).to_owned()));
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

/// The tables that are read by the places of their columns. It adds the rules for inlined rows.
fn check_by_position(
    db: &mut dyn Backend,
    rules: &mut Vec<(String, String)>,
) -> Result<Vec<String>> {
    let own = layout::all_tables().filter(|(name, _)| name.starts_with("lake_"));
    let own = own.map(|(name, columns)| {
        (name, layout::columns(columns).map(|own| own.0.to_owned()).collect())
    });
    let (mut tables, mut details): (Vec<(String, Vec<String>)>, _) = (own.collect(), Vec::new());
    for (table, name, version) in transfer::inlined_tables(db)? {
        if name != format!("ducklake_inlined_data_{table}_{version}") || !db.has_table(&name)? {
            details.push(format!(
                "the inlined rows of table {table} are said to be in {name}, but are not"
            ));
            continue;
        }
        let columns =
            crate::columns::at_version(db, table, version)?.into_iter().map(|own| own.name);
        let sql = format!(
            "SELECT table_id FROM ducklake_table_stats WHERE table_id = {table} \
             AND next_row_id <= (SELECT max(row_id) FROM {name} WHERE row_id < {PROVISIONAL_IDS})"
        );
        rules.push((sql, OLD_IDS.into()));
        tables.push((
            name,
            inlined::SYSTEM_COLUMNS.map(String::from).into_iter().chain(columns).collect(),
        ));
    }
    let deletes = ["file_id", "row_id", "begin_snapshot"].map(String::from);
    tables.extend(
        transfer::table_ids(db)?
            .into_iter()
            .map(|id| (inlined::deletes_table(id), deletes.to_vec())),
    );
    for (name, expected) in tables {
        let found = db.query(db.dialect().column_names, cells![&*name])?;
        // A server may have cut a name short, so only one that stands in another's place counts.
        let is_misplaced = |(index, row): (usize, &Row)| {
            row.get::<String>(0)
                .is_ok_and(|own| expected.contains(&own) && expected.get(index) != Some(&own))
        };
        if found.iter().enumerate().any(is_misplaced) {
            details.push(format!("the columns of {name} have changed their names or places"));
        }
    }
    Ok(details)
}

/// A file that another program has added begins with one of its own snapshots, unless it replaces older ones.
pub(super) fn check_others(db: &mut dyn Backend, unsealed: &[Others]) -> Result<Vec<Fault>> {
    let mut faults = Vec::new();
    for kind in ["data", "delete"].into_iter().filter(|_| !unsealed.is_empty()) {
        let sql =
            format!("SELECT {kind}_file_id, table_id, begin_snapshot FROM ducklake_{kind}_file");
        for row in db.query(&sql, &[])? {
            let [id, table, begin] = [0, 1, 2].map(|index| row.get::<i64>(index).unwrap_or(-1));
            let is_early = |others: &Others| {
                let may_replace = others.repacked.contains(&table)
                    || (kind == "delete" && others.deleted_from.contains(&table));
                others.files.contains(&id) && begin < others.snapshots.start && !may_replace
            };
            if unsealed.iter().any(is_early) {
                let detail = format!("{kind} file {id} was added to snapshot {begin} afterwards");
                faults.push(Fault { snapshot: Some(SnapshotId(begin)), kind: "added", detail });
            }
        }
    }
    Ok(faults)
}
