//! Partitioned and sorted tables.

use crate::support::{DuckDb, TestLake, VALUES, WatchedStore, agree, assert_says, quoted, shared};

fn partition_values(test: &TestLake, table: i64) -> Vec<String> {
    test.deployment.in_catalog(&format!(
        "SELECT partition_key_index, partition_value FROM ducklake_file_partition_value WHERE table_id = {table} ORDER BY 1, 2"
    ))
}

fn folders(test: &TestLake, table: &str) -> Vec<String> {
    let below = |path: &std::path::PathBuf| {
        Some(std::path::PathBuf::from(path.to_str()?.split_once(&format!("/main/{table}/"))?.1))
    };
    let files = test.data_files();
    let files = files.iter().filter_map(below);
    files.map(|path| path.parent().unwrap().display().to_string()).collect()
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn each_transform_gives_duckdbs_partitions_and_folders() {
    let (test, mut duck) = shared("").await;
    let rows = "SELECT ['a/b c', '..', 'é%', NULL][1 + range % 4] AS s, TIMESTAMP '1969-12-31 23:30' + INTERVAL (range % 3 * 800) HOUR AS ts,
                nullif(DATE '2024-01-01', DATE '2024-01-01' + range::INTEGER % 2) AS d, range % 5 AS n FROM range(60)";
    for (keys, number) in [
        "s",
        "year(ts), month(ts)",
        "day(ts), hour(ts)",
        "year(ts), year(d)",
        "bucket(3, n), bucket(2, s)",
        "ts, d",
    ]
    .into_iter()
    .zip(0..)
    {
        let script = |table| {
            format!(
                "CREATE TABLE {table} AS {rows} LIMIT 0; ALTER TABLE {table} SET PARTITIONED BY ({keys}); INSERT INTO {table} {rows}"
            )
        };
        let [ours, theirs] = ["ours", "theirs"].map(|name| format!("{name}{number}"));
        test.run(&script(&ours)).await;
        duck.rows(&script(&theirs));
        let id = async |table: &str| test.lake.latest().describe(table).await.unwrap().id;
        assert_eq!(
            partition_values(&test, id(&ours).await),
            partition_values(&test, id(&theirs).await),
            "{keys}"
        );
        assert_eq!(folders(&test, &ours), folders(&test, &theirs), "{keys}");
        agree(&test, &mut duck, &format!("FROM {ours} WHERE n = 2 AND s = 'é%' ORDER BY ALL"), 3)
            .await;
    }
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn every_type_falls_into_duckdbs_buckets() {
    let test = TestLake::new("CALL set_option('data_inlining_row_limit', 0)").await;
    let mut duck = DuckDb::on(&test.deployment);
    for (type_name, values) in VALUES {
        let values: Vec<_> =
            values.iter().map(|value| format!("({}::{type_name})", quoted(value))).collect();
        let rows = format!("FROM (VALUES {}) v(x)", values.join(", "));
        test.run(&format!(
            "CREATE OR REPLACE TABLE t PARTITIONED BY (bucket(1000003, x)) AS {rows}"
        ))
        .await;
        let ours = partition_values(&test, test.lake.latest().describe("t").await.unwrap().id);
        let theirs = duck.rows(&format!(
            "SELECT ((murmur3_32(x) & 2147483647) % 1000003)::VARCHAR {rows} ORDER BY 1"
        ));
        assert_eq!(ours.iter().map(|line| &line[2..]).collect::<Vec<_>>(), theirs, "{type_name}");
    }
}

#[tokio::test]
async fn filters_skip_the_other_partitions() {
    // Two years of days, at an hour that goes round in six.
    let rows = "SELECT range AS id, TIMESTAMP '2023-01-01' + INTERVAL (range) DAY + INTERVAL (range % 6) HOUR AS ts, 'site ' || range % 3 AS site FROM range(731)";
    for (keys, filter, count, files) in [
        ("site", "site = 'site 1'", 244, 1),
        ("year(ts)", "year(ts) = 2024", 366, 1),
        ("year(ts)", "ts < '2024-01-01'", 365, 1),
        ("year(ts), month(ts)", "ts >= '2024-12-01'", 31, 1),
        ("month(ts)", "month(ts) = 2", 57, 1),
        ("month(ts)", "extract(month FROM ts) BETWEEN 11 AND 12", 122, 2),
        ("month(ts)", "month(ts) <> 2", 674, 11),
        ("day(ts)", "day(ts) IN (1, 2, 3, 31)", 86, 4),
        ("hour(ts)", "5 <= hour(ts) OR hour(ts) = 0", 243, 2),
        ("bucket(8, id)", "id = 400", 1, 1),
        ("bucket(8, id)", "id <> 400", 730, 8),
        ("bucket(8, id)", "id = 400 OR site = 'none'", 1, 8),
    ] {
        let (store, options) = WatchedStore::options();
        let test =
            TestLake::with(options, &format!("CREATE TABLE t PARTITIONED BY ({keys}) AS {rows}"))
                .await;
        assert_eq!(
            test.rows(&format!("SELECT count(*) FROM t WHERE {filter}")).await,
            [count.to_string()],
            "{filter}"
        );
        assert_eq!(store.take_reads().0, files, "{filter}");
    }
}

#[tokio::test]
async fn each_file_is_judged_by_the_partitioning_that_it_was_written_under() {
    let insert = "INSERT INTO t FROM range(40)";
    let test = TestLake::new("CREATE TABLE t (n INTEGER)").await;
    test.run(insert).await;
    let note = test
        .lake
        .session()
        .sql("ALTER TABLE t SET PARTITIONED BY (bucket(4, n))")
        .await
        .unwrap()
        .notes;
    assert_says(&note[0], &["DuckDB 1.5 misses the rows of older files"]);
    test.run(&format!("{insert}; ALTER TABLE t SET PARTITIONED BY (bucket(7, n)); {insert}; ALTER TABLE t ALTER n TYPE BIGINT")).await;
    assert_eq!(test.rows("SELECT count(*) FROM t WHERE n = 17").await, ["3"]);
    assert_says(
        test.error("ALTER TABLE t ALTER n TYPE DOUBLE").await,
        &["partitioned by bucket(7, n)"],
    );
    test.run(&format!("ALTER TABLE t RESET PARTITIONED BY; ALTER TABLE t ALTER n TYPE DECIMAL(22,1); ALTER TABLE t SET PARTITIONED BY (bucket(7, n)); {insert}")).await;
    for n in 0..10 {
        assert_eq!(test.rows(&format!("SELECT count(*) FROM t WHERE n = {n}")).await, ["4"]);
    }
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn the_parts_of_an_instant_that_duckdb_took_in_another_zone_do_not_mislead() {
    let (test, mut duck) =
        shared("CREATE TABLE t (at_ TIMESTAMPTZ) PARTITIONED BY (day(at_))").await;
    duck.rows("SET TimeZone = 'Asia/Tokyo'; INSERT INTO t SELECT TIMESTAMPTZ '2024-03-01 22:00:00+00' FROM range(20)");
    assert_eq!(folders(&test, "t"), ["day=2"]);
    assert_eq!(test.rows("SELECT count(*) FROM t WHERE day(at_) = 1").await, ["20"]);
}

#[tokio::test]
async fn updates_move_rows_between_partitions_and_any_value_makes_a_folder() {
    let test = TestLake::new("BEGIN; CREATE TABLE t AS SELECT range AS id, 'a' AS p FROM range(40); ALTER TABLE t SET PARTITIONED BY (p); COMMIT").await;
    test.run("UPDATE t SET p = if(id % 2 = 0, '../../x', repeat('é', 400)) WHERE id < 24").await;
    assert_eq!(
        test.rows("SELECT length(p), count(*), count_if(id = rowid) FROM t GROUP BY 1 ORDER BY 1")
            .await,
        ["1|16|16", "7|12|12", "400|12|12"]
    );
    assert_eq!(
        folders(&test, "t"),
        ["".into(), format!("p={}", "%C3%A9".repeat(20)), "p=..%2F..%2Fx".into(), "p=a".into()]
    );
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn both_engines_sort_by_the_keys_that_either_sets() {
    let (test, mut duck) = shared("CREATE TABLE a (id BIGINT, v VARCHAR) SORTED BY (lower(v) DESC NULLS FIRST, id % 3, -id); ALTER TABLE a RENAME v TO \"V v\"").await;
    duck.rows("CREATE TABLE b (id BIGINT, v VARCHAR); ALTER TABLE b SET SORTED BY (lower(v) DESC NULLS FIRST, id % 3, -id)");
    for size in [5, 20000] {
        let rows =
            format!("SELECT range, ['a', 'B', NULL, 'c'][1 + range % 4] AS v FROM range({size})");
        let expected =
            duck.rows(&format!("{rows} ORDER BY lower(v) DESC NULLS FIRST, range % 3, -range"));
        test.run(&format!("TRUNCATE a; TRUNCATE b; INSERT INTO b {rows}")).await;
        duck.rows(&format!("INSERT INTO a {rows}"));
        assert_eq!(test.rows("FROM a").await, expected);
        assert_eq!(test.rows("FROM b").await, expected);
    }
}

#[tokio::test]
async fn a_replace_keeps_the_keys_whose_columns_survive_and_lays_the_rows_out_anew() {
    let test = TestLake::new(
        "CREATE TABLE t AS SELECT range AS id, range % 2 AS p, DATE '2024-01-01' AS d, 'x' AS v FROM range(40);
         ALTER TABLE t SET PARTITIONED BY (year(d), p); ALTER TABLE t SET SORTED BY (lower(v), id DESC); ALTER TABLE t SET (hive_file_pattern = false);
         CREATE OR REPLACE TABLE t AS SELECT p AS P, id, 'text' AS d FROM t",
    )
    .await;
    let table = test.lake.latest().describe("t").await.unwrap();
    assert_eq!((table.partitioned_by, table.sorted_by), (vec!["P".into()], vec!["id DESC".into()]));
    assert_eq!(test.rows("SELECT id FROM t WHERE file_row_number = 0").await, ["38", "39"]);
    assert_eq!(folders(&test, "t"), ["", "", ""]);
}

#[tokio::test]
async fn keys_that_could_not_be_followed_are_refused() {
    let test = TestLake::new("CREATE TABLE t (n INTEGER, d DATE, v VARCHAR, s STRUCT(a INTEGER)) PARTITIONED BY (month(d)) SORTED BY (lower(v), s['a'])").await;
    for (change, says) in [
        ("SET PARTITIONED BY (year(n))", "the column is INTEGER"),
        ("SET PARTITIONED BY (week(d))", "no partition key"),
        ("SET PARTITIONED BY (bucket(0, n))", "with n above 0"),
        ("SET PARTITIONED BY (n + 1)", "no partition key"),
        ("SET PARTITIONED BY (n, N)", "given twice"),
        ("SET PARTITIONED BY (x)", "no column x"),
        ("SET SORTED BY (x)", "no column x"),
        ("SET SORTED BY (1)", "reads columns"),
        ("SET SORTED BY (s.a)", "s['field']"),
        ("SET SORTED BY (sum(n))", "aggregate"),
        ("SET SORTED BY (n + (SELECT 1))", "subquery"),
        ("DROP d", "partitioned by month(d)"),
        ("DROP v", "sorted by lower(v)"),
        ("RENAME s.a TO b", "sorted by"),
    ] {
        assert_says(test.error(&format!("ALTER TABLE t {change}")).await, &[says]);
    }
    test.run("ALTER TABLE t RESET SORTED BY; ALTER TABLE t RESET PARTITIONED BY; ALTER TABLE t DROP v; ALTER TABLE t DROP d").await;
    assert_eq!(test.head().await, 5);
}
