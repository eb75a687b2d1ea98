//! The rows of a table, among the empty lines, repeated headers and remarks that people leave in it.

use std::collections::VecDeque;

use lake_spec::{Error, Result, count};

use super::records::{Record, Records};
use crate::ReadOptions;
use crate::names::quoted;

const MOST_REMARKS: usize = 20;

pub(super) struct Body {
    records: Records,
    /// The header, or else the first row.
    pub(super) first: Record,
    first_name: String,
    /// How many fields a row needs.
    width: usize,
    options: ReadOptions,
    /// Rows that are known to be rows, and those at the end of `ahead` that may yet be the footer.
    ahead: VecDeque<Record>,
    /// Lines that are remarks if nothing but their like follows.
    remarks: Vec<Record>,
    /// With one column, the empty lines that are NULLs if a value follows, and those that are.
    blanks: [usize; 2],
    is_after_gap: bool,
    has_close_rows: bool,
    empty_rows: usize,
    repeated_headers: usize,
    /// The last row, if it may be no data, and what it looks like.
    suspect: Option<(usize, String, &'static str)>,
}

impl Body {
    pub(super) fn new(mut records: Records, options: &ReadOptions) -> Result<Self> {
        let mut first = Record::default();
        while first.is_empty() {
            if !records.read(&mut first)? {
                return Err(Error::invalid("the file has no rows and no header"));
            }
        }
        if records.dialect.has_row_names {
            first.push_front_empty();
        }
        let has_header = options.header != Some(false);
        let first_name =
            first.filled().next().unwrap_or_default().1.trim_start_matches('\u{feff}').into();
        Ok(Self {
            records,
            first_name,
            width: if has_header {
                first.filled().last().map_or(1, |last| last.0 + 1)
            } else {
                first.len()
            },
            ahead: (!has_header).then(|| first.clone()).into_iter().collect(),
            first,
            options: options.clone(),
            remarks: Vec::new(),
            blanks: [0; 2],
            is_after_gap: false,
            has_close_rows: false,
            empty_rows: 0,
            repeated_headers: 0,
            suspect: None,
        })
    }

    /// Reads the next row into `record`, or returns false at the end.
    pub(super) fn read(&mut self, record: &mut Record) -> Result<bool> {
        let footer = self.options.skip_footer.unwrap_or(0);
        loop {
            if self.ahead.len() > footer {
                let gap = self.ahead.front().filter(|_| self.blanks[1] > 0).map(|next| next.line);
                *record = if gap.is_some() {
                    Record::default()
                } else {
                    self.ahead.pop_front().unwrap_or_default()
                };
                self.blanks[1] -= usize::from(gap.is_some());
                break;
            }
            if !self.records.read(record)? {
                return Ok(false);
            }
            if !self.is_ordinary(record) && !self.is_row(record) {
                continue;
            }
            if footer == 0 && self.remarks.is_empty() && self.blanks == [0; 2] {
                break;
            }
            self.ahead.extend(self.remarks.drain(..));
            match footer {
                0 => self.blanks = [0, self.blanks[0]],
                _ => self.ahead.extend(std::iter::repeat_n(
                    Record::default(),
                    std::mem::take(&mut self.blanks[0]),
                )),
            }
            self.ahead.push_back(record.clone());
        }
        if self.options.pad_rows || record.is_empty() {
            record.pad(self.first.len());
        }
        Ok(true)
    }

    /// A short way to know most rows, which leaves `is_row` nothing to keep account of.
    fn is_ordinary(&self, record: &Record) -> bool {
        let Some(first) = record.visible_start().map(|[first, _]| first.trim_end()) else {
            return false;
        };
        let is_calm = self.has_close_rows
            && !self.is_after_gap
            && self.remarks.is_empty()
            && self.suspect.is_none();
        is_calm && record.len() >= self.width && first != self.first_name && !is_total(first)
    }

    /// Whether it is one for certain. It keeps account of the others.
    fn is_row(&mut self, record: &Record) -> bool {
        if record.is_empty() {
            // With one column, an empty line is how NULL is written.
            let is_null = self.first.len() == 1 || record.len() > 1;
            if self.options.keep_empty_rows && is_null {
                return true;
            }
            self.blanks[0] += usize::from(self.first.len() == 1);
            self.empty_rows += usize::from(self.first.len() > 1 && is_null);
            self.is_after_gap = true;
            return false;
        }
        // A gap sets nothing apart where every row has one before it.
        let follows_gap = std::mem::take(&mut self.is_after_gap);
        let is_after_gap = (follows_gap && self.has_close_rows) || !self.remarks.is_empty();
        self.has_close_rows |= !follows_gap;
        let names = || {
            self.first.filled().map(|(place, name)| (place, name.trim_start_matches('\u{feff}')))
        };
        if self.options.header.is_none()
            && self.width > 1
            && record
                .filled()
                .map(|(place, text)| (place, text.trim_start_matches('\u{feff}')))
                .eq(names())
        {
            self.repeated_headers += 1;
            return false;
        }
        let mut filled = record.filled();
        let (first, is_alone) = (filled.next().unwrap_or_default().1, filled.next().is_none());
        let looks_for_footer = self.options.skip_footer.is_none() && self.width > 1;
        let is_marked = first.starts_with(['#', '*', '(']) || first.contains(": ");
        let is_remark = match record.len() < self.width && !self.options.pad_rows {
            true => {
                (is_after_gap
                    && (is_alone || is_marked)
                    && !first.starts_with(|c: char| c.is_ascii_digit()))
                    || first.starts_with('#')
            }
            false => is_after_gap && is_alone && is_marked,
        };
        if looks_for_footer && is_remark && self.remarks.len() < MOST_REMARKS {
            self.remarks.push(record.clone());
            return false;
        }
        let looks = if is_total(first) {
            Some("a row of totals")
        } else {
            (is_alone && (is_after_gap || is_marked)).then_some("a remark")
        };
        self.suspect =
            looks.filter(|_| looks_for_footer).map(|looks| (record.line, quoted(first), looks));
        true
    }

    /// Once all is read, says what was left out, and what perhaps should have been.
    pub(super) fn explain(&self, place: &str, notes: &mut Vec<String>) {
        let empty_rows = self.empty_rows + self.blanks[0];
        notes.extend((empty_rows > 0).then(|| {
            format!(
                "left out {}; --keep-empty-rows reads them as NULLs",
                count(empty_rows, "empty row")
            )
        }));
        notes.extend((self.repeated_headers > 0).then(|| {
            format!(
                "left out {} of the header; --header true reads such lines as rows",
                count(self.repeated_headers, "repetition")
            )
        }));
        if let Some(first) = self.remarks.first() {
            let text = quoted(first.filled().next().unwrap_or_default().1);
            notes.push(format!(
                "left out {} below the table, from {text} on {place} {} (see --skip-footer)",
                count(self.remarks.len(), "remark"),
                first.line
            ));
        }
        if let Some((line, text, looks)) = &self.suspect {
            let footer = 1 + self.remarks.len();
            notes.push(format!("{place} {line}, with {text}, looks like {looks} and was read as data; --skip-footer {footer} leaves it out"));
        }
    }
}

fn is_total(text: &str) -> bool {
    const WORDS: [&str; 6] = ["total", "totals", "grand total", "sum", "summe", "gesamt"];
    text.len() < 16
        && text.starts_with(|c: char| c.is_ascii_alphabetic())
        && WORDS.iter().any(|word| text.trim_end_matches(':').eq_ignore_ascii_case(word))
}
