//! Guesses which columns identify a row, since the format has no keys.

use std::collections::{HashMap, HashSet};

use lake_engine::{Reader, Result, TableInfo, text};

use super::answers::{quote, quoted};

/// Of each version. The comparison then checks the guess on all rows.
const SAMPLE_CELLS: usize = 200_000;
const MOST_COLUMNS: usize = 6;
const ENDINGS: [&str; 6] = ["id", "seq", "key", "no", "cd", "code"];

/// In each version, the first rows of one column, with a number for each value.
type Sample = [Vec<usize>; 2];

/// Of a few sets of columns that tell the rows apart, the one by which the least has changed. Empty if there is none.
pub(super) async fn guess(versions: &[(Reader, TableInfo); 2]) -> Result<Vec<String>> {
    let is_in_old =
        |name: &String| versions[0].1.columns.iter().any(|old| old.name.eq_ignore_ascii_case(name));
    let mut names: Vec<_> =
        versions[1].1.columns.iter().map(|column| column.name.clone()).collect();
    names.retain(is_in_old);
    if names.is_empty() {
        return Ok(names);
    }
    let list = names.iter().map(|name| quote(name)).collect::<Vec<_>>().join(", ");
    let (mut samples, mut numbers) = (vec![Sample::default(); names.len()], HashMap::new());
    for (side, (reader, table)) in versions.iter().enumerate() {
        let sql = format!(
            "SELECT {list} FROM {} LIMIT {}",
            quoted(&table.name),
            SAMPLE_CELLS / names.len()
        );
        for batch in reader.query(&sql).await?.batches().await? {
            for row in text::cells(&batch)? {
                samples
                    .iter_mut()
                    .zip(row)
                    .for_each(|(sample, cell)| sample[side].push(number(&mut numbers, cell)));
            }
        }
    }
    Ok(choose(&names, &samples).into_iter().map(|place| names[place].clone()).collect())
}

fn number<T: std::hash::Hash + Eq>(known: &mut HashMap<T, usize>, value: T) -> usize {
    let next = known.len();
    *known.entry(value).or_insert(next)
}

fn choose(names: &[String], samples: &[Sample]) -> Vec<usize> {
    let is_plain = |place: &usize| {
        !ENDINGS.iter().any(|ending| names[*place].to_lowercase().ends_with(ending))
    };
    let has_changed = |place: &usize| {
        let [mut old, mut new] = samples[*place].clone();
        old.sort_unstable();
        new.sort_unstable();
        old != new
    };
    let mut orders = [(); 3].map(|()| (0..names.len()).collect::<Vec<_>>());
    orders[0].sort_by_key(is_plain);
    orders[1].sort_by_cached_key(|place| (has_changed(place), is_plain(place)));
    let keys = orders.iter().filter_map(|order| first_key(order, samples));
    keys.min_by_key(|key| changed_cells(key, samples)).unwrap_or_default()
}

/// Rows with the same key get the same number.
fn keys_of(key: &[usize], samples: &[Sample]) -> Sample {
    let mut known = HashMap::new();
    [0, 1].map(|side| {
        let cells = |row| key.iter().map(|place| samples[*place][side][row]).collect::<Vec<_>>();
        (0..samples[0][side].len()).map(|row| number(&mut known, cells(row))).collect()
    })
}

fn repeats(key: &[usize], samples: &[Sample]) -> usize {
    keys_of(key, samples)
        .iter()
        .map(|keys| keys.len() - keys.iter().collect::<HashSet<_>>().len())
        .sum()
}

/// The first columns in `order` that tell the rows apart, without those that the later ones make needless.
fn first_key(order: &[usize], samples: &[Sample]) -> Option<Vec<usize>> {
    let (mut key, mut left) = (Vec::new(), repeats(&[], samples));
    for place in order {
        key.push(*place);
        match repeats(&key, samples) {
            0 => break,
            fewer if fewer < left && key.len() < 2 * MOST_COLUMNS => left = fewer,
            _ => drop(key.pop()),
        }
    }
    for place in (0..key.len()).rev().skip(1) {
        let shorter = [&key[..place], &key[place + 1..]].concat();
        if repeats(&shorter, samples) == 0 {
            key = shorter;
        }
    }
    (key.len() <= MOST_COLUMNS && repeats(&key, samples) == 0).then_some(key)
}

/// A row with no partner counts whole.
fn changed_cells(key: &[usize], samples: &[Sample]) -> usize {
    let [old, new] = keys_of(key, samples);
    let mut unpaired: HashMap<_, _> = old.into_iter().zip(0..).collect();
    let cells = new.iter().enumerate().map(|(row, key)| match unpaired.remove(key) {
        Some(was) => samples.iter().filter(|[old, new]| old.get(was) != new.get(row)).count(),
        None => samples.len(),
    });
    cells.sum::<usize>() + unpaired.len() * samples.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each column is a digit for each old row, and after a blank one for each new row.
    fn guessed(columns: &[(&str, &str)]) -> Vec<String> {
        let names: Vec<_> = columns.iter().map(|column| column.0.to_owned()).collect();
        let sample = |(_, digits): &(&str, &str)| {
            <[_; 2]>::from(digits.split_once(' ').unwrap())
                .map(|side| side.bytes().map(usize::from).collect())
        };
        choose(&names, &columns.iter().map(sample).collect::<Vec<_>>())
            .into_iter()
            .map(|place| names[place].clone())
            .collect()
    }

    #[test]
    fn a_measure_is_no_key_and_neither_is_a_corrected_identifier() {
        assert_eq!(guessed(&[("arm", "123 123"), ("paid", "123 243")]), ["arm"]);
        let ae = [
            ("STUDYID", "1111 1111"),
            ("USUBJID", "1122 1122"),
            ("AESPID", "1212 1312"),
            ("AESEQ", "1212 1212"),
        ];
        assert_eq!(guessed(&ae), ["USUBJID", "AESEQ"]);
        assert_eq!(guessed(&[("site", "1122 1122"), ("subject", "1234 1234")]), ["subject"]);
        assert_eq!(guessed(&[("n", "1 2")]), ["n"]);
        assert!(guessed(&[("a", "112 112"), ("b", "334 334")]).is_empty());
    }
}
