//! Dates, times and timestamps as text.

use std::fmt;
use std::time::{Duration, SystemTime};

use crate::calendar::{civil_from_days, days_from_civil};
use crate::{ColumnType, Error, TimeUnit, Value};

const SECOND: i128 = 1_000_000_000;
pub(crate) const DAY: i128 = 86_400 * SECOND;

/// An instant, as the catalog records it: microseconds since 1970 in UTC.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub i64);

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format_timestamp(self.0, TimeUnit::Micro, "+00"))
    }
}

impl std::str::FromStr for Time {
    type Err = Error;

    /// A time with no offset is in UTC.
    fn from_str(text: &str) -> Result<Self, Error> {
        let micros = parse_timestamp(text.trim(), &ColumnType::TimestampTz);
        micros.map(Self).ok_or_else(|| super::not_valid(text, "TIMESTAMP"))
    }
}

impl From<SystemTime> for Time {
    fn from(time: SystemTime) -> Self {
        let micros = |span: Duration| i64::try_from(span.as_micros()).unwrap_or(i64::MAX);
        Self(match time.duration_since(SystemTime::UNIX_EPOCH) {
            Ok(after) => micros(after),
            Err(before) => -micros(before.duration()),
        })
    }
}

impl From<Time> for SystemTime {
    fn from(time: Time) -> Self {
        let span = Duration::from_micros(time.0.unsigned_abs());
        let epoch = Self::UNIX_EPOCH;
        if time.0 < 0 { epoch.checked_sub(span) } else { epoch.checked_add(span) }.unwrap_or(epoch)
    }
}

fn format_day(days: i64) -> String {
    match civil_from_days(days) {
        (year @ 1.., month, day) => format!("{year:04}-{month:02}-{day:02}"),
        (year, month, day) => format!("{:04}-{month:02}-{day:02} (BC)", 1 - year),
    }
}

pub(crate) fn format_date(days: i32) -> String {
    match days {
        i32::MAX => "infinity".into(),
        days if days == -i32::MAX => "-infinity".into(),
        days => format_day(days.into()),
    }
}

pub(crate) fn format_clock(nanos: i128) -> String {
    let (seconds, fraction) = (nanos / SECOND, nanos % SECOND);
    let clock = format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    match fraction {
        0 => clock,
        _ => format!("{clock}.{}", format!("{fraction:09}").trim_end_matches('0')),
    }
}

pub(crate) fn format_timestamp(ticks: i64, unit: TimeUnit, zone: &str) -> String {
    match ticks {
        i64::MAX => "infinity".into(),
        ticks if ticks == -i64::MAX => "-infinity".into(),
        ticks => {
            let nanos = i128::from(ticks) * unit.nanos();
            let day = format_day(nanos.div_euclid(DAY) as i64);
            format!("{day} {}{zone}", format_clock(nanos.rem_euclid(DAY)))
        }
    }
}

/// Takes a run of digits of a length within `width` from the front of `text`.
fn take_number(text: &mut &str, width: std::ops::RangeInclusive<usize>) -> Option<i64> {
    let length = text.bytes().take_while(u8::is_ascii_digit).take(*width.end()).count();
    let (digits, rest) = text.split_at(length);
    *text = rest;
    width.contains(&length).then(|| digits.parse().ok())?
}

fn take(text: &mut &str, prefix: &str) -> bool {
    text.strip_prefix(prefix).map(|rest| *text = rest).is_some()
}

fn take_day(text: &mut &str) -> Option<i64> {
    let negative = take(text, "-");
    // DuckDB takes `20-01-02` for the year 20, which nobody who types it means.
    let mut year = take_number(text, 4..=7)?;
    let separator = ["-", "/"].into_iter().find(|separator| take(text, separator))?;
    let month = take_number(text, 1..=2)?;
    take(text, separator).then_some(())?;
    let day = take_number(text, 1..=2)?;
    if take(text, " (BC)") {
        year = 1 - year;
    } else if negative {
        year = -year;
    }
    let days = days_from_civil(year, month, day);
    (civil_from_days(days) == (year, month, day)).then_some(days)
}

/// Takes `H:MM[:SS[.fraction]]` with any number of hours, as nanoseconds.
pub(crate) fn take_clock(text: &mut &str) -> Option<i128> {
    let hours = take_number(text, 1..=12)?;
    take(text, ":").then_some(())?;
    let minutes = take_number(text, 1..=2)?;
    let seconds = if take(text, ":") { take_number(text, 1..=2)? } else { 0 };
    let mut nanos = i128::from(hours * 3600 + minutes * 60 + seconds) * SECOND;
    if take(text, ".") {
        let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
        *text = rest;
        nanos += format!("{digits:0<9.9}").parse::<i128>().ok()?;
    }
    (minutes < 60 && seconds < 60).then_some(nanos)
}

/// Reads what follows a clock as an offset from UTC in nanoseconds.
fn parse_offset(text: &str) -> Option<i128> {
    let mut text = text.trim_start();
    if ["", "Z", "z", "UTC", "GMT"].contains(&text) {
        return Some(0);
    }
    let sign = if take(&mut text, "-") { -1 } else { take(&mut text, "+").then_some(1)? };
    let mut seconds = take_number(&mut text, 2..=2)? * 3600;
    for weight in [60, 1] {
        if !text.is_empty() {
            take(&mut text, ":");
            seconds += take_number(&mut text, 2..=2).filter(|part| *part < 60)? * weight;
        }
    }
    text.is_empty().then_some(i128::from(sign * seconds) * SECOND)
}

fn infinity(text: &str) -> Option<i8> {
    let sign = if text.starts_with('-') { -1 } else { 1 };
    text.strip_prefix('-').unwrap_or(text).eq_ignore_ascii_case("infinity").then_some(sign)
}

/// The day, the nanoseconds on the clock, and the offset.
fn parse_parts(mut text: &str) -> Option<(i64, i128, i128)> {
    let days = take_day(&mut text)?;
    if text.is_empty() {
        return Some((days, 0, 0));
    }
    let mut text = text.strip_prefix(['T', ' '])?.trim_start();
    let clock = take_clock(&mut text).filter(|nanos| *nanos <= DAY)?;
    Some((days, clock, parse_offset(text)?))
}

pub(crate) fn parse_date(text: &str) -> Option<i32> {
    match infinity(text) {
        Some(sign) => Some(i32::from(sign) * i32::MAX),
        None => finite_date(parse_parts(text)?.0.into()),
    }
}

/// The spellings that only a cast takes. A date can be followed by anything but a digit.
pub(crate) fn parse_loosely(text: &str, to: &ColumnType) -> Option<Value> {
    let word = text.to_ascii_lowercase();

    let mut tidy = match word.as_str() {
        "epoch" => "1970-01-01".into(),
        "inf" | "-inf" => word + "inity",
        _ => {
            let year = text.bytes().take_while(u8::is_ascii_digit).count();
            let separator = text.get(year..=year).filter(|s| year > 2 && "-/\\ ".contains(s))?;
            format!("{}{}", if year == 3 { "0" } else { "" }, text.replacen(separator, "-", 2))
        }
    };
    // `10:` is ten o'clock.
    if tidy.ends_with(':') {
        tidy += "00";
    }
    match to {
        ColumnType::Date => {
            let mut rest = tidy.as_str();
            let day =
                take_day(&mut rest).filter(|_| !rest.starts_with(|c: char| c.is_ascii_digit()));
            parse_date(&tidy).or_else(|| finite_date(day?.into())).map(Value::Date)
        }
        ColumnType::Timestamp(_) | ColumnType::TimestampTz => {
            parse_timestamp(&tidy, to).map(Value::Timestamp)
        }
        _ => {
            let instant = Value::Timestamp(parse_timestamp(&tidy, &ColumnType::TIMESTAMP)?);
            instant.cast(&ColumnType::TIMESTAMP, to).ok().filter(|_| *to == ColumnType::Time)
        }
    }
}

pub(crate) fn is_midnight(text: &str) -> bool {
    parse_parts(text).is_none_or(|(_, clock, _)| clock == 0)
}

/// Whether a time or timestamp has no digits, and no offset, that its type would drop.
pub(crate) fn is_exact(text: &str, of: &ColumnType) -> bool {
    let mut rest = text;
    let alone = take_clock(&mut rest).zip(parse_offset(rest));
    let parts = parse_parts(text).map(|(_, clock, offset)| (clock, offset)).or(alone);
    parts.zip(of.time_unit()).is_none_or(|((clock, offset), unit)| {
        clock % unit.nanos() == 0
            && (offset == 0 || matches!(of, ColumnType::TimeTz | ColumnType::TimestampTz))
    })
}

pub(crate) fn parse_time(mut text: &str, column_type: &ColumnType) -> Option<i64> {
    let mut nanos = take_clock(&mut text).filter(|nanos| *nanos <= DAY)?;
    let offset = parse_offset(text)?;
    if *column_type == ColumnType::TimeTz && offset != 0 {
        nanos = (nanos - offset).rem_euclid(DAY);
    }
    (nanos / column_type.time_unit()?.nanos()).try_into().ok()
}

pub(crate) fn parse_timestamp(text: &str, column_type: &ColumnType) -> Option<i64> {
    if let Some(sign) = infinity(text) {
        return Some(i64::from(sign) * i64::MAX);
    }
    let (days, clock, offset) = parse_parts(text)?;
    let offset = if *column_type == ColumnType::TimestampTz { offset } else { 0 };
    ticks(i128::from(days) * DAY + clock - offset, column_type.time_unit()?)
}

pub(crate) fn finite_date(days: i128) -> Option<i32> {
    i32::try_from(days).ok().filter(|days| days.unsigned_abs() < i32::MAX.unsigned_abs())
}

/// A finite timestamp in `unit`. As in DuckDB, digits past the sixth are cut and others rounded.
pub(crate) fn ticks(nanos: i128, unit: TimeUnit) -> Option<i64> {
    let ticks = match unit {
        TimeUnit::Nano => nanos,
        TimeUnit::Micro => nanos.div_euclid(1000),
        _ => (nanos + nanos.signum() * unit.nanos() / 2) / unit.nanos(),
    };
    // Coarse timestamps are stored and compared as microseconds, so they must fit those.
    let limit = i128::from(i64::MAX) / (unit.nanos() / 1000).max(1);
    (ticks.abs() < limit).then(|| ticks.try_into().ok())?
}
