//! Flushing, merging and rewriting, none of which may change what a snapshot holds.

use std::sync::{Arc, Mutex};

use lake_engine::{ErrorKind, MergeOptions, OpenOptions};

use crate::support::{
    Cli, DuckDb, SIZES, TestLake, VALUES, agree, answers, assert_says, cells, history_queries,
    lines, shared,
};

const FILES: &str = "SELECT count(*), count(delete_file) FROM list_files('t')";

/// The rows of a call, and its notes.
async fn call(test: &TestLake, sql: &str) -> (Vec<String>, String) {
    let outcome =
        test.lake.session().sql(sql).await.unwrap_or_else(|error| panic!("{sql}\n{error}"));
    (lines(cells(outcome.rows.unwrap()).await), outcome.notes.join("\n"))
}

/// Makes a call and deletes the old files. Both engines then see the same history as we did before.
async fn changes_nothing(test: &TestLake, duck: &mut DuckDb, sql: &str) -> (Vec<String>, String) {
    let queries = history_queries(&test.lake).await;
    let before = answers(&test.lake, &queries).await;
    let result = call(test, sql).await;
    test.run("CALL cleanup_old_files(cleanup_all => true)").await;
    assert_eq!(answers(&test.lake, &queries).await, before, "{sql}");
    assert_eq!(duck.answers(&queries), before, "DuckDB after {sql}");
    result
}

fn inserts(count: usize, size: usize) -> String {
    (0..count)
        .map(|n| format!("INSERT INTO t (id) FROM range({}, {});", n * size, (n + 1) * size))
        .collect()
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn a_flush_empties_the_catalog_and_keeps_every_version() {
    let (test, mut duck) = shared(
        "CREATE TABLE t AS SELECT range AS id, 0 AS v FROM range(30); INSERT INTO t VALUES (30, 0), (31, 0), (32, 0);
         UPDATE t SET v = 1 WHERE id IN (0, 30); UPDATE t SET v = 2 WHERE id IN (0, 30); ALTER TABLE t ADD w VARCHAR DEFAULT 'w';
         UPDATE t SET v = 3 WHERE id = 30; DELETE FROM t WHERE id IN (5, 31)",
    )
    .await;
    let (rows, _) =
        changes_nothing(&test, &mut duck, "CALL ducklake_flush_inlined_data('lake')").await;
    assert_eq!(rows, ["main|t|8"]);
    for table in ["data_1_1", "data_1_2", "delete_1"] {
        let sql = format!("SELECT count(*) FROM ducklake_inlined_{table}");
        assert_eq!(test.deployment.in_catalog(&sql), ["0"]);
    }
    let last = test.lake.latest().snapshots().await.unwrap().pop().unwrap();
    assert_eq!((last.id, last.message.as_deref()), (8, Some("Flush inlined data")));
    assert!(call(&test, "CALL lake.flush_inlined_data()").await.0.is_empty());
    assert_eq!(test.head().await, 8);
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn every_type_survives_a_flush_and_a_merge() {
    let (test, mut duck) = shared("").await;
    let column = |(index, (name, values)): (usize, &(&str, &[&str]))| {
        format!("{}::{name} AS c{index}", crate::support::quoted(values[values.len() - 1]))
    };
    let columns: Vec<_> = VALUES.iter().enumerate().map(column).collect();
    let row =
        format!("SELECT {}, {{ts: TIMESTAMP '2024-01-02 03:04:05'}} AS s", columns.join(", "));
    test.run(&format!("CREATE TABLE t AS {row}; INSERT INTO t {row} FROM range(30)")).await;
    let before = test.rows("FROM t").await;
    test.run("CHECKPOINT").await;
    assert_eq!(
        (test.rows("FROM t").await, test.rows(FILES).await),
        (before.clone(), vec!["1|0".into()])
    );
    assert_eq!(duck.rows("FROM t"), before);
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn a_merge_takes_files_with_deletes_and_sorts_the_rows() {
    let (test, mut duck) = shared(&format!(
        "CREATE TABLE t (id BIGINT, v INTEGER); {} UPDATE t SET v = 1 WHERE id % 3 = 0; DELETE FROM t WHERE id = 7;
         UPDATE t SET v = 2 WHERE id % 3 = 0; ALTER TABLE t SET SORTED BY (id DESC)",
        inserts(3, 20)
    ))
    .await;
    let (rows, notes) = changes_nothing(&test, &mut duck, "CALL lake.merge_adjacent_files()").await;
    assert_eq!((rows, &*notes), (vec!["main|t|4|1".into()], ""));
    assert_eq!(test.rows(FILES).await, ["1|0"]);
    assert_eq!(test.rows("SELECT id FROM t LIMIT 3").await, ["59", "58", "57"]);
    // DuckDB would number the rows of a sorted table anew, if it took them to follow one another.
    duck.rows("ALTER TABLE t RESET SORTED BY; INSERT INTO t (id) FROM range(60, 80); CALL lake.merge_adjacent_files()");
    agree(&test, &mut duck, "SELECT id FROM t WHERE rowid = id ORDER BY id", 79).await;
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn a_merge_across_dropped_and_renamed_columns_leaves_no_trace() {
    let (test, mut duck) = shared(
        "CREATE TABLE t AS SELECT range AS id, 'a' AS a, {x: 1, y: 2} AS s FROM range(20);
         ALTER TABLE t DROP a; ALTER TABLE t RENAME id TO a; ALTER TABLE t DROP s.x; INSERT INTO t SELECT range, {y: 3} FROM range(20, 40)",
    )
    .await;
    assert_eq!(
        changes_nothing(&test, &mut duck, "CALL merge_adjacent_files('t')").await,
        (vec!["main|t|2|1".into()], String::new())
    );
}

const WIDENING: &str = "CREATE TABLE t AS SELECT range::INTEGER AS id FROM range(20);
    ALTER TABLE t ADD a VARCHAR DEFAULT 'old'; INSERT INTO t SELECT range, 'a' FROM range(20, 40);
    ALTER TABLE t ADD b INTEGER; ALTER TABLE t ALTER id TYPE BIGINT; INSERT INTO t SELECT range + 5000000000, 'b', 2 FROM range(20)";

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn a_merge_across_added_columns_makes_one_file_that_duckdb_can_rewrite() {
    let (test, mut duck) = shared(WIDENING).await;
    let queries = history_queries(&test.lake).await;
    let (before, latest) =
        (answers(&test.lake, &queries).await, "SELECT rowid, snapshot_id, * FROM t ORDER BY rowid");
    let (rows, notes) = call(&test, "CALL merge_adjacent_files()").await;
    assert_eq!((rows, test.rows(FILES).await), (vec!["main|t|3|1".into()], vec!["1|0".into()]));
    assert_says(notes, &["DuckDB's change feed lists these rows as updated"]);
    assert_eq!(answers(&test.lake, &queries).await, before);
    assert_eq!(duck.answers(&queries), before);
    assert_eq!(test.rows(latest).await, before[5]);

    // It is no change, even once its snapshot has expired.
    test.run("DELETE FROM t WHERE id % 20 > 0; CALL expire_snapshots(versions => [7])").await;
    assert_eq!(
        test.rows("SELECT DISTINCT snapshot_id FROM table_changes('t', 6, 8) ORDER BY 1").await,
        ["6", "8"]
    );
    duck.rows("CALL ducklake_rewrite_data_files('lake', delete_threshold => 0.5)");
    assert_eq!(
        test.rows("FROM t ORDER BY id").await,
        ["0|old|NULL", "20|a|NULL", "5000000000|b|2"]
    );
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn once_the_old_columns_have_expired_such_a_merge_leaves_no_trace() {
    let (test, mut duck) = shared(WIDENING).await;
    test.run("INSERT INTO t VALUES (-1, 'c', 3); CALL expire_snapshots(older_than => now())").await;
    assert_eq!(
        changes_nothing(&test, &mut duck, "CALL merge_adjacent_files()").await,
        (vec!["main|t|3|1".into()], String::new())
    );
    assert_eq!(test.data_files().len(), 1);
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn flushes_and_merges_keep_to_partitions() {
    let (test, mut duck) = shared(&format!(
        "CREATE TABLE t (id BIGINT); INSERT INTO t VALUES (100), (101); ALTER TABLE t SET PARTITIONED BY (bucket(2, id)); {}",
        inserts(2, 30)
    ))
    .await;
    changes_nothing(&test, &mut duck, "CALL flush_inlined_data()").await;
    // DuckDB would skip a file with no bucket.
    agree(&test, &mut duck, "FROM t WHERE id = 101", 1).await;
    changes_nothing(&test, &mut duck, "CALL merge_adjacent_files()").await;
    let mut folders: Vec<_> = test
        .data_files()
        .iter()
        .map(|file| file.parent().unwrap().file_name().unwrap().to_owned())
        .collect();
    folders.sort();
    assert_eq!(folders, ["bucket=0", "bucket=1"]);
    agree(&test, &mut duck, "FROM t WHERE id = 101", 1).await;
    assert_says(
        call(&test, "CALL merge_adjacent_files()").await.1,
        &["t: left 2 files with no other small file in the same partition"],
    );
}

#[tokio::test]
async fn a_merge_keeps_to_its_bounds_and_says_what_it_left() {
    let test = TestLake::new(&format!(
        "CREATE TABLE t (id BIGINT); {} INSERT INTO t FROM range(5000)",
        inserts(4, 20)
    ))
    .await;
    let size: u64 = test.rows("SELECT min(data_file_size_bytes) FROM list_files('t')").await[0]
        .parse()
        .unwrap();
    let (rows, notes) = call(&test, "CALL merge_adjacent_files(min_file_size => 5000)").await;
    assert!(rows.is_empty());
    assert_says(notes, &["left 4 files of fewer than 5000 bytes", "left 1 file with no other"]);

    test.run(&format!("CALL set_option('target_file_size', {})", size * 2)).await;
    let (rows, notes) = call(&test, "CALL merge_adjacent_files(max_compacted_files => 1)").await;
    assert_eq!(rows, ["main|t|2|1"]);
    assert_says(
        notes,
        &[&format!("left 1 file of {} bytes or more", size * 2), "left 2 files for another run"],
    );

    test.run("CALL set_option('auto_compact', false, table_name => 't'); INSERT INTO t VALUES (1)")
        .await;
    for step in ["merge_adjacent_files", "flush_inlined_data"] {
        let (rows, notes) = call(&test, &format!("CALL {step}()")).await;
        assert_eq!(
            (rows.len(), &*notes),
            (0, "t: left as it is, since its option auto_compact is off")
        );
    }
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn a_rewrite_takes_the_files_past_its_threshold_and_is_no_change_to_either_engine() {
    for vectors in [false, true] {
        let (test, mut duck) = shared(&format!(
            "CREATE TABLE t (id BIGINT) WITH (write_deletion_vectors = {vectors}); {}
             DELETE FROM t WHERE id < 50; DELETE FROM t WHERE id < 95; DELETE FROM t WHERE id IN (95, 100)",
            inserts(2, 100)
        ))
        .await;
        let (rows, notes) =
            changes_nothing(&test, &mut duck, "CALL ducklake_rewrite_data_files('lake', 't')")
                .await;
        assert_eq!(rows, ["main|t|1|1"]);
        assert_says(notes, &["left 1 file with deletes, whose share of the rows is below 0.95"]);
        assert_eq!(test.rows(FILES).await, ["2|0"]);
        test.run("CALL set_option('rewrite_delete_threshold', 0.01)").await;
        assert_eq!(
            changes_nothing(&test, &mut duck, "CALL rewrite_data_files()").await.0,
            ["main|t|1|1"]
        );

        // With that, no file has the deleted rows any more.
        test.run("CALL expire_snapshots(older_than => now()); CALL cleanup_old_files(cleanup_all => true)").await;
        let files: Vec<_> = test
            .data_files()
            .iter()
            .map(|file| format!("SELECT id FROM '{}'", file.display()))
            .collect();
        assert_eq!(
            test.rows(&format!("SELECT count(*), min(id) FROM ({})", files.join(" UNION ALL ")))
                .await,
            ["103|96"]
        );
    }
}

#[tokio::test]
async fn rows_that_cannot_be_flushed_are_left_with_the_reason() {
    let test = TestLake::new(
        "CREATE TABLE t AS SELECT INTERVAL 1 DAY AS i; CREATE TABLE u AS SELECT 1 AS n",
    )
    .await;
    test.deployment.in_catalog("UPDATE ducklake_inlined_data_1_1 SET i = '-1 day'");
    let (rows, notes) = call(&test, "CALL flush_inlined_data()").await;
    assert_eq!((rows, test.rows("FROM t").await), (vec!["main|u|1".into()], vec!["-1 day".into()]));
    assert_says(notes, &["t: left some rows where they are", "column i"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_write_that_overtakes_a_repack_is_kept() {
    for (size, step) in [(SIZES[0], "flush_inlined_data"), (SIZES[1], "merge_adjacent_files")] {
        for change in [
            "DELETE FROM t WHERE id = 1",
            "DELETE FROM t WHERE id % 2 = 1",
            "INSERT INTO t VALUES (-1)",
            "DROP TABLE t; CREATE TABLE t (id INTEGER)",
        ] {
            let cli = Arc::new(Cli::with_lake(&format!(
                "CREATE TABLE t (id BIGINT); {}",
                inserts(2, size)
            )));
            let (other, expected) = (Arc::clone(&cli), Arc::new(Mutex::new(None)));
            let seen = Arc::clone(&expected);
            // Between the writing of the new files and their commit.
            let options = OpenOptions::new().progress(move |progress| {
                let mut seen = seen.lock().unwrap();
                if progress.is_over && seen.is_none() {
                    *seen =
                        Some(other.csv(&[
                            "sql",
                            &format!("{change}; SELECT rowid, id FROM t ORDER BY 1"),
                        ]));
                }
            });
            options
                .open(&cli.1.location)
                .await
                .unwrap()
                .session()
                .sql(&format!("CALL {step}()"))
                .await
                .unwrap();
            assert_eq!(
                Some(cli.csv(&["sql", "SELECT rowid, id FROM t ORDER BY 1"])),
                *expected.lock().unwrap(),
                "{step}, {change}"
            );
            assert_eq!(
                cli.csv(&["log"]).last().unwrap().contains("Flush")
                    || cli.csv(&["log"]).last().unwrap().contains("Merge"),
                !change.starts_with("DROP")
            );
        }
    }
}

#[tokio::test]
async fn a_transaction_that_a_repack_overtakes_loses_nothing() {
    for (size, step) in [(SIZES[0], "flush_inlined_data"), (SIZES[1], "merge_adjacent_files")] {
        let test =
            TestLake::new(&format!("CREATE TABLE t (id BIGINT); {}", inserts(2, size))).await;
        let [mut deleting, mut inserting] = [(); 2].map(|()| test.lake.begin());
        deleting.sql("DELETE FROM t WHERE id = 1").await.unwrap();
        inserting.sql("INSERT INTO t SELECT -count(*) FROM t").await.unwrap();
        test.run(&format!("CALL {step}()")).await;
        assert_eq!(deleting.commit().await.unwrap_err().kind(), ErrorKind::Conflict);
        inserting.commit().await.unwrap();
        assert_eq!(
            test.rows("SELECT count(*), min(id) FROM t").await,
            [format!("{}|-{}", 2 * size + 1, 2 * size)]
        );
    }
}

#[tokio::test]
async fn progress_runs_from_nothing_to_all() {
    let reports = Arc::new(Mutex::new(Vec::new()));
    let heard = Arc::clone(&reports);
    let options = OpenOptions::new().progress(move |now| {
        heard.lock().unwrap().push((now.task, now.done, now.total, now.is_over))
    });
    let test =
        TestLake::with(options, &format!("CREATE TABLE t (id BIGINT); {}", inserts(2, 20))).await;
    test.lake.maintenance().merge(&MergeOptions::default()).await.unwrap();
    let task = "Merge adjacent files";
    // Each file is read, and then the rows of both are written at once.
    let expected: Vec<_> = [0, 20, 40, 80]
        .map(|done| (task, done, 80, false))
        .into_iter()
        .chain([(task, 80, 80, true)])
        .collect();
    assert_eq!(*reports.lock().unwrap(), expected);
}

#[test]
fn the_commands_report_attribute_and_keep_to_their_tables() {
    let cli = Cli::with_lake(&format!(
        "CREATE SCHEMA s; CREATE TABLE s.u AS SELECT 1 AS n; CREATE TABLE t (id BIGINT); {} INSERT INTO t VALUES (-1), (-2);
         CALL set_option('require_commit_message', true)",
        inserts(2, 20)
    ));
    let before = cli.1.stored();
    assert_eq!(
        cli.csv(&["flush", "--dry-run", "--read-only"]),
        ["schema_name,table_name,rows_flushed", "s,u,1", "main,t,2"]
    );
    assert_eq!(cli.csv(&["compact", "--dry-run"])[1..], ["main,t,2,1,merge"]);
    assert_eq!(
        cli.csv(&["checkpoint", "--dry-run"])[1..],
        ["rows flushed,3", "files merged,2", "files rewritten,0"]
    );
    for args in [
        &["flush", "--read-only"][..],
        &["compact", "--at", "1"],
        &["sql", "CHECKPOINT", "--read-only"],
    ] {
        assert_says(cli.fails(1, args), &["cannot write"]);
    }
    assert_says(cli.fails(1, &["flush", "tt"]), &["did you mean t?"]);
    assert_eq!(cli.1.stored(), before);

    assert_says(
        cli.ok(&["flush", "--schema", "s"]).err,
        &["Committed snapshot 7 (Data Manager): Flush inlined data"],
    );
    let run = cli.ok(&["sql", "CHECKPOINT", "-m", "Nightly"]);
    assert_says(
        &run.err,
        &[
            "snapshot 8 (Data Manager): Nightly",
            "snapshot 9 (Data Manager): Nightly",
            "expire_older_than is not set",
        ],
    );
    assert!(run.out.is_empty() && !run.err.contains("Nothing changed"));
    assert_eq!(cli.csv(&["files", "t"]).len(), 1 + 1);
    assert_says(cli.ok(&["compact"]).err, &["Nothing to merge"]);
}

#[tokio::test]
async fn maintenance_runs_only_where_it_is_plainly_asked_for() {
    let test = TestLake::new("CREATE TABLE t AS SELECT 1 AS n").await;
    for (sql, says) in [
        ("DESCRIBE FROM flush_inlined_data()", "cannot be a part of this"),
        ("EXPLAIN FROM flush_inlined_data()", "cannot be a part of this"),
        (
            "CREATE VIEW v AS FROM ducklake_expire_snapshots('lake', versions => [0])",
            "cannot be a part of this",
        ),
        ("SELECT rows FROM flush_inlined_data()", "there is no column rows"),
        ("CALL flush_inlined_data(table_nam => 't')", "no argument named table_nam"),
        ("CALL rewrite_data_files(delete_threshold => 2)", "from 0 to 1"),
        ("CALL merge_adjacent_files(min_file_size => 2, max_file_size => 1)", "above the least"),
        ("CALL expire_snapshots(versions => [0], older_than => now())", "exclude each other"),
        ("CALL expire_snapshots(older_than => 7)", "older_than is a time"),
        ("BEGIN; CALL expire_snapshots(versions => [0])", "cannot be rolled back"),
        ("CALL expire_snapshots(versions => [0], dry_run => NULL)", "dry_run cannot be NULL"),
        ("BEGIN; CHECKPOINT", "cannot be rolled back"),
        ("BEGIN; INSERT INTO t VALUES (2); CALL flush_inlined_data()", "commit them first"),
    ] {
        assert_says(test.error(sql).await, &[says]);
    }
    assert_says(
        test.lake.latest().query("FROM flush_inlined_data()").await.unwrap_err(),
        &["not a single query"],
    );
    assert_eq!(test.rows("SELECT snapshot_id FROM snapshots()").await, ["0", "1"]);

    test.run("BEGIN; CALL set_commit_message('Ann', 'Tidy'); SELECT sum(rows_flushed) FROM flush_inlined_data(); DELETE FROM t; COMMIT").await;
    assert_eq!(
        test.rows("SELECT author, commit_message FROM snapshots() WHERE snapshot_id > 1").await,
        ["Ann|Tidy", "Ann|Tidy"]
    );
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn the_functions_have_duckdbs_columns() {
    let (test, mut duck) = shared("").await;
    for call in [
        "flush_inlined_data('lake')",
        "merge_adjacent_files('lake')",
        "rewrite_data_files('lake')",
        "expire_snapshots('lake', dry_run => true)",
        "cleanup_old_files('lake')",
        "delete_orphaned_files('lake', dry_run => true)",
    ] {
        let rows =
            test.lake.session().sql(&format!("FROM ducklake_{call}")).await.unwrap().rows.unwrap();
        let names: Vec<_> =
            rows.schema().fields().iter().map(|field| field.name().clone()).collect();
        assert_eq!(
            names,
            duck.rows(&format!("SELECT column_name FROM (DESCRIBE FROM ducklake_{call})"))
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn rows_that_keep_changing_hold_up_no_checkpoint() {
    let cli = Arc::new(Cli::with_lake(&format!(
        "CREATE TABLE counter AS SELECT 0 AS n; CREATE TABLE t (id BIGINT); {} CREATE TABLE u AS FROM t; INSERT INTO u FROM t",
        inserts(2, 30)
    )));
    let other = Arc::clone(&cli);
    let options = OpenOptions::new().retry(2, std::time::Duration::ZERO, 1.0).progress(move |progress| {
        if progress.is_over {
            other.ok(&["sql", "UPDATE counter SET n = n + 1; DELETE FROM t WHERE id = (SELECT min(id) FROM t)"]);
        }
    });
    let lake = options.open(&cli.1.location).await.unwrap();
    assert_eq!(lake.maintenance().table("counter").flush().await.unwrap().done[0].rows, 1);
    let outcome = lake.maintenance().checkpoint().await.unwrap();
    assert_says(
        outcome.notes.concat(),
        &["t: left some rows where they are, since others kept changing them"],
    );
    assert_eq!(cli.csv(&["files", "u"]).len(), 1 + 1);
    assert_eq!(cli.csv(&["sql", "SELECT count(*) + (FROM counter) FROM t"])[1], "60");
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn a_merge_lays_older_files_out_by_the_present_keys() {
    let (test, mut duck) = shared(
        "CREATE TABLE t AS SELECT range AS id, range % 3 AS p FROM range(30); INSERT INTO t FROM t; ALTER TABLE t SET PARTITIONED BY (p)",
    )
    .await;
    assert_eq!(
        changes_nothing(&test, &mut duck, "CALL merge_adjacent_files()").await.0,
        ["main|t|2|3"]
    );
    test.run("ALTER TABLE t RESET PARTITIONED BY").await;
    assert_eq!(
        changes_nothing(&test, &mut duck, "CALL merge_adjacent_files()").await.0,
        ["main|t|3|1"]
    );
}
