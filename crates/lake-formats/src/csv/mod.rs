//! Delimited text. A first pass over the whole file finds the types, so no late row can surprise.

mod blocks;
mod body;
mod dialect;
mod header;
mod records;
mod write;

use std::sync::Arc;

use arrow::array::RecordBatch;
use lake_spec::arrow::schema;
use lake_spec::{Column, Error, Result, count, sql_name};

use self::blocks::{Block, Blocks, Reader};
use self::body::Body;
pub(crate) use self::dialect::Dialect;
use self::records::{Field, QUOTE_HINT, Record};
pub use self::write::CsvWriter;
use crate::infer::{Habits, Inference, Mark, Origin, Reading, check_format};
use crate::input::Input;
use crate::source::Survey;
use crate::{Batches, ReadOptions, Request, map_columns, names};

struct Table {
    input: Input,
    dialect: Dialect,
    options: ReadOptions,
    /// For each field, how to read it, unless it makes no column.
    readings: Vec<Option<Reading>>,
    columns: Vec<Column>,
}

pub(crate) fn survey(
    input: &Input,
    usual: u8,
    request: &Request,
    notes: &mut Vec<String>,
) -> Result<Survey> {
    let options = request.options;
    let dialect = Dialect::detect(input, usual, options, notes)?;
    let known = notes.len();
    let error = match table(input, dialect, &[], request, notes) {
        Err(error)
            if options.escape.is_none()
                && error.hint.as_ref().is_some_and(|hint| hint.ends_with(QUOTE_HINT)) =>
        {
            error
        }
        outcome => return outcome,
    };
    // Databases write a backslash before a quote.
    notes.truncate(known);
    let escaped = ReadOptions { escape: Some('\\'), ..options.clone() };
    let dialect = Dialect::detect(input, usual, &escaped, &mut Vec::new())?;
    if let Ok(survey) = table(input, dialect, &[], request, notes) {
        return Ok(survey);
    }
    // Many programs put nothing in quotes between tabs.
    notes.truncate(known);
    notes.push("its quotes were read as a part of the values (see --quote)".into());
    let is_likely = dialect.separator == b'\t'
        && options.quote.is_none()
        && error.message.contains("after a closing quote");
    let bare = Some(Dialect { quote: None, escape: None, ..dialect }).filter(|_| is_likely);
    bare.and_then(|bare| table(input, bare, &[], request, notes).ok()).ok_or(error)
}

/// `input` has a line for each row, with its strings in quotes. `declared` says of each column that it is text.
pub(crate) fn survey_sheet(
    input: &Input,
    declared: &[bool],
    request: &Request,
    notes: &mut Vec<String>,
) -> Result<Survey> {
    table(input, Dialect::of_sheet(declared.len(), request.options), declared, request, notes)
}

fn habits(dialect: &Dialect, options: &ReadOptions) -> Result<Habits> {
    let mark = options.decimal.map(|mark| match mark {
        '.' => Ok(Mark::Point),
        ',' => Ok(Mark::Comma),
        _ => Err(Error::invalid(format!("the decimal mark is . or , and not {mark}"))),
    });
    options.date_format.as_deref().map(check_format).transpose()?;
    Ok(Habits {
        mark: mark.transpose()?,
        date_format: options.date_format.as_deref().map(Into::into),
        may_group_by_points: dialect.separator == b';',
        place: dialect.place(),
    })
}

fn table(
    input: &Input,
    mut dialect: Dialect,
    declared: &[bool],
    request: &Request,
    notes: &mut Vec<String>,
) -> Result<Survey> {
    let (mut options, habits) = (request.options.clone(), habits(&dialect, request.options)?);
    let (has_header, is_sheet) = (options.header != Some(false), dialect.sheet_width.is_some());
    let sample = dialect.sample(input)?;
    let below_titles =
        header::below_titles(&sample).filter(|_| has_header && options.skip.is_none());
    if let Some(header) = below_titles {
        dialect.skip = header.line - 1;
        notes.push(format!(
            "the table starts on {0} {1}; the {0}s above were left out (see --skip)",
            habits.place, header.line
        ));
    }
    dialect.has_row_names =
        has_header && !is_sheet && below_titles.is_none() && header::lacks_first_name(&sample);
    // `a, b, c`: if even the header is written so, the spaces are no data.
    if let Some(header) =
        below_titles.or(sample.first()).filter(|header| has_header && !is_sheet && header.len() > 1)
    {
        let are_all = |has: fn(&str) -> bool, skipped| {
            header.fields().enumerate().all(|(place, field)| place == skipped || has(field.0))
        };
        dialect.skips_spaces = are_all(|text| text.starts_with(' '), 0);
        options.trim |= are_all(|text| text.ends_with(' '), header.len() - 1);
    }

    let body = Body::new(dialect.records(input.open_metered("Check")?)?, &options)?;
    let first = body.first.clone();
    let (mut inferences, mut is_used) =
        (vec![Inference::default(); first.len()], vec![!has_header && !is_sheet; first.len()]);
    let mut blocks = Blocks::new(body);
    let mut check = |block: &Block| {
        let columns = inferences.iter_mut().zip(&mut is_used).enumerate().collect();
        map_columns(columns, block.lines.len(), |(place, (inference, is_used))| {
            // Neighbours in a list share a line of the cache, which threads would fight over.
            let (mut own, mut has_value) = (std::mem::take(inference), *is_used);
            for (field, line) in block.column(place).zip(&block.lines) {
                let Some((text, origin)) = value_of(field, &dialect, &options) else { continue };
                has_value = has_value || !text.trim().is_empty();
                own.see(*line, text, origin, &habits);
            }
            (*inference, *is_used) = (own, has_value);
            Ok(())
        })
    };
    while blocks.with_next(&mut check)?.is_some() {}
    let Reader { body, rows, shortest, .. } = blocks.reader;
    // Separators at the end of every line make no columns, and neither does a sheet's margin.
    first.filled().for_each(|(place, _)| is_used[place] = true);
    is_used[0] |= !is_used.contains(&true);
    let places: Vec<_> = (0..first.len()).filter(|place| is_used[*place]).collect();
    if let Some(width) = places.last().map(|last| last + 1).filter(|width| shortest.0 < *width) {
        return Err(wrong_width(shortest, width));
    }
    body.explain(habits.place, notes);

    let names = column_names(&first, &places, &options, notes)?;
    let is_known = |name: &String| {
        request.expected.iter().any(|column| lake_spec::same_name(&column.name, name))
    };
    if options.header.is_none() && !(options.names.is_empty() && names.iter().all(is_known)) {
        header::check(&first, &inferences, &habits)?;
    }
    let (proven, mut readings, mut columns) =
        (Inference::proven_marks(&inferences), vec![None; first.len()], Vec::new());
    let mut guesses = Vec::new();
    for (name, place) in names.iter().zip(places) {
        let settled = request.settled(name).map(|column| (column, request.is_forced(name)));
        // Numbers and dates are often typed or pasted into a sheet as strings.
        let is_retyped = settled.is_none()
            && declared.get(place) == Some(&false)
            && inferences[place].doubt_strings();
        let (column, reading) =
            inferences[place].finish(name, settled, (&habits, &proven), notes)?;
        if is_retyped && column.column_type.is_numeric() {
            notes.push(format!(
                "column {0} has numbers that are stored as text; --types {0}=VARCHAR keeps them so",
                sql_name(name)
            ));
        }
        guesses.extend(request.settled(name).is_none().then(|| inferences[place].guess(&column)));
        readings[place] = Some(reading);
        columns.push(column);
    }
    let table = Arc::new(Table {
        input: input.clone(),
        dialect,
        options,
        readings,
        columns: columns.clone(),
    });
    Ok(Survey {
        columns,
        guesses,
        label: None,
        rows,
        reader: Box::new(move || batches(Arc::clone(&table))),
    })
}

/// `None` for NULL.
#[inline]
fn value_of<'a>(
    (text, is_quoted): Field<'a>,
    dialect: &Dialect,
    options: &ReadOptions,
) -> Option<(&'a str, Origin)> {
    let origin = match (dialect.sheet_width, is_quoted) {
        (None, _) => Origin::Written,
        (_, true) => Origin::Text,
        (_, false) => Origin::Typed,
    };
    let text =
        if options.trim && (!is_quoted || origin == Origin::Text) { text.trim() } else { text };
    ((is_quoted || !text.is_empty()) && !options.nulls.iter().any(|null| null == text))
        .then_some((text, origin))
}

fn wrong_width((fields, line): (usize, usize), width: usize) -> Error {
    Error::invalid(format!("line {line} has {}, where the table has {width}", count(fields, "field"))).hint(match fields < width {
        true => "the file may be cut short; else, --pad-rows fills such rows with NULLs, and --skip-footer leaves out the last",
        false => "quote values that hold the separator, or set --separator or --skip",
    })
}

fn column_names(
    first: &Record,
    places: &[usize],
    options: &ReadOptions,
    notes: &mut Vec<String>,
) -> Result<Vec<String>> {
    if options.names.len() > places.len() {
        return Err(Error::invalid(format!(
            "{} are given for its {}",
            count(options.names.len(), "name"),
            count(places.len(), "column")
        )));
    }
    let header: Vec<_> = first.fields().collect();
    let given = places.iter().enumerate().map(|(nth, place)| match options.names.get(nth) {
        Some(name) => (*place, name.clone()),
        None if options.header == Some(false) => (*place, format!("column{nth}")),
        None => (*place, names::tidy(header[*place].0)),
    });
    let given: Vec<_> = given.collect();
    if given.iter().skip(1).any(|own| own.1.is_empty()) {
        notes.push(
            "if the names of the columns are further down, --skip leaves out what is above them"
                .into(),
        );
    }
    Ok(names::distinct(&given, notes))
}

fn batches(table: Arc<Table>) -> Result<Batches> {
    let body = Body::new(table.dialect.records(table.input.open()?)?, &table.options)?;
    let mut blocks = Blocks::new(body);
    Ok(Box::new(std::iter::from_fn(move || blocks.with_next(|rows| table.batch(rows)).transpose())))
}

impl Table {
    fn batch(&self, block: &Block) -> Result<RecordBatch> {
        let readings = self.readings.iter().enumerate();
        let readings = readings.filter_map(|(place, reading)| Some((place, reading.as_ref()?)));
        let read = |((place, reading), column): ((usize, &Reading), &Column)| {
            let value = |field| value_of(field, &self.dialect, &self.options);
            let array = reading.parse_all(block.column(place).map(value), column);
            Ok::<_, Error>(array.map_err(|(row, error)| {
                let (word, line) = (self.dialect.place(), block.lines[row]);
                (row, error.context(format!("{word} {line}, column {}", sql_name(&column.name))))
            }))
        };
        let arrays = map_columns(readings.zip(&self.columns).collect(), block.lines.len(), read)?;
        let errors = arrays.iter().filter_map(|array| array.as_ref().err());
        if let Some((_, first)) = errors.min_by_key(|(row, _)| *row) {
            return Err(first.clone());
        }
        Ok(RecordBatch::try_new(schema(&self.columns), arrays.into_iter().flatten().collect())?)
    }
}

#[cfg(test)]
mod tests;
