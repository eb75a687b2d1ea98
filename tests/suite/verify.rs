//! `verify` finds what was changed without a commit, and nothing else.

use std::path::Path;

use lake_engine::{Cutoff, ErrorKind, Lake, Verification};

use crate::support::{Cli, Random, TestLake, assert_says, repository, shared};

/// Snapshot 1 has a file, 2 inlined rows, 3 an inlined delete and an update, and 4 a delete file.
const HISTORY: &str = "
    CREATE TABLE lb AS SELECT range AS id, 'v' || range AS result FROM range(100);
    INSERT INTO lb VALUES (100, 'high'), (101, 'low');
    UPDATE lb SET result = 'fixed' WHERE id IN (5, 101);
    DELETE FROM lb WHERE id BETWEEN 20 AND 49;
    COMMENT ON COLUMN lb.result IS 'Result'; CREATE VIEW v AS FROM lb; CREATE MACRO m(x) AS x + 1;
    CALL lake.amend_snapshot(2, message => 'Late'); CALL lake.set_option('parquet_compression', 'zstd')";

async fn verify(test: &TestLake) -> Verification {
    test.lake.verify(None).await.unwrap()
}

/// Returns the head.
pub(crate) async fn assert_sound(lake: &Lake) -> String {
    let found = lake.verify(None).await.unwrap();
    assert_eq!((found.problems, found.unsealed, found.files_unsealed), (vec![], vec![], 0));
    found.head.unwrap()
}

fn name(path: &Path) -> &str {
    path.file_name().unwrap().to_str().unwrap()
}

async fn assert_names(test: &TestLake, file: &Path, says: &str) {
    let problems = verify(test).await.problems;
    assert_eq!(problems.len(), 1, "{problems:?}");
    assert_eq!((problems[0].kind, problems[0].file.as_deref()), ("file", file.to_str()));
    assert_says(&problems[0].detail, &[name(file), says]);
}

#[tokio::test]
async fn of_100_flipped_bits_verify_names_each_and_no_scan_returns_another_value() {
    let test = TestLake::new(
        "CREATE TABLE t AS SELECT range AS id, range * 0.37::DOUBLE AS x, md5(range::VARCHAR) AS s FROM range(2000);
         DELETE FROM t WHERE id % 7 = 0",
    )
    .await;
    let (files, rows, mut random) = (test.data_files(), test.rows("FROM t").await, Random::new(8));
    assert_eq!(files.len(), 2);
    let mut refused = 0;
    for _ in 0..100 {
        let file = random.pick(&files);
        let sound = std::fs::read(file).unwrap();
        let mut bytes = sound.clone();
        bytes[random.below(sound.len())] ^= 1 << random.below(8);
        std::fs::write(file, bytes).unwrap();
        assert_names(&test, file, "SHA-256").await;

        let lake = Lake::open(&test.deployment.location).await.unwrap();
        match async { lake.latest().query("FROM t").await?.batches().await }.await {
            // The bit was one that no scan reads.
            Ok(batches) => {
                assert_eq!(crate::support::lines(crate::support::cells(batches.into()).await), rows)
            }
            Err(error) => {
                assert_eq!(error.kind(), ErrorKind::Corrupt, "{error}");
                assert_says(error, &[name(file)]);
                refused += 1;
            }
        }
        std::fs::write(file, sound).unwrap();
    }
    assert!(refused > 50, "most bits are read, but only {refused} flips were noticed");
    assert_sound(&test.lake).await;
}

#[tokio::test]
async fn a_swapped_a_shortened_and_a_missing_file_are_named() {
    let test =
        TestLake::new("CREATE TABLE t AS FROM range(100, 120); INSERT INTO t FROM range(120, 140)")
            .await;
    let [first, second] = test.data_files().try_into().unwrap();
    let sound = std::fs::read(&first).unwrap();
    std::fs::copy(&second, &first).unwrap();
    assert_names(&test, &first, "was").await;
    assert_says(test.error("FROM t").await, &[name(&first)]);
    std::fs::write(&first, &sound[1..]).unwrap();
    assert_names(&test, &first, &format!("recorded with {}", sound.len())).await;
    std::fs::remove_file(&first).unwrap();
    assert_names(&test, &first, "is missing").await;
    assert_says(test.error("FROM t").await, &[name(&first)]);
}

/// Each edit, the snapshot that a finding must name, and what that must say.
const EDITS: &[(&str, Option<i64>, &str)] = &[
    (
        "UPDATE ducklake_snapshot_changes SET author = 'Someone else' WHERE snapshot_id = 3",
        Some(3),
        "author",
    ),
    (
        "UPDATE ducklake_snapshot_changes SET commit_message = NULL WHERE snapshot_id = 2",
        Some(2),
        "message",
    ),
    (
        "UPDATE ducklake_snapshot SET snapshot_time = '2001-01-01 00:00:00' WHERE snapshot_id = 1",
        Some(1),
        "time",
    ),
    (
        "DELETE FROM ducklake_snapshot WHERE snapshot_id = 3; DELETE FROM ducklake_snapshot_changes WHERE snapshot_id = 3",
        Some(3),
        "snapshot 3 was removed",
    ),
    (
        "UPDATE ducklake_inlined_data_1_1 SET result = 'normal' WHERE id = 100",
        Some(2),
        "an inlined row of lb was changed",
    ),
    (
        "UPDATE ducklake_inlined_data_1_1 SET result = 'other' WHERE result = 'low'",
        Some(2),
        "an inlined row of lb was changed",
    ),
    (
        "UPDATE ducklake_inlined_data_1_1 SET end_snapshot = 4 WHERE id = 100",
        Some(4),
        "an inlined row of lb",
    ),
    ("UPDATE ducklake_inlined_data_1_1 SET end_snapshot = NULL", Some(3), "an inlined row of lb"),
    (
        "DELETE FROM ducklake_inlined_data_1_1 WHERE begin_snapshot = 3",
        Some(3),
        "an inlined row of lb was removed",
    ),
    (
        "INSERT INTO ducklake_inlined_data_1_1 VALUES (900, 4, NULL, 900, 'new')",
        Some(4),
        "added without a commit",
    ),
    ("DELETE FROM ducklake_inlined_delete_1", Some(3), "an inlined delete of lb was removed"),
    ("DELETE FROM ducklake_delete_file", Some(4), "a delete file of lb was removed"),
    ("UPDATE ducklake_data_file SET end_snapshot = 4", Some(4), "a data file of lb"),
    ("UPDATE ducklake_data_file SET record_count = 99", Some(1), "a data file of lb was changed"),
    (
        "UPDATE ducklake_file_column_stats SET max_value = '50' WHERE column_id = 1",
        Some(1),
        "a statistic",
    ),
    (
        "UPDATE ducklake_column SET column_name = 'other' WHERE column_name = 'result'",
        Some(1),
        "a column of lb",
    ),
    ("UPDATE ducklake_column_tag SET value = 'Other'", Some(5), "label"),
    ("UPDATE ducklake_view SET view_name = 'w'", Some(6), "a view"),
    ("UPDATE ducklake_macro_impl SET \"sql\" = 'x + 2'", Some(7), "macro"),
    (
        "UPDATE lake_step SET statement_json = replace(statement_json, 'fixed', 'other')",
        Some(3),
        "SQL",
    ),
    ("UPDATE lake_event SET author = 'Someone else'", Some(7), "in event"),
    ("DELETE FROM lake_amendment", Some(7), "in event"),
    ("INSERT INTO lake_accounted VALUES (2, 4)", Some(2), "record of expiry"),
    (
        "ALTER TABLE ducklake_inlined_delete_1 RENAME row_id TO x; ALTER TABLE ducklake_inlined_delete_1 RENAME file_id TO row_id; \
         ALTER TABLE ducklake_inlined_delete_1 RENAME x TO file_id",
        None,
        "changed their names or places",
    ),
    ("UPDATE ducklake_table_stats SET next_row_id = 101", None, "table lb would give new rows"),
    ("DELETE FROM lake_chain WHERE link_id = 3", Some(3), "link 4"),
    ("DELETE FROM lake_chain WHERE link_id > 8", None, "does not end where"),
    ("DROP TABLE lake_chain", None, "does not end where"),
    ("UPDATE ducklake_table_stats SET next_row_id = 5", None, "the ids of old ones"),
];

#[tokio::test]
async fn each_edit_of_the_catalog_is_named_and_later_commits_do_not_hide_it() {
    for (edit, snapshot, says) in EDITS {
        let test = TestLake::new(HISTORY).await;
        assert_sound(&test.lake).await;
        edit.split("; ").for_each(|sql| drop(test.deployment.in_catalog(sql)));
        for later in [
            "",
            "CREATE TABLE other AS FROM range(3); CALL lake.flush_inlined_data(); CALL lake.merge_adjacent_files(); CALL lake.expire_snapshots(versions => [0])",
        ] {
            if !later.is_empty() && snapshot.is_none() {
                continue;
            }
            // The edit may have left a lake that refuses this.
            drop(test.lake.session().sql(later).await);
            let problems = verify(&test).await.problems;
            assert!(
                problems.iter().any(|own| own.snapshot == *snapshot && own.detail.contains(says)),
                "{edit}\n{later}\n{problems:#?}"
            );
        }
    }
}

#[tokio::test]
async fn maintenance_expiry_a_backup_and_a_move_raise_no_alarm_and_keep_the_head() {
    let test = TestLake::new(HISTORY).await;
    let head = assert_sound(&test.lake).await;
    for step in [
        "CALL lake.flush_inlined_data()",
        "DELETE FROM lb WHERE id BETWEEN 60 AND 79; INSERT INTO lb VALUES (200, 'new')",
        "CALL lake.expire_snapshots(versions => [2, 4])",
        "CALL lake.merge_adjacent_files(); CALL lake.rewrite_data_files(delete_threshold => 0.1)",
        "CALL lake.restore_table('lb', 1); DROP VIEW v; DROP MACRO m; ALTER TABLE lb RENAME TO labs",
        "CALL lake.expire_snapshots(older_than => now()); CALL lake.cleanup_old_files(cleanup_all => true)",
    ] {
        test.run(step).await;
        assert_sound(&test.lake).await;
        assert_eq!(test.lake.verify(Some(&head)).await.unwrap().problems, [], "{step}");
    }
    let head = assert_sound(&test.lake).await;
    test.lake.backup(test.path("backup")).await.unwrap();
    std::fs::rename(test.path("backup"), test.path("moved")).unwrap();
    let moved = Lake::open(test.path("moved")).await.unwrap();
    assert_eq!(assert_sound(&moved).await, head);
    moved.session().sql("DROP TABLE labs").await.unwrap();
    moved.maintenance().expire(Some(Cutoff::ALL)).await.unwrap();
    assert_sound(&moved).await;
    assert_eq!(moved.verify(Some(&head)).await.unwrap().problems, []);
}

#[test]
fn only_a_head_that_was_kept_elsewhere_shows_a_rollback_or_a_new_chain() {
    let cli = Cli::on("", "CREATE TABLE t AS FROM range(3)");
    cli.ok(&["backup", "earlier"]);
    cli.ok(&["sql", "DELETE FROM t WHERE range = 1"]);
    let printed = cli.csv(&["verify"]);
    let head = printed[1].strip_prefix("head,2,").unwrap();
    assert_eq!((printed.len(), head.len()), (2, 64));
    assert_says(
        cli.ok(&["verify", "--head", head]).err,
        &["no problems", "whoever can write the catalog"],
    );
    assert_says(cli.fails(1, &["verify", "--head", &head[..8]]), &["64 hexadecimal digits"]);

    cli.ok(&["verify", "--lake", "earlier"]);
    let run = cli.run(&["verify", "--lake", "earlier", "--head", head, "--format", "csv"]);
    assert_eq!(run.code, 1);
    assert_says(run.out, &["chain,,", "is not in the chain"]);

    cli.1.in_catalog("UPDATE ducklake_snapshot_changes SET author = 'Someone else'");
    cli.1.in_catalog("DROP TABLE lake_chain");
    cli.1.in_catalog("DELETE FROM ducklake_metadata WHERE key LIKE 'lake.chain%'");
    assert_says(&cli.csv(&["verify"])[1], &["unsealed,0,", "snapshots 0 to 2"]);
    assert_eq!(cli.run(&["verify", "--strict"]).code, 1);
    cli.ok(&["verify", "--seal"]);
    cli.ok(&["verify", "--strict"]);
    assert_eq!(cli.run(&["verify", "--head", head]).code, 1);
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn duckdbs_commits_are_unsealed_until_they_are_sealed() {
    let (test, mut duck) = shared("CREATE TABLE t AS FROM range(100)").await;
    duck.rows("INSERT INTO t FROM range(100, 200); INSERT INTO t VALUES (200)");
    test.run("INSERT INTO t VALUES (201)").await;
    duck.rows("DELETE FROM t WHERE range < 50");
    let found = verify(&test).await;
    assert_eq!((found.problems, found.unsealed), (vec![], vec![2..=3, 5..=5]));
    assert_eq!((found.files_hashed, found.files_unsealed), (1, 2));

    assert!(test.lake.maintenance().seal(None, false).await.unwrap().commit.is_some());
    assert_sound(&test.lake).await;
    assert!(test.lake.maintenance().seal(None, false).await.unwrap().commit.is_none());
    assert_eq!(test.lake.verify(found.head.as_deref()).await.unwrap().problems, []);
    assert_eq!(
        duck.rows("SELECT count(*), (SELECT max(snapshot_id) FROM lake.snapshots()) FROM t"),
        ["152|5"]
    );

    test.deployment.in_catalog(
        "UPDATE ducklake_snapshot_changes SET author = 'Someone' WHERE snapshot_id = 3",
    );
    assert_eq!(
        Vec::from_iter(verify(&test).await.problems.iter().map(|own| own.snapshot)),
        [Some(3)]
    );
}

#[tokio::test]
async fn lakes_from_duckdb_and_from_before_the_chain_are_sound_and_can_be_sealed() {
    let folders = ["spec-fixtures", "tests/lakes"]
        .map(|folder| repository().join(folder).read_dir().unwrap());
    let lakes = folders.into_iter().flatten().map(|entry| entry.unwrap().path());
    let lakes: Vec<_> = lakes.filter(|path| path.join("catalog.sqlite").exists()).collect();
    assert!(lakes.len() > 10);
    for source in lakes {
        let test = TestLake::copy_of(&source).await;
        let sealed = test.lake.maintenance().seal(None, false).await.unwrap();
        assert_eq!(sealed.before.problems, [], "{source:?}");
        assert_sound(&test.lake).await;
    }
}

#[test]
fn findings_are_sealed_only_with_a_reason_and_stay_on_record() {
    let cli = Cli::with_lake("CREATE TABLE t AS FROM range(3)");
    let head = cli.csv(&["verify"])[1].replace("head,1,", "");
    cli.1.in_catalog(
        "UPDATE ducklake_snapshot_changes SET author = 'Someone else' WHERE snapshot_id = 1",
    );
    let stored = cli.1.stored();
    let run = cli.run(&["verify", "--seal", "--format", "csv"]);
    assert_eq!((run.code, run.out.lines().count()), (1, 2));
    assert_says(run.out, &["finding,snapshot_id,detail\nchanged,1,"]);
    assert_says(cli.fails(1, &["verify", "--seal", "--accept"]), &["-m"]);
    assert_eq!(cli.1.stored(), stored);

    cli.ok(&["verify", "--seal", "--accept", "-m", "CAPA-7"]);
    cli.ok(&["verify", "--strict"]);
    assert_says(
        cli.csv(&["log", "--all"]).join("\n"),
        &["Data Manager", "accepted: in snapshot 1", "CAPA-7"],
    );
    assert_says(
        cli.run(&["verify", "--head", &head, "--format", "csv"]).out,
        &["no longer counts"],
    );
}

#[tokio::test]
#[cfg_attr(not(has_servers), ignore = "needs the servers")]
async fn the_chain_and_the_hashes_are_the_same_in_every_kind_of_catalog() {
    let test = TestLake::on("", HISTORY).await;
    let hash = test.lake.latest().hash("lb").await.unwrap();
    // MySQL takes no inlined rows.
    for (on, step) in [("postgres", ""), ("mysql", "CALL lake.flush_inlined_data()")] {
        test.run(step).await;
        let head = assert_sound(&test.lake).await;
        let place = crate::support::Deployment::new(on, test.path(on).as_ref());
        let mut options = lake_engine::BackupOptions::default();
        options.data_path.clone_from(&place.data_path);
        test.lake.backup_with(&place.location, &options).await.unwrap();
        let copy = Lake::open(&place.location).await.unwrap();
        assert_eq!(assert_sound(&copy).await, head, "{on}");
        assert_eq!(copy.latest().recompute_hash("lb").await.unwrap(), hash, "{on}");
    }
}

#[tokio::test]
async fn a_changed_file_is_neither_compacted_nor_replaced_by_a_delete() {
    for (index, later) in
        [(0, "CALL lake.merge_adjacent_files()"), (1, "DELETE FROM t WHERE range < 40")]
    {
        let test =
            TestLake::new("CREATE TABLE t AS FROM range(100); DELETE FROM t WHERE range < 20")
                .await;
        let info = test.lake.latest().files("t").await.unwrap().remove(0);
        let file = [info.path.unwrap(), info.delete_files[0].clone()][index].clone();
        test.run("INSERT INTO t FROM range(100, 200)").await;
        // No scan reads this byte.
        let mut bytes = std::fs::read(&file).unwrap();
        bytes[0] ^= 1;
        std::fs::write(&file, bytes).unwrap();
        assert_says(test.error(later).await, &[&file, "was changed after it was written"]);
        assert_names(&test, file.as_ref(), "SHA-256").await;
    }
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn an_unsealed_commit_is_no_cover_for_a_change_to_the_past() {
    let (test, mut duck) = shared(HISTORY).await;
    duck.rows(
        "INSERT INTO lb SELECT range, 'new' FROM range(200, 220); DELETE FROM lb WHERE id = 0",
    );
    test.deployment
        .in_catalog("UPDATE ducklake_data_file SET begin_snapshot = 2 WHERE begin_snapshot = 8");
    test.deployment.in_catalog("DELETE FROM ducklake_delete_file");
    let found = verify(&test).await;
    assert_says(&found.problems[0].detail, &["added to snapshot 2 afterwards"]);
    assert_says(&found.notes[0], &["rows of lb", "no longer vouched for"]);
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn duckdbs_flush_of_updated_rows_is_no_finding() {
    let (test, mut duck) =
        shared("CREATE TABLE t AS FROM range(2); UPDATE t SET range = 5 WHERE range = 1").await;
    duck.rows("CHECKPOINT");
    assert_eq!(verify(&test).await.problems, []);
}

#[tokio::test]
async fn a_missing_file_cannot_be_accepted_and_trying_costs_no_head() {
    let test = TestLake::new("CREATE TABLE t AS FROM range(20)").await;
    let head = assert_sound(&test.lake).await;
    std::fs::remove_file(&test.data_files()[0]).unwrap();
    assert_says(
        test.lake.maintenance().message("Lost").seal(None, true).await.unwrap_err(),
        &["cannot be accepted"],
    );
    test.run("DROP TABLE t; CALL lake.expire_snapshots(older_than => now())").await;
    assert_eq!(test.lake.verify(Some(&head)).await.unwrap().problems, []);
}
