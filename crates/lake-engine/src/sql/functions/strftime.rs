//! Dates to text and back, by a format.

use lake_spec::{Column, ColumnType, TimeUnit, Value};

use super::calendar::{Civil, DAY, HOUR, MINUTE, MONTHS, SECOND, WEEKDAYS, instant, micros};
use super::kernel::Row;
use super::text::text;
use super::{Function, Nulls, Typed, built, each_row, rows, scalar};
use crate::{Error, Result};

const PARSE: &str = "VARCHAR, VARCHAR -> TIMESTAMP | VARCHAR, VARCHAR[] -> TIMESTAMP";

pub(super) const FUNCTIONS: &[Function] = &[
    rows("strftime", "INSTANT, VARCHAR -> VARCHAR | TIMESTAMP_NS, VARCHAR -> VARCHAR", |row| {
        print(row, 0, 1)
    }),
    rows("strftime", "VARCHAR, DATE -> VARCHAR | VARCHAR, TIMESTAMP -> VARCHAR", |row| {
        print(row, 1, 0)
    }),
    built("strptime", PARSE, |args, _| parser("strptime", args)),
    built("try_strptime", PARSE, |args, _| parser("try_strptime", args)),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Piece {
    Literal(char),
    /// A specifier's letter, and whether its number is padded.
    Field(char, bool),
}

fn pieces(format: &str) -> Result<Vec<Piece>> {
    let (mut chars, mut all) = (format.chars().peekable(), Vec::new());
    while let Some(c) = chars.next() {
        if c != '%' {
            all.push(Piece::Literal(c));
            continue;
        }
        let is_padded = chars.next_if_eq(&'-').is_none();
        match chars.next() {
            Some('%') => all.push(Piece::Literal('%')),
            Some('c') => all.extend(pieces("%Y-%m-%d %H:%M:%S")?),
            Some('x') => all.extend(pieces("%Y-%m-%d")?),
            Some('X' | 'T') => all.extend(pieces("%H:%M:%S")?),
            Some(c)
                if "dmyHIMSj".contains(c) || (is_padded && "aAwubhBYGpfgnzZUWV".contains(c)) =>
            {
                all.push(Piece::Field(c, is_padded))
            }
            other => {
                let specifier = other.map(String::from).unwrap_or_default();
                return Err(Error::invalid(format!(
                    "the format {format} has the unknown field %{specifier}"
                )));
            }
        }
    }
    Ok(all)
}

fn print(row: &Row, subject: usize, format: usize) -> Result<Value> {
    let pieces = pieces(row.text(format))?;
    let Some(ticks) = micros(row.get(subject)) else { return text(row.shown(subject)) };
    let ty = &row.types[subject].column_type;
    let nanos = ticks * ty.time_unit().unwrap_or(TimeUnit::Micro).nanos();
    let date = Civil::of(nanos.div_euclid(1000));
    let (hour, fraction) = (date.time / HOUR, nanos.rem_euclid(1000 * SECOND));
    let field = |letter, is_padded| {
        let (number, width) = match letter {
            'a' => return date.weekday_name()[..3].to_owned(),
            'A' => return date.weekday_name().into(),
            'b' | 'h' => return date.month_name()[..3].into(),
            'B' => return date.month_name().into(),
            'p' => return if hour < 12 { "AM" } else { "PM" }.into(),
            'z' => return "+00".into(),
            'Z' => return if *ty == ColumnType::TimestampTz { "UTC" } else { "" }.into(),
            'w' => (date.weekday(), 1),
            'u' => (date.days_since_monday() + 1, 1),
            'd' => (date.day, 2),
            'm' => (date.month, 2),
            'y' => (date.year.abs() % 100, 2),
            'Y' => (date.year, if date.year < 0 { 1 } else { 4 }),
            'G' => (date.iso_week().0, 4),
            'V' => (date.iso_week().1, 2),
            'U' => ((date.day_of_year() + 6 - date.weekday()) / 7, 2),
            'W' => ((date.day_of_year() + 6 - date.days_since_monday()) / 7, 2),
            'j' => (date.day_of_year(), 3),
            'H' => (hour, 2),
            'I' => ((hour + 11) % 12 + 1, 2),
            'M' => (date.time % HOUR / MINUTE, 2),
            'S' => (date.time % MINUTE / SECOND, 2),
            'g' => (fraction / 1_000_000, 3),
            'f' => (fraction / 1000, 6),
            _ => (fraction, 9),
        };
        format!("{number:0width$}", width = if is_padded { width } else { 1 })
    };
    let piece = |piece| match piece {
        Piece::Literal(c) => c.into(),
        Piece::Field(letter, is_padded) => field(letter, is_padded),
    };
    text(pieces.into_iter().map(piece).collect::<String>())
}

fn parser(name: &'static str, args: Vec<Typed>) -> Result<Typed> {
    let formats = match args[1].constant("the format")? {
        Value::List(formats) => formats,
        only => vec![only],
    };
    let formats = formats.iter().filter_map(|format| format.to_scalar_text(&ColumnType::Varchar));
    let formats = formats.map(|format| pieces(&format)).collect::<Result<Vec<_>>>()?;
    let has = |letter| formats.iter().flatten().any(|piece| *piece == Piece::Field(letter, true));
    if let Some(letter) = "ZUWVGn".chars().find(|letter| has(*letter)) {
        return Err(Error::unsupported(format!("{name} cannot read the field %{letter}")));
    }
    let returns: Column =
        scalar(if has('z') { ColumnType::TimestampTz } else { ColumnType::TIMESTAMP });
    Ok(each_row(name, args, returns, Nulls::Propagate, move |row| {
        match formats.iter().find_map(|format| parse(row.text(0), format)) {
            Some(at) => instant(at, row.returns),
            None if matches!(row.text(0), "infinity" | "-infinity") => {
                Ok(Value::parse(row.text(0), row.returns)?)
            }
            None if name == "try_strptime" => Ok(Value::Null),
            None => Err(Error::invalid(format!(
                "'{}' does not fit the format {}",
                row.text(0),
                row.shown(1)
            ))
            .with_hint("try_strptime gives NULL for such text")),
        }
    }))
}

/// Takes up to `width` digits, and returns their value and how many there were.
fn number(rest: &mut &str, width: usize) -> Option<(i128, u32)> {
    let (digits, after) =
        rest.split_at(rest.bytes().take(width).take_while(u8::is_ascii_digit).count());
    *rest = after;
    Some((digits.parse().ok()?, digits.len() as u32))
}

/// Takes one of `names`, each cut to `length`, and returns its index.
fn word(rest: &mut &str, names: &[&str], length: usize) -> Option<i128> {
    names.iter().zip(0..).find_map(|(name, index)| {
        let name = &name[..length.min(name.len())];
        let (_, after) = rest
            .split_at_checked(name.len())
            .filter(|(start, _)| start.eq_ignore_ascii_case(name))?;
        *rest = after;
        Some(index)
    })
}

fn parse(text: &str, format: &[Piece]) -> Option<i128> {
    let rest = &mut text.trim_ascii_start();
    let (mut year, mut month, mut day, mut hour, mut time) = (1900, 1, 1, 0, 0);
    let (mut day_of_year, mut is_afternoon) = (None, None);
    for (index, piece) in format.iter().enumerate() {
        let letter = match *piece {
            Piece::Literal(c) if c.is_ascii_whitespace() => {
                let follows_blank = index > 0
                    && matches!(format[index - 1], Piece::Literal(c) if c.is_ascii_whitespace());
                (follows_blank
                    || index == 0
                    || rest.starts_with(|c: char| c.is_ascii_whitespace()))
                .then_some(())?;
                *rest = rest.trim_ascii_start();
                continue;
            }
            Piece::Literal(c) => {
                *rest = rest.strip_prefix(c)?;
                continue;
            }
            Piece::Field(letter, _) => letter,
        };
        let mut within = |width, least, most| {
            number(rest, width)
                .map(|(number, _)| number)
                .filter(|number| (least..=most).contains(number))
        };
        match letter {
            'Y' => year = within(4, 0, 9999)?,
            'y' => {
                year = within(2, 0, 99).map(|year| year + if year < 69 { 2000 } else { 1900 })?
            }
            'm' => month = within(2, 1, 12)?,
            'd' => day = within(2, 1, 31)?,
            'j' => day_of_year = Some(within(3, 1, 366)?),
            'H' => hour = within(2, 0, 23)?,
            'I' => hour = within(2, 1, 12)?,
            'M' => time += within(2, 0, 59)? * MINUTE,
            'S' => time += within(2, 0, 59)? * SECOND,
            'w' | 'u' => within(1, 0, 7).map(drop)?,
            'f' | 'g' => {
                let (digits, length) = number(rest, if letter == 'f' { 6 } else { 3 })?;
                time += digits * 10_i128.pow(6 - length);
            }
            'b' | 'h' => month = word(rest, &MONTHS, 3)? + 1,
            'B' => month = word(rest, &MONTHS, usize::MAX)? + 1,
            'a' => word(rest, &WEEKDAYS, 3).map(drop)?,
            'A' => word(rest, &WEEKDAYS, usize::MAX).map(drop)?,
            'p' => is_afternoon = Some(word(rest, &["AM", "PM"], 2)?),
            _ => {
                let sign = 1 - 2 * word(rest, &["+", "-"], 1)?;
                let hours = number(rest, 2).filter(|(_, length)| *length == 2)?.0;
                *rest = rest.strip_prefix(':').unwrap_or(rest);
                time -= sign
                    * (hours * HOUR + number(rest, 2).map_or(0, |(minutes, _)| minutes * MINUTE));
            }
        }
    }
    if let Some(half) = is_afternoon {
        hour = (hour <= 12).then_some(hour % 12 + 12 * half)?;
    }
    let date = Civil::checked(year, month, day, hour * HOUR + time).ok()?;
    let has_day = format.iter().any(|piece| matches!(piece, Piece::Field('d' | 'm', _)));
    let more_days = day_of_year.filter(|_| !has_day).map_or(0, |day| day - 1);
    rest.trim_ascii().is_empty().then(|| date.micros() + more_days * DAY)
}
