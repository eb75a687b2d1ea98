//! Citable sets.

mod exports;
mod parents;
mod story;
mod versions;

use crate::support::Cli;

/// Runs `lake set …`, and returns the citation.
#[track_caller]
fn write(cli: &Cli, args: &[&str]) -> String {
    let citation = cli.ok(&[&["set"], args].concat()).out.strip_suffix('\n').unwrap().to_owned();
    assert!(
        citation.len() == 64 && citation.bytes().all(|byte| byte.is_ascii_hexdigit()),
        "{citation}"
    );
    citation
}

/// These columns of what a command prints, with a blank between them.
#[track_caller]
fn columns(cli: &Cli, args: &[&str], names: &[&str]) -> Vec<String> {
    let run = cli.run(&[args, &["--format", "jsonl"]].concat());
    assert!(!run.out.is_empty() || run.code == 0, "{args:?}: {}", run.err);
    let line = |line| {
        let row: serde_json::Value = serde_json::from_str(line).unwrap();
        let cells = names
            .iter()
            .map(|name| row[name].as_str().map_or(row[name].to_string(), str::to_owned));
        cells.collect::<Vec<_>>().join(" ")
    };
    run.out.lines().map(line).collect()
}

/// The one value of a query under a citation.
#[track_caller]
fn value(cli: &Cli, citation: &str, sql: &str) -> String {
    cli.csv(&["sql", "--set", citation, sql]).remove(1)
}

fn expire_all(cli: &Cli, lake: &str) -> String {
    cli.ok(&["compact", "--lake", lake, "--delete-threshold", "0"]);
    let said = cli.ok(&["expire", "--lake", lake, "--older-than", "0 seconds"]).err;
    cli.ok(&["cleanup", "--lake", lake, "--all"]);
    said
}
