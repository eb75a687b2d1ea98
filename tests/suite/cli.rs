//! The command line: streams, formats, exit codes and the global options.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use crate::support::{Cli, assert_says, contents};

#[test]
fn rows_print_in_every_format() {
    let cli = Cli::with_lake(
        "CREATE TABLE t (N DECIMAL(4,1), s VARCHAR, l INTEGER[]); INSERT INTO t VALUES (1.5, '', [1]), (NULL, '日|\"<b>', NULL)",
    );
    for (format, expected) in [
        (
            "table",
            "┌──────┬─────────┬──────┐\n│    N │ s       │ l    │\n├──────┼─────────┼──────┤\n\
                   │  1.5 │         │ [1]  │\n│ NULL │ 日|\"<b> │ NULL │\n└──────┴─────────┴──────┘\n",
        ),
        ("csv", "N,s,l\n1.5,\"\",[1]\n,\"日|\"\"<b>\",\n"),
        ("tsv", "N\ts\tl\n1.5\t\"\"\t[1]\n\t\"日|\"\"<b>\"\t\n"),
        (
            "json",
            "[\n  {\"N\":1.5,\"s\":\"\",\"l\":[1]},\n  {\"N\":null,\"s\":\"日|\\\"<b>\",\"l\":null}\n]\n",
        ),
        (
            "jsonl",
            "{\"N\":1.5,\"s\":\"\",\"l\":[1]}\n{\"N\":null,\"s\":\"日|\\\"<b>\",\"l\":null}\n",
        ),
        (
            "markdown",
            "| N | s | l |\n| --: | --- | --- |\n| 1.5 |  | \\[1\\] |\n| NULL | 日\\|\"\\<b\\> | NULL |\n",
        ),
    ] {
        let run = cli.ok(&["--format", format, "sql", "FROM t"]);
        assert_eq!((run.out.as_str(), run.err.as_str()), (expected, ""));
    }
    assert_eq!(cli.ok(&["sql", "FROM t LIMIT 0", "--format", "json"]).out, "[]\n");
    assert_eq!(cli.csv(&["sql", "FROM t LIMIT 0"]), ["N,s,l"]);
    assert_says(cli.ok(&["sql", "SELECT chr(27) || '[2J' AS s"]).out, &["\\u{1b}[2J"]);
}

#[test]
fn a_message_makes_one_commit_or_nothing() {
    let cli = Cli::with_lake("");
    let run = cli.ok(&[
        "-m",
        "Two tables",
        "sql",
        "CREATE TABLE a AS SELECT 1; CREATE TABLE b AS FROM a",
        "--extra-info",
        "x",
    ]);
    assert_eq!(
        (run.out.as_str(), run.err.as_str()),
        ("", "Committed snapshot 1 (Data Manager): Two tables\n")
    );

    cli.write("s.sql", "DROP TABLE a;\n\nDROP TABLE c;\nDROP TABLE b");
    assert_says(
        cli.fails(1, &["sql", "-f", "s.sql", "-m", "No"]),
        &["s.sql: line 3: there is no table c"],
    );
    assert_says(
        cli.fails(1, &["sql", "-f", "s.sql", "-m", "No", "--keep-going"]),
        &["nothing was committed"],
    );
    assert_says(
        cli.fails(2, &["sql", "DROP TABLE a; BEGIN; COMMIT", "-m", "No"]),
        &["its own BEGIN"],
    );
    assert_says(cli.fails(1, &["sql", "BEGIN; DROP TABLE a"]), &["rolled back"]);
    let log = cli.csv(&["log", "--all"]);
    assert_eq!(log.len(), 3);
    assert!(log[2].ends_with(",Data Manager,Two tables,\"created a, b\",x"));
}

#[test]
fn a_script_stops_at_its_first_error_unless_told_to_keep_going() {
    let cli = Cli::with_lake("CREATE TABLE t (n INTEGER)");
    let script = "INSERT INTO t VALUES (1); nonsense; INSERT INTO t VALUES (2)";
    cli.fails(1, &["sql", script]);
    let told = cli.fails(1, &["sql", script, "--keep-going", "--timing"]);
    assert_eq!(
        told.lines().filter(|line| line.starts_with("Time: ") && line.ends_with(" s")).count(),
        3
    );
    assert_eq!(cli.csv(&["sql", "FROM t"]), ["n", "1", "1", "2"]);
}

#[test]
fn listings_have_their_fixed_columns() {
    let cli = Cli::with_lake(
        "CREATE TABLE t (A INTEGER NOT NULL DEFAULT 1); INSERT INTO t FROM range(30); INSERT INTO t VALUES (1); CREATE SCHEMA s",
    );
    assert_eq!(
        cli.csv(&["describe", "T"]),
        ["column,type,label,nullable,default", "A,INTEGER,,false,1"]
    );
    let log = cli.csv(&["log", "t"]);
    assert_eq!(
        (log[0].as_str(), log.len()),
        ("snapshot_id,snapshot_time,author,commit_message,changes", 4)
    );
    let bytes = contents(&cli.path("study/data")).into_values().next().unwrap().len();
    assert_eq!(
        cli.csv(&["tables"]),
        [
            "schema,name,type,label,rows,columns,files,bytes,version",
            &format!("main,t,table,,31,1,1,{bytes},3")
        ]
    );
    let files = cli.ok(&["files", "t", "--format", "csv"]);
    assert_says(
        files.out,
        &["path,rows,bytes,delete_file,delete_bytes\n", &format!(".parquet,30,{bytes},,0\n")],
    );
    assert_says(files.err, &["inlined in the catalog: 1 row"]);
    assert_says(cli.csv(&["info"]).join("\n"), &["format_version,1.0", "snapshot_id,4", "rows,31"]);
}

#[test]
fn at_pins_reads_and_read_only_changes_no_byte() {
    let cli = Cli::with_lake(
        "CREATE TABLE t AS SELECT 1 AS n; CREATE OR REPLACE TABLE t AS SELECT 2 AS m",
    );
    let before = contents(&cli.path("study"));
    let time = cli.csv(&["log"])[2].split(',').nth(1).unwrap().to_owned();
    for at in ["1", &time] {
        assert_eq!(cli.csv(&["sql", "FROM t", "--at", at]), ["n", "1"]);
        assert_eq!(cli.csv(&["log", "--at", at]).len(), 3);
    }
    assert_says(cli.fails(1, &["--at", "1", "sql", "FROM t AT (VERSION => 2)"]), &["pinned"]);
    assert_says(cli.fails(1, &["--at", "7", "tables"]), &["no snapshot 7"]);
    cli.fails(2, &["--at", "yesterday", "tables"]);
    assert_says(cli.fails(1, &["--at", "2", "sql", "DROP TABLE t"]), &["pinned"]);
    assert_says(cli.fails(1, &["--read-only", "sql", "DROP TABLE t"]), &["read-only"]);
    assert_eq!(cli.csv(&["--read-only", "sql", "FROM t"]), ["m", "2"]);
    assert_eq!(contents(&cli.path("study")), before);
}

#[test]
fn a_closed_pipe_ends_quietly_and_loses_no_write() {
    let cli = Cli::with_lake("");
    let mut command = cli.command(&["sql", "--format", "csv", "-m", "After"]);
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(b"FROM range(1000000000000); CREATE SCHEMA s").unwrap();
    assert_eq!(
        BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap(),
        "range"
    );
    let output = child.wait_with_output().unwrap();
    assert_eq!(
        (output.status.code(), &output.stderr[..]),
        (Some(0), &b"Committed snapshot 1 (Data Manager): After\n"[..])
    );
}

#[test]
fn a_conflict_exits_with_3() {
    let cli = Cli::with_lake("CREATE TABLE t (n INTEGER)");
    // The long result holds the first process before its COMMIT until it is read.
    let mut command = cli.command(&[
        "sql",
        "BEGIN; INSERT INTO t VALUES (1); FROM range(100000); COMMIT",
        "--format",
        "csv",
    ]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut rows = BufReader::new(child.stdout.take().unwrap()).lines();
    rows.next().unwrap().unwrap();
    cli.ok(&["sql", "DROP TABLE t", "-m", "Gone", "--author", "Bob"]);
    assert_eq!(rows.count(), 100_000);
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(3));
    assert_says(
        String::from_utf8(output.stderr).unwrap(),
        &["table main.t", "snapshot 2 by Bob (Gone)"],
    );
}
