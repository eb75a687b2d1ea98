//! Deleting files, and all those that must not be deleted.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use lake_engine::object_store::memory::InMemory;
use lake_engine::object_store::{self, ObjectStoreExt};
use lake_engine::{Cutoff, ErrorKind, Lake, OpenOptions, Uuid};

use crate::support::{Cli, DuckDb, TestLake, assert_says, contents, copy_folder, shared};

const FORGET_ALL: &str = "DROP TABLE t; CALL expire_snapshots(older_than => now()); CALL cleanup_old_files(cleanup_all => true);
                          CALL delete_orphaned_files(cleanup_all => true)";

fn files(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    contents(folder.as_ref()).into_keys().map(|path| folder.as_ref().join(path)).collect()
}

fn count(cli: &Cli, lake: &str) -> String {
    cli.csv(&["--lake", lake, "sql", "SELECT count(DISTINCT columns(*)) FROM t"]).remove(1)
}

/// A copy of a data file, as a writer that was killed would leave it.
fn plant_orphan(of: &Path) -> PathBuf {
    let orphan = of.with_file_name(format!("ducklake-{}.parquet", Uuid::new_v4()));
    std::fs::copy(of, &orphan).unwrap();
    orphan
}

#[tokio::test]
async fn the_file_of_an_open_transaction_survives_another_process() {
    let cli = Cli::with_lake("CREATE TABLE t (n BIGINT)");
    let mut transaction = Lake::open(&cli.1.location).await.unwrap().begin();
    transaction.sql("INSERT INTO t FROM range(100)").await.unwrap();
    assert_says(
        cli.ok(&["cleanup", "--all", "--sole-owner"]).err,
        &["left 1 file that an open transaction may be about to commit"],
    );
    transaction.commit().await.unwrap();
    assert_eq!(count(&cli, "study"), "100");
}

#[tokio::test]
async fn where_no_lock_shows_a_writer_its_commit_fails() {
    // The cleanup may have recorded the orphan, and not have deleted it yet.
    for (is_still_there, says) in [(false, "was deleted meanwhile"), (true, "deleted as an orphan")]
    {
        let store = Arc::new(InMemory::new());
        let options = OpenOptions::new()
            .object_store("s3://bucket", store.clone())
            .data_path("s3://bucket/a b%20");
        let test = TestLake::with(options, "CREATE TABLE t AS FROM range(30)").await;
        let mut transaction = test.lake.begin();
        transaction.sql("INSERT INTO t FROM range(100)").await.unwrap();
        let deleted = test.lake.maintenance().delete_orphans(Some(Cutoff::ALL)).await.unwrap().done;
        assert_eq!(deleted.len(), 1);
        if is_still_there {
            let key = object_store::path::Path::parse(deleted[0].trim_start_matches("s3://bucket"))
                .unwrap();
            store.put(&key, "PAR1".into()).await.unwrap();
        }
        let error = transaction.commit().await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Conflict);
        assert_says(error, &[says]);
        assert_eq!(test.rows("SELECT sum(range) FROM t").await, ["435"]);
    }
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn a_commit_fails_if_duckdb_has_taken_its_file_and_duckdbs_own_is_left() {
    let (test, mut duck) = shared("CREATE TABLE t (n BIGINT)").await;
    let mut transaction = test.lake.begin();
    transaction.sql("INSERT INTO t FROM range(100)").await.unwrap();
    duck.rows("CALL ducklake_delete_orphaned_files('lake', cleanup_all => true)");
    assert_says(transaction.commit().await.unwrap_err(), &["was deleted meanwhile"]);

    duck.rows("BEGIN; INSERT INTO t FROM range(50)");
    let outcome = test.lake.maintenance().delete_orphans(Some(Cutoff::ALL)).await.unwrap();
    assert_says(outcome.notes.concat(), &["left 1 file without this lake's id"]);
    duck.rows("COMMIT");
    assert_eq!(test.rows("SELECT count(n) FROM t").await, ["50"]);
}

#[test]
fn orphans_go_and_all_other_files_in_a_shared_data_path_stay() {
    let cli = Cli::with_lake("CREATE TABLE t (n BIGINT)");
    assert_says(cli.ok(&["init", "other", "--data-path", "study/data"]).err, &["must not share"]);
    cli.ok(&["sql", "INSERT INTO t FROM range(30)"]);
    let own = files(cli.path("study/data")).remove(0);
    assert_says(
        cli.fails(1, &["init", "third", "--data-path", "study/data/main"]),
        &["has files of another lake"],
    );
    assert!(!cli.path("third").exists());
    cli.ok(&["--lake", "other", "sql", "CREATE TABLE t AS FROM range(40)"]);
    std::fs::copy(&own, own.with_file_name("export.parquet")).unwrap();
    cli.write("study/data/notes.txt", "Mine");
    cli.write(
        &format!("study/data/hold/ducklake-{}.parquet", Uuid::new_v4()),
        std::fs::read(&own).unwrap(),
    );
    // However the catalog spells its path.
    let catalog = rusqlite::Connection::open(cli.path("study/catalog.sqlite")).unwrap();
    catalog.execute("UPDATE ducklake_data_file SET path = './/' || path", []).unwrap();

    let before = files(cli.path("study/data"));
    let unfinished = format!("{}#1", plant_orphan(&own).display());
    std::fs::write(&unfinished, "PAR1").unwrap();
    assert_eq!(cli.csv(&["cleanup", "--older-than", "1 day"]).len(), 1);
    cli.ok(&["option", "delete_older_than", "0 seconds"]);
    let run = cli.ok(&["checkpoint", "--format", "csv"]);
    assert_says(
        run.out + &run.err,
        &[
            "orphans deleted,2",
            "2 files that this lake did not write",
            "1 file without this lake's id",
        ],
    );
    assert_eq!(files(cli.path("study/data")), before);
    assert_eq!([count(&cli, "study"), count(&cli, "other")], ["30", "40"]);

    cli.ok(&["cleanup", "--all", "--sole-owner"]);
    assert_eq!(files(cli.path("study/data")).len(), before.len() - 1);
}

#[test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
fn a_registered_file_is_never_deleted_whoever_has_released_it() {
    for by_duckdb in [false, true] {
        let cli = Cli::with_lake(
            "COPY (FROM range(30)) TO 'a.parquet'; COPY (FROM range(30, 60)) TO 'b.parquet'",
        );
        std::fs::rename(cli.path("b.parquet"), cli.path("study/data/b.parquet")).unwrap();
        cli.ok(&["import", "a.parquet", "study/data/b.parquet", "--into", "t", "--in-place"]);
        let mut duck = DuckDb::on(&cli.1);
        if by_duckdb {
            duck.rows("CALL lake.merge_adjacent_files()");
        } else {
            cli.ok(&["compact"]);
        }
        cli.ok(&["cleanup", "--all", "--sole-owner"]);
        duck.rows("CALL ducklake_cleanup_old_files('lake', cleanup_all => true)");
        assert!(cli.path("a.parquet").exists() && cli.path("study/data/b.parquet").exists());
        assert_eq!((count(&cli, "study"), cli.csv(&["files", "t"]).len()), ("60".into(), 1 + 1));
    }
}

#[test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
fn nothing_that_is_done_in_a_copied_folder_touches_the_original() {
    for (data_path, rows) in
        [(None, 30), (Some("ABSOLUTE"), 30), (Some("ABSOLUTE"), 3), (Some("study/data"), 30)]
    {
        let (cli, create) = (Cli::empty(), format!("CREATE TABLE t AS FROM range({rows})"));
        if let Some(path) = data_path {
            std::fs::create_dir(cli.path("study")).unwrap();
            let path = path.replace("ABSOLUTE", cli.path("study/data").to_str().unwrap());
            DuckDb::start(cli.path("")).rows(&format!("ATTACH 'ducklake:sqlite:study/catalog.sqlite' AS lake (DATA_PATH '{path}'); USE lake; {create}"));
        } else {
            cli.ok(&["init"]);
            cli.ok(&["sql", &create]);
        }
        let before = contents(&cli.path("study"));
        copy_folder(&cli.path("study"), &cli.path("copy"));
        cli.ok(&["--lake", "copy", "sql", "INSERT INTO t FROM range(100, 200)"]);
        assert_eq!(count(&cli, "copy"), (rows + 100).to_string());
        cli.ok(&["--lake", "copy", "sql", FORGET_ALL]);
        assert!(files(cli.path("copy/data")).is_empty(), "{data_path:?}");
        assert_eq!(contents(&cli.path("study")), before, "{data_path:?}");
    }
}

#[test]
fn a_copy_of_the_catalog_alone_neither_writes_nor_deletes_in_the_originals_data() {
    for (data_path, copy) in [("store", "copy/catalog.sqlite"), ("study/data", "study/copy.sqlite")]
    {
        let cli = Cli::empty();
        cli.ok(&["init", "--data-path", data_path]);
        cli.ok(&["sql", "CREATE TABLE t AS FROM range(30)"]);
        cli.write(copy, std::fs::read(cli.path("study/catalog.sqlite")).unwrap());
        cli.ok(&["sql", "INSERT INTO t FROM range(30, 60)"]);
        let before = contents(&cli.path(data_path));

        assert_says(
            cli.fails(1, &["--lake", copy, "sql", "INSERT INTO t FROM range(100)"]),
            &["is a copy of", "lake backup"],
        );
        cli.ok(&["--lake", copy, "--data-path", data_path, "sql", "INSERT INTO t FROM range(100)"]);
        // Not even once the original cannot be found.
        std::fs::rename(cli.path("study/catalog.sqlite"), cli.path("study/moved.sqlite")).unwrap();
        assert_says(
            cli.ok(&["--lake", copy, "sql", FORGET_ALL]).err,
            &["left 1 file that another copy of this lake may need"],
        );
        assert_eq!(contents(&cli.path(data_path)), before);
    }
}

#[test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
fn a_folder_that_duckdb_made_works_after_a_move() {
    let cli = Cli::empty();
    std::fs::create_dir(cli.path("old")).unwrap();
    let (catalog, data) = (cli.path("old/catalog.sqlite"), cli.path("old/data"));
    DuckDb::start(cli.path("")).rows(&format!(
        "ATTACH 'ducklake:sqlite:{}' AS lake (DATA_PATH '{}'); CREATE TABLE lake.t AS FROM range(30)",
        catalog.display(),
        data.display()
    ));
    std::fs::rename(cli.path("old"), cli.path("study")).unwrap();
    cli.ok(&["sql", "INSERT INTO t FROM range(30, 60)"]);
    assert!(!cli.path("old").exists());
    assert_eq!(DuckDb::on(&cli.1).rows("SELECT sum(range) FROM t"), ["1770"]);
}

#[test]
fn a_moved_lake_still_knows_its_orphans() {
    let cli = Cli::with_lake("CREATE TABLE t AS FROM range(30)");
    plant_orphan(&files(cli.path("study/data"))[0]);
    std::fs::rename(cli.path("study"), cli.path("second")).unwrap();
    cli.ok(&["--lake", "second", "sql", "INSERT INTO t VALUES (30)"]);
    std::fs::rename(cli.path("second"), cli.path("third")).unwrap();
    assert_eq!(cli.csv(&["--lake", "third", "cleanup", "--all", "--orphans"]).len(), 1 + 1);
    assert_eq!(count(&cli, "third"), "31");
}

#[test]
fn a_data_path_that_is_named_for_one_run_may_be_anothers() {
    let cli = Cli::with_lake("CREATE TABLE t AS FROM range(30)");
    cli.write("copy/catalog.sqlite", std::fs::read(cli.path("study/catalog.sqlite")).unwrap());
    cli.ok(&["backup", "safe"]);
    cli.ok(&["sql", "INSERT INTO t FROM range(30, 60)"]);
    for lake in ["copy", "safe"] {
        cli.ok(&["--lake", lake, "--data-path", "study/data", "sql", FORGET_ALL]);
        assert_eq!(count(&cli, "study"), "60");
    }
}

#[test]
#[cfg(unix)]
fn a_copy_of_a_link_does_not_own_what_it_leads_to() {
    for linked in ["data", "data/main"] {
        let cli = Cli::with_lake("CREATE TABLE t AS FROM range(30)");
        std::fs::rename(cli.path("study").join(linked), cli.path("store")).unwrap();
        copy_folder(&cli.path("study"), &cli.path("copy"));
        for link in ["study", "copy"].map(|lake| cli.path(lake).join(linked)) {
            std::fs::create_dir_all(link.parent().unwrap()).unwrap();
            std::os::unix::fs::symlink(cli.path("store"), link).unwrap();
        }
        cli.ok(&["--lake", "copy", "sql", FORGET_ALL]);
        cli.ok(&["--lake", "copy", "cleanup", "--all"]);
        assert_eq!(count(&cli, "study"), "30");
        cli.ok(&["sql", FORGET_ALL]);
        assert!(files(cli.path("store")).is_empty());
    }
}

#[test]
fn a_lake_within_the_data_path_is_left_alone() {
    let cli = Cli::with_lake("CREATE TABLE t AS FROM range(30)");
    cli.ok(&["backup", "safe"]);
    std::fs::rename(cli.path("safe"), cli.path("study/data/old")).unwrap();
    cli.ok(&["sql", FORGET_ALL]);
    assert_eq!(count(&cli, "study/data/old"), "30");
}
