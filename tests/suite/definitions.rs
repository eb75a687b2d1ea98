//! Views, macros and defaults: their history, their labels, and DuckDB on the same lake.

use lake_engine::datafusion::prelude::SessionContext;
use lake_engine::{ErrorKind, LABEL_KEY, Rows};

use crate::support::{DuckDb, TestLake, assert_says, cells, lines};

const DM: &str = "CREATE TABLE dm AS FROM (VALUES ('01', 63), ('02', 81)) t(USUBJID, AGE);
    COMMENT ON COLUMN dm.age IS 'Age'";

#[tokio::test]
async fn a_view_is_versioned_and_its_star_follows_the_table() {
    let test = TestLake::new(DM).await;
    test.run("CREATE VIEW v AS FROM dm WHERE age > 70; COMMENT ON VIEW v IS 'Older'").await;
    test.run("CREATE OR REPLACE TABLE dm AS SELECT *, age / 2 AS half FROM dm").await;
    assert_eq!(test.rows("FROM v").await, ["02|81|40.5"]);
    test.run("CREATE OR REPLACE VIEW v (id) AS FROM dm; CREATE VIEW IF NOT EXISTS v AS SELECT 1")
        .await;
    assert_eq!(test.names("FROM v").await, ["id", "AGE", "half"]);
    assert_eq!(test.lake.latest().describe("v").await.unwrap().label.as_deref(), Some("Older"));
    test.run("DROP VIEW v; DROP VIEW IF EXISTS v").await;

    assert_eq!(test.head().await, 7);
    assert_eq!(test.error("FROM v").await.kind(), ErrorKind::NotFound);
    assert_eq!(test.rows("FROM v AT (VERSION => 3)").await, ["02|81"]);
    assert_eq!(test.rows("SELECT count(*) FROM v AT (VERSION => 6)").await, ["2"]);
    assert_eq!(test.lake.at(3).describe("v").await.unwrap().label, None);
    let history = test.lake.latest().table_snapshots("v").await.unwrap();
    assert_eq!(history.iter().map(|snapshot| snapshot.id).collect::<Vec<_>>(), [3, 4, 6, 7]);
}

#[tokio::test]
async fn labels_pass_through_views_into_tables_frames_and_other_contexts() {
    let test = TestLake::new(DM).await;
    test.run("CREATE VIEW v AS SELECT age, age / 2 AS half FROM dm; CREATE VIEW w AS FROM v; CREATE TABLE t AS FROM w").await;
    for name in ["v", "w", "t"] {
        let columns = test.lake.latest().describe(name).await.unwrap().columns;
        assert_eq!(
            columns.iter().map(|c| c.label.as_deref()).collect::<Vec<_>>(),
            [Some("Age"), None]
        );
    }
    let frame = test.lake.latest().table("w").await.unwrap();
    assert_eq!(frame.schema().field(0).metadata()[LABEL_KEY], "Age");
    assert_eq!(frame.count().await.unwrap(), 2);

    let context = SessionContext::new();
    test.lake.register(&context, "study").unwrap();
    let frame = context.sql("SELECT half FROM study.main.w WHERE half > 40").await.unwrap();
    assert_eq!(lines(cells(Rows::from(frame.execute_stream().await.unwrap())).await), ["40.5"]);
}

#[tokio::test]
async fn a_view_means_the_same_in_every_session() {
    let test = TestLake::new(DM).await;
    test.run("CREATE SCHEMA s; CREATE TABLE s.t AS SELECT 's' AS x; CREATE TABLE t AS SELECT 'main' AS x;
              CREATE VIEW s.near AS FROM t; CREATE VIEW far AS FROM t; CREATE VIEW s.up AS SELECT count(*) FROM dm").await;
    let mut session = test.lake.session();
    session.sql("CREATE TEMP TABLE t AS SELECT 'temp' AS x; USE s").await.unwrap();
    let query = "WITH dm AS (SELECT 1) FROM t, near, far, up";
    assert_eq!(lines(cells(session.query(query).await.unwrap()).await), ["temp|s|main|2"]);
    for sql in ["CREATE VIEW main.v AS FROM near", "CREATE VIEW v AS FROM temp.t"] {
        assert_eq!(session.sql(sql).await.unwrap_err().kind(), ErrorKind::NotFound, "{sql}");
    }
}

#[tokio::test]
async fn a_transaction_commits_only_what_is_left_of_its_definitions() {
    let test = TestLake::new(DM).await;
    test.run("BEGIN; CREATE SCHEMA s; CREATE VIEW s.v AS SELECT 1; COMMENT ON VIEW s.v IS 'x';
              CREATE OR REPLACE VIEW s.v AS SELECT 2; CREATE MACRO s.m() AS 1; CREATE OR REPLACE MACRO s.m() AS 3;
              CREATE VIEW gone AS SELECT s.m(); DROP VIEW gone; COMMIT").await;
    assert_eq!(test.rows("SELECT *, s.m() FROM s.v").await, ["2|3"]);
    assert_eq!(
        test.rows("SELECT table_comment FROM information_schema.tables WHERE table_name = 'v'")
            .await,
        ["x"]
    );
    let count =
        |table| test.deployment.in_catalog(&format!("SELECT count(*) FROM {table}")).concat();
    assert_eq!(["ducklake_view", "ducklake_macro"].map(count), ["1", "1"]);
}

#[tokio::test]
async fn definitions_conflict_with_what_took_their_name_or_their_schema() {
    for (ours, theirs) in [
        ("CREATE VIEW x AS SELECT 1", "CREATE TABLE X (a INTEGER)"),
        ("CREATE MACRO x() AS 1", "CREATE MACRO x() AS 2"),
        ("CREATE VIEW s.x AS SELECT 1", "DROP SCHEMA s"),
        ("CREATE MACRO s.x() AS 1", "DROP SCHEMA s"),
        ("COMMENT ON VIEW v IS 'x'", "DROP VIEW v"),
        ("CREATE OR REPLACE VIEW v AS SELECT 2", "CREATE OR REPLACE VIEW v AS SELECT 3"),
        ("CREATE OR REPLACE VIEW v AS SELECT 2", "COMMENT ON VIEW v IS 'lost otherwise'"),
    ] {
        let test = TestLake::new("CREATE SCHEMA s; CREATE VIEW v AS SELECT 1").await;
        let mut tx = test.lake.begin();
        tx.sql(ours).await.unwrap();
        test.run(theirs).await;
        assert_eq!(
            tx.commit().await.map(drop).map_err(|e| e.kind()),
            Err(ErrorKind::Conflict),
            "{ours}"
        );
    }
}

#[tokio::test]
async fn what_duckdb_could_not_load_or_run_is_never_stored() {
    let test =
        TestLake::new(&format!("{DM}; CREATE VIEW v AS FROM dm; CREATE VIEW w AS FROM v")).await;
    let deep = format!("CREATE MACRO m(x) AS x{}", " + 1".repeat(500));
    for (sql, says) in [
        ("CREATE MACRO m(x := NULL) AS x", "not NULL"),
        ("CREATE MACRO m(x := [1]) AS x", "nested"),
        ("CREATE MACRO m(x := now()) AS x", "only a constant"),
        ("CREATE MACRO m(x INTEGER[]) AS x", "nested type"),
        ("CREATE MACRO m(x, X) AS x", "named twice"),
        ("CREATE MACRO m(x := 1, y) AS x", "needs a default"),
        ("CREATE MACRO m(x) AS x, (y) AS y", "must differ"),
        ("CREATE MACRO m(x) AS y", "there is no column y"),
        ("CREATE MACRO m() AS TABLE PIVOT dm ON age", "must list its values"),
        (&deep, "400 operators"),
        // DuckDB's parser refuses these, though nothing here needs to bind them.
        ("CREATE MACRO m(x) AS sum(x IGNORE NULLS)", "IGNORE NULLS"),
        ("CREATE MACRO m(x) AS ifnull(x)", "cannot take these arguments"),
        ("CREATE MACRO m(x) AS row_number(DISTINCT x) OVER ()", "cannot take these arguments"),
        ("CREATE MACRO m(x) AS sum(x) OVER (ORDER BY ALL)", "a window cannot be defined by"),
        ("CREATE MACRO m() AS TABLE SELECT #0 FROM dm", "position of a column"),
        ("CREATE MACRO m() AS TABLE SELECT 1 AS \"\"", "expected a name"),
        ("CREATE MACRO m() AS TABLE SELECT main.dm.* FROM dm", "too many parts"),
        ("CREATE MACRO m() AS TABLE SELECT * EXCLUDE (age, age) FROM dm", "named twice"),
        ("CREATE MACRO m() AS TABLE VALUES (1), (1, 2)", "the first has 1"),
        ("CREATE MACRO m() AS TABLE FROM dm PIVOT (count(*) FOR 1 IN (1))", "no constant"),
        (
            "CREATE MACRO m() AS TABLE WITH RECURSIVE r AS (SELECT 1 UNION ALL FROM r LIMIT 3) FROM r",
            "cannot have ORDER BY, LIMIT",
        ),
        ("CREATE VIEW p AS PIVOT dm ON age", "must list its values"),
        ("CREATE VIEW p AS SELECT nope FROM dm", "there is no column nope"),
        ("CREATE VIEW p (a, b, c) AS FROM dm", "3 column names"),
        ("CREATE OR REPLACE VIEW v AS FROM w", "reads itself"),
        ("CREATE OR REPLACE VIEW dm AS SELECT 1", "table dm already exists"),
        ("INSERT INTO v VALUES ('03', 1)", "v is a view"),
        ("COMMENT ON COLUMN v.age IS 'x'", "v is a view"),
        ("DROP VIEW IF EXISTS dm", "dm is a table"),
        ("CREATE TABLE t (a INTEGER DEFAULT b)", "there is no column b"),
    ] {
        assert_says(test.error(sql).await, &[says]);
    }
    assert_eq!(test.head().await, 4);
}

const SHARED: &str = r#"
    CREATE SCHEMA "my s";
    CREATE TABLE "my s"."select" AS SELECT 'lake.x' AS "a""b", 1e0 AS "year";
    CREATE VIEW "my s"."a,""view" ("x,y", "z""") AS SELECT lake."my s"."select"."a""b", year / 4 FROM lake."my s"."select";
    COMMENT ON VIEW "my s"."a,""view" IS 'It''s odd';
    CREATE MACRO defaults(a, b := 'it''s', c := -1.50, d DATE := DATE '2024-02-29', e := 'NULL') AS concat_ws('/', a, b, c, d + 1, e);
    CREATE MACRO kind(x INTEGER) AS 'number', (x VARCHAR) AS 'text', (x, y) AS [v * y FOR v IN x IF v > 1];
    CREATE MACRO "first n"(n) AS TABLE FROM range(10) ORDER BY ALL DESC LIMIT n;
    CREATE TABLE filled (a INTEGER, b VARCHAR DEFAULT upper('x') || 1, c BOOLEAN DEFAULT random() < 2,
        d DATE DEFAULT DATE '2024-01-31' + 29, e BOOLEAN DEFAULT true, f BOOLEAN DEFAULT current_date > '2020-01-01',
        g INTERVAL DEFAULT INTERVAL 2 DAY)"#;

/// Each with what it must give, in a lake that is attached as `other`.
const SHARED_READS: [(&str, &str); 7] = [
    (r#"SELECT "x,y", "z""" FROM "my s"."a,""view""#, "lake.x|0.25"),
    ("SELECT comment FROM duckdb_views() WHERE database_name = 'other'", "It's odd"),
    ("SELECT defaults(1)", "1/it's/-1.50/2024-03-01/NULL"),
    ("SELECT defaults(1, e := 2)", "1/it's/-1.50/2024-03-01/2"),
    ("SELECT kind(1), kind('a'), kind([1, 2, 3], 2)", "number|text|[4, 6]"),
    (r#"SELECT sum(range) FROM "first n"(2)"#, "17"),
    (
        "INSERT INTO filled (a) VALUES (1); SELECT DISTINCT * FROM filled",
        "1|X1|true|2024-02-29|true|true|2 days",
    ),
];

async fn both_read_it(test: &TestLake) {
    let attach = format!("{}; USE other", test.deployment.attach("other"));
    let (mut duck, mut session) = (DuckDb::for_lake(&test.deployment), test.lake.session());
    duck.rows(&attach);
    session.sql(&format!("{attach}; DETACH lake")).await.unwrap();
    for (sql, expected) in SHARED_READS {
        assert_eq!(duck.rows(sql), [expected], "DuckDB: {sql}");
        assert_eq!(
            lines(cells(session.sql(sql).await.unwrap().rows.unwrap()).await),
            [expected],
            "{sql}"
        );
    }
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn duckdb_uses_our_views_macros_and_defaults_under_another_name() {
    let test = TestLake::new(SHARED).await;
    both_read_it(&test).await;
    let mut duck = DuckDb::on(&test.deployment);
    test.run("CREATE OR REPLACE MACRO kind(x) AS 'new'; DROP SCHEMA \"my s\" CASCADE").await;
    assert_eq!(duck.rows("SELECT kind(1), (SELECT count(*) FROM duckdb_views() WHERE NOT internal AND database_name = 'lake')"), ["new|0"]);
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn we_use_duckdbs() {
    let test = TestLake::new("").await;
    DuckDb::on(&test.deployment).rows(SHARED);
    both_read_it(&test).await;
}

#[tokio::test]
async fn a_view_that_cannot_be_parsed_fails_alone() {
    let test = TestLake::new(&format!("{DM}; CREATE VIEW v AS FROM dm")).await;
    test.deployment
        .in_catalog(r#"UPDATE ducklake_view SET "sql" = 'SELECT * FROM dm USING SAMPLE 1'"#);
    let lake = lake_engine::Lake::open(&test.deployment.location).await.unwrap();
    assert_says(lake.latest().query("FROM v").await.unwrap_err(), &["in view v: USING SAMPLE"]);
    let listed =
        lake.latest().query("SELECT name, len(column_names) FROM (SHOW ALL TABLES)").await.unwrap();
    assert_eq!(lines(cells(listed).await), ["dm|2", "v|0"]);
}
