//! Functions of text and blobs.

use std::fmt::Write;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use datafusion::logical_expr::{Operator, binary_expr};
use lake_spec::{Column, ColumnType, Value};
use sha2::{Digest, Sha256};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;
use unicode_segmentation::UnicodeSegmentation;

use super::arithmetic::to_bits;
use super::kernel::Row;
use super::{
    Function, Nulls, Typed, built, call, call_native, checked_length, each_row, exactly, native,
    out_of_range, rows, scalar,
};
use crate::{Error, Result};

const UNARY: &str = "VARCHAR -> VARCHAR";
const TEST: &str = "VARCHAR, VARCHAR -> BOOLEAN";
const TRIM: &str = "VARCHAR, VARCHAR? -> VARCHAR";
const COUNTED: &str = "VARCHAR, BIGINT -> VARCHAR";
const PAD: &str = "VARCHAR, INTEGER, VARCHAR -> VARCHAR";
const DISTANCE: &str = "VARCHAR, VARCHAR -> BIGINT";
const SIMILARITY: &str = "VARCHAR, VARCHAR -> DOUBLE";

pub(super) const FUNCTIONS: &[Function] = &[
    built("||", "ANY, ANY -> FIRST", join_two),
    built("concat", "ANY... -> VARCHAR", |args, returns| {
        if args.iter().any(|arg| *arg.column_type() == ColumnType::List) {
            return call("list_concat", args);
        }
        call_native("concat", as_text(args)?, returns)
    })
    .taking_nulls(),
    // DataFusion's own fails once it has dropped the constant NULLs, if nothing else is left.
    rows("concat_ws", "VARCHAR, TEXT... -> VARCHAR", |row| {
        let parts = (1..row.values.len()).filter(|index| row.has(*index));
        let parts: Vec<_> = parts.map(|index| row.text(index)).collect();
        if row.has(0) { text(parts.join(row.text(0))) } else { Ok(Value::Null) }
    })
    .taking_nulls(),
    native("length len char_length character_length", "VARCHAR -> BIGINT", "character_length"),
    rows("strlen", "VARCHAR -> BIGINT", |row| count(row.bytes(0).len())),
    rows("octet_length", "BLOB -> BIGINT", |row| count(row.bytes(0).len())),
    rows("bit_length", "VARCHAR -> BIGINT", |row| count(8 * row.bytes(0).len())),
    rows("length_grapheme", "VARCHAR -> BIGINT", |row| count(row.text(0).graphemes(true).count())),
    rows("lower lcase", UNARY, |row| text(lower(row.text(0)))),
    rows("upper ucase", UNARY, |row| text(upper(row.text(0)))),
    native("contains", TEST, "contains"),
    native("starts_with prefix ^@", TEST, "starts_with"),
    native("ends_with suffix", TEST, "ends_with"),
    native("strpos instr position", DISTANCE, "strpos"),
    rows("replace", "VARCHAR, VARCHAR, VARCHAR -> VARCHAR", |row| match row.text(1) {
        "" => text(row.text(0)),
        old => text(row.text(0).replace(old, row.text(2))),
    }),
    rows("translate", "VARCHAR, VARCHAR, VARCHAR -> VARCHAR", |row| {
        let translate = |c| match row.text(1).chars().position(|old| old == c) {
            Some(index) => row.text(2).chars().nth(index),
            None => Some(c),
        };
        text(row.text(0).chars().filter_map(translate).collect::<String>())
    }),
    rows("trim", TRIM, |row| text(row.text(0).trim_matches(trimmed(row)))),
    rows("ltrim", TRIM, |row| text(row.text(0).trim_start_matches(trimmed(row)))),
    rows("rtrim", TRIM, |row| text(row.text(0).trim_end_matches(trimmed(row)))),
    rows("substring substr", "VARCHAR, BIGINT, BIGINT? -> VARCHAR", substring),
    rows("left", COUNTED, |row| {
        let (length, wanted) = (length(row.text(0)), row.integer(1));
        text(characters(row.text(0), 0, if wanted < 0 { length + wanted } else { wanted }))
    }),
    rows("right", COUNTED, |row| {
        let (length, wanted) = (length(row.text(0)), row.integer(1));
        text(characters(row.text(0), if wanted < 0 { -wanted } else { length - wanted }, length))
    }),
    rows("lpad", PAD, |row| padding(row).and_then(|(kept, fill)| text(fill + kept))),
    rows("rpad", PAD, |row| padding(row).and_then(|(kept, fill)| text(kept.to_owned() + &fill))),
    rows("repeat", COUNTED, |row| text(row.text(0).repeat(repetitions(row)?))),
    rows("repeat", "BLOB, BIGINT -> BLOB", |row| {
        Ok(Value::Blob(row.bytes(0).repeat(repetitions(row)?)))
    }),
    rows("reverse", UNARY, |row| text(row.text(0).graphemes(true).rev().collect::<String>())),
    rows("string_split str_split string_to_array split", "VARCHAR, VARCHAR -> VARCHAR[]", |row| {
        let parts = if row.has(1) { split(row.text(0), row.text(1)) } else { vec![row.text(0)] };
        let parts = parts.into_iter().map(|part| Value::Text(part.into()));
        Ok(if row.has(0) { Value::List(parts.collect()) } else { Value::Null })
    })
    .taking_nulls(),
    rows("split_part", "VARCHAR, VARCHAR, BIGINT -> VARCHAR", |row| {
        let parts = split(row.text(0), row.text(1));
        text(super::list::index(parts.len(), row.integer(2)).map_or("", |index| parts[index]))
    }),
    rows("ascii", "VARCHAR -> INTEGER", |row| {
        count(row.text(0).chars().next().map_or(0, |c| c as usize))
    }),
    rows("unicode ord", "VARCHAR -> INTEGER", |row| {
        Ok(Value::Integer(row.text(0).chars().next().map_or(-1, |c| c as i128)))
    }),
    rows("chr", "INTEGER -> VARCHAR", |row| {
        let character = u32::try_from(row.integer(0)).ok().and_then(char::from_u32);
        text(character.ok_or_else(|| out_of_range(format!("the code point {}", row.shown(0))))?)
    }),
    rows("strip_accents", UNARY, |row| {
        text(row.text(0).nfd().filter(|c| !is_combining_mark(*c)).nfc().collect::<String>())
    }),
    rows("nfc_normalize", UNARY, |row| text(row.text(0).nfc().collect::<String>())),
    rows("levenshtein editdist3", DISTANCE, |row| {
        count(strsim::generic_levenshtein(&row.bytes(0).to_vec(), &row.bytes(1).to_vec()))
    }),
    rows("damerau_levenshtein", DISTANCE, |row| {
        count(strsim::generic_damerau_levenshtein(row.bytes(0), row.bytes(1)))
    }),
    rows("hamming mismatches", DISTANCE, |row| {
        let distance = strsim::generic_hamming(row.bytes(0), row.bytes(1))
            .ok()
            .filter(|_| !row.text(0).is_empty());
        count(
            distance.ok_or_else(|| {
                Error::invalid("the texts must have one length, and not be empty")
            })?,
        )
    }),
    rows("jaro_similarity", SIMILARITY, |row| {
        Ok(similarity(row, |a, b| strsim::generic_jaro(a, b)))
    }),
    rows("jaro_winkler_similarity", SIMILARITY, |row| {
        Ok(similarity(row, |a, b| strsim::generic_jaro_winkler(a, b)))
    }),
    native("md5", "VARCHAR -> VARCHAR | BLOB -> VARCHAR", "md5"),
    rows("sha256", "VARCHAR -> VARCHAR | BLOB -> VARCHAR", |row| {
        text(hex(&Sha256::digest(row.bytes(0))).to_ascii_lowercase())
    }),
    rows("hex to_hex", "VARCHAR -> VARCHAR | BLOB -> VARCHAR", |row| text(hex(row.bytes(0)))),
    rows("hex to_hex", "BIGINT -> VARCHAR", |row| {
        text(format!("{:X}", to_bits(row.get(0)) as u64))
    }),
    rows("bin to_binary", "BIGINT -> VARCHAR", |row| {
        text(format!("{:b}", to_bits(row.get(0)) as u64))
    }),
    rows("unhex from_hex", "VARCHAR -> BLOB", |row| {
        let digits: Option<Vec<_>> = row.text(0).chars().map(|c| c.to_digit(16)).collect();
        let digits =
            digits.ok_or_else(|| Error::invalid(format!("{} is not hexadecimal", row.text(0))))?;
        let byte = |pair: &[u32]| pair.iter().fold(0, |byte, digit| byte * 16 + *digit as u8);
        Ok(Value::Blob(digits.rchunks(2).rev().map(byte).collect()))
    }),
    rows("base64 to_base64", "BLOB -> VARCHAR", |row| text(BASE64_STANDARD.encode(row.bytes(0)))),
    rows("from_base64", "VARCHAR -> BLOB", |row| {
        let bytes = BASE64_STANDARD.decode(row.bytes(0));
        bytes
            .map(Value::Blob)
            .map_err(|_| Error::invalid(format!("{} is not base 64", row.text(0))))
    }),
    rows("encode", "VARCHAR -> BLOB", |row| Ok(Value::Blob(row.bytes(0).into()))),
    rows("decode", "BLOB -> VARCHAR", |row| {
        text(str::from_utf8(row.bytes(0)).map_err(|_| Error::invalid("the blob is not UTF-8"))?)
    }),
];

pub(super) fn text(text: impl Into<String>) -> Result<Value> {
    Ok(Value::Text(text.into()))
}

pub(super) fn count(count: usize) -> Result<Value> {
    Ok(Value::Integer(count as i128))
}

fn as_text(args: Vec<Typed>) -> Result<Vec<Typed>> {
    args.into_iter().map(|arg| arg.cast(&scalar(ColumnType::Varchar))).collect()
}

fn join_two(args: Vec<Typed>, _: Column) -> Result<Typed> {
    let all_are = |kind| args.iter().all(|arg| *arg.column_type() == kind);
    if args.iter().any(|arg| *arg.column_type() == ColumnType::List) {
        return call("||[]", args);
    }
    if all_are(ColumnType::Blob) {
        return Ok(each_row("||", args, scalar(ColumnType::Blob), Nulls::Propagate, |row| {
            Ok(Value::Blob([row.bytes(0), row.bytes(1)].concat()))
        }));
    }
    let [left, right] = exactly(as_text(args)?)?;
    Ok(Typed::new(binary_expr(left.expr, Operator::StringConcat, right.expr), left.ty))
}

/// DuckDB maps one character to one, where Rust would make `SS` of `ß`.
pub(super) fn lower(text: &str) -> String {
    text.chars().filter_map(|c| c.to_lowercase().next()).collect()
}

fn upper(text: &str) -> String {
    let upper = |c: char| match c.to_uppercase() {
        _ if c == 'ß' => 'ẞ',
        mut mapped if mapped.len() == 1 => mapped.next().unwrap_or(c),
        _ => c,
    };
    text.chars().map(upper).collect()
}

/// By default spaces of any width, but not tabs and line ends.
fn trimmed<'a>(row: &'a Row) -> impl Fn(char) -> bool + 'a {
    move |c| match row.has(1) {
        true => row.text(1).contains(c),
        false => c.is_whitespace() && !c.is_control() && !matches!(c, '\u{2028}' | '\u{2029}'),
    }
}

pub(super) fn length(text: &str) -> i128 {
    text.chars().count() as i128
}

/// The characters from `start` up to `end`, counted from 0, as far as there are any.
pub(super) fn characters(text: &str, start: i128, end: i128) -> &str {
    let offset = |index: i128| {
        let index = usize::try_from(index.max(0)).unwrap_or(usize::MAX);
        text.char_indices().nth(index).map_or(text.len(), |(offset, _)| offset)
    };
    text.get(offset(start)..offset(end)).unwrap_or_default()
}

fn substring(row: &Row) -> Result<Value> {
    const LIMIT: i128 = 1 << 32;
    let (offset, wanted) = (row.integer(1), if row.has(2) { row.integer(2) } else { LIMIT - 1 });
    if let Some(number) = [offset, wanted].iter().find(|n| !(-LIMIT..LIMIT).contains(n)) {
        return Err(out_of_range(number));
    }
    let start = if offset < 0 { length(row.text(0)) + offset } else { offset - 1 };
    text(characters(row.text(0), start.min(start + wanted), start.max(start + wanted)))
}

fn repetitions(row: &Row) -> Result<usize> {
    let length = row.bytes(0).len();
    Ok(checked_length(row.integer(1).saturating_mul(length as i128))? / length.max(1))
}

/// What is kept of the text, and what fills the rest.
fn padding<'a>(row: &'a Row) -> Result<(&'a str, String)> {
    let missing = checked_length(row.integer(1) - length(row.text(0)))?;
    if missing > 0 && row.text(2).is_empty() {
        return Err(Error::invalid("there is nothing to pad with"));
    }
    Ok((
        characters(row.text(0), 0, row.integer(1)),
        row.text(2).chars().cycle().take(missing).collect(),
    ))
}

fn split<'a>(text: &'a str, separator: &'a str) -> Vec<&'a str> {
    let is_by_character = separator.is_empty() && !text.is_empty();
    match text.split(separator) {
        parts if is_by_character => parts.filter(|part| !part.is_empty()).collect(),
        _ if text.is_empty() => vec![text],
        parts => parts.collect(),
    }
}

fn similarity(row: &Row, measure: impl for<'a> Fn(&'a Vec<u8>, &'a Vec<u8>) -> f64) -> Value {
    let (a, b) = (row.bytes(0).to_vec(), row.bytes(1).to_vec());
    Value::Float(if a.is_empty() { 0.0 } else { measure(&a, &b) })
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, byte| {
        let _ = write!(text, "{byte:02X}");
        text
    })
}
