//! Checks, as the R package ducklake stores them.

use lake_engine::{CHECKS_SCHEMA, ErrorKind};

use crate::support::{Cli, DuckDb, TestLake, assert_says, contents};

const DM: &str = "CREATE TABLE dm (USUBJID VARCHAR, AGE INTEGER); INSERT INTO dm VALUES ('01', 63), ('02', NULL)";
const ADULTS: [&str; 9] = [
    "check",
    "add",
    "adults",
    "--table",
    "DM",
    "--rule",
    "age >= 18 -- years",
    "--label",
    "Adults' ages",
];
const UNIQUE: &str = "CREATE SCHEMA IF NOT EXISTS checks; CREATE VIEW checks.once AS SELECT USUBJID FROM dm GROUP BY 1 HAVING count(*) > 1";

#[test]
fn checks_are_added_listed_run_and_dropped() {
    let cli = Cli::with_lake(DM);
    assert_says(cli.fails(1, &["check", "run"]), &["no schema checks"]);
    assert_eq!(cli.csv(&["check", "list"]), ["check,label,sql"]);
    assert_says(cli.ok(&ADULTS).err, &["Committed snapshot 3"]);
    cli.ok(&["sql", UNIQUE]);
    assert_eq!(
        cli.csv(&["check", "run"]),
        ["check,label,n_fail", "adults,Adults' ages,0", "once,,0"]
    );

    cli.ok(&["sql", "INSERT INTO dm VALUES ('03', 7), ('04', 17)"]);
    let run = |args: &[&str]| {
        let run = cli.run(&[&["check", "run", "--format", "csv"], args].concat());
        (run.code, run.out)
    };
    assert_eq!(run(&[]), (1, "check,label,n_fail\nadults,Adults' ages,2\nonce,,0\n".into()));
    assert_eq!(run(&["--rows"]), (1, "USUBJID,AGE\n03,7\n04,17\n".into()));
    assert_eq!((run(&["ONCE"]).0, run(&["--at", "3", "--read-only"]).0), (0, 0));
    cli.ok(&[&ADULTS[..], &["--columns", "usubjid"]].concat());
    assert_eq!(run(&["adults", "--rows"]).1, "USUBJID\n03\n04\n");
    assert_says(cli.fails(1, &["check", "run", "adult"]), &["did you mean adults?"]);

    // One that is named like its table does not read itself.
    cli.ok(&[
        "check",
        "add",
        "dm",
        "--table",
        "dm",
        "--rule",
        "AGE < 60",
        "--label",
        "L",
        "--schema",
        "soft \"ones\"",
    ]);
    assert_eq!(run(&["--schema", "soft \"ones\"", "--rows"]), (1, "USUBJID,AGE\n01,63\n".into()));

    cli.ok(&["sql", "ALTER TABLE dm DROP AGE"]);
    assert_says(cli.fails(1, &["check", "run"]), &["cannot run check adults", "no column age"]);
    assert_says(cli.fails(1, &["check", "drop", "once", "twice"]), &["no check twice"]);
    cli.ok(&["check", "drop", "adults", "once"]);
    assert_eq!(run(&[]), (0, "check,label,n_fail\n".into()));
}

#[test]
fn a_wrong_check_is_refused_and_leaves_nothing() {
    let cli = Cli::with_lake(DM);
    for (options, cause) in [
        (&["--table", "dm", "--rule", "true); DROP TABLE dm; SELECT (1"][..], "syntax error"),
        (&["--table", "dm", "--rule", "true) OR (false"], "syntax error"),
        (&["--table", "dm", "--rule", "AGES > 1"], "did you mean AGE?"),
        (&["--table", "dm", "--rule", "count(*) > 1"], "aggregate"),
        (&["--table", "dm", "--rule", "true", "--columns", "nope"], "no column nope"),
        (&["--table", "md", "--rule", "true"], "no table md"),
        (&["--query", "FROM dm; DROP TABLE dm"], "syntax error"),
    ] {
        assert_says(
            cli.fails(1, &[&["check", "add", "c", "--label", "L"], options].concat()),
            &["cannot add check c", cause],
        );
    }
    assert_says(
        cli.fails(1, &["check", "add", "c", "--query", "FROM dm", "--label", " "]),
        &["needs a label"],
    );
    cli.fails(2, &["check", "add", "c", "--query", "FROM dm"]);
    assert_eq!(cli.csv(&["log"]).len(), 1 + 3);
}

#[test]
fn any_write_that_fails_a_required_check_is_rolled_back() {
    let cli = Cli::with_lake(&format!(
        "{DM}; CREATE TABLE raw AS FROM dm; CREATE TABLE made AS FROM raw; UPDATE raw SET AGE = 7"
    ));
    assert_says(
        cli.fails(1, &["sql", "--check", "DELETE FROM dm"]),
        &["nothing was committed", "no schema checks"],
    );
    cli.ok(&ADULTS);
    cli.ok(&["check", "add", "made", "--table", "made", "--rule", "AGE > 7", "--label", "L"]);
    cli.ok(&["sql", "UPDATE dm SET AGE = 7; UPDATE dm SET AGE = 70"]);
    let many: String = (0..30).map(|id| format!("S{id},7\n")).collect();
    cli.write("new.csv", format!("USUBJID,AGE\n{many}"));
    let before = (
        cli.csv(&["log"]),
        contents(&cli.path("study")).into_keys().filter(|path| path.starts_with("data")).count(),
    );
    for (write, said) in [
        (
            &["import", "new.csv", "--into", "dm", "--mode", "append"][..],
            "30 rows fail check adults\n\nadults (Adults' ages): 30 rows",
        ),
        (&["apply", "dm", "new.csv", "--by", "USUBJID", "--mode", "upsert"], "│ S"),
        (
            &[
                "sql",
                "-m",
                "Both",
                "INSERT INTO dm VALUES ('ok', 50); INSERT INTO dm VALUES ('young', 7)",
            ],
            "│ young   │   7 │",
        ),
        (&["sql", "BEGIN; UPDATE dm SET AGE = 7; COMMIT"], "2 rows fail"),
        (&["restore", "dm", "--to", "8"], "2 rows fail"),
        (&["rebuild"], "fail check made"),
        (&["sql", "DROP TABLE dm"], "cannot run check adults"),
    ] {
        assert_says(
            cli.fails(1, &[write, &["--check"]].concat()),
            &["nothing was committed", said],
        );
    }
    assert_eq!(
        (
            cli.csv(&["log"]),
            contents(&cli.path("study"))
                .into_keys()
                .filter(|path| path.starts_with("data"))
                .count()
        ),
        before
    );
    cli.ok(&[
        "sql",
        "--check",
        "-m",
        "Mended in time",
        "UPDATE dm SET AGE = 7; UPDATE dm SET AGE = 71",
    ]);

    cli.ok(&[
        "sql",
        "--record-checks",
        "UPDATE dm SET AGE = 7",
        "--extra-info",
        r#"{"ticket":1.50}"#,
    ]);
    let info = cli.csv(&["sql", "SELECT max(commit_extra_info) FROM snapshots()"]);
    assert_eq!(
        info[1].replace("\"\"", "'"),
        "\"{'checks_failed':[{'check':'adults','n_fail':2}],'ticket':1.50}\""
    );
}

#[tokio::test]
async fn a_gate_sees_pending_writes_and_holds_against_a_race() {
    let test = TestLake::new(&format!("{DM}; {UNIQUE}")).await;
    let mut session = test.lake.session();
    session
        .sql("BEGIN; INSERT INTO dm VALUES ('01', 1); CALL lake.require_checks()")
        .await
        .unwrap();
    let counts =
        crate::support::cells(session.query("FROM lake.run_checks()").await.unwrap()).await;
    assert_eq!(crate::support::lines(counts), ["once|NULL|1"]);
    let error = session.sql("COMMIT").await.unwrap_err();
    assert_eq!(
        (error.kind(), error.failed_checks()[0].sample.num_rows()),
        (ErrorKind::CheckFailed, 1)
    );
    assert_says(test.error("CALL lake.require_checks()").await, &["no transaction"]);

    let [mut first, mut second] = [0, 1].map(|_| test.lake.begin().require_checks(CHECKS_SCHEMA));
    for tx in [&mut first, &mut second] {
        tx.sql("INSERT INTO dm VALUES ('03', 30)").await.unwrap();
    }
    first.commit().await.unwrap();
    assert_eq!(second.commit().await.unwrap_err().kind(), ErrorKind::Conflict);
    assert_eq!(test.rows("SELECT count(*) FROM dm").await, ["3"]);

    assert_says(
        test.error("CREATE VIEW checks.circle AS FROM run_checks()").await,
        &["cannot be used in a check"],
    );
}

#[test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
fn each_engine_runs_the_others_checks() {
    let cli = Cli::with_lake(&format!("{DM}, ('03', 7)"));
    cli.ok(&ADULTS);
    let mut duck = DuckDb::on(&cli.1);
    assert_eq!(duck.rows("FROM checks.adults"), ["03|7"]);
    assert_eq!(
        duck.rows("SELECT view_name, comment FROM duckdb_views() WHERE schema_name = 'checks'"),
        ["adults|Adults' ages"]
    );
    // As R's create_check() writes it.
    duck.rows(
        "CREATE VIEW checks.known AS SELECT USUBJID FROM lake.main.dm WHERE NOT ((AGE IS NULL) = false AND USUBJID IN ('01', '02'));
         COMMENT ON VIEW checks.known IS 'From R'",
    );
    assert_eq!(
        cli.run(&["check", "run", "known", "--format", "csv"]).out,
        "check,label,n_fail\nknown,From R,2\n"
    );
}

#[tokio::test]
async fn each_required_schema_counts_and_a_check_hides_no_table() {
    let test = TestLake::new(&format!("{DM}; CREATE SCHEMA more")).await;
    let mut tx = test.lake.begin();
    let query = "WITH young AS (FROM dm WHERE AGE < 18), dm AS (FROM young) FROM dm";
    tx.add_check("checks", "dm", "Adults", &lake_engine::Rule::Query(query.into())).await.unwrap();
    tx.commit().await.unwrap();
    let mut tx = test.lake.begin().require_checks("checks").require_checks("more");
    tx.sql("INSERT INTO dm VALUES ('03', 7)").await.unwrap();
    assert_eq!(tx.commit().await.unwrap_err().failed_checks()[0].n_fail, 1);
}
