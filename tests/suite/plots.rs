//! `lake plot`, and changed cells in the terminal.

use std::time::{Duration, SystemTime};

use lake_engine::OpenOptions;

use crate::support::{Cli, TestLake, assert_says};

const SETUP: &str = "CREATE TABLE t AS SELECT range AS id, 'a' AS v FROM range(1200); CREATE TABLE small AS SELECT 1 AS n;
    BEGIN; UPDATE t SET v = 'b' WHERE id < 300; DELETE FROM t WHERE id >= 600; COMMIT";

/// The `y` and the height of the bar with this title.
fn bar(svg: &str, title: &str) -> (f64, f64) {
    let line = svg
        .lines()
        .find(|line| line.contains(&format!("<title>{title}</title>")))
        .unwrap_or_else(|| panic!("{title} in {svg}"));
    let number = |name: &str| {
        line.split(&format!(" {name}=\""))
            .nth(1)
            .unwrap()
            .split('"')
            .next()
            .unwrap()
            .parse()
            .unwrap()
    };
    (number("y"), number("height"))
}

#[test]
fn bars_are_to_scale_with_updates_once_and_deletes_downward() {
    let cli = Cli::with_lake(SETUP);
    let svg = cli.ok(&["plot", "changes", "T"]).out;
    let [inserted, updated, deleted] =
        ["1: 1,200 rows inserted", "3: 300 rows updated", "3: 600 rows deleted"]
            .map(|title| bar(&svg, &format!("Snapshot {title}")));
    assert_eq!([inserted.1, deleted.1], [4.0 * updated.1, 2.0 * updated.1]);
    assert_eq!([inserted.0 + inserted.1, updated.0 + updated.1], [deleted.0; 2]);
    assert!(!svg.contains("Snapshot 2"));
    assert_says(
        cli.ok(&["plot", "changes", "--limit", "2"]).out,
        &["The latest 2 of 4 commits", "Snapshot 2: 1 row inserted"],
    );
    assert_says(
        cli.ok(&["plot", "files"]).out,
        &["in 2 files of ", "in 1 delete file", "1 row inlined; no files"],
    );
    assert_says(cli.ok(&["plot", "files", "--at", "1"]).out, &["1 table, ", "as of snapshot 1 "]);
}

#[tokio::test]
async fn the_history_has_lanes_classes_and_long_gaps() {
    let clock = || SystemTime::UNIX_EPOCH + Duration::from_secs(1_772_357_400);
    let test = TestLake::with(
        OpenOptions::new().author("Ann").clock(clock),
        "CREATE TABLE t AS SELECT 1 AS n",
    )
    .await;
    let (cli, lake) = (Cli::empty(), test.deployment.location.as_str());
    cli.ok(&["--lake", lake, "sql", "-m", "Fix <b> & \u{1}", "UPDATE t SET n = 2"]);
    cli.ok(&["--lake", lake, "sql", "ALTER TABLE t RENAME TO u; CHECKPOINT"]);
    let svg = cli.ok(&["--lake", lake, "plot", "history"]).out;
    assert_says(
        &svg,
        &[
            ">the lake<",
            ">u<",
            ">Ann<",
            ">2026-03-01 09:30<",
            "days without a commit",
            "Fix &#60;b&#62; &#38; \\u{1}",
        ],
    );
    let marks = [
        "flushed u</title><circle r=\"4.5\"",
        "renamed u</title><rect",
        "changed rows of t</title><circle r=\"5.5\"",
        "created t</title><path",
    ];
    assert!(
        marks.map(|mark| svg.find(mark).unwrap_or_else(|| panic!("{mark} in {svg}"))).is_sorted()
    );
    assert!(!cli.ok(&["--lake", lake, "plot", "history", "u"]).out.contains("created schema"));
}

#[test]
fn a_file_is_written_only_where_it_belongs() {
    let cli = Cli::with_lake(SETUP);
    cli.ok(&["plot", "files", "-o", "files.svg"]);
    assert_eq!(
        std::fs::read_to_string(cli.path("files.svg")).unwrap(),
        cli.ok(&["plot", "files"]).out
    );
    assert_says(cli.fails(2, &["plot", "files", "-o", "files.png"]), &["SVG", "files.svg"]);
    assert_says(cli.fails(1, &["plot", "history", "tt"]), &["no table tt"]);
    for command in [&["plot", "files"][..], &["view"], &["lineage", "graph", "--format", "json"]] {
        for (path, why) in [
            ("study/catalog.sqlite", "belongs to the lake"),
            ("study/data/x", "belongs to the lake"),
            ("none/x", "no folder none"),
            ("study", "it is a folder"),
        ] {
            assert_says(cli.fails(1, &[command, &["-o", path]].concat()), &[why]);
        }
    }
    cli.ok(&["verify"]);
}

#[test]
fn a_terminal_gets_the_changed_cells_in_colour() {
    // The delete makes some update fall across two batches.
    let cli = Cli::with_lake(
        "CREATE TABLE t AS SELECT range AS id, 'MILD' AS v FROM range(5000); BEGIN; DELETE FROM t WHERE id = 0; UPDATE t SET v = 'SEVERE'; COMMIT",
    );
    let coloured = |args: &[&str], variable: &str| {
        Cli::finish(
            cli.command(args).env_remove("NO_COLOR").env("CLICOLOR_FORCE", "1").env(variable, "1"),
        )
        .out
    };
    for (args, others) in
        [(&["changes", "t", "--from", "2"][..], 1), (&["diff", "t", "--from", "1"], 2)]
    {
        let out = coloured(args, "CLICOLOR_FORCE");
        let marked = ["\u{1b}[31mMILD\u{1b}[0m", "\u{1b}[32mSEVERE\u{1b}[0m", "\u{1b}[0m"]
            .map(|text| out.matches(text).count());
        assert_eq!(marked, [4999, 4999, 2 * 4999 + others]);
        let plain = ["0", "1", "7", "31", "32"]
            .iter()
            .fold(out, |out, code| out.replace(&format!("\u{1b}[{code}m"), ""));
        assert!(plain == cli.ok(args).out && plain == coloured(args, "NO_COLOR"));
        assert!(
            !coloured(&[args, &["--format", "csv"]].concat(), "CLICOLOR_FORCE").contains('\u{1b}')
        );
    }
}

#[test]
fn expiry_and_amendments_are_not_passed_over() {
    let cli = Cli::with_lake(SETUP);
    cli.ok(&["amend", "3", "--set-message", "Late"]);
    cli.ok(&["sql", "CALL ducklake_expire_snapshots('lake', versions => [0, 2])"]);
    let history = cli.ok(&["plot", "history", "t"]).out;
    assert_eq!(
        ["1 snapshot of the lake expired", "(amended later)"]
            .map(|text| history.matches(text).count()),
        [2, 1]
    );
    assert_says(
        cli.ok(&["plot", "changes"]).out,
        &["Not drawn: 2 expired snapshots", ">3*<", "* The snapshot before has expired"],
    );
}
