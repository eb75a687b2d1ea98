//! Expiring snapshots.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use lake_engine::OpenOptions;

use crate::support::{Cli, SIZES, TestLake, agree, assert_says, contents, shared};

const IDS: &str = "SELECT string_agg(snapshot_id, ',') FROM snapshots()";

fn holds(cli: &Cli, text: &str) -> bool {
    contents(&cli.path("study"))
        .values()
        .any(|bytes| bytes.windows(text.len()).any(|part| part == text.as_bytes()))
}

#[test]
fn expired_inlined_values_are_gone_from_every_byte_of_the_lake() {
    let cli = Cli::with_lake(
        "CREATE TABLE t (id INTEGER, name VARCHAR, ssn VARCHAR, l VARCHAR[]);
         INSERT INTO t VALUES (1, 'Kept', 'secret-column', NULL), (2, 'secret-deleted', NULL, ['secret-list']), (3, 'A secret-updated', NULL, NULL);
         BEGIN; CREATE TABLE n AS SELECT {a: 'Field', b: 'secret-field'} AS s; COMMIT; ALTER TABLE n DROP s.b;
         CREATE TABLE gone AS SELECT 'secret-table' AS s; CREATE VIEW v AS SELECT 'secret-view'; COMMENT ON COLUMN t.id IS 'secret-label';
         DELETE FROM t WHERE id = 2; ALTER TABLE t DROP ssn; DROP TABLE gone; DROP VIEW v; COMMENT ON COLUMN t.id IS 'Id';
         UPDATE t SET name = 'Other' WHERE id = 3",
    );
    // An open connection keeps the write-ahead log.
    let reader = rusqlite::Connection::open(cli.path("study/catalog.sqlite")).unwrap();
    reader.execute_batch("SELECT count(*) FROM ducklake_snapshot").unwrap();
    let run = cli.ok(&["expire", "--older-than", "0 seconds", "-m", "Consent withdrawn"]);
    assert_says(run.err, &["Expired snapshots 0 to 12 (Consent withdrawn)"]);
    assert!(holds(&cli, "Kept") && !holds(&cli, "secret"));
    assert_eq!(cli.csv(&["sql", "SELECT rowid, * FROM t"])[1..], ["0,1,Kept,", "2,3,Other,"]);
    assert_says(
        cli.csv(&["log", "--all"]).pop().unwrap(),
        &["Data Manager", "Consent withdrawn", "expired"],
    );
    assert_eq!(cli.csv(&["sql", "FROM n"])[1..], ["{'a': Field}"]);
    assert_says(cli.ok(&["changes", "t"]).err, &["an update shows as an insert"]);
    assert_says(cli.fails(1, &["sql", "FROM t AT (VERSION => 2)"]), &["snapshot 2 has expired"]);
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn what_a_remaining_snapshot_needs_stays_for_both_engines() {
    for size in SIZES {
        let (test, mut duck) = shared(&format!(
            "CREATE TABLE t AS FROM range({size}); TRUNCATE t; INSERT INTO t FROM range({size}); DROP TABLE t; CREATE TABLE t AS FROM range({size} + 1)"
        ))
        .await;
        let outcome = test.lake.maintenance().expire_snapshots(&[5, 3, 9, 2]).await.unwrap();
        assert_eq!(
            outcome.notes,
            ["snapshot 5 is the latest, which never expires", "there is no snapshot 9"]
        );
        let deleted = test
            .lake
            .maintenance()
            .delete_released_files(Some(lake_engine::Cutoff::ALL))
            .await
            .unwrap();
        assert_eq!(
            (test.rows(IDS).await, deleted.done.len()),
            (vec!["0,1,4,5".into()], usize::from(size > 10))
        );
        agree(&test, &mut duck, "FROM t AT (VERSION => 1) ORDER BY 1", size).await;

        test.run(
            "CALL expire_snapshots(versions => [1]); CALL cleanup_old_files(cleanup_all => true)",
        )
        .await;
        assert_eq!(test.data_files().len(), usize::from(size > 10));
        duck.rows("INSERT INTO t VALUES (-1); CHECKPOINT");
        agree(&test, &mut duck, "FROM t ORDER BY 1", size + 2).await;
    }
}

#[tokio::test]
async fn a_checkpoint_expires_and_deletes_only_under_the_options_and_by_age() {
    let days = Arc::new(AtomicU64::new(0));
    let now = Arc::clone(&days);
    let options = OpenOptions::new().clock(move || {
        SystemTime::now() + Duration::from_secs(86_400 * now.load(Ordering::SeqCst))
    });
    let test = TestLake::with(options, "CREATE TABLE t AS FROM range(30)").await;
    let on_day = async |day, sql| {
        days.store(day, Ordering::SeqCst);
        test.run(sql).await;
        (test.rows(IDS).await.remove(0), test.data_files().len())
    };
    on_day(10, "CREATE OR REPLACE TABLE t AS FROM range(40)").await;
    on_day(20, "CREATE OR REPLACE TABLE t AS FROM range(50)").await;
    assert_eq!(on_day(35, "CHECKPOINT; CALL expire_snapshots()").await, ("0,1,2,3".into(), 3));
    assert_eq!(
        on_day(35, "CALL set_option('expire_older_than', '30 days'); CHECKPOINT").await,
        ("2,3".into(), 3)
    );
    assert_eq!(
        on_day(39, "CALL set_option('delete_older_than', '1 week'); CHECKPOINT").await,
        ("2,3".into(), 3)
    );
    assert_eq!(on_day(43, "CHECKPOINT lake").await, ("3".into(), 2));
    assert_eq!(on_day(999, "CHECKPOINT").await, ("3".into(), 1));
}

#[test]
fn a_dry_run_lists_what_would_go() {
    let cli = Cli::with_lake("CREATE TABLE t AS FROM range(30); DROP TABLE t");
    let before = cli.1.stored();
    assert_eq!(cli.csv(&["expire", "--older-than", "2100-01-01", "--dry-run"]).len(), 1 + 2);
    assert_eq!(
        cli.csv(&[
            "sql",
            "SELECT snapshot_id FROM expire_snapshots(versions => [1], dry_run => true)"
        ])[1..],
        ["1"]
    );
    assert_says(cli.ok(&["expire"]).err, &["no age was given"]);
    for age in ["7", "09:30", "soon"] {
        assert_says(cli.fails(2, &["expire", "--older-than", age]), &["neither an age"]);
    }
    assert_eq!(cli.1.stored(), before);

    cli.ok(&["expire", "--versions", "0,1"]);
    assert_says(cli.fails(1, &["cleanup"]), &["needs an age", "--all"]);
    assert_says(
        cli.ok(&["cleanup", "--older-than", "1 hour"]).err,
        &["left 1 file that will be old enough later"],
    );
    let listed = cli.csv(&["cleanup", "--all", "--dry-run"]);
    assert_eq!((listed.len(), cli.1.data_files().len()), (1 + 1, 1));
    assert_eq!(cli.csv(&["cleanup", "--all"]), listed);
    assert!(cli.1.data_files().is_empty());
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn an_expiry_neither_hides_nor_feigns_a_lost_deletion_vector() {
    const SETUP: &str =
        "CREATE TABLE t AS FROM range(100); CALL set_option('write_deletion_vectors', true)";
    let test = TestLake::new(&format!(
        "{SETUP}; INSERT INTO t FROM range(100, 200); DELETE FROM t WHERE range >= 100; DELETE FROM t WHERE range < 20;
         CALL expire_snapshots(versions => [0, 1, 2])"
    ))
    .await;
    assert_eq!(test.rows("SELECT count(*) FROM t AT (VERSION => 3)").await, ["100"]);

    let (test, mut duck) = shared(SETUP).await;
    duck.rows("DELETE FROM t WHERE range < 20; CREATE TABLE u (n INTEGER); DELETE FROM t WHERE range < 40");
    let rewrite = async || test.lake.maintenance().rewrite(Some(0.1)).await.unwrap();
    test.run("CALL expire_snapshots(versions => [2])").await;
    assert_says(
        test.error("FROM t AT (VERSION => 3)").await,
        &["has not kept the deletion vector of snapshot 2"],
    );
    assert_says(rewrite().await.notes.concat(), &["DuckDB has overwritten deletes"]);
    test.run("CALL expire_snapshots(versions => [0, 1, 3])").await;
    assert_eq!(
        (rewrite().await.done.len(), test.rows("SELECT count(*) FROM t").await),
        (1, vec!["60".into()])
    );
}

#[tokio::test]
async fn a_time_whose_snapshot_has_expired_does_not_pass_for_an_earlier_one() {
    let test =
        TestLake::new("CREATE TABLE t AS SELECT 1 AS v; UPDATE t SET v = 2; UPDATE t SET v = 3")
            .await;
    let times = test.rows("SELECT snapshot_time FROM snapshots()").await;
    let at = |id: usize| format!("FROM t AT (TIMESTAMP => '{}')", times[id]);
    test.run("CALL expire_snapshots(versions => [2])").await;
    assert_says(test.error(&at(2)).await, &["may have expired", "between 1 and 3"]);
    assert_eq!([test.rows(&at(1)).await, test.rows(&at(3)).await], [["1"], ["3"]]);
}

#[test]
fn an_erased_value_is_in_no_folders_name_either() {
    let cli = Cli::with_lake(
        "CREATE TABLE t PARTITIONED BY (s) AS SELECT range AS id, ['a', 'secret', 'z'][1 + range % 3] AS s FROM range(60);
         DELETE FROM t WHERE s = 'secret'; CALL expire_snapshots(older_than => now())",
    );
    cli.ok(&["cleanup", "--all"]);
    assert!(!holds(&cli, "secret") && !cli.path("study/data/main/t/s=secret").exists());
}

#[tokio::test]
async fn a_transaction_whose_snapshot_has_expired_can_be_run_again() {
    let test = TestLake::new("CREATE TABLE t AS FROM range(30)").await;
    let mut transaction = test.lake.begin();
    transaction.sql("SELECT 1").await.unwrap();
    test.run("INSERT INTO t VALUES (30); CALL expire_snapshots(versions => [1])").await;
    assert_eq!(
        transaction.sql("DELETE FROM t").await.unwrap_err().kind(),
        lake_engine::ErrorKind::Conflict
    );
}
