//! Parquet files that are registered where they lie.

use crate::support::{Cli, TestLake, agree, assert_says, contents, shared};

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn added_files_read_alike_in_both_engines_through_later_changes() {
    let (test, mut duck) = shared("CREATE TABLE t (id BIGINT, s STRUCT(a INTEGER, b VARCHAR), l INTEGER[], m MAP(VARCHAR, INTEGER), site VARCHAR, year INTEGER)").await;
    let folder = test.path("outside");
    duck.rows(&format!(
        "COPY (SELECT [range::INTEGER] AS l, range::INTEGER AS ID, {{b: 'x', a: 1}} AS s, MAP {{'k': 1}} AS m, ['a b', NULL][1 + range % 2] AS site, 2024 AS year FROM range(60))
         TO '{folder}' (FORMAT parquet, PARTITION_BY (site, year))"
    ));
    let before = contents(folder.as_ref());
    test.run(&format!("CALL ducklake_add_data_files('lake', 't', '{folder}/*/*/*.parquet')")).await;
    assert_eq!(test.rows("FROM t WHERE id = 2").await, ["2|{'a': 1, 'b': x}|[2]|{k=1}|a b|2024"]);
    agree(&test, &mut duck, "SELECT rowid, * FROM t ORDER BY id", 60).await;
    agree(&test, &mut duck, "SELECT min(id), max(id), count(*), count(site) FROM t", 1).await;
    assert!(test.data_files().is_empty());

    test.run("ALTER TABLE t RENAME id TO n; ALTER TABLE t DROP s.b; UPDATE t SET year = 2025 WHERE n < 30; DELETE FROM t WHERE n = 59").await;
    agree(&test, &mut duck, "FROM t WHERE year = 2024 AND site IS NULL ORDER BY n", 14).await;
    agree(&test, &mut duck, "SELECT data_file, data_file_size_bytes, data_file_footer_size, delete_file FROM ducklake_list_files('lake', 't') ORDER BY 1", 3).await;
    agree(&test, &mut duck, "FROM table_info()", 1).await;
    assert_eq!(contents(folder.as_ref()), before);
}

#[tokio::test]
async fn one_file_that_does_not_fit_stops_them_all() {
    let test = TestLake::new("CREATE TABLE t (id INTEGER NOT NULL, v VARCHAR) PARTITIONED BY (v); CREATE TABLE other AS SELECT range::INTEGER AS id, 'a' AS v FROM range(20)").await;
    let (good, bad) = (test.path("good.parquet"), test.path("bad.parquet"));
    test.run(&format!("COPY (SELECT 1 AS id, 'a' AS v) TO '{good}'")).await;
    let add =
        |files: &str, options: &str| format!("CALL lake.add_data_files('t', [{files}]{options})");
    let both = format!("'{good}', '{bad}'");
    for (query, says) in [
        ("SELECT 2 AS id", "lacks the column v"),
        ("SELECT 2 AS id, 'a' AS v, 3 AS w", "ignore_extra_columns"),
        ("SELECT 2::BIGINT AS id, 'a' AS v", "BIGINT does not fit the table's INTEGER"),
        ("SELECT NULL::INTEGER AS id, 'a' AS v", "NOT NULL"),
        ("SELECT 2 AS id, unnest(['a', 'b']) AS v", "more than one of the table's partitions"),
    ] {
        test.run(&format!("COPY ({query}) TO '{bad}'")).await;
        assert_says(test.error(&add(&both, "")).await, &["bad.parquet", says]);
    }
    std::fs::write(&bad, "id,v\n").unwrap();
    assert_says(test.error(&add(&both, "")).await, &["not a Parquet file"]);
    assert_says(
        test.error(&add(&format!("'{good}', '{good}'"), "")).await,
        &["has this file already"],
    );
    assert_says(
        test.error(&add(&format!("'{}'", test.data_files()[0].display()), "")).await,
        &["the lake's own files"],
    );
    let closed = test.lake.session().file_access(false).sql(&add(&both, "")).await.unwrap_err();
    assert_says(closed, &["no other files"]);
    assert_eq!(test.head().await, 2);

    test.run(&format!(
        "COPY (SELECT 2::TINYINT AS id, 3 AS w) TO '{bad}'; {}",
        add(&both, ", allow_missing => true, ignore_extra_columns => true")
    ))
    .await;
    assert_eq!(test.rows("FROM t ORDER BY id").await, ["1|a", "2|NULL"]);
    assert_says(test.error(&add(&format!("'{good}'"), "")).await, &["has this file already"]);
}

#[test]
fn import_in_place_creates_the_table_with_its_labels_and_a_rollback_spares_the_file() {
    let cli = Cli::with_lake(
        "CREATE TABLE dm AS SELECT range AS AGE FROM range(20); COMMENT ON COLUMN dm.AGE IS 'Age'",
    );
    std::fs::create_dir(cli.path("site=701")).unwrap();
    cli.ok(&["export", "dm", "site=701/dm.parquet"]);
    let run = cli.ok(&["import", "site=701/dm.parquet", "--in-place", "--schema", "raw"]);
    assert_says(run.err, &["Registered site=701/dm.parquet in raw.dm: 20 rows, 1 label"]);
    assert_eq!(
        cli.csv(&["describe", "raw.dm"])[1..],
        ["AGE,BIGINT,Age,true,", "site,VARCHAR,,true,"]
    );

    let add = "CALL add_data_files('u', 'site=701/dm.parquet', create_table => true)";
    cli.ok(&[
        "sql",
        &format!("BEGIN; {add}; ROLLBACK; BEGIN; {add}; DELETE FROM u WHERE AGE = 0; COMMIT"),
    ]);
    assert_eq!(
        cli.csv(&["sql", "SELECT (SELECT count(*) FROM u), (SELECT count(site) FROM raw.dm)"])[1],
        "19,20"
    );
}

#[test]
fn a_file_can_be_registered_among_other_changes() {
    let cli = Cli::with_lake(
        "COPY (SELECT range AS a FROM range(3)) TO 'a.parquet'; CREATE TABLE t (a BIGINT, b INTEGER)",
    );
    let add = "CALL add_data_files('t', 'a.parquet', allow_missing => true)";
    cli.ok(&["sql", &format!("{add}; BEGIN; TRUNCATE t; {add}; COMMIT")]);
    assert_eq!(cli.csv(&["sql", "SELECT sum(a) FROM t"])[1], "3");
    cli.ok(&["sql", &format!("TRUNCATE t; BEGIN; {add}; ALTER TABLE t DROP a; COMMIT")]);
    assert_eq!(cli.csv(&["sql", "SELECT count(*), count(b) FROM t"])[1], "3,0");
}

#[test]
fn a_folders_value_is_not_rounded_and_outlasts_a_widening() {
    let cli = Cli::with_lake(
        "CREATE TABLE t (a INTEGER, f BOOLEAN); CREATE TABLE u (a INTEGER, x INTEGER)",
    );
    for folder in ["f=true/x=01", "x=0.1"] {
        std::fs::create_dir_all(cli.path(folder)).unwrap();
        cli.ok(&["sql", &format!("COPY (SELECT 1 AS a) TO '{folder}/a.parquet'")]);
    }
    assert_says(
        cli.fails(1, &["sql", "CALL add_data_files('u', 'x=0.1/a.parquet')"]),
        &["rounded"],
    );
    let add = |table| format!("CALL add_data_files('{table}', 'f=true/x=01/a.parquet')");
    cli.ok(&["sql", &format!("{}; {}; ALTER TABLE t ALTER f TYPE INTEGER", add("t"), add("u"))]);
    assert_eq!(cli.csv(&["sql", "SELECT f, x FROM t, u"])[1], "1,1");
}
