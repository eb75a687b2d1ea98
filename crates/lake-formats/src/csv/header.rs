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

fn is_year(text: &str) -> bool {
    text.parse().is_ok_and(|year: u16| (1900..2100).contains(&year))
}

/// The header, if lines that are no part of the table stand above it.
pub(super) fn below_titles(sample: &[Record]) -> Option<&Record> {
    let (_, width) = commonest_width(sample);
    let cells = |record: &Record| record.filled().count();
    (1..sample.len().min(MOST_TITLES)).find_map(|place| {
        let (titles, header, rows) = (&sample[..place], &sample[place], &sample[place + 1..]);
        let (last, (start, first_name)) = (titles.last()?, header.filled().next()?);
        let follows_gap = header.line > last.line + 1;
        let typed: Vec<_> =
            header.filled().map(|cell| cell.1).filter(|text| are_typed([*text])).collect();
        let has_names =
            typed.len() < cells(header) && (follows_gap || typed.iter().all(|text| is_year(text)));
        let is_full = header.len() >= width
            && cells(header) > 1
            && rows.iter().all(|row| cells(row) <= 2 * cells(header));
        (has_names && is_full && !first_name.starts_with("# ")).then_some(())?;

        // Words above numbers or dates are names, and no row of the table.
        let column =
            |place: usize| rows.iter().filter_map(move |row| Some(row.fields().nth(place)?.0));
        let proofs = header
            .filled()
            .filter(|(place, text)| !are_typed([*text]) && are_typed(column(*place)))
            .count();
        let is_title = |title: &Record| {
            let (own, (at, text)) = (cells(title), title.filled().next().unwrap_or_default());
            let (is_ragged, is_fewer) = (title.len() != header.len(), own < cells(header));
            let is_remark =
                text.starts_with("# ") || (text.starts_with('#') && (is_ragged || follows_gap));
            // Such as `Study:` and its number.
            let is_pair = (text.ends_with(':') && (follows_gap || is_fewer))
                || (is_fewer && follows_gap && (is_ragged || own * 2 <= cells(header)))
                || (is_fewer && at <= start && proofs > usize::from(!is_ragged));
            is_remark || is_pair || (own <= 1 && (at <= start || follows_gap))
        };
        // A narrow table of words under a header of one name looks much the same.
        let is_prose = header.fields().skip(1).all(|field| field.0.starts_with(' '));
        let (_, above) = last.filled().next().unwrap_or_default();
        let is_clear = follows_gap
            || proofs > 0
            || cells(header) > 2
            || above.starts_with('#')
            || (!is_prose && (last.len() < header.len() || above.contains(' ')));
        (is_clear && titles.iter().all(is_title)).then_some(header)
    })
}

/// R quotes its names, and gives none to those of the rows.
pub(super) fn lacks_first_name(sample: &[Record]) -> bool {
    let [header, rows @ ..] = sample else { return false };
    let is_named = |row: &Record| {
        row.len() == header.len() + 1 && row.fields().next().is_some_and(|field| field.1)
    };
    header.fields().all(|field| field.1)
        && rows.iter().all(is_named)
        && rows.iter().any(|row| row.filled().any(|cell| cell.0 == header.len()))
}

/// Taking a row of values for the header would lose it.
pub(super) fn check(first: &Record, inferences: &[Inference], habits: &Habits) -> Result<()> {
    let (mut alike, mut unlike, mut is_certain) = (0, 0, false);
    for (inference, (text, _)) in
        inferences.iter().zip(first.fields()).filter(|own| !own.1.0.trim().is_empty())
    {
        let mut with_first = inference.clone();
        with_first.see(first.line, text, Origin::Written, habits);
        if with_first.is_typed() && inference.is_typed() {
            alike += 1;
            is_certain |= !is_missing(text) && !inference.has_numbers();
        } else if inference.is_typed() {
            unlike += 1;
        } else {
            alike += usize::from(inference.starts_with_code_like(text));
        }
    }
    // A year may name a column of numbers, but a date does not name one of dates.
    if is_certain || (alike > 0 && unlike == 0) {
        return Err(Error::invalid(format!(
            "{} {} could be the header or a row of values",
            habits.place, first.line
        ))
        .hint("say which with --header true or --header false"));
    }
    Ok(())
}
