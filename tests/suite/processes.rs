//! Several processes on one lake.

use futures::TryStreamExt;
use lake_engine::{ErrorKind, Lake};

use crate::support::{Cli, SIZES, assert_says, cells, lines};

fn in_parallel(count: usize, work: impl Fn(usize) + Sync) {
    std::thread::scope(|threads| {
        (0..count).for_each(|index| {
            drop(threads.spawn({
                let work = &work;
                move || work(index)
            }))
        })
    });
}

fn value(cli: &Cli, sql: &str) -> String {
    cli.csv(&["sql", sql]).remove(1)
}

#[test]
fn eight_writers_of_fifty_commits_each_meet_no_error() {
    for size in [1, SIZES[1]] {
        let cli = Cli::with_lake("CREATE TABLE t (n INTEGER)");
        in_parallel(8, |writer| {
            let insert = |n| {
                format!(
                    "INSERT INTO t FROM range({0} * {size}, ({0} + 1) * {size});",
                    writer * 50 + n
                )
            };
            cli.ok(&["sql", &(0..50).map(insert).collect::<String>()]);
        });
        let sql = "SELECT count(*), count(DISTINCT n), count(DISTINCT rowid), count(DISTINCT snapshot_id) FROM t";
        assert_eq!(value(&cli, sql), format!("{0},{0},{0},400", 400 * size));
    }
}

#[test]
fn transactions_that_raise_one_counter_lose_no_update() {
    let cli = Cli::with_lake("CREATE TABLE t AS SELECT 0 AS n");
    in_parallel(4, |_| {
        for _ in 0..25 {
            let raise =
                || cli.run(&["sql", "BEGIN; UPDATE t SET n = (SELECT n FROM t) + 1; COMMIT"]);
            let last = std::iter::repeat_with(raise).find(|run| run.code != 3).unwrap();
            assert_eq!(last.code, 0, "{}", last.err);
        }
    });
    assert_eq!(value(&cli, "FROM t"), "100");
}

#[test]
fn eight_writers_that_upsert_the_same_keys_leave_no_duplicate() {
    for size in SIZES {
        let cli = Cli::with_lake(
            "CREATE TABLE t (k BIGINT, n BIGINT); CREATE TABLE u (k BIGINT, n BIGINT)",
        );
        in_parallel(8, |writer| {
            let file = format!("{writer}.csv");
            cli.write(
                &file,
                (0..size).fold("k,n\n".to_owned(), |text, key| format!("{text}{key},{writer}\n")),
            );
            let merge = format!(
                "MERGE INTO t USING (SELECT range AS k, 1 AS n FROM range({size})) s USING (k)
                 WHEN MATCHED THEN UPDATE SET n = t.n + 1 WHEN NOT MATCHED THEN INSERT"
            );
            cli.ok(&["sql", &merge]);
            cli.ok(&["apply", "u", &file, "--by", "k", "--mode", "upsert"]);
        });
        assert_eq!(value(&cli, "SELECT count(*), min(n), max(n) FROM t"), format!("{size},8,8"));
        assert_eq!(
            value(&cli, "SELECT count(*), count(DISTINCT k), count(DISTINCT n) FROM u"),
            format!("{size},{size},1")
        );
    }
}

#[test]
fn writers_and_maintenance_at_once_lose_no_row() {
    let cli = Cli::with_lake(
        "CREATE TABLE t (writer INTEGER, n BIGINT, v INTEGER); CALL set_option('delete_older_than', '0 seconds')",
    );
    // A conflict that retries have not settled commits nothing.
    let run = |sql: &str| {
        let last =
            std::iter::repeat_with(|| cli.run(&["sql", sql])).find(|run| run.code != 3).unwrap();
        assert_eq!(last.code, 0, "{sql}: {}", last.err);
    };
    in_parallel(5, |writer| {
        for round in 0..8 {
            if writer < 2 {
                cli.ok(&["sql", "CHECKPOINT"]);
            } else {
                let (size, own) = (SIZES[round % 2], format!("writer = {writer}"));
                run(&format!("INSERT INTO t SELECT {writer}, range, 0 FROM range({size})"));
                run(&format!("UPDATE t SET v = v + 1 WHERE {own}"));
                run(&format!("DELETE FROM t WHERE {own} AND n = 0"));
            }
        }
    });
    // Rounds 0 to 7 leave 2 or 29 rows, each raised once in every round from its own on.
    let (rows, sum) = (3 * 4 * (2 + 29), 3 * (2 * (8 + 6 + 4 + 2) + 29 * (7 + 5 + 3 + 1)));
    assert_eq!(
        value(&cli, "SELECT count(*), count(DISTINCT rowid), sum(v) FROM t"),
        format!("{rows},{rows},{sum}")
    );
    let feed = "SELECT sum(if(change_type IN ('insert', 'update_postimage'), v, -v)) FROM table_changes('t', 0, (FROM current_snapshot()))";
    assert_eq!(value(&cli, feed), sum.to_string());
}

#[tokio::test]
async fn of_two_open_transactions_the_second_commits_or_conflicts_and_then_succeeds() {
    let merge =
        "MERGE INTO t USING (SELECT 5000 AS id, 0 AS v) s USING (id) WHEN NOT MATCHED THEN INSERT";
    for (ours, theirs, conflicts, expected) in [
        ("INSERT INTO t VALUES (-1, 1)", "INSERT INTO t VALUES (-2, 1)", false, "1002,2"),
        ("DELETE FROM t WHERE id = 1", "UPDATE t SET v = 1 WHERE id = 2", true, "999,1"),
        ("DELETE FROM t WHERE id < 30", "DELETE FROM t WHERE id >= 970", true, "940,0"),
        (merge, merge, true, "1001,0"),
    ] {
        let cli = Cli::with_lake("CREATE TABLE t AS SELECT range AS id, 0 AS v FROM range(1000)");
        let lake = Lake::open(&cli.1.location).await.unwrap();
        let mut transaction = lake.begin();
        transaction.sql(ours).await.unwrap();
        cli.ok(&["sql", &format!("BEGIN; {theirs}; COMMIT")]);
        let error = transaction.commit().await.err();
        assert_eq!(error.is_some(), conflicts, "{ours}");
        if let Some(error) = error {
            assert_says(error, &["conflict", "table main.t"]);
            lake.session().sql(ours).await.unwrap();
        }
        assert_eq!(value(&cli, "SELECT count(*), sum(v) FROM t"), expected);
    }
}

#[tokio::test]
async fn a_reader_holds_up_no_writer_and_sees_its_own_snapshot() {
    let cli = Cli::with_lake("CREATE TABLE t AS FROM range(1000000)");
    let mut session = Lake::open(&cli.1.location).await.unwrap().session();
    let mut rows = session.sql("BEGIN; FROM t").await.unwrap().rows.unwrap();
    let first = rows.try_next().await.unwrap().unwrap().num_rows();
    cli.ok(&["sql", "INSERT INTO t VALUES (1); INSERT INTO t FROM range(30)"]);
    assert_eq!(
        rows.try_fold(first, async |count, batch| Ok(count + batch.num_rows())).await.unwrap(),
        1_000_000
    );
    assert_eq!(
        lines(cells(session.query("SELECT count(*) FROM t").await.unwrap()).await),
        ["1000000"]
    );
}

#[tokio::test]
async fn a_commit_that_a_read_lock_stops_lets_go_of_every_lock() {
    let cli = Cli::with_lake("CREATE TABLE t (n BIGINT)");
    let reader = rusqlite::Connection::open(cli.path("study/catalog.sqlite")).unwrap();
    reader.execute_batch("PRAGMA journal_mode = DELETE; BEGIN").unwrap();
    reader.query_row("SELECT count(*) FROM ducklake_snapshot", [], |_| Ok(())).unwrap();
    let mut writer = Lake::open(&cli.1.location).await.unwrap().session();
    let error = writer
        .sql("SET ducklake_max_retry_count = 0; INSERT INTO t FROM range(30)")
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Busy);
    assert_eq!(value(&cli, "SELECT count(*) FROM t"), "0");
    reader.execute_batch("COMMIT").unwrap();
    cli.ok(&["sql", "INSERT INTO t VALUES (1)"]);
    writer.sql("INSERT INTO t VALUES (2)").await.unwrap();
    assert_eq!(value(&cli, "SELECT sum(n) FROM t"), "3");
}

#[tokio::test]
async fn a_reader_whose_files_are_deleted_is_told_why() {
    const CLEAN_UP: &str = "CALL cleanup_old_files(cleanup_all => true)";
    let expire = format!(
        "CREATE OR REPLACE TABLE t AS SELECT 1; CALL expire_snapshots(older_than => now()); {CLEAN_UP}"
    );
    for (other, says) in [
        (expire, "snapshot 2 has expired"),
        (format!("CHECKPOINT; {CLEAN_UP}"), "run the statement again"),
    ] {
        let cli = Cli::with_lake("CREATE TABLE t AS FROM range(30); INSERT INTO t FROM range(30)");
        let mut session = Lake::open(&cli.1.location).await.unwrap().session();
        let planned = session.sql("BEGIN; FROM t").await.unwrap().rows.unwrap();
        cli.ok(&["sql", &other]);
        assert_says(planned.batches().await.unwrap_err(), &[says]);
        match session.query("SELECT count(range) FROM t").await {
            Ok(rows) => assert_eq!(lines(cells(rows).await), ["60"]),
            Err(error) => assert_says(error, &["snapshot 2 has expired"]),
        }
    }
}

#[test]
fn updates_and_checkpoints_that_expire_everything_get_past_one_another() {
    let cli = Cli::with_lake(
        "CREATE TABLE t AS SELECT range AS id, 0 AS n FROM range(30);
         CALL set_option('expire_older_than', '0 seconds'); CALL set_option('delete_older_than', '0 seconds')",
    );
    in_parallel(3, |index| {
        let sql = if index == 0 {
            "SET ducklake_max_retry_count = 30; UPDATE t SET n = n + 1 WHERE id < 20"
        } else {
            "CHECKPOINT"
        };
        (0..15).for_each(|_| drop(cli.ok(&["sql", sql])));
    });
    assert_eq!(value(&cli, "SELECT count(*), sum(n) FROM t"), "30,300");
}
