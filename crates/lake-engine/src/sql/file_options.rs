//! The arguments of the `read_` functions and the options of `COPY`.
//!
//! Each has the name of the command line's flag and, where DuckDB has it too, DuckDB's name.

use lake_spec::{ColumnType, Value};

use super::bind::Arguments;
use crate::{Error, Format, ReadOptions, Result, WriteOptions};

/// The format that a table function of this name reads.
pub(super) fn format_read_by(function: &str) -> Option<Format> {
    Some(match function.strip_suffix("_auto").unwrap_or(function) {
        "read_csv" => Format::Csv,
        "read_parquet" | "parquet_scan" => Format::Parquet,
        "read_xpt" => Format::Xpt,
        "read_sas7bdat" => Format::Sas7bdat,
        "read_xlsx" | "read_excel" => Format::Excel,
        "read_json" => Format::Json,
        "read_ndjson" | "read_jsonl" => Format::JsonLines,
        "read_arrow" => Format::Arrow,
        _ => return None,
    })
}

/// The file or pattern that a `read_` function names, and how to read it.
pub(super) fn read_options(format: Format, args: &mut Arguments) -> Result<(String, ReadOptions)> {
    let Value::Text(pattern) = args.next("a file")?.0 else {
        return Err(Error::invalid("the file must be one name or pattern in single quotes"));
    };
    let mut options = ReadOptions::default();
    options.format = Some(format);
    options.types = types(args)?;
    options.blank_as_null = is_set(args, &["blank_as_null"])?;
    options.max_unpacked =
        option(args, &["max_unpacked"], |text| crate::text::parse_size(text).ok())?;
    if !matches!(format, Format::Parquet | Format::Arrow | Format::Excel) {
        options.encoding = args.named_text(&["encoding"]);
    }
    if matches!(format, Format::Xpt | Format::Excel | Format::Json) {
        options.member = args.named_text(&["member", "sheet"]);
    }
    if matches!(format, Format::Csv | Format::Excel | Format::Json | Format::JsonLines) {
        options.all_text = is_set(args, &["all_text", "all_varchar"])?;
        options.header = option(args, &["header"], flag)?;
    }
    if matches!(format, Format::Csv | Format::Excel) {
        options.names = texts(args, &["names", "column_names"])?;
        options.skip = option(args, &["skip"], |text| text.parse().ok())?;
        options.skip_footer = option(args, &["skip_footer"], |text| text.parse().ok())?;
        options.keep_empty_rows = is_set(args, &["keep_empty_rows"])?;
        options.trim = is_set(args, &["trim"])?;
        options.nulls = texts(args, &["nullstr"])?;
        options.decimal =
            option(args, &["decimal", "decimal_separator"], |text| text.parse().ok())?;
        options.date_format = args.named_text(&["date_format", "dateformat", "timestampformat"]);
    }
    if format == Format::Csv {
        options.separator = option(args, &["delim", "sep", "separator"], separator)?;
        options.quote = args.named_text(&["quote"]);
        options.escape = option(args, &["escape"], |text| text.parse().ok())?;
        options.pad_rows = is_set(args, &["pad_rows", "null_padding"])?;
    }
    Ok((pattern, options))
}

fn option<T>(
    args: &mut Arguments,
    names: &[&str],
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>> {
    let invalid = |text: &str| Error::invalid(format!("{text} is no valid value for {}", names[0]));
    args.named_text(names).map(|text| parse(&text).ok_or_else(|| invalid(&text))).transpose()
}

fn is_set(args: &mut Arguments, names: &[&str]) -> Result<bool> {
    Ok(option(args, names, flag)?.unwrap_or(false))
}

fn text_of(value: Value) -> Option<String> {
    if let Value::Text(text) = value { Some(text) } else { None }
}

/// A list of texts, or one.
fn texts(args: &mut Arguments, names: &[&str]) -> Result<Vec<String>> {
    let texts = match args.named_value(names) {
        None => Some(Vec::new()),
        Some((Value::List(items), _)) => items.into_iter().map(text_of).collect(),
        Some((value, _)) => text_of(value).map(|text| vec![text]),
    };
    texts.ok_or_else(|| Error::invalid(format!("{} is a text, or a list of texts", names[0])))
}

fn types(args: &mut Arguments) -> Result<Vec<(String, String)>> {
    let pairs = match args.named_value(&["types", "dtypes", "column_types"]) {
        None => Some(Vec::new()),
        Some((Value::Struct(values), of)) => of
            .children
            .into_iter()
            .zip(values)
            .map(|(own, value)| Some((own.name, text_of(value)?)))
            .collect(),
        Some(_) => None,
    };
    pairs.ok_or_else(|| {
        Error::invalid("types is written as in {'SITE': 'VARCHAR', 'AGE': 'INTEGER'}")
    })
}

pub(super) fn copy_option(options: &mut WriteOptions, name: &str, value: String) -> Result<()> {
    let shown = name.to_ascii_uppercase();
    let invalid =
        || Error::invalid(format!("{value} is no valid value for the COPY option {shown}"));
    match name {
        "format" => options.format = Some(Format::from_name(&value).ok_or_else(invalid)?),
        "header" => options.header = Some(flag(&value).ok_or_else(invalid)?),
        "delimiter" | "delim" | "sep" | "separator" => {
            options.separator = Some(separator(&value).ok_or_else(invalid)?)
        }
        "compression" => options.compression = Some(value),
        "member" | "sheet" => options.member = Some(value),
        "xpt_version" => options.xpt_version = Some(value.parse().map_err(|_| invalid())?),
        "encoding" => options.encoding = Some(value),
        _ => {
            return Err(Error::unsupported(format!("the COPY option {shown} is not supported"))
                .with_hint("the options are FORMAT, HEADER, DELIMITER, COMPRESSION, MEMBER, SHEET, XPT_VERSION and ENCODING"));
        }
    }
    Ok(())
}

pub(crate) fn flag(text: &str) -> Option<bool> {
    Value::parse_scalar(text, &ColumnType::Boolean).map(|value| value == Value::Boolean(true))
}

fn separator(text: &str) -> Option<char> {
    if text == "\\t" { Some('\t') } else { text.parse().ok().filter(|c| !"\"\r\n".contains(*c)) }
}
