//! Several lakes in one session, and its temporary objects.

use lake_engine::{ErrorKind, Lake, OpenOptions, Session};

use crate::support::{Cli, TestLake, assert_says, cells, contents, lines};

async fn rows(session: &mut Session, sql: &str) -> Vec<String> {
    lines(
        cells(
            session.sql(sql).await.unwrap_or_else(|error| panic!("{sql}\n{error}")).rows.unwrap(),
        )
        .await,
    )
}

/// A session on a lake with the table `t`, with a second one attached as `o`.
async fn two_lakes() -> (TestLake, Session, String) {
    let test = TestLake::new("CREATE TABLE t AS SELECT 'own' AS x").await;
    let (mut session, location) =
        (test.lake.session().author("Ann"), format!("ducklake:sqlite:{}", test.path("o.sqlite")));
    let setup = format!(
        "ATTACH '{location}'; CREATE SCHEMA o.s; CREATE TABLE o.t AS SELECT 'other' AS x; CREATE TABLE o.s.t AS FROM range(30)"
    );
    session.sql(&setup).await.unwrap();
    (test, session, location)
}

#[tokio::test]
async fn names_follow_use_and_a_query_spans_lakes() {
    let (test, mut session, location) = two_lakes().await;
    assert_eq!(
        rows(&mut session, "SELECT t.x, u.x, (SELECT count(*) FROM o.s.t) FROM t, o.t u").await,
        ["own|other|30"]
    );
    assert_eq!(
        rows(&mut session, "USE o; SELECT current_database(), o.t.x, lake.t.x FROM t, lake.t")
            .await,
        ["o|other|own"]
    );
    assert_eq!(
        rows(&mut session, "USE s; SELECT current_schema(), count(*) FROM t").await,
        ["s|30"]
    );
    assert_eq!(rows(&mut session, "SHOW DATABASES").await, ["lake", "o"]);
    assert_eq!(
        rows(&mut session, "SELECT max(snapshot_id), max(author) FROM o.snapshots()").await,
        ["3|Ann"]
    );
    let commit = session.sql("CREATE TABLE copy AS FROM lake.t").await.unwrap().commit.unwrap();
    assert_eq!((commit.catalog(), commit.id(), test.head().await), ("o", 4, 1));
    assert_eq!(
        Lake::open(&location)
            .await
            .unwrap()
            .latest()
            .table("s.copy")
            .await
            .unwrap()
            .count()
            .await
            .unwrap(),
        1
    );

    assert_says(session.sql("DETACH o").await.unwrap_err(), &["in use"]);
    session.sql("USE lake; DETACH o; DETACH IF EXISTS o").await.unwrap();
    assert_eq!(session.sql("FROM o.s.t").await.unwrap_err().kind(), ErrorKind::NotFound);
}

#[tokio::test]
async fn a_transaction_reads_one_snapshot_of_each_and_writes_to_one() {
    let (test, mut session, location) = two_lakes().await;
    session.sql("BEGIN; INSERT INTO t FROM o.t").await.unwrap();
    Lake::open(&location)
        .await
        .unwrap()
        .session()
        .sql("INSERT INTO t VALUES ('later')")
        .await
        .unwrap();
    assert_eq!(rows(&mut session, "FROM o.t").await, ["other"]);
    assert_says(
        session.sql("INSERT INTO o.t VALUES ('x')").await.unwrap_err(),
        &["both lake and o"],
    );
    session.sql("COMMIT").await.unwrap_err();
    assert_eq!(
        (test.head().await, rows(&mut session, "SELECT count(*) FROM o.t").await),
        (1, vec!["2".into()])
    );

    session.sql("BEGIN; INSERT INTO o.t VALUES ('x')").await.unwrap();
    for sql in ["DETACH o".into(), format!("ATTACH OR REPLACE '{location}' AS o")] {
        assert_says(session.sql(&sql).await.unwrap_err(), &["not committed"]);
    }
    assert_eq!(rows(&mut session, "COMMIT; SELECT count(*) FROM o.t").await, ["3"]);
}

#[tokio::test]
async fn options_pin_guard_and_refuse() {
    let (test, mut session, location) = two_lakes().await;
    session
        .sql(&format!(
            "ATTACH '{location}' AS old (SNAPSHOT_VERSION 2); ATTACH '{location}' AS ro (READ_ONLY)"
        ))
        .await
        .unwrap();
    assert_eq!(rows(&mut session, "SHOW TABLES FROM old").await, ["t"]);
    let missing = format!("ducklake:sqlite:{}", test.path("missing.sqlite"));
    for (sql, kind) in [
        ("INSERT INTO old.t VALUES ('x')".into(), ErrorKind::ReadOnly),
        ("DROP TABLE ro.t".into(), ErrorKind::ReadOnly),
        (format!("ATTACH '{location}' AS O"), ErrorKind::AlreadyExists),
        (format!("ATTACH '{location}' AS temp"), ErrorKind::InvalidInput),
        (
            format!("ATTACH '{location}' AS p (DATA_PATH '{}')", test.path("elsewhere")),
            ErrorKind::InvalidInput,
        ),
        (format!("ATTACH '{location}' AS p (SNAPSHOT_VERSION 99)"), ErrorKind::NotFound),
        (format!("ATTACH '{missing}' (META_TYPE x)"), ErrorKind::Unsupported),
        (format!("ATTACH '{missing}' (READ_ONLY)"), ErrorKind::NotFound),
        (format!("ATTACH '{missing}' (CREATE_IF_NOT_EXISTS false)"), ErrorKind::NotFound),
        (format!("COPY t TO '{}'", test.path("o.sqlite.files/x.csv")), ErrorKind::InvalidInput),
        ("USE nowhere".into(), ErrorKind::NotFound),
    ] {
        assert_eq!(session.sql(&sql).await.unwrap_err().kind(), kind, "{sql}");
    }
    assert!(!std::path::Path::new(&test.path("missing.sqlite")).exists());

    let attach = format!("ATTACH '{location}'; INSERT INTO o.t VALUES ('x')");
    assert_eq!(
        test.lake.session().at(1).sql(&attach).await.unwrap_err().kind(),
        ErrorKind::ReadOnly
    );
    assert_says(
        test.lake.session().file_access(false).sql(&attach).await.unwrap_err(),
        &["the lake alone"],
    );
}

#[test]
fn a_script_written_for_duckdb_needs_no_lake() {
    let cli = Cli::empty();
    let script = "INSTALL ducklake; LOAD ducklake; SET TimeZone = 'UTC';
        ATTACH 'ducklake:sqlite:meta.sqlite' AS lake (DATA_PATH 'files/'); USE lake;
        CREATE TABLE IF NOT EXISTS t (n BIGINT); INSERT INTO t FROM range(20); SELECT count(*) AS n FROM t";
    for expected in ["n\n20\n", "n\n40\n"] {
        let run = Cli::finish(cli.command(&["sql", "--format", "csv", script]).env_remove("LAKE"));
        assert_eq!((run.code, run.out.as_str()), (0, expected), "{}", run.err);
    }
    assert_eq!(contents(&cli.path("files")).len(), 2);
}

#[tokio::test]
async fn temporary_objects_belong_to_their_session_and_make_no_snapshot() {
    let test = TestLake::new("CREATE TABLE t AS SELECT 'lasting' AS x").await;
    let mut session =
        OpenOptions::new().read_only(true).open(test.path("lake")).await.unwrap().session();
    let setup = "CREATE TEMP TABLE t AS SELECT 'temporary' AS x; CREATE TEMPORARY VIEW v AS FROM t, lake.t AS l;
        CREATE TEMP MACRO m(x) AS upper(x); CREATE TEMP TABLE big AS FROM range(1000); INSERT INTO big VALUES (1)";
    assert!(session.sql(setup).await.unwrap().commit.is_none());
    assert_eq!(
        rows(&mut session, "SELECT m(COLUMNS(*)), (SELECT count(*) FROM temp.big) FROM v").await,
        ["TEMPORARY|LASTING|1001"]
    );
    assert_eq!(test.rows("FROM t").await, ["lasting"]);
    assert_eq!(rows(&mut session, "BEGIN; DROP TABLE t; ROLLBACK; FROM t").await, ["temporary"]);
    assert_eq!(rows(&mut session, "DROP TABLE t; FROM t").await, ["lasting"]);
    assert_eq!(test.head().await, 1);

    // Rows outlive their session.
    let late = session.query("SELECT sum(range) FROM big").await.unwrap();
    drop(session);
    assert_eq!(lines(cells(late).await), ["499501"]);
}

#[test]
fn temporary_tables_serve_a_commit_and_leave_nothing_behind() {
    let (cli, scratch) = (Cli::empty(), tempfile::tempdir().unwrap());
    cli.ok(&["init"]);
    let script = "CREATE TEMP TABLE step AS FROM range(100); CREATE TABLE t AS FROM step; INSERT INTO step FROM t";
    let run =
        Cli::finish(cli.command(&["sql", script, "-m", "Derive"]).env("TMPDIR", scratch.path()));
    assert_eq!(run.err, "Committed snapshot 1 (Data Manager): Derive\n");
    assert_eq!(cli.csv(&["sql", "SHOW TABLES"]), ["name", "t"]);
    assert_eq!(scratch.path().read_dir().unwrap().count(), 0);
}
