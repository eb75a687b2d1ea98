//! Lakes that real DuckDB wrote read as they did in DuckDB, at every snapshot. No DuckDB runs here.

use std::collections::{BTreeMap, BTreeSet};

use lake_engine::{At, ErrorKind, Reader};
use serde_json::Value;

use crate::support::{Cells, TestLake, assert_says, cells, lines, quoted, repository};

macro_rules! fixtures {
    ($($name:ident),*) => {
        $(
            #[tokio::test]
            async fn $name() {
                check_fixture(stringify!($name)).await;
            }
        )*

        #[test]
        fn every_fixture_is_checked() {
            let folders = repository().join("spec-fixtures").read_dir().unwrap().map(|entry| entry.unwrap().path());
            let found: BTreeSet<_> = folders.filter(|path| path.join("make.sql").exists()).map(|path| path.file_name().unwrap().to_owned()).collect();
            assert_eq!(found, [$(stringify!($name).into()),*].into());
        }
    };
}

fixtures!(
    added_files,
    deletes,
    deletion_vectors,
    evolution,
    history,
    maintenance,
    nested,
    partitions,
    types
);

fn parse(value: &Value) -> Cells {
    serde_json::from_value(value.clone()).unwrap()
}

fn name(text: &str) -> String {
    format!("\"{}\"", text.replace('"', "\"\""))
}

async fn check_fixture(fixture: &str) {
    let test = TestLake::fixture(fixture).await;
    let expected = std::fs::read_to_string(test.path("lake/expected.jsonl")).unwrap();
    let steps: Vec<Value> =
        expected.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let snapshots = parse(&steps.iter().map(|step| step["snapshot"].clone()).collect());
    assert_eq!(test.cells("FROM ducklake_snapshots('lake')").await, snapshots);

    let mut tables = BTreeMap::new();
    for (step, snapshot) in steps.iter().zip(snapshots) {
        tables.extend(step["tables"].as_object().unwrap());
        tables.retain(|_, table| !table.is_null());
        let [id, time] = [0, 1].map(|index| snapshot[index].clone().unwrap());
        let reader = test.lake.at(id.parse::<At>().unwrap());
        assert_eq!(
            test.lake.at(time.parse::<At>().unwrap()).info().await.unwrap().snapshot_id.to_string(),
            id
        );

        let listed = reader.tables().await.unwrap().into_iter().filter(|table| !table.is_view);
        let counts: BTreeMap<_, _> = listed
            .map(|t| {
                (format!("{}.{}", name(t.name.schema()), name(t.name.name())), t.rows.unwrap())
            })
            .collect();
        assert_eq!(
            counts,
            tables
                .iter()
                .map(|(name, t)| ((*name).clone(), parse(&t["rows"]).len() as i64))
                .collect(),
            "at {id}"
        );
        for (table, expected) in &tables {
            check_table(&reader, table, expected, &id).await;
        }
    }
    for (table, expected) in tables {
        check_filters(&test, table, expected).await;
    }
}

async fn check_table(reader: &Reader, table: &str, expected: &Value, id: &str) {
    let info = reader.describe(table).await.unwrap();
    assert_eq!(info.label.as_deref(), expected["comment"].as_str());
    let columns: Cells = info
        .columns
        .iter()
        .map(|c| vec![Some(c.name.clone()), Some(c.type_name.clone()), c.label.clone()])
        .collect();
    assert_eq!(columns, parse(&expected["columns"]), "{table} at {id}");

    let readable: Vec<_> =
        info.columns.iter().filter(|c| c.type_name != "VARIANT").map(|c| name(&c.name)).collect();
    let query =
        format!("SELECT rowid, snapshot_id, {} FROM {table} ORDER BY 1", readable.join(", "));
    assert_eq!(
        cells(reader.query(&query).await.unwrap()).await,
        parse(&expected["rows"]),
        "{table} at {id}"
    );
}

/// No file or row group that holds a match is pruned, whatever the statistics look like.
async fn check_filters(test: &TestLake, table: &str, expected: &Value) {
    let (columns, rows) = (parse(&expected["columns"]), parse(&expected["rows"]));
    let columns = columns
        .iter()
        .map(|column| (name(column[0].as_ref().unwrap()), column[1].as_ref().unwrap()));
    for (index, (column, type_name)) in columns.filter(|column| column.1 != "VARIANT").enumerate() {
        let values: Vec<_> = rows.iter().map(|row| row[index + 2].as_deref()).collect();
        let count = |wanted| values.iter().filter(|value| **value == wanted).count().to_string();
        assert_eq!(
            test.rows(&format!("SELECT count(*) FROM {table} WHERE {column} IS NULL")).await,
            [count(None)]
        );
        if ["[", "STRUCT", "MAP", "GEOMETRY", "INTERVAL"]
            .iter()
            .any(|nested| type_name.contains(nested))
        {
            continue;
        }
        let distinct: BTreeSet<_> = values.iter().flatten().copied().collect();
        for value in distinct.iter().step_by(distinct.len().div_ceil(4).max(1)) {
            let literal = format!("CAST({} AS {type_name})", quoted(value));
            let pruned = ["=", "<", ">"]
                .map(|op| format!("(SELECT count(*) FROM {table} WHERE {column} {op} {literal})"));
            let unpruned = ["=", "<", ">"]
                .map(|op| format!("count(CASE WHEN {column} {op} {literal} THEN 1 END)"));
            let found = test.cells(&format!("SELECT {}", pruned.join(", "))).await;
            assert_eq!(
                found,
                test.cells(&format!("SELECT {} FROM {table}", unpruned.join(", "))).await,
                "{column} {literal}"
            );
            assert_eq!(found[0][0], Some(count(Some(value))), "{table}.{column} = {literal}");
        }
    }
}

#[tokio::test]
async fn bounds_that_leave_out_nan_do_not_hide_it() {
    let test = TestLake::fixture("partitions").await;
    for filter in ["x <> 2.5", "x > 100"] {
        assert_eq!(test.rows(&format!("FROM nan WHERE {filter}")).await, ["nan"]);
    }
}

#[tokio::test]
async fn a_variant_column_is_refused_alone() {
    let test = TestLake::fixture("types").await;
    let error = test.error("FROM special").await;
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert_says(error, &["special", "column v has the type VARIANT", "EXCLUDE (v)"]);
    assert_eq!(test.rows("SELECT * EXCLUDE (v, g) FROM special").await, ["1|one", "2|two"]);
    assert_says(test.error("INSERT INTO special (id) VALUES (3)").await, &["VARIANT"]);
}

#[tokio::test]
async fn the_past_is_read_with_at_beside_the_present() {
    let test = TestLake::fixture("deletes").await;
    let counts = (1..=3)
        .map(|id| format!("(SELECT count(*) FROM t AT (VERSION => {id}))"))
        .collect::<Vec<_>>();
    assert_eq!(test.rows(&format!("SELECT {}", counts.join(", "))).await, ["60|48|36"]);
}

#[tokio::test]
async fn an_expired_snapshot_is_named_as_such() {
    let test = TestLake::fixture("maintenance").await;
    assert_says(test.error("FROM flushed AT (VERSION => 3)").await, &["snapshot 3 has expired"]);
}

#[tokio::test]
async fn a_table_version_ignores_comments_and_compaction() {
    let test = TestLake::fixture("maintenance").await;
    let version = async |at: i64, table: &str| {
        let tables = test.lake.at(at).tables().await.unwrap();
        tables.iter().find(|found| found.name.name() == table).unwrap().version.unwrap()
    };
    // 13 inserts, 14 merges, 15 deletes; 17 deletes, 18 rewrites.
    assert_eq!(
        [version(14, "merged").await, version(15, "merged").await, version(18, "rewritten").await],
        [13, 15, 17]
    );
    test.run("COMMENT ON TABLE rewritten IS 'x'").await;
    assert_eq!(version(19, "rewritten").await, 17);
}

#[tokio::test]
async fn a_log_follows_a_rename_and_a_replace() {
    let ids = async |fixture, table| {
        let test = TestLake::fixture(fixture).await;
        let log = test.lake.latest().table_snapshots(table).await.unwrap();
        (log.iter().map(|snapshot| snapshot.id).collect::<Vec<_>>(), test.head().await)
    };
    let (log, head) = ids("evolution", "renamed").await;
    assert_eq!(log, (1..=head).collect::<Vec<_>>());
    assert_eq!(ids("history", "dm").await.0, [2, 3, 4, 5, 6]);
}

#[tokio::test]
async fn virtual_columns_give_the_file_and_the_position() {
    let test = TestLake::fixture("deletes").await;
    let rows = test
        .cells("SELECT id, file_row_number, filename FROM t WHERE id IN (12, 100) ORDER BY id")
        .await;
    assert!(std::path::Path::new(rows[0][2].as_ref().unwrap()).is_file());
    assert_eq!(lines(rows).iter().map(|row| &row[..6]).collect::<Vec<_>>(), ["12|12|", "100|NU"]);
}
