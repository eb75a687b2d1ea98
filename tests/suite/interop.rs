//! Real DuckDB, live on the same lake: it reads what we write, writes on, and we read that.

use lake_engine::Lake;

use crate::support::{DuckDb, TestLake, VALUES, agree, assert_says, quoted, repository, shared};

fn insert_values(table: &str, values: &[&str]) -> String {
    let rows: Vec<_> = values
        .iter()
        .enumerate()
        .map(|(index, value)| format!("({index}, {})", quoted(value)))
        .collect();
    format!("INSERT INTO {table} VALUES {}, (99, NULL)", rows.join(", "))
}

/// DuckDB answers from our statistics, so its filters and extremes test those too.
async fn check_every_type(inlining_limit: &str) {
    let test = TestLake::new("").await;
    test.set_option("data_inlining_row_limit", inlining_limit);
    let mut tx = test.lake.begin();
    for (index, (type_name, values)) in VALUES.iter().enumerate() {
        let table = format!("t{index}");
        tx.sql(&format!(
            "CREATE TABLE {table} (id INTEGER, v {type_name}); {}",
            insert_values(&table, values)
        ))
        .await
        .unwrap();
    }
    tx.commit().await.unwrap();
    assert_eq!(test.data_files().len(), if inlining_limit == "0" { VALUES.len() } else { 0 });

    let mut duck = DuckDb::on(&test.deployment);
    for (index, (type_name, values)) in VALUES.iter().enumerate() {
        let expected: Vec<_> =
            values.iter().map(|value| vec![Some(value.to_string())]).chain([vec![None]]).collect();
        let query = format!("SELECT v FROM t{index} ORDER BY id");
        assert_eq!(duck.cells(&query), expected, "DuckDB reads {type_name}");
        assert_eq!(test.cells(&query).await, expected, "we read {type_name}");

        let mut checks = vec![format!("(SELECT count(*) FROM t{index} WHERE v IS NULL) = 1")];
        let literals: Vec<_> =
            values.iter().map(|value| format!("CAST({} AS {type_name})", quoted(value))).collect();
        checks.extend(
            literals
                .iter()
                .map(|literal| format!("(SELECT count(*) FROM t{index} WHERE v = {literal}) = 1")),
        );
        for extreme in ["min", "max"] {
            checks.push(format!("(SELECT {extreme}(v) FROM t{index}) = (SELECT {extreme}(x) FROM unnest([{}]) u(x))", literals.join(", ")));
        }
        assert_eq!(
            duck.rows(&format!("SELECT {}", checks.join(", "))),
            [vec!["true"; checks.len()].join("|")],
            "{type_name}"
        );
    }
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn duckdb_reads_every_type_that_we_inline() {
    check_every_type("10").await;
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn duckdb_reads_every_type_that_we_write_to_parquet() {
    check_every_type("0").await;
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn copy_to_parquet_keeps_every_type() {
    let test = TestLake::new("").await;
    let mut duck = DuckDb::start(test.path(""));
    for (type_name, values) in VALUES.iter().filter(|(name, _)| !name.contains("HUGEINT")) {
        let file = quoted(&test.path("out.parquet"));
        test.run(&format!(
            "CREATE OR REPLACE TABLE t (id INTEGER, v {type_name}); {}; COPY t TO {file}",
            insert_values("t", values)
        ))
        .await;
        let expected: Vec<_> = values.iter().copied().chain(["NULL"]).collect();
        assert_eq!(duck.rows(&format!("SELECT v FROM {file}")), expected, "{type_name}");
        assert_eq!(test.rows(&format!("SELECT v FROM {file}")).await, expected, "{type_name}");

        duck.rows(&format!("COPY (SELECT NULL::{type_name} AS v) TO 'own.parquet'"));
        let type_of = |file| format!("SELECT column_type FROM (DESCRIBE SELECT v FROM {file})");
        assert_eq!(
            duck.rows(&type_of(file.as_str())),
            duck.rows(&type_of("'own.parquet'")),
            "{type_name}"
        );
    }
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn awkward_strings_survive_inside_inlined_values() {
    let pieces = ["\\", "'", "\"", ",", " ", "]", "}", "=", ":", "NULL", "\n", "é", "("];
    let (test, mut duck) = shared("CREATE TABLE t (s VARCHAR, l VARCHAR[][], r STRUCT(a VARCHAR, b VARCHAR[]), m MAP(VARCHAR, VARCHAR))").await;
    test.set_option("data_inlining_row_limit", "5000");
    let list = pieces.map(quoted).join("), (");
    // DuckDB cannot read a bracket that is inlined two levels deep, so those rows go to a file.
    for (filter, files) in [("NOT", 0), ("", 1)] {
        test.run(&format!(
            "INSERT INTO t WITH p(x) AS (VALUES (''), ({list})), \
             w(s) AS (SELECT DISTINCT a.x || b.x || c.x FROM p a, p b, p c) \
             SELECT s, [[s, s]], {{'a': s, 'b': [s]}}, map([s], [s]) FROM w \
             WHERE {filter} regexp_matches(s, '[\\]}}(]')"
        ))
        .await;
        assert_eq!(test.data_files().len(), files);
    }
    let count = 1 + 13 + 13 * 13 + 13 * 13 * 13;
    let intact = "SELECT count(*) FROM t WHERE l[1][2] = s AND r.a = s AND r.b[1] = s AND map_keys(m)[1] = s AND map_values(m)[1] = s";
    assert_eq!(duck.rows(intact), [count.to_string()]);
    assert_eq!(test.rows(intact).await, [count.to_string()]);

    // And back, in the forms that DuckDB writes.
    duck.rows("CALL lake.set_option('data_inlining_row_limit', 5000); INSERT INTO t FROM t");
    assert_eq!(test.data_files().len(), 1);
    assert_eq!(test.rows(intact).await, [(2 * count).to_string()]);
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn the_engines_take_turns_on_one_table() {
    let (test, mut duck) = shared("CREATE TABLE t (id INTEGER, v VARCHAR)").await;
    let steps = [
        (true, "INSERT INTO t VALUES (1, 'a'), (2, 'b')", 2),
        (false, "INSERT INTO t VALUES (3, 'c')", 3),
        (true, "INSERT INTO t VALUES (-5, NULL)", 4),
        (true, "INSERT INTO t SELECT range, 'ours' FROM range(100, 130)", 34),
        (false, "DELETE FROM t WHERE id BETWEEN 100 AND 111", 22),
        (false, "UPDATE t SET v = 'new' WHERE id IN (2, 120)", 22),
        (false, "ALTER TABLE t ADD COLUMN n INTEGER DEFAULT 7", 22),
        (true, "INSERT INTO t (id) VALUES (1000)", 23),
        (false, "ALTER TABLE t RENAME COLUMN v TO w", 23),
        (true, "INSERT INTO t SELECT range, 'more', range FROM range(200, 220)", 43),
        (false, "CHECKPOINT", 43),
        (true, "INSERT INTO t VALUES (2000, 'z', NULL)", 44),
        (true, "COMMENT ON COLUMN t.w IS 'Ours'", 44),
        (false, "INSERT INTO t SELECT range, 'theirs', 0 FROM range(300, 320)", 64),
        (true, "CREATE OR REPLACE TABLE t AS FROM t WHERE id < 300", 42),
        (false, "CHECKPOINT", 42),
    ];
    for (is_ours, sql, count) in steps {
        if is_ours {
            test.run(sql).await
        } else {
            drop(duck.rows(sql))
        }
        agree(&test, &mut duck, "SELECT rowid, snapshot_id, * FROM t ORDER BY id", count).await;
        agree(
            &test,
            &mut duck,
            "SELECT min(id), max(id), count(*), count(DISTINCT rowid) FROM t",
            1,
        )
        .await;
        agree(&test, &mut duck, "SELECT count(*) FROM t WHERE id < 0 OR id > 999", 1).await;
    }
    let head = test.head().await;
    agree(&test, &mut duck, "FROM lake.snapshots() ORDER BY snapshot_id", head as usize + 1).await;
    for id in 1..=head {
        let query = format!("SELECT rowid, * FROM t AT (VERSION => {id}) ORDER BY rowid");
        assert_eq!(test.cells(&query).await, duck.cells(&query), "at {id}");
    }
    assert_eq!(
        duck.rows(
            "SELECT comment FROM duckdb_columns() WHERE column_name = 'w' AND table_name = 't'"
        ),
        ["Ours"]
    );
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn we_write_into_every_lake_that_duckdb_made() {
    for (fixture, table, count) in [
        ("added_files", "t", 1),
        ("deletes", "t", 36),
        ("deletion_vectors", "t", 25),
        ("evolution", "renamed", 13),
        ("maintenance", "flushed", 3),
        ("nested", "in_file", 3),
        ("partitions", "t", 36),
    ] {
        let test = TestLake::fixture(fixture).await;
        test.run(&format!("INSERT INTO {table} FROM {table} LIMIT 1; INSERT INTO {table} SELECT t.* FROM {table} t, range(10)")).await;
        let mut duck = DuckDb::attach(test.path("lake"));
        agree(
            &test,
            &mut duck,
            &format!("SELECT rowid, * FROM {table} ORDER BY 1"),
            (count + 1) * 11,
        )
        .await;
    }
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn geometry_travels_as_well_known_binary() {
    let (test, mut duck) = shared("").await;
    duck.rows("CREATE TABLE t AS SELECT 'POINT (1 2)'::GEOMETRY AS g");
    test.run("CREATE TABLE copy AS FROM t; INSERT INTO t FROM copy").await;
    assert_eq!(duck.rows("FROM t UNION ALL FROM copy"), ["POINT (1 2)"; 3]);
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn long_strings_and_nuls_keep_duckdbs_filters_right() {
    let (test, mut duck) = shared("CREATE TABLE t (s VARCHAR); INSERT INTO t VALUES (NULL)").await;
    let values = ["repeat('é', 300)", "'m'", "chr(0) || 'a'", "repeat('z', 300)"];
    for (index, value) in values.iter().enumerate() {
        test.run(&format!(
            "INSERT INTO t SELECT {value} FROM range(11); INSERT INTO t SELECT {value}"
        ))
        .await;
        duck.rows("INSERT INTO t VALUES ('n')");
        for value in &values[..=index] {
            // DuckDB cannot put a NUL into its own catalog query.
            let filter =
                if value.contains("chr(0)") { "< 'a'".into() } else { format!("= {value}") };
            agree(&test, &mut duck, &format!("FROM t WHERE s {filter}"), 12).await;
        }
    }
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn each_engine_applies_the_others_defaults() {
    let columns = "(id INTEGER, n DECIMAL(5,2) DEFAULT -1.5, s VARCHAR DEFAULT 'it''s' NOT NULL, b BOOLEAN DEFAULT true, \
                   d DATE DEFAULT DATE '2020-02-29', at_ TIMESTAMPTZ DEFAULT now(), ts TIMESTAMP DEFAULT current_timestamp, \
                   today DATE DEFAULT current_date, u UUID DEFAULT uuid())";
    let (test, mut duck) = shared(&format!(
        "CREATE TABLE ours {columns}; CREATE TABLE word (id INTEGER, s VARCHAR DEFAULT 'NULL')"
    ))
    .await;
    duck.rows(&format!("CREATE TABLE theirs {columns}"));
    for table in ["ours", "theirs", "word"] {
        duck.rows(&format!("INSERT INTO {table} (id) VALUES (1)"));
        test.run(&format!("INSERT INTO {table} (id) FROM range(2); INSERT INTO {table} (id, s) VALUES (3, DEFAULT)")).await;
    }
    for table in ["ours", "theirs"] {
        let query = format!(
            "SELECT n, s, b, d, count(at_), count(ts), count(today), count(DISTINCT u) FROM {table} GROUP BY ALL"
        );
        assert_eq!(duck.rows(&query), ["-1.50|it's|true|2020-02-29|4|4|4|4"]);
    }
    agree(&test, &mut duck, "SELECT s FROM word WHERE s = 'NULL'", 4).await;
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn a_table_that_duckdb_altered_without_inlining_gets_a_fitting_inlined_table() {
    let test =
        TestLake::new("CREATE TABLE t (a INTEGER, b INTEGER); INSERT INTO t VALUES (1, 2)").await;
    let mut duck = DuckDb::start(test.path("lake"));
    duck.rows(
        "ATTACH 'ducklake:sqlite:catalog.sqlite' AS lake (DATA_INLINING_ROW_LIMIT 0); USE lake",
    );
    duck.rows("ALTER TABLE t DROP COLUMN a; ALTER TABLE t ADD COLUMN c INTEGER");
    test.run("INSERT INTO t VALUES (3, 4)").await;
    assert_eq!(duck.rows("FROM t ORDER BY b"), ["2|NULL", "3|4"]);
    agree(&test, &mut duck, "FROM t ORDER BY b", 2).await;
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn odd_names_and_drops_leave_a_lake_that_duckdb_loads() {
    let (test, mut duck) = shared(
        r#"CREATE SCHEMA "a/../b, c"; CREATE TABLE "a/../b, c"."x""; DROP TABLE y" AS SELECT 1 AS "É ""e", 2 AS row_id;
           BEGIN; CREATE SCHEMA brief; CREATE TABLE brief.t AS FROM range(20); DROP SCHEMA brief CASCADE; CREATE SCHEMA s; COMMIT"#,
    )
    .await;
    agree(&test, &mut duck, r#"SELECT "É ""e", row_id FROM "a/../b, c"."x""; DROP TABLE y""#, 1)
        .await;
    duck.rows("CREATE TABLE s.t AS FROM range(20); CREATE VIEW s.v AS FROM s.t; CREATE MACRO s.m(x) AS x; CREATE MACRO s.tm() AS TABLE SELECT 1");
    test.run("DROP SCHEMA s CASCADE").await;
    duck.rows("CHECKPOINT; CREATE SCHEMA s");
    let changes = "SELECT map_keys(changes) FROM lake.snapshots() WHERE snapshot_id = 8";
    assert_eq!(
        duck.rows(changes),
        [
            "[schemas_dropped, tables_dropped, views_dropped, scalar_macros_dropped, table_macros_dropped]"
        ]
    );
    assert_eq!(test.data_files().len(), 2);
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn a_commit_by_duckdb_is_passed_or_conflicts_by_the_rules() {
    let (test, mut duck) = shared("CREATE TABLE t AS SELECT 1 AS id").await;
    for (theirs, conflicts) in [
        ("INSERT INTO t VALUES (3)", false),
        ("DELETE FROM t WHERE id = 1", true),
        ("ALTER TABLE t RENAME TO u", true),
    ] {
        let mut tx = test.lake.begin();
        tx.sql("INSERT INTO t VALUES (2)").await.unwrap();
        duck.rows(theirs);
        assert_eq!(tx.commit().await.is_err(), conflicts, "{theirs}");
    }
    assert_eq!(duck.rows("SELECT rowid, id FROM u ORDER BY 1"), ["1|3", "2|2"]);
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn what_cannot_be_done_right_is_refused() {
    let (test, mut duck) = shared("").await;
    duck.rows(
        "CALL lake.set_option('write_deletion_vectors', true); CREATE TABLE t AS FROM range(100)",
    );
    duck.rows("DELETE FROM t WHERE range < 20; DELETE FROM t WHERE range < 40");
    assert_says(
        test.error("FROM t AT (VERSION => 2)").await,
        &["has not kept the deletion vector of snapshot 2"],
    );
    assert_eq!(test.rows("SELECT count(*) FROM t AT (VERSION => 1)").await, ["100"]);
    assert_eq!(test.rows("SELECT count(*) FROM t").await, ["60"]);
    assert_says(test.error("FROM table_changes('t', 0, 3)").await, &["has not kept"]);
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn a_duckdb_catalog_is_recognised_and_converts_by_the_manuals_steps() {
    let folder = tempfile::tempdir().unwrap();
    let mut duck = DuckDb::start(folder.path());
    duck.rows(
        r"ATTACH 'ducklake:study.ducklake' AS lake; USE lake;
          CREATE TABLE t (id INTEGER, f DOUBLE, h HUGEINT, b BLOB, tz TIMESTAMPTZ, s STRUCT(a VARCHAR, d DATE), l FLOAT[]);
          BEGIN; CALL lake.set_commit_message('R user', 'First');
          INSERT INTO t VALUES (1, 'nan', 170141183460469231731687303715884105727, '\x00', '2024-01-02 03:04:05+02', {'a': 'x,\\', 'd': NULL}, [0.1]);
          COMMIT;
          INSERT INTO t (id, f) SELECT range, 0.1 FROM range(10, 40); DELETE FROM t WHERE id = 11; DELETE FROM t WHERE id > 25;
          COMMENT ON COLUMN t.id IS 'Key'; ALTER TABLE t ADD COLUMN n INTEGER DEFAULT 1",
    );
    let queries: Vec<_> = (1..=7)
        .map(|id| format!("SELECT rowid, * FROM t AT (VERSION => {id}) ORDER BY 1"))
        .chain(["FROM lake.snapshots() ORDER BY 1".into()])
        .collect();
    let expected: Vec<_> = queries.iter().map(|query| duck.cells(query)).collect();
    duck.rows("USE memory; DETACH lake");

    for location in [folder.path().join("study.ducklake"), folder.path().into()] {
        assert_says(
            Lake::open(location).await.unwrap_err(),
            &["is a DuckDB database file", "\"Convert a DuckDB catalog\" in docs/duckdb.md"],
        );
    }

    let manual = std::fs::read_to_string(repository().join("docs/duckdb.md")).unwrap();
    let section = manual.split_once("## Convert a DuckDB catalog").unwrap().1;
    let steps: Vec<_> =
        section.split("```sql\n").skip(1).map(|block| block.split_once("```").unwrap().0).collect();
    duck.rows(steps[0]);
    let generated = duck.rows(steps[1]).concat();
    duck.rows(&generated);
    drop(duck);

    let test = TestLake {
        deployment: crate::support::Deployment::new("", folder.path()),
        lake: Lake::open(folder.path().join("study.sqlite")).await.unwrap(),
        folder,
    };
    let mut duck = DuckDb::start(test.path(""));
    duck.rows("ATTACH 'ducklake:sqlite:study.sqlite' AS lake; USE lake");
    for (query, expected) in queries.iter().zip(expected) {
        assert_eq!(test.cells(query).await, expected, "{query}");
        assert_eq!(duck.cells(query), expected, "{query}");
    }
    test.run("INSERT INTO t (id, f) VALUES (2, 'nan'); INSERT INTO t (id) FROM range(50, 70)")
        .await;
    duck.rows("INSERT INTO t (id, f) VALUES (3, 'nan')");
    agree(&test, &mut duck, "FROM t ORDER BY id", 38).await;
    assert_eq!(
        test.lake.latest().describe("t").await.unwrap().columns[0].label.as_deref(),
        Some("Key")
    );
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn duckdb_finds_a_nan_in_our_files() {
    let (test, mut duck) = shared(
        "CREATE TABLE t AS SELECT range / range AS x, (range / range)::FLOAT AS y FROM range(20)",
    )
    .await;
    for filter in ["x > 100", "y > 100", "x = 'nan'::DOUBLE"] {
        agree(&test, &mut duck, &format!("SELECT rowid FROM t WHERE {filter}"), 1).await;
    }
    agree(&test, &mut duck, "FROM t WHERE x < 0", 0).await;
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn what_we_add_to_widened_columns_and_inline_survives_duckdb() {
    let (test, mut duck) = shared("CREATE TABLE t AS SELECT 0.1::FLOAT AS f FROM range(20)").await;
    duck.rows(
        "ALTER TABLE t ALTER f TYPE DOUBLE; CREATE TABLE d (n INTEGER, half DOUBLE DEFAULT 7 / 2)",
    );
    test.run("INSERT INTO t VALUES (0.05); INSERT INTO d (n) VALUES (1); CREATE TABLE i AS SELECT TIMESTAMP '2014-03-01 01:00' - TIMESTAMP '2014-01-01'").await;
    assert_eq!(duck.rows("SELECT max(f) FROM t"), ["0.10000000149011612"]);
    duck.rows("CHECKPOINT");
    assert_eq!(duck.rows("FROM d, i"), ["1|3.5|59 days 01:00:00"]);
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn a_null_struct_has_no_default_in_its_new_field() {
    let (test, mut duck) = shared("CREATE TABLE t (s STRUCT(a INTEGER))").await;
    for rows in [2, 20] {
        duck.rows(&format!(
            "INSERT INTO t SELECT CASE WHEN range > 0 THEN {{'a': 1}} END FROM range({rows})"
        ));
    }
    duck.rows("ALTER TABLE t ADD COLUMN s.c INTEGER DEFAULT 7");
    assert_eq!(test.rows("SELECT count(*), count(s), count(s.c) FROM t").await, ["22|20|20"]);
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn joins_by_name_and_comparisons_give_duckdbs_answers() {
    let (test, mut duck) = shared(
        "CREATE TABLE z AS FROM (VALUES ('z1', 1), ('z2', 2)) v(zz, K);
         CREATE TABLE a AS FROM (VALUES (1, 'a1'), (5, 'a5')) v(k, aa);
         CREATE TABLE v AS SELECT 0.1::FLOAT AS f, 1e-20 AS tiny, 12345678901234567.89 AS d, DATE '9999-12-31' AS far,
             TIMESTAMP '2020-01-01 10:00' AS ts, TIMESTAMP_S '2020-01-01' AS s,
             UUID 'ffffffff-0000-4000-8000-000000000001' AS u FROM range(20)",
    )
    .await;
    for (join, rows) in [("", 1), ("LEFT", 2), ("RIGHT", 2), ("FULL", 3), ("SEMI", 1), ("ANTI", 1)]
    {
        for from in [format!("z {join} JOIN a USING (k)"), format!("z NATURAL {join} JOIN a")] {
            if from.contains("NATURAL SEMI") || from.contains("NATURAL ANTI") {
                continue;
            }
            for select in ["*", "k, z.k + 0", "* EXCLUDE (zz)", "* REPLACE (k + 1 AS zz)", "zz"] {
                agree(
                    &test,
                    &mut duck,
                    &format!("SELECT {select} FROM {from} WHERE k > 0 ORDER BY k"),
                    rows,
                )
                .await;
            }
            agree(
                &test,
                &mut duck,
                &format!("SELECT k, count(*) FROM {from} GROUP BY k ORDER BY k"),
                rows,
            )
            .await;
        }
    }
    for (query, rows) in [
        (
            "FROM z FULL JOIN a USING (k) FULL JOIN (SELECT 5 AS k, 'b' AS bb) USING (k) ORDER BY k",
            3,
        ),
        ("WITH j AS (FROM z LEFT JOIN a USING (k)) FROM j RIGHT JOIN (SELECT 2 AS k) USING (k)", 1),
        (
            "WITH RECURSIVE r(k) AS (SELECT 1 UNION ALL SELECT k + 1 FROM r JOIN z USING (k)) FROM r ORDER BY k",
            3,
        ),
        ("SELECT z.k FROM z LEFT JOIN a USING (k) WHERE a.k IS NULL", 1),
        (
            "SELECT 7 / 2, 7 // 2, 1 / 0, 2 ^ 3, 1.00::DECIMAL(3,2) / 4, E'a\\tb', $$it's$$, 1 AS x, 2 AS X",
            1,
        ),
    ] {
        agree(&test, &mut duck, query, rows).await;
    }
    for filter in [
        "f = 0.1",
        "f IN (0.1, 0.2)",
        "d = 12345678901234567.89",
        "tiny > 0::DECIMAL(2,1)",
        "far > now()",
        "ts < DATE '9999-12-31'",
        "ts BETWEEN '2020-01-01' AND '9999-12-31'",
        "ts IN ('2020-01-01 10:00:00+05')",
        "s < TIMESTAMP '2020-01-01 00:00:00.4'",
        "u IN ('FFFFFFFF-0000-4000-8000-000000000001')",
        "CASE far WHEN '9999-12-31' THEN true END",
    ] {
        agree(&test, &mut duck, &format!("SELECT d FROM v WHERE {filter}"), 20).await;
    }
}
