//! Changes to columns and names, which touch no file.

use crate::support::{SIZES, TestLake, agree, assert_says, shared};

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn each_change_shows_in_both_engines_and_the_past_keeps_its_shape() {
    for size in SIZES {
        let (test, mut duck) = shared(&format!("CREATE TABLE t AS SELECT range::INTEGER AS id, 0.1::FLOAT AS f, {{a: 1, b: 'x'}} AS s, [{{e: 2}}] AS l FROM range({size})")).await;
        let (files, mut past) = (test.data_files(), Vec::new());
        for (change, first_row) in [
            (
                "ADD COLUMN d DATE DEFAULT DATE '2024-02-29' NOT NULL",
                "0|0.1|{'a': 1, 'b': x}|[{'e': 2}]|2024-02-29",
            ),
            ("ALTER f TYPE DOUBLE", "0|0.10000000149011612|{'a': 1, 'b': x}|[{'e': 2}]|2024-02-29"),
            ("DROP f", "0|{'a': 1, 'b': x}|[{'e': 2}]|2024-02-29"),
            ("ADD f VARCHAR", "0|{'a': 1, 'b': x}|[{'e': 2}]|2024-02-29|NULL"),
            (
                "ALTER COLUMN d SET DATA TYPE TIMESTAMP",
                "0|{'a': 1, 'b': x}|[{'e': 2}]|2024-02-29 00:00:00|NULL",
            ),
            ("DROP COLUMN IF EXISTS d", "0|{'a': 1, 'b': x}|[{'e': 2}]|NULL"),
            ("ADD COLUMN s.c BOOLEAN", "0|{'a': 1, 'b': x, 'c': NULL}|[{'e': 2}]|NULL"),
            ("RENAME s.a TO \"A a\"", "0|{'A a': 1, 'b': x, 'c': NULL}|[{'e': 2}]|NULL"),
            ("ALTER s.\"a a\" TYPE DOUBLE", "0|{'A a': 1.0, 'b': x, 'c': NULL}|[{'e': 2}]|NULL"),
            ("DROP COLUMN s.b", "0|{'A a': 1.0, 'c': NULL}|[{'e': 2}]|NULL"),
            ("ADD l.element.g INTEGER", "0|{'A a': 1.0, 'c': NULL}|[{'e': 2, 'g': NULL}]|NULL"),
            (
                "ALTER l TYPE STRUCT(e DECIMAL(12,2), h DATE)[]",
                "0|{'A a': 1.0, 'c': NULL}|[{'e': 2.00, 'h': NULL}]|NULL",
            ),
            ("RENAME COLUMN id TO ID", "0|{'A a': 1.0, 'c': NULL}|[{'e': 2.00, 'h': NULL}]|NULL"),
        ] {
            test.run(&format!("ALTER TABLE t {change}")).await;
            past.push((test.head().await, first_row));
        }
        for (snapshot, first_row) in past {
            let query = format!("FROM t AT (VERSION => {snapshot}) ORDER BY 1");
            assert_eq!(test.rows(&query).await[0], first_row);
            agree(&test, &mut duck, &query, size).await;
        }
        assert_eq!(test.data_files(), files);
        duck.rows("INSERT INTO t (id, f) VALUES (100, 'theirs')");
        test.run("INSERT INTO t (id, f) VALUES (101, 'ours')").await;
        agree(&test, &mut duck, "SELECT id, f FROM t WHERE f IS NOT NULL ORDER BY 1", 2).await;
    }
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn defaults_and_not_null_hold_in_both_engines() {
    let (test, mut duck) = shared(
        "CREATE TABLE t AS SELECT 1 AS id; ALTER TABLE t ADD w VARCHAR DEFAULT 'NULL'; ALTER TABLE t ADD b BOOLEAN DEFAULT true;
         ALTER TABLE t ALTER b TYPE INTEGER; INSERT INTO t (id) VALUES (2); ALTER TABLE t ALTER w SET DEFAULT upper('x');
         ALTER TABLE t ALTER b DROP DEFAULT; ALTER TABLE t ALTER id SET NOT NULL",
    )
    .await;
    duck.rows("INSERT INTO t (id) VALUES (3)");
    let query = "SELECT id, length(w), b FROM t ORDER BY 1";
    assert_eq!(test.rows(query).await, ["1|4|1", "2|4|1", "3|1|NULL"]);
    agree(&test, &mut duck, query, 3).await;
    assert_says(duck.try_cells("INSERT INTO t (b) VALUES (1)").unwrap_err(), &["NOT NULL"]);
    test.run("ALTER TABLE t ALTER id DROP NOT NULL").await;
    duck.rows("INSERT INTO t (b) VALUES (1)");
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn duckdb_still_finds_a_float_after_we_widen_its_column() {
    let (test, mut duck) = shared("CREATE TABLE t AS SELECT 0.1::FLOAT AS x FROM range(30); ALTER TABLE t ALTER x TYPE DOUBLE").await;
    agree(&test, &mut duck, "FROM t WHERE x >= 0.10000000149011612::DOUBLE", 30).await;
}

#[tokio::test]
async fn a_change_that_would_lose_something_is_refused_with_the_way_round() {
    for size in SIZES {
        let test = TestLake::new(&format!(
            "CREATE TABLE t AS SELECT 9007199254740993 - range AS big, nullif(range, 2) AS n, 'x' AS v, DATE '2300-01-01' AS d, {{a: 1}} AS s FROM range({size});
             CREATE VIEW w AS FROM t; CREATE TABLE one (x INTEGER)"
        ))
        .await;
        for (change, says) in [
            (
                "t ALTER n TYPE INTEGER",
                "ADD COLUMN new INTEGER, UPDATE … SET new = old, DROP COLUMN old, and RENAME",
            ),
            ("t ALTER n TYPE VARCHAR", "n is BIGINT, and VARCHAR is not wider"),
            ("t ALTER v TYPE JSON", "not wider"),
            ("t ALTER s TYPE STRUCT(a TINYINT)", "a is INTEGER"),
            ("t ALTER s TYPE INTEGER[]", "not wider"),
            ("t ALTER big TYPE DOUBLE", "9007199254740993 would change as DOUBLE"),
            ("t ALTER d TYPE TIMESTAMP_NS", "2300-01-01"),
            ("t ALTER n SET NOT NULL", "1 row has no value"),
            ("t ADD x INTEGER NOT NULL", "rows have no value"),
            ("t ADD x DOUBLE DEFAULT random()", "fill it with UPDATE"),
            ("t ADD x INTEGER DEFAULT 'a'", "does not fit"),
            ("t ADD V INTEGER", "already has a column v"),
            ("t ADD v.x INTEGER", "v is not a struct"),
            ("t ADD PRIMARY KEY (n)", "no keys"),
            ("t RENAME n TO V", "two columns are named"),
            ("t RENAME nn TO x", "did you mean n?"),
            ("t RENAME TO W", "already exists"),
            ("t DROP s.a", "the last one"),
            ("one DROP x", "the last one"),
            ("t DROP n, DROP v", "one change at a time"),
            ("w ADD x INTEGER", "is a view"),
        ] {
            assert_says(test.error(&format!("ALTER TABLE {change}")).await, &[says]);
        }
        test.run("ALTER TABLE IF EXISTS nothing DROP x; ALTER TABLE t ADD IF NOT EXISTS v INTEGER; ALTER TABLE t DROP IF EXISTS x; ALTER TABLE t ALTER n TYPE BIGINT").await;
        assert_eq!(test.head().await, 3);

        // For NOT NULL only the rows that are there count. The change feed needs the old values too.
        test.run("DELETE FROM t WHERE n = 0 OR n IS NULL; ALTER TABLE t ALTER n SET NOT NULL")
            .await;
        assert_says(
            test.error("ALTER TABLE t ALTER big TYPE DOUBLE").await,
            &["the history of big"],
        );
        test.run("CREATE OR REPLACE TABLE t AS FROM t; ALTER TABLE t ALTER big TYPE DOUBLE").await;
        test.run("BEGIN; ALTER TABLE t ADD new INTEGER; UPDATE t SET new = n; ALTER TABLE t DROP n; ALTER TABLE t RENAME new TO n; COMMIT").await;
        assert_eq!(
            test.rows("SELECT big, typeof(n) FROM t WHERE n = 1").await,
            ["9007199254740992.0|INTEGER"]
        );
    }
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn any_mix_of_changes_is_one_snapshot_that_duckdb_loads() {
    for size in SIZES {
        let (test, mut duck) = shared(&format!("CREATE TABLE a AS SELECT range AS id, 'old' AS v FROM range({size}); CREATE TABLE b AS SELECT 'b' AS name")).await;
        test.run(&format!(
            "BEGIN; INSERT INTO a SELECT range + 100, 'first' FROM range({size}); ALTER TABLE a ADD l INTEGER[]; COMMENT ON COLUMN a.l IS 'List';
             ALTER TABLE a ADD gone VARCHAR; COMMENT ON COLUMN a.gone IS 'Gone'; INSERT INTO a SELECT range + 200, 'second', [1], 'secret' FROM range({size});
             ALTER TABLE a DROP gone; ALTER TABLE a ADD n INTEGER DEFAULT 5; ALTER TABLE a DROP v;
             ALTER TABLE a RENAME TO c; ALTER TABLE b RENAME TO a; ALTER TABLE c RENAME TO b; UPDATE b SET n = 6 WHERE id % 100 = 0;
             ALTER TABLE b ADD last VARCHAR; UPDATE b SET last = 'secret'; ALTER TABLE b DROP last; COMMIT;
             ALTER TABLE b ADD later VARCHAR"
        ))
        .await;
        assert_eq!(test.head().await, 4);
        let query = "SELECT id // 100, l, count(later), count(*), sum(n) FROM b WHERE n >= 5 GROUP BY ALL ORDER BY 1";
        assert_eq!(
            test.rows(query).await,
            ["0|NULL", "1|NULL", "2|[1]"].map(|start| format!("{start}|0|{size}|{}", 5 * size + 1))
        );
        agree(&test, &mut duck, query, 3).await;
        agree(&test, &mut duck, "FROM a", 1).await;
        agree(&test, &mut duck, "SELECT column_name, comment FROM duckdb_columns() WHERE table_name = 'b' AND comment IS NOT NULL", 1).await;

        test.run("BEGIN; ALTER TABLE a RENAME TO z; ALTER TABLE z ADD x INTEGER; ALTER TABLE z DROP x; ALTER TABLE z RENAME TO a; COMMIT").await;
        assert_eq!(test.head().await, 4);
    }
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn a_renamed_view_keeps_its_comment() {
    let (test, mut duck) = shared(
        "CREATE VIEW v AS SELECT 1 AS n; COMMENT ON VIEW v IS 'One'; ALTER VIEW v RENAME TO w",
    )
    .await;
    agree(&test, &mut duck, "FROM w", 1).await;
    assert_eq!(
        duck.rows("SELECT view_name, comment FROM duckdb_views() WHERE NOT internal"),
        ["w|One"]
    );
}

#[tokio::test]
async fn rows_that_can_no_longer_be_inlined_go_to_a_file_at_commit() {
    let test = TestLake::new("BEGIN; CREATE TABLE t AS SELECT 1 AS n; ALTER TABLE t RENAME n TO row_id; COMMIT; UPDATE t SET row_id = 2").await;
    assert_eq!(
        (test.rows("SELECT rowid, * FROM t").await, test.data_files().len()),
        (vec!["0|2".into()], 2)
    );
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn a_deleted_value_that_would_not_fit_stops_a_widening_and_not_a_scan() {
    for size in SIZES {
        let (test, mut duck) = shared(&format!(
            "CREATE TABLE t AS SELECT range AS id, if(range = 0, DATE '9999-12-31', DATE '2020-01-01') AS d FROM range({size});
             DELETE FROM t WHERE id = 0"
        ))
        .await;
        let sql = "ALTER TABLE t ALTER d TYPE TIMESTAMP_NS";
        assert_says(test.error(sql).await, &["the history of d", "9999-12-31"]);
        duck.rows(sql);
        assert_eq!(test.rows("SELECT max(d) FROM t").await, ["2020-01-01 00:00:00"]);
    }
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn bounds_from_before_a_column_was_a_float_stay_true() {
    let (test, mut duck) = shared(
        "CREATE TABLE t AS SELECT 0.1::DECIMAL(4,1) AS x FROM range(20); ALTER TABLE t ALTER x TYPE FLOAT; ALTER TABLE t ALTER x TYPE DOUBLE",
    )
    .await;
    agree(&test, &mut duck, "FROM t WHERE x = 0.1", 20).await;
}
