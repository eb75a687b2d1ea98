//! `UPDATE`, `DELETE`, `TRUNCATE` and `MERGE`.

use lake_engine::Params;

use crate::support::{
    DuckDb, SIZES, TestLake, VALUES, agree, assert_says, cells, lines, quoted, shared,
};

fn tables(size: usize) -> String {
    format!(
        "CREATE TABLE t (id INTEGER, v VARCHAR DEFAULT 'new', n DOUBLE);
         INSERT INTO t SELECT range, 'v' || range, nullif(range, 1) * 1.5 FROM range({size});
         CREATE TABLE s AS SELECT range::INTEGER * 2 AS id, 's' || range AS v, range::DOUBLE AS n FROM range({size});
         INSERT INTO s VALUES (NULL, 'none', NULL);"
    )
}

const STATEMENTS: &[&str] = &[
    "UPDATE t SET v = 'x'",
    "UPDATE t SET id = n, n = id WHERE id > 0",
    "UPDATE T AS x SET V = upper(x.v), n = NULL WHERE X.ID % 2 = 0",
    "UPDATE t SET (v, n) = ('pair', 7), id = id + 100 WHERE n IS NULL",
    "UPDATE t SET v = DEFAULT, n = DEFAULT WHERE id <> 1",
    "UPDATE t SET id = 2.5, v = 12 WHERE v = 'v0'",
    "UPDATE t SET v = 'never' WHERE NULL",
    "UPDATE t SET n = (SELECT max(n) FROM t)",
    "UPDATE t SET n = (SELECT sum(o.n) FROM t AS o WHERE o.id < t.id)",
    "UPDATE t SET v = 'in' WHERE id IN (SELECT id FROM s)",
    "UPDATE t SET v = 'not in' WHERE id NOT IN (SELECT id FROM s)",
    "UPDATE t SET v = s.v FROM s WHERE s.id = t.id",
    "UPDATE t SET v = a.v || b.v FROM s a JOIN s b ON a.id = b.id + 2 WHERE a.id = t.id",
    "UPDATE t SET n = o.n FROM t o WHERE o.id = t.id + 1",
    "UPDATE t SET n = total FROM (SELECT sum(n) AS total FROM s)",
    "UPDATE t SET id = substr(v, 2)::INTEGER + 1 WHERE v LIKE 'v%' AND rowid < 2",
    "WITH top AS (SELECT max(id) AS id FROM t) UPDATE t SET v = 'top' FROM top WHERE top.id = t.id",
    "DELETE FROM t",
    "TRUNCATE t",
    "TRUNCATE TABLE main.t",
    "DELETE FROM t WHERE n > 1",
    "DELETE FROM t WHERE id IN (SELECT 1)",
    "DELETE FROM t x WHERE NOT EXISTS (FROM s WHERE s.id = x.id)",
    "DELETE FROM t WHERE n < (SELECT avg(n) FROM t) OR id = ANY (SELECT id + 2 FROM s)",
    "DELETE FROM t USING s WHERE s.id = t.id",
    "DELETE FROM t USING s, s o WHERE s.id >= t.id + 4",
    "WITH gone AS (VALUES (0), (2)) DELETE FROM t WHERE id IN (FROM gone)",
    "WITH more AS (FROM s) INSERT INTO t WITH most AS (FROM more) FROM most",
    "MERGE INTO t USING s USING (id) WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT",
    "MERGE INTO t USING s ON t.id = s.id WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED BY TARGET THEN INSERT *",
    "MERGE INTO t USING (SELECT n, id FROM s) USING (id) WHEN MATCHED THEN UPDATE BY NAME WHEN NOT MATCHED THEN INSERT BY NAME",
    "MERGE INTO t AS a USING s AS b ON a.id = b.id WHEN MATCHED AND a.n > b.n THEN DELETE WHEN MATCHED THEN UPDATE SET n = a.n + b.n, v = DEFAULT",
    "MERGE INTO t USING s ON t.id = s.id WHEN NOT MATCHED AND id > 4 THEN DO NOTHING WHEN NOT MATCHED THEN INSERT (id, n) VALUES (id, -n)",
    "MERGE INTO t USING s ON t.id = s.id WHEN NOT MATCHED THEN INSERT VALUES (s.id, DEFAULT, 1)",
    "MERGE INTO t USING s ON t.id = s.id WHEN NOT MATCHED THEN INSERT DEFAULT VALUES",
    "MERGE INTO t USING s ON t.id = s.id WHEN NOT MATCHED BY SOURCE THEN DELETE",
    "MERGE INTO t USING (FROM s WHERE false) USING (id) WHEN MATCHED THEN UPDATE WHEN NOT MATCHED BY SOURCE THEN DELETE",
    "MERGE INTO t USING s USING (id) WHEN MATCHED AND s.n = 0 THEN DELETE WHEN MATCHED THEN UPDATE SET v = s.v
     WHEN NOT MATCHED THEN INSERT WHEN NOT MATCHED BY SOURCE AND n IS NULL THEN UPDATE SET n = -id WHEN NOT MATCHED BY SOURCE THEN DELETE",
    "MERGE INTO t USING (VALUES (1, 'one'), (900, 'a'), (900, 'b')) x(k, w) ON k = id WHEN MATCHED THEN UPDATE SET v = w WHEN NOT MATCHED THEN INSERT (id, v) VALUES (k, w)",
    "MERGE INTO t USING (SELECT 2 AS low) ON id >= low WHEN MATCHED THEN UPDATE SET v = 'high' WHEN NOT MATCHED BY SOURCE THEN UPDATE SET v = 'low'",
    "MERGE INTO t USING s ON t.id IS NOT DISTINCT FROM s.id AND s.n > 0 WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT",
    "MERGE INTO t USING s ON t.id = s.id WHEN MATCHED AND s.n < (SELECT avg(n) FROM s) THEN UPDATE SET n = (SELECT count(*) FROM s o WHERE o.id > t.id)",
    "MERGE INTO t USING t AS o ON t.id = o.id + 1 WHEN MATCHED THEN UPDATE SET v = o.v WHEN NOT MATCHED THEN INSERT",
    // A clause is tried on the rows that reach it, and on no others.
    "MERGE INTO t USING (VALUES (1, '5'), (900, 'x')) x(k, w) ON k = id WHEN MATCHED AND w::INTEGER > 0 THEN UPDATE SET n = w",
    "MERGE INTO t USING (VALUES (900)) x(k) ON k = id WHEN MATCHED THEN ERROR",
    "MERGE INTO t USING (VALUES (1, 5), (1, 6)) x(k, w) ON k = id WHEN MATCHED AND w = 6 THEN UPDATE SET n = w",
];

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn each_statement_leaves_what_it_does_in_a_table_of_duckdbs_own() {
    for size in SIZES {
        let (test, mut duck) = shared(&tables(size)).await;
        duck.rows(&format!("USE memory; {}", tables(size)));
        for statement in STATEMENTS {
            let expected = duck.rows(&format!("BEGIN; {statement}; FROM t ORDER BY ALL"));
            duck.rows("ROLLBACK");
            test.run(statement).await;
            assert_eq!(test.rows("FROM t ORDER BY ALL").await, expected, "{statement}");
            assert_eq!(duck.rows("FROM lake.t ORDER BY ALL"), expected, "{statement}");
            test.run("CALL restore_table('t', 2)").await;
        }
    }
}

#[tokio::test]
async fn a_faulty_statement_is_explained_and_changes_nothing() {
    let test = TestLake::new(&format!(
        "{}; ALTER TABLE t ALTER id SET NOT NULL; CREATE VIEW w AS FROM t",
        tables(30)
    ))
    .await;
    let (head, files) = (test.head().await, test.data_files());
    let twice = "(VALUES (1, 5), (1, 6)) x(k, w)";
    for (sql, says) in [
        (
            &*format!("MERGE INTO t USING {twice} ON k = id WHEN MATCHED THEN UPDATE SET n = w"),
            "two source rows would both change the row with rowid 1 of t",
        ),
        (
            &format!(
                "MERGE INTO t USING {twice} ON k = id WHEN MATCHED AND w = 5 THEN DELETE WHEN MATCHED THEN UPDATE SET n = w"
            ),
            "two source rows",
        ),
        (&format!("UPDATE t SET n = w FROM {twice} WHERE k = id"), "two source rows"),
        (
            "MERGE INTO t USING (SELECT 2 AS k) ON k = id WHEN MATCHED THEN ERROR 'locked: ' || v",
            "locked: v2",
        ),
        (
            "MERGE INTO t USING s USING (id) WHEN NOT MATCHED THEN INSERT (v) VALUES (t.v)",
            "no column t.v",
        ),
        (
            "MERGE INTO t USING s USING (id) WHEN NOT MATCHED BY SOURCE THEN UPDATE SET v = s.v",
            "no column s.v",
        ),
        (
            "MERGE INTO t USING s USING (id) WHEN MATCHED THEN DELETE WHEN MATCHED THEN UPDATE",
            "never reached",
        ),
        ("MERGE INTO t USING s USING (id) WHEN MATCHED THEN INSERT", "expected UPDATE, DELETE"),
        ("MERGE INTO t USING s USING (id)", "expected WHEN"),
        (
            "MERGE INTO t USING (SELECT 99 AS id) USING (id) WHEN NOT MATCHED THEN INSERT",
            "add BY NAME",
        ),
        (
            "MERGE INTO t USING (SELECT 99 AS id, 1 AS extra) USING (id) WHEN NOT MATCHED THEN INSERT BY NAME",
            "no column extra",
        ),
        ("UPDATE t SET id = nullif(id, 29)", "NOT NULL"),
        ("UPDATE t SET id = v", "'v0' does not fit"),
        ("UPDATE t SET v = 1, V = 2", "given twice"),
        ("UPDATE t SET rowid = 1", "no column rowid"),
        ("UPDATE t SET t.v = 1", "no table before it"),
        ("UPDATE t SET n = sum(n)", "an aggregate cannot be used in SET"),
        ("UPDATE t SET (v, n) = (SELECT 'a', 1)", "UPDATE … FROM"),
        ("UPDATE t SET n = (SELECT n FROM s)", "has several rows"),
        ("DELETE FROM t WHERE row_number() OVER () = 1", "window function cannot be used in WHERE"),
        ("DELETE FROM t WHERE idd = 1", "did you mean id?"),
        ("DELETE FROM t WHRE id = 1", "syntax error"),
        ("DELETE FROM t AT (VERSION => 2)", "the past cannot be changed"),
        ("TRUNCATE t WHERE id = 1", "syntax error"),
        ("DELETE FROM w", "is a view"),
    ] {
        assert_says(test.error(sql).await, &[says]);
    }
    assert_eq!((test.head().await, test.data_files()), (head, files));
}

#[tokio::test]
async fn only_the_affected_rows_are_written_and_they_keep_their_ids() {
    let test = TestLake::new("CREATE TABLE t AS SELECT range AS id, 0 AS n FROM range(1000)").await;
    let stored = async || {
        let files = test.lake.latest().files("t").await.unwrap();
        files
            .iter()
            .map(|file| (file.path.is_some(), file.rows, file.delete_files.len()))
            .collect::<Vec<_>>()
    };
    test.run("UPDATE t SET n = 1 WHERE id < 10").await;
    assert_eq!(
        (stored().await, test.data_files().len()),
        (vec![(true, 990, 0), (false, 10, 0)], 1)
    );
    test.run("UPDATE t SET n = n + 1 WHERE id BETWEEN 5 AND 20").await;
    assert_eq!(stored().await, [(true, 979, 1), (true, 16, 0), (false, 5, 0)]);
    test.run("UPDATE t SET n = n + 1 WHERE id BETWEEN 5 AND 40").await;
    assert_eq!(stored().await, [(true, 959, 1), (true, 36, 0), (false, 5, 0)]);
    assert_eq!(
        test.rows("SELECT count(*), count_if(rowid = id), sum(n) FROM t").await,
        ["1000|1000|62"]
    );
    test.run("INSERT INTO t VALUES (1000, 0)").await;
    assert_eq!(test.rows("SELECT rowid FROM t WHERE id = 1000").await, ["1000"]);

    let outcome = test.lake.session().sql("UPDATE t SET n = 1 WHERE id < 0").await.unwrap();
    assert_eq!((outcome.rows_written, outcome.commit.unwrap().changed()), (Some(0), false));
}

#[tokio::test]
async fn what_a_transaction_writes_and_deletes_again_is_in_no_file() {
    for size in SIZES {
        let test = TestLake::new("CREATE TABLE t (id BIGINT, v VARCHAR); CALL set_option('parquet_compression', 'uncompressed')").await;
        // In two parts, since the statement's own text is recorded.
        test.run(&format!(
            "BEGIN; INSERT INTO t SELECT range, 'mis' || 'take' FROM range({size}); UPDATE t SET v = 'second thoughts';
             DELETE FROM t WHERE id = 1; UPDATE t SET v = 'right'; COMMIT"
        ))
        .await;
        assert_eq!(test.rows("SELECT change_type, v, count(*), max(rowid) FROM table_changes('t', 0, 2) GROUP BY ALL").await, [format!("insert|right|{}|{}", size - 1, size - 2)]);
        for bytes in crate::support::contents(test.path("lake").as_ref()).into_values() {
            assert!(!String::from_utf8_lossy(&bytes).contains("mistake"));
        }
        test.run(&format!("BEGIN; INSERT INTO t SELECT 100, 'x' FROM range({size}); DELETE FROM t WHERE id = 100; COMMIT")).await;
        assert_eq!((test.head().await, test.data_files().len()), (2, size / 30));
    }
}

#[tokio::test]
async fn an_uncommitted_delete_does_not_reach_into_the_past() {
    let test = TestLake::new("CREATE TABLE t AS FROM range(60); DELETE FROM t WHERE range < 12; DELETE FROM t WHERE range < 24").await;
    let mut tx = test.lake.begin();
    tx.sql("DELETE FROM t WHERE range = 59").await.unwrap();
    let counts = ["AT (VERSION => 1)", "AT (VERSION => 2)", "AT (VERSION => 3)", ""]
        .map(|at| format!("(SELECT count(*) FROM t {at})"));
    let rows = tx.sql(&format!("SELECT {}", counts.join(", "))).await.unwrap().rows.unwrap();
    assert_eq!(lines(cells(rows).await), ["60|48|36|35"]);
}

#[tokio::test]
async fn nan_is_found_by_filters_that_change_rows() {
    let test = TestLake::new("CREATE TABLE t AS SELECT if(range = 7, 'nan', '2.5')::DOUBLE AS x, 0 AS hits FROM range(20)").await;
    assert_eq!(
        test.rows(
            "SELECT (SELECT count(*) FROM t WHERE x <> 2.5), (SELECT count(*) FROM t WHERE x > 100)"
        )
        .await,
        ["1|1"]
    );
    test.run("UPDATE t SET hits = 1 WHERE x <> 2.5").await;
    assert_eq!(test.rows("FROM t WHERE hits = 1").await, ["nan|1"]);
    test.run("CALL restore_table('t', 1); DELETE FROM t WHERE x > 100").await;
    assert_eq!(test.rows("SELECT count(*), max(x) FROM t").await, ["19|2.5"]);
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn a_struct_with_a_timestamp_survives_inlining_updates_and_a_flush() {
    let (test, mut duck) = shared("CREATE TABLE t (s STRUCT(ts TIMESTAMP), n INTEGER); INSERT INTO t VALUES ({ts: '2024-01-02 03:04:05'}, 1)").await;
    for step in ["SELECT 1", "CALL ducklake_flush_inlined_data('lake')"] {
        test.run("UPDATE t SET n = n + 1").await;
        duck.rows(step);
        assert_eq!(test.rows("SELECT s.ts FROM t").await, ["2024-01-02 03:04:05"]);
        agree(&test, &mut duck, "FROM t", 1).await;
    }
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn every_type_goes_through_updates_merges_and_the_feed() {
    for limit in [0, 100] {
        let test =
            TestLake::new(&format!("CALL set_option('data_inlining_row_limit', {limit})")).await;
        let mut duck = DuckDb::on(&test.deployment);
        for (type_name, values) in VALUES {
            let rows: Vec<_> = values
                .iter()
                .zip(0..)
                .map(|(value, id)| format!("({id}, {}::{type_name})", quoted(value)))
                .collect();
            test.run(&format!(
                "BEGIN; CREATE OR REPLACE TABLE s AS FROM (VALUES {}) v(id, x); CREATE OR REPLACE TABLE t AS FROM s WHERE id = 0; COMMIT;
                 MERGE INTO t USING s USING (id) WHEN MATCHED THEN UPDATE SET x = NULL WHEN NOT MATCHED THEN INSERT;
                 UPDATE t SET x = s.x FROM s WHERE s.id = t.id",
                rows.join(", ")
            ))
            .await;
            assert_eq!(test.rows("SELECT x FROM t ORDER BY id").await, *values);
            assert_eq!(duck.rows("SELECT x FROM t ORDER BY id"), *values);
            let head = test.head().await;
            let feed = format!("FROM table_changes('t', {}, {head}) ORDER BY 1, 2, 3", head - 1);
            agree(&test, &mut duck, &feed, 3 * values.len() + 1).await;

            let mut tx = test.lake.begin();
            let counts = tx
                .mirror("t", test.lake.latest().query("FROM s").await.unwrap(), &["x"])
                .await
                .unwrap();
            assert_eq!(counts.unchanged, values.len() as u64, "{type_name}");
            let diff =
                test.lake.latest().diff("t", head - 1, None, &Default::default()).await.unwrap();
            assert_eq!(lines(cells(diff.rows).await), [format!("update|0|x|NULL|{}", values[0])]);
        }
    }
}

#[tokio::test]
async fn parameters_temporary_tables_and_columns_named_like_our_own_work() {
    let test = TestLake::new("CREATE TABLE t AS SELECT 7 AS rowid, range AS position, 'p' AS part, 0 AS lasting_id, 1 AS snapshot_id FROM range(30)").await;
    let mut session = test.lake.session();
    let params = Params::from(["it's"]);
    session.sql_with("UPDATE t SET part = ? WHERE position < 12", params).await.unwrap();
    session.sql("CREATE TEMP TABLE keep AS FROM range(20); DELETE FROM keep WHERE range < 5; ALTER TABLE keep RENAME range TO n").await.unwrap();
    session.sql("DELETE FROM t WHERE position NOT IN (SELECT n FROM keep)").await.unwrap();
    assert_eq!(
        test.rows("SELECT part, count(*), max(rowid) FROM t GROUP BY 1 ORDER BY 1").await,
        ["it's|7|7", "p|8|7"]
    );
    assert_eq!(test.rows("SELECT change_type, count(DISTINCT #2) FROM table_changes('t', 2, 2) GROUP BY 1 ORDER BY 1").await, ["update_postimage|12", "update_preimage|12"]);
}

#[tokio::test]
async fn explain_shows_the_plan_of_a_write_and_runs_nothing() {
    let test = TestLake::new(&tables(30)).await;
    let head = test.head().await;
    assert_says(
        test.rows("EXPLAIN DELETE FROM t WHERE id = 500").await.join("\n"),
        &["files_to_read=0, files_skipped=1"],
    );
    assert_says(test.error("EXPLAIN ANALYZE DELETE FROM t").await, &["leave out ANALYZE"]);
    assert_eq!(test.head().await, head);
}
