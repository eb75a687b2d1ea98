//! A query reads only the files, row groups and columns that it needs, and planning reads nothing.

use std::sync::Arc;

use crate::support::{TestLake, WatchedStore, assert_says, cells, lines};

/// Five files, each of which holds its own range of every column.
async fn five_files() -> (Arc<WatchedStore>, TestLake) {
    let (store, options) = WatchedStore::options();
    let create = "CREATE TABLE t (id INTEGER, f DOUBLE, amount DECIMAL(9,2), s VARCHAR, ts TIMESTAMP, d DATE, rare INTEGER)";
    let test = TestLake::with(options, create).await;
    for file in 0..5 {
        test.run(&format!(
            "INSERT INTO t SELECT range, range, range, 'k{file}', '202{file}-06-01 12:00', '202{file}-06-01', nullif({file}, 4) \
             FROM range({file}00, {file}50)"
        ))
        .await;
    }
    (store, test)
}

#[tokio::test]
async fn filters_prune_files() {
    let (store, test) = five_files().await;
    for (filter, rows, files) in [
        ("id = 120", 1, 1),
        ("id = 70", 0, 0),
        ("120 > id", 70, 2),
        ("id BETWEEN 149 AND 200", 2, 2),
        ("id IN (1, 2, 3, 4, 401)", 5, 2),
        ("id = 1 OR id = 401", 2, 2),
        ("CAST(id AS BIGINT) >= 400", 50, 1),
        ("f > 440.5", 9, 1),
        ("amount = 249", 1, 1),
        ("amount > 448.995", 1, 1),
        ("s = 'k3'", 50, 1),
        ("s LIKE 'k4%'", 50, 1),
        ("s <> 'k3'", 200, 4),
        ("ts < '2021-06-01 12:00'", 50, 1),
        ("d >= DATE '2023-06-01'", 100, 2),
        ("rare IS NULL", 50, 1),
        ("id % 100 = 1", 5, 5),
        // Where DuckDB compares in a wider type than the column's.
        ("id = 120::BIGINT", 1, 1),
        ("id < 3000000000 AND id > 448", 1, 1),
        ("id > 448.5", 1, 1),
        ("id >= 4.49e2", 1, 1),
        ("id = '120'", 1, 1),
        ("id = 100 + 2 * 10", 1, 1),
        ("f = 120", 1, 1),
        ("f IN (0, 1.5, 2, 3)", 3, 1),
        ("amount BETWEEN 448 AND 1e3", 2, 1),
        ("d >= TIMESTAMP '2024-06-01'", 50, 1),
        ("d <= DATE '2020-07-01' - INTERVAL 30 DAY", 50, 1),
        ("ts >= DATE '2024-01-01'", 50, 1),
        ("ts >= TIMESTAMPTZ '2024-06-01 14:00:00+02'", 50, 1),
        ("id IS NOT DISTINCT FROM 120", 1, 1),
        // Beside what cannot prune.
        ("id >= 400 AND id / 2 > 224", 1, 1),
        ("id >= 400 AND substr(s, 2)::INTEGER = 4", 50, 1),
        ("id >= 400 AND EXISTS (FROM range(401) WHERE range = id)", 1, 1),
    ] {
        assert_eq!(
            test.rows(&format!("SELECT count(*) FROM t WHERE {filter}")).await,
            [rows.to_string()],
            "{filter}"
        );
        assert_eq!(store.take_reads().0, files, "{filter}");
    }
}

#[tokio::test]
async fn filters_prune_through_views_macros_aliases_and_parameters() {
    let (store, test) = five_files().await;
    test.run(
        "CREATE VIEW v AS SELECT id AS n, id / 2 AS half FROM t; CREATE MACRO over(x, y) AS x > y;
              CREATE MACRO since(first) AS TABLE FROM v WHERE n >= first",
    )
    .await;
    for query in [
        "SELECT count(*) FROM v WHERE n > 447",
        "SELECT count(*) FROM t WHERE over(id, 447)",
        "SELECT count(*) FROM since(448)",
        "WITH c AS (SELECT id AS n FROM t WHERE n > 447) SELECT count(*) FROM c",
        "SELECT count(*) FROM (FROM v UNION ALL BY NAME SELECT 1 AS n) WHERE COLUMNS('^n$') > 447",
    ] {
        assert_eq!(
            (test.rows(query).await, store.take_reads().0),
            (vec!["2".into()], 1),
            "{query}"
        );
    }
    let rows =
        test.lake.latest().query_with("SELECT n FROM v WHERE n = ?", [120_i64]).await.unwrap();
    assert_eq!((lines(cells(rows).await), store.take_reads().0), (vec!["120".into()], 1));
}

#[tokio::test]
async fn explain_analyze_counts_the_files_that_are_really_read() {
    let (store, test) = five_files().await;
    let plan = test.rows("EXPLAIN ANALYZE SELECT s FROM t WHERE id > 320").await.join("\n");
    assert_says(plan, &["rows=79,", "Scan of t at snapshot 6: files_read=2, files_skipped=3"]);
    assert_eq!(store.take_reads().0, 2);
}

#[tokio::test]
async fn the_catalog_query_itself_leaves_files_out() {
    let (_, test) = five_files().await;
    // A row that the catalog returned would be refused for its format, before any later pruning.
    test.deployment
        .in_catalog("UPDATE ducklake_data_file SET file_format = 'orc' WHERE data_file_id <> 2");
    for filter in [
        "id = 200",
        "id IN (200, 210, 220, 230)",
        "f = 200",
        "amount = 200",
        "s = 'k2'",
        "d = '2022-06-01'",
        "ts = '2022-06-01 12:00'",
    ] {
        assert_eq!(test.rows(&format!("SELECT min(id) FROM t WHERE {filter}")).await, ["200"]);
    }
    assert_says(test.error("FROM t").await, &["unknown file format orc"]);
}

#[tokio::test]
async fn statistics_that_are_missing_or_unreadable_prune_nothing() {
    let (_, test) = five_files().await;
    for damage in [
        "UPDATE ducklake_file_column_stats SET min_value = 'x', max_value = '?' WHERE column_id <> 4",
        "DELETE FROM ducklake_file_column_stats",
    ] {
        test.deployment.in_catalog(damage);
        assert_eq!(
            test.rows(
                "SELECT id FROM t WHERE id = 200 AND f = 200 AND amount = 200 AND d = '2022-06-01'"
            )
            .await,
            ["200"]
        );
    }
}

#[tokio::test]
async fn planning_reads_no_file() {
    let (store, test) = five_files().await;
    let plan = test.rows("EXPLAIN SELECT s FROM t WHERE id > 320").await.join("\n");
    assert_says(plan, &["files_to_read=2, files_skipped=3"]);
    test.lake.latest().table("t").await.unwrap().create_physical_plan().await.unwrap();
    test.lake.latest().tables().await.unwrap();
    assert_eq!(store.take_reads(), (0, 0));
}

#[tokio::test]
async fn only_the_needed_columns_and_row_groups_are_fetched() {
    let (store, options) = WatchedStore::options();
    let test = TestLake::with(options, "").await;
    test.set_option("parquet_row_group_size", "2000");
    test.run("CREATE TABLE t AS SELECT range AS id, md5(CAST(range AS VARCHAR)) AS wide FROM range(20000)").await;
    let bytes = async |query, expected| {
        assert_eq!(test.rows(query).await, [expected]);
        store.take_reads().1
    };
    let all =
        bytes("SELECT count(id), count(DISTINCT wide) FROM t WHERE id % 1 = 0", "20000|20000")
            .await;
    assert!(bytes("SELECT sum(id) FROM t", "199990000").await < all / 3);
    assert!(
        bytes(
            "SELECT rowid, file_row_number, length(wide) FROM t WHERE id = 12345",
            "12345|12345|32"
        )
        .await
            < all / 8
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_large_write_streams_to_several_files_that_are_read_in_parts() {
    let test =
        TestLake::new("CREATE TABLE t (id BIGINT, wide VARCHAR); INSERT INTO t VALUES (-1, NULL)")
            .await;
    test.set_option("target_file_size", "12000000");
    test.set_option("parquet_row_group_size", "20000");
    test.run(
        "INSERT INTO t SELECT range, repeat(md5(CAST(range AS VARCHAR)), 2) FROM range(400000)",
    )
    .await;
    assert_eq!(test.data_files().len(), 2);
    let query =
        "SELECT count(*), count(DISTINCT rowid), sum(CASE WHEN rowid = id + 1 THEN 1 END) FROM t";
    assert_eq!(test.rows(query).await, ["400001|400001|400001"]);
    // Rows come in their stored order.
    assert_eq!(
        test.rows("SELECT id FROM t WHERE id % 100000 = 0").await,
        ["0", "100000", "200000", "300000"]
    );
}

/// A server's own order of text ignores case, accents or trailing blanks, and its casts can fail.
#[tokio::test]
async fn no_filter_loses_a_row_to_the_catalogs_order_of_text_or_numbers() {
    let test = TestLake::new(
        "CREATE TABLE t (s VARCHAR, f DOUBLE); CALL set_option('data_inlining_row_limit', 0)",
    )
    .await;
    let rows = [
        "('B', 1e-300), ('a', 5e-324)",
        "('a', '-inf'), ('a' || chr(9), 1e308)",
        "('z', 2), ('é', 'inf')",
        "('_', 10), ('😀', 9)",
    ];
    for rows in rows {
        test.run(&format!("INSERT INTO t VALUES {rows}")).await;
    }
    for (filter, count) in [
        ("s = 'B'", 1),
        ("s = 'a'", 2),
        ("s > 'a'", 4),
        ("s = 'é'", 1),
        ("s < 'a'", 2),
        ("f > 9.5", 3),
        ("f < 1", 3),
    ] {
        assert_eq!(test.rows(&format!("FROM t WHERE {filter}")).await.len(), count, "{filter}");
    }
}

#[tokio::test]
async fn statistics_that_a_handle_remembers_follow_every_change() {
    let (store, test) = five_files().await;
    let other = lake_engine::Lake::open(&test.deployment.location).await.unwrap();
    for (change, expected) in [
        ("", &["120"][..]),
        ("", &["120"]),
        ("INSERT INTO t (id, f) SELECT range * 10, -1 FROM range(20)", &["120", "-1"]),
        ("UPDATE t SET id = 120, f = -2 WHERE id = 400", &["120", "-1", "-2"]),
        ("CALL flush_inlined_data(); CALL merge_adjacent_files()", &["120", "-1", "-2"]),
        ("ALTER TABLE t ALTER id TYPE BIGINT; DELETE FROM t WHERE f = -1", &["120", "-2"]),
        ("CALL expire_snapshots(older_than => now()); TRUNCATE t", &[]),
    ] {
        other.session().sql(change).await.unwrap();
        for _ in 0..2 {
            let found = test.rows("SELECT f::INTEGER FROM t WHERE id = 120 ORDER BY f DESC").await;
            assert_eq!(found, expected, "{change}");
        }
        assert!(store.take_reads().0 <= 4, "{change}");
    }
}
