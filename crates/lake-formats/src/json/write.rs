//! Writes JSON, JSON Lines and CDISC Dataset-JSON.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::time::SystemTime;

use arrow::array::RecordBatch;
use lake_spec::{Column, ColumnType, Error, Result, Time, Value, sql_name};

use super::parser::{Json, string};
use crate::output::Sink;
use crate::sas::suited_format;
use crate::{Heading, rows};

pub(crate) struct JsonWriter {
    output: BufWriter<File>,
    columns: Vec<Column>,
    is_lines: bool,
    is_empty: bool,
}

impl JsonWriter {
    pub(crate) fn new(output: File, columns: Vec<Column>, is_lines: bool) -> Self {
        Self { output: BufWriter::new(output), columns, is_lines, is_empty: true }
    }
}

impl Sink for JsonWriter {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let keys: Vec<_> = self.columns.iter().map(|column| string(&column.name)).collect();
        rows::each_row(batch, &self.columns, |row| {
            let members = keys
                .iter()
                .zip(row)
                .zip(&self.columns)
                .map(|((key, value), column)| format!("{key}:{}", value.to_json(column)));
            let (before, after) = match (self.is_lines, std::mem::take(&mut self.is_empty)) {
                (true, _) => ("", "\n"),
                (false, true) => ("[\n", ""),
                (false, false) => (",\n", ""),
            };
            Ok(write!(self.output, "{before}{{{}}}{after}", members.collect::<Vec<_>>().join(","))?)
        })
    }

    fn finish(mut self: Box<Self>, _: &mut Vec<String>) -> Result<()> {
        if !self.is_lines {
            self.output.write_all(if self.is_empty { b"[]\n" } else { b"\n]\n" })?;
        }
        Ok(self.output.flush()?)
    }
}

/// The header has the number of rows, so those wait in a temporary file.
pub(crate) struct DatasetWriter {
    output: File,
    heading: Heading,
    name: String,
    is_lines: bool,
    rows: BufWriter<File>,
    count: u64,
    /// Of each column's text, in characters.
    longest: Vec<usize>,
}

/// Its `dataType`, its `targetDataType` and its usual `displayFormat`.
fn declaration(column: &Column) -> Result<(&str, Option<&'static str>, Option<&'static str>)> {
    use ColumnType as T;
    let came_as = |known: &[&str]| {
        column.attributes.as_ref()?.data_type.as_deref().filter(|own| known.contains(own))
    };
    Ok(match &column.column_type {
        T::Varchar | T::Json | T::Uuid | T::Null => {
            (came_as(&["URI", "date", "datetime", "time"]).unwrap_or("string"), None, None)
        }
        T::Boolean => ("boolean", None, None),
        T::Date => ("date", Some("integer"), Some("E8601DA.")),
        T::Timestamp(_) | T::TimestampTz => ("datetime", Some("integer"), Some("E8601DT.")),
        T::Time | T::TimeNs => ("time", Some("integer"), Some("E8601TM.")),
        T::Decimal { .. } => ("decimal", Some("decimal"), None),
        of if of.is_float() => (came_as(&["float"]).unwrap_or("double"), None, None),
        of if of.is_integer() => ("integer", None, None),
        _ => {
            return Err(Error::invalid(format!(
                "Dataset-JSON has no type for column {}, which is {}",
                sql_name(&column.name),
                column.sql_type()
            ))
            .hint("cast it in a query, or leave it out"));
        }
    })
}

fn object(members: Vec<(&str, Option<Json>)>) -> Json {
    Json::Object(
        members.into_iter().filter_map(|(key, value)| Some((key.into(), value?))).collect(),
    )
}

impl DatasetWriter {
    pub(crate) fn new(output: File, heading: &Heading, name: &str, is_lines: bool) -> Result<Self> {
        heading.columns.iter().try_for_each(|column| declaration(column).map(drop))?;
        let (rows, longest) =
            (BufWriter::new(tempfile::tempfile()?), vec![0; heading.columns.len()]);
        Ok(Self {
            output,
            heading: heading.clone(),
            name: name.to_uppercase(),
            is_lines,
            rows,
            count: 0,
            longest,
        })
    }

    fn header(&self) -> Result<Json> {
        let text = |text: &str| Some(Json::Text(text.into()));
        let number = |number: u64| Json::Number(number.to_string());
        let columns = self.heading.columns.iter().zip(&self.longest).map(|(column, longest)| {
            let ((data_type, target, usual), own) =
                (declaration(column)?, column.attributes.as_deref().cloned().unwrap_or_default());
            let is_text = column.column_type == ColumnType::Varchar;
            // SAS counts a number's bytes, and not its digits.
            let length = own
                .length
                .filter(|_| is_text || own.data_type.is_some())
                .map(|length| u64::from(length).max(*longest as u64).max(1));
            Ok(object(vec![
                (
                    "itemOID",
                    text(
                        &own.item_oid
                            .unwrap_or_else(|| format!("IT.{}.{}", self.name, column.name)),
                    ),
                ),
                ("name", text(&column.name)),
                ("label", text(column.comment.text().unwrap_or_default())),
                ("dataType", text(data_type)),
                ("targetDataType", target.and_then(text)),
                ("length", length.map(number)),
                (
                    "displayFormat",
                    suited_format(column)
                        .or(usual.filter(|_| own.data_type.is_none() || own.format.is_some()))
                        .and_then(text),
                ),
                ("keySequence", own.key_sequence.map(|place| number(place.into()))),
            ]))
        });
        let now = Time::from(SystemTime::now()).to_string();
        Ok(object(vec![
            (
                "datasetJSONCreationDateTime",
                text(&format!("{}Z", now.get(..19).unwrap_or_default().replace(' ', "T"))),
            ),
            ("datasetJSONVersion", text("1.1.0")),
            (
                "sourceSystem",
                Some(object(vec![
                    ("name", text("lake")),
                    ("version", text(env!("CARGO_PKG_VERSION"))),
                ])),
            ),
            ("itemGroupOID", text(&format!("IG.{}", self.name))),
            ("records", Some(number(self.count))),
            ("name", text(&self.name)),
            ("label", text(self.heading.label.as_deref().unwrap_or_default())),
            ("columns", Some(Json::Array(columns.collect::<Result<_>>()?))),
        ]))
    }
}

/// `None` if the format has no such value.
fn cell(value: &Value, column: &Column) -> Option<String> {
    let Some(text) = value.to_text(column) else { return Some("null".into()) };
    Some(match value {
        Value::Float(number) => number.is_finite().then_some(text)?,
        Value::Boolean(_) | Value::Integer(_) | Value::Unsigned(_) => text,
        // The zeros are those of the column's longest value.
        Value::Decimal(_) => {
            let digits = value.to_json(column);
            string(if digits.contains('.') {
                digits.trim_end_matches('0').trim_end_matches('.')
            } else {
                &digits
            })
        }
        Value::Date(_) | Value::Timestamp(_) => {
            (text.as_bytes().get(4) == Some(&b'-') && !text.contains("BC")).then_some(())?;
            string(&text.replace(' ', "T").replace("+00", "Z"))
        }
        _ => string(&text),
    })
}

impl Sink for DatasetWriter {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        rows::each_row(batch, &self.heading.columns, |row| {
            self.count += 1;
            let cells = row.iter().zip(&self.heading.columns).zip(&mut self.longest).map(
                |((value, column), longest)| {
                    if let Value::Text(text) = value {
                        *longest = text.chars().count().max(*longest);
                    }
                    cell(value, column).ok_or_else(|| {
                        Error::invalid(format!(
                            "Dataset-JSON cannot hold the value of {} in row {} ({})",
                            sql_name(&column.name),
                            self.count,
                            value.to_text(column).unwrap_or_default()
                        ))
                        .hint("change it in a query")
                    })
                },
            );
            let before = if self.is_lines || self.count == 1 { "\n" } else { ",\n" };
            Ok(write!(self.rows, "{before}[{}]", cells.collect::<Result<Vec<_>>>()?.join(","))?)
        })
    }

    fn finish(mut self: Box<Self>, _: &mut Vec<String>) -> Result<()> {
        let mut header = self.header()?.to_string();
        if !self.is_lines {
            header.pop();
            header += ",\"rows\":[";
        }
        self.output.write_all(header.as_bytes())?;
        self.rows.rewind()?;
        io::copy(self.rows.get_mut(), &mut self.output)?;
        Ok(self.output.write_all(if self.is_lines { b"\n" } else { b"\n]}\n" })?)
    }
}
