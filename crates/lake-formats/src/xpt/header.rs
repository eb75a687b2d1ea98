//! The headers of a SAS transport file, versions 5 and 8, as SAS's technical papers lay them out.

use std::io::{self, BufReader, Read, Seek};

use lake_spec::{Error, Result};

use crate::sas::{Variable, spell_format, split_format, trimmed};

/// The file is a run of records of this length.
pub(super) const RECORD: usize = 80;
pub(super) const HEADER_START: &[u8] = b"HEADER RECORD*******";
pub(super) const HEADER_END: &[u8] = b"HEADER RECORD!!!!!!!";

/// One dataset in the file. Its text is still in the file's encoding.
#[derive(Debug, Clone)]
pub(super) struct Member {
    pub(super) name: Vec<u8>,
    pub(super) label: Vec<u8>,
    pub(super) variables: Vec<Variable>,
    /// Where the rows start, and their length with the padding.
    pub(super) data: (u64, u64),
    /// Version 8 may say how many rows there are.
    pub(super) stated_rows: Option<u64>,
}

pub(super) fn cut_short() -> Error {
    Error::invalid("the file is cut short").hint("copy or download it again")
}

fn damaged(what: &str) -> Error {
    Error::invalid(format!("the file is damaged: {what}"))
}

/// The word in the middle of a header record, such as `MEMBER`.
fn header_kind(record: &[u8; RECORD]) -> Option<&[u8]> {
    (record.starts_with(HEADER_START) && record[28..].starts_with(HEADER_END))
        .then(|| trimmed(&record[20..28]))
}

fn number(digits: &[u8]) -> Option<usize> {
    str::from_utf8(digits).ok()?.split_whitespace().next()?.parse().ok()
}

fn short(bytes: &[u8], at: usize) -> usize {
    usize::from(bytes[at]) << 8 | usize::from(bytes[at + 1])
}

struct Cursor(BufReader<std::fs::File>);

impl Cursor {
    fn fill(&mut self, buffer: &mut [u8]) -> Result<()> {
        self.0.read_exact(buffer).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => cut_short(),
            _ => error.into(),
        })
    }

    fn bytes(&mut self, length: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.fill(&mut bytes).map(|()| bytes)
    }

    fn record(&mut self) -> Result<[u8; RECORD]> {
        let mut record = [0; RECORD];
        self.fill(&mut record).map(|()| record)
    }

    fn header(&mut self, kinds: [&str; 2]) -> Result<[u8; RECORD]> {
        let record = self.record()?;
        match kinds.iter().any(|kind| header_kind(&record) == Some(kind.as_bytes())) {
            true => Ok(record),
            false => Err(damaged(&format!("its {} header is missing", kinds[0]))),
        }
    }

    fn skip_padding(&mut self) -> Result<()> {
        let position = self.0.stream_position()?;
        self.bytes((position.next_multiple_of(RECORD as u64) - position) as usize).map(drop)
    }
}

/// Reads the headers of every dataset, passing over their rows.
pub(super) fn members(file: std::fs::File) -> Result<Vec<Member>> {
    let length = file.metadata()?.len();
    let mut cursor = Cursor(BufReader::with_capacity(1 << 16, file));
    let start = cursor.bytes(length.min(RECORD as u64) as usize)?;
    if start.starts_with(b"**COMPRESSED**") {
        return Err(Error::unsupported("it is a CPORT file, which only SAS can read")
            .hint("export it again from SAS with the XPORT engine, or with %LOC2XPT"));
    }
    if !b"HEADER RECORD*******LIB".iter().zip(&start).all(|(expected, found)| expected == found) {
        return Err(Error::invalid("it is not a SAS transport file"));
    }
    if length % RECORD as u64 != 0 {
        return Err(cut_short());
    }
    cursor.bytes(2 * RECORD)?;
    let mut members = Vec::new();
    let mut next = Some(cursor.header(["MEMBER", "MEMBV8"])?);
    while let Some(header) = next.take() {
        let mut member = member(&mut cursor, &header)?;
        while next.is_none() && member.data.0 + member.data.1 < length {
            let record = cursor.record()?;
            match header_kind(&record) {
                Some(b"MEMBER" | b"MEMBV8") => next = Some(record),
                Some(b"LIBRARY" | b"LIBV8") => {
                    return Err(damaged("a second transport file is joined to it"));
                }
                _ => member.data.1 += RECORD as u64,
            }
        }
        members.push(member);
    }
    Ok(members)
}

fn member(cursor: &mut Cursor, header: &[u8; RECORD]) -> Result<Member> {
    let is_v8 = header_kind(header) == Some(b"MEMBV8");
    let entry_size = number(&header[74..78]).filter(|size| matches!(size, 136 | 140));
    let entry_size = entry_size.ok_or_else(|| damaged("its member header is unreadable"))?;
    cursor.header(["DSCRPTR", "DSCPTV8"])?;
    let name = trimmed(&cursor.record()?[8..if is_v8 { 40 } else { 16 }]).to_vec();
    let label = trimmed(&cursor.record()?[32..72]).to_vec();
    let count = number(&cursor.header(["NAMESTR", "NAMSTV8"])?[48..58]);
    let count = count.ok_or_else(|| damaged("its number of variables is unreadable"))?;

    // The places that the entries state are not those in the rows: SAS copies them from its own layout.
    let mut variables = Vec::<Variable>::new();
    for _ in 0..count {
        let offset = variables.last().map_or(0, |last| last.bytes.end);
        variables.push(variable(&cursor.bytes(entry_size)?, offset, is_v8)?);
    }
    cursor.skip_padding()?;
    loop {
        let record = cursor.record()?;
        match header_kind(&record) {
            Some(kind @ (b"LABELV8" | b"LABELV9")) => {
                let count = number(&record[48..53])
                    .or_else(|| number(&record[48..]))
                    .ok_or_else(|| damaged("its number of long labels is unreadable"))?;
                (0..count)
                    .try_for_each(|_| long_label(cursor, kind == b"LABELV9", &mut variables))?;
                cursor.skip_padding()?;
            }
            Some(b"OBS" | b"OBSV8") => {
                let stated_rows = number(&record[48..63])
                    .filter(|rows| is_v8 && *rows > 0)
                    .map(|rows| rows as u64);
                return Ok(Member {
                    name,
                    label,
                    variables,
                    data: (cursor.0.stream_position()?, 0),
                    stated_rows,
                });
            }
            _ => return Err(damaged("its OBS header is missing")),
        }
    }
}

fn variable(entry: &[u8], offset: usize, is_v8: bool) -> Result<Variable> {
    let long_name = trimmed(&entry[88..120]);
    let name = if is_v8 && !long_name.is_empty() { long_name } else { trimmed(&entry[8..16]) };
    let length = short(entry, 4);
    let is_text = match (short(entry, 0), length) {
        (1, 2..=8) => false,
        (2, 1..) => true,
        _ => {
            return Err(damaged(&format!(
                "variable {} has no valid type and length",
                name.escape_ascii()
            )));
        }
    };
    let format_at = |at: usize| {
        spell_format(
            &String::from_utf8_lossy(trimmed(&entry[at..at + 8])),
            short(entry, at + 8),
            short(entry, at + 10),
        )
    };
    Ok(Variable {
        name: name.to_vec(),
        label: trimmed(&entry[16..56]).to_vec(),
        format: format_at(56),
        informat: format_at(72),
        is_text,
        bytes: offset..offset + length,
    })
}

/// Reads a label of over 40 bytes and, in the version 9 form, a long format name.
fn long_label(cursor: &mut Cursor, has_formats: bool, variables: &mut [Variable]) -> Result<()> {
    let head = cursor.bytes(if has_formats { 10 } else { 6 })?;
    let texts = (2..head.len()).step_by(2).map(|at| cursor.bytes(short(&head, at)));
    let texts = texts.collect::<Result<Vec<_>>>()?;
    let variable = short(&head, 0).checked_sub(1).and_then(|index| variables.get_mut(index));
    let variable = variable.ok_or_else(|| damaged("a long label belongs to no variable"))?;
    let mut texts = texts.iter().map(|text| Some(trimmed(text)).filter(|text| !text.is_empty()));
    for (target, text) in [&mut variable.name, &mut variable.label].into_iter().zip(&mut texts) {
        text.into_iter().for_each(|text| *target = text.to_vec());
    }
    for (target, text) in [&mut variable.format, &mut variable.informat].into_iter().zip(texts) {
        let (_, width, decimals) = split_format(target.as_deref().unwrap_or_default());
        text.into_iter().for_each(|text| {
            *target = spell_format(&String::from_utf8_lossy(text), width, decimals)
        });
    }
    Ok(())
}
