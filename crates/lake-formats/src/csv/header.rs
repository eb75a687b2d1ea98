//! Finds the header below any titles, and tells it from a row of values.

use lake_spec::{Error, Result};

use super::dialect::commonest_width;
use super::records::Record;
use crate::infer::{Habits, Inference, Origin, is_missing};

/// How far down a header is looked for.
const MOST_TITLES: usize = 30;

/// Whether these values have a type, as names do not.
fn are_typed<'a>(values: impl IntoIterator<Item = &'a str>) -> bool {
    let mut inference = Inference::default();
    values.into_iter().for_each(|text| inference.see(0, text, Origin::Written, &Habits::default()));
    inference.is_typed()
}

/// The header, if lines that are no part of the table stand above it.
pub(super) fn below_titles(sample: &[Record]) -> Option<&Record> {
    let (_, width) = commonest_width(sample);
    let cells = |record: &Record| record.filled().count();
    (1..sample.len().min(MOST_TITLES)).find_map(|place| {
        let (titles, header, rows) = (&sample[..place], &sample[place], &sample[place + 1..]);
        let (last, start) = (titles.last()?, header.filled().next()?.0);
        let follows_gap = header.line > last.line + 1;
        let is_title = |title: &Record| {
            let (own, first) = (cells(title), title.filled().next().unwrap_or_default());
            let is_remark = first.1.starts_with('#') && (title.len() != width || follows_gap);
            // Such as `Study:` and its number.
            let is_pair = follows_gap
                && (title.len() != width || own * 2 <= cells(header) || first.1.ends_with(':'));
            is_remark || is_pair || (own <= 1 && (first.0 <= start || follows_gap))
        };
        let names = header.filled().filter(|(_, text)| !are_typed([*text])).count();
        let is_full = header.len() >= width
            && cells(header) > 1
            && rows.iter().all(|row| cells(row) <= 2 * cells(header));
        let is_remark = header.filled().next()?.1.starts_with("# ");
        // Names may be years, but mostly they are words.
        (is_full
            && !is_remark
            && (names == cells(header) || (names > 0 && follows_gap))
            && titles.iter().all(is_title))
        .then_some(())?;
        // A narrow table of words under a header of one name looks much the same.
        let column =
            |place: usize| rows.iter().filter_map(move |row| Some(row.fields().nth(place)?.0));
        let is_clear = follows_gap
            || cells(header) > 2
            || last.filled().next().is_none_or(|first| first.1.starts_with('#'));
        (is_clear || header.filled().any(|(place, _)| are_typed(column(place)))).then_some(header)
    })
}

/// Taking a row of values for the header would lose it.
pub(super) fn check(first: &Record, inferences: &[Inference], habits: &Habits) -> Result<()> {
    let typed = inferences
        .iter()
        .zip(first.fields())
        .filter(|(inference, (text, _))| inference.is_typed() && !is_missing(text));
    let mut fits = typed.map(|(inference, (text, _))| {
        let mut with_first = inference.clone();
        with_first.see(first.line, text, Origin::Written, habits);
        with_first.is_typed()
    });
    if fits.next() == Some(true) && fits.all(|fits| fits) {
        return Err(Error::invalid(format!(
            "{} {} could be the header or a row of values",
            habits.place, first.line
        ))
        .hint("say which with --header true or --header false"));
    }
    Ok(())
}
