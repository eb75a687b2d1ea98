//! Reads `tests/sql/*.test`. The README there has the format.

use std::path::{Path, PathBuf};

use super::answer::Answer;
use super::repository;

pub(crate) struct Case {
    /// The file and the line.
    pub(crate) place: String,
    pub(crate) sql: String,
    pub(crate) is_query: bool,
    pub(crate) is_ordered: bool,
    /// `None` where DuckDB refuses.
    pub(crate) expected: Option<Answer>,
}

/// Every file, or the one that `LAKE_TOPIC` names.
pub(crate) fn topics() -> Vec<PathBuf> {
    let wanted = std::env::var_os("LAKE_TOPIC");
    let entries = repository().join("tests/sql").read_dir().unwrap();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| {
        path.extension().is_some_and(|extension| extension == "test")
            && wanted.as_deref().is_none_or(|wanted| path.file_stem() == Some(wanted))
    });
    assert!(!paths.is_empty(), "no topic {wanted:?}");
    paths.sort();
    paths
}

/// The SQL that makes a set of tables.
pub(crate) fn tables(name: &str) -> String {
    std::fs::read_to_string(repository().join(format!("tests/sql/tables/{name}.sql"))).unwrap()
}

pub(crate) fn cases(path: &Path) -> Vec<Case> {
    let text = std::fs::read_to_string(path).unwrap();
    let mut lines = text.lines().zip(1..).peekable();
    let mut source = String::new();
    let mut cases = Vec::new();
    while let Some((first, number)) = lines.next() {
        let place = format!("{}:{number}", path.file_name().unwrap().display());
        let mut entry = first.to_owned();
        while let Some((more, _)) = lines.next_if(|(line, _)| line.starts_with(' ')) {
            entry = format!("{entry}\n{more}");
        }
        let is_refused = lines.next_if(|(line, _)| *line == "error").is_some();
        let mut recorded = |mark: &str| {
            std::iter::from_fn(|| lines.next_if(|(line, _)| line.starts_with(mark)))
                .map(|(line, _)| line[mark.len()..].split(" | ").map(cell).collect::<Vec<_>>())
                .collect::<Vec<_>>()
        };
        let (headers, ordered, mut rows) = (recorded(": "), recorded("> "), recorded("= "));
        let texts = |row: &[Option<String>]| row.iter().flatten().cloned().collect();

        let (word, rest) = entry.split_once(' ').unwrap_or((&entry, ""));
        let (sql, is_query, is_ordered, answer) = match word {
            _ if word.is_empty() || word.starts_with('#') => continue,
            "over" => {
                source = match rest {
                    "nothing" => String::new(),
                    table => format!(" FROM {table} ORDER BY id"),
                };
                continue;
            }
            "load" => (tables(rest), false, false, Some(Answer::default())),
            "do" => (rest.to_owned(), false, false, Some(Answer::default())),
            "?" => {
                let answer = rows.first().map(|row| Answer {
                    names: vec!["v".to_owned()],
                    types: texts(&row[..1]),
                    rows: row[1..].iter().map(|value| vec![value.clone()]).collect(),
                });
                (format!("SELECT {rest} AS v{source}"), true, true, answer)
            }
            _ => {
                let is_ordered = !ordered.is_empty();
                rows.extend(ordered);
                let answer = match headers.as_slice() {
                    [names, types] => {
                        Some(Answer { names: texts(names), types: texts(types), rows })
                    }
                    _ => None,
                };
                (entry.clone(), true, is_ordered, answer)
            }
        };
        assert!(is_refused || answer.is_some(), "{place} has no answer: run scripts/record.py");
        let expected = answer.filter(|_| !is_refused);
        cases.push(Case { place, sql, is_query, is_ordered, expected });
    }
    cases
}

fn cell(text: &str) -> Option<String> {
    match text {
        "NULL" => None,
        _ if text.starts_with('"') => Some(serde_json::from_str(text).unwrap()),
        _ => Some(text.to_owned()),
    }
}
