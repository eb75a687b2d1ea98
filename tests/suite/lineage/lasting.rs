//! Lineage through renames, replaces, restores, drops and expiry.

use super::{edges, upstream};
use crate::support::{TestLake, contents, shared};

const LAYERS: &str = "CREATE TABLE a AS SELECT 1 AS x, 5 AS y; CREATE TABLE b AS SELECT x + 1 AS x, y FROM a; CREATE TABLE c AS FROM b";

#[tokio::test]
async fn edges_follow_their_columns() {
    for (change, column, expected) in [
        (
            "ALTER TABLE b RENAME TO m; ALTER TABLE m RENAME x TO z; ALTER TABLE c RENAME x TO w",
            "c.w",
            "a.x m.z",
        ),
        (
            "ALTER TABLE b RENAME x TO t; ALTER TABLE b RENAME y TO x; ALTER TABLE b RENAME t TO y",
            "c.x",
            "a.x b.y",
        ),
        ("ALTER TABLE b RENAME TO old; CREATE TABLE b AS SELECT 1 AS x", "c.x", "a.x old.x"),
        ("CREATE OR REPLACE TABLE b AS SELECT y AS x FROM a", "c.x", "a.y b.x"),
        (
            "ALTER TABLE b RENAME x TO z; CREATE OR REPLACE TABLE b AS FROM b; ALTER TABLE b RENAME TO m",
            "c.x",
            "a.x m.z",
        ),
        ("CREATE OR REPLACE TABLE b AS SELECT y AS x, x AS y FROM b", "b.x", "a.y"),
        ("CREATE OR REPLACE TABLE b AS SELECT *, x * 2 AS z FROM b", "b.z", "a.x b.x"),
        ("CREATE OR REPLACE TABLE b AS SELECT x + y AS z FROM b", "b.z", "a.x a.y"),
        ("CREATE TABLE n AS FROM b; DROP TABLE b; ALTER TABLE n RENAME TO b", "c.x", "a.x b.x"),
        ("DROP TABLE b; CREATE TABLE b AS SELECT y AS x FROM a", "c.x", "a.y b.x"),
        ("DROP TABLE b", "c.x", "a.x"),
        (
            "ALTER TABLE b ADD n TINYINT; UPDATE b SET n = x; ALTER TABLE b DROP x; ALTER TABLE b RENAME n TO x",
            "c.x",
            "a.x b.x",
        ),
        ("UPDATE b SET x = y; CALL lake.restore_table('b', 2)", "c.x", "a.x b.x"),
        (
            "CREATE OR REPLACE TABLE b AS SELECT y AS x FROM a; CALL lake.restore_table('b', 2)",
            "c.x",
            "a.x b.x",
        ),
        ("DROP TABLE b; CALL lake.restore_table('b', 2)", "c.x", "a.x b.x"),
        (
            "UPDATE b SET x = y; CREATE OR REPLACE TABLE b AS FROM b AT (VERSION => 2)",
            "c.x",
            "a.x b.x",
        ),
    ] {
        let test = TestLake::new(&format!("{LAYERS}; {change}")).await;
        assert_eq!(upstream(&test, column).await.join(" "), expected, "{change}");
        assert_eq!(edges(&test, "snapshot_version => 3").await.len(), 4, "{change}");
        test.run("CALL lake.expire_snapshots(older_than => now())").await;
        assert_eq!(upstream(&test, column).await.join(" "), expected, "after expiry: {change}");
    }
}

#[tokio::test]
async fn expiry_keeps_edges_versions_and_recipes_and_drops_the_text_of_changes() {
    let test = TestLake::new(&format!(
        "{LAYERS}; CREATE TABLE names AS SELECT 'Annabel' AS name; INSERT INTO names VALUES ('Bertram');
         UPDATE c SET y = x + length('Cordelia'); INSERT INTO names VALUES ('Dorothea'); INSERT INTO names VALUES ('Kept');
         CREATE TABLE gone AS SELECT 'Eugenia' AS name, x FROM a; DROP TABLE gone;
         CREATE OR REPLACE TABLE names AS FROM names WHERE name NOT IN ('Annabel', 'Bertram');
         DELETE FROM names WHERE name = 'Dorothea'; CALL lake.expire_snapshots(older_than => now())"
    ))
    .await;
    assert_eq!(
        test.rows("SELECT snapshot_id, \"table\", kind, inputs, sql FROM lineage_steps()").await,
        [
            "1|a|create|NULL|NULL",
            "2|b|create|a@1|CREATE TABLE b AS SELECT x + 1 AS x, y FROM a",
            "3|c|create|b@2|CREATE TABLE c AS FROM b",
            "4|names|create|NULL|NULL",
            "6|c|update|NULL|NULL",
            "8|names|insert|NULL|NULL",
            "11|names|replace|names@8|NULL",
            "12|names|delete|NULL|NULL"
        ]
    );
    assert_eq!(
        edges(&test, "").await,
        [
            "a.x -> b.x transformation x + 1",
            "a.y -> b.y identity",
            "b.x -> c.x identity",
            "c.x -> c.y transformation"
        ]
    );
    for bytes in contents(test.folder.path()).values() {
        for name in ["Annabel", "Bertram", "Cordelia", "Dorothea", "Eugenia"] {
            assert!(!bytes.windows(name.len()).any(|part| part == name.as_bytes()), "{name}");
        }
    }
}

#[tokio::test]
async fn an_encrypted_lake_keeps_no_rows_as_text() {
    let test = TestLake::on(
        "encrypted",
        "CREATE TABLE t AS SELECT 'Annabel' AS name; CREATE TABLE u AS FROM t",
    )
    .await;
    test.lake.session().sql_with("INSERT INTO t VALUES (?)", ["Bertram"]).await.unwrap();
    test.run("MERGE INTO t USING (VALUES ('Cordelia')) s(name) USING (name) WHEN NOT MATCHED THEN INSERT").await;
    let steps = test.lake.latest().steps(None).await.unwrap();
    let texts: Vec<_> =
        steps.iter().map(|step| (step.sql.as_deref(), step.parameters.len())).collect();
    assert_eq!(texts, [(None, 0), (Some("CREATE TABLE u AS FROM t"), 0), (None, 0), (None, 0)]);
}

#[tokio::test]
async fn the_token_of_a_url_that_is_never_opened_is_not_kept() {
    let test = TestLake::new(&format!(
        "{LAYERS}; CREATE TABLE d AS WITH unused AS (FROM read_csv('http://127.0.0.1:1/a.csv?token=Zebedee')) FROM a"
    ))
    .await;
    assert_eq!(
        test.rows("SELECT sql FROM lineage_steps() WHERE \"table\" = 'd'").await,
        ["CREATE TABLE d AS WITH unused AS (FROM read_csv('http://127.0.0.1:1/a.csv')) FROM a"]
    );
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn edges_follow_what_duckdb_does() {
    let (test, mut duck) = shared(LAYERS).await;
    duck.rows("ALTER TABLE a RENAME TO first; ALTER TABLE first RENAME x TO z; INSERT INTO b VALUES (5, 6)");
    assert_eq!(upstream(&test, "c.x").await, ["b.x", "first.z"]);
    assert_eq!(test.rows("SELECT kind FROM lineage_steps('b')").await, ["create", "external"]);
    // Nothing is known of the new table but its name.
    duck.rows("CREATE OR REPLACE TABLE b AS SELECT y AS x FROM first");
    assert_eq!(upstream(&test, "c.x").await, ["b.x"]);
    duck.rows("CALL ducklake_expire_snapshots('lake', older_than => now())");
    assert_eq!(upstream(&test, "c.x").await, ["b.x"]);
}
