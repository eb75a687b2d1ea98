//! Two writers on one table.

use std::time::Duration;

use lake_engine::{ErrorKind, OpenOptions};

use crate::support::{Cli, DuckDb, SIZES, TestLake, agree, assert_says, shared};

/// Two files, of which the first has a delete file, and three inlined rows.
const TABLE: &str = "CREATE TABLE t AS SELECT range AS id, 0 AS n FROM range(1000); INSERT INTO t SELECT range, 0 FROM range(1000, 2000);
                     DELETE FROM t WHERE id BETWEEN 900 AND 999; INSERT INTO t SELECT range, 0 FROM range(2000, 2003)";

fn delete(first: usize, count: usize) -> String {
    format!("DELETE FROM t WHERE id >= {first} AND id < {first} + {count}")
}

/// Whether `ours` still commits after `theirs`. If so, the table is as if they had run in turn.
async fn commits_after(ours: &str, theirs: &str) -> bool {
    let test = TestLake::new(TABLE).await;
    let mut tx = test.lake.begin();
    tx.sql(ours).await.unwrap();
    test.run(&format!("CREATE TABLE other (n INTEGER); BEGIN; CALL set_commit_message('Bob', 'First'); {theirs}; COMMIT; DROP TABLE other")).await;
    let Err(error) = tx.commit().await else {
        let in_turn = TestLake::new(&format!("{TABLE}; {theirs}; {ours}")).await;
        if !ours.starts_with("DROP") {
            assert_eq!(
                test.rows("FROM t ORDER BY ALL").await,
                in_turn.rows("FROM t ORDER BY ALL").await
            );
        }
        return true;
    };
    assert_eq!(error.kind(), ErrorKind::Conflict);
    assert_says(error, &["table main.t", "snapshot 6 by Bob (First)"]);
    false
}

#[tokio::test]
async fn the_matrix_holds_and_each_conflict_names_the_table_and_the_commit() {
    let ours = [
        "INSERT INTO t (id) VALUES (-1)",
        &delete(0, 30),
        &delete(0, 3),
        "ALTER TABLE t ADD a INTEGER",
        "DROP TABLE t",
    ];
    let theirs = [
        "INSERT INTO t (id) FROM range(-30, -2)",
        &delete(1000, 30),
        &delete(1000, 3),
        "ALTER TABLE t ADD b INTEGER",
        "DROP TABLE t",
        "ALTER TABLE t RENAME TO u",
    ];
    for (ours, row) in ours.into_iter().zip([".XXXXX", "X..XXX", "X.XXXX", "...XXX", "....XX"]) {
        for (theirs, cell) in theirs.into_iter().zip(row.chars()) {
            assert_eq!(commits_after(ours, theirs).await, cell == '.', "{ours} after {theirs}");
        }
    }
}

#[tokio::test]
async fn two_deletes_from_one_file_conflict_in_every_form() {
    for file in [0, 1000] {
        let forms = |first| [delete(file + first, 3), delete(file + first, 30), delete(file, 1000)];
        for ours in forms(0) {
            for theirs in forms(100) {
                assert!(!commits_after(&ours, &theirs).await, "{ours} after {theirs}");
            }
        }
    }
    assert!(commits_after(&delete(2000, 1), &delete(0, 30)).await);
    assert!(
        !commits_after("UPDATE t SET n = 1 WHERE id = 1", "UPDATE t SET n = 1 WHERE id = 1001")
            .await
    );
}

#[tokio::test]
async fn what_was_checked_against_the_rows_conflicts_with_new_ones() {
    let merge = "MERGE INTO t USING (SELECT 5000 AS id, 1 AS n) USING (id) WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT";
    assert!(!commits_after(merge, merge).await);
    assert!(
        !commits_after("ALTER TABLE t ALTER n SET NOT NULL", "INSERT INTO t (id) VALUES (5000)")
            .await
    );
    assert!(
        !commits_after(
            "ALTER TABLE t ALTER id TYPE DOUBLE",
            "INSERT INTO t (id) VALUES (9007199254740993)"
        )
        .await
    );
    assert!(!commits_after("CALL restore_table('t', 3)", &delete(0, 30)).await);

    let test = TestLake::new(TABLE).await;
    let mut both = [test.lake.begin(), test.lake.begin()];
    for tx in &mut both {
        tx.insert("t", test.lake.latest().query("SELECT 5000 AS id").await.unwrap(), &["id"])
            .await
            .unwrap();
    }
    let [first, second] = both;
    first.commit().await.unwrap();
    assert_eq!(second.commit().await.unwrap_err().kind(), ErrorKind::Conflict);
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn a_delete_conflicts_with_a_compaction_and_passes_a_flush_of_other_rows() {
    let rewrite = "rewrite_data_files('lake', 't', delete_threshold => 0.01)";
    for (size, call, commits) in [
        (3, "merge_adjacent_files('lake')", false),
        (30, "merge_adjacent_files('lake')", false),
        (3, rewrite, false),
        (3, "flush_inlined_data('lake')", false),
        (30, "flush_inlined_data('lake')", true),
    ] {
        let (test, mut duck) =
            shared(&format!("{TABLE}; INSERT INTO t SELECT range, 0 FROM range(3000, 3100)")).await;
        let mut tx = test.lake.begin();
        tx.sql(&delete(1000, size)).await.unwrap();
        duck.rows(&format!("CALL ducklake_{call}"));
        match tx.commit().await {
            Ok(_) => assert!(commits, "{call}"),
            Err(error) => {
                assert!(!commits, "{call}");
                assert_says(error, &["table main.t", "snapshot 6"]);
                test.run(&delete(1000, size)).await;
            }
        }
        agree(&test, &mut duck, "FROM t ORDER BY id", 2003 - size).await;
    }
}

/// The clock is read once the catalog is locked, so another commit can slip in only before.
#[tokio::test(flavor = "multi_thread")]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn a_delete_file_is_dated_anew_if_another_commit_takes_its_snapshot_id() {
    let test = TestLake::new(TABLE).await;
    let (other, runtime) = (test.lake.clone(), tokio::runtime::Handle::current());
    let is_first = std::sync::atomic::AtomicBool::new(true);
    // The name of the delete file is drawn after its snapshot id has been guessed.
    let ids = move || {
        if is_first.swap(false, std::sync::atomic::Ordering::Relaxed) {
            let commit = || runtime.block_on(other.session().sql("CREATE SCHEMA s")).unwrap();
            std::thread::scope(|scope| drop(scope.spawn(commit)));
        }
        lake_engine::Uuid::now_v7()
    };
    let lake = OpenOptions::new().ids(ids).open(&test.deployment.location).await.unwrap();
    assert_eq!(lake.session().sql(&delete(0, 30)).await.unwrap().commit.unwrap().id(), 6);

    let mut duck = DuckDb::on(&test.deployment);
    agree(&test, &mut duck, "FROM t AT (VERSION => 5) ORDER BY id", 1903).await;
    agree(&test, &mut duck, "FROM table_changes('t', 6, 6) ORDER BY id", 30).await;
    // Two data files, the new delete file, and the old one, which waits for cleanup.
    assert_eq!(test.data_files().len(), 4);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_statement_on_its_own_is_run_again_until_it_lands() {
    for size in SIZES {
        let options = OpenOptions::new().retry(1000, Duration::from_millis(5), 1.0);
        let test = TestLake::with(
            options,
            &format!("CREATE TABLE t AS SELECT range AS id, 0 AS n FROM range({size} * 2)"),
        )
        .await;
        let merge = format!(
            "MERGE INTO t USING (SELECT range AS id, 1 AS n FROM range({size}, {size} * 3)) s USING (id) WHEN MATCHED THEN UPDATE SET n = t.n + 1 WHEN NOT MATCHED THEN INSERT"
        );
        let writers = (0..4).map(|_| {
            let (mut session, merge) = (test.lake.session(), merge.clone());
            tokio::spawn(async move {
                for _ in 0..5 {
                    session.sql(&merge).await.unwrap();
                }
            })
        });
        futures::future::try_join_all(writers.collect::<Vec<_>>()).await.unwrap();
        assert_eq!(
            test.rows("SELECT n, count(*) FROM t GROUP BY 1 ORDER BY 1").await,
            [format!("0|{size}"), format!("20|{}", 2 * size)]
        );
        assert_eq!(test.head().await, 21);
    }
}

#[test]
fn commands_in_several_processes_are_run_again_too() {
    let cli = Cli::with_lake("CREATE TABLE t AS SELECT 0 AS id, 0 AS n");
    std::thread::scope(|scope| {
        for writer in 1..=3 {
            let cli = &cli;
            scope.spawn(move || {
                let file = format!("{writer}.csv");
                cli.write(&file, format!("id,n\n{writer},1\n9,9\n"));
                cli.ok(&["sql", "UPDATE t SET n = n + 1 WHERE id = 0"]);
                cli.ok(&["apply", "t", &file, "--by", "id", "--mode", "upsert"]);
                cli.ok(&[
                    "sql",
                    "UPDATE t SET n = n + 1 WHERE id = 0; UPDATE t SET n = n + 1 WHERE id = 0",
                    "-m",
                    "Twice",
                ]);
            });
        }
    });
    assert_eq!(cli.csv(&["sql", "FROM t ORDER BY id"])[1..], ["0,9", "1,1", "2,1", "3,1", "9,9"]);
}

#[tokio::test]
async fn races_that_the_format_would_let_pass_are_conflicts() {
    let test = TestLake::new("").await;
    let file = crate::support::quoted(&test.path("a.parquet"));
    test.run(&format!("COPY (SELECT 1 AS age) TO {file}")).await;
    let add = format!("CALL add_data_files('t', {file})");
    for (ours, theirs) in [
        (&*add, &*add),
        (
            "ALTER TABLE t ADD new VARCHAR; UPDATE t SET new = age; ALTER TABLE t DROP age",
            "INSERT INTO t VALUES (63)",
        ),
        (
            "CREATE OR REPLACE TABLE t (n INTEGER)",
            "CALL set_option('sort_on_insert', false, table_name => 't')",
        ),
    ] {
        test.run("DROP TABLE IF EXISTS t; CREATE TABLE t (age INTEGER)").await;
        let mut transaction = test.lake.begin();
        transaction.sql(ours).await.unwrap();
        test.run(theirs).await;
        assert_eq!(transaction.commit().await.unwrap_err().kind(), ErrorKind::Conflict, "{ours}");
    }
}
