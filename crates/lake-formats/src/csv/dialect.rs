//! Finds how a text file is written: its encoding, its separator and where its table starts.

use std::io::{BufRead, BufReader, Read};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use lake_spec::{Error, Result};

use super::records::{Record, Records};
use crate::ReadOptions;
use crate::input::Input;
use crate::text::{ENCODING_HINT, EncodingGuess, named_encoding};

const SEPARATORS: [u8; 4] = *b",\t;|";
const SAMPLE_RECORDS: usize = 100;

#[derive(Debug, Clone, Copy)]
pub(super) struct Dialect {
    encoding: &'static Encoding,
    pub(super) separator: u8,
    /// The lines before the table.
    skip: usize,
    skips_spaces: bool,
}

impl Dialect {
    pub(super) fn detect(
        input: &Input,
        usual: u8,
        options: &ReadOptions,
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        let encoding = match named_encoding(options.encoding.as_deref())? {
            Some(encoding) => encoding,
            None => guess_encoding(input, notes)?,
        };
        let mut dialect = Self {
            encoding,
            separator: usual,
            skip: options.skip.unwrap_or(0),
            skips_spaces: false,
        };
        let mut separator = options.separator;
        let mut start = Vec::new();
        dialect.text(input)?.take(6).read_to_end(&mut start)?;
        // Excel's way to state the separator.
        if let [b's', b'e', b'p', b'=', stated, b'\r' | b'\n'] = start[..] {
            separator = separator.or(Some(stated.into()));
            dialect.skip = dialect.skip.max(1);
        }
        dialect.separator = match separator {
            Some(c) if c.is_ascii() && !"\"\r\n".contains(c) => c as u8,
            Some(c) => return Err(Error::invalid(format!("{c:?} cannot be the separator"))),
            None => dialect.guess_separator(input)?,
        };
        if options.skip.is_none() && options.header != Some(false) {
            dialect.skip_title(input, notes)?;
        }
        // `a, b, c`: if even the header is written so, the spaces are no data.
        let is_spaced = |first: &Record| {
            first.fields().skip(1).all(|text| text.is_some_and(|text| text.starts_with(' ')))
        };
        dialect.skips_spaces =
            options.header != Some(false) && dialect.sample(input)?.first().is_some_and(is_spaced);
        Ok(dialect)
    }

    fn text(&self, input: &Input) -> Result<Box<dyn BufRead + Send>> {
        // UTF-8 passes through unmended, so that a bad byte is an error and not a replacement.
        let decoder = DecodeReaderBytesBuilder::new()
            .encoding(Some(self.encoding).filter(|encoding| *encoding != UTF_8))
            .utf8_passthru(true)
            .strip_bom(true)
            .build(input.open()?);
        Ok(Box::new(BufReader::with_capacity(1 << 16, decoder)))
    }

    /// The records from the start of the table.
    pub(super) fn records(&self, input: &Input) -> Result<Records> {
        let mut records = Records::new(self.text(input)?, self.separator);
        records.skips_spaces = self.skips_spaces;
        records.skip_lines(self.skip)?;
        Ok(records)
    }

    /// Fails if decoding had to replace bytes in this record.
    pub(super) fn check_decoded(&self, record: &Record) -> Result<()> {
        if self.encoding != UTF_8 && record.fields().flatten().any(|text| text.contains('\u{FFFD}'))
        {
            let message = format!("line {} is not valid {}", record.line, self.encoding.name());
            return Err(Error::invalid(message).hint(ENCODING_HINT));
        }
        Ok(())
    }

    /// The first records that are not blank, as far as they can be read.
    fn sample(&self, input: &Input) -> Result<Vec<Record>> {
        let (mut records, mut record, mut sample) =
            (self.records(input)?, Record::default(), Vec::new());
        while sample.len() < SAMPLE_RECORDS && records.read(&mut record).unwrap_or(false) {
            if !record.is_blank() {
                sample.push(record.clone());
            }
        }
        Ok(sample)
    }

    /// The separator that splits the most records into one number of fields, the usual one first.
    fn guess_separator(&self, input: &Input) -> Result<u8> {
        let mut best = (0, self.separator);
        for separator in [self.separator].into_iter().chain(SEPARATORS) {
            let sample = Self { separator, ..*self }.sample(input)?;
            let (count, width) = commonest_width(&sample);
            if width > 1 && count > best.0 {
                best = (count, separator);
            }
        }
        Ok(best.1)
    }

    /// Passes over lines of one cell that stand above the header of a wider table.
    fn skip_title(&mut self, input: &Input, notes: &mut Vec<String>) -> Result<()> {
        let sample = self.sample(input)?;
        let (_, width) = commonest_width(&sample);
        let is_title = |record: &&Record| record.filled_len() <= 1;
        let titles = sample.iter().take_while(is_title).count();
        let (Some(title), Some(header)) = (sample[..titles].last(), sample.get(titles)) else {
            return Ok(());
        };
        let is_name = |text: &str| text.trim().parse::<f64>().is_err();
        // One column of values such as `a|b` under its name looks much the same.
        let stands_apart = header.line > title.line + 1 || title.filled_len() == 0 || width > 2;
        if header.len() == width && stands_apart && header.fields().flatten().all(is_name) {
            self.skip = header.line - 1;
            notes.push(format!(
                "the table starts on line {}; the lines above were left out (see --skip)",
                header.line
            ));
        }
        Ok(())
    }
}

/// How many records have the commonest number of fields, and that number.
fn commonest_width(sample: &[Record]) -> (usize, usize) {
    let count = |width| sample.iter().filter(|record| record.len() == width).count();
    sample.iter().map(|record| (count(record.len()), record.len())).max().unwrap_or((0, 1))
}

fn guess_encoding(input: &Input, notes: &mut Vec<String>) -> Result<&'static Encoding> {
    let mut reader = BufReader::with_capacity(1 << 16, input.open()?);
    let start = reader.fill_buf()?;
    if let Some((encoding, _)) = Encoding::for_bom(start) {
        return Ok(encoding);
    }
    if start.iter().take_while(|byte| **byte != b'\n').any(|byte| *byte == 0) {
        return Err(Error::invalid("it is not text, or it is UTF-16 with no byte order mark")
            .hint(ENCODING_HINT));
    }
    let (mut guess, mut line) = (EncodingGuess::default(), Vec::new());
    while reader.read_until(b'\n', &mut line)? > 0 {
        guess.see(&line);
        line.clear();
    }
    guess.finish(notes)
}
