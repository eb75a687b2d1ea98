//! An error points at its place in the user's SQL, and what is too large is refused at once.

use lake_engine::ErrorKind;

use crate::support::{Cli, TestLake, assert_says};

const SETUP: &str =
    "CREATE TABLE DM (USUBJID VARCHAR, AGE INTEGER); INSERT INTO dm VALUES ('a', 63);
    CREATE TABLE gone (x INTEGER); CREATE VIEW stale AS FROM gone; DROP TABLE gone;
    CREATE VIEW numbers AS SELECT usubjid::INTEGER AS n FROM dm; CREATE MACRO twice(x) AS x * 2";

#[tokio::test]
async fn each_kind_of_error_underlines_its_cause() {
    let test = TestLake::new(SETUP).await;
    // The place is marked by « and ».
    for (marked, says) in [
        ("SELECT usubjid,\n  «Agee» FROM dm", "there is no column Agee"),
        ("SELECT 'é😀', «d.Nope» FROM dm d", "there is no column d.Nope"),
        ("SELECT 1;\r\n-- two\r\nFROM «Main.Dmm»", "there is no table Main.Dmm"),
        ("SELECT «Strftme(age, '')» FROM dm", "did you mean strftime?"),
        ("SELECT 1 + «upper(age)» FROM dm", "upper cannot take (INTEGER)"),
        ("SELECT «age» FROM dm GROUP BY usubjid", "AGE must be in GROUP BY"),
        ("SELECT «age» FROM dm a, dm b", "write a.AGE or b.AGE"),
        ("FROM dm WHERE «max(age)» > 1", "an aggregate cannot be used in WHERE"),
        ("FROM dm WHERE «usubjid > age»", "cannot mix VARCHAR and INTEGER"),
        ("SELECT age FROM dm WHERE «Group» BY 1", "expected an expression, found Group"),
        ("SELECT age FROM dm ORDER BY «3»", "the select list has 1"),
        ("SELECT 1 «'»open", "never closed"),
        ("SELECT 1::«Integre»", "the type Integre is unknown"),
        ("CREATE TABLE t («order» INTEGER)", "write \"order\""),
        ("INSERT INTO dm VALUES ('b', 1), ('c', «'old'»)", "'old' does not fit the type INTEGER"),
        ("INSERT INTO «dn» VALUES (1)", "there is no table dn"),
        // These arise only as rows are computed.
        ("SELECT 1, «age * 2147483647» + 1 FROM dm", "overflow: 63 * 2147483647"),
        ("CREATE TABLE t AS SELECT «usubjid::DATE» FROM dm", "'a' does not fit the type DATE"),
        ("SELECT «(FROM range(2))»", "has several rows"),
        // These lie in stored SQL.
        ("FROM dm, «stale»", "in view stale: there is no table gone"),
        ("SELECT n FROM «numbers»", "'a' does not fit the type INTEGER"),
        ("SELECT «twice(usubjid)» FROM dm", "in macro twice: * cannot take (VARCHAR, INTEGER)"),
        ("SELECT twice(«agee») FROM dm", "there is no column agee"),
    ] {
        let error = test.error(&marked.replace(['«', '»'], "")).await;
        let (before, rest) = marked.split_once('«').unwrap();
        let place = rest.split_once('»').unwrap().0;
        let position = error.position().unwrap_or_else(|| panic!("{marked}: {error}"));
        let found = (position.line(), position.column(), position.to_string().matches('^').count());
        let column = before.rsplit('\n').next().unwrap().chars().count() as u64 + 1;
        assert_eq!(found, (before.split('\n').count() as u64, column, place.len()), "{error}");
        assert_says(&error, &[says]);
    }
}

#[test]
fn a_script_names_its_file_and_the_line_of_the_fault() {
    let cli = Cli::empty();
    cli.ok(&["init"]);
    let script = "CREATE TABLE dm (AGE INTEGER);\n\nSELECT age,\n\tAgee + 1\nFROM dm;\n";
    std::fs::write(cli.path("report.sql"), script).unwrap();
    assert_eq!(
        cli.fails(1, &["sql", "-f", "report.sql"]),
        "Committed snapshot 1 (Data Manager)\n\
         error: report.sql: line 4: there is no column Agee\n  4 |  Agee + 1\n    |  ^^^^\n\
         hint: did you mean AGE?\n"
    );
}

#[tokio::test]
async fn what_is_within_the_limits_runs_on_a_small_stack() {
    let test = TestLake::new(SETUP).await;
    for (sql, expected) in [
        (format!("SELECT age{} FROM dm", " + 1".repeat(395)), "458"),
        (format!("SELECT age = 63{} FROM dm", " IS NOT NULL".repeat(395)), "true"),
        (format!("SELECT length(age{}) FROM dm", " || 'x'".repeat(395)), "397"),
        (
            format!(
                "SELECT {}age{} FROM dm",
                "CASE WHEN age > 0 THEN ".repeat(95),
                " END".repeat(95)
            ),
            "63",
        ),
        (format!("SELECT {}age{} FROM dm", "abs(".repeat(95), ")".repeat(95)), "63"),
        (format!("{}SELECT age FROM dm{}", "FROM (".repeat(45), ")".repeat(45)), "63"),
        (format!("SELECT age FROM dm WHERE age = 63{}", " OR age = 1".repeat(3000)), "63"),
        (format!("SELECT count(*) FROM (SELECT 1{})", " UNION ALL SELECT 1".repeat(500)), "501"),
    ] {
        assert_eq!(test.rows(&sql).await, [expected]);
    }
}

#[tokio::test]
async fn what_is_past_them_is_refused() {
    let test = TestLake::new(SETUP).await;
    test.run("CREATE MACRO endless(x) AS x; CREATE OR REPLACE MACRO endless(x) AS endless(x)")
        .await;
    let nest = |open: &str, core: &str, close: &str, n| {
        format!("{}{core}{}", open.repeat(n), close.repeat(n))
    };
    let doubling = |step: fn(usize) -> String| (1..40).map(step).collect::<String>();
    for (sql, says) in [
        (format!("SELECT {}", nest("(", "1", ")", 100_000)), "nested too deeply"),
        (format!("SELECT {}", nest("[", "1", "]", 100_000)), "nested too deeply"),
        (format!("SELECT {}1", "NOT ".repeat(100_000)), "nested too deeply"),
        (format!("SELECT 1{}", "::INT".repeat(100_000)), "nested too deeply"),
        (format!("SELECT 1::INT{}", "[]".repeat(100_000)), "nested too deeply"),
        (nest("FROM (", "FROM dm", ")", 100_000), "nested too deeply"),
        (format!("FROM dm{}", " CROSS JOIN dm".repeat(100_000)), "nested too deeply"),
        (format!("FROM dm{}", " EXCEPT FROM dm".repeat(100_000)), "nested too deeply"),
        (
            format!("SELECT {}", nest("CASE ", "1", " WHEN 1 THEN 1 WHEN 2 THEN 2 END", 60)),
            "nested too deeply",
        ),
        (format!("SELECT age{} FROM dm", " + 1".repeat(400)), "400 operators in a row"),
        ("SELECT endless(1)".into(), "nested too deeply"),
        (
            nest(&format!("SELECT age{} AS age FROM (", " + 1".repeat(300)), "FROM dm", ")", 20),
            "nested too deeply",
        ),
        (format!("SELECT {} FROM dm", nest("nullif(", "age", ", 1)", 60)), "too large"),
        (
            format!(
                "SELECT age AS a0{} FROM dm",
                doubling(|n| format!(", a{0} + a{0} AS a{n}", n - 1))
            ),
            "too large",
        ),
        (
            format!(
                "WITH c0 AS (SELECT 1){} FROM c39",
                doubling(|n| format!(", c{n} AS (FROM c{0} UNION ALL FROM c{0})", n - 1))
            ),
            "too large",
        ),
    ] {
        let error = test.error(&sql).await;
        assert_says(&error, &[says]);
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(error.to_string().len() < 500, "{error}");
    }
}

#[tokio::test]
async fn what_the_manual_lists_as_missing_is_refused() {
    let test = TestLake::new(SETUP).await;
    for sql in [
        "FROM dm USING SAMPLE 1",
        "FROM dm TABLESAMPLE 10%",
        "FROM dm LIMIT 10%",
        "FROM dm ORDER BY usubjid COLLATE nocase",
        "SELECT sum(age) OVER (ROWS 1 PRECEDING EXCLUDE CURRENT ROW) FROM dm",
        "SELECT lag(age, age) OVER () FROM dm",
        "SELECT (SELECT sum(dm.age)) FROM dm",
        "SELECT usubjid -> 'a' FROM dm",
        "SELECT '29/02/24'::DATE",
        "SELECT '10:30:00 PM'::TIME",
        "SELECT {'a': 1, 'b': 2}::STRUCT(a INTEGER)",
        "SELECT 0x1F",
        "SET TimeZone = 'Europe/Oslo'",
        "DELETE FROM dm RETURNING *",
        "ALTER TABLE dm ALTER age TYPE DOUBLE USING age / 2",
    ] {
        let error = test.error(sql).await;
        assert!(
            matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::InvalidInput),
            "{error}"
        );
        assert!(error.position().is_some(), "{sql}: {error}");
    }
}
