//! SAS data sets. The crate `sas7bdat` finds and unpacks the rows, which are then decoded as those of a transport file are.

use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};

use encoding_rs::{Encoding, UTF_8};
use lake_spec::{Error, Result};
use sas7bdat::{ColumnMeta, Endianness, IoBackendPreference, OpenOptions};

use crate::input::Input;
use crate::sas::{self, Chunks, Dataset, Number, Variable};
use crate::source::{PANICKED, Survey};
use crate::text::ENCODING_HINT;
use crate::{ReadOptions, format, limits};

fn damaged(error: impl std::fmt::Display) -> Error {
    Error::invalid(format!("it is damaged or cut short ({error})"))
}

pub(crate) fn survey(
    input: &Input,
    options: &ReadOptions,
    notes: &mut Vec<String>,
) -> Result<Survey> {
    if !format::is_sas7bdat(&input.start()?) {
        return Err(Error::invalid("it is not a SAS data set"));
    }
    // A mapped file would count as memory, and end the process if it shrank.
    let buffered = OpenOptions::builder().io_backend(IoBackendPreference::Buffered).build();
    let file = Arc::new(sas7bdat::Dataset::open_with(input.path(), buffered).map_err(damaged)?);
    let facts = file.metadata();
    let width = facts.row_len as usize;
    let stated = facts.encoding.as_deref().filter(|name| *name != "US-ASCII");
    let encoding = stated.and_then(known_encoding);
    if let Some(name) = stated.filter(|_| encoding.is_none() && options.encoding.is_none()) {
        return Err(Error::unsupported(format!("its encoding, {name}, is not supported"))
            .hint(format!("if one that is will do, {ENCODING_HINT}")));
    }
    // The crate has decoded these, by the name alone.
    let theirs = facts
        .encoding
        .as_ref()
        .and_then(|name| Encoding::for_label(name.replace("MACROMAN", "macintosh").as_bytes()))
        .unwrap_or(UTF_8);
    let mut bytes = |text: Option<&str>| {
        let text = text.unwrap_or_default();
        notes.extend(text.contains('\u{FFFD}').then(|| {
            format!("some bytes of the name or label {text} are no text in its encoding")
        }));
        if theirs == UTF_8 { encoding.unwrap_or(UTF_8) } else { theirs }.encode(text).0.into_owned()
    };
    let mut variable = |column: &ColumnMeta| {
        let (start, length, is_text) = (
            column.offset as usize,
            column.physical_width as usize,
            !column.logical_type.is_numeric(),
        );
        if start + length > width || !(is_text || (1..=8).contains(&length)) {
            return Err(damaged(format!("variable {} does not fit its row", column.name)));
        }
        let format = sas::spell_format(
            column.format.as_deref().unwrap_or_default(),
            column.format_width.into(),
            column.format_digits.into(),
        );
        Ok(Variable {
            name: bytes(Some(&column.name)),
            label: bytes(column.label.as_deref()),
            format,
            informat: None,
            is_text,
            bytes: start..start + length,
        })
    };
    let variables = file.columns().iter().map(&mut variable).collect::<Result<Vec<_>>>()?;
    if variables.is_empty() || !(1..=limits::ROW_BYTES).contains(&width) {
        return Err(Error::invalid("its dataset has no variables, or its header is damaged"));
    }
    let (label, rows) = (
        bytes(facts.file_label.as_deref()),
        facts.row_count.saturating_sub(facts.deleted_row_count),
    );
    let number = if facts.endianness == Endianness::Big { big_endian } else { little_endian };
    let kept = input.clone();
    let chunks = Box::new(move || chunks(Arc::clone(&file), kept.clone(), width));
    sas::survey(
        Dataset { label, variables, rows, width, number, encoding, chunks },
        input,
        options,
        notes,
    )
}

fn known_encoding(name: &str) -> Option<&'static Encoding> {
    let label = match name {
        "CP932" | "CP942" | "SHIFT_JISX0213" => "shift_jis",
        "CP950" | "BIG-5" => "big5",
        "WINDOWS-936" => "gbk",
        "CP949" => "euc-kr",
        "CP874" => "windows-874",
        "MACROMAN" => "macintosh",
        "MACCYRILLIC" => "x-mac-cyrillic",
        name => name,
    };
    Encoding::for_label_no_replacement(label.as_bytes())
}

/// The crate calls us for each row, so it does that on a thread of its own.
fn chunks(file: Arc<sas7bdat::Dataset>, input: Input, width: usize) -> Result<Chunks> {
    let (sender, chunks) = mpsc::sync_channel(1);
    std::thread::Builder::new().name("sas7bdat".into()).spawn(move || {
        let (_input, mut chunk, mut is_short) = (input, Vec::new(), false);
        let scan = || {
            file.visit_raw_rows(|row| {
                is_short = row.bytes.len() < width;
                chunk.extend_from_slice(row.bytes.get(..width).unwrap_or_default());
                let is_full = chunk.len() >= sas::rows_in_chunk(width) * width;
                let is_unwanted = is_full && sender.send(Ok(std::mem::take(&mut chunk))).is_err();
                Ok(if is_short || is_unwanted {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                })
            })
        };
        let last = match catch_unwind(AssertUnwindSafe(scan)) {
            Ok(Ok(_)) if is_short => Err(damaged("a row is too short")),
            Ok(Ok(_)) if chunk.is_empty() => return,
            Ok(outcome) => outcome.map(|_| chunk).map_err(damaged),
            Err(_) => Err(Error::invalid(PANICKED)),
        };
        drop(sender.send(last));
    })?;
    Ok(Box::new(chunks.into_iter()))
}

/// A short number has the first bytes of a double.
fn decode<'a>(bytes: impl Iterator<Item = &'a u8>) -> Number {
    let bits = bytes.chain(&[0; 8]).take(8).fold(0_u64, |bits, byte| bits << 8 | u64::from(*byte));
    match (f64::from_bits(bits), !(bits >> 40) as u8) {
        (number, _) if !number.is_nan() => Number::Value(number),
        // A NaN's third byte has the code, inverted: as a letter, or as 0 for `_` and 2 for `A`.
        (_, b'A'..=b'Z' | b'_' | 0 | 2..=27) if bits >> 48 == 0xFFFF => Number::SpecialMissing,
        _ => Number::Missing,
    }
}

fn big_endian(bytes: &[u8]) -> Number {
    decode(bytes.iter())
}

fn little_endian(bytes: &[u8]) -> Number {
    decode(bytes.iter().rev())
}

#[cfg(test)]
mod tests {
    use crate::ReadOptions;
    use crate::testing::{SAS7BDAT, read};

    #[test]
    fn labels_dates_and_compressed_rows_are_read() {
        for bytes in SAS7BDAT {
            let (source, lines) = read("t.sas7bdat", bytes, &ReadOptions::default()).unwrap();
            assert_eq!(
                [&lines[..4], &lines[100..]].concat(),
                [
                    "SUBJECT VARCHAR|DOSE DOUBLE|VISITDT DATE|VISITDTM TIMESTAMP",
                    "Zoë 0|0.0|2023-12-31|1959-12-31 23:59:59",
                    "Zoë 1|NULL|2024-01-01|1960-01-01 00:00:00",
                    "Zoë 2|NULL|2024-01-02|1960-01-01 00:00:01",
                    "Zoë 99|24.75|2024-04-08|1960-01-01 00:01:38",
                ]
            );
            let labels: Vec<_> = source.columns.iter().map(|own| own.comment.text()).collect();
            assert_eq!(
                labels,
                [Some("Subject’s name"), Some("Dose (µg)"), Some("Date of visit"), None]
            );
            assert!(source.notes.concat().contains("special missing"), "{:?}", source.notes);
        }
    }
}
