//! Bringing an earlier version back.

use crate::support::{Cli, DuckDb, SIZES, TestLake, assert_says};

fn laid_out(size: usize) -> Cli {
    Cli::with_lake(&format!(
        "CREATE TABLE t AS SELECT range AS id, range % 2 AS p, 'first' AS v FROM range({size} * 3);
         UPDATE t SET v = 'second' WHERE id % 3 = 0; DELETE FROM t WHERE id % 3 = 1; INSERT INTO t VALUES (-1, 0, 'late');
         BEGIN; COMMENT ON TABLE t IS 'Table'; COMMENT ON COLUMN t.v IS 'Value'; ALTER TABLE t SET PARTITIONED BY (p);
         ALTER TABLE t SET SORTED BY (v, id DESC); ALTER TABLE t ALTER v SET DEFAULT 'd'; ALTER TABLE t SET (parquet_compression = 'zstd'); COMMIT"
    ))
}

#[track_caller]
fn assert_is_the_first_version_with_todays_settings(cli: &Cli, name: &str) {
    assert_eq!(
        cli.csv(&["sql", &format!("FROM {name} ORDER BY id")]),
        cli.csv(&["--at", "1", "sql", "FROM t"])
    );
    let run = cli.ok(&["describe", name, "--format", "csv"]);
    assert_says(
        run.out + &run.err,
        &["v,VARCHAR,Value,true,'d'", ": Table", "Partitioned by p\n", "Sorted by v, id DESC\n"],
    );
    assert_says(&cli.csv(&["option", "parquet_compression", "--table", name])[1], &["zstd"]);
}

#[test]
fn a_restore_writes_the_rows_that_differ_and_keeps_labels_layout_and_history() {
    for n in SIZES {
        let cli = laid_out(n);
        let said = cli.ok(&["restore", "t", "--to", "1"]).err;
        assert_says(
            said,
            &[
                &format!("inserted {n} rows, updated {n} rows, deleted 1 row"),
                "Committed snapshot 6 (Data Manager): Restore t to snapshot 1",
            ],
        );
        assert_is_the_first_version_with_todays_settings(&cli, "t");
        assert_eq!(cli.csv(&["sql", "SELECT count(*) FROM t WHERE rowid <> id"])[1], "0");
        assert_eq!(cli.csv(&["changes", "t", "--from", "6"]).len(), 1 + 3 * n + 1);
        assert_eq!(cli.csv(&["log", "t"]).len(), 1 + 6);

        assert_says(cli.ok(&["restore", "t", "--to", "1"]).err, &["Nothing changed"]);
        assert_says(
            cli.ok(&["restore", "t", "--to", "5", "-m", "Undo"]).err,
            &["snapshot 7 (Data Manager): Undo"],
        );
        cli.ok(&["diff", "t", "--from", "5", "--exit-code"]);
    }
}

#[test]
fn a_restore_reaches_across_changed_columns_replaces_renames_and_drops() {
    for (since, name) in [
        (
            "ALTER TABLE t RENAME v TO w; ALTER TABLE t RENAME p TO v; ALTER TABLE t ADD extra INTEGER",
            "t",
        ),
        (
            "CREATE OR REPLACE TABLE t AS SELECT 0 AS P, 0 AS id, '' AS v; ALTER TABLE t ALTER v SET DEFAULT 'd'; ALTER TABLE t RENAME TO u",
            "u",
        ),
        ("DROP TABLE t", "t"),
    ] {
        let cli = laid_out(30);
        cli.ok(&["sql", since]);
        assert_says(cli.ok(&["restore", name, "--to", "1"]).err, &["made anew with 90 rows"]);
        assert_is_the_first_version_with_todays_settings(&cli, name);
        assert_eq!(cli.csv(&["files", name]).len(), 1 + 2, "{since}");
    }
}

#[test]
fn a_table_comes_back_with_its_dropped_schema_and_what_cannot_is_refused() {
    let cli = Cli::with_lake(
        "CREATE SCHEMA s; CREATE TABLE s.t AS SELECT NULL::INTEGER AS n; DROP SCHEMA s CASCADE",
    );
    cli.ok(&["restore", "s.t", "--to", "2"]);
    cli.ok(&["sql", "UPDATE s.t SET n = 1; ALTER TABLE s.t ALTER n SET NOT NULL"]);
    for (args, says) in [
        (["s.t", "4"], "NOT NULL"),
        (["s.t", "3"], "no table s.t at snapshot 3"),
        (["s.t", "99"], "no snapshot 99"),
        (["t", "2"], "s.t"),
    ] {
        assert_says(cli.fails(1, &["restore", args[0], "--to", args[1]]), &[says]);
    }
    assert_says(cli.fails(1, &["restore", "s.t", "--to", "5", "--at", "5"]), &["pinned"]);
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn rows_that_duckdb_left_with_one_id_are_told_apart() {
    let test = TestLake::new("CREATE TABLE t (n BIGINT)").await;
    let mut duck = DuckDb::on(&test.deployment);
    for first in [0, 20] {
        duck.rows(&format!("BEGIN; INSERT INTO t FROM range({first}, {first} + 20); UPDATE t SET n = n WHERE n >= {first}; COMMIT"));
    }
    assert_eq!(test.rows("SELECT count(DISTINCT rowid) FROM t").await, ["20"]);
    test.run("UPDATE t SET n = -n WHERE n IN (1, 21); DELETE FROM t WHERE n = -1").await;
    assert_eq!(test.rows("SELECT count(*), min(n) FROM t").await, ["39|-21"]);
    test.run("CALL lake.restore_table('t', 3)").await;
    assert_eq!(test.rows("FROM t ORDER BY 1").await, test.rows("FROM range(40)").await);
}

#[test]
fn a_column_gets_nothing_from_another_that_has_taken_its_name() {
    let cli = Cli::with_lake(
        "CREATE TABLE t AS SELECT 1 AS a, 2 AS b; COMMENT ON COLUMN t.b IS 'B';
         ALTER TABLE t DROP a; ALTER TABLE t RENAME b TO a; ALTER TABLE t ALTER a SET DEFAULT 9",
    );
    cli.ok(&["restore", "t", "--to", "1"]);
    assert_eq!(cli.csv(&["describe", "t"])[1..], ["a,INTEGER,,true,", "b,INTEGER,B,true,9"]);
    cli.ok(&[
        "sql",
        "COMMENT ON TABLE t IS 'Now'; BEGIN; DROP TABLE t; CALL restore_table('t', 1); COMMIT",
    ]);
    assert_says(cli.ok(&["tables"]).out, &["Now"]);
}

#[test]
fn its_own_message_is_no_reason_for_other_writes() {
    let cli = Cli::with_lake(
        "CREATE TABLE t AS SELECT 1 AS a; CREATE TABLE o AS FROM t; DELETE FROM t; CALL set_option('require_commit_message', true)",
    );
    for sql in
        ["DELETE FROM o; CALL restore_table('t', 1)", "CALL restore_table('t', 1); DELETE FROM o"]
    {
        assert_says(
            cli.fails(1, &["sql", &format!("BEGIN; {sql}; COMMIT")]),
            &["requires a message"],
        );
    }
    cli.ok(&["restore", "t", "--to", "1"]);
}
