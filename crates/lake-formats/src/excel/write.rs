//! Writes a workbook: a sheet for each table, and one with the labels.

use std::fs::File;
use std::io::BufWriter;

use arrow::array::RecordBatch;
use lake_spec::{Column, ColumnType, Error, Result, Value, count, sql_name};
use rust_xlsxwriter::{Format, Note, Workbook, Worksheet, XlsxError};

use super::{LABELS, LABELS_HEADER, MOST_ROWS};
use crate::output::Sink;
use crate::{Heading, WriteOptions, rows};

const MOST_COLUMNS: usize = 16_384;
const NAME_LENGTH: usize = 31;
/// Excel's day of 1970-01-01. Its days are right from March 1900, its day 61, to the year 9999.
const EPOCH: f64 = 25_569.0;
const DAYS: std::ops::Range<f64> = 61.0..2_958_466.0;

pub(crate) struct ExcelWriter {
    output: File,
    workbook: Workbook,
    has_header: bool,
    /// The name of each sheet so far, and its table.
    sheets: Vec<(String, Heading)>,
    /// Of the last sheet: its next row, and the longest text in each column.
    row: u32,
    widths: Vec<usize>,
    /// For dates, timestamps, times, and the latter two with milliseconds.
    formats: [Format; 5],
    /// It keeps `007` and `=1` text when a cell is edited, and when the sheet is read again.
    text_format: Format,
    /// How many numbers and dates were written as text.
    as_text: u64,
    notes: Vec<String>,
}

fn refused(error: XlsxError) -> Error {
    match error {
        XlsxError::IoError(error) => error.into(),
        other => Error::invalid(other.to_string()),
    }
}

/// Excel's number for a value, and which of the formats shows it, unless that would change the value.
fn number(value: &Value, of: &ColumnType) -> Option<(f64, Option<usize>)> {
    let millis = |to: ColumnType| match value
        .clone()
        .cast(of, &to)
        .ok()
        .filter(|cast| cast.clone().cast(&to, of).is_ok_and(|back| back == *value))?
    {
        Value::Time(micros) | Value::Timestamp(micros) if micros % 1000 == 0 => {
            Some((micros as f64 / 86_400e6, if micros % 1_000_000 == 0 { 0 } else { 2 }))
        }
        _ => None,
    };
    match value {
        Value::Date(days) => {
            Some((f64::from(*days) + EPOCH, Some(0))).filter(|day| DAYS.contains(&day.0))
        }
        Value::Timestamp(_) => millis(ColumnType::TIMESTAMP)
            .map(|(days, finer)| (days + EPOCH, Some(1 + finer)))
            .filter(|day| DAYS.contains(&day.0)),
        Value::Time(_) => millis(ColumnType::Time)
            .filter(|time| time.0 < 1.0)
            .map(|(days, finer)| (days, Some(2 + finer))),
        // Excel shows 15 digits, and keeps no more once a cell is edited.
        _ => rows::as_double(value, of)
            .filter(|number| {
                number.is_finite()
                    && (of.is_float() || format!("{:.14e}", number).parse() == Ok(*number))
            })
            .map(|number| (number, None)),
    }
}

impl ExcelWriter {
    pub(crate) fn new(output: File, heading: &Heading, options: &WriteOptions) -> Result<Self> {
        let formats = [
            "yyyy-mm-dd",
            "yyyy-mm-dd hh:mm:ss",
            "hh:mm:ss",
            "yyyy-mm-dd hh:mm:ss.000",
            "hh:mm:ss.000",
        ]
        .map(|code| Format::new().set_num_format(code));
        let (workbook, has_header) = (Workbook::new(), options.header != Some(false));
        let mut this = Self {
            output,
            workbook,
            has_header,
            sheets: Vec::new(),
            row: 0,
            widths: Vec::new(),
            formats,
            text_format: Format::new().set_num_format("@"),
            as_text: 0,
            notes: Vec::new(),
        };
        this.next_table(&Heading {
            name: options.member.clone().or(heading.name.clone()),
            ..heading.clone()
        })?;
        Ok(this)
    }

    /// The nearest name that Excel takes, and that no other sheet has.
    fn free_name(&self, wanted: &str) -> String {
        let legal: String = wanted
            .trim_matches('\'')
            .chars()
            .map(|c| if "[]:*?/\\".contains(c) || c.is_control() { '_' } else { c })
            .collect();
        let is_free = |name: &String| {
            !["", "history"].contains(&name.to_lowercase().as_str())
                && self.sheets.iter().all(|sheet| sheet.0.to_lowercase() != name.to_lowercase())
        };
        let mut names = (1..).map(|number| {
            let suffix = if number > 1 { format!(" ({number})") } else { String::new() };
            let mut length = suffix.len();
            let fits = |c: &char| (length += c.len_utf16(), length <= NAME_LENGTH).1;
            legal.chars().take_while(fits).collect::<String>().trim_end_matches('\'').to_owned()
                + &suffix
        });
        names.find(is_free).unwrap_or_default()
    }

    fn end_sheet(&mut self) -> Result<(), XlsxError> {
        let Some(last) = self.sheets.len().checked_sub(1) else { return Ok(()) };
        let sheet = self.workbook.worksheet_from_index(last)?;
        for (width, column) in self.widths.iter().zip(0..) {
            sheet.set_column_width(column, (*width as f64 * 1.15 + 3.0).min(60.0))?;
        }
        if self.has_header {
            sheet.set_freeze_panes(1, 0)?.autofilter(
                0,
                0,
                self.row - 1,
                self.widths.len().saturating_sub(1) as u16,
            )?;
        }
        Ok(())
    }

    fn start_sheet(&mut self, name: String, heading: &Heading) -> Result<(), XlsxError> {
        self.end_sheet()?;
        let (sheet, bold) = (
            self.workbook.add_worksheet_with_constant_memory()?.set_name(&name)?,
            Format::new().set_bold(),
        );
        for (column, place) in heading.columns.iter().zip(0..).filter(|_| self.has_header) {
            sheet.write_string_with_format(0, place, &column.name, &bold)?;
            if let Some(label) = column.comment.text().filter(|label| label.len() < 30_000) {
                sheet.insert_note(0, place, &Note::new(label).add_author_prefix(false))?;
            }
        }
        (self.row, self.widths) = (
            self.has_header.into(),
            heading.columns.iter().map(|column| column.name.chars().count()).collect(),
        );
        self.sheets.push((name, heading.clone()));
        Ok(())
    }

    fn write_row(&mut self, columns: &[Column], row: &[Value]) -> Result<()> {
        if self.row == MOST_ROWS {
            return Err(Error::invalid(format!(
                "a sheet holds {MOST_ROWS} rows, and this table has more"
            ))
            .hint("write another format, or a part of the table"));
        }
        let sheet: &mut Worksheet =
            self.workbook.worksheet_from_index(self.sheets.len() - 1).map_err(refused)?;
        for (((value, column), width), place) in
            row.iter().zip(columns).zip(&mut self.widths).zip(0..)
        {
            let (Some(text), of) = (value.to_text(column), &column.column_type) else { continue };
            *width = text.len().max(*width);
            let is_typed = of.is_numeric()
                || (matches!(value, Value::Date(_) | Value::Time(_) | Value::Timestamp(_))
                    && *of != ColumnType::TimeTz);
            let written = match (value, is_typed.then(|| number(value, of)).flatten()) {
                (Value::Boolean(flag), _) => sheet.write_boolean(self.row, place, *flag),
                (_, Some((number, None))) => sheet.write_number(self.row, place, number),
                (_, Some((number, Some(format)))) => {
                    sheet.write_number_with_format(self.row, place, number, &self.formats[format])
                }
                // As a string it is no formula, whatever it starts with.
                (_, None) if !is_typed => {
                    sheet.write_string_with_format(self.row, place, text, &self.text_format)
                }
                (_, None) => {
                    self.as_text += 1;
                    sheet.write_string(
                        self.row,
                        place,
                        if *of == ColumnType::TimestampTz { text.replace("+00", "") } else { text },
                    )
                }
            };
            written.map_err(|error| {
                refused(error).context(format!(
                    "column {}, row {}",
                    sql_name(&column.name),
                    self.row + 1 - u32::from(self.has_header)
                ))
            })?;
        }
        self.row += 1;
        Ok(())
    }

    fn write_labels(&mut self) -> Result<()> {
        let mut labels = Vec::new();
        for (sheet, heading) in &self.sheets {
            let of_columns =
                heading.columns.iter().map(|column| (column.name.as_str(), column.comment.text()));
            let all = [("", heading.label.as_deref())].into_iter().chain(of_columns);
            labels.extend(all.filter_map(|(column, label)| {
                Some([sheet.as_str(), column, label?].map(|text| Value::Text(text.into())))
            }));
        }
        if labels.is_empty() || !self.has_header {
            return Ok(());
        }
        let heading = Heading {
            name: None,
            label: None,
            columns: LABELS_HEADER.map(|name| Column::new(name, ColumnType::Varchar)).into(),
        };
        self.start_sheet(self.free_name(LABELS), &heading).map_err(refused)?;
        labels.iter().try_for_each(|row| self.write_row(&heading.columns, row))
    }
}

impl Sink for ExcelWriter {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let columns = self.sheets.last().map(|sheet| sheet.1.columns.clone()).unwrap_or_default();
        rows::each_row(batch, &columns, |row| self.write_row(&columns, row))
    }

    fn next_table(&mut self, heading: &Heading) -> Result<()> {
        if heading.columns.len() > MOST_COLUMNS {
            return Err(Error::invalid(format!(
                "a sheet holds {MOST_COLUMNS} columns, and this table has more"
            )));
        }
        let wanted = heading.name.as_deref().unwrap_or("Sheet1");
        let name = self.free_name(wanted);
        self.notes.extend((name != wanted).then(|| format!("{wanted} is in the sheet {name}")));
        let zoned =
            heading.columns.iter().filter(|column| column.column_type == ColumnType::TimestampTz);
        self.notes.extend(zoned.map(|column| {
            format!("{} is in UTC, since Excel has no time zones", sql_name(&column.name))
        }));
        self.start_sheet(name, heading).map_err(refused)
    }

    fn finish(mut self: Box<Self>, notes: &mut Vec<String>) -> Result<()> {
        self.write_labels()?;
        self.end_sheet().map_err(refused)?;
        notes.append(&mut self.notes);
        notes.extend((self.as_text > 0).then(|| {
            format!(
                "wrote {} as text, since Excel's numbers and dates would change them",
                count(self.as_text, "value")
            )
        }));
        let mut output = BufWriter::new(&self.output);
        self.workbook.save_to_writer(&mut output).map_err(refused)?;
        Ok(std::io::Write::flush(&mut output)?)
    }
}
