//! Finds how a text file is written: its encoding, its separator and its quotes.

use std::io::Read;

use encoding_rs::{Encoding, UTF_8};
use lake_spec::{Error, Result};

use super::records::{Record, Records};
use crate::input::Input;
use crate::{ReadOptions, text};

const SEPARATORS: [u8; 5] = *b",\t;| ";
const SAMPLE_RECORDS: usize = 100;
const SAMPLE_BYTES: usize = 4 << 20;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Dialect {
    pub(super) encoding: &'static Encoding,
    pub(super) separator: u8,
    pub(super) quote: Option<u8>,
    pub(super) escape: Option<u8>,
    /// The lines before the table.
    pub(super) skip: usize,
    /// Whether spaces after a separator are layout, rather than part of the field.
    pub(super) skips_spaces: bool,
    /// Whether the header has no name for the first field, as R writes a table.
    pub(super) has_row_names: bool,
    /// For a sheet that is kept as text, its number of columns. What is quoted there is a string.
    pub(super) sheet_width: Option<usize>,
}

fn ascii(c: char, what: &str) -> Result<u8> {
    u8::try_from(c)
        .ok()
        .filter(|byte| byte.is_ascii() && !b"\r\n".contains(byte))
        .ok_or_else(|| Error::invalid(format!("{c:?} cannot be the {what}")))
}

impl Dialect {
    pub(super) fn of_sheet(width: usize, options: &ReadOptions) -> Self {
        let skip = options.skip.unwrap_or(0);
        Self {
            encoding: UTF_8,
            separator: b',',
            quote: Some(b'"'),
            escape: None,
            skip,
            skips_spaces: false,
            has_row_names: false,
            sheet_width: Some(width),
        }
    }

    pub(super) fn detect(
        input: &Input,
        usual: u8,
        options: &ReadOptions,
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        let encoding = text::encoding_of(input, options.encoding.as_deref(), notes)?;
        let mut this =
            Self { encoding, separator: usual, sheet_width: None, ..Self::of_sheet(0, options) };
        if let Some(quote) = &options.quote {
            let quote = Some(quote).filter(|quote| !quote.is_empty()).map(|quote| {
                quote
                    .parse()
                    .map_err(|_| Error::invalid("the quote must be one character, or none"))
            });
            this.quote = quote.map(|quote| ascii(quote?, "quote")).transpose()?;
        }
        this.escape = options
            .escape
            .map(|c| ascii(c, "escape"))
            .transpose()?
            .filter(|escape| Some(*escape) != this.quote);
        let (mut separator, mut start) = (options.separator, Vec::new());
        text::decoded(input.open()?, encoding).take(8).read_to_end(&mut start)?;
        // Excel's way to state the separator.
        if let [b's', b'e', b'p', b'=', stated, b'\r' | b'\n', ..]
        | [b'"', b's', b'e', b'p', b'=', stated, b'"', ..] = start[..]
        {
            separator = separator.or(Some(stated.into()));
            this.skip = this.skip.max(1);
        }
        // Values start with an apostrophe often enough, but names do not.
        if options.quote.is_none() && options.header != Some(false) {
            let single = Self { quote: Some(b'\''), ..this }.with_separator(
                input,
                separator,
                &mut Vec::new(),
            )?;
            if single
                .sample(input)?
                .first()
                .is_some_and(|first| first.len() > 1 && first.fields().all(|field| field.1))
            {
                this.quote = single.quote;
            }
        }
        this.with_separator(input, separator, notes)
    }

    /// The one given, or else that which splits the most records, and the most into one number of fields.
    fn with_separator(
        self,
        input: &Input,
        given: Option<char>,
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        if let Some(given) = given {
            let separator = ascii(given, "separator")?;
            return if Some(separator) == self.quote {
                Err(Error::invalid(format!("{given:?} cannot be the separator")))
            } else {
                Ok(Self { separator, ..self })
            };
        }
        let mut ranked = Vec::new();
        for separator in SEPARATORS {
            let sample = Self { separator, ..self }.sample(input)?;
            let (count, width) = commonest_width(&sample);
            let is_likely = match (separator, &sample[..]) {
                // As R writes a table. Without the quotes, it is more likely one column of words.
                (b' ', [first, ..]) => first.len() > 1 && first.fields().all(|field| field.1),
                (b',', [first, rows @ ..])
                    if first.len() == 1 && width == 2 && rows.iter().all(is_one_number) =>
                {
                    notes.push(
                        "its commas were read as decimal marks, in one column (see --separator)"
                            .into(),
                    );
                    return Ok(Self { separator: b'\t', ..self });
                }
                _ => true,
            };
            let split = sample.iter().filter(|record| record.len() > 1).count();
            // Among equals, the comma is the most likely to be a part of names and numbers.
            ranked.extend((width > 1 && is_likely).then_some((
                (split, count),
                !b", ".contains(&separator),
                separator == self.separator,
                separator,
            )));
        }
        ranked.sort_unstable();
        let Some((score, .., separator)) = ranked.pop() else { return Ok(self) };
        if let Some((.., other)) = ranked
            .pop()
            .filter(|next| next.0 == score && next.3 != b' ' && separator != self.separator)
        {
            notes.push(format!(
                "its separator was taken to be {:?}, though {:?} fits too (see --separator)",
                char::from(separator),
                char::from(other)
            ));
        }
        Ok(Self { separator, ..self })
    }

    /// The records from the start of the table.
    pub(super) fn records(&self, file: impl Read + Send + 'static) -> Result<Records> {
        let mut records = Records::new(text::decoded(file, self.encoding), *self);
        records.skip_lines(self.skip)?;
        Ok(records)
    }

    /// The first records that are not empty, as far as they can be read.
    pub(super) fn sample(&self, input: &Input) -> Result<Vec<Record>> {
        let mut records = self.records(input.open()?.take(SAMPLE_BYTES as u64))?;
        let (mut record, mut sample) = (Record::default(), Vec::new());
        while sample.len() < SAMPLE_RECORDS && records.read(&mut record).unwrap_or(false) {
            sample.extend((!record.is_empty()).then(|| record.clone()));
        }
        Ok(sample)
    }

    /// What a message calls a record.
    pub(super) fn place(&self) -> &'static str {
        if self.sheet_width.is_some() { "row" } else { "line" }
    }
}

/// `1,5` or `2`.
fn is_one_number(record: &Record) -> bool {
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    record.len() <= 2
        && record.fields().enumerate().all(|(place, (text, is_quoted))| {
            !is_quoted && is_digits(if place == 0 { text.trim_start_matches('-') } else { text })
        })
}

/// How many records have the commonest number of fields, and that number.
pub(super) fn commonest_width(sample: &[Record]) -> (usize, usize) {
    let count = |width| sample.iter().filter(|record| record.len() == width).count();
    sample.iter().map(|record| (count(record.len()), record.len())).max().unwrap_or((0, 1))
}
