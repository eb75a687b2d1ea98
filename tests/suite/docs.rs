//! The examples of the README and the manual run, and print what they show.

use std::process::Command;

use crate::support::{Cli, contents, repository};

pub(crate) fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split(&format!("```{language}\n"))
        .skip(1)
        .map(|block| block.split_once("```").unwrap().0)
        .collect()
}

/// `start` stands for a `&`: it waits until the server listens, and ends it with the script.
#[cfg(unix)]
const PRELUDE: &str = r#"set -e; exec 2>&1
lake() { "$BINARY" "$@"; }
start() {
    : >started; "$BINARY" "$@" >>started 2>&1 &
    running="$running $!"; trap 'kill $running; wait' EXIT
    until [ "$(wc -l <started)" -gt 0 ]; do sleep 0.05; done
    cat started; grep -q ' at grpc://' started; rm started
}"#;

/// Runs a page's `console` blocks in one shell. A line without a `$` is expected output.
#[cfg(unix)]
fn check_page(name: &str, page: &str) {
    let lines: Vec<_> = blocks(page, "console").into_iter().flat_map(str::lines).collect();
    let commands =
        lines.iter().filter_map(|line| line.strip_prefix("$ ").or(line.strip_prefix("> ")));
    let commands = commands.map(|line| {
        let server = line.strip_prefix("lake ").and_then(|rest| rest.strip_suffix(" &"));
        server.map_or(line.into(), |args| format!("start {args}"))
    });
    let script = format!("{PRELUDE}\n{}", commands.collect::<Vec<_>>().join("\n"));
    let cli = Cli::empty();
    let mut shell = Command::new("sh");
    shell
        .args(["-c", &script])
        .current_dir(cli.path(""))
        .env_remove("LAKE")
        .env("BINARY", env!("CARGO_BIN_EXE_lake-under-test"));
    let run = Cli::finish(&mut shell);
    assert_eq!(run.code, 0, "{name}:\n{}", run.out);
    let mut printed = run.out.lines();
    for expected in lines.iter().filter(|line| !line.starts_with("$ ") && !line.starts_with("> ")) {
        assert!(
            printed.any(|line| line == *expected),
            "{name} shows\n{expected}\nbut the commands print\n{}",
            run.out
        );
    }
}

#[test]
#[cfg(unix)]
fn console_examples_print_what_they_show() {
    check_page("README.md", &std::fs::read_to_string(repository().join("README.md")).unwrap());
    let pages = contents(&repository().join("docs")).into_iter();
    for (name, page) in pages.filter(|(name, _)| !name.starts_with("images")) {
        check_page(name.to_str().unwrap(), str::from_utf8(&page).unwrap());
    }
}

#[test]
fn rust_examples_are_lines_of_the_compiled_example() {
    let read = |path| std::fs::read_to_string(repository().join(path)).unwrap();
    let example = read("crates/lake-engine/examples/study.rs");
    for page in [read("README.md"), read("docs/library.md")] {
        for line in blocks(&page, "rust").into_iter().flat_map(str::lines) {
            assert!(example.lines().any(|known| known.trim() == line.trim()), "{line}");
        }
    }
}
