//! `lake backup`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use lake_engine::{Lake, OpenOptions};

use crate::support::{Cli, DuckDb, answers, assert_says, contents, history_queries};

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn a_backup_has_all_the_history_and_needs_nothing_else() {
    let cli = Cli::empty();
    cli.ok(&["init", "--data-path", "store"]);
    std::fs::create_dir_all(cli.path("given/site=7")).unwrap();
    cli.ok(&[
        "sql",
        "CREATE TABLE t AS SELECT range AS id, 1 AS site FROM range(30); DELETE FROM t WHERE id < 12; DELETE FROM t WHERE id < 24;
         UPDATE t SET site = 2 WHERE id = 29; COPY (SELECT 99 AS id) TO 'given/site=7/a.parquet'; CALL add_data_files('t', 'given/*/*')",
    ]);
    let lake = Lake::open(&cli.1.location).await.unwrap();
    let (queries, log) = (history_queries(&lake).await, cli.csv(&["log"]));
    let expected = answers(&lake, &queries).await;
    drop(lake);

    let before = contents(&cli.path("study"));
    assert_says(
        cli.ok(&["backup", "safe", "--read-only"]).err,
        &["as of snapshot 5: copied 3 files"],
    );
    assert_eq!(contents(&cli.path("study")), before);
    for folder in ["study", "store", "given"] {
        std::fs::remove_dir_all(cli.path(folder)).unwrap();
    }
    assert_eq!(DuckDb::attach(cli.path("safe")).answers(&queries[..5]), expected[..5]);
    std::fs::rename(cli.path("safe"), cli.path("study")).unwrap();
    assert_eq!(answers(&Lake::open(&cli.1.location).await.unwrap(), &queries).await, expected);
    assert_eq!(cli.csv(&["log"]), log);
    cli.ok(&["sql", "INSERT INTO t (id) FROM range(100); CHECKPOINT"]);
    assert!(!cli.path("store").exists());
}

#[test]
fn a_second_backup_copies_what_is_new_and_overwrites_no_commit() {
    let cli = Cli::with_lake("CREATE TABLE t AS FROM range(30)");
    cli.ok(&["backup", "safe"]);
    cli.ok(&["backup", "fork"]);
    cli.ok(&["sql", "INSERT INTO t FROM range(30); INSERT INTO t VALUES (1)"]);
    assert_says(cli.ok(&["backup", "safe"]).err, &["copied 1 file (", "of 2 in all"]);
    assert_says(cli.ok(&["backup", "safe"]).err, &["copied 0 files"]);
    assert_eq!(cli.csv(&["--lake", "safe", "sql", "SELECT count(range) FROM t"])[1], "61");

    cli.ok(&["init", "other"]);
    cli.ok(&["--lake", "fork", "sql", "INSERT INTO t VALUES (1); INSERT INTO t VALUES (2)"]);
    let before = contents(&cli.path(""));
    for (lake, dest, says) in [
        ("study", "other", "not a backup of this one"),
        ("other", "safe", "not a backup of this one"),
        ("safe", "study", "not a backup of this one"),
        ("study", "fork", "has been written to"),
        ("fork", "safe", "may have commits that this lake lacks"),
        ("study", "study", "belongs to the lake itself"),
        ("study", "study/data/safe", "belongs to the lake itself"),
    ] {
        assert_says(cli.fails(1, &["--lake", lake, "backup", dest]), &[says]);
    }
    assert_eq!(contents(&cli.path("")), before);
}

#[test]
fn a_missing_file_fails_a_backup_and_leaves_the_last_one_whole() {
    let cli = Cli::with_lake("CREATE TABLE t AS FROM range(30)");
    cli.ok(&["backup", "safe"]);
    cli.ok(&["sql", "CREATE TABLE u AS FROM range(30)"]);
    std::fs::remove_dir_all(cli.path("study/data/main/u")).unwrap();
    let before = contents(&cli.path("safe"));
    assert_says(cli.fails(1, &["backup", "safe"]), &["cannot copy", "main/u/ducklake-", "missing"]);
    assert_eq!(contents(&cli.path("safe")), before);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backup_starts_again_if_maintenance_deletes_its_files() {
    let cli = Arc::new(Cli::with_lake(
        "CREATE TABLE t AS FROM range(30); INSERT INTO t FROM range(30, 60)",
    ));
    let (other, is_first) = (Arc::clone(&cli), AtomicBool::new(true));
    let options = OpenOptions::new().progress(move |_| {
        if is_first.swap(false, Ordering::SeqCst) {
            other.ok(&["sql", "CHECKPOINT; CALL cleanup_old_files(cleanup_all => true)"]);
        }
    });
    let backup =
        options.open(&cli.1.location).await.unwrap().backup(cli.path("safe")).await.unwrap();
    assert_eq!((backup.snapshot_id, backup.files), (3, 1));
    assert_eq!(
        cli.csv(&["--lake", "safe", "--at", "1", "sql", "SELECT sum(range) FROM t"])[1],
        "435"
    );
}

#[test]
fn backups_that_are_taken_during_writes_are_each_of_one_moment() {
    let cli = Cli::with_lake("CREATE TABLE a (n BIGINT); CREATE TABLE b (n BIGINT)");
    let step =
        |n| format!("BEGIN; INSERT INTO a FROM range({n}); INSERT INTO b FROM range({n}); COMMIT;");
    std::thread::scope(|threads| {
        let writer = threads.spawn(|| cli.ok(&["sql", &(1..60).map(step).collect::<String>()]));
        loop {
            let is_last = writer.is_finished();
            cli.ok(&["backup", "safe"]);
            let sql = "SELECT (SELECT count(n) FROM a), (SELECT count(n) FROM b), (SELECT (id - 2) * (id - 1) // 2 FROM current_snapshot())";
            let counts = cli.csv(&["--lake", "safe", "sql", sql]).remove(1);
            assert!(
                counts.split(',').all(|count| counts.starts_with(&format!("{count},"))),
                "{counts}"
            );
            if is_last {
                break assert_eq!(counts, "1770,1770,1770");
            }
        }
    });
}

#[test]
fn a_registered_file_that_has_taken_anothers_name_is_copied_anew() {
    let register = |value| {
        format!(
            "COPY (SELECT {value} AS n) TO 'a.parquet'; TRUNCATE t; CALL add_data_files('t', 'a.parquet')"
        )
    };
    let cli = Cli::with_lake(&format!("CREATE TABLE t (n INTEGER); {}", register("120")));
    cli.ok(&["backup", "safe"]);
    cli.ok(&["sql", &format!("{}; CALL expire_snapshots(older_than => now())", register("121"))]);
    cli.ok(&["backup", "safe"]);
    assert_eq!(cli.csv(&["--lake", "safe", "sql", "FROM t"])[1..], ["121"]);
    assert_eq!(cli.csv(&["--lake", "safe", "cleanup", "--all"]).len(), 1 + 1);
    assert_eq!(cli.csv(&["--lake", "safe", "sql", "FROM t"])[1..], ["121"]);
    cli.ok(&["--lake", "safe", "amend", "--set-message", "Corrected"]);
    assert_says(cli.fails(1, &["backup", "safe"]), &["has been written to"]);
    cli.ok(&["sql", "COPY (SELECT range::INTEGER AS n FROM range(500)) TO 'a.parquet'"]);
    assert_says(cli.fails(1, &["backup", "other"]), &["a.parquet", "it has changed"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cleanup_in_the_folder_does_not_break_a_backup() {
    let cli = Arc::new(Cli::with_lake("CREATE TABLE t (n BIGINT)"));
    cli.ok(&["backup", "safe"]);
    cli.ok(&["sql", "INSERT INTO t FROM range(30)"]);
    let other = Arc::clone(&cli);
    let options = OpenOptions::new().progress(move |progress| {
        if progress.is_over {
            assert_says(
                other.ok(&["--lake", "safe", "cleanup", "--all"]).err,
                &["about to commit"],
            );
        }
    });
    options.open(&cli.1.location).await.unwrap().backup(cli.path("safe")).await.unwrap();
    assert_eq!(cli.csv(&["--lake", "safe", "sql", "SELECT sum(n) FROM t"])[1], "435");
}

#[test]
fn an_expiry_lets_a_lake_replace_its_own_backup_and_no_forks() {
    let cli = Cli::with_lake("CREATE TABLE t AS SELECT 1 AS n");
    cli.ok(&["backup", "fork"]);
    cli.ok(&["--lake", "fork", "sql", "INSERT INTO t VALUES (2)"]);
    cli.ok(&["--lake", "fork", "backup", "of-fork"]);
    cli.ok(&["backup", "own"]);
    cli.ok(&["sql", "INSERT INTO t VALUES (3); INSERT INTO t VALUES (4); CALL expire_snapshots(older_than => now())"]);
    assert_says(cli.fails(1, &["backup", "of-fork"]), &["may have commits that this lake lacks"]);
    assert_says(cli.ok(&["backup", "own"]).err, &["as of snapshot 3"]);
}

#[test]
#[cfg(unix)]
fn a_backup_is_as_private_as_its_lake_and_no_link_to_it() {
    use std::os::unix::fs::PermissionsExt;
    let cli = Cli::with_lake("CREATE TABLE t AS FROM range(30)");
    std::fs::set_permissions(cli.path("study"), PermissionsExt::from_mode(0o700)).unwrap();
    cli.ok(&["backup", "safe"]);
    assert_eq!(cli.path("safe").metadata().unwrap().permissions().mode() & 0o777, 0o700);
    std::fs::create_dir(cli.path("linked")).unwrap();
    std::os::unix::fs::symlink(cli.path("study/data"), cli.path("linked/data")).unwrap();
    assert_says(cli.fails(1, &["backup", "linked"]), &["belongs to the lake itself"]);
}

#[test]
fn a_first_backup_that_failed_goes_on_after_a_compaction() {
    let cli = Cli::with_lake("CREATE TABLE t AS FROM range(30); INSERT INTO t FROM t");
    let file = cli.1.data_files().remove(1);
    std::fs::rename(&file, cli.path("aside")).unwrap();
    cli.fails(1, &["backup", "copy", "--dest-data-path", "files"]);
    std::fs::copy(cli.path("aside"), cli.path("files").join(file.file_name().unwrap())).unwrap();
    std::fs::rename(cli.path("aside"), &file).unwrap();
    cli.ok(&["compact"]);
    cli.ok(&["backup", "copy", "--dest-data-path", "files"]);
    assert_eq!(cli.csv(&["--lake", "copy", "sql", "SELECT sum(range) FROM t"])[1], "870");
}

#[test]
fn a_file_url_is_the_place_that_it_names() {
    let cli = Cli::with_lake("CREATE TABLE t AS FROM range(30)");
    let url = |name| format!("file://{}", cli.path(name).display());
    for own in [url("study/catalog.sqlite"), url("study/data/x.csv")] {
        assert_says(
            cli.fails(1, &["sql", &format!("COPY t TO '{own}' (FORMAT csv)")]),
            &["the lake itself"],
        );
    }
    assert_says(cli.fails(1, &["backup", &url("study")]), &["the lake itself"]);
    assert_says(
        cli.fails(1, &["backup", "copy", "--dest-data-path", "s3:/bucket"]),
        &["lacks a slash"],
    );
    cli.ok(&["--lake", &url("study"), "export", "t", &url("t.csv")]);
    assert_eq!(cli.csv(&["sql", &format!("SELECT count(*) FROM '{}'", url("t.csv"))])[1], "30");
}
