//! Guesses which columns identify a row, since the format has no keys.

use std::collections::HashMap;

use lake_engine::{Reader, Result, TableName, text};

/// The comparison then checks the guess on all rows.
const SAMPLE_CELLS: usize = 400_000;
const MOST_COLUMNS: usize = 6;
const ENDINGS: [&str; 7] = ["id", "seq", "key", "num", "number", "cd", "code"];

/// Empty if a few columns do not do.
pub(super) async fn guess(versions: [Reader; 2], table: &TableName) -> Result<Vec<String>> {
    let mut samples = Vec::new();
    for (reader, is_new) in versions.iter().zip([false, true]) {
        let columns = match reader.describe(table).await {
            Ok(info) => info.columns,
            // It had another name then.
            Err(_) if !is_new => continue,
            Err(error) => return Err(error),
        };
        let sql = format!(
            "FROM {} LIMIT {}",
            super::answers::quoted(table),
            SAMPLE_CELLS / columns.len().max(1)
        );
        let mut rows = Vec::new();
        for batch in reader.query(&sql).await?.batches().await? {
            rows.extend(text::cells(&batch)?);
        }
        samples.push((columns, rows));
    }
    let mut candidates = samples.last().map(|sample| sample.0.clone()).unwrap_or_default();
    candidates.sort_by_key(|column| {
        let name = column.name.to_lowercase();
        (
            !ENDINGS.iter().any(|ending| name.ends_with(ending)),
            ["DOUBLE", "FLOAT"].contains(&column.type_name.as_str()),
        )
    });

    // Rows that the key so far cannot tell apart share a number.
    let mut groups: Vec<_> =
        samples.iter().enumerate().flat_map(|(nth, sample)| vec![nth; sample.1.len()]).collect();
    let (mut key, mut distinct) =
        (Vec::new(), samples.iter().filter(|sample| !sample.1.is_empty()).count());
    for candidate in candidates {
        let places = samples.iter().map(|sample| {
            sample.0.iter().position(|own| own.name.eq_ignore_ascii_case(&candidate.name))
        });
        let Some(places) = places.collect::<Option<Vec<_>>>() else { continue };
        let cells = samples
            .iter()
            .zip(places)
            .flat_map(|(sample, place)| sample.1.iter().map(move |row| &row[place]));
        let mut numbers = HashMap::new();
        let finer = groups.iter().zip(cells).map(|pair| {
            let next = numbers.len();
            *numbers.entry((*pair.0, pair.1)).or_insert(next)
        });
        groups = finer.collect();
        if numbers.len() > distinct || numbers.len() == groups.len() {
            distinct = numbers.len();
            key.push(candidate.name);
        }
        if distinct == groups.len() || key.len() == MOST_COLUMNS {
            break;
        }
    }
    Ok(if distinct == groups.len() { key } else { Vec::new() })
}
