//! Where a lake is, and what happens when it is moved or copied.

use crate::support::{Cli, assert_says, contents, copy_folder, repository};

const COUNT: [&str; 2] = ["sql", "SELECT count(*) FROM t"];

#[test]
fn a_lake_has_several_names() {
    let cli = Cli::with_lake("CREATE TABLE t AS FROM range(30)");
    for location in
        ["study/", "study/catalog.sqlite", "ducklake:sqlite:study/catalog.sqlite", "study/data/.."]
    {
        assert_eq!(cli.csv(&[&COUNT[..], &["--lake", location]].concat())[1], "30");
    }
    let inside =
        Cli::finish(cli.command(&["tables"]).env_remove("LAKE").current_dir(cli.path("study")));
    assert_says(inside.out, &["main"]);
    assert_says(
        Cli::finish(cli.command(&["tables"]).env_remove("LAKE")).err,
        &["no lake was named"],
    );

    cli.ok(&["init", "é %41/own.db"]);
    cli.ok(&["--lake", "é %41/own.db", "sql", "CREATE TABLE t AS FROM range(30)"]);
    assert_eq!(contents(&cli.path("é %41/own.db.files/main/t")).len(), 1);
    assert_eq!(cli.csv(&[&COUNT[..], &["--lake", "é %41/own.db"]].concat())[1], "30");
}

#[test]
fn a_copy_writes_to_itself_under_an_id_of_its_own() {
    let cli = Cli::with_lake("CREATE TABLE t AS FROM range(30)");
    copy_folder(&cli.path("study"), &cli.path("copy"));
    let original = contents(&cli.path("study"));
    cli.ok(&["--lake", "copy", "sql", "INSERT INTO t FROM t"]);
    assert_eq!(contents(&cli.path("study")), original);

    let setting = |lake: &str, key: &str| -> String {
        let catalog = rusqlite::Connection::open(cli.path(lake).join("catalog.sqlite")).unwrap();
        catalog
            .query_row("SELECT value FROM ducklake_metadata WHERE key = ?", [key], |row| row.get(0))
            .unwrap()
    };
    assert_eq!(setting("copy", "data_path"), format!("{}/", cli.path("copy/data").display()));
    let files: Vec<_> = contents(&cli.path("copy/data"))
        .into_values()
        .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
        .collect();
    let carries = |lake| {
        files.iter().map(|file| file.contains(&setting(lake, "lake.id"))).collect::<Vec<_>>()
    };
    assert_eq!((carries("study"), carries("copy")), (vec![true, false], vec![false, true]));
    assert_says(
        cli.csv(&["--lake", "copy", "log", "--all"]).last().unwrap(),
        &["The data path changed", ",moved,"],
    );
}

#[test]
fn a_moved_lake_works_in_its_new_place() {
    let cli = Cli::with_lake("CREATE TABLE t AS FROM range(30)");
    std::fs::rename(cli.path("study"), cli.path("moved")).unwrap();
    cli.ok(&["--lake", "moved", "sql", "INSERT INTO t FROM t"]);
    assert_eq!(cli.csv(&[&COUNT[..], &["--lake", "moved"]].concat())[1], "60");
    assert!(!cli.path("study").exists());
}

#[test]
fn a_data_path_elsewhere_is_stored_absolute_and_can_be_overridden() {
    let cli = Cli::empty();
    cli.ok(&["init", "--data-path", "files"]);
    cli.ok(&["sql", "CREATE TABLE t AS FROM range(30)"]);
    let elsewhere = Cli::finish(
        cli.command(&["--lake", ".", "sql", "INSERT INTO t FROM t"]).current_dir(cli.path("study")),
    );
    assert_eq!((elsewhere.code, contents(&cli.path("files")).len()), (0, 2));

    std::fs::rename(cli.path("files"), cli.path("other")).unwrap();
    assert_says(cli.fails(1, &COUNT), &["is missing", "--data-path"]);
    assert_says(
        cli.fails(1, &["sql", "INSERT INTO t FROM range(30)"]),
        &["is missing", "--data-path"],
    );
    assert!(!cli.path("files").exists());
    assert_eq!(cli.csv(&[&COUNT[..], &["--data-path", "other"]].concat())[1], "60");
}

#[test]
fn duckdbs_relative_data_path_means_the_same_files_from_anywhere() {
    let cli = Cli::empty();
    copy_folder(&repository().join("spec-fixtures/deletes"), &cli.path("study"));
    std::fs::create_dir(cli.path("data")).unwrap();
    cli.ok(&["sql", "INSERT INTO t FROM t"]);
    assert_eq!(cli.csv(&COUNT)[1], "72");
    assert!(contents(&cli.path("data")).is_empty());

    let catalog = rusqlite::Connection::open(cli.path("study/catalog.sqlite")).unwrap();
    let mode: String = catalog.query_row("PRAGMA journal_mode", [], |row| row.get(0)).unwrap();
    assert_eq!(mode, "delete");
}
