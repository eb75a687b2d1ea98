//! What the two SAS formats share: rows of fixed width, and a first pass that settles the encoding and the dates.

mod number;

use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use encoding_rs::{Encoding, UTF_8};
use lake_spec::arrow::{schema, to_array};
use lake_spec::{Attributes, Column, ColumnType, Comment, Error, Result, Value, count, sql_name};

pub(crate) use self::number::{
    Number, from_value, spell_format, split_format, suited_format, type_of_format,
};
use crate::ReadOptions;
use crate::input::Input;
use crate::limits::{BATCH_BYTES, BATCH_ROWS};
use crate::source::Survey;
use crate::text::{ENCODING_HINT, EncodingGuess, named_encoding};

/// Its text is still in the file's encoding.
#[derive(Debug, Clone)]
pub(crate) struct Variable {
    pub(crate) name: Vec<u8>,
    pub(crate) label: Vec<u8>,
    pub(crate) format: Option<String>,
    pub(crate) informat: Option<String>,
    pub(crate) is_text: bool,
    /// Where it lies within a row.
    pub(crate) bytes: Range<usize>,
}

/// Whole rows, a batch of them at a time.
pub(crate) type Chunks = Box<dyn Iterator<Item = Result<Vec<u8>>> + Send>;

pub(crate) struct Dataset {
    pub(crate) label: Vec<u8>,
    pub(crate) variables: Vec<Variable>,
    pub(crate) rows: u64,
    /// Not zero, and no variable lies beyond it.
    pub(crate) width: usize,
    pub(crate) number: fn(&[u8]) -> Number,
    /// The one that the file states.
    pub(crate) encoding: Option<&'static Encoding>,
    pub(crate) chunks: Box<dyn Fn() -> Result<Chunks> + Send + Sync>,
}

pub(crate) fn rows_in_chunk(width: usize) -> usize {
    BATCH_ROWS.min(BATCH_BYTES / width).max(1)
}

/// Text without the padding after it.
pub(crate) fn trimmed(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().rposition(|byte| !matches!(byte, b' ' | 0)).map_or(0, |last| last + 1)]
}

/// SAS cuts text to its length in bytes, and so may leave the start of a character in UTF-8.
fn before_cut(bytes: &[u8]) -> Option<&[u8]> {
    let error = str::from_utf8(bytes).err().filter(|error| error.error_len().is_none())?;
    Some(&bytes[..error.valid_up_to()])
}

/// What the first pass has found in one variable.
#[derive(Clone, Default)]
struct Findings {
    special: u64,
    cut: u64,
    is_no_date: bool,
}

pub(crate) fn survey(
    dataset: Dataset,
    input: &Input,
    options: &ReadOptions,
    notes: &mut Vec<String>,
) -> Result<Survey> {
    let Dataset { variables, label, .. } = &dataset;
    let declared = |own: &Variable| {
        if own.is_text {
            ColumnType::Varchar
        } else {
            type_of_format(own.format.as_deref().unwrap_or_default())
        }
    };
    let types: Vec<_> = variables.iter().map(declared).collect();
    let (mut findings, mut guess, mut is_any_cut) =
        (vec![Findings::default(); variables.len()], EncodingGuess::default(), false);
    let mut see = |bytes: &[u8]| {
        let whole = Some(bytes).filter(|bytes| !bytes.is_ascii()).and_then(before_cut);
        guess.see(whole.unwrap_or(bytes));
        is_any_cut |= whole.is_some();
        u64::from(whole.is_some())
    };
    let cut_labels =
        see(label) + variables.iter().map(|own| see(&own.name) + see(&own.label)).sum::<u64>();
    let (mut meter, mut rows) = (input.meter("Check", dataset.rows), 0);
    for chunk in (dataset.chunks)()? {
        let chunk = chunk?;
        for row in chunk.chunks_exact(dataset.width) {
            for ((variable, column_type), found) in variables.iter().zip(&types).zip(&mut findings)
            {
                let bytes = &row[variable.bytes.clone()];
                match (!variable.is_text).then(|| (dataset.number)(bytes)) {
                    None => found.cut += see(bytes),
                    Some(Number::SpecialMissing) => found.special += 1,
                    Some(Number::Value(value)) => {
                        found.is_no_date |= number::to_value(value, column_type).is_none()
                    }
                    Some(Number::Missing) => {}
                }
            }
        }
        rows += (chunk.len() / dataset.width) as u64;
        meter.advance((chunk.len() / dataset.width) as u64);
    }
    if rows != dataset.rows {
        return Err(Error::invalid(format!(
            "it has {}, where its header says {}",
            count(rows, "row"),
            dataset.rows
        ))
        .hint("copy or download it again"));
    }
    // Unless other text proves UTF-8, such an end is a letter of Windows-1252.
    if is_any_cut && !guess.has_utf8() {
        guess.see(b"\xe9");
    }
    let encoding = named_encoding(options.encoding.as_deref())?
        .or(dataset.encoding)
        .map_or_else(|| guess.finish(notes), Ok)?;

    let cut = cut_labels + findings.iter().map(|found| found.cut).sum::<u64>();
    if cut > 0 && encoding == UTF_8 {
        notes.push(format!(
            "SAS has cut {} in the middle of a character, which was left out",
            count(cut, "text")
        ));
    }
    let text = |bytes: &[u8]| {
        decode(bytes, encoding).map(|text| Some(text).filter(|text| !text.is_empty()))
    };
    let mut columns = Vec::new();
    for ((variable, declared), found) in variables.iter().zip(types).zip(findings) {
        let mut column = Column::new(
            decode(&variable.name, encoding)?,
            if found.is_no_date { ColumnType::Float64 } else { declared.clone() },
        );
        column.comment =
            text(&variable.label)?.map_or(Comment::Unset, |text| Comment::Own(Some(text)));
        column.attributes = Attributes {
            format: variable.format.clone(),
            informat: variable.informat.clone(),
            length: u32::try_from(variable.bytes.len())
                .ok()
                .filter(|length| variable.is_text || *length != 8),
            encoding: (encoding != UTF_8).then(|| encoding.name().into()),
            ..Attributes::default()
        }
        .if_any();
        let name = sql_name(&column.name);
        notes.extend((found.special > 0).then(|| {
            format!(
                "{name}: special missing values (.A to .Z, ._) were read as NULL, {} in all",
                found.special
            )
        }));
        notes.extend(found.is_no_date.then(|| {
            format!(
                "{name} stays a number: its format says {}, but not all of its values are",
                declared.sql_name()
            )
        }));
        columns.push(column);
    }
    let label = text(label)?;
    let shared = Arc::new((dataset, columns.clone()));
    let reader = move || {
        let (chunks, shared) = ((shared.0.chunks)()?, Arc::clone(&shared));
        Ok(Box::new(chunks.map(move |chunk| batch(&chunk?, &shared.0, &shared.1, encoding))) as _)
    };
    Ok(Survey { columns, guesses: Vec::new(), label, rows, reader: Box::new(reader) })
}

fn decode(bytes: &[u8], encoding: &'static Encoding) -> Result<String> {
    let strictly =
        |bytes| encoding.decode_without_bom_handling_and_without_replacement(trimmed(bytes));
    let text =
        strictly(bytes).or_else(|| strictly(before_cut(bytes).filter(|_| encoding == UTF_8)?));
    let invalid = || {
        Error::invalid(format!(
            "the text '{}' is not valid {}",
            trimmed(bytes).escape_ascii(),
            encoding.name()
        ))
        .hint(ENCODING_HINT)
    };
    text.map(Into::into).ok_or_else(invalid)
}

fn batch(
    chunk: &[u8],
    dataset: &Dataset,
    columns: &[Column],
    encoding: &'static Encoding,
) -> Result<RecordBatch> {
    let arrays = dataset.variables.iter().zip(columns).map(|(variable, column)| {
        let values = chunk.chunks_exact(dataset.width).map(|row| {
            let bytes = &row[variable.bytes.clone()];
            match (!variable.is_text).then(|| (dataset.number)(bytes)) {
                None => decode(bytes, encoding).map(Value::Text),
                Some(Number::Value(value)) => number::to_value(value, &column.column_type)
                    .ok_or_else(|| Error::invalid("the file changed while it was being read")),
                Some(Number::Missing | Number::SpecialMissing) => Ok(Value::Null),
            }
        });
        to_array(&values.collect::<Result<Vec<_>>>()?, column)
    });
    Ok(RecordBatch::try_new(schema(columns), arrays.collect::<Result<_>>()?)?)
}
