//! Dates and times as people write them.

use chrono::Datelike;
use chrono::format::{Parsed, StrftimeItems, parse_and_remainder};
use lake_spec::{ColumnType, Error, Result, Value};

/// Of the first two numbers in `01/02/2024`.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) enum Order {
    #[default]
    DayFirst,
    MonthFirst,
}

pub(super) const ORDERS: [Order; 2] = [Order::DayFirst, Order::MonthFirst];
/// An earlier one counts only in the strict form of ISO.
const FIRST_YEAR: &str = "1582";
const MONTHS: &str =
    "january february march april may june july august september october november december";

/// The type of a date or a time in ISO form, unless storing it would change it.
pub(crate) fn iso_type(text: &str) -> Option<ColumnType> {
    let fits = |column_type| Value::parse_scalar(text, &column_type).is_some();
    let fraction = text.split_once('.').map(|(_, part)| part);
    let is_finer = fraction.is_some_and(|part| {
        part.bytes().take_while(u8::is_ascii_digit).skip(6).any(|digit| digit != b'0')
    });
    if is_finer || !text.starts_with(|c: char| c.is_ascii_digit()) {
        return None;
    }
    if text.len() == "HH:MM:SS".len() + fraction.map_or(0, |part| part.len() + 1)
        && text.as_bytes()[5] == b':'
        && fits(ColumnType::Time)
    {
        return Some(ColumnType::Time);
    }
    // `70115-1-2` and `1001-1-2` are more likely subjects than days.
    let is_day = text >= FIRST_YEAR || (text.len() >= 10 && text.as_bytes()[7] == b'-');
    (is_day && matches!(text.as_bytes().get(4), Some(b'-' | b'/')) && fits(ColumnType::TIMESTAMP))
        .then(|| match text.split_once(':') {
            None => ColumnType::Date,
            Some((_, rest))
                if rest.contains(|c: char| !c.is_ascii_digit() && c != ':' && c != '.') =>
            {
                ColumnType::TimestampTz
            }
            Some(_) => ColumnType::TIMESTAMP,
        })
}

/// Takes a run of digits, or else of letters.
fn part<'a>(text: &mut &'a str) -> Option<&'a str> {
    let is_number = text.as_bytes().first()?.is_ascii_digit();
    let length = text
        .bytes()
        .take_while(
            |byte| if is_number { byte.is_ascii_digit() } else { byte.is_ascii_alphabetic() },
        )
        .count();
    let (part, rest) = text.split_at(length);
    *text = rest;
    (length > 0).then_some(part)
}

fn gap<'a>(text: &mut &'a str) -> &'a str {
    let (gap, rest) =
        text.split_at(text.bytes().take(2).take_while(|byte| b" -/.,".contains(byte)).count());
    *text = rest;
    gap
}

fn month(name: &str) -> Option<u32> {
    let is_it = |full: &str| {
        (matches!(name.len(), 3) || name.len() == full.len() || name.eq_ignore_ascii_case("sept"))
            && full.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name))
    };
    MONTHS.split(' ').position(is_it).map(|place| place as u32 + 1)
}

/// The year's digits, the month, the day, and the rest of the text.
fn split(mut text: &str, order: Order) -> Option<(&str, u32, u32, &str)> {
    let (a, first_gap, b, second_gap, c) =
        (part(&mut text)?, gap(&mut text), part(&mut text)?, gap(&mut text), part(&mut text)?);
    let small = |part: &str| part.parse().ok().filter(|_| part.len() <= 2);
    let is_numeric = first_gap == second_gap && ["-", "/", ".", ". "].contains(&first_gap);
    let (year, month, day) = match (month(a), month(b)) {
        (Some(month), None) => (c, month, small(b)?),
        (None, Some(month)) if a.len() == 4 => (a, month, small(c)?),
        (None, Some(month)) => (c, month, small(a)?),
        _ if !is_numeric => return None,
        _ if a.len() == 4 => (a, small(b)?, small(c)?),
        _ if order == Order::DayFirst => (c, small(b)?, small(a)?),
        _ => (c, small(a)?, small(b)?),
    };
    (year.bytes().all(|byte| byte.is_ascii_digit())
        && (1..=12).contains(&month)
        && (1..=31).contains(&day))
    .then_some((year, month, day, text))
}

/// Whether it would be a date, if one knew its century and which part is which.
pub(super) fn has_short_year(text: &str) -> bool {
    let is_one = |order| {
        split(text, order).is_some_and(|(year, .., rest)| year.len() == 2 && clock(rest).is_some())
    };
    ORDERS.into_iter().any(is_one)
}

/// What follows a date, as ISO has it: nothing, or a blank and the time.
fn clock(rest: &str) -> Option<String> {
    if rest.is_empty() {
        return Some(String::new());
    }
    let time = rest.strip_prefix([' ', 'T', ':', ','])?.trim_start();
    let (hours, rest) = time.split_once(':').filter(|(hours, _)| hours.len() <= 2)?;
    let mut hours: u32 = hours.parse().ok()?;
    let (rest, half) = match rest.split_at_checked(rest.len().saturating_sub(2)) {
        Some((rest, half)) if ["am", "pm"].iter().any(|word| half.eq_ignore_ascii_case(word)) => {
            (rest.trim_end(), Some(half))
        }
        _ => (rest, None),
    };
    if let Some(half) = half {
        (1..=12).contains(&hours).then_some(())?;
        hours = hours % 12 + if half.eq_ignore_ascii_case("pm") { 12 } else { 0 };
    }
    Some(format!(" {hours:02}:{rest}"))
}

/// A format that reads a date with a short year, though it may not be the one that is meant.
pub(super) fn likely_format(mut text: &str) -> String {
    let (_, between, middle) = (part(&mut text), gap(&mut text), part(&mut text));
    let own = if middle.and_then(month).is_some() { "%b" } else { "%m" };
    format!("%d{between}{own}{between}%y")
}

/// Fails for what is no format, and for one that would lose a part of what it reads.
pub(crate) fn check_format(format: &str) -> Result<()> {
    let has = |parts: &[&str]| parts.iter().any(|part| format.contains(part));
    if !format.contains('%') || StrftimeItems::new(format).parse().is_err() {
        return Err(Error::invalid(format!("{format} is no date format"))
            .hint("write it as for strptime, such as %d/%m/%Y"));
    }
    if has(&["%Z"]) || (has(&["%I", "%l"]) && !has(&["%p", "%P"])) {
        return Err(Error::invalid(format!("{format} does not say exactly what time it is"))
            .hint("write %H for the hour, or %I with %p; and %z for an offset from UTC"));
    }
    Ok(())
}

fn by_format(text: &str, format: &str) -> Option<String> {
    let mut parsed = Parsed::new();
    let rest = parse_and_remainder(&mut parsed, text, StrftimeItems::new(format)).ok()?;
    // `%Y` takes two digits too.
    let date = parsed.to_naive_date().ok().filter(|date| date.year() >= 1000)?;
    if parsed.hour_mod_12().is_none() && parsed.minute().is_none() && parsed.offset().is_none() {
        return Some(format!("{date}{}", clock(rest)?));
    }
    parsed.set_minute(parsed.minute().unwrap_or(0).into()).ok().filter(|()| rest.is_empty())?;
    let offset = parsed.to_fixed_offset().map(|offset| offset.to_string()).unwrap_or_default();
    Some(format!("{date} {}{offset}", parsed.to_naive_time().ok()?))
}

/// The same in ISO form, which may yet be no valid date.
pub(super) fn to_iso(text: &str, order: Order, format: Option<&str>) -> Option<String> {
    if let Some(iso) = format.and_then(|format| by_format(text, format)) {
        return Some(iso);
    }
    let (year, month, day, rest) =
        split(text, order).filter(|found| found.0.len() == 4 && found.0 >= FIRST_YEAR)?;
    // A value that does not follow the given format is not read by another order.
    let is_by_order =
        || ORDERS.map(|order| split(text, order)).windows(2).any(|pair| pair[0] != pair[1]);
    (format.is_none() || !is_by_order()).then_some(())?;
    Some(format!("{year}-{month:02}-{day:02}{}", clock(rest)?))
}
