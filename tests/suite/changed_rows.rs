//! Changes as whole rows, a page at a time. `histories` checks them against its model too.

use lake_engine::{ChangeClass, ChangedRows, DiffOptions, RowChange, RowFilter};

use crate::support::{DuckDb, SIZES, TestLake, assert_says, lines};

/// As lines of the change feed, once it is checked that the counts and the highlights agree with those.
pub(crate) fn as_feed(changes: &ChangedRows) -> Vec<String> {
    let count = |change| changes.rows.iter().filter(|row| row.change == change).count() as u64;
    let counts = changes.counts;
    assert_eq!(
        [counts.inserted, counts.updated, counts.deleted],
        [RowChange::Insert, RowChange::Update, RowChange::Delete].map(count)
    );
    for (place, column) in changes.columns.iter().enumerate() {
        let differs = |row: &&lake_engine::ChangedRow| {
            row.old.iter().zip(&row.new).any(|(old, new)| old[place] != new[place])
        };
        assert!(changes.rows.iter().all(|row| differs(&row) == row.changed.contains(&place)));
        assert_eq!(column.changed_cells, Some(changes.rows.iter().filter(differs).count() as u64));
    }
    let versions = changes.rows.iter().flat_map(|row| {
        let kinds = if row.change == RowChange::Update {
            ["update_preimage", "update_postimage"]
        } else {
            ["delete", "insert"]
        };
        kinds
            .into_iter()
            .zip([&row.old, &row.new])
            .filter_map(|(kind, cells)| Some([vec![Some(kind.into())], cells.clone()?].concat()))
    });
    lines(versions.collect())
}

fn filter(adjust: impl FnOnce(&mut RowFilter)) -> RowFilter {
    let mut filter = RowFilter::default();
    (filter.limit, filter.counts_cells) = (1000, true);
    adjust(&mut filter);
    filter
}

fn by_id() -> DiffOptions {
    let mut options = DiffOptions::default();
    options.by = vec!["id".into()];
    options
}

async fn of(test: &TestLake, snapshot: i64, filter: &RowFilter) -> ChangedRows {
    test.lake.latest().changed_rows(snapshot..=snapshot, None, filter).await.unwrap().remove(0)
}

fn ids(changes: &ChangedRows) -> Vec<i64> {
    let first = |row: &lake_engine::ChangedRow| {
        row.new.as_ref().or(row.old.as_ref()).unwrap()[0].as_ref().unwrap().parse().unwrap()
    };
    changes.rows.iter().map(first).collect()
}

#[tokio::test]
async fn pages_and_filters_cover_each_row_once_across_row_groups() {
    // Sorted by `b`, so that the new versions are in no order of their ids.
    let test = TestLake::new(
        "CALL set_option('parquet_row_group_size', 100);
         CREATE TABLE t AS SELECT range AS id, 'Old' AS a, range % 7 AS b FROM range(900); ALTER TABLE t SET SORTED BY (b);
         BEGIN; DELETE FROM t WHERE id % 3 = 0;
         UPDATE t SET a = CASE WHEN id % 2 = 0 THEN 'Né' ELSE a END WHERE id % 3 = 1;
         INSERT INTO t SELECT range, 'x', 0 FROM range(900, 950); COMMIT",
    )
    .await;
    let head = test.head().await;
    type Case = (fn(&mut RowFilter), fn(&i64) -> bool);
    let cases: [Case; 7] = [
        (|_| {}, |id| id % 3 != 2 || *id >= 900),
        (|f| f.change = Some(RowChange::Delete), |id| id % 3 == 0 && *id < 900),
        (|f| f.change = Some(RowChange::Update), |id| id % 3 == 1 && *id < 900),
        (|f| f.column = Some("A".into()), |id| id % 6 == 4 && *id < 900),
        (|f| f.search = Some("NÉ".into()), |id| id % 6 == 4 && *id < 900),
        (|f| f.search = Some("old".into()), |id| id % 3 != 2 && *id < 900),
        (|f| f.search = Some("89".into()), |id| id.to_string().contains("89") && id % 3 != 2),
    ];
    for (adjust, is_wanted) in cases {
        let expected: Vec<_> = (0..950).filter(is_wanted).collect();
        let (mut filter, mut paged, mut compared) = (filter(adjust), Vec::new(), Vec::new());
        filter.limit = 230;
        while filter.offset <= expected.len() as u64 {
            let page = of(&test, head, &filter).await;
            assert_eq!(
                (page.counts.inserted, page.counts.updated, page.counts.deleted),
                (50, 300, 300)
            );
            assert_eq!(
                page.columns.iter().map(|column| column.changed_cells.unwrap()).collect::<Vec<_>>(),
                [0, 150, 0]
            );
            assert_eq!(page.matches, expected.len() as u64);
            paged.extend(ids(&page));
            compared.extend(ids(&test
                .lake
                .latest()
                .diff_rows("t", head - 1, None, &by_id(), &filter)
                .await
                .unwrap()));
            filter.offset += 230;
        }
        // New rows get their ids in the order in which they were sorted.
        paged.sort_unstable();
        assert_eq!(paged, expected);
        // An update to equal values is no difference.
        assert_eq!(
            compared,
            expected.into_iter().filter(|id| id % 6 != 1 || *id >= 900).collect::<Vec<_>>()
        );
    }
    let error = test
        .lake
        .latest()
        .changed_rows(head..=head, None, &filter(|f| f.column = Some("aa".into())))
        .await
        .unwrap_err();
    assert_says(error, &["no column aa in t", "did you mean a?"]);
}

#[tokio::test]
async fn values_compare_by_type_and_two_missing_ones_are_equal() {
    for size in SIZES {
        let test = TestLake::new(&format!(
            "CREATE TABLE t AS SELECT 'nan'::DOUBLE AS nan, 0.0::DOUBLE AS zero, NULL::VARCHAR AS gone, NULL::VARCHAR AS blank,
               'NULL' AS word, [1, NULL] AS same, {{'a': 1}} AS nested FROM range({size});
             UPDATE t SET zero = '-0.0'::DOUBLE, blank = '', word = NULL, nested = {{'a': 2}}"
        ))
        .await;
        let changes = of(&test, 2, &filter(|_| {})).await;
        assert_eq!(as_feed(&changes).len(), 2 * size);
        assert_eq!(changes.rows[0].changed, [1, 3, 4, 6]);
    }
}

#[tokio::test]
async fn a_table_is_followed_through_renames_swaps_and_replaces() {
    let test = TestLake::new(
        "CREATE TABLE a AS SELECT 1 AS n; CREATE TABLE b AS SELECT 10 AS n;
         BEGIN; ALTER TABLE a RENAME TO c; ALTER TABLE b RENAME TO a; INSERT INTO c VALUES (2); COMMIT;
         CREATE OR REPLACE TABLE c AS SELECT 3 AS n; ALTER TABLE c RENAME TO d;
         BEGIN; ALTER TABLE d ADD m INTEGER; UPDATE d SET m = 4; COMMIT; DROP TABLE a",
    )
    .await;
    let (reader, all) = (test.lake.latest(), filter(|_| {}));
    let history = async |name: &str| {
        let commits = reader.changed_rows(0..=99, Some(name.into()), &all).await.unwrap();
        commits
            .iter()
            .map(|own| format!("{} {} {}", own.snapshot, own.table, as_feed(own).join(" ")))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        history("D").await,
        [
            "1 a insert|1",
            "3 c insert|2",
            "4 c insert|3",
            "5 d ",
            "6 d update_preimage|3|NULL update_postimage|3|4"
        ]
    );
    assert_eq!(history("a").await, ["1 a insert|1", "2 b insert|10", "3 a "]);
    for (name, snapshot, then) in [("a", 2, "a"), ("d", 4, "c"), ("d", 1, "a")] {
        assert_eq!(reader.name_at(name, snapshot).await.unwrap().to_string(), then);
    }
    assert_eq!(of(&test, 6, &all).await.column_changes[0].change, "column_added");
    assert_says(
        reader.changed_rows(0..=99, Some("dd".into()), &all).await.unwrap_err(),
        &["no table dd"],
    );

    let classes =
        reader.snapshots().await.unwrap().into_iter().flat_map(|snapshot| snapshot.changes);
    let classes: Vec<_> = classes
        .filter(|change| change.table.as_ref().is_some_and(|name| name.name() == "d"))
        .map(|change| change.class)
        .collect();
    use ChangeClass::{Created, Data, Schema};
    assert_eq!(classes, [Created, Schema, Data, Created, Schema, Schema, Data]);
}

#[tokio::test]
async fn an_update_whose_old_version_has_expired_is_marked_one_sided() {
    let test = TestLake::new(
        "CREATE TABLE t AS SELECT range AS n FROM range(30); UPDATE t SET n = -n; INSERT INTO t VALUES (1); INSERT INTO t VALUES (2);
         CALL ducklake_expire_snapshots('lake', versions => [1, 3])",
    )
    .await;
    let commits =
        test.lake.latest().changed_rows(0..=4, None, &RowFilter::default()).await.unwrap();
    let found: Vec<_> =
        commits.iter().map(|own| (own.snapshot, own.counts.inserted, own.is_one_sided)).collect();
    assert_eq!(found, [(2, 30, true), (4, 1, false)]);
    assert_says(&commits[0].notes[0], &["has expired"]);
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn rows_that_share_an_id_are_all_listed() {
    let test = TestLake::new("CREATE TABLE t (n BIGINT)").await;
    let mut duck = DuckDb::on(&test.deployment);
    for first in [0, 20] {
        duck.rows(&format!("BEGIN; INSERT INTO t FROM range({first}, {first} + 20); UPDATE t SET n = n WHERE n >= {first}; COMMIT"));
    }
    assert_eq!(test.rows("SELECT count(DISTINCT rowid) FROM t").await, ["20"]);
    test.run("DELETE FROM t WHERE n IN (1, 2, 21)").await;
    assert_eq!(
        as_feed(&of(&test, 4, &filter(|_| {})).await),
        ["delete|1", "delete|21", "delete|2"]
    );
}

#[tokio::test]
async fn a_comparison_shows_the_columns_of_both_versions() {
    let test = TestLake::new(
        "CREATE TABLE t AS FROM (VALUES (1, 'x', 1.5), (2, 'y', 2), (3, 'z', 3)) t(id, gone, v);
         CREATE OR REPLACE TABLE t AS FROM (VALUES (1.5::DOUBLE, 1, true), (9, 2, false), (4, 4, true)) t(v, id, added)",
    )
    .await;
    let (reader, all) = (test.lake.latest(), filter(|_| {}));
    let found = reader.diff_rows("t", 1, None, &by_id(), &all).await.unwrap();
    let columns: Vec<_> =
        found.columns.iter().map(|own| (own.name.as_str(), own.is_added, own.is_dropped)).collect();
    assert_eq!(
        columns,
        [("v", false, false), ("id", false, false), ("added", true, false), ("gone", false, true)]
    );
    let versions = found.rows.iter().flat_map(|row| [row.old.clone(), row.new.clone()]).flatten();
    assert_eq!(
        lines(versions.collect()),
        ["2.0|2|NULL|y", "9.0|2|false|NULL", "3.0|3|NULL|z", "4.0|4|true|NULL"]
    );
    assert_eq!(
        found.rows.iter().map(|row| (row.change, &row.changed[..])).collect::<Vec<_>>(),
        [(RowChange::Update, &[0][..]), (RowChange::Delete, &[]), (RowChange::Insert, &[])]
    );

    let mut lenient = by_id();
    lenient.tolerance = 7.0;
    assert_eq!(reader.diff_rows("t", 1, None, &lenient, &all).await.unwrap().counts.updated, 0);

    test.run("INSERT INTO t VALUES (0, 1, NULL)").await;
    assert_says(
        reader.diff_rows("t", 1, None, &by_id(), &all).await.unwrap_err(),
        &["duplicate keys", "id = 1"],
    );
}

#[tokio::test]
async fn each_change_to_a_definition_is_spelled_out() {
    let test = TestLake::new(
        "CREATE TABLE t AS SELECT 1 AS a, 'x' AS b;
         BEGIN; ALTER TABLE t DROP b; ALTER TABLE t ADD b VARCHAR DEFAULT 'it''s'; ALTER TABLE t ALTER a SET NOT NULL;
         ALTER TABLE t ALTER a SET DEFAULT 5; ALTER TABLE t SET PARTITIONED BY (a); ALTER TABLE t SET SORTED BY (b DESC); COMMIT",
    ).await;
    let changes = of(&test, 2, &filter(|_| {})).await.column_changes.into_iter();
    assert_eq!(
        lines(
            changes
                .map(|own| vec![Some(own.change.into()), own.column, own.old, own.new])
                .collect()
        ),
        [
            "column_dropped|b|VARCHAR|NULL",
            "column_added|b|NULL|VARCHAR",
            "default_changed|a|NULL|5",
            "constraint_changed|a|NULL|NOT NULL",
            "column_filled|b|NULL|'it''s'",
            "partitioning_changed|NULL|NULL|a",
            "sorting_changed|NULL|NULL|b DESC"
        ]
    );
}
