//! The cases in `tests/sql` give the answers recorded from DuckDB, directly and through views.

use lake_engine::OpenOptions;

use crate::support::answer::{Answer, Failure, brief, is_listing, run};
use crate::support::recording::{Case, cases, topics};
use crate::support::{Cells, DuckDb, TestLake};

const READ_VIEW: &str = "SELECT * FROM case_view";

/// Gathers every difference, so that one run shows them all.
#[derive(Default)]
struct Report {
    checked: usize,
    differences: Vec<String>,
}

impl Report {
    fn note(&mut self, case: &Case, difference: Option<String>) {
        self.checked += 1;
        if let Some(difference) = difference {
            let sql = case.sql.lines().map(str::trim).collect::<Vec<_>>().join(" ");
            self.differences.push(format!("{} {sql:.200}\n    {difference}", case.place));
        }
    }

    fn finish(self) {
        let (count, list) = (self.differences.len(), self.differences.join("\n"));
        assert!(count == 0, "\n{list}\n{count} of {} cases differ", self.checked);
        println!("{} cases agree", self.checked);
    }
}

fn difference(case: &Case, found: Result<Answer, Failure>) -> Option<String> {
    match (&case.expected, found) {
        (None, Err(Failure::Refused(_))) => None,
        (_, Err(failure)) => Some(failure.to_string()),
        (None, Ok(found)) => Some(format!("expected an error, found {}", brief(found.rows))),
        (Some(expected), Ok(found)) => expected.difference(&found, case.is_ordered),
    }
}

fn view_difference(case: &Case, found: Result<Cells, Failure>) -> Option<String> {
    match found {
        Ok(rows) => case.expected.as_ref()?.row_difference(&rows, case.is_ordered),
        Err(failure) => Some(failure.to_string()),
    }
}

/// The statement that stores a case as a view, if it can be one.
fn create_view(case: &Case) -> Option<String> {
    (case.expected.is_some() && !is_listing(&case.sql) && !has_open_pivot(&case.sql))
        .then(|| format!("CREATE OR REPLACE VIEW case_view AS {}", case.sql))
}

/// A PIVOT without an IN list takes its columns from the data, which a view may not.
fn has_open_pivot(sql: &str) -> bool {
    let words: Vec<_> = sql.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
    let pivot = words.iter().skip_while(|word| **word != "PIVOT");
    words.contains(&"PIVOT")
        && !pivot.take_while(|word| **word != "USING").any(|word| *word == "IN")
}

#[tokio::test]
async fn we_give_the_recorded_answers() {
    check_our_answers(OpenOptions::new()).await;
}

#[tokio::test]
async fn we_give_them_too_with_the_joins_that_can_spill() {
    check_our_answers(OpenOptions::new().sort_joins()).await;
}

async fn check_our_answers(options: OpenOptions) {
    let mut report = Report::default();
    for topic in topics() {
        let test = TestLake::with(options.clone(), "").await;
        let mut session = test.lake.session();
        for case in cases(&topic) {
            let found = match case.is_query {
                true => Answer::ours(&mut session, &case.sql).await,
                false => run(&mut session, &case.sql).await.map(|_| Answer::default()),
            };
            report.note(&case, difference(&case, found));
        }
    }
    report.finish();
}

#[test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
fn duckdb_gives_the_recorded_answers() {
    let output = DuckDb::script("record.py").arg("--check").args(topics()).output().unwrap();
    let said = [output.stdout, output.stderr].concat();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&said));
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn duckdb_reads_each_case_as_our_view() {
    let mut report = Report::default();
    for topic in topics() {
        let test = TestLake::new("").await;
        let mut session = test.lake.session();
        let mut duck = DuckDb::attach(test.path("lake"));
        for case in cases(&topic) {
            if !case.is_query {
                let found = run(&mut session, &case.sql).await.map(|_| Answer::default());
                report.note(&case, difference(&case, found));
            } else if let Some(create) = create_view(&case) {
                let difference = match run(&mut session, &create).await {
                    Ok(_) => {
                        view_difference(&case, duck.try_cells(READ_VIEW).map_err(Failure::Refused))
                    }
                    Err(failure) => Some(format!("CREATE VIEW gives {failure}")),
                };
                report.note(&case, difference);
            }
        }
    }
    report.finish();
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn we_read_each_case_as_duckdbs_view() {
    let mut report = Report::default();
    for topic in topics() {
        let test = TestLake::new("").await;
        let mut session = test.lake.session();
        let mut duck = DuckDb::attach(test.path("lake"));
        for case in cases(&topic) {
            if !case.is_query {
                let done = duck.try_cells(&case.sql);
                assert_eq!(done.is_ok(), case.expected.is_some(), "{}: {done:?}", case.place);
            } else if let Some(create) = create_view(&case) {
                // DuckDB stores its own rendering of the SQL, which does not always mean the same.
                let own = duck.try_cells(&create).and_then(|_| duck.try_cells(READ_VIEW));
                if let Some(why) = view_difference(&case, own.map_err(Failure::Refused)) {
                    println!("skipped {}, as DuckDB misreads its own view: {why}", case.place);
                    continue;
                }
                report.note(&case, view_difference(&case, run(&mut session, READ_VIEW).await));
            }
        }
    }
    report.finish();
}
