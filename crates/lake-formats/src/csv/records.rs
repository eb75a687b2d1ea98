//! Splits text into records.
//!
//! The `csv` crate and Arrow's reader do not say whether a field was quoted, which is how the empty
//! string differs from NULL, and they accept a file that ends inside quotes.

use std::io::BufRead;

use lake_spec::{Error, Result};

/// One row of fields.
#[derive(Debug, Clone, Default)]
pub(super) struct Record {
    /// The line on which it starts, counted from 1.
    pub(super) line: usize,
    text: String,
    /// Where each field ends, and whether it was quoted.
    ends: Vec<(usize, bool)>,
}

impl Record {
    pub(super) fn len(&self) -> usize {
        self.ends.len()
    }

    /// Each field; `None` is one with nothing in it, not even quotes.
    pub(super) fn fields(&self) -> impl Iterator<Item = Option<&str>> {
        let mut start = 0;
        self.ends.iter().map(move |&(end, quoted)| {
            let text = self.text.get(std::mem::replace(&mut start, end)..end).unwrap_or_default();
            (quoted || !text.is_empty()).then_some(text)
        })
    }

    /// Whether the line has no separator, and nothing but spaces.
    pub(super) fn is_blank(&self) -> bool {
        matches!(self.ends[..], [(_, false)]) && self.text.trim().is_empty()
    }

    /// How many fields there are up to the last that holds anything.
    pub(super) fn filled_len(&self) -> usize {
        let filled = self
            .fields()
            .enumerate()
            .filter(|(_, field)| field.is_some_and(|f| !f.trim().is_empty()));
        filled.last().map_or(0, |(index, _)| index + 1)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    FieldStart,
    Bare,
    Quoted,
    /// After a quote within quotes, which is either doubled or the last.
    AfterQuote,
    /// In spaces after the last quote.
    Closed,
}

pub(super) struct Records {
    input: Box<dyn BufRead + Send>,
    separator: u8,
    /// Whether spaces after a separator are layout, rather than part of the field.
    pub(super) skips_spaces: bool,
    line: usize,
    after_return: bool,
}

impl Records {
    /// `input` is UTF-8.
    pub(super) fn new(input: Box<dyn BufRead + Send>, separator: u8) -> Self {
        Self { input, separator, skips_spaces: false, line: 1, after_return: false }
    }

    /// Passes over lines, whatever quotes they hold.
    pub(super) fn skip_lines(&mut self, count: usize) -> Result<()> {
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
        let mut bytes = std::mem::take(&mut record.text).into_bytes();
        bytes.clear();
        record.ends.clear();
        record.line = self.line;
        let (mut place, mut done) = (Place::FieldStart, false);
        while !done {
            let buffer = self.input.fill_buf()?;
            if buffer.is_empty() {
                match place {
                    Place::FieldStart if record.ends.is_empty() && bytes.is_empty() => {
                        return Ok(false);
                    }
                    Place::Quoted => {
                        return Err(Error::invalid(format!(
                            "a quote on line {} is never closed",
                            record.line
                        ))
                        .hint("the file may be cut short"));
                    }
                    _ => break,
                }
            }
            let mut used = 0;
            for &byte in buffer {
                used += 1;
                let completes_line_end =
                    std::mem::replace(&mut self.after_return, byte == b'\r') && byte == b'\n';
                let is_line_end = !completes_line_end && (byte == b'\r' || byte == b'\n');
                self.line += usize::from(is_line_end);
                match (place, byte) {
                    (Place::Quoted, b'"') => place = Place::AfterQuote,
                    (Place::Quoted, _) => bytes.push(byte),
                    _ if completes_line_end => {}
                    _ if is_line_end => {
                        done = true;
                        break;
                    }
                    _ if byte == self.separator => {
                        record.ends.push((
                            bytes.len(),
                            matches!(place, Place::AfterQuote | Place::Closed),
                        ));
                        place = Place::FieldStart;
                    }
                    (Place::FieldStart, b' ') if self.skips_spaces && !record.ends.is_empty() => {}
                    (Place::FieldStart, b' ') => bytes.push(byte),
                    (Place::FieldStart, b'"') => {
                        bytes.truncate(record.ends.last().map_or(0, |end| end.0));
                        place = Place::Quoted;
                    }
                    (Place::AfterQuote, b'"') => {
                        bytes.push(byte);
                        place = Place::Quoted;
                    }
                    (Place::AfterQuote | Place::Closed, b' ') => place = Place::Closed,
                    (Place::AfterQuote | Place::Closed, _) => {
                        return Err(Error::invalid(format!(
                            "line {} has text after a closing quote",
                            self.line
                        ))
                        .hint("within quotes, write a quote as two"));
                    }
                    (Place::FieldStart | Place::Bare, _) => {
                        bytes.push(byte);
                        place = Place::Bare;
                    }
                }
            }
            self.input.consume(used);
        }
        record.ends.push((bytes.len(), matches!(place, Place::AfterQuote | Place::Closed)));
        record.text = String::from_utf8(bytes).map_err(|_| {
            Error::invalid(format!("line {} is not UTF-8", record.line))
                .hint(crate::text::ENCODING_HINT)
        })?;
        Ok(true)
    }
}
