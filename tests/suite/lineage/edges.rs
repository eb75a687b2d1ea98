//! The edges of each kind of query and of change.

use super::{edges, upstream};
use crate::support::TestLake;

const SETUP: &str = "
    CREATE TABLE t (a INT, b INT, c INT, s STRUCT(p INT), l INT[]); CREATE TABLE u (a INT, d INT);
    CREATE VIEW v (doubled) AS SELECT a * 2 FROM t WHERE b > 0;
    CREATE MACRO total(x) AS sum(x); CREATE MACRO above(n) AS TABLE SELECT d FROM u WHERE a > n";

/// Each query has one column, `x`. A kind is its first letter, and an expression follows a colon.
const DIRECT: &[(&str, &str)] = &[
    ("SELECT a AS x FROM t", "t.a i"),
    ("SELECT #2 AS x FROM t", "t.b i"),
    ("SELECT COLUMNS('d') AS x FROM u", "u.d i"),
    ("SELECT * EXCLUDE (a) RENAME (d AS x) FROM u", "u.d i"),
    ("SELECT 1 AS x FROM t", ""),
    ("SELECT count(*) AS x FROM t", ""),
    ("SELECT rowid AS x FROM t", ""),
    ("SELECT count(*) + a AS x FROM t GROUP BY a", "t.a a: count(*) + a"),
    ("SELECT count(*) FILTER (b > 1) AS x FROM t", "t.b a: count(*) FILTER (WHERE b > 1)"),
    ("SELECT a + 1 AS x FROM t GROUP BY 1", "t.a t: a + 1"),
    ("SELECT b AS x FROM t GROUP BY ROLLUP (a, b)", "t.b i"),
    ("SELECT DISTINCT l AS x FROM t", "t.l i"),
    ("SELECT DISTINCT ON (b) a AS x FROM t ORDER BY c", "t.a i"),
    ("SELECT s.p AS x FROM t", "t.s t: s.p"),
    ("SELECT unnest(l) AS x FROM t", "t.l t: unnest(l)"),
    ("SELECT x FROM t, unnest(l) e(x)", "t.l t: unnest(l)"),
    (
        "SELECT list_transform(l, lambda e: e + a) AS x FROM t",
        "t.a t: list_transform(l, lambda e: (e + a)); t.l t: list_transform(l, lambda e: (e + a))",
    ),
    ("SELECT try(a // b) AS x FROM t", "t.a t: try(a // b); t.b t: try(a // b)"),
    ("SELECT u AS x FROM u", "u.a t: u; u.d t: u"),
    ("SELECT x FROM (SELECT a + b AS y, y AS x FROM t)", "t.a t: a + b; t.b t: a + b"),
    // The outermost step that computes decides, and one that passes on does not.
    ("WITH w AS (SELECT sum(a) AS n FROM t) SELECT n AS x FROM (FROM w)", "t.a a: sum(a)"),
    ("WITH w AS (SELECT sum(a) AS n FROM t) SELECT n / 2 AS x FROM w", "t.a t: n / 2"),
    ("WITH t AS (SELECT d AS a FROM u) SELECT a AS x FROM t", "u.d i"),
    (
        "WITH r AS (SELECT a, random() AS k FROM t) SELECT r.a + q.a AS x FROM r, r q",
        "t.a t: r.a + q.a",
    ),
    (
        "WITH RECURSIVE r(x, y, z) AS (SELECT a, b, c FROM t UNION SELECT y, z, x FROM r) SELECT x FROM r",
        "t.a i; t.b i; t.c i",
    ),
    (
        "WITH RECURSIVE r(x) AS (SELECT a FROM t UNION SELECT x + d FROM r JOIN u ON a = x) FROM r",
        "t.a t: x + d; u.d t: x + d",
    ),
    ("SELECT a AS x FROM t JOIN u USING (a)", "t.a i"),
    ("SELECT a AS x FROM t RIGHT JOIN u USING (a)", "u.a i"),
    ("SELECT a AS x FROM t FULL JOIN u USING (a)", "t.a i; u.a i"),
    ("SELECT d AS x FROM t, LATERAL (SELECT d FROM u WHERE u.a = t.b LIMIT 1)", "u.d i"),
    ("SELECT a AS x FROM t UNION SELECT d::DOUBLE FROM u", "t.a t: a; u.d t: CAST(d AS DOUBLE)"),
    ("SELECT a AS x FROM t UNION ALL SELECT max(a) FROM t", "t.a a: max(a)"),
    (
        "SELECT x FROM (SELECT a AS x FROM t UNION BY NAME SELECT a AS y, d AS x FROM u)",
        "t.a i; u.d i",
    ),
    ("SELECT a AS x FROM t INTERSECT ALL SELECT d FROM u", "t.a i; u.d i"),
    (
        "SELECT lag(a) OVER (ORDER BY b) AS x FROM t",
        "t.a t: lag(a) OVER (ORDER BY b); t.b t: lag(a) OVER (ORDER BY b)",
    ),
    ("SELECT sum(a) OVER () AS x FROM t", "t.a a: sum(a) OVER ()"),
    ("SELECT (SELECT max(d) FROM u WHERE u.a = t.a) AS x FROM t", "u.d a"),
    ("SELECT (SELECT d FROM u WHERE u.a = t.a) AS x FROM t", "u.d t"),
    ("SELECT b IN (SELECT d FROM u) AS x FROM t", "t.b t; u.d t"),
    ("SELECT EXISTS (FROM u WHERE d = b) AS x FROM t", "t.b t; u.d t"),
    ("SELECT doubled AS x FROM v", "t.a t: a * 2"),
    ("SELECT total(b) AS x FROM t", "t.b a: total(b)"),
    ("SELECT d AS x FROM above(1)", "u.d i"),
    ("SELECT a AS x FROM t AT (VERSION => 1)", "t.a i"),
    ("SELECT d AS x FROM table_changes('u', 2, 3)", "u.d i"),
    ("SELECT \"1\" AS x FROM (PIVOT u ON a IN (1) USING sum(d))", "u.a a; u.d a"),
    ("SELECT value AS x FROM (UNPIVOT u ON a, d)", "u.a i; u.d i"),
];

const INDIRECT: &[(&str, &str)] = &[
    ("SELECT a AS x FROM t WHERE b > 0 AND a > 0 ORDER BY c", "t.b filter; t.c sort"),
    (
        "SELECT max(c) AS x FROM t JOIN u USING (a) GROUP BY t.a, b HAVING min(d) > 0",
        "t.a join, group_by; t.b group_by; u.a join; u.d filter",
    ),
    (
        "SELECT c AS x FROM t WHERE b IN (SELECT d FROM u WHERE u.a > 0)",
        "t.b filter; u.a filter; u.d filter",
    ),
    ("SELECT c AS x FROM t WHERE NOT EXISTS (FROM u WHERE u.a = t.a)", "t.a filter; u.a filter"),
    ("SELECT c AS x FROM t QUALIFY row_number() OVER (PARTITION BY a) = 1", "t.a filter"),
    (
        "WITH w AS (SELECT a + b AS k, c FROM t) SELECT c AS x FROM w WHERE k > 0",
        "t.a filter; t.b filter",
    ),
    ("SELECT doubled AS x FROM v", "t.b filter"),
    ("SELECT DISTINCT a AS x FROM t", ""),
    ("SELECT a AS x FROM t LIMIT (SELECT count(d) FROM u)", "u.d filter"),
];

#[tokio::test]
async fn direct_edges() {
    let (test, mut wrong) = (TestLake::new(SETUP).await, Vec::new());
    for (sql, expected) in DIRECT {
        let expression = if expected.contains(':') {
            "CASE WHEN transformation <> 'identity' THEN expression END"
        } else {
            "NULL"
        };
        let line = format!(
            "concat_ws(': ', source_table || '.' || source_column || ' ' || transformation[1], {expression})"
        );
        let found = test
            .rows(&format!("SELECT {line} FROM lineage_edges(sql => $${sql}$$)"))
            .await
            .join("; ");
        wrong.extend((found != *expected).then(|| format!("{sql}\n  {found}")));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[tokio::test]
async fn indirect_edges() {
    let test = TestLake::new(SETUP).await;
    for (sql, expected) in INDIRECT {
        let found = format!(
            "SELECT source_table || '.' || source_column || ' ' || transformation \
             FROM lineage_edges(sql => $${sql}$$, indirect => true) WHERE expression IS NULL"
        );
        assert_eq!(test.rows(&found).await.join("; "), *expected, "{sql}");
    }
}

#[tokio::test]
async fn changes_of_rows_add_edges_until_nothing_is_left_of_them() {
    let test = TestLake::new(
        "CREATE TABLE s AS SELECT 1 AS k, 2 AS p, 3 AS q; CREATE TABLE t (k INT, x INT, y INT);
         INSERT INTO t (y, k) SELECT p, k FROM s; INSERT INTO t BY NAME SELECT q AS x, 2 AS k FROM s;
         INSERT INTO t VALUES (3, (SELECT max(k) FROM s), 0);
         UPDATE t SET y = x + 1 WHERE k = 2;
         MERGE INTO t USING s ON t.k = s.k WHEN MATCHED AND q > 0 THEN UPDATE SET x = p",
    )
    .await;
    assert_eq!(
        edges(&test, "").await,
        [
            "s.k -> t.k identity",
            "s.k -> t.x transformation (SELECT max(k) FROM s)",
            "s.p -> t.x identity",
            "s.p -> t.y identity",
            "s.q -> t.x identity",
            "t.x -> t.y transformation x + 1"
        ]
    );
    let indirect: Vec<_> = edges(&test, "indirect => true")
        .await
        .into_iter()
        .filter(|edge| edge.starts_with("t.k"))
        .collect();
    assert_eq!(indirect, ["t.k -> t.x join", "t.k -> t.y filter"]);

    // y still holds what x had.
    test.run("UPDATE t SET x = 0").await;
    assert_eq!(upstream(&test, "t.y").await, ["s.k", "s.p", "s.q"]);
    assert_eq!(upstream(&test, "t.x").await, [""; 0]);
    test.run("UPDATE t SET y = k").await;
    assert_eq!(upstream(&test, "t.y").await, ["s.k", "t.k"]);
    test.run("TRUNCATE t").await;
    assert_eq!(edges(&test, "").await, [""; 0]);
}

#[tokio::test]
async fn an_edge_from_an_overwritten_column_starts_where_its_old_values_did() {
    for (change, x, y) in [
        ("UPDATE t SET x = y, y = x", &["s.q"][..], &["s.p"][..]),
        ("UPDATE t SET x = x + y; UPDATE t SET y = 0", &["s.p", "s.q"], &[]),
        ("UPDATE t SET y = x; UPDATE t SET x = y, y = x", &["s.p"], &["s.p"]),
        (
            "TRUNCATE t; INSERT INTO t VALUES ((SELECT q FROM s), 1 + (SELECT sum(p) FROM s))",
            &["s.q"],
            &["s.p"],
        ),
    ] {
        let setup = "CREATE TABLE s AS SELECT 1 AS p, 2 AS q; CREATE TABLE t AS SELECT p AS x, q AS y FROM s";
        let test = TestLake::new(&format!("{setup}; {change}")).await;
        for (column, sources) in [("t.x", x), ("t.y", y)] {
            let mut found = upstream(&test, column).await;
            found.retain(|source| source.starts_with("s."));
            assert_eq!(found, sources, "{column} after {change}");
        }
    }
    let test = TestLake::new(&format!(
        "{SETUP}; CREATE TABLE r AS SELECT 1 AS k; INSERT INTO t (a) VALUES (1); DELETE FROM t WHERE a IN (FROM r)"
    ))
    .await;
    assert!(edges(&test, "indirect => true").await.contains(&"r.k -> t.b filter".into()));
}

#[tokio::test]
async fn edges_pass_through_temporary_tables_and_name_other_lakes() {
    let test = TestLake::new("CREATE TABLE s AS SELECT 1 AS p, 2 AS q, 3 AS r").await;
    test.run(&format!(
        "ATTACH 'ducklake:sqlite:{}.db' AS other; CREATE TABLE other.codes AS SELECT 'a' AS code;
         CREATE TEMP TABLE one AS SELECT p + 1 AS x, 0 AS y FROM s WHERE r > 0; UPDATE one SET y = x + q FROM s;
         CREATE TEMP TABLE two AS FROM one; CREATE TABLE t AS FROM two, other.codes",
        test.path("other")
    ))
    .await;
    assert_eq!(
        edges(&test, "").await,
        [
            "other.main.codes.code -> t.code identity",
            "s.p -> t.x transformation p + 1",
            "s.p -> t.y transformation x + q",
            "s.q -> t.y transformation x + q"
        ]
    );
    assert!(edges(&test, "indirect => true").await.contains(&"s.r -> t.x filter".into()));
    assert_eq!(test.rows("SELECT inputs FROM lineage_steps('t')").await, ["other.codes@1, s@1"]);
}
