//! The content hash: what it is, what it ignores, and what it notices.

use std::collections::HashSet;

use lake_engine::OpenOptions;

use crate::support::{Cli, DuckDb, SIZES, TestLake, VALUES, quoted, repository, shared};

async fn hash(test: &TestLake, table: &str) -> String {
    let reader = test.lake.latest();
    let hash = reader.hash(table).await.unwrap();
    assert_eq!(hash, reader.recompute_hash(table).await.unwrap(), "the kept hash of {table}");
    hash.hash
}

fn in_python(setup: &str, queries: &[String]) -> Vec<String> {
    let run = Cli::finish(DuckDb::script("content_hash.py").arg(setup).args(queries));
    assert_eq!(run.code, 0, "{}", run.err);
    run.out.lines().map(str::to_owned).collect()
}

/// The manual's queries, and the hash that it gives for each.
fn vectors() -> (Vec<String>, Vec<String>) {
    let page = std::fs::read_to_string(repository().join("docs/hashes.md")).unwrap();
    let rows = page.split_once("## Test vectors").unwrap().1.lines();
    let pairs =
        rows.filter_map(|row| row.strip_prefix("| `")?.strip_suffix("` |")?.split_once("` | `"));
    let (queries, hashes): (Vec<_>, _) = pairs.map(|(a, b)| (a.to_owned(), b.to_owned())).unzip();
    assert_eq!(queries.len(), 6);
    (queries, hashes)
}

#[tokio::test]
async fn the_manuals_vectors_hold() {
    let (test, (queries, hashes)) = (TestLake::new("").await, vectors());
    for (query, expected) in queries.iter().zip(hashes) {
        test.run(&format!(
            "CREATE OR REPLACE TABLE t AS {query}; CREATE OR REPLACE VIEW v AS FROM t"
        ))
        .await;
        assert_eq!(hash(&test, "t").await, expected, "{query}");
        assert_eq!(hash(&test, "v").await, expected, "{query}");
    }
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn python_computes_the_same_for_every_type() {
    let (queries, hashes) = vectors();
    assert_eq!(in_python("", &queries), hashes);

    let (test, mut queries, mut ours) = (TestLake::new("").await, Vec::new(), Vec::new());
    for (index, (of, values)) in VALUES.iter().enumerate() {
        let rows: Vec<_> = values.iter().map(|value| format!("({})", quoted(value))).collect();
        let insert = format!("INSERT INTO t{index} VALUES {}, (NULL), (NULL)", rows.join(", "));
        test.run(&format!("BEGIN; CREATE TABLE t{index} (v {of}); {insert}; COMMIT")).await;
        ours.push(hash(&test, &format!("t{index}")).await);
        let rows = values.iter().map(|value| quoted(value)).chain(["NULL".into(), "NULL".into()]);
        queries.push(format!(
            "SELECT v::{of} AS v FROM unnest([{}]) t(v)",
            Vec::from_iter(rows).join(", ")
        ));
    }
    test.run("CALL lake.flush_inlined_data()").await;
    for (index, python) in in_python("", &queries).into_iter().enumerate() {
        assert_eq!(ours[index], python, "inlined {}", VALUES[index].0);
        assert_eq!(hash(&test, &format!("t{index}")).await, python, "stored {}", VALUES[index].0);
    }
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn it_depends_on_neither_order_nor_layout_nor_writer() {
    let rows = "SELECT range AS id, range % 3 AS arm, 'S' || range AS name, [range / 2] AS l FROM range(40)";
    let (test, mut duck) = shared(&format!(
        "CREATE TABLE plain AS {rows};
         CREATE TABLE reversed AS {rows} ORDER BY id DESC; COMMENT ON COLUMN reversed.id IS 'A label';
         CREATE TABLE parted AS {rows} LIMIT 0; ALTER TABLE parted SET PARTITIONED BY (arm); INSERT INTO parted {rows};
         CREATE TABLE pieced (gone INTEGER, key INTEGER, arm BIGINT, name VARCHAR);
         INSERT INTO pieced SELECT 1, range, 7, 'S' || range FROM range(-5, 37);
         ALTER TABLE pieced DROP gone; ALTER TABLE pieced RENAME key TO id; ALTER TABLE pieced ALTER id TYPE BIGINT;
         ALTER TABLE pieced ADD l DOUBLE[]; DELETE FROM pieced WHERE id < 0;
         UPDATE pieced SET arm = id % 3, l = [id / 2]; INSERT INTO pieced {rows} WHERE id >= 37"
    ))
    .await;
    duck.rows(&format!("CREATE TABLE theirs AS {rows}"));
    let expected = in_python("", &[rows.into()]).remove(0);
    for step in ["", "CHECKPOINT"] {
        test.run(step).await;
        for table in ["plain", "reversed", "parted", "pieced", "theirs"] {
            assert_eq!(hash(&test, table).await, expected, "{table} after {step:?}");
        }
    }
}

#[tokio::test]
async fn tables_that_differ_at_all_differ_in_their_hashes() {
    let (test, mut seen) = (TestLake::new("").await, HashSet::new());
    for query in [
        "SELECT 'a' AS x, 'bc' AS y",
        "SELECT 'ab' AS x, 'c' AS y",
        "SELECT 'bc' AS y, 'a' AS x",
        "SELECT 'a' AS X, 'bc' AS y",
        "SELECT '' AS x, NULL::VARCHAR AS y",
        "SELECT NULL::VARCHAR AS x, '' AS y",
        "SELECT 'é' AS x",
        "SELECT 'e' || chr(769) AS x",
        "SELECT 1 AS x",
        "SELECT 1::BIGINT AS x",
        "SELECT 1 AS x FROM range(0)",
        "SELECT 1 AS x FROM range(2)",
        "SELECT 1 AS x FROM range(3)",
        "FROM (VALUES (1, 2), (3, 4)) t(x, y)",
        "FROM (VALUES (1, 4), (3, 2)) t(x, y)",
        "SELECT 0.3::DOUBLE AS x",
        "SELECT 0.1::DOUBLE + 0.2::DOUBLE AS x",
        "SELECT 'nan'::DOUBLE AS x",
        "SELECT NULL::DOUBLE AS x",
        "SELECT [[1], [2]] AS x",
        "SELECT [[1, 2], []] AS x",
        "SELECT {'a': NULL::INTEGER} AS x",
        "SELECT NULL::STRUCT(a INTEGER) AS x",
    ] {
        test.run(&format!("CREATE OR REPLACE TABLE t AS {query}")).await;
        assert!(seen.insert(hash(&test, "t").await), "{query}");
    }
}

#[tokio::test]
async fn a_kept_hash_serves_its_version_and_no_other() {
    for size in SIZES {
        let test = TestLake::new(&format!(
            "CREATE TABLE t AS SELECT range::INTEGER AS id FROM range({size})"
        ))
        .await;
        let mut versions = vec![(1, hash(&test, "t").await)];
        test.run("CREATE TABLE other (x INTEGER); COMMENT ON TABLE t IS 'A label'").await;
        assert_eq!(hash(&test, "t").await, versions[0].1);
        assert_eq!(test.deployment.in_catalog("SELECT count(*) FROM lake_hash"), ["1"]);
        for change in [
            "INSERT INTO t VALUES (-1)",
            "UPDATE t SET id = -2 WHERE id = 1",
            "DELETE FROM t WHERE id = 2",
            "ALTER TABLE t ADD x INTEGER DEFAULT 1",
            "ALTER TABLE t DROP x; ALTER TABLE t ADD x INTEGER DEFAULT 2",
            "ALTER TABLE t RENAME x TO y",
            "ALTER TABLE t ALTER id TYPE BIGINT",
            "TRUNCATE t",
        ] {
            test.run(change).await;
            let now = hash(&test, "t").await;
            assert!(versions.iter().all(|(_, then)| *then != now), "{change}");
            versions.push((test.head().await, now));
        }
        for (snapshot, then) in versions {
            assert_eq!(test.lake.at(snapshot).hash("t").await.unwrap().hash, then);
        }
    }
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn a_change_by_duckdb_is_noticed_even_once_it_has_expired() {
    let (test, mut duck) = shared("CREATE TABLE t AS FROM range(30)").await;
    let before = hash(&test, "t").await;
    duck.rows("DELETE FROM t WHERE range = 3; CREATE TABLE other (x INTEGER)");
    duck.rows("CALL ducklake_expire_snapshots('lake', versions => [2])");
    assert_ne!(hash(&test, "t").await, before);
}

#[tokio::test]
async fn it_is_the_same_when_the_digests_spill() {
    let test = TestLake::new("CREATE TABLE t AS FROM range(400000)").await;
    let options = OpenOptions::new().memory_limit(64_000_000).read_only(true);
    let (small, stored) =
        (options.open(&test.deployment.location).await.unwrap(), test.deployment.stored());
    let spilled = small.latest().hash("t").await.unwrap();
    assert_eq!(test.deployment.stored(), stored);
    assert_eq!(
        (spilled.rows, spilled.hash),
        (400_000, test.lake.latest().hash("t").await.unwrap().hash)
    );
}
