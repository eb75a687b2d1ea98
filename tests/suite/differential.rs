//! The cases in `tests/sql` give the answers recorded from DuckDB, directly and through views.

use lake_engine::OpenOptions;
use lake_server::Cluster;

use crate::support::answer::{Answer, Failure, brief, is_listing, run};
use crate::support::recording::{Case, cases, topics};
use crate::support::{Cells, DuckDb, TestLake};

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

/// A statement alone, or the queries up to the next one. Their views are all made before any is
/// read, since DuckDB loads the catalog anew after each change.
fn runs(cases: &[Case]) -> impl Iterator<Item = &[Case]> {
    cases.chunk_by(|a, b| a.is_query && b.is_query)
}

/// Each case that can be a view, with the statements that make and read it.
fn views(cases: &[Case]) -> Vec<(&Case, String, String)> {
    let can_be = |case: &&Case| {
        case.expected.is_some() && !is_listing(&case.sql) && !has_open_pivot(&case.sql)
    };
    let mut views = Vec::new();
    for (n, case) in cases.iter().filter(can_be).enumerate() {
        let create = format!("CREATE OR REPLACE VIEW case_{n} AS {}", case.sql);
        views.push((case, create, format!("SELECT * FROM case_{n}")));
    }
    views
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
    check_our_answers(OpenOptions::new(), None).await;
}

#[tokio::test]
async fn we_give_them_too_with_the_joins_that_can_spill() {
    check_our_answers(OpenOptions::new().sort_joins(), None).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn we_give_them_too_on_workers() {
    check_our_answers(OpenOptions::new(), Some(crate::cluster::cluster().await)).await;
}

async fn check_our_answers(options: OpenOptions, cluster: Option<Cluster>) {
    let mut report = Report::default();
    for topic in topics() {
        let test = TestLake::with(options.clone(), "").await;
        let mut session = test.lake.session();
        if let Some(cluster) = &cluster {
            // Only files are shared out.
            test.set_option("data_inlining_row_limit", "0");
            test.set_option("parquet_row_group_size", "2");
            session = cluster.attach(session);
        }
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
        for cases in runs(&cases(&topic)) {
            if let [case @ Case { is_query: false, .. }] = cases {
                let found = run(&mut session, &case.sql).await.map(|_| Answer::default());
                report.note(case, difference(case, found));
                continue;
            }
            let mut made = Vec::new();
            for (case, create, read) in views(cases) {
                match run(&mut session, &create).await {
                    Ok(_) => made.push((case, read)),
                    Err(failure) => report.note(case, Some(format!("CREATE VIEW gives {failure}"))),
                }
            }
            for (case, read) in made {
                let found = duck.try_cells(&read).map_err(Failure::Refused);
                report.note(case, view_difference(case, found));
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
        for cases in runs(&cases(&topic)) {
            if let [case @ Case { is_query: false, .. }] = cases {
                let done = duck.try_cells(&case.sql);
                assert_eq!(done.is_ok(), case.expected.is_some(), "{}: {done:?}", case.place);
                continue;
            }
            let views = views(cases);
            duck.rows("BEGIN");
            let made: Vec<_> = views.iter().map(|(_, create, _)| duck.try_cells(create)).collect();
            // This fails if a refused view has spoilt the transaction.
            duck.rows("SELECT 1; COMMIT");
            for ((case, _, read), made) in views.into_iter().zip(made) {
                // DuckDB stores its own rendering of the SQL, which does not always mean the same.
                let own = made.and_then(|_| duck.try_cells(&read));
                if let Some(why) = view_difference(case, own.map_err(Failure::Refused)) {
                    println!("skipped {}, as DuckDB misreads its own view: {why}", case.place);
                    continue;
                }
                report.note(case, view_difference(case, run(&mut session, &read).await));
            }
        }
    }
    report.finish();
}
