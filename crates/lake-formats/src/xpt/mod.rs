//! SAS transport files. A first pass over the rows settles the encoding and the date columns.

mod header;
mod number;

use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};

use arrow::array::RecordBatch;
use encoding_rs::Encoding;
use lake_spec::arrow::{schema, to_array};
use lake_spec::{Column, ColumnType, Comment, Error, Result, Value, sql_name};

use self::header::{Member, RECORD, Variable, cut_short, trimmed};
use self::number::Number;
use crate::input::Input;
use crate::source::{Batches, Reader, Survey};
use crate::text::{ENCODING_HINT, EncodingGuess, named_encoding};
use crate::{BATCH_ROWS, ReadOptions};

#[derive(Debug, Clone)]
struct XptReader {
    member: Member,
    rows: u64,
    encoding: &'static Encoding,
}

pub(crate) fn survey(input: &Input, options: &ReadOptions) -> Result<Survey> {
    let member = choose(header::members(input.open()?)?, options.member.as_deref())?;
    let mut notes = Vec::new();
    let rows = count_rows(input, &member, &mut notes)?;

    let variables = &member.variables;
    let mut guess = EncodingGuess::default();
    guess.see(&member.label);
    variables
        .iter()
        .flat_map(|variable| [&variable.name, &variable.label])
        .for_each(|text| guess.see(text));
    let declared = |v: &Variable| {
        if v.is_text { ColumnType::Varchar } else { number::type_of_format(&v.format) }
    };
    let mut types: Vec<_> = variables.iter().map(declared).collect();
    let mut special = vec![0_u64; variables.len()];
    let (mut data, mut row) = (data(input, &member, 0)?, vec![0; row_length(&member)]);
    for _ in 0..rows {
        data.read_exact(&mut row)?;
        for ((variable, column_type), special) in variables.iter().zip(&mut types).zip(&mut special)
        {
            let bytes = &row[variable.bytes.clone()];
            match (!variable.is_text).then(|| number::decode(bytes)) {
                None => guess.see(bytes),
                Some(Number::SpecialMissing) => *special += 1,
                Some(Number::Value(value)) if number::to_value(value, column_type).is_none() => {
                    *column_type = ColumnType::Float64;
                }
                Some(_) => {}
            }
        }
    }
    let encoding = named_encoding(options.encoding.as_deref())?
        .map_or_else(|| guess.finish(&mut notes), Ok)?;

    let label = |bytes: &[u8]| {
        decode(bytes, encoding).map(|text| Some(text).filter(|text| !text.is_empty()))
    };
    let mut columns = Vec::new();
    for ((variable, column_type), special) in variables.iter().zip(types).zip(special) {
        let mut column = Column::new(decode(&variable.name, encoding)?, column_type);
        column.comment =
            label(&variable.label)?.map_or(Comment::Unset, |text| Comment::Own(Some(text)));
        let name = sql_name(&column.name);
        if special > 0 {
            notes.push(format!(
                "{name}: special missing values (.A to .Z, ._) were read as NULL, {special} in all"
            ));
        }
        if column.column_type != declared(variable) {
            let wanted = declared(variable).sql_name();
            notes.push(format!(
                "{name} stays a number: its format says {wanted}, but not all of its values are"
            ));
        }
        columns.push(column);
    }
    Ok(Survey {
        columns,
        label: label(&member.label)?,
        notes,
        reader: Box::new(XptReader { member, rows, encoding }),
    })
}

fn choose(members: Vec<Member>, wanted: Option<&str>) -> Result<Member> {
    let names: Vec<_> =
        members.iter().map(|member| member.name.escape_ascii().to_string()).collect();
    let is_chosen = |m: &Member| {
        wanted.map_or(names.len() == 1, |name| m.name.eq_ignore_ascii_case(name.as_bytes()))
    };
    let member = members.into_iter().find(is_chosen).ok_or_else(|| {
        let lacks = wanted.map(|name| format!(", and not {name}")).unwrap_or_default();
        Error::invalid(format!("it holds the datasets {}{lacks}", names.join(", ")))
            .hint("choose one with --member")
    })?;
    if member.variables.is_empty() {
        return Err(Error::invalid("its dataset has no variables"));
    }
    Ok(member)
}

fn row_length(member: &Member) -> usize {
    member.variables.last().map_or(1, |last| last.bytes.end)
}

fn data(input: &Input, member: &Member, offset: u64) -> Result<BufReader<File>> {
    let mut file = input.open()?;
    file.seek(SeekFrom::Start(member.data.0 + offset))?;
    Ok(BufReader::with_capacity(1 << 16, file))
}

/// Version 5 stores no count: the rows end in under 80 bytes of blanks.
fn count_rows(input: &Input, member: &Member, notes: &mut Vec<String>) -> Result<u64> {
    let (length, width) = (member.data.1, row_length(member) as u64);
    let tail_start = length.saturating_sub(RECORD as u64 - 1);
    let mut tail = vec![0; (length - tail_start) as usize];
    data(input, member, tail_start)?.read_exact(&mut tail)?;
    let blanks = tail.iter().rev().take_while(|byte| **byte == b' ').count() as u64;
    // Some writers pad with zero bytes, which only what is too short for a row can be taken for.
    let zeros = tail.iter().rev().take_while(|byte| **byte == 0).count() as u64;
    let padding = if zeros >= length % width { blanks.max(length % width) } else { blanks };
    let (fewest, most) = ((length - padding).div_ceil(width), length / width);
    match member.stated_rows {
        _ if fewest > most => Err(cut_short()),
        Some(stated) if stated > most => Err(cut_short()),
        Some(stated) if stated >= fewest => Ok(stated),
        _ => {
            if fewest < most && member.variables.iter().all(|variable| variable.is_text) {
                notes.push(format!(
                    "the format cannot tell blank rows at the end from padding: {fewest} rows were read, of at most {most}"
                ));
            }
            Ok(fewest)
        }
    }
}

fn decode(bytes: &[u8], encoding: &'static Encoding) -> Result<String> {
    let bytes = trimmed(bytes);
    let text =
        encoding.decode_without_bom_handling_and_without_replacement(bytes).ok_or_else(|| {
            Error::invalid(format!(
                "the text '{}' is not valid {}",
                bytes.escape_ascii(),
                encoding.name()
            ))
            .hint(ENCODING_HINT)
        })?;
    Ok(text.into_owned())
}

impl Reader for XptReader {
    fn batches(&self, input: &Input, columns: &[Column]) -> Result<Batches> {
        let (reader, columns, mut data) =
            (self.clone(), columns.to_vec(), data(input, &self.member, 0)?);
        let width = row_length(&self.member);
        let per_batch = BATCH_ROWS.min((16 << 20) / width).max(1);
        Ok(Box::new((0..self.rows).step_by(per_batch).map(move |first| {
            let mut rows = vec![0; (reader.rows - first).min(per_batch as u64) as usize * width];
            data.read_exact(&mut rows)?;
            let arrays = reader.member.variables.iter().zip(&columns).map(|(variable, column)| {
                let values = rows
                    .chunks(width)
                    .map(|row| reader.value(&row[variable.bytes.clone()], column));
                to_array(&values.collect::<Result<Vec<_>>>()?, column)
            });
            Ok(RecordBatch::try_new(schema(&columns), arrays.collect::<Result<_>>()?)?)
        })))
    }
}

impl XptReader {
    fn value(&self, bytes: &[u8], column: &Column) -> Result<Value> {
        if column.column_type == ColumnType::Varchar {
            return decode(bytes, self.encoding).map(Value::Text);
        }
        match number::decode(bytes) {
            Number::Value(value) => number::to_value(value, &column.column_type)
                .ok_or_else(|| Error::invalid("the file changed while it was being read")),
            Number::Missing | Number::SpecialMissing => Ok(Value::Null),
        }
    }
}

#[cfg(test)]
mod tests;
