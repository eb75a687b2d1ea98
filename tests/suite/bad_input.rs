//! Bad input gets a clear error, and changes nothing.

use lake_engine::{ErrorKind, Lake};

use crate::support::{Cli, TestLake, assert_says, contents};

#[tokio::test]
async fn a_bad_statement_names_the_thing_and_the_way_out() {
    use ErrorKind::{AlreadyExists, InvalidInput, NotFound, Unsupported};
    let test = TestLake::new(
        "CREATE SCHEMA bronze; CREATE TABLE bronze.dm (USUBJID VARCHAR NOT NULL, AGE TINYINT)",
    )
    .await;
    let long_chain = format!("SELECT 1{}", " + 1".repeat(100_000));
    let deep = format!("SELECT {}1{}", "(".repeat(10_000), ")".repeat(10_000));
    for (sql, kind, parts) in [
        ("FROM bronze.Dn", NotFound, &["no table bronze.Dn", "did you mean bronze.dm?"][..]),
        ("FROM bronz.dm", NotFound, &["did you mean bronze.dm?"]),
        ("FROM dm", NotFound, &["no table dm", "did you mean bronze.dm?"]),
        ("FROM other.bronze.dm", NotFound, &["no catalog other"]),
        ("SELECT USUBJD FROM bronze.dm", NotFound, &["no column USUBJD", "did you mean USUBJID?"]),
        ("SELECT 1 FROM bronze.dm d WHERE d.aeg > 1", NotFound, &["no column d.aeg", "d.AGE"]),
        (
            "INSERT INTO bronze.dm (usubjid, ag) VALUES ('a', 1)",
            NotFound,
            &["no column ag in bronze.dm", "did you mean AGE?"],
        ),
        ("COMMENT ON COLUMN bronze.dm.agee IS 'x'", NotFound, &["did you mean AGE?"]),
        (
            "CREATE TABLE brnze.t (a INTEGER)",
            NotFound,
            &["no schema brnze", "did you mean bronze?"],
        ),
        ("FROM bronze.dm AT (VERSION => 9)", NotFound, &["no snapshot 9", "the latest is 2"]),
        ("FROM bronze.dm AT (VERSION => 1)", NotFound, &["no table bronze.dm at snapshot 1"]),
        (
            "FROM bronze.dm AT (TIMESTAMP => '2001-01-01')",
            NotFound,
            &["no snapshot at or before 2001-01-01"],
        ),
        ("FROM bronze.dm AT (VERSION => NULL)", InvalidInput, &["names no snapshot"]),
        ("FROM rnage(3)", NotFound, &["did you mean range?"]),
        ("FROM 'nowhere.csv'", NotFound, &["cannot read nowhere.csv"]),
        (
            "CREATE TABLE bronze.DM (a INTEGER)",
            AlreadyExists,
            &["bronze.dm already exists", "OR REPLACE"],
        ),
        ("CREATE TABLE t (a INTEGER, A INTEGER)", InvalidInput, &["two columns are named A"]),
        ("CREATE TABLE t (a INTEGRE)", InvalidInput, &["the type INTEGRE is unknown"]),
        ("CREATE TABLE t (a INTEGER PRIMARY KEY)", Unsupported, &["no keys"]),
        (
            "CREATE TABLE t (a DOUBLE DEFAULT (SELECT 1))",
            InvalidInput,
            &["a subquery cannot be used"],
        ),
        (
            "INSERT INTO bronze.dm VALUES ('a', 128)",
            InvalidInput,
            &["column AGE of bronze.dm", "'128' does not fit the type TINYINT"],
        ),
        ("INSERT INTO bronze.dm (age) VALUES (1)", InvalidInput, &["column USUBJID", "NOT NULL"]),
        ("INSERT INTO bronze.dm VALUES ('a')", InvalidInput, &["takes 2"]),
        (
            "INSERT INTO bronze.dm SELECT 'a', DATE '2020-01-01'",
            InvalidInput,
            &["DATE cannot be cast to TINYINT"],
        ),
        ("INSERT INTO bronze.dm VALUES ('a', 1) ON CONFLICT DO NOTHING", Unsupported, &["no keys"]),
        (
            "INSERT INTO bronze.dm VALUES ('a', 1) RETURNING *",
            Unsupported,
            &["RETURNING is not supported"],
        ),
        (
            "CREATE TABLE t AS SELECT INTERVAL '-1 day' AS i FROM range(30)",
            InvalidInput,
            &["Parquet cannot hold the interval '-1 day'"],
        ),
        ("CREATE TABLE t AS SELECT INTERVAL 2000 HOUR", InvalidInput, &["Parquet cannot hold"]),
        (
            "CREATE TABLE t AS SELECT '{a=1, a=2}'::MAP(VARCHAR, INTEGER)",
            InvalidInput,
            &["the key a twice"],
        ),
        (
            "CREATE TABLE t AS SELECT 'abc'::BLOB::GEOMETRY",
            InvalidInput,
            &["cannot be cast to GEOMETRY"],
        ),
        ("FROM bronze.dm JOIN range(3)", InvalidInput, &["needs ON or USING"]),
        (
            "FROM bronze.dm JOIN range(3) USING (age)",
            NotFound,
            &["cannot join USING (age)", "there is no column age"],
        ),
        ("FROM (FROM bronze.dm) TABLESAMPLE (1)", Unsupported, &["TABLESAMPLE"]),
        ("SELECT 1 INTO t", Unsupported, &["CREATE TABLE"]),
        ("FROM bronze.dm TABLESAMPLE (1)", Unsupported, &["TABLESAMPLE"]),
        ("SELEC 1", InvalidInput, &["syntax error", "1 | SELEC 1"]),
        ("COMMIT", InvalidInput, &["no transaction"]),
        ("CALL lake.set_commit_message('a', 'b')", InvalidInput, &["between BEGIN and COMMIT"]),
        (&long_chain, InvalidInput, &["nested too deeply"]),
        (&deep, InvalidInput, &["nested too deeply"]),
    ] {
        let error = test.error(sql).await;
        assert_says(&error, parts);
        assert_eq!(error.kind(), kind, "{error}");
    }
    assert_eq!((test.head().await, test.data_files().len()), (2, 0));
}

#[test]
fn a_mistyped_lake_creates_nothing() {
    let cli = Cli::empty();
    for location in ["stduy", "stduy.sqlite", "ducklake:sqlite:stduy.db", "a/b/c"] {
        for command in [&["sql", "CREATE SCHEMA s"][..], &["tables"], &["import", "x.csv"]] {
            assert_says(
                cli.fails(1, &[&["--lake", location], command].concat()),
                &["there is no lake at", "lake init"],
            );
        }
    }
    assert_eq!(cli.path("").read_dir().unwrap().count(), 0);
}

#[test]
fn a_file_that_is_no_usable_catalog_is_named_and_left_alone() {
    let cli = Cli::with_lake("CREATE TABLE t AS FROM range(30)");
    let whole = std::fs::read(cli.path("study/catalog.sqlite")).unwrap();
    cli.write("cut.sqlite", &whole[..whole.len() / 2]);
    cli.write("empty.sqlite", "");
    cli.write("text.sqlite", "a,b\n".repeat(100));
    cli.write("r.ducklake", [&[7; 8][..], b"DUCK", &[0; 4096]].concat());
    let before = contents(&cli.path(""));
    for (name, expected) in [
        ("cut.sqlite", "damaged or cut short"),
        ("empty.sqlite", "no DuckLake tables"),
        ("text.sqlite", "not a SQLite file"),
        ("r.ducklake", "docs/duckdb.md"),
        ("ducklake:r.ducklake", "DuckDB database file"),
    ] {
        assert_says(
            cli.fails(1, &["--lake", name, "sql", "CREATE SCHEMA s"]),
            &[name.trim_start_matches("ducklake:"), expected],
        );
    }
    assert_says(cli.fails(1, &["init"]), &["already exists"]);
    assert!(
        !cli.fails(1, &["--lake", "postgres://u:secret@localhost:port/db", "info"])
            .contains("secret")
    );
    assert_eq!(contents(&cli.path("")), before);
}

#[tokio::test]
async fn another_format_version_is_refused() {
    for (key, version, parts) in [
        ("version", "0.3", ["format 0.3", "AUTOMATIC_MIGRATION"]),
        ("version", "1.1-dev1", ["format 1.1-dev1", "only 1.0"]),
        ("lake.format_version", "2", ["version 2", "upgrade"]),
    ] {
        let test = TestLake::new("").await;
        test.catalog()
            .execute("UPDATE ducklake_metadata SET value = ? WHERE key = ?", [version, key])
            .unwrap();
        assert_says(Lake::open(test.path("lake")).await.unwrap_err(), &parts);
        assert_says(test.error("CREATE SCHEMA s").await, &parts);
    }
}

#[tokio::test]
async fn a_data_or_delete_file_that_is_cut_missing_or_swapped_is_named() {
    let test = TestLake::fixture("deletes").await;
    let files = test.lake.at(3).files("t").await.unwrap();
    let other =
        std::fs::read(test.lake.latest().files("t").await.unwrap()[1].path.as_ref().unwrap())
            .unwrap();
    for path in [files[0].path.as_ref().unwrap(), &files[0].delete_files[0]] {
        let whole = std::fs::read(path).unwrap();
        for damaged in [Some(&whole[..whole.len() - 9]), Some(&[][..]), Some(&other), None] {
            damaged
                .map_or_else(|| std::fs::remove_file(path), |bytes| std::fs::write(path, bytes))
                .unwrap();
            let error = test.error("SELECT count(*) FROM t").await;
            assert_says(&error, &[path]);
            assert_eq!(error.kind(), ErrorKind::Corrupt, "{error}");
        }
        std::fs::write(path, whole).unwrap();
    }
}

#[tokio::test]
async fn a_flipped_bit_in_a_deletion_vector_is_noticed() {
    let test = TestLake::fixture("deletion_vectors").await;
    let path = test.lake.latest().files("t").await.unwrap().remove(0).delete_files.remove(0);
    let mut bytes = std::fs::read(&path).unwrap();
    *bytes.iter_mut().rev().nth(6).unwrap() ^= 1;
    std::fs::write(&path, bytes).unwrap();
    assert_says(test.error("FROM t").await, &[&path]);
}

#[tokio::test]
async fn text_does_not_become_json_unchecked() {
    let test =
        TestLake::new("CREATE TABLE u AS SELECT '{}'::JSON AS d; CREATE TABLE t (d JSON)").await;
    assert_says(
        test.error("INSERT INTO t FROM u UNION ALL SELECT 'not json'").await,
        &["'not json'"],
    );
    assert!(!test.error("SELECT sum(d) FROM u").await.message().contains("bug"));
}
