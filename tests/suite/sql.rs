//! The SQL front end. Expected values are DuckDB's.

use crate::support::{TestLake, assert_says};

const TABLES: &str = "
    CREATE TABLE DM AS SELECT range AS USUBJID, range + 60 AS Age, {'City': 'Oslo'} AS Home FROM range(3);
    CREATE TABLE ae AS SELECT range % 2 AS USUBJID, 'f' || CAST(range AS VARCHAR) AS filename FROM range(12)";

#[tokio::test]
async fn names_match_without_case_and_results_keep_their_spelling() {
    let test = TestLake::new(TABLES).await;
    for (query, names) in [
        (r#"SELECT usubjid, "AGE" FROM "dm""#, &["USUBJID", "Age"][..]),
        ("FROM LAKE.MAIN.dm", &["USUBJID", "Age", "Home"]),
        ("SELECT age AS YEARS, home.CITY FROM lake.dm ORDER BY years", &["YEARS", "CITY"]),
        ("WITH C(X) AS (SELECT age FROM dm) SELECT x FROM c", &["X"]),
        (
            "SELECT usubjid, count(*), max(AGE), 1 + 2 * 3 FROM dm GROUP BY 1",
            &["USUBJID", "count_star()", "max(AGE)", "(1 + (2 * 3))"],
        ),
        (
            "SELECT DISTINCT d.age FROM dm D JOIN AE USING (Usubjid) UNION ALL SELECT 1 ORDER BY 1 LIMIT 1",
            &["Age"],
        ),
        ("SELECT * REPLACE (age + 1 AS age) FROM (FROM dm)", &["USUBJID", "age", "Home"]),
        ("SELECT 1, 1, age, AGE FROM dm", &["1", "1", "Age", "Age"]),
        (
            "FROM dm WHERE age IS DISTINCT FROM extract(year FROM DATE '2020-01-01') UNION ALL FROM dm",
            &["USUBJID", "Age", "Home"],
        ),
        ("FROM dm SELECT age", &["Age"]),
        ("FROM range(1)", &["range"]),
    ] {
        assert_eq!(test.names(query).await, names, "{query}");
    }
    assert_eq!(test.rows("SELECT home.city, HOME['city'] FROM dm LIMIT 1").await, ["Oslo|Oslo"]);
    test.run("CREATE TABLE j AS SELECT dm.usubjid, ae.usubjid FROM dm, ae").await;
    assert_eq!(test.names("FROM j").await, ["USUBJID", "USUBJID_1"]);
}

#[tokio::test]
async fn virtual_columns_appear_only_where_they_are_named() {
    let test = TestLake::new(TABLES).await;
    for (query, names) in [
        (
            "SELECT rowid, * FROM ae JOIN dm USING (rowid)",
            &["rowid", "USUBJID", "filename", "USUBJID", "Age", "Home"][..],
        ),
        ("SELECT rowid, * FROM ae", &["rowid", "USUBJID", "filename"]),
        ("SELECT * FROM ae WHERE rowid = 1 AND snapshot_id = 2", &["USUBJID", "filename"]),
        (
            "SELECT * FROM ae a JOIN ae b ON a.rowid = b.rowid",
            &["USUBJID", "filename", "USUBJID", "filename"],
        ),
        (
            "SELECT a.*, b.rowid FROM ae a JOIN dm b USING (usubjid)",
            &["USUBJID", "filename", "rowid"],
        ),
        (
            "WITH ae AS (SELECT rowid, usubjid FROM ae) SELECT * FROM ae WHERE rowid > 0",
            &["rowid", "USUBJID"],
        ),
    ] {
        assert_eq!(test.names(query).await, names, "{query}");
    }
    // A real column of that name is not shadowed, nor made ambiguous.
    assert_eq!(test.rows("SELECT min(filename) FROM dm JOIN ae USING (usubjid)").await, ["f0"]);
}

#[tokio::test]
async fn two_reads_of_one_name_are_not_taken_for_each_other() {
    let test = TestLake::new("CREATE TABLE t AS SELECT 1 AS n; INSERT INTO t VALUES (2)").await;
    let sums = "(SELECT sum(n) FROM t AT (VERSION => 1)) + 10 * (SELECT sum(n) FROM t AT (VERSION => 2)) + 100 * (SELECT sum(n) FROM t)";
    assert_eq!(test.rows(&format!("SELECT {sums}")).await, ["331"]);
    assert_eq!(
        test.rows("SELECT (SELECT count(*) FROM range(3)) + (SELECT count(*) FROM range(5))").await,
        ["8"]
    );
    assert_eq!(
        test.rows(
            "SELECT changes.n FROM t changes AT (VERSION => (3 - 2)) JOIN main.t before USING (n)"
        )
        .await,
        ["1"]
    );
}

#[tokio::test]
async fn insert_fills_columns_by_position_by_list_by_name_and_by_default() {
    let test =
        TestLake::new("CREATE TABLE t (a INTEGER DEFAULT 7, B VARCHAR, c DECIMAL(38,2))").await;
    test.run(
        "INSERT INTO t VALUES (1, 1.50, 123456789012345678901234567890.12), (2.5, 'x', -1 + 2);
         INSERT INTO t (c, b) VALUES ('0.005', upper('y'));
         INSERT INTO t BY NAME SELECT 'z' AS b;
         INSERT INTO t (SELECT 2.5::DOUBLE, DATE '2024-01-02', NULL);
         INSERT INTO t VALUES (DEFAULT, (SELECT min(b) FROM t), DEFAULT);
         INSERT INTO t DEFAULT VALUES",
    )
    .await;
    assert_eq!(
        test.rows("FROM t").await,
        [
            "1|1.50|123456789012345678901234567890.12",
            "3|x|1.00",
            "7|Y|0.01",
            "7|z|NULL",
            "2|2024-01-02|NULL",
            "7|1.50|NULL",
            "7|NULL|NULL",
        ]
    );
}

#[tokio::test]
async fn casts_and_ordering_follow_duckdb() {
    let test = TestLake::new("").await;
    for (query, expected) in [
        (
            "SELECT 2.7::DOUBLE::INT, 2.5::DECIMAL(3,1)::INT, '2.7'::INT, TRY_CAST('x' AS INT)",
            &["3|3|3|NULL"][..],
        ),
        (
            "SELECT TIMESTAMP '9999-12-31'::VARCHAR, 170141183460469231731687303715884105727",
            &["9999-12-31 00:00:00|170141183460469231731687303715884105727"],
        ),
        (
            "SELECT TRY_CAST(x AS UTINYINT) FROM (VALUES ('1'), ('300'), ('2')) v(x)",
            &["1", "NULL", "2"],
        ),
        ("FROM (VALUES (1), (NULL), (2)) v(x) ORDER BY x DESC", &["2", "1", "NULL"]),
        ("SELECT x FROM (SELECT 1 AS x UNION ALL SELECT 1.5::DOUBLE) ORDER BY x", &["1.0", "1.5"]),
        (
            "SELECT u = 'FFFFFFFF-0000-4000-8000-000000000001' FROM (SELECT UUID 'ffffffff-0000-4000-8000-000000000001' AS u)",
            &["true"],
        ),
        (
            "FROM (SELECT 2 AS k) z FULL JOIN (SELECT 5 AS k, 'a' AS x) a USING (k) ORDER BY k",
            &["2|NULL", "5|a"],
        ),
        ("SELECT 7 / 2, 7 // 2, 2 ^ 3, 12345678901234567.89", &["3.5|3|8.0|12345678901234567.89"]),
        ("SELECT 2 ^ 3 ^ 2, 2 * 3 ^ 2, -2 ^ 2, 1 + 2 ^ 2, 2 ^ -1", &["64.0|18.0|4.0|5.0|0.5"]),
        ("SELECT {'A': 1}.a, l[1].x FROM (SELECT [{'X': 2}] AS l)", &["1|2"]),
        ("FROM range(1, 10, 4)", &["1", "5", "9"]),
        (
            "FROM generate_series(DATE '2024-01-01', DATE '2024-01-02', INTERVAL 1 DAY)",
            &["2024-01-01 00:00:00", "2024-01-02 00:00:00"],
        ),
        (
            "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 3) FROM r",
            &["1", "2", "3"],
        ),
    ] {
        assert_eq!(test.rows(query).await, expected, "{query}");
    }
}

#[tokio::test]
async fn schemas_and_tables_are_created_and_dropped() {
    let test = TestLake::new("CREATE SCHEMA S; CREATE TABLE s.t (n INTEGER)").await;
    test.run("CREATE SCHEMA IF NOT EXISTS s; CREATE TABLE IF NOT EXISTS s.T AS SELECT 1; DROP TABLE IF EXISTS s.u; DROP SCHEMA IF EXISTS x").await;
    test.run("INSERT INTO s.t FROM range(0)").await;
    assert_eq!(test.head().await, 2);
    assert_says(test.error("DROP SCHEMA s").await, &["still holds t", "CASCADE"]);
    test.run("DROP SCHEMA s CASCADE").await;
    assert_eq!(test.lake.latest().info().await.unwrap().schemas, ["main"]);
    assert_eq!(test.rows("SELECT count(*) FROM s.t AT (VERSION => 2)").await, ["0"]);
}

#[tokio::test]
async fn a_comment_ends_at_any_line_end() {
    let test = TestLake::new("").await;
    for end in ["\n", "\r\n", "\r"] {
        assert_eq!(test.rows(&format!("\u{FEFF}SELECT 1 -- one{end}+ 1")).await, ["2"]);
    }
}
