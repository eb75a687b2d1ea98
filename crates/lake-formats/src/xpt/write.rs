//! Writes a SAS transport file. Its header has the lengths, so the rows wait in a temporary file.

use std::fs::File;
use std::io::{BufReader, BufWriter, Read, Seek, Write};
use std::time::SystemTime;

use arrow::array::RecordBatch;
use encoding_rs::{Encoding, UTF_8};
use lake_spec::{Column, ColumnType, Error, Result, Time, Value, count, sql_name};

use super::header::{HEADER_END, HEADER_START, RECORD};
use super::ibm;
use crate::names::quoted;
use crate::output::Sink;
use crate::sas::{from_value, split_format, suited_format, trimmed};
use crate::text::named_encoding;
use crate::{Heading, WriteOptions, rows};

const DATASET_LABEL_BYTES: usize = 40;

/// What a version holds, in bytes.
struct Version {
    number: u8,
    name: usize,
    label: usize,
    text: usize,
    variables: usize,
}

const V5: Version = Version { number: 5, name: 8, label: 40, text: 200, variables: 9999 };
const V8: Version = Version { number: 8, name: 32, label: 256, text: 32_767, variables: 32_767 };

struct Variable {
    name: String,
    label: Vec<u8>,
    /// The format and the informat.
    formats: [String; 2],
    is_text: bool,
    declared: Option<usize>,
    /// What its values have needed so far.
    needed: usize,
}

pub(crate) struct XptWriter {
    output: File,
    version: &'static Version,
    encoding: &'static Encoding,
    name: String,
    label: Vec<u8>,
    columns: Vec<Column>,
    variables: Vec<Variable>,
    /// Each cell as its length in two bytes, and then its own.
    cells: BufWriter<File>,
    rows: u64,
    ends_blank: bool,
    /// How many texts had blanks at their end.
    trimmed: u64,
}

fn is_name(name: &str, version: &Version) -> bool {
    name.len() <= version.name
        && name.starts_with(|c: char| !c.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn encode(text: &str, encoding: &'static Encoding) -> Result<Vec<u8>> {
    match encoding.encode(text) {
        (bytes, _, false) => Ok(bytes.into_owned()),
        _ => Err(Error::invalid(format!(
            "{} cannot be written in {}",
            quoted(text),
            encoding.name()
        ))
        .hint("unless one is named, that is the encoding that its columns came in; choose another, as with --encoding utf-8")),
    }
}

impl Version {
    fn refusal(&self, faults: &[String], is_cured_by_8: bool) -> Error {
        let more = faults
            .len()
            .checked_sub(10)
            .filter(|more| *more > 0)
            .map(|more| format!("; and {more} more"))
            .unwrap_or_default();
        let error = Error::invalid(format!(
            "SAS transport version {} cannot hold {}{more}",
            self.number,
            faults[..faults.len().min(10)].join("; ")
        ));
        error.hint(if is_cured_by_8 && self.number == 5 {
            "change them in a query, or write version 8 with --xpt-version 8"
        } else {
            "change them in a query"
        })
    }
}

fn variable(column: &Column, encoding: &'static Encoding) -> Result<Variable> {
    use ColumnType as T;
    let (is_text, usual) = match &column.column_type {
        T::Varchar | T::Json | T::Uuid => (true, ""),
        T::Date => (false, "DATE9."),
        T::Timestamp(_) | T::TimestampTz => (false, "DATETIME20."),
        T::Time | T::TimeNs => (false, "TIME8."),
        of if of.is_numeric() || matches!(of, T::Boolean | T::Null) => (false, ""),
        _ => {
            return Err(Error::invalid(format!(
                "SAS has no type for column {}, which is {}",
                sql_name(&column.name),
                column.sql_type()
            ))
            .hint("cast it in a query, or leave it out"));
        }
    };
    // The column's type may have changed since they were declared.
    let suits = |format: &String| format.starts_with('$') == is_text && format.is_ascii();
    let attributes = column.attributes.as_deref().cloned().unwrap_or_default();
    let format = suited_format(column).map(str::to_owned).filter(suits);
    Ok(Variable {
        name: column.name.clone(),
        label: encode(column.comment.text().unwrap_or_default(), encoding)?,
        formats: [
            format.unwrap_or(usual.into()),
            attributes.informat.filter(suits).unwrap_or_default(),
        ],
        is_text,
        // Dataset-JSON counts a number's digits, and not its bytes.
        declared: attributes
            .length
            .filter(|_| is_text || attributes.data_type.is_none())
            .map(|length| length as usize),
        needed: if is_text { 1 } else { 2 },
    })
}

impl XptWriter {
    pub(crate) fn new(
        output: File,
        heading: &Heading,
        stem: &str,
        options: &WriteOptions,
    ) -> Result<Self> {
        let version = match options.xpt_version {
            None | Some(5) => &V5,
            Some(8) => &V8,
            Some(other) => {
                return Err(Error::invalid(format!(
                    "SAS transport has the versions 5 and 8, and not {other}"
                )));
            }
        };
        let came_in = heading
            .columns
            .iter()
            .find_map(|column| column.attributes.as_ref()?.encoding.as_deref());
        let encoding = named_encoding(options.encoding.as_deref().or(came_in))?.unwrap_or(UTF_8);
        if !encoding.is_ascii_compatible() {
            return Err(Error::invalid(format!(
                "SAS transport cannot be written in {}",
                encoding.name()
            )));
        }
        let name = match (&options.member, &heading.name) {
            (Some(name), _) => name,
            (None, Some(name)) if is_name(name, version) || !is_name(stem, version) => name,
            _ if is_name(stem, version) => stem,
            _ => "DATASET",
        };
        if !is_name(name, version) {
            return Err(version.refusal(&[format!("the dataset's name {name}")], false).hint(
                format!(
                    "give it one of up to {} letters, digits and underscores with --member",
                    version.name
                ),
            ));
        }
        let label = encode(heading.label.as_deref().unwrap_or_default(), encoding)?;
        let variables = heading
            .columns
            .iter()
            .map(|column| variable(column, encoding))
            .collect::<Result<Vec<_>>>()?;
        let faults = |version: &Version| {
            let mut faults = Vec::new();
            faults.extend((label.len() > DATASET_LABEL_BYTES).then(|| {
                format!(
                    "the table's label ({} bytes, of at most {DATASET_LABEL_BYTES})",
                    label.len()
                )
            }));
            faults.extend(
                (variables.len() > version.variables).then(|| count(variables.len(), "column")),
            );
            for Variable { name, label, formats, .. } in &variables {
                faults.extend((!is_name(name, version)).then(|| {
                    format!(
                        "the name {} (at most {} letters, digits and underscores)",
                        sql_name(name),
                        version.name
                    )
                }));
                faults.extend((label.len() > version.label).then(|| {
                    format!(
                        "the label of {name} ({} bytes, of at most {})",
                        label.len(),
                        version.label
                    )
                }));
                let is_long = |format: &&String| matches!(split_format(format), (name, width, decimals) if name.len() > version.name || width.max(decimals) > 32_767);
                faults.extend(
                    formats
                        .iter()
                        .filter(is_long)
                        .map(|format| format!("the format {format} of {name}")),
                );
            }
            faults
        };
        if let own @ [_, ..] = &faults(version)[..] {
            return Err(version.refusal(own, faults(&V8).is_empty()));
        }
        let (columns, cells) =
            (heading.columns.clone(), BufWriter::with_capacity(1 << 16, tempfile::tempfile()?));
        Ok(Self {
            output,
            version,
            encoding,
            name: name.to_ascii_uppercase(),
            label,
            columns,
            variables,
            cells,
            rows: 0,
            ends_blank: false,
            trimmed: 0,
        })
    }

    fn cell(&mut self, place: usize, value: &Value) -> Result<Vec<u8>> {
        let (column, version, row) = (&self.columns[place], self.version, self.rows);
        let refuse = |what: &str, is_cured| {
            version.refusal(
                &[format!("the value of {} in row {row} ({what})", sql_name(&column.name))],
                is_cured,
            )
        };
        if !self.variables[place].is_text {
            let bytes = if *value == Value::Null {
                Some(ibm::MISSING)
            } else {
                from_value(value, &column.column_type).and_then(ibm::encode)
            };
            let bytes = bytes.ok_or_else(|| {
                refuse(
                    &format!(
                        "{}, for which SAS has no exact number",
                        value.to_text(column).unwrap_or_default()
                    ),
                    false,
                )
            })?;
            return Ok(bytes
                [..bytes.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1)]
                .to_vec());
        }
        let text = value.to_text(column).unwrap_or_default();
        let bytes = encode(&text, self.encoding).map_err(|error| {
            error.context(format!("column {}, row {row}", sql_name(&column.name)))
        })?;
        let kept = trimmed(&bytes);
        if kept.len() > version.text {
            return Err(refuse(
                &format!("{} bytes, of at most {}", kept.len(), version.text),
                kept.len() <= V8.text,
            ));
        }
        self.trimmed += u64::from(kept.len() < bytes.len());
        Ok(kept.to_vec())
    }

    /// The declared ones, as far as the values fit them.
    fn lengths(&self, notes: &mut Vec<String>) -> Vec<usize> {
        let length = |own: &Variable| {
            let most = if own.is_text { self.version.text } else { 8 };
            let length = match own.declared {
                Some(declared) if own.is_text => declared.min(most).max(own.needed),
                Some(declared) if (own.needed..=most).contains(&declared) => declared,
                None if own.is_text => own.needed,
                _ => most,
            };
            let declared = own.declared.filter(|declared| *declared != length);
            notes.extend(declared.map(|declared| {
                format!("the length of {} is {length}, where {declared} was declared", own.name)
            }));
            length
        };
        let mut lengths: Vec<_> = self.variables.iter().map(length).collect();
        let lack = RECORD.saturating_sub(lengths.iter().sum());
        if let Some(last) = lengths.last_mut().filter(|_| self.ends_blank && lack > 0) {
            *last += lack;
            notes.push(format!("the last column's length is {last}, so that the blank rows at the end are not taken for padding"));
        }
        lengths
    }

    fn header(&self, lengths: &[usize]) -> Vec<u8> {
        let is_v8 = self.version.number == 8;
        let heading = |kinds: [&str; 2], rest: &str| {
            [HEADER_START, &padded(kinds[usize::from(is_v8)], 8), HEADER_END, &padded(rest, 32)]
                .concat()
        };
        let (zeros, now) = ("0".repeat(30), sas_time(SystemTime::now().into()));
        let made = format!("9.4     lake    {:24}{now}", "");
        let short = |number: usize| (number as u16).to_be_bytes();
        let (mut entries, mut long, mut place) = (Vec::new(), Vec::new(), 0_u32);
        let has_long_format = self
            .variables
            .iter()
            .flat_map(|own| &own.formats)
            .any(|format| split_format(format).0.len() > V5.name);
        for ((own, length), number) in self.variables.iter().zip(lengths).zip(1..) {
            let [format, informat] = own.formats.each_ref().map(|format| split_format(format));
            entries.extend([1 + usize::from(own.is_text), 0, *length, number].map(short).concat());
            entries.extend(
                [padded(&own.name, 8), padded(&own.label, 40), padded(format.0, 8)].concat(),
            );
            entries.extend([format.1, format.2, 0, 0].map(short).concat());
            entries.extend(
                [
                    &padded(informat.0, 8)[..],
                    &short(informat.1),
                    &short(informat.2),
                    &place.to_be_bytes(),
                ]
                .concat(),
            );
            entries.extend(if is_v8 {
                [&padded(&own.name, 32)[..], &short(own.label.len()), &[0; 18]].concat()
            } else {
                vec![0; 52]
            });
            place += *length as u32;
            if own.label.len() > V5.label || format.0.len().max(informat.0.len()) > V5.name {
                let texts = [
                    own.name.as_bytes(),
                    &own.label,
                    own.formats[0].as_bytes(),
                    own.formats[1].as_bytes(),
                ];
                let texts = &texts[..if has_long_format { 4 } else { 2 }];
                let sizes =
                    [number].into_iter().chain(texts.iter().map(|text| text.len())).flat_map(short);
                long.push(sizes.chain(texts.concat()).collect::<Vec<_>>());
            }
        }
        let mut parts = vec![
            heading(["LIBRARY", "LIBV8"], &zeros),
            format!("SAS     SAS     SASLIB  {made}").into(),
            now.clone().into(),
            heading(["MEMBER", "MEMBV8"], "000000000000000001600000000140"),
            heading(["DSCRPTR", "DSCPTV8"], &zeros),
            match is_v8 {
                true => format!("SAS     {:32}SASDATA 9.4     lake    {now}", self.name).into(),
                false => format!("SAS     {:8}SASDATA {made}", self.name).into(),
            },
            [padded(&now, 32), self.label.clone()].concat(),
            heading(["NAMESTR", "NAMSTV8"], &format!("{:010}{:020}", self.variables.len(), 0)),
            entries,
        ];
        if !long.is_empty() {
            parts.extend([
                heading(
                    [if has_long_format { "LABELV9" } else { "LABELV8" }; 2],
                    &format!("{:05}", long.len()),
                ),
                long.concat(),
            ]);
        }
        parts.push(heading(
            ["OBS", "OBSV8"],
            &if is_v8 { format!("{:15}", self.rows) } else { zeros },
        ));
        parts.iter().flat_map(|part| padded(part, part.len().next_multiple_of(RECORD))).collect()
    }
}

/// Cut, or filled up with blanks.
fn padded(text: impl AsRef<[u8]>, length: usize) -> Vec<u8> {
    text.as_ref().iter().copied().chain(std::iter::repeat(b' ')).take(length).collect()
}

/// `01MAR26:09:30:00`.
fn sas_time(time: Time) -> String {
    chrono::DateTime::from_timestamp_micros(time.0)
        .unwrap_or_default()
        .format("%d%b%y:%H:%M:%S")
        .to_string()
        .to_ascii_uppercase()
}

impl Sink for XptWriter {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        rows::each_row(batch, &self.columns.clone(), |row| {
            (self.rows, self.ends_blank) = (self.rows + 1, true);
            row.iter().enumerate().try_for_each(|(place, value)| {
                let (cell, variable) = (self.cell(place, value)?, &mut self.variables[place]);
                variable.needed = variable.needed.max(cell.len());
                self.ends_blank &= variable.is_text && cell.is_empty();
                self.cells.write_all(&(cell.len() as u16).to_le_bytes())?;
                Ok(self.cells.write_all(&cell)?)
            })
        })
    }

    fn finish(mut self: Box<Self>, notes: &mut Vec<String>) -> Result<()> {
        notes.extend((self.trimmed > 0).then(|| {
            format!(
                "{} ended in blanks, which SAS does not tell from its padding",
                count(self.trimmed, "text")
            )
        }));
        let lengths = self.lengths(notes);
        self.cells.rewind()?;
        let (mut cells, mut output) = (
            BufReader::with_capacity(1 << 16, self.cells.get_ref()),
            BufWriter::with_capacity(1 << 16, &self.output),
        );
        output.write_all(&self.header(&lengths))?;
        let (mut cell, mut size) = (Vec::new(), [0; 2]);
        for (variable, length) in (0..self.rows).flat_map(|_| self.variables.iter().zip(&lengths)) {
            cells.read_exact(&mut size)?;
            cell.resize(u16::from_le_bytes(size).into(), 0);
            cells.read_exact(&mut cell)?;
            cell.resize(*length, if variable.is_text { b' ' } else { 0 });
            output.write_all(&cell)?;
        }
        let written = self.rows * lengths.iter().sum::<usize>() as u64;
        output
            .write_all(&padded("", (written.next_multiple_of(RECORD as u64) - written) as usize))?;
        Ok(output.flush()?)
    }
}
