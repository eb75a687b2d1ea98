//! One snapshot or none, alone and in a race. Small writes are inlined, so each size is tried.

use std::sync::atomic::Ordering;
use std::time::{Duration, SystemTime};

use lake_engine::{ErrorKind, Lake, OpenOptions};

use crate::support::{SIZES, TestLake, WatchedStore, assert_says, cells, lines};

#[tokio::test]
async fn a_transaction_spans_tables_reads_its_own_writes_and_lands_as_one() {
    for size in SIZES {
        let test = TestLake::new("CREATE TABLE a (n BIGINT)").await;
        let mut tx = test.lake.begin().author("Ann").message("Why").extra_info("More");
        tx.sql(&format!("INSERT INTO a FROM range({size}); CREATE SCHEMA s; CREATE TABLE s.b AS FROM a; INSERT INTO a FROM s.b")).await.unwrap();
        let inside = tx.sql("SELECT count(*), count(DISTINCT rowid), (SELECT count(*) FROM a AT (VERSION => 1)) FROM a").await.unwrap();
        assert_eq!(lines(cells(inside.rows.unwrap()).await), [format!("{0}|{0}|0", 2 * size)]);
        assert_eq!(test.rows("SELECT count(*) FROM a").await, ["0"]);

        assert_eq!(tx.commit().await.unwrap().id(), 2);
        assert_eq!(
            test.rows("SELECT count(*), max(rowid) + 1, min(snapshot_id) FROM a").await,
            [format!("{0}|{0}|2", 2 * size)]
        );
        assert_eq!(test.rows("SELECT author, commit_message, commit_extra_info FROM lake.snapshots() WHERE snapshot_id = 2").await, ["Ann|Why|More"]);
        assert_eq!(test.data_files().len(), if size > 10 { 3 } else { 0 });
    }
}

#[tokio::test]
async fn ten_rows_are_inlined_and_eleven_are_not() {
    let test = TestLake::new("CREATE TABLE t AS FROM range(10)").await;
    assert!(test.data_files().is_empty());
    test.run("INSERT INTO t FROM range(11)").await;
    assert_eq!(test.data_files().len(), 1);
}

#[tokio::test]
async fn what_is_rolled_back_or_undone_leaves_no_snapshot_and_no_file() {
    let test = TestLake::new("").await;
    let mut tx = test.lake.begin();
    tx.sql("CREATE TABLE t AS FROM range(30)").await.unwrap();
    assert_eq!(test.data_files().len(), 1);
    drop(tx);
    test.run("BEGIN; CREATE TABLE t AS FROM range(30); ROLLBACK").await;
    test.run(
        "BEGIN; CREATE TABLE t AS FROM range(30); COMMENT ON TABLE t IS 'x'; DROP TABLE t; COMMIT",
    )
    .await;
    assert_eq!((test.head().await, test.data_files().len()), (0, 0));

    test.run("BEGIN; CREATE TABLE t AS FROM range(30); CREATE OR REPLACE TABLE t AS FROM t WHERE range > 9; COMMIT").await;
    assert_eq!(
        (test.rows("SELECT count(*) FROM t").await, test.data_files().len()),
        (vec!["20".to_owned()], 1)
    );
}

#[tokio::test]
async fn after_a_failed_write_nothing_can_be_committed() {
    let test = TestLake::new("CREATE TABLE t (n TINYINT NOT NULL)").await;
    for bad in [
        "INSERT INTO t VALUES (NULL)",
        "INSERT INTO t SELECT range % 128 + range // 20000 FROM range(30000)",
        "INSRT INTO t",
        "DROP TABLE u",
        "SELECT '",
    ] {
        let mut session = test.lake.session();
        session.sql("BEGIN; INSERT INTO t FROM range(30)").await.unwrap();
        session.sql(bad).await.unwrap_err();
        assert_says(session.sql("COMMIT").await.unwrap_err(), &["an earlier statement"]);
        assert!(!session.in_transaction());
    }
    assert_eq!((test.head().await, test.data_files().len()), (1, 0));
}

#[tokio::test]
async fn a_cancelled_write_cannot_be_committed() {
    let test = TestLake::new("CREATE TABLE t (n BIGINT)").await;
    let schema = test.lake.latest().query("FROM t").await.unwrap().schema();
    let never =
        lake_engine::Rows::from_stream::<lake_engine::Error>(schema, futures::stream::pending());
    let mut tx = test.lake.begin();
    tx.sql("INSERT INTO t VALUES (1)").await.unwrap();
    assert!(futures::FutureExt::now_or_never(tx.append("t", never)).is_none());
    assert!(tx.commit().await.is_err());
}

#[tokio::test]
async fn a_full_disk_fails_the_write_and_the_next_one_works() {
    let (store, options) = WatchedStore::options();
    let test = TestLake::with(options, "CREATE TABLE t (n BIGINT)").await;
    store.is_full.store(true, Ordering::SeqCst);
    assert_says(
        test.error("INSERT INTO t FROM range(30)").await,
        &["cannot write", ".parquet", "no space left"],
    );
    assert_eq!((test.head().await, test.data_files().len()), (1, 0));
    store.is_full.store(false, Ordering::SeqCst);
    test.run("INSERT INTO t FROM range(30)").await;
    assert_eq!(test.rows("SELECT count(*) FROM t").await, ["30"]);
}

#[tokio::test]
async fn a_transaction_keeps_its_snapshot_while_others_commit() {
    let test = TestLake::new("CREATE TABLE t AS FROM range(30)").await;
    let mut session = test.lake.session();
    session.sql("BEGIN").await.unwrap();
    test.run("INSERT INTO t FROM range(3); DROP TABLE t").await;
    assert_eq!(lines(cells(session.query("SELECT count(*) FROM t").await.unwrap()).await), ["30"]);
    let now = session.query("SELECT count(*) FROM t AT (TIMESTAMP => now())").await.unwrap();
    assert_eq!(lines(cells(now).await), ["30"]);
    assert_says(
        session.query("FROM t AT (VERSION => 2)").await.unwrap_err(),
        &["after this transaction began"],
    );
}

#[tokio::test]
async fn racing_commits_that_do_not_conflict_both_land_with_their_own_ids() {
    for size in SIZES {
        let test = TestLake::new("CREATE TABLE t (n BIGINT)").await;
        let (mut first, mut second) = (test.lake.begin(), test.lake.begin());
        first
            .sql(&format!("INSERT INTO t FROM range({size}); CREATE TABLE a AS SELECT 1 AS x"))
            .await
            .unwrap();
        second
            .sql(&format!("INSERT INTO t FROM range({size}); CREATE TABLE b AS SELECT 2 AS x"))
            .await
            .unwrap();
        assert_eq!(
            (second.commit().await.unwrap().id(), first.commit().await.unwrap().id()),
            (2, 3)
        );
        assert_eq!(
            test.rows("SELECT count(DISTINCT rowid), (FROM a), (FROM b) FROM t").await,
            [format!("{}|1|2", 2 * size)]
        );
    }
}

#[tokio::test]
async fn racing_commits_that_conflict_name_the_thing_and_leave_nothing() {
    for (ours, theirs, thing) in [
        ("INSERT INTO t FROM range(30)", "DROP TABLE t", "table main.t"),
        ("INSERT INTO t FROM range(3)", "CREATE OR REPLACE TABLE t (n BIGINT)", "table main.t"),
        ("CREATE TABLE u AS FROM range(30)", "CREATE TABLE U (x INTEGER)", "main.u"),
        ("COMMENT ON TABLE t IS 'a'", "COMMENT ON TABLE t IS 'b'", "table main.t"),
        ("CREATE TABLE s.x (n INTEGER)", "DROP SCHEMA s", "schema s"),
        ("DROP SCHEMA s", "CREATE TABLE s.x (n INTEGER)", "schema s"),
        (
            "CREATE OR REPLACE TABLE t AS SELECT 1 AS n",
            "COMMENT ON COLUMN t.n IS 'b'",
            "table main.t",
        ),
        // The format's own rules would let this one drop the other's row.
        ("CREATE OR REPLACE TABLE t AS FROM t", "INSERT INTO t VALUES (1)", "table main.t"),
    ] {
        let test = TestLake::new("CREATE TABLE t (n BIGINT); CREATE SCHEMA s").await;
        let mut tx = test.lake.begin();
        tx.sql(ours).await.unwrap();
        test.run(theirs).await;
        let error = tx.commit().await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Conflict, "{ours}");
        assert_says(error, &[thing]);
        assert_eq!((test.head().await, test.data_files().len()), (3, 0));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_commit_waits_out_a_lock_by_its_retry_settings() {
    let test = TestLake::new("CREATE TABLE t (n BIGINT)").await;
    let lock = test.catalog();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    let lake = Lake::open(&test.deployment.location).await.unwrap();
    let patient = tokio::spawn(async move { lake.session().sql("INSERT INTO t VALUES (1)").await });

    let error = test.error("SET ducklake_max_retry_count = 1; SET ducklake_retry_wait_ms = 1; INSERT INTO t FROM range(30)").await;
    assert_eq!(error.kind(), ErrorKind::Busy);
    assert!(test.data_files().is_empty());
    lock.execute_batch("COMMIT").unwrap();
    patient.await.unwrap().unwrap();
    assert_eq!(test.rows("FROM t").await, ["1"]);
}

#[tokio::test]
async fn snapshot_times_rise_even_if_the_clock_does_not() {
    let noon = SystemTime::UNIX_EPOCH + Duration::from_secs(12 * 3600);
    let test = TestLake::with(
        OpenOptions::new().clock(move || noon),
        "CREATE TABLE t AS SELECT 1; INSERT INTO t VALUES (2)",
    )
    .await;
    let times = test.rows("SELECT snapshot_time FROM lake.snapshots()").await;
    assert_eq!(
        times,
        [
            "1970-01-01 12:00:00+00",
            "1970-01-01 12:00:00.000001+00",
            "1970-01-01 12:00:00.000002+00"
        ]
    );
    assert_eq!(test.rows("FROM t AT (TIMESTAMP => '1970-01-01 21:00:00.000001+09')").await, ["1"]);
    assert_eq!(test.rows("FROM t AT (TIMESTAMP => now())").await, ["1", "2"]);
}

#[tokio::test]
async fn a_required_message_cannot_be_left_out() {
    let test = TestLake::new("").await;
    test.set_option("require_commit_message", "true");
    assert_says(test.error("CREATE SCHEMA s").await, &["requires a message"]);
    test.run("BEGIN; CREATE SCHEMA s; CALL lake.set_commit_message('Ann', 'Why', extra_info => 'x'); COMMIT").await;
    assert_eq!(test.head().await, 1);
}
