//! Stale tables, and making them again.

use lake_engine::{ErrorKind, Params, RebuildOptions};

use crate::support::{Cli, TestLake, assert_says, shared};

const LAYERS: &str = "
    CREATE TABLE a AS SELECT range::INT AS k, 10 AS x FROM range(2); CREATE MACRO up(v) AS v + 1; CREATE VIEW av AS FROM a;
    CREATE TABLE z AS SELECT k, up(x) AS x FROM av; CREATE TABLE b AS SELECT sum(x) AS total FROM z";

async fn stale(test: &TestLake) -> Vec<String> {
    test.rows("SELECT \"table\", reason FROM stale_tables()").await
}

#[tokio::test]
async fn what_makes_a_table_stale_and_what_does_not() {
    for (change, reason, total) in [
        ("UPDATE a SET x = 20 WHERE k = 0", "a was changed in snapshot 6", "32"),
        ("DELETE FROM a WHERE k = 0", "a was changed in snapshot 6", "11"),
        ("ALTER TABLE a ADD y INT", "the columns of a were changed", "22"),
        ("CREATE OR REPLACE TABLE a AS SELECT 0 AS k, 1 AS x", "a was replaced in snapshot 6", "2"),
        (
            "ALTER TABLE a RENAME TO old; CREATE TABLE a AS SELECT 0 AS k, 2 AS x",
            "a was replaced in snapshot 7",
            "3",
        ),
        ("CREATE OR REPLACE MACRO up(v) AS v + 2", "macro up was changed", "24"),
        ("CREATE OR REPLACE VIEW av AS FROM a WHERE k > 0", "view av was changed", "11"),
        (
            "INSERT INTO a VALUES (2, 0); CREATE SCHEMA s; CALL lake.expire_snapshots(older_than => now())",
            "a was changed in snapshot 6",
            "23",
        ),
    ] {
        let test = TestLake::new(&format!("{LAYERS}; {change}")).await;
        assert_eq!(stale(&test).await, [format!("z|{reason}"), "b|z is stale".into()], "{change}");
        let head = test.head().await;
        test.run("CALL lake.rebuild(); CALL lake.rebuild()").await;
        assert_eq!(
            (test.rows("FROM b").await, test.head().await),
            (vec![total.into()], head + 1),
            "{change}"
        );
    }
    let test = TestLake::new(&format!(
        "CALL lake.set_option('data_inlining_row_limit', 1); CREATE TABLE big AS FROM range(30); INSERT INTO big FROM range(30);
         DELETE FROM big WHERE range = 3 AND rowid < 30; DELETE FROM big WHERE rowid > 31; {LAYERS}; CREATE TABLE n AS SELECT count(*) FROM big"
    ))
    .await;
    for harmless in [
        "COMMENT ON COLUMN a.x IS 'X'; ALTER TABLE a SET SORTED BY (k); ALTER TABLE a ALTER k SET NOT NULL",
        "CREATE OR REPLACE MACRO up(v) AS v+1; CREATE OR REPLACE VIEW av AS FROM a",
        "BEGIN; UPDATE a SET x = 0 WHERE false; CREATE SCHEMA s; COMMIT",
        "CREATE OR REPLACE TABLE b AS SELECT total + 1 AS total FROM b; UPDATE b SET total = 0",
        "CALL lake.flush_inlined_data(); CALL lake.merge_adjacent_files(); CALL lake.rewrite_data_files(delete_threshold => 0)",
        "CALL lake.expire_snapshots(older_than => now()); CHECKPOINT",
        "ALTER TABLE big RENAME TO large; ALTER TABLE z RENAME TO y; ALTER TABLE y RENAME x TO w",
    ] {
        test.run(harmless).await;
        assert_eq!(stale(&test).await, [""; 0], "{harmless}");
    }
}

#[tokio::test]
async fn only_open_reads_of_a_create_count() {
    let test = TestLake::new(
        "CREATE TABLE a AS SELECT 1 AS x; CREATE TABLE pinned AS FROM a AT (VERSION => 1);
         CREATE TABLE filled (x INT); INSERT INTO filled FROM a;
         CREATE TABLE t AS SELECT 1 AS x; CREATE TABLE t2 AS SELECT x + 1 AS x FROM t; DROP TABLE t; ALTER TABLE t2 RENAME TO t;
         UPDATE a SET x = 2; UPDATE t SET x = 7",
    )
    .await;
    assert_eq!(stale(&test).await, [""; 0]);
    assert_says(test.error("CALL lake.rebuild('filled')").await, &["filled has no recipe"]);
}

#[tokio::test]
async fn a_rebuild_joins_the_correction_and_sees_the_order_within_a_commit() {
    let test = TestLake::new(LAYERS).await;
    test.run("BEGIN; UPDATE a SET x = 0; CALL lake.rebuild(); ROLLBACK").await;
    test.run("BEGIN; UPDATE a SET x = 1; CALL lake.rebuild(); COMMIT").await;
    assert_eq!(
        (test.head().await, test.rows("FROM b").await, stale(&test).await),
        (6, vec!["4".into()], vec![])
    );
    test.run("BEGIN; UPDATE a SET x = 2; CALL lake.rebuild('z'); UPDATE a SET x = 3; COMMIT").await;
    assert_eq!(
        stale(&test).await,
        ["z|a was changed in snapshot 7", "b|z was replaced in snapshot 7; z is stale"]
    );
    test.run("CALL lake.rebuild(skip => ['z'])").await;
    assert_eq!(test.rows("FROM b").await, ["6"]);
    test.run("CALL lake.rebuild('b')").await;
    assert_eq!(test.rows("FROM b").await, ["8"]);
}

#[tokio::test]
async fn changes_in_place_are_replayed_once_each_and_labels_kept() {
    let test = TestLake::new(&format!(
        "{LAYERS}; COMMENT ON TABLE z IS 'Z'; COMMENT ON COLUMN z.x IS 'Own';
         UPDATE z SET x = x * 2; ALTER TABLE z ADD y INT DEFAULT 5; COMMENT ON COLUMN z.y IS 'Added';
         ALTER TABLE z RENAME x TO w; INSERT INTO z (k, w) SELECT max(k) + 1, 0 FROM z;
         CREATE OR REPLACE TABLE z AS SELECT * REPLACE (w + 100 AS w) FROM z;
         MERGE INTO z USING a ON z.k = a.k WHEN MATCHED AND a.k = 0 THEN UPDATE SET y = a.x;
         ALTER TABLE z SET SORTED BY (y DESC, k); ALTER TABLE z RENAME TO renamed"
    ))
    .await;
    test.lake
        .session()
        .sql_with(
            "DELETE FROM renamed WHERE k = ? AND ? = 'it''s'",
            Params::new().value(1_u8).value("it's"),
        )
        .await
        .unwrap();
    for (x, rows) in [(1, ["0|104|1", "2|100|5"]), (2, ["0|106|2", "2|100|5"])] {
        test.run(&format!("UPDATE a SET x = {x}")).await;
        let mut tx = test.lake.begin();
        let rebuilt = tx.rebuild(&RebuildOptions::default()).await.unwrap();
        assert_eq!(
            rebuilt[0].to_string(),
            "Rebuilt renamed: 2 rows, then replayed 7 later changes"
        );
        assert_eq!(tx.commit().await.unwrap().message(), Some("Rebuild renamed, b"));
        assert_eq!(test.rows("FROM renamed ORDER BY k").await, rows);
        assert_eq!(test.rows("FROM b").await, [(202 + 2 * x).to_string()]);
        assert_eq!(stale(&test).await, [""; 0]);
    }
    let table = test.lake.latest().describe("renamed").await.unwrap();
    assert_eq!(table.label.as_deref(), Some("Z"));
    let labels: Vec<_> = table.columns.iter().map(|column| column.label.as_deref()).collect();
    assert_eq!(labels, [None, Some("Own"), Some("Added")]);
    assert_says(test.error("ALTER TABLE renamed DROP y").await, &["sorted by"]);
}

#[tokio::test]
async fn a_recipe_keeps_its_names_and_its_place() {
    let test = TestLake::new(
        "CREATE SCHEMA s; CREATE TABLE a AS SELECT 100 AS x; USE s; CREATE TABLE a AS SELECT 1 AS x, 2 AS y;
         CREATE TABLE b AS SELECT a.* REPLACE (a.x + 1 AS x) FROM a;
         ALTER TABLE a RENAME x TO n; ALTER TABLE a RENAME TO first",
    )
    .await;
    for n in [5, 6] {
        test.run(&format!("UPDATE s.first SET n = {n}; CALL lake.rebuild()")).await;
        assert_eq!(test.rows("SELECT x, y FROM s.b").await, [format!("{}|2", n + 1)]);
    }
    // Written under another name for its lake.
    let attach = format!("ATTACH 'ducklake:sqlite:{}.db' AS other", test.path("other"));
    test.run(&format!(
        "{attach}; CREATE TABLE other.a AS SELECT 1 AS x; CREATE TABLE other.b AS FROM other.a"
    ))
    .await;
    let other = lake_engine::Lake::open(test.path("other.db")).await.unwrap();
    other.session().sql("UPDATE a SET x = 2; CALL lake.rebuild()").await.unwrap();
    assert_eq!(
        crate::support::cells(other.latest().query("FROM b").await.unwrap()).await,
        [[Some("2".into())]]
    );
}

#[test]
fn a_change_that_cannot_be_replayed_stops_all_until_it_is_given_up() {
    let apply = ["apply", "z", "fix.csv", "--by", "k", "--mode", "update"];
    for (change, why) in [
        (&apply[..], "the change by key in snapshot 6 would be lost, since it is no SQL statement"),
        (&["import", "fix.csv", "--into", "z", "--mode", "append"], "the import in snapshot 6"),
        (&["sql", "UPDATE z SET x = year(now())"], "depends on chance or on the time"),
        (&["sql", "INSERT INTO z VALUES (5, random() * 9)"], "depends on chance or on the time"),
        (
            &["sql", "ALTER TABLE z ALTER x SET DEFAULT random(); INSERT INTO z (k) VALUES (5)"],
            "depends on chance",
        ),
        (&["sql", "DELETE FROM z WHERE rowid = 0"], "reads rowid"),
        (
            &["sql", "CREATE TEMP TABLE t AS FROM a; INSERT INTO z FROM t"],
            "reads the temporary table t",
        ),
        (
            &["sql", "CREATE TEMP MACRO up(v) AS v + 50; UPDATE z SET x = up(x)"],
            "uses a temporary view or macro",
        ),
        (
            &["sql", "CREATE OR REPLACE VIEW av AS FROM a WHERE k >= 0; INSERT INTO z FROM av"],
            "read another version of view av",
        ),
        (&["sql", "UPDATE a SET k = k + 2; INSERT INTO z FROM a"], "read another version of a"),
        (
            &["sql", "UPDATE z SET x = 0; CALL lake.expire_snapshots(older_than => now())"],
            "has expired",
        ),
    ] {
        let cli = Cli::with_lake(LAYERS);
        cli.write("fix.csv", "k,x\n0,99\n");
        cli.ok(change);
        cli.ok(&["sql", "UPDATE a SET x = 1"]);
        let log = cli.csv(&["log"]);
        assert_says(&cli.csv(&["rebuild", "--dry-run"])[1], &["refuse: ", why]);
        assert_says(
            cli.fails(1, &["rebuild"]),
            &["nothing was rebuilt: z is stale, but", why, "--discard-changes", "--skip z"],
        );
        assert_eq!(cli.csv(&["log"]), log);
        assert_says(
            cli.ok(&["rebuild", "--discard-changes"]).err,
            &["Rebuilt z: 2 rows", "; discarded the "],
        );
        assert_eq!(cli.csv(&["sql", "FROM b"])[1], "4", "{why}");
        assert_says(cli.ok(&["rebuild"]).err, &["No table is stale"]);
    }
}

#[tokio::test]
async fn a_change_whose_own_input_has_changed_is_replayed_only_on_request() {
    let test = TestLake::new(&format!(
        "{LAYERS}; CREATE TABLE fixes AS SELECT 0 AS k, 100 AS x;
         UPDATE z SET x = fixes.x FROM fixes WHERE z.k = fixes.k; UPDATE a SET x = 1; CALL lake.rebuild()"
    ))
    .await;
    assert_eq!(test.rows("FROM b").await, ["102"]);
    test.run("UPDATE fixes SET k = 7").await;
    assert_says(
        test.error("CALL lake.rebuild()").await,
        &["read fixes, which is no longer the same", "--replay-changes"],
    );
    let (mut tx, mut options) = (test.lake.begin(), RebuildOptions::default());
    options.replay_changes = true;
    assert_says(
        &tx.rebuild(&options).await.unwrap()[0],
        &["the update in snapshot 9 now changes 0 rows, not 1"],
    );
    tx.commit().await.unwrap();
    assert_eq!(test.rows("FROM b").await, ["4"]);
}

#[tokio::test]
async fn values_given_by_position_never_land_in_other_columns() {
    let setup = "CREATE TABLE a AS SELECT 1 AS k, 10 AS x; CREATE TABLE z AS FROM a; INSERT INTO z VALUES (2, 20)";
    let reorder = "CREATE OR REPLACE TABLE a AS SELECT 11 AS x, 1 AS k";
    for change in [
        "INSERT INTO z SELECT 3, 30",
        "MERGE INTO z USING (SELECT 3 AS k) s USING (k) WHEN NOT MATCHED THEN INSERT VALUES (3, 30)",
        "CREATE OR REPLACE TABLE z AS FROM z UNION ALL SELECT 3, 30",
    ] {
        let test = TestLake::new(&format!("{setup}; {change}; {reorder}")).await;
        assert_says(
            test.error("CALL lake.rebuild()").await,
            &["snapshot 4 gives values by position"],
        );
        for _ in 0..2 {
            test.run(&format!("{reorder}; CALL lake.rebuild(discard_changes => true)")).await;
            assert_eq!(
                test.rows("SELECT k, x FROM z ORDER BY k").await,
                ["1|11", "2|20"],
                "{change}"
            );
        }
    }
}

#[tokio::test]
async fn a_recipe_goes_on_reading_what_it_read() {
    for (script, rows) in [
        // A nearer table of the same name, which may be its own.
        ("CREATE SCHEMA s; USE s; CREATE TABLE z AS FROM a; CREATE TABLE a AS SELECT x + 1 AS x FROM a; USE main; CREATE VIEW result AS SELECT z.x, a.x FROM s.z, s.a; UPDATE a SET x = 5", "5|6"),
        // A view has today's names, and the recipe its old ones.
        ("CREATE VIEW v AS SELECT x AS w FROM a; CREATE TABLE result AS SELECT w, x FROM v, a; ALTER TABLE a RENAME x TO y;
          CREATE OR REPLACE VIEW v AS SELECT y AS w FROM a; CALL lake.rebuild(); UPDATE a SET y = 5", "5|5"),
        // A restore in DuckLake's own words.
        ("CREATE TABLE result AS FROM a; DELETE FROM result; CREATE OR REPLACE TABLE result AS FROM result AT (VERSION => 2); UPDATE a SET x = 5", "5"),
        ("ALTER TABLE a ADD s STRUCT(p INT, q INT); UPDATE a SET s = {p: 1, q: 2}; CREATE TABLE result AS SELECT s.q FROM a;
          ALTER TABLE a DROP s.q; ALTER TABLE a ADD s.q INT", "NULL"),
        // A change of columns has no values, and outlasts its snapshot.
        ("CREATE TABLE result AS FROM a; ALTER TABLE result ADD y INT; ALTER TABLE result ADD w INT; UPDATE a SET x = 5;
          CALL lake.expire_snapshots(older_than => now())", "5|NULL|NULL"),
    ] {
        let test = TestLake::new(&format!("CREATE TABLE a AS SELECT 1 AS x; {script}; CALL lake.rebuild()")).await;
        assert_eq!(test.rows("FROM result").await, [rows], "{script}");
    }
}

#[tokio::test]
async fn an_expired_step_of_ours_is_never_taken_for_another_programs() {
    let test = TestLake::new(
        "CREATE TABLE t (x INT); ALTER TABLE t ADD y INT DEFAULT 1; ALTER TABLE t ADD z INT DEFAULT 2;
         CREATE SCHEMA s; CALL lake.expire_snapshots(older_than => now())",
    )
    .await;
    assert_eq!(test.rows("SELECT kind FROM lineage_steps()").await, ["create", "alter"]);
}

#[tokio::test]
async fn a_restore_brings_back_the_steps_of_its_snapshot() {
    let test = TestLake::new(&format!(
        "{LAYERS}; UPDATE z SET x = x * 2; UPDATE z SET x = random() * 9 + 30; CALL lake.restore_table('z', 6); UPDATE a SET x = 1; CALL lake.rebuild()"
    ))
    .await;
    assert_eq!(test.rows("FROM b").await, ["8"]);
    test.run("CALL lake.restore_table('z', 4)").await;
    assert_eq!(stale(&test).await[0], "z|a was changed in snapshot 9");
    test.run("CALL lake.rebuild()").await;
    assert_eq!(test.rows("FROM b").await, ["4"]);
}

#[test]
fn a_recipe_that_cannot_run_leaves_all_as_it_was() {
    for (setup, why) in [
        (
            "CREATE TABLE m AS FROM a; CREATE TABLE c AS FROM m; DROP TABLE m",
            "it reads m, which has been dropped",
        ),
        (
            "CREATE TEMP TABLE m AS FROM a; CREATE TABLE c AS FROM m",
            "its recipe reads the temporary table m",
        ),
        (
            "CREATE TABLE m AS FROM a; CREATE TABLE c AS FROM m; CREATE OR REPLACE TABLE m AS FROM c",
            "made from a table that is made from it",
        ),
        (
            "CREATE TABLE c AS SELECT (x * 1000000)::INT FROM a",
            "cannot rebuild c: in the build in snapshot 6",
        ),
        (
            "CREATE TEMP VIEW m AS FROM a; CREATE TABLE c AS FROM m",
            "its recipe uses a temporary view",
        ),
        (
            "CREATE TABLE m AS SELECT 1 AS p, 2 AS q; CREATE TABLE c AS SELECT p FROM m;
             ALTER TABLE m RENAME p TO r; ALTER TABLE m RENAME q TO p",
            "it reads m.p, which is now r, while another column is p",
        ),
        ("CREATE TABLE c AS FROM a, 'codes.csv'", "the file codes.csv is not as it was"),
    ] {
        let cli = Cli::with_lake(LAYERS);
        cli.write("codes.csv", "code\n1\n");
        cli.ok(&["sql", &format!("{setup}; UPDATE a SET x = 9999")]);
        cli.write("codes.csv", "code\n2\n");
        assert_says(cli.fails(1, &["rebuild"]), &[why]);
        assert_eq!(cli.csv(&["sql", "FROM b"])[1], "22");
        cli.ok(&["rebuild", "b"]);
        assert_eq!(cli.csv(&["sql", "FROM b"])[1], "20000");
    }
}

#[tokio::test]
async fn a_changed_view_may_read_a_table_that_is_rebuilt_later() {
    let test = TestLake::new(&format!(
        "{LAYERS}; CREATE VIEW v AS SELECT 0 AS n; CREATE TABLE aa AS FROM v;
         CREATE OR REPLACE VIEW v AS SELECT total AS n FROM b; UPDATE a SET x = 1; CALL lake.rebuild()"
    ))
    .await;
    assert_eq!((test.rows("FROM aa").await, stale(&test).await), (vec!["4".into()], vec![]));
}

#[tokio::test]
async fn what_is_committed_during_a_rebuild_is_not_lost() {
    let test = TestLake::new(&format!("{LAYERS}; UPDATE a SET x = 1")).await;
    let options = RebuildOptions::default();
    let mut tx = test.lake.begin();
    tx.rebuild(&options).await.unwrap();
    test.run("INSERT INTO z VALUES (9, 9)").await;
    assert_eq!(tx.commit().await.unwrap_err().kind(), ErrorKind::Conflict);

    let mut tx = test.lake.begin();
    tx.rebuild(&options).await.unwrap();
    test.run("UPDATE a SET x = 2").await;
    tx.commit().await.unwrap();
    assert_eq!(test.rows("FROM b").await, ["13"]);
    assert_eq!(stale(&test).await[0], "z|a was changed in snapshot 8");
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn duckdbs_changes_count_and_its_maintenance_does_not() {
    let (test, mut duck) = shared(LAYERS).await;
    duck.rows("CHECKPOINT; COMMENT ON TABLE a IS 'A'");
    assert_eq!(stale(&test).await, [""; 0]);
    duck.rows("UPDATE a SET x = 1; CREATE SCHEMA s");
    test.run("CALL lake.expire_snapshots(older_than => now()); CALL lake.rebuild()").await;
    assert_eq!(duck.rows("FROM b"), ["4"]);

    for (change, what) in [
        ("DELETE FROM z WHERE k = 0", "the change that"),
        ("ALTER TABLE z ADD y INT", "the change of columns that"),
    ] {
        duck.rows(change);
        test.run("UPDATE a SET x = x + 1; CALL lake.expire_snapshots(older_than => now())").await;
        assert_says(test.error("CALL lake.rebuild()").await, &[what, "another program made"]);
        test.run("CALL lake.rebuild(discard_changes => true)").await;
    }

    test.run("COMMENT ON TABLE a IS 'B'; CREATE SCHEMA t").await;
    duck.rows("CALL ducklake_expire_snapshots('lake', older_than => now())");
    assert_eq!(stale(&test).await, [""; 0]);
    duck.rows("UPDATE a SET x = 9; CREATE SCHEMA u; CALL ducklake_expire_snapshots('lake', older_than => now())");
    assert_says(
        &stale(&test).await[0],
        &["z|a may have been changed in snapshot", "another program has expired"],
    );
    test.run("CALL lake.rebuild(discard_changes => true)").await;
    assert_eq!((duck.rows("FROM b"), stale(&test).await), (vec!["20".into()], vec![]));
}
