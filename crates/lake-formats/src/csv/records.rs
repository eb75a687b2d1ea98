//! Splits text into records.
//!
//! The `csv` crate and Arrow's reader do not say whether a field was quoted, which is how the empty
//! string differs from NULL, and they accept a file that ends inside quotes.

use std::io::BufRead;

use encoding_rs::UTF_8;
use lake_spec::{Error, Result};
use memchr::{memchr, memchr2};

use super::Dialect;
use crate::{limits, text};

/// DOS ends a text file with it.
const END_MARK: u8 = 0x1a;

/// One row of fields.
#[derive(Debug, Clone, Default)]
pub(super) struct Record {
    /// The line on which it starts, counted from 1.
    pub(super) line: usize,
    pub(super) text: String,
    pub(super) spans: Vec<Span>,
}

/// Where a field is in its record's text, which is never longer than 32 bits can count.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Span {
    pub(super) start: u32,
    pub(super) end: u32,
    pub(super) is_quoted: bool,
}

impl Span {
    fn new(start: usize, end: usize, is_quoted: bool) -> Self {
        Self { start: start as u32, end: end as u32, is_quoted }
    }
}

/// A field's text, and whether it was quoted.
pub(super) type Field<'a> = (&'a str, bool);

impl Record {
    pub(super) fn len(&self) -> usize {
        self.spans.len()
    }

    fn at(&self, span: &Span) -> Field<'_> {
        (self.text.get(span.start as usize..span.end as usize).unwrap_or_default(), span.is_quoted)
    }

    /// The first two fields, if each starts with a visible ASCII character.
    pub(super) fn visible_start(&self) -> Option<[&str; 2]> {
        let both = self.spans.first_chunk()?.each_ref().map(|span| self.at(span).0);
        both.iter().all(|text| text.starts_with(|c: char| c.is_ascii_graphic())).then_some(both)
    }

    pub(super) fn fields(&self) -> impl Iterator<Item = Field<'_>> {
        self.spans.iter().map(|span| self.at(span))
    }

    /// The fields that hold anything, with their places.
    pub(super) fn filled(&self) -> impl Iterator<Item = (usize, &str)> {
        self.fields().map(|(text, _)| text.trim()).enumerate().filter(|(_, text)| !text.is_empty())
    }

    /// Whether it has nothing but separators and spaces.
    pub(super) fn is_empty(&self) -> bool {
        self.fields().all(|(text, is_quoted)| !is_quoted && text.trim().is_empty())
    }

    pub(super) fn push_front_empty(&mut self) {
        self.spans.insert(0, Span::default());
    }

    pub(super) fn pad(&mut self, width: usize) {
        if self.len() < width {
            self.spans.resize(width, Span::default());
        }
    }

    /// Where the field that is being read starts.
    fn next_start(&self) -> usize {
        self.spans.last().map_or(0, |span| span.end as usize)
    }

    fn end_field(&mut self, end: usize, place: Place) {
        let is_quoted = matches!(place, Place::AfterQuote | Place::Closed);
        self.spans.push(Span::new(self.next_start(), end, is_quoted));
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

    /// The short way for a whole line whose fields are bare, or wholly in quotes. Else it reads nothing.
    fn read_plain(&mut self, record: &mut Record) -> Result<bool> {
        let Dialect { separator, quote, escape, skips_spaces, sheet_width, encoding, .. } =
            self.dialect;
        if escape.is_some() || skips_spaces || sheet_width.is_some() || !separator.is_ascii() {
            return Ok(false);
        }
        let buffer = self.input.fill_buf()?;
        let start = usize::from(self.after_return && buffer.first() == Some(&b'\n'));
        let Some(length) = memchr2(b'\n', b'\r', &buffer[start..]) else { return Ok(false) };
        let line = str::from_utf8(&buffer[start..start + length]).ok();
        let Some(line) = line.filter(|line| encoding == UTF_8 || !line.contains('\u{FFFD}')) else {
            return Ok(false);
        };
        record.spans.clear();
        if split(line.as_bytes(), separator, quote, &mut record.spans).is_none()
            || record.len() >= limits::COLUMNS
        {
            return Ok(false);
        }
        record.text.clear();
        record.text.push_str(line);
        (self.after_return, self.line) = (buffer[start + length] == b'\r', self.line + 1);
        self.input.consume(start + length + 1);
        Ok(true)
    }

    /// Reads the next record into `record`, or returns false at the end.
    pub(super) fn read(&mut self, record: &mut Record) -> Result<bool> {
        record.line = self.line;
        if self.read_plain(record)? {
            return Ok(true);
        }
        let Dialect { separator, quote, escape, skips_spaces, sheet_width, .. } = self.dialect;
        let mut bytes = std::mem::take(&mut record.text).into_bytes();
        bytes.clear();
        record.spans.clear();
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
                    && record.next_start() < bytes.len()
                {
                    bytes.pop();
                }
                if record.spans.is_empty()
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
                let (is_quote, start) = (Some(byte) == quote, record.next_start());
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
                        record.end_field(bytes.len(), place);
                        place = Place::FieldStart;
                    }
                    Place::FieldStart if byte == b' ' => {
                        bytes.extend((!skips_spaces || record.spans.is_empty()).then_some(byte))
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
            if record.spans.len() >= limits::COLUMNS {
                return Err(limits::too_wide());
            }
        }
        record.end_field(bytes.len(), place);
        record.text = text::checked(bytes, self.dialect.encoding, record.line)?;
        // Two halves of a character are none with a separator between them.
        if !record.text.is_ascii()
            && !record.spans.iter().all(|span| record.text.is_char_boundary(span.end as usize))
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

/// `None` if a quote is anywhere but around a field.
fn split(line: &[u8], separator: u8, quote: Option<u8>, spans: &mut Vec<Span>) -> Option<()> {
    let next_quote = |from: usize| Some(from + memchr(quote?, &line[from..])?);
    let mut start = 0;
    loop {
        let opening = next_quote(start);
        let (first, end) = (start, opening.unwrap_or(line.len()));
        each_place(&line[first..end], separator, |place| {
            spans.push(Span::new(start, first + place, false));
            start = first + place + 1;
        });
        if opening.is_none() {
            spans.push(Span::new(start, end, false));
            return Some(());
        }
        let closing = next_quote(end + 1).filter(|_| start == end)?;
        spans.push(Span::new(end + 1, closing, true));
        match line.get(closing + 1) {
            None => return Some(()),
            Some(next) => start = (*next == separator).then_some(closing + 2)?,
        }
    }
}

/// Eight bytes at a time, since separators are too close together for `memchr` to pay.
fn each_place(bytes: &[u8], wanted: u8, mut visit: impl FnMut(usize)) {
    const LOW: u64 = u64::from_ne_bytes([0x7f; 8]);
    let (words, rest) = bytes.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let differences = u64::from_le_bytes(*word) ^ u64::from_ne_bytes([wanted; 8]);
        // The top bit of each byte that is zero.
        let mut found = !(((differences & LOW) + LOW) | differences | LOW);
        while found != 0 {
            visit(index * 8 + found.trailing_zeros() as usize / 8);
            found &= found - 1;
        }
    }
    let places = rest.iter().zip(words.len() * 8..);
    places.filter(|(byte, _)| **byte == wanted).for_each(|(_, place)| visit(place));
}

#[cfg(test)]
mod tests {
    use std::io::{BufReader, Cursor};

    use super::*;
    use crate::ReadOptions;

    /// Each record with its line, up to the first error.
    fn all(text: &str, buffer: usize) -> Vec<String> {
        let dialect =
            Dialect { sheet_width: None, ..Dialect::of_sheet(0, &ReadOptions::default()) };
        let input = BufReader::with_capacity(buffer, Cursor::new(text.to_owned()));
        let (mut records, mut record) = (Records::new(Box::new(input), dialect), Record::default());
        let mut found = Vec::new();
        loop {
            match records.read(&mut record) {
                Ok(true) => {
                    found.push(format!("{} {:?}", record.line, record.fields().collect::<Vec<_>>()))
                }
                outcome => return [found, vec![format!("{outcome:?}")]].concat(),
            }
        }
    }

    #[test]
    fn a_line_is_split_alike_whether_it_comes_whole_or_a_byte_at_a_time() {
        let pieces = [
            ",",
            ",",
            ",",
            "\"",
            "\"a,b\"",
            "\"\"",
            "\n",
            "\r\n",
            "\r",
            " ",
            "=",
            "é",
            "-",
            "long text",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let text: String =
                (0..random.usize(..14)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            assert_eq!(all(&text, 1024), all(&text, 1), "{text:?}");
        }
    }
}
