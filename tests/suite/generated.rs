//! Random expressions give the same type and values as in DuckDB, or an error in both engines.
//!
//! `LAKE_SEED` and `LAKE_EXPRESSIONS` choose other expressions, or more.

mod expression;
mod grammar;

use std::collections::HashSet;

use lake_engine::Session;

use self::expression::Expression;
use crate::support::answer::{Answer, Failure, brief, column, run};
use crate::support::recording::tables;
use crate::support::{DuckDb, TestLake};
use crate::support::{Random, setting};

/// Planning a query costs more than one more column does.
const BATCH: usize = 25;
const SHOWN: usize = 60;

fn distinct_expressions(seed: u64, count: usize) -> Vec<Expression> {
    let mut random = Random::new(seed);
    let mut seen = HashSet::new();
    std::iter::repeat_with(|| Expression::random(&mut random))
        .filter(|expression| seen.insert(expression.sql.clone()))
        .take(count)
        .collect()
}

fn select<'a>(expressions: impl IntoIterator<Item = &'a Expression>) -> String {
    let items = expressions.into_iter().zip(0..).map(|(item, n)| format!("{} AS v{n}", item.sql));
    format!("SELECT {} FROM edges ORDER BY id", items.collect::<Vec<_>>().join(", "))
}

/// One column of a batch, as if it had been selected alone.
fn alone(batch: &Answer, index: usize) -> Answer {
    Answer {
        names: vec!["v0".to_owned()],
        types: batch.types.get(index).cloned().into_iter().collect(),
        rows: batch.rows.iter().map(|row| row.get(index).cloned().into_iter().collect()).collect(),
    }
}

fn is_overflow_or_conversion(message: &str) -> bool {
    let message = message.lines().next().unwrap_or_default().to_lowercase();
    !message.starts_with("binder error")
        && ["overflow", "range", "conver", "cast"].iter().any(|word| message.contains(word))
}

struct Comparison {
    session: Session,
    duck: DuckDb,
    values: usize,
    errors: usize,
    /// One engine evaluated a failing operand that the other had no need of.
    unevaluated: Vec<String>,
    /// The SQL, and how the answers differ.
    differences: Vec<(String, String)>,
}

impl Comparison {
    async fn check_batch(&mut self, batch: &[Expression]) {
        let mut answered = Vec::new();
        for expression in batch {
            match self.duck.try_cells(&select([expression])) {
                Ok(rows) => answered.push((expression, rows)),
                Err(message) => self.check_alone(expression, Err(message)).await,
            }
        }
        if answered.is_empty() {
            return;
        }
        let sql = select(answered.iter().map(|(expression, _)| *expression));
        let types = column(&self.duck.cells(&format!("DESCRIBE {sql}")), 1);
        let ours = Answer::ours(&mut self.session, &sql).await.unwrap_or_default();
        for (index, ((expression, rows), kind)) in answered.into_iter().zip(types).enumerate() {
            let expected = Answer { names: vec!["v0".to_owned()], types: vec![kind], rows };
            let Some(difference) = expected.difference(&alone(&ours, index), true) else {
                self.values += 1;
                continue;
            };
            let values = self.values;
            self.check_alone(expression, Ok(expected)).await;
            // A wrong column is wrong even if the expression is right when it stands alone.
            if self.values > values && !ours.rows.is_empty() {
                self.values = values;
                let difference = format!("only as column {index} of {sql}\n    {difference}");
                self.differences.push((expression.sql.clone(), difference));
            }
        }
    }

    async fn check_alone(&mut self, expression: &Expression, expected: Result<Answer, String>) {
        if let Err(message) = &expected {
            // After a fault DuckDB refuses everything, which would pass for agreed errors.
            assert!(!message.starts_with("FATAL"), "{}: {message}", expression.sql);
        }
        let found = Answer::ours(&mut self.session, &select([expression])).await;
        let (difference, lone_error) = match (expected, found) {
            (_, Err(failure @ Failure::Panicked)) => (failure.to_string(), None),
            (Err(_), Err(_)) => return self.errors += 1,
            (Ok(expected), Ok(found)) => match expected.difference(&found, true) {
                Some(difference) => (difference, None),
                None => return self.values += 1,
            },
            (Ok(expected), Err(Failure::Refused(message))) => {
                let failure = Failure::Refused(message.clone());
                (format!("expected {}, found {failure}", brief(expected.rows)), Some(message))
            }
            (Err(message), Ok(found)) => {
                let failure = Failure::Refused(message.clone());
                (format!("expected {failure}, found {}", brief(found.rows)), Some(message))
            }
        };
        if lone_error.is_some_and(|message| is_overflow_or_conversion(&message))
            && self.has_part_that_fails_in_both(expression).await
        {
            self.unevaluated.push(expression.sql.clone());
        } else {
            self.differences.push((expression.sql.clone(), difference));
        }
    }

    async fn has_part_that_fails_in_both(&mut self, expression: &Expression) -> bool {
        for part in expression.descendants() {
            let sql = select([part]);
            if self.duck.try_cells(&sql).is_err()
                && matches!(run(&mut self.session, &sql).await, Err(Failure::Refused(_)))
            {
                return true;
            }
        }
        false
    }

    fn print(&mut self) {
        self.unevaluated.sort_by_key(String::len);
        for sql in self.unevaluated.iter().take(5) {
            println!("a failing operand that only one engine evaluates: {sql}");
        }
        self.differences.sort_by_key(|(sql, _)| sql.len());
        for (sql, difference) in self.differences.iter().take(SHOWN) {
            println!("{sql}\n    {difference}");
        }
        println!(
            "{} agreed values, {} agreed errors, {} failing operands that only one engine \
             evaluates, {} differences",
            self.values,
            self.errors,
            self.unevaluated.len(),
            self.differences.len()
        );
    }
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn random_expressions_give_duckdbs_answers() {
    let (seed, count) = (setting("LAKE_SEED", 1), setting("LAKE_EXPRESSIONS", 10_000) as usize);
    let test = TestLake::new(&tables("edges")).await;
    // DuckDB keeps its copy in memory, where a query costs a fraction of one on a lake.
    let mut duck = DuckDb::start(test.path(""));
    duck.cells(&tables("edges"));
    // Its rewrites drop operands that would fail, and move constants across comparisons.
    duck.cells("PRAGMA disable_optimizer; SET threads = 1");

    let mut comparison = Comparison {
        session: test.lake.session(),
        duck,
        values: 0,
        errors: 0,
        unevaluated: Vec::new(),
        differences: Vec::new(),
    };
    for batch in distinct_expressions(seed, count).chunks(BATCH) {
        comparison.check_batch(batch).await;
    }
    comparison.print();
    assert!(comparison.differences.is_empty(), "the answers differ with LAKE_SEED={seed}");
    assert!(comparison.values * 4 >= count * 3, "fewer than 75% of the expressions gave values");
}

#[tokio::test(flavor = "multi_thread")]
async fn random_expressions_give_the_same_answers_on_workers() {
    let (seed, count) =
        (setting("LAKE_SEED", 1), setting("LAKE_EXPRESSIONS", 10_000) as usize / 10);
    let test = TestLake::new("CALL lake.set_option('data_inlining_row_limit', 0)").await;
    test.run(&tables("edges")).await;
    let (mut alone, mut spread) =
        (test.lake.session(), crate::cluster::cluster().await.attach(test.lake.session()));
    let mut expressions = Vec::new();
    // A lambda does not travel.
    for expression in
        distinct_expressions(seed, count).into_iter().filter(|own| !own.sql.contains("lambda"))
    {
        if let Ok(rows) = run(&mut alone, &select([&expression])).await {
            expressions.push((expression, column(&rows, 0)));
        }
    }
    assert!(expressions.len() * 3 >= count * 2);
    for batch in expressions.chunks(BATCH) {
        let sql = select(batch.iter().map(|own| &own.0));
        let outcome = spread.sql(&sql).await.unwrap();
        assert_eq!(outcome.notes, [""; 0], "{sql}");
        let rows = crate::support::cells(outcome.rows.unwrap()).await;
        for (index, (expression, expected)) in batch.iter().enumerate() {
            assert_eq!(column(&rows, index), *expected, "{}", expression.sql);
        }
    }
}
