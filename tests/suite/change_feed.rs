//! The change feed, and a table's log.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use lake_engine::OpenOptions;

use crate::support::{Cli, SIZES, TestLake, agree, assert_says, shared};

const BY_TYPE: &str = "SELECT snapshot_id, change_type, count(*) FROM table_changes('t', 0, (FROM current_snapshot())) GROUP BY ALL ORDER BY ALL";

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn updating_some_of_a_file_and_deleting_the_rest_lists_each_row_once() {
    let script = "BEGIN; UPDATE t SET v = 1 WHERE id < 15; DELETE FROM t WHERE id >= 15; COMMIT";
    for by_duckdb in [false, true] {
        let (test, mut duck) =
            shared("CREATE TABLE t AS SELECT range AS id, 0 AS v FROM range(60)").await;
        if by_duckdb {
            duck.rows(script);
        } else {
            test.run(script).await;
            agree(&test, &mut duck, "FROM table_changes('t', 2, 2) ORDER BY ALL", 75).await;
        }
        assert_eq!(
            test.rows(BY_TYPE).await,
            ["1|insert|60", "2|delete|45", "2|update_postimage|15", "2|update_preimage|15"]
        );
    }
}

#[tokio::test]
async fn inlined_rows_are_in_the_feed_with_their_ids() {
    let test = TestLake::new(
        "CREATE TABLE t (n INTEGER); INSERT INTO t VALUES (1), (2), (3); DELETE FROM t WHERE n = 2",
    )
    .await;
    assert_eq!(
        test.rows("FROM ducklake_table_changes('lake', 'main', 't', 0, 3)").await,
        ["2|0|insert|1", "2|1|insert|2", "2|2|insert|3", "3|1|delete|2"]
    );
    assert_eq!(
        (test.rows("SELECT count(*) FROM t").await, test.data_files()),
        (vec!["2".into()], vec![])
    );
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn insertions_and_deletions_have_duckdbs_columns_and_rows() {
    for size in SIZES {
        let (test, mut duck) = shared(&format!(
            "CREATE TABLE t AS SELECT range AS id FROM range({size} * 2); UPDATE t SET id = id WHERE id % 2 = 0;
             ALTER TABLE t ADD v VARCHAR DEFAULT 'v'; DELETE FROM t WHERE id % 2 = 1"
        ))
        .await;
        agree(
            &test,
            &mut duck,
            "FROM ducklake_table_insertions('lake', 'main', 't', 2, 4) ORDER BY ALL",
            size,
        )
        .await;
        agree(
            &test,
            &mut duck,
            "SELECT snapshot_id, rowid, * FROM ducklake_table_deletions('lake', 'main', 't', 0, 4) ORDER BY ALL",
            2 * size,
        )
        .await;
        agree(&test, &mut duck, "FROM table_changes('t', 1, 2) WHERE id = 0 ORDER BY ALL", 3).await;
        agree(&test, &mut duck, "FROM table_changes('t', 4, 2)", 0).await;
    }
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn what_duckdb_wrote_and_took_back_or_only_moved_is_no_change() {
    let (test, mut duck) =
        shared("CREATE TABLE t AS SELECT range AS id, 0 AS v FROM range(60)").await;
    duck.rows("BEGIN; INSERT INTO t SELECT range, 0 FROM range(100, 160); DELETE FROM t WHERE id >= 140; COMMIT");
    duck.rows("BEGIN; UPDATE t SET v = 1 WHERE id < 40; UPDATE t SET v = 2 WHERE id < 20; COMMIT");
    test.run("DELETE FROM t WHERE id = 50; INSERT INTO t VALUES (200, 0)").await;
    let expected = [
        "1|insert|60",
        "2|insert|40",
        "3|update_postimage|40",
        "3|update_preimage|40",
        "4|delete|1",
        "5|insert|1",
    ];
    for step in [
        "flush_inlined_data('lake')",
        "rewrite_data_files('lake', 't', delete_threshold => 0.1)",
        "merge_adjacent_files('lake')",
    ] {
        assert_eq!(test.rows(BY_TYPE).await, expected, "before {step}");
        duck.rows(&format!("CALL ducklake_{step}"));
    }
    assert_eq!(test.rows(BY_TYPE).await, expected);
}

#[tokio::test]
async fn a_range_of_times_takes_the_snapshots_within_it() {
    // Snapshot n is at n o'clock.
    let hours = AtomicU64::new(0);
    let clock = move || {
        SystemTime::UNIX_EPOCH + Duration::from_secs(3600 * hours.fetch_add(1, Ordering::Relaxed))
    };
    let test = TestLake::with(
        OpenOptions::new().clock(clock),
        "CREATE TABLE t AS SELECT 1 AS n; INSERT INTO t VALUES (2); INSERT INTO t VALUES (3)",
    )
    .await;
    for (from, to, expected) in [
        ("01:00", "03:00", "1 2 3"),
        ("01:01", "02:59", "2"),
        ("02:01", "02:59", ""),
        ("03:01", "09:00", ""),
    ] {
        let query = format!(
            "SELECT n FROM table_changes('t', TIMESTAMPTZ '1970-01-01 {from}', '1970-01-01 {to}')"
        );
        assert_eq!(test.rows(&query).await.join(" "), expected, "{from} to {to}");
    }
    assert_says(test.error("FROM table_changes('t', 1, 9)").await, &["no snapshot 9"]);
    assert_says(test.error("FROM table_changes('t', NULL, 2)").await, &["NULL"]);
    assert_says(test.error("FROM table_changes('t', 0, 0)").await, &["no table t at snapshot 0"]);
}

fn renamed_and_replaced() -> Cli {
    Cli::with_lake(
        "CREATE TABLE a AS SELECT 1 AS n; CREATE TABLE other (n INTEGER); UPDATE a SET n = 2; CREATE OR REPLACE TABLE a AS SELECT 3 AS n;
         INSERT INTO other VALUES (1); ALTER TABLE a RENAME TO b; DELETE FROM b; ALTER TABLE b RENAME n TO m",
    )
}

#[test]
fn a_tables_log_follows_its_renames_and_replaces() {
    let cli = renamed_and_replaced();
    let log = |args: &[&str]| {
        cli.csv(args)[1..]
            .iter()
            .map(|line| format!("{} {}", &line[..1], line.rsplit(',').next().unwrap()))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        log(&["log", "b"]),
        [
            "1 created a",
            "3 changed rows of a",
            "4 replaced a",
            "6 renamed a to b",
            "7 deleted from b",
            "8 altered b"
        ]
    );
    assert_eq!(log(&["log", "a", "--at", "3"]).len(), 2);
}

#[test]
fn lake_changes_follows_a_rename_says_where_a_replace_cuts_it_and_obeys_at() {
    let cli = renamed_and_replaced();
    let run = cli.ok(&["changes", "b", "--format", "csv"]);
    assert_eq!(run.out, "snapshot_id,rowid,change_type,m\n4,0,insert,3\n7,0,delete,3\n");
    assert_says(run.err, &["replaced in snapshot 4", "--to 3"]);
    let before = [
        "snapshot_id,rowid,change_type,n",
        "1,0,insert,1",
        "3,0,update_preimage,1",
        "3,0,update_postimage,2",
    ];
    assert_eq!(cli.csv(&["changes", "b", "--to", "3"]), before);
    assert_eq!(cli.csv(&["changes", "a", "--at", "3"]), before);
    assert_eq!(cli.csv(&["changes", "b", "--from", "2000-01-01", "--to", "2999-01-01"]).len(), 3);
    for args in [
        &["changes", "a", "--to", "4"][..],
        &["diff", "a", "--from", "1", "--to", "4"],
        &["sql", "FROM table_changes('a', 1, 4)"],
    ] {
        assert_says(cli.fails(1, &[args, &["--at", "3"]].concat()), &["later than snapshot 3"]);
    }
    assert_says(cli.fails(1, &["changes", "b", "--from", "7", "--to", "6"]), &["after its end"]);
    assert_says(cli.fails(1, &["changes", "bb"]), &["did you mean b?"]);

    cli.ok(&["sql", "DROP TABLE other"]);
    let run = cli.ok(&["changes", "other", "--format", "csv"]);
    assert_says(run.out + &run.err, &["5,0,insert,1", "dropped in snapshot 9"]);
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn duckdb_dates_our_deletes_from_a_flushed_file_rightly() {
    let (test, mut duck) =
        shared("CREATE TABLE t AS SELECT range AS id, 0 AS v FROM range(3)").await;
    duck.rows("CALL ducklake_flush_inlined_data('lake')");
    test.run("CALL set_option('data_inlining_row_limit', 0); UPDATE t SET v = 9 WHERE id < 2")
        .await;
    let sql = "SELECT snapshot_id, change_type, count(*) FROM table_changes('t', 3, 3) GROUP BY ALL ORDER BY ALL";
    assert_eq!(duck.rows(sql), ["3|update_postimage|2", "3|update_preimage|2"]);
}

#[test]
fn a_table_that_is_swapped_in_is_said_to_have_another_feed() {
    for swap in ["DROP TABLE t", "ALTER TABLE t RENAME TO bak"] {
        let cli = Cli::with_lake(
            "CREATE TABLE t AS SELECT 1 AS v; CREATE TABLE stg AS SELECT 2 AS v; UPDATE t SET v = 3",
        );
        cli.ok(&["sql", "-m", "Swap", &format!("{swap}; ALTER TABLE stg RENAME TO t")]);
        for args in
            [&["changes", "t", "--from", "3"][..], &["sql", "FROM table_changes('t', 3, 4)"]]
        {
            assert_says(cli.ok(args).err, &["t was replaced in snapshot 4"]);
        }
        assert_says(cli.ok(&["log", "t"]).out, &["stg to t"]);
    }
}

#[test]
fn history_reaches_across_a_replace_and_a_rename_in_one_commit() {
    let cli = Cli::with_lake("CREATE TABLE t AS SELECT 1 AS k, 1 AS v; UPDATE t SET v = 2");
    cli.ok(&[
        "sql",
        "-m",
        "Both",
        "CREATE OR REPLACE TABLE t AS FROM t; ALTER TABLE t RENAME TO u",
    ]);
    assert_eq!(cli.csv(&["log", "u"]).len(), 1 + 3);
    assert_eq!(cli.csv(&["diff", "u", "--from", "1", "--by", "k"])[1..], ["update,1,v,1,2"]);
    cli.ok(&["sql", "UPDATE u SET v = 3"]);
    cli.ok(&["sql", "-m", "Back", "ALTER TABLE u RENAME TO w; CALL restore_table('w', 3)"]);
    assert_eq!(cli.csv(&["sql", "FROM w"])[1..], ["1,2"]);
}
