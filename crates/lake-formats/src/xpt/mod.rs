//! SAS transport files.

mod header;
mod ibm;
mod write;

use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};

use lake_spec::{Error, Result, count};

use self::header::{Member, RECORD, cut_short};
pub(crate) use self::write::XptWriter;
use crate::ReadOptions;
use crate::input::Input;
use crate::sas::{self, Chunks, Dataset};
use crate::source::Survey;

pub(crate) fn survey(
    input: &Input,
    options: &ReadOptions,
    notes: &mut Vec<String>,
) -> Result<Survey> {
    let member = choose(header::members(input.open()?)?, options.member.as_deref())?;
    let (rows, width) = (count_rows(input, &member, notes)?, row_length(&member));
    let (label, variables, file) = (member.label.clone(), member.variables.clone(), input.clone());
    let chunks = move || -> Result<Chunks> {
        let (mut data, step) = (data(&file, &member, 0)?, sas::rows_in_chunk(width));
        Ok(Box::new((0..rows).step_by(step).map(move |first| {
            let mut chunk = vec![0; (rows - first).min(step as u64) as usize * width];
            data.read_exact(&mut chunk)?;
            Ok(chunk)
        })))
    };
    let dataset = Dataset {
        label,
        variables,
        rows,
        width,
        number: ibm::decode,
        encoding: None,
        chunks: Box::new(chunks),
    };
    sas::survey(dataset, input, options, notes)
}

pub(crate) fn members(input: &Input) -> Result<Vec<String>> {
    Ok(header::members(input.open()?)?
        .iter()
        .map(|member| String::from_utf8_lossy(&member.name).into())
        .collect())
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
            .hint("choose one with --member, or import each with --all-members")
    })?;
    if member.variables.is_empty() {
        return Err(Error::invalid("its dataset has no variables"));
    }
    Ok(member)
}

fn row_length(member: &Member) -> usize {
    member.variables.iter().map(|own| own.bytes.end).max().unwrap_or(1)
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
    // Some writers pad with zero bytes. They are a number's 0 too, but not how text is blank.
    let zeros = tail.iter().rev().take_while(|byte| **byte == 0).count() as u64;
    let (texts, rest) = (member.variables.iter().filter(|own| own.is_text).count(), length % width);
    let padding = blanks.max(if texts > 0 {
        zeros
    } else if zeros >= rest {
        rest
    } else {
        0
    });
    let (fewest, most) = ((length - padding).div_ceil(width), length / width);
    match member.stated_rows {
        _ if fewest > most => Err(cut_short()),
        Some(stated) if stated > most => Err(cut_short()),
        Some(stated) if stated >= fewest => Ok(stated),
        _ => {
            let read = count(fewest, "row");
            if fewest < most && (zeros > 0 || texts == member.variables.len()) {
                notes.push(format!("the format cannot tell blank rows at the end from padding: read {read}, of at most {most}"));
            } else if texts == 0 && rest > 0 && zeros >= rest + width {
                notes.push(format!("it is padded with zeros, which cannot be told from rows of 0 at its end: read {read}"));
            }
            Ok(fewest)
        }
    }
}

#[cfg(test)]
mod tests;
