//! What an engine answers to a query, and whether two answers are the same.

use std::panic::AssertUnwindSafe;

use futures::FutureExt;
use lake_engine::arrow::datatypes::{DataType, SchemaRef};
use lake_engine::{Session, text};

use super::{Cells, DuckDb, lines};

#[derive(Debug, Clone, Default)]
pub(crate) struct Answer {
    pub(crate) names: Vec<String>,
    pub(crate) types: Vec<String>,
    pub(crate) rows: Cells,
}

#[derive(Debug, Clone)]
pub(crate) enum Failure {
    Refused(String),
    /// Never the right answer, even where DuckDB refuses.
    Panicked,
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Refused(message) => {
                write!(f, "error: {:.200}", message.lines().next().unwrap_or_default())
            }
            Self::Panicked => f.write_str("a panic"),
        }
    }
}

/// Runs SQL in our engine. A panic is caught, so that it does not hide the other cases.
pub(crate) async fn run(session: &mut Session, sql: &str) -> Result<Cells, Failure> {
    Ok(run_with_schema(session, sql).await?.map(|(_, cells)| cells).unwrap_or_default())
}

async fn run_with_schema(
    session: &mut Session,
    sql: &str,
) -> Result<Option<(SchemaRef, Cells)>, Failure> {
    let work = async {
        let Some(rows) = session.sql(sql).await?.rows else { return Ok(None) };
        let schema = rows.schema();
        let mut cells = Cells::new();
        for batch in rows.batches().await? {
            cells.extend(text::cells(&batch)?);
        }
        Ok::<_, lake_engine::Error>(Some((schema, cells)))
    };
    let outcome = AssertUnwindSafe(work).catch_unwind().await.map_err(|_| Failure::Panicked)?;
    outcome.map_err(|error| Failure::Refused(error.to_string()))
}

/// Whether the statement lists the catalog, and so can be neither described nor a view.
pub(crate) fn is_listing(sql: &str) -> bool {
    ["DESC", "SHOW", "SUMMARIZE"].iter().any(|word| sql.starts_with(word))
}

pub(crate) fn column(cells: &Cells, index: usize) -> Vec<String> {
    cells.iter().map(|row| row[index].clone().unwrap_or_default()).collect()
}

impl Answer {
    pub(crate) async fn ours(session: &mut Session, sql: &str) -> Result<Self, Failure> {
        let Some((schema, rows)) = run_with_schema(session, sql).await? else {
            return Ok(Self::default());
        };
        let names: Vec<_> = schema.fields().iter().map(|field| field.name().clone()).collect();
        let types = if is_listing(sql) {
            let type_name = |kind: &DataType| match kind {
                DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => "VARCHAR".to_owned(),
                other => other.to_string(),
            };
            schema.fields().iter().map(|field| type_name(field.data_type())).collect()
        } else {
            // The query ran, so a failure here must not pass for an agreed error.
            match run(session, &format!("DESCRIBE {sql}")).await {
                Ok(described) if column(&described, 0) == names => column(&described, 1),
                Ok(described) => vec![format!("(DESCRIBE names {:?})", column(&described, 0))],
                Err(failure) => vec![format!("(DESCRIBE gives {failure})")],
            }
        };
        Ok(Self { names, types, rows })
    }

    pub(crate) fn duckdb(duck: &mut DuckDb, sql: &str) -> Result<Self, Failure> {
        let rows = duck.try_cells(sql).map_err(Failure::Refused)?;
        let described = duck.cells(&format!("DESCRIBE {sql}"));
        Ok(Self { names: column(&described, 0), types: column(&described, 1), rows })
    }

    /// How `found` departs from this answer, if it does.
    pub(crate) fn difference(&self, found: &Self, is_ordered: bool) -> Option<String> {
        let headers = [("names", &self.names, &found.names), ("types", &self.types, &found.types)];
        let parts: Vec<_> = headers
            .into_iter()
            .filter(|(_, expected, found)| expected != found)
            .map(|(what, expected, found)| {
                format!("{what}: expected {}, found {}", expected.join("|"), found.join("|"))
            })
            .chain(self.row_difference(&found.rows, is_ordered))
            .collect();
        (!parts.is_empty()).then(|| parts.join("\n    "))
    }

    /// The rows that only one side has, if there are any.
    pub(crate) fn row_difference(&self, found: &Cells, is_ordered: bool) -> Option<String> {
        let (mut missing, mut extra) = (Cells::new(), Cells::new());
        let mut place = String::new();
        if is_ordered {
            let pairs = self.rows.iter().zip(found);
            let same = pairs.take_while(|(left, right)| self.same_row(left, right)).count();
            missing.extend_from_slice(&self.rows[same..]);
            extra.extend_from_slice(&found[same..]);
            place = format!(" from {}", same + 1);
        } else {
            extra.clone_from(found);
            for row in &self.rows {
                match extra.iter().position(|other| self.same_row(row, other)) {
                    Some(index) => drop(extra.remove(index)),
                    None => missing.push(row.clone()),
                }
            }
        }
        (!missing.is_empty() || !extra.is_empty())
            .then(|| format!("rows{place}: expected {}, found {}", brief(missing), brief(extra)))
    }

    fn same_row(&self, left: &[Option<String>], right: &[Option<String>]) -> bool {
        left.len() == right.len()
            && left.iter().zip(right).zip(&self.types).all(|(cells, kind)| match cells {
                (Some(left), Some(right)) => same_value(kind, left, right),
                (left, right) => left == right,
            })
    }
}

pub(crate) fn brief(rows: Cells) -> String {
    let text = format!("{:?}", lines(rows));
    if text.chars().count() > 160 { format!("{text:.160}…") } else { text }
}

fn same_value(kind: &str, left: &str, right: &str) -> bool {
    // The sign of a NaN depends on the processor.
    let (left, right) = (left.replace("-nan", "nan"), right.replace("-nan", "nan"));
    if kind.trim_end_matches("[]") != "DOUBLE" {
        return left == right;
    }
    let pieces = |text: &str| -> Vec<String> {
        text.replace('[', "[, ").replace(']', ", ]").split(", ").map(str::to_owned).collect()
    };
    let (left, right) = (pieces(&left), pieces(&right));
    left.len() == right.len() && left.iter().zip(&right).all(|(a, b)| a == b || is_close(a, b))
}

/// Equal numbers in different text, such as the two zeros, are not close: they are misprinted.
fn is_close(left: &str, right: &str) -> bool {
    let (Ok(left), Ok(right)) = (left.parse::<f64>(), right.parse::<f64>()) else { return false };
    left != right && (left - right).abs() < 1e-13 * left.abs().min(right.abs())
}

#[test]
fn only_doubles_have_a_tolerance() {
    assert!(same_value("DOUBLE", "0.3", "0.30000000000000004"));
    assert!(same_value("DOUBLE[]", "[0.3, NULL, -nan]", "[0.30000000000000004, NULL, nan]"));
    assert!(!same_value("VARCHAR", "0.3", "0.30000000000000004"));
    for (left, right) in
        [("0.0", "-0.0"), ("1.0", "1"), ("inf", "-inf"), ("inf", "1e+308"), ("1.0", "1.000000001")]
    {
        assert!(!same_value("DOUBLE", left, right), "{left} and {right}");
    }
}
