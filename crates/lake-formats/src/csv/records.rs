//! Splits text into records.
//!
//! The `csv` crate and Arrow's reader do not say whether a field was quoted, which is how the empty
//! string differs from NULL, and they accept a file that ends inside quotes.

use std::io::BufRead;

use lake_spec::{Error, Result};

use super::Dialect;
use crate::{limits, text};

/// DOS ends a text file with it.
const END_MARK: u8 = 0x1a;

/// One row of fields.
#[derive(Debug, Clone, Default)]
pub(super) struct Record {
    /// The line on which it starts, counted from 1.
    pub(super) line: usize,
    text: String,
    /// Where each field ends, and whether it was quoted.
    ends: Vec<(usize, bool)>,
}

/// A field's text, and whether it was quoted.
pub(super) type Field<'a> = (&'a str, bool);

impl Record {
    pub(super) fn len(&self) -> usize {
        self.ends.len()
    }

    pub(super) fn bytes(&self) -> usize {
        self.text.len()
    }

    pub(super) fn fields(&self) -> impl Iterator<Item = Field<'_>> {
        let mut start = 0;
        self.ends.iter().map(move |&(end, is_quoted)| {
            (self.text.get(std::mem::replace(&mut start, end)..end).unwrap_or_default(), is_quoted)
        })
    }

    /// The fields that hold anything, with their places.
    pub(super) fn filled(&self) -> impl Iterator<Item = (usize, &str)> {
        self.fields().map(|(text, _)| text.trim()).enumerate().filter(|(_, text)| !text.is_empty())
    }

    /// Whether it has nothing but separators and spaces.
    pub(super) fn is_empty(&self) -> bool {
        self.text.trim().is_empty() && self.ends.iter().all(|end| !end.1)
    }

    pub(super) fn push_front_empty(&mut self) {
        self.ends.insert(0, (0, false));
    }

    pub(super) fn pad(&mut self, width: usize) {
        if self.len() < width {
            self.ends.resize(width, (self.text.len(), false));
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    FieldStart,
    Bare,
    Quoted,
    Escaped,
    /// After a quote within quotes, which is either doubled or the last.
    AfterQuote,
    /// In spaces after the last quote.
    Closed,
}

pub(super) struct Records {
    input: Box<dyn BufRead + Send>,
    pub(super) dialect: Dialect,
    line: usize,
    after_return: bool,
    is_special: [bool; 256],
}

pub(super) const QUOTE_HINT: &str = "within quotes, write a quote as two; or say how quotes are meant with --escape or --quote, where '' is none";

impl Records {
    /// `input` is UTF-8.
    pub(super) fn new(input: Box<dyn BufRead + Send>, dialect: Dialect) -> Self {
        let special =
            [Some(b'\r'), Some(b'\n'), Some(dialect.separator), dialect.quote, dialect.escape];
        let is_special = std::array::from_fn(|byte| special.contains(&u8::try_from(byte).ok()));
        Self { input, dialect, line: 1, after_return: false, is_special }
    }

    /// Passes over lines, whatever quotes they hold.
    pub(super) fn skip_lines(&mut self, count: usize) -> Result<()> {
        // A sheet's rows are records.
        while self.dialect.sheet_width.is_some()
            && self.line <= count
            && self.read(&mut Record::default())?
        {}
        while self.line <= count {
            let Some(&byte) = self.input.fill_buf()?.first() else { break };
            self.line += usize::from(byte == b'\r' || (byte == b'\n' && !self.after_return));
            self.after_return = byte == b'\r';
            self.input.consume(1);
        }
        Ok(())
    }

    /// Reads the next record into `record`, or returns false at the end.
    pub(super) fn read(&mut self, record: &mut Record) -> Result<bool> {
        let Dialect { separator, quote, escape, skips_spaces, sheet_width, .. } = self.dialect;
        let mut bytes = std::mem::take(&mut record.text).into_bytes();
        bytes.clear();
        record.ends.clear();
        record.line = self.line;
        let (mut place, mut done) = (Place::FieldStart, false);
        while !done {
            let buffer = self.input.fill_buf()?;
            if buffer.is_empty() {
                if matches!(place, Place::Quoted | Place::Escaped) {
                    return Err(Error::invalid(format!(
                        "a quote on line {} is never closed",
                        record.line
                    ))
                    .hint(format!("the file may be cut short; else, {QUOTE_HINT}")));
                }
                if place == Place::Bare
                    && bytes.last() == Some(&END_MARK)
                    && record.ends.last().is_none_or(|end| end.0 < bytes.len())
                {
                    bytes.pop();
                }
                if record.ends.is_empty()
                    && bytes.is_empty()
                    && matches!(place, Place::FieldStart | Place::Bare)
                {
                    return Ok(false);
                }
                break;
            }
            let mut used = 0;
            while let Some(&byte) = buffer.get(used) {
                // Most bytes mean only themselves, and are taken a run at a time.
                let is_within = byte != b' ' || place != Place::FieldStart;
                if !self.is_special[usize::from(byte)]
                    && is_within
                    && matches!(place, Place::FieldStart | Place::Bare | Place::Quoted)
                {
                    let run = buffer[used..]
                        .iter()
                        .take_while(|byte| !self.is_special[usize::from(**byte)])
                        .count();
                    bytes.extend_from_slice(&buffer[used..used + run]);
                    (used, self.after_return) = (used + run, false);
                    place = if place == Place::Quoted { place } else { Place::Bare };
                    continue;
                }
                used += 1;
                let completes_line_end =
                    std::mem::replace(&mut self.after_return, byte == b'\r') && byte == b'\n';
                let is_line_end = !completes_line_end && (byte == b'\r' || byte == b'\n');
                self.line += usize::from(is_line_end);
                let (is_quote, start) =
                    (Some(byte) == quote, record.ends.last().map_or(0, |end| end.0));
                match place {
                    Place::Quoted if is_quote => place = Place::AfterQuote,
                    Place::Quoted if Some(byte) == escape => place = Place::Escaped,
                    Place::Quoted => bytes.push(byte),
                    Place::Escaped => {
                        bytes.extend(escape.filter(|escape| !is_quote && byte != *escape));
                        bytes.push(byte);
                        place = Place::Quoted;
                    }
                    _ if completes_line_end => {}
                    _ if is_line_end => {
                        done = true;
                        break;
                    }
                    _ if byte == separator => {
                        record.ends.push((
                            bytes.len(),
                            matches!(place, Place::AfterQuote | Place::Closed),
                        ));
                        place = Place::FieldStart;
                    }
                    Place::FieldStart if byte == b' ' => {
                        bytes.extend((!skips_spaces || record.ends.is_empty()).then_some(byte))
                    }
                    // `="007"` is how a spreadsheet is told to keep the zeros.
                    Place::FieldStart | Place::Bare
                        if is_quote && (place == Place::FieldStart || bytes[start..] == *b"=") =>
                    {
                        bytes.truncate(start);
                        place = Place::Quoted;
                    }
                    Place::AfterQuote if is_quote => {
                        bytes.push(byte);
                        place = Place::Quoted;
                    }
                    Place::AfterQuote | Place::Closed if byte == b' ' => place = Place::Closed,
                    Place::AfterQuote | Place::Closed => {
                        return Err(Error::invalid(format!(
                            "line {} has text after a closing quote",
                            self.line
                        ))
                        .hint(QUOTE_HINT));
                    }
                    Place::FieldStart | Place::Bare => {
                        bytes.push(byte);
                        place = Place::Bare;
                    }
                }
            }
            self.input.consume(used);
            if bytes.len() > limits::ROW_BYTES {
                return Err(limits::too_long(record.line).hint("a quote on it may never be closed"));
            }
            if record.ends.len() >= limits::COLUMNS {
                return Err(limits::too_wide());
            }
        }
        record.ends.push((bytes.len(), matches!(place, Place::AfterQuote | Place::Closed)));
        record.text = text::checked(bytes, self.dialect.encoding, record.line)?;
        // Two halves of a character are none with a separator between them.
        if !record.text.is_ascii()
            && !record.ends.iter().all(|end| record.text.is_char_boundary(end.0))
        {
            return Err(Error::invalid(format!("line {} is not valid UTF-8", record.line))
                .hint(text::ENCODING_HINT));
        }
        if let Some(width) = sheet_width {
            record.pad(width);
            self.line = record.line + 1;
        }
        Ok(true)
    }
}
