//! Work that does not fit under the memory limit.

use crate::support::{Cli, assert_says, contents};

/// 400,000 rows of 200 bytes are more than the least limit.
fn large() -> Cli {
    let cli = Cli::with_lake(
        "CREATE TABLE t AS SELECT range AS id, range || repeat('x', 200) AS s FROM range(400000)",
    );
    std::fs::create_dir(cli.path("spill")).unwrap();
    cli
}

/// The last line of a command that has to spill: it fails if it has nowhere to.
fn spills(cli: &Cli, args: &[&str]) -> String {
    let run = |folder| {
        let mut command =
            cli.command(&[args, &["--memory-limit", "64MB", "--format", "csv"]].concat());
        Cli::finish(command.env("TMPDIR", cli.path(folder)))
    };
    cli.write("no-folder", "");
    let refused = run("no-folder");
    assert_eq!(refused.code, 1, "{args:?} did not spill");
    assert_says(refused.err, &["TMPDIR"]);
    let run = run("spill");
    assert_eq!(run.code, 0, "{args:?}: {}", run.err);
    assert!(contents(&cli.path("spill")).is_empty());
    run.out.lines().last().unwrap_or_default().into()
}

#[test]
fn sorts_groupings_and_joins_spill() {
    let cli = large();
    assert_eq!(spills(&cli, &["sql", "SELECT id FROM t ORDER BY s DESC"]), "0");
    assert_eq!(spills(&cli, &["sql", "SELECT count(*) FROM (SELECT DISTINCT s FROM t)"]), "400000");
    let join = "SELECT count(*), count(a.s), count(b.s), count(*) FILTER (a.s < b.s) FROM t a FULL JOIN t b ON a.id = b.id - 1";
    assert_eq!(spills(&cli, &["sql", join]), cli.csv(&["sql", join])[1]);
    assert!(cli.csv(&["sql", join])[1].starts_with("400001,400000,400000,"));
}

#[test]
fn merges_keyed_changes_and_compaction_spill() {
    let cli = large();
    spills(
        &cli,
        &[
            "sql",
            "MERGE INTO t USING t AS o USING (id) WHEN MATCHED AND id % 2 = 0 THEN UPDATE SET s = 'a' || o.s || t.s[1]",
        ],
    );
    cli.ok(&["sql", "COPY (SELECT id + 300000 AS id, 'b' || s AS s FROM t) TO 'fix.parquet'; ALTER TABLE t SET SORTED BY (id DESC)"]);
    spills(&cli, &["apply", "t", "fix.parquet", "--by", "id", "--mode", "upsert"]);
    spills(&cli, &["compact"]);
    assert_eq!(
        cli.csv(&[
            "sql",
            "SELECT s[1] AS kind, count(*) FROM t WHERE kind >= 'a' GROUP BY 1 ORDER BY 1"
        ])[1..],
        ["a,150000", "b,400000"]
    );
    assert_eq!(cli.csv(&["sql", "SELECT id FROM t LIMIT 1"])[1], "699999");
}

#[test]
fn what_cannot_spill_says_so() {
    let sql = "SELECT len(list(s)) FROM t";
    assert_says(
        large().fails(1, &["sql", sql, "--memory-limit", "64MB"]),
        &["memory limit", "--memory-limit"],
    );
    assert_says(Cli::empty().fails(2, &["info", "--memory-limit", "1KB"]), &["the least is 64MB"]);
}

#[test]
fn a_diff_and_a_restore_spill() {
    let cli = large();
    cli.ok(&["sql", "UPDATE t SET id = -1 WHERE id = 7"]);
    assert_eq!(spills(&cli, &["diff", "t", "--from", "1"]), "update,7,id,7,-1");
    spills(&cli, &["restore", "t", "--to", "1"]);
    assert_eq!(
        cli.csv(&["sql", "SELECT rowid, id FROM table_changes('t', 3, 3)"])[1..],
        ["7,-1", "7,7"]
    );
}

#[test]
fn a_join_without_keys_fails_rather_than_leave_out_the_files_that_it_has_read() {
    let insert = |file| {
        format!(
            "INSERT INTO t SELECT range, range || repeat('x', 4000) FROM range({file}000, {file}000 + 1000);"
        )
    };
    let files: String = (0..12).map(insert).collect();
    let cli = Cli::with_lake(&format!(
        "CREATE TABLE t (id BIGINT, s VARCHAR); {files} CREATE TABLE u AS SELECT range AS id FROM range(20000)"
    ));
    let sql = "SELECT count(*), max(length(s) + u.id) FROM t JOIN u ON t.id > u.id + 11990";
    assert_eq!(cli.csv(&["sql", sql])[1], "45,4013");
    assert_says(cli.fails(1, &["sql", sql, "--memory-limit", "64MB"]), &["a join does not fit"]);
}
